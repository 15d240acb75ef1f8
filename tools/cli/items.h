/* Inputs and outputs of any container, as lists of tensors. The lists are the command's own, and not the library's. */
#ifndef TOOLS_CLI_ITEMS_H
#define TOOLS_CLI_ITEMS_H

#include "support.h"

/* Frees the list and the tensors' data, and leaves an optional without an element. */
void clear_items(restride_items *items);

/* Adds a tensor without a type or data to the list. */
restride_tensor *append_item(restride_items *items);

/* Gives the tensor new data of that type, with the nearest values. It complains if it fails. */
bool change_type(restride_tensor *tensor, restride_type type);

/* Adds the items of a file to the list. */
restride_status append_file_items(restride_items *items, const char *path, restride_container container);

restride_status set_input_items(restride_request *request, size_t index, restride_container container,
                                const restride_items *items);

/* The data stays the request's. free() frees the list, also after a failure. */
restride_status get_output_items(const restride_request *request, size_t index, restride_items *items);

/* "no element", "1 item", "3 items" */
struct length_string {
    char chars[32];
};

struct length_string length_string(int64_t length);

#endif
