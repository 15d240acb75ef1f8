#include "serialize/report/node_groups.h"

#include "ir/tensor/element.h"
#include "serialize/report/writers.h"

#include <string.h>

enum { SHOWN_NAMES = 5 };

static restride_status add_origin(struct node_groups *groups, struct arena *arena, const struct origin *origin,
                                  const char *run_as, const char *remark)
{
    const char *key = arena_format(arena, "%s\n%s\n%s", origin->op, run_as, remark);
    TRY_ALLOC(key);
    struct node_group *group = map_get(&groups->by_key, key);
    if (!group) {
        TRY_NEW(group, arena, 1);
        *group = (struct node_group){origin->op, run_as, remark};
        TRY(map_put(&groups->by_key, arena, key, group));
        TRY_PUSH(groups->list, arena, group);
    }
    if (map_get(&group->has_name, origin->name))
        return RESTRIDE_OK;
    TRY_PUSH(group->names, arena, origin->name);
    return map_put(&group->has_name, arena, origin->name, group);
}

restride_status node_groups_add(struct node_groups *groups, struct arena *arena, const struct node *node,
                                const char *remark)
{
    const char *run_as = node_op_name(node);
    if (!node->origins.count)
        return add_origin(groups, arena, &(struct origin){node->name, run_as}, run_as, remark);
    for (size_t i = 0; i < node->origins.count; i++)
        TRY(add_origin(groups, arena, &node->origins.items[i], run_as, remark));
    return RESTRIDE_OK;
}

restride_status node_groups_add_principal(struct node_groups *groups, struct arena *arena, const struct node *node,
                                          const char *remark)
{
    const struct origin origin = node_principal_origin(node);
    return add_origin(groups, arena, &origin, origin.op, remark);
}

void append_node_groups(struct text *text, const struct node_groups *groups)
{
    for (size_t g = 0; g < groups->list.count; g++) {
        const struct node_group *group = groups->list.items[g];
        text_format(text, "  %5zu x ", group->names.count);
        append_escaped(text, group->op, ESCAPE_PLAIN);
        if (strcmp(group->op, group->run_as) != 0)
            text_format(text, " (as %s)", group->run_as);
        text_format(text, ", %s:", group->remark);
        for (size_t i = 0; i < group->names.count && i < SHOWN_NAMES; i++) {
            text_append(text, i ? ", \"" : " \"");
            append_escaped(text, group->names.items[i], ESCAPE_PLAIN);
            text_append(text, "\"");
        }
        text_append(text, group->names.count > SHOWN_NAMES ? " and others\n" : "\n");
    }
}

/* That of the first input, unless it is only a condition or a shape. */
static restride_type type_worked_on(const struct plan_step *step)
{
    if (step->output_count && op_shape_depends_on(step->nodes[0]->op, 0))
        return step->outputs[0]->desc.type;
    for (size_t i = 0; i < step->input_count; i++)
        if (step->inputs[i]->desc.type != RESTRIDE_BOOL)
            return step->inputs[i]->desc.type;
    return step->input_count || !step->output_count ? RESTRIDE_BOOL : step->outputs[0]->desc.type;
}

restride_status group_fallbacks(const struct plan *plan, struct arena *arena, struct node_groups *groups)
{
    for (size_t s = 0; s < plan->steps.count; s++) {
        const struct plan_step *step = &plan->steps.items[s];
        if (step_is_fallback(step))
            TRY(node_groups_add(groups, arena, step->nodes[0], type_name(type_worked_on(step))));
    }
    return RESTRIDE_OK;
}

restride_status write_fallbacks(const struct plan_report *report, struct arena *arena, struct text *text)
{
    struct node_groups groups = {0};
    TRY(group_fallbacks(report->plan, arena, &groups));
    text_append(text, groups.list.count
                          ? "These nodes have no tuned kernel, and fall back to the slower reference implementation:\n"
                          : "No node falls back to the reference implementation.\n");
    append_node_groups(text, &groups);
    return RESTRIDE_OK;
}
