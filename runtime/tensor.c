/* The host API's tensors. */
#include "restride/restride.h"

#include "ir/base/element.h"
#include "ir/base/memory.h"
#include "ir/base/status.h"
#include "serialize/tensor_file.h"

#include <string.h>

restride_status restride_tensor_allocate(restride_tensor *tensor)
{
    if (!tensor)
        return INVALID_ARGUMENT("the tensor is NULL");
    tensor->data = NULL;
    tensor->strides = NULL;
    size_t bytes;
    TRY(tensor_dense_bytes(tensor, &bytes));
    TRY_ALLOC(tensor->data = memory_aligned(bytes));
    memset(tensor->data, 0, bytes);
    return RESTRIDE_OK;
}

restride_status restride_tensor_read(const char *path, restride_tensor *tensor)
{
    return path && tensor ? tensor_file_read(path, tensor) : INVALID_ARGUMENT("the path or the tensor is NULL");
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
