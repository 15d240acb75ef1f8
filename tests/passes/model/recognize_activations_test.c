#include "tests/support/rewrites.h"

static const char *const pass = "recognise-activations";
static const char *const vector = "input %x : float32[n,16]; input %z : float32[n,16]";

static void gelu_in_any_order(void)
{
    REQUIRE_REWRITE(pass, vector,
                    "%a = Div(%x, 1.4142135); %e = Erf(%a); %g = Add(%e, 1.0); %m = Mul(%x, %g);"
                    "%y = Mul(%m, 0.5); output %y",
                    "%y = Gelu(%x); output %y");
    REQUIRE_REWRITE(pass, vector,
                    "%h = Mul(0.5, %x); %a = Mul(%x, 0.70710677); %e = Erf(%a); %g = Add(1.0, %e);"
                    "%y = Mul(%h, %g); output %y",
                    "%y = Gelu(%x); output %y");
    REQUIRE_REWRITE(pass, vector,
                    "%a = Div(%x, 1.4142135); %e = Erf(%a); %g = Add(%e, 1.0); %h = Div(%g, 2.0);"
                    "%y = Mul(%h, %x); output %y",
                    "%y = Gelu(%x); output %y");
}

static void gelu_by_tanh(void)
{
    REQUIRE_REWRITE(pass, vector,
                    "%h = Mul(%x, 0.5); %p = Pow(%x, 3.0); %c = Mul(%p, 0.044715); %s = Add(%x, %c);"
                    "%a = Mul(%s, 0.7978846); %t = Tanh(%a); %g = Add(%t, 1.0); %y = Mul(%h, %g); output %y",
                    "%y = Gelu(%x) {approximate=tanh}; output %y");
    REQUIRE_REWRITE(pass, vector,
                    "%k = Mul(%x, 0.7978846); %c = Mul(%x, 0.044715); %q = Mul(%c, %x); %s = Add(%q, 1.0);"
                    "%a = Mul(%k, %s); %t = Tanh(%a); %g = Add(%t, 1.0); %m = Mul(%x, %g); %y = Mul(0.5, %m);"
                    "output %y",
                    "%y = Gelu(%x) {approximate=tanh}; output %y");
}

static void swish(void)
{
    REQUIRE_REWRITE(pass, vector, "%s = Sigmoid(%x); %y = Mul(%s, %x); output %y", "%y = Swish(%x); output %y");
    REQUIRE_REWRITE(pass, vector, "%a = Mul(%x, 1.702); %s = Sigmoid(%a); %y = Mul(%x, %s); output %y",
                    "%y = Swish(%x) {alpha=1.702}; output %y");
}

static void hard_swish_and_hard_sigmoid(void)
{
    REQUIRE_REWRITE(pass, vector, "%s = HardSigmoid(%x) {alpha=0.16666667}; %y = Mul(%x, %s); output %y",
                    "%y = HardSwish(%x); output %y");
    REQUIRE_REWRITE(pass, vector,
                    "%a = Add(%x, 3.0); %c = Clip(%a, 0.0, 6.0); %m = Mul(%x, %c); %y = Div(%m, 6.0); output %y",
                    "%y = HardSwish(%x); output %y");
    REQUIRE_REWRITE(pass, vector,
                    "%a = Add(%x, 3.0); %c = Clip(%a, 0.0, 6.0); %s = Div(%c, 6.0); %y = Mul(%x, %s); output %y",
                    "%y = HardSwish(%x); output %y");
    REQUIRE_REWRITE(pass, vector,
                    "%a = Add(%x, 3.0); %c = Clip(%a, 0.0, 6.0); %s = Div(%c, 6.0); %y = Mul(%z, %s); output %y",
                    "%s = HardSigmoid(%x) {alpha=0.16666667}; %y = Mul(%z, %s); output %y");
}

static void look_alikes_stay(void)
{
    REQUIRE_UNCHANGED(pass, vector, "%s = Sigmoid(%z); %y = Mul(%s, %x); output %y");
    REQUIRE_UNCHANGED(pass, vector, "%s = Sigmoid(%x); %y = Div(%x, %s); output %y");
    REQUIRE_UNCHANGED(pass, vector, "%a = Add(%x, 1.0); %s = Sigmoid(%a); %y = Mul(%s, %x); output %y");
    REQUIRE_UNCHANGED(pass, vector, "%s = HardSigmoid(%x); %y = Mul(%x, %s); output %y");
    REQUIRE_UNCHANGED(pass, vector,
                      "%a = Div(%x, 1.4); %e = Erf(%a); %g = Add(%e, 1.0); %m = Mul(%x, %g); %y = Mul(%m, 0.5);"
                      "output %y");
    REQUIRE_UNCHANGED(pass, vector,
                      "const %half : float32[1,1,1] = [0.5]; %a = Div(%x, 1.4142135); %e = Erf(%a);"
                      "%g = Add(%e, 1.0); %m = Mul(%x, %g); %y = Mul(%m, %half); output %y");
}

static void pattern_with_a_shared_middle_stays(void)
{
    REQUIRE_UNCHANGED(pass, vector, "%s = Sigmoid(%x); %y = Mul(%s, %x); output %y; output %s");
    REQUIRE_UNCHANGED(pass, vector,
                      "%a = Div(%x, 1.4142135); %e = Erf(%a); %g = Add(%e, 1.0); %m = Mul(%x, %g);"
                      "%y = Mul(%m, 0.5); %n = Neg(%a); output %y; output %n");
}

static void scalar_bounds_and_slopes_become_clip_and_leaky_relu(void)
{
    const char *name = "recognise-activations";
    const char *input = "input %x : float32[3,2]";
    REQUIRE_REWRITE(name, input, "%m = Max(%x, [-0.5]); %y = Min(1.0, %m); output %y",
                    "%y = Clip(%x, -0.5, 1.0); output %y");
    REQUIRE_REWRITE(name, input, "%y = PRelu(%x, [0.25]); output %y", "%y = LeakyRelu(%x) {alpha=0.25}; output %y");
    REQUIRE_UNCHANGED(name, input, "%m = Max(%x, 0.0); %y = Min(%m, 1.0); output %y; output %m");
    REQUIRE_UNCHANGED(name, input, "%y = PRelu(%x, [0.25,0.5]); output %y");
}

TEST_MAIN(TEST(scalar_bounds_and_slopes_become_clip_and_leaky_relu), TEST(gelu_in_any_order), TEST(gelu_by_tanh),
          TEST(swish), TEST(hard_swish_and_hard_sigmoid), TEST(look_alikes_stay),
          TEST(pattern_with_a_shared_middle_stays))
