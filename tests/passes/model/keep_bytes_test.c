#include "tests/support/rewrites.h"

static const char *const sink = "sink-dequantisation", *const tabulate = "tabulate-bytes";
static const char *const tensors = "input %x : float32[n,4,6]; input %a : uint8[n,4,6]; input %b : uint8[n,4,6];"
                                   "const %z : uint8[] = [3]";

static void signed_activations_become_unsigned(void)
{
    REQUIRE_REWRITE(sink, tensors,
                    "const %s : int8[] = [-5]; %q = QuantizeLinear(%x, 0.3, %s); %t = Transpose(%q);"
                    "%y = DequantizeLinear(%t, 0.3); output %y",
                    "const %u : uint8[] = [123]; const %v : uint8[] = [128]; %q = QuantizeLinear(%x, 0.3, %u);"
                    "%t = Transpose(%q); %y = DequantizeLinear(%t, 0.3, %v); output %y");
    REQUIRE_UNCHANGED(sink, tensors,
                      "const %s : int8[] = [-5]; %q = QuantizeLinear(%x, 0.3, %s); %y = DequantizeLinear(%q, 0.3, %s);"
                      "output %y; output %q");
}

static void nodes_that_only_move_take_bytes(void)
{
    REQUIRE_REWRITE(
        sink, tensors,
        "%f = DequantizeLinear(%a, 0.3, %z); %g = DequantizeLinear(%b, 0.3, %z); %c = Concat(%f, %g) {axis=1};"
        "%p = MaxPool(%c) {kernel_shape=[2]}; %y = Transpose(%p); output %y",
        "%c = Concat(%a, %b) {axis=1}; %p = MaxPool(%c) {kernel_shape=[2]}; %t = Transpose(%p);"
        "%y = DequantizeLinear(%t, 0.3, %z); output %y");
}

static void what_bytes_would_change_stays_in_floats(void)
{
    REQUIRE_UNCHANGED(sink, tensors, "%f = DequantizeLinear(%a, -0.3); %y = MaxPool(%f) {kernel_shape=[2]}; output %y");
    REQUIRE_UNCHANGED(sink, tensors,
                      "%f = DequantizeLinear(%a, 0.3); %y = MaxPool(%f) {kernel_shape=[2], pads=[2,0]}; output %y");
    REQUIRE_UNCHANGED(sink, tensors,
                      "%f = DequantizeLinear(%a, 0.3); %g = DequantizeLinear(%b, 0.4); %y = Concat(%f, %g) {axis=1};"
                      "output %y");
}

static void silu_with_its_conversions_is_one_table(void)
{
    REQUIRE_REWRITE(tabulate, tensors,
                    "%f = DequantizeLinear(%a, 0.03, %z); %s = Sigmoid(%f); %q = QuantizeLinear(%s, 0.004);"
                    "%g = DequantizeLinear(%q, 0.004); %m = Mul(%g, %f); %y = QuantizeLinear(%m, 0.02, %z); output %y",
                    "const %any : uint8[256] = fill(0); %y = Lookup(%a, %any); output %y");
}

static void a_table_that_changes_nothing_goes(void)
{
    REQUIRE_REWRITE(
        tabulate, tensors,
        "%f = DequantizeLinear(%a, 0.3); %r = Relu(%f); %q = QuantizeLinear(%r, 0.3); %y = Transpose(%q); output %y",
        "%y = Transpose(%a); output %y");
}

static void two_tensors_make_no_table(void)
{
    REQUIRE_UNCHANGED(tabulate, tensors,
                      "%f = DequantizeLinear(%a, 0.3); %g = DequantizeLinear(%b, 0.4); %m = Mul(%f, %g);"
                      "%y = QuantizeLinear(%m, 0.5); output %y");
    REQUIRE_UNCHANGED(tabulate, tensors,
                      "%f = DequantizeLinear(%a, 0.3); %m = Mul(%f, %x); %y = QuantizeLinear(%m, 0.5); output %y");
}

static void a_concat_that_is_quantised_joins_bytes(void)
{
    REQUIRE_REWRITE(tabulate, tensors,
                    "%f = DequantizeLinear(%a, 0.3); %g = DequantizeLinear(%b, 0.4); %c = Concat(%f, %g, %x) {axis=1};"
                    "%y = QuantizeLinear(%c, 0.4); output %y",
                    "const %any : uint8[256] = fill(0); %t = Lookup(%a, %any); %q = QuantizeLinear(%x, 0.4);"
                    "%y = Concat(%t, %b, %q) {axis=1}; output %y");
}

static void scales_of_channels_join_the_convolution_before_them(void)
{
    static const char *const layer = "input %a : uint8[n,4,6]; const %w : int8[2,4,1] = random(1, 100);"
                                     "const %s : float32[2,1] = [0.015625, 0.0078125]";
    REQUIRE_REWRITE("fuse-quantised-chains", layer,
                    "%c = QuantizedConv(%a, %w, _, _, 0.125, _, 0.001953125) {activation=Clip, activation_beta=6};"
                    "%d = Div(%c, %s); %y = QuantizeLinear(%d, 1.0); output %y",
                    "%c = QuantizedConv(%a, %w, _, _, 0.125, _, [0.125,0.25]) {activation=Relu, activation_beta=6};"
                    "%y = QuantizeLinear(%c, 1.0); output %y");
    REQUIRE_UNCHANGED("fuse-quantised-chains", layer,
                      "%c = QuantizedConv(%a, %w, _, _, 0.125, _, 0.001953125) {activation=Clip, activation_beta=3};"
                      "%d = Div(%c, %s); %y = QuantizeLinear(%d, 1.0); output %y");
}

TEST_MAIN(TEST(signed_activations_become_unsigned), TEST(nodes_that_only_move_take_bytes),
          TEST(what_bytes_would_change_stays_in_floats), TEST(silu_with_its_conversions_is_one_table),
          TEST(a_table_that_changes_nothing_goes), TEST(two_tensors_make_no_table),
          TEST(a_concat_that_is_quantised_joins_bytes), TEST(scales_of_channels_join_the_convolution_before_them))
