#ifndef RUNTIME_REQUEST_H
#define RUNTIME_REQUEST_H

#include "ir/run/datum.h"
#include "restride/inspect.h"
#include "runtime/model.h"
#include "runtime/profile.h"
#include "runtime/spans.h"

/* Memory that is kept from run to run, so that running a plan again allocates nothing. */
struct reservation {
    void *data;
    size_t bytes;
    bool is_surplus; /* it held an input when the rest was given back */
};

/* Of the arena, the request's own outputs and its pool together. */
struct memory_use {
    size_t held, needed; /* as of the last run */
    int small_runs;      /* in a row */
    bool should_shrink;
};

struct request_output {
    void *bound; /* the caller's buffer, or NULL */
    size_t capacity;
    struct reservation own;
    struct reservation spare; /* what `own` was when the caller fed it back as an input */
    /* Those of a strided output are in the second half. The zeros before them serve the unit axes that a scalar input
     * may add. */
    int64_t strides[2 * RESTRIDE_MAX_RANK];
};

enum variant_choice { NOT_CHOSEN, HOLDS_FOR_THESE_INPUTS, HOLDS_FOR_THESE_SHAPES };

struct restride_request {
    restride_model *model;
    struct variant *variant; /* which the plans and the results are of */
    enum variant_choice choice;
    int32_t stream;
    bool is_cancelled; /* atomic */
    struct arena lists;
    struct tensor *inputs; /* and then the overridables; one that is not set has no type */
    int32_t *given_ranks;  /* of those, as the caller has them */
    bool *is_overridden;   /* by overridable */
    size_t overridden_count;
    int64_t *symbol_values; /* room for those of the model's graph */
    struct request_output *outputs;
    struct spans input_spans, bound_spans; /* as of the last survey_inputs */

    /* For a model of one stage. */
    struct cached_plan *plan;
    void **output_data;
    bool is_prepared; /* the addresses are those of the plan and the current buffers */

    /* For a model that runs in stages. */
    struct cached_plan **stage_plans; /* the last of each */
    struct block_pool pool;
    struct datum *input_sequences, *results;

    /* For the plan that is running. */
    struct reservation key, arena, addresses;
    void *scratch;
    size_t scratch_stride;

    bool has_results; /* the outputs have their memory */
    struct memory_use memory_use;

    bool is_profiling;
    struct profile profile;
    restride_item_observer item_observer;
    void *item_observer_context;
};

/* Gives back what the request and its model keep only to be quicker next time. */
void request_trim(restride_request *request);

void release_plans(restride_request *request);

/* variant_choice.c */

/* Chooses by the inputs' shapes, and by whether an initializer is fed. */
restride_status choose_variant(restride_request *request);

/* Some assumptions fail only while planning or running. Given the status of that, this tells whether to try again. */
bool falls_back_to_general_variant(restride_request *request, restride_status status);

/* working_memory.c */

restride_status reserve(struct reservation *reservation, size_t bytes);

/* Call the first once a run has all its memory, and the second after each run. */
void note_memory_use(restride_request *request);
void note_finished_run(restride_request *request);

/* The first spares what holds an input, and the results of a model in stages. */
void shrink_working_memory(restride_request *request);
void free_working_memory(restride_request *request);

/* execute.c */

struct plan_buffers {
    const struct tensor *inputs;
    void *const *outputs;
};

/* Keeps the held plan if it suits the inputs, and else gives it back for the one that does. */
restride_status find_plan(restride_request *request, struct plan_cache *cache, const struct tensor *inputs,
                          struct cached_plan **held, bool *is_new);
size_t arena_need(const restride_request *request, const struct plan *plan);
restride_status place_plan(restride_request *request, const struct plan *plan, const struct plan_buffers *buffers);
char *address_in_plan(const restride_request *request, const struct plan *plan, const struct plan_buffers *buffers,
                      size_t buffer_index, int64_t offset);

/* Runs the plan that was placed last. */
restride_status execute_plan(restride_request *request, const struct plan *plan);

/* inputs.c: whether a caller's tensor is dense and whole, and whether it also fits an input or an output. */
restride_status check_dense_tensor(const restride_tensor *tensor, size_t *bytes);
restride_status check_tensor(const restride_value_info *info, const restride_tensor *tensor);

/* outputs.c: that a run writes neither over its inputs nor twice to one place. Survey the inputs, claim each bound
 * output, and then check that those lie apart. */
void survey_inputs(restride_request *request);
restride_status check_holds_no_input(const restride_request *request, const void *data, size_t bytes);
restride_status claim_bound_output(restride_request *request, size_t index, const restride_shape *shape, size_t bytes);
restride_status check_bound_outputs_apart(restride_request *request);

/* staged_run.c. The trace may be NULL. */
struct trace;
restride_status run_in_stages(restride_request *request, struct trace *trace);

#endif
