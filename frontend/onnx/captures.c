/* A subgraph may read any name of the graphs around it. The IR makes those inputs of its node. */
#include "frontend/onnx/importer.h"

struct captures {
    const Onnx__Node *node;
    struct names names;
    struct map listed;
};

static restride_status add_name(struct importer *importer, struct map *names, const char *name)
{
    return map_put(names, &importer->arena, name, names);
}

restride_status onnx_own_names(struct importer *importer, const Onnx__Graph *graph, struct map *names)
{
    for (size_t i = 0; i < graph->n_inputs; i++)
        TRY(add_name(importer, names, graph->inputs[i]->name));
    for (size_t i = 0; i < graph->n_initializers; i++)
        TRY(add_name(importer, names, graph->initializers[i]->name));
    for (size_t i = 0; i < graph->n_sparse_initializers; i++)
        if (graph->sparse_initializers[i]->values)
            TRY(add_name(importer, names, graph->sparse_initializers[i]->values->name));
    for (size_t i = 0; i < graph->n_nodes; i++)
        for (size_t k = 0; k < graph->nodes[i]->n_outputs; k++)
            TRY(add_name(importer, names, graph->nodes[i]->outputs[k]));
    return RESTRIDE_OK;
}

static restride_status note_read(struct importer *importer, struct captures *captures, const struct map *own,
                                 const char *name)
{
    if (!name[0] || map_get(own, name) || map_get(&captures->listed, name))
        return RESTRIDE_OK;
    TRY_PUSH(captures->names, &importer->arena, name);
    return add_name(importer, &captures->listed, name);
}

static restride_status add_captures_of(struct importer *importer, const Onnx__Graph *graph, struct captures *captures)
{
    struct map own = {0};
    TRY(onnx_own_names(importer, graph, &own));
    for (size_t i = 0; i < graph->n_nodes; i++) {
        const Onnx__Node *node = graph->nodes[i];
        const struct names *inner;
        TRY(onnx_captured_names(importer, node, &inner));
        for (size_t k = 0; k < node->n_inputs; k++)
            TRY(note_read(importer, captures, &own, node->inputs[k]));
        for (size_t k = 0; k < inner->count; k++)
            TRY(note_read(importer, captures, &own, inner->items[k]));
    }
    for (size_t i = 0; i < graph->n_outputs; i++)
        TRY(note_read(importer, captures, &own, graph->outputs[i]->name));
    return RESTRIDE_OK;
}

restride_status onnx_captured_names(struct importer *importer, const Onnx__Node *node, const struct names **names)
{
    static const struct names none = {0};
    struct captures *captures = map_get_bytes(&importer->captures_by_node, &node, sizeof node);
    const bool is_known = captures != NULL;
    for (size_t i = 0; !is_known && i < node->n_attributes; i++) {
        if (!node->attributes[i]->graph)
            continue;
        if (!captures) {
            TRY_NEW(captures, &importer->arena, 1);
            captures->node = node;
            TRY(map_put_bytes(&importer->captures_by_node, &importer->arena, &captures->node, sizeof node, captures));
        }
        TRY(add_captures_of(importer, node->attributes[i]->graph, captures));
    }
    *names = captures ? &captures->names : &none;
    return RESTRIDE_OK;
}
