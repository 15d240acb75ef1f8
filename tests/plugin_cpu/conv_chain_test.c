/* The nodes that a convolution's kernel takes in, before and after it. */
#include "tests/support/compare.h"
#include "tests/support/special_values.h"
#include "tests/support/suite.h"

#include <string.h>

struct expectation {
    const char *node;
    size_t chain_length; /* of the step that computes that node */
};

static void check_chain_length(const struct plan *plan, void *context)
{
    const struct expectation *expectation = context;
    size_t length = 0;
    for (size_t s = 0; s < plan->steps.count; s++)
        for (size_t n = 0; n < plan->steps.items[s].node_count; n++)
            if (strcmp(plan->steps.items[s].nodes[n]->name, expectation->node) == 0)
                length = plan->steps.items[s].node_count;
    REQUIRE_THAT(length == expectation->chain_length, "%s is in a chain of %zu, not %zu", expectation->node, length,
                 expectation->chain_length);
}

static void compare_fused(const char *text, const char *node, const char *kernel, size_t chain_length)
{
    const restride_node_override override = {node, RESTRIDE_LAYOUT_AUTO, kernel};
    compare_on_every_isa(text, &(struct comparison){.options = {.overrides = &override, .override_count = 1},
                                                    .expected_kernel = kernel,
                                                    .inspect = check_chain_length,
                                                    .context = &(struct expectation){node, chain_length}});
}

static void compare_alone(const char *text, const char *node)
{
    compare_with_reference(
        text, &(struct comparison){.inspect = check_chain_length, .context = &(struct expectation){node, 1}});
}

static const char *inverted_residual(const char *input, const char *window, const char *attrs, const char *tail)
{
    return model_text(
        "input %%x : float32[%s]; const %%w1 : float32[37,10,1,1] = random(1); const %%b1 : float32[37] = random(2)\n"
        "const %%w2 : float32[37,1,%s] = random(3); const %%b2 : float32[37] = random(4); const %%w3 : "
        "float32[10,37,1,1] = random(5)\n"
        "%%wide = Conv(%%x, %%w1, %%b1) {activation=Relu}; %%mixed = Conv(%%wide, %%w2, %%b2) {group=37, %s}\n%s",
        input, window, attrs, tail);
}

static void expand_depthwise_and_project_run_in_bands(void)
{
    const char *project = "%y = Conv(%mixed, %w3); output %y";
    compare_fused(inverted_residual("1,10,27,14", "3,3", "pads=[1,1,1,1], activation=Relu",
                                    "%y = Conv(%mixed, %w3, _, %x); output %y"),
                  "mixed", "conv+depthwise+1x1", 3);
    compare_fused(
        inverted_residual("2,10,13,30", "3,3", "pads=[0,1,1,0], strides=[2,2], activation=HardSwish", project), "mixed",
        "conv+depthwise+1x1", 3);
    compare_fused(inverted_residual("1,10,11,50", "2,2", "strides=[4,1], dilations=[2,1], pads=[5,0,6,0]", project),
                  "mixed", "conv+depthwise+1x1", 3);
    compare_fused(inverted_residual("1,10,12,20", "5,5", "pads=[2,2,2,2]", "output %mixed"), "mixed", "conv+depthwise",
                  2);
    compare_fused(
        inverted_residual("1,10,9,9", "3,3", "pads=[1,1,1,1]", "%y = Conv(%mixed, %w3); output %y; output %wide"),
        "mixed", "depthwise+1x1", 2);
}

static void count_tasks(const struct plan *plan, void *most)
{
    for (size_t s = 0; s < plan->steps.count; s++)
        if (plan->steps.items[s].task_count > *(size_t *)most)
            *(size_t *)most = plan->steps.items[s].task_count;
}

static void compare_node_by_node(const char *nodes, const char *kernel, size_t expected_tasks)
{
    const restride_node_override override = {"middle", RESTRIDE_LAYOUT_AUTO, kernel};
    size_t tasks = 0;
    compare_on_every_isa(
        model_text("input %%x : float32[2,70,3,90]; const %%w1 : float32[70,70,1,1] = random(1, 0.2)\n"
                   "const %%w2 : float32[70,1,5,5] = random(2); const %%b : float32[70] = random(3)\n%s",
                   nodes),
        &(struct comparison){.options = {.overrides = &override, .override_count = 1, .machine = "zen"},
                             .many_threads = 48,
                             .expected_kernel = kernel,
                             .inspect = count_tasks,
                             .context = &tasks});
    REQUIRE_THAT(tasks == expected_tasks, "%s has %zu tasks", kernel, tasks);
}

static void with_more_threads_than_rows_each_node_is_a_task(void)
{
    compare_node_by_node(
        "%a = Conv(%x, %w1, %b); %middle = Conv(%a, %w2, %b) {group=70, pads=[2,2,2,2], activation=HardSwish}\n"
        "%y = Conv(%middle, %w1, %b, %x); output %y",
        "conv+depthwise+1x1", 3);
    compare_node_by_node(
        "%a = Conv(%x, %w1); %middle = Conv(%a, %w2) {group=70, pads=[2,2,2,2], strides=[2,2]}; output %middle",
        "conv+depthwise", 2);
    compare_node_by_node("%middle = Conv(%x, %w2, %b) {group=70, pads=[2,2,2,2]}; %y = Conv(%middle, %w1); output %y",
                         "depthwise+1x1", 2);
    compare_node_by_node("const %w : float32[70,70,1,3] = random(4, 0.1); %a = Conv(%x, %w) {pads=[0,1,0,1]}\n"
                         "%middle = AveragePool(%a) {kernel_shape=[3,3], pads=[1,1,1,1]}; output %middle",
                         "conv+pool", 2);
}

static void bands_leave_alone_what_is_used_elsewhere(void)
{
    compare_alone(inverted_residual("1,10,40,40", "3,3", "pads=[1,1,1,1]",
                                    "%y = Conv(%mixed, %w3); output %y; output %wide; output %mixed"),
                  "mixed");
    compare_alone(inverted_residual("1,10,40,40", "3,3", "pads=[1,1,1,1]",
                                    "%y = Conv(%mixed, %w3) {strides=[2,2]}; output %y; output %wide"),
                  "mixed");
}

static const char *stem(const char *pool, const char *more)
{
    return model_text("input %%x : float32[2,3,37,30]; const %%w : float32[19,3,5,5] = random(1)\n"
                      "%%c = Conv(%%x, %%w) {strides=[2,2], pads=[2,2,2,2]}; %%y = %s; output %%y; %s",
                      pool, more);
}

static void pool_follows_its_convolution_in_bands(void)
{
    compare_fused(stem("MaxPool(%c) {kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]}", ""), "y", "conv+pool", 2);
    compare_fused(stem("MaxPool(%c) {kernel_shape=[3,2], dilations=[2,1], ceil_mode=1}", ""), "y", "conv+pool", 2);
    compare_fused(stem("AveragePool(%c) {kernel_shape=[2,2], strides=[3,2], ceil_mode=1}", ""), "y", "conv+pool", 2);
    compare_alone(stem("MaxPool(%c) {kernel_shape=[3,3], strides=[2,2]}", "output %c"), "y");
}

static const char *scaled_conv(const char *scale_shape, const char *window, const char *more)
{
    return model_text("input %%x : float32[2,21,6,21]; input %%scale : float32[%s]; const %%shift : float32[21,1,1] = "
                      "random(2); const %%w : float32[18,21,%s] = random(1)\n"
                      "%%scaled = Mul(%%scale, %%x); %%shifted = Add(%%scaled, %%shift); %%positive = Relu(%%shifted)\n"
                      "%%y = Conv(%%positive, %%w) {auto_pad=SAME_UPPER}; output %%y; %s",
                      scale_shape, window, more);
}

static void scale_shift_and_relu_happen_on_the_way_in(void)
{
    compare_fused(scaled_conv("2,21,1,1", "1,1", ""), "scaled", "conv_1x1", 4);
    /* The padding is zero, and not the shift. */
    compare_fused(scaled_conv("21,1,1", "3,3", ""), "scaled", "conv_direct", 4);
    compare_in_every_layout(scaled_conv("1,21,1,1", "1,1", ""), &(struct comparison){0});
}

static void a_scale_along_another_axis_is_no_prologue(void)
{
    const restride_node_override override = {"positive", RESTRIDE_LAYOUT_AUTO, "conv_1x1"};
    compare_with_reference(scaled_conv("21", "1,1", ""),
                           &(struct comparison){.options = {.overrides = &override, .override_count = 1},
                                                .inspect = check_chain_length,
                                                .context = &(struct expectation){"scaled", 1}});
    compare_alone(scaled_conv("21,1,1", "1,1", "output %positive"), "y");
}

static const char *gathered_conv(const char *more)
{
    return model_text(
        "input %%x : float32[2,40,5,5]; const %%w : float32[20,7,1,1] = random(1); %%all = Abs(%%x)\n"
        "%%some = Gather(%%all, [39, 0, 17, -2, 8, 8, 16]) {axis=1}; %%y = Conv(%%some, %%w); output %%y; %s",
        more);
}

static void gathered_channels_are_read_where_they_lie(void)
{
    compare_fused(gathered_conv(""), "some", "conv_1x1", 2);
    compare_in_every_layout(gathered_conv(""), &(struct comparison){0});
    compare_alone(gathered_conv("output %some"), "y");
}

static void a_nan_wins_a_fused_maximum(void)
{
    const restride_node_override override = {"y", RESTRIDE_LAYOUT_AUTO, "conv+pool"};
    compare_on_every_isa("input %x : float32[2,2,37,30]; const %w : float32[67,2,1,1] = random(1); %c = Conv(%x, %w)\n"
                         "%y = MaxPool(%c) {kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]}; output %y",
                         &(struct comparison){.options = {.overrides = &override, .override_count = 1},
                                              .fill_input = sprinkle_special_values,
                                              .expected_kernel = "conv+pool"});
}

TEST_MAIN(TEST(expand_depthwise_and_project_run_in_bands), TEST(with_more_threads_than_rows_each_node_is_a_task),
          TEST(bands_leave_alone_what_is_used_elsewhere), TEST(pool_follows_its_convolution_in_bands),
          TEST(scale_shift_and_relu_happen_on_the_way_in), TEST(a_scale_along_another_axis_is_no_prologue),
          TEST(gathered_channels_are_read_where_they_lie), TEST(a_nan_wins_a_fused_maximum))
