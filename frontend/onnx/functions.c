/* Model-local functions are inlined before anything else looks at the graph. What a call "block" holds is named
 * "block/inner". */
#include "frontend/onnx/node.h"
#include "ir/body.h"
#include "serialize/onnx/names.h"

#include <string.h>

/* Functions that each call the next twice make a huge graph of a small file. */
enum { DEEPEST_CALL = 64, MOST_INLINED_NODES = 500000, MOST_INLINED_BYTES = 512 << 20 };

struct inliner {
    struct importer *importer;
    struct arena *arena;
    struct map taken_names;
    struct node_list {
        LIST(Onnx__Node *) list;
    } nodes;   /* of the graph at hand */
    int depth; /* of that graph */
    size_t inlined_count, renamed_count, bytes_before;
};

struct call {
    const struct call *caller;
    const Onnx__Function *function;
    const char *name;
    int depth;
    int64_t *opset;
    struct map names;      /* from the function's to the graph's; "" for an omitted input */
    struct map attributes; /* the caller's, or else the defaults */
};

static restride_status add_node(struct inliner *inliner, const struct call *caller, Onnx__Node *node);
static restride_status add_inner_node(struct inliner *inliner, struct call *call, const Onnx__Node *inner);

int64_t onnx_default_opset(Onnx__Opset *const *opsets, size_t count)
{
    int64_t version = 0;
    for (size_t i = 0; i < count; i++)
        if (onnx_is_default_domain(opsets[i]->domain) && opsets[i]->version > version)
            version = opsets[i]->version;
    return version;
}

int64_t onnx_opset_of(const struct importer *importer, const Onnx__Node *node)
{
    const int64_t *opset = map_get_bytes(&importer->opsets_by_node, &node, sizeof node);
    return opset && *opset ? *opset : importer->model_opset;
}

static const char *function_key(struct arena *arena, const char *domain, const char *name, const char *overload)
{
    return arena_format(arena, "%s\n%s\n%s", onnx_is_default_domain(domain) ? "" : domain, name, overload);
}

/* Gives NULL unless the node is a call of one of the model's functions. */
static restride_status called_function(struct importer *importer, const Onnx__Node *node,
                                       const Onnx__Function **function)
{
    *function = NULL;
    if (!importer->functions.count)
        return RESTRIDE_OK;
    /* The standard's operators and the host's come first. */
    const struct onnx_op *row;
    TRY(onnx_find_op(importer, node, &row));
    if (row && (row->op == OP_CUSTOM || onnx_is_default_domain(node->domain)))
        return RESTRIDE_OK;
    const char *key = function_key(&importer->arena, node->domain, node->op_type, node->overload);
    TRY_ALLOC(key);
    *function = map_get(&importer->functions, key);
    return RESTRIDE_OK;
}

static restride_status check_size(const struct inliner *inliner)
{
    if (inliner->inlined_count <= MOST_INLINED_NODES &&
        inliner->arena->total - inliner->bytes_before <= MOST_INLINED_BYTES)
        return RESTRIDE_OK;
    return FAIL(RESTRIDE_LIMIT_EXCEEDED, "its functions expand past the limit of %d nodes or %d MiB",
                MOST_INLINED_NODES, MOST_INLINED_BYTES >> 20);
}

static restride_status take_name(struct inliner *inliner, char *name)
{
    return map_put(&inliner->taken_names, inliner->arena, name, name);
}

static restride_status name_in_graph(struct inliner *inliner, struct call *call, char *local, char **name)
{
    *name = local[0] ? map_get(&call->names, local) : local;
    if (*name)
        return RESTRIDE_OK;
    TRY(check_size(inliner));
    TRY_ALLOC(*name = arena_format(inliner->arena, "%s/%s", call->name, local));
    while (map_get(&inliner->taken_names, *name))
        TRY_ALLOC(*name = arena_format(inliner->arena, "%s/%s.%zu", call->name, local, ++inliner->renamed_count));
    TRY(take_name(inliner, *name));
    return map_put(&call->names, inliner->arena, local, *name);
}

static restride_status rename_all(struct inliner *inliner, struct call *call, char ***names, size_t count)
{
    char *const *locals = *names;
    TRY_NEW(*names, inliner->arena, count);
    for (size_t i = 0; i < count; i++)
        TRY(name_in_graph(inliner, call, locals[i], &(*names)[i]));
    return RESTRIDE_OK;
}

static restride_status rename_values(struct inliner *inliner, struct call *call, Onnx__Value ***values, size_t count)
{
    TRY_ALLOC(*values = arena_copy(inliner->arena, *values, count, sizeof **values));
    for (Onnx__Value **value = *values; value < *values + count; value++) {
        TRY_ALLOC(*value = arena_copy(inliner->arena, *value, 1, sizeof **value));
        TRY(name_in_graph(inliner, call, (*value)->name, &(*value)->name));
    }
    return RESTRIDE_OK;
}

static restride_status rename_tensor(struct inliner *inliner, struct call *call, Onnx__Tensor **tensor)
{
    TRY_ALLOC(*tensor = arena_copy(inliner->arena, *tensor, 1, sizeof **tensor));
    return name_in_graph(inliner, call, (*tensor)->name, &(*tensor)->name);
}

static restride_status rename_interface(struct inliner *inliner, struct call *call, Onnx__Graph *graph)
{
    TRY(rename_values(inliner, call, &graph->inputs, graph->n_inputs));
    TRY(rename_values(inliner, call, &graph->outputs, graph->n_outputs));
    TRY_ALLOC(graph->initializers =
                  arena_copy(inliner->arena, graph->initializers, graph->n_initializers, sizeof *graph->initializers));
    for (size_t i = 0; i < graph->n_initializers; i++)
        TRY(rename_tensor(inliner, call, &graph->initializers[i]));
    TRY_ALLOC(graph->sparse_initializers =
                  arena_copy(inliner->arena, graph->sparse_initializers, graph->n_sparse_initializers,
                             sizeof *graph->sparse_initializers));
    for (size_t i = 0; i < graph->n_sparse_initializers; i++) {
        Onnx__SparseTensor **sparse = &graph->sparse_initializers[i];
        TRY_ALLOC(*sparse = arena_copy(inliner->arena, *sparse, 1, sizeof **sparse));
        if ((*sparse)->values)
            TRY(rename_tensor(inliner, call, &(*sparse)->values));
    }
    return check_size(inliner);
}

/* Inside a function, the graph is a copy, and its names are the function's. */
static restride_status inline_into(struct inliner *inliner, struct call *call, Onnx__Graph *graph)
{
    if (inliner->depth > DEEPEST_BODY)
        return FAIL(RESTRIDE_LIMIT_EXCEEDED, "graphs are nested past the limit of %d", DEEPEST_BODY);
    const struct node_list outer = inliner->nodes;
    inliner->nodes = (struct node_list){0};
    inliner->depth++;
    if (call)
        TRY(rename_interface(inliner, call, graph));
    for (size_t i = 0; i < graph->n_nodes; i++) {
        Onnx__Node *node = graph->nodes[i];
        for (size_t k = 0; !call && k < node->n_attributes; k++)
            if (node->attributes[k]->graph)
                TRY(inline_into(inliner, NULL, node->attributes[k]->graph));
        TRY(call ? add_inner_node(inliner, call, node) : add_node(inliner, NULL, node));
    }
    graph->nodes = inliner->nodes.list.items;
    graph->n_nodes = inliner->nodes.list.count;
    inliner->nodes = outer;
    inliner->depth--;
    return RESTRIDE_OK;
}

/* A reference to an attribute that has no value leaves the attribute out. */
static restride_status resolve_attributes(struct inliner *inliner, struct call *call, const Onnx__Node *inner,
                                          Onnx__Node *node)
{
    struct arena *arena = inliner->arena;
    TRY_NEW(node->attributes, arena, inner->n_attributes);
    node->n_attributes = 0;
    for (size_t i = 0; i < inner->n_attributes; i++) {
        Onnx__Attribute *attribute = inner->attributes[i];
        if (attribute->reference[0]) {
            const Onnx__Attribute *given = map_get(&call->attributes, attribute->reference);
            if (!given)
                continue;
            TRY_ALLOC(attribute = arena_copy(arena, given, 1, sizeof *given));
            attribute->name = inner->attributes[i]->name;
        } else if (attribute->graph) {
            TRY_ALLOC(attribute = arena_copy(arena, attribute, 1, sizeof *attribute));
            TRY_ALLOC(attribute->graph = arena_copy(arena, attribute->graph, 1, sizeof *attribute->graph));
            TRY(inline_into(inliner, call, attribute->graph));
        }
        node->attributes[node->n_attributes++] = attribute;
    }
    return RESTRIDE_OK;
}

static restride_status add_inner_node(struct inliner *inliner, struct call *call, const Onnx__Node *inner)
{
    inliner->inlined_count++;
    TRY(check_size(inliner));
    Onnx__Node *node = arena_copy(inliner->arena, inner, 1, sizeof *inner);
    TRY_ALLOC(node);
    TRY_ALLOC(node->name = arena_format(inliner->arena, "%s/%s", call->name, onnx_node_name(inner)));
    TRY(rename_all(inliner, call, &node->inputs, node->n_inputs));
    TRY(rename_all(inliner, call, &node->outputs, node->n_outputs));
    TRY(resolve_attributes(inliner, call, inner, node));
    const void *key = arena_copy(inliner->arena, &node, 1, sizeof node);
    TRY_ALLOC(key);
    TRY(map_put_bytes(&inliner->importer->opsets_by_node, inliner->arena, key, sizeof node, call->opset));
    return add_node(inliner, call, node);
}

/* An output that is also an input, or an earlier output, has its name already. */
static restride_status bind_output(struct inliner *inliner, struct call *call, const char *local, char **name)
{
    char *earlier = map_get(&call->names, local);
    if (!earlier)
        return map_put(&call->names, inliner->arena, local, *name);
    Onnx__Node *copy;
    TRY_NEW(copy, inliner->arena, 1);
    onnx__node__init(copy);
    TRY_ALLOC(copy->op_type = arena_string(inliner->arena, "Identity"));
    TRY_ALLOC(copy->inputs = arena_copy(inliner->arena, &earlier, 1, sizeof earlier));
    copy->outputs = name;
    copy->n_inputs = copy->n_outputs = 1;
    TRY_PUSH(inliner->nodes.list, inliner->arena, copy);
    return RESTRIDE_OK;
}

static restride_status bind_attributes(struct arena *arena, struct call *call, Onnx__Attribute **list, size_t count)
{
    for (size_t i = 0; i < count; i++)
        TRY(map_put(&call->attributes, arena, list[i]->name, list[i]));
    return RESTRIDE_OK;
}

static restride_status bind_call(struct inliner *inliner, struct call *call, const Onnx__Node *node)
{
    static char omitted[] = "";
    const Onnx__Function *function = call->function;
    for (const struct call *outer = call->caller; outer; outer = outer->caller)
        if (outer->function == function)
            return INVALID_MODEL("the function calls itself");
    if (call->depth > DEEPEST_CALL)
        return FAIL(RESTRIDE_LIMIT_EXCEEDED, "calls are nested past the limit of %d", DEEPEST_CALL);
    if (node->n_inputs > function->n_inputs || node->n_outputs > function->n_outputs)
        return INVALID_MODEL("it has %zu inputs and %zu outputs, but the function has %zu and %zu", node->n_inputs,
                             node->n_outputs, function->n_inputs, function->n_outputs);
    for (size_t i = 0; i < function->n_inputs; i++)
        TRY(map_put(&call->names, inliner->arena, function->inputs[i], i < node->n_inputs ? node->inputs[i] : omitted));
    for (size_t i = 0; i < node->n_outputs; i++)
        if (node->outputs[i][0])
            TRY(bind_output(inliner, call, function->outputs[i], &node->outputs[i]));
    TRY(bind_attributes(inliner->arena, call, function->attribute_defaults, function->n_attribute_defaults));
    TRY(bind_attributes(inliner->arena, call, node->attributes, node->n_attributes));
    TRY_NEW(call->opset, inliner->arena, 1);
    *call->opset = onnx_default_opset(function->opsets, function->n_opsets);
    return check_size(inliner);
}

static restride_status add_node(struct inliner *inliner, const struct call *caller, Onnx__Node *node)
{
    struct call call = {.caller = caller, .name = onnx_node_name(node), .depth = caller ? caller->depth + 1 : 1};
    TRY(called_function(inliner->importer, node, &call.function));
    if (!call.function) {
        TRY_PUSH(inliner->nodes.list, inliner->arena, node);
        return RESTRIDE_OK;
    }
    TRY_IN(bind_call(inliner, &call, node), "%s \"%s\"", node->op_type, call.name);
    for (size_t i = 0; i < call.function->n_nodes; i++)
        TRY(add_inner_node(inliner, &call, call.function->nodes[i]));
    return RESTRIDE_OK;
}

static restride_status take_graph_names(struct inliner *inliner, const Onnx__Graph *graph)
{
    for (size_t i = 0; i < graph->n_inputs; i++)
        TRY(take_name(inliner, graph->inputs[i]->name));
    for (size_t i = 0; i < graph->n_initializers; i++)
        TRY(take_name(inliner, graph->initializers[i]->name));
    for (size_t i = 0; i < graph->n_nodes; i++) {
        const Onnx__Node *node = graph->nodes[i];
        for (size_t k = 0; k < node->n_outputs; k++)
            TRY(take_name(inliner, node->outputs[k]));
        for (size_t k = 0; k < node->n_attributes; k++)
            if (node->attributes[k]->graph)
                TRY(take_graph_names(inliner, node->attributes[k]->graph));
    }
    return RESTRIDE_OK;
}

restride_status onnx_inline_functions(struct importer *importer)
{
    const Onnx__Model *model = importer->model;
    if (!model->n_functions)
        return RESTRIDE_OK;
    for (size_t i = 0; i < model->n_functions; i++) {
        Onnx__Function *function = model->functions[i];
        const char *key = function_key(&importer->arena, function->domain, function->name, function->overload);
        TRY_ALLOC(key);
        TRY(map_put(&importer->functions, &importer->arena, key, function));
    }
    Onnx__Graph *graph = model->graph;
    struct inliner inliner = {.importer = importer, .arena = &importer->arena, .bytes_before = importer->arena.total};
    TRY(take_graph_names(&inliner, graph));
    return inline_into(&inliner, NULL, graph);
}
