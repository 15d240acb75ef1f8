/* A program is a graph of the nodes that the interpreter runs. All the others are in the bodies of its Stage nodes,
 * and each such body can be planned. The bodies of its Ifs and Loops are programs too. */
#ifndef PASSES_STAGES_STAGES_H
#define PASSES_STAGES_STAGES_H

#include "ir/graph.h"

struct program {
    struct graph *graph;         /* NULL if one plan can hold the whole of the original */
    LIST(struct graph *) stages; /* by their nodes' attribute "number"; or the original alone */
};

/* The program takes over the graph's constants and refers to its names, so free program->graph first, also after a
 * failure. */
restride_status split_into_stages(struct graph *graph, struct program *program);

#endif
