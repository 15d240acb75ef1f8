/* Networks of bytes, as quantisers write them. Where the scales are powers of two the reference's floats are exact too,
 * so every byte must be equal, on every instruction set. */
#include "base/text.h"
#include "ir/tensor/shape.h"
#include "tests/support/compare.h"
#include "tests/support/suite.h"

#include <stdlib.h>
#include <string.h>

static unsigned short seeds[3];

static int between(int low, int high)
{
    return low + (int)(nrand48(seeds) % (high - low + 1));
}

#define ONE_OF(...) ((const int[]){__VA_ARGS__}[between(0, (int)COUNT_OF(((const int[]){__VA_ARGS__})) - 1)])

static void fill_with(size_t index, restride_tensor *tensor, bool has_few_large)
{
    uint64_t random = index + 1;
    const uint8_t flip = tensor->type == RESTRIDE_INT8 ? 0x80 : 0;
    for (int64_t i = 0; i < shape_count(&tensor->shape); i++) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        const bool is_large = !has_few_large || (random >> 20) % 3000 == 0;
        if (tensor->type == RESTRIDE_FLOAT32)
            ((float *)tensor->data)[i] = (float)(random >> 54) / 256 - 2;
        else
            ((uint8_t *)tensor->data)[i] =
                (uint8_t)((is_large && has_few_large ? 255 : random >> (57 - is_large)) ^ flip);
    }
}

static void fill_any_bytes(size_t index, restride_tensor *tensor)
{
    fill_with(index, tensor, false);
}

/* As after a Relu: only a few pairs could overflow 16 bits. */
static void fill_small_bytes(size_t index, restride_tensor *tensor)
{
    fill_with(index, tensor, true);
}

static void compare_text(const char *text, const char *node, const char *kernel, int32_t threads)
{
    const restride_node_override override = {node, RESTRIDE_LAYOUT_AUTO, kernel};
    compare_on_every_isa(text, &(struct comparison){.options = {.overrides = &override, .override_count = node != NULL},
                                                    .fill_input = between(0, 1) ? fill_any_bytes : fill_small_bytes,
                                                    .expected_kernel = kernel,
                                                    .many_threads = threads});
}

/* A network under construction. %v<count> holds its floats so far. */
struct network {
    struct text text;
    int count, channels;
    bool is_signed;
};

static const char *type_of(const struct network *network)
{
    return network->is_signed ? "int8" : "uint8";
}

static void add_zero(struct network *network, int id)
{
    text_format(&network->text, "const %%z%d : %s[] = [%d]\n", id, type_of(network),
                ONE_OF(0, 0, 7, 128, 201) - (network->is_signed ? 128 : 0));
}

static struct network start_network(int channels, const char *pixels)
{
    struct network network = {.channels = channels, .is_signed = between(0, 3) == 0};
    text_format(&network.text, "input %%x : %s[%d,%d,%s]\n", type_of(&network), between(1, 2), channels, pixels);
    add_zero(&network, 0);
    text_append(&network.text, "%v0 = DequantizeLinear(%x, 0.0625, %z0)\n");
    return network;
}

/* Quantises %r<id>, and dequantises it as the network's next value. */
static void requantize(struct network *network, double scale)
{
    const int id = ++network->count;
    add_zero(network, id);
    text_format(
        &network->text,
        "%%q%1$d = QuantizeLinear(%%r%1$d, %2$f, %%z%1$d); %%v%1$d = DequantizeLinear(%%q%1$d, %2$f, %%z%1$d)\n", id,
        scale);
}

/* The node is c<count + 1>. Weights that are not symmetric have a zero point for each channel. */
static void add_conv(struct network *network, int outputs, int groups, const char *taps, const char *attrs,
                     bool is_symmetric)
{
    const int id = network->count + 1;
    text_format(
        &network->text,
        "const %%w%1$d : int8[%2$d,%3$d,%4$s] = random(%1$d, 128); const %%b%1$d : float32[%2$d] = integers(%1$d)\n"
        "const %%wz%1$d : int8[%2$d] = %5$s; const %%ws%1$d : float32[%2$d] = fill(0.001953125)\n"
        "%%f%1$d = DequantizeLinear(%%w%1$d, %%ws%1$d, %%wz%1$d) {axis=0}\n",
        id, outputs, network->channels / groups, taps, is_symmetric ? "fill(0)" : "random(5, 9)");
    const int activation = between(0, 3);
    text_format(&network->text,
                "%%c%1$d = Conv(%%v%2$d, %%f%1$d, %%b%1$d) {group=%3$d%4$s}; %%r%1$d = %5$s(%%c%1$d%6$s)\n", id,
                network->count, groups, attrs,
                activation < 2    ? "Identity"
                : activation == 2 ? "Relu"
                                  : "Clip",
                activation == 3 ? ", -1.5, 6.0" : "");
    network->channels = outputs;
    requantize(network, between(0, 5) ? 0.125 : 0.75);
}

static void add_table(struct network *network)
{
    text_format(&network->text, "%%r%d = HardSwish(%%v%d)\n", network->count + 1, network->count);
    requantize(network, 0.0625);
}

/* What may follow a convolution in its step. The addend is a value of the same shape, or -1. */
static void add_continuation(struct network *network, int addend)
{
    if (between(0, 1))
        add_table(network);
    if (addend < 0 || between(0, 2) == 0)
        return;
    text_format(&network->text, "%%s = Add(%%v%d, %%v%d); %%r%d = %s(%%s)\n", addend, network->count,
                network->count + 1, between(0, 1) ? "Relu" : "Identity");
    requantize(network, 0.21);
    if (between(0, 1))
        add_table(network);
}

static void finish_network(struct network *network, const char *node, const char *kernel, int32_t threads)
{
    text_format(&network->text, "output %%q%d", network->count);
    compare_text(network->text.chars, node, kernel, threads);
    text_free(&network->text);
}

static const char *const same_padding = ", pads=[1,1,1,1]";

static void convolutions_of_every_kind(void)
{
    static const char *const windows[][3] = {
        {"9,8", "1,1", ""},
        {"7,11", "3,3", ", pads=[1,1,1,1]"},
        {"12,39", "3,3", ", pads=[0,1,2,0], strides=[2,2]"},
        {"6,15", "5,5", ", pads=[2,2,2,2]"},
        {"9,20", "3,2", ", dilations=[2,3], strides=[1,3], pads=[3,0,0,4]"},
        {"77", "7", ", pads=[3,3]"},
        {"3,4,5", "2,3,3", ", pads=[1,1,1,0,1,1]"},
    };
    for (int trial = 0; trial < 70; trial++) {
        const char *const *window = windows[trial % COUNT_OF(windows)];
        const int kind = trial / (int)COUNT_OF(windows) % 5, groups = kind < 2    ? ONE_OF(1, 13, 32, 64, 83)
                                                                      : kind == 2 ? 3
                                                                                  : 1;
        const int inputs = kind < 2 ? 1 : ONE_OF(1, 3, 4, 16, 22, 40),
                  outputs = kind < 2 ? 1 : ONE_OF(inputs, 5, 32, 47, 70);
        struct network network = start_network(groups * inputs, window[0]);
        add_conv(&network, groups * outputs, groups, window[1], window[2], between(0, 3));
        add_continuation(&network, inputs == outputs && !strstr(window[2], "strides") ? 0 : -1);
        finish_network(&network, NULL, NULL, 3);
    }
}

static void winograd_is_exact(void)
{
    static const char *const images[] = {"1,1", "4,4", "7,7", "6,19", "13,10"};
    for (int trial = 0; trial < 20; trial++) {
        const int inputs = ONE_OF(8, 17, 32, 51), outputs = between(0, 1) ? inputs : ONE_OF(3, 40, 80);
        struct network network = start_network(inputs, images[trial % COUNT_OF(images)]);
        const bool is_same = trial < 15;
        add_conv(&network, outputs, 1, "3,3", is_same ? same_padding : ", pads=[0,3,2,1]", true);
        add_continuation(&network, is_same && inputs == outputs ? 0 : -1);
        finish_network(&network, "c1", trial % 2 ? "integer_winograd_2x3" : "integer_winograd_4x3", 3);
    }
}

static void fill_highest(size_t index, restride_tensor *tensor)
{
    (void)index;
    memset(tensor->data, UINT8_MAX, (size_t)shape_count(&tensor->shape));
}

/* 114 channels of these are the most whose sums fit the 26 bits of F(4, 3). */
static void winograd_is_exact_at_the_largest_sums(void)
{
    static const int channels[] = {114, 115, 1827};
    const restride_node_override override = {"y", RESTRIDE_LAYOUT_AUTO, "integer_winograd_4x3"};
    for (size_t i = 0; i < COUNT_OF(channels); i++)
        for (int weight = -128; weight <= 127; weight += 255)
            compare_on_every_isa(model_text("input %%x : uint8[1,%1$d,5,5]; const %%w : int8[2,%1$d,3,3] = fill(%2$d);"
                                            "%%y = ConvInteger(%%x, %%w) {pads=[1,1,1,1]}; output %%y",
                                            channels[i], weight),
                                 &(struct comparison){.options = {.overrides = &override, .override_count = 1},
                                                      .fill_input = fill_highest});
}

static void fill_rare_pairs(size_t index, restride_tensor *tensor)
{
    (void)index;
    uint8_t *bytes = tensor->data;
    memset(bytes, 127, (size_t)shape_count(&tensor->shape));
    for (int64_t i = 0; i + 1 < shape_count(&tensor->shape); i += 2 * 347)
        memset(bytes + i, i % 4 ? 129 : 255, 2);
}

static void one_large_pair_among_many_rows_does_not_saturate(void)
{
    for (int weight = -128; weight <= 127; weight += 255)
        compare_on_every_isa(model_text("input %%a : uint8[700,44]; const %%w : int8[44,70] = fill(%d);"
                                        "%%y = MatMulInteger(%%a, %%w); output %%y",
                                        weight),
                             &(struct comparison){.fill_input = fill_rare_pairs});
}

static void inputs_around_a_high_zero_point_do_not_saturate(void)
{
    for (int trial = 0; trial < 6; trial++) {
        const int depth = between(1, 150);
        compare_on_every_isa(model_text("input %%a : uint8[%d,%d]; const %%w : int8[%d,%d] = random(1, 128);"
                                        "const %%z : uint8[] = [131]; %%y = MatMulInteger(%%a, %%w, %%z); output %%y",
                                        between(1, 40), depth, depth, between(256, 300)),
                             &(struct comparison){.fill_input = fill_any_bytes});
    }
}

static void chains_run_in_bands_or_node_by_node(void)
{
    static const char *const kernels[] = {"conv+pool", "conv+depthwise", "depthwise+1x1", "conv+depthwise+1x1"};
    for (int trial = 0; trial < 24; trial++) {
        const int kind = trial % 4, inputs = ONE_OF(3, 16, 26), middle = kind == 2 ? inputs : ONE_OF(24, 70);
        const bool is_strided = between(0, 2) == 0;
        struct network network = start_network(inputs, trial < 16 ? "23,30" : "3,90");
        if (kind != 2) {
            add_conv(&network, middle, 1, inputs == 3 ? "3,3" : "1,1", inputs == 3 ? same_padding : "", between(0, 3));
            add_continuation(&network, -1);
        }
        const char *node = model_text(kind ? "c%d" : "r%d", network.count + 1);
        if (kind == 0) {
            text_format(&network.text, "%%r%d = MaxPool(%%v%d) {kernel_shape=[3,3], strides=[2,2]%s}\n",
                        network.count + 1, network.count, same_padding);
            requantize(&network, 0.125);
        } else {
            add_conv(&network, middle, middle, "3,3", is_strided ? ", pads=[1,1,1,1], strides=[2,2]" : same_padding,
                     true);
        }
        if (kind >= 2) {
            add_continuation(&network, -1);
            add_conv(&network, inputs, 1, "1,1", "", true);
        }
        add_continuation(&network, kind >= 2 && !is_strided ? 0 : -1);
        finish_network(&network, node, kernels[kind], trial < 16 ? 3 : 48);
    }
}

/* These round as the reference does under any scales. */
static void elementwise_chains_are_the_references_bits(void)
{
    static const char *const shapes[] = {"2,19,3,11", "1,64,2,2", "1,1,5,9", "3,150,1,1", "1,16,40"};
    static const char *const bodies[] = {
        "%s = Add(%a, %b)",
        "%t = Add(%a, %b); %s = Clip(%t, -0.7, 3.3)",
        "%g = Sigmoid(%a); %k = QuantizeLinear(%g, 0.0039); %h = DequantizeLinear(%k, 0.0039); %s = Mul(%a, %h)",
        "%m = ReduceMax(%b, [-1]); %g = ReduceMax(%m, [2]); %s = Mul(%a, %g)",
    };
    for (size_t i = 0; i < COUNT_OF(shapes) * COUNT_OF(bodies); i++) {
        const char *type = i % 3 ? "uint8" : "int8";
        const bool has_own_kernel = i % COUNT_OF(bodies) != 3 || i / COUNT_OF(bodies) != 2;
        compare_text(model_text("input %%x : %1$s[%2$s]; input %%y : %1$s[%2$s]; const %%z : %1$s[] = [77];"
                                "%%a = DequantizeLinear(%%x, 0.1, %%z); %%b = DequantizeLinear(%%y, 0.05); %3$s;"
                                "%%q = QuantizeLinear(%%s, 0.2, %%z) {ties_to_odd=%4$d}; output %%q",
                                type, shapes[i / COUNT_OF(bodies)], bodies[i % COUNT_OF(bodies)], i % 5 == 0),
                     has_own_kernel ? "q" : NULL, has_own_kernel ? "byte_chain" : NULL, 3);
    }
}

static void check_one_step_computes(const struct plan *plan, void *context)
{
    (void)context;
    size_t count = 0;
    for (size_t s = 0; s < plan->steps.count; s++)
        count += plan->steps.items[s].kind == STEP_KERNEL;
    REQUIRE_THAT(count == 1, "%zu steps compute", count);
}

static void factors_by_channel_are_applied_while_staging(void)
{
    for (int taps = 1; taps <= 3; taps += 2)
        compare_on_every_isa(
            model_text(
                "input %%x : uint8[2,70,6,5]; input %%g : float32[2,70,1,1]; const %%s : float32[70,1,1] = random(1);"
                "const %%w : int8[7,70,%1$d,%1$d] = random(2, 128); %%a = DequantizeLinear(%%x, 0.013);"
                "%%m = Mul(%%a, %%g); %%t = Add(%%m, %%s); %%r = Relu(%%t); %%q = QuantizeLinear(%%r, 0.017);"
                "%%y = ConvInteger(%%q, %%w) {pads=[0,1,0,1]}; output %%y",
                taps),
            &(struct comparison){
                .options.machine = "zen", .fill_input = fill_any_bytes, .inspect = check_one_step_computes});
}

static void pools_resizes_and_shuffles_keep_to_bytes(void)
{
    static const char *const cases[][2] = {
        {"pool_bytes", "%r = MaxPool(%a) {kernel_shape=[3,2], strides=[2,1], pads=[1,1,2,0], ceil_mode=1}"},
        {"pool_bytes", "%r = AveragePool(%a) {kernel_shape=[2,2], strides=[2,2], ceil_mode=1}"},
        {"pool_bytes", "%r = AveragePool(%a) {kernel_shape=[4,2], pads=[1,1,1,0], count_include_pad=1}"},
        {"pool_bytes", "%r = ReduceMean(%a, [2,3])"},
        {"pool_bytes", "%r = ReduceMean(%a, [-1,-2]) {keepdims=0}"},
        {"resize_bytes", "%r = Resize(%a, _, [1.0,1.0,2.0,1.7])"},
        {"pick_channels", "%r = Gather(%a, [17,0,3,3,16,9,1,2,5,8,13,-1,4,7,10,11,6,15]) {axis=1}"},
        {NULL, "%r = Transpose(%a) {perm=[0,2,3,1]}"},
    };
    static const int channels[] = {18, 64, 101};
    for (size_t i = 0; i < COUNT_OF(cases) * COUNT_OF(channels); i++)
        compare_text(
            model_text("input %%x : %1$s[2,%2$d,8,4]; const %%z : %1$s[] = [9]; %%a = DequantizeLinear(%%x, 0.5, %%z);"
                       "%3$s; %%q = QuantizeLinear(%%r, 0.25, %%z); output %%q",
                       i % 2 ? "int8" : "uint8", channels[i % COUNT_OF(channels)], cases[i / COUNT_OF(channels)][1]),
            cases[i / COUNT_OF(channels)][0] ? "r" : NULL, cases[i / COUNT_OF(channels)][0], 3);
}

static void check_concat_is_in_place(const struct plan *plan, void *context)
{
    (void)context;
    REQUIRE(count_steps(plan, "Concat", false) == 1 && count_steps(plan, "Split", false) == 1);
    REQUIRE(count_steps(plan, "DequantizeLinear", true) == 0);
}

static void parts_of_different_scales_are_written_into_their_concat(void)
{
    struct network network = start_network(32, "20,20");
    add_conv(&network, 128, 1, "1,1", "", true);
    text_append(&network.text, "%u, %v2 = Split(%v1, [64,64]) {axis=1}\n");
    network.count = 2;
    network.channels = 64;
    add_conv(&network, 64, 1, "3,3", same_padding, true);
    add_table(&network);
    text_append(&network.text, "%r5 = Concat(%u, %v4) {axis=1}\n");
    network.channels = 128;
    requantize(&network, 0.25);
    add_conv(&network, 8, 1, "1,1", "", true);
    text_append(&network.text, "output %q6");
    compare_on_every_isa(network.text.chars,
                         &(struct comparison){.fill_input = fill_any_bytes, .inspect = check_concat_is_in_place});
    text_free(&network.text);
}

TEST_MAIN(TEST(convolutions_of_every_kind), TEST(winograd_is_exact), TEST(winograd_is_exact_at_the_largest_sums),
          TEST(one_large_pair_among_many_rows_does_not_saturate), TEST(inputs_around_a_high_zero_point_do_not_saturate),
          TEST(chains_run_in_bands_or_node_by_node), TEST(elementwise_chains_are_the_references_bits),
          TEST(factors_by_channel_are_applied_while_staging), TEST(pools_resizes_and_shuffles_keep_to_bytes),
          TEST(parts_of_different_scales_are_written_into_their_concat))
