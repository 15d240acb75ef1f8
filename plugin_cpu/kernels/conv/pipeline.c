/* Chains that run a few rows at a time, so that the tensors between their nodes never leave the cache:
 *
 *   Conv -> depthwise -> 1x1      Conv -> depthwise      depthwise -> 1x1      Conv -> pool
 *
 * A work item is a band of output rows. The first Conv's rows go round a ring, so only a band's edges are computed
 * twice. With so many threads that bands would be mostly edge, or too few, each node is a task of its own.
 * A convolution of bytes counts as one node with its QuantizeLinear and any table after that. */
#include "plugin_cpu/kernels/conv/depthwise.h"
#include "plugin_cpu/kernels/conv/direct.h"
#include "plugin_cpu/kernels/gemm/partition.h"
#include "plugin_cpu/kernels/pool/bytes.h"
#include "plugin_cpu/kernels/quantized/quantized.h"

/* Pixels that a GEMM needs at a time to run well. */
enum { ENOUGH_PIXELS = 48, ENOUGH_BYTE_PIXELS = 160 };

/* The middle node's channels are cut at multiples of this. */
enum { CHANNEL_GRAIN = 4 * PANEL };

struct chain {
    struct prologue prologue;
    const restride_node *first, *middle, *last; /* the outer two may be NULL */
    struct conv_shape first_shape, middle_shape, last_shape;
    struct window_axis height, width; /* of the middle node */
    int64_t channels;                 /* of the middle node */
    int64_t element_bytes;            /* of the tensors between the nodes */
    bool pools;
};

struct pipeline {
    bool has_first, has_last, pools;
    struct direct_conv first;
    struct depthwise_conv depthwise;
    struct pool_window pool;
    const struct pool_channel_kernels *pool_kernels;
    struct byte_pool byte_pool;
    struct epilogue last_epilogue;
    struct gemm last;
    struct packed_weights last_weights;
    const struct microkernel *gemm;

    struct window_axis height, width;
    int64_t channels;
    int64_t element_bytes, result_bytes; /* of an element between the nodes, and of one of the output */
    int output;
    struct channel_map middle_input_map, middle_output_map, output_map, residual_map;
    struct parts bands; /* of each image */
    int64_t rows_at_a_time, ring_rows;
    size_t ring_offset, middle_offset, first_offset; /* in the scratch, after the middle node's own */

    /* Without bands, the results of the first two nodes lie whole in the shared scratch, one after the other. */
    struct partition first_blocks, middle_blocks, last_blocks;
    int64_t first_unit, last_unit; /* channels in a unit of those */
    int64_t first_result_bytes;
};

/* The first node's rows that a band holds. Row y is at (y - base) % ring_rows. */
struct ring {
    void *data;
    int64_t base, end;
};

static int64_t ring_row_bytes(const struct pipeline *pipeline)
{
    return pipeline->width.input * pipeline->middle_input_map.pixel_stride * pipeline->element_bytes;
}

static void *ring_row(const struct pipeline *pipeline, const struct ring *ring, int64_t y)
{
    return address_of(ring->data, (y - ring->base) % pipeline->ring_rows, ring_row_bytes(pipeline));
}

static void fill_ring(const struct pipeline *pipeline, void *const *operands, int64_t batch, int64_t first_row,
                      int64_t end_row, struct ring *ring, char *scratch)
{
    const struct input_range needed = window_inputs(&pipeline->height, first_row, end_row);
    const int64_t first = needed.first, end = first + needed.count;
    /* A pool of floats reads rows that follow each other, so the few that it still needs move to the front. */
    const bool moves_rows = pipeline->pools && pipeline->element_bytes > 1;
    if (moves_rows && first < ring->end)
        memmove(ring->data, ring_row(pipeline, ring, first), (size_t)((ring->end - first) * ring_row_bytes(pipeline)));
    if (moves_rows || first >= ring->end)
        ring->base = first;
    ring->end = max_i64(ring->end, first);
    while (ring->end < end) {
        const int64_t rows =
            min_i64(end - ring->end, pipeline->ring_rows - (ring->end - ring->base) % pipeline->ring_rows);
        const struct pixel_box box = {batch, {0, ring->end, 0}, {1, rows, pipeline->width.input}};
        const struct conv_target target = {ring_row(pipeline, ring, ring->end), &pipeline->middle_input_map};
        direct_conv_run(&pipeline->first, operands, &box, 0, pipeline->channels, &target,
                        scratch + pipeline->first_offset);
        ring->end += rows;
    }
}

static void run_depthwise(const struct pipeline *pipeline, void *const *operands, int64_t batch, int64_t y,
                          struct part channels, const struct ring *ring, float *to, struct window_row *rows)
{
    const struct depthwise_conv *conv = &pipeline->depthwise;
    struct depthwise_row row = depthwise_row_for(conv, operands, channels.first, channels.end - channels.first);
    const float *weights = (const float *)conv->weights.constant + channels.first;
    row.rows = rows;
    row.input_map = &pipeline->middle_input_map;
    row.output_map = &pipeline->middle_output_map;
    row.output = to + channels.first;
    for (int64_t tap = 0; tap < pipeline->height.kernel; tap++) {
        const int64_t source = window_input(&pipeline->height, y, tap);
        if (source < 0 || source >= pipeline->height.input)
            continue;
        const float *input =
            pipeline->has_first
                ? ring_row(pipeline, ring, source)
                : (const float *)operands[0] + pixel_offset(row.input_map, batch, source * pipeline->width.input);
        rows[row.row_count++] =
            (struct window_row){input + channels.first, weights + tap * pipeline->width.kernel * conv->weight_pitch};
    }
    depthwise_run_row(conv, &row, NULL);
}

static void run_middle_on_bytes(const struct pipeline *pipeline, void *const *operands, int64_t batch, struct part rows,
                                struct part channels, const struct ring *ring, void *result, void *scratch)
{
    const struct channel_map *map = &pipeline->middle_input_map;
    const struct byte_image image =
        pipeline->has_first ? (struct byte_image){ring->data, map->pixel_stride, ring->base, pipeline->ring_rows}
                            : (struct byte_image){(const uint8_t *)operands[0] + batch * map->batch_stride,
                                                  map->pixel_stride, 0, INT64_MAX};
    const int64_t pixel = pipeline->pools ? 0 : rows.first * pipeline->width.output;
    struct conv_target target = {result, &pipeline->middle_output_map, NULL, &pipeline->residual_map};
    if (!pipeline->has_last)
        target.data =
            address_of(operands[pipeline->output], pixel_offset(target.map, batch, pixel), pipeline->result_bytes);
    if (pipeline->pools) {
        byte_pool_run(&pipeline->byte_pool, &image, rows, channels, target.data, target.map->pixel_stride, scratch);
        return;
    }
    target.residual =
        residual_or_null(&pipeline->depthwise.epilogue, operands, pixel_offset(target.residual_map, batch, pixel));
    byte_depthwise_run(&pipeline->depthwise, operands, &image, rows, channels, &target, scratch);
}

/* If a last node follows, `result` takes the rows from the first on. */
static void run_middle(const struct pipeline *pipeline, void *const *operands, int64_t batch, struct part rows,
                       struct part channels, const struct ring *ring, void *result, void *scratch)
{
    if (pipeline->element_bytes == 1) {
        run_middle_on_bytes(pipeline, operands, batch, rows, channels, ring, result, scratch);
        return;
    }
    const int64_t row_floats = pipeline->width.output * pipeline->middle_output_map.pixel_stride;
    float *image = (float *)operands[pipeline->output] + batch * pipeline->output_map.batch_stride;
    if (pipeline->pools)
        pipeline->pool_kernels->pool_region(&pipeline->pool,
                                            &(struct pool_region){.input = (const float *)ring->data + channels.first,
                                                                  .first_input_row = ring->base,
                                                                  .output = image + channels.first,
                                                                  .input_map = pipeline->middle_input_map,
                                                                  .output_map = pipeline->output_map,
                                                                  .channels = channels.end - channels.first,
                                                                  .first_row = rows.first,
                                                                  .end_row = rows.end,
                                                                  .end_column = pipeline->width.output});
    for (int64_t y = rows.first; !pipeline->pools && y < rows.end; y++)
        run_depthwise(pipeline, operands, batch, y, channels, ring,
                      pipeline->has_last ? (float *)result + (y - rows.first) * row_floats : image + y * row_floats,
                      scratch);
}

static void run_last(const struct pipeline *pipeline, void *const *operands, int64_t batch, struct part pixels,
                     struct part channels, const void *input)
{
    struct gemm gemm = pipeline->last;
    gemm.rows = pixels.end - pixels.first;
    gemm.columns = channels.end - channels.first;
    gemm.a = input;
    gemm.panels = address_of(pipeline->last_weights.constant, channels.first / PANEL,
                             packed_bytes(pipeline->gemm, gemm.depth, PANEL));
    gemm.c =
        address_of(operands[pipeline->output],
                   pixel_offset(&pipeline->output_map, batch, pixels.first) + channels.first, pipeline->result_bytes);
    gemm.residual = residual_or_null(&pipeline->last_epilogue, operands,
                                     pixel_offset(&gemm.residual_map, batch, pixels.first) + channels.first);
    gemm_start_at_column(&gemm, &pipeline->last_epilogue, operands, channels.first);
    gemm_multiply(pipeline->gemm, &gemm);
}

static restride_status run_band(const void *state, void *const *operands, size_t item, void *scratch)
{
    const struct pipeline *pipeline = state;
    const struct part band = parts_take(&pipeline->bands, &item);
    const int64_t batch = (int64_t)item, width = pipeline->width.output;
    void *middle = (char *)scratch + pipeline->middle_offset;
    struct ring ring = {(char *)scratch + pipeline->ring_offset, 0, 0};
    for (int64_t first = band.first; first < band.end; first += pipeline->rows_at_a_time) {
        const int64_t end = min_i64(first + pipeline->rows_at_a_time, band.end);
        if (pipeline->has_first)
            fill_ring(pipeline, operands, batch, first, end, &ring, scratch);
        run_middle(pipeline, operands, batch, (struct part){first, end}, (struct part){0, pipeline->channels}, &ring,
                   middle, scratch);
        if (pipeline->has_last)
            run_last(pipeline, operands, batch, (struct part){first * width, end * width},
                     (struct part){0, pipeline->last.columns}, middle);
    }
    return RESTRIDE_OK;
}

/* Node by node */

static struct part channels_of(const struct block *block, int64_t unit, int64_t channels)
{
    return (struct part){block->first_column * unit, min_i64(block->end_column * unit, channels)};
}

static struct ring first_result(const struct pipeline *pipeline, void *const *operands, int64_t batch)
{
    return (struct ring){
        address_of(operands[pipeline->output + 1], batch, pipeline->ring_rows * ring_row_bytes(pipeline))};
}

static void *middle_result(const struct pipeline *pipeline, void *const *operands, int64_t batch, int64_t pixel)
{
    return address_of((char *)operands[pipeline->output + 1] + pipeline->first_result_bytes,
                      (batch * pipeline->height.output * pipeline->width.output + pixel) * pipeline->last.a_row_stride,
                      pipeline->element_bytes);
}

static restride_status run_first_block(const void *state, void *const *operands, size_t item, void *scratch)
{
    const struct pipeline *pipeline = state;
    const struct block block = partition_block(&pipeline->first_blocks, item);
    const struct part channels = channels_of(&block, pipeline->first_unit, pipeline->channels);
    const struct ring image = first_result(pipeline, operands, block.batch);
    const struct pixel_box box = {
        block.batch, {0, block.first_row, 0}, {1, block.end_row - block.first_row, pipeline->width.input}};
    const struct conv_target target = {ring_row(pipeline, &image, block.first_row), &pipeline->middle_input_map};
    direct_conv_run(&pipeline->first, operands, &box, channels.first, channels.end, &target, scratch);
    return RESTRIDE_OK;
}

static restride_status run_middle_block(const void *state, void *const *operands, size_t item, void *scratch)
{
    const struct pipeline *pipeline = state;
    const struct block block = partition_block(&pipeline->middle_blocks, item);
    const struct ring image = first_result(pipeline, operands, block.batch);
    run_middle(pipeline, operands, block.batch, (struct part){block.first_row, block.end_row},
               channels_of(&block, CHANNEL_GRAIN, pipeline->channels), &image,
               middle_result(pipeline, operands, block.batch, block.first_row * pipeline->width.output), scratch);
    return RESTRIDE_OK;
}

static restride_status run_last_block(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)scratch;
    const struct pipeline *pipeline = state;
    const struct block block = partition_block(&pipeline->last_blocks, item);
    const struct part pixels = {block.first_row * TILE_ROWS,
                                min_i64(block.end_row * TILE_ROWS, pipeline->height.output * pipeline->width.output)};
    run_last(pipeline, operands, block.batch, pixels, channels_of(&block, pipeline->last_unit, pipeline->last.columns),
             middle_result(pipeline, operands, block.batch, pixels.first));
    return RESTRIDE_OK;
}

/* Matching */

static bool is_2d_conv(const restride_node *node, struct conv_shape *shape)
{
    return typed_conv_shape_of(node, shape) && node->inputs[1]->is_constant && node->inputs[0]->shape.rank == 4;
}

/* The node that takes a convolution's result, in floats or in unsigned bytes as its own input is; or NULL. */
static const restride_node *node_after(const restride_node *conv)
{
    const restride_node *node = data_consumer(conv);
    if (!is_integer_conv(conv))
        return node;
    if (!is_plain_quantize(node) || node->outputs[0]->type != RESTRIDE_UINT8)
        return NULL;
    node = data_consumer(node);
    const bool has_table = node_is(node, RESTRIDE_OP_LOOKUP) && node->inputs[1]->is_constant;
    node = has_table ? data_consumer(node) : node;
    return node && node->inputs[0] && node->inputs[0]->type == RESTRIDE_UINT8 ? node : NULL;
}

static bool has_residual(const restride_node *conv)
{
    return !node_is(conv, RESTRIDE_OP_CONV_INTEGER) && input_of(conv, RESIDUAL_INPUT);
}

static bool match_middle(const restride_node *node, struct chain *chain)
{
    chain->middle = node;
    chain->pools = chain->first && (pool_is_supported(node) || is_byte_max_pool(node));
    if (chain->pools) {
        struct window_axis axes[SPATIAL_AXES];
        pool_axes_of(node, axes);
        chain->height = axes[HEIGHT];
        chain->width = axes[WIDTH];
    } else if (is_2d_conv(node, &chain->middle_shape) && conv_is_depthwise(&chain->middle_shape) &&
               !has_residual(node)) {
        chain->height = chain->middle_shape.axes[HEIGHT];
        chain->width = chain->middle_shape.axes[WIDTH];
    } else {
        return false;
    }
    chain->channels = node->inputs[0]->shape.dims[1];
    chain->element_bytes = (int64_t)type_bytes(node->inputs[0]->type);
    return true;
}

static bool match_chain(const restride_node *start, struct chain *chain)
{
    if (!prologue_match(start, &chain->prologue))
        return false;
    const restride_node *conv = prologue_conv(&chain->prologue);
    if (!is_2d_conv(conv, &chain->first_shape))
        return false;
    chain->first = chain->first_shape.groups == 1 ? conv : NULL;
    if (chain->first ? has_residual(conv) || (chain->prologue.channels && conv_is_padded(&chain->first_shape))
                     : chain->prologue.length > 0)
        return false;
    if (!match_middle(chain->first ? node_after(conv) : conv, chain))
        return false;
    const restride_node *last = chain->pools ? NULL : node_after(chain->middle);
    chain->last = is_2d_conv(last, &chain->last_shape) && chain->last_shape.groups == 1 &&
                          conv_is_pointwise(&chain->last_shape) && !(is_integer_conv(last) && has_residual(last))
                      ? last
                      : NULL;
    return true;
}

static int64_t rows_at_a_time(const struct chain *chain)
{
    const int64_t pixels = chain->last ? chain->width.output : chain->width.input * chain->height.stride;
    return min_i64(chain->height.output,
                   max_i64(chain->pools ? 2 : 1,
                           ceil_div(chain->element_bytes == 1 ? ENOUGH_BYTE_PIXELS : ENOUGH_PIXELS, pixels)));
}

/* The elements for each pixel of the tensors between the nodes. */
static int64_t pitch_of(const struct chain *chain)
{
    return chain->element_bytes == 1 ? round_up(chain->channels, 8) : scratch_pitch(chain->channels);
}

static const struct microkernel *microkernel_of(const restride_device *device, const struct chain *chain)
{
    return microkernel_for(device->isa, chain->element_bytes == 1 ? GEMM_INT8 : GEMM_FLOAT32);
}

static size_t middle_scratch_bytes(const struct chain *chain)
{
    if (chain->element_bytes == 1 && !chain->pools)
        return byte_depthwise_scratch_bytes(&chain->middle_shape);
    return (size_t)chain->height.kernel * sizeof(struct window_row);
}

static int64_t ring_rows(const struct chain *chain)
{
    return chain->first ? min_i64(chain->height.input, window_span(&chain->height, rows_at_a_time(chain))) : 0;
}

static int64_t halo_rows(const struct chain *chain)
{
    return chain->first ? max_i64(0, window_span(&chain->height, 1) - chain->height.stride) : 0;
}

/* The nodes' shares of the cost, without the traffic of the chain's result. */
struct chain_costs {
    double first, middle, last;
};

static struct chain_costs costs_of(const restride_device *device, const struct chain *chain,
                                   restride_layout input_layout)
{
    const restride_layout layout = RESTRIDE_LAYOUT_CHANNELS_LAST;
    struct chain_costs costs = {
        .middle = !chain->pools               ? depthwise_cost(device, chain->middle, &chain->middle_shape, layout)
                  : chain->element_bytes == 1 ? byte_max_pool_cost(device, chain->middle)
                                              : pool_channels_cost(device, chain->middle, isa_lanes(device->isa))};
    if (chain->first)
        costs.first = direct_conv_cost(device, device->isa, &chain->first_shape, &chain->prologue, input_layout, false);
    else
        costs.middle += 2 * conv_traffic_cost(device, chain->middle->inputs[0], layout);
    if (chain->last) {
        const double multiplying =
            (double)chain->last_shape.batch * tiles_cost(device, microkernel_of(device, chain),
                                                         conv_output_pixels(&chain->last_shape),
                                                         chain->last_shape.outputs, chain->channels);
        costs.last =
            overlapped_cost(multiplying, cost_of(device, STREAMED_BYTES, value_bytes(chain->last->inputs[1]))) +
            epilogue_cost(device, device->isa, chain->last);
    }
    return costs;
}

/* What each edge between two bands adds. */
static double edge_cost(const struct chain *chain, const struct chain_costs *costs)
{
    return costs->first * (double)halo_rows(chain) / (double)(chain->height.input * chain->first_shape.batch);
}

/* Binding */

static int64_t band_count(const restride_device *device, const struct chain *chain, double cost)
{
    const int64_t batch = chain->first_shape.batch;
    const int64_t least = ceil_div(device->threads, batch);
    const int64_t affordable = chain->height.input / (12 * max_i64(1, halo_rows(chain)));
    return min_i64(ceil_div(items_for_threads(device, cost), batch), max_i64(least, affordable - affordable % least));
}

/* Node by node, the threads hand their results to each other. */
static double handing_cost(const restride_device *device, const struct chain *chain)
{
    return cost_of(device, L3_BYTES,
                   (chain->first ? value_bytes(chain->middle->inputs[0]) : 0) +
                       (chain->last ? value_bytes(chain->last->inputs[0]) : 0));
}

/* Compares the times of the slowest thread. */
static bool gains_from_bands(const restride_device *device, const struct chain *chain, const struct chain_costs *costs,
                             const struct parts *bands)
{
    const int64_t batch = chain->first_shape.batch;
    if (device->threads <= 2 * batch)
        return true;
    const double cost = costs->first + costs->middle + costs->last;
    const double band = cost * (double)largest_part(bands) / (double)(batch * bands->total) + edge_cost(chain, costs);
    const double more_tasks = chain->first && chain->last ? 2 : 1;
    return band * (double)ceil_div(batch * bands->count, device->threads) <=
           (cost + 2 * handing_cost(device, chain)) / device->threads + more_tasks * cost_of(device, BARRIERS, 8);
}

static void cut_nodes(const restride_device *device, const struct chain *chain, const struct chain_costs *costs,
                      struct pipeline *pipeline)
{
    const struct conv_shape *first = &chain->first_shape;
    const int64_t batch = first->batch, channels = chain->channels, tile_columns = pipeline->gemm->tile_columns;
    if (chain->first) {
        const int64_t pixels = batch * conv_output_pixels(first);
        const int64_t unit = pipeline->first_unit = unit_of_columns(device, tile_columns, pixels, channels);
        pipeline->first_blocks = partition_gemm(
            device, &(struct gemm_size){batch, chain->height.input, chain->width.input, ceil_div(channels, unit), unit,
                                        first->inputs, first->inputs * first->taps, costs->first});
        pipeline->first_result_bytes = pixels * pitch_of(chain) * chain->element_bytes;
        pipeline->ring_rows = chain->height.input;
    }
    int64_t wanted = ceil_div(items_for_threads(device, costs->middle), batch);
    pipeline->middle_blocks = (struct partition){batch, parts_cut(chain->height.output, 1, &wanted)};
    pipeline->middle_blocks.columns = parts_of(ceil_div(channels, CHANNEL_GRAIN), 1, wanted);
    if (chain->last) {
        const int64_t pixels = conv_output_pixels(&chain->last_shape), outputs = chain->last_shape.outputs;
        const int64_t unit = pipeline->last_unit = unit_of_columns(device, tile_columns, batch * pixels, outputs);
        pipeline->last_blocks =
            partition_gemm(device, &(struct gemm_size){batch, ceil_div(pixels, TILE_ROWS), TILE_ROWS,
                                                       ceil_div(outputs, unit), unit, channels, channels, costs->last});
    }
}

static restride_status add_node_tasks(const restride_binder *binder, const struct chain *chain,
                                      const struct chain_costs *costs, const struct pipeline *pipeline)
{
    const int64_t pixels = pipeline->middle_blocks.batches * pipeline->height.output * pipeline->width.output;
    binder->reserve_shared_scratch(binder->host, (size_t)(pipeline->first_result_bytes +
                                                          pixels * pipeline->last.a_row_stride * chain->element_bytes));
    if (pipeline->has_first)
        TRY(binder->add_task(binder->host,
                             &(restride_task){run_first_block, pipeline, partition_items(&pipeline->first_blocks),
                                              direct_conv_scratch_bytes(&pipeline->first, pipeline->channels),
                                              costs->first}));
    TRY(binder->add_task(binder->host,
                         &(restride_task){run_middle_block, pipeline, partition_items(&pipeline->middle_blocks),
                                          middle_scratch_bytes(chain), costs->middle}));
    if (pipeline->has_last)
        TRY(binder->add_task(binder->host, &(restride_task){run_last_block, pipeline,
                                                            partition_items(&pipeline->last_blocks), 0, costs->last}));
    return RESTRIDE_OK;
}

static restride_status bind_first(restride_device *device, const struct candidate *candidate,
                                  const restride_desc *operands, const restride_binder *binder,
                                  const struct chain *chain, struct pipeline *pipeline)
{
    struct direct_conv *conv = &pipeline->first;
    conv->shape = chain->first_shape;
    conv->staging =
        direct_conv_needs_staging(device->isa, &conv->shape, &chain->prologue, candidate->operands[0].layout)
            ? STAGE_EACH_BOX
            : STAGE_NOTHING;
    const int64_t rows =
        pipeline->first_blocks.batches ? largest_part(&pipeline->first_blocks.rows) : pipeline->ring_rows;
    TRY(direct_conv_bind(device, binder, candidate, operands, &chain->prologue,
                         (const int64_t[]){1, rows, chain->width.input}, conv));
    pipeline->middle_input_map = row_major_map(pitch_of(chain));
    return RESTRIDE_OK;
}

static restride_status bind_middle(restride_device *device, const struct candidate *candidate,
                                   const restride_desc *operands, const restride_binder *binder,
                                   const struct chain *chain, int *next_operand, struct pipeline *pipeline)
{
    if (chain->pools)
        return chain->element_bytes == 1 ? byte_max_pool_bind(device, binder, chain->middle, &pipeline->byte_pool)
                                         : pool_window_bind(chain->middle, binder, &pipeline->pool);
    TRY(depthwise_bind(device, binder, candidate, chain->middle, candidate->layout, next_operand,
                       &pipeline->depthwise));
    if (pipeline->depthwise.epilogue.residual != NO_OPERAND)
        pipeline->residual_map = channel_map_of(&operands[pipeline->depthwise.epilogue.residual]);
    return RESTRIDE_OK;
}

static restride_status bind_last(restride_device *device, const struct candidate *candidate,
                                 const restride_desc *operands, const restride_binder *binder,
                                 const struct chain *chain, int next_operand, struct pipeline *pipeline)
{
    pipeline->last_epilogue = epilogue_bind(chain->last, &next_operand);
    TRY(requantization_bind(device, binder, candidate, chain->last, chain->channels, &pipeline->last_epilogue));
    pipeline->last = (struct gemm){.columns = chain->last_shape.outputs,
                                   .depth = chain->channels,
                                   .a_row_stride = pitch_of(chain),
                                   .c_map = channel_map_of(&operands[pipeline->output]),
                                   .activation = pipeline->last_epilogue.activation};
    if (pipeline->last_epilogue.residual != NO_OPERAND)
        pipeline->last.residual_map = channel_map_of(&operands[pipeline->last_epilogue.residual]);
    struct weight_matrix weights = conv_weights(chain->last, &chain->last_shape);
    weights.kernel = pipeline->gemm;
    return bind_any_weights(device, binder, candidate, &weights, NULL, 0, &pipeline->last_weights);
}

static size_t lay_out_scratch(const struct chain *chain, struct pipeline *pipeline)
{
    const int64_t pixel_bytes = pitch_of(chain) * chain->element_bytes;
    pipeline->ring_offset = (size_t)round_up((int64_t)middle_scratch_bytes(chain), CACHE_LINE_BYTES);
    pipeline->middle_offset =
        pipeline->ring_offset +
        (size_t)round_up(pipeline->ring_rows * pipeline->width.input * pixel_bytes, CACHE_LINE_BYTES);
    pipeline->first_offset =
        pipeline->middle_offset +
        (pipeline->has_last
             ? (size_t)round_up(pipeline->rows_at_a_time * pipeline->width.output * pixel_bytes, CACHE_LINE_BYTES)
             : 0);
    return pipeline->first_offset +
           (pipeline->has_first ? direct_conv_scratch_bytes(&pipeline->first, pipeline->channels) : 0);
}

static restride_status bind_pipeline(restride_device *device, const struct candidate *candidate,
                                     const restride_desc *operands, const restride_binder *binder)
{
    struct chain chain;
    if (!match_chain(candidate->nodes[0], &chain) || chain.prologue.input != candidate->operands[0].value ||
        (candidate->variant && !chain.last))
        return UNSUPPORTED("the chain does not suit these shapes");
    if (!candidate->variant)
        chain.last = NULL;
    struct pipeline *pipeline;
    TRY_BIND_NEW(pipeline, binder, 1);
    *pipeline = (struct pipeline){
        .has_first = chain.first,
        .has_last = chain.last,
        .pools = chain.pools,
        .pool_kernels = pool_channel_kernels_for(device->isa),
        .gemm = microkernel_of(device, &chain),
        .height = chain.height,
        .width = chain.width,
        .channels = chain.channels,
        .element_bytes = chain.element_bytes,
        .result_bytes = (int64_t)type_bytes(operands[candidate->input_count].type),
        .output = (int)candidate->input_count,
        .middle_input_map = channel_map_of(&operands[0]),
        .output_map = channel_map_of(&operands[candidate->input_count]),
        .bands = parts_of(chain.height.output, 1, band_count(device, &chain, candidate->cost)),
        .rows_at_a_time = rows_at_a_time(&chain),
        .ring_rows = ring_rows(&chain),
    };
    pipeline->middle_output_map = chain.last ? row_major_map(pitch_of(&chain)) : pipeline->output_map;
    struct chain_costs costs = costs_of(device, &chain, candidate->operands[0].layout);
    const bool has_bands = gains_from_bands(device, &chain, &costs, &pipeline->bands);
    if (!has_bands) {
        costs.middle += handing_cost(device, &chain);
        cut_nodes(device, &chain, &costs, pipeline);
    }
    if (chain.first)
        TRY(bind_first(device, candidate, operands, binder, &chain, pipeline));
    int next_operand = chain.first ? pipeline->first.next_operand : 1;
    TRY(bind_middle(device, candidate, operands, binder, &chain, &next_operand, pipeline));
    if (chain.last)
        TRY(bind_last(device, candidate, operands, binder, &chain, next_operand, pipeline));
    if (!has_bands)
        return add_node_tasks(binder, &chain, &costs, pipeline);
    const size_t scratch_bytes = lay_out_scratch(&chain, pipeline);
    return binder->add_task(binder->host, &(restride_task){run_band, pipeline,
                                                           (size_t)(chain.first_shape.batch * pipeline->bands.count),
                                                           scratch_bytes, candidate->cost});
}

/* Offering */

static const struct kernel *kernel_for(const struct chain *chain)
{
    static const struct kernel kernels[] = {{"conv+pool", bind_pipeline},
                                            {"conv+depthwise", bind_pipeline},
                                            {"depthwise+1x1", bind_pipeline},
                                            {"conv+depthwise+1x1", bind_pipeline}};
    return &kernels[chain->pools ? 0 : (chain->first ? 1 : 0) + (chain->last ? 2 : 0)];
}

static bool stays_in_cache(const restride_device *device, const struct chain *chain)
{
    int64_t elements =
        (ring_rows(chain) * chain->width.input + rows_at_a_time(chain) * chain->width.output) * pitch_of(chain);
    if (chain->first)
        elements += shape_count(&chain->first->inputs[1]->shape);
    if (chain->last)
        elements += shape_count(&chain->last->inputs[1]->shape);
    return (size_t)(elements * chain->element_bytes) <= device->machine.l2_bytes;
}

/* The cost is one core's, so it has no edges but the one that any cut makes. That one counts twice: threads that start
 * from the same rows also pass them between their caches, and bands are too few to balance. */
static void price(const restride_device *device, const struct chain *chain, restride_layout input_layout,
                  struct candidate *candidate)
{
    const struct chain_costs costs = costs_of(device, chain, input_layout);
    candidate->cost += costs.first + costs.middle + costs.last + 2 * edge_cost(chain, &costs) +
                       conv_result_cost(device, candidate_last_node(candidate), candidate->layout);
    candidate->flops += (chain->first ? conv_flops(&chain->first_shape) : 0) +
                        (chain->pools ? 0 : conv_flops(&chain->middle_shape)) +
                        (chain->last ? conv_flops(&chain->last_shape) : 0);
}

static restride_status offer_chain(restride_device *device, const struct chain *chain, restride_layout input_layout,
                                   const struct offers *offers)
{
    if ((!chain->first && !chain->last) || !stays_in_cache(device, chain))
        return RESTRIDE_OK;
    const restride_layout layout = RESTRIDE_LAYOUT_CHANNELS_LAST;
    struct candidate candidate = prologue_candidate(kernel_for(chain), &chain->prologue, input_layout, layout);
    candidate.variant = chain->last != NULL;
    const restride_node *const nodes[] = {chain->first, chain->middle, chain->last};
    for (size_t i = !chain->first; i < COUNT_OF(nodes) && nodes[i]; i++) {
        if (nodes[i] != candidate_last_node(&candidate)) {
            /* The next convolution must still fit, with scales and zero points that are all computed. */
            if (candidate.input_count + 12 > MAX_CANDIDATE_OPERANDS)
                return RESTRIDE_OK;
            candidate_requantizes(device, &candidate, 1, NULL);
            candidate.nodes[candidate.node_count++] = nodes[i];
        }
        if (nodes[i] != chain->middle || !chain->pools)
            epilogue_offer(&candidate, nodes[i], layout, RESTRIDE_CHANNEL_GAPS);
    }
    candidate_writes(&candidate, candidate_last_node(&candidate)->outputs[0], layout, RESTRIDE_CHANNEL_GAPS);
    price(device, chain, input_layout, &candidate);
    return chain->pools ? offers->add(offers->host, &candidate) : offer_with_quantize(device, &candidate, offers);
}

restride_status offer_conv_pipeline(restride_device *device, const restride_node *node, const struct offers *offers)
{
    struct chain chain;
    if (!match_chain(node, &chain))
        return RESTRIDE_OK;
    for (bool is_longest = true; is_longest || chain.last; is_longest = false) {
        chain.last = is_longest ? chain.last : NULL;
        TRY(offer_chain(device, &chain, RESTRIDE_LAYOUT_CHANNELS_LAST, offers));
        if (chain.first && chain.prologue.length == 0 &&
            (chain.element_bytes > 1 || chain.first_shape.inputs <= MOST_BYTE_PLANES))
            TRY(offer_chain(device, &chain, RESTRIDE_LAYOUT_PLANAR, offers));
    }
    return RESTRIDE_OK;
}
