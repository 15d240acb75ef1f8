/* The operators that can be a change of descriptor. */
#ifndef PASSES_PLAN_VIEWS_H
#define PASSES_PLAN_VIEWS_H

#include "ir/plan.h"

struct view {
    restride_desc desc;
    int64_t offset; /* in elements, from the address of what it views */
};

/* Strides cannot address packed elements, so a node that gives them is the reference's unless it keeps their order. */
bool node_gives_packed(const struct node *node);

/* Whether its one output can be a view of input 0. It always can when that is dense and planar. */
bool node_is_view(const struct node *node);

/* Whether it is a Split or a Concat whose parts the planner places. */
bool node_has_parts(const struct node *node);

/* False if no strides describe the result. */
bool view_through(const struct op_call *call, const restride_desc *input, struct view *view);

/* The part of a tensor that starts at `start` along `axis`. A part that starts inside a block has a first_lane, so only
 * a copy can use it. */
struct view view_of_part(const restride_desc *whole, int axis, int64_t start, int64_t length);

/* Whether `piece` already is that part of `whole`. */
bool lies_at(const struct plan_tensor *piece, const struct plan_tensor *whole, const struct view *part);

#endif
