#include "runtime/stage_reasons.h"

#include "ir/body.h"
#include "ir/tensor/element.h"
#include "passes/stages/groups.h"
#include "serialize/report/escape.h"
#include "serialize/report/node_groups.h"

/* NULL if the node does not end a stage. */
static const char *reason_of(const struct grouping *grouping, const struct node *node)
{
    if (node->bodies[0])
        return "control flow";
    if (op_has(node->op, TRAIT_SIZED_BY_DATA))
        return "the data decides its output's size";
    if (node_is_interpreted(node))
        return "on a sequence or an optional";
    for (size_t i = 0; i < node->input_count; i++) {
        const struct node *source = node->inputs[i] ? node->inputs[i]->producer : NULL;
        if (source && op_shape_depends_on(node->op, i) && !grouping->placements[source->id].is_movable)
            return "a computed value decides its output's shape";
    }
    return NULL;
}

static restride_status append_nodes(const struct graph *graph, struct grouping *grouping, struct text *text)
{
    struct node_groups groups = {0};
    TRY(group_nodes(graph, false, grouping));
    FOR_EACH_NODE (node, graph) {
        const char *reason = reason_of(grouping, node);
        if (reason)
            TRY(node_groups_add(&groups, &grouping->arena, node, reason));
    }
    append_node_groups(text, &groups);
    return RESTRIDE_OK;
}

restride_status append_stage_reasons(const restride_model *model, struct text *text)
{
    const struct variant *variant = first_staged_variant(model);
    if (!variant)
        return RESTRIDE_OK;
    text_append(text, "The model runs in stages, which are planned as it runs, because of:\n");
    for (size_t i = 0; i < model->graph->inputs.count; i++) {
        if (!model->inputs[i].container)
            continue;
        text_append(text, "          input \"");
        append_escaped(text, model->inputs[i].name, ESCAPE_PLAIN);
        text_format(text, "\", which is %s\n", container_phrase(model->inputs[i].container));
    }
    struct grouping grouping = {0};
    const restride_status status = append_nodes(variant->graph, &grouping, text);
    arena_free(&grouping.arena);
    return status;
}
