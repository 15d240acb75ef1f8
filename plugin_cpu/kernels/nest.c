#include "plugin_cpu/kernels/nest.h"

#include <stdlib.h>

int cut_channels(const restride_desc *descs, int count, struct channel_piece pieces[MAX_CHANNEL_PIECES])
{
    int64_t period = 0, channels = 0;
    for (int i = 0; i < count; i++) {
        period = max_i64(period, descs[i].block);
        if (descs[i].shape.rank >= 2 && descs[i].shape.rank == descs[count - 1].shape.rank)
            channels = max_i64(channels, descs[i].shape.dims[1]);
    }
    if (!period) {
        pieces[0] = (struct channel_piece){0};
        return 1;
    }
    int piece_count = 0;
    for (int64_t first = 0, lanes = 0; first < min_i64(period, channels); first += lanes) {
        lanes = min_i64(period, channels) - first;
        for (int i = 0; i < count; i++)
            if (descs[i].block)
                lanes = min_i64(lanes, descs[i].block - (first + descs[i].first_lane) % descs[i].block);
        const int64_t groups = (channels - first - lanes) / period + 1, rest = first + groups * period;
        pieces[piece_count++] = (struct channel_piece){first, lanes, groups, period};
        if (rest < channels)
            pieces[piece_count++] = (struct channel_piece){rest, channels - rest, 1, period};
    }
    return piece_count;
}

/* The descriptor's own axis for an axis of the broadcast shape; -1 if it is broadcast along it. */
static int own_axis(const restride_desc *desc, int rank, int axis)
{
    const int own = axis - (rank - desc->shape.rank);
    return own >= 0 && desc->shape.dims[own] > 1 ? own : -1;
}

static void add_axis(struct nest *nest, const restride_desc *descs, const restride_shape *shape, int axis)
{
    for (int i = 0; i < nest->operand_count; i++) {
        const int own = own_axis(&descs[i], shape->rank, axis);
        nest->operands[i].strides[nest->rank] = own < 0 ? 0 : descs[i].strides[own];
    }
    nest->counts[nest->rank] = shape->dims[axis];
    nest->rank += shape->dims[axis] > 1;
}

static void add_channel_axes(struct nest *nest, const restride_desc *descs, int rank, const struct channel_piece *piece)
{
    const int lane_axis = nest->rank, group_axis = lane_axis + (piece->lanes > 1);
    for (int i = 0; i < nest->operand_count; i++) {
        const restride_desc *desc = &descs[i];
        struct nest_operand *operand = &nest->operands[i];
        const int own = own_axis(desc, rank, 1);
        const int64_t stride = own < 0 ? 0 : desc->strides[own];
        if (desc->block && own >= 0) {
            const int64_t channel = piece->first + desc->first_lane;
            operand->offset = channel / desc->block * stride + channel % desc->block;
            operand->strides[lane_axis] = 1;
            operand->strides[group_axis] = piece->period / desc->block * stride;
        } else {
            operand->offset = piece->first * stride + desc->first_lane;
            operand->strides[lane_axis] = stride;
            operand->strides[group_axis] = piece->period * stride;
        }
    }
    nest->counts[lane_axis] = piece->lanes;
    nest->counts[group_axis] = piece->groups;
    nest->rank = group_axis + (piece->groups > 1);
}

static void move_item(int64_t *items, int from, int to)
{
    const int64_t moved = items[from];
    for (const int step = from < to ? 1 : -1; from != to; from += step)
        items[from] = items[from + step];
    items[to] = moved;
}

void nest_move_axis(struct nest *nest, int from, int to)
{
    move_item(nest->counts, from, to);
    for (int i = 0; i < nest->operand_count; i++)
        move_item(nest->operands[i].strides, from, to);
}

static void drop_axis(struct nest *nest, int axis)
{
    nest_move_axis(nest, axis, nest->rank - 1);
    nest->rank--;
}

static void pad_rank(struct nest *nest)
{
    for (; nest->rank < TILE_RANK; nest->rank++) {
        nest->counts[nest->rank] = 1;
        for (int i = 0; i < nest->operand_count; i++)
            nest->operands[i].strides[nest->rank] = nest->rank == 0;
    }
}

void nest_remove_axis(struct nest *nest, int axis)
{
    drop_axis(nest, axis);
    pad_rank(nest);
}

static void sort_axes(struct nest *nest, const int64_t *strides)
{
    for (int axis = 1; axis < nest->rank; axis++) {
        int place = axis;
        while (place > 0 && llabs(strides[place - 1]) > llabs(strides[axis]))
            place--;
        if (place != axis)
            nest_move_axis(nest, axis, place);
    }
}

static bool continues_inner_axis(const struct nest *nest, int axis)
{
    for (int i = 0; i < nest->operand_count; i++)
        if (nest->operands[i].strides[axis] != nest->operands[i].strides[axis - 1] * nest->counts[axis - 1])
            return false;
    return true;
}

void nest_build(struct nest *nest, const restride_desc *descs, int key, const struct channel_piece *piece)
{
    const restride_shape *shape = &descs[key].shape;
    nest->rank = 0;
    for (int i = 0; i < nest->operand_count; i++)
        nest->operands[i].offset = 0;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        if (axis == 1 && piece->period)
            add_channel_axes(nest, descs, shape->rank, piece);
        else
            add_axis(nest, descs, shape, axis);
    }
    sort_axes(nest, nest->operands[key].strides);
    for (int axis = nest->rank - 1; axis > 0; axis--) {
        if (continues_inner_axis(nest, axis)) {
            nest->counts[axis - 1] *= nest->counts[axis];
            drop_axis(nest, axis);
        }
    }
    pad_rank(nest);
}

restride_desc desc_collapsed(const restride_desc *desc, unsigned axes)
{
    restride_desc collapsed = *desc;
    for (int axis = 0; axis < desc->shape.rank; axis++)
        if (axes >> axis & 1)
            collapsed.shape.dims[axis] = 1;
    return collapsed;
}

restride_desc desc_of_result(const restride_desc *desc, int rank, unsigned axes, bool keeps_axes)
{
    restride_desc result = {.type = desc->type, .shape.rank = rank, .block = desc->block};
    for (int axis = rank - 1, own = desc->shape.rank - 1; axis >= 0; axis--) {
        const bool has_axis = own >= 0 && (keeps_axes || !(axes >> axis & 1));
        result.shape.dims[axis] = has_axis ? desc->shape.dims[own] : 1;
        result.strides[axis] = has_axis ? desc->strides[own--] : 0;
    }
    return result;
}

int64_t nest_elements(const struct nest *nest)
{
    int64_t elements = 1;
    for (int axis = 0; axis < nest->rank; axis++)
        elements *= nest->counts[axis];
    return elements;
}

void nest_cut_tiles(struct nest *nest, int64_t elements, int64_t widest)
{
    nest->tile_count = 1;
    for (int axis = 0; axis < TILE_RANK; axis++) {
        const int64_t count = nest->counts[axis];
        const int64_t most = max_i64(1, axis ? elements : min_i64(elements, widest));
        int64_t size = count;
        if (count > most) {
            /* Even tiles, which end with a vector where they are large enough. */
            size = ceil_div(count, ceil_div(count, most));
            if (size > 32 || (axis == 0 && nest->operands[0].strides[0] == 1 && size > 1))
                size = min_i64(count, round_up(size, 16));
        }
        nest->tile[axis] = size;
        nest->tiles_along[axis] = size == count ? 1 : ceil_div(count, size);
        nest->tile_count *= nest->tiles_along[axis];
        elements /= size;
    }
    for (int axis = TILE_RANK; axis < nest->rank; axis++)
        nest->tile_count *= nest->counts[axis];
}

void nest_find_tile(const struct nest *nest, int64_t tile, int64_t sizes[TILE_RANK], int64_t *offsets)
{
    for (int i = 0; i < nest->operand_count; i++)
        offsets[i] = nest->operands[i].offset;
    for (int axis = 0; axis < TILE_RANK; axis++)
        sizes[axis] = nest->tile[axis];
    for (int axis = 0; tile; axis++) {
        const int64_t choices = axis < TILE_RANK ? nest->tiles_along[axis] : nest->counts[axis];
        if (choices == 1)
            continue;
        int64_t start = tile < choices ? tile : tile % choices;
        tile = tile < choices ? 0 : tile / choices;
        if (axis < TILE_RANK) {
            start *= nest->tile[axis];
            sizes[axis] = min_i64(sizes[axis], nest->counts[axis] - start);
        }
        for (int i = 0; i < nest->operand_count; i++)
            offsets[i] += start * nest->operands[i].strides[axis];
    }
}

restride_status nest_set_build(struct nest_set *set, const restride_desc *descs, int count, int key,
                               const restride_binder *binder)
{
    struct channel_piece pieces[MAX_CHANNEL_PIECES];
    struct nest_operand *operands;
    set->count = cut_channels(descs, count, pieces);
    TRY_BIND_NEW(set->nests, binder, set->count);
    TRY_BIND_NEW(operands, binder, set->count * count);
    for (int i = 0; i < set->count; i++, operands += count) {
        set->nests[i].operand_count = count;
        set->nests[i].operands = operands;
        nest_build(&set->nests[i], descs, key, &pieces[i]);
    }
    return RESTRIDE_OK;
}

void nest_set_cut_tiles(struct nest_set *set, int64_t elements)
{
    set->tile_count = 0;
    for (int i = 0; i < set->count; i++) {
        nest_cut_tiles(&set->nests[i], elements, elements);
        set->tile_count += (size_t)set->nests[i].tile_count;
    }
}
