#include "runner.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_SECONDS 3.0
#define MAX_WARM_UP_SECONDS 0.25
#define MAX_PROFILE_SECONDS 1.0

enum { MAX_SAMPLES = 1 << 18 };

struct bench_settings {
    double seconds;
    int32_t streams;
    bool profile;
    const char *json;
};

/* One request that runs again and again on a thread of its own. */
struct stream {
    struct runner runner;
    pthread_t thread;
    double warm_until, seconds;
    double *samples; /* the time of every `sample_period`th inference */
    size_t sample_count, sample_period;
    size_t iterations;
    double fastest, elapsed;
    bool ok;
};

struct figures {
    double first_ms, median_ms, min_ms, p90_ms, per_second;
    size_t iterations;
    int32_t streams, threads;
};

/* A long run of a tiny model thins its samples evenly, so that memory stays bounded. */
static void record(struct stream *stream, double seconds)
{
    stream->fastest = fmin(stream->fastest, seconds);
    if (stream->iterations++ % stream->sample_period != 0)
        return;
    stream->samples[stream->sample_count++] = seconds;
    if (stream->sample_count < MAX_SAMPLES)
        return;
    stream->sample_count /= 2;
    stream->sample_period *= 2;
    for (size_t i = 0; i < stream->sample_count; i++)
        stream->samples[i] = stream->samples[2 * i];
}

static void *run_stream(void *argument)
{
    struct stream *stream = argument;
    do
        stream->ok = succeeded(restride_request_run(stream->runner.request));
    while (stream->ok && seconds_now() < stream->warm_until);

    const double start = seconds_now();
    for (double before = start; stream->ok && stream->elapsed < stream->seconds;) {
        stream->ok = succeeded(restride_request_run(stream->runner.request));
        const double after = seconds_now();
        record(stream, after - before);
        stream->elapsed = after - start;
        before = after;
    }
    return NULL;
}

static bool run_streams(struct stream *streams, int32_t count, double seconds)
{
    const double warm_until = seconds_now() + fmin(seconds / 2, MAX_WARM_UP_SECONDS);
    for (int32_t i = 0; i < count; i++) {
        streams[i].warm_until = warm_until;
        streams[i].seconds = seconds;
        streams[i].samples = allocate(MAX_SAMPLES, sizeof(double));
        streams[i].sample_period = 1;
        streams[i].fastest = INFINITY;
    }
    int32_t started = 1;
    int error = 0;
    while (started < count && !(error = pthread_create(&streams[started].thread, NULL, run_stream, &streams[started])))
        started++;
    if (error)
        complain("cannot start stream %d: %s", started + 1, strerror(error));
    else
        run_stream(&streams[0]);
    bool ok = streams[0].ok;
    for (int32_t i = 1; i < started; i++) {
        pthread_join(streams[i].thread, NULL);
        ok = ok && streams[i].ok;
    }
    return ok;
}

/* Making or reading the inputs is no part of `first_ms`. */
static bool open_stream(struct runner *runner, const struct invocation *invocation, int32_t threads,
                        enum input_notice notice, double *first_ms)
{
    restride_options options = invocation->options;
    options.threads = threads;
    const double start = seconds_now();
    if (!succeeded(runner_open(runner, invocation->operands.items[0], &options)))
        return false;
    const double loaded = seconds_now();
    if (!runner_set_inputs(runner, &invocation->input_files, notice))
        return false;
    const double ready = seconds_now();
    if (!succeeded(restride_request_run(runner->request)))
        return false;
    *first_ms = 1e3 * (loaded - start + seconds_now() - ready);
    return options.strided_outputs || runner_bind_outputs(runner);
}

/* The first model has all the threads, which also shows how many there are to share out. */
static bool open_streams(struct stream *streams, const struct invocation *invocation, struct figures *figures)
{
    if (!open_stream(&streams[0].runner, invocation, invocation->options.threads, NOTICE_RANDOM_DATA,
                     &figures->first_ms))
        return false;
    const int32_t count = figures->streams, threads = restride_model_device(streams[0].runner.model)->threads;
    figures->threads = threads > count ? threads : count;
    if (count == 1)
        return true;
    runner_close(&streams[0].runner);
    for (int32_t i = 0; i < count; i++) {
        const int32_t share = figures->threads / count + (i < figures->threads % count);
        double first_ms;
        if (!open_stream(&streams[i].runner, invocation, share, NOTICE_NOTHING, &first_ms))
            return false;
    }
    return true;
}

static int compare_doubles(const void *a, const void *b)
{
    const double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

static void summarise(const struct stream *streams, struct figures *figures)
{
    double *samples = NULL;
    size_t count = 0;
    figures->min_ms = INFINITY;
    for (const struct stream *stream = streams; stream < streams + figures->streams; stream++) {
        samples = resize(samples, count + stream->sample_count, sizeof *samples);
        memcpy(samples + count, stream->samples, stream->sample_count * sizeof *samples);
        count += stream->sample_count;
        figures->iterations += stream->iterations;
        figures->per_second += (double)stream->iterations / stream->elapsed;
        figures->min_ms = fmin(figures->min_ms, 1e3 * stream->fastest);
    }
    qsort(samples, count, sizeof *samples, compare_doubles);
    figures->median_ms = 1e3 * (samples[(count - 1) / 2] + samples[count / 2]) / 2;
    figures->p90_ms = 1e3 * samples[count * 9 / 10];
    free(samples);
}

static void print_figures(const char *path, const restride_device_info *device, const struct figures *figures)
{
    print_visible(stdout, path);
    printf(" on %s (%s, %d thread%s", device->name, device->isa, figures->threads, figures->threads == 1 ? "" : "s");
    if (figures->streams > 1)
        printf(" in %d streams", figures->streams);
    printf(")\n  first result  %.4g ms\n  median        %.4g ms (min %.4g, p90 %.4g)\n", figures->first_ms,
           figures->median_ms, figures->min_ms, figures->p90_ms);
    printf("  throughput    %.1f inferences/s\n  iterations    %zu\n", figures->per_second, figures->iterations);
}

static bool write_json(const char *path, const char *model, const restride_device_info *device,
                       const struct figures *figures)
{
    char *json = NULL;
    size_t length;
    FILE *stream = open_memstream(&json, &length);
    if (!stream)
        return complain("out of memory");
    const char *const strings[][2] = {
        {"model", model}, {"version", restride_version()}, {"cpu", device->name}, {"isa", device->isa}};
    fputs("{\n", stream);
    for (size_t i = 0; i < COUNT_OF(strings); i++) {
        fprintf(stream, "  \"%s\": ", strings[i][0]);
        print_json_string(stream, strings[i][1]);
        fputs(",\n", stream);
    }
    fprintf(stream, "  \"threads\": %d,\n  \"streams\": %d,\n  \"iterations\": %zu,\n", figures->threads,
            figures->streams, figures->iterations);
    fprintf(stream, "  \"first_ms\": %.6g,\n  \"median_ms\": %.6g,\n  \"min_ms\": %.6g,\n  \"p90_ms\": %.6g,\n",
            figures->first_ms, figures->median_ms, figures->min_ms, figures->p90_ms);
    fprintf(stream, "  \"throughput_per_second\": %.6g\n}\n", figures->per_second);
    const bool ok = fclose(stream) == 0 ? write_file(path, json) : complain("out of memory");
    free(json);
    return ok;
}

static bool measure(struct stream *streams, const struct invocation *invocation, struct figures *figures)
{
    const struct bench_settings *settings = invocation->settings;
    const double seconds = settings->seconds > 0 ? settings->seconds : DEFAULT_SECONDS;
    if (!open_streams(streams, invocation, figures) || !run_streams(streams, figures->streams, seconds))
        return false;
    summarise(streams, figures);
    struct runner *first = &streams[0].runner;
    const restride_device_info *device = restride_model_device(first->model);
    const char *model = invocation->operands.items[0];
    print_figures(model, device, figures);
    if (settings->json && !write_json(settings->json, model, device, figures))
        return false;
    if (!settings->profile)
        return true;
    putchar('\n');
    return runner_profile(first, fmin(seconds, MAX_PROFILE_SECONDS)) &&
           runner_report(first, RESTRIDE_REPORT_PROFILE, NULL);
}

static enum exit_status bench(const struct invocation *invocation)
{
    const struct bench_settings *settings = invocation->settings;
    if (!spares_model("--json", settings->json, invocation->operands.items[0]))
        return EXIT_BAD_INPUT;
    struct figures figures = {.streams = settings->streams ? settings->streams : 1};
    struct stream *streams = allocate((size_t)figures.streams, sizeof *streams);
    const bool ok = measure(streams, invocation, &figures);
    for (int32_t i = 0; i < figures.streams; i++) {
        runner_close(&streams[i].runner);
        free(streams[i].samples);
    }
    free(streams);
    return ok ? EXIT_OK : EXIT_BAD_INPUT;
}

#define FIELD(name) offsetof(struct bench_settings, name)

static const struct option options[] = {
    {"--seconds", NULL, "S", parse_seconds, FIELD(seconds), "of timed inferences, after the warm-up; default: 3"},
    {"--streams", NULL, "N", parse_count, FIELD(streams), "runs N requests at once, which share the threads out"},
    {"--profile", NULL, NULL, parse_switch, FIELD(profile), "also prints each step's time, from separate runs"},
    {"--json", NULL, "FILE", parse_string, FIELD(json), "also writes the figures as JSON"},
    {0},
};

const struct command bench_command = {
    .name = "bench",
    .operand = "MODEL",
    .summary = "Measures latency and throughput",
    .details = "Each inference goes from dense input buffers to dense output buffers, unless --strided-outputs\n"
               "is given. The first result is timed from opening the file.",
    .example = "restride bench model.onnx --threads 2 --seconds 5 --profile",
    .options = options,
    .settings_size = sizeof(struct bench_settings),
    .compiles = true,
    .takes_inputs = true,
    .run = bench,
};
