#include "passes/pipeline.h"
#include "tests/support/rewrites.h"

static const char *const pass = "fold-constants";

static void computes_chains_of_constants(void)
{
    const char *declared = "input %x : float32[2]";
    REQUIRE_REWRITE(pass, declared,
                    "%a = Add([1.0,2.0], 3.0); %b, %c = Split(%a, [1,1]); %y = Mul(%x, %c); output %y;"
                    "output %b",
                    "%y = Mul(%x, [5.0]); output %y; output [4.0]");
}

static void known_dims_of_a_dynamic_shape_are_constants(void)
{
    const char *declared = "input %x : float32[n,16]";
    REQUIRE_REWRITE(pass, declared,
                    "%s = Shape(%x); %d = Slice(%s, [-1], [9]); %f = Cast(%d) {to=float32}; %r = Sqrt(%f);"
                    "%y = Div(%x, %r); output %y",
                    "%y = Div(%x, [4.0]); output %y");
    REQUIRE_UNCHANGED(pass, declared, "%s = Shape(%x); %d = Slice(%s, [0], [1]); output %d");
}

static void shapes_sharpen_on_the_way(void)
{
    const char *declared = "input %x : float32[2,6]";
    REQUIRE_REWRITE(pass, declared,
                    "%f = Sqrt([9.0,16.0]); %t = Cast(%f) {to=int64}; %r = Reshape(%x, %t); %s = Shape(%r);"
                    "output %s",
                    "output [3,4]");
}

static void integers_keep_their_full_width(void)
{
    const char *declared = "input %x : int64[1]";
    REQUIRE_REWRITE(pass, declared, "%a = Add([-9223372036854775807], [2]); %y = Add(%x, %a); output %y",
                    "%y = Add(%x, [-9223372036854775805]); output %y");
}

static void only_weights_may_grow_large(void)
{
    const char *declared = "input %x : float32[1,300]";
    REQUIRE_UNCHANGED(pass, declared, "%e = Expand(1.5, [300,300]); %y = Add(%x, %e); output %y");
    REQUIRE_REWRITE(pass, declared, "%e = Expand(1.5, [300,300]); %y = MatMul(%x, %e); output %y",
                    "const %w : float32[300,300] = fill(1.5); %y = MatMul(%x, %w); output %y");
}

static void failing_node_is_left_for_run_time(void)
{
    struct graph *graph = rewritten_graph(pass, "%i = Cast([7.0]) {to=int64}; %y = Gather([1.0,2.0], %i); output %y");
    REQUIRE(graph->node_count == 1 && graph->first->op == OP_GATHER);
    graph_free(graph);
}

static void stored_weights_are_reshaped_and_read_without_being_loaded(void)
{
    static float stored[2048] = {[5] = 2.5F};
    struct graph *graph;
    struct byte_source *source;
    struct value *weights;
    struct value *operand;
    struct value *result;
    REQUIRE_OK(graph_create("stored", &graph));
    REQUIRE_OK(source_from_memory("weights", stored, sizeof stored, &source));
    REQUIRE_OK(
        graph_add_stored_constant(graph, "w", RESTRIDE_FLOAT32, &(restride_shape){1, {2048}}, source, 0, &weights));
    source_release(source);
    REQUIRE_OK(graph_add_ints(graph, (int64_t[]){32, 64}, 2, &operand));
    REQUIRE_OK(graph_add_op(graph, &(struct node_spec){.op = OP_RESHAPE, SPEC_INPUTS(weights, operand)}, &result));
    REQUIRE_OK(graph_add_output(graph, "reshaped", result));
    REQUIRE_OK(graph_add_ints(graph, (int64_t[]){5}, 1, &operand));
    REQUIRE_OK(graph_add_op(graph, &(struct node_spec){.op = OP_GATHER, SPEC_INPUTS(weights, operand)}, &result));
    REQUIRE_OK(graph_add_output(graph, "picked", result));
    REQUIRE_OK(graph_add_output(graph, "whole", weights));

    REQUIRE_OK(run_model_passes(graph, NULL));
    struct value *reshaped = graph->outputs.items[0].value;
    REQUIRE(graph->node_count == 0 && !weights->tensor.data && !reshaped->tensor.data);
    REQUIRE(*(float *)graph->outputs.items[1].value->tensor.data == 2.5F);
    REQUIRE_OK(value_load(reshaped));
    REQUIRE(reshaped->tensor.shape.rank == 2 && ((float *)reshaped->tensor.data)[5] == 2.5F);
    graph_free(graph);
}

TEST_MAIN(TEST(computes_chains_of_constants), TEST(known_dims_of_a_dynamic_shape_are_constants),
          TEST(shapes_sharpen_on_the_way), TEST(integers_keep_their_full_width), TEST(only_weights_may_grow_large),
          TEST(failing_node_is_left_for_run_time), TEST(stored_weights_are_reshaped_and_read_without_being_loaded))
