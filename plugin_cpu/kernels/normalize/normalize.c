#include "plugin_cpu/kernels/normalize/normalize.h"

#include "plugin_cpu/kernels/nest.h"
#include "plugin_cpu/kernels/normalize/groups.h"

enum { SOFTMAX_OPERATIONS = 22, LAYER_NORM_OPERATIONS = 10, OPERATIONS_PER_GROUP = 80 };

struct normalize {
    struct nest_set nests; /* over the groups, in the input and the output */
    struct groups groups;  /* what all tiles have in common */
    groups_function *run;
    size_t input_count;
};

static restride_status run_tile(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)scratch;
    const struct normalize *normalize = state;
    const struct nest *nest = nest_set_find(&normalize->nests, &item);
    const int64_t *from = nest->operands[0].strides, *to = nest->operands[1].strides;
    int64_t sizes[TILE_RANK], offsets[2];
    nest_find_tile(nest, (int64_t)item, sizes, offsets);
    struct groups groups = normalize->groups;
    groups.count = sizes[0];
    groups.from_stride = from[0];
    groups.to_stride = to[0];
    groups.scale = normalize->input_count > 1 ? operands[1] : NULL;
    groups.bias = normalize->input_count > 2 ? operands[2] : NULL;
    for (int64_t plane = 0; plane < sizes[2]; plane++) {
        for (int64_t row = 0; row < sizes[1]; row++) {
            groups.from = (const float *)operands[0] + offsets[0] + plane * from[2] + row * from[1];
            groups.to = (float *)operands[normalize->input_count] + offsets[1] + plane * to[2] + row * to[1];
            normalize->run(&groups);
        }
    }
    return RESTRIDE_OK;
}

static double normalize_cost(const restride_device *device, const restride_shape *shape, int64_t size, int operations,
                             bool is_along)
{
    const double elements = (double)shape_count(shape), groups = elements / (double)size;
    return traffic_cost(device, 2 * elements * sizeof(float)) +
           cost_of(device, VECTOR_OPERATIONS,
                   elements * operations / isa_lanes(device->isa) + (is_along ? groups * OPERATIONS_PER_GROUP : 0));
}

static restride_status add_task(const restride_device *device, struct normalize *normalize,
                                const restride_desc *operands, unsigned axes, double cost,
                                const restride_binder *binder)
{
    const restride_desc others[] = {desc_collapsed(&operands[0], axes),
                                    desc_collapsed(&operands[normalize->input_count], axes)};
    TRY(nest_set_build(&normalize->nests, others, 2, 0, binder));
    nest_set_cut_tiles(&normalize->nests, elements_per_item(device, shape_count(&others[0].shape), cost));
    return binder->add_task(binder->host, &(restride_task){run_tile, normalize, normalize->nests.tile_count, 0, cost});
}

static restride_status bind_softmax(restride_device *device, const struct candidate *candidate,
                                    const restride_desc *operands, const restride_binder *binder)
{
    const restride_node *node = candidate->nodes[0];
    const int axis = attr_axis(node->attrs, "axis", operands->shape.rank);
    struct normalize *normalize;
    TRY_BIND_NEW(normalize, binder, 1);
    normalize->input_count = 1;
    normalize->groups = (struct groups){.size = operands->shape.dims[axis],
                                        .from_step = operands[0].strides[axis],
                                        .to_step = operands[1].strides[axis],
                                        .takes_log = node_is(node, RESTRIDE_OP_LOG_SOFTMAX),
                                        .nan_to_zero = attr_int_or(node->attrs, "nan_to_zero", 0)};
    const struct normalize_kernels *kernels = normalize_kernels_for(device->isa);
    const bool is_along = normalize->groups.from_step == 1 && normalize->groups.to_step == 1;
    normalize->run = is_along ? kernels->softmax_along : kernels->softmax_across;
    const double cost = normalize_cost(device, &operands->shape, normalize->groups.size, SOFTMAX_OPERATIONS, is_along);
    return add_task(device, normalize, operands, 1U << axis, cost, binder);
}

/* Whether the scale and the bias have one element for each of a layer's. */
static bool weights_match_layer(const restride_node *node)
{
    const restride_shape *shape = &node->inputs[0]->shape;
    const int axis = attr_axis(node->attrs, "axis", shape->rank);
    const int64_t size = shape_product(shape, axis, shape->rank);
    for (size_t i = 1; i < node->input_count; i++) {
        if (!node->inputs[i])
            continue;
        const restride_shape *weights = &node->inputs[i]->shape;
        const int first = (int)max_i64(0, weights->rank - (shape->rank - axis));
        if (node->inputs[i]->type != RESTRIDE_FLOAT32 || shape_count(weights) != size ||
            shape_product(weights, first, weights->rank) != size)
            return false;
    }
    return true;
}

static restride_status bind_layer_norm(restride_device *device, const struct candidate *candidate,
                                       const restride_desc *operands, const restride_binder *binder)
{
    const restride_node *node = candidate->nodes[0];
    if (!weights_match_layer(node))
        return UNSUPPORTED("the scale or the bias is broadcast");
    const restride_shape *shape = &operands->shape;
    const int axis = attr_axis(node->attrs, "axis", shape->rank);
    struct normalize *normalize;
    TRY_BIND_NEW(normalize, binder, 1);
    normalize->input_count = candidate->input_count;
    normalize->groups.size = shape_product(shape, axis, shape->rank);
    normalize->groups.epsilon = attr_float(node->attrs, "epsilon");
    normalize->groups.centres = node_is(node, RESTRIDE_OP_LAYER_NORM);
    normalize->run = normalize_kernels_for(device->isa)->layer_norm;
    const double cost = normalize_cost(device, shape, normalize->groups.size, LAYER_NORM_OPERATIONS, true);
    return add_task(device, normalize, operands, ~0U << axis, cost, binder);
}

static const struct kernel softmax_kernel = {"softmax", bind_softmax};
static const struct kernel layer_norm_kernel = {"layer_norm", bind_layer_norm};

static restride_status offer_softmax(restride_device *device, const restride_node *node, restride_layout layout,
                                     const struct offers *offers)
{
    const restride_shape *shape = &node->inputs[0]->shape;
    const int axis = attr_axis(node->attrs, "axis", shape->rank);
    struct candidate candidate = candidate_for(&softmax_kernel, node, shape->rank < 3 ? RESTRIDE_LAYOUT_AUTO : layout);
    candidate_reads(&candidate, node->inputs[0], layout, RESTRIDE_INNER_CONTIGUOUS);
    candidate_writes(&candidate, node->outputs[0], layout, RESTRIDE_INNER_CONTIGUOUS);
    candidate.overwritable_inputs = 1;
    candidate.flops = 4 * (double)shape_count(shape);
    candidate.cost = normalize_cost(device, shape, shape->dims[axis], SOFTMAX_OPERATIONS,
                                    axis == (layout == RESTRIDE_LAYOUT_PLANAR ? shape->rank - 1 : 1));
    return offers->add(offers->host, &candidate);
}

static restride_status offer_layer_norm(restride_device *device, const restride_node *node, const struct offers *offers)
{
    for (size_t i = 1; i < node->output_count; i++)
        if (node->outputs[i])
            return RESTRIDE_OK;
    if (!weights_match_layer(node))
        return RESTRIDE_OK;
    const restride_shape *shape = &node->inputs[0]->shape;
    const int axis = attr_axis(node->attrs, "axis", shape->rank);
    const restride_spacing spacing = axis == shape->rank - 1 ? RESTRIDE_INNER_CONTIGUOUS : RESTRIDE_DENSE;
    struct candidate candidate = candidate_for(&layer_norm_kernel, node, RESTRIDE_LAYOUT_AUTO);
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i])
            candidate_reads(&candidate, node->inputs[i], RESTRIDE_LAYOUT_PLANAR, i ? RESTRIDE_DENSE : spacing);
    candidate_writes(&candidate, node->outputs[0], RESTRIDE_LAYOUT_PLANAR, spacing);
    candidate.overwritable_inputs = 1;
    candidate.flops = 7 * (double)shape_count(shape);
    candidate.cost =
        normalize_cost(device, shape, shape_product(shape, axis, shape->rank), LAYER_NORM_OPERATIONS, true);
    return offers->add(offers->host, &candidate);
}

restride_status offer_normalize(restride_device *device, const restride_node *node, const struct offers *offers)
{
    const bool is_softmax = node_is(node, RESTRIDE_OP_SOFTMAX) || node_is(node, RESTRIDE_OP_LOG_SOFTMAX);
    const bool is_layer_norm = node_is(node, RESTRIDE_OP_LAYER_NORM) || node_is(node, RESTRIDE_OP_RMS_NORM);
    if ((!is_softmax && !is_layer_norm) || node->inputs[0]->type != RESTRIDE_FLOAT32)
        return RESTRIDE_OK;
    if (!is_softmax)
        return offer_layer_norm(device, node, offers);
    TRY(offer_softmax(device, node, RESTRIDE_LAYOUT_PLANAR, offers));
    return node->inputs[0]->shape.rank < 3 ? RESTRIDE_OK
                                           : offer_softmax(device, node, RESTRIDE_LAYOUT_CHANNELS_LAST, offers);
}
