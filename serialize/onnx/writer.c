/* The model around the nodes. protobuf-c packs all but the initializers' data, which is streamed in between. */
#include "serialize/onnx/writer.h"

#include "base/memory.h"
#include "base/platform/paths.h"
#include "serialize/onnx/names.h"
#include "serialize/onnx/subgraphs.h"

#include <inttypes.h>
#include <string.h>

enum { MODEL_GRAPH = 7, GRAPH_INITIALIZERS = 5 };

/* Smaller tensors stay in the model, where shape inference can read them. */
enum { LEAST_EXTERNAL_BYTES = 1024 };

/* Protocol Buffers stop at 2 GiB, and readers want some room below that. */
static const uint64_t most_message_bytes = INT32_MAX - (1 << 20);

struct initializer {
    Onnx__Tensor proto; /* without its data */
    struct blob *blob;
    bool is_external;
};

struct model_writer {
    struct draft draft;
    Onnx__Model model;
    Onnx__Graph graph;
    struct initializer *initializers;
    size_t initializer_count;
};

static restride_status list_opsets(struct model_writer *writer, int version)
{
    struct draft *draft = &writer->draft;
    writer->model.n_opsets = 1 + draft->domains.count;
    TRY_NEW(writer->model.opsets, &draft->exporter.arena, writer->model.n_opsets);
    for (size_t i = 0; i < writer->model.n_opsets; i++) {
        Onnx__Opset *opset;
        TRY_NEW(opset, &draft->exporter.arena, 1);
        onnx__opset__init(opset);
        opset->domain = (char *)(i ? draft->domains.items[i - 1] : "");
        opset->has_version = true;
        opset->version = !i ? version : strcmp(opset->domain, ML_DOMAIN) == 0 ? ML_OPSET : 1;
        writer->model.opsets[i] = opset;
    }
    return RESTRIDE_OK;
}

/* Each has a blob of its own, under its input's name. */
static restride_status add_input_defaults(struct exporter *exporter)
{
    for (size_t i = 0; i < exporter->graph->overridables.count; i++) {
        const struct overridable *overridable = &exporter->graph->overridables.items[i];
        const struct value *initial = overridable->initial;
        if (!overridable->input)
            continue;
        if (initial->tensor.type == RESTRIDE_STRING)
            return UNSUPPORTED("strings as the default of an input cannot be written");
        const struct blob wanted = {initial->constant, initial->tensor.type, initial->tensor.shape,
                                    .bytes = initial->constant->bytes, .name = exporter->names[overridable->input->id]};
        struct blob *blob = arena_copy(&exporter->arena, &wanted, 1, sizeof wanted);
        TRY_ALLOC(blob);
        TRY_PUSH(exporter->blobs, &exporter->arena, blob);
    }
    return RESTRIDE_OK;
}

static restride_status list_initializers(struct model_writer *writer)
{
    struct exporter *exporter = &writer->draft.exporter;
    TRY(add_input_defaults(exporter));
    writer->initializer_count = exporter->blobs.count;
    TRY_NEW(writer->initializers, &exporter->arena, exporter->blobs.count);
    for (size_t i = 0; i < exporter->blobs.count; i++) {
        struct blob *blob = exporter->blobs.items[i];
        Onnx__Tensor *proto = &writer->initializers[i].proto;
        writer->initializers[i].blob = blob;
        onnx__tensor__init(proto);
        proto->name = (char *)blob->name;
        proto->n_dims = (size_t)blob->shape.rank;
        proto->dims = blob->shape.dims;
        proto->has_element_type = true;
        proto->element_type = (int32_t)blob->type;
    }
    return RESTRIDE_OK;
}

/* Packages read their vocabularies and labels from it. */
static restride_status keep_metadata(struct model_writer *writer)
{
    struct exporter *exporter = &writer->draft.exporter;
    const restride_metadata *metadata = &exporter->graph->metadata;
    Onnx__Model *model = &writer->model;
    if (metadata->domain[0])
        model->domain = (char *)metadata->domain;
    if (metadata->description[0])
        model->description = (char *)metadata->description;
    model->version = metadata->version;
    model->has_version = metadata->version != 0;
    TRY_NEW(model->metadata, &exporter->arena, metadata->entry_count);
    for (size_t i = 0; i < metadata->entry_count; i++) {
        Onnx__Entry entry = ONNX__ENTRY__INIT;
        entry.key = (char *)metadata->entries[i].key;
        entry.value = (char *)metadata->entries[i].value;
        TRY_ALLOC(model->metadata[model->n_metadata++] = arena_copy(&exporter->arena, &entry, 1, sizeof entry));
    }
    return RESTRIDE_OK;
}

static restride_status build_model(struct model_writer *writer)
{
    struct draft *draft = &writer->draft;
    struct exporter *exporter = &draft->exporter;
    TRY(draft_write_graph(draft, &writer->graph));
    TRY(exporter_check_expressed(exporter, "ONNX"));
    const struct onnx_versions versions = onnx_versions_for(exporter->graph);
    writer->model.has_ir_version = true;
    writer->model.ir_version = versions.ir;
    writer->model.producer_name = (char *)"Restride";
    writer->model.producer_version = (char *)exporter->options->version;
    TRY(keep_metadata(writer));
    TRY(list_opsets(writer, versions.opset));
    return list_initializers(writer);
}

static uint64_t field_bytes(uint32_t number, uint64_t length)
{
    uint8_t start[2 * MAX_VARINT_BYTES];
    return wire_encode_field_start(number, length, start) + length;
}

static uint64_t initializer_bytes(const struct initializer *initializer)
{
    return onnx__tensor__get_packed_size(&initializer->proto) +
           (initializer->is_external ? 0 : field_bytes(TENSOR_RAW_DATA, initializer->blob->bytes));
}

static uint64_t graph_bytes(const struct model_writer *writer)
{
    uint64_t bytes = onnx__graph__get_packed_size(&writer->graph);
    for (size_t i = 0; i < writer->initializer_count; i++)
        bytes += field_bytes(GRAPH_INITIALIZERS, initializer_bytes(&writer->initializers[i]));
    return bytes;
}

static restride_status refer_to_file(struct exporter *exporter, struct initializer *initializer, const char *location)
{
    const struct blob *blob = initializer->blob;
    const char *const entries[][2] = {{"location", location},
                                      {"offset", EXPORTER_FORMAT(exporter, "%" PRIu64, blob->offset)},
                                      {"length", EXPORTER_FORMAT(exporter, "%" PRIu64, blob->bytes)}};
    Onnx__Tensor *proto = &initializer->proto;
    initializer->is_external = true;
    proto->has_location = true;
    proto->location = ONNX__TENSOR__LOCATION__EXTERNAL;
    proto->n_external_data = COUNT_OF(entries);
    TRY_NEW(proto->external_data, &exporter->arena, COUNT_OF(entries));
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        TRY_NEW(proto->external_data[i], &exporter->arena, 1);
        onnx__entry__init(proto->external_data[i]);
        proto->external_data[i]->key = (char *)entries[i][0];
        proto->external_data[i]->value = (char *)entries[i][1];
    }
    return exporter->status;
}

static restride_status write_external_data(struct model_writer *writer, const char *path, struct file_writer *file)
{
    struct exporter *exporter = &writer->draft.exporter;
    uint64_t placed = 0;
    uint64_t written = 0;
    for (size_t i = 0; i < writer->initializer_count; i++) {
        struct initializer *initializer = &writer->initializers[i];
        if (initializer->blob->bytes < LEAST_EXTERNAL_BYTES)
            continue;
        blob_place(initializer->blob, &placed);
        TRY(refer_to_file(exporter, initializer, path_name(path)));
        TRY(blob_write_placed(exporter, initializer->blob, file, &written));
    }
    if (graph_bytes(writer) > most_message_bytes)
        return FAIL(RESTRIDE_LIMIT_EXCEEDED, "even without its weights, the model is past ONNX's limit of 2 GiB");
    return RESTRIDE_OK;
}

static restride_status write_field_start(struct file_writer *file, uint32_t number, uint64_t length)
{
    uint8_t start[2 * MAX_VARINT_BYTES];
    return file_writer_write(file, start, wire_encode_field_start(number, length, start));
}

static restride_status write_message(struct file_writer *file, const ProtobufCMessage *message)
{
    uint8_t *bytes = memory_zeroed(protobuf_c_message_get_packed_size(message) + 1, 1);
    TRY_ALLOC(bytes);
    const restride_status status = file_writer_write(file, bytes, protobuf_c_message_pack(message, bytes));
    memory_free(bytes);
    return status;
}

/* Fields may come in any order, so the graph follows the rest of the model, and the initializers that of the graph. */
static restride_status write_model(struct model_writer *writer, struct file_writer *file)
{
    TRY(write_message(file, &writer->model.base));
    TRY(write_field_start(file, MODEL_GRAPH, graph_bytes(writer)));
    TRY(write_message(file, &writer->graph.base));
    for (size_t i = 0; i < writer->initializer_count; i++) {
        const struct initializer *initializer = &writer->initializers[i];
        TRY(write_field_start(file, GRAPH_INITIALIZERS, initializer_bytes(initializer)));
        TRY(write_message(file, &initializer->proto.base));
        if (initializer->is_external)
            continue;
        TRY(write_field_start(file, TENSOR_RAW_DATA, initializer->blob->bytes));
        TRY(blob_write(&writer->draft.exporter, initializer->blob, file));
    }
    return RESTRIDE_OK;
}

static char *external_data_path(struct arena *arena, const char *model_path)
{
    return arena_format(arena, "%s.data", model_path);
}

static restride_status write_files(struct model_writer *writer, struct export_result *result)
{
    struct exporter *exporter = &writer->draft.exporter;
    const struct export_options *options = exporter->options;
    struct file_writer *data_file = NULL;
    struct file_writer *model_file;
    const bool is_too_large =
        graph_bytes(writer) > (options->most_onnx_bytes ? options->most_onnx_bytes : most_message_bytes);
    TRY(exporter_open(exporter, is_too_large ? external_data_path : NULL, result, &data_file, &model_file));
    if (data_file)
        TRY(write_external_data(writer, result->weights_path, data_file));
    TRY(write_model(writer, model_file));
    result->compressed_count = exporter->compressed_count;
    return exporter_commit(exporter);
}

restride_status onnx_write(struct graph *graph, const struct export_options *options, struct export_result *result)
{
    struct model_writer writer = {.model = ONNX__MODEL__INIT, .graph = ONNX__GRAPH__INIT};
    *result = (struct export_result){0};
    restride_status status = exporter_start(&writer.draft.exporter, graph, options);
    if (status == RESTRIDE_OK)
        status = build_model(&writer);
    if (status == RESTRIDE_OK)
        status = write_files(&writer, result);
    exporter_free(&writer.draft.exporter);
    return status;
}
