#include "runtime/advice/trial.h"

#include "base/platform/process.h"
#include "ir/tensor/element.h"
#include "ir/tensor/shape.h"
#include "runtime/trace.h"
#include "serialize/report/roofline.h"

#include <math.h>
#include <stdlib.h>

enum { FEWEST_ROUNDS = 5, MOST_ROUNDS = 21, MOST_LOADS = 3 };

/* In seconds. The other side's threads have stopped spinning within a turn's first run. */
static const double turn_seconds = 0.01, trial_seconds = 1;

/* One side of a trial. A zeroed one may be closed. */
struct side {
    restride_model *own_model; /* NULL if it runs the user's */
    restride_request *request;
    struct arena arena;
    LIST(restride_tensor) cache_buffers;
};

static void close_side(struct side *side)
{
    restride_request_free(side->request);
    restride_model_free(side->own_model);
    for (size_t i = 0; i < side->cache_buffers.count; i++)
        restride_tensor_free(&side->cache_buffers.items[i]);
    arena_free(&side->arena);
}

/* A trial leaves no trace in the user's cache or log, and gets what the user's model has left of its budget. */
static restride_options options_of_trial(const restride_model *original, restride_options options)
{
    const size_t used = (size_t)atomic_load(&original->settings.budget.used);
    options.cache_dir = "";
    options.log = NULL;
    if (options.memory_budget && options.memory_budget != SIZE_MAX)
        options.memory_budget = options.memory_budget > used ? options.memory_budget - used : 1;
    return options;
}

static restride_status load_changed(const restride_model *original, const struct change *change, restride_model **model)
{
    restride_options options = options_of_trial(original, change->loading.options);
    const restride_model_bytes *bytes = &change->loading.source;
    const struct model_source source = {bytes->path ? bytes->path : original->name, bytes->data ? bytes : NULL};
    if (!change->edit)
        return model_load(&source, &options, model);
    /* An edited node has other kernels. */
    options.override_count = 0;
    TRY(model_create(source.name, &options, model));
    TRY(model_import_alone(*model, &source, NULL));
    struct budget_scope scope;
    budget_enter(&scope, &(*model)->settings.budget);
    TRY(budget_leave(&scope, change->edit((*model)->graph, &change->names)));
    return model_compile(*model, NULL, 0);
}

static restride_status share_sequence(struct side *side, size_t index, const struct datum *sequence)
{
    restride_tensor *items;
    TRY_NEW(items, &side->arena, sequence->item_count + 1);
    for (size_t i = 0; i < sequence->item_count; i++) {
        const struct tensor *item = &sequence_item(sequence, i)->tensor;
        items[i] = (restride_tensor){item->type, item->shape, item->data};
    }
    return restride_request_set_input_items(side->request, index, items, sequence->item_count);
}

static restride_status share_input(struct side *side, const restride_request *from, size_t index)
{
    const struct tensor *input = &from->inputs[index];
    restride_tensor tensor = {input->type, input->shape, input->data};
    if (!input->type)
        return restride_request_set_input(side->request, index, NULL);
    if (input->container)
        return share_sequence(side, index, &from->input_sequences[index]);
    if (!input->data && shape_count(&input->shape))
        return restride_request_set_input_shape(side->request, index, &input->shape);
    const size_t cache = cache_fed_by(from->model, index);
    if (cache != NO_INDEX && from->caches[cache].past.data == input->data)
        tensor.strides = from->caches[cache].past.strides;
    return restride_request_set_input(side->request, index, &tensor);
}

static bool has_same_interface(const restride_model *a, const restride_model *b)
{
    return shown_input_count(a) == shown_input_count(b) && a->graph->overridables.count == b->graph->overridables.count;
}

/* `change` is NULL for the user's side. */
static restride_status open_side(struct side *side, const restride_request *from, const struct change *change)
{
    const restride_model *original = from->model;
    if (change && !change->keeps_caches_in_place)
        TRY(load_changed(original, change, &side->own_model));
    if (side->own_model && !has_same_interface(original, side->own_model))
        return INVALID_ARGUMENT("%s is no longer the model that was loaded", original->name);
    TRY(restride_request_create(side->own_model ? side->own_model : from->model, &side->request));
    for (size_t i = 0; i < shown_input_count(original); i++)
        TRY(share_input(side, from, i));
    for (size_t i = 0; i < original->graph->overridables.count; i++) {
        const struct tensor *fed = &from->inputs[original->graph->inputs.count + i];
        if (from->is_overridden[i])
            TRY(restride_request_set_overridable(side->request, i,
                                                 &(restride_tensor){fed->type, fed->shape, fed->data}));
    }
    return RESTRIDE_OK;
}

/* Estimating */

static restride_status trace_time(restride_request *request, double *time)
{
    struct trace trace = {request};
    struct plan_report report;
    const restride_status status = trace_open(&trace, &report);
    *time = status == RESTRIDE_OK ? total_time(&report) : 0;
    trace_close(&trace);
    return status;
}

/* On a request of its own, since the user's may have measured times. */
restride_status estimate_time(const restride_request *from, const struct change *change, double *time)
{
    struct side side = {0};
    restride_status status = open_side(&side, from, change);
    if (status == RESTRIDE_OK)
        status = trace_time(side.request, time);
    close_side(&side);
    return status;
}

/* Measuring */

/* One buffer as each cache's past and present. A run then costs what one does that is fed the last run's views, and can
 * be repeated. What the caches hold has no bearing on the time. */
static restride_status bind_caches_in_place(struct side *side)
{
    restride_request *request = side->request;
    const struct decoder *decoder = &request->model->decoder;
    TRY(restride_request_plan(request));
    for (size_t i = 0; i < decoder->caches.count; i++) {
        const struct cache *cache = &decoder->caches.items[i];
        TRY_PUSH(side->cache_buffers, &side->arena, (restride_tensor){RESTRIDE_FLOAT32, request->caches[i].shape});
        restride_tensor *buffer = &side->cache_buffers.items[i];
        TRY(restride_tensor_allocate(buffer));
        const struct cache_view whole = dense_cache_view(buffer->data, &buffer->shape);
        const restride_tensor past = {RESTRIDE_FLOAT32, request->inputs[cache->input].shape, buffer->data,
                                      whole.strides};
        TRY(restride_request_set_input(request, cache->input, &past));
        TRY(restride_request_set_output(request, cache->output, buffer->data,
                                        elements_bytes(RESTRIDE_FLOAT32, shape_count(&buffer->shape))));
    }
    return RESTRIDE_OK;
}

/* The mean of the runs after the first, unless that alone fills the turn several times. */
static restride_status take_turn(const struct side *side, const restride_request *from, double *time)
{
    double start = monotonic_seconds(), seconds = 0;
    int runs = 0;
    for (bool is_first = true; is_first || seconds < turn_seconds; is_first = false) {
        TRY(check_cancelled(&from->is_cancelled));
        restride_request_reset_state(side->request);
        TRY(restride_request_run(side->request));
        seconds = monotonic_seconds() - start;
        runs++;
        if (is_first && seconds < 5 * turn_seconds) {
            start += seconds;
            seconds = runs = 0;
        }
    }
    *time = 1e9 * seconds / runs;
    return RESTRIDE_OK;
}

static int ascending(const void *a, const void *b)
{
    const double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

static restride_status run_in_turns(const struct side *old, const struct side *changed, const restride_request *from,
                                    struct outcome *outcome)
{
    double baselines[MOST_ROUNDS], savings[MOST_ROUNDS];
    TRY(restride_request_run(old->request));
    TRY(restride_request_run(changed->request));
    const double end = monotonic_seconds() + trial_seconds;
    size_t rounds = 0;
    for (; rounds < FEWEST_ROUNDS || (rounds < MOST_ROUNDS && monotonic_seconds() < end); rounds++) {
        double time;
        TRY(take_turn(old, from, &baselines[rounds]));
        TRY(take_turn(changed, from, &time));
        savings[rounds] = baselines[rounds] - time;
    }
    qsort(baselines, rounds, sizeof *baselines, ascending);
    qsort(savings, rounds, sizeof *savings, ascending);
    /* The median counts only if most rounds agree with it to within a half. */
    const double saving = savings[rounds / 2];
    const bool is_shown = savings[rounds / 4] > fabs(saving) / 2;
    *outcome = (struct outcome){baselines[rounds / 2], is_shown ? saving : 0, is_shown ? 0 : savings[3 * rounds / 4]};
    return RESTRIDE_OK;
}

restride_status measure_change(restride_request *request, const struct change *change, struct outcome *outcome)
{
    struct side old = {0}, changed = {0};
    restride_status status = open_side(&changed, request, change);
    if (status == RESTRIDE_OK && change->keeps_caches_in_place)
        status = bind_caches_in_place(&changed);
    if (status == RESTRIDE_OK)
        status = open_side(&old, request, NULL);
    if (status == RESTRIDE_OK)
        status = run_in_turns(&old, &changed, request, outcome);
    close_side(&changed);
    close_side(&old);
    return status;
}

static restride_status time_loading(const restride_model *original, const struct change *change, double *time)
{
    restride_model *model = NULL;
    const double start = monotonic_seconds();
    const restride_status status = load_changed(original, change, &model);
    *time = 1e9 * (monotonic_seconds() - start);
    restride_model_free(model);
    return status;
}

static restride_status leave_unchanged(struct graph *graph, const struct map *names)
{
    (void)graph;
    (void)names;
    return RESTRIDE_OK;
}

/* The fastest of a few, since memory that the system has to fetch first slows a load several times over. */
static restride_status time_fastest_loading(const restride_model *original, const struct change *change, double *time)
{
    const double end = monotonic_seconds() + trial_seconds;
    *time = INFINITY;
    for (int load = 0; load == 0 || (load < MOST_LOADS && monotonic_seconds() < end); load++) {
        double next;
        TRY(time_loading(original, change, &next));
        *time = fmin(*time, next);
    }
    return RESTRIDE_OK;
}

restride_status measure_caching(const restride_model *model, const struct loading_recipe *loading,
                                struct outcome *outcome)
{
    /* While the model is loaded, loading it again finds its image, as a warm cache would. An edited model shares
     * nothing. The user's own load may also have waited for the disk, which a cache does not spare. */
    double warm, cold;
    TRY(time_fastest_loading(model, &(struct change){*loading}, &warm));
    TRY(time_fastest_loading(model, &(struct change){*loading, leave_unchanged}, &cold));
    cold = fmin(cold, 1e9 * model->load_seconds);
    *outcome = (struct outcome){cold, cold - warm};
    return RESTRIDE_OK;
}
