/* Attention while generating: the queries of a group read its cache once, where it lies. A long cache is cut into
 * pieces, each with a Softmax of its own, which are merged afterwards. The cut depends on the keys in use alone. */
#include "plugin_cpu/kernels/attention/attention.h"

enum { LEAST_PIECE = 128, MOST_PIECES = 32, OPERATIONS_PER_SCORE = 20 };

/* A row's result over one piece: its weighted values, and then these. */
enum { GREATEST, SUM, NOTES };

static int64_t piece_count(int64_t keys)
{
    return clamp_i64(keys / LEAST_PIECE, 1, MOST_PIECES);
}

static int64_t row_count(const struct attention_step *step)
{
    return step->group_size * step->queries;
}

static int64_t partial_pitch(const struct attention_step *step)
{
    return round_up(step->width + NOTES, PANEL);
}

static int64_t score_pitch(const struct attention_step *step)
{
    return round_up(min_i64(step->keys, max_i64(2 * LEAST_PIECE, ceil_div(step->keys, MOST_PIECES))), PANEL) + PANEL;
}

static float *partials_of(const struct attention_step *step, void *const *operands, int64_t group, int64_t piece)
{
    return (float *)operands[step->output + 1] + (group * step->parts + piece) * row_count(step) * partial_pitch(step);
}

static struct attention_row *find_rows(const struct attention_step *step, void *const *operands,
                                       const struct attention_group *group, struct attention_row *rows)
{
    for (int64_t member = 0; member < step->group_size; member++)
        attention_rows_at(step, operands, group, member, 0, step->queries, rows + member * step->queries);
    return rows;
}

static void attend_piece(const struct attention_step *step, const struct attention_group *group,
                         struct attention_row *rows, struct key_range keys, float *partials)
{
    const int64_t count = row_count(step), pitch = score_pitch(step), length = keys.end - keys.first;
    struct score_row *weights = (struct score_row *)(rows + count);
    const float **queries = (const float **)(weights + count);
    float *scores = (float *)(queries + count);
    const int64_t key_stride = step->strides[KEY_INPUT].row, value_stride = step->strides[VALUE_INPUT].row;
    for (int64_t r = 0; r < count; r++) {
        const int64_t first = clamp_i64(rows[r].seen.first, keys.first, keys.end);
        queries[r] = rows[r].query;
        weights[r] =
            (struct score_row){scores + r * pitch + first - keys.first, rows[r].mask ? rows[r].mask + first : NULL,
                               clamp_i64(rows[r].seen.end, first, keys.end) - first};
    }
    step->kernels->score_keys(
        &(struct cache_rows){group->keys + keys.first * key_stride, length, step->depth, key_stride}, queries, count,
        scores, pitch);
    step->kernels->exponentiate(weights, count, step->scaling);
    for (int64_t r = 0; r < count; r++) {
        float *row = scores + r * pitch, *end = weights[r].scores + weights[r].count;
        memset(row, 0, (size_t)(weights[r].scores - row) * sizeof *row);
        memset(end, 0, (size_t)(row + length - end) * sizeof *row);
        partials[r * partial_pitch(step) + step->width + GREATEST] = weights[r].greatest;
        partials[r * partial_pitch(step) + step->width + SUM] = weights[r].sum;
    }
    step->kernels->weigh_values(
        &(struct cache_rows){group->values + keys.first * value_stride, length, step->width, value_stride}, scores,
        count, pitch, partials, partial_pitch(step));
}

static void merge_pieces(const struct attention_step *step, const struct attention_group *group,
                         const struct attention_row *rows, const float *partials, int64_t pieces)
{
    const int64_t piece_pitch = row_count(step) * partial_pitch(step);
    for (int64_t r = 0; r < row_count(step); r++, partials += partial_pitch(step)) {
        float greatest = -INFINITY, sum = 0;
        for (int64_t p = 0; p < pieces; p++)
            greatest = fmaxf(greatest, partials[p * piece_pitch + step->width + GREATEST]);
        memset(rows[r].output, 0, (size_t)step->width * sizeof(float));
        for (const float *partial = partials; partial < partials + pieces * piece_pitch; partial += piece_pitch) {
            const float own = partial[step->width + GREATEST], share = own == greatest ? 1 : expf(own - greatest);
            sum += share * partial[step->width + SUM];
            step->kernels->mix(rows[r].output, 1, partial, share, step->width);
        }
        finish_attention_row(step, group, &rows[r], greatest, sum);
    }
}

/* A single piece is its own merge. */
static restride_status run_piece(const void *state, void *const *operands, size_t item, void *scratch)
{
    const struct attention_step *step = state;
    const int64_t index = (int64_t)item / step->parts, piece = (int64_t)item % step->parts;
    const struct attention_group group = attention_group_at(step, operands, index);
    const struct key_range all = keys_of_group(step, &group);
    const int64_t length = all.end - all.first, pieces = piece_count(length);
    if (piece >= pieces)
        return RESTRIDE_OK;
    struct attention_row *rows = find_rows(step, operands, &group, scratch);
    float *partials = partials_of(step, operands, index, piece);
    attend_piece(step, &group, rows,
                 (struct key_range){all.first + length * piece / pieces, all.first + length * (piece + 1) / pieces},
                 partials);
    if (pieces == 1)
        merge_pieces(step, &group, rows, partials, 1);
    return RESTRIDE_OK;
}

static restride_status run_merge(const void *state, void *const *operands, size_t item, void *scratch)
{
    const struct attention_step *step = state;
    const struct attention_group group = attention_group_at(step, operands, (int64_t)item);
    const struct key_range all = keys_of_group(step, &group);
    const int64_t pieces = piece_count(all.end - all.first);
    if (pieces > 1)
        merge_pieces(step, &group, find_rows(step, operands, &group, scratch),
                     partials_of(step, operands, (int64_t)item, 0), pieces);
    return RESTRIDE_OK;
}

double few_queries_cost(const restride_device *device, const struct attention_step *step)
{
    const double keys = (double)shape_count(&step->groups) * (double)step->keys;
    const double floats = (double)(step->depth + step->width);
    const double vectors =
        keys * (double)row_count(step) * (2 * floats + OPERATIONS_PER_SCORE) / isa_lanes(device->isa);
    return overlapped_cost(cost_of(device, VECTOR_OPERATIONS, vectors),
                           cost_of(device, STREAMED_BYTES, keys * floats * sizeof(float)));
}

restride_status bind_few_queries(struct attention_step *step, double cost, const restride_binder *binder)
{
    step->parts = piece_count(step->keys);
    const size_t groups = (size_t)shape_count(&step->groups), items = groups * (size_t)step->parts;
    const size_t rows = (size_t)row_count(step);
    const size_t scratch_bytes = rows * (sizeof(struct attention_row) + sizeof(struct score_row) + sizeof(float *) +
                                         (size_t)score_pitch(step) * sizeof(float));
    binder->reserve_shared_scratch(binder->host, items * rows * (size_t)partial_pitch(step) * sizeof(float));
    TRY(binder->add_task(binder->host, &(restride_task){run_piece, step, items, scratch_bytes, cost}));
    const restride_task merge = {run_merge, step, step->parts > 1 ? groups : 0, scratch_bytes,
                                 cost / (4 * LEAST_PIECE)};
    return binder->add_task(binder->host, &merge);
}
