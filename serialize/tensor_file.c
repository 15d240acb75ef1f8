#include "serialize/tensor_file.h"

#include "base/memory.h"
#include "ir/tensor/element.h"
#include "ir/tensor/shape.h"
#include "serialize/foreign_file.h"
#include "serialize/onnx/tensor.h"
#include "serialize/paths.h"
#include "serialize/tensor_file_npy.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { GATHER_BYTES = 16 << 10, CAUSE_BYTES = 1024 };

restride_status tensor_dense_bytes(const restride_tensor *tensor, size_t *bytes)
{
    if (!type_bits(tensor->type))
        return INVALID_ARGUMENT("%d is no element type", (int)tensor->type);
    return shape_bytes(&tensor->shape, tensor->type, bytes);
}

int64_t tensor_element_offset(const restride_tensor *tensor, size_t position)
{
    int64_t rest = (int64_t)position;
    if (!tensor->strides)
        return rest;
    int64_t offset = 0;
    for (int axis = tensor->shape.rank - 1; axis >= 0 && rest; axis--) {
        offset += rest % tensor->shape.dims[axis] * tensor->strides[axis];
        rest /= tensor->shape.dims[axis];
    }
    return offset;
}

const char *tensor_string(const restride_tensor *tensor, size_t position)
{
    return element_get_string(tensor->data, tensor_element_offset(tensor, position));
}

/* Copies the elements that make up `bytes` bytes from `first_byte` of the tensor's dense form. */
static void gather_elements(const restride_tensor *tensor, size_t first_byte, size_t bytes, char *to)
{
    const size_t size = type_bytes(tensor->type);
    for (size_t done = 0; done < bytes; done += size) {
        const int64_t offset = tensor_element_offset(tensor, (first_byte + done) / size);
        memcpy(to + done, (const char *)tensor->data + offset * (int64_t)size, size);
    }
}

static void swap_byte_order(char *data, size_t bytes, size_t size)
{
    for (char *element = data; element < data + bytes; element += size)
        for (size_t i = 0; i < size / 2; i++) {
            const char low = element[i];
            element[i] = element[size - 1 - i];
            element[size - 1 - i] = low;
        }
}

static restride_status reorder_from_fortran(restride_tensor *tensor, size_t bytes)
{
    int64_t strides[RESTRIDE_MAX_RANK];
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        strides[axis] = shape_product(&tensor->shape, 0, axis);
    restride_tensor stored = *tensor;
    stored.strides = strides;
    char *row_major = memory_aligned(bytes);
    TRY_ALLOC(row_major);
    gather_elements(&stored, 0, bytes, row_major);
    memory_free(tensor->data);
    tensor->data = row_major;
    return RESTRIDE_OK;
}

static restride_status read_npy(const struct byte_source *source, restride_tensor *tensor)
{
    struct npy_header header;
    TRY(npy_read_header(source, &header));
    *tensor = (restride_tensor){.type = header.type, .shape = header.shape};
    size_t bytes;
    TRY(tensor_dense_bytes(tensor, &bytes));
    if (header.type == RESTRIDE_STRING)
        return npy_read_strings(source, &header, &tensor->data);
    const uint64_t present = source_size(source) - header.data_offset;
    if (present < bytes)
        return INVALID_ARGUMENT("it is cut short: it holds %" PRIu64 " bytes of data, but %s%s takes %zu", present,
                                type_name(tensor->type), shape_text(&tensor->shape).chars, bytes);
    TRY_ALLOC(tensor->data = memory_aligned(bytes));
    TRY(source_read(source, header.data_offset, bytes, tensor->data));
    if (header.is_big_endian)
        swap_byte_order(tensor->data, bytes, type_bytes(tensor->type));
    normalize_bools(tensor->type, tensor->data, bytes);
    return header.is_fortran_order ? reorder_from_fortran(tensor, bytes) : RESTRIDE_OK;
}

static restride_status read_proto(const struct byte_source *source, struct arena *arena, restride_tensor *tensor)
{
    ProtobufCMessage *message;
    struct onnx_tensor stored;
    TRY(onnx_unpack(source, &onnx__tensor__descriptor, arena, &message));
    TRY(onnx_tensor_check((const Onnx__Tensor *)message, &stored));
    if (stored.is_external)
        return UNSUPPORTED("its data is in another file, which only a model's tensors may do");
    *tensor = (restride_tensor){stored.type, stored.shape, memory_aligned(stored.bytes + stored.string_bytes)};
    TRY_ALLOC(tensor->data);
    return onnx_tensor_read(&stored, source, tensor->data);
}

static bool is_onnx_model(const struct byte_source *source)
{
    struct arena arena = {0};
    ProtobufCMessage *message;
    const bool has_graph = onnx_unpack(source, &onnx__model__descriptor, &arena, &message) == RESTRIDE_OK &&
                           ((const Onnx__Model *)message)->graph;
    arena_free(&arena);
    return has_graph;
}

static restride_status refuse_foreign_file(const struct byte_source *source)
{
    const char *kind = identify_foreign_file(source).kind;
    if (!kind && is_onnx_model(source))
        kind = "an ONNX model";
    return kind ? INVALID_ARGUMENT("it is neither a .npy file nor an ONNX TensorProto, and looks like %s", kind)
                : RESTRIDE_OK;
}

static restride_status read_source(const struct byte_source *source, restride_tensor *tensor)
{
    if (!source_size(source))
        return INVALID_ARGUMENT("the file is empty");
    TRY(source_refuse_lfs_pointer(source, RESTRIDE_INVALID_ARGUMENT));
    if (npy_has_magic(source))
        return read_npy(source, tensor);
    struct arena arena = {0};
    const restride_status status = read_proto(source, &arena, tensor);
    arena_free(&arena);
    if (status == RESTRIDE_OK || status == RESTRIDE_OUT_OF_MEMORY)
        return status;
    /* Looking for another kind of file replaces the message. */
    char cause[CAUSE_BYTES];
    snprintf(cause, sizeof cause, "%s", status_message());
    TRY(refuse_foreign_file(source));
    if (status != RESTRIDE_INVALID_MODEL)
        return FAIL(status, "%s", cause);
    if (!path_ends_with(source_name(source), ".pb"))
        return INVALID_ARGUMENT(
            "it is neither a .npy file nor a valid ONNX TensorProto, but binary data of an unknown kind");
    return INVALID_ARGUMENT("it is neither a .npy file nor a valid ONNX TensorProto: %s", cause);
}

/* Releases the source. */
static restride_status read_and_release(const char *name, struct byte_source *source, restride_tensor *tensor)
{
    const restride_status status = read_source(source, tensor);
    source_release(source);
    if (status != RESTRIDE_OK) {
        memory_free(tensor->data);
        *tensor = (restride_tensor){0};
    }
    return path_context(name, status);
}

restride_status tensor_file_read(const char *path, restride_tensor *tensor)
{
    *tensor = (restride_tensor){0};
    struct byte_source *source;
    TRY(source_open(path, &source));
    return read_and_release(path, source, tensor);
}

restride_status tensor_file_read_bytes(const char *name, const void *bytes, size_t size, restride_tensor *tensor)
{
    *tensor = (restride_tensor){0};
    struct byte_source *source;
    TRY(source_from_memory(name, bytes, size, &source));
    return read_and_release(name, source, tensor);
}

struct text_buffer {
    ProtobufCBuffer base;
    struct text *text;
};

static void append_to_text(ProtobufCBuffer *buffer, size_t count, const uint8_t *bytes)
{
    text_append_bytes(((struct text_buffer *)buffer)->text, (const char *)bytes, count);
}

/* All of a TensorProto up to its raw data, of which strings have none. */
static restride_status format_proto_header(const char *name, const restride_tensor *tensor, size_t bytes,
                                           struct text *header)
{
    restride_shape shape = tensor->shape;
    Onnx__Tensor proto = ONNX__TENSOR__INIT;
    proto.n_dims = (size_t)shape.rank;
    proto.dims = shape.dims;
    proto.has_element_type = true;
    proto.element_type = (int32_t)tensor->type;
    proto.name = (char *)name;
    struct text_buffer buffer = {{append_to_text}, header};
    protobuf_c_message_pack_to_buffer(&proto.base, &buffer.base);
    uint8_t start[2 * MAX_VARINT_BYTES];
    if (tensor->type != RESTRIDE_STRING)
        append_to_text(&buffer.base, wire_encode_field_start(TENSOR_RAW_DATA, bytes, start), start);
    for (size_t i = 0; tensor->type == RESTRIDE_STRING && i < bytes / sizeof(char *); i++) {
        const char *string = tensor_string(tensor, i);
        append_to_text(&buffer.base, wire_encode_field_start(TENSOR_STRING_DATA, strlen(string), start), start);
        text_append(header, string);
    }
    return header->failed ? OUT_OF_MEMORY() : RESTRIDE_OK;
}

static restride_status write_elements(struct file_writer *writer, const restride_tensor *tensor, size_t bytes)
{
    if (!tensor->strides || type_is_packed(tensor->type))
        return file_writer_write(writer, tensor->data, bytes);
    char gathered[GATHER_BYTES];
    for (size_t done = 0; done < bytes; done += sizeof gathered) {
        const size_t count = bytes - done < sizeof gathered ? bytes - done : sizeof gathered;
        gather_elements(tensor, done, count, gathered);
        TRY(file_writer_write(writer, gathered, count));
    }
    return RESTRIDE_OK;
}

static bool is_row_major(const restride_tensor *tensor)
{
    const restride_shape *shape = &tensor->shape;
    for (int axis = 0; tensor->strides && axis < shape->rank; axis++)
        if (shape->dims[axis] > 1 && tensor->strides[axis] != shape_product(shape, axis + 1, shape->rank))
            return false;
    return true;
}

static restride_status write_file(const char *path, const char *name, const restride_tensor *tensor,
                                  struct text *header, struct file_writer **writer)
{
    size_t bytes;
    TRY(tensor_dense_bytes(tensor, &bytes));
    if (bytes && !tensor->data)
        return INVALID_ARGUMENT("the tensor has no data");
    if (bytes && type_is_packed(tensor->type) && !is_row_major(tensor))
        return INVALID_ARGUMENT("a tensor of %s must be dense and row-major", type_name(tensor->type));
    TRY(path_ends_with(path, ".pb") ? format_proto_header(name, tensor, bytes, header)
                                    : npy_format_header(tensor, header));
    TRY(file_writer_open(path, writer));
    TRY(file_writer_write(*writer, header->chars, header->length));
    if (tensor->type != RESTRIDE_STRING)
        TRY(write_elements(*writer, tensor, bytes));
    else if (!path_ends_with(path, ".pb"))
        TRY(npy_write_strings(*writer, tensor));
    return file_writer_commit(*writer);
}

restride_status tensor_file_write(const char *path, const char *name, const restride_tensor *tensor)
{
    struct text header = {0};
    struct file_writer *writer = NULL;
    const restride_status status = write_file(path, name, tensor, &header, &writer);
    file_writer_free(writer);
    text_free(&header);
    return path_context(path, status);
}
