/* A loaded model with one request and the tensors that it reads. Functions that fail have complained. */
#ifndef TOOLS_CLI_RUNNER_H
#define TOOLS_CLI_RUNNER_H

#include "command.h"
#include "inputs/sources.h"
#include "items.h"

#include "restride/inspect.h"

struct runner {
    restride_model *model;
    restride_request *request;
    restride_items *inputs;     /* one for each of the model's */
    restride_tensor *outputs;   /* likewise; with data only once they are bound */
    restride_tensor *overrides; /* one for each overridable initializer; without a type unless it is fed */
    const char *sizing_option;  /* what a notice of guessed dims points to */
    struct input_settings input_settings;
    /* Optional: for the first inputs, the bounds of the sizes that are made up. */
    const restride_convert_input *bounded_inputs;
    size_t bounded_input_count;
    const restride_model *original;    /* optional: the model that this one was converted from */
    const restride_shape *data_shapes; /* optional: of each input's data, unless the rank is -1 */
    bool shares_model;
    bool only_reports; /* so an input gets random data only if the plan depends on it */
    /* If not 0, inputs that need more random data than this fail without a complaint, and set the flag. */
    double most_random_bytes;
    bool needs_more_random_bytes;

    struct input_sources sources;
    size_t sample_count;      /* the runs that it takes to use all their files */
    struct string_list notes; /* what was assumed, and done to images, whatever the notice; it owns them */
    bool has_run;             /* on the present inputs, to see whether the model takes their sizes */
    double run_seconds;       /* of runner_run's last run */
};

/* A zeroed runner, and one that failed to open, may be closed. The cause of a failure is the library's last error. */
restride_status runner_open(struct runner *runner, const char *path, const restride_options *options);
void runner_close(struct runner *runner);

/* The same for a runner that is to read -i's files. It complains. */
bool runner_open_for(struct runner *runner, const char *path, const restride_options *options,
                     const struct input_settings *settings);

/* Another request on the model of `owner`, which must be closed last. */
restride_status runner_share(struct runner *runner, const struct runner *owner);

enum input_notice {
    NOTICE_NOTHING,
    NOTICE_GUESSED_DIMS, /* prints the notes, and that the data is random if it steers the model */
    NOTICE_RANDOM_DATA,  /* also says that the data is random */
};

/* Feeds an overridable initializer from a file, or with NULL lets it have the model's value. */
restride_status runner_override(struct runner *runner, size_t index, const char *path);

/* Gives the files of -i's arguments to the inputs, and counts the samples, of which there is at least one. */
bool runner_find_files(struct runner *runner, const struct string_list *files, enum input_notice notice);

/* Sets the inputs to one of those samples. Without any files they are made up. To find sizes for open dims, it may plan
 * or run the model. */
bool runner_load_sample(struct runner *runner, size_t sample, enum input_notice notice);

/* Both of these, for the first sample. */
bool runner_set_inputs(struct runner *runner, const struct string_list *files, enum input_notice notice);

/* A file that tells the sample from the others. NULL if there are no files. */
const char *runner_sample_file(const struct runner *runner, size_t sample);

/* The first run on inputs that were just set, unless setting them has done it. */
restride_status runner_run(struct runner *runner);

/* Opens the command's model and sets its inputs: to run it, or only for reports. */
bool runner_start(struct runner *runner, const struct invocation *invocation);
bool runner_start_for_reports(struct runner *runner, const struct invocation *invocation);

/* After a run, has later runs write into dense buffers of the runner's. A model that runs in stages keeps its
 * own, which are dense too, since its outputs' sizes may change from run to run. */
bool runner_bind_outputs(struct runner *runner);

/* Times each step over several runs, for the reports that follow. */
bool runner_profile(struct runner *runner, double seconds);

/* Writes the report to the file, or to standard output if that is NULL. */
bool runner_report(const struct runner *runner, restride_report report, const char *path);

/* The same for any text of the library's, which is freed. */
bool deliver_text(char *text, const char *path);

/* Each run of a stateful model starts from its initial state, so that the same inputs are the same work. */
restride_status run_afresh(restride_request *request);

#endif
