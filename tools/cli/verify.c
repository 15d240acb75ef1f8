#include "verify.h"

#include "inputs/made_up.h"
#include "openvino_run.h"
#include "output_difference.h"
#include "runner.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* As a share of an output's largest value. Weights in float16 move sound networks by up to half of the second. */
static const double most_rounding = 1e-4, most_compression = 5e-2;

/* Another engine has other approximations, and one flipped rounding moves a coarse result by a whole step. */
static const double most_between_engines = 1e-3, most_if_coarse = 5e-2;

/* How many times further off than on the source OpenVINO must be, for the conversion to be at fault. */
static const double telling_ratio = 10;

/* Both models are to draw the same random numbers. */
enum { SEED = 1 };

/* The source is opened too if the result no longer tells a size that must be made up. */
static bool open_result(const struct verification *verification, struct runner *result, struct runner *source)
{
    restride_options options = verification->source_options;
    options.output_count = 0;
    options.weights_folder = NULL;
    if (!runner_open_for(result, verification->result, &options, verification->input_settings))
        return false;
    result->sizing_option = "-i";
    result->bounded_inputs = verification->conversion->inputs;
    result->bounded_input_count = verification->conversion->input_count;
    const bool needs_original = !verification->input_files->count && lacks_head_size(result->model);
    if (needs_original && !succeeded(runner_open(source, verification->source, &verification->source_options)))
        return false;
    result->original = source->model;
    return runner_find_files(result, verification->input_files, NOTICE_GUESSED_DIMS);
}

/* ONNX has the states of IR as its last inputs. */
static size_t count_states_as_inputs(const struct verification *verification)
{
    if (!ends_with(verification->source, ".xml") || ends_with(verification->result, ".xml"))
        return 0;
    struct runner source = {0};
    const bool is_open = runner_open(&source, verification->source, &verification->source_options) == RESTRIDE_OK;
    const size_t count = is_open ? restride_model_state_count(source.model) : 0;
    runner_close(&source);
    return count;
}

/* The source gets the result's inputs by name, and their shapes, since converting may have changed order and dims. */
static bool run_source(const struct verification *verification, const struct runner *result, struct runner *source)
{
    const size_t states = count_states_as_inputs(verification);
    const size_t count = restride_model_input_count(result->model) - states;
    restride_input_shape *shapes = allocate(count, sizeof *shapes);
    size_t shape_count = 0;
    for (size_t i = 0; i < count; i++) {
        const restride_value_info *input = restride_model_input(result->model, i);
        if (input->container == RESTRIDE_TENSOR)
            shapes[shape_count++] = (restride_input_shape){input->name, result->inputs[i].tensors->shape};
    }
    restride_options options = verification->source_options;
    options.shapes = shapes;
    options.shape_count = shape_count;
    bool ok = succeeded(runner_open(source, verification->source, &options));
    for (size_t i = 0; ok && i < restride_model_input_count(source->model); i++) {
        const restride_value_info *input = restride_model_input(source->model, i);
        for (size_t k = 0; ok && k < count; k++)
            if (is_called(input, restride_model_input(result->model, k)->name))
                ok = succeeded(set_input_items(source->request, i, input->container, &result->inputs[k]));
    }
    for (size_t i = 0; ok && i < restride_model_overridable_count(source->model); i++)
        for (size_t k = 0; ok && k < restride_model_overridable_count(result->model); k++)
            if (result->overrides[k].type && is_called(restride_model_overridable(source->model, i),
                                                       restride_model_overridable(result->model, k)->name))
                ok = succeeded(restride_request_set_overridable(source->request, i, &result->overrides[k]));
    for (size_t i = 0; ok && i < states; i++)
        ok = succeeded(restride_request_set_state(source->request, i, result->inputs[count + i].tensors));
    free(shapes);
    restride_set_seed(SEED);
    return ok && succeeded(restride_request_run(source->request));
}

static bool source_has_operator(const struct verification *verification, const char *op)
{
    char *text = NULL, *row = format_string("%s\n", op);
    const bool has_it = restride_describe(verification->source, &verification->source_options, &text) == RESTRIDE_OK &&
                        strstr(text, row);
    restride_text_free(text);
    free(row);
    return has_it;
}

struct measuring {
    bool is_lossy, is_ranked;
};

static struct difference worst_of_items(const restride_items *actual, const restride_items *expected,
                                        struct measuring how)
{
    if (actual->length != expected->length)
        return (struct difference){INFINITY, INFINITY};
    struct difference worst = {0};
    for (int64_t i = 0; i < actual->length; i++) {
        const restride_tensor *got = &actual->tensors[i], *wanted = &expected->tensors[i];
        const struct difference found =
            how.is_lossy ? difference_after_compression(got, wanted, how.is_ranked) : largest_error(got, wanted);
        if (found.relative > worst.relative)
            worst = found;
    }
    return worst;
}

/* A tensor would otherwise pass for a sequence of one item. */
static bool has_same_containers(const restride_model *result, const restride_model *source)
{
    for (size_t i = 0; i < restride_model_output_count(source); i++) {
        const restride_value_info *given = restride_model_output(source, i), *made = restride_model_output(result, i);
        if (made && made->container != given->container)
            return complain("converting changed whether output \"%s\" is a sequence or an optional", given->name);
    }
    return true;
}

/* The result has the source's outputs first, and keeps their names for longer. */
static bool find_worst_output(const struct runner *result, const struct runner *source, struct measuring how,
                              struct difference *worst)
{
    bool ok = true;
    for (size_t i = 0; ok && i < restride_model_output_count(source->model); i++) {
        restride_items actual, expected = {0};
        ok = succeeded(get_output_items(result->request, i, &actual)) &&
             succeeded(get_output_items(source->request, i, &expected));
        const struct difference found = ok ? worst_of_items(&actual, &expected, how) : *worst;
        free(actual.tensors);
        free(expected.tensors);
        if (found.relative > worst->relative) {
            *worst = found;
            worst->output = restride_model_output(result->model, i)->name;
        }
    }
    return ok;
}

/* Both runners are left with the last sample. */
static enum exit_status run_samples(const struct verification *verification, struct runner *result,
                                    struct runner *source, struct difference *worst)
{
    const struct measuring how = {verification->is_lossy,
                                  verification->is_lossy && (source_has_operator(verification, "TopK") ||
                                                             source_has_operator(verification, "NonMaxSuppression"))};
    for (size_t sample = 0; sample < result->sample_count; sample++) {
        /* It closes late, so that a source of the same shapes finds its weights packed. */
        struct runner earlier = *source;
        *source = (struct runner){0};
        restride_set_seed(SEED);
        const bool have_run = runner_load_sample(result, sample, sample ? NOTICE_NOTHING : NOTICE_GUESSED_DIMS) &&
                              succeeded(runner_run(result)) && run_source(verification, result, source);
        result->original = NULL;
        runner_close(&earlier);
        if (have_run && !has_same_containers(result->model, source->model))
            return EXIT_FINDING;
        if (!have_run || !find_worst_output(result, source, how, worst))
            return EXIT_BAD_INPUT;
    }
    return EXIT_OK;
}

static enum exit_status judge(const struct verification *verification, size_t sample_count,
                              const struct difference *worst)
{
    const bool is_lossy = verification->is_lossy;
    const double tolerance = verification->tolerance ? verification->tolerance
                             : is_lossy              ? most_compression
                                                     : most_rounding;
    fputs("[ VERIFY ] Restride ran the source and the result", stdout);
    if (sample_count > 1)
        printf(" on %zu samples", sample_count);
    fputs(".\n[ VERIFY ] The largest difference is ", stdout);
    print_difference(worst);
    printf("[ VERIFY ] That is %s the tolerance of %g%s.\n", worst->relative <= tolerance ? "within" : "beyond",
           tolerance,
           verification->tolerance ? ""
           : is_lossy              ? " for weights compressed to FP16"
                                   : " for rounding");
    if (worst->relative <= tolerance)
        return EXIT_OK;
    complain("the converted model's results differ from the source's by more than %s",
             verification->tolerance ? "--tolerance allows"
             : is_lossy              ? "compression should cause"
                                     : "rounding explains");
    if (source_has_operator(verification, "MatMulNBits"))
        complain("if its MatMulNBits have accuracy_level=4, they round their activations to 8 bits in the source and "
                 "not in the result, which is then the more exact. Accept that with --tolerance.");
    if (is_lossy)
        complain("a likely cause is compression to FP16. Convert it again with --compress_to_fp16 False, or accept the "
                 "difference with --tolerance.%s",
                 verification->input_files->count
                     ? ""
                     : " The inputs were made up; -i gives real ones, on which it may be smaller.");
    return EXIT_FINDING;
}

/* Infinite if OpenVINO gave no outputs. */
static struct difference difference_in_openvino(const struct openvino_run *run, const struct runner *runner,
                                                size_t index)
{
    restride_items expected = {0};
    struct difference found = {INFINITY, INFINITY};
    if (!run->failure && get_output_items(runner->request, index, &expected) == RESTRIDE_OK)
        found = largest_error(&run->outputs[index], expected.tensors);
    free(expected.tensors);
    found.output = found.relative > 0 ? restride_model_output(runner->model, index)->name : NULL;
    return found;
}

static void print_cause(const char *cause)
{
    print_visible(stdout, cause);
    puts(ends_with(cause, ".") ? "" : ".");
}

/* OpenVINO has faults and limits of its own, such as 32-bit arithmetic on int64. They show on the source too. */
static bool is_fault_of_conversion(const char *source_path, const struct runner *source, const struct runner *result,
                                   const struct openvino_run *converted, double tolerance)
{
    struct openvino_run original = openvino_run(source_path, result);
    const bool only_one_runs = (original.failure != NULL) != (converted->failure != NULL);
    bool is_fault = only_one_runs;
    for (size_t i = 0; !original.failure && !is_fault && i < original.output_count; i++) {
        const double error = difference_in_openvino(converted, result, i).relative;
        is_fault = error > tolerance && error > telling_ratio * difference_in_openvino(&original, source, i).relative;
    }
    if (original.failure) {
        fputs("[ VERIFY ] OpenVINO cannot run the source: ", stdout);
        print_cause(original.failure);
    } else if (!is_fault) {
        puts("[ VERIFY ] OpenVINO is about as far off on the source, so converting is not the cause.");
    }
    openvino_run_free(&original);
    return is_fault;
}

/* Restride on the same file is the measure, so that compression plays no part. */
static enum exit_status ask_openvino(const struct verification *verification, const struct runner *result,
                                     const struct runner *source)
{
    struct openvino_run run = openvino_run(verification->result, result);
    struct difference worst = {0};
    for (size_t i = 0; run.version && !run.is_random && i < run.output_count; i++) {
        const struct difference found = difference_in_openvino(&run, result, i);
        if (found.relative > worst.relative)
            worst = found;
    }
    if (!run.version) {
        fputs("[ VERIFY ] OpenVINO was not asked: ", stdout);
        print_cause(run.failure);
    } else if (run.failure) {
        printf("[ VERIFY ] OpenVINO %s cannot run the result: ", run.version);
        print_cause(run.failure);
    } else if (run.is_random) {
        printf("[ VERIFY ] OpenVINO %s ran the result, whose random numbers cannot be compared.\n", run.version);
    } else {
        printf("[ VERIFY ] OpenVINO %s ran the result, and differs from Restride by at most ", run.version);
        print_difference(&worst);
    }
    const double tolerance = run.is_coarse ? most_if_coarse : most_between_engines;
    const bool is_fault =
        worst.relative > tolerance && is_fault_of_conversion(verification->source, source, result, &run, tolerance);
    openvino_run_free(&run);
    if (is_fault)
        complain("in OpenVINO, the converted model does not give the source's results");
    return is_fault ? EXIT_FINDING : EXIT_OK;
}

enum exit_status verify_conversion(const struct verification *verification)
{
    struct runner result = {0}, source = {0};
    struct difference worst = {0};
    enum exit_status status = open_result(verification, &result, &source)
                                  ? run_samples(verification, &result, &source, &worst)
                                  : EXIT_BAD_INPUT;
    if (status == EXIT_OK)
        status = judge(verification, result.sample_count, &worst);
    if (status == EXIT_OK && ends_with(verification->result, ".xml"))
        status = ask_openvino(verification, &result, &source);
    if (status == EXIT_BAD_INPUT)
        complain("the model is converted, but could not be verified");
    else
        printf("[ VERIFY ] %s\n", status == EXIT_OK ? "PASSED" : "FAILED");
    runner_close(&source);
    runner_close(&result);
    return status;
}
