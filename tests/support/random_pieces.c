/* The pieces of random graphs, and how often each is tried. */
#include "tests/support/random_pieces.h"

#include "base/sizes.h"
#include "ir/tensor/shape.h"

static const restride_shape *first_run(const struct generator *generator)
{
    return main_operand(generator)->shapes;
}

static bool write_transpose(struct generator *generator)
{
    const int rank = first_run(generator)->rank;
    const int kind = random_below(generator, 4);
    int order[RESTRIDE_MAX_RANK] = {0};
    for (int i = 1; i < rank; i++) {
        /* To channels-last, from it, and any other. */
        const int other = kind == 0 ? i - (i > 1) : kind == 1 ? 1 : random_below(generator, i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    text_append(&generator->pattern, "@ = Transpose($x) {perm=[");
    for (int i = 0; i < rank; i++)
        text_format(&generator->pattern, "%s%d", i ? "," : "", order[i]);
    text_append(&generator->pattern, "]}");
    return rank > 1;
}

static bool write_split(struct generator *generator)
{
    const int size = (int)first_run(generator)->dims[generator->axis];
    const int head = size > 8 && random_below(generator, 2) ? 8 * (1 + random_below(generator, (size - 1) / 8))
                                                            : random_below(generator, size + 1);
    text_format(&generator->pattern, "<@, ^ = Split($x, [%d,%d])|@, @e, ^ = Split($x, [%d,0,%d])> {axis=$a}", head,
                size - head, head, size - head);
    return true;
}

static bool write_slice(struct generator *generator)
{
    const int size = (int)first_run(generator)->dims[generator->axis];
    const int low = random_below(generator, size);
    const int high = low + random_below(generator, size - low);
    text_format(&generator->pattern,
                "@ = Slice($x, <[<0|%d|%d>], [<%d|1000|-1>], [$a], [<1|1|1|2|3>]|[<0|8|16>], [<8|16|1000>], [$a]|"
                "[<-1|1000|%d>], [<-1000|%d>], [$a], [<-1|-1|-2>]|[<0|1>,<0|1>], [<-1|99>,<-1|99>], [-2,-1], "
                "[<1|2>,<1|2>]>)",
                low, low - size, high + 1, high, low);
    return true;
}

static int least_size_of_axis(const struct generator *generator)
{
    int size = INT32_MAX;
    for (int run = 0; run < generator->model->run_count; run++)
        size = (int)min_i64(size, main_operand(generator)->shapes[run].dims[generator->axis]);
    return size;
}

static bool write_search(struct generator *generator)
{
    text_append(&generator->pattern, "<@ = Arg<Max|Min>($x) {axis=$a, keepdims=<0|1>, select_last_index=<0|1>}|"
                                     "@, ^ = TopK($x, [<1|2|5|$n>]) {axis=$a, largest=<0|1>}|@i = ArgMax($z) "
                                     "{axis=$a}; @ = GatherElements($x, @i) {axis=$a}>");
    return least_size_of_axis(generator) > 0;
}

static bool write_gather(struct generator *generator)
{
    const int size = least_size_of_axis(generator);
    const int count = random_below(generator, 3) ? random_channels(generator) : 1;
    const bool is_in_order = random_below(generator, 4) == 0;
    text_format(&generator->pattern,
                count == 1 ? "const @i : int<32|64>[<|%d>] = [" : "const @i : int<32|64>[<||1,>%d] = [", count);
    for (int i = 0; i < count && size; i++)
        text_format(&generator->pattern, "%s%d", i ? "," : "",
                    is_in_order ? i % size : random_below(generator, 2 * size) - size);
    text_append(&generator->pattern, "]; @ = Gather($x, @i) {axis=$a}");
    return size > 0;
}

/* Splits an axis, merges it with the next, or exchanges their sizes. */
static bool write_reshape(struct generator *generator)
{
    const restride_shape *from = first_run(generator);
    const int axis = generator->axis;
    const int kind = axis + 1 < from->rank ? random_below(generator, 3) : 0;
    restride_shape to = {axis};
    to.dims[to.rank++] = kind == 0 ? RANDOM_ITEM(generator, 1, 2, 2, 3, 4, 8) : kind == 1 ? from->dims[axis + 1] : -1;
    if (kind < 2)
        to.dims[to.rank++] = -1;
    for (int i = axis + 1 + (kind > 0); i < from->rank; i++)
        to.dims[to.rank++] = kind == 1 ? 0 : from->dims[i];
    text_append(&generator->pattern, "@ = Reshape($x, [");
    for (int i = 0; i < to.rank; i++)
        text_format(&generator->pattern, "%s%d", i ? "," : "", (int)to.dims[i]);
    text_append(&generator->pattern, "])");
    return true;
}

/* Arithmetic with a constant that lies along some of the axes. */
static bool write_broadcast(struct generator *generator)
{
    restride_shape shape = *first_run(generator);
    const bool is_vector = random_below(generator, 3);
    const int dropped = random_below(generator, generator->axis + 1);
    for (int i = dropped; i < shape.rank; i++)
        shape.dims[i - dropped] =
            i == generator->axis || (!is_vector && random_below(generator, 2)) ? shape.dims[i] : 1;
    shape.rank -= dropped;
    text_format(&generator->pattern,
                "const @k : float32%s = random($s, 0.5, <1|-1>); @ = <<Add|Sub|Mul|Div|PRelu|Max>($x, @k)|"
                "<Add|Sub|Mul|Min>(@k, $x)>",
                shape_text(&shape).chars);
    return true;
}

static bool write_constant_part(struct generator *generator)
{
    restride_shape shape = *first_run(generator);
    shape.dims[generator->axis] = RANDOM_ITEM(generator, 0, 1, 3, 8);
    text_format(&generator->pattern,
                "const @k : float32%s = random($s); @ = Concat(<$x, @k|@k, $x|@k, $j, @k>) {axis=$a}",
                shape_text(&shape).chars);
    return true;
}

static bool write_channel_shuffle(struct generator *generator)
{
    const bool allows_zero = random_below(generator, 3) == 0;
    const int groups = RANDOM_ITEM(generator, 2, 2, 4);
    text_format(&generator->pattern,
                "@s = Shape($x); @n = Shape($x) {end=1}; @c = Gather(@s, [1]); @d = Div(@c, %1$d); "
                "@h = Shape($x) {start=2}; @g = Concat(@n, [%1$d], %2$s, @h) {axis=0}; @r = Reshape($x, @g) %3$s; "
                "@t = Transpose(@r) {perm=[0,2,1,3,4]}; @ = Reshape(@t, @s) %3$s",
                groups, allows_zero ? "@d" : "[-1]", allows_zero ? "{allowzero=1}" : "");
    return first_run(generator)->rank == 4;
}

/* A computed size that is the real one above a limit, 0 at it and -1 below it. All three give the same shape. */
static bool write_computed_reshape(struct generator *generator)
{
    const int run = random_below(generator, generator->model->run_count);
    const int limit = (int)main_operand(generator)->shapes[run].dims[generator->axis] + random_below(generator, 2);
    text_format(&generator->pattern,
                "@s = Shape($x); @n = Gather(@s, [$a]); @d = Sub(@n, %d); <@m = Mul(@d, 1000); @l = Min(@n, @m); "
                "@t = Max(@l, -1)|@l = Min(@d, 0); @t = Max(@l, -1)|@c = Less(@d, 0); @t = Where(@c, <-1|0>, @n)>; "
                "@h = Shape($x) {end=$a}; @r = Shape($x) {start=%d}; @g = Concat(@h, @t, @r<|, [1]>) {axis=0}; "
                "@ = Reshape($x, @g)",
                limit, generator->axis + 1);
    return first_run(generator)->rank > 0;
}

static bool write_recurrent(struct generator *generator)
{
    static const struct {
        const char *op, *attrs, *outputs;
        int gates;
    } cells[] = {{"RNN", "", "<@|@, ^|_, @>", 1},
                 {"GRU", ", linear_before_reset=<0|1>", "<@|@, ^|_, @>", 3},
                 {"LSTM", "", "<@|@, ^|_, @|@, _, ^|_, ^, @>", 4}};
    const int kind = random_below(generator, COUNT_OF(cells));
    const int hidden = RANDOM_ITEM(generator, 1, 3, 8, 16, 17, 33), rows = cells[kind].gates * hidden;
    const int directions = RANDOM_ITEM(generator, 1, 1, 2), layout = RANDOM_ITEM(generator, 0, 0, 1);
    struct text *text = &generator->pattern;
    /* The recurrent weights are small enough for rounding errors to fade from step to step. */
    text_format(text,
                "const @w : float32[%1$d,%2$d,$l] = random($s, 0.3); const @r : float32[%1$d,%2$d,%3$d] = random($s, "
                "%4$.3f); const @b : float32[%1$d,%5$d] = random($s, 0.5); ",
                directions, rows, hidden, 0.9 / hidden, 2 * rows);
    text_format(text,
                "@s = Shape($x); @t = Gather(@s, [%d]); @n = Gather(@s, [%d]); @m = Min(@t, <0|2|1000>); "
                "@e = Expand(@m, @n); @l = Cast(@e) {to=int32}; ",
                layout, !layout);
    text_format(text, "const @k : float32[%d,%d,%d] = random($s); @g = Concat(%s, [1]) {axis=0}; @h = Expand(@k, @g); ",
                layout ? 1 : directions, layout ? directions : 1, hidden, layout ? "@n, [1]" : "[1], @n");
    text_format(text, "%s = %s($x, @w, @r, <_|@b|@b>, <_|_|@l>, <_|@h>%s) {direction=%s, layout=%d<|||, clip=1.5>%s}",
                cells[kind].outputs, cells[kind].op, cells[kind].gates == 4 ? ", <_|@h>" : "",
                directions == 2 ? "bidirectional" : "<forward|reverse>", layout, cells[kind].attrs);
    return first_run(generator)->rank == 3;
}

#define AXES "<[$a]|[$a]|[-1]|[-2,-1]|[0,-1]|[1,2]|[0]>"
#define MATRIX "const @w : float32[$l,$k] = random($s, 0.3); "

static const struct piece pieces[] = {
    {14, TAKES_ANY, EXACT, "@ = Concat(<$x, $j|$j, $x|$x, $j, $j|$j, $j, $x, $j|$x>) {axis=$a}"},
    {8, TAKES_ANY, EXACT, .write = write_split},
    {2, TAKES_ANY, EXACT, "<@, ^|@, @m, ^> = Split($x) {axis=$a}"},
    {9, TAKES_ANY, EXACT, .write = write_slice},
    {10, TAKES_ANY, EXACT, .write = write_transpose},
    {7, TAKES_ANY, EXACT, .write = write_reshape},
    {2, TAKES_ANY, EXACT, .write = write_channel_shuffle},
    {3, TAKES_ANY, EXACT, .write = write_computed_reshape},
    {5, TAKES_ANY, EXACT, "@ = <Squeeze($x, [<$a|0>])|Unsqueeze($x, [<$a|0|-1>])|Flatten($x) {axis=$a}|Identity($x)>"},
    {1, TAKES_ANY, EXACT, "@s = Shape($z); @f = Flatten($x) {axis=$a}; @ = Reshape(@f, @s) {allowzero=1}"},
    {2, TAKES_ANY, EXACT, "@s = Shape($y); @p = Slice($x, [0], [1], [$a]); @ = Expand(<@p|$x>, @s)"},
    {1, TAKES_ANY, EXACT, "@ = <Expand($x, <[2,1,1,1]|[3,1,1]|[1,3]|[1]>)|Tile($x, [<1|2>,<1|2><|,2|,1,<1|3>>])>"},
    {3, TAKES_ANY, EXACT, "@ = Pad($x, [<0|1|2|8>,<0|1|3>], _, [$a]) {mode=<constant|constant|edge|reflect|wrap>}"},
    {2, TAKES_FLOAT, EXACT, "@ = Pad($x, [<0|1|-1>,<0|1|2>,<0|1>,<0|2|-1>], <_|0.0|1.5>, [-2,-1])"},
    {5, TAKES_ANY, EXACT, .write = write_gather},
    {3, TAKES_ANY, EXACT,
     "@s = Shape($j); @n = Gather(@s, [$a]); @h = <Div(@n, 2)|Sub(@n, 1)|Min(@n, 3)|Mod(@n, 3)|Sub(2, @n)|Mul(@n, 2)>; "
     "<@ = Slice($x, <[0], @h|@h, [1000]|@h, @n>, [$a]<|, [2]>)|@ = Slice($x, @h, [-1000], [$a], [-1])|"
     "@b = Abs(@h); @p = Concat([1], @b) {axis=0}; @ = Pad($x, @p, _, [$a])>"},
    {2, TAKES_ANY, EXACT,
     "@s = Shape($x) {end=$a}; @t = Shape($x) {start=$a}; @n = ReduceProd(@t); @g = Concat(@s, <@n|[1], @n|@n, [1]>) "
     "{axis=0}; @ = Reshape($x, @g) {allowzero=1}"},
    {2, TAKES_FLOAT, EXACT,
     "@d = Shape($x); @s = Concat([1], @d) {axis=0}; @n = Gather(@s, -1); @r = Range(0, @n, 1); @c = Less(@r, <1|3>); "
     "@ = Where(@c, $x, <$y|-2.0>)"},
    {2, TAKES_FLOAT, EXACT, .write = write_constant_part},
    {1, TAKES_FLOAT, EXACT,
     "@q = SequenceConstruct($x, $z); <@ = ConcatFromSequence(@q) {axis=$a, new_axis=<0|1>}|@ = SequenceAt(@q, -1)>"},

    {26, TAKES_FLOAT, ROUNDS, .write = write_conv},
    {5, TAKES_FLOAT, ROUNDS, .write = write_conv_transpose},
    {9, TAKES_FLOAT, ROUNDS, .write = write_pool},
    {5, TAKES_FLOAT, ROUNDS, .write = write_resize},
    {1, TAKES_FLOAT, ROUNDS,
     "@ = Resize($x, _, _, [<2|5|9>,<3|7|12>]) {axes=<[-2,-1]|[-1,1]>, mode=<linear|cubic>, antialias=<0|1>, "
     "exclude_outside=<0|1><|, coordinate_transformation_mode=<half_pixel_symmetric|align_corners>>}"},
    {1, TAKES_EXACT_FLOAT, EXACT,
     "@, ^ = MaxPool($x) {<kernel_shape=[2]|kernel_shape=[2,3], pads=[0,1,1,1], strides=[<1|2>,2]>, "
     "storage_order=<0|1>}"},
    {4, TAKES_FLOAT, ROUNDS,
     MATRIX "<@ = MatMul($x, @w)|const @b : float32[$k] = random($s); @m = MatMul($x, @w); @ = Add(@m, @b)|"
            "const @u : float32[$l,<3|8|$k>] = random($s, 0.3); @ = MatMul($x, @w); ^ = MatMul($x, @u)>"},
    {2, TAKES_FLOAT, ROUNDS,
     "<const @w : float32[<$k,|2,$k,|>$n] = random($s, 0.3); @ = MatMul(@w, $x)|"
     "const @w : float32[$l] = random($s, 0.3); @ = MatMul($x, @w)|"
     "const @w : float32[$k,$l] = random($s, 0.3); @t = Transpose(@w); @ = MatMul($x, @t)>"},
    {4, TAKES_FLOAT, ROUNDS,
     "@t = Transpose($z) {perm=<[1,0]|[0,2,1]|[0,1,3,2]|[0,1,3,2]>}; @p = MatMul($x, @t); @q = <Mul(@p, 0.125)|"
     "Div(@p, 8.0)>; <@ = Tanh(@q)|@s = Softmax(@q); @ = MatMul(@s, $z)|"
     "@k = ReduceMean(@t, [-2]); @m = Add(@q, @k); @s = Softmax(@m); @ = MatMul(@s, $z)>"},
    {5, TAKES_FLOAT, ROUNDS, "@ = Reduce<Sum|Mean|Mean|L2|LogSumExp>($x<|, " AXES "|, " AXES ">) {keepdims=<0|1|1>}"},
    {2, TAKES_FLOAT, EXACT, "@ = Reduce<Max|Min>($x, " AXES ") {keepdims=<0|1|1>}"},
    {3, TAKES_FLOAT, ROUNDS, "@m = ReduceMean($x, " AXES "); @g = <Sigmoid|HardSigmoid>(@m); @ = Mul($x, @g)"},
    {4, TAKES_FLOAT, ROUNDS, "@ = <Softmax|Softmax|LogSoftmax>($x) {axis=<$a|-1>}"},
    {6, TAKES_FLOAT, ROUNDS, .write = write_recurrent},
    {2, TAKES_FLOAT, ROUNDS, "@ = <LRN($x) {size=<3|5>, alpha=0.5}|CumSum($x, $a) {exclusive=<0|1>, reverse=<0|1>}>"},
    {3, TAKES_FLOAT, ROUNDS,
     "const @k : float32[$c] = random($s, 0.4, 1); const @b : float32[$c] = random($s); "
     "@ = BatchNormalization($x, @k, @b, @b, @k)"},
    {3, TAKES_FLOAT, ROUNDS,
     "const @k : float32[$l] = random($s); <@ = LayerNormalization($x, @k<|, @k>) {epsilon=0.01}|"
     "@m = ReduceMean($x, [-1]); @d = Sub($x, @m); @p = Pow(@d, 2.0); @v = ReduceMean(@p, [-1]); @e = Add(@v, 0.01); "
     "@s = Sqrt(@e); <@ = Div(@d, @s)|@n = Div(@d, @s); @ = Mul(@n, @k)>>"},
    {1, TAKES_FLOAT, ROUNDS,
     "@m = ReduceMean($x, [$a]); @d = Sub($x, @m); @p = Mul(@d, @d); @v = ReduceMean(@p, [$a]); @e = Add(@v, 0.01); "
     "@s = Sqrt(@e); @ = Div(@d, @s)"},

    {7, TAKES_FLOAT, EXACT, "@ = <<Relu|Relu|Neg|Abs>($x)|Clip($x, <-1.0|0.0|_>, 1.5)|<Max|Min>($x, <$y|0.5>)>"},
    {6, TAKES_FLOAT, ROUNDS, "@ = <Tanh|Sigmoid|LeakyRelu|Elu|HardSwish|Gelu|Erf|Softplus|Sin>($x)"},
    {2, TAKES_FLOAT, ROUNDS,
     "<@ = <Exp($x)|Gelu($x) {approximate=tanh}>|@a = Abs($x); @b = Add(@a, 0.5); @ = <Log(@b)|Sqrt(@b)|Pow(@b, "
     "<0.5|-1.0|1.5|3.0>)>>"},
    {2, TAKES_FLOAT, ROUNDS,
     "<@g = Sigmoid($x); @ = Mul(<$x|$z>, @g)|@a = Abs($y); @b = Add(@a, 0.5); @ = Div($x, @b)|"
     "@a = Div($x, 1.4142135); @e = Erf(@a); @b = Add(@e, 1.0); @m = Mul($x, @b); @ = Mul(@m, 0.5)>"},
    {11, TAKES_FLOAT, ROUNDS, "@ = <Add|Add|Add|Sub|Mul>(<$x, $y|$y, $x|$x, $z|$x, <0.0|1.0|0.75>>)"},
    {5, TAKES_FLOAT, ROUNDS, .write = write_broadcast},
    {1, TAKES_FLOAT, ROUNDS,
     "@a = Add(<$x|$y>, 3.0); @c = Clip(@a, 0.0, 6.0); <@m = Mul($x, @c); @ = Div(@m, 6.0)|@m = Div(@c, 6.0); @ = "
     "Mul(@m, $x)>"},

    {2, TAKES_EXACT_FLOAT, EXACT, "@ = <<Less|Greater|Equal|LessOrEqual|GreaterOrEqual>($x, <$y|0.0>)|IsNaN($x)>"},
    {1, TAKES_EXACT_FLOAT, EXACT, "@c = Greater($x, <$y|0.0>); @ = Where(@c, <$z, $y|$x, 0.5>)"},
    {2, TAKES_EXACT_FLOAT, EXACT, .write = write_cast_to_integer},
    {1, TAKES_EXACT_FLOAT, EXACT, "@ = <<Floor|Ceil|Round|Sign>($x)|Cast($x) {to=float64}>"},
    {3, TAKES_EXACT_FLOAT, EXACT, .write = write_search},
    {20, TAKES_FLOAT, ROUNDS, .write = write_quantized},
    {3, TAKES_FLOAT, ROUNDS, .write = write_quantized_weights},
    {14, TAKES_FLOAT, ROUNDS, .write = write_special},
    {6, TAKES_FLOAT, ROUNDS, .write = write_masked_attention},
    {2, TAKES_EXACT_FLOAT, EXACT, .write = write_half_overflow},
    {1, TAKES_EXACT_FLOAT, EXACT,
     "@h = Cast($x) {to=float16}; @m = <Neg|Transpose|Flatten|Relu>(@h); @ = Cast(@m) {to=float32}"},
    /* Whole numbers up to 256 are exact in both half floats, so computing in float32 changes nothing. */
    {3, TAKES_EXACT_FLOAT, EXACT,
     "@c = Clip($x, -7.0, 7.0); @r = Round(@c); <@h = Cast(@r) {to=float16}; const @k : float16[$l] = integers($s)|"
     "@h = Cast(@r) {to=bfloat16}; const @k : bfloat16[$l] = integers($s)>; @m = <Mul|Add|Sub|Max>(@h, <@k|@h>); "
     "@t = <Relu(@m)|Transpose(@m)|Concat(@m, <@h|@m>) {axis=$a}|ReduceMax(@m, [$a])|Add(@m, @h)>; "
     "@u = <Add(@t, @t)|Abs(@t)>; <@ = Identity(@u)|@ = Cast(@u) {to=float32}<|; ^ = <Neg|Identity>(@m)>>"},
    {1, TAKES_EXACT_FLOAT, EXACT,
     "const @i : int64[1,1] = [<0|-1>]; @u = Slice($z, [0], [1], [0]); @ = ScatterND($x, @i, @u)"},
    {3, TAKES_INTEGER, EXACT,
     "const @k : $t[] = [<3|-2|7>]; @ = <<Add|Sub|Max|Min|Equal|Less>($x, <$y|@k>)|<Mul|Div|Mod>($x, @k)|"
     "<Neg|Abs>($x)|Reduce<Sum|Max>($x, " AXES ")|CumSum($x, $a)>"},
    {1, TAKES_INTEGER, EXACT,
     "const @k : $t[] = [5]; @i = Mod($x, @k); const @w : float32[5<|,$k>] = random($s); @ = Gather(@w, @i)"},
    {3, TAKES_BOOL, EXACT, "@ = <Not($x)|<And|Or|Xor>($x, $y)|Where($x, 1.0, -2.0)|Cast($x) {to=int32}>"},
    {3, TAKES_ANY, EXACT, "@ = Cast($x) {to=float32}"},

    {3, TAKES_FLOAT, ENDS_STAGE, .write = write_boundary},
    {2, TAKES_FLOAT, ENDS_STAGE, .write = write_if},
    {2, TAKES_FLOAT, ENDS_STAGE, .write = write_loop},
    {2, TAKES_FLOAT, ENDS_STAGE, .write = write_relay_loop},
};

static int weight_of(const struct generator *generator, size_t index)
{
    return generator->left_out >> index % 64 & 1 ? 0 : pieces[index].weight;
}

const struct piece *random_piece(struct generator *generator)
{
    static const struct piece block = {0, TAKES_FLOAT, ROUNDS, .write = write_block};
    static const struct piece wide_conv = {0, TAKES_FLOAT, ROUNDS, .write = write_wide_conv};
    static const struct piece counting_conv = {0, TAKES_EXACT_FLOAT, EXACT, .write = write_counting_conv};
    if (generator->is_wide && random_below(generator, 2))
        return random_below(generator, 4) ? &wide_conv : &counting_conv;
    if (generator->is_network && random_below(generator, 3) == 0)
        return &block;
    int total = 0;
    for (size_t i = 0; i < COUNT_OF(pieces); i++)
        total += weight_of(generator, i);
    size_t index = 0;
    for (int left = random_below(generator, total); total && left >= weight_of(generator, index); index++)
        left -= weight_of(generator, index);
    return &pieces[index];
}
