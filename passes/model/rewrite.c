#include "passes/model/rewrite.h"

#include "ir/tensor/element.h"
#include "ir/tensor/shape.h"

restride_status rewrite_each_node(struct rewriter *rewriter,
                                  restride_status (*rewrite)(struct rewriter *rewriter, struct node *node))
{
    FOR_EACH_NODE (node, rewriter->graph)
        TRY(rewrite(rewriter, node));
    return RESTRIDE_OK;
}

static bool is_dead(const struct node *node)
{
    /* From both ends: rewrites give up outputs from the start, and a dying consumer from the end. */
    for (size_t i = 0; 2 * i < node->output_count; i++)
        if (value_is_used(node->outputs[i]) || value_is_used(node->outputs[node->output_count - 1 - i]))
            return false;
    return !node->is_removed;
}

static restride_status note_if_unused(struct rewriter *rewriter, struct value *value)
{
    if (!value || value_is_used(value))
        return RESTRIDE_OK;
    value_discard(value);
    if (value->producer && is_dead(value->producer))
        TRY_PUSH(rewriter->dead, &rewriter->scratch, value->producer);
    return RESTRIDE_OK;
}

restride_status release_value(struct rewriter *rewriter, struct value *value, struct node *heir)
{
    rewriter->dead.count = 0;
    TRY(note_if_unused(rewriter, value));
    for (size_t i = 0; i < rewriter->dead.count; i++) {
        struct node *node = rewriter->dead.items[i];
        while (node->input_count) {
            struct value *input = node->inputs[node->input_count - 1];
            TRY(node_set_input(rewriter->graph, node, node->input_count - 1, NULL));
            TRY(note_if_unused(rewriter, input));
        }
        graph_remove_node(rewriter->graph, node);
    }
    /* Backwards is about the model's order. */
    for (size_t i = rewriter->dead.count; heir && i-- > 0;)
        TRY(node_add_origins(rewriter->graph, heir, rewriter->dead.items[i]));
    return RESTRIDE_OK;
}

restride_status replace_value(struct rewriter *rewriter, struct value *old, struct value *replacement)
{
    graph_replace_uses(rewriter->graph, old, replacement);
    return release_value(rewriter, old, replacement->producer);
}

restride_status replace_input(struct rewriter *rewriter, struct node *node, size_t index, struct value *value)
{
    struct value *old = node_input(node, index);
    TRY(node_set_input(rewriter->graph, node, index, value));
    return release_value(rewriter, old, node);
}

restride_status insert_op(struct rewriter *rewriter, struct node *place, struct node_spec spec, struct value **output)
{
    spec.like = place;
    spec.before = place;
    return graph_add_op(rewriter->graph, &spec, output);
}

restride_status insert_binary(struct rewriter *rewriter, struct node *place, enum op op, struct value *a,
                              struct value *b, struct value **output)
{
    return insert_op(rewriter, place, (struct node_spec){.op = op, SPEC_INPUTS(a, b)}, output);
}

restride_status insert_cast(struct rewriter *rewriter, struct node *place, restride_type type, struct value **value)
{
    if (!*value || (*value)->tensor.type == type)
        return RESTRIDE_OK;
    const struct node_spec cast = {.op = OP_CAST, SPEC_INPUTS(*value), SPEC_ATTRS(INT_ATTR("to", type))};
    return insert_op(rewriter, place, cast, value);
}

restride_status replace_node(struct rewriter *rewriter, struct node *node, struct node_spec spec)
{
    struct value *output;
    TRY(insert_op(rewriter, node, spec, &output));
    output->name = node->outputs[0]->name;
    /* It inherits them in the model's order instead, along with those of the nodes before. */
    output->producer->origins.count = 0;
    return replace_value(rewriter, node->outputs[0], output);
}

restride_status reshaped_constant(struct rewriter *rewriter, struct value *constant, const restride_shape *shape,
                                  struct value **reshaped)
{
    const struct tensor *tensor = &constant->tensor;
    if (shape_equal(&tensor->shape, shape)) {
        *reshaped = constant;
        return RESTRIDE_OK;
    }
    if (tensor->data)
        return graph_add_constant(rewriter->graph, constant->name, tensor->type, shape, tensor->data, reshaped);
    const struct constant *stored = constant->constant;
    if (!stored->narrow_type)
        return graph_add_stored_constant(rewriter->graph, constant->name, tensor->type, shape, stored->source,
                                         stored->offset, reshaped);
    const struct constant halves = {.bytes = stored->bytes / 2, .source = stored->source, .offset = stored->offset};
    return graph_add_widened_constant(rewriter->graph, constant->name, shape, &halves, stored->narrow_type, reshaped);
}

restride_status constant_of_doubles(struct rewriter *rewriter, const char *name, restride_type type,
                                    const restride_shape *shape, const double *numbers, struct value **constant)
{
    TRY(graph_add_constant(rewriter->graph, name, type, shape, NULL, constant));
    const int64_t count = shape_count(shape);
    for (int64_t i = 0; i < count; i++)
        element_set_double(type, (*constant)->tensor.data, i, numbers[i]);
    return RESTRIDE_OK;
}
