/* ExpertMatMul. An item takes some columns of one expert, and gathers the tokens that chose it. */
#include "ir/semantics/attention.h"
#include "ir/semantics/quantization.h"
#include "plugin_cpu/kernels/gemm/weights.h"
#include "plugin_cpu/kernels/matmul/operands.h"

enum { TOKENS, CHOICES, BIAS, TOKENS_AT_A_TIME = 48, COLUMN_GRAIN = 4 * PANEL };

_Static_assert((int)EXPERT_SCALES_INPUT == (int)BLOCK_SCALES_INPUT && (int)EXPERT_ZEROS_INPUT == (int)BLOCK_ZEROS_INPUT,
               "bind_weight_blocks finds them there");

struct expert_step {
    int64_t pairs, choices, experts, columns, depth, token_stride;
    const struct microkernel *kernel;
    struct packed_weights weights;
    struct weight_blocks blocks;
    struct parts parts; /* of the columns */
    int output;
};

static int64_t gathered_floats(const struct expert_step *step)
{
    return round_up(TOKENS_AT_A_TIME * step->depth, PANEL);
}

static int64_t result_floats(const struct expert_step *step)
{
    return round_up(TOKENS_AT_A_TIME * largest_part(&step->parts), PANEL);
}

static void multiply_pairs(const struct expert_step *step, void *const *operands, int64_t expert, struct part columns,
                           const int64_t *pairs, int64_t count, float *scratch)
{
    const struct microkernel *kernel = step->kernel;
    const int64_t pitch = kernel->quantize_row ? quantized_row_floats(step->depth) : step->depth;
    const int64_t width = columns.end - columns.first, first = expert * round_up(step->columns, PANEL) + columns.first;
    for (int64_t i = 0; i < count; i++) {
        const float *token = (const float *)operands[TOKENS] + pairs[i] / step->choices * step->token_stride;
        if (kernel->quantize_row)
            kernel->quantize_row(token, step->depth, scratch + i * pitch);
        else
            memcpy(scratch + i * pitch, token, (size_t)step->depth * sizeof *token);
    }
    float *results = scratch + gathered_floats(step);
    gemm_multiply(kernel, &(struct gemm){.rows = count,
                                         .columns = width,
                                         .depth = step->depth,
                                         .a = scratch,
                                         .a_row_stride = pitch,
                                         .panels = address_of(step->weights.constant, first / PANEL,
                                                              packed_bytes(kernel, step->depth, PANEL)),
                                         .c = results,
                                         .c_map = row_major_map(width),
                                         .bias = operand_or_null(operands, step->output > BIAS ? BIAS : NO_OPERAND,
                                                                 expert * step->columns + columns.first),
                                         .is_thin = count <= MOST_THIN_ROWS,
                                         .scratch = results + result_floats(step),
                                         .first_column = first,
                                         .blocks = &step->blocks});
    for (int64_t i = 0; i < count; i++)
        memcpy((float *)operands[step->output] + pairs[i] * step->columns + columns.first, results + i * width,
               (size_t)width * sizeof *results);
}

/* The experts vary fastest, so that each thread's share meets all that were chosen. */
static restride_status run_expert(const void *state, void *const *operands, size_t item, void *scratch)
{
    const struct expert_step *step = state;
    const int64_t expert = (int64_t)item % step->experts, *choices = operands[CHOICES];
    const struct part columns = part_at(&step->parts, (int64_t)item / step->experts);
    int64_t pairs[TOKENS_AT_A_TIME], count = 0;
    for (int64_t pair = 0; pair < step->pairs; pair++) {
        if (item == 0)
            TRY(check_expert(choices[pair], step->experts));
        if (choices[pair] == expert || choices[pair] == expert - step->experts)
            pairs[count++] = pair;
        if (count == TOKENS_AT_A_TIME || (count && pair + 1 == step->pairs)) {
            multiply_pairs(step, operands, expert, columns, pairs, count, scratch);
            count = 0;
        }
    }
    return RESTRIDE_OK;
}

struct weight_matrix expert_weights(const restride_node *node)
{
    const restride_value *weights = node->inputs[EXPERT_WEIGHTS_INPUT];
    return (struct weight_matrix){weights, weights->shape.dims[0], weights->shape.dims[1], weights->shape.dims[2], 1};
}

static restride_status bind_experts(restride_device *device, const struct candidate *candidate,
                                    const restride_desc *operands, const restride_binder *binder)
{
    const restride_node *node = candidate->nodes[0];
    const int64_t *dims = node->inputs[EXPERT_WEIGHTS_INPUT]->shape.dims;
    struct expert_step *step;
    TRY_BIND_NEW(step, binder, 1);
    *step = (struct expert_step){shape_count(&operands[CHOICES].shape),
                                 operands[CHOICES].shape.dims[1],
                                 dims[0],
                                 dims[1],
                                 dims[2],
                                 operands[TOKENS].strides[0],
                                 microkernel_for(device->isa, gemm_type_of(node, 0)),
                                 .output = (int)candidate->input_count};
    struct weight_matrix weights = expert_weights(node);
    weights.kernel = step->kernel;
    if (input_of(node, EXPERT_SCALES_INPUT))
        TRY(bind_weight_blocks(device, binder, node, &weights, &step->blocks));
    TRY(bind_any_weights(device, binder, candidate, &weights, NULL, 0, &step->weights));
    const int64_t wanted = ceil_div(items_for_threads(device, candidate->cost), min_i64(step->experts, step->pairs));
    step->parts = parts_of(step->columns, COLUMN_GRAIN, round_up(wanted, device->threads));
    const int64_t bytes = (gathered_floats(step) + result_floats(step)) * (int64_t)sizeof(float) +
                          gemm_scratch_bytes(step->kernel, step->depth);
    return binder->add_task(binder->host,
                            &(restride_task){run_expert, step, (size_t)(step->experts * step->parts.count),
                                             (size_t)bytes, candidate->cost});
}

bool has_packable_experts(const restride_node *node)
{
    if (node->outputs[0]->type != RESTRIDE_FLOAT32)
        return false;
    const restride_value *weights = node->inputs[EXPERT_WEIGHTS_INPUT];
    const restride_value *scales = input_of(node, EXPERT_SCALES_INPUT), *zeros = input_of(node, EXPERT_ZEROS_INPUT);
    if (!scales)
        return weights->is_constant;
    return weights->is_constant && scales->is_constant && (!zeros || zeros->is_constant) &&
           attr_int(node->attrs, "block_size") * (int64_t)type_bits(weights->type) % 32 == 0;
}

static const struct kernel expert_kernel = {"expert_matmul", bind_experts};

restride_status offer_expert_matmul(restride_device *device, const restride_node *node, const struct offers *offers)
{
    if (!node_is(node, RESTRIDE_OP_EXPERT_MATMUL) || !has_packable_experts(node))
        return RESTRIDE_OK;
    struct candidate candidate = candidate_for(&expert_kernel, node, RESTRIDE_LAYOUT_AUTO);
    candidate_reads(&candidate, node->inputs[TOKENS_INPUT], RESTRIDE_LAYOUT_PLANAR, RESTRIDE_INNER_CONTIGUOUS);
    candidate_reads(&candidate, node->inputs[CHOICES_INPUT], RESTRIDE_LAYOUT_PLANAR, RESTRIDE_DENSE);
    if (input_of(node, EXPERT_BIAS_INPUT))
        candidate_reads(&candidate, node->inputs[EXPERT_BIAS_INPUT], RESTRIDE_LAYOUT_PLANAR, RESTRIDE_DENSE);
    candidate_writes(&candidate, node->outputs[0], RESTRIDE_LAYOUT_PLANAR, RESTRIDE_DENSE);
    const int64_t *dims = node->inputs[EXPERT_WEIGHTS_INPUT]->shape.dims;
    const int64_t pairs = shape_count(&node->inputs[CHOICES_INPUT]->shape), chosen = min_i64(pairs, dims[0]);
    const struct microkernel *kernel = microkernel_for(device->isa, gemm_type_of(node, 0));
    candidate.flops = 2 * (double)pairs * (double)(dims[1] * dims[2]);
    candidate.peak_cost = peak_cost(device, kernel, candidate.flops);
    candidate.cost = (double)chosen *
                     overlapped_cost(tiles_cost(device, kernel, ceil_div(pairs, chosen), dims[1], dims[2]),
                                     cost_of(device, STREAMED_BYTES, (double)packed_bytes(kernel, dims[2], dims[1])));
    return offers->add(offers->host, &candidate);
}
