#include "ir/tensor/shape.h"
#include "tests/support/channel_range.h"
#include "tests/support/compare.h"
#include "tests/support/special_values.h"
#include "tests/support/suite.h"

#include <stdio.h>
#include <string.h>

static const struct comparison reduced = {.expected_kernel = "reduce"};

static const char *reduction(const char *op, const char *shape, const char *axes, int keepdims)
{
    int count = 1;
    for (const char *c = axes; *c; c++)
        count += *c == ',';
    return model_text("input %%x : float32[%s]\nconst %%axes : int64[%d] = [%s]\n"
                      "%%y = %s(%%x, %%axes) {keepdims=%d}\noutput %%y\n",
                      shape, count, axes, op, keepdims);
}

static void every_set_of_axes(void)
{
    for (int mask = 1; mask < 16; mask++) {
        char axes[16] = "";
        for (int axis = 0; axis < 4; axis++)
            if (mask >> axis & 1)
                (void)sprintf(axes + strlen(axes), "%s%d", axes[0] ? "," : "", axis % 2 ? axis - 4 : axis);
        for (int keepdims = 0; keepdims < 2; keepdims++)
            compare_in_every_layout(reduction("ReduceMean", "2,21,3,37", axes, keepdims), &reduced);
    }
}

static void every_kind_lets_nan_through(void)
{
    static const char *const ops[] = {"ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL2", "ReduceProd"};
    const struct comparison special = {.expected_kernel = "reduce", .fill_input = sprinkle_special_values};
    for (size_t i = 0; i < COUNT_OF(ops); i++) {
        compare_on_every_isa(reduction(ops[i], "40,19", "1", 0), &special);
        compare_on_every_isa(reduction(ops[i], "9,203", "0", 1), &special);
        compare_on_every_isa(reduction(ops[i], "200,3", "1", 1), &special);
    }
}

static void require_slices(const struct plan *plan, void *context)
{
    (void)context;
    REQUIRE(plan->tasks.count == 2 && plan->tasks.items[0].task.items >= 4);
}

/* The sizes are worth slicing even where the L2 cache holds the whole input, which makes it cheaper. */
static void few_results_are_shared_by_slices(void)
{
    const struct comparison sliced = {.inspect = require_slices, .integer_data = true};
    compare_on_every_isa(reduction("ReduceSum", "600011", "0", 0), &sliced);
    compare_on_every_isa(reduction("ReduceL2", "27001,21", "0", 0), &sliced);
    compare_on_every_isa(reduction("ReduceMax", "37,3,5999", "0,2", 0), &sliced);
    compare_in_every_layout(reduction("ReduceMean", "1,21,95,97", "2,3", 1), &reduced);
    compare_on_every_isa(reduction("ReduceSum", "3,5,9001", "1", 0), &reduced);
}

static void fill_with_tenths(size_t index, restride_tensor *tensor)
{
    (void)index;
    for (int64_t i = 0, count = shape_count(&tensor->shape); i < count; i++)
        ((float *)tensor->data)[i] = 0.1F;
}

static void long_sums_stay_accurate(void)
{
    const struct comparison tenths = {.fill_input = fill_with_tenths, .tolerance = 5e-6};
    compare_with_reference(reduction("ReduceSum", "2000000", "0", 0), &tenths);
    compare_with_reference(reduction("ReduceSum", "50000,40", "0", 0), &tenths);
}

static void no_axes_mean_all_or_none(void)
{
    compare_on_every_isa("input %x : float32[3,4,5]\n%y = ReduceMax(%x)\n%z = ReduceL2(%x) {noop_with_empty_axes=1}\n"
                         "output %y\noutput %z\n",
                         &reduced);
}

static void channel_ranges_pool_globally(void)
{
    compare_in_every_layout(
        model_on_channel_range("5,7", "const %axes : int64[2] = [2, 3]\n", "ReduceMean", ", %axes)"),
        &(struct comparison){.options.split = RESTRIDE_SPLIT_VIEW, .expected_kernel = "reduce"});
}

static void require_pointwise_steps(const struct plan *plan, void *count)
{
    REQUIRE(count_kernel_steps(plan, "pointwise") == *(size_t *)count);
    REQUIRE(count_steps(plan, "Split", true) + count_steps(plan, "Concat", true) + count_steps(plan, "Reorder", true) ==
            0);
}

static void towers_read_and_write_views_in_one_step_each(void)
{
    compare_on_every_isa(
        "input %x : float32[70,8,81]\nconst %lengths : int64[2] = [1, 7]\nconst %one : int64[1] = [1]\n"
        "const %gain : float32[81] = random(1)\ninput %shift : float32[70,1]\n"
        "%a, %b = Split(%x, %lengths) {axis=1}\n"
        "%a1 = ReduceSum(%a, %one) {keepdims=0}\n%a2 = Mul(%a1, %gain)\n%a3 = Relu(%a2)\n"
        "%b1 = ReduceMean(%b, %one) {keepdims=0}\n%b2 = Sub(%shift, %b1)\n%b3 = Mul(%b2, %gain)\n"
        "%y = Concat(%a3, %b3) {axis=1}\noutput %y\n",
        &(struct comparison){.inspect = require_pointwise_steps, .context = &(size_t){0}});
}

static void a_value_used_elsewhere_is_not_fused(void)
{
    const struct comparison apart = {.inspect = require_pointwise_steps, .context = &(size_t){1}};
    compare_on_every_isa("input %x : float32[9,20]\nconst %one : int64[1] = [1]\n%s = ReduceSum(%x, %one)\n"
                         "%y = Relu(%s)\noutput %y\noutput %s\n",
                         &apart);
    compare_on_every_isa("input %x : float32[9,20]\nconst %one : int64[1] = [1]\n%s = ReduceSum(%x, %one)\n"
                         "%y = Div(%x, %s)\noutput %y\n",
                         &apart);
    compare_on_every_isa("input %x : float32[9,20]\n%r = Relu(%x)\n%y = ArgMax(%r)\noutput %y\noutput %r\n", &apart);
}

static const char *search(const char *shape, const char *before, int axis, int variant)
{
    return model_text("input %%x : float32[%s]\nconst %%low : float32[] = [-1.25]\nconst %%high : float32[] = [1.5]\n"
                      "%s\n%%y = %s(%%c) {axis=%d, select_last_index=%d, keepdims=%d}\noutput %%y\n",
                      shape, before, variant & 1 ? "ArgMin" : "ArgMax", axis, variant >> 1, variant % 3 == 0);
}

static void searches_agree_on_ties_and_nan(void)
{
    static const char *const shapes[] = {"3,21,43", "2,3,1100", "35,40,1"};
    for (int variant = 0; variant < 4; variant++) {
        for (int axis = 0; axis < 3; axis++) {
            for (size_t i = 0; i < COUNT_OF(shapes); i++) {
                const char *text = search(shapes[i], "%c = Identity(%x)", axis, variant);
                compare_on_every_isa(text, &(struct comparison){.expected_kernel = "search", .integer_data = i != 1});
                compare_on_every_isa(text, &(struct comparison){.fill_input = sprinkle_special_values});
            }
        }
        compare_in_every_layout(search("2,35,5,9", "%c = Identity(%x)", 1, variant), &(struct comparison){0});
    }
}

static void the_chain_before_a_search_is_fused(void)
{
    static const char *const chains[] = {"%c = Clip(%x, %low, %high)", "%c = Clip(%x, %high, %low)",
                                         "%a = Sub(%x, %high)\n%c = Relu(%a)", "%a = Mul(%low, %x)\n%c = Floor(%a)"};
    const struct comparison fused = {
        .inspect = require_pointwise_steps, .context = &(size_t){0}, .fill_input = sprinkle_special_values};
    for (int variant = 0; variant < 4; variant++)
        for (size_t i = 0; i < COUNT_OF(chains); i++)
            for (int axis = 0; axis < 2; axis++)
                compare_on_every_isa(search("11,75", chains[i], axis, variant), &fused);
}

TEST_MAIN(TEST(every_set_of_axes), TEST(every_kind_lets_nan_through), TEST(few_results_are_shared_by_slices),
          TEST(long_sums_stay_accurate), TEST(no_axes_mean_all_or_none), TEST(channel_ranges_pool_globally),
          TEST(towers_read_and_write_views_in_one_step_each), TEST(a_value_used_elsewhere_is_not_fused),
          TEST(searches_agree_on_ties_and_nan), TEST(the_chain_before_a_search_is_fused))
