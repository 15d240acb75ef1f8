#include "ir/evaluate.h"
#include "tests/support/rewrites.h"

static const char *const pass = "fold-shape-arithmetic";

static void chain_becomes_one_node(void)
{
    const char *declared = "input %x : float32[batch,length,6]";
    REQUIRE_REWRITE(pass, declared,
                    "%r = Relu(%x); %s = Shape(%r); %b = Gather(%s, 0); %l = Gather(%s, 1); %p = Mul(%b, %l);"
                    "%u = Unsqueeze(%p, [0]); %t = Concat(%u, [2,3]) {axis=0}; %y = Reshape(%r, %t); output %y",
                    "%r = Relu(%x); %t = Dims() {values=[batch*length,2,3]};"
                    "%y = Reshape(%r, %t) {sized_axes=[0]}; output %y");
}

static void scalar_stays_a_scalar(void)
{
    const char *declared = "input %x : float32[batch,length]";
    REQUIRE_REWRITE(pass, declared, "%s = Shape(%x); %l = Gather(%s, 1); %y = Range(0, %l, 1); output %y",
                    "%l = Dims() {values=[length], scalar=1}; %y = Range(0, %l, 1); output %y");
}

static void size_that_depends_on_data_stays(void)
{
    const char *declared = "input %x : float32[8]; input %end : int64[1]";
    REQUIRE_UNCHANGED(pass, declared, "%p = Slice(%x, [0], %end); %s = Shape(%p); output %s");
}

static void reshape_that_is_only_measured_stays(void)
{
    const char *declared = "input %x : float32[a,b,c]";
    REQUIRE_REWRITE(pass, declared,
                    "%s = Shape(%x); %t = Gather(%s, [1,0,2]); %r = Reshape(%x, %t); %y = Shape(%r); output %y",
                    "%t = Dims() {values=[b,a,c]}; %r = Reshape(%x, %t) {sized_axes=[0,1]}; %y = Shape(%r);"
                    "output %y");
}

static void zero_that_would_contradict_a_folded_shape_is_an_error(void)
{
    struct graph *graph = rewritten_graph(pass, "input %x : float32[a,b,c]; %s = Shape(%x); %t = Gather(%s, [1,0,2]);"
                                                "%r = Reshape(%x, %t); %y = Shape(%r); output %y; output %r");
    REQUIRE(graph->outputs.items[0].value->producer->op == OP_DIMS);
    struct arena arena = {0};
    struct tensor outputs[2];
    float nothing;
    REQUIRE_OK(graph_evaluate(graph, &(struct tensor){RESTRIDE_FLOAT32, {3, {2, 3, 0}}, &nothing}, &arena, outputs));
    REQUIRE(((int64_t *)outputs[0].data)[0] == 3 && outputs[1].shape.dims[0] == 3);
    /* The target [0,2,0] makes the shape [2,2,0]. */
    REQUIRE_ERROR(graph_evaluate(graph, &(struct tensor){RESTRIDE_FLOAT32, {3, {2, 0, 0}}, &nothing}, &arena, outputs),
                  "the size computed for axis 0 is 0");
    arena_free(&arena);
    graph_free(graph);
}

static void chain_in_int32_keeps_one_cast(void)
{
    REQUIRE_REWRITE(pass, "input %x : float32[batch,length]",
                    "%s = Shape(%x); %n = Cast(%s) {to=int32}; %y = Add(%n, %n); output %y",
                    "%d = Dims() {values=[2*batch,2*length]}; %y = Cast(%d) {to=int32}; output %y");
}

TEST_MAIN(TEST(chain_in_int32_keeps_one_cast), TEST(chain_becomes_one_node), TEST(scalar_stays_a_scalar),
          TEST(size_that_depends_on_data_stays), TEST(reshape_that_is_only_measured_stays),
          TEST(zero_that_would_contradict_a_folded_shape_is_an_error))
