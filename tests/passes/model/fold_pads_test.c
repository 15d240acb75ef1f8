#include "tests/support/rewrites.h"

static const char *const pass = "fold-pads";
static const char *const image = "input %x : float32[n,2,5,5]; const %w : float32[3,2,3,3] = random(1)";

static void zeros_go_into_a_conv(void)
{
    REQUIRE_REWRITE(pass, image,
                    "%p = Pad(%x, [0,0,1,0,0,0,2,1]); %y = Conv(%p, %w) {pads=[0,1,0,1], strides=[2,2]};"
                    "output %y",
                    "%y = Conv(%x, %w) {pads=[1,1,2,2], strides=[2,2]}; output %y");
    const char *declared = "input %x : float32[1,5,5,2]; const %w : float32[3,2,3,3] = random(1)";
    REQUIRE_REWRITE(pass, declared,
                    "%p = Pad(%x, [0,1,2,0,0,3,4,0]); %t = Transpose(%p) {perm=[0,3,1,2]};"
                    "%y = Conv(%t, %w) {auto_pad=VALID}; output %y",
                    "%t = Transpose(%x) {perm=[0,3,1,2]}; %y = Conv(%t, %w) {pads=[1,2,3,4]}; output %y");
}

static void other_padding_stays(void)
{
    REQUIRE_UNCHANGED(pass, image, "%p = Pad(%x, [0,0,1,1,0,0,1,1], 1.0); %y = Conv(%p, %w); output %y");
    REQUIRE_UNCHANGED(pass, image, "%p = Pad(%x, [0,0,1,1,0,0,1,1]) {mode=reflect}; %y = Conv(%p, %w); output %y");
    REQUIRE_UNCHANGED(pass, image, "%p = Pad(%x, [0,0,-1,1,0,0,1,1]); %y = Conv(%p, %w); output %y");
    REQUIRE_UNCHANGED(pass, image, "%p = Pad(%x, [1,0,1,1,0,0,1,1]); %y = Conv(%p, %w); output %y");
    REQUIRE_UNCHANGED(pass, image,
                      "%p = Pad(%x, [0,0,1,1,0,0,1,1]); %y = Conv(%p, %w) {auto_pad=SAME_UPPER}; output %y");
    REQUIRE_UNCHANGED(pass, image, "%p = Pad(%x, [0,0,1,1,0,0,1,1]); %y = Conv(%p, %w); output %y; output %p");
}

static void zeros_go_into_a_pool_where_that_is_exact(void)
{
    REQUIRE_REWRITE(pass, image,
                    "%p = Pad(%x, [0,0,1,1,0,0,1,1]); %y = AveragePool(%p) {kernel_shape=[3,3]}; output %y",
                    "%y = AveragePool(%x) {kernel_shape=[3,3], pads=[1,1,1,1], count_include_pad=1}; output %y");
    REQUIRE_REWRITE(pass, image,
                    "%r = Relu(%x); %p = Pad(%r, [0,0,1,1,0,0,1,1]); %y = MaxPool(%p) {kernel_shape=[2,2]};"
                    "output %y",
                    "%r = Relu(%x); %y = MaxPool(%r) {kernel_shape=[2,2], pads=[1,1,1,1]}; output %y");
}

static void zeros_stay_before_a_pool_that_would_treat_them_otherwise(void)
{
    REQUIRE_UNCHANGED(pass, image, "%p = Pad(%x, [0,0,1,1,0,0,1,1]); %y = MaxPool(%p) {kernel_shape=[2,2]}; output %y");
    REQUIRE_UNCHANGED(pass, image,
                      "%r = Relu(%x); %p = Pad(%r, [0,0,2,0,0,0,0,0]); %y = MaxPool(%p) {kernel_shape=[2,2]};"
                      "output %y");
    REQUIRE_UNCHANGED(pass, image,
                      "%p = Pad(%x, [0,0,1,1,0,0,1,1]); %y = AveragePool(%p) {kernel_shape=[3,3], pads=[1,1,1,1]};"
                      "output %y");
    REQUIRE_UNCHANGED(pass, image,
                      "%p = Pad(%x, [0,0,1,1,0,0,1,1]);"
                      "%y = AveragePool(%p) {kernel_shape=[2,2], strides=[2,2], ceil_mode=1}; output %y");
}

TEST_MAIN(TEST(zeros_go_into_a_conv), TEST(other_padding_stays), TEST(zeros_go_into_a_pool_where_that_is_exact),
          TEST(zeros_stay_before_a_pool_that_would_treat_them_otherwise))
