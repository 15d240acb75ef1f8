#include "tests/support/compare.h"
#include "tests/support/rewrites.h"

static const char *const pass = "rejoin-splits";
static const char *const inputs = "input %x : float32[2,4,4]; input %m : float32[2,2,4]";

static void all_parts_in_order_are_the_whole(void)
{
    REQUIRE_REWRITE(pass, inputs,
                    "%a, %b = Split(%x) {axis=1}; %n = Neg(%b); %y = Concat(%m, %a, %b, %n) {axis=-2}; output %y",
                    "%a, %b = Split(%x) {axis=1}; %n = Neg(%b); %y = Concat(%m, %x, %n) {axis=-2}; output %y");
    REQUIRE_REWRITE(pass, inputs,
                    "%a = Slice(%x, [0], [1], [1]); %b = Slice(%x, [-3], [9], [1]); %y = Concat(%a, %b, %m) {axis=1};"
                    "output %y",
                    "%y = Concat(%x, %m) {axis=1}; output %y");
    REQUIRE_REWRITE(pass, inputs, "%a, %b = Split(%x) {axis=2}; %c = Concat(%a, %b) {axis=2}; %y = Neg(%c); output %y",
                    "%y = Neg(%x); output %y");
}

static void other_orders_axes_and_gaps_stay(void)
{
    REQUIRE_UNCHANGED(pass, inputs, "%a, %b = Split(%x) {axis=1}; %y = Concat(%b, %a, %m) {axis=1}; output %y");
    REQUIRE_UNCHANGED(pass, inputs, "%a, %b = Split(%x) {axis=1}; %y = Concat(%a, %m, %b) {axis=1}; output %y");
    REQUIRE_UNCHANGED(pass, inputs, "%a, %b = Split(%x) {axis=1}; %y = Concat(%a, %b) {axis=2}; output %y");
    REQUIRE_UNCHANGED(pass, inputs,
                      "%a = Slice(%x, [0], [2], [1]); %b = Slice(%x, [1], [3], [1]); %y = Concat(%a, %b) {axis=1};"
                      "output %y");
}

static void require_only_convolutions(const struct plan *plan, void *context)
{
    (void)context;
    REQUIRE(count_steps(plan, "Concat", true) + count_steps(plan, "Split", true) + count_steps(plan, "Add", true) == 0);
}

static void a_yolo_block_copies_nothing(void)
{
    compare_on_every_isa(
        "input %x : float32[1,16,12,12]; const %u : float32[32,16,1,1] = random(1, 0.3)\n"
        "const %v : float32[16,16,3,3] = random(2, 0.1); const %w : float32[24,48,1,1] = random(3, 0.2)\n"
        "%c = Conv(%x, %u); %s = Swish(%c); %a, %b = Split(%s) {axis=1}; %d = Conv(%b, %v) {pads=[1,1,1,1]}\n"
        "%e = Swish(%d); %r = Add(%b, %e); %j = Concat(%a, %b, %r) {axis=1}; %y = Conv(%j, %w); output %y",
        &(struct comparison){.inspect = require_only_convolutions});
}

TEST_MAIN(TEST(all_parts_in_order_are_the_whole), TEST(other_orders_axes_and_gaps_stay),
          TEST(a_yolo_block_copies_nothing))
