#include "passes/stages/excerpt.h"

#include "passes/pipeline.h"
#include "passes/stages/groups.h"

restride_status excerpt_start(struct excerpter *excerpter, const struct graph *whole, struct arena *arena,
                              struct excerpt *excerpt)
{
    TRY(graph_create(whole->name, &excerpt->graph));
    *excerpter = (struct excerpter){excerpt, {whole, excerpt->graph}, arena};
    TRY_NEW(excerpter->images, arena, whole->values.count);
    return RESTRIDE_OK;
}

size_t index_of_input(const struct graph *graph, const struct value *value)
{
    for (size_t i = 0; value->is_input && i < graph->inputs.count; i++)
        if (graph->inputs.items[i] == value)
            return i;
    return NO_INDEX;
}

restride_status excerpt_add_input(struct excerpter *excerpter, const char *name, const struct tensor *like,
                                  struct source source, struct value **input)
{
    TRY_PUSH(excerpter->excerpt->sources, &excerpter->excerpt->graph->arena, source);
    return copy_as_input(&excerpter->copier, name, like, input);
}

restride_status excerpt_value(struct excerpter *excerpter, struct value *value, struct value **image)
{
    struct value **known = value ? &excerpter->images[value->id] : NULL;
    if (value && !*known && value->constant) {
        TRY(graph_share_constant(excerpter->excerpt->graph, value, known));
    } else if (value && !*known) {
        if (!value->is_input)
            return INTERNAL_ERROR("\"%s\" is needed before it is made", value->name);
        const size_t index = index_of_input(excerpter->copier.from, value);
        TRY(excerpt_add_input(excerpter, value->name, &value->tensor, (struct source){FROM_INPUT, index}, known));
    }
    *image = known ? *known : NULL;
    return RESTRIDE_OK;
}

/* A whole expression becomes one symbol, so that a plan depends on its value and not on its terms. */
static restride_status translate_dims(struct excerpter *excerpter, const restride_attr *given, int64_t **dims)
{
    TRY_NEW(*dims, excerpter->arena, given->count + 1);
    for (size_t i = 0; i < given->count; i++) {
        const int64_t *dim = &given->ints[i];
        struct value *input = map_get_bytes(&excerpter->dims, dim, sizeof *dim);
        if (!input && !dim_is_integer(*dim)) {
            TRY(excerpt_add_input(excerpter, "size", &(struct tensor){RESTRIDE_FLOAT32, {2, {0, *dim}}},
                                  (struct source){FROM_DIM, .dim = *dim}, &input));
            TRY(map_put_bytes(&excerpter->dims, excerpter->arena, dim, sizeof *dim, input));
        }
        (*dims)[i] = input ? input->tensor.shape.dims[1] : *dim;
    }
    return RESTRIDE_OK;
}

static restride_status describe_copy(struct excerpter *excerpter, const struct node *node, struct node_spec *spec)
{
    struct value **inputs;
    TRY_NEW(inputs, excerpter->arena, node->input_count);
    for (size_t i = 0; i < node->input_count; i++)
        TRY(excerpt_value(excerpter, node->inputs[i], &inputs[i]));
    restride_attr *attrs = arena_copy(excerpter->arena, node->attrs.items, node->attrs.count, sizeof *attrs);
    TRY_ALLOC(attrs);
    if (node->op == OP_DIMS) {
        const restride_attr *values = attr_named(node->attrs, "values");
        int64_t *dims;
        TRY(translate_dims(excerpter, values, &dims));
        attrs[values - node->attrs.items].ints = dims;
    }
    *spec = (struct node_spec){.op = node->op,
                               .custom = node->custom,
                               .inputs = inputs,
                               .input_count = node->input_count,
                               .attrs = attrs,
                               .attr_count = node->attrs.count};
    return RESTRIDE_OK;
}

restride_status excerpt_node(struct excerpter *excerpter, const struct node *node, struct node_spec spec)
{
    if (!spec.inputs)
        TRY(describe_copy(excerpter, node, &spec));
    const char **names;
    TRY_NEW(names, excerpter->arena, node->output_count);
    for (size_t i = 0; i < node->output_count; i++)
        names[i] = node->outputs[i] ? node->outputs[i]->name : NULL;
    spec.output_names = names;
    spec.output_count = node->output_count;
    spec.like = node;
    struct node *copy;
    TRY(graph_add_node(excerpter->excerpt->graph, &spec, &copy));
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            excerpter->images[node->outputs[i]->id] = copy->outputs[i];
    return RESTRIDE_OK;
}

static restride_status copy_initial_states(const struct graph *whole, struct arena *arena, struct excerpt *excerpt)
{
    const struct graph_output *initial = whole->outputs.items + whole->outputs.count - whole->states.count;
    struct excerpter excerpter;
    bool *is_needed;
    TRY(excerpt_start(&excerpter, whole, arena, excerpt));
    TRY_NEW(is_needed, arena, whole->node_id_limit);
    for (size_t i = 0; i < whole->states.count; i++)
        if (initial[i].value->producer)
            is_needed[initial[i].value->producer->id] = true;
    graph_mark_ancestors(whole, is_needed, NULL);
    FOR_EACH_NODE (node, whole) {
        if (is_needed[node->id] && node_is_interpreted(node))
            return node_context(node, UNSUPPORTED("the initial value of a state cannot depend on it"));
        if (is_needed[node->id])
            TRY(excerpt_node(&excerpter, node, (struct node_spec){0}));
    }
    for (size_t i = 0; i < whole->states.count; i++) {
        struct value *image;
        TRY(excerpt_value(&excerpter, initial[i].value, &image));
        TRY(graph_add_output(excerpt->graph, initial[i].name, image));
    }
    for (size_t i = 0; i < excerpt->sources.count; i++)
        if (excerpt->sources.items[i].kind == FROM_INPUT &&
            excerpt->sources.items[i].index >= whole->inputs.count - whole->states.count)
            return UNSUPPORTED("the initial value of a state cannot depend on the state \"%s\"",
                               excerpt->graph->inputs.items[i]->name);
    return RESTRIDE_OK;
}

restride_status excerpt_initial_states(struct graph *whole, struct excerpt *excerpt)
{
    struct grouping grouping = {0};
    restride_status status = copy_initial_states(whole, &grouping.arena, excerpt);
    if (status == RESTRIDE_OK)
        status = run_model_passes(excerpt->graph, NULL);
    if (status == RESTRIDE_OK)
        status = group_nodes(excerpt->graph, false, &grouping);
    arena_free(&grouping.arena);
    TRY(status);
    graph_drop_initial_states(whole);
    return grouping.is_one_plan ? RESTRIDE_OK : UNSUPPORTED("the shape of a state's initial value depends on data");
}
