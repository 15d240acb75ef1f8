#include "tests/support/random_graph.h"

#include "ir/base/sizes.h"

#include <stdlib.h>

enum { MOST_VALUES = 256 };

struct sizes {
    int dims[4];
};

struct generator {
    struct text text;
    unsigned short random[3];
    struct sizes values[MOST_VALUES];
    bool is_used[MOST_VALUES];
    int count;
};

static int below(struct generator *g, int limit)
{
    return (int)(nrand48(g->random) % limit);
}

static int some_channels(struct generator *g)
{
    static const int choices[] = {1, 3, 8, 8, 16, 16, 19, 24, 32};
    return choices[below(g, COUNT_OF(choices))];
}

static int pick(struct generator *g)
{
    const int value = below(g, 3) ? g->count - 1 - below(g, (int)min_i64(g->count, 2)) : below(g, g->count);
    g->is_used[value] = true;
    return value;
}

/* A value that differs from `like` along `axis` at most (-1: not at all), which may be `like` itself. */
static int pick_matching(struct generator *g, int like, int axis)
{
    for (int value = below(g, g->count);; value = (value + 1) % g->count) {
        bool matches = true;
        for (int i = 0; i < 4; i++)
            matches &= i == axis || g->values[value].dims[i] == g->values[like].dims[i];
        if (matches) {
            g->is_used[value] = true;
            return value;
        }
    }
}

static int define(struct generator *g, struct sizes sizes)
{
    g->values[g->count] = sizes;
    return g->count++;
}

static void add_conv(struct generator *g, int x, struct sizes sizes)
{
    const bool is_depthwise = below(g, 3) == 0;
    const int window = 1 + 2 * below(g, 2);
    const int groups = is_depthwise ? sizes.dims[1] : 1;
    const int inputs = sizes.dims[1] / groups;
    sizes.dims[1] = is_depthwise ? groups : some_channels(g);
    const int y = define(g, sizes);
    text_format(&g->text,
                "const %%w%d : float32[%d,%d,%d,%d] = random(%d, %g); %%v%d = Conv(%%v%d, %%w%d) {group=%d, "
                "auto_pad=SAME_UPPER}\n",
                y, sizes.dims[1], inputs, window, window, y, 2.0 / (window * (inputs + 1)), y, x, y, groups);
}

static void add_window(struct generator *g, int x, struct sizes sizes)
{
    static const char *const forms[] = {
        "%%v%d = MaxPool(%%v%d) {kernel_shape=[3,3], pads=[1,1,1,1]}\n",
        "%%v%d = AveragePool(%%v%d) {kernel_shape=[2,2], pads=[0,1,1,0]}\n",
        "%%v%d = LRN(%%v%d) {size=3}\n",
        "%%v%d = Softmax(%%v%d) {axis=1}\n",
        "%%v%d = CumSum(%%v%d, 3)\n",
    };
    text_format(&g->text, forms[below(g, COUNT_OF(forms))], define(g, sizes), x);
}

static void add_unary(struct generator *g, int x, struct sizes sizes)
{
    static const char *const ops[] = {"Relu", "Tanh", "Neg"};
    text_format(&g->text, "%%v%d = %s(%%v%d)\n", define(g, sizes), ops[below(g, COUNT_OF(ops))], x);
}

static void add_sum(struct generator *g, int x, struct sizes sizes)
{
    const int other = pick_matching(g, x, -1);
    text_format(&g->text, "%%v%d = Add(%%v%d, %%v%d)\n", define(g, sizes), x, other);
}

static void add_gate(struct generator *g, int x, struct sizes sizes)
{
    const int y = define(g, sizes);
    text_format(&g->text, "%%m%d = ReduceMean(%%v%d, [2,3]); %%g%d = Sigmoid(%%m%d); %%v%d = Mul(%%v%d, %%g%d)\n", y, x,
                y, y, y, x, y);
}

static int some_axis(struct generator *g)
{
    return below(g, 3) ? 1 : below(g, 4);
}

static void add_concat(struct generator *g, int x, struct sizes sizes)
{
    const int axis = some_axis(g);
    text_format(&g->text, "%%v%d = Concat(%%v%d", g->count, x);
    for (int more = 1 + below(g, 2); more > 0 && sizes.dims[axis] < (axis == 1 ? 64 : 8); more--) {
        const int other = pick_matching(g, x, axis);
        sizes.dims[axis] += g->values[other].dims[axis];
        text_format(&g->text, ", %%v%d", other);
    }
    text_format(&g->text, ") {axis=%d}\n", axis);
    define(g, sizes);
}

static void add_split(struct generator *g, int x, struct sizes sizes)
{
    const int axis = some_axis(g);
    const int size = sizes.dims[axis];
    if (size < 2) {
        add_unary(g, x, sizes);
        return;
    }
    const int head = size > 8 && below(g, 2) ? 8 * (1 + below(g, (size - 1) / 8)) : 1 + below(g, size - 1);
    sizes.dims[axis] = head;
    const int first = define(g, sizes);
    sizes.dims[axis] = size - head;
    const int second = define(g, sizes);
    text_format(&g->text, "%%v%d, %%nothing%d, %%v%d = Split(%%v%d, [%d,0,%d]) {axis=%d}\n", first, first, second, x,
                head, size - head, axis);
}

static void add_slice(struct generator *g, int x, struct sizes sizes)
{
    static const int steps[] = {1, 1, 2, -1};
    const int axis = below(g, 4);
    const int step = steps[below(g, COUNT_OF(steps))];
    const int start = below(g, sizes.dims[axis]);
    sizes.dims[axis] = step < 0 ? start + 1 : (int)ceil_div(sizes.dims[axis] - start, step);
    text_format(&g->text, "%%v%d = Slice(%%v%d, [%d], [%d], [%d], [%d])\n", define(g, sizes), x, start,
                step < 0 ? -1000 : 1000, axis, step);
}

static void add_transpose(struct generator *g, int x, struct sizes sizes)
{
    static const int perms[][4] = {{0, 2, 3, 1}, {0, 3, 1, 2}, {0, 1, 3, 2}, {0, 2, 1, 3}};
    const int *perm = perms[below(g, COUNT_OF(perms))];
    const struct sizes permuted = {
        {sizes.dims[perm[0]], sizes.dims[perm[1]], sizes.dims[perm[2]], sizes.dims[perm[3]]}};
    text_format(&g->text, "%%v%d = Transpose(%%v%d) {perm=[0,%d,%d,%d]}\n", define(g, permuted), x, perm[1], perm[2],
                perm[3]);
}

static void add_reshape(struct generator *g, int x, struct sizes sizes)
{
    const int axis = 1 + below(g, 2);
    const int size = sizes.dims[axis];
    sizes.dims[axis] = sizes.dims[axis + 1];
    sizes.dims[axis + 1] = size;
    text_format(&g->text, "%%v%d = Reshape(%%v%d, [0,%d,%d,%d])\n", define(g, sizes), x, sizes.dims[1], sizes.dims[2],
                sizes.dims[3]);
}

static void add_expand(struct generator *g, int x, struct sizes sizes)
{
    const int y = define(g, sizes);
    const int axis = below(g, 4);
    text_format(&g->text, "%%s%d = Slice(%%v%d, [0], [1], [%d]); %%v%d = Expand(%%s%d, [%d,%d,%d,%d])\n", y, x, axis, y,
                y, sizes.dims[0], sizes.dims[1], sizes.dims[2], sizes.dims[3]);
}

/* Each of these leaves the value as it is, and ends a stage. */
static void add_boundary(struct generator *g, int x, struct sizes sizes)
{
    const int like = pick_matching(g, x, -1);
    const int y = define(g, sizes);
    switch (below(g, 3)) {
    case 0:
        text_format(&g->text, "%%o%d = Optional(%%v%d); %%v%d = OptionalGetElement(%%o%d)\n", y, x, y, y);
        break;
    case 1:
        text_format(&g->text, "%%n%d = IsNaN(%%v%d); %%c%d = Cast(%%n%d) {to=int64}\n", y, like, y, y);
        text_format(&g->text, "%%z%d = ReduceMin(%%c%d) {keepdims=0}; %%s%d = Shape(%%v%d)\n", y, y, y, like);
        text_format(&g->text, "%%t%d = Max(%%s%d, %%z%d); %%v%d = Reshape(%%v%d, %%t%d)\n", y, y, y, y, x, y);
        break;
    default:
        text_format(&g->text, "%%s%d = Shape(%%v%d) {start=3}; %%e%d = Expand(1, %%s%d)\n", y, like, y, y);
        text_format(&g->text, "%%n%d = NonZero(%%e%d); %%i%d = Squeeze(%%n%d, [0])\n", y, y, y, y);
        text_format(&g->text, "%%v%d = Gather(%%v%d, %%i%d) {axis=3}\n", y, x, y);
    }
}

static struct text generate(uint64_t seed, int operations, bool has_stages)
{
    static void (*const operators[])(struct generator *, int, struct sizes) = {
        add_conv,   add_conv,   add_conv,   add_window, add_window, add_unary, add_sum,       add_sum,     add_gate,
        add_concat, add_concat, add_concat, add_split,  add_split,  add_slice, add_transpose, add_reshape, add_expand};
    const uint64_t mixed = seed * 0x9e3779b97f4a7c15U;
    struct generator g = {
        .random = {(unsigned short)(mixed >> 48), (unsigned short)(mixed >> 32), (unsigned short)(mixed >> 16)}};
    struct sizes input = {{1 + below(&g, 2)}};
    input.dims[1] = some_channels(&g);
    input.dims[2] = 1 + below(&g, 5);
    input.dims[3] = 1 + below(&g, 9);
    text_format(&g.text, "input %%v%d : float32[%d,%d,%d,%d]\n", define(&g, input), input.dims[0], input.dims[1],
                input.dims[2], input.dims[3]);
    for (int i = 0; i < operations && g.count + 2 <= MOST_VALUES; i++) {
        const int x = pick(&g);
        if (has_stages && below(&g, 3) == 0)
            add_boundary(&g, x, g.values[x]);
        else
            operators[below(&g, COUNT_OF(operators))](&g, x, g.values[x]);
    }
    for (int value = 0; value < g.count; value++)
        if (!g.is_used[value] || below(&g, 12) == 0)
            text_format(&g.text, "output %%v%d\n", value);
    return g.text;
}

struct text random_graph(uint64_t seed, int operations)
{
    return generate(seed, operations, false);
}

struct text random_staged_graph(uint64_t seed, int operations)
{
    return generate(seed, operations, true);
}
