/* An If or Loop stops handing its bodies what has become constant, which they then share, and what they never read. */
#include "ir/body.h"
#include "ir/infer.h"
#include "passes/model/passes.h"

static size_t first_capture(const struct node *node)
{
    return node->op == OP_IF ? 1 : LOOP_FIRST_CARRIED_INPUT + (size_t)attr_int(node->attrs, "carried");
}

static struct value **body_input(const struct node *node, size_t body, size_t index)
{
    return &node->bodies[body]->inputs.items[node->op == OP_IF ? index - 1 : index];
}

/* Such a node may name a dim of an input that nothing else reads. */
static bool has_dims(const struct graph *body)
{
    FOR_EACH_NODE (node, body)
        if (node->op == OP_DIMS)
            return true;
    return false;
}

static restride_status pass_in(const struct node *node, size_t index, size_t body_count, bool *is_needed)
{
    *is_needed = false;
    for (size_t b = 0; b < body_count; b++) {
        struct value *inner = *body_input(node, b, index);
        if (node->inputs[index]->constant && value_is_used(inner)) {
            struct value *shared;
            TRY(graph_share_constant(node->bodies[b], node->inputs[index], &shared));
            graph_replace_uses(node->bodies[b], inner, shared);
        }
        *is_needed |= value_is_used(inner);
    }
    return RESTRIDE_OK;
}

static restride_status narrow(struct rewriter *rewriter, struct node *node)
{
    const size_t body_count = node->op == OP_IF ? 2 : node->op == OP_LOOP;
    if (!body_count || has_dims(node->bodies[0]) || has_dims(node->bodies[body_count - 1]))
        return RESTRIDE_OK;
    const size_t count = node->input_count;
    size_t kept = first_capture(node);
    for (size_t i = kept; i < count; i++) {
        bool is_needed;
        TRY(pass_in(node, i, body_count, &is_needed));
        for (size_t b = 0; b < body_count; b++) {
            (*body_input(node, b, i))->is_input = is_needed;
            *body_input(node, b, kept) = *body_input(node, b, i);
        }
        if (is_needed) {
            struct value *dropped = node->inputs[kept];
            TRY(node_set_input(rewriter->graph, node, kept++, node->inputs[i]));
            TRY(node_set_input(rewriter->graph, node, i, dropped));
        }
    }
    for (size_t i = count; i-- > kept;) {
        struct value *dropped = node->inputs[i];
        TRY(node_set_input(rewriter->graph, node, i, NULL));
        TRY(release_value(rewriter, dropped, NULL));
    }
    for (size_t b = 0; kept < count && b < body_count; b++) {
        node->bodies[b]->inputs.count -= count - kept;
        TRY(node_context(node, graph_infer(node->bodies[b])));
    }
    return RESTRIDE_OK;
}

restride_status narrow_captures(struct rewriter *rewriter)
{
    return rewrite_each_node(rewriter, narrow);
}
