#include "reports.h"

#include "../json_writer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void print_figures(const struct clients *clients, const struct figures *figures)
{
    const restride_device_info *device = restride_model_device(clients->model);
    print_visible(stdout, clients->job->model);
    printf(" on %s (%s, %d thread%s", device->name, device->isa, device->threads, device->threads == 1 ? "" : "s");
    if (device->streams > 1)
        printf(" in %d streams", device->streams);
    printf("), restride %s\n", restride_version());
    printf("  first result  %.4g ms\n  median        %.4g ms (min %.4g, p90 %.4g)\n", figures->first_ms,
           figures->median_ms, figures->min_ms, figures->p90_ms);
    printf("  throughput    %.1f inferences/s\n  iterations    %" PRId64 "\n", figures->per_second,
           figures->iterations);
}

static bool write_json(const char *path, const struct clients *clients, const struct figures *figures)
{
    char *profile = NULL;
    if (clients->job->times_steps &&
        !succeeded(restride_request_report(clients->items[0].runner.request, RESTRIDE_REPORT_JSON, &profile)))
        return false;
    const restride_device_info *device = restride_model_device(clients->model);
    const struct {
        const char *key;
        double value;
    } numbers[] = {
        {"first_ms", figures->first_ms},       {"median_ms", figures->median_ms},
        {"mean_ms", figures->mean_ms},         {"min_ms", figures->min_ms},
        {"p90_ms", figures->p90_ms},           {"max_ms", figures->max_ms},
        {"duration_ms", figures->duration_ms}, {"throughput_per_second", figures->per_second},
    };
    struct memory_file file;
    FILE *stream = memory_file_open(&file);
    open_json_document(stream, "restride-bench");
    print_string_member(stream, "model", clients->job->model);
    print_string_member(stream, "cpu", device->name);
    print_string_member(stream, "isa", device->isa);
    fprintf(stream, ",\n  \"threads\": %d, \"streams\": %d, \"requests\": %zu, \"iterations\": %" PRId64,
            device->threads, device->streams, clients->count, figures->iterations);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        print_number_member(stream, numbers[i].key, numbers[i].value);
    fprintf(stream, "%s%s}\n", profile ? ",\n  \"profile\": " : "\n", profile ? profile : "");
    restride_text_free(profile);
    return memory_file_save(&file, path, TYPED_NAME);
}

/* Beside the JSON, or else in the working folder under the model's name. */
static char *default_trace_path(const struct bench_job *job)
{
    const char *json = job->settings->json;
    const char *base = json && ends_with(json, ".json") ? json : base_name(job->model);
    const char *extension = strrchr(base, '.');
    return format_string("%.*s.trace.json", (int)(extension ? (size_t)(extension - base) : strlen(base)), base);
}

/* A trace that was not asked for by name is no reason to fail, as it would in a read-only folder. */
static bool write_trace(const struct clients *clients)
{
    const char *given = clients->job->settings->trace;
    char *path = given ? format_string("%s", given) : default_trace_path(clients->job);
    char *trace = NULL;
    const bool is_written =
        succeeded(restride_request_report(clients->items[0].runner.request, RESTRIDE_REPORT_TRACE, &trace)) &&
        write_file(path, given ? TYPED_NAME : DERIVED_NAME, trace);
    restride_text_free(trace);
    if (is_written) {
        fputs("The trace, which Perfetto opens, is in ", stdout);
        print_visible(stdout, path);
        putchar('\n');
    }
    free(path);
    return is_written || !given;
}

bool deliver_own_reports(const struct clients *clients, const struct figures *figures)
{
    const struct bench_settings *settings = clients->job->settings;
    print_figures(clients, figures);
    bool ok = !settings->json || write_json(settings->json, clients, figures);
    if (settings->profile) {
        putchar('\n');
        ok &= runner_report(&clients->items[0].runner, RESTRIDE_REPORT_PROFILE, NULL);
    }
    if (settings->profile || settings->trace)
        ok &= write_trace(clients);
    return ok;
}
