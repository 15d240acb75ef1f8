/* Attention in blocks of queries, each of which multiplies only the keys that it sees. The blocks are the same for any
 * number of threads, and so are the sums. */
#include "plugin_cpu/kernels/attention/attention.h"

enum { BLOCK_ROWS = 4 * TILE_ROWS, SOFTMAX_OPERATIONS = 14 };

/* A weight whose score lies so far below the greatest is 0. */
#define VANISHING_DISTANCE 104

struct packed_group {
    struct attention_group group;
    struct key_range range; /* it starts at a panel */
    float *keys, *values, *scores;
    float largest_key; /* infinite if a key or a value is not finite, and negative until it is needed */
};

static struct parts blocks_of(const struct attention_step *step)
{
    return parts_of(step->queries, 1, ceil_div(step->queries, BLOCK_ROWS));
}

static int64_t score_pitch(int64_t keys)
{
    return (round_up(keys, PANEL) + PANEL) | PANEL;
}

static void pack_group(const struct attention_step *step, void *scratch, struct packed_group *packed)
{
    const struct microkernel *gemm = &step->floats->float32;
    const struct matrix_strides *key = &step->strides[KEY_INPUT], *value = &step->strides[VALUE_INPUT];
    packed->range = keys_of_group(step, &packed->group);
    const int64_t first = packed->range.first &= -(int64_t)PANEL, count = packed->range.end - first;
    packed->keys = scratch;
    packed->values = packed->keys + packed_floats(step->depth, count);
    packed->scores = packed->values + packed_floats(count, step->width);
    packed->largest_key = -1;
    gemm->pack(
        &(struct pack_source){packed->group.keys + first * key->row, step->depth, count, key->column, key->row, 1},
        packed->keys, packed_bytes(gemm, step->depth, PANEL));
    gemm->pack(&(struct pack_source){packed->group.values + first * value->row, count, step->width, value->row,
                                     value->column, 1},
               packed->values, packed_bytes(gemm, count, PANEL));
}

static float largest_key(const struct attention_step *step, struct packed_group *packed)
{
    if (packed->largest_key < 0) {
        const bool has_finite_values =
            isfinite(step->floats->largest_magnitude(GEMM_FLOAT32, packed->values, packed->scores - packed->values));
        packed->largest_key = has_finite_values ? step->floats->largest_magnitude(GEMM_FLOAT32, packed->keys,
                                                                                  packed->values - packed->keys)
                                                : INFINITY;
    }
    return packed->largest_key;
}

/* A mask hides a key only if no score can make up for it. */
static struct key_range unmasked_keys(const struct attention_step *step, struct packed_group *packed,
                                      const struct attention_row *row)
{
    struct key_range keys = row->seen;
    if (!row->mask || keys.first == keys.end ||
        !(fminf(row->mask[keys.first], row->mask[keys.end - 1]) < -VANISHING_DISTANCE))
        return keys;
    const float bound =
        fabsf(step->scaling.scale) * step->kernels->sum_magnitudes(row->query, step->depth) * largest_key(step, packed);
    if (isfinite(bound))
        step->kernels->find_unmasked(row->mask, 2 * bound + VANISHING_DISTANCE, &keys.first, &keys.end);
    return keys;
}

static void zero_outside(float *scores, struct key_range all, struct key_range kept)
{
    if (kept.first > all.first)
        memset(scores, 0, (size_t)(min_i64(kept.first, all.end) - all.first) * sizeof *scores);
    const int64_t end = max_i64(kept.end, all.first);
    if (end < all.end)
        memset(scores + end - all.first, 0, (size_t)(all.end - end) * sizeof *scores);
}

static void attend_block(const struct attention_step *step, struct packed_group *packed,
                         const struct attention_row *rows, int64_t count)
{
    struct key_range ranges[BLOCK_ROWS], all = {packed->range.end, 0};
    for (int64_t r = 0; r < count; r++) {
        ranges[r] = unmasked_keys(step, packed, &rows[r]);
        if (ranges[r].first < ranges[r].end)
            all = (struct key_range){min_i64(all.first, ranges[r].first), max_i64(all.end, ranges[r].end)};
    }
    struct score_row weights[BLOCK_ROWS] = {0};
    if (all.first < all.end) {
        const struct microkernel *gemm = &step->floats->float32;
        all.first &= -(int64_t)PANEL;
        const int64_t skipped = all.first - packed->range.first, keys = all.end - all.first, pitch = score_pitch(keys);
        gemm_multiply(gemm, &(struct gemm){.rows = count,
                                           .columns = round_up(keys, gemm->lanes),
                                           .depth = step->depth,
                                           .a = rows->query,
                                           .a_row_stride = step->strides[QUERY_INPUT].row,
                                           .panels = packed->keys + skipped * step->depth,
                                           .c = packed->scores,
                                           .c_map = row_major_map(pitch)});
        for (int64_t r = 0; r < count; r++)
            if (ranges[r].first < ranges[r].end)
                weights[r] = (struct score_row){packed->scores + r * pitch + ranges[r].first - all.first,
                                                rows[r].mask ? rows[r].mask + ranges[r].first : NULL,
                                                ranges[r].end - ranges[r].first};
        step->kernels->exponentiate(weights, count, step->scaling);
        for (int64_t r = 0; r < count; r++)
            zero_outside(packed->scores + r * pitch, all, ranges[r]);
        gemm_multiply(gemm, &(struct gemm){.rows = count,
                                           .columns = step->width,
                                           .depth = keys,
                                           .a = packed->scores,
                                           .a_row_stride = pitch,
                                           .panels = packed->values + skipped * PANEL,
                                           .packed_depth = packed->range.end - packed->range.first,
                                           .c = rows->output,
                                           .c_map = row_major_map(step->output_strides.row)});
    }
    for (int64_t r = 0; r < count; r++)
        finish_attention_row(step, &packed->group, &rows[r], weights[r].greatest, weights[r].sum);
}

/* The rows of padding are often all alike. */
static bool is_repetition(const struct attention_step *step, const struct attention_row *row)
{
    const struct attention_row *before = row - 1;
    return memcmp(row->query, before->query, (size_t)step->depth * sizeof *row->query) == 0 &&
           row->seen.first == before->seen.first && row->seen.end == before->seen.end && row->sink == before->sink &&
           (row->mask == before->mask || memcmp(row->mask + row->seen.first, before->mask + row->seen.first,
                                                (size_t)(row->seen.end - row->seen.first) * sizeof *row->mask) == 0);
}

static void attend_distinct_rows(const struct attention_step *step, struct packed_group *packed,
                                 const struct attention_row *rows, int64_t count)
{
    int64_t distinct = count;
    while (distinct > 1 && is_repetition(step, &rows[distinct - 1]))
        distinct--;
    attend_block(step, packed, rows, distinct);
    for (int64_t r = distinct; r < count; r++)
        memcpy(rows[r].output, rows[distinct - 1].output, (size_t)step->width * sizeof *rows->output);
}

/* Later blocks of a causal head see more keys, so the parts take the blocks in turns. */
static restride_status run_part(const void *state, void *const *operands, size_t item, void *scratch)
{
    const struct attention_step *step = state;
    const struct parts blocks = blocks_of(step);
    struct packed_group packed = {attention_group_at(step, operands, (int64_t)item / step->parts)};
    pack_group(step, scratch, &packed);
    for (int64_t turn = (int64_t)item % step->parts; turn < step->group_size * blocks.count; turn += step->parts) {
        const struct part block = part_at(&blocks, turn % blocks.count);
        struct attention_row rows[BLOCK_ROWS];
        attention_rows_at(step, operands, &packed.group, turn / blocks.count, block.first, block.end - block.first,
                          rows);
        attend_distinct_rows(step, &packed, rows, block.end - block.first);
    }
    return RESTRIDE_OK;
}

double attention_blocks_cost(const restride_device *device, const struct attention_step *step)
{
    int64_t keys = step->window.right < 0 ? step->keys : max_i64(step->keys - step->queries / 2, step->keys / 2 + 1);
    if (step->window.left >= 0 && step->window.right >= 0)
        keys = min_i64(keys, min_i64(step->window.left, keys) + min_i64(step->window.right, keys) + BLOCK_ROWS);
    const double lanes = isa_lanes(device->isa);
    const double head = gemm_cost(device, step->queries, keys, step->depth) +
                        gemm_cost(device, step->queries, step->width, keys) +
                        cost_of(device, VECTOR_OPERATIONS, SOFTMAX_OPERATIONS * (double)(step->queries * keys) / lanes);
    const double packing =
        cost_of(device, VECTOR_OPERATIONS, 6 * (double)(step->keys * (step->depth + step->width)) / lanes);
    return (double)shape_count(&step->groups) * ((double)step->group_size * head + packing);
}

/* Each part packs its group's keys and values again, so parts are short only where threads would be left idle. */
restride_status bind_attention_blocks(const restride_device *device, struct attention_step *step, double cost,
                                      const restride_binder *binder)
{
    const int64_t enough_blocks = 8;
    const int64_t groups = shape_count(&step->groups), wanted = items_for_threads(device, cost);
    const int64_t blocks = step->group_size * blocks_of(step).count;
    const int64_t balanced = max_i64(wanted / groups, min_i64(ceil_div(wanted, groups), blocks / enough_blocks));
    step->parts = min_i64(blocks, max_i64(balanced, ceil_div(min_i64(wanted, device->threads), groups)));
    const int64_t floats = packed_floats(step->depth, step->keys) + packed_floats(step->keys, step->width) +
                           BLOCK_ROWS * score_pitch(step->keys);
    return binder->add_task(binder->host, &(restride_task){run_part, step, (size_t)(groups * step->parts),
                                                           (size_t)floats * sizeof(float), cost});
}
