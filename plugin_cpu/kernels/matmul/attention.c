/* MatMul -> [Mul or Div by a scalar] -> [Add of a mask] -> Softmax -> MatMul, a few rows of scores at a time. */
#include "plugin_cpu/kernels/matmul/attention.h"

#include "plugin_cpu/kernels/gemm/row.h"

enum { QUERY, KEY, VALUE, MASK };
enum { ROWS_AT_A_TIME = 4 * TILE_ROWS };

struct attention_match {
    struct matmul_shape scores, result;
    const restride_node *nodes[5];
    size_t length;
    const restride_value *mask;
    float scale;
};

struct attention_step {
    struct matmul_shape scores;
    int64_t value_width;
    const struct microkernel *gemm;
    const struct row_kernels *row;
    const struct attention_kernels *kernels;
    struct matrix_strides query, key, value, mask, output;
    float scale;
    bool has_mask, nan_to_zero;
    struct parts rows;
};

static int64_t score_pitch(const struct attention_step *step)
{
    return round_up(step->scores.columns, PANEL) | PANEL;
}

/* One head's operands, at its first row. */
struct head {
    const float *query, *mask;
    struct pack_source keys, values;
    float *output;
};

static struct head head_at(const struct attention_step *step, void *const *operands, int64_t index)
{
    const struct matmul_shape *shape = &step->scores;
    const restride_shape *batch = &shape->batch;
    return (struct head){
        .query = (const float *)operands[QUERY] + batch_offset(batch, &step->query, index),
        .mask = operand_or_null(operands, step->has_mask ? MASK : NO_OPERAND, batch_offset(batch, &step->mask, index)),
        .keys = {(const float *)operands[KEY] + batch_offset(batch, &step->key, index), shape->depth, shape->columns,
                 step->key.row, step->key.column, 1},
        .values = {(const float *)operands[VALUE] + batch_offset(batch, &step->value, index), shape->columns,
                   step->value_width, step->value.row, step->value.column, 1},
        .output = (float *)operands[MASK + step->has_mask] + batch_offset(batch, &step->output, index),
    };
}

static void weigh_rows(const struct attention_step *step, const struct head *head, int64_t row, int64_t rows,
                       float *scores, float *factors)
{
    const int64_t pitch = score_pitch(step);
    step->kernels->exponentiate(&(struct score_rows){scores, rows, step->scores.columns, pitch, step->scale,
                                                     head->mask ? head->mask + row * step->mask.row : NULL,
                                                     step->mask.row},
                                factors);
    for (int64_t i = 0; step->nan_to_zero && i < rows; i++)
        if (isnan(factors[i])) {
            memset(scores + i * pitch, 0, (size_t)pitch * sizeof *scores);
            factors[i] = 1;
        }
}

/* Decoding has one query, which reads the cache once and so gains nothing from packing it. */
static restride_status run_single_query(const void *state, void *const *operands, size_t item, void *scratch)
{
    const struct attention_step *step = state;
    const struct head head = head_at(step, operands, (int64_t)item);
    float factor;
    step->row->multiply(head.query, &head.keys, scratch);
    weigh_rows(step, &head, 0, 1, scratch, &factor);
    step->row->multiply(scratch, &head.values, head.output);
    step->kernels->scale_rows(head.output, 0, 1, step->value_width, &factor);
    return RESTRIDE_OK;
}

static restride_status run_block(const void *state, void *const *operands, size_t item, void *scratch)
{
    const struct attention_step *step = state;
    const struct matmul_shape *shape = &step->scores;
    const struct part block = parts_take(&step->rows, &item);
    const struct head head = head_at(step, operands, (int64_t)item);
    const int64_t first = block.first, count = block.end - block.first;
    float *keys = scratch;
    float *values = keys + packed_floats(shape->depth, shape->columns);
    float *scores = values + packed_floats(shape->columns, step->value_width);
    step->gemm->pack(&head.keys, keys, packed_bytes(step->gemm, shape->depth, PANEL));
    step->gemm->pack(&head.values, values, packed_bytes(step->gemm, shape->columns, PANEL));

    const int64_t pitch = score_pitch(step);
    const int64_t pieces = ceil_div(count, ROWS_AT_A_TIME);
    for (int64_t piece = 0, row = first, rows; piece < pieces; piece++, row += rows) {
        rows = piece + 2 == pieces ? (first + count - row) / 2 : min_i64(ROWS_AT_A_TIME, first + count - row);
        float factors[ROWS_AT_A_TIME];
        gemm_multiply(step->gemm, &(struct gemm){.rows = rows,
                                                 .columns = round_up(shape->columns, step->gemm->lanes),
                                                 .depth = shape->depth,
                                                 .a = head.query + row * step->query.row,
                                                 .a_row_stride = step->query.row,
                                                 .panels = keys,
                                                 .c = scores,
                                                 .c_map = row_major_map(pitch)});
        weigh_rows(step, &head, row, rows, scores, factors);
        float *result = head.output + row * step->output.row;
        gemm_multiply(step->gemm, &(struct gemm){.rows = rows,
                                                 .columns = step->value_width,
                                                 .depth = shape->columns,
                                                 .a = scores,
                                                 .a_row_stride = pitch,
                                                 .panels = values,
                                                 .c = result,
                                                 .c_map = row_major_map(step->output.row)});
        step->kernels->scale_rows(result, step->output.row, rows, step->value_width, factors);
    }
    return RESTRIDE_OK;
}

static bool is_plain_matmul(const restride_node *node, struct matmul_shape *shape)
{
    return float_matmul_shape_of(node, shape) && node->input_count == 2 && node->inputs[0]->shape.rank > 1 &&
           node->inputs[1]->shape.rank > 1 && activation_from_attrs(node->attrs).kind == ACTIVATION_NONE;
}

/* The other input of the chain's next node, if that is this operator and keeps the shape of the scores. */
static const restride_value *next_side(const struct attention_match *match, restride_op_id op, bool commutes)
{
    const restride_node *last = match->nodes[match->length - 1];
    const restride_node *next = next_in_chain(last);
    if (!node_is(next, op) || next->inputs[0] == next->inputs[1] ||
        !shape_equal(&next->outputs[0]->shape, &last->outputs[0]->shape))
        return NULL;
    if (next->inputs[0] == last->outputs[0])
        return next->inputs[1];
    return commutes ? next->inputs[0] : NULL;
}

static const restride_node *advance(struct attention_match *match)
{
    match->nodes[match->length] = next_in_chain(match->nodes[match->length - 1]);
    return match->nodes[match->length++];
}

static bool is_known_scalar(const restride_value *value)
{
    return value && value->data && shape_count(&value->shape) == 1;
}

static bool match_attention(const restride_node *node, struct attention_match *match)
{
    if (!is_plain_matmul(node, &match->scores))
        return false;
    match->nodes[0] = node;
    match->length = 1;
    match->scale = 1;
    const restride_value *factor = next_side(match, RESTRIDE_OP_MUL, true);
    const restride_value *divisor = next_side(match, RESTRIDE_OP_DIV, false);
    if (is_known_scalar(factor) || is_known_scalar(divisor)) {
        match->scale = factor ? *(const float *)factor->data : 1 / *(const float *)divisor->data;
        advance(match);
    }
    match->mask = next_side(match, RESTRIDE_OP_ADD, true);
    if (match->mask) {
        const restride_shape *mask = &match->mask->shape;
        if (mask->rank == 0 || mask->dims[mask->rank - 1] != match->scores.columns)
            return false;
        advance(match);
    }
    const int rank = node->outputs[0]->shape.rank;
    const restride_node *softmax = advance(match);
    if (!node_is(softmax, RESTRIDE_OP_SOFTMAX) || attr_axis(softmax->attrs, "axis", rank) != rank - 1)
        return false;
    const restride_node *last = advance(match);
    return is_plain_matmul(last, &match->result) && last->inputs[1] != softmax->outputs[0] &&
           shape_equal(&match->result.batch, &match->scores.batch);
}

/* Each block packs its head's keys and values again, so blocks are short only where threads would be left idle. */
static int64_t row_blocks(const restride_device *device, const struct matmul_shape *scores, double cost)
{
    const int64_t heads = shape_count(&scores->batch), wanted = items_for_threads(device, cost);
    const int64_t balanced = min_i64(ceil_div(scores->rows, ROWS_AT_A_TIME), wanted / heads);
    const int64_t one_each = min_i64(scores->rows / (2 * TILE_ROWS), min_i64(wanted, device->threads) / heads);
    return max_i64(1, max_i64(balanced, one_each));
}

static restride_status bind_attention(restride_device *device, const struct candidate *candidate,
                                      const restride_desc *operands, const restride_binder *binder)
{
    struct attention_match match;
    if (!match_attention(candidate->nodes[0], &match) || match.length != candidate->node_count)
        return UNSUPPORTED("the chain is no attention at these shapes");
    const struct matmul_shape *scores = &match.scores;
    const int64_t heads = shape_count(&scores->batch);
    struct attention_step *step;
    TRY_BIND_NEW(step, binder, 1);
    *step = (struct attention_step){
        .scores = *scores,
        .value_width = match.result.columns,
        .gemm = microkernel_for(device->isa, GEMM_FLOAT32),
        .row = row_kernels_for(device->isa),
        .kernels = attention_kernels_for(device->isa),
        .query = matrix_strides_of(&operands[QUERY], &scores->batch, true, true),
        .key = b_strides_of(candidate->nodes[0], &operands[KEY], &scores->batch),
        .value = b_strides_of(candidate_last_node(candidate), &operands[VALUE], &scores->batch),
        .output = matrix_strides_of(&operands[candidate->input_count], &scores->batch, true, true),
        .scale = match.scale,
        .has_mask = match.mask,
        .nan_to_zero = attr_int(match.nodes[match.length - 2]->attrs, "nan_to_zero"),
        .rows = parts_of(scores->rows, 1, row_blocks(device, scores, candidate->cost)),
    };
    if (match.mask)
        step->mask = matrix_strides_of(&operands[MASK], &scores->batch, true, true);
    if (needs_no_packing(scores, &step->key) && needs_no_packing(scores, &step->value))
        return binder->add_task(binder->host,
                                &(restride_task){run_single_query, step, (size_t)heads,
                                                 (size_t)score_pitch(step) * sizeof(float), candidate->cost});
    const int64_t floats = packed_floats(scores->depth, scores->columns) +
                           packed_floats(scores->columns, step->value_width) + ROWS_AT_A_TIME * score_pitch(step);
    return binder->add_task(binder->host, &(restride_task){run_block, step, (size_t)(heads * step->rows.count),
                                                           (size_t)floats * sizeof(float), candidate->cost});
}

static const struct kernel attention_kernel = {"attention", bind_attention};

restride_status offer_attention(restride_device *device, const restride_node *node, const struct offers *offers)
{
    struct attention_match match;
    if (!match_attention(node, &match))
        return RESTRIDE_OK;
    struct candidate candidate = candidate_for(&attention_kernel, node, RESTRIDE_LAYOUT_AUTO);
    candidate.node_count = match.length;
    memcpy(candidate.nodes, match.nodes, match.length * sizeof *match.nodes);
    const restride_node *last = candidate_last_node(&candidate);
    candidate_reads(&candidate, node->inputs[0], RESTRIDE_LAYOUT_PLANAR, RESTRIDE_INNER_CONTIGUOUS);
    candidate_reads(&candidate, node->inputs[1], RESTRIDE_LAYOUT_PLANAR, RESTRIDE_ANY_STRIDES);
    candidate_reads(&candidate, last->inputs[1], RESTRIDE_LAYOUT_PLANAR, RESTRIDE_ANY_STRIDES);
    if (match.mask)
        candidate_reads(&candidate, match.mask, RESTRIDE_LAYOUT_PLANAR, RESTRIDE_INNER_CONTIGUOUS);
    candidate_writes(&candidate, last->outputs[0], RESTRIDE_LAYOUT_PLANAR, RESTRIDE_INNER_CONTIGUOUS);
    candidate.flops = matmul_flops(&match.scores) + matmul_flops(&match.result);
    candidate.cost =
        unpacked_matmul_cost(device, &match.scores) + unpacked_matmul_cost(device, &match.result) +
        cost_of(device, VECTOR_OPERATIONS, 14 * (double)shape_count(&node->outputs[0]->shape) / isa_lanes(device->isa));
    return offers->add(offers->host, &candidate);
}
