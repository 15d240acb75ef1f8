/* A direct convolution as a step of its own: its offers, and its cut into work items. */
#include "plugin_cpu/kernels/conv/direct.h"

#include "plugin_cpu/kernels/gemm/partition.h"

/* Rows at least this wide are cut into segments. */
enum { WIDE_ROW = 256 };

struct direct_step {
    struct direct_conv conv;
    struct partition partition;
    bool cuts_rows; /* the partition's row units are then tiles of one row, and else whole rows */
    int64_t channels_per_unit;
    struct conv_maps maps;
    int output;
    struct parts staged_rows, staged_columns; /* of each image, for STAGE_ONCE */
};

static restride_status run_block(const void *state, void *const *operands, size_t item, void *scratch)
{
    const struct direct_step *step = state;
    const struct direct_conv *conv = &step->conv;
    const struct window_axis *axes = conv->shape.axes;
    const struct block block = partition_block(&step->partition, item);
    struct pixel_box box = {.first = {0, block.first_row, 0},
                            .count = {1, block.end_row - block.first_row, axes[WIDTH].output}};
    int64_t slice = block.batch;
    if (step->cuts_rows) {
        box.first[HEIGHT] = slice % axes[HEIGHT].output;
        box.count[HEIGHT] = 1;
        box.first[WIDTH] = block.first_row * conv->gemm->tile_rows;
        box.count[WIDTH] = min_i64(block.end_row * conv->gemm->tile_rows, axes[WIDTH].output) - box.first[WIDTH];
        slice /= axes[HEIGHT].output;
    }
    box.first[DEPTH] = slice % axes[DEPTH].output;
    box.batch = slice / axes[DEPTH].output;

    const int64_t pixel =
        (box.first[DEPTH] * axes[HEIGHT].output + box.first[HEIGHT]) * axes[WIDTH].output + box.first[WIDTH];
    const struct conv_target target = {
        address_of(operands[step->output], pixel_offset(&step->maps.output, box.batch, pixel),
                   output_bytes(conv->epilogue.requantization)),
        &step->maps.output,
        residual_or_null(&conv->epilogue, operands, pixel_offset(&step->maps.residual, box.batch, pixel)),
        &step->maps.residual};
    direct_conv_run(conv, operands, &box, block.first_column * step->channels_per_unit,
                    min_i64(block.end_column * step->channels_per_unit, conv->shape.groups * conv->shape.outputs),
                    &target, scratch);
    return RESTRIDE_OK;
}

static restride_status stage_some_rows(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)scratch;
    const struct direct_step *step = state;
    const struct part columns = parts_take(&step->staged_columns, &item);
    const struct part rows = parts_take(&step->staged_rows, &item);
    direct_conv_stage_rows(&step->conv, operands, (int64_t)item, rows, columns);
    return RESTRIDE_OK;
}

static void cut_into_boxes(const restride_device *device, const struct microkernel *kernel, double cost,
                           struct direct_step *step, int64_t *largest)
{
    const struct conv_shape *shape = &step->conv.shape;
    const struct window_axis *axes = shape->axes;
    step->cuts_rows = axes[HEIGHT].output == 1 || axes[WIDTH].output >= WIDE_ROW;
    step->channels_per_unit =
        shape->groups > 1
            ? shape->outputs
            : unit_of_columns(device, kernel->tile_columns, shape->batch * conv_output_pixels(shape), shape->outputs);
    if (shape->groups > 1)
        step->channels_per_unit *= PANEL % shape->outputs ? 1 : PANEL / shape->outputs;
    const struct gemm_size size = {
        .batches = shape->batch * axes[DEPTH].output * (step->cuts_rows ? axes[HEIGHT].output : 1),
        .row_units = step->cuts_rows ? ceil_div(axes[WIDTH].output, kernel->tile_rows) : axes[HEIGHT].output,
        .rows_per_unit = step->cuts_rows ? kernel->tile_rows : axes[WIDTH].output,
        .column_units = ceil_div(shape->groups * shape->outputs, step->channels_per_unit),
        .columns_per_unit = step->channels_per_unit,
        .a_floats_per_row = ceil_div(shape->groups * shape->inputs * kernel->input_bytes, 4) *
                            min_i64(shape->taps, axes[HEIGHT].stride * axes[WIDTH].stride),
        .depth = ceil_div(shape->inputs * shape->taps * kernel->input_bytes, 4),
        .cost = cost,
    };
    step->partition = partition_gemm(device, &size);
    const int64_t units = largest_part(&step->partition.rows);
    largest[DEPTH] = 1;
    largest[HEIGHT] = step->cuts_rows ? 1 : units;
    largest[WIDTH] = step->cuts_rows ? min_i64(units * kernel->tile_rows, axes[WIDTH].output) : axes[WIDTH].output;
}

/* Boxes overlap by their halos, and those of one place but other channels coincide. Staging once avoids that, at the
 * price of a trip through memory and one more barrier. */
static enum staging choose_staging(const restride_device *device, const struct direct_step *step,
                                   const int64_t *largest, int64_t element_bytes)
{
    const struct conv_shape *shape = &step->conv.shape;
    double by_box = (double)partition_items(&step->partition);
    double once = (double)shape->batch;
    for (int axis = 0; axis < SPATIAL_AXES; axis++) {
        by_box *= (double)window_span(&shape->axes[axis], largest[axis]);
        once *= (double)window_span(&shape->axes[axis], shape->axes[axis].output);
    }
    const bool stays_in_cache =
        once * (double)(shape->groups * shape->inputs * element_bytes) < (double)device->machine.l2_bytes;
    return by_box > once * (stays_in_cache ? 2.5 : 4) ? STAGE_ONCE : STAGE_EACH_BOX;
}

static restride_status add_staging_task(const restride_device *device, const restride_binder *binder,
                                        struct direct_step *step)
{
    const struct conv_shape *shape = &step->conv.shape;
    const size_t bytes = (size_t)(shape->batch * step->conv.staged_bytes);
    const double cost = 2 * traffic_cost(device, (double)bytes);
    const int64_t rows = window_span(&shape->axes[DEPTH], shape->axes[DEPTH].output) *
                         window_span(&shape->axes[HEIGHT], shape->axes[HEIGHT].output);
    const int64_t wanted = items_for_threads(device, cost),
                  columns = window_span(&shape->axes[WIDTH], shape->axes[WIDTH].output);
    step->staged_rows = parts_of(rows, 1, wanted);
    /* The image of a 1x1 convolution is one row. */
    step->staged_columns = parts_of(columns, map_is_planar(&step->conv.input_map) ? PANEL : 1, ceil_div(wanted, rows));
    const int64_t items = shape->batch * step->staged_rows.count * step->staged_columns.count;
    binder->reserve_shared_scratch(binder->host, bytes);
    return binder->add_task(binder->host, &(restride_task){stage_some_rows, step, (size_t)items, 0, cost});
}

static bool stages_output(const struct conv_shape *shape, restride_layout layout)
{
    const int block = layout_block(layout);
    return layout == RESTRIDE_LAYOUT_PLANAR || (block && shape->groups > 1 && shape->outputs % block);
}

static bool suits(const struct conv_shape *shape, const struct prologue *prologue, restride_layout input_layout)
{
    if (prologue->channels)
        return shape->groups == 1 && !conv_is_padded(shape);
    if (type_is_byte(prologue->input->type) && input_layout == RESTRIDE_LAYOUT_PLANAR)
        return prologue->length == 0 && shape->groups * shape->inputs <= MOST_BYTE_PLANES;
    return prologue->length == 0 || input_layout != RESTRIDE_LAYOUT_PLANAR;
}

static restride_status bind_direct(restride_device *device, const struct candidate *candidate,
                                   const restride_desc *operands, const restride_binder *binder)
{
    struct direct_step *step;
    struct prologue prologue;
    TRY_BIND_NEW(step, binder, 1);
    struct direct_conv *conv = &step->conv;
    const restride_layout input_layout = candidate->operands[0].layout;
    if (!prologue_match(candidate->nodes[0], &prologue) || prologue.input != candidate->operands[0].value ||
        !typed_conv_shape_of(prologue_conv(&prologue), &conv->shape) || !suits(&conv->shape, &prologue, input_layout))
        return UNSUPPORTED("the direct convolution does not suit these shapes");
    if (conv_is_pointwise(&conv->shape))
        conv_flatten_pixels(&conv->shape);

    int64_t largest[SPATIAL_AXES];
    const enum isa isa = isa_for_block(device->isa, layout_block(candidate->layout));
    conv->rounds = candidate->variant;
    cut_into_boxes(device, direct_conv_microkernel(isa, prologue_conv(&prologue), &conv->shape, conv->rounds),
                   candidate->cost, step, largest);
    conv->staging = direct_conv_needs_staging(isa, &conv->shape, &prologue, input_layout)
                        ? choose_staging(device, step, largest, (int64_t)type_bytes(operands[0].type))
                        : STAGE_NOTHING;
    conv->stages_output = stages_output(&conv->shape, candidate->layout);
    step->output = (int)candidate->input_count;
    conv->shared_scratch = step->output + 1;
    TRY(direct_conv_bind(device, binder, candidate, operands, &prologue, largest, conv));
    step->maps = conv_maps_of(candidate, operands, &conv->epilogue);

    if (conv->staging == STAGE_ONCE)
        TRY(add_staging_task(device, binder, step));
    const int64_t columns =
        min_i64(conv->shape.outputs, largest_part(&step->partition.columns) * step->channels_per_unit);
    return binder->add_task(binder->host, &(restride_task){run_block, step, partition_items(&step->partition),
                                                           direct_conv_scratch_bytes(conv, columns), candidate->cost});
}

static const struct kernel direct_kernel = {"conv_direct", bind_direct};
static const struct kernel pointwise_kernel = {"conv_1x1", bind_direct};
static const struct kernel integer_kernel = {"integer_conv", bind_direct};

static const struct kernel rounding_kernels[] = {{"conv_1x1_bf16", bind_direct}, {"conv_direct_bf16", bind_direct}};

/* The variant says whether it rounds. */
static restride_status offer_in_precision(restride_device *device, const struct conv_shape *shape,
                                          const struct prologue *prologue, restride_layout input_layout,
                                          restride_layout layout, bool rounds, const struct offers *offers)
{
    const restride_node *node = prologue_conv(prologue);
    const enum isa isa = isa_for_block(device->isa, layout_block(layout));
    const struct kernel *kernel = rounds                  ? &rounding_kernels[shape->taps > 1]
                                  : is_integer_conv(node) ? &integer_kernel
                                  : shape->taps == 1      ? &pointwise_kernel
                                                          : &direct_kernel;
    struct candidate candidate = prologue_candidate(kernel, prologue, input_layout, layout);
    candidate.variant = rounds;
    epilogue_offer(&candidate, node, layout, RESTRIDE_CHANNEL_GAPS);
    candidate_writes(&candidate, node->outputs[0], layout, RESTRIDE_CHANNEL_GAPS);
    candidate.flops = conv_flops(shape);
    if (rounds || is_integer_conv(node))
        candidate.peak_cost =
            peak_cost(device, microkernel_for(isa, rounds ? GEMM_ROUNDED : GEMM_INT8), candidate.flops);
    candidate.cost =
        direct_conv_cost(device, isa, shape, prologue, input_layout, rounds) + conv_result_cost(device, node, layout);
    if (stages_output(shape, layout))
        candidate.cost +=
            cost_of(device, VECTOR_OPERATIONS,
                    10 * (double)(shape->batch * shape->groups * round_up(conv_output_pixels(shape), isa_lanes(isa)) *
                                  ceil_div(shape->outputs, isa_lanes(isa))));
    offer_computed_weights(device, &candidate);
    return stages_output(shape, layout) ? offers->add(offers->host, &candidate)
                                        : offer_with_late_residual(device, &candidate, offers);
}

/* Rounding reads whole vectors of channels, and a tap must have whole steps of the depth. */
static bool suits_rounding(enum isa isa, const struct conv_shape *shape, const struct prologue *prologue,
                           restride_layout input_layout)
{
    return may_round(isa, prologue_conv(prologue)) && input_layout != RESTRIDE_LAYOUT_PLANAR && !prologue->channels &&
           isa_for_block(isa, layout_block(input_layout)) == isa &&
           (shape->taps == 1 || shape->inputs % microkernel_for(isa, GEMM_ROUNDED)->depth_step == 0);
}

static restride_status offer_in(restride_device *device, const struct conv_shape *shape,
                                const struct prologue *prologue, restride_layout input_layout, restride_layout layout,
                                const struct offers *offers)
{
    if (!suits(shape, prologue, input_layout))
        return RESTRIDE_OK;
    if (suits_rounding(isa_for_block(device->isa, layout_block(layout)), shape, prologue, input_layout))
        TRY(offer_in_precision(device, shape, prologue, input_layout, layout, true, offers));
    return offer_in_precision(device, shape, prologue, input_layout, layout, false, offers);
}

restride_status offer_direct_conv(restride_device *device, const restride_node *node, const struct offers *offers)
{
    TRY(offer_narrow_conv(device, node, offers));
    struct prologue prologue;
    struct conv_shape shape;
    if (!prologue_match(node, &prologue) || !typed_conv_shape_of(prologue_conv(&prologue), &shape) ||
        conv_is_depthwise(&shape))
        return RESTRIDE_OK;
    if (is_integer_conv(prologue_conv(&prologue))) {
        TRY(offer_in(device, &shape, &prologue, RESTRIDE_LAYOUT_PLANAR, RESTRIDE_LAYOUT_CHANNELS_LAST, offers));
        return offer_in(device, &shape, &prologue, RESTRIDE_LAYOUT_CHANNELS_LAST, RESTRIDE_LAYOUT_CHANNELS_LAST,
                        offers);
    }
    /* The GEMM reads any layout and can write another, which spares the Reorders at a network's ends. */
    for (restride_layout layout = FIRST_LAYOUT; layout <= LAST_LAYOUT; layout++) {
        TRY(offer_in(device, &shape, &prologue, layout, layout, offers));
        if (layout == RESTRIDE_LAYOUT_PLANAR || prologue.length)
            continue;
        TRY(offer_in(device, &shape, &prologue, RESTRIDE_LAYOUT_PLANAR, layout, offers));
        TRY(offer_in(device, &shape, &prologue, layout, RESTRIDE_LAYOUT_PLANAR, offers));
    }
    return RESTRIDE_OK;
}
