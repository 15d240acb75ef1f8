/* Turns some of ONNX Runtime's nodes into a graph of Restride's. */
#ifndef HOSTS_ONNXRUNTIME_TRANSLATE_H
#define HOSTS_ONNXRUNTIME_TRANSLATE_H

#include "hosts/onnxruntime/view.h"

/* The nodes are in topological order. What they read from elsewhere becomes an input or a borrowed constant, and what
 * is used elsewhere becomes an output. Free the graph also after a failure. */
OrtStatus *translate(struct view *view, struct view_node *const *nodes, size_t count, const char *name,
                     restride_graph **graph);

#endif
