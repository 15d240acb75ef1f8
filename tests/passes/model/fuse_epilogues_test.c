#include "tests/support/rewrites.h"

static const char *const pass = "fuse-epilogues";
static const char *const images = "input %x : float32[n,2,3,3]; const %w : float32[2,2,1,1] = random(1);"
                                  "const %k : float32[2,1,1] = [1, 2]";
static const char *const rows = "input %x : float32[n,2,2]; const %w : float32[2,2] = random(1)";

static void bias_residual_and_activation_go_into_a_conv(void)
{
    REQUIRE_REWRITE(pass, images, "%c = Conv(%x, %w); %b = Add(%c, %k); %r = Add(%x, %b); %y = Relu(%r); output %y",
                    "%y = Conv(%x, %w, [1.0,2.0], %x) {activation=Relu}; output %y");
}

static void conv_moves_down_to_its_residual(void)
{
    REQUIRE_REWRITE(pass, images, "%c = Conv(%x, %w); %e = Exp(%x); %y = Add(%c, %e); output %y",
                    "%e = Exp(%x); %y = Conv(%x, %w, _, %e); output %y");
    REQUIRE_REWRITE(pass, images, "%c = Conv(%x, %w); %d = Conv(%x, %w); %y = Add(%d, %c); output %y",
                    "%c = Conv(%x, %w); %y = Conv(%x, %w, _, %c); output %y");
}

static void biases_of_a_matmul_add_up(void)
{
    REQUIRE_REWRITE(pass, rows, "%m = MatMul(%x, %w, [1.0,2.0]); %a = Add([3.0,4.0], %m); %y = Add(%a, 1.0); output %y",
                    "%y = MatMul(%x, %w, [5.0,7.0]); output %y");
}

static void activations_keep_their_parameters(void)
{
    REQUIRE_REWRITE(pass, rows, "%m = MatMul(%x, %w); %y = Clip(%m, _, 1.0); output %y",
                    "%y = MatMul(%x, %w) {activation=Clip, activation_alpha=-inf, activation_beta=1}; output %y");
    REQUIRE_REWRITE(pass, rows, "%m = MatMul(%x, %w); %y = LeakyRelu(%m) {alpha=0.3}; output %y",
                    "%y = MatMul(%x, %w) {activation=LeakyRelu, activation_alpha=0.3}; output %y");
    REQUIRE_REWRITE(pass, rows, "%m = MatMul(%x, %w); %y = HardSigmoid(%m); output %y",
                    "%y = MatMul(%x, %w) {activation=HardSigmoid, activation_alpha=0.2, activation_beta=0.5};"
                    "output %y");
    REQUIRE_REWRITE(pass, rows, "%m = MatMul(%x, %w); %y = Swish(%m); output %y",
                    "%y = MatMul(%x, %w) {activation=Swish, activation_alpha=1}; output %y");
    REQUIRE_REWRITE(pass, rows, "%m = MatMul(%x, %w); %y = Gelu(%m) {approximate=tanh}; output %y",
                    "%y = MatMul(%x, %w) {activation=GeluTanh}; output %y");
}

static void nothing_goes_in_after_the_activation(void)
{
    REQUIRE_UNCHANGED(pass, images, "%c = Conv(%x, %w) {activation=Relu}; %y = Add(%c, %x); output %y");
    REQUIRE_UNCHANGED(pass, images, "%c = Conv(%x, %w) {activation=Relu}; %y = Tanh(%c); output %y");
}

static void look_alikes_stay(void)
{
    REQUIRE_UNCHANGED(pass, rows,
                      "const %column : float32[2,1] = [1, 2]; %m = MatMul(%x, %w); %y = Add(%m, %column);"
                      "output %y");
    REQUIRE_UNCHANGED(pass, rows, "%m = MatMul(%x, [1.0,2.0]); %y = Add(%m, [3.0,4.0]); output %y");
    REQUIRE_UNCHANGED(pass, rows, "%m = MatMul(%x, %w); %y = Add(%m, %m); output %y");
    REQUIRE_UNCHANGED(pass, rows, "%m = MatMul(%x, %w); %y = Relu(%m); output %y; output %m");
    const char *declared = "input %x : float64[2,2]";
    REQUIRE_UNCHANGED(pass, declared, "%m = MatMul(%x, %x); %y = Relu(%m); output %y");
}

TEST_MAIN(TEST(bias_residual_and_activation_go_into_a_conv), TEST(conv_moves_down_to_its_residual),
          TEST(biases_of_a_matmul_add_up), TEST(activations_keep_their_parameters),
          TEST(nothing_goes_in_after_the_activation), TEST(look_alikes_stay))
