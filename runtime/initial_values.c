#include "runtime/initial_values.h"

#include "base/platform/paths.h"
#include "base/platform/process.h"

#include <limits.h>
#include <string.h>

enum { MOST_EXTRA_BYTES = 4 << 20 };

static bool is_in_file(const struct constant *constant)
{
    return constant->source && !constant->narrow_type && source_file(constant->source);
}

static restride_status leave_in_file(struct graph *graph, const char *folder, struct value *initial,
                                     struct initial_value *value)
{
    const struct constant *constant = initial->constant;
    const char *path = source_name(constant->source);
    TRY_ALLOC(value->path = path_root_length(path) ? arena_string(&graph->arena, path)
                                                   : arena_format(&graph->arena, "%s/%s", folder, path));
    value->file = *source_file(constant->source);
    value->offset = constant->offset;
    value->read.bytes = constant->bytes;
    value_discard(initial);
    return RESTRIDE_OK;
}

restride_status initial_values_settle(struct graph *graph, struct initial_value **values)
{
    TRY_NEW(*values, &graph->arena, graph->overridables.count);
    size_t extra_bytes = 0;
    for (size_t i = 0; i < graph->overridables.count; i++) {
        const struct constant *constant = graph->overridables.items[i].initial->constant;
        extra_bytes += is_in_file(constant) ? constant->bytes : 0;
    }
    char folder[PATH_MAX];
    const bool leaves_in_files = extra_bytes > MOST_EXTRA_BYTES && get_working_folder(folder, sizeof folder);
    for (size_t i = 0; i < graph->overridables.count; i++) {
        struct value *initial = graph->overridables.items[i].initial;
        if (constant_is_held_encoded(initial->constant))
            (*values)[i].encoded = initial->constant;
        else if (leaves_in_files && is_in_file(initial->constant))
            TRY(leave_in_file(graph, folder, initial, &(*values)[i]));
        else
            TRY(value_load(initial));
        (*values)[i].tensor = initial->tensor;
    }
    return RESTRIDE_OK;
}

static restride_status load_own_copy(struct initial_value *value)
{
    const restride_status status = constant_load(&value->read);
    if (status != RESTRIDE_OK)
        constant_discard(&value->read);
    value->tensor.data = value->read.data;
    return status;
}

static restride_status read_from(struct byte_source *source, struct initial_value *value)
{
    if (memcmp(source_file(source), &value->file, sizeof value->file) != 0)
        return FAIL(RESTRIDE_IO_ERROR, "%s: it has changed since the model was loaded", value->path);
    TRY(constant_in_source(&value->read, source, value->offset, value->read.bytes));
    return load_own_copy(value);
}

restride_status initial_value_load(struct initial_value *value)
{
    const struct constant *encoded = value->encoded;
    if (value->tensor.data || !(value->path || encoded))
        return RESTRIDE_OK;
    if (encoded) {
        value->read = (struct constant){encoded->bytes, NULL, source_retain(encoded->source), encoded->offset,
                                        encoded->narrow_type};
        return load_own_copy(value);
    }
    struct byte_source *source;
    TRY(source_open(value->path, &source));
    const restride_status status = read_from(source, value);
    source_release(source);
    return status;
}

void initial_values_free(struct initial_value *values, size_t count)
{
    for (size_t i = 0; values && i < count; i++)
        constant_discard(&values[i].read);
}
