#include "ir/tensor/shape.h"
#include "tests/support/channel_range.h"
#include "tests/support/compare.h"
#include "tests/support/special_values.h"
#include "tests/support/suite.h"

#include <float.h>

static const char *softmax(const char *shape, int axis)
{
    return model_text("input %%x : float32[%s]\n%%y = Softmax(%%x) {axis=%d}\n%%n = Neg(%%x)\n"
                      "%%z = LogSoftmax(%%n) {axis=%d}\noutput %%y\noutput %%z\n",
                      shape, axis, axis);
}

static const char *layer_norm(const char *shape, const char *weights, int axis)
{
    return model_text("input %%x : float32[%s]\nconst %%s : float32[%s] = random(1)\ninput %%b : float32[%s]\n"
                      "%%y = LayerNormalization(%%x, %%s, %%b) {axis=%d}\n"
                      "%%z = LayerNormalization(%%x, %%b) {axis=%d, epsilon=0.5}\noutput %%y\noutput %%z\n",
                      shape, weights, weights, axis, axis);
}

static void softmax_on_every_axis(void)
{
    static const char *const shapes[] = {"2,19,37", "3,1,5", "16,32,1", "2,3,2100", "300,2,9"};
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        for (int axis = -1; axis < 2; axis++)
            compare_in_every_layout(softmax(shapes[i], axis), &(struct comparison){.expected_kernel = "softmax"});
    compare_in_every_layout(model_on_channel_range("3,7", "", "Softmax", ") {axis=1}"),
                            &(struct comparison){.options.split = RESTRIDE_SPLIT_VIEW});
}

static void move_far_from_zero(size_t index, restride_tensor *tensor)
{
    for (int64_t i = 0; index == 0 && i < shape_count(&tensor->shape); i++)
        ((float *)tensor->data)[i] += 30000;
}

static void spread_widely(size_t index, restride_tensor *tensor)
{
    for (int64_t i = 0; index == 0 && i < shape_count(&tensor->shape); i++)
        ((float *)tensor->data)[i] *= 100;
}

/* The first row and the first column stand out, though not where they cross. */
static void raise_the_edges(size_t index, restride_tensor *tensor)
{
    (void)index;
    const int64_t width = tensor->shape.dims[1];
    for (int64_t i = 1; i < shape_count(&tensor->shape); i++)
        ((float *)tensor->data)[i] += i < width || i % width == 0 ? 25 : 0;
}

static void log_softmax_keeps_the_digits_of_a_probability_near_one(void)
{
    for (int axis = 0; axis < 2; axis++)
        compare_on_every_isa(model_text("input %%x : float32[43,21]; %%y = LogSoftmax(%%x) {axis=%d}\n"
                                        "%%z = Slice(%%y, [0,1], [1,99], [%d,%d]); output %%z",
                                        axis, axis, 1 - axis),
                             &(struct comparison){.expected_kernel = "softmax", .fill_input = raise_the_edges});
}

static void softmax_of_extreme_values(void)
{
    for (int axis = 0; axis < 2; axis++) {
        compare_on_every_isa(softmax("43,21", axis), &(struct comparison){.fill_input = sprinkle_special_values});
        compare_on_every_isa(softmax("43,21", axis), &(struct comparison){.fill_input = move_far_from_zero});
        compare_on_every_isa(softmax("43,21", axis), &(struct comparison){.fill_input = spread_widely});
    }
}

static void layer_norm_over_tails_and_several_axes(void)
{
    const struct comparison normed = {.expected_kernel = "layer_norm"};
    compare_in_every_layout(layer_norm("2,50,131", "131", -1), &normed);
    compare_on_every_isa(layer_norm("5,3", "3", 1), &normed);
    compare_on_every_isa(layer_norm("4,64", "1,64", 1), &normed);
    compare_on_every_isa(layer_norm("2,3,3001", "3,3001", 1), &normed);
    compare_on_every_isa(layer_norm("3,5", "3,5", 0), &normed);
    compare_on_every_isa(
        model_on_channel_range("19", "const %s : float32[19] = random(1)\n", "LayerNormalization", ", %s)"),
        &(struct comparison){.options.split = RESTRIDE_SPLIT_VIEW, .expected_kernel = "layer_norm"});
}

static void layer_norm_keeps_its_digits_far_from_zero(void)
{
    compare_on_every_isa(layer_norm("6,389", "389", 1), &(struct comparison){.fill_input = move_far_from_zero});
    compare_on_every_isa(layer_norm("60,19", "19", 1), &(struct comparison){.fill_input = sprinkle_special_values});
}

static void add_huge_values(size_t index, restride_tensor *tensor)
{
    static const float huge[] = {1e20F, -1e30F, -FLT_MAX, FLT_MAX};
    for (int64_t i = 0; index == 0 && i < shape_count(&tensor->shape); i += 13)
        ((float *)tensor->data)[i] = huge[i / 39 % (int64_t)COUNT_OF(huge)];
}

static void layer_norm_of_values_whose_squares_overflow(void)
{
    compare_on_every_isa(layer_norm("12,19", "19", 1),
                         &(struct comparison){.fill_input = add_huge_values, .expected_kernel = "layer_norm"});
}

static void layer_norm_with_broadcast_weights(void)
{
    compare_with_reference(layer_norm("7,7", "7,1", 1), &(struct comparison){0});
    compare_with_reference(layer_norm("2,3,7", "7", 1), &(struct comparison){0});
}

TEST_MAIN(TEST(softmax_on_every_axis), TEST(softmax_of_extreme_values),
          TEST(log_softmax_keeps_the_digits_of_a_probability_near_one), TEST(layer_norm_over_tails_and_several_axes),
          TEST(layer_norm_keeps_its_digits_far_from_zero), TEST(layer_norm_of_values_whose_squares_overflow),
          TEST(layer_norm_with_broadcast_weights))
