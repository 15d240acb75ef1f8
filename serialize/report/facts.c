#include "serialize/report/facts.h"

#include "ir/tensor/desc.h"
#include "ir/tensor/element.h"
#include "ir/tensor/shape.h"

#include <inttypes.h>
#include <math.h>

const char *shown_layout(restride_layout layout)
{
    return layout == RESTRIDE_LAYOUT_AUTO ? "strided" : layout_name(layout);
}

bool step_is_movement(const struct plan_step *step)
{
    return step->kind == STEP_REORDER || step->kind == STEP_SPLIT || step->kind == STEP_CONCAT;
}

bool step_is_copy(const struct plan_step *step)
{
    return step->executed && step_is_movement(step);
}

bool step_is_fallback(const struct plan_step *step)
{
    if (step->kind != STEP_REFERENCE || !step->executed)
        return false;
    return !step->input_count || shape_count(&step->inputs[0]->desc.shape) > 0;
}

const char *step_role(const struct plan_step *step)
{
    return !step->executed ? "view" : step_is_copy(step) ? "copy" : "compute";
}

const char *tensor_name(const struct plan_tensor *tensor)
{
    return tensor && tensor->value && tensor->value->name ? tensor->value->name : "";
}

size_t step_vertex(const struct plan *plan, size_t step)
{
    return plan->graph->inputs.count + step;
}

size_t output_vertex(const struct plan *plan, size_t output)
{
    return step_vertex(plan, plan->steps.count) + output;
}

size_t source_vertex(const struct plan *plan, const struct plan_tensor *tensor)
{
    if (tensor->producer != NO_STEP)
        return step_vertex(plan, tensor->producer);
    const bool is_input =
        tensor->buffer < plan->buffers.count && plan->buffers.items[tensor->buffer].kind == BUFFER_INPUT;
    return is_input ? plan->buffers.items[tensor->buffer].index : NO_VERTEX;
}

static struct movement_totals *totals_of_kind(struct plan_totals *totals, const struct plan_step *step)
{
    return step->kind == STEP_REORDER ? &totals->reorders
           : step->kind == STEP_SPLIT ? &totals->splits
                                      : &totals->concats;
}

static void add_movement(struct movement_totals *totals, const struct plan_step *step)
{
    totals->steps++;
    if (!step->executed)
        return;
    totals->executed++;
    totals->copied_bytes += step->bytes;
    totals->cost += step->cost;
}

struct plan_totals plan_totals(const struct plan_report *report)
{
    struct plan_totals totals = {0};
    const struct plan_step *steps = report->plan->steps.items;
    for (size_t i = 0; i < report->plan->steps.count; i++) {
        if (steps[i].executed) {
            totals.executed_steps++;
            totals.cost += steps[i].cost;
            totals.seconds += report->step_seconds ? report->step_seconds[i] : 0;
        }
        if (step_is_movement(&steps[i])) {
            add_movement(totals_of_kind(&totals, &steps[i]), &steps[i]);
            add_movement(&totals.all_movements, &steps[i]);
        }
    }
    for (size_t i = 0; i < report->note_count; i++) {
        const struct plan_note *note = &report->notes[i];
        if (!note->is_copy && step_is_movement(&steps[note->step])) {
            totals_of_kind(&totals, &steps[note->step])->spared_bytes += note->bytes;
            totals.all_movements.spared_bytes += note->bytes;
        }
    }
    return totals;
}

size_t plan_packed_bytes(const struct plan *plan)
{
    size_t bytes = 0;
    for (size_t s = 0; s < plan->steps.count; s++)
        bytes += plan->steps.items[s].packed_bytes;
    return bytes;
}

size_t report_streams(const struct plan_report *report)
{
    return report->device.streams > 1 ? (size_t)report->device.streams : 1;
}

size_t report_threads(const struct plan_report *report)
{
    return (size_t)(report->device.streams > 1 ? report->device.total_threads : report->device.threads);
}

double percentage(double part, double whole)
{
    return whole > 0 ? 100 * part / whole : 0;
}

/* Three digits, in the unit that suits. Each unit is a thousand of the one before. */
static void append_scaled(struct text *text, double amount, const char *const *units, size_t unit_count)
{
    size_t unit = 0;
    for (; fabs(amount) >= 999.5 && unit + 1 < unit_count; unit++)
        amount /= 1000;
    const int decimals = unit == 0 || fabs(amount) >= 99.95 ? 0 : fabs(amount) >= 9.995 ? 1 : 2;
    text_format(text, "%.*f %s", decimals, amount, units[unit]);
}

void append_bytes(struct text *text, size_t bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB"};
    append_scaled(text, (double)bytes, units, COUNT_OF(units));
}

void append_time(struct text *text, double nanoseconds)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    append_scaled(text, nanoseconds, units, COUNT_OF(units));
}

void append_count(struct text *text, size_t count, const char *noun)
{
    text_format(text, "%zu %s%s", count, noun, count == 1 ? "" : "s");
}

void append_tensor_type(struct text *text, const struct plan_tensor *tensor)
{
    const restride_desc *desc = &tensor->desc;
    text_format(text, "%s%s", type_name(desc->type), shape_text(&desc->shape).chars);
    if (tensor->layout != RESTRIDE_LAYOUT_AUTO) {
        const restride_desc dense = desc_dense(desc->type, &desc->shape, tensor->layout);
        if (desc_equal(desc, &dense))
            return;
    }
    for (int axis = 0; axis < desc->shape.rank; axis++)
        text_format(text, "%s%" PRId64, axis ? "," : " strides ", desc->strides[axis]);
}

void append_ops(struct text *text, const struct plan_step *step, enum escaping escaping)
{
    enum { SHOWN_OPS = 4 };
    append_escaped(text, step->op, escaping);
    for (size_t i = 1; i < step->node_count && i <= SHOWN_OPS; i++) {
        text_append(text, "+");
        append_escaped(text, i < SHOWN_OPS ? node_op_name(step->nodes[i]) : "...", escaping);
    }
}

void append_sources(struct text *text, const struct plan_step *step, const char *separator, enum escaping escaping)
{
    const char *before = "";
    for (size_t i = 0; i < step->node_count; i++) {
        for (size_t j = 0; j < step->nodes[i]->origins.count; j++) {
            text_append(text, before);
            append_escaped(text, step->nodes[i]->origins.items[j].name, escaping);
            before = separator;
        }
    }
}

void append_origin(struct text *text, const struct plan_report *report, enum escaping escaping)
{
    append_escaped(text, report->model_name, escaping);
    text_append(text, " on ");
    append_escaped(text, report->device.name, escaping);
    text_append(text, " (");
    append_escaped(text, report->device.isa, escaping);
    text_append(text, ", ");
    append_count(text, report_threads(report), "thread");
    if (report_streams(report) > 1)
        text_format(text, " in %zu streams", report_streams(report));
    text_append(text, "), priced as ");
    append_escaped(text, report->device.machine, escaping);
    text_append(text, ", restride ");
    append_escaped(text, report->version, escaping);
}

void append_heading(struct text *text, const struct plan_report *report)
{
    append_origin(text, report, ESCAPE_PLAIN);
    text_append(text, "\n");
}
