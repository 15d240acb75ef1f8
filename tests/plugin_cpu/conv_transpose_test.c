#include "tests/support/compare.h"
#include "tests/support/suite.h"

static const struct comparison exactly = {
    .integer_data = true, .tolerance = 1e-30, .expected_kernel = "conv_transpose"};

static void every_output_gets_its_taps(void)
{
    static const struct {
        const char *input, *weights;
        int outputs;
        const char *attrs;
    } cases[] = {
        {"2,9,5,7", "9,17,2,2", 17, "strides=[2,2]"},
        {"1,20,13,14", "20,70,4,4", 70, "strides=[2,2], pads=[1,1,1,1]"},
        {"1,3,4,5", "3,1,3,2", 1, "strides=[4,3], dilations=[2,3], pads=[0,2,3,0], output_padding=[1,2]"},
        {"1,12,6,6", "12,5,3,3", 15, "group=3, strides=[2,1], auto_pad=SAME_UPPER"},
        {"1,4,3,3", "4,8,3,3", 8, "strides=[3,2], output_shape=[8,6]"},
        {"2,6,130", "6,9,16", 9, "strides=[8], pads=[4,4]"},
        {"1,5,2,3,4", "5,6,3,2,3", 6, "strides=[2,1,2], pads=[1,0,1,0,1,1]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        compare_on_every_isa(model_text("input %%x : float32[%s]; const %%w : float32[%s] = integers(1); const %%b : "
                                        "float32[%d] = integers(2)\n"
                                        "%%y = ConvTranspose(%%x, %%w, %%b) {%s}; output %%y",
                                        cases[i].input, cases[i].weights, cases[i].outputs, cases[i].attrs),
                             &exactly);
}

static void it_reads_and_writes_ranges_of_channels_and_shares_weights_with_a_conv(void)
{
    compare_in_every_layout("input %x : float32[1,24,6,6]; const %w : float32[16,16,2,2] = integers(1); %all = "
                            "Abs(%x); %a, %b = Split(%all, [8,16]) {axis=1}\n"
                            "%small = Conv(%b, %w) {strides=[2,2]}; %up = ConvTranspose(%small, %w) {strides=[2,2]}; "
                            "%same = ConvTranspose(%b, %w) {pads=[1,0,0,1]}\n"
                            "%joined = Concat(%up, %a, %same) {axis=1}; %y = Neg(%joined); output %y",
                            &exactly);
}

static void compare_cases(const char *const (*cases)[3], size_t count, const char *kernel)
{
    const restride_node_override override = {"y", RESTRIDE_LAYOUT_AUTO, kernel};
    struct comparison comparison = exactly;
    comparison.options = (restride_options){.overrides = &override, .override_count = 1};
    comparison.expected_kernel = override.kernel;
    for (size_t i = 0; i < count; i++)
        compare_on_every_isa(model_text("input %%x : float32[%s]; const %%w : float32[%s] = integers(1)\n"
                                        "%%y = ConvTranspose(%%x, %%w) {%s}; output %%y",
                                        cases[i][0], cases[i][1], cases[i][2]),
                             &comparison);
}

static void few_outputs_take_vectors_of_inputs(void)
{
    static const char *const cases[][3] = {
        {"2,24,3,140", "24,1,2,2", "strides=[2,2]"},
        {"1,9,4,5", "9,3,3,4", "strides=[4,3], dilations=[2,3], pads=[0,2,3,0], output_padding=[1,2]"},
        {"1,17,40", "17,2,16", "strides=[8], pads=[4,4]"},
        {"1,8,2,3,4", "8,8,3,2,1", "strides=[2,1,3], pads=[1,0,0,0,1,0]"},
    };
    compare_cases(cases, COUNT_OF(cases), "conv_narrow");
}

static void long_windows_are_added_where_they_overlap(void)
{
    static const char *const cases[][3] = {
        {"2,18,200", "18,1,32", "strides=[8], pads=[12,12]"},
        {"1,5,110", "5,3,7", "strides=[9], pads=[20,1], output_padding=[8]"},
        {"1,3,4", "3,2,19", ""},
    };
    compare_cases(cases, COUNT_OF(cases), "conv_overlap_add");
}

static void depthwise_takes_vectors_of_channels(void)
{
    static const char *const cases[][3] = {
        {"2,19,5,11", "19,1,4,4", "group=19, strides=[2,2], pads=[1,1,1,1]"},
        {"1,32,150", "32,1,5", "group=32, strides=[3], dilations=[2]"},
        {"1,8,3", "8,1,2", "group=8, strides=[300]"},
    };
    compare_cases(cases, COUNT_OF(cases), "conv_narrow");
    compare_on_every_isa(
        "input %x : float32[1,20,30]; const %w : float32[20,1,2] = integers(1); input %b : float32[20]\n"
        "%y = ConvTranspose(%x, %w, %b) {strides=[3], group=20}; output %y",
        &(struct comparison){.expected_kernel = "conv_narrow"});
}

static void weights_may_be_computed(void)
{
    compare_on_every_isa("input %x : float32[2,12,5,7]; input %w : float32[12,9,3,3]; input %b : float32[18]\n"
                         "%y = ConvTranspose(%x, %w, %b) {strides=[2,2], group=2}; output %y",
                         &exactly);
}

TEST_MAIN(TEST(long_windows_are_added_where_they_overlap), TEST(depthwise_takes_vectors_of_channels),
          TEST(few_outputs_take_vectors_of_inputs), TEST(weights_may_be_computed), TEST(every_output_gets_its_taps),
          TEST(it_reads_and_writes_ranges_of_channels_and_shares_weights_with_a_conv))
