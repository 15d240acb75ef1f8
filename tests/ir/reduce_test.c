#include "tests/ir/expect.h"

#define MATRIX "const %x : float32[2,3] = [1,2,3,4,5,6]; "
#define LAYERS "const %x : float32[2,2] = [1,5,0,8]; const %s : float32[2,1] = [2,3]; "
#define NOTHING "const %x : float32[2,0] = []; "

static void reductions_follow_their_axes(void)
{
    expect_result(MATRIX "%y = ReduceSum(%x, [0])", "float32[1,3] = [5,7,9]");
    expect_result(MATRIX "%y = ReduceMean(%x, [-1]) {keepdims=0}", "float32[2] = [2,5]");
    expect_result(MATRIX "%y = ReduceProd(%x) {keepdims=0}", "float32[] = [720]");
    expect_result(MATRIX "%y = ReduceSum(%x) {noop_with_empty_axes=1}", "float32[2,3] = [1,2,3,4,5,6]");
    expect_result("const %x : int32[2,2,2] = [1,8,3,4,5,6,7,2]; %y = ReduceMax(%x, [0,2])", "int32[1,2,1] = [8,7]");
    expect_result("%y = ReduceL2([3.0,-4.0])", "float32[1] = [5]");
    expect_error(MATRIX "%y = ReduceSum(%x, [2])", "axis 2 is out of range for rank 2");
}

static void reducing_nothing_gives_the_identity(void)
{
    expect_result(NOTHING "%y = ReduceSum(%x, [1])", "float32[2,1] = [0,0]");
    expect_result(NOTHING "%y = ReduceProd(%x, [1])", "float32[2,1] = [1,1]");
    expect_result(NOTHING "%y = ReduceMax(%x, [1])", "float32[2,1] = [-inf,-inf]");
    expect_result(NOTHING "%y = ReduceLogSumExp(%x)", "float32[1,1] = [-inf]");
    expect_result("const %x : int8[0] = []; %y = ReduceMin(%x)", "int8[1] = [127]");
    expect_error(NOTHING "%y = ArgMax(%x) {axis=1}", "axis 1 is empty");
}

static void reductions_lose_no_precision(void)
{
    expect_result("%y = ReduceSum([16777216.0,1.0,-16777216.0])", "float32[1] = [1]");
    expect_result("%y = ReduceSum([9007199254740992,1])", "int64[1] = [9007199254740993]");
    expect_result("%y = ReduceLogSumExp([1000.0,1000.0])", "float32[1] = [1000.693147]");
}

static void searches_prefer_nan_and_then_the_first(void)
{
    expect_result("const %x : float32[4] = [1,nan,-5,nan]; %y = ArgMin(%x)", "int64[1] = [1]");
    expect_result("const %x : float32[3] = [1,nan,5]; %y = ReduceMax(%x)", "float32[1] = [nan]");
    expect_result("%y = ArgMax([3,7,7,1]) {keepdims=0}", "int64[] = [1]");
    expect_result("%y = ArgMax([3,7,7,1]) {select_last_index=1}", "int64[1] = [2]");
}

static void cumulative_sums(void)
{
    expect_result(MATRIX "%y = CumSum(%x, 0)", "float32[2,3] = [1,2,3,5,7,9]");
    expect_result("%y = CumSum([1,2,3], -1) {exclusive=1, reverse=1}", "int64[3] = [5,3,0]");
}

static void normalizations(void)
{
    expect_result(MATRIX "%s = Mul(%x, 1000.0); %y = Softmax(%s) {axis=0}", "float32[2,3] = [0,0,0,1,1,1]");
    expect_result("%y = LogSoftmax([7.0,7.0])", "float32[2] = [-0.69314718,-0.69314718]");
    expect_result("const %x : float32[1,2,2] = [1,3,5,9]; "
                  "%y = BatchNormalization(%x, [2.0,1.0], [0.5,0.0], [1.0,1.0], [3.0,15.0]) {epsilon=1.0}",
                  "float32[1,2,2] = [0.5,2.5,1,2]");
    expect_result("const %x : float32[1,3,1] = [1,2,3]; %y = LRN(%x) {size=2, alpha=2.0, beta=1.0}",
                  "float32[1,3,1] = [0.16666667,0.14285714,0.3]");
    expect_error(MATRIX "%y = BatchNormalization(%x, [1.0], [1.0], [1.0], [1.0])",
                 "the scale has the shape [1], but the input's channels call for [3]");
}

static void layer_norm_gives_its_moments(void)
{
    expect_result(LAYERS "%y = LayerNormalization(%x, %s, [10.0,20.0]) {epsilon=0.0}", "float32[2,2] = [8,22,7,23]");
    expect_result(LAYERS "%n, %y = LayerNormalization(%x, %s)", "float32[2,1] = [3,4]");
    expect_result(LAYERS "%n, _, %y = LayerNormalization(%x, %s) {epsilon=0.0}", "float32[2,1] = [0.5,0.25]");
}

static void top_k_sorts_and_keeps_ties_in_order(void)
{
    expect_result("%v, %y = TopK([1.0,3.0,2.0,3.0], [3])", "int64[3] = [1,3,2]");
    expect_result(MATRIX "%y, %i = TopK(%x, [1]) {axis=0, largest=0}", "float32[1,3] = [1,2,3]");
    expect_error(MATRIX "%y, %i = TopK(%x, [4])", "k is 4");
}

TEST_MAIN(TEST(top_k_sorts_and_keeps_ties_in_order), TEST(reductions_follow_their_axes),
          TEST(reducing_nothing_gives_the_identity), TEST(reductions_lose_no_precision),
          TEST(searches_prefer_nan_and_then_the_first), TEST(cumulative_sums), TEST(normalizations),
          TEST(layer_norm_gives_its_moments))
