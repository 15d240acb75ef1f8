/* What skip_padding would save. */
#include "serialize/report/writers.h"

restride_status write_padding_advice(const struct plan_report *report, struct arena *arena, struct text *text)
{
    (void)arena;
    const struct plan *plan = report->plan;
    double total = 0, skippable = 0;
    for (const struct plan_step *step = plan->steps.items; step < plan->steps.items + plan->steps.count; step++) {
        total += step->cost;
        skippable += step->node_count && step->nodes[0]->could_skip_padding ? step->cost : 0;
    }
    if (skippable > 0)
        text_format(
            text,
            "Padded positions are computed, since an output shows them. With --skip-padding (skip_padding=True) "
            "they are zeros,\nand a batch that is half padding takes an estimated %d%% less time.\n",
            (int)(50 * skippable / total + 0.5));
    return RESTRIDE_OK;
}
