/* Models that ask for too much. Each is loaded under a small memory budget, which must not be what stops it. */
#include "base/text.h"
#include "tests/support/loaded_model.h"
#include "tests/support/suite.h"

static const restride_options capped = {.threads = 1, .memory_budget = 64 << 20};

static void require_limit(const char *text, const char *part_of_message)
{
    struct loaded_model loaded;
    const restride_status status = try_load_text(text, &capped, &loaded);
    REQUIRE_ERROR(status, part_of_message);
    REQUIRE_THAT(status == RESTRIDE_LIMIT_EXCEEDED, "status %d: %s", status, status_message());
}

static void ranks_and_tensors_have_limits(void)
{
    require_limit("input %x : float32[1,1,1,1,1,1,1,1,1,1,1,1]; %y = Unsqueeze(%x, [0]); output %y", "of 12");
    require_limit("input %x : float32[4194304,4194305]; output %x", "too large");
    require_limit("input %x : float32[1]; %y = Expand(%x, [4294967296,4294967296]); output %y", "too large");
}

static void nesting_has_a_limit(void)
{
    enum { DEPTH = 33 };
    struct text text = {0};
    for (int i = 0; i < DEPTH; i++)
        text_append(&text, "input %c : bool[]; %y = If(%c, %c) then {\n");
    text_append(&text, "input %c : bool[]; output %c");
    for (int i = 0; i < DEPTH; i++)
        text_append(&text, " } else { input %c : bool[]; output %c }\n output %y");
    require_limit(text.chars, "nested past the limit of 32");
    text_free(&text);
}

static void nodes_have_a_limit(void)
{
    struct graph *graph;
    struct value *value;
    REQUIRE_OK(graph_create("long", &graph));
    REQUIRE_OK(graph_add_scalar(graph, RESTRIDE_FLOAT32, 1, &value));
    graph->node_count = 999999; /* Real ones would take most of a gigabyte. */
    REQUIRE_OK(graph_add_op(graph, &(struct node_spec){.op = OP_NEG, SPEC_INPUTS(value)}, &value));
    REQUIRE_ERROR(graph_add_op(graph, &(struct node_spec){.op = OP_NEG, SPEC_INPUTS(value)}, &value), "of 1000000");
    graph_free(graph);
}

static bool keeps(const char *text, enum op op)
{
    struct loaded_model loaded = load_text(text, &capped);
    bool is_kept = false;
    FOR_EACH_NODE (node, loaded.model->graph)
        is_kept |= node->op == op;
    unload(&loaded);
    return is_kept;
}

static void folding_leaves_long_work_to_the_run(void)
{
    REQUIRE(!keeps("%a = Expand(1.0, [1,1,65536]); %p = MaxPool(%a) {kernel_shape=[2]}; output %p", OP_MAX_POOL));
    REQUIRE(keeps("%a = Expand(1.0, [1,1,65536]); %p = MaxPool(%a) {kernel_shape=[32768]}; output %p", OP_MAX_POOL));
    REQUIRE(keeps(
        "%a = Expand(1.0, [2,2,2,2,2,2,2,2,2,2]); %r = Resize(%a, _, _, [3,3,3,3,3,3,3,3,3,3]) {mode=cubic}; output %r",
        OP_RESIZE));
}

static void the_arithmetic_that_decides_shapes_has_a_limit(void)
{
    struct loaded_model loaded =
        load_text("input %x : float32[n]; %s = Shape(%x); %dims = Concat(%s, %s) {axis=0}; %ones = Expand(1.0, %dims)\n"
                  "%square = MatMul(%ones, %ones); %top = ReduceMax(%square, [0,1]) {keepdims=0}\n"
                  "%whole = Cast(%top) {to=7}; %size = Unsqueeze(%whole, [0]); %y = Reshape(%x, %size); output %y",
                  &capped);
    feed(&loaded, &(restride_shape){1, {1000}});
    REQUIRE_ERROR(restride_request_run(loaded.request), "past the limit of 268435456 operations");
    feed(&loaded, &(restride_shape){1, {10}});
    REQUIRE_OK(restride_request_run(loaded.request));
    unload(&loaded);
}

static void a_loop_that_gathers_without_end_meets_the_budget(void)
{
    struct loaded_model loaded = load_text("input %x : float32[1024]; const %go : bool[] = [1]\n"
                                           "%y = Loop(1000000000000, %go, %x) {carried=0} body {\n"
                                           "input %i : int64[]; input %c : bool[]; input %x : float32[1024]\n"
                                           "%e = Neg(%x); output %c; output %e }\n output %y",
                                           &(restride_options){.memory_budget = 2 << 20});
    feed(&loaded, NULL);
    REQUIRE_ERROR(restride_request_run(loaded.request), "memory budget");
    unload(&loaded);
}

TEST_MAIN(TEST(ranks_and_tensors_have_limits), TEST(nesting_has_a_limit), TEST(nodes_have_a_limit),
          TEST(folding_leaves_long_work_to_the_run), TEST(the_arithmetic_that_decides_shapes_has_a_limit),
          TEST(a_loop_that_gathers_without_end_meets_the_budget))
