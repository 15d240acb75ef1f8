#include "tests/support/rewrites.h"

static const char *const pass = "fold-shape-arithmetic";

static void chain_becomes_one_node(void)
{
    const char *declared = "input %x : float32[batch,length,6]";
    REQUIRE_REWRITE(pass, declared,
                    "%r = Relu(%x); %s = Shape(%r); %b = Gather(%s, 0); %l = Gather(%s, 1); %p = Mul(%b, %l);"
                    "%u = Unsqueeze(%p, [0]); %t = Concat(%u, [2,3]) {axis=0}; %y = Reshape(%r, %t); output %y",
                    "%r = Relu(%x); %t = Dims() {values=[batch*length,2,3]}; %y = Reshape(%r, %t); output %y");
}

static void scalar_stays_a_scalar(void)
{
    const char *declared = "input %x : float32[batch,length]";
    REQUIRE_REWRITE(pass, declared, "%s = Shape(%x); %l = Gather(%s, 1); %y = Range(0, %l, 1); output %y",
                    "%l = Dims() {values=[length], scalar=1}; %y = Range(0, %l, 1); output %y");
}

static void size_that_depends_on_data_stays(void)
{
    const char *declared = "input %x : float32[8]; input %end : int64[1]";
    REQUIRE_UNCHANGED(pass, declared, "%p = Slice(%x, [0], %end); %s = Shape(%p); output %s");
}

TEST_MAIN(TEST(chain_becomes_one_node), TEST(scalar_stays_a_scalar), TEST(size_that_depends_on_data_stays))
