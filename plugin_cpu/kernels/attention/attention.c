/* Offers and binds Attention, and finds each row's operands. */
#include "plugin_cpu/kernels/attention/attention.h"

/* Up to so many rows of a group, or queries, packing the keys would take longer than it saves. */
enum { MOST_UNPACKED_ROWS = 8, MOST_UNPACKED_QUERIES = 2 };

static const void *operand_at(const struct attention_step *step, void *const *operands, size_t input,
                              const restride_shape *batch, int64_t index)
{
    return operand_or_null(operands, step->operands[input], batch_offset(batch, &step->strides[input], index));
}

static int64_t of_sample(const struct attention_step *step, void *const *operands, size_t input, int64_t sample,
                         int64_t fallback)
{
    const int operand = step->operands[input];
    return operand == NO_OPERAND ? fallback
                                 : ((const int64_t *)operands[operand])[sample * step->strides[input].column];
}

struct attention_group attention_group_at(const struct attention_step *step, void *const *operands, int64_t index)
{
    const int64_t sample = index / shape_product(&step->groups, 1, step->groups.rank);
    return (struct attention_group){
        operand_at(step, operands, KEY_INPUT, &step->groups, index),
        operand_at(step, operands, VALUE_INPUT, &step->groups, index), index * step->group_size,
        clamp_i64(of_sample(step, operands, KEY_COUNTS_INPUT, sample, step->keys), 0, step->keys),
        of_sample(step, operands, QUERY_OFFSETS_INPUT, sample, 0)};
}

void attention_rows_at(const struct attention_step *step, void *const *operands, const struct attention_group *group,
                       int64_t member, int64_t first, int64_t count, struct attention_row *rows)
{
    const int64_t head = group->first_head + member;
    const float *queries = operand_at(step, operands, QUERY_INPUT, &step->heads, head);
    const float *masks = operand_at(step, operands, MASK_INPUT, &step->heads, head);
    const float *sinks = operand_at(step, operands, SINKS_INPUT, &step->heads, head);
    float *outputs = (float *)operands[step->output] + batch_offset(&step->heads, &step->output_strides, head);
    for (int64_t query = first; query < first + count; query++)
        *rows++ = (struct attention_row){queries + query * step->strides[QUERY_INPUT].row,
                                         masks ? masks + query * step->strides[MASK_INPUT].row : NULL,
                                         outputs + query * step->output_strides.row,
                                         sinks ? sinks[query * step->strides[SINKS_INPUT].row] : -INFINITY,
                                         keys_seen(step->window, group->count, group->offset, query)};
}

struct key_range keys_of_group(const struct attention_step *step, const struct attention_group *group)
{
    return (struct key_range){keys_seen(step->window, group->count, group->offset, 0).first,
                              keys_seen(step->window, group->count, group->offset, step->queries - 1).end};
}

static bool is_blind(const struct attention_row *row)
{
    for (int64_t key = row->seen.first; key < row->seen.end; key++)
        if (!row->mask || row->mask[key] != -INFINITY)
            return false;
    return true;
}

/* Weights of zero still pass on what is not finite among the values. */
static void finish_undefined_row(const struct attention_step *step, const struct attention_group *group,
                                 const struct attention_row *row)
{
    const struct matrix_strides *values = &step->strides[VALUE_INPUT];
    const bool is_skipped = row->seen.first == row->seen.end || (step->blind_to_zero && is_blind(row));
    for (int64_t i = 0; i < step->width; i++)
        row->output[i] = is_skipped || step->nan_to_zero ? 0 : NAN;
    for (int64_t key = row->seen.first; !is_skipped && step->nan_to_zero && key < row->seen.end; key++)
        for (int64_t i = 0; i < step->width; i++)
            row->output[i] += 0 * group->values[key * values->row + i * values->column];
}

void finish_attention_row(const struct attention_step *step, const struct attention_group *group,
                          const struct attention_row *row, float greatest, float sum)
{
    float share = 1;
    if (row->sink != -INFINITY) {
        const float shift = fmaxf(greatest, row->sink);
        share = expf(greatest - shift);
        sum = sum * share + expf(row->sink - shift);
    }
    if (sum > 0 && row->seen.first < row->seen.end)
        step->kernels->mix(row->output, share / sum, NULL, 0, step->width);
    else
        finish_undefined_row(step, group, row);
}

static bool describe(const restride_node *node, struct attention_step *step)
{
    const restride_shape *result = &node->outputs[0]->shape, *key = &node->inputs[KEY_INPUT]->shape;
    const restride_value *mask = input_of(node, MASK_INPUT);
    const int rank = result->rank;
    const int64_t key_heads = key->dims[rank - 3], value_heads = node->inputs[VALUE_INPUT]->shape.dims[rank - 3];
    const bool is_by_sample = input_of(node, KEY_COUNTS_INPUT) || input_of(node, QUERY_OFFSETS_INPUT);
    const int64_t shared = max_i64(key_heads, value_heads);
    const float scale = attr_float(node->attrs, "scale");
    *step = (struct attention_step){
        *result,
        *result,
        result->dims[rank - 3] / shared,
        result->dims[rank - 2],
        key->dims[rank - 2],
        key->dims[rank - 1],
        result->dims[rank - 1],
        .window = {attr_int(node->attrs, "left_window_size"), attr_int(node->attrs, "right_window_size")},
        .scaling = {scale != 0 ? scale : 1 / sqrtf((float)key->dims[rank - 1]), attr_float(node->attrs, "softcap")},
        .nan_to_zero = attr_int(node->attrs, "nan_to_zero"),
        .blind_to_zero = attr_int(node->attrs, "blind_to_zero")};
    step->heads.rank = step->groups.rank = rank - 2;
    step->groups.dims[rank - 3] = shared;
    return node->outputs[0]->type == RESTRIDE_FLOAT32 &&
           (key_heads == value_heads || key_heads == 1 || value_heads == 1) &&
           (!mask || mask->shape.dims[mask->shape.rank - 1] == step->keys) &&
           (!is_by_sample || rank > 3 || step->group_size == 1);
}

static bool has_few_queries(const struct attention_step *step)
{
    return step->queries <= MOST_UNPACKED_QUERIES || step->queries * step->group_size <= MOST_UNPACKED_ROWS;
}

static restride_status bind_attention(restride_device *device, const struct candidate *candidate,
                                      const restride_desc *operands, const restride_binder *binder)
{
    const restride_node *node = candidate->nodes[0];
    struct attention_step *step;
    TRY_BIND_NEW(step, binder, 1);
    if (!describe(node, step))
        return UNSUPPORTED("the kernel does not suit these shapes");
    step->kernels = attention_kernels_for(device->isa);
    step->floats = float_microkernels_for(device->isa);
    for (size_t i = 0; i <= SINKS_INPUT; i++) {
        step->operands[i] = input_of(node, i) ? step->output++ : NO_OPERAND;
        if (input_of(node, i))
            step->strides[i] = matrix_strides_of(&operands[step->operands[i]], &step->heads, true, true);
    }
    step->output_strides = matrix_strides_of(&operands[step->output], &step->heads, true, true);
    const bool has_dense_rows = (step->depth == 1 || step->strides[KEY_INPUT].column == 1) &&
                                (step->width == 1 || step->strides[VALUE_INPUT].column == 1);
    return has_few_queries(step) && has_dense_rows ? bind_few_queries(step, candidate->cost, binder)
                                                   : bind_attention_blocks(device, step, candidate->cost, binder);
}

static const struct kernel attention_kernel = {"attention", bind_attention};

restride_status offer_attention(restride_device *device, const restride_node *node, const struct offers *offers)
{
    struct attention_step step;
    if (!node_is(node, RESTRIDE_OP_ATTENTION) || !describe(node, &step))
        return RESTRIDE_OK;
    struct candidate candidate = candidate_for(&attention_kernel, node, RESTRIDE_LAYOUT_AUTO);
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i])
            candidate_reads(&candidate, node->inputs[i], RESTRIDE_LAYOUT_PLANAR,
                            i == QUERY_INPUT || i == MASK_INPUT ? RESTRIDE_INNER_CONTIGUOUS : RESTRIDE_ANY_STRIDES);
    candidate_writes(&candidate, node->outputs[0], RESTRIDE_LAYOUT_PLANAR, RESTRIDE_INNER_CONTIGUOUS);
    candidate.flops =
        2 * (double)shape_count(&step.heads) * (double)(step.queries * step.keys) * (double)(step.depth + step.width);
    candidate.cost = has_few_queries(&step) ? few_queries_cost(device, &step) : attention_blocks_cost(device, &step);
    return offers->add(offers->host, &candidate);
}
