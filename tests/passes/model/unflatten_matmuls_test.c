#include "tests/support/rewrites.h"

static const char *const pass = "unflatten-matmuls";
static const char *const layer = "input %x : float32[2,3,4]; input %heads : float32[2,3,2,2];"
                                 "const %w : float32[4,6] = random(1); const %b : float32[6] = random(2)";

static void reshapes_around_a_matmul_vanish(void)
{
    REQUIRE_REWRITE(pass, layer,
                    "%f = Reshape(%x, [6,4]); %m = MatMul(%f, %w, %b); %y = Reshape(%m, [2,3,6]); output %y",
                    "%y = MatMul(%x, %w, %b); output %y");
}

static void one_side_is_enough_to_tell_the_rank(void)
{
    REQUIRE_REWRITE(pass, layer,
                    "%f = Reshape(%heads, [6,4]); %m = MatMul(%f, %w); %y = Reshape(%m, [2,3,6]); output %y",
                    "%f = Reshape(%heads, [2,3,4]); %y = MatMul(%f, %w); output %y");
    REQUIRE_REWRITE(pass, layer, "%f = Reshape(%x, [6,4]); %m = MatMul(%f, %w); %y = Reshape(%m, [2,3,2,3]); output %y",
                    "%m = MatMul(%x, %w); %y = Reshape(%m, [2,3,2,3]); output %y");
}

static void a_product_that_is_used_as_a_matrix_stays(void)
{
    REQUIRE_UNCHANGED(pass, layer, "%f = Reshape(%x, [6,4]); %m = MatMul(%f, %w); %y = Relu(%m); output %y");
    REQUIRE_UNCHANGED(pass, layer,
                      "%f = Reshape(%x, [6,4]); %m = MatMul(%f, %w); %y = Reshape(%m, [2,3,6]); output %y; output %m");
    REQUIRE_UNCHANGED(pass, layer,
                      "%f = Reshape(%heads, [6,4]); %m = MatMul(%f, %w); %y = Reshape(%m, [6,2,3]); output %y");
}

TEST_MAIN(TEST(reshapes_around_a_matmul_vanish), TEST(one_side_is_enough_to_tell_the_rank),
          TEST(a_product_that_is_used_as_a_matrix_stays))
