/* The plan for Graphviz: layouts as colours, views dashed, and copies outlined in red. */
#include "ir/tensor/shape.h"
#include "serialize/report/writers.h"

static const char *const fills[] = {
    [RESTRIDE_LAYOUT_AUTO] = "#e5e7eb",          [RESTRIDE_LAYOUT_PLANAR] = "#dbeafe",
    [RESTRIDE_LAYOUT_CHANNELS_LAST] = "#d1fae5", [RESTRIDE_LAYOUT_BLOCKED8] = "#fef3c7",
    [RESTRIDE_LAYOUT_BLOCKED16] = "#ede9fe",
};

static void append_boundary(struct text *text, size_t vertex, const char *name, const struct plan_tensor *tensor)
{
    text_format(text, "  v%zu [shape=ellipse, fillcolor=\"%s\", label=\"", vertex, fills[tensor->layout]);
    append_escaped(text, name, ESCAPE_DOT);
    text_append(text, "\\n");
    append_tensor_type(text, tensor);
    text_append(text, "\"];\n");
}

static void append_edge(struct text *text, const struct plan *plan, const struct plan_tensor *tensor, size_t to)
{
    const size_t from = source_vertex(plan, tensor);
    if (from != NO_VERTEX)
        text_format(text, "  v%zu -> v%zu [label=\" %s\"];\n", from, to, shape_text(&tensor->desc.shape).chars);
}

static void append_reasons(struct text *text, const struct plan_note *notes, size_t count)
{
    enum { SHOWN_NOTES = 8 };
    for (size_t i = 0; i < count && i < SHOWN_NOTES; i++) {
        text_append(text, i ? "\\n" : ", tooltip=\"");
        append_escaped(text, notes[i].choice, ESCAPE_DOT);
        text_append(text, ": ");
        append_escaped(text, notes[i].reason, ESCAPE_DOT);
    }
    text_append(text, count ? "\"" : "");
}

static void append_step(struct text *text, const struct plan_report *report, size_t index, size_t *next_note)
{
    const struct plan_step *step = &report->plan->steps.items[index];
    const size_t vertex = step_vertex(report->plan, index), first_note = *next_note;
    text_format(text, "  v%zu [fillcolor=\"%s\", label=\"", vertex, fills[step->layout]);
    append_ops(text, step, ESCAPE_DOT);
    text_append(text, "\\n");
    append_escaped(text, step->name, ESCAPE_DOT);
    text_append(text, "\\n");
    append_escaped(text, step->kernel, ESCAPE_DOT);
    text_format(text, ", %s", shown_layout(step->layout));
    if (step->executed && report->step_seconds) {
        text_append(text, ", ");
        append_time(text, 1e9 * report->step_seconds[index]);
    }
    text_append(text, "\"");
    if (!step->executed)
        text_append(text, ", style=\"filled,rounded,dashed\"");
    if (step_is_copy(step))
        text_append(text, ", color=\"#dc2626\", penwidth=2.5");
    while (*next_note < report->note_count && report->notes[*next_note].step == index)
        ++*next_note;
    if (*next_note > first_note)
        append_reasons(text, &report->notes[first_note], *next_note - first_note);
    text_append(text, "];\n");
    for (size_t i = 0; i < step->input_count; i++)
        append_edge(text, report->plan, step->inputs[i], vertex);
}

restride_status write_dot_report(const struct plan_report *report, struct arena *arena, struct text *text)
{
    (void)arena;
    const struct plan *plan = report->plan;
    text_append(text, "digraph ");
    append_quoted(text, report->model_name, ESCAPE_DOT);
    text_append(text, " {\n  node [shape=box, style=\"filled,rounded\", fontname=\"sans-serif\", fontsize=11];\n"
                      "  edge [fontname=\"sans-serif\", fontsize=9];\n  label=\"");
    append_origin(text, report, ESCAPE_DOT);
    text_append(text, "\";\n");
    for (size_t i = 0; i < plan->graph->inputs.count; i++)
        append_boundary(text, i, plan->graph->inputs.items[i]->name, plan->inputs[i]);
    size_t next_note = 0;
    for (size_t i = 0; i < plan->steps.count; i++)
        append_step(text, report, i, &next_note);
    for (size_t i = 0; i < plan->graph->outputs.count; i++) {
        append_boundary(text, output_vertex(plan, i), plan->graph->outputs.items[i].name, plan->outputs[i]);
        append_edge(text, plan, plan->outputs[i], output_vertex(plan, i));
    }
    text_append(text, "}\n");
    return RESTRIDE_OK;
}
