/* What the writers know of a node's operands while converting. */
#ifndef SERIALIZE_OPERANDS_H
#define SERIALIZE_OPERANDS_H

#include "ir/graph.h"
#include "ir/semantics/window.h"

static inline int rank_of(const struct value *value)
{
    return value->tensor.shape.rank;
}

/* Unless the ranks of all its inputs are known, no shape rule has checked a node's axes and lists. */
static inline bool is_checked(const struct node *node)
{
    return rank_of(node->outputs[0]) >= 0;
}

/* NULL if the input is omitted, or is an empty list, which for an optional one means the same. */
const struct value *given_input(const struct node *node, size_t index);

/* The length of a list, or -1 if it is not known. */
int64_t list_length(const struct value *value);

struct known_ints {
    size_t count;
    int64_t items[MAX_SYMBOLIC_ELEMENTS];
};

/* Whether the value is a short constant of integers. */
bool read_known_ints(const struct value *value, struct known_ints *ints);

/* Whether the value is a constant of one element. */
bool read_known_scalar(const struct value *value, double *scalar);

/* The windows of a Conv, a ConvTranspose or a pool, with an item for each spatial axis. */
struct windows {
    int rank;
    enum auto_pad auto_pad; /* NOTSET wherever the sizes are known well enough to spell the pads out */
    int64_t kernel[RESTRIDE_MAX_RANK], strides[RESTRIDE_MAX_RANK], dilations[RESTRIDE_MAX_RANK];
    int64_t pads_begin[RESTRIDE_MAX_RANK], pads_end[RESTRIDE_MAX_RANK];
};

/* False if not even the rank is known, or if unchecked attributes are out of range. A ConvTranspose's pads are left as
 * its attributes have them. */
bool read_windows(const struct node *node, struct windows *windows);

#endif
