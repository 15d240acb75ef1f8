/* Copies between descriptors. Each pair becomes one nest for each piece of its channels, and all nests one task. */
#include "plugin_cpu/kernels/copy/copy.h"

#include "base/memory.h"
#include "ir/tensor/element.h"
#include "plugin_cpu/kernels/copy/tiles.h"
#include "plugin_cpu/kernels/nest.h"

#include <stdlib.h>

enum { FROM, TO };

enum {
    /* A larger result would push its own start, and all else, out of the last cache. */
    STREAMING_BYTES = 12 << 20,
    PAGE_BYTES = 4096,
    TRANSPOSED_TILE_WIDTH = 64,
    /* With fewer rows in common, the parts of a Split are long runs that gain nothing from taking turns. */
    LEAST_SHARED_ROWS = 32,
    /* Of a part in an item, on average: shorter turns cost more to find than to copy. */
    LEAST_TURN_ELEMENTS = 2048,
};

struct copy_part {
    struct nest nest;
    struct nest_operand operands[2];
    enum copy_method method;
    copy_function *copy;
    size_t pair;
    int64_t element_bytes;
    int64_t tiles_per_item;
    size_t first_item;
};

struct copy {
    struct copy_part *parts;
    size_t part_count, items;
    const struct copy_kernels *streamer; /* NULL if nothing is streamed */
};

static enum copy_method choose_method(struct copy_part *part)
{
    const int64_t *from = part->operands[FROM].strides, *to = part->operands[TO].strides;
    if (from[0] == 1 && to[0] == 1)
        return COPY_RUNS;
    for (int axis = 1; axis < part->nest.rank && from[0] != 0 && from[0] != 1; axis++) {
        if (from[axis] == 1) {
            nest_move_axis(&part->nest, axis, 1);
            if (to[0] == 1 && part->element_bytes == 1 && min_i64(part->nest.counts[0], part->nest.counts[1]) >= 16)
                return COPY_TRANSPOSED_BYTES;
            return to[0] == 1 && part->element_bytes == 4 ? COPY_TRANSPOSED : COPY_ELEMENTS;
        }
    }
    return COPY_ELEMENTS;
}

/* Both sides are dense and planar. */
static void nest_packed_bytes(struct nest *nest, const restride_desc *pair)
{
    const restride_desc bytes = {RESTRIDE_UINT8, {1, {(int64_t)desc_bytes(pair)}}, {1}};
    const restride_desc as_bytes[] = {bytes, bytes};
    struct channel_piece pieces[MAX_CHANNEL_PIECES];
    cut_channels(as_bytes, 2, pieces);
    nest_build(nest, as_bytes, TO, pieces);
}

static void plan_part(struct copy_part *part, const restride_desc *pair, const struct channel_piece *piece)
{
    part->nest.operand_count = 2;
    part->nest.operands = part->operands;
    part->element_bytes = (int64_t)type_bytes(pair->type);
    if (type_is_packed(pair->type))
        nest_packed_bytes(&part->nest, pair);
    else
        nest_build(&part->nest, pair, TO, piece);
    part->method = choose_method(part);
}

/* What a part costs beyond its traffic. */
static double handling_cost(const restride_device *device, const struct copy_part *part)
{
    const struct nest *nest = &part->nest;
    const double elements = (double)nest_elements(nest), rows = elements / (double)nest->counts[0];
    if (part->method == COPY_RUNS)
        return cost_of(device, SCALAR_OPERATIONS, 3 * (rows - 1));
    if (part->method == COPY_ELEMENTS)
        return cost_of(device, SCALAR_OPERATIONS, 3 * rows) + (part->operands[FROM].strides[0]
                                                                   ? cost_of(device, STRIDED_ACCESSES, elements)
                                                                   : cost_of(device, VECTOR_OPERATIONS, elements / 2));
    if (part->method == COPY_TRANSPOSED_BYTES)
        return cost_of(device, VECTOR_OPERATIONS, elements * 0.4);
    const double lanes = isa_lanes(device->isa), thinnest = (double)min_i64(nest->counts[0], nest->counts[1]);
    return cost_of(device, VECTOR_OPERATIONS, elements * (0.4 + 4 / (thinnest < lanes ? thinnest : lanes)));
}

double copy_cost(restride_device *device, const restride_desc *from, const restride_desc *to)
{
    if (!shape_count(&from->shape))
        return 0;
    if (from->type != to->type)
        return rounding_copy_cost(device, from);
    const restride_desc pair[] = {*from, *to};
    struct channel_piece pieces[MAX_CHANNEL_PIECES];
    double cost = traffic_cost(device, 2 * (double)desc_bytes(from));
    for (int i = cut_channels(pair, 2, pieces); i-- > 0;) {
        struct copy_part part;
        plan_part(&part, pair, &pieces[i]);
        cost += handling_cost(device, &part);
    }
    return cost;
}

double stride_cost(restride_device *device, const restride_desc *desc)
{
    if (!shape_count(&desc->shape))
        return 0;
    struct channel_piece pieces[MAX_CHANNEL_PIECES];
    struct nest_operand operand;
    struct nest nest = {.operand_count = 1, .operands = &operand};
    /* Padding lanes are no gaps. */
    restride_desc padded = *desc;
    if (desc->block)
        padded.shape.dims[1] = round_up(desc->shape.dims[1] + desc->first_lane, desc->block);
    padded.first_lane = 0;
    cut_channels(&padded, 1, pieces);
    nest_build(&nest, &padded, 0, pieces);
    while (nest.counts[0] > 1 && operand.strides[0] == 0)
        nest_remove_axis(&nest, 0);

    const int gap_axis = llabs(operand.strides[0]) == 1;
    if (nest.counts[gap_axis] == 1)
        return 0;
    const int64_t element_bytes = (int64_t)type_bytes(desc->type);
    const int64_t run = gap_axis ? nest.counts[0] : 1, step = llabs(operand.strides[gap_axis]);
    const double run_bytes = (double)(run * element_bytes);
    const double bytes = (double)(nest_elements(&nest) * element_bytes);
    /* Each run drags in about half a line that it does not use. */
    double wasted = (double)clamp_i64((step - run) * element_bytes, 1, CACHE_LINE_BYTES / 2) / run_bytes;
    /* Runs that are whole pages apart compete for the same few sets of the cache. */
    if (step * element_bytes % PAGE_BYTES == 0 && run_bytes < PAGE_BYTES && nest.counts[gap_axis] > 8)
        wasted += 0.4 * (1 - run_bytes / PAGE_BYTES);
    return traffic_cost(device, bytes) * wasted;
}

static void copy_tiles(const struct copy_part *part, void *const *operands, int64_t first, int64_t end)
{
    const int64_t bytes = part->element_bytes;
    const int64_t *from = part->operands[FROM].strides, *to = part->operands[TO].strides;
    struct copy_tile tile = {.element_bytes = bytes,
                             .from_row_stride = from[1] * bytes,
                             .to_row_stride = to[1] * bytes,
                             .from_stride = from[0] * bytes,
                             .to_stride = to[0] * bytes};
    for (int64_t index = first; index < end; index++) {
        int64_t sizes[TILE_RANK], offsets[2];
        nest_find_tile(&part->nest, index, sizes, offsets);
        tile.width = sizes[0];
        tile.rows = sizes[1];
        for (int64_t plane = 0; plane < sizes[2]; plane++) {
            tile.from = (const char *)operands[2 * part->pair + FROM] + (offsets[FROM] + plane * from[2]) * bytes;
            tile.to = (char *)operands[2 * part->pair + TO] + (offsets[TO] + plane * to[2]) * bytes;
            part->copy(&tile);
        }
    }
}

static restride_status end_item(const struct copy *copy)
{
    if (copy->streamer)
        copy->streamer->end_streaming();
    return RESTRIDE_OK;
}

/* An item is some tiles of one part. */
static restride_status run_in_sequence(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)scratch;
    const struct copy *copy = state;
    size_t low = 0;
    for (size_t high = copy->part_count; high - low > 1;) {
        const size_t middle = (low + high) / 2;
        *(copy->parts[middle].first_item <= item ? &low : &high) = middle;
    }
    const struct copy_part *part = &copy->parts[low];
    const int64_t first = (int64_t)(item - part->first_item) * part->tiles_per_item;
    copy_tiles(part, operands, first, min_i64(first + part->tiles_per_item, part->nest.tile_count));
    return end_item(copy);
}

/* An item is the same share of every part, so that the tensor which they interleave in is walked once. */
static restride_status run_in_turns(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)scratch;
    const struct copy *copy = state;
    const int64_t items = (int64_t)copy->items, index = (int64_t)item;
    for (size_t i = 0; i < copy->part_count; i++) {
        const struct parts turns = {copy->parts[i].nest.tile_count, 1, items};
        const struct part tiles = turns.total == items ? (struct part){index, index + 1} : part_at(&turns, index);
        copy_tiles(&copy->parts[i], operands, tiles.first, tiles.end);
    }
    return end_item(copy);
}

static void cut_part(struct copy_part *part, int64_t elements)
{
    const bool crosses_lines = part->operands[FROM].strides[1] == 1 && part->method >= COPY_TRANSPOSED;
    if (crosses_lines)
        nest_cut_tiles(&part->nest, max_i64(elements, (int64_t)64 * TRANSPOSED_TILE_WIDTH), TRANSPOSED_TILE_WIDTH);
    else
        nest_cut_tiles(&part->nest, elements, elements);
    const int64_t *tile = part->nest.tile;
    part->tiles_per_item = max_i64(1, elements / (tile[0] * tile[1] * tile[2]));
}

static bool parts_interleave(const struct copy *copy)
{
    for (size_t i = 0; i < copy->part_count; i++) {
        const struct nest *nest = &copy->parts[i].nest;
        if (nest_elements(nest) < LEAST_SHARED_ROWS * nest->counts[0] || copy->parts[i].method == COPY_TRANSPOSED ||
            copy->parts[i].method == COPY_TRANSPOSED_BYTES)
            return false;
    }
    return copy->part_count > 1;
}

static restride_item_function cut_items(const restride_device *device, struct copy *copy, int64_t elements, double cost)
{
    const int64_t per_item = elements_per_item(device, elements, cost);
    if (parts_interleave(copy)) {
        const int64_t least_per_item = max_i64(per_item, (int64_t)copy->part_count * LEAST_TURN_ELEMENTS);
        const int64_t items = ceil_div(elements, least_per_item);
        for (size_t i = 0; i < copy->part_count; i++)
            cut_part(&copy->parts[i], ceil_div(nest_elements(&copy->parts[i].nest), items));
        copy->items = (size_t)items;
        return run_in_turns;
    }
    for (size_t i = 0; i < copy->part_count; i++) {
        struct copy_part *part = &copy->parts[i];
        cut_part(part, per_item);
        part->first_item = copy->items;
        copy->items += (size_t)ceil_div(part->nest.tile_count, part->tiles_per_item);
    }
    return run_in_sequence;
}

static void choose_functions(const restride_device *device, struct copy *copy, bool streams)
{
    if (streams)
        copy->streamer = copy_kernels_for(device->isa);
    for (size_t i = 0; i < copy->part_count; i++) {
        struct copy_part *part = &copy->parts[i];
        const int64_t *counts = part->nest.counts;
        const bool is_narrow =
            part->method == COPY_TRANSPOSED ? min_i64(counts[0], counts[1]) < 16 : counts[0] * part->element_bytes < 64;
        const enum isa isa = isa_for_block(device->isa, is_narrow ? 8 : 0);
        part->copy = copy_kernels_for(isa)->copy[streams && part->method == COPY_RUNS ? COPY_STREAMING : part->method];
    }
}

static int cut_pair(const restride_desc *pair, struct channel_piece pieces[MAX_CHANNEL_PIECES])
{
    return shape_count(&pair->shape) ? cut_channels(pair, 2, pieces) : 0;
}

restride_status bind_copy(restride_device *device, size_t pair_count, const restride_desc *pairs,
                          const restride_binder *binder)
{
    if (pair_count == 1 && pairs[0].type != pairs[1].type)
        return bind_rounding_copy(device, &pairs[0], binder);
    struct channel_piece pieces[MAX_CHANNEL_PIECES];
    struct copy *copy;
    TRY_BIND_NEW(copy, binder, 1);
    for (size_t pair = 0; pair < pair_count; pair++)
        copy->part_count += (size_t)cut_pair(&pairs[2 * pair], pieces);
    if (!copy->part_count)
        return RESTRIDE_OK;
    TRY_BIND_NEW(copy->parts, binder, copy->part_count);

    struct copy_part *part = copy->parts;
    double cost = 0, bytes = 0;
    int64_t elements = 0;
    for (size_t pair = 0; pair < pair_count; pair++) {
        const int piece_count = cut_pair(&pairs[2 * pair], pieces);
        for (int i = 0; i < piece_count; i++, part++) {
            part->pair = pair;
            plan_part(part, &pairs[2 * pair], &pieces[i]);
            cost += handling_cost(device, part);
        }
        elements += shape_count(&pairs[2 * pair].shape);
        bytes += (double)desc_bytes(&pairs[2 * pair]);
    }
    cost += traffic_cost(device, 2 * bytes);
    choose_functions(device, copy, bytes >= STREAMING_BYTES);
    const restride_item_function run = cut_items(device, copy, elements, cost);
    return binder->add_task(binder->host, &(restride_task){run, copy, copy->items, 0, cost});
}
