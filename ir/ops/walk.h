/* Visits a shape in row-major order, a row at a time, and keeps the offsets of several strided operands:
 *
 *     for (walk_start(&walk, ...); walk.has_row; walk_next(&walk))
 *         for (int64_t i = 0; i < walk.length; i++)
 *             ... walk.position + i, walk_offset(&walk, operand, i) ...
 */
#ifndef IR_OPS_WALK_H
#define IR_OPS_WALK_H

#include "ir/ops/tensor.h"

/* Tile walks each axis as two. */
enum { WALK_MAX_RANK = 2 * RESTRIDE_MAX_RANK, WALK_OPERANDS = 3 };

struct walk_axis {
    int64_t size;
    int64_t strides[WALK_OPERANDS];
};

struct walk {
    bool has_row;
    int64_t length;   /* of each row */
    int64_t position; /* of the row's first element, in row-major order */
    int64_t offsets[WALK_OPERANDS], steps[WALK_OPERANDS];

    int outer_rank;
    struct walk_axis outer[WALK_MAX_RANK];
    int64_t index[WALK_MAX_RANK];
};

/* Axes that every operand crosses evenly are merged, so rows are as long as they can be. */
void walk_start(struct walk *walk, const struct walk_axis *axes, int rank);
void walk_next(struct walk *walk);

/* Starts a finished walk again. */
static inline void walk_restart(struct walk *walk)
{
    walk->position = 0;
    walk->has_row = walk->length != 0;
}

static inline int64_t walk_offset(const struct walk *walk, int operand, int64_t index)
{
    return walk->offsets[operand] + index * walk->steps[operand];
}

/* The axes of a shape, with the strides of dense operands that broadcast to it. An operand may be NULL. */
void broadcast_axes(const restride_shape *shape, const struct tensor *const *operands, size_t count,
                    struct walk_axis *axes);

/* Starts a walk over output 0 whose operands are the inputs. */
void walk_inputs(struct walk *walk, const struct op_call *call);

/* Fills a dense tensor from the elements that operand 0 of the axes reaches from `first`. */
void copy_strided(const struct tensor *to, const struct tensor *from, int64_t first, const struct walk_axis *axes,
                  int rank);

#endif
