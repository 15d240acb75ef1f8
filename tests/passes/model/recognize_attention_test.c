#include "tests/support/rewrites.h"

static const char *const pass = "recognise-attention";
static const char *const heads = "input %q : float32[n,3,4]; input %k : float32[n,3,4]; input %mask : float32[n,1,3]";

static void scales_of_both_operands_become_one(void)
{
    REQUIRE_REWRITE(pass, heads,
                    "%a = Mul(%q, 0.5); %b = Mul([0.25], %k); %t = Transpose(%b) {perm=[0,2,1]};"
                    "%s = MatMul(%a, %t); %m = Add(%s, %mask); %w = Softmax(%m); %y = MatMul(%w, %k); output %y",
                    "%y = Attention(%q, %k, %k, %mask) {scale=0.125}; output %y");
}

static void a_soft_cap_and_a_guard_join_in(void)
{
    REQUIRE_REWRITE(pass, heads,
                    "%s = MatMul(%q, %k) {transpose_b=1}; %d = Div(%s, 8.0); %t = Tanh(%d); %c = Mul(%t, 2.0);"
                    "%w = Softmax(%c); %n = IsNaN(%w); %g = Where(%n, 0.0, %w); %y = MatMul(%g, %k); output %y",
                    "%y = Attention(%q, %k, %k) {scale=0.25, softcap=2, nan_to_zero=1}; output %y");
}

static void repeated_heads_are_read_where_they_are(void)
{
    REQUIRE_REWRITE(pass, "input %q : float32[2,6,3,4]; input %k : float32[2,2,5,4]",
                    "%u = Unsqueeze(%k, [2]); %e = Expand(%u, [2,2,3,5,4]); %r = Reshape(%e, [2,6,5,4]);"
                    "%y = Attention(%q, %r, %r); output %y",
                    "%y = Attention(%q, %k, %k); output %y");
    REQUIRE_UNCHANGED(pass, "input %q : float32[2,6,3,4]; input %k : float32[2,2,5,4]",
                      "%u = Unsqueeze(%k, [1]); %e = Expand(%u, [2,3,2,5,4]); %r = Reshape(%e, [2,6,5,4]);"
                      "%y = Attention(%q, %r, %r); output %y");
}

static void look_alikes_stay(void)
{
    REQUIRE_UNCHANGED(pass, heads,
                      "%s = MatMul(%q, %k) {transpose_b=1}; %w = Softmax(%s) {axis=1}; %y = MatMul(%w, %k); output %y");
    REQUIRE_UNCHANGED(pass, heads,
                      "%s = MatMul(%q, %k) {transpose_b=1}; %w = Softmax(%s); %y = MatMul(%w, %k); output %y;"
                      "output %w");
    REQUIRE_REWRITE(pass, heads,
                    "%a = Mul(%q, 1e-30); %s = MatMul(%a, %k) {transpose_b=1}; %w = Softmax(%s); %y = MatMul(%w, %k);"
                    "output %y",
                    "%a = Mul(%q, 1e-30); %y = Attention(%a, %k, %k) {scale=1}; output %y");
}

static void a_half_turn_becomes_rotary_embedding(void)
{
    const char *halves = "input %x : float32[n,3,4]; input %c : float32[3,4]; input %s : float32[3,4];"
                         "%l = Slice(%x, [0], [2], [-1]); %r = Slice(%x, [2], [4], [-1])";
    REQUIRE_REWRITE("recognise-rotary", "input %x : float32[n,3,4]; input %c : float32[3,4]; input %s : float32[3,4]",
                    "%l, %r = Split(%x) {axis=-1}; %n = Neg(%r); %t = Concat(%n, %l) {axis=-1}; %a = Mul(%x, %c);"
                    "%b = Mul(%s, %t); %y = Add(%b, %a); output %y",
                    "%y = RotaryEmbedding(%x, %c, %s) {by_element=1}; output %y");
    REQUIRE_UNCHANGED("recognise-rotary", halves,
                      "%n = Neg(%l); %t = Concat(%n, %r) {axis=-1}; %a = Mul(%x, %c); %b = Mul(%t, %s);"
                      "%y = Add(%a, %b); output %y");
}

static void a_root_mean_square_becomes_a_normalisation(void)
{
    REQUIRE_REWRITE("recognise-rms-norm", "input %x : float32[n,3,4]; const %g : float32[4] = random(1)",
                    "%p = Pow(%x, 2.0); %m = ReduceMean(%p, [-1]); %e = Add(%m, 0.25); %r = Sqrt(%e);"
                    "%i = Div(1.0, %r); %n = Mul(%x, %i); %y = Mul(%g, %n); output %y",
                    "%y = RMSNormalization(%x, %g) {epsilon=0.25}; output %y");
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
          TEST(a_soft_cap_and_a_guard_join_in), TEST(repeated_heads_are_read_where_they_are),
          TEST(a_half_turn_becomes_rotary_embedding), TEST(a_root_mean_square_becomes_a_normalisation),
          TEST(look_alikes_stay))
