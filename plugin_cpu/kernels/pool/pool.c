#include "plugin_cpu/kernels/pool/planar.h"

#include <math.h>

#define BAND_FLOATS 2048
#define WIDEST_ROW_FLOATS 4096
#define CHANNEL_GRAIN 64

static double planes_of(const restride_node *node)
{
    return (double)shape_product(&node->inputs[0]->shape, 0, 2);
}

/* Arithmetic and traffic partly overlap. */
static double with_traffic(const restride_device *device, const restride_node *node, double arithmetic)
{
    const int64_t elements = shape_count(&node->inputs[0]->shape) + shape_count(&node->outputs[0]->shape);
    const double traffic = traffic_cost(device, (double)elements * sizeof(float));
    return arithmetic > traffic ? arithmetic + traffic / 2 : traffic + arithmetic / 2;
}

/* Planar */

static bool suits_strips(const struct window_axis *axis)
{
    return pool_slides_in_registers(axis) && window_span(axis, axis->output) <= axis->pad_begin + axis->input + 1;
}

static bool goes_by_strips(const struct window_axis *height, const struct window_axis *width, int lanes)
{
    return suits_strips(height) && suits_strips(width) && height->stride == width->stride && width->output > lanes;
}

static double planar_cost(const restride_device *device, const restride_node *node)
{
    struct window_axis axes[3];
    pool_axes_of(node, axes);
    const struct window_axis *depth = &axes[0], *height = &axes[1], *width = &axes[2];
    const int lanes = isa_lanes(device->isa);
    const double input_vectors = (double)ceil_div(width->input, lanes);
    const double output_vectors = (double)ceil_div(width->output, lanes);
    const double row_overhead = width->output < lanes ? 16 : 8;
    const double taps = (double)width->kernel;

    double row = row_overhead + output_vectors * 3;
    if (width->stride <= 2)
        row += output_vectors * (width->stride == 1 ? 1.3 * taps : 1.3 * taps + 5);
    else
        row += (double)min_i64(width->output, ceil_div(width->input, lanes) + 1) * (1.3 * taps + 5);
    if (width->stride > 2 && width->dilation == 1 && width->output >= lanes)
        row = fmin(row, row_overhead + output_vectors * (double)ceil_div(width->kernel, lanes) * lanes * 5);
    if (height->kernel > 1 || width->pad_begin || width->output < lanes)
        row += row_overhead + input_vectors * (double)(height->kernel + 2);
    if (goes_by_strips(height, width, lanes))
        row = output_vectors * (width->stride == 1 ? 7 : 15);
    if (depth->kernel > 1)
        row += input_vectors * (double)(depth->kernel + 2) * (double)height->stride;
    const double layer_overhead = node->inputs[0]->shape.rank > 3 ? 200 : 0;
    const double layers = planes_of(node) * (double)depth->output;
    return with_traffic(device, node,
                        cost_of(device, VECTOR_OPERATIONS, layers * (layer_overhead + (double)height->output * row)));
}

static struct plane_strides plane_strides_of(const restride_desc *desc)
{
    const int64_t row = desc->shape.rank == 3 ? desc->strides[1] : desc->shape.dims[desc->shape.rank - 1];
    return (struct plane_strides){desc->strides[0], desc->strides[1], row};
}

static void cut_planar(const restride_device *device, struct planar_pool *pool, int64_t images, double cost)
{
    const struct pool_window *window = &pool->window;
    const struct window_axis *width = &window->width.window;
    int64_t wanted = items_wanted(device, cost);
    pool->layers = parts_cut(images * pool->planes * window->depth.window.output, 1, &wanted);
    pool->rows = parts_cut(window->height.window.output, window->height.window.kernel > 1 ? 4 : 1, &wanted);
    /* Layers are combined in whole rows. */
    const bool keeps_rows_whole = window->depth.window.kernel > 1 || pool->goes_by_strips;
    pool->columns = parts_cut(width->output, keeps_rows_whole ? width->output : 256, &wanted);
    const int64_t most_columns = round_up(ceil_div(WIDEST_ROW_FLOATS, width->stride), 16);
    if (!keeps_rows_whole && largest_part(&pool->columns) > most_columns)
        pool->columns = parts_of_size(width->output, most_columns);
}

static restride_status bind_planar(restride_device *device, const struct candidate *candidate,
                                   const restride_desc *operands, const restride_binder *binder)
{
    const restride_node *node = candidate->nodes[0];
    const restride_shape *shape = &operands[0].shape;
    struct planar_pool *pool;
    TRY_BIND_NEW(pool, binder, 1);
    struct pool_window *window = &pool->window;
    TRY(pool_window_bind(node, binder, window));
    pool->planes = shape->dims[1];
    if (shape->rank == 3) {
        const struct window_axis channels = {pool->planes, pool->planes, .kernel = 1, .stride = 1, .dilation = 1};
        TRY(pool_axis_bind(channels, false, binder, &window->height));
        pool->planes = 1;
    }
    pool->input = plane_strides_of(&operands[0]);
    pool->output = plane_strides_of(&operands[1]);
    const double cost = planar_cost(device, node);
    pool->goes_by_strips = goes_by_strips(&window->height.window, &window->width.window, isa_lanes(device->isa));
    cut_planar(device, pool, shape->dims[0], cost);

    const int64_t pitch = round_up(window_span(&window->width.window, largest_part(&pool->columns)), 16);
    pool->band_rows = clamp_i64(BAND_FLOATS / pitch, pool->goes_by_strips ? 8 : 1, largest_part(&pool->rows));
    pool->row_buffer_floats = pool->goes_by_strips ? 0 : pool->band_rows * pitch + POOL_BUFFER_SLACK;
    int64_t floats = pool->row_buffer_floats;
    if (window->depth.window.kernel > 1)
        floats += window_span(&window->height.window, pool->band_rows) * pool->input.row + POOL_BUFFER_SLACK;
    const restride_task task = {.run = pool_planar_kernels_for(device->isa)->run,
                                .state = pool,
                                .items = (size_t)(pool->layers.count * pool->rows.count * pool->columns.count),
                                .scratch_bytes = (size_t)floats * sizeof(float),
                                .cost = cost};
    return binder->add_task(binder->host, &task);
}

/* Channels-last and blocked */

struct channel_pool {
    struct pool_window window;
    const struct pool_channel_kernels *kernels;
    struct channel_map input, output;
    struct parts layers, rows, channels, columns; /* the layers are those of all images */
};

double pool_channels_cost(const restride_device *device, const restride_node *node, int lanes)
{
    struct window_axis axes[3];
    pool_axes_of(node, axes);
    const restride_shape *output = &node->outputs[0]->shape;
    const int64_t channels = output->dims[1];
    const double columns = (double)(pool_slides_in_registers(&axes[2]) ? axes[2].stride : axes[2].kernel);
    const double operations = (double)axes[0].kernel * (double)axes[1].kernel * columns * 1.3 + 3;
    /* Vectors that are left over from the groups of four carry the loops' overhead alone. */
    const int64_t single_vectors = ceil_div(channels % (4 * (int64_t)lanes), lanes);
    const double vectors = (double)ceil_div(channels, lanes) + (double)single_vectors * (axes[0].kernel > 1 ? 3 : 1);
    const double rows = (double)output->dims[0] * (double)axes[0].output * (double)axes[1].output;
    return cost_of(device, VECTOR_OPERATIONS, rows * vectors * (operations * (double)axes[2].output + 25));
}

static double channel_layout_cost(const restride_device *device, const restride_node *node, restride_layout layout)
{
    const int lanes = isa_lanes(isa_for_block(device->isa, layout_block(layout)));
    return with_traffic(device, node, pool_channels_cost(device, node, lanes));
}

static restride_status run_channels(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)scratch;
    const struct channel_pool *pool = state;
    const struct part channels = parts_take(&pool->channels, &item);
    const struct part columns = parts_take(&pool->columns, &item);
    const struct part rows = parts_take(&pool->rows, &item);
    const struct part layers = parts_take(&pool->layers, &item);
    const float *input = (const float *)operands[0] + channel_offset(&pool->input, channels.first);
    float *output = (float *)operands[1] + channel_offset(&pool->output, channels.first);
    for (int64_t layer = layers.first; layer < layers.end; layer++) {
        const int64_t image = layer / pool->window.depth.window.output;
        const struct pool_region region = {.input = input + image * pool->input.batch_stride,
                                           .output = output + image * pool->output.batch_stride,
                                           .input_map = pool->input,
                                           .output_map = pool->output,
                                           .channels = channels.end - channels.first,
                                           .layer = layer % pool->window.depth.window.output,
                                           .first_row = rows.first,
                                           .end_row = rows.end,
                                           .first_column = columns.first,
                                           .end_column = columns.end};
        pool->kernels->pool_region(&pool->window, &region);
    }
    return RESTRIDE_OK;
}

static restride_status bind_channels(restride_device *device, const struct candidate *candidate,
                                     const restride_desc *operands, const restride_binder *binder)
{
    struct channel_pool *pool;
    TRY_BIND_NEW(pool, binder, 1);
    TRY(pool_window_bind(candidate->nodes[0], binder, &pool->window));
    pool->kernels = pool_channel_kernels_for(isa_for_block(device->isa, operands[0].block));
    pool->input = channel_map_of(&operands[0]);
    pool->output = channel_map_of(&operands[1]);
    const double cost = channel_layout_cost(device, candidate->nodes[0], candidate->layout);
    int64_t wanted = items_wanted(device, cost);
    pool->layers = parts_cut(operands[0].shape.dims[0] * pool->window.depth.window.output, 1, &wanted);
    pool->rows = parts_cut(pool->window.height.window.output, 1, &wanted);
    pool->channels = parts_cut(operands[0].shape.dims[1], CHANNEL_GRAIN, &wanted);
    pool->columns = parts_cut(pool->window.width.window.output, 64, &wanted);
    const int64_t items = pool->layers.count * pool->rows.count * pool->channels.count * pool->columns.count;
    const restride_task task = {.run = run_channels, .state = pool, .items = (size_t)items, .cost = cost};
    return binder->add_task(binder->host, &task);
}

restride_status offer_pool(restride_device *device, const restride_node *node, const struct offers *offers)
{
    static const struct kernel planar = {"pool_planar", bind_planar};
    static const struct kernel channels = {"pool_channels", bind_channels};
    if (!pool_is_supported(node))
        return RESTRIDE_OK;
    struct window_axis axes[3];
    pool_axes_of(node, axes);
    for (restride_layout layout = FIRST_LAYOUT; layout <= LAST_LAYOUT; layout++) {
        const bool is_planar = layout == RESTRIDE_LAYOUT_PLANAR;
        struct candidate candidate = candidate_for(is_planar ? &planar : &channels, node, layout);
        candidate.cost = is_planar ? planar_cost(device, node) : channel_layout_cost(device, node, layout);
        candidate.flops = (double)shape_count(&node->outputs[0]->shape) * (double)axes[0].kernel *
                          (double)axes[1].kernel * (double)axes[2].kernel;
        candidate_reads(&candidate, node->inputs[0], layout, RESTRIDE_CHANNEL_GAPS);
        candidate_writes(&candidate, node->outputs[0], layout, RESTRIDE_CHANNEL_GAPS);
        TRY(offers->add(offers->host, &candidate));
    }
    return RESTRIDE_OK;
}
