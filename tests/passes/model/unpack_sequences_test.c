#include "tests/support/compare.h"
#include "tests/support/rewrites.h"

static const char *const pass = "unpack-sequences";
static const char *const pair = "input %a : float32[n,3]; input %b : float32[n,3]";

static void items_are_followed_through_inserts_and_erasures(void)
{
    REQUIRE_REWRITE(pass, pair,
                    "%c = Neg(%a); %s = SequenceConstruct(%a, %b); %t = SequenceInsert(%s, %c, -1);"
                    "%u = SequenceErase(%t, 0); %v = SequenceInsert(%u, %a);"
                    "%y = ConcatFromSequence(%v) {axis=1}; %z = SequenceAt(%t, -2); output %y; output %z",
                    "%c = Neg(%a); %y = Concat(%c, %b, %a) {axis=1}; output %y; output %c");
}

static void length_gives_a_position(void)
{
    REQUIRE_REWRITE(pass, pair,
                    "%s = SequenceConstruct(%a, %b); %n = SequenceLength(%s); %i = Sub(%n, 1);"
                    "%y = SequenceAt(%s, %i); output %y; output %n",
                    "output %b; output 2");
}

static void stacking_adds_an_axis(void)
{
    REQUIRE_REWRITE(pass, pair,
                    "%s = SequenceConstruct(%a, %b); %y = ConcatFromSequence(%s) {axis=-1, new_axis=1}; output %y",
                    "%p = Unsqueeze(%a, [-1]); %q = Unsqueeze(%b, [-1]); %y = Concat(%p, %q) {axis=-1}; output %y");
}

static void known_parts_become_a_split(void)
{
    REQUIRE_REWRITE(pass, pair, "%s = SplitToSequence(%a, 2) {axis=1}; %y = SequenceAt(%s, -1); output %y",
                    "%p, %y = Split(%a, [2,1]) {axis=1}; output %y");
    REQUIRE_REWRITE(pass, pair, "%s = SplitToSequence(%a, [0,3]) {axis=-1}; %y = SequenceAt(%s, 1); output %y",
                    "%p, %y = Split(%a, [0,3]) {axis=1}; output %y");
    REQUIRE_REWRITE(pass, pair, "%s = SplitToSequence(%a) {axis=1, keepdims=0}; %y = SequenceAt(%s, 1); output %y",
                    "%p, %q, %r = Split(%a) {axis=1}; %y = Squeeze(%q, [1]); output %y");
}

static void part_of_an_unknown_count_is_cut_out(void)
{
    REQUIRE_REWRITE(pass, pair, "%s = SplitToSequence(%a) {keepdims=0}; %y = SequenceAt(%s, -1); output %y",
                    "%y = Gather(%a, -1); output %y");
    REQUIRE_UNCHANGED(pass, pair, "%s = SplitToSequence(%a, 2); %y = SequenceAt(%s, -1); output %y");
}

static void optional_of_a_known_value_goes(void)
{
    REQUIRE_REWRITE(pass, pair, "%o = Optional(%a); %y = OptionalGetElement(%o); output %y", "output %a");
}

static size_t count_nodes(const char *text, enum op op)
{
    struct graph *graph = rewritten_graph(pass, text);
    size_t count = 0;
    FOR_EACH_NODE (node, graph)
        count += node->op == op;
    graph_free(graph);
    return count;
}

static void part_of_an_unknown_count_must_be_there(void)
{
    const char *columns = "input %a : float32[m,n]";
    const char *shorter = "%s = SplitToSequence(%a, 2) {axis=-1}; %y = SequenceAt(%s, 1); output %y";
    REQUIRE(count_nodes(model_text("%s; %s", columns, shorter), OP_SEQUENCE_AT) == 0);
    REQUIRE_REWRITE(NULL, columns, shorter, NULL);
    REQUIRE_REWRITE_FAILS(NULL, columns, "%s = SplitToSequence(%a, 2); %y = SequenceAt(%s, 1); output %y",
                          "SequenceAt \"y\"");
    REQUIRE_REWRITE_FAILS(NULL, columns, "%s = SplitToSequence(%a, 0); %y = SequenceAt(%s, 0); output %y",
                          "SequenceAt \"y\"");
}

static void position_out_of_range_is_left_to_fail(void)
{
    REQUIRE(count_nodes("%s = SequenceConstruct(1.0); %y = SequenceAt(%s, 1); output %y", OP_SEQUENCE_AT) == 1);
    REQUIRE(count_nodes("%e = SequenceEmpty(); %s = SequenceErase(%e); %n = SequenceLength(%s); output %n",
                        OP_SEQUENCE_ERASE) == 1);
}

/* The body must make %item and %next, and may read %h, %i and %s. */
static void require_appending_loop(const char *start, const char *body, const char *joining, bool is_stacked)
{
    const char *text = model_text("input %%x : float32[2,3]; const %%go : bool[] = [1]; %%s = %s\n"
                                  "%%all, %%last = Loop(3, %%go, %%s, %%x) {carried=2} body {\n"
                                  "input %%i : int64[]; input %%go : bool[]; input %%s : sequence<float32[*]>\n"
                                  "input %%h : float32[2,3]; %%g = Add(%%h, 1.0); %s\n"
                                  "output %%go; output %%next; output %%g }\n"
                                  "%%y = ConcatFromSequence(%%all) {%s}; output %%y; output %%last",
                                  start, body, joining);
    REQUIRE(count_nodes(text, OP_CONCAT_FROM_SEQUENCE) == !is_stacked);
    REQUIRE_REWRITE(pass, "", text, NULL);
}

static void appending_loop_stacks(void)
{
    const char *append = "%next = SequenceInsert(%s, %h)";
    require_appending_loop("SequenceEmpty()", append, "axis=0", true);
    require_appending_loop("SequenceEmpty()", append, "axis=-1", true);
    require_appending_loop("SequenceEmpty()", append, "axis=-1, new_axis=1", true);
    require_appending_loop("SequenceConstruct(%x, %x)", append, "axis=1, new_axis=1", true);
    require_appending_loop("SequenceConstruct(%x)", append, "axis=1", true);
}

static void loop_that_does_more_keeps_its_sequence(void)
{
    require_appending_loop("SequenceEmpty()", "%next = SequenceInsert(%s, %h, 0)", "axis=0", false);
    require_appending_loop("SequenceConstruct(%x)", "%p = SequenceAt(%s, -1); %next = SequenceInsert(%s, %p)", "axis=0",
                           false);
    require_appending_loop("SequenceEmpty()",
                           "%end = Add(%i, [1]); %p = Slice(%h, [0], %end, [1]); %next = SequenceInsert(%s, %p)",
                           "axis=1", false);
}

TEST_MAIN(TEST(part_of_an_unknown_count_must_be_there), TEST(items_are_followed_through_inserts_and_erasures),
          TEST(length_gives_a_position), TEST(stacking_adds_an_axis), TEST(known_parts_become_a_split),
          TEST(part_of_an_unknown_count_is_cut_out), TEST(optional_of_a_known_value_goes),
          TEST(position_out_of_range_is_left_to_fail), TEST(appending_loop_stacks),
          TEST(loop_that_does_more_keeps_its_sequence))
