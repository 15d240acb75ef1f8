/* The values of a model's overridable initializers. A run that feeds one of them needs all the others unpacked.
 *
 * Some exporters list every weight as an input, and hardly anyone feeds those. So where the model would hold them for
 * no other reason and they are large, they stay in their closed files until they are needed. */
#ifndef RUNTIME_INITIAL_VALUES_H
#define RUNTIME_INITIAL_VALUES_H

#include "ir/graph.h"

struct initial_value {
    struct tensor tensor; /* without data while it is in its file */
    const char *path;
    struct file_identity file;
    uint64_t offset;
    const struct constant *encoded; /* if it is held narrow or packed */
    struct constant read;           /* from that file */
};

/* Ends the use of the model's files. The list has an item for each of the graph's overridables, and is in its arena. */
restride_status initial_values_settle(struct graph *graph, struct initial_value **values);

/* Gives the tensor its data. It fails if that must come from a file which has changed. One thread at a time. */
restride_status initial_value_load(struct initial_value *value);

void initial_values_free(struct initial_value *values, size_t count);

#endif
