#include "items.h"

#include <inttypes.h>
#include <stdlib.h>

void clear_items(restride_items *items)
{
    for (int64_t i = 0; i < items->length; i++)
        restride_tensor_free(&items->tensors[i]);
    free(items->tensors);
    *items = (restride_items){.length = -1};
}

restride_tensor *append_item(restride_items *items)
{
    items->length = items->length < 0 ? 1 : items->length + 1;
    items->tensors = resize(items->tensors, (size_t)items->length, sizeof *items->tensors);
    items->tensors[items->length - 1] = (restride_tensor){0};
    return &items->tensors[items->length - 1];
}

bool change_type(restride_tensor *tensor, restride_type type)
{
    if (tensor->type == type)
        return true;
    restride_tensor changed = {type, tensor->shape};
    if (!succeeded(restride_tensor_allocate(&changed)))
        return false;
    const struct number_range range = range_of_type(type);
    const size_t count = element_count(&tensor->shape);
    for (size_t i = 0; i < count; i++)
        restride_tensor_set(&changed, i, nearest_in_range(range, restride_tensor_get(tensor, i)));
    restride_tensor_free(tensor);
    *tensor = changed;
    return true;
}

restride_status append_file_items(restride_items *items, const char *path, restride_container container)
{
    restride_items read;
    const restride_status status = restride_items_read(path, container, &read);
    if (status != RESTRIDE_OK || read.length < 0)
        return status;
    if (items->length < 0)
        items->length = 0;
    items->tensors = resize(items->tensors, (size_t)(items->length + read.length), sizeof *items->tensors);
    for (int64_t i = 0; i < read.length; i++) {
        items->tensors[items->length++] = read.tensors[i];
        read.tensors[i].data = NULL;
    }
    restride_items_free(&read);
    return RESTRIDE_OK;
}

restride_status set_input_items(restride_request *request, size_t index, restride_container container,
                                const restride_items *items)
{
    if (items->length >= 0 && container & RESTRIDE_SEQUENCE)
        return restride_request_set_input_items(request, index, items->tensors, (size_t)items->length);
    return restride_request_set_input(request, index, items->length < 0 ? NULL : items->tensors);
}

restride_status get_output_items(const restride_request *request, size_t index, restride_items *items)
{
    *items = (restride_items){0};
    restride_status status = restride_request_output_length(request, index, &items->length);
    items->tensors = allocate(items->length > 0 ? (size_t)items->length : 0, sizeof *items->tensors);
    for (int64_t i = 0; status == RESTRIDE_OK && i < items->length; i++)
        status = restride_request_output_item(request, index, (size_t)i, &items->tensors[i]);
    return status;
}

struct length_string length_string(int64_t length)
{
    struct length_string string = {"no element"};
    if (length >= 0)
        snprintf(string.chars, sizeof string.chars, "%" PRId64 " item%s", length, length == 1 ? "" : "s");
    return string;
}
