/* Parameter and Result: the model's inputs and outputs, and their names. */
#include "frontend/input_shapes.h"
#include "frontend/openvino/importer.h"
#include "ir/tensor/element.h"
#include "ir/tensor/shape.h"
#include "serialize/openvino/names.h"

#include <string.h>

static bool is_version_10(const struct ov_importer *importer)
{
    return importer->network.version == 10;
}

static restride_status add_names(struct ov_importer *importer, const char *list, struct openvino_names *names)
{
    return list ? openvino_split_tensor_names(&importer->arena, list, names) : RESTRIDE_OK;
}

/* The names are sorted, and PyTorch's models have numbers among them. */
static const char *best_name(const struct openvino_names *names, const struct layer *layer, const char *fallback)
{
    for (size_t i = 0; i < names->count; i++)
        if (strcmp(names->items[i], layer->name) == 0)
            return layer->name;
    for (size_t i = 0; i < names->count; i++)
        if (names->items[i][strspn(names->items[i], "0123456789")])
            return names->items[i];
    return names->count ? names->items[0] : fallback;
}

restride_status ov_port_name(struct ov_importer *importer, const struct port *port, const char **name)
{
    const struct layer *layer = port->layer;
    struct openvino_names names = {0};
    TRY(add_names(importer, xml_attribute(port->element, "names"), &names));
    *name = best_name(&names, layer, layer->name);
    if (!names.count && layer->output_count > 1)
        TRY_ALLOC(*name = arena_format(&importer->arena, "%s.%td", layer->name, port - layer->outputs));
    return RESTRIDE_OK;
}

static restride_status output_name(struct ov_importer *importer, const struct layer *result, const char **name)
{
    const struct port *source = result->inputs[0].source;
    struct openvino_names names = {0};
    if (!is_version_10(importer))
        TRY(add_names(importer, xml_attribute(result->element, "output_names"), &names));
    *name = best_name(&names, source->layer, NULL);
    return *name ? RESTRIDE_OK : ov_port_name(importer, source, name);
}

static restride_status survey_parameter(struct ov_importer *importer, const struct layer *layer)
{
    const char *name;
    const char *spelling;
    restride_shape shape;
    restride_type type;
    if (layer->output_count != 1)
        return INVALID_MODEL("it has %zu outputs, but must have one", layer->output_count);
    TRY(ov_port_name(importer, layer->outputs, &name));
    TRY(read_text_attribute(layer->data, "element_type", &spelling));
    TRY(read_shape_attribute(layer->data, &shape));
    struct text text = {0};
    text_append(&text, openvino_element_type(spelling, &type) == RESTRIDE_OK ? type_name(type) : spelling);
    text_append(&text, shape.rank < 0 ? "[...]" : shape_text(&shape).chars);
    return summary_add_input(importer->summary, name, &text);
}

static restride_status survey_result(struct ov_importer *importer, const struct layer *layer)
{
    const char *name;
    if (layer->input_count != 1)
        return INVALID_MODEL("it has %zu inputs, but must have one", layer->input_count);
    TRY(output_name(importer, layer, &name));
    const char *precision = xml_attribute(layer->inputs[0].source->element, "precision");
    restride_type type;
    struct text text = {0};
    text_append(&text, precision && openvino_element_type(precision, &type) == RESTRIDE_OK ? type_name(type) : "?");
    return summary_add_output(importer->summary, name, &text);
}

restride_status ov_survey_boundary(struct ov_importer *importer, const struct layer *layer)
{
    return layer_is(layer, "Parameter") ? survey_parameter(importer, layer) : survey_result(importer, layer);
}

static restride_status keep_other_names(struct ov_importer *importer, const struct openvino_names *names,
                                        const char *name, const char ***others)
{
    TRY_NEW(*others, &importer->graph->arena, names->count + 1);
    for (size_t i = 0, count = 0; i < names->count; i++)
        if (strcmp(names->items[i], name) != 0)
            TRY_ALLOC((*others)[count++] = arena_string(&importer->graph->arena, names->items[i]));
    return RESTRIDE_OK;
}

restride_status ov_other_names(const struct ov_node *node, const struct port *port, const char *name,
                               const char ***others)
{
    struct ov_importer *importer = node->importer;
    struct openvino_names names = {0};
    TRY(add_names(importer, xml_attribute(port->element, "names"), &names));
    if (is_version_10(importer) && node->layer->output_count == 1)
        TRY_PUSH(names, &importer->arena, node->layer->name);
    return keep_other_names(importer, &names, name, others);
}

static restride_status import_parameter(struct ov_node *node)
{
    struct ov_importer *importer = node->importer;
    const restride_type type = ov_type(node, "element_type", RESTRIDE_UNDEFINED);
    TRY(node->builder->status);
    const char *name;
    const char **other_names;
    restride_shape shape;
    TRY(ov_port_name(importer, node->layer->outputs, &name));
    TRY(ov_other_names(node, node->layer->outputs, name, &other_names));
    TRY(read_shape_attribute(node->layer->data, &shape));
    TRY(apply_input_shape(importer->options, name, importer->parameter_count, &shape));
    for (const char **other = other_names; *other; other++)
        TRY(apply_input_shape(importer->options, *other, importer->parameter_count, &shape));
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] == DIM_UNKNOWN)
            shape.dims[axis] = dim_input_symbol(importer->graph->dims, NULL);
    TRY(dim_table_status(importer->graph->dims));
    TRY(graph_add_input(importer->graph, name, type, &shape, &node->outputs[0]));
    node->outputs[0]->other_names = other_names;
    struct input_bounds *bounds;
    TRY_NEW(bounds, &importer->graph->arena, 1);
    read_shape_ranges(node->layer->data, bounds->least, bounds->most);
    node->outputs[0]->bounds = bounds;
    return ov_pre_process(node);
}

static restride_status other_output_names(const struct ov_node *node, const char *name, const char ***others)
{
    struct ov_importer *importer = node->importer;
    const struct port *source = node->layer->inputs[0].source;
    const char *own = is_version_10(importer) ? NULL : xml_attribute(node->layer->element, "output_names");
    struct openvino_names names = {0};
    TRY(add_names(importer, own ? own : xml_attribute(source->element, "names"), &names));
    if (is_version_10(importer) && source->layer->output_count == 1)
        TRY_PUSH(names, &importer->arena, source->layer->name);
    return keep_other_names(importer, &names, name, others);
}

static restride_status import_result(struct ov_node *node)
{
    struct value *value = node->inputs[0];
    if (is_version_10(node->importer)) {
        const bool is_wide_integer = type_is_integer(value->tensor.type) && type_bits(value->tensor.type) >= 32;
        value = build_cast(node->builder, value, is_wide_integer ? RESTRIDE_INT32 : RESTRIDE_FLOAT32);
    }
    TRY(node->builder->status);
    const char *name;
    TRY(output_name(node->importer, node->layer, &name));
    struct graph *graph = node->importer->graph;
    const char **other_names;
    TRY(other_output_names(node, name, &other_names));
    TRY(graph_add_output(graph, name, value));
    graph->outputs.items[graph->outputs.count - 1].other_names = other_names;
    return RESTRIDE_OK;
}

const struct ov_op ov_boundary_ops[] = {
    {"Parameter", import_parameter, 0, 0},
    {"Result", import_result, 1, 1},
    {"Const", ov_import_constant, 0, 0},
    {"Constant", ov_import_constant, 0, 0},
    {NULL},
};
