/* Layers that a host or an extension defines. */
#include "frontend/input_shapes.h"
#include "frontend/openvino/importer.h"

#include <limits.h>
#include <string.h>

/* A layer's version stands for the domain. OpenVINO writes "extension" for an operator that names none. */
static const restride_custom_op *custom_op_of(const struct ov_importer *importer, const struct layer *layer)
{
    return find_custom_op(importer->options, strcmp(layer->version, "extension") == 0 ? NULL : layer->version,
                          layer->type);
}

static restride_status import_custom(struct ov_node *node)
{
    struct arena *arena = &node->importer->arena;
    const struct xml_element *data = node->layer->data;
    const size_t count = data ? data->attribute_count : 0;
    restride_attr *attrs;
    TRY_NEW(attrs, arena, count);
    for (size_t i = 0; i < count; i++)
        TRY(read_untyped_attribute(&data->attributes[i], arena, &attrs[i]));
    const struct node_spec spec = {.op = OP_CUSTOM,
                                   .custom = custom_op_of(node->importer, node->layer),
                                   .inputs = node->inputs,
                                   .input_count = node->input_count,
                                   .attrs = attrs,
                                   .attr_count = count,
                                   .output_count = node->layer->output_count};
    return ov_results(node, build_node(node->builder, &spec));
}

const struct ov_op *ov_find_custom_op(const struct ov_importer *importer, const struct layer *layer)
{
    static const struct ov_op row = {"Custom", import_custom, 0, INT_MAX, OP_CUSTOM};
    return custom_op_of(importer, layer) ? &row : NULL;
}
