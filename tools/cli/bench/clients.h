/* One model, and the requests that are run on it with their data. Functions that fail have complained. */
#ifndef TOOLS_CLI_BENCH_CLIENTS_H
#define TOOLS_CLI_BENCH_CLIENTS_H

#include "../runner.h"
#include "conversions.h"
#include "shapes.h"

struct client {
    struct runner runner;  /* the first client's owns the model */
    restride_items **sets; /* of inputs, which its runs take in turn */
    size_t next_set;
    struct conversions conversions;
};

/* Client number i runs in stream i modulo the number of streams. */
struct clients {
    const struct bench_job *job;
    const restride_model *model;
    struct client *items;
    size_t count;
    struct data_shapes data;
    size_t set_count; /* for those shapes, and the samples of -i */
    int *batch_axes;  /* for each input: where -layout has its N, or -1 */
    double load_ms, first_run_ms;
};

/* Loads the model and makes the requests. Close them also after a failure. */
bool clients_open(struct clients *clients, const struct bench_job *job);
void clients_close(struct clients *clients);

/* Makes the data and runs once on each set. The thread that does so decides where the memory lies. */
bool client_prepare(struct clients *clients, size_t index);

/* Gives the request its next set of inputs, if it has several or converts them. */
restride_status client_take_next_set(const struct clients *clients, struct client *client);

/* Runs the model, and converts its outputs for -op. */
restride_status client_infer(struct client *client);

/* What benchmark_app counts as the frames of one inference on a set: -b, or the size of a batch of images. */
int64_t frames_of_set(const struct clients *clients, size_t set);

#endif
