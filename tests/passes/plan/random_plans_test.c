/* Every legal plan gives the values of the reference, and so those of the plain planar plan. RANDOM_GRAPHS in the
 * environment sets the number of graphs, for a long run. */
#include "ir/tensor/desc.h"
#include "plugin_cpu/isa.h"
#include "tests/support/compare.h"
#include "tests/support/loaded_model.h"
#include "tests/support/random_graph.h"
#include "tests/support/suite.h"

#include <stdlib.h>
#include <string.h>

static uint64_t graph_count(void)
{
    const char *setting = getenv("RANDOM_GRAPHS");
    return setting ? strtoull(setting, NULL, 10) : 150;
}

static const char *some_isa(uint64_t seed)
{
    const enum isa isa = (enum isa)(seed % ISA_COUNT);
    return isa_is_available(isa) ? isa_name(isa) : NULL;
}

static void random_legal_plans_match_the_planar_plan(void)
{
    for (uint64_t seed = 1; seed <= graph_count(); seed++) {
        struct text text = random_graph(seed, 4 + (int)(seed % 14));
        struct comparison comparison = {
            .options = {.threads = 1, .layout = RESTRIDE_LAYOUT_PLANAR, .split = RESTRIDE_SPLIT_COPY},
            .weighs_rounding = true};
        compare_with_reference(text.chars, &comparison);
        for (uint64_t plan = 1; plan <= 3; plan++) {
            comparison.options = (restride_options){
                .threads = (int32_t)plan, .isa = some_isa(seed + plan), .strided_outputs = seed % 4 == plan};
            comparison.scramble = 4 * seed + plan;
            compare_with_reference(text.chars, &comparison);
        }
        text_free(&text);
    }
}

static restride_options some_options(uint64_t seed)
{
    return (restride_options){.threads = 1,
                              .layout = (restride_layout)(seed % (LAST_LAYOUT + 1)),
                              .split = (restride_split_mode)(seed % 3),
                              .strided_outputs = seed % 7 == 0};
}

static void every_copy_has_an_explanation(void)
{
    for (uint64_t seed = 1; seed <= graph_count() / 3; seed++) {
        struct text text = random_graph(seed << 16, 8);
        const restride_options options = some_options(seed);
        struct loaded_model loaded = load_text(text.chars, &options);
        struct arena arena = {0};
        struct plan_report report = {.plan = plan_of(&loaded)};
        REQUIRE_OK(planner_explain(loaded.model->variants->caches->planner, loaded.request->inputs, &arena, &report));
        size_t unexplained = 0;
        for (size_t s = 0; s < report.plan->steps.count; s++)
            if (strcmp(report.plan->steps.items[s].kernel, "copy") == 0)
                unexplained += report.plan->steps.items[s].bytes;
        for (size_t i = 0; i < report.note_count; i++)
            unexplained -= report.notes[i].is_copy ? report.notes[i].bytes : 0;
        REQUIRE_THAT(unexplained == 0, "%zu bytes are copied without a note\n%s", unexplained, text.chars);
        arena_free(&arena);
        unload(&loaded);
        text_free(&text);
    }
}

TEST_MAIN(TEST(random_legal_plans_match_the_planar_plan), TEST(every_copy_has_an_explanation))
