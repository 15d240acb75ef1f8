/* Seeded convolutions, chains and attention on each kernel that takes them. RANDOM_PRODUCTS=N runs N of each kind. */
#include "base/memory.h"
#include "base/sizes.h"
#include "base/text.h"
#include "frontend/text/parse.h"
#include "ir/evaluate.h"
#include "ir/tensor/desc.h"
#include "ir/tensor/shape.h"
#include "plugin_cpu/isa.h"
#include "tests/support/loaded_model.h"
#include "tests/support/suite.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { GUARD_BYTES = 1 << 14, POISON = 0xff, MOST_KERNELS = 10 };

/* A graph from the input %x to the output %z. The kernel of its node %y is forced. */
struct trial {
    uint64_t seed;
    unsigned short random[3];
    restride_shape input;
    struct text body;
    double multiplications;
};

static int between(struct trial *trial, int least, int most)
{
    return least + (int)(nrand48(trial->random) % (most - least + 1));
}

static bool one_in(struct trial *trial, int count)
{
    return between(trial, 1, count) == 1;
}

/* Writing the graphs */

static int some_channels(struct trial *trial)
{
    if (one_in(trial, 12))
        return between(trial, 90, 300);
    return one_in(trial, 3) ? 8 * between(trial, 1, 8) : between(trial, 1, 70);
}

static void choose_image(struct trial *trial, int spatial_axes, int channels)
{
    static const int longest[] = {600, 44, 11};
    trial->input = (restride_shape){2 + spatial_axes, {one_in(trial, 3) ? between(trial, 2, 3) : 1, channels}};
    for (int axis = 2; axis < trial->input.rank; axis++)
        trial->input.dims[axis] = between(trial, 1, one_in(trial, 5) ? 3 : longest[spatial_axes - 1]);
    if (one_in(trial, 15))
        trial->input.dims[trial->input.rank - 1] = between(trial, 250, 530);
}

enum window_style { ANY_WINDOW, ONE_TAP, SQUARE, WIDELY_DILATED, POOLING };

struct window {
    restride_shape kernel, strides, dilations, pads;
};

/* Turns the spatial dims of `shape` into those of the result. */
static struct window some_window(struct trial *trial, enum window_style style, restride_shape *shape)
{
    const int axes = shape->rank - 2;
    const int side = one_in(trial, 3) ? 5 : 3;
    const bool is_padded = style == ONE_TAP ? one_in(trial, 8) : !one_in(trial, 4);
    struct window window = {{axes}, {axes}, {axes}, {2 * axes}};
    for (int axis = 0; axis < axes; axis++) {
        int kernel = style == ONE_TAP ? 1 : side;
        if (style == ANY_WINDOW || style == POOLING)
            kernel = between(trial, 1, axes == 3 || style == POOLING ? 3 : 7);
        const int stride = style != SQUARE && one_in(trial, 3) ? between(trial, 2, 3) : 1;
        const int dilation = style == WIDELY_DILATED ? between(trial, 2, 9)
                             : one_in(trial, 5)      ? between(trial, 2, 3)
                                                     : 1;
        const int span = (kernel - 1) * dilation + 1;
        for (int end = 0; is_padded && end < 2; end++)
            window.pads.dims[end * axes + axis] = style == POOLING   ? between(trial, 0, kernel / 2)
                                                  : one_in(trial, 3) ? between(trial, 0, span + 2)
                                                                     : span / 2;
        int64_t room = shape->dims[2 + axis] + window.pads.dims[axis] + window.pads.dims[axes + axis] - span;
        if (room < 0 && style == POOLING) {
            kernel = 1;
            window.pads.dims[axis] = window.pads.dims[axes + axis] = 0;
            room = shape->dims[2 + axis] - 1;
        }
        window.pads.dims[axes + axis] += max_i64(0, -room);
        window.kernel.dims[axis] = kernel;
        window.strides.dims[axis] = stride;
        window.dilations.dims[axis] = dilation;
        shape->dims[2 + axis] = max_i64(0, room) / stride + 1;
    }
    return window;
}

static void write_window(struct trial *trial, const struct window *window)
{
    text_format(&trial->body, "strides=%s, dilations=%s, pads=%s", shape_text(&window->strides).chars,
                shape_text(&window->dilations).chars, shape_text(&window->pads).chars);
}

static void write_constant(struct trial *trial, const char *owner, const char *role, restride_shape shape, double size)
{
    text_format(&trial->body, "const %%%s_%s : float32%s = random(%d, %g)\n", owner, role, shape_text(&shape).chars,
                between(trial, 1, 1000), size);
}

static const char *some_activation(struct trial *trial)
{
    static const char *const choices[] = {"activation=none",
                                          "activation=Relu",
                                          "activation=Clip, activation_alpha=-0.5, activation_beta=1",
                                          "activation=HardSwish",
                                          "activation=LeakyRelu, activation_alpha=0.1",
                                          "activation=Swish, activation_alpha=1",
                                          "activation=Gelu"};
    return choices[between(trial, 0, one_in(trial, 2) ? 1 : COUNT_OF(choices) - 1)];
}

struct conv {
    const char *name, *data;
    enum window_style style;
    int groups, outputs; /* of one group */
    bool may_add;
};

/* A residual is the graph's first value, or the result of a twin that shares the weights and may be overwritten. */
static void write_conv(struct trial *trial, const struct conv *conv, restride_shape *shape)
{
    restride_shape weights = {shape->rank, {conv->groups * conv->outputs, shape->dims[1] / conv->groups}};
    const struct window window = some_window(trial, conv->style, shape);
    memcpy(weights.dims + 2, window.kernel.dims, (size_t)window.kernel.rank * sizeof *weights.dims);
    shape->dims[1] = weights.dims[0];
    const double depth = (double)shape_product(&weights, 1, weights.rank);
    write_constant(trial, conv->name, "w", weights, 1 / sqrt(depth));
    write_constant(trial, conv->name, "b", (restride_shape){1, {weights.dims[0]}}, 1);
    const bool adds_first = conv->may_add && shape_equal(shape, &trial->input);
    const bool adds_twin = conv->may_add && !adds_first && one_in(trial, 2);
    trial->multiplications += (double)shape_count(shape) * depth * (1 + adds_twin);
    if (adds_twin) {
        text_format(&trial->body, "%%twin = Conv(%%%s, %%%s_w) {group=%d, activation=Relu, ", conv->data, conv->name,
                    conv->groups);
        write_window(trial, &window);
        text_append(&trial->body, "}\n");
    }
    text_format(&trial->body, "%%%s = Conv(%%%s, %%%s_w, ", conv->name, conv->data, conv->name);
    text_format(&trial->body, one_in(trial, 3) ? "_" : "%%%s_b", conv->name);
    text_append(&trial->body, adds_first ? ", %first" : adds_twin ? ", %twin" : "");
    text_format(&trial->body, ") {group=%d, %s, ", conv->groups, some_activation(trial));
    write_window(trial, &window);
    text_append(&trial->body, "}\n");
}

/* Defines %first, which has the input's shape and may be a range of a wider tensor's channels, and from it %data. */
static void write_prologue(struct trial *trial)
{
    const long channels = (long)trial->input.dims[1];
    const long start = one_in(trial, 2) ? channels : between(trial, 0, (int)channels);
    if (one_in(trial, 3))
        text_format(&trial->body,
                    "%%negated = Neg(%%x); %%wide = Concat(%%x, %%negated) {axis=1}\n"
                    "%%first = Slice(%%wide, [%ld], [%ld], [1])\n",
                    start, start + channels);
    else
        text_append(&trial->body, one_in(trial, 2) ? "%first = Neg(%x)\n" : "%first = Identity(%x)\n");

    const int kind = between(trial, 0, 7);
    if (kind == 0) {
        text_append(&trial->body, "%data = Gather(%first, [");
        for (long i = 0; i < channels; i++)
            text_format(&trial->body, "%s%d", i ? "," : "", between(trial, 0, (int)channels - 1));
        text_append(&trial->body, "]) {axis=1}\n");
    } else if (kind <= 2) {
        restride_shape side = {trial->input.rank, {1, channels, 1, 1, 1}};
        write_constant(trial, "data", "scale", side, 1);
        write_constant(trial, "data", "shift", side, 1);
        text_format(&trial->body, "%%scaled = Mul(%%first, %%data_scale); %%shifted = Add(%%scaled, %%data_shift)\n"
                                  "%%data = Relu(%%shifted)\n");
    } else {
        text_append(&trial->body, "%data = Identity(%first)\n");
    }
}

/* The result goes straight to the caller, to the arena, or into a Concat. */
static void write_ending(struct trial *trial, const char *last)
{
    static const char *const endings[] = {"%%z = Identity(%%%s)", "%%z = Abs(%%%s)",
                                          "%%a = Abs(%%%1$s); %%c = Concat(%%a, %%%1$s) {axis=1}; %%z = Neg(%%c)"};
    text_format(&trial->body, endings[between(trial, 0, 2)], last);
}

static void write_single_conv(struct trial *trial)
{
    struct conv conv = {"y", "data", (enum window_style)between(trial, ANY_WINDOW, WIDELY_DILATED), 1};
    int inputs = one_in(trial, 30) ? between(trial, 760, 900) : some_channels(trial);
    conv.outputs = one_in(trial, 4) ? inputs : some_channels(trial);
    conv.may_add = one_in(trial, 2);
    if (one_in(trial, 4)) {
        conv.groups = inputs;
        inputs = conv.outputs = 1;
    } else if (one_in(trial, 4)) {
        conv.groups = between(trial, 2, 9);
        inputs = 1 << between(trial, 0, 4) | one_in(trial, 3);
        conv.outputs = 1 << between(trial, 0, 4) | one_in(trial, 3);
    }
    choose_image(trial, one_in(trial, 3) ? between(trial, 1, 3) : 2, conv.groups * inputs);
    restride_shape shape = trial->input;
    write_prologue(trial);
    write_conv(trial, &conv, &shape);
    write_ending(trial, "y");
}

static void write_line(struct trial *trial)
{
    const int outputs = one_in(trial, 3) ? between(trial, 1, 8) : between(trial, 16, 70);
    const struct conv conv = {"y", "data", one_in(trial, 2) ? SQUARE : ANY_WINDOW, 1, outputs, one_in(trial, 2)};
    choose_image(trial, 1, between(trial, 16, 40));
    restride_shape shape = trial->input;
    write_prologue(trial);
    write_conv(trial, &conv, &shape);
    write_ending(trial, "y");
}

static void write_chain(struct trial *trial)
{
    choose_image(trial, 2, between(trial, 1, 24));
    restride_shape shape = trial->input;
    const int channels = some_channels(trial);
    write_prologue(trial);
    write_conv(trial, &(struct conv){"head", "data", one_in(trial, 3) ? ANY_WINDOW : ONE_TAP, 1, channels}, &shape);
    if (one_in(trial, 3)) {
        const struct window window = some_window(trial, POOLING, &shape);
        text_format(&trial->body, "%%y = %s(%%head) {ceil_mode=%d, kernel_shape=%s, ",
                    one_in(trial, 2) ? "MaxPool" : "AveragePool", one_in(trial, 3), shape_text(&window.kernel).chars);
        write_window(trial, &window);
        text_append(&trial->body, "}\n");
        write_ending(trial, "y");
        return;
    }
    write_conv(trial, &(struct conv){"y", "head", one_in(trial, 2) ? SQUARE : ANY_WINDOW, channels, 1}, &shape);
    const int outputs = one_in(trial, 2) ? (int)trial->input.dims[1] : some_channels(trial);
    write_conv(trial, &(struct conv){"tail", "y", ONE_TAP, 1, outputs, shape.dims[2] == trial->input.dims[2]}, &shape);
    write_ending(trial, "tail");
}

/* The input is [batch, tokens, heads, features]: queries, keys and values side by side. */
static void write_attention(struct trial *trial)
{
    const int tokens = one_in(trial, 20) ? between(trial, 760, 800) : between(trial, 1, 100);
    const int depth = between(trial, 1, tokens > 100 ? 4 : 70);
    const int width = between(trial, 1, tokens > 100 ? 4 : 70);
    trial->input = (restride_shape){4, {between(trial, 1, 2), tokens, between(trial, 1, 4), 2 * depth + width}};
    trial->multiplications = (double)shape_count(&trial->input) * tokens;
    const bool transposes = one_in(trial, 2);
    write_constant(trial, "out", "w", (restride_shape){2, {width, width}}, 1 / sqrt(width));
    write_constant(trial, "out", "b", (restride_shape){1, {width}}, 1);
    text_format(&trial->body,
                "%%heads = Transpose(%%x) {perm=[0,2,1,3]}; %%q = Slice(%%heads, [0], [%1$d], [3])\n"
                "%%k = Slice(%%heads, [%1$d], [%2$d], [3]); %%v = Slice(%%heads, [%2$d], [1000], [3])\n"
                "%%keys = Transpose(%%k) {perm=[0,1,%3$s]}; %%y = MatMul(%%q, %%keys) {transpose_b=%4$d}\n"
                "const %%root : float32[] = fill(%5$g); %%scaled = Div(%%y, %%root)\n"
                "%%column = Slice(%%heads, [0], [1], [3]); %%mask = Transpose(%%column) {perm=[0,1,3,2]}\n"
                "%%masked = %6$s; %%weights = Softmax(%%masked) {axis=3}; %%mixed = MatMul(%%weights, %%v)\n",
                depth, 2 * depth, transposes ? "2,3" : "3,2", transposes, sqrt(depth),
                one_in(trial, 2) ? "Add(%scaled, %mask)" : "Identity(%scaled)");
    text_format(&trial->body, "%%out = MatMul(%%mixed, %%out_w, %%out_b, %%%s) {transpose_b=%d, %s}\n",
                one_in(trial, 2) ? "mixed" : "v", one_in(trial, 2), some_activation(trial));
    text_append(&trial->body, "%z = Transpose(%out) {perm=[0,2,1,3]}");
}

/* Open dims have the kernels chosen for one shape and bound to another. */
static char *finish_text(struct trial *trial, bool has_open_dims)
{
    struct text text = {0};
    text_append(&text, "input %x : float32[");
    for (int axis = 0; axis < trial->input.rank; axis++) {
        const bool is_open = has_open_dims && (axis == 0 || axis == 2);
        text_format(&text, "%s%s%" PRId64, axis ? "," : "", is_open ? "open" : "",
                    is_open ? axis : trial->input.dims[axis]);
    }
    text_format(&text, "]\n%s\noutput %%z", trial->body.chars);
    text_free(&trial->body);
    char *chars;
    REQUIRE_OK(text_finish(&text, &chars));
    return chars;
}

/* Running them */

struct subject {
    const struct trial *trial;
    const char *text;
    struct tensor input, expected;
    restride_options options;
};

static const char *circumstances(const struct subject *subject)
{
    static char text[8000];
    const restride_options *options = &subject->options;
    (void)snprintf(text, sizeof text, "seed %lu, %s, %s, layout %s, %d threads, input %s\n%s",
                   (unsigned long)subject->trial->seed, options->overrides->kernel, options->isa,
                   layout_name(options->layout), options->threads, shape_text(&subject->input.shape).chars,
                   subject->text);
    return text;
}

static void consult_reference(struct subject *subject, struct arena *arena)
{
    subject->input = (struct tensor){.type = RESTRIDE_FLOAT32, .shape = subject->trial->input};
    const int64_t count = shape_count(&subject->input.shape);
    float *data = subject->input.data = arena_array(arena, (size_t)count, sizeof *data);
    REQUIRE(data);
    unsigned short random[3] = {1, 2, 3};
    for (int64_t i = 0; i < count; i++)
        data[i] = (float)(4 * erand48(random) - 2);
    struct graph *graph;
    REQUIRE_THAT(graph_parse(subject->text, &(struct import_options){0}, &graph) == RESTRIDE_OK &&
                     graph_evaluate(graph, &subject->input, arena, &subject->expected) == RESTRIDE_OK,
                 "%s\n%s", status_message(), subject->text);
    graph_free(graph);
}

/* Runs the items backwards, each task with a scratch of NaNs that is no larger than it asked for. */
static void run_with_guarded_scratch(const struct subject *subject, const restride_request *request)
{
    const struct plan *plan = request->plan->plan;
    for (size_t t = 0; t < plan->tasks.count; t++) {
        const restride_task *task = &plan->tasks.items[t].task;
        void *const *operands = (void *const *)request->addresses.data + plan->tasks.items[t].first_operand;
        unsigned char *scratch = memory_aligned(task->scratch_bytes + GUARD_BYTES);
        REQUIRE(scratch);
        unsigned char *guard = memset(scratch + task->scratch_bytes, POISON - 1, GUARD_BYTES);
        restride_status status = RESTRIDE_OK;
        for (size_t item = task->items; status == RESTRIDE_OK && item > 0; item--)
            status = task->run(task->state, operands, item - 1, memset(scratch, POISON, task->scratch_bytes));
        const bool is_intact = guard[0] == POISON - 1 && memcmp(guard, guard + 1, GUARD_BYTES - 1) == 0;
        memory_free(scratch);
        REQUIRE_OK(status);
        REQUIRE_THAT(is_intact, "task %zu writes past its scratch: %s", t, circumstances(subject));
    }
}

static void require_close(const struct subject *subject, const float *actual)
{
    const float *expected = subject->expected.data;
    const int64_t count = shape_count(&subject->expected.shape);
    float largest = 1;
    for (int64_t i = 0; i < count; i++)
        largest = isfinite(expected[i]) ? fmaxf(largest, fabsf(expected[i])) : largest;
    for (int64_t i = 0; i < count; i++)
        if (!(actual[i] == expected[i] || fabsf(actual[i] - expected[i]) <= 1e-4F * largest ||
              (isnan(actual[i]) && isnan(expected[i]))))
            fail_test(__FILE__, __LINE__, "%g for %g at %ld: %s", actual[i], expected[i], (long)i,
                      circumstances(subject));
}

static bool has_only_tasks(const struct plan *plan)
{
    for (size_t s = 0; s < plan->steps.count; s++)
        if (plan->steps.items[s].kind == STEP_REFERENCE)
            return false;
    return true;
}

/* False if the forced kernel does not take the node. */
static bool run_into(const struct subject *subject, float *result, size_t bytes)
{
    struct loaded_model loaded;
    restride_status status = try_load_text(subject->text, &subject->options, &loaded);
    if (status == RESTRIDE_OK) {
        const struct tensor *input = &subject->input;
        REQUIRE_OK(
            restride_request_set_input(loaded.request, 0, &(restride_tensor){input->type, input->shape, input->data}));
        REQUIRE_OK(restride_request_set_output(loaded.request, 0, memset(result, POISON, bytes), bytes));
        status = restride_request_prepare(loaded.request);
        if (status == RESTRIDE_OK) {
            memset(loaded.request->arena.data, POISON, loaded.request->arena.bytes);
            if (subject->options.threads != 3 && has_only_tasks(loaded.request->plan->plan))
                run_with_guarded_scratch(subject, loaded.request);
            else
                REQUIRE_OK(restride_request_run(loaded.request));
        }
        unload(&loaded);
    }
    REQUIRE_THAT(status == RESTRIDE_OK || strstr(status_message(), "has no kernel") ||
                     strstr(status_message(), "no plan satisfies") || strstr(status_message(), "is left to run"),
                 "%s: %s", status_message(), circumstances(subject));
    return status == RESTRIDE_OK;
}

static bool agrees_on_any_threads(struct subject *subject, struct arena *arena)
{
    const size_t bytes = (size_t)shape_count(&subject->expected.shape) * sizeof(float);
    float *alone = arena_array(arena, 1, bytes), *shared = arena_array(arena, 1, bytes);
    REQUIRE(alone && shared);
    subject->options.threads = 1;
    if (!run_into(subject, alone, bytes))
        return false;
    require_close(subject, alone);
    static const int thread_counts[] = {3, 48};
    for (size_t i = 0; i < COUNT_OF(thread_counts); i++) {
        subject->options.threads = thread_counts[i];
        REQUIRE_THAT(run_into(subject, shared, bytes) && memcmp(alone, shared, bytes) == 0,
                     "the result depends on the threads: %s", circumstances(subject));
    }
    return true;
}

static const char *some_isa(struct trial *trial)
{
    for (;;) {
        const enum isa isa = (enum isa)between(trial, 0, ISA_COUNT - 1);
        if (isa_is_available(isa))
            return isa_name(isa);
    }
}

/* The reference is slow, so only one seed in sixteen gets a large graph. */
static struct trial draw_trial(void (*write)(struct trial *), uint64_t seed)
{
    struct trial trial = {seed, {(unsigned short)(seed >> 16), (unsigned short)seed, (unsigned short)(seed * 40503)}};
    for (;;) {
        trial.multiplications = 0;
        write(&trial);
        if (trial.multiplications <= (seed % 16 ? 1.5e6 : 2e7) && shape_count(&trial.input) < 200000)
            return trial;
        text_free(&trial.body);
    }
}

static void run_trials(void (*write)(struct trial *), uint64_t usual_count, const char *const kernels[MOST_KERNELS])
{
    const char *setting = getenv("RANDOM_PRODUCTS");
    const uint64_t count = setting ? strtoull(setting, NULL, 10) : usual_count;
    bool has_run[MOST_KERNELS] = {0};
    for (uint64_t seed = 1; seed <= count; seed++) {
        struct trial trial = draw_trial(write, seed);
        char *text = finish_text(&trial, one_in(&trial, 3));
        struct subject subject = {&trial, text};
        struct arena arena = {0};
        consult_reference(&subject, &arena);
        for (int k = 0; k < MOST_KERNELS && kernels[k]; k++) {
            const restride_node_override override = {"y", RESTRIDE_LAYOUT_AUTO, kernels[k]};
            subject.options = (restride_options){.overrides = &override, .override_count = 1, .isa = some_isa(&trial)};
            has_run[k] |= agrees_on_any_threads(&subject, &arena);
            subject.options.layout = (restride_layout)between(&trial, FIRST_LAYOUT, LAST_LAYOUT);
            has_run[k] |= agrees_on_any_threads(&subject, &arena);
        }
        arena_free(&arena);
        memory_free(text);
    }
    for (int k = 0; k < MOST_KERNELS && kernels[k]; k++)
        REQUIRE_THAT(has_run[k], "no graph ran on %s", kernels[k]);
}

static void every_kernel_of_a_convolution_gives_its_result(void)
{
    run_trials(write_single_conv, 30,
               (const char *[MOST_KERNELS]){"conv_direct", "conv_1x1", "conv_by_taps", "conv_narrow", "conv_depthwise",
                                            "winograd_4x3", "winograd_2x3", "winograd_2x5", "winograd_4x3_unstored"});
}

static void every_kernel_of_a_line_gives_its_result(void)
{
    run_trials(write_line, 10, (const char *[MOST_KERNELS]){"winograd_1d", "conv_narrow"});
}

static void every_kernel_of_a_chain_gives_its_result(void)
{
    run_trials(write_chain, 10,
               (const char *[MOST_KERNELS]){"conv+pool", "conv+depthwise", "depthwise+1x1", "conv+depthwise+1x1"});
}

static void spelled_out_attention_gives_its_result(void)
{
    run_trials(write_attention, 6, (const char *[MOST_KERNELS]){"attention"});
}

TEST_MAIN(TEST(every_kernel_of_a_convolution_gives_its_result), TEST(every_kernel_of_a_line_gives_its_result),
          TEST(every_kernel_of_a_chain_gives_its_result), TEST(spelled_out_attention_gives_its_result))
