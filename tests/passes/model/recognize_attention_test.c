#include "tests/support/rewrites.h"

static const char *const pass = "hoist-attention-scales";
static const char *const heads = "input %q : float32[n,3,4]; input %k : float32[n,3,4]; input %mask : float32[n,1,3]";

static void scales_of_both_operands_become_one(void)
{
    REQUIRE_REWRITE(pass, heads,
                    "%a = Mul(%q, 0.5); %b = Mul([0.25], %k); %t = Transpose(%b) {perm=[0,2,1]};"
                    "%s = MatMul(%a, %t); %m = Add(%s, %mask); %y = Softmax(%m); output %y",
                    "%t = Transpose(%k) {perm=[0,2,1]}; %s = MatMul(%q, %t); %c = Mul(%s, 0.125);"
                    "%m = Add(%c, %mask); %y = Softmax(%m); output %y");
}

static void division_of_the_scores_joins_in(void)
{
    REQUIRE_REWRITE(pass, heads,
                    "%a = Mul(%q, 0.5); %s = MatMul(%a, %k) {transpose_b=1}; %d = Div(%s, 4.0);"
                    "%y = Softmax(%d); output %y",
                    "%s = MatMul(%q, %k) {transpose_b=1}; %c = Mul(%s, 0.125); %y = Softmax(%c); output %y");
    REQUIRE_REWRITE(pass, heads, "%s = MatMul(%q, %k) {transpose_b=1}; %d = Div(%s, 4.0); %y = Softmax(%d); output %y",
                    "%s = MatMul(%q, %k) {transpose_b=1}; %c = Mul(%s, 0.25); %y = Softmax(%c); output %y");
}

static void other_scalings_stay(void)
{
    REQUIRE_UNCHANGED(pass, heads, "%a = Mul(%q, 0.5); %s = MatMul(%a, %k) {transpose_b=1}; %y = Relu(%s); output %y");
    REQUIRE_UNCHANGED(pass, heads,
                      "%a = Mul(%q, 0.5); %s = MatMul(%a, %k) {transpose_b=1}; %y = Softmax(%s); output %y;"
                      "output %a");
    REQUIRE_UNCHANGED(pass, heads,
                      "%a = Mul(%q, 0.5); %s = MatMul(%a, %k) {transpose_b=1}; %y = Softmax(%s); output %y;"
                      "output %s");
    REQUIRE_UNCHANGED(pass, heads,
                      "%a = Div(0.5, %q); %s = MatMul(%a, %k) {transpose_b=1}; %y = Softmax(%s); output %y");
    REQUIRE_UNCHANGED(pass, heads,
                      "%a = Mul(%q, 1e-30); %s = MatMul(%a, %k) {transpose_b=1}; %y = Softmax(%s); output %y");
}

static void a_guard_against_nan_joins_its_softmax(void)
{
    REQUIRE_REWRITE(pass, heads, "%w = Softmax(%q); %n = IsNaN(%w); %y = Where(%n, 0.0, %w); output %y",
                    "%y = Softmax(%q) {nan_to_zero=1}; output %y");
    REQUIRE_UNCHANGED(pass, heads, "%w = Softmax(%q); %n = IsNaN(%w); %y = Where(%n, 1.0, %w); output %y");
    REQUIRE_UNCHANGED(pass, heads, "%w = Softmax(%q); %n = IsNaN(%k); %y = Where(%n, 0.0, %w); output %y");
    REQUIRE_UNCHANGED(pass, heads, "%w = Softmax(%q); %n = IsNaN(%w); %y = Where(%n, 0.0, %w); output %y; output %w");
}

TEST_MAIN(TEST(a_guard_against_nan_joins_its_softmax), TEST(scales_of_both_operands_become_one),
          TEST(division_of_the_scores_joins_in), TEST(other_scalings_stay))
