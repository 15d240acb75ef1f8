/* How the Parameters and Results of a body are tied to the ports of its If, Loop or TensorIterator. */
#ifndef FRONTEND_OPENVINO_PORT_MAP_H
#define FRONTEND_OPENVINO_PORT_MAP_H

#include "frontend/openvino/network.h"

/* The parts of a tensor along an axis, one for each iteration. Both ends are inclusive, and -1 is the last. */
struct slicing {
    int64_t axis, start, end, stride, part_size;
};

struct mapping {
    const struct layer *inner;
    int64_t external; /* of an input, its index */
    bool is_sliced;
    struct slicing slicing;
    const struct layer *fed_by; /* the Result whose back edge leads to this Parameter, or NULL */
};

struct port_map {
    LIST(struct mapping) inputs;
    LIST(struct mapping) outputs;            /* one for each of the layer's, in order */
    const struct layer *counter, *condition; /* of a Loop; either may be NULL */
};

restride_status port_map_read(const struct layer *layer, size_t body, struct arena *arena, struct port_map *map);

#endif
