/* Which nodes of a graph can be planned together.
 *
 * A plan fixes every shape before it runs, so it ends at a node that the interpreter runs, and where a shape needs a
 * value that a step computes. What follows such a boundary is a group of its own, so that independent branches keep
 * small plans whose shapes do not multiply. */
#ifndef PASSES_STAGES_GROUPS_H
#define PASSES_STAGES_GROUPS_H

#include "ir/graph.h"

struct group {
    size_t serial;
    size_t level;              /* a group reads only from lower levels */
    bool is_interpreted;       /* and then it has one node */
    struct group *after;       /* for what needs this one to have run */
    LIST(struct node *) nodes; /* in the graph's order */
};

struct placement {
    struct group *group; /* the first in which the node can be */
    size_t position;     /* in the graph's order */
    /* Binding can evaluate it, from shapes, constants and small inputs. Each stage that needs it gets a copy, as a
     * value that came in from outside would be part of the plan's key. */
    bool is_movable;
    bool reads_an_input;
    int chain_length; /* of the movable nodes that end in it */
};

struct grouping {
    struct arena arena;
    struct placement *placements; /* by node id */
    LIST(struct group *) groups;  /* in an order in which they can run */
    bool is_one_plan;
};

/* The grouping must be zeroed. Free its arena also after a failure. */
restride_status group_nodes(const struct graph *graph, bool is_in_loop, struct grouping *grouping);

#endif
