/* Builds a model node by node, in ONNX's operators. Values are known by their names, and nodes may come in any order.
 *
 * Names and attributes are copied. A failed call changes nothing. A graph is for one thread at a time. */
#ifndef RESTRIDE_GRAPH_H
#define RESTRIDE_GRAPH_H

#include "restride/restride.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct restride_graph restride_graph;

/* The name stands for the model in messages. `opset` is the version of ONNX's standard operators. */
RESTRIDE_API restride_status restride_graph_create(const char *name, int64_t opset, restride_graph **graph);
RESTRIDE_API void restride_graph_free(restride_graph *graph);

/* Start from RESTRIDE_VALUE_SPEC_INIT. */
typedef struct restride_value_spec {
    size_t struct_size;
    const char *name;
    restride_type type; /* an output, or an input of a body, may leave it undefined */
    restride_container container;
    restride_shape shape;                     /* -1 for a dim, or a rank, that is not known */
    const char *dim_names[RESTRIDE_MAX_RANK]; /* hints that unknown dims are equal; may be NULL */
} restride_value_spec;

/* Start from RESTRIDE_NODE_SPEC_INIT. */
typedef struct restride_node_spec {
    size_t struct_size;
    const char *op;
    const char *domain;        /* NULL for the standard one */
    const char *name;          /* NULL: that of its first output */
    const char *const *inputs; /* NULL or "" for an omitted one, here and among the outputs */
    size_t input_count;
    const char *const *outputs;
    size_t output_count;
    restride_attrs attrs;
} restride_node_spec;

/* clang-format off */
#ifdef __cplusplus
#define RESTRIDE_VALUE_SPEC_INIT \
    [] { auto spec = RESTRIDE_SIZED(restride_value_spec); spec.shape.rank = -1; return spec; }()
#else
#define RESTRIDE_VALUE_SPEC_INIT {.struct_size = sizeof(restride_value_spec), .shape = {.rank = -1}}
#endif
/* clang-format on */
#define RESTRIDE_NODE_SPEC_INIT RESTRIDE_SIZED(restride_node_spec)

RESTRIDE_API restride_status restride_graph_add_input(restride_graph *graph, const restride_value_spec *input);
RESTRIDE_API restride_status restride_graph_add_output(restride_graph *graph, const restride_value_spec *output);

/* The dense data is not copied, and must stay valid until the graph's last check or compilation has returned. */
RESTRIDE_API restride_status restride_graph_add_constant(restride_graph *graph, const char *name,
                                                         const restride_tensor *tensor);

RESTRIDE_API restride_status restride_graph_add_node(restride_graph *graph, const restride_node_spec *node);

/* These give the newest node an attribute of a kind that restride_attr lacks. */
RESTRIDE_API restride_status restride_graph_add_tensor_attr(restride_graph *graph, const char *name,
                                                            const restride_tensor *tensor);
RESTRIDE_API restride_status restride_graph_add_texts_attr(restride_graph *graph, const char *name,
                                                           const char *const *texts, size_t count);

/* An empty body to build in the same way, which may read the values around it. It is freed with its graph. */
RESTRIDE_API restride_status restride_graph_add_body_attr(restride_graph *graph, const char *name,
                                                          restride_graph **body);

/* Whether the graph is valid and all of it is supported. It is quick, and packs no weights. */
RESTRIDE_API restride_status restride_graph_check(const restride_graph *graph, const restride_options *options);

/* The model needs neither the graph nor its constants' data afterwards. */
RESTRIDE_API restride_status restride_graph_compile(const restride_graph *graph, const restride_options *options,
                                                    restride_model **model);

#ifdef __cplusplus
}
#endif

#endif
