#include "tests/support/rewrites.h"

static const char *const pass = "hoist-slices";
static const char *const tokens = "input %x : float32[n,t,4]; const %w : float32[4,4] = random(1);"
                                  "const %g : float32[4] = random(2)";

static void a_class_token_is_cut_out_before_the_layers(void)
{
    REQUIRE_REWRITE(
        pass, tokens,
        "%m = MatMul(%x, %w); %r = Relu(%m); %n = LayerNormalization(%r, %g); %y = Slice(%n, [0], [1], [1]);"
        "output %y",
        "%s = Slice(%x, [0], [1], [1], [1]); %m = MatMul(%s, %w); %r = Relu(%m);"
        "%y = LayerNormalization(%r, %g); output %y");
}

static void attention_keeps_all_its_keys(void)
{
    REQUIRE_REWRITE(pass, tokens, "%a = Attention(%x, %x, %x); %y = Slice(%a, [0], [1], [1]); output %y",
                    "%s = Slice(%x, [0], [1], [1], [1]); %y = Attention(%s, %x, %x); output %y");
    REQUIRE_REWRITE(pass, tokens,
                    "%q = MatMul(%x, %w); %a = Attention(%q, %x, %x) {right_window_size=0};"
                    "%y = Slice(%a, [-1], [9999999999], [1]); output %y",
                    NULL);
}

static void rows_that_meet_or_are_wanted_stay(void)
{
    REQUIRE_UNCHANGED(pass, tokens,
                      "%m = MatMul(%x, %w); %s = Softmax(%m) {axis=1}; %y = Slice(%s, [0], [1], [1]); output %y");
    REQUIRE_UNCHANGED(pass, tokens,
                      "%m = MatMul(%x, %w); %n = LayerNormalization(%m, %g); %y = Slice(%n, [0], [1], [2]); output %y");
    REQUIRE_UNCHANGED(pass, tokens, "%m = MatMul(%x, %w); %y = Slice(%m, [0], [1], [1]); output %y; output %m");
}

TEST_MAIN(TEST(a_class_token_is_cut_out_before_the_layers), TEST(attention_keeps_all_its_keys),
          TEST(rows_that_meet_or_are_wanted_stay))
