#include "tests/support/rewrites.h"

static const char *const pass = "simplify";
static const char *const image = "input %x : float32[n,2,4,4]";

static void nodes_that_change_nothing_go(void)
{
    REQUIRE_REWRITE(pass, image,
                    "%a = Identity(%x); %b = Cast(%a) {to=float32}; %c = Reshape(%b, [0,2,4,4]);"
                    "%d = Expand(%c, [1,4]); %e = Slice(%d, [0], [99], [2]); %f = Pad(%e, [0,0,0,0,0,0,0,0]);"
                    "%g = Concat(%f) {axis=1}; %h = MaxPool(%g) {kernel_shape=[1,1]}; %i = Mul(1.0, %h);"
                    "%j = Div(%i, 1.0); %y = Relu(%j); output %y",
                    "%y = Relu(%x); output %y");
    REQUIRE_REWRITE(pass, image, "%a = Add(%x, [0.0,0.0,0.0,0.0]); %y = Softmax(%a); output %y",
                    "%y = Softmax(%x); output %y");
}

static void nodes_that_only_keep_the_shape_stay(void)
{
    REQUIRE_UNCHANGED(pass, image, "%y = Slice(%x, [-1], [-99], [2], [-1]); output %y");
    REQUIRE_UNCHANGED(pass, image, "%y = Pad(%x, [0,0,1,0,0,0,-1,0]); output %y");
    REQUIRE_UNCHANGED(pass, image, "%y = Div(1.0, %x); output %y");
    REQUIRE_UNCHANGED(pass, image, "%y = MaxPool(%x) {kernel_shape=[1,1], strides=[2,2]}; output %y");
    REQUIRE_UNCHANGED(pass, image, "%a = Cast(%x) {to=int32}; %y = Cast(%a) {to=float32}; output %y");
    REQUIRE_UNCHANGED(pass, image, "const %one : float32[1,1,1,1,1] = [1]; %y = Mul(%x, %one); output %y");
}

static void reshapes_merge(void)
{
    REQUIRE_REWRITE(pass, image, "%a = Reshape(%x, [0,32]); %y = Reshape(%a, [0,8,4]); output %y",
                    "%y = Reshape(%x, [0,8,4]); output %y");
    REQUIRE_REWRITE(pass, image, "%a = Unsqueeze(%x, [1]); %y = Squeeze(%a, [1]); output %y", "output %x");
    const char *declared = "input %x : float32[2,6]";
    REQUIRE_REWRITE(pass, declared, "%a = Reshape(%x, [3,4]); %y = Reshape(%a, [0,2,2]); output %y",
                    "%y = Reshape(%x, [3,2,2]); output %y");
}

static void reshape_that_copies_a_dim_of_the_middle_stays(void)
{
    REQUIRE_UNCHANGED(pass, image, "%a = Reshape(%x, [-1,4]); %y = Reshape(%a, [0,2,2]); output %y");
    REQUIRE_UNCHANGED(pass, image, "%a = Reshape(%x, [0,32]); %y = Reshape(%a, [0,8,4]); output %y; output %a");
}

static void transposes_merge(void)
{
    REQUIRE_REWRITE(pass, image, "%a = Transpose(%x) {perm=[0,2,3,1]}; %y = Transpose(%a) {perm=[0,3,1,2]}; output %y",
                    "output %x");
    REQUIRE_REWRITE(pass, image, "%a = Transpose(%x) {perm=[0,2,3,1]}; %y = Transpose(%a); output %y",
                    "%y = Transpose(%x) {perm=[1,3,2,0]}; output %y");
    REQUIRE_UNCHANGED(pass, image, "%a = Transpose(%x) {perm=[0,2,3,1]}; %y = Transpose(%a); output %y; output %a");
}

static void gather_of_one_index_becomes_views(void)
{
    REQUIRE_REWRITE(pass, image, "%y = Gather(%x, 1) {axis=2}; output %y",
                    "%s = Slice(%x, [1], [2], [2]); %y = Squeeze(%s, [2]); output %y");
    REQUIRE_REWRITE(pass, image, "%y = Gather(%x, -1); output %y",
                    "%s = Slice(%x, [-1], [9223372036854775807], [0]); %y = Squeeze(%s, [0]); output %y");
    REQUIRE_UNCHANGED(pass, image, "%y = Gather(%x, [1,0]) {axis=2}; output %y");
}

static void index_outside_a_symbolic_axis_keeps_its_meaning(void)
{
    REQUIRE_UNCHANGED(pass, image, "%y = Gather(%x, 5) {zero_outside=1}; output %y");
    REQUIRE_REWRITE_FAILS(pass, image, "%g = Gather(%x, 5); %y = Reshape(%g, [-1]); output %y", "Gather \"g\"");
}

static void top_one_without_its_values_is_a_search(void)
{
    const char *declared = "input %x : float32[3,5]";
    REQUIRE_REWRITE("simplify", declared, "%v, %i = TopK(%x, [1]) {largest=0}; output %i",
                    "%i = ArgMin(%x) {axis=-1}; output %i");
    REQUIRE_UNCHANGED("simplify", declared, "%v, %i = TopK(%x, [1]); output %v; output %i");
    REQUIRE_UNCHANGED("simplify", declared, "%v, %i = TopK(%x, [2]); output %i");
}

TEST_MAIN(TEST(index_outside_a_symbolic_axis_keeps_its_meaning), TEST(top_one_without_its_values_is_a_search),
          TEST(nodes_that_change_nothing_go), TEST(nodes_that_only_keep_the_shape_stay), TEST(reshapes_merge),
          TEST(reshape_that_copies_a_dim_of_the_middle_stays), TEST(transposes_merge),
          TEST(gather_of_one_index_becomes_views))
