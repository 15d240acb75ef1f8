/* The plan and its notes as JSON, which docs/cli.md describes and the HTML page draws; and the same steps
 * as the events of a Chrome trace. */
#include "base/memory.h"
#include "ir/tensor/desc.h"
#include "ir/tensor/element.h"
#include "serialize/report/breakdown.h"
#include "serialize/report/json_writer.h"
#include "serialize/report/node_groups.h"
#include "serialize/report/writers.h"

#include <math.h>

static void open_named(struct json_writer *json, const char *key, const char *name)
{
    json_open_object(json, key);
    json_put_string(json, "name", name ? name : "");
}

static void open_list(struct json_writer *json, const char *key)
{
    json_break_line(json);
    json_open_array(json, key);
}

static void add_strings(struct json_writer *json, const char *key, const char *const *strings, size_t count)
{
    json_open_array(json, key);
    for (size_t i = 0; i < count; i++)
        json_put_string(json, NULL, strings[i]);
    json_close_array(json);
}

static void add_tensor(struct json_writer *json, const char *name, const struct plan *plan,
                       const struct plan_tensor *tensor)
{
    const restride_desc *desc = &tensor->desc;
    json_break_line(json);
    open_named(json, NULL, name);
    json_put_string(json, "type", type_name(desc->type));
    json_put_integers(json, "shape", desc->shape.dims, desc->shape.rank);
    json_put_integers(json, "strides", desc->strides, desc->shape.rank);
    json_put_size(json, "block", (size_t)desc->block);
    json_put_string(json, "layout", shown_layout(tensor->layout));
    json_put_size(json, "bytes", desc_bytes(desc));
    const size_t vertex = source_vertex(plan, tensor);
    if (tensor->producer != NO_STEP)
        json_put_size(json, "step", tensor->producer);
    else if (vertex != NO_VERTEX)
        json_put_size(json, "input", vertex);
    else
        json_put_boolean(json, "constant", true);
    json_close_object(json);
}

static void add_tensors(struct json_writer *json, const char *key, const struct plan *plan,
                        const struct plan_tensor *const *tensors, size_t count)
{
    open_list(json, key);
    for (size_t i = 0; i < count; i++)
        add_tensor(json, tensor_name(tensors[i]), plan, tensors[i]);
    json_close_array(json);
}

static void add_sources(struct json_writer *json, const struct plan_step *step)
{
    open_list(json, "chain");
    for (size_t i = 0; i < step->node_count; i++)
        json_put_string(json, NULL, node_op_name(step->nodes[i]));
    json_close_array(json);
    json_open_array(json, "source_nodes");
    for (size_t i = 0; i < step->node_count; i++) {
        for (size_t j = 0; j < step->nodes[i]->origins.count; j++) {
            const struct origin *origin = &step->nodes[i]->origins.items[j];
            open_named(json, NULL, origin->name);
            json_put_string(json, "op", origin->op);
            json_close_object(json);
        }
    }
    json_close_array(json);
}

static void add_step(struct json_writer *json, const char *key, const struct plan_report *report, size_t index)
{
    const struct plan_step *step = &report->plan->steps.items[index];
    json_break_line(json);
    open_named(json, key, step->name);
    json_put_string(json, "op", step->op);
    json_put_boolean(json, "executed", step->executed);
    json_put_string(json, "role", step_role(step));
    json_put_string(json, "layout", shown_layout(step->layout));
    json_put_string(json, "kernel", step->kernel);
    json_put_size(json, "bytes", step->bytes);
    json_put_number(json, "flops", step->flops);
    json_put_number(json, "cost_us", step->executed ? 1e-3 * step->cost : 0);
    const double seconds = report->step_seconds && step->executed ? report->step_seconds[index] : NAN;
    json_put_number(json, "time_us", 1e6 * seconds);
    json_put_number(json, "gflop_per_s", seconds > 0 ? 1e-9 * step->flops / seconds : NAN);
    json_put_number(json, "gb_per_s", seconds > 0 ? 1e-9 * (double)step->bytes / seconds : NAN);
    add_sources(json, step);
    add_tensors(json, "inputs", report->plan, step->inputs, step->input_count);
    add_tensors(json, "outputs", report->plan, step->outputs, step->output_count);
    json_close_object(json);
}

static void add_note(struct json_writer *json, const struct plan_note *note)
{
    json_break_line(json);
    json_open_object(json, NULL);
    json_put_size(json, "step", note->step);
    json_put_string(json, "tensor", tensor_name(note->tensor));
    json_put_boolean(json, "is_copy", note->is_copy);
    json_put_string(json, "choice", note->choice);
    json_put_string(json, "reason", note->reason);
    json_put_string(json, "forced_by", note->forced_by);
    json_put_size(json, "bytes", note->bytes);
    json_put_number(json, "cost_us", 1e-3 * note->cost);
    json_put_string(json, "alternative", note->alternative);
    json_put_number(json, "alternative_cost_us", 1e-3 * note->alternative_cost);
    json_put_string(json, "advice", note->advice);
    json_close_object(json);
}

static void add_summary(struct json_writer *json, const struct plan_report *report)
{
    const struct plan_totals totals = plan_totals(report);
    json_break_line(json);
    json_open_object(json, "summary");
    json_put_size(json, "executed_steps", totals.executed_steps);
    json_put_size(json, "reorders", totals.reorders.steps);
    json_put_size(json, "splits", totals.splits.steps);
    json_put_size(json, "concats", totals.concats.steps);
    json_put_size(json, "copied_bytes", totals.all_movements.copied_bytes);
    json_put_size(json, "spared_bytes", totals.all_movements.spared_bytes);
    json_put_size(json, "arena_bytes", report->plan->arena_bytes);
    json_put_number(json, "cost_us", 1e-3 * totals.cost);
    json_put_number(json, "copy_cost_us", 1e-3 * totals.all_movements.cost);
    json_put_number(json, "time_us", report->step_seconds ? 1e6 * totals.seconds : NAN);
    json_close_object(json);
}

static restride_status add_fallbacks(struct json_writer *json, const struct plan *plan, struct arena *arena)
{
    struct node_groups groups = {0};
    TRY(group_fallbacks(plan, arena, &groups));
    open_list(json, "fallbacks");
    for (size_t g = 0; g < groups.list.count; g++) {
        const struct node_group *group = groups.list.items[g];
        json_break_line(json);
        json_open_object(json, NULL);
        json_put_string(json, "op", group->op);
        json_put_string(json, "run_as", group->run_as);
        json_put_string(json, "type", group->remark);
        add_strings(json, "nodes", group->names.items, group->names.count);
        json_close_object(json);
    }
    json_close_array(json);
    return RESTRIDE_OK;
}

/* The version is raised only if a member goes or changes its meaning. */
static void open_heading(struct json_writer *json, const char *key, const char *format,
                         const struct plan_report *report)
{
    json_open_object(json, key);
    json_put_string(json, "format", format);
    json_put_size(json, "format_version", 1);
    json_put_string(json, "model", report->model_name ? report->model_name : "");
    json_put_string(json, "version", report->version);
    json_put_string(json, "cpu", report->device.name);
    json_put_string(json, "isa", report->device.isa);
    json_put_string(json, "machine", report->device.machine);
    json_put_size(json, "threads", report_threads(report));
    json_put_size(json, "streams", report_streams(report));
}

static void add_inputs(struct json_writer *json, const struct plan *plan)
{
    open_list(json, "inputs");
    for (size_t i = 0; i < plan->graph->inputs.count; i++)
        add_tensor(json, plan->graph->inputs.items[i]->name, plan, plan->inputs[i]);
    json_close_array(json);
}

static void add_outputs(struct json_writer *json, const struct plan *plan)
{
    open_list(json, "outputs");
    for (size_t i = 0; i < plan->graph->outputs.count; i++)
        add_tensor(json, plan->graph->outputs.items[i].name, plan, plan->outputs[i]);
    json_close_array(json);
}

static void add_groups(struct json_writer *json, const char *key, const struct step_groups *groups)
{
    open_list(json, key);
    for (size_t g = 0; g < groups->list.count; g++) {
        const struct step_group *group = groups->list.items[g];
        json_break_line(json);
        open_named(json, NULL, group->name);
        json_put_number(json, "time_us", 1e-3 * group->time);
        json_put_number(json, "limit_us", 1e-3 * group_limit(group));
        json_put_string(json, "limited_by", group_bound(group));
        json_open_array(json, "steps");
        for (size_t i = 0; i < group->steps.count; i++)
            json_put_size(json, NULL, group->steps.items[i]);
        json_close_array(json);
        json_close_object(json);
    }
    json_close_array(json);
}

static void add_roofline(struct json_writer *json, const struct breakdown *breakdown)
{
    const restride_device_traits *device = &breakdown->report->device;
    json_break_line(json);
    json_open_object(json, "roofline");
    json_put_number(json, "peak_gflop_per_s", device->threads / device->flop_cost);
    json_put_number(json, "l2_gb_per_s", device->threads / device->l2_byte_cost);
    json_put_number(json, "l3_gb_per_s", device->threads / device->l3_byte_cost);
    json_put_number(json, "memory_gb_per_s", device->threads / device->memory_byte_cost);
    json_open_array(json, "points");
    for (size_t s = 0; s < breakdown->report->plan->steps.count; s++) {
        if (breakdown->bounds[s].bytes == 0)
            continue;
        json_break_line(json);
        json_open_object(json, NULL);
        json_put_size(json, "step", s);
        json_put_number(json, "flops", breakdown->bounds[s].flops);
        json_put_number(json, "bytes", breakdown->bounds[s].bytes);
        json_put_number(json, "time_us", 1e-3 * step_time(breakdown->report, s));
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

static restride_status add_breakdown(struct json_writer *json, const struct plan_report *report, struct arena *arena)
{
    struct breakdown breakdown;
    TRY(break_down(report, arena, &breakdown));
    json_break_line(json);
    json_open_object(json, "breakdown");
    json_put_boolean(json, "measured", report->step_seconds != NULL);
    json_put_number(json, "time_us", 1e-3 * breakdown.whole.time);
    json_put_number(json, "limit_us", 1e-3 * group_limit(&breakdown.whole));
    add_groups(json, "blocks", &breakdown.blocks);
    add_groups(json, "kinds", &breakdown.kinds);
    add_roofline(json, &breakdown);
    json_close_object(json);
    return RESTRIDE_OK;
}

static void add_advice(struct json_writer *json, const struct plan_advice *advice)
{
    open_list(json, "actions");
    for (size_t i = 0; i < advice->actions.count; i++) {
        const struct plan_action *action = &advice->actions.items[i];
        json_break_line(json);
        json_open_object(json, NULL);
        json_put_string(json, "kind", action->kind);
        json_put_string(json, "title", action->title);
        json_put_string(json, "detail", action->detail);
        add_strings(json, "arguments", action->arguments.items, action->arguments.count);
        add_strings(json, "nodes", action->nodes.items, action->nodes.count);
        json_put_string(json, "per", action->is_per_start ? "start" : "inference");
        json_put_number(json, "saving_us", 1e-3 * action->saving);
        json_put_number(json, "baseline_us", 1e-3 * action->baseline);
        json_put_boolean(json, "measured", action->is_measured);
        json_close_object(json);
    }
    json_close_array(json);
    add_strings(json, "not_tried", advice->failures.items, advice->failures.count);
}

restride_status write_json_report(const struct plan_report *report, struct arena *arena, struct text *text)
{
    struct json_writer *json = &(struct json_writer){text};
    const struct plan *plan = report->plan;
    open_heading(json, NULL, "restride-plan", report);
    add_summary(json, report);
    TRY(add_breakdown(json, report, arena));
    if (report->advice)
        add_advice(json, report->advice);
    TRY(add_fallbacks(json, plan, arena));
    add_inputs(json, plan);
    add_outputs(json, plan);
    open_list(json, "steps");
    for (size_t i = 0; i < plan->steps.count; i++)
        add_step(json, NULL, report, i);
    json_close_array(json);
    open_list(json, "notes");
    for (size_t i = 0; i < report->note_count; i++)
        add_note(json, &report->notes[i]);
    json_close_array(json);
    json_close_object(json);
    return RESTRIDE_OK;
}

static void open_event(struct json_writer *json, const char *name, const char *phase)
{
    json_break_line(json);
    open_named(json, NULL, name);
    json_put_string(json, "ph", phase);
    json_put_size(json, "pid", 1);
    json_put_size(json, "tid", 1);
}

static restride_status add_process_name(struct json_writer *json, const struct plan_report *report)
{
    struct text origin = {0};
    char *name;
    append_origin(&origin, report, ESCAPE_PLAIN);
    TRY(text_finish(&origin, &name));
    open_event(json, "process_name", "M");
    open_named(json, "args", name);
    json_close_object(json);
    json_close_object(json);
    memory_free(name);
    return RESTRIDE_OK;
}

/* One inference, in which each step takes its mean time. A view is an instant. */
restride_status write_trace_report(const struct plan_report *report, struct arena *arena, struct text *text)
{
    (void)arena;
    struct json_writer *json = &(struct json_writer){text};
    json_open_object(json, NULL);
    json_put_string(json, "displayTimeUnit", "ns");
    json_break_line(json);
    open_heading(json, "otherData", "restride-trace", report);
    add_inputs(json, report->plan);
    json_close_object(json);
    open_list(json, "traceEvents");
    TRY(add_process_name(json, report));
    /* In whole nanoseconds, since a viewer drops events that overlap by a rounding error. */
    double start = 0;
    for (size_t i = 0; i < report->plan->steps.count; i++) {
        const struct plan_step *step = &report->plan->steps.items[i];
        const double length = step->executed ? round(1e9 * report->step_seconds[i]) : 0;
        open_event(json, step->name, step->executed ? "X" : "i");
        json_put_string(json, "cat", step->op);
        json_put_decimals(json, "ts", 1e-3 * start, 3);
        if (step->executed)
            json_put_decimals(json, "dur", 1e-3 * length, 3);
        else
            json_put_string(json, "s", "t");
        add_step(json, "args", report, i);
        json_close_object(json);
        start += length;
    }
    json_close_array(json);
    json_close_object(json);
    return RESTRIDE_OK;
}
