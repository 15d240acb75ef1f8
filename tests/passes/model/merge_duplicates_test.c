#include "tests/support/rewrites.h"

static const char *const pass = "merge-duplicates";

static void twins_merge_down_a_chain(void)
{
    const char *declared = "input %x : float32[4]";
    REQUIRE_REWRITE(pass, declared,
                    "%a = Mul(%x, 2.0); %b = Mul(2.0, %x); %c = Relu(%a); %d = Relu(%b); %y = Sub(%c, %d);"
                    "output %y",
                    "%a = Mul(%x, 2.0); %c = Relu(%a); %y = Sub(%c, %c); output %y");
}

static void near_twins_stay(void)
{
    const char *declared = "input %x : float32[2,2]; input %z : float32[2,2]";
    REQUIRE_UNCHANGED(pass, declared, "%a = Sub(%x, %z); %b = Sub(%z, %x); output %a; output %b");
    REQUIRE_UNCHANGED(pass, declared, "%a = Softmax(%x) {axis=0}; %b = Softmax(%x) {axis=1}; output %a; output %b");
    REQUIRE_UNCHANGED(pass, declared, "%a = Div(%x, 0.0); %b = Div(%x, -0.0); output %a; output %b");
    REQUIRE_UNCHANGED(pass, declared, "%a = Gather(%x, 1); %b = Gather(%x, [1]); output %a; output %b");
}

TEST_MAIN(TEST(twins_merge_down_a_chain), TEST(near_twins_stay))
