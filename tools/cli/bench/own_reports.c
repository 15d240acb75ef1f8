#include "reports.h"

#include "../json_reader.h"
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
    printf("), priced as %s, restride %s\n", restride_model_machine(clients->model), restride_version());
    printf("  first result  %.4g ms\n  median        %.4g ms (min %.4g, p90 %.4g)\n", figures->first_ms,
           figures->median_ms, figures->min_ms, figures->p90_ms);
    printf("  throughput    %.1f inferences/s\n  iterations    %" PRId64 "\n", figures->per_second,
           figures->iterations);
}

static bool write_json(const char *path, const struct clients *clients, const struct figures *figures)
{
    json_t *profile = clients->job->times_steps ? request_plan_as_json(clients->items[0].runner.request) : NULL;
    if (clients->job->times_steps && !profile)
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
    json_t *document = new_json_document("restride-bench");
    json_object_set_new(document, "model", new_string(clients->job->model));
    json_object_set_new(document, "cpu", new_string(device->name));
    json_object_set_new(document, "isa", new_string(device->isa));
    json_object_set_new(document, "machine", new_string(restride_model_machine(clients->model)));
    json_object_set_new(document, "threads", json_integer(device->threads));
    json_object_set_new(document, "streams", json_integer(device->streams));
    json_object_set_new(document, "requests", json_integer((json_int_t)clients->count));
    json_object_set_new(document, "iterations", json_integer(figures->iterations));
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        json_object_set_new(document, numbers[i].key, new_number(numbers[i].value));
    if (profile)
        json_object_set_new(document, "profile", profile);
    struct memory_file file;
    print_json_document(memory_file_open(&file), document);
    return memory_file_save(&file, path, TYPED_NAME);
}

/* Beside the JSON, or else in the working folder under the model's name. */
static char *default_trace_path(const struct bench_job *job)
{
    const char *json = job->settings->json;
    const char *base = json && ends_with(json, ".json") ? json : path_name(job->model);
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
