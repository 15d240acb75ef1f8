#include "tests/ir/expect.h"

#define IMAGE "const %x : float32[1,1,3,3] = [1,2,3,4,5,6,7,8,9]; "
#define ROW "const %x : float32[1,1,4] = [1,2,3,4]; const %w : float32[1,1,2] = [1,10]; "
#define FACTORS "const %a : float32[2,2] = [1,2,3,4]; const %b : float32[2,2] = [5,6,7,8]; "

static void conv_strides_dilates_and_pads(void)
{
    expect_result(IMAGE "const %w : float32[1,1,2,2] = [1,0,0,-2]; %y = Conv(%x, %w)",
                  "float32[1,1,2,2] = [-9,-10,-12,-13]");
    expect_result(ROW "%y = Conv(%x, %w) {pads=[1,0], strides=[2]}", "float32[1,1,2] = [10,32]");
    expect_result(ROW "%y = Conv(%x, %w) {auto_pad=SAME_UPPER, dilations=[3]}", "float32[1,1,4] = [30,41,2,3]");
    expect_result(ROW "%y = Conv(%x, %w) {auto_pad=SAME_LOWER}", "float32[1,1,4] = [10,21,32,43]");
    expect_result("const %x : float32[1,2,1200] = fill(1); const %w : float32[1,2,3] = fill(2); %y = Conv(%x, %w)",
                  "float32[1,1,1198] = fill(12)");
}

static void conv_has_groups_and_an_epilogue(void)
{
    expect_result("const %x : float32[1,2,2] = [1,2,3,4]; const %w : float32[2,1,1] = [1,-1]; "
                  "%y = Conv(%x, %w, [10.0,-1.0], %x) {group=2, activation=Relu}",
                  "float32[1,2,2] = [12,14,0,0]");
}

static void conv_refuses_operands_that_do_not_fit(void)
{
    expect_error(ROW "const %v : float32[1,3,2] = fill(1); %y = Conv(%x, %v)",
                 "the input has 1 channels, but the weights [1,3,2] with group=1 take 3");
    expect_error(ROW "%y = Conv(%x, %w) {dilations=[4]}", "the window spans 5, but axis 2 of the input has only 4");
    expect_error(ROW "%y = Conv(%x, %w) {strides=[0]}", "strides has the item 0");
    expect_error(ROW "%y = Conv(%x, %w) {pads=[1]}", "pads has 1 items, but the input's rank calls for 2");
    expect_error(ROW "%y = Conv(%x, %w, [1.0,2.0])", "the bias has the shape [2], but must have [1]");
    expect_error(ROW "%y = Conv(%x, %w, _, %x)", "the residual has the shape [1,1,4], but the output has [1,1,3]");
}

static void conv_transpose_spreads_its_input(void)
{
    expect_result(ROW "%y = ConvTranspose(%x, %w)", "float32[1,1,5] = [1,12,23,34,40]");
    expect_result(ROW "%y = ConvTranspose(%x, %w, [0.5]) {strides=[2], pads=[3,0], output_padding=[1]}",
                  "float32[1,1,6] = [20.5,3.5,30.5,4.5,40.5,0.5]");
    expect_result(ROW "%y = ConvTranspose(%x, %w) {auto_pad=SAME_UPPER}", "float32[1,1,4] = [1,12,23,34]");
    expect_result(ROW "%y = ConvTranspose(%x, %w) {output_shape=[4]}", "float32[1,1,4] = [12,23,34,40]");
}

static void matmul_follows_numpy(void)
{
    expect_result(FACTORS "%y = MatMul(%a, %b)", "float32[2,2] = [19,22,43,50]");
    expect_result(FACTORS "%y = MatMul(%a, %b, [100.0,200.0], %a) {transpose_b=1}", "float32[2,2] = [118,225,142,257]");
    expect_result(FACTORS "%y = MatMul(%a, [1.0,10.0])", "float32[2] = [21,43]");
    expect_result("const %b : int64[2,2,1] = [9007199254740993,0,3,4]; %y = MatMul([1,2], %b)",
                  "int64[2,1] = [9007199254740993,11]");
    expect_result("const %a : float32[2,0] = []; const %b : float32[0,1] = []; %y = MatMul(%a, %b)",
                  "float32[2,1] = [0,0]");
    expect_error(FACTORS "%y = MatMul(%a, [1.0,2.0,3.0])", "the inner dims of [2,2] and [3] differ");
}

static void max_pool_gives_indices_in_either_order(void)
{
    expect_result(IMAGE "%y = MaxPool(%x) {kernel_shape=[2,2]}", "float32[1,1,2,2] = [5,6,8,9]");
    expect_result(IMAGE "%m, %y = MaxPool(%x) {kernel_shape=[2,2]}", "int64[1,1,2,2] = [4,5,7,8]");
    expect_result(IMAGE "%m, %y = MaxPool(%x) {kernel_shape=[2,2], storage_order=1}", "int64[1,1,2,2] = [4,7,5,8]");
    expect_result(ROW "%n = Neg(%x); %y = MaxPool(%n) {kernel_shape=[2], pads=[1,1]}",
                  "float32[1,1,5] = [-1,-1,-2,-3,-4]");
}

static void ceil_mode_counts_no_more_than_the_padding(void)
{
    expect_result(ROW
                  "%y = AveragePool(%x) {kernel_shape=[3], strides=[2], pads=[1,1], ceil_mode=1, count_include_pad=1}",
                  "float32[1,1,3] = [1,3,2]");
    expect_result(ROW "%y = AveragePool(%x) {kernel_shape=[3], strides=[2], pads=[1,1], ceil_mode=1}",
                  "float32[1,1,3] = [1.5,3,4]");
    expect_shape("input %x : float32[1,1,5]; "
                 "%y = MaxPool(%x) {kernel_shape=[3], strides=[3], pads=[1,1], ceil_mode=1}",
                 "[1,1,2]");
}

static void nearest_resize_has_exact_ties(void)
{
    expect_result("%x = Range(0, 20, 1); %y = Resize(%x, _, _, [6]) {nearest_mode=round_prefer_ceil}",
                  "int64[6] = [1,5,8,11,15,18]");
    expect_result("%x = Range(0, 20, 1); %y = Resize(%x, _, _, [6])", "int64[6] = [1,4,8,11,14,18]");
    expect_result("%y = Resize([1,2], _, [2.0]) {coordinate_transformation_mode=asymmetric, nearest_mode=floor}",
                  "int64[4] = [1,1,2,2]");
}

static void resize_interpolates(void)
{
    expect_result("%y = Resize([0.0,4.0], _, [2.0]) {mode=linear}", "float32[4] = [0,1,3,4]");
    expect_result("%y = Resize([0.0,6.0], _, _, [4]) {mode=linear, coordinate_transformation_mode=align_corners}",
                  "float32[4] = [0,2,4,6]");
    expect_result("%y = Resize([0.0,8.0,0.0,16.0], _, [0.5]) {mode=linear, antialias=1}", "float32[2] = [3,9]");
    expect_result("%y = Resize([0.0,32.0,0.0,0.0], _, _, [1]) {mode=cubic}", "float32[1] = [19]");
    expect_result("%y = Resize([0.0,4.0], [0.5,1.5], _, [3]) {mode=linear, "
                  "coordinate_transformation_mode=tf_crop_and_resize, extrapolation_value=9.0}",
                  "float32[3] = [2,4,9]");
}

static void resize_works_out_its_size(void)
{
    expect_shape("input %x : float32[10]; %y = Resize(%x, _, [0.7])", "[7]");
    expect_shape("input %x : float32[3,4,8]; "
                 "%y = Resize(%x, _, _, [6,6]) {axes=[1,2], keep_aspect_ratio_policy=not_larger}",
                 "[3,3,6]");
    expect_shape("input %x : float32[n,h,w]; %y = Resize(%x, _, [1.0,2.0,0.5])", "[n,2*h,floor_div(w,2)]");
    expect_error("%y = Resize([1.0], _, [2.0], [2])", "either scales or sizes, but has both");
    expect_error("%y = Resize([1.0], _, [0.0])", "scale 0 must be positive");
}

TEST_MAIN(TEST(conv_strides_dilates_and_pads), TEST(conv_has_groups_and_an_epilogue),
          TEST(conv_refuses_operands_that_do_not_fit), TEST(conv_transpose_spreads_its_input),
          TEST(matmul_follows_numpy), TEST(max_pool_gives_indices_in_either_order),
          TEST(ceil_mode_counts_no_more_than_the_padding), TEST(nearest_resize_has_exact_ties),
          TEST(resize_interpolates), TEST(resize_works_out_its_size))
