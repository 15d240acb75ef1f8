/* The reports in the form of OpenVINO's benchmark_app, which scripts parse. */
#include "counters.h"
#include "reports.h"

#include <inttypes.h>
#include <stdlib.h>

static void tell_of_file(const char *what, const char *path)
{
    printf("[ INFO ] %s is stored to ", what);
    print_visible(stdout, path);
    putchar('\n');
}

static bool save_report(const struct bench_job *job, struct memory_file *file, const char *what, const char *name)
{
    const char *folder = job->settings->flags[FLAG_REPORT_FOLDER];
    char *path = folder ? path_in(folder, name) : format_string("%s", name);
    const bool ok = memory_file_save(file, path, DERIVED_NAME);
    if (ok)
        tell_of_file(what, path);
    free(path);
    return ok;
}

static bool write_counters(const struct bench_job *job, struct counters *counters, size_t count)
{
    const bool is_average = job->report_type == REPORT_AVERAGE_COUNTERS;
    if (is_average)
        counters_average(counters, count);
    struct memory_file file;
    FILE *stream = memory_file_open(&file);
    for (size_t i = 0; i < (is_average ? 1 : count); i++)
        print_counters_as_csv(stream, &counters[i]);
    return save_report(job, &file, "Performance counters report",
                       is_average ? "benchmark_average_counters_report.csv" : "benchmark_detailed_counters_report.csv");
}

static bool deliver_counters(const struct clients *clients)
{
    const struct bench_job *job = clients->job;
    const bool has_file = job->report_type == REPORT_AVERAGE_COUNTERS || job->report_type == REPORT_DETAILED_COUNTERS;
    if (!has_file && !job->prints_counters)
        return true;
    struct counters *counters = allocate(clients->count, sizeof *counters);
    bool ok = true;
    for (size_t i = 0; ok && i < clients->count; i++) {
        ok = counters_read(clients->items[i].runner.request, &counters[i]);
        if (ok && job->prints_counters) {
            printf("[ INFO ] Performance counts for %zu-th infer request\n", i);
            print_counters(stdout, &counters[i]);
        }
    }
    ok = ok && (!has_file || write_counters(job, counters, clients->count));
    for (size_t i = 0; i < clients->count; i++)
        counters_free(&counters[i]);
    free(counters);
    return ok;
}

static void print_entry(FILE *stream, const char *key, const char *value)
{
    fprintf(stream, "%s;", key);
    print_csv_cell(stream, value);
    fputc('\n', stream);
}

static void print_configuration(FILE *stream, const struct clients *clients)
{
    const struct bench_job *job = clients->job;
    const restride_device_info *device = restride_model_device(clients->model);
    const char *graph_name = restride_model_metadata(clients->model)->graph_name;
    fputs("\nConfiguration setup\n", stream);
    print_entry(stream, "topology", *graph_name ? graph_name : job->model);
    fprintf(stream, "target device;CPU\nAPI;%s\ninference_only;True\nprecision;UNSPECIFIED\nbatch size;%" PRId64 "\n",
            job->is_sync ? "sync" : "async", frames_of_set(clients, 0));
    fprintf(stream, "number of iterations;%" PRId64 "\nnumber of parallel infer requests;%zu\nduration (ms);%.0f\n",
            job->iterations, clients->count, 1e3 * job->seconds);
    fprintf(stream, "number of CPU streams;%d\nnumber of CPU threads;%d\n", device->streams, device->threads);
    print_entry(stream, "CPU", device->name);
    print_entry(stream, "instruction set", device->isa);
    print_entry(stream, "Restride version", restride_version());
}

/* Reading and compiling are one call here, so all of the time counts as compiling. */
static bool write_statistics(const struct clients *clients, const struct figures *figures)
{
    struct memory_file file;
    FILE *stream = memory_file_open(&file);
    fputs("Command line parameters\n", stream);
    for (enum app_flag flag = 0; flag < FLAG_COUNT; flag++)
        if (clients->job->settings->flags[flag])
            print_entry(stream, flag_name(flag), clients->job->settings->flags[flag]);
    print_configuration(stream, clients);
    fprintf(stream, "\nExecution results\ncompile model time (ms);%.2f\nfirst inference time (ms);%.2f\n",
            clients->load_ms, clients->first_run_ms);
    fprintf(stream, "total execution time (ms);%.2f\ntotal number of iterations;%" PRId64 "\n", figures->duration_ms,
            figures->iterations);
    fprintf(stream, "latency (ms);%.2f\navg latency;%.2f\nmin latency;%.2f\nmax latency;%.2f\nthroughput;%.2f\n\n",
            figures->median_ms, figures->mean_ms, figures->min_ms, figures->max_ms, figures->frames_per_second);
    return save_report(clients->job, &file, "Statistics report", "benchmark_report.csv");
}

static bool write_graph(const struct clients *clients, const char *path)
{
    const bool ok = runner_report(&clients->items[0].runner, RESTRIDE_REPORT_EXECUTION_GRAPH, path);
    if (ok)
        tell_of_file("Executable graph", path);
    return ok;
}

static void print_closing_lines(const struct figures *figures)
{
    printf("[ INFO ] Execution Devices:['CPU']\n"
           "[ INFO ] Count:            %" PRId64 " iterations\n"
           "[ INFO ] Duration:         %.2f ms\n"
           "[ INFO ] Latency:\n"
           "[ INFO ]    Median:        %.2f ms\n"
           "[ INFO ]    Average:       %.2f ms\n"
           "[ INFO ]    Min:           %.2f ms\n"
           "[ INFO ]    Max:           %.2f ms\n"
           "[ INFO ] Throughput:   %.2f FPS\n",
           figures->iterations, figures->duration_ms, figures->median_ms, figures->mean_ms, figures->min_ms,
           figures->max_ms, figures->frames_per_second);
}

/* A file that cannot be written does not cost the user the others. */
bool deliver_app_reports(const struct clients *clients, const struct figures *figures)
{
    const char *graph = clients->job->settings->flags[FLAG_GRAPH];
    putchar('\n');
    bool ok = deliver_counters(clients);
    ok &= !graph || write_graph(clients, graph);
    ok &= clients->job->report_type == REPORT_NONE || write_statistics(clients, figures);
    print_closing_lines(figures);
    return ok;
}
