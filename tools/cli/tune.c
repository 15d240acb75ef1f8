#include "tune/search.h"

#include "restride/precision.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { FEW_SAMPLES = 8, TIMED_PAIRS = 15, SHOWN_LAYERS = 20 };

struct tune_settings {
    const char *file;
    double tolerance;
};

/* The worst of fresh inputs is worse than that of the samples, and more so the fewer those are. */
static double share_of_tolerance(size_t sample_count)
{
    return 0.8 - 0.3 / sqrt((double)sample_count);
}

/* A layer counts with the whole of its step. */
static bool estimate_times(struct runner *runner, struct search *search)
{
    char *text;
    if (!succeeded(restride_request_report(runner->request, RESTRIDE_REPORT_JSON, &text)))
        return false;
    json_t *plan = json_loads(text, 0, NULL), *times = json_object(), *step, *node;
    restride_text_free(text);
    size_t s, n;
    json_array_foreach (json_object_get(plan, "steps"), s, step)
        json_array_foreach (json_object_get(step, "source_nodes"), n, node)
            json_object_set(times, json_string_value(json_object_get(node, "name")), json_object_get(step, "cost_us"));
    for (size_t i = 0; i < search->layer_count; i++)
        search->layers[i].time = fmax(1e-3, json_number_value(json_object_get(times, search->layers[i].name)));
    json_decref(times);
    json_decref(plan);
    return true;
}

static bool list_layers(struct search *search)
{
    const restride_options options = options_for_layers(search);
    struct runner lowered;
    const bool ok = succeeded(runner_open(&lowered, search->model, &options));
    for (const restride_lowered_node *node;
         ok && (node = restride_model_lowered_node(lowered.model, search->layer_count));) {
        search->layers = make_room(search->layers, search->layer_count, sizeof *search->layers);
        search->layers[search->layer_count++] =
            (struct layer){format_string("%s", node->name), format_string("%s", node->op), .error = NAN};
    }
    runner_close(&lowered);
    free((void *)options.node_precisions);
    return ok && (search->layer_count || complain("%s: there is nothing to tune", search->model));
}

static bool time_run(const struct runner *runner, double *seconds)
{
    const double start = monotonic_seconds();
    const bool ok = succeeded(run_afresh(runner->request));
    *seconds = monotonic_seconds() - start;
    return ok;
}

/* In turns, on the last sample, which the float32 runner still has. */
static bool measure_gain(const struct search *search, const restride_options *options, const struct runner *exact,
                         double *gain)
{
    struct runner tuned;
    const struct sample *sample = &search->samples->items[search->samples->count - 1];
    bool ok = runner_open_for(&tuned, search->model, options, search->input_settings) &&
              runner_set_inputs(&tuned, &sample->arguments, NOTICE_NOTHING);
    double ratios[TIMED_PAIRS], before = 1, after = 1;
    for (int pair = 0; ok && pair < TIMED_PAIRS; pair++) {
        /* The first of each brings its weights back into the caches. */
        ok = time_run(exact, &before) && time_run(exact, &before) && time_run(&tuned, &after) &&
             time_run(&tuned, &after);
        ratios[pair] = before / after;
    }
    *gain = ok ? median_of(ratios, TIMED_PAIRS) : 0;
    runner_close(&tuned);
    return ok;
}

static int most_sensitive_first(const void *a, const void *b)
{
    const struct layer *one = a, *other = b;
    return (one->error < other->error) - (one->error > other->error);
}

static void print_kept_layers(const struct search *search)
{
    size_t kept = 0;
    for (const struct layer *layer = search->layers; layer < search->layers + search->layer_count; layer++) {
        if (layer->is_lowered || kept++ >= SHOWN_LAYERS)
            continue;
        printf("%s  %s \"", kept == 1 ? "These stay in float32, with the error that each causes alone:\n" : "",
               layer->op);
        print_visible(stdout, layer->name);
        if (isfinite(layer->error))
            printf("\": %s%.2g\n", layer->error > search->limit ? "at least " : "", layer->error);
        else
            puts("\": it changes an integer, a shape or what is not finite");
    }
    if (kept > SHOWN_LAYERS)
        printf("  and %zu more\n", kept - SHOWN_LAYERS);
}

static char *describe_result(const struct search *search, const char *prefix, double tolerance, double gain,
                             const restride_device_info *device)
{
    size_t lowered = 0;
    for (size_t i = 0; i < search->layer_count; i++)
        lowered += search->layers[i].is_lowered;
    return format_string("%s%zu of %zu layers are lowered to bf16.\n"
                         "%sThe error is %.2g on %zu sample%s, for a tolerance of %g.\n"
                         "%sIt runs %.2f times as fast as in float32, on %s (%s).\n",
                         prefix, lowered, search->layer_count, prefix, search->error, search->samples->count,
                         search->samples->count == 1 ? "" : "s", tolerance, prefix, gain, device->name, device->isa);
}

static bool deliver(struct search *search, const struct tune_settings *settings, const struct runner *exact)
{
    qsort(search->layers, search->layer_count, sizeof *search->layers, most_sensitive_first);
    const restride_options options = options_for_layers(search);
    double gain;
    char *choice = NULL;
    bool ok = measure_gain(search, &options, exact, &gain) &&
              succeeded(restride_tuning_text(search->model, &options, &choice));
    if (ok) {
        const restride_device_info *device = restride_model_device(exact->model);
        char *comments = describe_result(search, "# ", settings->tolerance, gain, device);
        char *contents = format_string("%s%s", comments, choice);
        char *summary = describe_result(search, "", settings->tolerance, gain, device);
        fputs(summary, stdout);
        print_kept_layers(search);
        ok = write_file(settings->file, TYPED_NAME, contents);
        free(comments);
        free(contents);
        free(summary);
    }
    if (ok && !is_standard_output(settings->file))
        printf("Wrote %s; give it to --tuning.\n", settings->file);
    restride_text_free(choice);
    free((void *)options.node_precisions);
    return ok;
}

static bool check_usage(const struct invocation *invocation)
{
    const struct tune_settings *settings = invocation->settings;
    if (!settings->file || !settings->tolerance || !invocation->input_files.count)
        return complain("tune needs -i, --tolerance and -o, as in: %s", tune_command.example);
    if (invocation->options.tuning)
        return complain("tune writes a tuning file with -o, and takes no --tuning");
    return check_report_path("-o", settings->file, invocation->operands.items[0], &invocation->input_files);
}

static enum exit_status tune(const struct invocation *invocation)
{
    if (!check_usage(invocation))
        return EXIT_BAD_INPUT;
    const struct tune_settings *settings = invocation->settings;
    struct samples samples = {0};
    struct search search = {invocation->operands.items[0], invocation->options, &samples,
                            .input_settings = &invocation->input_settings};
    /* Each trial would be an entry of its own. */
    search.options.cache_dir = "";
    search.options.strided_outputs = false;
    restride_options exact_options = search.options;
    exact_options.precision = RESTRIDE_PRECISION_F32;
    exact_options.node_precision_count = 0;
    struct runner exact;
    bool ok = runner_open_for(&exact, search.model, &exact_options, &invocation->input_settings) &&
              samples_find(exact.model, &invocation->input_files, &samples) && samples_record(&samples, &exact) &&
              list_layers(&search) && estimate_times(&exact, &search);
    if (ok && samples.count < FEW_SAMPLES)
        complain("with fewer than %d samples, other inputs may well pass the tolerance; -i takes a folder",
                 FEW_SAMPLES);
    search.limit = ok ? settings->tolerance * share_of_tolerance(samples.count) : 0;
    ok = ok && search_precisions(&search) && deliver(&search, settings, &exact);
    for (size_t i = 0; i < search.layer_count; i++) {
        free(search.layers[i].name);
        free(search.layers[i].op);
    }
    free(search.layers);
    samples_free(&samples);
    runner_close(&exact);
    return ok ? EXIT_OK : EXIT_BAD_INPUT;
}

static const struct option options[] = {
    {"--tolerance", NULL, "T", parse_tolerance, offsetof(struct tune_settings, tolerance),
     "of each output, as a share of its largest magnitude"},
    {"--output", "-o", "FILE", parse_output_path, offsetof(struct tune_settings, file), "the tuning file to write"},
    {0},
};

const struct command tune_command = {
    .name = "tune",
    .operand = "MODEL",
    .summary = "Finds the layers that can run in bfloat16 within a tolerance",
    .details =
        "-i takes a folder of samples: a tensor or an image for each, or a folder for each with a file for every\n"
        "input. NAME=FOLDER gives the samples of one input. --node-precision NODE=f32 keeps a layer in any case.",
    .example = "restride tune model.onnx -i samples --tolerance 1e-3 -o model.tune",
    .options = options,
    .settings_size = sizeof(struct tune_settings),
    .compiles = true,
    .takes_inputs = true,
    .run = tune,
};
