#include "passes/plan/binder.h"

#include "base/memory.h"
#include "ir/tensor/desc.h"

struct binding {
    struct builder *builder;
    const struct plan_step *step;
    const struct provider *provider;
    size_t shared_scratch_bytes;
    struct derived_filler filler;
};

static void *allocate(void *host, size_t bytes)
{
    const struct binding *binding = host;
    return arena_aligned(&binding->builder->plan->arena, bytes, CACHE_LINE_BYTES);
}

static restride_status add_task(void *host, const restride_task *task)
{
    const struct binding *binding = host;
    struct plan *plan = binding->builder->plan;
    if (task->scratch_bytes > plan->thread_scratch_bytes)
        plan->thread_scratch_bytes = task->scratch_bytes;
    if (task->items)
        TRY_PUSH(plan->tasks, &plan->arena,
                 (restride_scheduled_task){*task, binding->step->first_address, false,
                                           binding->provider->plugin.last_error});
    return RESTRIDE_OK;
}

static void reserve_shared_scratch(void *host, size_t bytes)
{
    struct binding *binding = host;
    if (bytes > binding->shared_scratch_bytes)
        binding->shared_scratch_bytes = bytes;
}

static restride_status derive_constant(void *host, const restride_value *constant, uint64_t form, size_t bytes,
                                       void **data, bool *is_new)
{
    struct binding *binding = host;
    if (!constant->is_constant)
        return INTERNAL_ERROR("\"%s\" is no constant", constant->name);
    struct constant *original = state_of_shown_value(constant)->value->constant;
    return derived_find_or_add(binding->builder->planning->target->derived, &binding->filler, &original->derived, form,
                               bytes, data, is_new);
}

static restride_status read_constant(void *host, const restride_value *constant, size_t offset, size_t bytes, void *to)
{
    (void)host;
    if (!constant->is_constant)
        return INTERNAL_ERROR("\"%s\" is no constant", constant->name);
    return constant_read(state_of_shown_value(constant)->value->constant, offset, bytes, to);
}

static restride_binder binder_for(struct binding *binding)
{
    return (restride_binder){sizeof(restride_binder), binding,         allocate,     add_task,
                             reserve_shared_scratch,  derive_constant, read_constant};
}

static restride_status finish(struct binding *binding, restride_status status)
{
    struct builder *builder = binding->builder;
    derived_confirm(builder->planning->target->derived, &binding->filler, status == RESTRIDE_OK);
    TRY(provider_status(binding->provider, status));
    struct plan_address scratch = {0};
    if (binding->shared_scratch_bytes)
        TRY(builder_add_buffer(builder,
                               &(struct plan_buffer){.kind = BUFFER_ARENA, .bytes = binding->shared_scratch_bytes},
                               &scratch.buffer));
    TRY_PUSH(builder->plan->addresses, &builder->plan->arena, scratch);
    return RESTRIDE_OK;
}

restride_status bind_kernel(struct builder *builder, struct plan_step *step, const struct kernel_offer *offer,
                            const restride_desc *operands)
{
    const struct provider *provider = offer->provider;
    struct binding binding = {builder, step, provider};
    const restride_binder binder = binder_for(&binding);
    return finish(&binding, provider->plugin.bind(provider->device, &offer->given, operands, &binder));
}

restride_status bind_copies(struct builder *builder, struct plan_step *step, size_t pair_count,
                            const restride_desc *pairs)
{
    if (pair_count == 0)
        return RESTRIDE_OK;
    const struct target *target = builder->planning->target;
    step->kernel = "copy";
    for (size_t i = 0; i < pair_count; i++) {
        step->bytes += desc_bytes(&pairs[2 * i]);
        step->cost += target_copy_cost(target, &pairs[2 * i], &pairs[2 * i + 1]);
    }
    struct binding binding = {builder, step, target->copier};
    const restride_binder binder = binder_for(&binding);
    return finish(&binding, target->copier->plugin.bind_copy(target->copier->device, pair_count, pairs, &binder));
}
