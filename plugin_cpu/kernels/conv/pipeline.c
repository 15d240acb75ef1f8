/* Chains that run a few rows at a time, so that the tensors between their nodes never leave the cache:
 *
 *   Conv -> depthwise -> 1x1      Conv -> depthwise      depthwise -> 1x1      Conv -> pool
 *
 * A work item is a band of output rows. The first Conv's rows go round a ring, so only a band's edges are computed
 * twice. With so many threads that bands would be mostly edge, or too few, each node is a task of its own. */
#include "plugin_cpu/kernels/conv/depthwise.h"
#include "plugin_cpu/kernels/conv/direct.h"
#include "plugin_cpu/kernels/gemm/partition.h"
#include "plugin_cpu/kernels/pool/pool.h"

/* Pixels that a GEMM needs at a time to run well. */
enum { ENOUGH_PIXELS = 48 };

/* The middle node's channels are cut at multiples of this. */
enum { CHANNEL_GRAIN = 4 * PANEL };

struct chain {
    struct prologue prologue;
    const restride_node *first, *middle, *last; /* the outer two may be NULL */
    struct conv_shape first_shape, middle_shape, last_shape;
    struct window_axis height, width; /* of the middle node */
    int64_t channels;                 /* of the middle node */
    bool pools;
};

struct pipeline {
    bool has_first, has_last, pools;
    struct direct_conv first;
    struct depthwise_conv depthwise;
    struct pool_window pool;
    const struct pool_channel_kernels *pool_kernels;
    struct epilogue last_epilogue;
    struct gemm last;
    const float *last_panels;
    const struct microkernel *gemm;

    struct window_axis height, width;
    int64_t channels;
    int output;
    struct channel_map middle_input_map, middle_output_map, output_map, residual_map;
    struct parts bands; /* of each image */
    int64_t rows_at_a_time, ring_rows;
    size_t ring_offset, middle_offset, first_offset; /* in the scratch, after the window's rows */

    /* Without bands, the results of the first two nodes lie whole in the shared scratch, one after the other. */
    struct partition first_blocks, middle_blocks, last_blocks;
    int64_t first_unit, last_unit; /* channels in a unit of those */
    int64_t first_result_floats;
};

/* The first node's rows that a band holds. Row y is at (y - base) % ring_rows. */
struct ring {
    float *data;
    int64_t base, end;
};

static float *ring_row(const struct pipeline *pipeline, const struct ring *ring, int64_t y)
{
    return ring->data +
           (y - ring->base) % pipeline->ring_rows * pipeline->width.input * pipeline->middle_input_map.pixel_stride;
}

static void fill_ring(const struct pipeline *pipeline, void *const *operands, int64_t batch, int64_t first_row,
                      int64_t end_row, struct ring *ring, char *scratch)
{
    const struct input_range needed = window_inputs(&pipeline->height, first_row, end_row);
    const int64_t first = needed.first, end = first + needed.count;
    /* A pool reads rows that follow each other, so the few that it still needs move to the front. */
    if (pipeline->pools && first < ring->end)
        memmove(ring->data, ring_row(pipeline, ring, first),
                (size_t)((ring->end - first) * pipeline->width.input * pipeline->middle_input_map.pixel_stride) *
                    sizeof(float));
    if (pipeline->pools || first >= ring->end)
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

/* If a last node follows, `result` takes the rows from the first on. */
static void run_middle(const struct pipeline *pipeline, void *const *operands, int64_t batch, struct part rows,
                       struct part channels, const struct ring *ring, float *result, void *scratch)
{
    const int64_t row_floats = pipeline->width.output * pipeline->middle_output_map.pixel_stride;
    float *image = (float *)operands[pipeline->output] + batch * pipeline->output_map.batch_stride;
    if (pipeline->pools)
        pipeline->pool_kernels->pool_region(&pipeline->pool,
                                            &(struct pool_region){.input = ring->data + channels.first,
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
                      pipeline->has_last ? result + (y - rows.first) * row_floats : image + y * row_floats, scratch);
}

static void run_last(const struct pipeline *pipeline, void *const *operands, int64_t batch, struct part pixels,
                     struct part channels, const float *input)
{
    struct gemm gemm = pipeline->last;
    gemm.rows = pixels.end - pixels.first;
    gemm.columns = channels.end - channels.first;
    gemm.a = input;
    gemm.panels = pipeline->last_panels + channels.first * gemm.depth;
    gemm.c =
        (float *)operands[pipeline->output] + pixel_offset(&pipeline->output_map, batch, pixels.first) + channels.first;
    gemm.bias = operand_or_null(operands, pipeline->last_epilogue.bias, channels.first);
    gemm.residual = operand_or_null(operands, pipeline->last_epilogue.residual,
                                    pixel_offset(&gemm.residual_map, batch, pixels.first) + channels.first);
    gemm_multiply(pipeline->gemm, &gemm);
}

static restride_status run_band(const void *state, void *const *operands, size_t item, void *scratch)
{
    const struct pipeline *pipeline = state;
    const struct part band = parts_take(&pipeline->bands, &item);
    const int64_t batch = (int64_t)item, width = pipeline->width.output;
    float *middle = (float *)((char *)scratch + pipeline->middle_offset);
    struct ring ring = {(float *)((char *)scratch + pipeline->ring_offset), 0, 0};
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
    const int64_t image_floats = pipeline->first_result_floats / pipeline->middle_blocks.batches;
    return (struct ring){(float *)operands[pipeline->output + 1] + batch * image_floats};
}

static float *middle_result(const struct pipeline *pipeline, void *const *operands, int64_t batch, int64_t pixel)
{
    return (float *)operands[pipeline->output + 1] + pipeline->first_result_floats +
           (batch * pipeline->height.output * pipeline->width.output + pixel) * pipeline->last.a_row_stride;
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
    return conv_shape_of(node, shape) && node->inputs[0]->shape.rank == 4;
}

static bool match_middle(const restride_node *node, struct chain *chain)
{
    chain->middle = node;
    chain->pools = chain->first && node && pool_is_supported(node);
    if (chain->pools) {
        struct window_axis axes[SPATIAL_AXES];
        pool_axes_of(node, axes);
        chain->height = axes[HEIGHT];
        chain->width = axes[WIDTH];
    } else if (is_2d_conv(node, &chain->middle_shape) && conv_is_depthwise(&chain->middle_shape) &&
               !input_of(node, RESIDUAL_INPUT)) {
        chain->height = chain->middle_shape.axes[HEIGHT];
        chain->width = chain->middle_shape.axes[WIDTH];
    } else {
        return false;
    }
    chain->channels = node->inputs[0]->shape.dims[1];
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
    if (chain->first
            ? input_of(conv, RESIDUAL_INPUT) || (chain->prologue.channels && conv_is_padded(&chain->first_shape))
            : chain->prologue.length > 0)
        return false;
    if (!match_middle(chain->first ? data_consumer(conv) : conv, chain))
        return false;
    const restride_node *last = chain->pools ? NULL : data_consumer(chain->middle);
    chain->last =
        is_2d_conv(last, &chain->last_shape) && chain->last_shape.groups == 1 && conv_is_pointwise(&chain->last_shape)
            ? last
            : NULL;
    return true;
}

static int64_t rows_at_a_time(const struct chain *chain)
{
    const int64_t pixels = chain->last ? chain->width.output : chain->width.input * chain->height.stride;
    return min_i64(chain->height.output, max_i64(chain->pools ? 2 : 1, ceil_div(ENOUGH_PIXELS, pixels)));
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
    struct chain_costs costs = {.middle = chain->pools
                                              ? pool_channels_cost(device, chain->middle, isa_lanes(device->isa))
                                              : depthwise_cost(device, chain->middle, &chain->middle_shape, layout)};
    if (chain->first)
        costs.first = direct_conv_cost(device, device->isa, &chain->first_shape, &chain->prologue, input_layout);
    else
        costs.middle += 2 * conv_traffic_cost(device, chain->middle->inputs[0], layout);
    if (chain->last) {
        const double multiplying =
            (double)chain->last_shape.batch *
            gemm_cost(device, conv_output_pixels(&chain->last_shape), chain->last_shape.outputs, chain->channels);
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
                       (chain->last ? value_bytes(chain->middle->outputs[0]) : 0));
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
        pipeline->first_result_floats = pixels * scratch_pitch(channels);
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

static restride_status add_node_tasks(const restride_binder *binder, const struct chain_costs *costs,
                                      const struct pipeline *pipeline)
{
    const int64_t pixels = pipeline->middle_blocks.batches * pipeline->height.output * pipeline->width.output;
    binder->reserve_shared_scratch(
        binder->host, (size_t)(pipeline->first_result_floats + pixels * pipeline->last.a_row_stride) * sizeof(float));
    if (pipeline->has_first)
        TRY(binder->add_task(binder->host,
                             &(restride_task){run_first_block, pipeline, partition_items(&pipeline->first_blocks),
                                              direct_conv_scratch_bytes(&pipeline->first, pipeline->channels),
                                              costs->first}));
    TRY(binder->add_task(binder->host,
                         &(restride_task){run_middle_block, pipeline, partition_items(&pipeline->middle_blocks),
                                          (size_t)pipeline->height.kernel * sizeof(struct window_row), costs->middle}));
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
    pipeline->output = conv->next_operand;
    pipeline->middle_input_map = row_major_map(scratch_pitch(chain->channels));
    return RESTRIDE_OK;
}

static restride_status bind_last(restride_device *device, const restride_desc *operands, const restride_binder *binder,
                                 const struct chain *chain, struct pipeline *pipeline)
{
    pipeline->last_epilogue = epilogue_bind(chain->last, &pipeline->output);
    pipeline->last = (struct gemm){.columns = chain->last_shape.outputs,
                                   .depth = chain->channels,
                                   .a_row_stride = scratch_pitch(chain->channels),
                                   .c_map = channel_map_of(&operands[pipeline->output]),
                                   .activation = pipeline->last_epilogue.activation};
    if (pipeline->last_epilogue.residual != NO_OPERAND)
        pipeline->last.residual_map = channel_map_of(&operands[pipeline->last_epilogue.residual]);
    const struct weight_matrix weights = conv_weights(chain->last, &chain->last_shape);
    return bind_packed_weights(device, binder, &weights, &pipeline->last_panels);
}

static size_t lay_out_scratch(struct pipeline *pipeline)
{
    const size_t pixel_bytes = (size_t)scratch_pitch(pipeline->channels) * sizeof(float);
    pipeline->ring_offset =
        (size_t)round_up(pipeline->height.kernel * (int64_t)sizeof(struct window_row), PANEL * sizeof(float));
    pipeline->middle_offset =
        pipeline->ring_offset + (size_t)(pipeline->ring_rows * pipeline->width.input) * pixel_bytes;
    pipeline->first_offset =
        pipeline->middle_offset +
        (pipeline->has_last ? (size_t)(pipeline->rows_at_a_time * pipeline->width.output) * pixel_bytes : 0);
    return pipeline->first_offset +
           (pipeline->has_first ? direct_conv_scratch_bytes(&pipeline->first, pipeline->channels) : 0);
}

static restride_status bind_pipeline(restride_device *device, const struct candidate *candidate,
                                     const restride_desc *operands, const restride_binder *binder)
{
    struct chain chain;
    if (!match_chain(candidate->nodes[0], &chain) || chain.prologue.input != candidate->operands[0].value ||
        (candidate_last_node(candidate) != chain.middle && candidate_last_node(candidate) != chain.last))
        return UNSUPPORTED("the chain does not suit these shapes");
    if (candidate_last_node(candidate) == chain.middle)
        chain.last = NULL;
    struct pipeline *pipeline;
    TRY_BIND_NEW(pipeline, binder, 1);
    *pipeline = (struct pipeline){
        .has_first = chain.first,
        .has_last = chain.last,
        .pools = chain.pools,
        .pool_kernels = pool_channel_kernels_for(device->isa),
        .gemm = microkernel_for(device->isa, GEMM_FLOAT32),
        .height = chain.height,
        .width = chain.width,
        .channels = chain.channels,
        .output = 1,
        .middle_input_map = channel_map_of(&operands[0]),
        .output_map = channel_map_of(&operands[candidate->input_count]),
        .bands = parts_of(chain.height.output, 1, band_count(device, &chain, candidate->cost)),
        .rows_at_a_time = rows_at_a_time(&chain),
        .ring_rows = ring_rows(&chain),
    };
    pipeline->middle_output_map = chain.last ? row_major_map(scratch_pitch(chain.channels)) : pipeline->output_map;
    struct chain_costs costs = costs_of(device, &chain, candidate->operands[0].layout);
    const bool has_bands = gains_from_bands(device, &chain, &costs, &pipeline->bands);
    if (!has_bands) {
        costs.middle += handing_cost(device, &chain);
        cut_nodes(device, &chain, &costs, pipeline);
    }
    if (chain.first)
        TRY(bind_first(device, candidate, operands, binder, &chain, pipeline));
    TRY(chain.pools ? pool_window_bind(chain.middle, binder, &pipeline->pool)
                    : depthwise_bind(device, binder, candidate, chain.middle, candidate->layout, &pipeline->output,
                                     &pipeline->depthwise));
    if (chain.last)
        TRY(bind_last(device, operands, binder, &chain, pipeline));
    if (!has_bands)
        return add_node_tasks(binder, &costs, pipeline);
    const size_t scratch_bytes = lay_out_scratch(pipeline);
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
    int64_t floats = (ring_rows(chain) * chain->width.input + rows_at_a_time(chain) * chain->width.output) *
                     scratch_pitch(chain->channels);
    if (chain->first)
        floats += shape_count(&chain->first->inputs[1]->shape);
    if (chain->last)
        floats += shape_count(&chain->last->inputs[1]->shape);
    return (size_t)floats * sizeof(float) <= device->machine.l2_bytes;
}

/* The cost is one core's, so it has no edges but the one that any cut makes. That one counts twice: threads that start
 * from the same rows also pass them between their caches, and bands are too few to balance. */
static void price(const restride_device *device, const struct chain *chain, restride_layout input_layout,
                  struct candidate *candidate)
{
    const struct chain_costs costs = costs_of(device, chain, input_layout);
    candidate->cost = costs.first + costs.middle + costs.last + 2 * edge_cost(chain, &costs) +
                      conv_traffic_cost(device, candidate_last_node(candidate)->outputs[0], candidate->layout);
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
    if (chain->first) {
        epilogue_offer(&candidate, chain->first, layout, RESTRIDE_CHANNEL_GAPS);
        candidate.nodes[candidate.node_count++] = chain->middle;
    }
    if (!chain->pools)
        epilogue_offer(&candidate, chain->middle, layout, RESTRIDE_CHANNEL_GAPS);
    if (chain->last) {
        epilogue_offer(&candidate, chain->last, layout, RESTRIDE_CHANNEL_GAPS);
        candidate.nodes[candidate.node_count++] = chain->last;
    }
    candidate_writes(&candidate, candidate_last_node(&candidate)->outputs[0], layout, RESTRIDE_CHANNEL_GAPS);
    price(device, chain, input_layout, &candidate);
    return offers->add(offers->host, &candidate);
}

restride_status offer_conv_pipeline(restride_device *device, const restride_node *node, const struct offers *offers)
{
    struct chain chain;
    if (!match_chain(node, &chain))
        return RESTRIDE_OK;
    for (bool is_longest = true; is_longest || chain.last; is_longest = false) {
        chain.last = is_longest ? chain.last : NULL;
        TRY(offer_chain(device, &chain, RESTRIDE_LAYOUT_CHANNELS_LAST, offers));
        if (chain.first && chain.prologue.length == 0)
            TRY(offer_chain(device, &chain, RESTRIDE_LAYOUT_PLANAR, offers));
    }
    return RESTRIDE_OK;
}
