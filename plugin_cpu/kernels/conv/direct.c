#include "plugin_cpu/kernels/conv/direct.h"

#include <stdlib.h>

const struct microkernel *direct_conv_microkernel(enum isa isa, const restride_node *node,
                                                  const struct conv_shape *shape, bool rounds)
{
    return microkernel_for(isa, rounds ? GEMM_ROUNDED : gemm_type_of(node, shape->batch * conv_output_pixels(shape)));
}

bool direct_conv_needs_staging(enum isa isa, const struct conv_shape *shape, const struct prologue *prologue,
                               restride_layout input_layout)
{
    const int block = layout_block(input_layout);
    const restride_type type = prologue->input->type;
    return conv_is_padded(shape) || prologue_is_affine(prologue) ||
           (type_is_byte(type) && (input_layout == RESTRIDE_LAYOUT_PLANAR ||
                                   bytes_need_staging(microkernel_for(isa, GEMM_INT8), type, shape->inputs))) ||
           (block && shape->groups > 1 && shape->inputs % block);
}

double direct_conv_cost(const restride_device *device, enum isa isa, const struct conv_shape *shape,
                        const struct prologue *prologue, restride_layout input_layout, bool rounds)
{
    const restride_node *node = prologue_conv(prologue);
    const struct microkernel *kernel = direct_conv_microkernel(isa, node, shape, rounds);
    const int64_t depth = packed_depth(kernel, shape->inputs, shape->taps);
    double compute = (double)(shape->batch * shape->groups) *
                     tiles_cost(device, kernel, conv_output_pixels(shape), shape->outputs, depth);
    /* Every window is gathered and rounded, and again for each part of the output's channels. */
    if (rounds)
        compute += rounding_cost(device, conv_flops(shape) / 2 / (double)min_i64(shape->outputs, 256)) * 2;
    /* Each step of the depth then touches another cache line. */
    if (input_layout == RESTRIDE_LAYOUT_PLANAR && shape->inputs > 8 && conv_input_pixels(shape) > 1)
        compute *= 1.25;
    const double elements = (double)shape_count(&node->inputs[0]->shape);
    const double vectors = input_layout == RESTRIDE_LAYOUT_PLANAR
                               ? elements / isa_lanes(isa)
                               : (double)(shape->batch * conv_input_pixels(shape) *
                                          ceil_div(shape->groups * shape->inputs, isa_lanes(isa)));
    const double staging = direct_conv_needs_staging(isa, shape, prologue, input_layout)
                               ? cost_of(device, VECTOR_OPERATIONS, kernel->input_bytes * vectors)
                               : 0;
    return overlapped_cost(compute, cost_of(device, STREAMED_BYTES,
                                            (double)(shape->groups * packed_bytes(kernel, depth, shape->outputs)))) +
           staging + (prologue->bytes.length ? byte_chain_cost(device, &prologue->bytes, elements) : 0) +
           conv_traffic_cost(device, node->inputs[0], input_layout) + epilogue_cost(device, isa, node);
}

static void lay_out_source(struct direct_conv *conv, const int64_t *largest)
{
    const struct conv_shape *shape = &conv->shape;
    int64_t sizes[SPATIAL_AXES];
    for (int axis = 0; axis < SPATIAL_AXES; axis++) {
        const struct window_axis *window = &shape->axes[axis];
        sizes[axis] = conv->staging == STAGE_NOTHING
                          ? window->input
                          : window_span(window, conv->staging == STAGE_ONCE ? window->output : largest[axis]);
    }
    const int64_t pixels = sizes[DEPTH] * sizes[HEIGHT] * sizes[WIDTH];
    const int64_t channels = shape->groups * shape->inputs;
    conv->source_map = conv->input_map;
    if (conv->staging != STAGE_NOTHING) {
        const bool has_bytes = conv->gemm->input_bytes == 1, is_planar = map_is_planar(&conv->input_map) && !has_bytes;
        const int64_t pitch = has_bytes ? round_up(channels, conv->gemm->depth_step) : scratch_pitch(channels);
        conv->source_map = is_planar ? (struct channel_map){.block_stride = scratch_pitch(pixels), .pixel_stride = 1}
                                     : row_major_map(pitch);
        /* The last group of bytes may reach past the last pixel. */
        const int64_t elements = is_planar ? channels * scratch_pitch(pixels) : pixels * pitch;
        conv->staged_bytes =
            round_up((elements + conv->gemm->depth_step - 1) * conv->gemm->input_bytes, CACHE_LINE_BYTES);
        conv->source_map.batch_stride = conv->staged_bytes / conv->gemm->input_bytes;
    }
    conv->source_strides[WIDTH] = conv->source_map.pixel_stride;
    conv->source_strides[HEIGHT] = sizes[WIDTH] * conv->source_strides[WIDTH];
    conv->source_strides[DEPTH] = sizes[HEIGHT] * conv->source_strides[HEIGHT];
}

static restride_status make_depth_offsets(const restride_binder *binder, const struct prologue *prologue,
                                          struct direct_conv *conv)
{
    const struct conv_shape *shape = &conv->shape;
    const struct channel_map *map = &conv->source_map;
    if (shape->taps == 1 && !prologue->channels && map_is_contiguous(map))
        return RESTRIDE_OK;
    const int64_t tap_depth = round_up(shape->inputs, conv->gemm->depth_step);
    TRY_BIND_NEW(conv->depth_offsets, binder, shape->taps * tap_depth);
    int32_t *offsets = conv->depth_offsets;
    if (prologue->channels)
        TRY(prologue_read_channels(prologue, binder, offsets));
    /* Backwards, since the first tap's entries are the list of channels until they are overwritten. */
    for (int64_t tap = shape->taps - 1; tap >= 0; tap--) {
        int64_t tap_offset = 0;
        for (int64_t axis = WIDTH, rest = tap; axis >= DEPTH; rest /= shape->axes[axis--].kernel)
            tap_offset += rest % shape->axes[axis].kernel * shape->axes[axis].dilation * conv->source_strides[axis];
        for (int64_t channel = 0; channel < shape->inputs; channel++) {
            const int64_t offset = tap_offset + channel_offset(map, prologue->channels ? offsets[channel] : channel);
            if (offset != (int32_t)offset)
                return UNSUPPORTED("the image is too large for 32-bit offsets");
            offsets[tap * tap_depth + channel] = (int32_t)offset;
        }
    }
    return RESTRIDE_OK;
}

/* The offer saw to it that a dense image fits, but a view of a larger tensor may not. */
static bool input_outruns_offsets(const struct direct_conv *conv)
{
    const int64_t last_channel = channel_offset(&conv->input_map, conv->shape.inputs - 1);
    return llabs(last_channel) + llabs(conv_input_pixels(&conv->shape) * conv->input_map.pixel_stride) > INT32_MAX;
}

static int bind_side(const restride_value *side, int64_t channels, int *next, int64_t *batch_stride)
{
    if (!side)
        return NO_OPERAND;
    *batch_stride = shape_count(&side->shape) > channels ? channels : 0;
    return (*next)++;
}

restride_status direct_conv_bind(restride_device *device, const restride_binder *binder,
                                 const struct candidate *candidate, const restride_desc *operands,
                                 const struct prologue *prologue, const int64_t *largest, struct direct_conv *conv)
{
    const restride_layout input_layout = candidate->operands[0].layout;
    const int64_t channels = conv->shape.groups * conv->shape.inputs;
    conv->gemm = direct_conv_microkernel(isa_for_block(device->isa, layout_block(candidate->layout)),
                                         prologue_conv(prologue), &conv->shape, conv->rounds);
    conv->staging_kernels = staging_kernels_for(isa_for_block(device->isa, layout_block(input_layout)));
    conv->input_map = map_in_layout(&operands[0], input_layout);
    if (conv->staging == STAGE_NOTHING && !prologue->channels && input_outruns_offsets(conv))
        conv->staging = STAGE_EACH_BOX;
    conv->next_operand = 1;
    conv->scale = bind_side(prologue->scale, channels, &conv->next_operand, &conv->scale_batch_stride);
    conv->shift = bind_side(prologue->shift, channels, &conv->next_operand, &conv->shift_batch_stride);
    conv->affine = (struct channel_affine){.low = prologue->low, .high = prologue->high};
    conv->has_affine = prologue_is_affine(prologue);
    conv->epilogue = epilogue_bind(prologue_conv(prologue), &conv->next_operand);
    if (prologue->bytes.length)
        TRY(byte_program_bind(device, binder, &prologue->bytes, &conv->byte_prologue));
    TRY(requantization_bind(device, binder, candidate, prologue_conv(prologue), conv->shape.inputs, &conv->epilogue));
    TRY(late_residual_bind(candidate, &conv->epilogue));
    conv->box_pixels = largest[DEPTH] * largest[HEIGHT] * largest[WIDTH];
    lay_out_source(conv, largest);
    TRY(make_depth_offsets(binder, prologue, conv));
    struct weight_matrix weights = conv_weights(prologue_conv(prologue), &conv->shape);
    weights.kernel = conv->gemm;
    const int64_t taken_bytes = conv->staging == STAGE_ONCE ? conv->shape.batch * conv->staged_bytes : 0;
    return bind_any_weights(device, binder, candidate, &weights, NULL, taken_bytes, &conv->weights);
}

/* The scratch holds the offsets of the rows, the GEMM's own, the staged input and the staged output, in that order. */
static int64_t gemm_scratch_offset(const struct direct_conv *conv)
{
    return round_up(conv->box_pixels * (int64_t)sizeof(int64_t), CACHE_LINE_BYTES);
}

static int64_t staged_input_offset(const struct direct_conv *conv)
{
    return gemm_scratch_offset(conv) + gemm_scratch_bytes(conv->gemm, conv->shape.inputs * conv->shape.taps);
}

static int64_t staged_output_offset(const struct direct_conv *conv)
{
    return staged_input_offset(conv) + (conv->staging == STAGE_EACH_BOX ? conv->staged_bytes : 0);
}

size_t direct_conv_scratch_bytes(const struct direct_conv *conv, int64_t columns)
{
    const int64_t output_floats = conv->stages_output ? round_up(conv->box_pixels, PANEL) * scratch_pitch(columns) : 0;
    return (size_t)staged_output_offset(conv) + (size_t)output_floats * sizeof(float);
}

/* `position` counts from the start of the padding. */
static void stage_row(const struct direct_conv *conv, void *const *operands, int64_t batch, const int64_t *position,
                      int64_t width, void *to)
{
    const struct window_axis *axes = conv->shape.axes;
    const int64_t z = position[DEPTH] - axes[DEPTH].pad_begin;
    const int64_t y = position[HEIGHT] - axes[HEIGHT].pad_begin;
    const int64_t x = position[WIDTH] - axes[WIDTH].pad_begin;
    struct channel_affine affine = conv->affine;
    affine.scale = operand_or_null(operands, conv->scale, batch * conv->scale_batch_stride);
    affine.shift = operand_or_null(operands, conv->shift, batch * conv->shift_batch_stride);
    struct staged_row row = {
        .from = operands[0],
        .from_map = &conv->input_map,
        .to = to,
        .to_map = &conv->source_map,
        .channels = conv->shape.groups * conv->shape.inputs,
        .affine = conv->has_affine ? &affine : NULL,
    };
    if (z >= 0 && z < axes[DEPTH].input && y >= 0 && y < axes[HEIGHT].input) {
        row.zeros_before = clamp_i64(-x, 0, width);
        row.pixels = clamp_i64(axes[WIDTH].input - max_i64(x, 0), 0, width - row.zeros_before);
    }
    if (row.pixels)
        row.from = address_of(
            row.from,
            pixel_offset(&conv->input_map, batch, (z * axes[HEIGHT].input + y) * axes[WIDTH].input + max_i64(x, 0)),
            conv->gemm->input_bytes);
    row.zeros_after = width - row.zeros_before - row.pixels;
    if (conv->epilogue.requantization)
        conv->staging_kernels->stage_bytes(&row, quant_params_from(&conv->epilogue.requantization->input, operands),
                                           conv->byte_prologue);
    else
        conv->staging_kernels->stage_row(&row);
}

void direct_conv_stage_rows(const struct direct_conv *conv, void *const *operands, int64_t batch, struct part rows,
                            struct part columns)
{
    const struct window_axis *axes = conv->shape.axes;
    const int64_t height = window_span(&axes[HEIGHT], axes[HEIGHT].output);
    void *image = address_of(operands[conv->shared_scratch], batch, conv->staged_bytes);
    for (int64_t row = rows.first; row < rows.end; row++)
        stage_row(conv, operands, batch, (const int64_t[]){row / height, row % height, columns.first},
                  columns.end - columns.first,
                  address_of(image, row * conv->source_strides[HEIGHT] + columns.first * conv->source_strides[WIDTH],
                             conv->gemm->input_bytes));
}

/* Whether any of so many outputs reads this position, which strides and dilations may skip. */
static bool is_read(const struct window_axis *axis, int64_t outputs, int64_t position)
{
    for (int64_t tap = 0; tap < axis->kernel && position >= 0; tap++, position -= axis->dilation)
        if (position % axis->stride == 0 && position / axis->stride < outputs)
            return true;
    return false;
}

static void stage_box(const struct direct_conv *conv, void *const *operands, const struct pixel_box *box, void *to)
{
    const struct window_axis *axes = conv->shape.axes;
    for (int64_t z = 0; z < window_span(&axes[DEPTH], box->count[DEPTH]); z++)
        for (int64_t y = 0; y < window_span(&axes[HEIGHT], box->count[HEIGHT]); y++) {
            const int64_t position[] = {box->first[DEPTH] * axes[DEPTH].stride + z,
                                        box->first[HEIGHT] * axes[HEIGHT].stride + y,
                                        box->first[WIDTH] * axes[WIDTH].stride};
            if (is_read(&axes[DEPTH], box->count[DEPTH], z) && is_read(&axes[HEIGHT], box->count[HEIGHT], y))
                stage_row(conv, operands, box->batch, position, window_span(&axes[WIDTH], box->count[WIDTH]),
                          address_of(to, z * conv->source_strides[DEPTH] + y * conv->source_strides[HEIGHT],
                                     conv->gemm->input_bytes));
        }
}

/* The first tap of the box's first pixel. */
static const void *source_of(const struct direct_conv *conv, void *const *operands, const struct pixel_box *box,
                             void *staged)
{
    if (conv->staging == STAGE_EACH_BOX) {
        stage_box(conv, operands, box, staged);
        return staged;
    }
    int64_t offset = box->batch * conv->source_map.batch_stride;
    for (int axis = 0; axis < SPATIAL_AXES; axis++)
        offset += box->first[axis] * conv->shape.axes[axis].stride * conv->source_strides[axis];
    return address_of(operands[conv->staging == STAGE_ONCE ? conv->shared_scratch : 0], offset,
                      conv->gemm->input_bytes);
}

static void set_rows(const struct direct_conv *conv, const struct pixel_box *box, int64_t *offsets, struct gemm *gemm)
{
    const int64_t row_step = conv->shape.axes[HEIGHT].stride * conv->source_strides[HEIGHT];
    gemm->rows = box->count[HEIGHT] * box->count[WIDTH];
    gemm->a_row_stride = conv->shape.axes[WIDTH].stride * conv->source_strides[WIDTH];
    if (box->count[HEIGHT] == 1 || row_step == box->count[WIDTH] * gemm->a_row_stride)
        return;
    gemm->row_offsets = offsets;
    for (int64_t y = 0; y < box->count[HEIGHT]; y++)
        for (int64_t x = 0; x < box->count[WIDTH]; x++)
            *offsets++ = y * row_step + x * gemm->a_row_stride;
}

static void multiply_into(const struct direct_conv *conv, struct gemm *gemm, int64_t channel,
                          const struct conv_target *target, float *staged)
{
    if (conv->stages_output) {
        gemm->c = staged;
        gemm->c_map = row_major_map(scratch_pitch(gemm->columns));
        gemm_multiply(conv->gemm, gemm);
        conv->staging_kernels->unstage_block(&(struct staged_block){.from = staged,
                                                                    .pitch = gemm->c_map.pixel_stride,
                                                                    .pixels = gemm->rows,
                                                                    .channels = gemm->columns,
                                                                    .to = target->data,
                                                                    .to_map = target->map,
                                                                    .residual = target->residual,
                                                                    .residual_map = target->residual_map,
                                                                    .first_channel = channel,
                                                                    .activation = &conv->epilogue.activation});
        return;
    }
    gemm->c = address_of(target->data, channel_offset(target->map, channel), output_bytes(gemm->requantization));
    gemm->c_map = *target->map;
    if (target->residual) {
        gemm->residual = address_of(target->residual, channel_offset(target->residual_map, channel),
                                    residual_bytes(&conv->epilogue));
        gemm->residual_map = *target->residual_map;
    }
    gemm->activation = conv->epilogue.activation;
    gemm_multiply(conv->gemm, gemm);
}

void direct_conv_run(const struct direct_conv *conv, void *const *operands, const struct pixel_box *box,
                     int64_t first_channel, int64_t end_channel, const struct conv_target *target, void *scratch)
{
    const struct conv_shape *shape = &conv->shape;
    const struct microkernel *kernel = conv->gemm;
    const void *source = source_of(conv, operands, box, (char *)scratch + staged_input_offset(conv));
    struct gemm gemm = {.depth = packed_depth(kernel, shape->inputs, shape->taps),
                        .depth_offsets = conv->depth_offsets,
                        .is_thin = conv_output_pixels(shape) <= MOST_THIN_ROWS,
                        .scratch = (char *)scratch + gemm_scratch_offset(conv)};
    set_rows(conv, box, scratch, &gemm);
    const int64_t panel_bytes = packed_bytes(kernel, gemm.depth, PANEL), group_panels = ceil_div(shape->outputs, PANEL);
    const void *panels = weights_in_run(&conv->weights, operands);
    float *staged_output = address_of(scratch, staged_output_offset(conv), 1);
    for (int64_t channel = first_channel; channel < end_channel; channel += gemm.columns) {
        const int64_t group = channel / shape->outputs;
        gemm.columns = min_i64(shape->outputs, end_channel - channel);
        gemm.a = address_of(source, channel_offset(&conv->source_map, group * shape->inputs), kernel->input_bytes);
        gemm.panels = address_of(panels, group * group_panels + channel % shape->outputs / PANEL, panel_bytes);
        gemm.next_panels = panels_after(kernel, &gemm, panels, shape->groups * group_panels * panel_bytes);
        gemm_start_at_column(&gemm, &conv->epilogue, operands, channel);
        multiply_into(conv, &gemm, channel, target, staged_output);
    }
}
