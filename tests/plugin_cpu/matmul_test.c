#include "tests/support/compare.h"
#include "tests/support/suite.h"

#include <math.h>
#include <string.h>

static const struct comparison exactly = {.integer_data = true, .tolerance = 1e-30, .expected_kernel = "matmul"};

static void weights_are_packed_from_either_order(void)
{
    static const int sizes[][3] = {{1, 1, 1},    {1, 37, 200}, {2, 5, 17},  {5, 16, 64},
                                   {13, 33, 71}, {7, 1600, 9}, {300, 3, 20}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        for (int transposed = 0; transposed < 2; transposed++)
            compare_on_every_isa(
                model_text("input %%a : float32[%d,%d]; const %%b : float32[%d,%d] = integers(1); const %%bias : "
                           "float32[%d] = integers(2)\n"
                           "%%y = MatMul(%%a, %%b, %%bias) {transpose_b=%d, activation=Relu}; output %%y",
                           sizes[i][0], sizes[i][1], sizes[i][1 + transposed], sizes[i][2 - transposed], sizes[i][2],
                           transposed),
                &exactly);
}

static void batches_and_vectors_broadcast(void)
{
    static const char *const shapes[][2] = {{"2,3,7,9", "2,3,9,19"}, {"3,1,4,5", "2,5,6"}, {"2,1,20", "20,33"},
                                            {"9", "2,9,5"},          {"2,4,9", "9"},       {"9", "9"},
                                            {"4,6", "1,1,6,3"},      {"2,37,21", "2,21,1"}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        compare_on_every_isa(
            model_text("input %%a : float32[%s]; input %%b : float32[%s]; %%y = MatMul(%%a, %%b); output %%y",
                       shapes[i][0], shapes[i][1]),
            &exactly);
        compare_on_every_isa(
            model_text(
                "input %%a : float32[%s]; const %%b : float32[%s] = integers(1); %%y = MatMul(%%a, %%b); output %%y",
                shapes[i][0], shapes[i][1]),
            &exactly);
    }
}

static void one_row_meets_a_computed_matrix_in_either_order(void)
{
    static const int sizes[][2] = {{1, 1}, {7, 3}, {16, 64}, {37, 201}, {130, 300}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        for (int transposed = 0; transposed < 2; transposed++)
            compare_on_every_isa(
                model_text(
                    "input %%a : float32[2,1,%d]; input %%b : float32[2,%d,%d]; input %%bias : float32[%d]; "
                    "input %%r : float32[2,1,%d]; %%n = Neg(%%r)\n"
                    "%%p = MatMul(%%a, %%b, %%bias, %%n) {transpose_b=%d, activation=Relu}; %%y = Neg(%%p); output %%y",
                    sizes[i][0], sizes[i][transposed], sizes[i][1 - transposed], sizes[i][1], sizes[i][1], transposed),
                &exactly);
}

static void require_no_copy(const struct plan *plan, void *context)
{
    (void)context;
    REQUIRE(count_steps(plan, "Reorder", true) == 0);
}

static void operands_are_read_and_written_through_strides(void)
{
    struct comparison comparison = exactly;
    comparison.inspect = require_no_copy;
    compare_on_every_isa(
        "input %x : float32[2,19,3,20]; %a = Transpose(%x) {perm=[0,2,1,3]}; %b = Transpose(%x) {perm=[0,2,3,1]}\n"
        "%p = MatMul(%a, %b); %y = Transpose(%p) {perm=[0,2,1,3]}; output %y",
        &comparison);
    compare_on_every_isa("input %x : float32[3,9,30]; const %w : float32[11,17] = integers(1)\n"
                         "%a = Slice(%x, [1,2], [8,13], [1,2]); %r = Slice(%x, [0,13], [7,30], [1,2]); %y = MatMul(%a, "
                         "%w, _, %r); output %y",
                         &comparison);
    compare_on_every_isa("input %a : float32[5,6]; input %x : float32[12,40]; %b = Slice(%x, [11,0], [-20,40], [0,1], "
                         "[-2,2]); %y = MatMul(%a, %b); output %y",
                         &exactly);
}

static const char *attention(int queries, int keys, const char *mask_shape, const char *softmax_attrs, const char *more)
{
    return model_text("input %%mask : float32[%s]; input %%q : float32[2,%d,3,10]; input %%k : float32[2,%d,3,10]; "
                      "input %%v : float32[2,%d,3,18]\n"
                      "%%qh = Transpose(%%q) {perm=[0,2,1,3]}; %%kh = Transpose(%%k) {perm=[0,2,3,1]}; %%vh = "
                      "Transpose(%%v) {perm=[0,2,1,3]}\n"
                      "%%scores = MatMul(%%qh, %%kh); %%scaled = Div(%%scores, 3.0); %%masked = Add(%%mask, %%scaled); "
                      "%%weights = Softmax(%%masked) {%s}\n"
                      "%%mixed = MatMul(%%weights, %%vh); %%y = Transpose(%%mixed) {perm=[0,2,1,3]}; output %%y; %s",
                      mask_shape, queries, keys, keys, softmax_attrs, more);
}

static void hide_some_keys(size_t index, restride_tensor *tensor)
{
    if (index == 0)
        ((float *)tensor->data)[0] = ((float *)tensor->data)[3] = -INFINITY;
}

static void attention_is_one_step_with_no_copy(void)
{
    const struct comparison comparison = {
        .expected_kernel = "attention", .inspect = require_no_copy, .fill_input = hide_some_keys};
    compare_on_every_isa(attention(1, 5, "2,1,1,5", "", ""), &comparison);
    compare_on_every_isa(attention(1, 77, "77", "", ""), &comparison);
    compare_on_every_isa(attention(25, 32, "25,32", "", ""), &comparison);
    compare_on_every_isa(attention(53, 19, "2,3,53,19", "", ""), &comparison);
}

static void hide_first_row(size_t index, restride_tensor *tensor)
{
    for (int64_t key = 0; index == 0 && key < tensor->shape.dims[tensor->shape.rank - 1]; key++)
        ((float *)tensor->data)[key] = -INFINITY;
}

static void a_guarded_query_without_keys_gives_zeros(void)
{
    for (int queries = 1; queries < 9; queries += 7)
        compare_on_every_isa(
            model_text(
                "input %%mask : float32[2,%d,11]; input %%q : float32[2,%d,4]; input %%k : float32[2,4,11]; "
                "input %%v : float32[2,11,5]\n%%s = MatMul(%%q, %%k); %%m = Add(%%s, %%mask); %%w = Softmax(%%m)\n"
                "%%n = IsNaN(%%w); %%g = Where(%%n, 0.0, %%w); %%y = MatMul(%%g, %%v); output %%y",
                queries, queries),
            &(struct comparison){.expected_kernel = "attention", .fill_input = hide_first_row});
    static const char *const alone[] = {"input %x : float32[3,11]; %t = Identity(%x)",
                                        "input %x : float32[3,11]; %t = Transpose(%x)"};
    for (int i = 0; i < 2; i++)
        compare_on_every_isa(
            model_text("%s; %%w = Softmax(%%t) {axis=%d}; %%n = IsNaN(%%w); %%y = Where(%%n, 0.0, %%w); output %%y",
                       alone[i], 1 - i),
            &(struct comparison){.expected_kernel = "softmax", .fill_input = hide_first_row});
}

static void require_no_attention(const struct plan *plan, void *context)
{
    (void)context;
    for (size_t s = 0; s < plan->steps.count; s++)
        REQUIRE(strcmp(plan->steps.items[s].kernel, "attention") != 0);
}

static void lookalikes_of_attention_stay_apart(void)
{
    const struct comparison comparison = {.inspect = require_no_attention};
    compare_with_reference(attention(7, 7, "7", "axis=2", ""), &comparison);
    compare_with_reference(attention(7, 7, "7", "", "output %weights"), &comparison);
    compare_with_reference(attention(7, 7, "7", "", "output %scaled"), &comparison);
    compare_with_reference(attention(7, 7, "7,1", "", ""), &comparison);
}

static void weights_that_a_convolution_shares_are_packed_apart(void)
{
    compare_on_every_isa("input %x : float32[1,5,9]; input %a : float32[3,1]; const %w : float32[1,5,1] = random(1)\n"
                         "%y = Conv(%x, %w); %z = MatMul(%a, %w) {transpose_b=1}; output %y; output %z",
                         &(struct comparison){0});
    compare_on_every_isa("input %x : float32[1,1,40]; input %a : float32[3,2]; const %w : float32[1,2,64] = random(1)\n"
                         "%y = ConvTranspose(%x, %w) {strides=[8]}; %z = MatMul(%a, %w); output %y; output %z",
                         &(struct comparison){.expected_kernel = "conv_overlap_add"});
}

TEST_MAIN(TEST(weights_are_packed_from_either_order), TEST(batches_and_vectors_broadcast),
          TEST(one_row_meets_a_computed_matrix_in_either_order), TEST(operands_are_read_and_written_through_strides),
          TEST(attention_is_one_step_with_no_copy), TEST(a_guarded_query_without_keys_gives_zeros),
          TEST(lookalikes_of_attention_stay_apart), TEST(weights_that_a_convolution_shares_are_packed_apart))
