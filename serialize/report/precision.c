/* What became of the nodes that may round to bfloat16. */
#include "serialize/report/node_groups.h"
#include "serialize/report/writers.h"

#include <string.h>

static const char *outcome_of(const struct plan_report *report, const struct plan_step *step)
{
    if (!report->device.multiplies_bfloat16)
        return "only the weights are rounded, since this instruction set has no products of bfloat16";
    if (!strstr(step->kernel, "bf16"))
        return "only the weights are rounded, since a float32 kernel is estimated to be faster";
    const bool comes_rounded = step->input_count && step->inputs[0]->desc.type == RESTRIDE_BFLOAT16;
    if (step->outputs[0]->desc.type == RESTRIDE_BFLOAT16)
        return comes_rounded ? "multiplies in bfloat16, and both takes and gives bfloat16"
                             : "multiplies in bfloat16, rounds its input as it reads it, and gives bfloat16";
    return comes_rounded ? "multiplies in bfloat16, and takes its input so"
                         : "multiplies in bfloat16, and rounds its input as it reads it";
}

restride_status write_precisions(const struct plan_report *report, struct arena *arena, struct text *text)
{
    const struct plan *plan = report->plan;
    struct node_groups groups = {0};
    for (const struct plan_step *step = plan->steps.items; step < plan->steps.items + plan->steps.count; step++)
        for (size_t i = 0; i < step->node_count; i++)
            if (step->nodes[i]->precision == RESTRIDE_PRECISION_BF16)
                TRY(node_groups_add_principal(&groups, arena, step->nodes[i], outcome_of(report, step)));
    if (groups.list.count)
        text_append(text, "These nodes have the precision bf16:\n");
    append_node_groups(text, &groups);
    return RESTRIDE_OK;
}
