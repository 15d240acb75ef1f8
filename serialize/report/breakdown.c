#include "serialize/report/breakdown.h"

#include "serialize/report/facts.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

restride_status group_add_step(const struct breakdown *breakdown, struct step_group *group, size_t step)
{
    const struct step_bounds *bounds = &breakdown->bounds[step];
    const double time = step_time(breakdown->report, step);
    TRY_PUSH(group->steps, breakdown->arena, step);
    group->time += time;
    if (bounds->bytes == 0)
        return RESTRIDE_OK;
    group->bounded_time += time;
    /* A kernel that skips rows, keys or experts does less than was counted. */
    *(bounds->arithmetic > bounds->memory ? &group->arithmetic_limit : &group->memory_limit) +=
        fmin(time, fmax(bounds->arithmetic, bounds->memory));
    return RESTRIDE_OK;
}

restride_status groups_add_step(const struct breakdown *breakdown, struct step_groups *groups, const char *name,
                                size_t step)
{
    TRY_ALLOC(name);
    struct step_group *group = map_get(&groups->by_name, name);
    if (!group) {
        TRY_NEW(group, breakdown->arena, 1);
        group->name = name;
        TRY(map_put(&groups->by_name, breakdown->arena, name, group));
        TRY_PUSH(groups->list, breakdown->arena, group);
    }
    return group_add_step(breakdown, group, step);
}

double group_limit(const struct step_group *group)
{
    return group->bounded_time > group->time / 2
               ? group->arithmetic_limit + group->memory_limit + group->time - group->bounded_time
               : NAN;
}

const char *group_bound(const struct step_group *group)
{
    return isnan(group_limit(group)) ? NULL : group->arithmetic_limit > group->memory_limit ? "arithmetic" : "memory";
}

static bool is_convolution(const struct node *node)
{
    return node->op == OP_CONV || node->op == OP_QUANTIZED_CONV;
}

static const char *kind_of_convolution(struct arena *arena, const struct plan_step *step, const struct node *node)
{
    const char *type = node->op == OP_QUANTIZED_CONV ? ", 8-bit" : "";
    const restride_shape *weights = &node->inputs[1]->tensor.shape;
    size_t count = 0;
    for (size_t i = 0; i < step->node_count; i++)
        count += is_convolution(step->nodes[i]);
    if (count > 1)
        return arena_format(arena, "Conv, several fused%s", type);
    if (attr_int(node->attrs, "group") > 1)
        return arena_format(arena, "Conv, %s%s", weights->dims[1] == 1 ? "depthwise" : "grouped", type);
    if (weights->rank != 4 || weights->dims[2] < 0 || weights->dims[3] < 0)
        return arena_format(arena, "Conv%s", type);
    return arena_format(arena, "Conv %" PRId64 "x%" PRId64 "%s", weights->dims[2], weights->dims[3], type);
}

/* NULL if there is no memory. */
static const char *kind_of(struct arena *arena, const struct plan_step *step)
{
    if (step_is_movement(step))
        return "Copies";
    const struct node *node = principal_node(step);
    if (step_is_fallback(step))
        return arena_format(arena, "%s, on reference code", node_op_name(node));
    if (is_convolution(node))
        return kind_of_convolution(arena, step, node);
    switch (node->op) {
    case OP_QUANTIZED_MATMUL:
        return "MatMul, 8-bit";
    case OP_WEIGHT_ONLY_MATMUL:
        return "MatMul, quantised weights";
    case OP_QUANTIZE:
    case OP_DEQUANTIZE:
    case OP_DYNAMIC_QUANTIZE:
        return "Quantising and dequantising";
    case OP_QUANTIZED_ADD:
    case OP_LOOKUP:
        return "Elementwise, 8-bit";
    default:
        return op_has(node->op, TRAIT_ELEMENTWISE) ? "Elementwise" : node_op_name(node);
    }
}

static int slowest_first(const void *a, const void *b)
{
    const struct step_group *left = *(struct step_group *const *)a, *right = *(struct step_group *const *)b;
    if (left->time != right->time)
        return left->time > right->time ? -1 : 1;
    return left->steps.items[0] < right->steps.items[0] ? -1 : 1;
}

static void sort_groups(struct step_groups *groups)
{
    if (groups->list.count)
        qsort((void *)groups->list.items, groups->list.count, sizeof *groups->list.items, slowest_first);
}

restride_status break_down(const struct plan_report *report, struct arena *arena, struct breakdown *breakdown)
{
    *breakdown = (struct breakdown){report, arena, .whole.name = ""};
    TRY(find_step_bounds(report, arena, &breakdown->bounds));
    for (size_t s = 0; s < report->plan->steps.count; s++) {
        const struct plan_step *step = &report->plan->steps.items[s];
        if (!step->executed)
            continue;
        TRY(group_add_step(breakdown, &breakdown->whole, s));
        TRY(groups_add_step(breakdown, &breakdown->kinds, kind_of(arena, step), s));
    }
    TRY(find_blocks(breakdown));
    sort_groups(&breakdown->blocks);
    sort_groups(&breakdown->kinds);
    return RESTRIDE_OK;
}
