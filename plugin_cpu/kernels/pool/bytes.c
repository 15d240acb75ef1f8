/* A MaxPool of bytes, or the chain DequantizeLinear -> AveragePool or the mean of each image [-> QuantizeLinear]. */
#include "plugin_cpu/kernels/pool/bytes.h"

#include "plugin_cpu/kernels/quantized/quantized.h"
#include "plugin_cpu/kernels/reduce/reduce.h"

enum { CHANNEL_GRAIN = 64, MOST_TERMS = INT32_MAX / UINT8_MAX };

void byte_pool_run(const struct byte_pool *pool, const struct byte_image *image, struct part rows, struct part channels,
                   void *output, int64_t output_stride, void *scratch)
{
    const struct pool_axis *depth = &pool->window.depth, *height = &pool->window.height;
    const struct window_axis *width = &pool->window.width.window;
    const uint8_t **inputs = scratch;
    for (int64_t index = rows.first; index < rows.end; index++) {
        const int64_t z = index / height->window.output, y = index % height->window.output;
        struct byte_pool_row row = {inputs,
                                    0,
                                    image->pixel_stride,
                                    address_of(output, index * width->output * output_stride + channels.first,
                                               pool->gives_floats ? sizeof(float) : 1),
                                    output_stride,
                                    channels.end - channels.first,
                                    depth->scales[z] * height->scales[y]};
        for (int64_t i = 0; i < depth->spans[z].count; i++)
            for (int64_t j = 0; j < height->spans[y].count; j++) {
                const int64_t source = (depth->spans[z].first + i * depth->window.dilation) * height->window.input +
                                       height->spans[y].first + j * height->window.dilation;
                inputs[row.input_count++] = byte_image_row(image, source, width->input) + channels.first;
            }
        pool->kernels->pool_row(pool, &row);
    }
}

bool is_byte_max_pool(const restride_node *node)
{
    return node_is(node, RESTRIDE_OP_MAX_POOL) && type_is_byte(node->inputs[0]->type) && pool_window_is_supported(node);
}

static double taps_of(const restride_node *node)
{
    struct window_axis axes[3];
    pool_axes_of(node, axes);
    return (double)axes[0].kernel * (double)axes[1].kernel * (double)axes[2].kernel;
}

double byte_max_pool_cost(const restride_device *device, const restride_node *node)
{
    const restride_shape *output = &node->outputs[0]->shape;
    const int64_t vectors =
        shape_count(output) / output->dims[1] * ceil_div(output->dims[1], 4 * (int64_t)isa_lanes(device->isa));
    return cost_of(device, VECTOR_OPERATIONS, (double)vectors * (3 * taps_of(node) + 10));
}

restride_status byte_max_pool_bind(const restride_device *device, const restride_binder *binder,
                                   const restride_node *node, struct byte_pool *pool)
{
    pool->kernels = byte_pool_kernels_for(device->isa);
    pool->input.flip = flip_of(node->inputs[0]->type);
    return pool_window_bind(node, binder, &pool->window);
}

/* As a step of its own */

struct pool_step {
    struct byte_pool pool;
    struct channel_map input, output;
    struct parts rows, channels;
};

static restride_status run_part(const void *state, void *const *operands, size_t item, void *scratch)
{
    const struct pool_step *step = state;
    const struct part channels = parts_take(&step->channels, &item), rows = parts_take(&step->rows, &item);
    const struct byte_image image = {(const uint8_t *)operands[0] + (int64_t)item * step->input.batch_stride,
                                     step->input.pixel_stride, 0, INT64_MAX};
    byte_pool_run(
        &step->pool, &image, rows, channels,
        address_of(operands[1], (int64_t)item * step->output.batch_stride, step->pool.gives_floats ? sizeof(float) : 1),
        step->output.pixel_stride, scratch);
    return RESTRIDE_OK;
}

static bool is_mean_of_images(const restride_node *node)
{
    unsigned axes;
    const int rank = node_is(node, RESTRIDE_OP_REDUCE_MEAN) ? node->inputs[0]->shape.rank : 0;
    return rank >= 3 && folded_axes(node, &axes) && axes == (1U << rank) - 4;
}

static bool is_average(const restride_node *node)
{
    if (is_mean_of_images(node))
        return shape_product(&node->inputs[0]->shape, 2, node->inputs[0]->shape.rank) <= MOST_TERMS;
    return node_is(node, RESTRIDE_OP_AVERAGE_POOL) && pool_is_supported(node) && taps_of(node) <= MOST_TERMS;
}

static bool read_params(const restride_node *node, restride_type type, struct quant_params *params)
{
    const bool are_constant = constant_quant_params(type, node->inputs[1], input_of(node, 2), params);
    params->ties_to_odd = attr_int_or(node->attrs, "ties_to_odd", 0);
    return are_constant;
}

static restride_status bind_average(const restride_device *device, const struct candidate *candidate,
                                    const restride_binder *binder, struct byte_pool *pool)
{
    const restride_node *const *nodes = candidate->nodes;
    if (!is_average(nodes[1]))
        return UNSUPPORTED("the mean does not suit these shapes");
    pool->kernels = byte_pool_kernels_for(device->isa);
    pool->gives_floats = candidate->node_count == 2;
    read_params(nodes[0], nodes[0]->inputs[0]->type, &pool->input);
    if (!pool->gives_floats)
        read_params(nodes[2], nodes[2]->outputs[0]->type, &pool->result);
    if (node_is(nodes[1], RESTRIDE_OP_AVERAGE_POOL))
        return pool_window_bind(nodes[1], binder, &pool->window);
    const int64_t pixels = shape_product(&nodes[1]->inputs[0]->shape, 2, nodes[1]->inputs[0]->shape.rank);
    TRY(pool_axis_bind((struct window_axis){1, 1, 1, 1, 1, 0, 0}, false, binder, &pool->window.height));
    pool->window.depth = pool->window.height;
    return pool_axis_bind((struct window_axis){pixels, 1, pixels, 1, 1, 0, 0}, false, binder, &pool->window.width);
}

static double step_cost(const restride_device *device, const struct candidate *candidate)
{
    const restride_node *pool = candidate->nodes[candidate->node_count > 1];
    const double traffic = traffic_cost(device, candidate_bytes(candidate));
    if (candidate->node_count == 1)
        return traffic + byte_max_pool_cost(device, pool);
    const double outputs = (double)shape_count(&pool->outputs[0]->shape);
    const double terms =
        is_mean_of_images(pool) ? (double)shape_count(&pool->inputs[0]->shape) : outputs * taps_of(pool);
    return traffic + cost_of(device, VECTOR_OPERATIONS, (2 * terms + 12 * outputs) / isa_lanes(device->isa));
}

static restride_status bind_pool(restride_device *device, const struct candidate *candidate,
                                 const restride_desc *operands, const restride_binder *binder)
{
    struct pool_step *step;
    TRY_BIND_NEW(step, binder, 1);
    TRY(candidate->node_count == 1 ? byte_max_pool_bind(device, binder, candidate->nodes[0], &step->pool)
                                   : bind_average(device, candidate, binder, &step->pool));
    step->input = channel_map_of(&operands[0]);
    step->output = channel_map_of(&operands[1]);
    /* The stride of an axis of one element may be anything. */
    step->input.pixel_stride = max_i64(1, step->input.pixel_stride);
    const struct pool_window *window = &step->pool.window;
    const double cost = step_cost(device, candidate);
    int64_t wanted = ceil_div(items_for_threads(device, cost), operands[0].shape.dims[0]);
    step->rows = parts_cut(window->depth.window.output * window->height.window.output, 1, &wanted);
    step->channels = parts_cut(operands[0].shape.dims[1], CHANNEL_GRAIN, &wanted);
    const int64_t items = operands[0].shape.dims[0] * step->rows.count * step->channels.count;
    return binder->add_task(
        binder->host, &(restride_task){run_part, step, (size_t)items, byte_pool_scratch_bytes(&step->pool), cost});
}

static restride_status offer_nodes(restride_device *device, struct candidate candidate, const struct offers *offers)
{
    const restride_value *result = candidate_last_node(&candidate)->outputs[0];
    candidate_reads(&candidate, candidate.nodes[0]->inputs[0], candidate.layout, RESTRIDE_CHANNEL_GAPS);
    if (result->shape.rank >= 3)
        candidate_writes(&candidate, result, candidate.layout, RESTRIDE_CHANNEL_GAPS);
    else
        candidate_writes(&candidate, result, RESTRIDE_LAYOUT_PLANAR, RESTRIDE_INNER_CONTIGUOUS);
    candidate.cost = step_cost(device, &candidate);
    return offers->add(offers->host, &candidate);
}

restride_status offer_byte_pool(restride_device *device, const restride_node *node, const struct offers *offers)
{
    static const struct kernel kernel = {"pool_bytes", bind_pool};
    struct candidate candidate = candidate_for(&kernel, node, RESTRIDE_LAYOUT_CHANNELS_LAST);
    if (is_byte_max_pool(node))
        return offer_nodes(device, candidate, offers);
    struct quant_params params;
    if (!is_plain_dequantize(node) || !read_params(node, node->inputs[0]->type, &params) ||
        !is_average(data_consumer(node)))
        return RESTRIDE_OK;
    candidate.nodes[candidate.node_count++] = data_consumer(node);
    TRY(offer_nodes(device, candidate, offers));
    const restride_node *quantize = data_consumer(candidate.nodes[1]);
    if (!is_plain_quantize(quantize) || !read_params(quantize, quantize->outputs[0]->type, &params))
        return RESTRIDE_OK;
    candidate.nodes[candidate.node_count++] = quantize;
    return offer_nodes(device, candidate, offers);
}
