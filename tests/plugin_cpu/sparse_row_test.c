#include "ir/tensor/shape.h"
#include "tests/support/compare.h"
#include "tests/support/suite.h"

#include <math.h>

static void zeros_are_skipped_in_every_order_and_type(void)
{
    static const char *const weights[] = {
        "const %w : float32[1003,1051] = random(1, 0.1); %m = MatMul(%a, %w, %b, %r) {activation=Tanh}",
        "const %w : float32[1051,1003] = integers(1); %m = MatMul(%a, %w, %b, %r) {transpose_b=1}",
    };
    for (size_t i = 0; i < COUNT_OF(weights); i++)
        compare_on_every_isa(model_text("input %%x : float32[1,17,59]; input %%r : float32[1,1051]\n"
                                        "const %%b : float32[1051] = random(2); %%p = Relu(%%x); %%a = Flatten(%%p)\n"
                                        "%s; output %%m",
                                        weights[i]),
                             &(struct comparison){.expected_kernel = "matmul_sparse_row"});
}

static void fill_with_negatives_and_a_nan(size_t index, restride_tensor *tensor)
{
    for (int64_t i = 0; i < shape_count(&tensor->shape); i++)
        ((float *)tensor->data)[i] = index == 1 && i == 5 ? NAN : -1;
}

static void a_nan_and_zero_times_infinity_are_not_skipped(void)
{
    compare_with_reference(
        "input %x : float32[1,4096]; input %n : float32[1,4096]; const %u : float32[4096,255] = random(1)\n"
        "const %i : float32[4096,1] = fill(inf); %w = Concat(%u, %i) {axis=1}; %a = Relu(%x); %y = MatMul(%a, %w)\n"
        "const %v : float32[4096,256] = random(2); %b = Relu(%n); %z = MatMul(%b, %v); output %y; output %z",
        &(struct comparison){.fill_input = fill_with_negatives_and_a_nan, .expected_kernel = "matmul_sparse_row"});
}

TEST_MAIN(TEST(zeros_are_skipped_in_every_order_and_type), TEST(a_nan_and_zero_times_infinity_are_not_skipped))
