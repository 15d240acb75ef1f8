/* Reductions of integers and bools, ReduceLogSumExp, and the scans. */
#include "ir/tensor/element.h"
#include "ir/tensor/shape.h"
#include "tests/support/compare.h"
#include "tests/support/special_values.h"
#include "tests/support/suite.h"

static const char *const reductions[][2] = {
    {"3,4,5,71", "[3]"}, {"3,4,5,71", "[0,2]"}, {"3,4,5,71", "[1,3]"}, {"3,1,19,2", "[1,2]"},
    {"3,1,2", "[1]"},    {"2,30001", "_"},      {"2000,37", "[0]"},    {"1100,3", "[-1]"},
};

/* Odd numbers keep a product from wrapping to zero, and a few large ones make sums wrap. */
static void fill_odd_numbers(size_t index, restride_tensor *tensor)
{
    uint64_t random = index + 1;
    for (int64_t i = 0; i < shape_count(&tensor->shape); i++) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        const int64_t number = (int64_t)random >> (i % 7 ? 50 : 0) | 1;
        element_set_int(tensor->type, tensor->data, i, tensor->type == RESTRIDE_BOOL ? number >> 8 & 1 : number);
    }
}

static void compare_reductions(const char *op, const char *type, void (*fill)(size_t, restride_tensor *))
{
    for (size_t i = 0; i < COUNT_OF(reductions); i++)
        compare_on_every_isa(
            model_text("input %%x : %s[%s]\n%%y = %s(%%x, %s) {keepdims=%zu}\noutput %%y\n", type, reductions[i][0], op,
                       reductions[i][1], i % 2),
            &(struct comparison){.expected_kernel = i == 4 ? NULL : "reduce_dense", .fill_input = fill});
}

static void integers_wrap_as_in_the_reference(void)
{
    static const char *const ops[] = {"ReduceSum", "ReduceProd", "ReduceMin", "ReduceMax", "ReduceMean"};
    for (size_t i = 0; i < COUNT_OF(ops); i++) {
        compare_reductions(ops[i], "int32", fill_odd_numbers);
        compare_reductions(ops[i], "int64", fill_odd_numbers);
    }
    compare_reductions("ReduceSum", "uint8", fill_odd_numbers);
}

static void any_and_all(void)
{
    compare_reductions("ReduceMax", "bool", fill_odd_numbers);
    compare_reductions("ReduceMin", "bool", fill_odd_numbers);
}

static void log_sum_exp_keeps_infinities_and_nans(void)
{
    compare_reductions("ReduceLogSumExp", "float32", NULL);
    compare_reductions("ReduceLogSumExp", "float32", sprinkle_special_values);
}

static void scans_run_both_ways_along_every_axis(void)
{
    static const char *const types[] = {"float32", "int32", "int64"};
    static const char *const shapes[] = {"9,700,3", "2,5,21"};
    for (size_t t = 0; t < COUNT_OF(types); t++)
        for (int variant = 0; variant < 8; variant++)
            for (int axis = -1; axis < 2; axis++)
                compare_on_every_isa(
                    model_text("input %%x : %s[%s]\n%%y = %s(%%x, %d) {exclusive=%d, reverse=%d}\noutput %%y\n",
                               types[t], shapes[variant >> 2], variant & 4 ? "CumProd" : "CumSum", axis, variant & 1,
                               variant >> 1 & 1),
                    &(struct comparison){.expected_kernel = "scan", .fill_input = t ? fill_odd_numbers : NULL});
}

TEST_MAIN(TEST(integers_wrap_as_in_the_reference), TEST(any_and_all), TEST(log_sum_exp_keeps_infinities_and_nans),
          TEST(scans_run_both_ways_along_every_axis))
