#include "tests/support/rewrites.h"

static const char *const pass = "sink-transposes";
static const char *const planar = "input %x : float32[n,2,3,4]; input %z : float32[n,2,3,4];"
                                  "const %w : float32[2,2,1,1] = random(1)";

static void transposes_cancel_across_elementwise_nodes(void)
{
    REQUIRE_REWRITE(pass, planar,
                    "%t = Transpose(%x) {perm=[0,2,3,1]}; %u = Transpose(%z) {perm=[0,2,3,1]};"
                    "%a = Add(%t, [1.0,2.0]); %b = Sub(%u, %a); %c = Clip(%b, 0.0, 6.0);"
                    "%y = Transpose(%c) {perm=[0,3,1,2]}; output %y",
                    "const %k : float32[1,2,1,1] = [1, 2]; %a = Add(%x, %k); %b = Sub(%z, %a);"
                    "%y = Clip(%b, 0.0, 6.0); output %y");
}

static void residual_from_the_input_reuses_its_transpose(void)
{
    const char *declared = "input %x : float32[n,3,4,2]; const %w : float32[2,2,1,1] = random(1)";
    REQUIRE_REWRITE(pass, declared,
                    "%i = Transpose(%x) {perm=[0,3,1,2]}; %c = Conv(%i, %w);"
                    "%o = Transpose(%c) {perm=[0,2,3,1]}; %y = Add(%x, %o); output %y",
                    "%i = Transpose(%x) {perm=[0,3,1,2]}; %c = Conv(%i, %w); %a = Add(%i, %c);"
                    "%y = Transpose(%a) {perm=[0,2,3,1]}; output %y");
}

static void constants_and_small_operands_are_transposed(void)
{
    const char *declared = "input %x : float32[2,3]; input %row : float32[1,2];"
                           "const %k : float32[3,2] = [1, 2, 3, 4, 5, 6]";
    REQUIRE_REWRITE(pass, declared,
                    "%t = Transpose(%x); %a = Mul(%t, %k); %b = Add(%a, %row); %y = Transpose(%b); output %y",
                    "const %j : float32[2,3] = [1, 3, 5, 2, 4, 6]; %a = Mul(%x, %j);"
                    "%c = Transpose(%row) {perm=[1,0]}; %y = Add(%a, %c); output %y");
}

static void transposes_cancel_across_pad_concat_and_split(void)
{
    REQUIRE_REWRITE(pass, planar,
                    "%t = Transpose(%x) {perm=[0,2,3,1]}; %u = Transpose(%z) {perm=[0,2,3,1]};"
                    "%c = Concat(%t, %u) {axis=-1}; %p = Pad(%c, [1,2,3,4], _, [1,2]);"
                    "%a, %b = Split(%p, [1,3]) {axis=3}; %y = Transpose(%b) {perm=[0,3,1,2]}; output %y",
                    "%c = Concat(%x, %z) {axis=1}; %p = Pad(%c, [0,0,1,2,0,0,3,4]);"
                    "%a, %y = Split(%p, [1,3]) {axis=1}; output %y");
}

static void reduction_after_a_conv_absorbs_the_transpose(void)
{
    REQUIRE_REWRITE(pass, planar,
                    "%c = Conv(%x, %w); %t = Transpose(%c) {perm=[0,2,3,1]}; %r = Relu(%t);"
                    "%y = ReduceMean(%r, [1,2]) {keepdims=0}; output %y",
                    "%c = Conv(%x, %w); %r = Relu(%c); %y = ReduceMean(%r, [2,3]) {keepdims=0}; output %y");
    REQUIRE_REWRITE(pass, planar,
                    "%c = Conv(%x, %w); %t = Transpose(%c) {perm=[0,2,3,1]};"
                    "%y = ReduceMax(%t, [1]) {keepdims=0}; output %y",
                    "%c = Conv(%x, %w); %m = ReduceMax(%c, [2]) {keepdims=0}; %y = Transpose(%m) {perm=[0,2,1]};"
                    "output %y");
    REQUIRE_REWRITE(pass, planar,
                    "%c = Conv(%x, %w); %t = Transpose(%c) {perm=[0,2,3,1]}; %y = ReduceSum(%t, [-1]);"
                    "output %y",
                    "%c = Conv(%x, %w); %m = ReduceSum(%c, [1]); %y = Transpose(%m) {perm=[0,2,3,1]}; output %y");
}

static void transposes_stay_where_moving_gains_nothing(void)
{
    const char *declared = "input %x : float32[3,3,3]; input %z : float32[3,3,3]";
    REQUIRE_UNCHANGED(pass, declared, "%t = Transpose(%x); %y = Relu(%t); output %y");
    REQUIRE_UNCHANGED(pass, declared, "%t = Transpose(%x); %a = Add(%t, %z); %y = Transpose(%a); output %y");
    REQUIRE_UNCHANGED(pass, declared,
                      "%t = Transpose(%x); %u = Transpose(%z) {perm=[0,2,1]}; %a = Add(%t, %u);"
                      "%y = Transpose(%a); output %y");
    REQUIRE_UNCHANGED(pass, declared, "%t = Transpose(%x); %a = Softmax(%t); %y = Transpose(%a); output %y");
}

TEST_MAIN(TEST(transposes_cancel_across_elementwise_nodes), TEST(residual_from_the_input_reuses_its_transpose),
          TEST(constants_and_small_operands_are_transposed), TEST(transposes_cancel_across_pad_concat_and_split),
          TEST(reduction_after_a_conv_absorbs_the_transpose), TEST(transposes_stay_where_moving_gains_nothing))
