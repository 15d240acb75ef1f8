#include "ir/tensor/element.h"
#include "ir/tensor/shape.h"
#include "tests/support/compare.h"
#include "tests/support/special_values.h"
#include "tests/support/suite.h"

#include <stdio.h>

typedef void fill_function(size_t index, restride_tensor *tensor);

static void compare_top(const char *type, const char *shape, int axis, int k, fill_function *fill)
{
    for (int largest = 0; largest < 2; largest++)
        compare_on_every_isa(model_text("input %%x : %s[%s]\n%%v, %%i = TopK(%%x, [%d]) {axis=%d, largest=%d}\n"
                                        "output %%v\noutput %%i\n",
                                        type, shape, k, axis, largest),
                             &(struct comparison){.expected_kernel = "top_k", .tolerance = 1e-12, .fill_input = fill});
}

static void few_of_many_and_all_of_them(void)
{
    static const int cases[][2] = {{1, 1},    {7, 3},     {33, 1},   {64, 64},    {100, 20},  {129, 2},
                                   {200, 97}, {500, 500}, {1000, 5}, {3234, 300}, {5003, 100}};
    for (size_t c = 0; c < COUNT_OF(cases); c++) {
        char shape[16];
        (void)snprintf(shape, sizeof shape, "%d", cases[c][0]);
        compare_top("float32", shape, 0, cases[c][1], NULL);
        compare_top("float32", shape, 0, cases[c][1], sprinkle_special_values);
        compare_top("int32", shape, 0, cases[c][1], NULL);
    }
}

static void many_lanes_along_every_axis(void)
{
    for (int axis = 0; axis < 3; axis++) {
        compare_top("float32", "5,70,9", axis, 4, sprinkle_special_values);
        compare_top("int64", "5,70,9", axis, 4, NULL);
    }
}

static void fill_ascending(size_t index, restride_tensor *tensor)
{
    (void)index;
    for (int64_t i = 0; i < shape_count(&tensor->shape); i++)
        element_set_int(tensor->type, tensor->data, i, i / 3 - 100);
}

static void fill_zeros_of_both_signs(size_t index, restride_tensor *tensor)
{
    (void)index;
    for (int64_t i = 0; i < shape_count(&tensor->shape); i++)
        ((float *)tensor->data)[i] = i % 3 ? 0.0F : -0.0F;
}

static void fill_extremes(size_t index, restride_tensor *tensor)
{
    static const int64_t values[] = {INT32_MIN, INT32_MAX,  INT32_MIN, INT64_MIN,   -1,
                                     INT64_MAX, UINT32_MAX, 0,         -(1LL << 32)};
    (void)index;
    for (int64_t i = 0; i < shape_count(&tensor->shape); i++)
        element_set_int(tensor->type, tensor->data, i, values[i * 5 % (tensor->type == RESTRIDE_INT32 ? 3 : 9)]);
}

static void sorted_rows_ties_and_extremes(void)
{
    compare_top("float32", "1001", 0, 31, fill_ascending);
    compare_top("float32", "1001", 0, 31, fill_zeros_of_both_signs);
    compare_top("int32", "301", 0, 290, fill_extremes);
    compare_top("float32", "1001", 0, 1, fill_ascending);
    compare_top("int32", "301", 0, 3, fill_extremes);
    compare_top("int64", "2,301", 1, 290, fill_extremes);
    compare_top("int64", "21,2", 0, 21, fill_extremes);
}

static void searches_among_integers(void)
{
    for (int variant = 0; variant < 16; variant++)
        compare_on_every_isa(
            model_text("input %%x : %s[6,77]\n%%y = %s(%%x) {axis=%d, select_last_index=%d}\noutput %%y\n",
                       variant & 1 ? "int32" : "int64", variant & 2 ? "ArgMax" : "ArgMin", variant >> 2 & 1,
                       variant >> 3),
            &(struct comparison){.expected_kernel = "top_k", .fill_input = variant % 3 ? NULL : fill_extremes});
}

TEST_MAIN(TEST(few_of_many_and_all_of_them), TEST(many_lanes_along_every_axis), TEST(sorted_rows_ties_and_extremes),
          TEST(searches_among_integers))
