#include "tests/ir/expect.h"

#define MATRIX "const %x : int16[2,3] = [1,2,3,4,5,6]; "

static void reshapes_keep_the_order(void)
{
    expect_result(MATRIX "%y = Reshape(%x, [0,-1,1])", "int16[2,3,1] = [1,2,3,4,5,6]");
    expect_shape("input %x : float32[0,3]; %y = Reshape(%x, [3,0]) {allowzero=1}", "[3,0]");
    expect_shape(MATRIX "%y = Flatten(%x) {axis=2}", "[6,1]");
    expect_shape(MATRIX "%y = Unsqueeze(%x, [-1,0])", "[1,2,3,1]");
    expect_shape("input %x : float32[1,3,1]; %y = Squeeze(%x)", "[3]");
    expect_error(MATRIX "%y = Reshape(%x, [4,-1])", "the input [2,3] has 6 elements, which do not fit the shape [4,?]");
    expect_error(MATRIX "%y = Reshape(%x, [-1,-1])", "-1 more than once");
    expect_error(MATRIX "%y = Squeeze(%x, [1])", "axis 1 of the input [2,3] must have size 1");
    expect_error(MATRIX "%y = Unsqueeze(%x, [0,-4])", "axis 0 is listed twice");
}

static void transposes(void)
{
    expect_result(MATRIX "%y = Transpose(%x)", "int16[3,2] = [1,4,2,5,3,6]");
    expect_result("%r = Range(0, 1400, 1); %x = Reshape(%r, [70,20]); %t = Transpose(%x); "
                  "%y = Slice(%t, [19,31], [20,34])",
                  "int64[1,3] = [639,659,679]");
    expect_error(MATRIX "%y = Transpose(%x) {perm=[0]}", "perm has 1 items, but the input has rank 2");
}

static void slices_clamp_their_bounds(void)
{
    expect_result(MATRIX "%y = Slice(%x, [-2], [100], [1])", "int16[2,2] = [2,3,5,6]");
    expect_result(MATRIX "%y = Slice(%x, [-1], [-9223372036854775808], [-1], [-2])", "int16[2,2] = [3,1,6,4]");
    expect_result(MATRIX "%y = Slice(%x, [1], [9223372036854775807], [0], [9223372036854775807])",
                  "int16[1,3] = [4,5,6]");
    expect_result(MATRIX "%y = Slice(%x, [2], [1])", "int16[0,3] = []");
    expect_error(MATRIX "%y = Slice(%x, [0], [1], [0], [0])", "step 0 is 0");
    expect_error(MATRIX "%y = Slice(%x, [0], [1,1])", "the ends have 2 items, but the starts have 1");
}

static void splits_and_concats(void)
{
    expect_result(MATRIX "%a, %y = Split(%x) {axis=-1}", "int16[2,1] = [3,6]");
    expect_result(MATRIX "const %n : int32[3] = [1,0,2]; %a, %b, %y = Split(%x, %n) {axis=1}",
                  "int16[2,2] = [2,3,5,6]");
    expect_result(MATRIX "const %z : int16[2,1] = [8,9]; %y = Concat(%z, %x) {axis=1}",
                  "int16[2,4] = [8,1,2,3,9,4,5,6]");
    expect_error(MATRIX "%a, %y = Split(%x, [1,1]) {axis=1}",
                 "Split \"a\": the lengths add up to 2, but axis 1 of the input has 3");
    expect_error(MATRIX "%a, %y = Split(%x, [-1,3])", "length 0 is -1");
    expect_error(MATRIX "const %z : int16[1,1] = [8]; %y = Concat(%x, %z) {axis=1}",
                 "input 1 has the shape [1,1], but those before it call for [2,?]");
}

static void expands_and_tiles(void)
{
    expect_result("const %x : int8[2,1] = [1,2]; %y = Expand(%x, [1,1,2])", "int8[1,2,2] = [1,1,2,2]");
    expect_result("const %x : int8[2,2] = [1,2,3,4]; %y = Tile(%x, [1,2])", "int8[2,4] = [1,2,1,2,3,4,3,4]");
    expect_error("%y = Expand(1, [1000000000,1000000000])", "too large");
    expect_error("%y = Tile([1], [-1])", "item 0 of the repeats is -1");
}

static void pads_in_every_mode(void)
{
    expect_result("%y = Pad([1,2,3], [1,-1], 9)", "int64[3] = [9,1,2]");
    expect_result("%y = Pad([1,2,3], [5,1]) {mode=reflect}", "int64[9] = [2,1,2,3,2,1,2,3,2]");
    expect_result("%y = Pad([1,2,3], [-1,3]) {mode=wrap}", "int64[5] = [2,3,2,3,2]");
    expect_result(MATRIX "%y = Pad(%x, [1,0], _, [0]) {mode=edge}", "int16[3,3] = [1,2,3,1,2,3,4,5,6]");
    expect_result("const %x : float32[0] = []; %y = Pad(%x, [1,1])", "float32[2] = [0,0]");
    expect_error("%y = Pad([1], [-1,1]) {mode=edge}", "axis 0 keeps no element");
    expect_error("%y = Pad([1], [-1,-1])", "negative size");
    expect_error(MATRIX "%y = Pad(%x, [1,1])", "there are 2 pads, but 2 axes call for 4");
}

static void gathers_check_their_indices(void)
{
    expect_result(MATRIX "%y = Gather(%x, [-1,0]) {axis=1}", "int16[2,2] = [3,1,6,4]");
    expect_result(MATRIX "%y = Gather(%x, 1)", "int16[3] = [4,5,6]");
    expect_result(MATRIX "const %i : int32[1,2] = [1,0]; %y = GatherElements(%x, %i)", "int16[1,2] = [4,2]");
    expect_result(MATRIX "const %i : int64[2,2] = [1,-1,0,1]; %y = GatherND(%x, %i)", "int16[2] = [6,2]");
    expect_result(MATRIX "const %i : int64[2,1] = [2,0]; %y = GatherND(%x, %i) {batch_dims=1}", "int16[2] = [3,4]");
    expect_error(MATRIX "%y = Gather(%x, [2])", "the index 2 is out of range for axis 0, which has 2");
    expect_error(MATRIX "%y = GatherND(%x, [0,-4])", "the index -4 is out of range for axis 1");
    expect_error(MATRIX "const %i : int32[1,4] = fill(0); %y = GatherElements(%x, %i)", "reach past the data");
}

static void shapes_and_ranges(void)
{
    expect_result(MATRIX "%y = Shape(%x) {start=-1}", "int64[1] = [3]");
    expect_result("%y = Range(10, 3, -3)", "int64[3] = [10,7,4]");
    expect_result("%y = Range(1.0, 2.1, 0.5)", "float32[3] = [1,1.5,2]");
    expect_result("%y = Range(-9223372036854775808, 1, 9223372036854775807)", "int64[2] = [-9223372036854775808,-1]");
    expect_result("%y = Range(5, 1, 1)", "int64[0] = []");
    expect_error("%y = Range(0, 1, 0)", "the delta is 0");
}

static void indices_choose_what_is_written_or_zero(void)
{
    expect_result("%y = ScatterElements([1,2,3], [-1,0], [7,8])", "int64[3] = [8,2,7]");
    expect_result("%y = ScatterElements([1.0,2.0], [1,1], [3.0,4.0]) {reduction=mul}", "float32[2] = [1,24]");
    expect_result("const %x : int64[2,2] = [1,2,3,4]; %y = ScatterND(%x, [1], [9,0]) {reduction=max}",
                  "int64[2,2] = [1,2,9,4]");
    expect_error("%y = ScatterElements([1,2], [2], [7])", "out of range");
    expect_error("%y = ScatterElements([1,2], [0], [7,8])", "the updates have the shape");
    expect_result("%y = Gather([4,5], [-1,2,-3]) {zero_outside=1}", "int64[3] = [5,0,0]");
}

TEST_MAIN(TEST(indices_choose_what_is_written_or_zero), TEST(reshapes_keep_the_order), TEST(transposes),
          TEST(slices_clamp_their_bounds), TEST(splits_and_concats), TEST(expands_and_tiles), TEST(pads_in_every_mode),
          TEST(gathers_check_their_indices), TEST(shapes_and_ranges))
