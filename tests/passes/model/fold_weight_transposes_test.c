#include "tests/support/rewrites.h"

static const char *const pass = "fold-weight-transposes";
static const char *const matrices =
    "input %x : float32[3,4]; input %v : float32[4,4]; const %w : float32[4,4] = random(1);"
    "const %batch : float32[4,4,4] = random(2)";

static void transposed_weights_become_an_attribute(void)
{
    REQUIRE_REWRITE(pass, matrices, "%i = Identity(%w); %t = Transpose(%i); %y = MatMul(%x, %t); output %y",
                    "%y = MatMul(%x, %w) {transpose_b=1}; output %y");
    REQUIRE_REWRITE(pass, matrices,
                    "%t = Transpose(%batch) {perm=[0,2,1]}; %y = MatMul(%x, %t) {transpose_b=1}; output %y",
                    "%y = MatMul(%x, %batch); output %y");
}

static void other_transposes_stay(void)
{
    REQUIRE_UNCHANGED(pass, matrices, "%t = Transpose(%w) {perm=[0,1]}; %y = MatMul(%x, %t); output %y");
    REQUIRE_UNCHANGED(pass, matrices, "%t = Transpose(%batch); %y = MatMul(%x, %t); output %y");
    REQUIRE_UNCHANGED(pass, matrices, "%t = Transpose(%v); %y = MatMul(%x, %t); output %y");
}

TEST_MAIN(TEST(transposed_weights_become_an_attribute), TEST(other_transposes_stay))
