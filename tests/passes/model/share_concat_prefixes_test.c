#include "tests/support/rewrites.h"

static const char *const pass = "share-concat-prefixes";
static const char *const parts = "input %a : float32[2,2]; input %b : float32[2,2]; input %c : float32[2,2]";

static void longer_concats_nest_the_shorter(void)
{
    REQUIRE_REWRITE(pass, parts,
                    "%p = Concat(%a, %b) {axis=1}; %q = Concat(%a, %b, %c) {axis=-1};"
                    "%r = Concat(%a, %b, %c, %a, %b) {axis=1}; output %p; output %q; output %r",
                    "%p = Concat(%a, %b) {axis=1}; %q = Concat(%p, %c) {axis=-1};"
                    "%r = Concat(%q, %a, %b) {axis=1}; output %p; output %q; output %r");
}

static void other_concats_stay(void)
{
    REQUIRE_UNCHANGED(pass, parts,
                      "%p = Concat(%a, %b) {axis=0}; %q = Concat(%a, %b, %c) {axis=1}; output %p; output %q");
    REQUIRE_UNCHANGED(pass, parts,
                      "%p = Concat(%b, %a) {axis=1}; %q = Concat(%a, %b, %c) {axis=1}; output %p; output %q");
    REQUIRE_UNCHANGED(pass, parts,
                      "%q = Concat(%a, %b, %c) {axis=1}; %p = Concat(%a, %b) {axis=1}; output %p; output %q");
}

TEST_MAIN(TEST(longer_concats_nest_the_shorter), TEST(other_concats_stay))
