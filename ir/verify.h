#ifndef IR_VERIFY_H
#define IR_VERIFY_H

#include "ir/graph.h"

/* Checks the order of the nodes, the lists of uses, and each node's operands against its operator's rules. */
restride_status graph_verify(const struct graph *graph);

#endif
