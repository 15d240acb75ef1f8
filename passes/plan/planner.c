#include "passes/plan/planner.h"

#include "ir/base/element.h"
#include "ir/base/memory.h"
#include "ir/base/shape.h"
#include "ir/base/sizes.h"
#include "passes/plan/lower.h"
#include "passes/plan/verify_plan.h"

#include <string.h>

restride_status planner_create(struct graph *graph, const struct target *target, const struct plan_options *options,
                               struct planner **planner)
{
    TRY_ALLOC(*planner = memory_zeroed(1, sizeof **planner));
    **planner = (struct planner){.graph = graph, .target = target, .options = *options};
    const restride_status status = planner_build_states(*planner);
    (*planner)->options.overrides = NULL;
    if (status != RESTRIDE_OK) {
        planner_free(*planner);
        *planner = NULL;
    }
    return status;
}

void planner_free(struct planner *planner)
{
    if (!planner)
        return;
    for (size_t i = 0; i < DECISION_CACHE_SIZE; i++)
        decision_free(planner->decisions[i]);
    arena_free(&planner->shape_arena);
    arena_free(&planner->arena);
    memory_free(planner);
}

void plan_free(struct plan *plan)
{
    if (plan)
        arena_free(&plan->arena);
    memory_free(plan);
}

static size_t append_to_key(char *key, size_t capacity, size_t length, const void *bytes, size_t count)
{
    if (count && length + count <= capacity)
        memcpy(key + length, bytes, count);
    return length + count;
}

bool planner_reads_input(const struct planner *planner, size_t index)
{
    return state_of(planner, planner->graph->inputs.items[index])->is_known;
}

size_t planner_key(const struct planner *planner, const struct tensor *inputs, void *key, size_t capacity)
{
    size_t length = 0;
    for (size_t i = 0; i < planner->graph->inputs.count; i++) {
        const restride_shape *shape = &inputs[i].shape;
        length = append_to_key(key, capacity, length, &shape->rank, sizeof shape->rank);
        length = append_to_key(key, capacity, length, shape->dims, (size_t)shape->rank * sizeof *shape->dims);
        if (planner_reads_input(planner, i))
            length = append_to_key(key, capacity, length, inputs[i].data,
                                   elements_bytes(inputs[i].type, shape_count(shape)));
    }
    return length;
}

bool planner_is_static(const struct planner *planner)
{
    for (size_t i = 0; i < planner->graph->inputs.count; i++) {
        const struct value *input = planner->graph->inputs.items[i];
        if (!shape_is_static(&input->tensor.shape) || state_of(planner, input)->is_known)
            return false;
    }
    return true;
}

/* The size that stands for a range: the next power of two up to 128, and from there on four steps to each doubling. */
static int64_t representative_size(int64_t size)
{
    int64_t power = 1;
    while (power < size)
        power *= 2;
    return size <= 128 ? min_i64(power, 2 * size) : round_up(size, power / 8);
}

static bool is_open_dim(const struct planner *planner, size_t input, int axis)
{
    const struct value *value = planner->graph->inputs.items[input];
    return !state_of(planner, value)->is_known &&
           (axis >= value->tensor.shape.rank || value->tensor.shape.dims[axis] < 0);
}

static void round_open_dims(const struct planner *planner, struct tensor *inputs)
{
    for (size_t i = 0; i < planner->graph->inputs.count; i++)
        for (int axis = 0; axis < inputs[i].shape.rank; axis++)
            if (is_open_dim(planner, i, axis))
                inputs[i].shape.dims[axis] = representative_size(inputs[i].shape.dims[axis]);
}

/* Rounding each dim breaks what ties them together, as a decoder's mask is as long as its cache and its tokens. Such
 * ties survive where the long dims all grow by the same amount and the short ones stay. */
static void shift_long_dims(const struct planner *planner, struct tensor *inputs)
{
    int64_t longest = 0;
    for (size_t i = 0; i < planner->graph->inputs.count; i++)
        for (int axis = 0; axis < inputs[i].shape.rank; axis++)
            if (is_open_dim(planner, i, axis))
                longest = max_i64(longest, inputs[i].shape.dims[axis]);
    for (size_t i = 0; i < planner->graph->inputs.count; i++)
        for (int axis = 0; axis < inputs[i].shape.rank; axis++)
            if (is_open_dim(planner, i, axis) && inputs[i].shape.dims[axis] > longest / 2)
                inputs[i].shape.dims[axis] += representative_size(longest) - longest;
}

static restride_status decide_with_key(struct planner *planner, const struct tensor *inputs, const void *key,
                                       size_t key_bytes, struct decision **decision)
{
    TRY(planner_set_shapes(planner, inputs));
    TRY(decide(planner, decision));
    (*decision)->key = arena_copy(&(*decision)->arena, key, key_bytes, 1);
    (*decision)->key_bytes = key_bytes;
    if ((*decision)->key)
        return RESTRIDE_OK;
    decision_free(*decision);
    return OUT_OF_MEMORY();
}

/* Leaves the decision for these shapes first in the cache. */
static restride_status find_or_decide(struct planner *planner, const struct tensor *inputs, struct arena *arena,
                                      bool *is_new)
{
    const size_t key_bytes = planner_key(planner, inputs, NULL, 0);
    char *key;
    TRY_NEW(key, arena, key_bytes);
    planner_key(planner, inputs, key, key_bytes);

    struct decision **cache = planner->decisions;
    size_t slot = 0;
    while (slot < DECISION_CACHE_SIZE && cache[slot] &&
           (cache[slot]->key_bytes != key_bytes || memcmp(cache[slot]->key, key, key_bytes) != 0))
        slot++;
    *is_new = slot == DECISION_CACHE_SIZE || !cache[slot];
    struct decision *decision = *is_new ? NULL : cache[slot];
    if (*is_new) {
        TRY(decide_with_key(planner, inputs, key, key_bytes, &decision));
        slot -= slot == DECISION_CACHE_SIZE;
        decision_free(cache[slot]);
    }
    memmove(cache + 1, cache, slot * sizeof *cache);
    cache[0] = decision;
    return RESTRIDE_OK;
}

static restride_status plan_as_for(struct planner *planner, const struct tensor *inputs,
                                   const struct tensor *decided_for, struct arena *arena, struct plan **plan)
{
    bool is_new;
    TRY(find_or_decide(planner, decided_for, arena, &is_new));
    TRY(planner_set_shapes(planner, inputs));
    TRY(lower(planner, planner->decisions[0], plan));
    restride_status status = is_new ? plan_verify(*plan) : RESTRIDE_OK;
    if (status == RESTRIDE_OK &&
        !((*plan)->decided_for = arena_array(&(*plan)->arena, planner->graph->inputs.count, sizeof(restride_shape))))
        status = OUT_OF_MEMORY();
    if (status != RESTRIDE_OK) {
        plan_free(*plan);
        *plan = NULL;
        return status;
    }
    for (size_t i = 0; i < planner->graph->inputs.count; i++)
        (*plan)->decided_for[i] = decided_for[i].shape;
    return RESTRIDE_OK;
}

static bool same_shapes(const struct tensor *a, const struct tensor *b, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!shape_equal(&a[i].shape, &b[i].shape))
            return false;
    return true;
}

/* The model may not accept the representative shapes, and their decision may not suit these. Either way the outcome
 * depends on the shapes alone. */
static restride_status plan_in(struct planner *planner, const struct tensor *inputs, struct arena *arena,
                               struct plan **plan)
{
    static void (*const ways[])(const struct planner *, struct tensor *) = {round_open_dims, shift_long_dims};
    const size_t count = planner->graph->inputs.count;
    for (size_t way = 0; way < COUNT_OF(ways); way++) {
        struct tensor *similar;
        TRY_ALLOC(similar = arena_copy(arena, inputs, count, sizeof *inputs));
        ways[way](planner, similar);
        const restride_status status = plan_as_for(planner, inputs, similar, arena, plan);
        if (status == RESTRIDE_OK || status == RESTRIDE_OUT_OF_MEMORY || status == RESTRIDE_IO_ERROR ||
            same_shapes(inputs, similar, count))
            return status;
    }
    return plan_as_for(planner, inputs, inputs, arena, plan);
}

restride_status planner_plan(struct planner *planner, const struct tensor *inputs, struct plan **plan)
{
    struct arena arena = {0};
    const restride_status status = plan_in(planner, inputs, &arena, plan);
    arena_free(&arena);
    return status;
}

restride_status planner_settle_constants(struct planner *planner, const struct plan *only_plan)
{
    const struct graph *graph = planner->graph;
    bool *is_read = memory_zeroed(graph->values.count, sizeof *is_read);
    TRY_ALLOC(is_read);
    for (size_t i = 0; only_plan && i < only_plan->buffers.count; i++)
        if (only_plan->buffers.items[i].kind == BUFFER_CONSTANT)
            is_read[only_plan->buffers.items[i].index] = true;

    restride_status status = RESTRIDE_OK;
    for (size_t id = 0; status == RESTRIDE_OK && id < graph->values.count; id++) {
        struct value *value = graph->values.items[id];
        struct value_state *state = planner->values_by_id[id];
        if (!value->constant)
            continue;
        if (state && (!only_plan || is_read[id] || state->is_read_by_binding ||
                      value->constant->bytes <= RESTRIDE_SMALL_CONSTANT_BYTES)) {
            status = value_load(value);
        } else {
            value_discard(value);
            if (state)
                state->tensor.data = NULL;
        }
    }
    memory_free(is_read);
    return status;
}
