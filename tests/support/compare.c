#include "tests/support/compare.h"

#include "base/map.h"
#include "base/memory.h"
#include "base/platform/file.h"
#include "base/sizes.h"
#include "frontend/text/parse.h"
#include "ir/evaluate.h"
#include "ir/tensor/desc.h"
#include "ir/tensor/element.h"
#include "ir/tensor/shape.h"
#include "plugin_cpu/isa.h"
#include "runtime/request.h"
#include "serialize/openvino/names.h"
#include "serialize/paths.h"
#include "tests/support/rounding.h"
#include "tests/support/special_values.h"
#include "tests/support/suite.h"
#include "tests/support/system.h"
#include "tests/support/temp_folder.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { GUARD_BYTES = 256, GUARD_BYTE = 0xa5 };

/* One model's inputs and expected outputs, which serve all the runs of a comparison. */
struct oracle {
    const char *text;
    struct graph *graph;
    struct arena arena;
    size_t input_count, output_count;
    struct tensor *inputs, *outputs;
    struct rounding roundings[2][2]; /* as [is_through_ir][is_lowered] */
    struct mapping {
        void *start;
        size_t bytes;
    } * mappings;
};

const char *model_text(const char *format, ...)
{
    static char text[1 << 16];
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    REQUIRE(length >= 0 && (size_t)length < sizeof text);
    return text;
}

size_t count_steps(const struct plan *plan, const char *op, bool executed)
{
    size_t count = 0;
    for (size_t i = 0; i < plan->steps.count; i++)
        count += plan->steps.items[i].executed == executed && strcmp(plan->steps.items[i].op, op) == 0;
    return count;
}

static size_t bytes_of(const struct tensor *tensor)
{
    return (size_t)shape_count(&tensor->shape) * type_bytes(tensor->type);
}

static void *allocate(struct oracle *oracle, size_t count, size_t size)
{
    void *memory = arena_array(&oracle->arena, count, size);
    REQUIRE(memory);
    return memory;
}

static void make_input(struct tensor *input, size_t index, const struct comparison *comparison, struct mapping *mapping)
{
    REQUIRE_THAT(shape_is_static(&input->shape), "input %zu needs its dims", index);
    const size_t page = page_bytes();
    const size_t usable = (size_t)round_up((int64_t)bytes_of(input) + 1, (int64_t)page);
    char *start = pages_allocate(usable + page, false);
    *mapping = (struct mapping){start, usable + page};
    input->data = start + usable - bytes_of(input);

    uint64_t random = 0x9e3779b97f4a7c15U * (index + 1);
    for (int64_t i = 0, count = shape_count(&input->shape); i < count; i++) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        const double unit = (double)(random >> 40) / (1 << 24);
        double value = comparison->integer_data ? floor(5 * unit) - 2 : 4 * unit - 2;
        if (!type_is_float(input->type))
            value = floor(3 * unit);
        else if (comparison->coarse_data)
            value = floor(4 * value) / 4;
        element_set_double(input->type, input->data, i, value);
    }
    restride_tensor tensor = {input->type, input->shape, input->data, NULL};
    if (comparison->special_values)
        scatter_special_values(comparison->special_values + index, &tensor);
    if (comparison->fill_input)
        comparison->fill_input(index, &tensor);
    pages_protect(start, usable, true);
    pages_protect(start + usable, page, false);
}

static restride_options options_of(const struct comparison *comparison)
{
    restride_options options = comparison->options;
    options.struct_size = sizeof options;
    return options;
}

/* `shapes` is NULL for those of the model. */
static struct oracle consult_oracle(const char *text, const struct comparison *comparison, const restride_shape *shapes)
{
    struct oracle oracle = {.text = text};
    const restride_options options = options_of(comparison);
    struct settings settings;
    struct graph *graph;
    REQUIRE_OK(settings_load(&options, &settings));
    REQUIRE_THAT(graph_parse(text, &settings.import, &graph) == RESTRIDE_OK, "%s\n%s", status_message(), text);
    oracle.graph = graph;
    oracle.input_count = graph->inputs.count;
    oracle.output_count = graph->outputs.count;
    oracle.inputs = allocate(&oracle, oracle.input_count, sizeof *oracle.inputs);
    oracle.mappings = allocate(&oracle, oracle.input_count, sizeof *oracle.mappings);
    oracle.outputs = allocate(&oracle, oracle.output_count, sizeof *oracle.outputs);
    for (size_t i = 0; i < oracle.input_count; i++) {
        oracle.inputs[i] = graph->inputs.items[i]->tensor;
        if (shapes)
            oracle.inputs[i].shape = shapes[i];
        make_input(&oracle.inputs[i], i, comparison, &oracle.mappings[i]);
    }
    REQUIRE_THAT(graph_evaluate(graph, oracle.inputs, &oracle.arena, oracle.outputs) == RESTRIDE_OK, "%s\n%s",
                 status_message(), text);
    for (int i = 0; i < 4; i++)
        oracle.roundings[i / 2][i % 2] = (struct rounding){graph, oracle.inputs, oracle.outputs, i / 2, i % 2};
    return oracle;
}

static void dismiss_oracle(struct oracle *oracle)
{
    for (size_t i = 0; i < oracle->input_count; i++)
        pages_free(oracle->mappings[i].start, oracle->mappings[i].bytes);
    for (int i = 0; i < 4; i++)
        rounding_free(&oracle->roundings[i / 2][i % 2]);
    graph_free(oracle->graph);
    arena_free(&oracle->arena);
}

static const char *circumstances(const struct oracle *oracle, restride_request *request)
{
    static char text[12000];
    char *steps = NULL;
    (void)restride_request_report(request, RESTRIDE_REPORT_TEXT, &steps);
    const restride_model *model = request->model;
    (void)snprintf(text, sizeof text, "%s, %d threads, layout %s\n%s\n%s", model->device_info.isa,
                   model->device_info.threads, layout_name(model->settings.options.layout), oracle->text,
                   steps ? steps : "");
    restride_text_free(steps);
    return text;
}

static void check_output(struct oracle *oracle, restride_request *request, size_t index,
                         const struct comparison *comparison)
{
    const struct tensor *expected = &oracle->outputs[index];
    restride_tensor actual;
    REQUIRE_OK(restride_request_output(request, index, &actual));
    REQUIRE_THAT(actual.type == expected->type && shape_equal(&actual.shape, &expected->shape),
                 "output %zu is %s %s: %s", index, type_name(actual.type), shape_text(&actual.shape).chars,
                 circumstances(oracle, request));
    const int64_t count = shape_count(&expected->shape);
    const double largest = fmax(comparison->least_magnitude,
                                comparison->weighs_rounding ? ordinary_magnitude(expected) : largest_element(expected));
    const double tolerance = comparison->tolerance > 0 ? comparison->tolerance : 1e-5;
    const bool is_through_ir = comparison->converted_path && path_ends_with(comparison->converted_path, ".xml");
    struct rounding *rounding = &oracle->roundings[is_through_ir][comparison->options.precision];
    const bool is_float = type_is_float(expected->type);
    for (int64_t i = 0; i < count; i++) {
        const double want = element_get_double(expected->type, expected->data, i);
        const double got =
            actual.strides ? restride_tensor_get(&actual, (size_t)i) : element_get_double(actual.type, actual.data, i);
        const double allowed = is_float && isfinite(want) ? fmax(largest, fabs(want)) * tolerance : 0;
        const double excess = distance_between(want, got) - allowed;
        if (excess > 0 && !(comparison->weighs_rounding && rounding_explains(rounding, index, i, excess)))
            fail_test(__FILE__, __LINE__, "output %zu %s has %.9g for %.9g at %ld: %s", index,
                      shape_text(&actual.shape).chars, got, want, (long)i, circumstances(oracle, request));
    }
}

static void check_plan(const struct oracle *oracle, restride_request *request, const struct comparison *comparison)
{
    if (!comparison->expected_kernel && !comparison->inspect)
        return;
    REQUIRE_THAT(request->plan, "the model runs in stages: %s", oracle->text);
    const struct plan *plan = request->plan->plan;
    bool found = !comparison->expected_kernel;
    for (size_t i = 0; !found && i < plan->steps.count; i++)
        found = strcmp(plan->steps.items[i].kernel, comparison->expected_kernel) == 0;
    REQUIRE_THAT(found, "no step runs %s: %s", comparison->expected_kernel, circumstances(oracle, request));
    if (comparison->inspect)
        comparison->inspect(plan, comparison->context);
}

static bool is_untouched(const unsigned char *guard)
{
    return guard[0] == GUARD_BYTE && memcmp(guard, guard + 1, GUARD_BYTES - 1) == 0;
}

static void remove_model(const char *path)
{
    struct arena arena = {0};
    (void)remove(path);
    (void)remove(openvino_weights_path(&arena, path));
    arena_free(&arena);
}

static void wipe_digits_of_shared_names(const char *path)
{
    struct byte_source *source;
    char *bytes;
    REQUIRE_OK(source_open(path, &source));
    REQUIRE_OK(source_read_all(source, &bytes));
    const size_t size = (size_t)source_size(source), mark_length = strlen(SHARED_NAME_MARK);
    source_release(source);
    for (char *at = bytes; at < bytes + size; at += strlen(at) + 1)
        for (char *mark = at; (mark = strstr(mark, SHARED_NAME_MARK));)
            mark = memset(mark + mark_length, '_', 3);
    FILE *file = fopen(path, "r+b");
    REQUIRE(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
    memory_free(bytes);
}

static bool convert_file(const char *source, const char *path, const char *model_text)
{
    /* File systems flush a file that replaces another, which would take longer than all the rest. */
    remove_model(path);
    const restride_convert_options options = {sizeof options, path, RESTRIDE_COMPRESSION_NONE};
    const restride_status status = restride_convert(source, NULL, &options, NULL);
    const bool is_refused = status == RESTRIDE_UNSUPPORTED && !strstr(status_message(), "would not load again");
    REQUIRE_THAT(status == RESTRIDE_OK || is_refused, "%s\n%s", status_message(), model_text);
    return status == RESTRIDE_OK;
}

bool convert_text(const char *model_text, const char *path)
{
    static const char *source, *between;
    if (!source) {
        source = temp_path("converted.rir");
        between = temp_path("shared_names.onnx");
    }
    (void)remove(source);
    FILE *file = fopen(source, "w");
    REQUIRE(file && fputs(model_text, file) >= 0 && fclose(file) == 0);
    if (!strstr(model_text, SHARED_NAME_MARK))
        return convert_file(source, path, model_text);
    const char *onnx_path = path_ends_with(path, ".onnx") ? path : between;
    if (!convert_file(source, onnx_path, model_text))
        return false;
    wipe_digits_of_shared_names(onnx_path);
    return onnx_path == path || convert_file(onnx_path, path, model_text);
}

static restride_request *create_request(const char *text, const struct comparison *comparison)
{
    const restride_options options = options_of(comparison);
    const restride_model_bytes bytes = {sizeof bytes, text, strlen(text), .path = "test.rir"};
    struct model_source source = {bytes.path, &bytes};
    if (comparison->converted_path && convert_text(text, comparison->converted_path))
        source = (struct model_source){comparison->converted_path};
    restride_model *model;
    restride_request *request;
    REQUIRE_OK(model_create("test", &options, &model));
    REQUIRE_THAT(settings_import(&model->settings, &source, &model->graph) == RESTRIDE_OK &&
                     model_compile(model, &source, comparison->scramble) == RESTRIDE_OK,
                 "%s\n%s", status_message(), text);
    REQUIRE_OK(restride_request_create(model, &request));
    return request;
}

static void free_with_model(restride_request *request)
{
    restride_model *model = request->model;
    restride_request_free(request);
    restride_model_free(model);
}

/* Returns a hash of the dense outputs' bytes. */
static uint64_t check_run(struct oracle *oracle, restride_request *request, const struct comparison *comparison)
{
    for (size_t i = 0; i < oracle->input_count; i++) {
        const struct tensor *input = &oracle->inputs[i];
        REQUIRE_OK(
            restride_request_set_input(request, i, &(restride_tensor){input->type, input->shape, input->data, NULL}));
    }
    const size_t bound_count = comparison->options.strided_outputs ? 0 : oracle->output_count;
    for (size_t i = 0; i < bound_count; i++) {
        /* Aligned to the element and no further. */
        const size_t bytes = bytes_of(&oracle->outputs[i]);
        const size_t lead = GUARD_BYTES + type_bytes(oracle->outputs[i].type);
        char *buffer = memset(allocate(oracle, lead + bytes + GUARD_BYTES, 1), GUARD_BYTE, lead + bytes + GUARD_BYTES);
        REQUIRE_OK(restride_request_set_output(request, i, buffer + lead, bytes));
    }

    /* Whatever a kernel reads without anyone having written it is a NaN. */
    REQUIRE_THAT(restride_request_prepare(request) == RESTRIDE_OK, "%s\n%s", status_message(), oracle->text);
    if (request->arena.data)
        memset(request->arena.data, 0xff, request->arena.bytes);
    REQUIRE_THAT(restride_request_run(request) == RESTRIDE_OK, "%s\n%s", status_message(), oracle->text);

    uint64_t hash = 0;
    for (size_t i = 0; i < oracle->output_count; i++)
        check_output(oracle, request, i, comparison);
    for (size_t i = 0; i < bound_count; i++) {
        const unsigned char *data = request->outputs[i].bound;
        const size_t bytes = request->outputs[i].capacity;
        REQUIRE_THAT(is_untouched(data - GUARD_BYTES) && is_untouched(data + bytes), "a write missed output %zu: %s", i,
                     circumstances(oracle, request));
        hash = 31 * hash + hash_bytes(data, bytes);
    }
    check_plan(oracle, request, comparison);
    return hash;
}

static uint64_t run_and_check(struct oracle *oracle, const struct comparison *comparison)
{
    restride_request *request = create_request(oracle->text, comparison);
    const uint64_t hash = check_run(oracle, request, comparison);
    free_with_model(request);
    return hash;
}

static void run_on_every_isa(struct oracle *oracle, struct comparison comparison)
{
    for (enum isa isa = 0; isa < ISA_COUNT; isa++) {
        /* An extension has only kernels for bytes. */
        if (!isa_is_available(isa) ||
            (isa != isa_base(isa) && !strstr(oracle->text, "int8") && !strstr(oracle->text, "Quantize")))
            continue;
        comparison.options.isa = isa_name(isa);
        comparison.options.threads = 1;
        const uint64_t alone = run_and_check(oracle, &comparison);
        comparison.options.threads = comparison.many_threads ? comparison.many_threads : 3;
        REQUIRE_THAT(run_and_check(oracle, &comparison) == alone,
                     "the result depends on the threads with %s, layout %s\n%s", isa_name(isa),
                     layout_name(comparison.options.layout), oracle->text);
    }
}

void compare_with_reference(const char *model_text, const struct comparison *comparison)
{
    struct oracle oracle = consult_oracle(model_text, comparison, NULL);
    run_and_check(&oracle, comparison);
    dismiss_oracle(&oracle);
}

void compare_at_shapes(const char *model_text, struct run_shapes runs, const struct comparison *comparisons,
                       size_t count)
{
    struct oracle oracles[8];
    REQUIRE(runs.run_count <= COUNT_OF(oracles));
    for (size_t run = 0; run < runs.run_count; run++) {
        oracles[run] = consult_oracle(model_text, comparisons, runs.shapes);
        runs.shapes += oracles[run].input_count;
    }
    for (size_t i = 0; i < count; i++) {
        restride_request *request = create_request(model_text, &comparisons[i]);
        for (size_t run = 0; run < runs.run_count; run++)
            check_run(&oracles[run], request, &comparisons[i]);
        free_with_model(request);
    }
    for (size_t run = 0; run < runs.run_count; run++)
        dismiss_oracle(&oracles[run]);
}

void compare_on_every_isa(const char *model_text, const struct comparison *comparison)
{
    struct oracle oracle = consult_oracle(model_text, comparison, NULL);
    run_on_every_isa(&oracle, *comparison);
    dismiss_oracle(&oracle);
}

void compare_in_every_layout(const char *model_text, const struct comparison *comparison)
{
    struct oracle oracle = consult_oracle(model_text, comparison, NULL);
    struct comparison forced = *comparison;
    for (forced.options.layout = FIRST_LAYOUT; forced.options.layout <= LAST_LAYOUT; forced.options.layout++)
        run_on_every_isa(&oracle, forced);
    dismiss_oracle(&oracle);
}
