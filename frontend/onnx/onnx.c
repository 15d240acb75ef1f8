/* The walk over an ONNX graph: its names, inputs, nodes and outputs. */
#include "frontend/onnx/onnx.h"

#include "frontend/foreign_file.h"
#include "frontend/input_shapes.h"
#include "frontend/onnx/node.h"
#include "serialize/onnx/names.h"

#include <string.h>
#include <strings.h>

enum { FIRST_IR_VERSION_WITH_OPSETS = 3 };

/* Exporters write these for sizes that have nothing to do with each other. */
static const char *const placeholder_dim_names[] = {"", "?", "*", "-1", "None", "unk", "unknown", "dynamic"};

static restride_status unpack_model(struct importer *importer)
{
    ProtobufCMessage *message;
    TRY(onnx_unpack(importer->source, &onnx__model__descriptor, &importer->arena, &message));
    const Onnx__Model *model = importer->model = (const Onnx__Model *)message;
    if (!model->graph)
        return INVALID_MODEL("it has no graph");
    if (!model->n_opsets && model->ir_version >= FIRST_IR_VERSION_WITH_OPSETS)
        return INVALID_MODEL("it names no opset, and may be cut short");
    importer->model_opset = model->n_opsets ? onnx_default_opset(model->opsets, model->n_opsets) : 1;
    return RESTRIDE_OK;
}

static restride_status read_model(struct importer *importer)
{
    const restride_status status = unpack_model(importer);
    if (status != RESTRIDE_INVALID_MODEL)
        return status;
    const char *kind = foreign_file_kind(importer->source);
    return kind ? INVALID_MODEL("it is not an ONNX model, and looks like %s", kind)
                : WITH_CONTEXT(status, "it is not a valid ONNX model");
}

static restride_status define(struct importer *importer, const char *name, const struct definition *definition)
{
    if (map_get(&importer->definitions, name))
        return INVALID_MODEL("\"%s\" is defined twice", name);
    struct definition *copy = arena_copy(&importer->arena, definition, 1, sizeof *copy);
    TRY_ALLOC(copy);
    return map_put(&importer->definitions, &importer->arena, name, copy);
}

static restride_status define_initializers(struct importer *importer)
{
    const Onnx__Graph *graph = importer->model->graph;
    for (size_t i = 0; i < graph->n_initializers; i++) {
        /* Some exporters repeat a shared weight. As in other engines, the last one counts. */
        const Onnx__Tensor *tensor = graph->initializers[i];
        struct definition *earlier = map_get(&importer->definitions, tensor->name);
        if (earlier)
            earlier->initializer = tensor;
        else
            TRY(define(importer, tensor->name, &(struct definition){.initializer = tensor}));
    }
    for (size_t i = 0; i < graph->n_sparse_initializers; i++) {
        const Onnx__Tensor *values = graph->sparse_initializers[i]->values;
        const char *name = values ? values->name : "";
        TRY(define(importer, name, &(struct definition){0}));
        TRY(summary_note_unsupported(importer->summary, "sparse initializers are not supported", name));
    }
    return RESTRIDE_OK;
}

static const char *symbol_name(const Onnx__Dim *dim)
{
    for (size_t i = 0; i < COUNT_OF(placeholder_dim_names); i++)
        if (strcasecmp(dim->name, placeholder_dim_names[i]) == 0)
            return NULL;
    return dim->name;
}

static restride_status input_shape(struct importer *importer, const Onnx__Value *input, restride_shape *shape)
{
    const Onnx__Shape *declared = input->type->tensor->shape;
    if (declared && declared->n_dims > RESTRIDE_MAX_RANK)
        return FAIL(RESTRIDE_LIMIT_EXCEEDED, "input \"%s\": rank %zu is past the limit of %d", input->name,
                    declared->n_dims, RESTRIDE_MAX_RANK);
    *shape = (restride_shape){.rank = declared ? (int32_t)declared->n_dims : -1};
    for (int axis = 0; declared && axis < shape->rank; axis++) {
        const Onnx__Dim *dim = declared->dims[axis];
        shape->dims[axis] = dim->has_size && dim->size >= 0 ? dim->size : DIM_UNKNOWN;
    }
    TRY(apply_input_shape(importer->options, input->name, importer->summary->inputs.count, shape));
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] == DIM_UNKNOWN)
            shape->dims[axis] =
                dim_input_symbol(importer->graph->dims, declared ? symbol_name(declared->dims[axis]) : NULL);
    return dim_table_status(importer->graph->dims);
}

static restride_status import_input(struct importer *importer, const Onnx__Value *input)
{
    const struct definition *earlier = map_get(&importer->definitions, input->name);
    if (earlier && !earlier->value)
        return RESTRIDE_OK;
    struct definition definition = {0};
    restride_type type;
    const restride_status status = onnx_value_type(input, &type);
    TRY_IN(onnx_note_unsupported(importer, status, input->name), "input \"%s\"", input->name);
    if (status == RESTRIDE_OK) {
        restride_shape shape;
        TRY(input_shape(importer, input, &shape));
        TRY(graph_add_input(importer->graph, input->name, type, &shape, &definition.value));
    }
    return define(importer, input->name, &definition);
}

static restride_status define_node_outputs(struct importer *importer)
{
    const Onnx__Graph *graph = importer->model->graph;
    for (size_t i = 0; i < graph->n_nodes; i++) {
        const Onnx__Node *node = graph->nodes[i];
        for (size_t k = 0; k < node->n_outputs; k++)
            if (node->outputs[k][0])
                TRY_IN(define(importer, node->outputs[k], &(struct definition){.producer = node, .producer_index = i}),
                       "%s \"%s\"", node->op_type, onnx_node_name(node));
    }
    return RESTRIDE_OK;
}

/* Gives NULL for what depends on something unsupported. Initializers that nothing uses are never looked at. */
static restride_status find_value(struct importer *importer, const char *name, struct value **value)
{
    struct definition *definition = map_get(&importer->definitions, name);
    if (!definition)
        return INVALID_MODEL("\"%s\" is not defined anywhere", name);
    const Onnx__Tensor *initializer = definition->initializer;
    definition->initializer = NULL;
    if (initializer)
        TRY(onnx_note_unsupported(importer, onnx_add_constant(importer, initializer, name, &definition->value), name));
    *value = definition->value;
    return RESTRIDE_OK;
}

static restride_status gather_operands(struct onnx_node *node, bool *is_complete)
{
    const Onnx__Node *proto = node->proto;
    struct arena *arena = &node->importer->arena;
    TRY_NEW(node->inputs, arena, proto->n_inputs + MOST_ATTRS_AS_INPUTS + 1);
    TRY_NEW(node->outputs, arena, proto->n_outputs);
    TRY_ALLOC(node->left = arena_copy(arena, proto->attributes, proto->n_attributes, sizeof *node->left));
    *is_complete = true;
    for (size_t i = 0; i < proto->n_inputs; i++) {
        if (!proto->inputs[i][0])
            continue;
        TRY(find_value(node->importer, proto->inputs[i], &node->inputs[i]));
        *is_complete &= node->inputs[i] != NULL;
        node->input_count = i + 1;
    }
    return RESTRIDE_OK;
}

/* Values from `first_new_id` on were built for this node. */
static restride_status publish_outputs(struct onnx_node *node, size_t first_new_id)
{
    for (size_t i = 0; i < node->proto->n_outputs; i++) {
        if (!output_is_wanted(node, i))
            continue;
        const char *name = node->proto->outputs[i];
        struct value *value = node->outputs[i];
        if (value->id < first_new_id)
            value = BUILD(node->builder, OP_IDENTITY, value);
        TRY(node->builder->status);
        if (strcmp(value->name, name) != 0)
            TRY_ALLOC(value->name = arena_string(&node->importer->graph->arena, name));
        struct definition *definition = map_get(&node->importer->definitions, name);
        definition->value = value;
    }
    return RESTRIDE_OK;
}

/* The IR names the node in its messages, and the operators' importers do not. */
static restride_status report_failure(struct importer *importer, struct origin origin, restride_status status)
{
    const char *prefix = arena_format(&importer->arena, "%s \"%s\": ", origin.op, origin.name);
    TRY_ALLOC(prefix);
    const char *cause = status_message();
    if (strncmp(cause, prefix, strlen(prefix)) == 0)
        cause += strlen(prefix);
    if (status == RESTRIDE_UNSUPPORTED)
        return onnx_note_unsupported(importer, UNSUPPORTED("%s: %s", origin.op, cause), origin.name);
    return FAIL(status, "%s%s", prefix, cause);
}

/* Even a node that cannot be built may bring in a type that is unsupported too. */
static restride_status check_unbuilt_node(struct onnx_node *node)
{
    const int64_t to = strcmp(node->proto->op_type, "Cast") == 0 ? take_int(node, "to", 0) : 0;
    restride_type type;
    const restride_status status = to > 0 ? onnx_element_type(to, &type) : RESTRIDE_OK;
    return WITH_CONTEXT(status, "Cast");
}

static restride_status import_node(struct importer *importer, const Onnx__Node *proto)
{
    struct builder builder = {.graph = importer->graph, .origin = {onnx_node_name(proto), proto->op_type}};
    struct onnx_node node = {.importer = importer, .builder = &builder, .proto = proto};
    bool is_complete;
    TRY(onnx_find_op(importer, proto, &node.row));
    TRY(gather_operands(&node, &is_complete));
    if (!node.row)
        return RESTRIDE_OK;
    if (!is_complete)
        return onnx_note_unsupported(importer, check_unbuilt_node(&node), builder.origin.name);
    importer->opset = onnx_opset_of(importer, proto);
    if (!importer->opset && node.row->op != OP_CUSTOM && onnx_is_default_domain(proto->domain))
        return INVALID_MODEL("it names no opset for the standard operators, and may be cut short");
    const size_t first_new_id = importer->graph->values.count;
    restride_status status = onnx_import_node(&node);
    if (status == RESTRIDE_OK)
        status = publish_outputs(&node, first_new_id);
    return status == RESTRIDE_OK ? status : report_failure(importer, builder.origin, status);
}

static restride_status import_graph(struct importer *importer)
{
    const Onnx__Graph *graph = importer->model->graph;
    if (!graph->n_outputs)
        return INVALID_MODEL("its graph has no outputs");
    for (size_t i = 0; i < graph->n_inputs; i++)
        TRY(import_input(importer, graph->inputs[i]));
    TRY(check_input_shapes_used(importer->options, importer->graph));
    TRY(define_node_outputs(importer));
    const Onnx__Node **nodes;
    TRY(onnx_sort_nodes(importer, &nodes));
    for (size_t i = 0; i < graph->n_nodes; i++)
        TRY(import_node(importer, nodes[i]));
    for (size_t i = 0; i < graph->n_outputs; i++) {
        struct value *value;
        TRY_IN(find_value(importer, graph->outputs[i]->name, &value), "output %zu", i);
        if (value)
            TRY(graph_add_output(importer->graph, graph->outputs[i]->name, value));
    }
    return RESTRIDE_OK;
}

static restride_status import_model(struct importer *importer)
{
    TRY(read_model(importer));
    TRY(onnx_inline_functions(importer));
    TRY(define_initializers(importer));
    TRY(onnx_survey(importer));
    TRY(graph_create(importer->model->graph->name, &importer->graph));
    const restride_status status = import_graph(importer);
    /* Other faults may only follow from what is unsupported, which is what the user must hear of first. */
    return importer->summary->unsupported.rows.count && status != RESTRIDE_OUT_OF_MEMORY ? RESTRIDE_OK : status;
}

restride_status onnx_import(struct byte_source *source, const struct import_options *options,
                            struct model_summary *summary, struct graph **graph)
{
    struct importer importer = {.source = source, .options = options, .summary = summary};
    const restride_status status = import_model(&importer);
    for (size_t i = 0; i < importer.external_sources.count; i++)
        source_release(importer.external_sources.items[i]);
    arena_free(&importer.arena);
    *graph = importer.graph;
    return status;
}
