/* Tile as a copy: each axis becomes two, and the source does not move along the outer one. */
#include "plugin_cpu/kernels/generate/generate.h"

#include "ir/tensor/element.h"
#include "plugin_cpu/kernels/copy/copy.h"
#include "plugin_cpu/kernels/dense_candidate.h"

/* Gives the source and the destination, or false if they would have too many axes. */
static bool describe_copy(const restride_node *node, restride_desc pair[2])
{
    const restride_value *input = node->inputs[0];
    restride_desc *from = &pair[0];
    *from = (restride_desc){.type = input->type};
    for (int half = 0; half < 2 * input->shape.rank; half++) {
        const int axis = half / 2;
        const bool repeats = half % 2 == 0;
        const int64_t size =
            repeats ? node->outputs[0]->shape.dims[axis] / input->shape.dims[axis] : input->shape.dims[axis];
        if (size == 1)
            continue;
        if (from->shape.rank == RESTRIDE_MAX_RANK)
            return false;
        from->strides[from->shape.rank] = repeats ? 0 : shape_product(&input->shape, axis + 1, input->shape.rank);
        from->shape.dims[from->shape.rank++] = size;
    }
    pair[1] = desc_dense(from->type, &from->shape, RESTRIDE_LAYOUT_PLANAR);
    return true;
}

static restride_status bind_tile(restride_device *device, const struct candidate *candidate,
                                 const restride_desc *operands, const restride_binder *binder)
{
    (void)operands;
    restride_desc pair[2];
    if (!describe_copy(candidate->nodes[0], pair))
        return UNSUPPORTED("too many axes are repeated for the kernel");
    return bind_copy(device, 1, pair, binder);
}

static const struct kernel tile_kernel = {"tile", bind_tile};

restride_status offer_tile(restride_device *device, const restride_node *node, const struct offers *offers)
{
    restride_desc pair[2];
    if (!node_is(node, RESTRIDE_OP_TILE) || type_bits(node->inputs[0]->type) < 8 || !describe_copy(node, pair))
        return RESTRIDE_OK;
    const struct candidate candidate = dense_candidate(&tile_kernel, node, 1, copy_cost(device, &pair[0], &pair[1]));
    return offers->add(offers->host, &candidate);
}
