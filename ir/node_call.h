/* A node as a call of its operator, with outputs of its own, so that the graph stays as it is. */
#ifndef IR_NODE_CALL_H
#define IR_NODE_CALL_H

#include "ir/graph.h"

/* The call and its zeroed outputs are one block, which memory_free frees. */
restride_status node_call_create(const struct graph *graph, const struct node *node, struct op_call **call);

#endif
