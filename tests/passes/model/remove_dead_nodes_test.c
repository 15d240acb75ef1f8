#include "tests/support/rewrites.h"

static const char *const pass = "remove-dead-nodes";

static void removes_what_no_output_needs(void)
{
    const char *declared = "input %x : float32[4]";
    REQUIRE_REWRITE(pass, declared, "%a = Mul(%x, 2.0); %b = Relu(%a); %c = Add(%b, %a); %y = Neg(%x); output %y",
                    "%y = Neg(%x); output %y");
}

static void keeps_a_node_with_one_used_output(void)
{
    const char *declared = "input %x : float32[4]";
    REQUIRE_UNCHANGED(pass, declared, "%a, %b = Split(%x, [1,3]); output %b");
}

TEST_MAIN(TEST(removes_what_no_output_needs), TEST(keeps_a_node_with_one_used_output))
