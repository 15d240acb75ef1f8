#ifndef RUNTIME_REQUEST_H
#define RUNTIME_REQUEST_H

#include "runtime/model.h"

/* Memory that only grows, so that running a plan again allocates nothing. */
struct reservation {
    void *data;
    size_t bytes;
};

struct request_output {
    void *bound; /* the caller's buffer, or NULL */
    size_t capacity;
    struct reservation own;
    int64_t strides[RESTRIDE_MAX_RANK]; /* of a strided output */
};

struct restride_request {
    restride_model *model;
    struct tensor *inputs; /* one that is not set has no type */
    struct request_output *outputs;

    struct cached_plan *plan;
    bool is_prepared; /* the addresses are those of the plan and the current buffers */
    struct reservation key, arena, addresses;
    void *scratch;
    size_t scratch_stride;

    bool is_profiling;
    size_t profiled_runs;
    struct reservation step_seconds; /* summed over those runs */
};

/* Runs the prepared plan. */
restride_status request_execute(restride_request *request);

#endif
