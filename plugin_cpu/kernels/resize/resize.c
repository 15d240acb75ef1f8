#include "plugin_cpu/kernels/resize/resize.h"

#include "ir/tensor/element.h"

#define ROW_FLOATS 1024

/* A chain begins with Resizes, of which all but the last take the nearest input. Pointwise nodes may follow. */
struct resize_chain {
    const struct candidate *candidate;
    size_t resizes;
    const restride_shape *input, *output;
    struct resize_axis last[RESTRIDE_MAX_RANK];
    /* Whether only spatial axes change. If not, the data is taken as dense and planar. */
    bool is_spatial;
    int first_axis, last_axis; /* at most three, which hold all that change */
};

static bool is_nearest(const restride_node *node)
{
    return attr_int(node->attrs, "mode") == RESIZE_NEAREST;
}

static bool is_plain_resize(const restride_node *node)
{
    if (!node_is(node, RESTRIDE_OP_RESIZE) ||
        attr_int(node->attrs, "coordinate_transformation_mode") == RESIZE_TF_CROP_AND_RESIZE)
        return false;
    const restride_type type = node->inputs[0]->type;
    if (is_nearest(node))
        return type_bytes(type) == 4 || type_bytes(type) == 8;
    return type == RESTRIDE_FLOAT32 && !attr_int(node->attrs, "antialias");
}

/* Widens the range of axes by those that the node changes. False if the node's sizes do not suit the tables. */
static bool add_changed_axes(struct resize_chain *chain, const restride_node *node)
{
    if (!resize_axes_of_node(node, chain->last))
        return false;
    for (int axis = 0; axis < chain->input->rank; axis++) {
        if (max_i64(chain->last[axis].input, chain->last[axis].output) > INT32_MAX / 2)
            return false;
        if (!resize_axis_is_identity(&chain->last[axis])) {
            chain->first_axis = (int)min_i64(chain->first_axis, axis);
            chain->last_axis = (int)max_i64(chain->last_axis, axis);
        }
    }
    return true;
}

static bool read_chain(const struct candidate *candidate, struct resize_chain *chain)
{
    const restride_shape *input = &candidate->nodes[0]->inputs[0]->shape;
    *chain = (struct resize_chain){.candidate = candidate,
                                   .input = input,
                                   .output = &candidate_last_node(candidate)->outputs[0]->shape,
                                   .first_axis = input->rank - 1};
    for (; chain->resizes < candidate->node_count && node_is(candidate->nodes[chain->resizes], RESTRIDE_OP_RESIZE);
         chain->resizes++)
        if (!add_changed_axes(chain, candidate->nodes[chain->resizes]))
            return false;
    chain->is_spatial = input->rank <= 5 && chain->first_axis >= 2;
    if (chain->is_spatial) {
        chain->first_axis = 2;
        chain->last_axis = input->rank - 1;
    }
    chain->last_axis = (int)max_i64(chain->first_axis, chain->last_axis);
    return input->rank > 0 && chain->last_axis - chain->first_axis < 3;
}

/* The last Resize's depth, height or width, counted back from the width. */
static struct resize_axis axis_before_last(const struct resize_chain *chain, int back)
{
    const struct resize_axis single = {.input = 1, .output = 1, .numerator = 1, .denominator = 1, .roi_end = 1};
    return chain->last_axis - back >= chain->first_axis ? chain->last[chain->last_axis - back] : single;
}

static int64_t floats_per_element(const struct resize_chain *chain)
{
    return (int64_t)(type_bytes(chain->candidate->nodes[0]->inputs[0]->type) / sizeof(float));
}

/* Sets `planes`, `channels` and `pixel_floats`. */
static void group_channels(const struct resize_chain *chain, struct resize *resize)
{
    const restride_layout layout = chain->candidate->layout;
    if (layout == RESTRIDE_LAYOUT_PLANAR) {
        resize->planes = chain->is_spatial ? chain->input->dims[1] : 1;
        resize->pixel_floats =
            shape_product(chain->input, chain->last_axis + 1, chain->input->rank) * floats_per_element(chain);
        resize->channels = resize->planes * resize->pixel_floats;
        return;
    }
    resize->channels = chain->input->dims[1];
    resize->pixel_floats = layout_block(layout) ? layout_block(layout) : resize->channels;
    resize->planes = ceil_div(resize->channels, resize->pixel_floats);
}

static int64_t image_count(const struct resize_chain *chain)
{
    return shape_product(chain->input, 0, chain->is_spatial ? 1 : chain->first_axis);
}

static bool has_lanes_along_width(const struct resize_chain *chain, const struct resize *resize)
{
    return chain->candidate->layout == RESTRIDE_LAYOUT_PLANAR && resize->pixel_floats == 1;
}

static enum isa isa_of(const restride_device *device, const struct resize_chain *chain)
{
    return isa_for_block(device->isa, layout_block(chain->candidate->layout));
}

static double chain_cost(const restride_device *device, const struct resize_chain *chain)
{
    const restride_node *node = chain->candidate->nodes[chain->resizes - 1];
    const struct resize_axis depth = axis_before_last(chain, 2), height = axis_before_last(chain, 1);
    const struct resize_axis width = axis_before_last(chain, 0);
    const double depth_taps = resize_tap_count(node, &depth), height_taps = resize_tap_count(node, &height);
    const int lanes = isa_lanes(isa_of(device, chain));
    struct resize resize;
    group_channels(chain, &resize);

    double vectors = (double)width.output * (double)ceil_div(resize.pixel_floats, lanes);
    double interpolation = vectors * (1.5 * resize_tap_count(node, &width) + 1) + (double)width.output * 5;
    if (has_lanes_along_width(chain, &resize)) {
        const int64_t inputs = chain->input->dims[chain->last_axis];
        const double per_tap = inputs <= width.output ? 4 : inputs <= 2 * width.output ? 8 : 2.0 * lanes;
        vectors = (double)ceil_div(width.output, lanes);
        interpolation = vectors * per_tap * resize_tap_count(node, &width);
    }
    const int64_t input_rows = chain->last_axis > chain->first_axis ? chain->input->dims[chain->last_axis - 1] : 1;
    const double rows_read = depth_taps * (double)min_i64(input_rows, height.output * (int64_t)height_taps);
    const double layer = 150 + rows_read * (interpolation + 30) +
                         (double)height.output * (vectors * (depth_taps * height_taps + 1.5) + 50);
    const double layers = (double)image_count(chain) * (double)resize.planes * (double)depth.output;
    const double outputs = (double)shape_count(chain->output);
    const double floats = ((double)shape_count(chain->input) + outputs) * (double)floats_per_element(chain);
    return cost_of(device, VECTOR_OPERATIONS, layers * layer) + traffic_cost(device, floats * sizeof(float)) +
           pointwise_cost(device, device->isa, chain->candidate, chain->resizes, chain->candidate->node_count, outputs);
}

static restride_status bind_axis(const struct resize_chain *chain, int back, const restride_binder *binder,
                                 struct resize_taps *taps)
{
    const struct resize_axis axis = axis_before_last(chain, back);
    TRY(resize_taps_bind(chain->candidate->nodes[chain->resizes - 1], &axis, binder, taps));
    if (chain->last_axis - back < chain->first_axis)
        return RESTRIDE_OK;
    for (size_t i = chain->resizes - 1; i-- > 0;) {
        struct resize_axis earlier[RESTRIDE_MAX_RANK];
        if (resize_axes_of_node(chain->candidate->nodes[i], earlier))
            resize_taps_read_through(taps, &earlier[chain->last_axis - back]);
    }
    return RESTRIDE_OK;
}

static struct resize_strides strides_of(const struct resize_chain *chain, const restride_desc *desc)
{
    const int64_t unit = floats_per_element(chain);
    const int rank = desc->shape.rank;
    if (!chain->is_spatial)
        return (struct resize_strides){.image = shape_product(&desc->shape, chain->first_axis, rank) * unit,
                                       .pixel = shape_product(&desc->shape, chain->last_axis + 1, rank) * unit};
    return (struct resize_strides){desc->strides[0] * unit, desc->strides[1] * unit, desc->strides[rank - 1] * unit};
}

static restride_status bind_tables(const struct resize_chain *chain, int lanes, const restride_binder *binder,
                                   struct resize *resize)
{
    TRY(bind_axis(chain, 2, binder, &resize->depth));
    TRY(bind_axis(chain, 1, binder, &resize->height));
    TRY(bind_axis(chain, 0, binder, &resize->width));
    uint8_t *slots;
    TRY_BIND_NEW(slots, binder, resize->height.outputs * resize->height.count);
    resize_taps_assign_slots(&resize->height, slots);
    resize->row_slots = slots;
    if (has_lanes_along_width(chain, resize))
        TRY(lane_taps_bind(&resize->width, lanes, binder, &resize->lanes));
    return RESTRIDE_OK;
}

static restride_status bind_resize(restride_device *device, const struct candidate *candidate,
                                   const restride_desc *operands, const restride_binder *binder)
{
    struct resize_chain chain;
    const bool offered_as_spatial = candidate->operands[0].spacing == RESTRIDE_CHANNEL_GAPS;
    if (!read_chain(candidate, &chain) || chain.is_spatial != offered_as_spatial)
        return UNSUPPORTED("the Resize now changes other axes");
    struct resize *resize;
    TRY_BIND_NEW(resize, binder, 1);
    group_channels(&chain, resize);
    TRY(bind_tables(&chain, isa_lanes(isa_of(device, &chain)), binder, resize));
    pointwise_build(&resize->program, candidate, chain.resizes, candidate->node_count);
    resize->input = strides_of(&chain, &operands[0]);
    resize->output = strides_of(&chain, &operands[1]);

    const double cost = chain_cost(device, &chain);
    int64_t wanted = items_wanted(device, cost);
    resize->layers = parts_cut(image_count(&chain) * resize->planes * resize->depth.outputs, 1, &wanted);
    /* An item begins with no row buffered. */
    resize->rows = parts_cut(resize->height.outputs, 4 * (int64_t)resize->height.count, &wanted);
    resize->columns = parts_cut(resize->width.outputs, ceil_div(ROW_FLOATS / 4, resize->pixel_floats), &wanted);
    resize->tile_columns = clamp_i64(ROW_FLOATS / resize->pixel_floats, 1, largest_part(&resize->columns));
    /* The last pixel's vector is stored whole. */
    resize->buffer_pitch = round_up(resize->tile_columns * resize->pixel_floats, 16) + 16;
    const int64_t floats = resize->buffer_pitch * resize->depth.count * resize->height.count;
    const restride_task task = {.run = resize_kernels_for(isa_of(device, &chain))->run,
                                .state = resize,
                                .items = (size_t)(resize->layers.count * resize->rows.count * resize->columns.count),
                                .scratch_bytes = (size_t)floats * sizeof(float),
                                .cost = cost};
    return binder->add_task(binder->host, &task);
}

static restride_status offer_layouts(restride_device *device, const struct candidate *nodes,
                                     const struct offers *offers)
{
    const restride_value *input = nodes->nodes[0]->inputs[0], *output = candidate_last_node(nodes)->outputs[0];
    struct candidate candidate = *nodes;
    struct resize_chain chain;
    if (!read_chain(&candidate, &chain))
        return RESTRIDE_OK;
    const restride_spacing spacing = chain.is_spatial ? RESTRIDE_CHANNEL_GAPS : RESTRIDE_DENSE;
    const bool has_all_layouts = chain.is_spatial && input->type == RESTRIDE_FLOAT32;
    const restride_layout last = has_all_layouts ? LAST_LAYOUT : RESTRIDE_LAYOUT_PLANAR;
    for (restride_layout layout = FIRST_LAYOUT; layout <= last; layout++) {
        candidate = *nodes;
        candidate.layout = layout;
        candidate.cost = chain_cost(device, &chain);
        candidate_reads(&candidate, input, layout, spacing);
        candidate_writes(&candidate, output, layout, spacing);
        TRY(offers->add(offers->host, &candidate));
    }
    return RESTRIDE_OK;
}

static bool extend_by_resize(struct candidate *candidate)
{
    const restride_node *last = candidate_last_node(candidate), *next = data_consumer(last);
    if (candidate->node_count == MAX_CANDIDATE_NODES || !node_is(last, RESTRIDE_OP_RESIZE) || !is_nearest(last) ||
        !is_plain_resize(next))
        return false;
    candidate->nodes[candidate->node_count++] = next;
    return true;
}

restride_status offer_resize(restride_device *device, const restride_node *node, const struct offers *offers)
{
    static const struct kernel kernel = {"resize", bind_resize};
    if (!is_plain_resize(node))
        return RESTRIDE_OK;
    struct candidate nodes = candidate_for(&kernel, node, RESTRIDE_LAYOUT_PLANAR);
    do
        TRY(offer_layouts(device, &nodes, offers));
    while (extend_by_resize(&nodes) || pointwise_extend(&nodes));
    return RESTRIDE_OK;
}
