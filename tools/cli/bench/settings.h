/* The options of `bench`, in its own spelling and in that of OpenVINO's benchmark_app, and what they ask for. */
#ifndef TOOLS_CLI_BENCH_SETTINGS_H
#define TOOLS_CLI_BENCH_SETTINGS_H

#include "../command.h"

enum app_flag {
    FLAG_MODEL,
    FLAG_DEVICE,
    FLAG_HINT,
    FLAG_API,
    FLAG_TIME,
    FLAG_ITERATIONS,
    FLAG_REQUESTS,
    FLAG_STREAMS,
    FLAG_THREADS,
    FLAG_SHAPE,
    FLAG_DATA_SHAPE,
    FLAG_BATCH,
    FLAG_PRECISION,
    FLAG_CACHE,
    FLAG_COUNTERS,
    FLAG_REPORT_TYPE,
    FLAG_REPORT_FOLDER,
    FLAG_GRAPH,
    FLAG_LAYOUT,
    FLAG_INPUT_TYPE,
    FLAG_OUTPUT_TYPE,
    FLAG_MEAN,
    FLAG_SCALE,
    FLAG_PIN,
    FLAG_COUNT
};

struct bench_settings {
    double seconds;
    int32_t streams;
    bool profile;
    const char *json, *trace;
    const char *flags[FLAG_COUNT]; /* benchmark_app's, as they were typed; or NULL */
};

extern const struct option bench_options[];

/* Whether -m is among the arguments, so that no other word can be the model. */
bool has_model_flag(char *const *arguments);

/* "-nstreams" */
const char *flag_name(enum app_flag flag);

enum report_type { REPORT_NO_COUNTERS, REPORT_AVERAGE_COUNTERS, REPORT_DETAILED_COUNTERS, REPORT_NONE };

struct bench_job {
    const struct bench_settings *settings;
    const char *model;
    restride_options options;
    const struct string_list *input_files;
    struct input_settings input_settings;
    restride_type output_type; /* that the outputs are converted to; or 0 */
    double seconds;            /* the timed part lasts at least so long, */
    int64_t iterations;        /* and has at least so many inferences */
    int32_t requests;          /* 0: one for each stream */
    int64_t batch;             /* 0: as the model has it */
    enum report_type report_type;
    bool uses_app_flags, is_sync, only_compiles, prints_counters;
    bool pins_streams;
    bool times_steps; /* some report needs that */
};

/* Checks the values and fills in the defaults. */
bool resolve_job(const struct invocation *invocation, struct bench_job *job);

#endif
