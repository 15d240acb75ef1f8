#include "plugin_cpu/kernels/conv/winograd_guard.h"

struct weighing {
    const struct float_microkernels *kernels;
    const struct conv_shape *shape;
    const struct winograd_guard *guard;
    float *largest;
    struct parts channels;
};

static restride_status find_largest_weights(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)operands;
    (void)scratch;
    const struct weighing *weighing = state;
    const struct conv_shape *shape = weighing->shape;
    const struct microkernel *kernel = weighing->guard->kernel;
    const struct part channels = part_at(&weighing->channels, (int64_t)item);
    for (int64_t panel = 0; panel < ceil_div(shape->outputs, PANEL); panel++)
        for (int64_t channel = channels.first; channel < channels.end; channel++) {
            const void *weights = address_of(weighing->guard->panels, panel * shape->inputs + channel,
                                             panel_weight_bytes(kernel, shape->taps));
            const float largest = weighing->kernels->largest_magnitude(kernel->type, weights, shape->taps * PANEL);
            weighing->largest[channel] = largest > weighing->largest[channel] ? largest : weighing->largest[channel];
        }
    return RESTRIDE_OK;
}

/* A weight that is not finite makes the energies NaN, and so every tile unbalanced. The floor keeps products with them
 * from being subnormal. */
static void turn_into_energies(float *weights, int64_t channels)
{
    const float floor = 0x1p-24F;
    float largest = 0x1p-126F;
    for (int64_t channel = 0; channel < channels; channel++)
        largest = fmaxf(largest, weights[channel]);
    for (int64_t channel = 0; channel < channels; channel++) {
        const float share = weights[channel] / largest;
        weights[channel] = share < floor ? floor * floor : share * share;
    }
}

restride_status bind_winograd_guard(restride_device *device, const restride_binder *binder, const restride_node *node,
                                    const struct conv_shape *shape, struct winograd_guard *guard)
{
    struct weight_matrix weights = conv_weights(node, shape);
    weights.taps = 1; /* keeps each channel's taps together */
    weights.kernel = guard->kernel;
    struct packed_weights packed;
    TRY(bind_any_weights(device, binder, NULL, &weights, NULL, 0, &packed));
    guard->panels = packed.constant;
    const size_t bytes = (size_t)round_up(shape->inputs, PANEL) * sizeof(float);
    void *energies;
    bool is_new;
    TRY(binder->derive_constant(binder->host, weights.value, weight_form_key(&weights, FORM_CHANNEL_ENERGIES, 0), bytes,
                                &energies, &is_new));
    guard->energies = energies;
    if (!is_new)
        return RESTRIDE_OK;
    memset(energies, 0, bytes);
    const double cost =
        cost_of(device, STREAMED_BYTES, (double)packed_floats(weights.depth, weights.columns) * sizeof(float));
    const struct weighing weighing = {float_microkernels_for(device->isa), shape, guard, energies,
                                      parts_of(shape->inputs, 1, items_for_threads(device, cost))};
    TRY(device_run_task(
        device, &(restride_task){find_largest_weights, &weighing, (size_t)weighing.channels.count, 0, cost}, NULL));
    turn_into_energies(energies, shape->inputs);
    return RESTRIDE_OK;
}

static void gather_window(const struct direct_outputs *outputs, const float *image, int64_t output_x, float *to)
{
    const struct window_axis *height = outputs->height, *width = outputs->width;
    const struct channel_map map = outputs->maps->input;
    const int64_t taps = height->kernel * width->kernel;
    for (int64_t tap = 0; tap < taps; tap++) {
        const int64_t y = window_input(height, outputs->y, tap / width->kernel);
        const int64_t x = window_input(width, output_x, tap % width->kernel);
        const bool is_inside = y >= 0 && y < height->input && x >= 0 && x < width->input;
        const int64_t pixel = pixel_offset(&map, outputs->batch, y * width->input + x);
        for (int64_t channel = 0; channel < outputs->inputs; channel++) {
            const float value = is_inside ? image[pixel + channel_offset(&map, channel)] : 0;
            to[channel * taps + tap] = outputs->slope != 1 && value < 0 ? value * outputs->slope : value;
        }
    }
}

void compute_directly(const struct winograd_guard *guard, const struct direct_outputs *outputs, void *const *operands,
                      float *scratch)
{
    const struct conv_maps *maps = outputs->maps;
    const int64_t dilation = outputs->width->dilation;
    const int64_t depth = outputs->inputs * outputs->height->kernel * outputs->width->kernel;
    for (int64_t i = 0; i < outputs->count; i++)
        gather_window(outputs, operands[0], outputs->x + i * dilation, scratch + i * depth);

    const int64_t pixel = outputs->y * outputs->width->output + outputs->x;
    struct gemm gemm = {
        .rows = outputs->count,
        .columns = outputs->channels,
        .depth = depth,
        .a = scratch,
        .a_row_stride = depth,
        .panels = address_of(guard->panels, outputs->channel / PANEL, packed_bytes(guard->kernel, depth, PANEL)),
        .c = (float *)operands[outputs->output] + pixel_offset(&maps->output, outputs->batch, pixel) +
             channel_offset(&maps->output, outputs->channel),
        .c_map = maps->output,
        .residual = operand_or_null(operands, outputs->epilogue->residual,
                                    pixel_offset(&maps->residual, outputs->batch, pixel) +
                                        channel_offset(&maps->residual, outputs->channel)),
        .residual_map = maps->residual,
        .bias = operand_or_null(operands, outputs->epilogue->bias, outputs->channel),
        .activation = outputs->epilogue->activation,
        .residual_is_late = outputs->epilogue->residual_is_late,
        .scratch = scratch + round_up(MOST_TILE_OUTPUTS * depth, PANEL),
    };
    gemm.c_map.pixel_stride *= dilation;
    gemm.residual_map.pixel_stride *= dilation;
    gemm_multiply(guard->kernel, &gemm);
}
