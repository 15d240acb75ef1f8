#include "tests/ir/expect.h"

/* With Relu, h = x + 2 * h. */
#define DOUBLING                                                                                                       \
    "const %x : float32[3,1,1] = [1,2,3]; const %w : float32[1,1,1] = [1]; const %r : float32[1,1,1] = [2]; "
#define WEIGHTS "const %w : float32[2,16,3] = fill(0); const %r : float32[2,16,4] = fill(0); "

static void steps_follow_the_direction_and_the_length(void)
{
    expect_result(DOUBLING "%y = RNN(%x, %w, %r) {activations=Relu}", "float32[3,1,1,1] = [1,4,11]");
    expect_result(DOUBLING "%y = RNN(%x, %w, %r) {activations=Relu, direction=reverse}", "float32[3,1,1,1] = [17,8,3]");
    expect_result(DOUBLING "%y = RNN(%x, %w, %r, _, [2]) {activations=relu, direction=reverse}",
                  "float32[3,1,1,1] = [5,2,0]");
    expect_result(DOUBLING "_, %y = RNN(%x, %w, %r) {activations=Relu, clip=3.0}", "float32[1,1,1] = [3]");
    expect_error(DOUBLING "%y = RNN(%x, %w, %r, _, [4])", "a sequence has the length 4, but the input has 3 steps");
}

static void an_empty_sequence_ends_in_zeros(void)
{
    expect_result(DOUBLING "_, %y = RNN(%x, %w, %r, _, [0], %r)", "float32[1,1,1] = [0]");
    expect_result(DOUBLING "const %none : float32[0,1,1] = []; _, %y = RNN(%none, %w, %r, _, _, %r)",
                  "float32[1,1,1] = [0]");
}

static void shapes_follow_the_layout(void)
{
    expect_shape(WEIGHTS "input %x : float32[t,n,3]; %y = LSTM(%x, %w, %r) {direction=bidirectional}", "[t,2,n,4]");
    expect_shape(WEIGHTS "input %x : float32[n,t,3]; %y = LSTM(%x, %w, %r) {direction=bidirectional, layout=1}",
                 "[n,t,2,4]");
    expect_shape(WEIGHTS "input %x : float32[n,t,3]; _, _, %y = LSTM(%x, %w, %r) {direction=bidirectional, layout=1}",
                 "[n,2,4]");
}

static void results_have_ranks_where_the_input_has_none(void)
{
    struct graph *graph = parsed(WEIGHTS "input %x : float32[*]; %y = LSTM(%x, %w, %r) {direction=bidirectional}");
    CU_ASSERT_EQUAL(result_of(graph)->shape.rank, 4);
    graph_free(graph);
}

static void operands_that_do_not_suit_are_named(void)
{
    expect_error(WEIGHTS "input %x : float32[t,n,3]; %y = LSTM(%x, %w, %r)",
                 "R has the shape [2,16,4], but must have [1,16,4]");
    expect_error(WEIGHTS "input %x : float32[t,n,5]; %y = LSTM(%x, %w, %r) {direction=bidirectional}",
                 "W has the shape");
    expect_error(WEIGHTS "input %x : float32[t,3]; %y = LSTM(%x, %w, %r)", "X has the shape");
    expect_error(DOUBLING "%y = RNN(%x, %w, %r) {hidden_size=2}", "R has the shape");
    expect_error(DOUBLING "%y = RNN(%x, %w, %r) {layout=2}", "the layout is 2");
    expect_error(DOUBLING "%y = RNN(%x, %w, %r, _, [1,1])", "sequence_lens has the shape [2]");
}

TEST_MAIN(TEST(steps_follow_the_direction_and_the_length), TEST(an_empty_sequence_ends_in_zeros),
          TEST(shapes_follow_the_layout), TEST(results_have_ranks_where_the_input_has_none),
          TEST(operands_that_do_not_suit_are_named))
