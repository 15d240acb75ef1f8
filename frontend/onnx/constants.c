/* Tensors of the model, inside its file or beside it, as constants of the graph. */
#include "frontend/onnx/importer.h"

#include "base/platform/paths.h"
#include "base/sizes.h"
#include "frontend/weights_file.h"
#include "ir/build/builder.h"
#include "ir/tensor/element.h"
#include "ir/tensor/shape.h"

#include <inttypes.h>
#include <string.h>

static const char *external_entry(const Onnx__Tensor *proto, const char *key)
{
    for (size_t i = 0; i < proto->n_external_data; i++)
        if (strcmp(proto->external_data[i]->key, key) == 0)
            return proto->external_data[i]->value;
    return NULL;
}

/* Leaves `number` as it is if there is no such entry. */
static restride_status external_number(const Onnx__Tensor *proto, const char *key, uint64_t *number)
{
    const char *text = external_entry(proto, key);
    if (!text || !text[0])
        return RESTRIDE_OK;
    *number = 0;
    for (const char *digit = text; *digit; digit++)
        if (*digit < '0' || *digit > '9' || !checked_mul(*number, 10, number) ||
            !checked_add(*number, *digit - '0', number))
            return INVALID_MODEL("the %s of its external data is \"%s\", which is no size", key, text);
    return RESTRIDE_OK;
}

/* Drops "." and resolves ".." by the text alone. The system would follow a link to a folder before going up, and so
 * could leave the model's. */
static restride_status normalize_location(struct arena *arena, const char *location, char **normal)
{
    TRY_NEW(*normal, arena, strlen(location) + 2);
    size_t length = 0;
    bool escapes = path_root_length(location);
    for (const char *part = location; *part && !escapes; part += strspn(part, path_separators)) {
        const size_t part_length = strcspn(part, path_separators);
        if (part_length == 2 && strncmp(part, "..", 2) == 0) {
            escapes = length == 0;
            while (length && (*normal)[length - 1] != '/')
                length--;
            length -= length > 0;
        } else if (part_length != 1 || part[0] != '.') {
            if (!is_plain_file_name(part, part_length))
                return INVALID_MODEL("its external data \"%s\" is no plain name of a file on this system", location);
            if (length)
                (*normal)[length++] = '/';
            memcpy(*normal + length, part, part_length);
            length += part_length;
        }
        part += part_length;
    }
    (*normal)[length] = '\0';
    if (escapes)
        return INVALID_MODEL("its external data \"%s\" lies outside the model's folder", location);
    return length ? RESTRIDE_OK : INVALID_MODEL("its external data has no location");
}

static restride_status open_external(struct importer *importer, const char *location, struct byte_source **source)
{
    char *normal;
    TRY(normalize_location(&importer->arena, location ? location : "", &normal));
    *source = map_get(&importer->external_by_location, normal);
    if (*source)
        return RESTRIDE_OK;
    /* The list has room before the file is open, so that no failure can lose it. */
    TRY_PUSH(importer->external_sources, &importer->arena, NULL);
    TRY_IN(open_weights_file(importer->source, importer->options, normal, source), "its external data");
    importer->external_sources.items[importer->external_sources.count - 1] = *source;
    return map_put(&importer->external_by_location, &importer->arena, normal, *source);
}

static restride_status locate_external(struct importer *importer, const struct onnx_tensor *tensor,
                                       struct byte_source **source, uint64_t *offset)
{
    uint64_t length = tensor->bytes;
    *offset = 0;
    TRY(external_number(tensor->proto, "offset", offset));
    TRY(external_number(tensor->proto, "length", &length));
    /* Some writers spell a length that is not stated as 0, and ONNX Runtime reads it so. */
    if (length && length != tensor->bytes)
        return INVALID_MODEL("its external data has %" PRIu64 " bytes, but %s%s takes %zu", length,
                             type_name(tensor->type), shape_text(&tensor->shape).chars, tensor->bytes);
    return open_external(importer, external_entry(tensor->proto, "location"), source);
}

static restride_status borrow_host_data(struct importer *importer, const Onnx__Tensor *proto,
                                        struct byte_source **source)
{
    TRY_PUSH(importer->external_sources, &importer->arena, NULL);
    TRY(source_from_memory(importer->model->graph->name, proto->raw_data.data, proto->raw_data.len, source));
    importer->external_sources.items[importer->external_sources.count - 1] = *source;
    return RESTRIDE_OK;
}

restride_status onnx_add_constant(struct importer *importer, const Onnx__Tensor *proto, const char *name,
                                  struct value **value)
{
    struct onnx_tensor tensor;
    const restride_status status = onnx_tensor_check(proto, &tensor);
    /* What is unsupported is listed by its cause alone. */
    if (status == RESTRIDE_UNSUPPORTED)
        return status;
    TRY_IN(status, "constant \"%s\"", name);

    struct byte_source *source = importer->source;
    if (tensor.type == RESTRIDE_STRING) {
        void *strings = arena_array(&importer->arena, tensor.bytes + tensor.string_bytes, 1);
        TRY_ALLOC(strings);
        TRY(onnx_tensor_read(&tensor, source, strings));
        return graph_add_constant(importer->graph, name, tensor.type, &tensor.shape, strings, value);
    }
    uint64_t offset = proto->skipped_offset;
    if (tensor.is_external) {
        TRY_IN(locate_external(importer, &tensor, &source, &offset), "constant \"%s\"", name);
    } else if (!source) {
        TRY(borrow_host_data(importer, proto, &source));
    } else if (proto->skipped_bytes < tensor.bytes) {
        TRY(graph_add_constant(importer->graph, name, tensor.type, &tensor.shape, NULL, value));
        return onnx_tensor_read(&tensor, source, (*value)->tensor.data);
    }
    TRY(graph_add_stored_constant(importer->graph, name, tensor.type, &tensor.shape, source, offset, value));
    return normalize_bool_constant(*value);
}
