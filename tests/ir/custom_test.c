#include "tests/ir/expect.h"

/* Repeats a float32 matrix's rows `times` times. */
static const char *infer_repeat(const restride_custom_call *call)
{
    const restride_desc *x = &call->inputs[0];
    if (x->shape.rank != 2)
        return "it takes a matrix";
    call->outputs[0].type = x->type;
    call->outputs[0].shape = x->shape;
    call->outputs[0].shape.dims[0] = x->shape.dims[0] < 0 ? -1 : x->shape.dims[0] * attr_int(call->attrs, "times");
    return NULL;
}

static const char *run_repeat(const restride_custom_call *call)
{
    const int64_t count = shape_count(&call->inputs[0].shape);
    for (int64_t i = 0; i < shape_count(&call->outputs[0].shape); i++)
        ((float *)call->output_data[0])[i] = ((const float *)call->input_data[0])[i % count];
    return call->user_data;
}

static const restride_custom_op repeat = {
    sizeof repeat, "test", "Repeat", RESTRIDE_LAYOUT_BIT(RESTRIDE_LAYOUT_PLANAR), NULL, infer_repeat, run_repeat};

static restride_status add_repeat(struct graph *graph, const restride_custom_op *custom)
{
    const struct node_spec spec = {OP_CUSTOM, "again", custom, SPEC_INPUTS(graph->inputs.items[0]),
                                   SPEC_ATTRS(INT_ATTR("times", 2))};
    struct value *output;
    TRY(graph_add_op(graph, &spec, &output));
    return graph_add_output(graph, "repeated", output);
}

static void callbacks_infer_and_run(void)
{
    struct graph *graph = parsed("input %y : float32[rows,columns]");
    restride_custom_op custom = repeat;
    REQUIRE_OK(add_repeat(graph, &custom));
    REQUIRE_OK(graph_verify(graph));
    expect_dims(graph->dims, result_of(graph)->shape.dims, 2, "[$0,columns]");

    const struct tensor x = {RESTRIDE_FLOAT32, {2, {1, 2}}, (float[]){3, 4}};
    struct arena arena = {0};
    struct tensor outputs[2];
    REQUIRE_OK(graph_evaluate(graph, &x, &arena, outputs));
    REQUIRE(tensor_count(&outputs[1]) == 4 && real_at(&outputs[1], 2) == 3 && real_at(&outputs[1], 3) == 4);
    custom.user_data = "out of paper";
    REQUIRE_ERROR(graph_evaluate(graph, &x, &arena, outputs), "Repeat \"again\": out of paper");
    custom.layouts = RESTRIDE_LAYOUT_BIT(RESTRIDE_LAYOUT_BLOCKED8);
    REQUIRE_ERROR(graph_evaluate(graph, &x, &arena, outputs), "does not accept planar data");
    arena_free(&arena);
    graph_free(graph);
}

static void a_refusal_names_the_node(void)
{
    struct graph *graph = parsed("input %y : float32[3]");
    REQUIRE_ERROR(add_repeat(graph, &repeat), "Repeat \"again\": it takes a matrix");
    graph_free(graph);
}

TEST_MAIN(TEST(callbacks_infer_and_run), TEST(a_refusal_names_the_node))
