#include "tests/support/rewrites.h"

static const char *const pass = "recognise-layer-norm";
static const char *const centred = "input %x : float32[n,4,4]; const %g : float32[4] = random(1);"
                                   "const %b : float32[4] = random(2)";

static void exported_forms_become_one_node(void)
{
    REQUIRE_REWRITE(pass, centred,
                    "%m = ReduceMean(%x, [-1]); %d = Sub(%x, %m); %p = Pow(%d, 2.0); %v = ReduceMean(%p, [2]);"
                    "%e = Add(%v, 0.001); %s = Sqrt(%e); %n = Div(%d, %s); %a = Mul(%n, %g); %y = Add(%b, %a);"
                    "output %y",
                    "%y = LayerNormalization(%x, %g, %b) {epsilon=0.001}; output %y");
    REQUIRE_REWRITE(pass, centred,
                    "%m = ReduceMean(%x, [1,2]); %d = Sub(%x, %m); %p = Mul(%d, %d); %v = ReduceMean(%p, [1,2]);"
                    "%e = Add(0.001, %v); %s = Sqrt(%e); %r = Reciprocal(%s); %y = Mul(%r, %d); output %y",
                    "const %ones : float32[4,4] = fill(1);"
                    "%y = LayerNormalization(%x, %ones) {axis=-2, epsilon=0.001}; output %y");
}

static void scale_that_broadcasts_otherwise_stays_outside(void)
{
    const char *declared = "input %x : float32[4,4]; const %wide : float32[2,1,4] = random(1);"
                           "const %column : float32[4,1] = random(2)";
    REQUIRE_REWRITE(pass, declared,
                    "%m = ReduceMean(%x, [-1]); %d = Sub(%x, %m); %p = Pow(%d, 2.0); %v = ReduceMean(%p, [-1]);"
                    "%e = Add(%v, 0.001); %s = Sqrt(%e); %n = Div(%d, %s); %y = Mul(%n, %wide); output %y",
                    "%n = LayerNormalization(%x, [1.0,1.0,1.0,1.0]) {epsilon=0.001}; %y = Mul(%n, %wide);"
                    "output %y");
    REQUIRE_REWRITE(pass, declared,
                    "%m = ReduceMean(%x, [-1]); %d = Sub(%x, %m); %p = Pow(%d, 2.0); %v = ReduceMean(%p, [-1]);"
                    "%e = Add(%v, 0.001); %s = Sqrt(%e); %n = Div(%d, %s); %y = Mul(%n, %column); output %y",
                    "%n = LayerNormalization(%x, [1.0,1.0,1.0,1.0]) {epsilon=0.001}; %y = Mul(%n, %column);"
                    "output %y");
}

static void a_scaled_one_over_the_channels_is_transposed(void)
{
    REQUIRE_REWRITE(pass, "input %x : float32[n,4,2,3]",
                    "const %g : float32[4,1,1] = random(1);"
                    "%m = ReduceMean(%x, [1]); %d = Sub(%x, %m); %p = Pow(%d, 2.0); %v = ReduceMean(%p, [1]);"
                    "%e = Add(%v, 0.001); %s = Sqrt(%e); %n = Div(%d, %s); %y = Mul(%n, %g); output %y",
                    "const %g : float32[4] = random(1); %t = Transpose(%x) {perm=[0,2,3,1]};"
                    "%n = LayerNormalization(%t, %g) {epsilon=0.001}; %y = Transpose(%n) {perm=[0,3,1,2]}; output %y");
}

static void look_alikes_stay(void)
{
    REQUIRE_UNCHANGED(pass, centred,
                      "%m = ReduceMean(%x, [1]); %d = Sub(%x, %m); %p = Pow(%d, 2.0); %v = ReduceMean(%p, [1]);"
                      "%e = Add(%v, 0.001); %s = Sqrt(%e); %y = Div(%d, %s); output %y");
    REQUIRE_UNCHANGED(pass, centred,
                      "%m = ReduceMean(%x, [1]); %d = Sub(%x, %m); %p = Pow(%d, 2.0); %v = ReduceMean(%p, [2]);"
                      "%e = Add(%v, 0.001); %s = Sqrt(%e); %y = Div(%d, %s); output %y");
    REQUIRE_UNCHANGED(pass, centred,
                      "%m = ReduceMean(%x, [2]); %d = Sub(%x, %m); %p = Pow(%d, 4.0); %v = ReduceMean(%p, [2]);"
                      "%e = Add(%v, 0.001); %s = Sqrt(%e); %y = Div(%d, %s); output %y");
}

static void pattern_with_a_shared_middle_stays(void)
{
    REQUIRE_UNCHANGED(pass, centred,
                      "%m = ReduceMean(%x, [2]); %d = Sub(%x, %m); %p = Pow(%d, 2.0); %v = ReduceMean(%p, [2]);"
                      "%e = Add(%v, 0.001); %s = Sqrt(%e); %y = Div(%d, %s); output %y; output %d");
    REQUIRE_UNCHANGED(pass, centred,
                      "%m = ReduceMean(%x, [2]); %d = Sub(%x, %m); %p = Pow(%d, 2.0); %v = ReduceMean(%p, [2]);"
                      "%e = Add(%v, 0.001); %s = Sqrt(%e); %y = Div(%d, %s); output %y; output %v");
}

TEST_MAIN(TEST(exported_forms_become_one_node), TEST(scale_that_broadcasts_otherwise_stays_outside),
          TEST(a_scaled_one_over_the_channels_is_transposed), TEST(look_alikes_stay),
          TEST(pattern_with_a_shared_middle_stays))
