/* A Resize of channels-last bytes to the nearest pixel. */
#include "plugin_cpu/kernels/resize/resize.h"

#include "ir/semantics/quantization.h"
#include "plugin_cpu/kernels/copy/tiles.h"

enum { AXES = 3 };

struct resize_step {
    struct resize_taps taps[AXES]; /* the depth, the height and the width */
    copy_function *copy;
    struct channel_map input, output;
    int64_t channels;
    struct parts rows;
};

static restride_status run_rows(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)scratch;
    const struct resize_step *step = state;
    const struct resize_taps *depth = &step->taps[0], *height = &step->taps[1], *width = &step->taps[2];
    const struct part rows = parts_take(&step->rows, &item);
    struct copy_tile tile = {.width = step->channels, .element_bytes = 1, .to_row_stride = step->output.pixel_stride};
    for (int64_t row = rows.first; row < rows.end; row++) {
        const int64_t source =
            depth->indices[row / height->outputs] * height->inputs + height->indices[row % height->outputs];
        for (int64_t x = 0; x < width->outputs; x += tile.rows) {
            for (tile.rows = 1; x + tile.rows < width->outputs && width->indices[x + tile.rows] == width->indices[x];)
                tile.rows++;
            tile.from = (const char *)operands[0] + (int64_t)item * step->input.batch_stride +
                        (source * width->inputs + width->indices[x]) * step->input.pixel_stride;
            tile.to = (char *)operands[1] + (int64_t)item * step->output.batch_stride +
                      (row * width->outputs + x) * step->output.pixel_stride;
            step->copy(&tile);
        }
    }
    return RESTRIDE_OK;
}

static bool changes_only_pixels(const restride_node *node, struct resize_axis *axes)
{
    const int rank = node->inputs[0]->shape.rank;
    if (rank < 3 || rank > 2 + AXES || !resize_axes_of_node(node, axes))
        return false;
    for (int axis = 0; axis < rank; axis++)
        if (axis < 2 ? !resize_axis_is_identity(&axes[axis])
                     : max_i64(axes[axis].input, axes[axis].output) > INT32_MAX / 2)
            return false;
    return true;
}

static double resize_cost(const restride_device *device, const struct candidate *candidate)
{
    const restride_value *output = candidate->operands[1].value;
    return traffic_cost(device, candidate_bytes(candidate)) +
           cost_of(device, SCALAR_OPERATIONS, 20 * value_bytes(output) / (double)output->shape.dims[1]);
}

static restride_status bind_resize(restride_device *device, const struct candidate *candidate,
                                   const restride_desc *operands, const restride_binder *binder)
{
    const struct resize_axis single = {.input = 1, .output = 1, .numerator = 1, .denominator = 1, .roi_end = 1};
    const restride_shape *shape = &operands[0].shape;
    struct resize_axis axes[RESTRIDE_MAX_RANK];
    if (!changes_only_pixels(candidate->nodes[0], axes))
        return UNSUPPORTED("the Resize now changes other axes");
    struct resize_step *step;
    TRY_BIND_NEW(step, binder, 1);
    for (int i = 0, axis = shape->rank - AXES; i < AXES; i++, axis++)
        TRY(resize_taps_bind(candidate->nodes[0], axis < 2 ? &single : &axes[axis], binder, &step->taps[i]));
    step->copy = copy_kernels_for(device->isa)->copy[COPY_RUNS];
    step->input = channel_map_of(&operands[0]);
    step->output = channel_map_of(&operands[1]);
    step->channels = shape->dims[1];
    const double cost = resize_cost(device, candidate);
    step->rows = parts_of(step->taps[0].outputs * step->taps[1].outputs, 1,
                          ceil_div(items_for_threads(device, cost), shape->dims[0]));
    return binder->add_task(binder->host,
                            &(restride_task){run_rows, step, (size_t)(shape->dims[0] * step->rows.count), 0, cost});
}

restride_status offer_byte_resize(restride_device *device, const restride_node *node, const struct offers *offers)
{
    static const struct kernel kernel = {"resize_bytes", bind_resize};
    struct resize_axis axes[RESTRIDE_MAX_RANK];
    if (!node_is(node, RESTRIDE_OP_RESIZE) || !type_is_byte(node->inputs[0]->type) ||
        !resize_copies_inputs(node->attrs) || !changes_only_pixels(node, axes))
        return RESTRIDE_OK;
    struct candidate candidate = candidate_for(&kernel, node, RESTRIDE_LAYOUT_CHANNELS_LAST);
    candidate_reads(&candidate, node->inputs[0], candidate.layout, RESTRIDE_CHANNEL_GAPS);
    candidate_writes(&candidate, node->outputs[0], candidate.layout, RESTRIDE_CHANNEL_GAPS);
    candidate.cost = resize_cost(device, &candidate);
    return offers->add(offers->host, &candidate);
}
