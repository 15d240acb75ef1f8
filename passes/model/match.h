/* The questions that patterns ask of a graph. Each function takes NULL for a value or a node, and then says no. */
#ifndef PASSES_MODEL_MATCH_H
#define PASSES_MODEL_MATCH_H

#include "ir/graph.h"

static inline const restride_shape *shape_of(const struct value *value)
{
    return &value->tensor.shape;
}

static inline bool is_constant(const struct value *value)
{
    return value && value->constant;
}

static inline bool is_float32(const struct value *value)
{
    return value && value->tensor.type == RESTRIDE_FLOAT32;
}

/* Whether one operand of one node is its only use, so that a fusion may make it vanish. */
static inline bool is_private(const struct value *value)
{
    return value && value->use_count == 1 && !value->output_count;
}

/* The value's producer if it is that operator, or NULL. */
struct node *producer_if(const struct value *value, enum op op);
struct node *private_producer_if(const struct value *value, enum op op);

/* The consumer of a private value if it is that operator, or NULL. */
struct node *private_consumer_if(const struct value *value, enum op op);

/* The input of a binary node that is not `value`. */
struct value *other_operand(const struct node *node, const struct value *value);

/* Whether the ranks are known and the shapes equal for all inputs. */
bool same_shape(const struct value *a, const struct value *b);

/* Whether the shape is known to hold one element. */
bool is_single(const struct value *value);

/* A constant of one element, at any rank. */
bool match_scalar(const struct value *value, double *scalar);
bool is_scalar_equal_to(const struct value *value, double scalar);

/* For a binary node with a scalar on either side, its other operand; or NULL. */
struct value *operand_beside_scalar(const struct node *node, double *scalar);

/* For a Mul or a Div that scales an operand by a finite scalar and keeps its shape, that operand; or NULL. */
struct value *match_scaling(const struct node *node, double *factor);

struct int_list {
    size_t count;
    int64_t items[2 * RESTRIDE_MAX_RANK];
};

/* A short constant of integers. */
bool match_ints(const struct value *value, struct int_list *list);

/* The same, with negative axes counted from the end. */
bool match_axes(const struct value *value, int rank, struct int_list *axes);

/* Bit i: a reduction with constant axes reduces axis i. */
bool match_reduced_axes(const struct node *node, unsigned *axes);

/* A Slice with a step of 1 along this axis alone, whose size is known, from a constant start. */
bool match_slice_along(const struct node *node, int axis, int64_t *first);

/* A Pad's constant amounts: those before every axis, and then those after. */
bool match_pads(const struct node *pad, struct int_list *pads);

/* Whether a constant, broadcast against `shape`, varies along `axis` at most and leaves the shape as it is. */
bool is_constant_along(const struct value *value, const restride_shape *shape, int axis);

/* Element `index` along that axis of such a constant, once it is loaded. */
double constant_along(const struct value *value, int64_t index);

/* Whether a Conv or a MatMul has a residual or an activation. */
bool has_residual(const struct node *node);
bool has_activation(const struct node *node);

#endif
