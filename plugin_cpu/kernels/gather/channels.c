#include "plugin_cpu/kernels/gather/channels.h"

#include "ir/semantics/quantization.h"
#include "plugin_cpu/kernels/gather/byte_channels.h"
#include "plugin_cpu/kernels/gather/gather.h"
#include "plugin_cpu/kernels/nest.h"

/* Covers the channels, lowest first, with windows of one vector that stay inside a block. */
static void choose_windows(struct pick *pick, const int64_t *channels, const restride_desc *input, int vector_lanes)
{
    const struct channel_map map = channel_map_of(input);
    for (int64_t covered = 0;;) {
        int64_t lowest = INT64_MAX;
        for (int lane = 0; lane < pick->lanes; lane++)
            if (channels[lane] >= covered)
                lowest = min_i64(lowest, channels[lane]);
        if (lowest == INT64_MAX)
            return;
        if (pick->window_count == MOST_WINDOWS) {
            pick->window_count = 0;
            return;
        }
        const int64_t floor = input->block ? lowest - lowest % input->block : 0;
        const int64_t ceiling = min_i64(input->shape.dims[1], input->block ? floor + input->block : INT64_MAX);
        covered = min_i64(lowest + vector_lanes, ceiling);
        const int64_t start = max_i64(floor, covered - vector_lanes);
        /* The windows not yet in use repeat this one, so that they can be loaded. */
        for (int window = pick->window_count; window < MOST_WINDOWS; window++) {
            pick->window_offsets[window] = channel_offset(&map, start);
            pick->window_lanes[window] = (int32_t)(covered - start);
        }
        for (int lane = 0; lane < pick->lanes; lane++) {
            if (channels[lane] >= lowest && channels[lane] < covered) {
                pick->window_of_lane[lane] = pick->window_count;
                pick->lane_in_window[lane] = (int32_t)(channels[lane] - start);
            }
        }
        pick->window_count++;
    }
}

static restride_status read_channels(const restride_value *indices, int64_t first, int count, int64_t size,
                                     const restride_binder *binder, int64_t *channels)
{
    const int64_t bytes = (int64_t)type_bytes(indices->type);
    union {
        int64_t wide[MOST_LANES];
        int32_t narrow[MOST_LANES];
    } given;
    if (!indices->data)
        TRY(read_constant_bytes(binder, indices, first * bytes, count * bytes, &given));
    for (int i = 0; i < count; i++) {
        channels[i] = indices->data ? element_get_int(indices->type, indices->data, first + i)
                                    : element_get_int(indices->type, &given, i);
        TRY(resolve_index(&channels[i], 1, size));
    }
    return RESTRIDE_OK;
}

static double pick_cost(const restride_device *device, const restride_shape *result, enum isa isa)
{
    const double elements = (double)shape_count(result);
    return traffic_cost(device, 2 * elements * sizeof(float)) +
           cost_of(device, VECTOR_OPERATIONS, 16 * elements / isa_lanes(isa));
}

static restride_status bind_picks(restride_device *device, const struct candidate *candidate,
                                  const restride_desc *operands, const restride_binder *binder)
{
    const restride_shape *shape = &operands[1].shape;
    const enum isa isa = isa_for_block(device->isa, operands[0].block);
    const int lanes = isa_lanes(isa);
    struct channel_picks *state;
    struct pick *picks;
    TRY_BIND_NEW(state, binder, 1);
    state->pick_count = ceil_div(shape->dims[1], lanes);
    TRY_BIND_NEW(picks, binder, state->pick_count);
    state->picks = picks;
    state->from = channel_map_of(&operands[0]);
    state->to = channel_map_of(&operands[1]);
    for (int64_t first = 0; first < shape->dims[1]; first += lanes, picks++) {
        int64_t channels[MOST_LANES];
        picks->lanes = (int32_t)min_i64(lanes, shape->dims[1] - first);
        picks->to_offset = channel_offset(&state->to, first);
        TRY(read_channels(candidate->nodes[0]->inputs[1], first, picks->lanes, operands[0].shape.dims[1], binder,
                          channels));
        for (int lane = 0; lane < picks->lanes; lane++)
            picks->from_offsets[lane] = channel_offset(&state->from, channels[lane]);
        choose_windows(picks, channels, &operands[0], lanes);
    }

    const double cost = pick_cost(device, shape, isa);
    state->pixels =
        parts_of(shape_product(shape, 2, shape->rank), 1, ceil_div(items_wanted(device, cost), shape->dims[0]));
    const size_t items = (size_t)(shape->dims[0] * state->pixels.count);
    return binder->add_task(binder->host, &(restride_task){pick_kernels_for(isa)->run, state, items, 0, cost});
}

/* Covers a piece's channels with windows, lowest first, and returns how many those are. `windows` may be NULL. */
static int64_t cover_piece(const int64_t *channels, int64_t available, int64_t piece_offset,
                           struct byte_window *windows)
{
    int64_t count = 0;
    for (int64_t covered = 0;; count++) {
        int64_t lowest = INT64_MAX;
        for (int i = 0; i < PIECE_BYTES; i++)
            if (channels[i] >= covered)
                lowest = min_i64(lowest, channels[i]);
        if (lowest == INT64_MAX)
            break;
        covered = min_i64(lowest + PIECE_BYTES, available);
        if (!windows)
            continue;
        windows[count] = (struct byte_window){.offset = (int32_t)(covered - PIECE_BYTES), .piece_offset = -1};
        for (int i = 0; i < PIECE_BYTES; i++)
            windows[count].places[i] = channels[i] >= lowest && channels[i] < covered
                                           ? (uint8_t)(channels[i] - windows[count].offset)
                                           : NOT_IN_WINDOW;
    }
    if (windows)
        windows[count - 1].piece_offset = (int32_t)piece_offset;
    return count;
}

/* The last piece steps back to end with the pixel. */
static restride_status cover_pixel(const restride_node *node, const restride_binder *binder,
                                   struct byte_window *windows, int64_t *count)
{
    const int64_t available = node->inputs[0]->shape.dims[1], wanted = node->outputs[0]->shape.dims[1];
    *count = 0;
    for (int64_t first = 0; first < wanted; first += PIECE_BYTES) {
        const int64_t offset = min_i64(first, wanted - PIECE_BYTES);
        int64_t channels[PIECE_BYTES];
        TRY(read_channels(node->inputs[1], offset, PIECE_BYTES, available, binder, channels));
        *count += cover_piece(channels, available, offset, windows ? windows + *count : NULL);
    }
    return RESTRIDE_OK;
}

static bool suits_byte_pieces(const restride_node *node)
{
    const int64_t available = node->inputs[0]->shape.dims[1], wanted = node->outputs[0]->shape.dims[1];
    return min_i64(available, wanted) >= PIECE_BYTES && max_i64(available, wanted) <= INT32_MAX;
}

static double byte_pick_cost(const restride_device *device, const restride_shape *result)
{
    const double elements = (double)shape_count(result);
    return traffic_cost(device, 2 * elements) + cost_of(device, VECTOR_OPERATIONS, 8 * elements / PIECE_BYTES);
}

static restride_status bind_byte_picks(restride_device *device, const struct candidate *candidate,
                                       const restride_desc *operands, const restride_binder *binder)
{
    const restride_shape *shape = &operands[1].shape;
    if (!suits_byte_pieces(candidate->nodes[0]))
        return UNSUPPORTED("there are too few channels at these shapes");
    struct byte_picks *picks;
    struct byte_window *windows;
    TRY_BIND_NEW(picks, binder, 1);
    TRY(cover_pixel(candidate->nodes[0], binder, NULL, &picks->window_count));
    TRY_BIND_NEW(windows, binder, picks->window_count);
    TRY(cover_pixel(candidate->nodes[0], binder, windows, &picks->window_count));
    picks->windows = windows;
    picks->from = channel_map_of(&operands[0]);
    picks->to = channel_map_of(&operands[1]);
    const double cost = byte_pick_cost(device, shape);
    picks->pixels =
        parts_of(shape_product(shape, 2, shape->rank), 8, ceil_div(items_for_threads(device, cost), shape->dims[0]));
    const size_t items = (size_t)(shape->dims[0] * picks->pixels.count);
    return binder->add_task(binder->host,
                            &(restride_task){byte_pick_kernels_for(device->isa)->run, picks, items, 0, cost});
}

static const struct kernel byte_pick_kernel = {"pick_channels", bind_byte_picks};
static const struct kernel pick_kernel = {"pick_channels", bind_picks};

restride_status offer_pick_channels(restride_device *device, const restride_node *node, const struct offers *offers)
{
    if (!node_is(node, RESTRIDE_OP_GATHER) || attr_int(node->attrs, "zero_outside"))
        return RESTRIDE_OK;
    const restride_value *data = node->inputs[0], *indices = node->inputs[1];
    if (data->shape.rank < 3 || attr_axis(node->attrs, "axis", data->shape.rank) != 1 || !indices->is_constant ||
        indices->shape.rank != 1)
        return RESTRIDE_OK;
    const bool has_bytes = type_is_byte(data->type) && suits_byte_pieces(node);
    if (!has_bytes && data->type != RESTRIDE_FLOAT32)
        return RESTRIDE_OK;
    const restride_layout last = has_bytes ? RESTRIDE_LAYOUT_CHANNELS_LAST : LAST_LAYOUT;
    for (restride_layout layout = RESTRIDE_LAYOUT_CHANNELS_LAST; layout <= last; layout++) {
        struct candidate candidate = candidate_for(has_bytes ? &byte_pick_kernel : &pick_kernel, node, layout);
        candidate_reads(&candidate, data, layout, RESTRIDE_CHANNEL_GAPS);
        candidate_writes(&candidate, node->outputs[0], layout, RESTRIDE_CHANNEL_GAPS);
        candidate.cost =
            has_bytes ? byte_pick_cost(device, &node->outputs[0]->shape)
                      : pick_cost(device, &node->outputs[0]->shape, isa_for_block(device->isa, layout_block(layout)));
        TRY(offers->add(offers->host, &candidate));
    }
    return RESTRIDE_OK;
}
