/* The layers of an IR file and the edges between them, checked but not yet interpreted. */
#ifndef FRONTEND_OPENVINO_NETWORK_H
#define FRONTEND_OPENVINO_NETWORK_H

#include "base/map.h"
#include "frontend/openvino/xml.h"
#include "ir/graph.h"

struct port {
    struct layer *layer;
    const struct xml_element *element;
    struct port *source; /* of an input */
    bool is_used;        /* whether an output leads to a Result */
    struct value *value; /* of an output; NULL until it is built, and for good if something unsupported leads to it */
};

struct layer {
    const struct xml_element *element, *data;
    const char *name, *type, *version;
    int64_t opset; /* 0 for a version that is no standard opset */
    struct port *inputs, *outputs;
    size_t input_count, output_count;
    struct network *bodies; /* of an If, Loop or TensorIterator */
    size_t body_count;
    bool is_live;     /* a Parameter, or something that a Result or an Assign needs */
    bool is_constant; /* no Parameter leads to it */
};

struct network {
    const char *name;
    int64_t version;
    const struct xml_element *info;        /* its rt_info, or NULL */
    const struct xml_element *pre_process; /* or NULL */
    struct layer *layers;                  /* in the file's order */
    size_t layer_count;
    struct map layers_by_id;
    struct layer **sorted; /* the live ones, each after its sources and otherwise as in the file */
    size_t live_count;
};

restride_status network_read(const struct xml_element *root, struct arena *arena, struct network *network);

/* order.c: finds the live layers and sorts them. Fails on a cycle or an input without an edge. */
restride_status network_sort(struct network *network, struct arena *arena);

bool layer_is(const struct layer *layer, const char *type);

/* Puts the line and the layer before the message of a failure. */
restride_status layer_context(const struct layer *layer, restride_status status);

#endif
