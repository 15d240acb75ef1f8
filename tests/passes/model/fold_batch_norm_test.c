#include "tests/support/rewrites.h"

static const char *const pass = "fold-batch-norm";
static const char *const layer =
    "input %x : float32[n,2,4,4]; const %w : float32[4,2,1,1] = random(1);"
    "const %b : float32[4] = random(2); const %v : float32[4] = random(3, 0.5, 1);"
    "const %k : float32[4,1,1] = random(4, 0.5, 1); const %any_w : float32[4,2,1,1] = fill(0);"
    "const %any_b : float32[4] = fill(0)";

static void chain_after_a_conv_goes_into_its_weights(void)
{
    REQUIRE_REWRITE(pass, layer,
                    "%c = Conv(%x, %w, %b); %n = BatchNormalization(%c, %v, %b, %b, %v); %m = Mul(%k, %n);"
                    "%s = Sub(%m, %k); %y = Div(%s, 2.0); output %y",
                    "%y = Conv(%x, %any_w, %any_b); output %y");
    REQUIRE_REWRITE(pass, layer, "%c = Conv(%x, %w); %y = Add(%c, %k); output %y",
                    "%y = Conv(%x, %w, %any_b); output %y");
}

static void shared_weights_stay_whole_for_the_other_user(void)
{
    REQUIRE_REWRITE(pass, layer, "%c = Conv(%x, %w); %y = Mul(%c, %k); %z = Conv(%x, %w); output %y; output %z",
                    "%y = Conv(%x, %any_w); %z = Conv(%x, %w); output %y; output %z");
}

static void grouped_conv_transpose_is_scaled_by_output_channel(void)
{
    const char *declared = "input %x : float32[1,4,3]; const %w : float32[4,3,2] = random(1);"
                           "const %v : float32[6] = random(3, 0.5, 1)";
    REQUIRE_REWRITE(pass, declared,
                    "%c = ConvTranspose(%x, %w) {group=2}; %y = BatchNormalization(%c, %v, %v, %v, %v);"
                    "output %y",
                    "const %any_w : float32[4,3,2] = fill(0); const %any_b : float32[6] = fill(0);"
                    "%y = ConvTranspose(%x, %any_w, %any_b) {group=2}; output %y");
}

static void other_batch_norm_becomes_mul_and_add(void)
{
    const char *declared = "input %x : float32[n,2,3]; const %s : float32[2,1] = [1, 2];"
                           "const %t : float32[2,1] = [-2, -1]";
    REQUIRE_REWRITE(pass, declared,
                    "%y = BatchNormalization(%x, [2.0,6.0], [1.0,1.0], [3.0,1.0], [3.0,8.0]) {epsilon=1.0};"
                    "output %y",
                    "%m = Mul(%x, %s); %y = Add(%m, %t); output %y");
}

static void look_alikes_stay(void)
{
    REQUIRE_UNCHANGED(pass, layer, "%c = Conv(%x, %w); %y = Mul(%c, %v); output %y");
    REQUIRE_UNCHANGED(pass, layer, "%c = Conv(%x, %w); %y = Div(%k, %c); output %y");
    REQUIRE_UNCHANGED(pass, layer, "%c = Conv(%x, %w); %y = Mul(%c, inf); output %y");
    REQUIRE_UNCHANGED(pass, layer, "%c = Conv(%x, %w) {activation=Relu}; %y = Mul(%c, %k); output %y");
    REQUIRE_UNCHANGED(pass, layer, "%c = Conv(%x, %w); %y = Mul(%c, %k); output %y; output %c");
}

TEST_MAIN(TEST(chain_after_a_conv_goes_into_its_weights), TEST(shared_weights_stay_whole_for_the_other_user),
          TEST(grouped_conv_transpose_is_scaled_by_output_channel), TEST(other_batch_norm_becomes_mul_and_add),
          TEST(look_alikes_stay))
