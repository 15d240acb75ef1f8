#include "tests/support/rewrites.h"

static const char *const pass = "recognise-quantisation";
static const char *const tensors =
    "input %x : float32[n,32]; input %a : uint8[n,32]; input %i : int64[n]; const %w : int8[32,32] = random(1, 100);"
    "const %s : float32[32] = random(2); const %z : uint8[] = [3]";

static void dynamic_spelling_becomes_one_product(void)
{
    REQUIRE_REWRITE(
        pass, tensors,
        "%q, %k, %o = DynamicQuantizeLinear(%x); %m = MatMulInteger(%q, %w, %o);"
        "%f = Cast(%m) {to=float32}; %t = Mul(%k, %s); %y = Mul(%f, %t); output %y",
        "%q, %k, %o = DynamicQuantizeLinear(%x); %y = QuantizedMatMul(%q, %w, _, _, %k, %o, %s); output %y");
}

static void dequantized_factors_become_an_integer_product(void)
{
    REQUIRE_REWRITE(pass, tensors,
                    "%f = DequantizeLinear(%a, 0.5, %z); %v = DequantizeLinear(%w, %s) {axis=0}; %t = Transpose(%v);"
                    "%y = MatMul(%f, %t); output %y",
                    "%y = QuantizedMatMul(%a, %w, _, _, 0.5, %z, %s) {transpose_b=1}; output %y");
}

static void sums_that_could_overflow_stay_floats(void)
{
    REQUIRE_REWRITE(pass, "const %a : uint8[1,34000] = fill(255); const %w : uint8[34000,1] = fill(255)",
                    "%f = DequantizeLinear(%a, 0.5); %v = DequantizeLinear(%w, 0.25); %y = MatMul(%f, %v); output %y",
                    "%f = DequantizeLinear(%a, 0.5); %y = WeightOnlyMatMul(%f, %w, _, _, 0.25) {block_size=34000};"
                    "output %y");
}

static void scales_along_the_depth_cannot_leave_the_sum(void)
{
    REQUIRE_UNCHANGED(pass, tensors,
                      "%f = DequantizeLinear(%a, 0.5, %z); %v = DequantizeLinear(%w, %s) {axis=0};"
                      "%y = MatMul(%f, %v); output %y");
}

static void decompressed_weights_stay_narrow(void)
{
    REQUIRE_REWRITE(pass, tensors, "%c = Cast(%w) {to=float32}; %v = Mul(%c, %s); %y = MatMul(%x, %v); output %y",
                    "%y = WeightOnlyMatMul(%x, %w, _, _, %s) {block_size=32}; output %y");
    REQUIRE_REWRITE(pass, tensors,
                    "const %b : uint8[2,16,32] = random(3, 7, 8); const %k : float32[2,1,32] = random(4);"
                    "%c = Cast(%b) {to=float32}; %d = Sub(%c, 8.0); %m = Mul(%d, %k); %v = Reshape(%m, [32,32]);"
                    "%y = MatMul(%x, %v); output %y",
                    "const %b : uint8[32,32] = random(3, 7, 8); const %k : float32[2,1,32] = random(4);"
                    "%y = WeightOnlyMatMul(%x, %b, _, _, %k, 8.0) {block_size=16}; output %y");
}

static void only_the_rows_looked_up_are_dequantized(void)
{
    REQUIRE_REWRITE(pass, tensors, "%v = DequantizeLinear(%w, %s) {axis=0}; %y = Gather(%v, %i); output %y",
                    "const %t : int8[32,1,32] = random(1, 100); const %k : float32[32,1,1] = random(2);"
                    "%g = Gather(%t, %i); %c = Cast(%g) {to=float32}; %h = Gather(%k, %i); %m = Mul(%c, %h);"
                    "%y = Reshape(%m, [0,32]); output %y");
}

static void pairs_without_a_kernel_stay_floats(void)
{
    REQUIRE_REWRITE("fuse-quantised-chains", "input %x : float32[n,32]; const %z : int4[] = [3]",
                    "%q = QuantizeLinear(%x, 0.125, %z); %y = DequantizeLinear(%q, 0.125, %z); output %y",
                    "%d = Div(%x, 0.125); %r = Round(%d); %l = Max(%r, -11.0); %h = Min(%l, 4.0);"
                    "%y = Mul(%h, 0.125); output %y");
}

static void rounded_weights_keep_their_rounding(void)
{
    REQUIRE_UNCHANGED(pass, tensors,
                      "%c = Cast(%w) {to=float32}; %v = Mul(%c, %s); %h = Cast(%v) {to=float16};"
                      "%f = Cast(%h) {to=float32}; %y = MatMul(%x, %f); output %y");
}

static void weights_that_are_decompressed_in_half_floats_stay_narrow(void)
{
    struct graph *graph = rewritten_graph(
        NULL, "input %x : float32[n,64]; const %w : uint4[32,2,32] = random(1, 7, 8); const %s : float16[32,2,1] = "
              "random(2); %c = Cast(%w) {to=float16}; %m = Mul(%c, %s); %r = Reshape(%m, [32,64]);"
              "%f = Cast(%r) {to=float32}; %y = MatMul(%x, %f) {transpose_b=1}; output %y");
    REQUIRE(graph->last->op == OP_WEIGHT_ONLY_MATMUL);
    graph_free(graph);
}

TEST_MAIN(TEST(weights_that_are_decompressed_in_half_floats_stay_narrow), TEST(sums_that_could_overflow_stay_floats),
          TEST(rounded_weights_keep_their_rounding), TEST(dynamic_spelling_becomes_one_product),
          TEST(dequantized_factors_become_an_integer_product), TEST(scales_along_the_depth_cannot_leave_the_sum),
          TEST(decompressed_weights_stay_narrow), TEST(only_the_rows_looked_up_are_dequantized),
          TEST(pairs_without_a_kernel_stay_floats))
