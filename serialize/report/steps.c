/* The plan as a table of its steps. */
#include "serialize/report/table.h"
#include "serialize/report/writers.h"

#include <string.h>

enum { SHOWN_OPERANDS = 4 };

static void append_input_source(struct text *rows, const struct plan *plan, size_t vertex)
{
    const size_t first_step = step_vertex(plan, 0);
    text_format(rows, vertex < first_step ? "in%zu" : "#%zu", vertex < first_step ? vertex : vertex - first_step);
}

/* Constants are left out. */
static void append_reads(struct text *rows, const struct plan *plan, const struct plan_step *step)
{
    size_t count = 0;
    for (size_t i = 0; i < step->input_count; i++) {
        const size_t vertex = source_vertex(plan, step->inputs[i]);
        if (vertex == NO_VERTEX || ++count > SHOWN_OPERANDS)
            continue;
        text_append(rows, count > 1 ? " " : "");
        append_input_source(rows, plan, vertex);
    }
    if (count > SHOWN_OPERANDS)
        text_format(rows, " +%zu", count - SHOWN_OPERANDS);
}

static bool is_own_source(const struct plan_step *step)
{
    return step->node_count == 1 && step->nodes[0]->origins.count == 1 &&
           strcmp(step->nodes[0]->origins.items[0].name, step->name) == 0;
}

static void append_step(struct text *rows, const struct plan_report *report, size_t index)
{
    const struct plan_step *step = &report->plan->steps.items[index];
    text_format(rows, "#%zu\t", index);
    append_ops(rows, step, ESCAPE_PLAIN);
    text_format(rows, "\t%s\t", step_role(step));
    append_escaped(rows, step->executed ? step->kernel : "-", ESCAPE_PLAIN);
    text_format(rows, "\t%s\t", shown_layout(step->layout));
    if (step->output_count)
        append_tensor_type(rows, step->outputs[0]);
    if (step->output_count > 1)
        text_format(rows, " +%zu", step->output_count - 1);
    text_append(rows, "\t");
    append_reads(rows, report->plan, step);
    text_append(rows, "\t");
    if (step->executed)
        append_time(rows, report->step_seconds ? 1e9 * report->step_seconds[index] : step->cost);
    text_append(rows, "\t");
    append_escaped(rows, step->name, ESCAPE_PLAIN);
    if (step->node_count && step->nodes[0]->origins.count && !is_own_source(step)) {
        text_append(rows, " (from ");
        append_sources(rows, step, ", ", ESCAPE_PLAIN);
        text_append(rows, ")");
    }
    text_append(rows, "\n");
}

static void append_boundary(struct text *rows, const char *side, size_t index, const char *name,
                            const struct plan *plan, const struct plan_tensor *tensor)
{
    text_format(rows, "%s%zu\t", side, index);
    append_escaped(rows, name, ESCAPE_PLAIN);
    text_append(rows, "\t");
    append_tensor_type(rows, tensor);
    if (tensor->producer != NO_STEP) {
        text_append(rows, "\tfrom ");
        append_input_source(rows, plan, source_vertex(plan, tensor));
    }
    text_append(rows, "\n");
}

restride_status write_steps_report(const struct plan_report *report, struct arena *arena, struct text *text)
{
    (void)arena;
    const struct plan *plan = report->plan;
    const struct plan_totals totals = plan_totals(report);
    append_heading(text, report);
    append_count(text, plan->steps.count, "step");
    text_format(text, ": %zu executed, of which %zu only copy. Arena: ", totals.executed_steps,
                totals.all_movements.executed);
    append_bytes(text, plan->arena_bytes);
    text_append(text, report->step_seconds ? ".\n\n" : ". Estimates are for one core.\n\n");

    struct text rows = {0};
    for (size_t i = 0; i < plan->graph->inputs.count; i++)
        append_boundary(&rows, "in", i, plan->graph->inputs.items[i]->name, plan, plan->inputs[i]);
    append_table(text, &rows, "llll");

    text_format(&rows, "\nstep\top\trole\tkernel\tlayout\toutput\treads\t%s\tname\n",
                report->step_seconds ? "time" : "estimate");
    for (size_t i = 0; i < plan->steps.count; i++)
        append_step(&rows, report, i);
    text_append(&rows, "\n");
    append_table(text, &rows, "lllllllrl");

    for (size_t i = 0; i < plan->graph->outputs.count; i++)
        append_boundary(&rows, "out", i, plan->graph->outputs.items[i].name, plan, plan->outputs[i]);
    append_table(text, &rows, "llll");
    return RESTRIDE_OK;
}
