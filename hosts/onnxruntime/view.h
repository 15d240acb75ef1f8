/* One of ONNX Runtime's graphs with its edges at hand. It is valid only during the callback that was given the graph.
 */
#ifndef HOSTS_ONNXRUNTIME_VIEW_H
#define HOSTS_ONNXRUNTIME_VIEW_H

#include "hosts/onnxruntime/host.h"
#include "restride/graph.h"

/* Whose declared dims can be relied on. ONNX Runtime checks those of a model's inputs on each run, but lets other
 * values differ from what a file says, as they do when its inputs were made dynamic after the export. */
struct trust {
    struct scratch memory;
    const char **inputs; /* the model's, sorted */
    size_t input_count;
    bool is_static; /* if the inputs are, so is the rest */
};

struct view_value {
    const OrtValueInfo *info;
    const char *name;
    struct view_node *producer; /* or NULL */
    size_t uses;                /* by nodes */
    bool is_constant, is_output;
    bool can_cross; /* a group's border: it is a tensor of a type that Restride has */
    bool has_rank;

    size_t visit, uses_inside; /* of the latest translation */
    size_t position;           /* from 1, among the inputs or outputs of a fused node */
};

struct view_node {
    const OrtNode *node;
    struct view_value **reads, **writes; /* without omitted operands, and with what the node's bodies read */
    size_t read_count, write_count;
    size_t first_capture; /* among the reads */
};

struct view {
    struct scratch memory;
    const struct trust *trust;
    int64_t opset;
    struct view_node *nodes; /* in topological order */
    size_t node_count;
    void *values; /* a tsearch tree, by name */
    size_t visits;
};

/* For a body, nothing is trusted. Free `memory` afterwards, also after a failure. */
OrtStatus *trust_read(const OrtGraph *graph, bool is_body, struct trust *trust);

OrtStatus *view_read(const OrtGraph *graph, const struct trust *trust, struct view *view);

/* A view of just the node that holds `body`, all of whose outputs count as used. */
OrtStatus *view_read_parent(const OrtNode *parent, const OrtGraph *body, const struct trust *trust, struct view *view);

/* Also after a failure. */
void view_free(struct view *view);

/* NULL if no node reads or writes it. */
struct view_value *view_find(const struct view *view, const char *name);

/* What ONNX Runtime knows of a value. The type stays undefined if Restride has no such type. */
OrtStatus *declared_spec(const OrtValueInfo *info, restride_value_spec *spec);

/* The same without the dims that may be wrong. */
OrtStatus *trusted_spec(const struct view *view, const struct view_value *value, restride_value_spec *spec);

#endif
