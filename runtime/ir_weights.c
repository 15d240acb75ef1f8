/* An IR's weights, for a host that passes a model on as bytes. */
#include "frontend/weights_file.h"
#include "runtime/settings.h"

static restride_status read_whole(const struct byte_source *source, restride_tensor *weights)
{
    *weights = (restride_tensor){RESTRIDE_UINT8, {1, {(int64_t)source_size(source)}}};
    TRY(restride_tensor_allocate(weights));
    const restride_status status = source_read(source, 0, source_size(source), weights->data);
    if (status != RESTRIDE_OK)
        restride_tensor_free(weights);
    return status;
}

restride_status restride_ir_weights_read(const restride_model_bytes *bytes, const restride_options *options,
                                         restride_tensor *weights)
{
    restride_model_bytes given;
    restride_options given_options = {0};
    TRY(take_sized_struct(bytes, &given, sizeof given, "RESTRIDE_MODEL_BYTES_INIT"));
    if (options)
        TRY(take_sized_struct(options, &given_options, sizeof given_options, "RESTRIDE_OPTIONS_INIT"));
    if (!given.data || !given.path || !weights)
        return INVALID_ARGUMENT("restride_ir_weights_read needs the XML's bytes, its path and a tensor");
    const struct import_options import = {.bytes = &given, .weights_folder = given_options.weights_folder};
    struct byte_source *model, *source = NULL;
    TRY(source_from_memory(given.path, given.data, given.size, &model));
    restride_status status = open_ir_weights(model, &import, &source);
    if (status == RESTRIDE_OK)
        status = read_whole(source, weights);
    source_release(source);
    source_release(model);
    return status;
}
