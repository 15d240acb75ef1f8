/* The chains here are exact in half floats, so that the results stay the same. */
#include "tests/support/compare.h"
#include "tests/support/rewrites.h"

#define PASS "widen-half-floats"

static const char *const inputs = "input %x : float16[n,4]\ninput %b : bfloat16[4]\ninput %f : float32[n,4]";

static void a_chain_is_cast_only_at_its_borders(void)
{
    REQUIRE_REWRITE(
        PASS, inputs,
        "const %k : float16[] = [2]\n%a = Mul(%x, %k)\n%t = Transpose(%a)\n%y = Relu(%t)\n"
        "%c = Less(%x, %a)\noutput %y\noutput %c",
        "%w = Cast(%x) {to=float32}\n%a = Mul(%w, 2.0)\n%h = Cast(%a) {to=float16}\n%t = Transpose(%a)\n%r = Relu(%t)\n"
        "%y = Cast(%r) {to=float16}\n%b2 = Cast(%h) {to=float32}\n%c = Less(%w, %b2)\noutput %y\noutput %c");
    REQUIRE_REWRITE(PASS, inputs, "%a = Neg(%b)\n%y = Abs(%a)\noutput %a\noutput %y",
                    "%w = Cast(%b) {to=float32}\n%n = Neg(%w)\n%a = Cast(%n) {to=bfloat16}\n%m = Abs(%n)\n"
                    "%y = Cast(%m) {to=bfloat16}\noutput %a\noutput %y");
}

static void a_cast_of_the_model_still_rounds(void)
{
    REQUIRE_REWRITE(PASS, inputs, "%h = Cast(%f) {to=float16}\n%a = Neg(%h)\n%y = Cast(%a) {to=float32}\noutput %y",
                    "%h = Cast(%f) {to=float16}\n%w = Cast(%h) {to=float32}\n%n = Neg(%w)\n%a = Cast(%n) "
                    "{to=float16}\n%y = Cast(%a) {to=float32}\noutput %y");
    REQUIRE_REWRITE(PASS, inputs, "%a = Mul(%x, %x)\n%y = Cast(%a) {to=int32}\noutput %y",
                    "%w = Cast(%x) {to=float32}\n%m = Mul(%w, %w)\n%a = Cast(%m) {to=float16}\n"
                    "%y = Cast(%a) {to=int32}\noutput %y");
    REQUIRE_UNCHANGED(PASS, inputs, "%h = Cast(%f) {to=bfloat16}\n%y = Cast(%h) {to=float32}\noutput %y");
}

static void an_overflow_is_seen_by_whatever_leaves_half_floats(void)
{
    static const char *const readers[] = {"Cast(%p) {to=float32}", "Equal(%p, %infinity)", "ArgMax(%p)"};
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        REQUIRE_REWRITE(PASS, "const %k : float16[3] = [2, 300, 400]; const %infinity : float16[] = [inf]",
                        model_text("%%p = Mul(%%k, %%k)\n%%y = %s\noutput %%y", readers[i]), NULL);
}

static void unique_compares_rounded_values(void)
{
    REQUIRE_REWRITE(PASS, "const %k : float16[2] = [0.25, 0.5]; const %big : float16[] = [2048]",
                    "%a = Add(%k, %big)\n%y = Unique(%a)\noutput %y", NULL);
}

static void data_that_only_moves_stays_narrow(void)
{
    REQUIRE_UNCHANGED(PASS, inputs,
                      "%t = Transpose(%x)\n%g = Gather(%t, [1,0])\n%y = BitCast(%g) {to=int16}\noutput %y");
    REQUIRE_REWRITE(PASS, inputs, "%a = Neg(%x)\n%y = Concat(%x, %a) {axis=0}\noutput %y",
                    "%w = Cast(%x) {to=float32}\n%n = Neg(%w)\n%a = Cast(%n) {to=float16}\n"
                    "%y = Concat(%x, %a) {axis=0}\noutput %y");
}

static void outputs_of_other_types_are_left_alone(void)
{
    REQUIRE_REWRITE(PASS, inputs, "%v, %i = TopK(%b, [2])\noutput %v\noutput %i",
                    "%w = Cast(%b) {to=float32}\n%t, %i = TopK(%w, [2])\n%v = Cast(%t) {to=bfloat16}\n"
                    "output %v\noutput %i");
}

TEST_MAIN(TEST(an_overflow_is_seen_by_whatever_leaves_half_floats), TEST(unique_compares_rounded_values),
          TEST(a_chain_is_cast_only_at_its_borders), TEST(a_cast_of_the_model_still_rounds),
          TEST(data_that_only_moves_stays_narrow), TEST(outputs_of_other_types_are_left_alone))
