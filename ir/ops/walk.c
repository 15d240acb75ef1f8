#include "ir/ops/walk.h"

static bool continues(const struct walk_axis *outer, const struct walk_axis *inner)
{
    for (int operand = 0; operand < WALK_OPERANDS; operand++)
        if (outer->strides[operand] != inner->size * inner->strides[operand])
            return false;
    return true;
}

void walk_start(struct walk *walk, const struct walk_axis *axes, int rank)
{
    struct walk_axis row = {.size = 1};
    bool is_empty = false;
    walk->outer_rank = 0;
    for (int axis = 0; axis < rank; axis++) {
        is_empty |= axes[axis].size == 0;
        if (axes[axis].size <= 1)
            continue;
        int64_t merged = row.size;
        if (row.size > 1 && !continues(&row, &axes[axis])) {
            walk->index[walk->outer_rank] = 0;
            walk->outer[walk->outer_rank++] = row;
            merged = 1;
        }
        row = axes[axis];
        row.size *= merged;
    }
    walk->length = is_empty ? 0 : row.size;
    for (int operand = 0; operand < WALK_OPERANDS; operand++) {
        walk->offsets[operand] = 0;
        walk->steps[operand] = row.strides[operand];
    }
    walk_restart(walk);
}

void walk_next(struct walk *walk)
{
    walk->position += walk->length;
    for (int axis = walk->outer_rank - 1; axis >= 0; axis--) {
        const struct walk_axis *outer = &walk->outer[axis];
        const int64_t move = walk->index[axis] + 1 < outer->size ? 1 : 1 - outer->size;
        walk->index[axis] += move;
        for (int operand = 0; operand < WALK_OPERANDS; operand++)
            walk->offsets[operand] += move * outer->strides[operand];
        if (move == 1)
            return;
    }
    walk->has_row = false;
}

void broadcast_axes(const restride_shape *shape, const struct tensor *const *operands, size_t count,
                    struct walk_axis *axes)
{
    for (int axis = 0; axis < shape->rank; axis++)
        axes[axis] = (struct walk_axis){.size = shape->dims[axis]};
    for (size_t operand = 0; operand < count; operand++) {
        if (!operands[operand])
            continue;
        const restride_shape *own = &operands[operand]->shape;
        int64_t stride = 1;
        for (int back = 1; back <= own->rank && back <= shape->rank; back++) {
            const int64_t size = own->dims[own->rank - back];
            axes[shape->rank - back].strides[operand] = size == 1 ? 0 : stride;
            stride *= size;
        }
    }
}

void walk_inputs(struct walk *walk, const struct op_call *call)
{
    const restride_shape *shape = &call->outputs[0]->shape;
    struct walk_axis axes[RESTRIDE_MAX_RANK];
    broadcast_axes(shape, call->inputs, call->input_count, axes);
    walk_start(walk, axes, shape->rank);
}

void copy_strided(const struct tensor *to, const struct tensor *from, int64_t first, const struct walk_axis *axes,
                  int rank)
{
    struct walk walk;
    walk_start(&walk, axes, rank);
    /* Rows that cut across the source are copied in strips, so that each cache line read serves several rows. */
    const int64_t strip = walk.steps[0] >= 16 ? 32 : walk.length;
    for (int64_t start = 0; start < walk.length; start += strip) {
        const int64_t count = walk.length - start < strip ? walk.length - start : strip;
        for (walk_restart(&walk); walk.has_row; walk_next(&walk))
            copy_run((struct run){to, walk.position + start, 1},
                     (struct run){from, first + walk_offset(&walk, 0, start), walk.steps[0]}, count);
    }
}
