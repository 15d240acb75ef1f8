#include "frontend/weights_file.h"

#include "base/platform/model_files.h"
#include "base/platform/paths.h"
#include "serialize/onnx/tensor.h"
#include "serialize/openvino/names.h"

#include <string.h>

static restride_status release_on_failure(restride_status status, struct byte_source **weights)
{
    if (status != RESTRIDE_OK) {
        source_release(*weights);
        *weights = NULL;
    }
    return status;
}

/* A pointer is long enough to pass for a small model's weights. */
static restride_status release_if_lfs_pointer(struct byte_source **weights)
{
    return release_on_failure(source_refuse_lfs_pointer(*weights, RESTRIDE_INVALID_MODEL), weights);
}

static bool has_path(const struct import_options *options)
{
    return !options || !options->bytes || options->bytes->path;
}

restride_status open_weights_file(struct byte_source *model, const struct import_options *options, const char *location,
                                  struct byte_source **weights)
{
    if (options && options->weights_path)
        return source_open(options->weights_path, weights);
    const struct model_place place = {
        model, has_path(options) ? source_name(model) : NULL,
        options && options->weights_folder && *options->weights_folder ? options->weights_folder : NULL};
    if (!place.path && !place.weights_folder)
        return INVALID_ARGUMENT("a model in memory needs a path, beside which to look for \"%s\", or a weights_folder",
                                location);
    TRY(model_file_open(&place, location, weights));
    TRY(release_if_lfs_pointer(weights));
    if (!options || !options->note_file)
        return RESTRIDE_OK;
    return release_on_failure(options->note_file(options->note_context, location, *weights), weights);
}

restride_status open_ir_weights(struct byte_source *model, const struct import_options *options,
                                struct byte_source **weights)
{
    const restride_model_bytes *bytes = options ? options->bytes : NULL;
    if (bytes && bytes->weights) {
        TRY(source_from_memory("the weights in memory", bytes->weights, bytes->weights_size, weights));
        return release_if_lfs_pointer(weights);
    }
    if (!has_path(options))
        return INVALID_ARGUMENT("a model in memory needs a path, beside which to look for them");
    struct arena arena = {0};
    const char *name = openvino_weights_path(&arena, path_name(source_name(model)));
    const restride_status status = name ? open_weights_file(model, options, name, weights) : OUT_OF_MEMORY();
    arena_free(&arena);
    return status;
}

restride_status normalize_bool_constant(struct value *value)
{
    if (value->tensor.type != RESTRIDE_BOOL)
        return RESTRIDE_OK;
    TRY(value_load(value));
    normalize_bools(RESTRIDE_BOOL, value->tensor.data, value->constant->bytes);
    return RESTRIDE_OK;
}
