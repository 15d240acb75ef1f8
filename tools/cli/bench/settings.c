#include "settings.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DEFAULT_SECONDS 3.0
#define APP_DEFAULT_SECONDS 60.0

enum { MOST_STREAMS = 4096 };

static const char *parse_true_flag(const char *text, void *field)
{
    bool truth = false;
    const char *expected = parse_truth(text, &truth);
    *(const char **)field = truth ? "True" : NULL;
    return expected;
}

#define FIELD(name) offsetof(struct bench_settings, name)
#define FLAG(flag) (FIELD(flags) + (flag) * sizeof(const char *))
/* clang-format off */
#define REFUSED(flag, other_spelling, reason) {flag, other_spelling, .help = "is a flag of benchmark_app that bench does not take: " reason}
/* clang-format on */

const struct option bench_options[] = {
    {"--seconds", NULL, "S", parse_seconds, FIELD(seconds), "of timed inferences, after the warm-up; default: 3"},
    {"--streams", NULL, "N", parse_count, FIELD(streams), "runs N requests side by side, each on its own cores"},
    {"--profile", NULL, NULL, parse_switch, FIELD(profile),
     "also times each step, in separate runs, and saves a trace"},
    {"--trace", NULL, "FILE", parse_output_path, FIELD(trace),
     "the Chrome trace; default: NAME.trace.json with --profile"},
    {"--json", NULL, "FILE", parse_output_path, FIELD(json), "also writes the figures, and any profile, as JSON"},

    {"--path_to_model", "-m", "MODEL", parse_string, FLAG(FLAG_MODEL),
     "also takes benchmark_app's defaults: 60 s, throughput"},
    {"--target_device", "-d", "CPU|AUTO", parse_string, FLAG(FLAG_DEVICE), "both mean the CPU"},
    {"--perf_hint", "-hint", "HINT", parse_string, FLAG(FLAG_HINT), "latency, throughput or none"},
    {"--api_type", "-api", "API", parse_string, FLAG(FLAG_API), "sync (one request) or async"},
    {"--time", "-t", "S", parse_string, FLAG(FLAG_TIME), "as --seconds"},
    {"--number_iterations", "-niter", "N", parse_string, FLAG(FLAG_ITERATIONS), "timed inferences; 0 only compiles"},
    {"--number_infer_requests", "-nireq", "N", parse_string, FLAG(FLAG_REQUESTS), "default: one for each stream"},
    {"--number_streams", "-nstreams", "N", parse_string, FLAG(FLAG_STREAMS), "as --streams"},
    {"--number_threads", "-nthreads", "N", parse_string, FLAG(FLAG_THREADS), "as --threads"},
    {"-shape", NULL, "a[1,3,?,?],b[1]", parse_string, FLAG(FLAG_SHAPE), "gives the model's inputs these shapes"},
    {"-data_shape", NULL, "a[1,8][1,16]", parse_string, FLAG(FLAG_DATA_SHAPE), "shapes of the data, taken in turn"},
    {"--batch_size", "-b", "N", parse_string, FLAG(FLAG_BATCH), "the first dim of every input, or -layout's N"},
    {"-layout", NULL, "a[NCHW],b[NC]", parse_axis_letters, FLAG(FLAG_LAYOUT), "as --input-layout"},
    {"--input_precision", "-ip", "TYPE", parse_string, FLAG(FLAG_INPUT_TYPE),
     "of the inputs' data: u8, f16, f32, i32 and so on"},
    {"--output_precision", "-op", "TYPE", parse_string, FLAG(FLAG_OUTPUT_TYPE), "that the outputs are converted to"},
    {"--mean_values", "-mean_values", "VALUES", parse_means, FLAG(FLAG_MEAN),
     "as in [104,117,123]; subtracted in each inference"},
    {"--scale_values", "-scale_values", "VALUES", parse_scales, FLAG(FLAG_SCALE), "then divide the inputs"},
    {"--infer_threads_pinning", "-pin", "YES|NO", parse_string, FLAG(FLAG_PIN),
     "whether a stream's first thread keeps to its cores"},
    {"-infer_precision", NULL, "f32|bf16", parse_string, FLAG(FLAG_PRECISION), "as --precision"},
    {"--cache_dir", "-cdir", "DIR", parse_string, FLAG(FLAG_CACHE), "as --cache-dir"},
    {"--perf_counts", "-pc", "[True]", parse_true_flag, FLAG(FLAG_COUNTERS), "prints each request's counters"},
    {"--report_type", "-report_type", "TYPE", parse_string, FLAG(FLAG_REPORT_TYPE),
     "no_counters, average_counters or detailed_counters"},
    {"--report_folder", "-report_folder", "DIR", parse_string, FLAG(FLAG_REPORT_FOLDER), "for those CSV reports"},
    {"--exec_graph_path", "-exec_graph_path", "FILE", parse_output_path, FLAG(FLAG_GRAPH),
     "writes the execution graph, with times"},

    REFUSED("-iop", "--input_output_precision", "-ip and -op set the types of all inputs and outputs"),
    REFUSED("-extensions", "--extensions", "--extension loads Restride's custom operators"),
    REFUSED("-c", "--path_to_cldnn_config", "there is no GPU device"),
    REFUSED("-lfile", "--load_from_file", "the model is always loaded from its file"),
    REFUSED("-load_config", NULL, "give the options on the command line"),
    REFUSED("-dump_config", NULL, "--json records the configuration"),
    REFUSED("-json_stats", "--json_stats", "--json writes the figures as JSON"),
    REFUSED("-latency_percentile", "--latency_percentile", "the median and the 90th percentile are always given"),
    REFUSED("-pcsort", "--perf_counts_sort", "--profile ranks the kernels by time"),
    REFUSED("-pcseq", "--pcseq", "run each shape alone for its latency"),
    REFUSED("-max_irate", "--maximum_inference_rate", "inferences follow each other without a pause"),
    REFUSED("-inference_only", "--inference_only", "filling the inputs is never timed"),
    REFUSED("-no_warmup", NULL, "the first result is reported apart from the timed ones"),
    {0},
};

bool has_model_flag(char *const *arguments)
{
    for (; *arguments; arguments++)
        if (is_spelled("-m", *arguments) || is_spelled("--path_to_model", *arguments))
            return true;
    return false;
}

const char *flag_name(enum app_flag flag)
{
    const struct option *option = bench_options;
    while (option->offset != FLAG(flag))
        option++;
    return option->alias ? option->alias : option->name;
}

static bool refuse_value(const char *const *flags, enum app_flag flag, const char *expected)
{
    return complain("%s takes %s, not \"%s\"", flag_name(flag), expected, flags[flag]);
}

/* These two leave the result as it is if the flag was not given. */
static bool read_number(const char *const *flags, enum app_flag flag, int64_t least, int64_t most, int64_t *number)
{
    if (!flags[flag])
        return true;
    const bool names_device = flag == FLAG_STREAMS && strncasecmp(flags[flag], "CPU:", 4) == 0;
    const char *digits = flags[flag] + (names_device ? 4 : 0);
    char *end;
    errno = 0;
    *number = strtoll(digits, &end, 10);
    return (end > digits && !*end && !errno && *number >= least && *number <= most) ||
           complain("%s takes a whole number from %lld to %lld, not \"%s\"", flag_name(flag), (long long)least,
                    (long long)most, flags[flag]);
}

/* The result is the word's position among the choices, which are written as "a, b or c". */
static bool read_choice(const char *const *flags, enum app_flag flag, const char *choices, int *position)
{
    if (!flags[flag])
        return true;
    *position = 0;
    for (const char *word = choices; *word; ++*position) {
        const size_t length = strcspn(word, ", ");
        if (strlen(flags[flag]) == length && strncasecmp(word, flags[flag], length) == 0)
            return true;
        word += length + (word[length] == ',' ? 2 : word[length] ? strlen(" or ") : 0);
    }
    return refuse_value(flags, flag, choices);
}

static bool resolve_precision(const char *const *flags, struct bench_job *job)
{
    int position = 0;
    if (!read_choice(flags, FLAG_PRECISION, "bf16, f32 or fp32", &position))
        return false;
    if (flags[FLAG_PRECISION])
        job->options.precision = position ? RESTRIDE_PRECISION_F32 : RESTRIDE_PRECISION_BF16;
    return true;
}

/* "AUTO", and lists as in "AUTO:GPU,CPU" or "MULTI:CPU(4)", from which OpenVINO too takes what the machine has. */
static bool check_device(const char *const *flags)
{
    const char *device = flags[FLAG_DEVICE];
    bool has_cpu = !device || strcasecmp(device, "CPU") == 0 || strcasecmp(device, "AUTO") == 0;
    for (const char *at = device ? strchr(device, ':') : NULL; at; at = strchr(at + 1, ','))
        has_cpu |= strcspn(at + 1, ",(") == strlen("CPU") && strncasecmp(at + 1, "CPU", strlen("CPU")) == 0;
    return has_cpu || refuse_value(flags, FLAG_DEVICE, "CPU, AUTO, or a list that has the CPU, as in AUTO:GPU,CPU");
}

static bool read_type(const char *const *flags, enum app_flag flag, restride_type *type)
{
    static const restride_type types[] = {RESTRIDE_BOOL,  RESTRIDE_FLOAT16, RESTRIDE_FLOAT32, RESTRIDE_FLOAT64,
                                          RESTRIDE_INT8,  RESTRIDE_INT16,   RESTRIDE_INT32,   RESTRIDE_INT64,
                                          RESTRIDE_UINT8, RESTRIDE_UINT16,  RESTRIDE_UINT32,  RESTRIDE_UINT64};
    int position = 0;
    if (!read_choice(flags, flag, "bool, f16, f32, f64, i8, i16, i32, i64, u8, u16, u32 or u64", &position))
        return false;
    if (flags[flag])
        *type = types[position];
    return true;
}

static bool resolve_data(const char *const *flags, struct bench_job *job)
{
    struct input_settings *inputs = &job->input_settings;
    inputs->follows_benchmark_app = job->uses_app_flags;
    inputs->layout = flags[FLAG_LAYOUT] ? flags[FLAG_LAYOUT] : inputs->layout;
    inputs->mean = flags[FLAG_MEAN] ? flags[FLAG_MEAN] : inputs->mean;
    inputs->scale = flags[FLAG_SCALE] ? flags[FLAG_SCALE] : inputs->scale;
    if (flags[FLAG_OUTPUT_TYPE] && job->options.strided_outputs)
        return complain("-op writes dense outputs, so it does not go with --strided-outputs");
    return read_type(flags, FLAG_INPUT_TYPE, &inputs->file_type) &&
           read_type(flags, FLAG_OUTPUT_TYPE, &job->output_type);
}

static bool resolve_length(const struct bench_settings *settings, struct bench_job *job)
{
    const char *const *flags = settings->flags;
    job->seconds = settings->seconds;
    const char *expected = flags[FLAG_TIME] ? parse_seconds(flags[FLAG_TIME], &job->seconds) : NULL;
    if (expected)
        return refuse_value(flags, FLAG_TIME, expected);
    if (!read_number(flags, FLAG_ITERATIONS, 0, INT64_MAX / 2, &job->iterations))
        return false;
    job->only_compiles = flags[FLAG_ITERATIONS] && !job->iterations && !job->seconds;
    if (!flags[FLAG_ITERATIONS] && !job->seconds)
        job->seconds = flags[FLAG_MODEL] ? APP_DEFAULT_SECONDS : DEFAULT_SECONDS;
    return true;
}

static bool resolve_streams(const struct bench_settings *settings, struct bench_job *job)
{
    enum { UNSAID = -1, NONE, LATENCY, SYNC = 0 };
    const char *const *flags = settings->flags;
    int hint = UNSAID, api = UNSAID, pins = true;
    int64_t streams = settings->streams, threads = job->options.threads, requests = 0;
    if (!read_choice(flags, FLAG_HINT, "none, latency, throughput, tput, cumulative_throughput or ctput", &hint) ||
        !read_choice(flags, FLAG_API, "sync or async", &api) || !read_choice(flags, FLAG_PIN, "NO or YES", &pins) ||
        !read_number(flags, FLAG_STREAMS, 1, MOST_STREAMS, &streams) ||
        !read_number(flags, FLAG_THREADS, 0, MOST_STREAMS, &threads) ||
        !read_number(flags, FLAG_REQUESTS, 1, MOST_STREAMS, &requests))
        return false;
    if (api == SYNC && requests > 1)
        return complain("-api sync runs one request, so it cannot take -nireq %s; use -api async",
                        flags[FLAG_REQUESTS]);
    restride_options *options = &job->options;
    if (flags[FLAG_CACHE])
        options->cache_dir = flags[FLAG_CACHE];
    if (hint > NONE)
        options->hint = hint == LATENCY ? RESTRIDE_HINT_LATENCY : RESTRIDE_HINT_THROUGHPUT;
    else if (flags[FLAG_MODEL] && !options->hint && !streams)
        options->hint = api == SYNC ? RESTRIDE_HINT_LATENCY : RESTRIDE_HINT_THROUGHPUT;
    options->streams = streams ? (int32_t)streams : options->streams;
    options->threads = (int32_t)threads;
    job->pins_streams = pins;
    job->is_sync = api == SYNC || (api == UNSAID && hint == LATENCY && requests <= 1 && streams <= 1);
    job->requests = job->is_sync ? 1 : (int32_t)requests;
    return true;
}

static bool resolve_reports(const struct bench_settings *settings, struct bench_job *job)
{
    const char *const *flags = settings->flags;
    int type = REPORT_NONE;
    if (!read_choice(flags, FLAG_REPORT_TYPE, "no_counters, average_counters or detailed_counters", &type))
        return false;
    job->report_type = (enum report_type)type;
    job->prints_counters = flags[FLAG_COUNTERS] != NULL;
    job->times_steps = settings->profile || settings->trace || job->prints_counters || flags[FLAG_GRAPH] ||
                       type == REPORT_AVERAGE_COUNTERS || type == REPORT_DETAILED_COUNTERS;
    if (job->only_compiles && (job->times_steps || settings->json || type != REPORT_NONE))
        return complain("-niter 0 only compiles, so there is nothing to report; restride dump shows the plan");
    return true;
}

bool resolve_job(const struct invocation *invocation, struct bench_job *job)
{
    const struct bench_settings *settings = invocation->settings;
    const char *const *flags = settings->flags;
    if (!flags[FLAG_MODEL] && !invocation->operands.count)
        return complain("bench needs MODEL or -m MODEL, as in: %s", bench_command.example);
    if (flags[FLAG_MODEL] && invocation->operands.count)
        return complain("bench takes one MODEL, but has \"%s\" beside -m \"%s\"", invocation->operands.items[0],
                        flags[FLAG_MODEL]);
    *job = (struct bench_job){settings, flags[FLAG_MODEL] ? flags[FLAG_MODEL] : invocation->operands.items[0],
                              invocation->options, &invocation->input_files, invocation->input_settings};
    for (size_t i = 0; i < FLAG_COUNT; i++)
        job->uses_app_flags |= flags[i] != NULL;
    return check_device(flags) && resolve_data(flags, job) && resolve_precision(flags, job) &&
           read_number(flags, FLAG_BATCH, 1, INT32_MAX, &job->batch) && resolve_length(settings, job) &&
           resolve_streams(settings, job) && resolve_reports(settings, job);
}
