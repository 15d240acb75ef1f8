/* The plan and its notes as JSON, which docs/cli.md describes and the HTML page draws; and the same steps
 * as the events of a Chrome trace. */
#include "ir/base/desc.h"
#include "ir/base/element.h"
#include "serialize/report/node_groups.h"
#include "serialize/report/writers.h"

#include <inttypes.h>
#include <math.h>

/* Every member but an object's first goes through one of these, which write the comma before it. */
static void add_string(struct text *text, const char *key, const char *string)
{
    text_format(text, ", \"%s\": ", key);
    if (string)
        append_quoted(text, string, ESCAPE_JSON);
    else
        text_append(text, "null");
}

static void add_number(struct text *text, const char *key, double number)
{
    text_format(text, isfinite(number) ? ", \"%s\": %.7g" : ", \"%s\": null", key, number);
}

static void add_size(struct text *text, const char *key, size_t size)
{
    text_format(text, ", \"%s\": %zu", key, size);
}

static void add_boolean(struct text *text, const char *key, bool truth)
{
    text_format(text, ", \"%s\": %s", key, truth ? "true" : "false");
}

static void add_integers(struct text *text, const char *key, const int64_t *integers, int count)
{
    text_format(text, ", \"%s\": [", key);
    for (int i = 0; i < count; i++)
        text_format(text, "%s%" PRId64, i ? ", " : "", integers[i]);
    text_append(text, "]");
}

static void open_named(struct text *text, const char *before, const char *name)
{
    text_format(text, "%s{\"name\": ", before);
    append_quoted(text, name, ESCAPE_JSON);
}

static const char *next_line(size_t index)
{
    return index ? ",\n  " : "\n  ";
}

static void append_tensor(struct text *text, const char *before, const char *name, const struct plan *plan,
                          const struct plan_tensor *tensor)
{
    const restride_desc *desc = &tensor->desc;
    open_named(text, before, name);
    add_string(text, "type", type_name(desc->type));
    add_integers(text, "shape", desc->shape.dims, desc->shape.rank);
    add_integers(text, "strides", desc->strides, desc->shape.rank);
    add_size(text, "block", (size_t)desc->block);
    add_string(text, "layout", shown_layout(tensor->layout));
    add_size(text, "bytes", desc_bytes(desc));
    const size_t vertex = source_vertex(plan, tensor);
    if (tensor->producer != NO_STEP)
        add_size(text, "step", tensor->producer);
    else if (vertex != NO_VERTEX)
        add_size(text, "input", vertex);
    else
        add_boolean(text, "constant", true);
    text_append(text, "}");
}

static void add_tensors(struct text *text, const char *key, const struct plan *plan,
                        const struct plan_tensor *const *tensors, size_t count)
{
    text_format(text, ",\n   \"%s\": [", key);
    for (size_t i = 0; i < count; i++)
        append_tensor(text, i ? ",\n    " : "\n    ", tensor_name(tensors[i]), plan, tensors[i]);
    text_append(text, "]");
}

static void add_sources(struct text *text, const struct plan_step *step)
{
    text_append(text, ",\n   \"chain\": [");
    for (size_t i = 0; i < step->node_count; i++) {
        text_append(text, i ? ", " : "");
        append_quoted(text, node_op_name(step->nodes[i]), ESCAPE_JSON);
    }
    text_append(text, "], \"source_nodes\": [");
    const char *before = "";
    for (size_t i = 0; i < step->node_count; i++) {
        for (size_t j = 0; j < step->nodes[i]->origins.count; j++) {
            const struct origin *origin = &step->nodes[i]->origins.items[j];
            open_named(text, before, origin->name);
            add_string(text, "op", origin->op);
            text_append(text, "}");
            before = ", ";
        }
    }
    text_append(text, "]");
}

static void append_step(struct text *text, const char *before, const struct plan_report *report, size_t index)
{
    const struct plan_step *step = &report->plan->steps.items[index];
    open_named(text, before, step->name);
    add_string(text, "op", step->op);
    add_boolean(text, "executed", step->executed);
    add_string(text, "role", step_role(step));
    add_string(text, "layout", shown_layout(step->layout));
    add_string(text, "kernel", step->kernel);
    add_size(text, "bytes", step->bytes);
    add_number(text, "flops", step->flops);
    add_number(text, "cost_us", step->executed ? 1e-3 * step->cost : 0);
    const double seconds = report->step_seconds && step->executed ? report->step_seconds[index] : NAN;
    add_number(text, "time_us", 1e6 * seconds);
    add_number(text, "gflop_per_s", seconds > 0 ? 1e-9 * step->flops / seconds : NAN);
    add_number(text, "gb_per_s", seconds > 0 ? 1e-9 * (double)step->bytes / seconds : NAN);
    add_sources(text, step);
    add_tensors(text, "inputs", report->plan, step->inputs, step->input_count);
    add_tensors(text, "outputs", report->plan, step->outputs, step->output_count);
    text_append(text, "}");
}

static void append_note(struct text *text, const char *before, const struct plan_note *note)
{
    text_format(text, "%s{\"step\": %zu", before, note->step);
    add_string(text, "tensor", tensor_name(note->tensor));
    add_boolean(text, "is_copy", note->is_copy);
    add_string(text, "choice", note->choice);
    add_string(text, "reason", note->reason);
    add_string(text, "forced_by", note->forced_by);
    add_size(text, "bytes", note->bytes);
    add_number(text, "cost_us", 1e-3 * note->cost);
    add_string(text, "alternative", note->alternative);
    add_number(text, "alternative_cost_us", 1e-3 * note->alternative_cost);
    add_string(text, "advice", note->advice);
    text_append(text, "}");
}

static void add_summary(struct text *text, const struct plan_report *report)
{
    const struct plan_totals totals = plan_totals(report);
    text_format(text, ",\n \"summary\": {\"executed_steps\": %zu", totals.executed_steps);
    add_size(text, "reorders", totals.reorders.steps);
    add_size(text, "splits", totals.splits.steps);
    add_size(text, "concats", totals.concats.steps);
    add_size(text, "copied_bytes", totals.all_movements.copied_bytes);
    add_size(text, "spared_bytes", totals.all_movements.spared_bytes);
    add_size(text, "arena_bytes", report->plan->arena_bytes);
    add_number(text, "cost_us", 1e-3 * totals.cost);
    add_number(text, "copy_cost_us", 1e-3 * totals.all_movements.cost);
    add_number(text, "time_us", report->step_seconds ? 1e6 * totals.seconds : NAN);
    text_append(text, "}");
}

static restride_status add_fallbacks(struct text *text, const struct plan *plan, struct arena *arena)
{
    struct node_groups groups = {0};
    TRY(group_fallbacks(plan, arena, &groups));
    text_append(text, ",\n \"fallbacks\": [");
    for (size_t g = 0; g < groups.list.count; g++) {
        const struct node_group *group = groups.list.items[g];
        text_format(text, "%s{\"op\": ", next_line(g));
        append_quoted(text, group->op, ESCAPE_JSON);
        add_string(text, "run_as", group->run_as);
        add_string(text, "type", group->remark);
        text_append(text, ", \"nodes\": [");
        for (size_t i = 0; i < group->names.count; i++) {
            text_append(text, i ? ", " : "");
            append_quoted(text, group->names.items[i], ESCAPE_JSON);
        }
        text_append(text, "]}");
    }
    text_append(text, "]");
    return RESTRIDE_OK;
}

/* The version is raised only if a member goes or changes its meaning. */
static void open_heading(struct text *text, const char *format, const struct plan_report *report)
{
    text_format(text, "{\"format\": \"%s\", \"format_version\": 1, \"model\": ", format);
    append_quoted(text, report->model_name, ESCAPE_JSON);
    add_string(text, "version", report->version);
    add_string(text, "cpu", report->device.name);
    add_string(text, "isa", report->device.isa);
    add_size(text, "threads", report_threads(report));
    add_size(text, "streams", report_streams(report));
}

static void add_inputs(struct text *text, const struct plan *plan)
{
    text_append(text, ",\n \"inputs\": [");
    for (size_t i = 0; i < plan->graph->inputs.count; i++)
        append_tensor(text, next_line(i), plan->graph->inputs.items[i]->name, plan, plan->inputs[i]);
    text_append(text, "]");
}

restride_status write_json_report(const struct plan_report *report, struct arena *arena, struct text *text)
{
    const struct plan *plan = report->plan;
    open_heading(text, "restride-plan", report);
    add_summary(text, report);
    TRY(add_fallbacks(text, plan, arena));
    add_inputs(text, plan);
    text_append(text, ",\n \"outputs\": [");
    for (size_t i = 0; i < plan->graph->outputs.count; i++)
        append_tensor(text, next_line(i), plan->graph->outputs.items[i].name, plan, plan->outputs[i]);
    text_append(text, "],\n \"steps\": [");
    for (size_t i = 0; i < plan->steps.count; i++)
        append_step(text, next_line(i), report, i);
    text_append(text, "],\n \"notes\": [");
    for (size_t i = 0; i < report->note_count; i++)
        append_note(text, next_line(i), &report->notes[i]);
    text_append(text, "]}\n");
    return RESTRIDE_OK;
}

/* One inference, in which each step takes its mean time. A view is an instant. */
restride_status write_trace_report(const struct plan_report *report, struct arena *arena, struct text *text)
{
    (void)arena;
    text_append(text, "{\"displayTimeUnit\": \"ns\",\n \"otherData\": ");
    open_heading(text, "restride-trace", report);
    add_inputs(text, report->plan);
    text_append(text, "},\n \"traceEvents\": [\n  {\"name\": \"process_name\", \"ph\": \"M\", \"pid\": 1, \"tid\": 1, "
                      "\"args\": {\"name\": \"");
    append_origin(text, report, ESCAPE_JSON);
    text_append(text, "\"}}");
    /* In whole nanoseconds, since a viewer drops events that overlap by a rounding error. */
    double start = 0;
    for (size_t i = 0; i < report->plan->steps.count; i++) {
        const struct plan_step *step = &report->plan->steps.items[i];
        const double length = step->executed ? round(1e9 * report->step_seconds[i]) : 0;
        open_named(text, ",\n  ", step->name);
        add_string(text, "cat", step->op);
        text_format(text, ", \"pid\": 1, \"tid\": 1, \"ts\": %.3f", 1e-3 * start);
        text_format(text, step->executed ? ", \"ph\": \"X\", \"dur\": %.3f" : ", \"ph\": \"i\", \"s\": \"t\"",
                    1e-3 * length);
        append_step(text, ",\n   \"args\": ", report, i);
        text_append(text, "}");
        start += length;
    }
    text_append(text, "]}\n");
    return RESTRIDE_OK;
}
