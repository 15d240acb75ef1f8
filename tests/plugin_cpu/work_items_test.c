/* Products are cut to suit the number of threads. A large machine must get an item for each of its cores. */
#include "plugin_cpu/kernels/parts.h"
#include "tests/support/compare.h"
#include "tests/support/loaded_model.h"
#include "tests/support/suite.h"

enum { CORES = 48 };

static void require_items_on(const char *text, const char *isa)
{
    struct loaded_model loaded =
        load_text(text, &(restride_options){.threads = CORES, .isa = isa, .layout = RESTRIDE_LAYOUT_CHANNELS_LAST});
    const struct plan *plan = plan_of(&loaded);
    size_t heavy_steps = 0;
    for (const struct plan_step *step = plan->steps.items; step < plan->steps.items + plan->steps.count; step++) {
        if (step->flops < 1e7)
            continue;
        const restride_scheduled_task *tasks = plan->tasks.items + step->first_task, *heaviest = tasks;
        for (size_t i = 1; i < step->task_count; i++)
            if (tasks[i].task.cost > heaviest->task.cost)
                heaviest = &tasks[i];
        const size_t items = heaviest->task.items;
        REQUIRE_THAT(items >= CORES, "%s (%s) has %zu items\n%s", step->name, step->kernel, items, text);
        heavy_steps++;
    }
    REQUIRE(heavy_steps > 0);
    unload(&loaded);
}

/* Wide vectors make wide tiles, and so fewer of them. */
static void require_an_item_for_each_core(const char *text)
{
    require_items_on(text, "auto");
    require_items_on(text, "portable16");
}

/* Each stage's first block, which changes the size and the channels, and one of its other blocks. */
static const char *bottlenecks(int size, int inputs, int width, int stride)
{
    return model_text("input %%x : float32[1,%2$d,%1$d,%1$d]; const %%in : float32[%3$d,%2$d,1,1] = fill(1); const "
                      "%%skip : float32[%4$d,%2$d,1,1] = fill(1)\n"
                      "const %%mix : float32[%3$d,%3$d,3,3] = fill(1); const %%out : float32[%4$d,%3$d,1,1] = fill(1); "
                      "const %%back : float32[%3$d,%4$d,1,1] = fill(1)\n"
                      "%%a = Conv(%%x, %%in); %%b = Conv(%%a, %%mix) {pads=[1,1,1,1], strides=[%5$d,%5$d]}; %%s = "
                      "Conv(%%x, %%skip) {strides=[%5$d,%5$d]}\n"
                      "%%c = Conv(%%b, %%out, _, %%s); %%d = Conv(%%c, %%back); %%e = Conv(%%d, %%mix) "
                      "{pads=[1,1,1,1]}; %%y = Conv(%%e, %%out, _, %%c); output %%y",
                      size, inputs, width, 4 * width, stride);
}

static void every_heavy_step_of_resnet50_has_48_items_at_batch_1(void)
{
    require_an_item_for_each_core("input %x : float32[1,3,224,224]; const %w : float32[64,3,7,7] = fill(1); %c = "
                                  "Conv(%x, %w) {strides=[2,2], pads=[3,3,3,3]}\n"
                                  "%y = MaxPool(%c) {kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]}; output %y");
    require_an_item_for_each_core(bottlenecks(56, 64, 64, 1));
    require_an_item_for_each_core(bottlenecks(56, 256, 128, 2));
    require_an_item_for_each_core(bottlenecks(28, 512, 256, 2));
    require_an_item_for_each_core(bottlenecks(14, 1024, 512, 2));
}

static void the_finest_cut_gives_the_same_values(void)
{
    compare_with_reference(
        "input %x : float32[1,32,30,30]; const %w : float32[48,32,3,3] = random(1, 0.1); const %d : float32[48,1,3,3] "
        "= random(2)\n"
        "const %p : float32[64,48,1,1] = random(3); const %s : float32[64,64,3,3] = random(4, 0.1)\n"
        "%a = Conv(%x, %w) {pads=[1,1,1,1]}; %b = Conv(%a, %d) {group=48, pads=[1,1,1,1]}; %c = Conv(%b, %p)\n"
        "%y = Conv(%c, %s) {strides=[2,2], pads=[1,1,1,1]}; output %y",
        &(struct comparison){.options = {.threads = CORES}});
}

static void require_staging_in_items(const struct plan *plan, void *context)
{
    (void)context;
    size_t staging_items = 0;
    for (const struct plan_step *step = plan->steps.items; step < plan->steps.items + plan->steps.count; step++)
        if (step->task_count == 2)
            staging_items = plan->tasks.items[step->first_task].task.items;
    REQUIRE(staging_items > 1);
}

static void the_input_of_a_1x1_convolution_is_staged_by_many_threads(void)
{
    compare_with_reference(
        "input %x : float32[1,500,7,7]; input %gate : float32[1,500,1,1]; const %w : float32[512,500,1,1] = random(1, "
        "0.1)\n"
        "%a = Mul(%x, %gate); %y = Conv(%a, %w); output %y",
        &(struct comparison){.options = {.threads = CORES, .layout = RESTRIDE_LAYOUT_CHANNELS_LAST, .machine = "zen"},
                             .inspect = require_staging_in_items});
}

static void a_long_pooling_has_several_items_for_each_of_100_cores(void)
{
    struct loaded_model loaded =
        load_text("input %x : float32[8,64,224,224]; %y = MaxPool(%x) {kernel_shape=[3,3]}; output %y", NULL);
    REQUIRE(plan_of(&loaded)->tasks.items[0].task.items >= 400);
    unload(&loaded);
}

static void parts_cover_their_axis_once_and_evenly(void)
{
    for (int64_t total = 1; total < 70; total++)
        for (int64_t grain = 1; grain < 20; grain += 3)
            for (int64_t count = 1; count < 12; count++) {
                const struct parts parts = parts_of(total, grain, count);
                int64_t end = 0;
                for (int64_t index = 0; index < parts.count; index++) {
                    const struct part part = part_at(&parts, index);
                    const int64_t size = part.end - part.first;
                    REQUIRE(part.first == end && part.first % grain == 0 && size > 0 && size <= largest_part(&parts));
                    REQUIRE(size >= largest_part(&parts) - grain || part.end == total);
                    end = part.end;
                }
                REQUIRE(end == total && parts.count <= count);
            }
}

TEST_MAIN(TEST(the_input_of_a_1x1_convolution_is_staged_by_many_threads),
          TEST(a_long_pooling_has_several_items_for_each_of_100_cores), TEST(parts_cover_their_axis_once_and_evenly),
          TEST(every_heavy_step_of_resnet50_has_48_items_at_batch_1), TEST(the_finest_cut_gives_the_same_values))
