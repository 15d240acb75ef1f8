#include "bench/reports.h"

/* The folder comes first, since the other files may be meant to lie in it. */
static bool prepare_reports(const struct bench_job *job)
{
    const struct bench_settings *settings = job->settings;
    const char *folder = settings->flags[FLAG_REPORT_FOLDER];
    return (!folder || make_folder(folder)) &&
           check_report_path("--json", settings->json, job->model, job->input_files) &&
           check_report_path("--trace", settings->trace, job->model, job->input_files) &&
           check_report_path(flag_name(FLAG_GRAPH), settings->flags[FLAG_GRAPH], job->model, job->input_files);
}

static bool measure_and_report(struct clients *clients)
{
    const struct bench_job *job = clients->job;
    if (job->only_compiles) {
        printf("[ INFO ] Compile model took %.2f ms\n", clients->load_ms);
        return true;
    }
    struct figures figures;
    if (!prepare_reports(job) || !measure(clients, &figures))
        return false;
    const bool ok = deliver_own_reports(clients, &figures);
    return (!job->uses_app_flags || deliver_app_reports(clients, &figures)) && ok;
}

static enum exit_status bench(const struct invocation *invocation)
{
    struct bench_job job;
    if (!resolve_job(invocation, &job))
        return EXIT_BAD_INPUT;
    struct clients clients;
    const bool ok = clients_open(&clients, &job) && measure_and_report(&clients);
    clients_close(&clients);
    return ok ? EXIT_OK : EXIT_BAD_INPUT;
}

const struct command bench_command = {
    .name = "bench",
    .operand = "MODEL",
    .may_lack_operand = true,
    .summary = "Measures latency and throughput",
    .details = "Each inference goes from dense input buffers to dense output buffers, unless --strided-outputs\n"
               "is given. The first result is timed from opening the file. The options from -m on are those of\n"
               "OpenVINO's benchmark_app, and with any of them the output ends in its closing lines.",
    .example = "restride bench model.onnx --threads 2 --seconds 5 --profile",
    .options = bench_options,
    .settings_size = sizeof(struct bench_settings),
    .compiles = true,
    .takes_inputs = true,
    .lists_inputs = has_model_flag,
    .run = bench,
};
