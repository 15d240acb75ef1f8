#include "passes/plan/planner.h"

#include "base/archive.h"
#include "base/memory.h"
#include "base/sizes.h"
#include "ir/tensor/element.h"
#include "ir/tensor/shape.h"
#include "passes/plan/lower.h"
#include "passes/plan/verify_plan.h"

#include <string.h>

enum { DECISION_CACHE_SIZE = 32 };

restride_status planner_create(struct graph *graph, const struct target *target, const struct plan_options *options,
                               struct planner **planner)
{
    TRY_ALLOC(*planner = memory_zeroed(1, sizeof **planner));
    **planner =
        (struct planner){{.graph = graph, .target = target, .options = *options}, LRU_CACHE_INIT(DECISION_CACHE_SIZE)};
    const restride_status status = planning_build_prototype(&(*planner)->prototype);
    (*planner)->prototype.options.overrides = NULL;
    if (status != RESTRIDE_OK) {
        planner_free(*planner);
        *planner = NULL;
    }
    return status;
}

/* Frees the spare copy that was there. */
static void leave_spare(struct planner *planner, struct planning *planning)
{
    struct planning *old = __atomic_exchange_n(&planner->spare, planning, __ATOMIC_ACQ_REL);
    if (old)
        planning_free(old);
    memory_free(old);
}

void planner_free_spare(struct planner *planner)
{
    leave_spare(planner, NULL);
}

void planner_free(struct planner *planner)
{
    if (!planner)
        return;
    planner_free_spare(planner);
    lru_free(&planner->decisions);
    planning_free(&planner->prototype);
    memory_free(planner);
}

void planner_trim(struct planner *planner)
{
    planner_free_spare(planner);
    lru_clear(&planner->decisions);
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
    return state_of(&planner->prototype, planner->prototype.graph->inputs.items[index])->is_known;
}

size_t planner_key(const struct planner *planner, const struct tensor *inputs, void *key, size_t capacity)
{
    size_t length = 0;
    for (size_t i = 0; i < planner->prototype.graph->inputs.count; i++) {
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
    for (size_t i = 0; i < planner->prototype.graph->inputs.count; i++) {
        const struct value *input = planner->prototype.graph->inputs.items[i];
        if (!shape_is_static(&input->tensor.shape) || state_of(&planner->prototype, input)->is_known)
            return false;
    }
    return true;
}

/* The largest size of a bucket: the next power of two up to 128, and from there on four steps to each doubling. */
static int64_t representative_size(int64_t size)
{
    int64_t power = 1;
    while (power < size)
        power *= 2;
    return size <= 128 ? min_i64(power, 2 * size) : round_up(size, power / 8);
}

static bool is_open_dim(const struct planning *planning, size_t input, int axis)
{
    const struct value *value = planning->graph->inputs.items[input];
    return !state_of(planning, value)->is_known &&
           (axis >= value->tensor.shape.rank || value->tensor.shape.dims[axis] < 0);
}

static void round_open_dims(const struct planning *planning, struct tensor *inputs)
{
    for (size_t i = 0; i < planning->graph->inputs.count; i++)
        for (int axis = 0; axis < inputs[i].shape.rank; axis++)
            if (is_open_dim(planning, i, axis))
                inputs[i].shape.dims[axis] = representative_size(inputs[i].shape.dims[axis]);
}

/* Rounding each dim breaks what ties them together, as a decoder's mask is as long as its cache and its tokens. Such
 * ties survive where the long dims all grow by the same amount and the short ones stay. */
static void shift_long_dims(const struct planning *planning, struct tensor *inputs)
{
    int64_t longest = 0;
    for (size_t i = 0; i < planning->graph->inputs.count; i++)
        for (int axis = 0; axis < inputs[i].shape.rank; axis++)
            if (is_open_dim(planning, i, axis))
                longest = max_i64(longest, inputs[i].shape.dims[axis]);
    for (size_t i = 0; i < planning->graph->inputs.count; i++)
        for (int axis = 0; axis < inputs[i].shape.rank; axis++)
            if (is_open_dim(planning, i, axis) && inputs[i].shape.dims[axis] > longest / 2)
                inputs[i].shape.dims[axis] += representative_size(longest) - longest;
}

static restride_status find_or_decide(struct planner *planner, struct planning *planning, const struct tensor *inputs,
                                      struct decision **decision, bool *is_new)
{
    const size_t key_bytes = planner_key(planner, inputs, NULL, 0);
    char *key;
    TRY_NEW(key, &planning->call_arena, key_bytes);
    planner_key(planner, inputs, key, key_bytes);
    *decision = (struct decision *)lru_find(&planner->decisions, key, key_bytes);
    *is_new = !*decision;
    if (*decision)
        return RESTRIDE_OK;
    TRY(planning_set_shapes(planning, inputs));
    TRY(decide(planning, key, key_bytes, decision));
    *decision = (struct decision *)lru_insert(&planner->decisions, &(*decision)->entry);
    return RESTRIDE_OK;
}

static restride_status bind_decision(struct planning *planning, const struct decision *decision,
                                     const struct tensor *inputs, const struct tensor *decided_for, struct plan **plan)
{
    TRY(planning_set_shapes(planning, inputs));
    TRY(lower(planning, decision, plan));
    TRY_NEW((*plan)->decided_for, &(*plan)->arena, planning->graph->inputs.count);
    for (size_t i = 0; i < planning->graph->inputs.count; i++)
        (*plan)->decided_for[i] = decided_for[i].shape;
    return RESTRIDE_OK;
}

static restride_status plan_as_for(struct planner *planner, struct planning *planning, const struct tensor *inputs,
                                   const struct tensor *decided_for, struct plan **plan)
{
    struct decision *decision;
    bool is_new;
    *plan = NULL;
    TRY(find_or_decide(planner, planning, decided_for, &decision, &is_new));
    restride_status status = bind_decision(planning, decision, inputs, decided_for, plan);
    lru_release(&decision->entry);
    if (status == RESTRIDE_OK && is_new)
        status = plan_verify(*plan);
    if (status != RESTRIDE_OK) {
        plan_free(*plan);
        *plan = NULL;
    }
    return status;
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
static restride_status plan_in(struct planner *planner, struct planning *planning, const struct tensor *inputs,
                               struct plan **plan)
{
    static void (*const ways[])(const struct planning *, struct tensor *) = {round_open_dims, shift_long_dims};
    const size_t count = planning->graph->inputs.count;
    for (size_t way = 0; way < COUNT_OF(ways); way++) {
        struct tensor *similar;
        TRY_ALLOC(similar = arena_copy(&planning->call_arena, inputs, count, sizeof *inputs));
        ways[way](planning, similar);
        const restride_status status = plan_as_for(planner, planning, inputs, similar, plan);
        if (status == RESTRIDE_OK || status == RESTRIDE_OUT_OF_MEMORY || status == RESTRIDE_IO_ERROR ||
            same_shapes(inputs, similar, count))
            return status;
    }
    return plan_as_for(planner, planning, inputs, inputs, plan);
}

/* Give it back with leave_spare. */
static restride_status take_planning(struct planner *planner, struct planning **planning)
{
    *planning = __atomic_exchange_n(&planner->spare, NULL, __ATOMIC_ACQ_REL);
    if (*planning)
        return RESTRIDE_OK;
    TRY_ALLOC(*planning = memory_zeroed(1, sizeof **planning));
    const restride_status status = planning_start(planner, *planning);
    if (status != RESTRIDE_OK) {
        planning_free(*planning);
        memory_free(*planning);
    }
    return status;
}

restride_status planner_plan(struct planner *planner, const struct tensor *inputs, struct plan **plan)
{
    struct planning *planning;
    TRY(take_planning(planner, &planning));
    const restride_status status = plan_in(planner, planning, inputs, plan);
    arena_free(&planning->call_arena);
    leave_spare(planner, planning);
    return status;
}

void planner_write_decision(struct planner *planner, const void *key, size_t key_bytes, struct archive *archive)
{
    struct decision *decision = (struct decision *)lru_find(&planner->decisions, key, key_bytes);
    if (!archive_number(archive, decision != NULL))
        return;
    (void)decision_archive(archive, &planner->prototype, decision);
    lru_release(&decision->entry);
}

static restride_status read_decision(struct planner *planner, struct planning *planning, const void *key,
                                     size_t key_bytes, struct archive *archive)
{
    struct decision *decision;
    TRY(decision_create(planning, key, key_bytes, &decision));
    const restride_status status = decision_archive(archive, planning, decision);
    lru_release(status == RESTRIDE_OK ? lru_insert(&planner->decisions, &decision->entry) : &decision->entry);
    return status;
}

restride_status planner_read_decision(struct planner *planner, const struct tensor *inputs, const void *key,
                                      size_t key_bytes, struct archive *archive)
{
    if (!archive_number(archive, 0))
        return RESTRIDE_OK;
    struct planning *planning;
    TRY(take_planning(planner, &planning));
    restride_status status = planning_set_shapes(planning, inputs);
    if (status == RESTRIDE_OK)
        status = read_decision(planner, planning, key, key_bytes, archive);
    arena_free(&planning->call_arena);
    leave_spare(planner, planning);
    return status;
}
