#include "plugin_cpu/plugin.h"

#include "plugin_cpu/executor.h"
#include "plugin_cpu/families.h"
#include "plugin_cpu/kernels/copy/copy.h"
#include "plugin_cpu/kernels/gemm/self_test.h"
#include "plugin_cpu/kernels/gemm/usual_forms.h"
#include "plugin_cpu/threads/pool.h"

static restride_status add_candidate(void *host, const struct candidate *candidate)
{
    const restride_collector *collector = host;
    restride_operand operands[MAX_CANDIDATE_OPERANDS];
    for (size_t i = 0; i < candidate->input_count + candidate->output_count; i++) {
        operands[i] = candidate->operands[i];
        operands[i].is_overwritable = candidate->overwritable_inputs >> i & 1;
    }
    return collector->add(collector->host,
                          &(restride_offer){sizeof(restride_offer), candidate->kernel, candidate->recipe,
                                            candidate->variant, candidate->layout, candidate->cost, candidate->flops,
                                            candidate->node_count, candidate->nodes, candidate->input_count,
                                            candidate->output_count, operands, candidate->peak_cost});
}

static restride_status make_offers(restride_device *device, const restride_node *node,
                                   const restride_collector *collector)
{
    if (node->precision == RESTRIDE_PRECISION_BF16 && isa_multiplies_bfloat16(device->isa))
        TRY(test_microkernel_once(device->isa, GEMM_ROUNDED));
    return offer_from_families(device, node, &(struct offers){(void *)collector, add_candidate});
}

static restride_status bind_offer(restride_device *device, const restride_offer *offer, const restride_desc *operands,
                                  const restride_binder *binder)
{
    struct candidate candidate = {.kernel = offer->kernel,
                                  .recipe = offer->recipe,
                                  .variant = offer->variant,
                                  .layout = offer->layout,
                                  .cost = offer->cost,
                                  .flops = offer->flops,
                                  .node_count = offer->node_count,
                                  .input_count = offer->input_count,
                                  .output_count = offer->output_count};
    memcpy(candidate.nodes, offer->nodes, offer->node_count * sizeof *offer->nodes);
    for (size_t i = 0; i < offer->input_count + offer->output_count; i++) {
        candidate.operands[i] = offer->operands[i];
        candidate.overwritable_inputs |= (uint32_t)offer->operands[i].is_overwritable << i;
    }
    const struct kernel *kernel = offer->recipe;
    return kernel->bind(device, &candidate, operands, binder);
}

static restride_status enter_stream(restride_device *device, int32_t stream)
{
    pool_enter_stream(device->pool, stream);
    return RESTRIDE_OK;
}

const restride_plugin cpu_plugin = {
    .abi_version = RESTRIDE_PLUGIN_ABI_VERSION,
    .struct_size = sizeof cpu_plugin,
    .name = "cpu",
    .last_error = status_message,
    .create_device = device_create,
    .destroy_device = device_destroy,
    .offer = make_offers,
    .bind = bind_offer,
    .stride_cost = stride_cost,
    .copy_cost = copy_cost,
    .bind_copy = bind_copy,
    .execute = execute_run,
    .enter_stream = enter_stream,
    .pack_weights = pack_usual_forms,
};
