/* Takes a model through the host API. Its bytes also decide the options and the inputs, so a finding repeats. */
#include "tests/fuzz/choices.h"
#include "tests/fuzz/readers.h"

#include "plugin_cpu/isa.h"
#include "restride/restride.h"
#include "serialize/tensor_file.h"
#include "tests/support/system.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MEMORY_BUDGET = 2 << 20 };
enum { MOST_INPUTS = 32, ITEMS_OF_AN_INPUT = 2, MOST_TENSOR_BYTES = 1 << 18, RUN_MICROSECONDS = 100000 };

struct trial {
    uint64_t choices;
    restride_model *model;
    restride_request *request;
    bool gave_elements;
    restride_tensor inputs[MOST_INPUTS][ITEMS_OF_AN_INPUT];
};

static restride_request *volatile running;

static void cancel_running(void)
{
    if (running)
        restride_request_set_cancelled(running, true);
}

/* A Loop may rightly be endless. NULL takes the limit away. */
static void limit_time_of(restride_request *request)
{
    running = request;
    call_after(request ? 1e-6 * RUN_MICROSECONDS : 0, cancel_running);
}

static bool is_small(const restride_tensor *tensor)
{
    size_t bytes;
    return tensor_dense_bytes(tensor, &bytes) == RESTRIDE_OK && bytes <= MOST_TENSOR_BYTES;
}

/* Of a small tensor. */
static size_t count_of(const restride_tensor *tensor)
{
    size_t count = 1;
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        count *= (size_t)tensor->shape.dims[axis];
    return count;
}

static restride_status make_input(struct trial *trial, const restride_value_info *info, int64_t open_size,
                                  restride_tensor *tensor)
{
    restride_tensor_free(tensor);
    *tensor = (restride_tensor){info->type, info->shape};
    if (info->shape.rank < 0)
        tensor->shape = (restride_shape){(int32_t)choose(&trial->choices, 5), {-1, -1, -1, -1}};
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        if (tensor->shape.dims[axis] < 0)
            tensor->shape.dims[axis] = choose(&trial->choices, 8) ? open_size : (int64_t)choose(&trial->choices, 4);
    if (!is_small(tensor))
        return RESTRIDE_LIMIT_EXCEEDED;
    TRY(restride_tensor_allocate(tensor));
    static const double oddities[] = {NAN, INFINITY, -INFINITY, 0.5, 1e30, -1e30, 1e-40};
    const size_t style = choose(&trial->choices, 4), count = count_of(tensor);
    for (size_t i = 0; i < count && i < 256; i++)
        restride_tensor_set(tensor, i,
                            style                        ? (double)choose(&trial->choices, 2) + (style == 1)
                            : choose(&trial->choices, 4) ? (double)choose_integer(&trial->choices)
                                                         : oddities[choose(&trial->choices, COUNT_OF(oddities))]);
    return RESTRIDE_OK;
}

static restride_status set_inputs(struct trial *trial)
{
    const int64_t open_size = (int64_t)choose(&trial->choices, 6);
    for (size_t i = 0; i < restride_model_input_count(trial->model) && i < MOST_INPUTS; i++) {
        const restride_value_info *info = restride_model_input(trial->model, i);
        restride_tensor *items = trial->inputs[i];
        const size_t length = info->container & RESTRIDE_SEQUENCE ? choose(&trial->choices, ITEMS_OF_AN_INPUT + 1) : 1;
        for (size_t item = 0; item < length; item++)
            TRY(make_input(trial, info, open_size, &items[item]));
        if (info->container & RESTRIDE_OPTIONAL && !choose(&trial->choices, 3))
            TRY(restride_request_set_input(trial->request, i, NULL));
        else if (info->container & RESTRIDE_SEQUENCE)
            TRY(restride_request_set_input_items(trial->request, i, items, length));
        else
            TRY(restride_request_set_input(trial->request, i, items));
    }
    return RESTRIDE_OK;
}

/* So that AddressSanitizer sees an output that is shorter than its shape. */
static restride_status touch_outputs(struct trial *trial)
{
    for (size_t i = 0; i < restride_model_output_count(trial->model); i++) {
        int64_t length;
        TRY(restride_request_output_length(trial->request, i, &length));
        for (int64_t position = 0; position < length; position++) {
            restride_tensor item;
            TRY(restride_request_output_item(trial->request, i, (size_t)position, &item));
            if (is_small(&item) && count_of(&item)) {
                trial->gave_elements = true;
                (void)restride_tensor_get(&item, 0);
                (void)restride_tensor_get(&item, count_of(&item) - 1);
            }
        }
    }
    return RESTRIDE_OK;
}

static restride_status run_once(struct trial *trial)
{
    TRY(set_inputs(trial));
    TRY(restride_request_run(trial->request));
    TRY(touch_outputs(trial));
    if (choose(&trial->choices, 16))
        return RESTRIDE_OK;
    char *text;
    TRY(restride_request_report(trial->request, (restride_report)choose(&trial->choices, RESTRIDE_REPORT_TRACE + 1),
                                &text));
    restride_text_free(text);
    return RESTRIDE_OK;
}

/* One that this machine lacks gives way to portable16, which has the lanes and tiles of AVX-512. An input makes the
 * same number of choices on every machine. */
static const char *choose_isa(struct trial *trial)
{
    static const enum isa isas[] = {ISA_PORTABLE,           ISA_NEON,       ISA_AVX2, ISA_AVX2,
                                    ISA_AVX2_EMULATED_VNNI, ISA_AVX512_VNNI};
    const enum isa isa = isas[choose(&trial->choices, COUNT_OF(isas))];
    return isa_name(isa_is_available(isa) ? isa : isa_is_available(isa_base(isa)) ? isa_base(isa) : ISA_PORTABLE16);
}

static restride_options choose_options(struct trial *trial)
{
    restride_options options = RESTRIDE_OPTIONS_INIT;
    options.threads = 1;
    options.isa = choose_isa(trial);
    /* It keeps honest work short, so that a timeout is worth a look. A tight one takes the paths of failure. */
    options.memory_budget = choose(&trial->choices, 16) ? MEMORY_BUDGET : 1 + choose(&trial->choices, 1 << 19);
    if (choose(&trial->choices, 2)) {
        options.layout = (restride_layout)choose(&trial->choices, RESTRIDE_LAYOUT_BLOCKED16 + 1);
        options.split = (restride_split_mode)choose(&trial->choices, RESTRIDE_SPLIT_COPY + 1);
        options.strided_outputs = choose(&trial->choices, 2);
    }
    return options;
}

static restride_status load_and_run(struct trial *trial, const restride_model_bytes *bytes)
{
    const restride_options options = choose_options(trial);
    TRY(restride_model_load_bytes(bytes, &options, &trial->model));
    TRY(restride_request_create(trial->model, &trial->request));
    restride_request_set_profiling(trial->request, !choose(&trial->choices, 4));
    limit_time_of(trial->request);
    restride_status status = run_once(trial);
    /* A request must also be of use after a failure. */
    if (status != RESTRIDE_INTERNAL_ERROR && !choose(&trial->choices, 3))
        status = run_once(trial);
    limit_time_of(NULL);
    return status;
}

/* What the library writes of a model that works must load too. */
static restride_status check_written(const struct trial *trial, const char *path)
{
    restride_options options = RESTRIDE_OPTIONS_INIT;
    options.threads = 1;
    options.memory_budget = MEMORY_BUDGET;
    restride_model *model;
    const restride_status status = restride_model_load(path, &options, &model);
    restride_model_free(model);
    /* A dump leaves out large constants. */
    const bool is_refused = status == RESTRIDE_UNSUPPORTED ||
                            (status == RESTRIDE_INVALID_MODEL && !strstr(status_message(), "a dump leaves out"));
    return trial->gave_elements && is_refused ? RESTRIDE_INTERNAL_ERROR : status;
}

static restride_status dump(const struct trial *trial, const struct fuzz_input *input, const char *path,
                            const restride_options *options)
{
    char *text = NULL;
    restride_status status = restride_describe(path, options, &text);
    restride_text_free(text);
    TRY(status);
    TRY(restride_dump_after(path, options, restride_pass_name(0), &text));
    const struct scratch_path output = scratch_path(input, "out.rir");
    status = write_scratch_file(output.chars, text, strlen(text));
    restride_text_free(text);
    TRY(status);
    return check_written(trial, output.chars);
}

static restride_status dump_or_convert(struct trial *trial, const struct fuzz_input *input,
                                       const restride_model_bytes *bytes)
{
    const restride_options options = choose_options(trial);
    TRY(write_scratch_file(bytes->path, bytes->data, bytes->size));
    TRY(write_scratch_file(scratch_path(input, "model.bin").chars, bytes->weights, bytes->weights_size));
    if (!choose(&trial->choices, 3))
        return dump(trial, input, bytes->path, &options);
    const struct scratch_path output = scratch_path(input, choose(&trial->choices, 2) ? "out.xml" : "out.onnx");
    restride_convert_options convert_options = RESTRIDE_CONVERT_OPTIONS_INIT;
    convert_options.output_path = output.chars;
    convert_options.compression = (restride_compression)choose(&trial->choices, RESTRIDE_COMPRESSION_FLOAT16 + 1);
    TRY(restride_convert(bytes->path, &options, &convert_options, NULL));
    return check_written(trial, output.chars);
}

static restride_status try_model(const struct fuzz_input *input, const char *name, size_t model_size)
{
    struct trial trial = {0};
    for (size_t i = 0; i < input->size; i++)
        trial.choices = trial.choices * 31 + input->data[i];
    const struct scratch_path path = scratch_path(input, name);
    const size_t weights_start = model_size + (model_size < input->size);
    const restride_model_bytes bytes = {
        sizeof bytes, input->data, model_size, input->data + weights_start, input->size - weights_start, path.chars};

    restride_status status = load_and_run(&trial, &bytes);
    restride_request_free(trial.request);
    restride_model_free(trial.model);
    for (size_t i = 0; i < MOST_INPUTS; i++)
        for (size_t item = 0; item < ITEMS_OF_AN_INPUT; item++)
            restride_tensor_free(&trial.inputs[i][item]);
    if (status != RESTRIDE_INTERNAL_ERROR && !choose(&trial.choices, trial.model ? 6 : 32) &&
        dump_or_convert(&trial, input, &bytes) == RESTRIDE_INTERNAL_ERROR)
        status = RESTRIDE_INTERNAL_ERROR;
    return status;
}

restride_status fuzz_onnx(const struct fuzz_input *input)
{
    return try_model(input, "model.onnx", input->size);
}

restride_status fuzz_xml(const struct fuzz_input *input)
{
    return try_model(input, "model.xml", strnlen((const char *)input->data, input->size));
}

restride_status fuzz_text(const struct fuzz_input *input)
{
    return try_model(input, "model.rir", input->size);
}
