/* The host API's tensors. */
#include "restride/restride.h"

#include "base/budget.h"
#include "base/memory.h"
#include "base/pages.h"
#include "base/status.h"
#include "base/text.h"
#include "ir/tensor/element.h"
#include "restride/inspect.h"
#include "serialize/onnx/wire.h"
#include "serialize/tensor_file.h"

#include <string.h>

restride_status restride_buffer_allocate(size_t bytes, void **buffer)
{
    if (!buffer)
        return INVALID_ARGUMENT("there is no place for the buffer");
    struct budget none_of_its_own = {0};
    struct budget_scope scope;
    budget_enter(&scope, &none_of_its_own);
    *buffer = memory_aligned(bytes);
    return budget_leave(&scope, *buffer ? RESTRIDE_OK
                                        : FAIL(RESTRIDE_OUT_OF_MEMORY, "out of memory: %zu bytes are needed", bytes));
}

void restride_buffer_free(void *buffer)
{
    memory_return_to_system(buffer);
}

restride_status restride_tensor_allocate(restride_tensor *tensor)
{
    if (!tensor)
        return INVALID_ARGUMENT("the tensor is NULL");
    tensor->data = NULL;
    tensor->strides = NULL;
    size_t bytes;
    TRY(tensor_dense_bytes(tensor, &bytes));
    TRY(restride_buffer_allocate(bytes, &tensor->data));
    memset(tensor->data, 0, bytes);
    return RESTRIDE_OK;
}

restride_status restride_tensor_read(const char *path, restride_tensor *tensor)
{
    return path && tensor ? tensor_file_read(path, tensor) : INVALID_ARGUMENT("the path or the tensor is NULL");
}

restride_status restride_tensor_read_bytes(const char *name, const void *bytes, size_t size, restride_tensor *tensor)
{
    if (!name || !tensor || (size && !bytes))
        return INVALID_ARGUMENT("the name, the bytes or the tensor is NULL");
    return tensor_file_read_bytes(name, bytes, size, tensor);
}

restride_status restride_tensor_read_name(const char *path, char **name)
{
    if (!path || !name)
        return INVALID_ARGUMENT("the path or the place for the name is NULL");
    struct byte_source *source;
    TRY(source_open(path, &source));
    struct arena arena = {0};
    struct text text = {0};
    ProtobufCMessage *message;
    const restride_status status = onnx_unpack(source, &onnx__tensor__descriptor, &arena, &message);
    if (status == RESTRIDE_OK)
        text_append(&text, ((const Onnx__Tensor *)message)->name);
    arena_free(&arena);
    source_release(source);
    return status == RESTRIDE_OK || status == RESTRIDE_INVALID_MODEL ? text_finish(&text, name) : status;
}

restride_status restride_tensor_write(const char *path, const char *name, const restride_tensor *tensor)
{
    return path && tensor ? tensor_file_write(path, name, tensor) : INVALID_ARGUMENT("the path or the tensor is NULL");
}

void restride_tensor_free(restride_tensor *tensor)
{
    if (!tensor)
        return;
    memory_free(tensor->data);
    tensor->data = NULL;
}

double restride_tensor_get(const restride_tensor *tensor, size_t position)
{
    return element_get_double(tensor->type, tensor->data, tensor_element_offset(tensor, position));
}

void restride_tensor_set(restride_tensor *tensor, size_t position, double value)
{
    element_set_double(tensor->type, tensor->data, tensor_element_offset(tensor, position), value);
}

const char *restride_tensor_string(const restride_tensor *tensor, size_t position)
{
    return tensor->type == RESTRIDE_STRING ? tensor_string(tensor, position) : "";
}
