#include "serialize/report/roofline.h"

#include "ir/tensor/desc.h"
#include "serialize/report/facts.h"

#include <math.h>

static double repeats_of(const struct plan_step *step)
{
    return step->repeats > 0 ? step->repeats : 1;
}

double step_time(const struct plan_report *report, size_t step)
{
    const struct plan_step *own = &report->plan->steps.items[step];
    if (!own->executed)
        return 0;
    if (report->step_seconds)
        return 1e9 * report->step_seconds[step];
    const double threads = fmin((double)own->most_items, report->device.threads);
    return threads > 1 ? own->cost / threads + report->device.step_cost : own->cost;
}

double total_time(const struct plan_report *report)
{
    double time = 0;
    for (size_t s = 0; s < report->plan->steps.count; s++)
        time += step_time(report, s);
    return time;
}

const struct node *principal_node(const struct plan_step *step)
{
    for (size_t i = 0; i < step->node_count; i++)
        if (op_has(step->nodes[i]->op, TRAIT_HAS_EPILOGUE))
            return step->nodes[i];
    for (size_t i = 0; i < step->node_count; i++)
        if (!op_has(step->nodes[i]->op, TRAIT_ELEMENTWISE))
            return step->nodes[i];
    return step->nodes[0];
}

static bool has_bounds(const struct plan_step *step)
{
    if (step->kind == STEP_KERNEL)
        return principal_node(step)->op != OP_TREE_ENSEMBLE;
    return step_is_copy(step);
}

/* A copy reads and writes its bytes, and a lookup reads no more of its table than it writes. */
static double activation_bytes(const struct plan_step *step)
{
    if (step_is_copy(step))
        return 2 * (double)step->bytes;
    const enum op op = principal_node(step)->op;
    if (op == OP_GATHER || op == OP_GATHER_ELEMENTS || op == OP_GATHER_ND)
        return 2 * (double)desc_bytes(&step->outputs[0]->desc) * repeats_of(step);
    return (double)step->bytes;
}

/* In the nearest cache that holds the working set. Each core has an L2 cache of its own. */
static double byte_cost(const restride_device_traits *device, double working_set)
{
    if (working_set <= (double)device->l2_bytes * device->threads)
        return device->l2_byte_cost;
    return working_set <= (double)device->l3_bytes ? device->l3_byte_cost : device->memory_byte_cost;
}

restride_status find_step_bounds(const struct plan_report *report, struct arena *arena, struct step_bounds **bounds)
{
    const restride_device_traits *device = &report->device;
    const struct plan *plan = report->plan;
    TRY_NEW(*bounds, arena, plan->steps.count + 1);
    const double all_weights = (double)plan_packed_bytes(plan);
    for (size_t s = 0; device->flop_cost > 0 && s < plan->steps.count; s++) {
        const struct plan_step *step = &plan->steps.items[s];
        if (!has_bounds(step))
            continue;
        const double repeats = repeats_of(step), activations = activation_bytes(step);
        const double weights = (double)step->packed_bytes * repeats;
        const double flops = step->peak_cost > 0 ? step->peak_cost * repeats / device->flop_cost : step->flops;
        const double memory =
            activations * byte_cost(device, activations / repeats) + weights * byte_cost(device, all_weights);
        (*bounds)[s] = (struct step_bounds){flops, activations + weights, flops * device->flop_cost / device->threads,
                                            memory / device->threads};
    }
    return RESTRIDE_OK;
}
