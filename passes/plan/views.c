#include "passes/plan/views.h"

#include "ir/ops/slice.h"
#include "ir/tensor/desc.h"
#include "ir/tensor/element.h"
#include "ir/tensor/shape.h"

bool node_gives_packed(const struct node *node)
{
    return node->outputs[0] && type_is_packed(node->outputs[0]->tensor.type);
}

bool node_is_view(const struct node *node)
{
    const bool changes_strides = node->op == OP_TRANSPOSE || node->op == OP_SLICE || node->op == OP_EXPAND;
    return op_has(node->op, TRAIT_RESHAPES) || (changes_strides && !node_gives_packed(node));
}

bool node_has_parts(const struct node *node)
{
    return (node->op == OP_SPLIT || node->op == OP_CONCAT) && !node_gives_packed(node);
}

struct view view_of_part(const restride_desc *whole, int axis, int64_t start, int64_t length)
{
    struct view part = {*whole, start * whole->strides[axis]};
    part.desc.shape.dims[axis] = length;
    if (axis == 1 && whole->block) {
        part.offset = start / whole->block * whole->strides[1];
        part.desc.first_lane = (int32_t)(start % whole->block);
    }
    if (shape_count(&part.desc.shape) == 0)
        part.offset = part.desc.first_lane = 0;
    return part;
}

bool lies_at(const struct plan_tensor *piece, const struct plan_tensor *whole, const struct view *part)
{
    return piece->buffer == whole->buffer && desc_equal(&piece->desc, &part->desc) &&
           piece->offset == whole->offset + part->offset * (int64_t)type_bytes(whole->desc.type);
}

/* Gives the axes from `first` on strides that walk the input's axes from `first` on in the same order. Working inwards
 * out, each new axis takes its size from a run of old axes that are contiguous with each other. */
static bool reshape_strides(const restride_desc *input, int first, restride_desc *output)
{
    int old = input->shape.rank - 1;
    int64_t stride = output->block ? output->block : 1;
    int64_t available = 1;
    for (int axis = output->shape.rank - 1; axis >= first; axis--) {
        const int64_t size = output->shape.dims[axis];
        for (; available % size != 0; old--) {
            if (old < first)
                return false;
            if (input->shape.dims[old] == 1)
                continue;
            if (available == 1)
                stride = input->strides[old];
            else if (input->strides[old] != stride * available)
                return false;
            available *= input->shape.dims[old];
        }
        output->strides[axis] = stride;
        stride *= size;
        available /= size;
    }
    return true;
}

static bool view_reshaped(const restride_desc *input, restride_desc *output)
{
    if (!input->block)
        return reshape_strides(input, 0, output);
    output->strides[0] = input->strides[0];
    output->strides[1] = input->strides[1];
    return output->shape.rank >= 3 && output->shape.dims[0] == input->shape.dims[0] &&
           output->shape.dims[1] == input->shape.dims[1] && reshape_strides(input, 2, output);
}

static bool view_transposed(const struct op_call *call, const restride_desc *input, restride_desc *output)
{
    const restride_attr *perm = attr_named(call->attrs, "perm");
    const int rank = input->shape.rank;
    for (int axis = 0; axis < rank; axis++) {
        const int64_t source = attr_item_or(perm, (size_t)axis, rank - 1 - axis);
        if (input->block && axis == 1 && source != 1)
            return false;
        output->strides[axis] = input->strides[source];
    }
    return true;
}

static bool view_sliced(const struct op_call *call, const restride_desc *input, struct view *view)
{
    int64_t starts[RESTRIDE_MAX_RANK];
    int64_t steps[RESTRIDE_MAX_RANK];
    slice_resolve(call, starts, steps);
    for (int axis = 0; axis < input->shape.rank; axis++) {
        /* The step of a single element means nothing, and may be large enough to overflow. */
        const int64_t step = view->desc.shape.dims[axis] > 1 ? steps[axis] : 1;
        if (input->block && axis == 1 && (step != 1 || starts[1] % input->block != 0))
            return false;
        view->desc.strides[axis] = input->strides[axis] * step;
    }
    view->offset = desc_offset(input, starts);
    return true;
}

static bool view_expanded(const restride_desc *input, restride_desc *output)
{
    const int added = output->shape.rank - input->shape.rank;
    if (input->block && (added || input->shape.dims[1] != output->shape.dims[1]))
        return false;
    for (int axis = 0; axis < output->shape.rank; axis++) {
        const bool repeats = axis < added || input->shape.dims[axis - added] != output->shape.dims[axis];
        output->strides[axis] = repeats ? 0 : input->strides[axis - added];
    }
    return true;
}

static bool view_as_given(const struct op_call *call, const restride_desc *input, struct view *view)
{
    *view = (struct view){.desc = {.type = input->type, .shape = call->outputs[0]->shape, .block = input->block}};
    switch (call->op) {
    case OP_TRANSPOSE:
        return view_transposed(call, input, &view->desc);
    case OP_SLICE:
        return view_sliced(call, input, view);
    case OP_EXPAND:
        return view_expanded(input, &view->desc);
    default:
        return view_reshaped(input, &view->desc);
    }
}

bool view_through(const struct op_call *call, const restride_desc *input, struct view *view)
{
    const restride_shape *shape = &call->outputs[0]->shape;
    if (shape_count(shape) == 0) {
        *view = (struct view){desc_dense(input->type, shape, RESTRIDE_LAYOUT_PLANAR), 0};
        return true;
    }
    restride_desc unblocked;
    return view_as_given(call, input, view) ||
           (input->block && desc_reblock(input, 0, &unblocked) && view_as_given(call, &unblocked, view));
}
