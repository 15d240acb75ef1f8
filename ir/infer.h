/* Inference of types, symbolic shapes and symbolic elements, while a model loads. */
#ifndef IR_INFER_H
#define IR_INFER_H

#include "ir/graph.h"

/* Sets the outputs from the inputs. A dim that stays unknown becomes an opaque symbol, or keeps the one it has. A
 * failure names the node. */
restride_status node_infer(struct graph *graph, struct node *node);

/* Infers every node again, after inputs gained dims or values became constants. */
restride_status graph_infer(struct graph *graph);

#endif
