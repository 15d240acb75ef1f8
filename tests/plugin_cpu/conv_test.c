#include "tests/support/compare.h"
#include "tests/support/loaded_model.h"
#include "tests/support/suite.h"
#include "tests/support/system.h"

struct conv_case {
    const char *input, *weights;
    int outputs;
    const char *attrs;
};

/* Integer data keeps every sum exact, whatever its order. */
static void compare_exactly(const char *text, const char *kernel)
{
    const restride_node_override override = {"y", RESTRIDE_LAYOUT_AUTO, kernel};
    compare_in_every_layout(text, &(struct comparison){.options = {.overrides = &override, .override_count = 1},
                                                       .integer_data = true,
                                                       .tolerance = 1e-30,
                                                       .expected_kernel = kernel});
}

static const char *conv_text(const struct conv_case *conv, const char *weights_kind, const char *weights_value)
{
    return model_text("input %%x : float32[%s]; %s %%w : float32[%d,%s] %s; const %%b : float32[%d] = integers(2)\n"
                      "%%y = Conv(%%x, %%w, %%b) {%s}; output %%y",
                      conv->input, weights_kind, conv->outputs, conv->weights, weights_value, conv->outputs,
                      conv->attrs);
}

static void compare_cases(const struct conv_case *cases, size_t count, const char *kernel)
{
    for (size_t i = 0; i < count; i++)
        compare_exactly(conv_text(&cases[i], "const", "= integers(1)"), kernel);
}

static void pointwise_covers_every_tile_height_and_width(void)
{
    static const int widths[] = {1, 7, 8, 17, 24, 35, 48, 70, 131};
    for (size_t i = 0; i < COUNT_OF(widths); i++)
        compare_exactly(model_text("input %%x : float32[2,%zu,%zu]; const %%w : float32[%d,%zu,1] = integers(1)\n%%y = "
                                   "Conv(%%x, %%w); output %%y",
                                   3 * i + 1, i + 1, widths[i], 3 * i + 1),
                        "conv_1x1");
    static const struct conv_case cases[] = {
        {"1,19,9,11", "19,1,1", 21, "strides=[2,2]"},
        {"1,5,4,3", "5,1,1", 9, "pads=[1,0,2,1], activation=Relu"},
        {"1,801,3,3", "801,1,1", 18, "activation=Clip, activation_alpha=-30, activation_beta=20"},
        {"1,8,30,30", "8,1,1", 16, ""},
        /* Two pixels put blocks of 8 a panel apart. */
        {"1,8,1,2", "8,1,1", 150, ""},
    };
    compare_cases(cases, COUNT_OF(cases), "conv_1x1");
}

static void direct_handles_strides_dilations_and_padding(void)
{
    static const struct conv_case cases[] = {
        {"1,3,17,19", "3,7,7", 20, "strides=[2,2], pads=[3,3,3,3], activation=Relu"},
        {"2,9,7,8", "9,3,3", 17, ""},
        {"1,18,9,6", "18,3,2", 8, "dilations=[2,3], pads=[2,0,1,4], strides=[3,1]"},
        {"1,4,3,3", "4,5,5", 5, "pads=[6,2,2,7]"},
        {"1,100,4,4", "100,3,3", 70, "pads=[1,1,1,1]"},
        {"1,2,3,270", "2,3,3", 9, "auto_pad=SAME_LOWER"},
        {"2,5,37", "5,4", 6, "strides=[2], pads=[3,1]"},
        {"1,3,4,5,6", "3,2,3,3", 10, "pads=[1,1,0,0,1,2], strides=[2,1,2]"},
    };
    compare_cases(cases, COUNT_OF(cases), "conv_direct");
}

static void taps_in_the_padding_are_skipped(void)
{
    static const struct conv_case cases[] = {
        {"2,9,7,8", "9,3,3", 35, "dilations=[5,5], pads=[5,5,5,5], activation=Relu"},
        {"1,20,5,5", "20,3,3", 7, "dilations=[12,12], pads=[12,12,12,12]"},
        {"1,3,9,11", "3,2,5", 70, "dilations=[3,2], pads=[3,4,0,4], strides=[2,3]"},
    };
    compare_cases(cases, COUNT_OF(cases), "conv_by_taps");
}

static void groups_may_start_inside_a_block(void)
{
    static const struct conv_case cases[] = {
        {"1,32,5,5", "16,3,3", 32, "group=2, pads=[1,1,1,1]"},
        {"2,15,6,5", "5,3,3", 21, "group=3, activation=Relu"},
        {"1,24,5,7", "4,3,3", 24, "group=6, pads=[1,1,1,1], strides=[2,2]"},
        {"1,5,6,6", "1,3,3", 10, "group=5"},
    };
    compare_cases(cases, COUNT_OF(cases), "conv_direct");
}

static void small_groups_share_vectors(void)
{
    static const struct conv_case cases[] = {
        {"2,32,5,23", "2,3,3", 32, "group=16, pads=[1,1,1,1], activation=Relu"},
        {"1,80,7,14", "4,3,3", 80, "group=20, pads=[1,1,1,1], strides=[2,2]"},
        {"1,48,4,7", "8,3,3", 48, "group=6, pads=[1,1,1,1]"},
        {"1,48,3,33", "16,1,3", 48, "group=3, pads=[0,2,0,0], strides=[1,2]"},
        {"1,96,2,3,9", "32,2,3,3", 96, "group=3, pads=[1,1,1,1,1,1]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        for (restride_layout layout = RESTRIDE_LAYOUT_CHANNELS_LAST; layout <= RESTRIDE_LAYOUT_BLOCKED16; layout++) {
            const restride_node_override override = {"y", layout, "conv_grouped"};
            compare_on_every_isa(conv_text(&cases[i], i == 1 ? "input" : "const", i == 1 ? "" : "= integers(1)"),
                                 &(struct comparison){.options = {.overrides = &override, .override_count = 1},
                                                      .integer_data = true,
                                                      .tolerance = 1e-30});
        }
}

static void depthwise_covers_windows_and_channel_tails(void)
{
    static const struct conv_case cases[] = {
        {"1,35,5,23", "1,3,3", 35, "group=35, pads=[1,1,1,1], activation=Relu"},
        {"2,16,7,28", "1,3,3", 16, "group=16, pads=[1,1,1,1], strides=[2,2]"},
        {"1,17,6,21", "1,5,5", 17, "group=17, pads=[2,2,2,2]"},
        {"1,20,6,40", "1,3,5", 20, "group=20, pads=[0,1,1,2], strides=[1,2]"},
        {"1,16,4,3", "1,7,7", 16, "group=16, pads=[3,3,3,3]"},
        {"1,3,9,20", "1,3,3", 3, "group=3, dilations=[2,2], pads=[2,2,2,2]"},
        {"1,19,9,23", "1,5,5", 19, "group=19, dilations=[2,3], pads=[4,5,4,7]"},
        {"1,17,90", "1,31", 17, "group=17, pads=[15,15]"},
        {"1,1,3,140", "1,2,9", 1, "pads=[1,4,0,4], dilations=[1,2]"},
        {"1,9,50", "1,4", 9, "group=9, strides=[3], pads=[5,0]"},
        {"1,18,3,4,9", "1,3,3,3", 18, "group=18, pads=[1,1,1,1,1,1]"},
    };
    compare_cases(cases, COUNT_OF(cases), "conv_depthwise");
}

static void winograd_covers_partial_tiles_and_channels(void)
{
    static const struct {
        const char *kernel, *input, *weights, *attrs;
    } cases[] = {
        {"winograd_4x3", "1,16,8,8", "16,16,3,3", "pads=[1,1,1,1]"},
        {"winograd_4x3", "2,19,13,6", "35,19,3,3", "pads=[0,2,1,4], activation=Relu"},
        {"winograd_4x3", "1,8,30,29", "9,8,3,3", "activation=Swish, activation_alpha=1"},
        {"winograd_4x3_unstored", "1,64,7,7", "32,64,3,3", "pads=[1,1,1,1]"},
        {"winograd_4x3_unstored", "1,41,10,17", "43,41,3,3", "pads=[1,0,1,2], activation=HardSwish"},
        {"winograd_4x3_unstored", "3,8,20,16", "9,8,3,3", "pads=[1,1,1,1]"},
        {"winograd_4x3", "1,9,21,11", "17,9,3,3",
         "dilations=[2,4], pads=[2,1,3,9], activation=LeakyRelu, activation_alpha=0.5"},
        {"winograd_2x3", "1,24,7,7", "70,24,3,3", "pads=[1,1,1,1]"},
        {"winograd_2x3", "3,9,1,2", "8,9,3,3", "pads=[5,1,1,1]"},
        {"winograd_2x5", "1,17,9,10", "20,17,5,5",
         "pads=[2,2,2,2], activation=Clip, activation_alpha=-1, activation_beta=3"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const restride_node_override override = {"y", RESTRIDE_LAYOUT_AUTO, cases[i].kernel};
        compare_in_every_layout(
            model_text(
                "input %%x : float32[%s]; const %%w : float32[%s] = random(1)\n%%y = Conv(%%x, %%w) {%s}; output %%y",
                cases[i].input, cases[i].weights, cases[i].attrs),
            &(struct comparison){.options = {.overrides = &override, .override_count = 1},
                                 .tolerance = 5e-5,
                                 .expected_kernel = cases[i].kernel});
    }
}

static void winograd_along_one_axis_covers_every_window(void)
{
    static const struct conv_case cases[] = {
        {"1,16,9", "16,3", 16, "pads=[1,1]"},
        {"2,19,70", "19,4", 35, "dilations=[3], pads=[7,0], activation=Relu"},
        {"1,17,23,1", "17,5,1", 70, "activation=Gelu"},
        {"1,16,1,300", "16,1,7", 17, "dilations=[1,7], pads=[0,21,0,21], activation=LeakyRelu, activation_alpha=0.5"},
        {"1,16,31", "16,9", 16, "dilations=[2], pads=[1,20], activation=Tanh"},
        {"1,16,5", "16,11", 16, "dilations=[9], pads=[45,45], activation=Sigmoid"},
    };
    const restride_node_override override = {"y", RESTRIDE_LAYOUT_AUTO, "winograd_1d"};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        compare_on_every_isa(
            model_text(
                "input %%x : float32[%s]; const %%w : float32[%d,%s] = random(1, 0.1); const %%b : float32[%d] = "
                "random(2); %%y = Conv(%%x, %%w, %%b) {%s}; output %%y",
                cases[i].input, cases[i].outputs, cases[i].weights, cases[i].outputs, cases[i].attrs),
            &(struct comparison){.options = {.overrides = &override, .override_count = 1},
                                 .expected_kernel = "winograd_1d"});
}

static void require_no_step_of_its_own(const struct plan *plan, void *context)
{
    (void)context;
    REQUIRE(count_steps(plan, "LeakyRelu", true) + count_steps(plan, "Conv", true) == 1);
}

static void a_vocoder_block_takes_in_its_leaky_relu_and_residual(void)
{
    compare_on_every_isa(
        "input %t : float32[1,200,32]; const %w : float32[32,32,7] = random(1, 0.1)\n"
        "%a = Abs(%t); %s = Sub(%a, 1.0); %x = Transpose(%s) {perm=[0,2,1]}; %l = LeakyRelu(%x) {alpha=0.1}\n"
        "%c = Conv(%l, %w, _, %x) {dilations=[3], pads=[9,9]}; %y = Neg(%c); output %y",
        &(struct comparison){.expected_kernel = "winograd_1d", .inspect = require_no_step_of_its_own});
}

static void require_no_add(const struct plan *plan, void *context)
{
    (void)context;
    REQUIRE(count_steps(plan, "Add", true) == 0);
}

static void a_residual_after_the_activation_is_no_step_of_its_own(void)
{
    static const char *const kernels[] = {"conv_direct", "winograd_4x3", "winograd_4x3_unstored"};
    for (size_t i = 0; i < COUNT_OF(kernels); i++)
        for (restride_layout layout = RESTRIDE_LAYOUT_CHANNELS_LAST; layout <= RESTRIDE_LAYOUT_BLOCKED8; layout++) {
            const restride_node_override override = {"c", layout, kernels[i]};
            compare_on_every_isa(
                model_text("input %%x : float32[2,91,6,7]; const %%w : float32[91,91,3,3] = random(1, 0.05)\n"
                           "const %%b : float32[91] = random(2); %%r = Neg(%%x)\n"
                           "%%c = Conv(%%r, %%w, %%b) {pads=[1,1,1,1], activation=%s}; %%s = Add(%%r, %%c)\n"
                           "%%y = MaxPool(%%s) {kernel_shape=[2,2]}; output %%y",
                           layout % 2 ? "Relu" : "Gelu"),
                &(struct comparison){.options = {.layout = layout, .overrides = &override, .override_count = 1},
                                     .inspect = require_no_add});
        }
}

static void few_outputs_take_vectors_of_inputs(void)
{
    static const struct conv_case cases[] = {
        {"1,32,300", "32,7", 1, "pads=[3,3]"},
        {"2,19,5,21", "19,3,3", 3, "pads=[1,2,0,4], strides=[1,2], dilations=[2,3], activation=Relu"},
        {"2,9,4,5", "9,1,1", 8, ""},
        {"1,8,3,2,2", "8,2,1,2", 2, "pads=[1,2,5,1,0,5]"},
    };
    const restride_node_override override = {"y", RESTRIDE_LAYOUT_AUTO, "conv_narrow"};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        compare_on_every_isa(conv_text(&cases[i], "const", "= integers(1)"),
                             &(struct comparison){.options = {.overrides = &override, .override_count = 1},
                                                  .integer_data = true,
                                                  .tolerance = 1e-30,
                                                  .expected_kernel = "conv_narrow"});
    compare_on_every_isa("input %x : float32[2,16,3,9]; input %r : float32[2,2,3,9]; const %w : float32[2,16,1,3] = "
                         "random(1); %y = Conv(%x, %w, _, %r) {pads=[0,1,0,1], activation=Tanh}; output %y",
                         &(struct comparison){.options = {.overrides = &override, .override_count = 1},
                                              .expected_kernel = "conv_narrow"});
}

static void weights_may_be_computed(void)
{
    static const struct conv_case direct[] = {
        {"2,9,7,8", "9,3,3", 17, "pads=[1,1,1,1], activation=Relu"},
        {"1,100,4,4", "100,3,3", 70, "pads=[1,1,1,1]"},
        {"1,15,20", "5,4", 21, "group=3"},
    };
    for (size_t i = 0; i < COUNT_OF(direct); i++)
        compare_exactly(conv_text(&direct[i], "input", ""), "conv_direct");
    compare_exactly(conv_text(&(struct conv_case){"1,19,9,9", "1,5,5", 19, "group=19"}, "input", ""), "conv_depthwise");
    compare_exactly("input %x : float32[3,3,1,1]; %y = Conv(%x, %x); output %y", "conv_1x1");
}

static void every_kernel_reads_and_writes_ranges_of_channels(void)
{
    static const struct {
        const char *kernel, *weights, *attrs;
    } cases[] = {
        {"conv_1x1", "20,1,1", "activation=HardSwish"},
        {"conv_direct", "20,3,3", "pads=[1,1,1,1], activation=Sigmoid"},
        {"conv_by_taps", "20,3,3", "pads=[2,2,2,2], dilations=[2,2], activation=Gelu"},
        {"conv_direct", "5,3,3", "pads=[1,1,1,1], group=4, activation=Tanh"},
        {"conv_depthwise", "1,3,3", "pads=[1,1,1,1], group=20, activation=LeakyRelu, activation_alpha=0.1"},
        {"winograd_4x3", "20,3,3", "pads=[1,1,1,1], activation=Relu"},
        {"winograd_4x3_unstored", "20,3,3", "pads=[2,2,2,2], dilations=[2,2]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const restride_node_override override = {"y", RESTRIDE_LAYOUT_AUTO, cases[i].kernel};
        compare_in_every_layout(model_text("input %%x : float32[2,52,5,9]; const %%w : float32[20,%s] = random(1, "
                                           "0.3); const %%b : float32[20] = random(2)\n"
                                           "%%all = Abs(%%x); %%head = Slice(%%all, [0], [16], [1]); %%data = "
                                           "Slice(%%all, [16], [36], [1]); %%residual = Slice(%%all, [32], [52], [1])\n"
                                           "%%y = Conv(%%data, %%w, %%b, %%residual) {%s}; %%joined = Concat(%%head, "
                                           "%%y, %%head) {axis=1}; %%z = Neg(%%joined); output %%z",
                                           cases[i].weights, cases[i].attrs),
                                &(struct comparison){.options = {.overrides = &override, .override_count = 1},
                                                     .expected_kernel = cases[i].kernel});
    }
}

/* Only the first page of each plane is ever touched. */
static void a_crop_may_have_its_channels_too_far_apart_for_32_bits(void)
{
    enum { PLANES = 3, ROWS = 1 << 28, WIDTH = 4, CROPPED = 2 * WIDTH, OUTPUTS = 16 };
    float(*planes)[ROWS * WIDTH] = pages_allocate(PLANES * sizeof *planes, false);
    for (int plane = 0; plane < PLANES; plane++)
        for (int i = 0; i < CROPPED; i++)
            planes[plane][i] = (float)(i << plane);
    struct loaded_model loaded =
        load_text(model_text("input %%x : float32[1,%d,%d,%d]; const %%w : float32[%d,%d,1,1] = fill(1)\n"
                             "%%crop = Slice(%%x, [0], [2], [2]); %%y = Conv(%%crop, %%w); output %%y",
                             PLANES, ROWS, WIDTH, OUTPUTS, PLANES),
                  NULL);
    restride_tensor y;
    REQUIRE_OK(restride_request_set_input(loaded.request, 0,
                                          &(restride_tensor){RESTRIDE_FLOAT32, {4, {1, PLANES, ROWS, WIDTH}}, planes}));
    REQUIRE_OK(restride_request_run(loaded.request));
    REQUIRE_OK(restride_request_output(loaded.request, 0, &y));
    for (int i = 0; i < OUTPUTS * CROPPED; i++)
        REQUIRE(restride_tensor_get(&y, (size_t)i) == (1 + 2 + 4) * (i % CROPPED));
    unload(&loaded);
    pages_free(planes, PLANES * sizeof *planes);
}

TEST_MAIN(TEST(small_groups_share_vectors), TEST(a_residual_after_the_activation_is_no_step_of_its_own),
          TEST(pointwise_covers_every_tile_height_and_width), TEST(direct_handles_strides_dilations_and_padding),
          TEST(taps_in_the_padding_are_skipped), TEST(groups_may_start_inside_a_block),
          TEST(depthwise_covers_windows_and_channel_tails), TEST(winograd_covers_partial_tiles_and_channels),
          TEST(winograd_along_one_axis_covers_every_window), TEST(a_vocoder_block_takes_in_its_leaky_relu_and_residual),
          TEST(few_outputs_take_vectors_of_inputs), TEST(weights_may_be_computed),
          TEST(every_kernel_reads_and_writes_ranges_of_channels),
          TEST(a_crop_may_have_its_channels_too_far_apart_for_32_bits))
