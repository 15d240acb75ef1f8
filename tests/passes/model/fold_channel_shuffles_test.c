#include "tests/support/rewrites.h"

static const char *const pass = "fold-channel-shuffles";
static const char *const halves = "input %a : float32[n,2,3]; input %b : float32[n,2,3]; input %x : float32[n,6,3]";

static void shuffle_becomes_a_gather(void)
{
    REQUIRE_REWRITE(pass, halves,
                    "%r = Reshape(%x, [-1,2,3,3]); %t = Transpose(%r) {perm=[0,2,1,3]};"
                    "%y = Reshape(%t, [-1,6,3]); output %y",
                    "%y = Gather(%x, [0,3,1,4,2,5]) {axis=1}; output %y");
}

static void look_alikes_stay(void)
{
    REQUIRE_UNCHANGED(pass, halves,
                      "%r = Reshape(%x, [0,2,3,3]); %t = Transpose(%r) {perm=[0,1,3,2]};"
                      "%y = Reshape(%t, [0,6,3]); output %y");
    REQUIRE_UNCHANGED(pass, halves,
                      "%r = Reshape(%x, [0,3,3,2]); %t = Transpose(%r) {perm=[0,2,1,3]};"
                      "%y = Reshape(%t, [0,6,3]); output %y");
    REQUIRE_UNCHANGED(pass, halves,
                      "%r = Reshape(%x, [0,2,3,3]); %t = Transpose(%r) {perm=[0,2,1,3]};"
                      "%y = Reshape(%t, [0,6,3]); output %y; output %t");
}

static void parts_of_a_gather_become_gathers(void)
{
    REQUIRE_REWRITE(pass, halves,
                    "%g = Gather(%x, [5,3,-5,0]) {axis=1}; %p, %q = Split(%g, [1,3]) {axis=1};"
                    "%r = Slice(%g, [-2], [9], [1]); %s = Gather(%g, [-1,0]) {axis=1}; output %p; output %q;"
                    "output %r; output %s",
                    "%p = Gather(%x, [5]) {axis=1}; %q = Gather(%x, [3,1,0]) {axis=1};"
                    "%r = Gather(%x, [1,0]) {axis=1}; %s = Gather(%x, [0,5]) {axis=1}; output %p; output %q;"
                    "output %r; output %s");
    REQUIRE_REWRITE(pass, halves, "%g = Gather(%a, [1,0]) {axis=1}; %y = Gather(%g, [1,0]) {axis=1}; output %y",
                    "output %a");
}

static void gather_that_is_needed_whole_stays(void)
{
    REQUIRE_UNCHANGED(pass, halves,
                      "%g = Gather(%x, [5,3,1]) {axis=1}; %r = Slice(%g, [1], [3], [1]); %y = Relu(%g); output %r;"
                      "output %y");
    REQUIRE_UNCHANGED(pass, halves, "%g = Gather(%x, [5,3,1]) {axis=1}; %r = Slice(%g, [1], [3], [2]); output %r");
    REQUIRE_UNCHANGED(pass, halves, "%g = Gather(%x, [5,3,1]) {axis=1}; %r = Slice(%g, [0], [3], [1], [2]); output %r");
    REQUIRE_UNCHANGED(pass, halves,
                      "%g = Gather(%x, [5,3,1]) {axis=1}; %c = Concat(%g, %a) {axis=1};"
                      "%y = Gather(%c, [4,0]) {axis=1}; output %y; output %c");
}

static void stage_becomes_a_nest_of_concats(void)
{
    REQUIRE_REWRITE(pass, halves,
                    "%c0 = Concat(%a, %b) {axis=1}; %r0 = Reshape(%c0, [0,2,2,3]);"
                    "%t0 = Transpose(%r0) {perm=[0,2,1,3]}; %s0 = Reshape(%t0, [0,4,3]);"
                    "%p0, %q0 = Split(%s0, [2,2]) {axis=1}; %f0 = Exp(%q0); %c1 = Concat(%p0, %f0) {axis=1};"
                    "%r1 = Reshape(%c1, [0,2,2,3]); %t1 = Transpose(%r1) {perm=[0,2,1,3]};"
                    "%s1 = Reshape(%t1, [0,4,3]); %p1 = Slice(%s1, [0], [2], [1]);"
                    "%q1 = Slice(%s1, [2], [4], [1]); %f1 = Neg(%q1); %c2 = Concat(%p1, %f1) {axis=1};"
                    "%r2 = Reshape(%c2, [0,2,2,3]); %t2 = Transpose(%r2) {perm=[0,2,1,3]};"
                    "%y = Reshape(%t2, [0,4,3]); output %y",
                    "%c0 = Concat(%a, %b) {axis=1}; %q0 = Gather(%c0, [1,3]) {axis=1}; %f0 = Exp(%q0);"
                    "%c1 = Concat(%c0, %f0) {axis=1}; %q1 = Gather(%c1, [2,5]) {axis=1}; %f1 = Neg(%q1);"
                    "%c2 = Concat(%c1, %f1) {axis=1}; %y = Gather(%c2, [0,6,4,7]) {axis=1}; output %y");
}

TEST_MAIN(TEST(shuffle_becomes_a_gather), TEST(look_alikes_stay), TEST(parts_of_a_gather_become_gathers),
          TEST(gather_that_is_needed_whole_stays), TEST(stage_becomes_a_nest_of_concats))
