/* The weights of a depthwise convolution of bytes, and the rows that its kernel is given. */
#include "plugin_cpu/kernels/conv/depthwise.h"

/* The output rows that share the setting up of their channels. */
enum { ROWS_AT_A_TIME = 16 };

static int64_t layer_count(const struct depthwise_conv *conv)
{
    return ceil_div(window_row_count(&conv->shape), conv->byte_kernels->rows_in_lane);
}

/* The weights become [layer][tap of a row][channel], and then each channel's sum. `from` has a stride for each tap. */
static void store_channel(const struct depthwise_conv *conv, const int8_t *from, int64_t stride, uint32_t *to)
{
    const int64_t taps = conv->shape.axes[WIDTH].kernel, in_lane = conv->byte_kernels->rows_in_lane,
                  bits = 32 / in_lane;
    const int64_t lines = layer_count(conv) * taps;
    for (int64_t line = 0; line <= lines; line++)
        to[line * conv->weight_pitch] = 0;
    for (int64_t row = 0; row < window_row_count(&conv->shape); row++)
        for (int64_t tap = 0; tap < taps; tap++, from += stride) {
            const uint32_t weight = (uint32_t)(int32_t)*from;
            to[(row / in_lane * taps + tap) * conv->weight_pitch] |= (weight & ((1U << bits) - 1))
                                                                     << row % in_lane * bits;
            to[lines * conv->weight_pitch] += weight;
        }
}

/* One more panel has weights of 1. */
static void convert_panel(const void *context, const float *panel, int64_t panel_index, float *converted)
{
    const struct depthwise_conv *conv = context;
    const int64_t step = conv->shape.taps > 1 ? conv->packer->depth_step : 0;
    for (int64_t column = 0; column < PANEL; column++) {
        store_channel(conv, (const int8_t *)panel + column * conv->packer->depth_step, PANEL * step,
                      (uint32_t *)converted + panel_index * PANEL + column);
        if (panel_index == 0)
            store_channel(conv, &(int8_t){1}, 0, (uint32_t *)converted + conv->weight_pitch - PANEL + column);
    }
}

restride_status byte_depthwise_bind(restride_device *device, const restride_binder *binder,
                                    const struct candidate *candidate, const restride_node *node,
                                    struct depthwise_conv *conv)
{
    const int64_t taps = conv->shape.taps;
    conv->byte_kernels = byte_depthwise_kernels_for(device->isa);
    conv->packer = microkernel_for(device->isa, GEMM_INT8);
    conv->weight_pitch = round_up(conv->shape.groups, PANEL) + PANEL;
    const struct weight_matrix weights = {node->inputs[1], 1, conv->shape.groups, taps, taps, false, conv->packer};
    const struct weight_conversion conversion = {
        FORM_DEPTHWISE, 0, (layer_count(conv) * conv->shape.axes[WIDTH].kernel + 1) * conv->weight_pitch, convert_panel,
        conv};
    return bind_any_weights(device, binder, candidate, &weights, &conversion, 0, &conv->weights);
}

/* The scratch holds the addresses of the rows, and then the layers. */
static int64_t layers_offset(const struct conv_shape *shape)
{
    return round_up(ROWS_AT_A_TIME * window_row_count(shape) * (int64_t)sizeof(void *), CACHE_LINE_BYTES);
}

size_t byte_depthwise_scratch_bytes(const struct conv_shape *shape)
{
    const struct window_axis *width = &shape->axes[WIDTH];
    const int64_t column_bytes = 4 * CACHE_LINE_BYTES, spare_columns = 16;
    const int64_t columns =
        ceil_div(window_row_count(shape), 2) * window_span(width, min_i64(BYTE_SEGMENT, width->output));
    return (size_t)(layers_offset(shape) + (columns + spare_columns) * column_bytes);
}

static void list_rows(const struct conv_shape *shape, const struct byte_image *image, int64_t output_row,
                      const uint8_t **rows)
{
    const struct window_axis *axes = shape->axes;
    for (int64_t kz = 0; kz < axes[DEPTH].kernel; kz++)
        for (int64_t ky = 0; ky < axes[HEIGHT].kernel; ky++) {
            const int64_t z = window_input(&axes[DEPTH], output_row / axes[HEIGHT].output, kz);
            const int64_t y = window_input(&axes[HEIGHT], output_row % axes[HEIGHT].output, ky);
            const bool is_inside = z >= 0 && z < axes[DEPTH].input && y >= 0 && y < axes[HEIGHT].input;
            *rows++ = is_inside ? byte_image_row(image, z * axes[HEIGHT].input + y, axes[WIDTH].input) : NULL;
        }
}

void byte_depthwise_run(const struct depthwise_conv *conv, void *const *operands, const struct byte_image *image,
                        struct part rows, struct part channels, const struct conv_target *target, void *scratch)
{
    const struct conv_shape *shape = &conv->shape;
    const struct epilogue *epilogue = &conv->epilogue;
    const uint8_t **inputs = scratch;
    struct byte_image own = *image;
    own.data += channels.first;
    struct byte_depthwise job = {.width = &shape->axes[WIDTH],
                                 .inputs = inputs,
                                 .window_rows = window_row_count(shape),
                                 .input_stride = image->pixel_stride,
                                 .first_channel = channels.first,
                                 .channels = channels.end - channels.first,
                                 .weights = weights_in_run(&conv->weights, operands),
                                 .weight_pitch = conv->weight_pitch,
                                 .epilogue = epilogue,
                                 .operands = operands,
                                 .output_stride = target->map->pixel_stride,
                                 .residual_stride = target->residual ? target->residual_map->pixel_stride : 0};
    for (int64_t first = rows.first; first < rows.end; first += ROWS_AT_A_TIME) {
        const int64_t pixel = (first - rows.first) * job.width->output;
        job.rows = min_i64(ROWS_AT_A_TIME, rows.end - first);
        for (int64_t y = 0; y < job.rows; y++)
            list_rows(shape, &own, first + y, inputs + y * job.window_rows);
        job.output = address_of(target->data, pixel * job.output_stride + channels.first,
                                output_bytes(epilogue->requantization));
        const void *residual =
            target->residual
                ? address_of(target->residual, pixel * job.residual_stride + channels.first, residual_bytes(epilogue))
                : NULL;
        job.residual = epilogue->residual_is_late ? NULL : residual;
        conv->byte_kernels->run(&job, (char *)scratch + layers_offset(shape));
        if (type_is_byte(epilogue->requantization->output_type))
            requantization_finish(epilogue->requantization, job.output, job.output_stride, residual,
                                  job.residual_stride, job.rows * job.width->output, job.channels);
        else if (epilogue->activation.kind > ACTIVATION_CLIP)
            activate_mapped(conv->pointwise, &epilogue->activation, job.output, target->map,
                            job.rows * job.width->output, job.channels);
    }
}
