#include "ir/infer.h"
#include "tests/ir/expect.h"

#define TOKENS "input %x : float32[batch,length,384]; %s = Shape(%x); %n = Gather(%s, 1); "

static void expect_elements(const char *statements, const char *expected)
{
    struct graph *graph = parsed(statements);
    const struct tensor *y = result_of(graph);
    expect_dims(graph->dims, y->elements, y->elements ? tensor_count(y) : -1, expected);
    graph_free(graph);
}

static void shape_arithmetic_is_seen_through(void)
{
    expect_elements(TOKENS "%m = Mul(%n, 6); %d = Div(%m, 2); %y = Sub(%d, [1,2])", "[3*length-1,3*length-2]");
    expect_elements(TOKENS "%c = Cast(%s) {to=int32}; %y = Slice(%c, [1], [-9], [0], [-1])", "[length,batch]");
    expect_elements(TOKENS "%y = ReduceProd(%s)", "[384*batch*length]");
    expect_elements(TOKENS "%e = Expand(%n, [2]); %y = Min(%e, [512,0])", "[min(length,512),0]");
    expect_elements(TOKENS "%t = Concat(%s, [-1]) {axis=0}; %e = Equal(%t, -1); %y = Where(%e, 1, %t)",
                    "[batch,length,384,1]");
}

static void elements_that_could_be_wrong_stay_unknown(void)
{
    expect_elements(TOKENS "%y = Equal(%s, 1)", "[?,?,0]");
    expect_elements(TOKENS "%y = Cast(%s) {to=uint8}", "[*]");
    expect_elements(TOKENS "%y = Cast(%s) {to=bool}", "[?,?,1]");
    expect_elements(TOKENS "%d = Sub(%s, 5); %y = Div(%d, 2)", "[?,?,189]");
    expect_elements("%y = Identity([-9223372036854775808,1])", "[?,1]");
    expect_elements("const %x : int32[2] = [2147483647,1]; %y = Add(%x, %x)", "[?,2]");
}

static void rules_work_on_symbols(void)
{
    expect_shape(TOKENS "%h = Slice(%s, [0], [2]); %t = Concat(%h, [-1,32]) {axis=0}; %y = Reshape(%x, %t)",
                 "[batch,length,12,32]");
    expect_shape(TOKENS "%y = Reshape(%x, [-1,96])", "[4*batch*length,96]");
    expect_shape(TOKENS "%y = Slice(%x, [0], [9223372036854775807], [1])", "[batch,length,384]");
    expect_shape(TOKENS "%y = Range(0, %n, 1)", "[length]");
    expect_shape(TOKENS "%y = Concat(%x, %x) {axis=1}", "[batch,2*length,384]");
    expect_shape(TOKENS "const %p : float32[512,384] = fill(0); %e = Unsqueeze(%n, [0]); %c = Slice(%p, [0], %e); "
                        "%y = Add(%x, %c)",
                 "[batch,length,384]");
    expect_shape("input %x : float32[n,1,h]; const %w : float32[8,1,3] = fill(1); "
                 "%y = Conv(%x, %w) {pads=[1,1], strides=[2]}",
                 "[n,8,floor_div(h+1,2)]");
}

static void unknown_operands_leave_what_is_known(void)
{
    expect_shape(TOKENS "input %t : int64[2]; %y = Reshape(%x, %t)", "[$0,$1]");
    expect_shape(TOKENS "input %t : int64[k]; %y = Reshape(%x, %t)", "[*]");
    expect_shape(TOKENS "input %t : int64[1]; %y = Slice(%x, %t, [9], [1])", "[batch,$0,384]");
    expect_shape(TOKENS "input %t : int64[3]; %y = Expand(%x, %t)", "[$0,$1,384]");
    expect_shape(TOKENS "%y = Squeeze(%x)", "[*]");
    expect_shape("input %x : float32[*]; %y = Relu(%x)", "[*]");
}

static void inferring_again_keeps_symbols_and_gains_dims(void)
{
    struct graph *graph = parsed("input %x : float32[a,b]; input %t : int64[1]; %y = Slice(%x, %t, [9])");
    REQUIRE_OK(graph_infer(graph));
    expect_dims(graph->dims, result_of(graph)->shape.dims, 2, "[$0,b]");
    graph->inputs.items[0]->tensor.shape.dims[1] = 7;
    REQUIRE_OK(graph_infer(graph));
    expect_dims(graph->dims, result_of(graph)->shape.dims, 2, "[$0,7]");
    graph_free(graph);
}

static void binding_reads_a_symbolic_zero_as_a_copy(void)
{
    struct graph *graph = parsed("input %x : float32[2,3]; input %z : float32[n]; %n = Shape(%z); "
                                 "%t = Concat(%n, [3]) {axis=0}; %y = Reshape(%x, %t)");
    float data[6] = {0};
    struct tensor inputs[] = {{RESTRIDE_FLOAT32, {2, {2, 3}}, data}, {RESTRIDE_FLOAT32, {1, {0}}, data}};
    struct arena arena = {0};
    struct tensor y;
    REQUIRE_OK(graph_evaluate(graph, inputs, &arena, &y));
    REQUIRE(shape_equal(&y.shape, &inputs[0].shape));
    inputs[1].shape.dims[0] = 5;
    REQUIRE(graph_evaluate(graph, inputs, &arena, &y) == RESTRIDE_INVALID_ARGUMENT);
    arena_free(&arena);
    graph_free(graph);
}

static void inputs_give_the_symbols_their_values(void)
{
    struct graph *graph = parsed("input %a : int8[n,2]; input %b : int8[n]; %y = Dims() {values=[3*n+1], scalar=1}");
    int8_t data[8] = {0};
    struct tensor inputs[] = {{RESTRIDE_INT8, {2, {4, 2}}, data}, {RESTRIDE_INT8, {1, {4}}, data}};
    struct arena arena = {0};
    struct tensor y;
    REQUIRE_OK(graph_evaluate(graph, inputs, &arena, &y));
    REQUIRE(y.shape.rank == 0 && integer_at(&y, 0) == 13);
    inputs[1].shape.dims[0] = 3;
    REQUIRE_ERROR(graph_evaluate(graph, inputs, &arena, &y), "input \"b\": axis 0 has 3, but n is already 4");
    inputs[0].shape.dims[1] = 1;
    REQUIRE_ERROR(graph_evaluate(graph, inputs, &arena, &y), "its shape is [4,1], but the model expects [?,2]");
    inputs[0].type = RESTRIDE_BOOL;
    REQUIRE_ERROR(graph_evaluate(graph, inputs, &arena, &y), "its type is bool, but the model expects int8");
    arena_free(&arena);
    graph_free(graph);
}

TEST_MAIN(TEST(shape_arithmetic_is_seen_through), TEST(elements_that_could_be_wrong_stay_unknown),
          TEST(rules_work_on_symbols), TEST(unknown_operands_leave_what_is_known),
          TEST(inferring_again_keeps_symbols_and_gains_dims), TEST(binding_reads_a_symbolic_zero_as_a_copy),
          TEST(inputs_give_the_symbols_their_values))
