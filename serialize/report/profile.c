/* The measured time of each step, and of each kernel. */
#include "base/map.h"
#include "ir/tensor/shape.h"
#include "serialize/report/table.h"
#include "serialize/report/writers.h"

#include <stdlib.h>

struct work {
    const char *kernel;
    size_t steps;
    double seconds, flops, bytes;
};

static void append_work(struct text *rows, const struct work *work, double total_seconds)
{
    append_time(rows, 1e9 * work->seconds);
    text_format(rows, "\t%.1f%%\t", percentage(work->seconds, total_seconds));
    if (work->flops > 0 && work->seconds > 0)
        text_format(rows, "%.1f", 1e-9 * work->flops / work->seconds);
    text_append(rows, "\t");
    if (work->bytes > 0 && work->seconds > 0)
        text_format(rows, "%.1f", 1e-9 * work->bytes / work->seconds);
}

static void add_step(struct work *work, const struct plan_report *report, size_t index)
{
    const struct plan_step *step = &report->plan->steps.items[index];
    work->kernel = step->kernel;
    work->steps++;
    work->seconds += report->step_seconds[index];
    work->flops += step->flops;
    work->bytes += (double)step->bytes;
}

/* A bit for each layout. Constants are left out, since kernels keep them in a packing of their own. */
static unsigned layouts_of(const struct plan *plan, const struct plan_tensor *const *tensors, size_t count)
{
    unsigned layouts = 0;
    for (size_t i = 0; i < count; i++)
        layouts |= source_vertex(plan, tensors[i]) == NO_VERTEX ? 0 : 1U << tensors[i]->layout;
    return layouts;
}

static void append_layouts(struct text *rows, unsigned layouts)
{
    for (restride_layout layout = 0; layouts; layout++, layouts >>= 1)
        if (layouts & 1)
            text_format(rows, "%s%s", shown_layout(layout), layouts > 1 ? "," : "");
}

/* "planar>blocked8" from the inputs to the outputs, or only "planar" if both have the same. */
static void append_step_layouts(struct text *rows, const struct plan *plan, const struct plan_step *step)
{
    const unsigned read = layouts_of(plan, step->inputs, step->input_count);
    const unsigned written = layouts_of(plan, step->outputs, step->output_count);
    append_layouts(rows, read);
    if (written && written != read) {
        text_append(rows, read ? ">" : "");
        append_layouts(rows, written);
    }
}

static void append_steps(struct text *text, const struct plan_report *report, double total_seconds)
{
    struct text rows = {0};
    text_append(&rows, "step\top\tkernel\tlayouts\ttime\tshare\tGFLOP/s\tGB/s\toutput\tsource nodes\n");
    for (size_t i = 0; i < report->plan->steps.count; i++) {
        const struct plan_step *step = &report->plan->steps.items[i];
        text_format(&rows, "#%zu\t", i);
        append_ops(&rows, step, ESCAPE_PLAIN);
        text_append(&rows, "\t");
        append_escaped(&rows, step->kernel, ESCAPE_PLAIN);
        text_append(&rows, "\t");
        append_step_layouts(&rows, report->plan, step);
        text_append(&rows, "\t");
        struct work work = {0};
        add_step(&work, report, i);
        if (step->executed)
            append_work(&rows, &work, total_seconds);
        else
            text_append(&rows, "not run\t\t\t");
        text_append(&rows, "\t");
        if (step->output_count)
            text_append(&rows, shape_text(&step->outputs[0]->desc.shape).chars);
        text_append(&rows, "\t");
        if (step->node_count && step->nodes[0]->origins.count)
            append_sources(&rows, step, ", ", ESCAPE_PLAIN);
        else
            append_escaped(&rows, step->name, ESCAPE_PLAIN);
        text_append(&rows, "\n");
    }
    append_table(text, &rows, "llllrrrrll");
}

static int slowest_first(const void *a, const void *b)
{
    const double left = ((const struct work *)a)->seconds, right = ((const struct work *)b)->seconds;
    return (left < right) - (left > right);
}

static restride_status append_kernels(struct text *text, const struct plan_report *report, struct arena *arena,
                                      double total_seconds)
{
    struct work *kernels;
    TRY_NEW(kernels, arena, report->plan->steps.count + 1);
    size_t count = 0;
    struct map by_name = {0};
    for (size_t i = 0; i < report->plan->steps.count; i++) {
        const struct plan_step *step = &report->plan->steps.items[i];
        if (!step->executed)
            continue;
        struct work *work = map_get(&by_name, step->kernel);
        if (!work) {
            work = &kernels[count++];
            TRY(map_put(&by_name, arena, step->kernel, work));
        }
        add_step(work, report, i);
    }
    qsort(kernels, count, sizeof *kernels, slowest_first);

    struct text rows = {0};
    text_append(&rows, "\nkernel\tsteps\ttime\tshare\tGFLOP/s\tGB/s\n");
    for (size_t i = 0; i < count; i++) {
        append_escaped(&rows, kernels[i].kernel, ESCAPE_PLAIN);
        text_format(&rows, "\t%zu\t", kernels[i].steps);
        append_work(&rows, &kernels[i], total_seconds);
        text_append(&rows, "\n");
    }
    append_table(text, &rows, "lrrrrr");
    return RESTRIDE_OK;
}

restride_status write_profile_report(const struct plan_report *report, struct arena *arena, struct text *text)
{
    const struct plan_totals totals = plan_totals(report);
    append_heading(text, report);
    append_steps(text, report, totals.seconds);
    TRY(append_kernels(text, report, arena, totals.seconds));
    text_append(text, "\nTotal: ");
    append_time(text, 1e9 * totals.seconds);
    text_append(text, " in ");
    append_count(text, totals.executed_steps, "executed step");
    text_append(text, ", each timed alone.\n");
    return RESTRIDE_OK;
}
