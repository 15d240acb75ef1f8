#include "passes/plan/binder.h"

#include "base/memory.h"
#include "ir/tensor/desc.h"

struct binding {
    const struct target *target;
    const struct provider *provider;
    struct builder *builder; /* these two are NULL while weights are packed ahead */
    struct plan_step *step;
    const restride_node *packed_node; /* and this is NULL otherwise */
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
    if (task->items > binding->step->most_items)
        binding->step->most_items = task->items;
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
    if (binding->step)
        binding->step->packed_bytes += bytes;
    struct constant *original = state_of_shown_value(constant)->value->constant;
    return derived_find_or_add(binding->target->derived, &binding->filler, &constant_notes(original)->derived, form,
                               bytes, data, is_new);
}

static restride_status read_constant(void *host, const restride_value *constant, size_t offset, size_t bytes, void *to)
{
    (void)host;
    if (!constant->is_constant)
        return INTERNAL_ERROR("\"%s\" is no constant", constant->name);
    return constant_read(state_of_shown_value(constant)->value->constant, offset, bytes, to);
}

/* Whether every use of the constant, in any graph, is the same input of the same operator as here. */
static bool is_only_weights(const struct value *value, const struct node *node)
{
    size_t index = 0;
    while (index < node->input_count && node->inputs[index] != value)
        index++;
    const struct value *sharer = value;
    do {
        FOR_EACH_USE (use, sharer)
            if (use->index != index || use->node->op != node->op)
                return false;
        if (sharer->output_count)
            return false;
        sharer = sharer->next_sharer;
    } while (sharer != value);
    return true;
}

static restride_status replace_constant(void *host, const restride_value *constant, restride_unpack_function unpack,
                                        const void *state, size_t state_bytes)
{
    const struct binding *binding = host;
    if (!constant->is_constant)
        return INTERNAL_ERROR("\"%s\" is no constant", constant->name);
    struct value *value = state_of_shown_value(constant)->value;
    if (constant->data || value->constant->is_pinned || value->constant->is_replaced ||
        !is_only_weights(value, state_of_shown_node(binding->packed_node)->node))
        return RESTRIDE_OK;
    return value_replace(value, unpack, state, state_bytes);
}

static restride_binder binder_for(struct binding *binding)
{
    return (restride_binder){sizeof(restride_binder), binding,         allocate,     add_task,
                             reserve_shared_scratch,  derive_constant, read_constant};
}

static restride_status confirm_forms(struct binding *binding, restride_status status)
{
    derived_confirm(binding->target->derived, &binding->filler, status == RESTRIDE_OK);
    return provider_status(binding->provider, status);
}

static restride_status finish(struct binding *binding, restride_status status)
{
    struct builder *builder = binding->builder;
    TRY(confirm_forms(binding, status));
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
    struct binding binding = {builder->planning->target, provider, builder, step};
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
    const struct provider *copier = target_copier(target, &pairs[0], &pairs[1]);
    struct binding binding = {target, copier, builder, step};
    const restride_binder binder = binder_for(&binding);
    return finish(&binding, copier->plugin.bind_copy(copier->device, pair_count, pairs, &binder));
}

restride_status pack_weights_of(const struct target *target, const restride_node *node)
{
    for (size_t i = target->providers.count; i-- > 0;) {
        const struct provider *provider = &target->providers.items[i];
        struct binding binding = {target, provider, .packed_node = node};
        const restride_binder binder = {sizeof binder, &binding, .derive_constant = derive_constant,
                                        .read_constant = read_constant, .replace_constant = replace_constant};
        if (provider->plugin.pack_weights)
            TRY(confirm_forms(&binding, provider->plugin.pack_weights(provider->device, node, &binder)));
    }
    return RESTRIDE_OK;
}
