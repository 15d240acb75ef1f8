#include "tests/ir/expect.h"

#include "ir/node_call.h"

/* Runs the last node on its constant inputs, into outputs as large as its shape rule allows for. */
static void expect_selected(const char *statements, const char *expected)
{
    char source[SOURCE_BYTES];
    (void)snprintf(source, sizeof source, "%s\nconst %%expected : %s\noutput %%expected", statements, expected);
    struct graph *graph = parsed(source);
    struct op_call *call;
    REQUIRE_OK(node_call_create(graph, graph->last, &call));
    call->symbol_values = &(int64_t){0};
    REQUIRE_OK(op_infer(call));
    const struct tensor *y = NULL;
    for (size_t i = 0; i < call->output_count; i++)
        if (call->outputs[i]) {
            call->outputs[i]->data = memory_zeroed(tensor_bytes(call->outputs[i]), 1);
            y = &graph->last->outputs[i]->tensor == result_of(graph) ? call->outputs[i] : y;
        }
    REQUIRE_OK(op_evaluate(call));
    const struct tensor *wanted = &graph->outputs.items[0].value->tensor;
    REQUIRE_THAT(y && shape_equal(&y->shape, &wanted->shape), "%s\ngave another shape", statements);
    for (int64_t i = 0; i < tensor_count(y); i++)
        REQUIRE_THAT(elements_agree(y, wanted, i), "%s\ngave %g at %d", statements, real_at(y, i), (int)i);
    for (size_t i = 0; i < call->output_count; i++)
        memory_free(call->outputs[i] ? call->outputs[i]->data : NULL);
    memory_free(call);
    graph_free(graph);
}

static void non_zero_lists_coordinates(void)
{
    expect_selected("%y = NonZero([0.0,nan,-0.0,2.0])", "int64[1,2] = [1,3]");
    expect_selected("const %x : bool[2,3,3] = [0,0,0,0,0,0,0,0,1,1,0,0,0,1,0,0,0,1]; %y = NonZero(%x)",
                    "int64[3,4] = [0,1,1,1, 2,0,1,2, 2,0,1,2]");
    expect_selected("const %x : int8[2,0] = []; %y = NonZero(%x)", "int64[2,0] = []");
    expect_selected("%y = NonZero(0)", "int64[0,0] = []");
    expect_selected("%y = NonZero(5)", "int64[0,1] = []");
}

static void unique_sorts_or_keeps_the_order(void)
{
    expect_selected("%y = Unique([2.0,nan,-1.0,0.0,-0.0,nan,-3.0])", "float32[5] = [-3,-1,0,2,nan]");
    expect_selected("%v, %y = Unique([2,1,1,-3,4,-3]) {sorted=0}", "int64[4] = [0,1,3,4]");
    expect_selected("%v, _, %y = Unique([2,1,1,-3,4,-3])", "int64[6] = [2,1,1,0,3,0]");
    expect_selected("%v, _, _, %y = Unique([2,1,1,-3,4,-3])", "int64[4] = [2,2,1,1]");
    expect_selected("const %x : int32[2,3] = [1,1,1,5,4,5]; %y = Unique(%x) {axis=-1}", "int32[2,2] = [1,1,4,5]");
    expect_selected("const %x : int32[3,0] = []; %y = Unique(%x) {axis=0}", "int32[1,0] = []");
}

#define BOXES                                                                                                          \
    "const %b : float32[1,4,4] = [0,0,2,2, 2,2,0,1, 5,5,6,6, 1,1,1,1];"                                                \
    "const %s : float32[1,1,4] = [0.5,0.5,0.75,0.25];"

static void suppression_is_strict_and_prefers_earlier_boxes(void)
{
    expect_selected(BOXES "%y = NonMaxSuppression(%b, %s, 9, 0.25)", "int64[3,3] = [0,0,2, 0,0,0, 0,0,3]");
    expect_selected(BOXES "%y = NonMaxSuppression(%b, %s, 9, 0.5, 0.25)", "int64[3,3] = [0,0,2, 0,0,0, 0,0,1]");
    expect_selected(BOXES "%y = NonMaxSuppression(%b, %s, 1)", "int64[1,3] = [0,0,2]");
    expect_selected(BOXES "%y = NonMaxSuppression(%b, %s)", "int64[0,3] = []");
    expect_error(BOXES "%y = NonMaxSuppression(%s, %b)", "must be [batch,count,4]");
}

TEST_MAIN(TEST(non_zero_lists_coordinates), TEST(unique_sorts_or_keeps_the_order),
          TEST(suppression_is_strict_and_prefers_earlier_boxes))
