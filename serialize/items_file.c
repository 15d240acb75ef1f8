#include "serialize/items_file.h"

#include "base/memory.h"
#include "ir/op.h"
#include "ir/tensor/element.h"
#include "serialize/foreign_file.h"
#include "serialize/onnx/tensor.h"
#include "serialize/paths.h"
#include "serialize/tensor_file.h"

void items_free(restride_items *items)
{
    for (int64_t i = 0; i < items->length; i++)
        memory_free(items->tensors[i].data);
    memory_free(items->tensors);
    *items = (restride_items){0};
}

static const char *message_name(restride_container container)
{
    return container & RESTRIDE_OPTIONAL ? "OptionalProto" : "SequenceProto";
}

static restride_status check_holds(const Onnx__Container *proto, Onnx__Container__Kind kind, bool is_optional)
{
    const size_t count = kind == ONNX__CONTAINER__KIND__TENSOR ? proto->n_tensors : proto->n_sequences;
    const size_t all =
        proto->n_tensors + proto->n_sparse_tensors + proto->n_sequences + proto->n_maps + proto->n_optionals;
    if (all != count || proto->kind > ONNX__CONTAINER__KIND__OPTIONAL)
        return INVALID_MODEL("it holds something other than %s",
                             kind == ONNX__CONTAINER__KIND__TENSOR ? "tensors" : "a sequence");
    return is_optional && count > 1 ? INVALID_MODEL("it has %zu elements", count) : RESTRIDE_OK;
}

static restride_status read_item(const struct byte_source *source, const Onnx__Tensor *proto, restride_tensor *tensor)
{
    struct onnx_tensor stored;
    TRY(onnx_tensor_check(proto, &stored));
    if (stored.is_external)
        return UNSUPPORTED("only a model's tensors may have their data in another file");
    *tensor = (restride_tensor){stored.type, stored.shape, memory_aligned(stored.bytes + stored.string_bytes)};
    return tensor->data ? onnx_tensor_read(&stored, source, tensor->data) : OUT_OF_MEMORY();
}

static restride_status read_container(const struct byte_source *source, struct arena *arena,
                                      restride_container container, restride_items *items)
{
    if (!source_size(source))
        return INVALID_ARGUMENT("the file is empty");
    ProtobufCMessage *message;
    TRY(onnx_unpack(source, &onnx__container__descriptor, arena, &message));
    const Onnx__Container *proto = (const Onnx__Container *)message;
    if (container == RESTRIDE_OPTIONAL_SEQUENCE) {
        TRY(check_holds(proto, ONNX__CONTAINER__KIND__SEQUENCE, true));
        proto = proto->n_sequences ? proto->sequences[0] : NULL;
    }
    if (proto)
        TRY(check_holds(proto, ONNX__CONTAINER__KIND__TENSOR, container == RESTRIDE_OPTIONAL));
    if (!proto || !proto->n_tensors) {
        items->length = proto && container != RESTRIDE_OPTIONAL ? 0 : -1;
        return RESTRIDE_OK;
    }
    TRY_ALLOC(items->tensors = memory_zeroed(proto->n_tensors, sizeof *items->tensors));
    items->length = (int64_t)proto->n_tensors;
    for (size_t i = 0; i < proto->n_tensors; i++)
        TRY_IN(read_item(source, proto->tensors[i], &items->tensors[i]), "item %zu", i);
    return RESTRIDE_OK;
}

static restride_status read_container_file(const char *path, restride_container container, restride_items *items)
{
    struct byte_source *source;
    TRY(source_open(path, &source));
    struct arena arena = {0};
    restride_status status = source_refuse_lfs_pointer(source, RESTRIDE_INVALID_ARGUMENT);
    if (status == RESTRIDE_OK)
        status = read_container(source, &arena, container, items);
    arena_free(&arena);
    const char *kind = status == RESTRIDE_INVALID_MODEL ? identify_foreign_file(source).kind : NULL;
    source_release(source);
    if (status == RESTRIDE_INVALID_MODEL)
        status = INVALID_ARGUMENT("it is neither a tensor nor a valid ONNX %s: %s%s", message_name(container),
                                  kind ? "it looks like " : "", kind ? kind : status_message());
    if (status != RESTRIDE_OK)
        items_free(items);
    return path_context(path, status);
}

static restride_status read_only_item(const char *path, restride_items *items)
{
    restride_tensor *tensor = memory_zeroed(1, sizeof *tensor);
    TRY_ALLOC(tensor);
    const restride_status status = tensor_file_read(path, tensor);
    if (status == RESTRIDE_OK)
        *items = (restride_items){tensor, 1};
    else
        memory_free(tensor);
    return status;
}

restride_status items_file_read(const char *path, restride_container container, restride_items *items)
{
    *items = (restride_items){0};
    if (container == RESTRIDE_TENSOR)
        return read_only_item(path, items);
    const restride_status status = read_container_file(path, container, items);
    /* A scalar's TensorProto also reads as a container without items. */
    if (items->length > 0 || read_only_item(path, items) == RESTRIDE_OK || status == RESTRIDE_OK)
        return RESTRIDE_OK;
    /* The container's fault is the one to tell, and trying for a tensor has replaced its message. */
    return read_container_file(path, container, items);
}

static restride_status describe_item(struct arena *arena, const restride_tensor *tensor, Onnx__Tensor **proto)
{
    size_t bytes;
    TRY(tensor_dense_bytes(tensor, &bytes));
    if (tensor->strides || (bytes && !tensor->data))
        return INVALID_ARGUMENT("it must have dense data");
    TRY_NEW(*proto, arena, 1);
    onnx__tensor__init(*proto);
    (*proto)->n_dims = (size_t)tensor->shape.rank;
    (*proto)->dims = (int64_t *)tensor->shape.dims;
    (*proto)->has_element_type = true;
    (*proto)->element_type = (int32_t)tensor->type;
    if (tensor->type == RESTRIDE_STRING) {
        (*proto)->n_string_data = bytes / sizeof(char *);
        return onnx_list_strings(arena, tensor->data, (*proto)->n_string_data, &(*proto)->string_data);
    }
    (*proto)->has_raw_data = bytes > 0;
    (*proto)->raw_data = (ProtobufCBinaryData){bytes, tensor->data};
    return RESTRIDE_OK;
}

struct file_buffer {
    ProtobufCBuffer base;
    struct file_writer *writer;
    restride_status status;
};

static void append_to_file(ProtobufCBuffer *base, size_t count, const uint8_t *bytes)
{
    struct file_buffer *buffer = (struct file_buffer *)base;
    if (buffer->status == RESTRIDE_OK)
        buffer->status = file_writer_write(buffer->writer, bytes, count);
}

static restride_status write_message(const char *path, const Onnx__Container *proto)
{
    if (protobuf_c_message_get_packed_size(&proto->base) > INT32_MAX)
        return FAIL(RESTRIDE_LIMIT_EXCEEDED, "a .pb file holds at most 2 GiB");
    struct file_buffer buffer = {{append_to_file}};
    TRY(file_writer_open(path, &buffer.writer));
    protobuf_c_message_pack_to_buffer(&proto->base, &buffer.base);
    const restride_status status = buffer.status == RESTRIDE_OK ? file_writer_commit(buffer.writer) : buffer.status;
    file_writer_free(buffer.writer);
    return status;
}

static restride_status write_container(const char *path, const char *name, restride_container container,
                                       const restride_items *items, struct arena *arena)
{
    if (!path_ends_with(path, ".pb"))
        return INVALID_ARGUMENT("the name of a file that holds an ONNX %s must end in .pb", message_name(container));
    Onnx__Container inner = ONNX__CONTAINER__INIT, outer = ONNX__CONTAINER__INIT;
    inner.name = outer.name = (char *)name;
    inner.has_kind = outer.has_kind = true;
    inner.kind = ONNX__CONTAINER__KIND__TENSOR;
    inner.n_tensors = items->length > 0 ? (size_t)items->length : 0;
    TRY_NEW(inner.tensors, arena, inner.n_tensors);
    for (size_t i = 0; i < inner.n_tensors; i++)
        TRY_IN(describe_item(arena, &items->tensors[i], &inner.tensors[i]), "item %zu", i);
    /* onnx takes an optional to be without an element only if its kind is undefined. */
    if (items->length < 0)
        return write_message(path, &outer);
    outer.kind = ONNX__CONTAINER__KIND__SEQUENCE;
    outer.n_sequences = 1;
    outer.sequences = (Onnx__Container *[]){&inner};
    return write_message(path, container == RESTRIDE_OPTIONAL_SEQUENCE ? &outer : &inner);
}

restride_status items_file_write(const char *path, const char *name, restride_container container,
                                 const restride_items *items)
{
    const bool fits = items->length == -1 ? container & RESTRIDE_OPTIONAL
                                          : items->length == 1 || (items->length >= 0 && container & RESTRIDE_SEQUENCE);
    if (!fits || (items->length > 0 && !items->tensors))
        return path_context(path, INVALID_ARGUMENT("the items do not make %s", container_phrase(container)));
    if (container == RESTRIDE_TENSOR)
        return tensor_file_write(path, name, items->tensors);
    struct arena arena = {0};
    const restride_status status = write_container(path, name, container, items, &arena);
    arena_free(&arena);
    return path_context(path, status);
}
