/* An ONNX model as a whole: its file, its inputs and its outputs. */
#include "frontend/onnx/onnx.h"

#include "frontend/input_shapes.h"
#include "frontend/onnx/node.h"
#include "serialize/foreign_file.h"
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
    return RESTRIDE_OK;
}

static restride_status read_model(struct importer *importer)
{
    const restride_status status = unpack_model(importer);
    if (status != RESTRIDE_INVALID_MODEL)
        return status;
    const struct foreign_file file = identify_foreign_file(importer->source);
    return file.kind ? INVALID_MODEL("it is not an ONNX model, and looks like %s%s", file.kind, file.advice)
                     : WITH_CONTEXT(status, "it is not a valid ONNX model");
}

const char *onnx_dim_name(const Onnx__Dim *dim)
{
    for (size_t i = 0; i < COUNT_OF(placeholder_dim_names); i++)
        if (strcasecmp(dim->name, placeholder_dim_names[i]) == 0)
            return NULL;
    return dim->name;
}

static restride_status input_shape(struct importer *importer, const Onnx__Value *input,
                                   const struct declared_type *type, restride_shape *shape)
{
    const Onnx__Shape *declared = type->shape;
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
                type->container
                    ? dim_opaque_symbol(importer->graph->dims)
                    : dim_hinted_symbol(importer->graph->dims, declared ? onnx_dim_name(declared->dims[axis]) : NULL);
    return dim_table_status(importer->graph->dims);
}

static restride_status import_input(struct importer *importer, const Onnx__Value *input)
{
    const struct definition *earlier = map_get(&importer->definitions, input->name);
    if (earlier && !earlier->value)
        return RESTRIDE_OK;
    struct definition definition = {0};
    struct declared_type type;
    restride_status status = onnx_declared_type(input->type, &type);
    if (status == RESTRIDE_OK && type.key && type.container)
        status = UNSUPPORTED("a sequence of maps as an input is not supported");
    TRY_IN(onnx_note_unsupported(importer, status, input->name), "input \"%s\"", input->name);
    if (status == RESTRIDE_OK && type.key) {
        TRY(onnx_add_map_input(importer, input->name, &type, &definition));
    } else if (status == RESTRIDE_OK) {
        restride_shape shape;
        TRY(input_shape(importer, input, &type, &shape));
        TRY(graph_add_input(importer->graph, input->name, type.element, &shape, &definition.value));
        definition.value->tensor.container = type.container;
        TRY(onnx_declare_input(importer, input, definition.value));
    }
    return onnx_define(importer, input->name, &definition);
}

static restride_status import_graph(struct importer *importer)
{
    const Onnx__Graph *graph = importer->model->graph;
    if (!graph->n_outputs)
        return INVALID_MODEL("its graph has no outputs");
    for (size_t i = 0; i < graph->n_inputs; i++)
        TRY(import_input(importer, graph->inputs[i]));
    TRY(check_input_shapes_used(importer->options, importer->graph));
    TRY(onnx_import_overridables(importer));
    TRY(onnx_import_nodes(importer, graph));
    for (size_t i = 0; i < graph->n_outputs; i++) {
        struct value *value;
        TRY_IN(onnx_find_value(importer, graph->outputs[i]->name, &value), "output %zu", i);
        if (!value)
            continue;
        TRY(graph_add_output(importer->graph, graph->outputs[i]->name, value));
        TRY(onnx_declare_output(importer, graph->outputs[i]));
    }
    return RESTRIDE_OK;
}

static restride_status copy_metadata(const Onnx__Model *model, struct graph *graph)
{
    restride_metadata *metadata = &graph->metadata;
    restride_metadata_entry *entries;
    TRY_NEW(entries, &graph->arena, model->n_metadata);
    for (size_t i = 0; i < model->n_metadata; i++) {
        TRY_ALLOC(entries[i].key = arena_string(&graph->arena, model->metadata[i]->key));
        TRY_ALLOC(entries[i].value = arena_string(&graph->arena, model->metadata[i]->value));
    }
    metadata->entries = entries;
    metadata->entry_count = model->n_metadata;
    metadata->version = model->version;
    TRY_ALLOC(metadata->producer = arena_string(&graph->arena, model->producer_name));
    TRY_ALLOC(metadata->domain = arena_string(&graph->arena, model->domain));
    TRY_ALLOC(metadata->description = arena_string(&graph->arena, model->description));
    return RESTRIDE_OK;
}

static restride_status import_model(struct importer *importer)
{
    if (!importer->model)
        TRY(read_model(importer));
    const Onnx__Model *model = importer->model;
    importer->model_opset = model->n_opsets ? onnx_default_opset(model->opsets, model->n_opsets) : 1;
    TRY(onnx_inline_functions(importer));
    TRY(onnx_define_initializers(importer, importer->model->graph));
    TRY(onnx_survey(importer));
    TRY(create_imported_graph(importer->options, importer->model->graph->name, &importer->graph));
    TRY(copy_metadata(model, importer->graph));
    /* It also writes means and variances for standard operators. */
    importer->graph->needs_full_precision = strcmp(model->producer_name, "skl2onnx") == 0;
    const restride_status status = import_graph(importer);
    /* Other faults may only follow from what is unsupported, which is what the user must hear of first. */
    return importer->summary->unsupported.rows.count && status != RESTRIDE_OUT_OF_MEMORY ? RESTRIDE_OK : status;
}

static restride_status import_and_free(struct importer *importer, struct graph **graph)
{
    const restride_status status = import_model(importer);
    for (size_t i = 0; i < importer->external_sources.count; i++)
        source_release(importer->external_sources.items[i]);
    arena_free(&importer->arena);
    *graph = importer->graph;
    return status;
}

restride_status onnx_import(struct byte_source *source, const struct import_options *options,
                            struct model_summary *summary, struct graph **graph)
{
    return import_and_free(&(struct importer){.source = source, .options = options, .summary = summary}, graph);
}

restride_status onnx_import_built(const Onnx__Model *model, const struct import_options *options,
                                  struct model_summary *summary, struct graph **graph)
{
    return import_and_free(&(struct importer){.model = model, .options = options, .summary = summary}, graph);
}
