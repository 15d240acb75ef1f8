/* A partitioned boolean quadratic problem: give each variable one of its states, so that the costs of the states and of
 * the pairs along edges add up to the least. INFINITY forbids a state or a pair. */
#ifndef PASSES_PLAN_PBQP_H
#define PASSES_PLAN_PBQP_H

#include "base/map.h"

struct pbqp_edge {
    size_t ends[2];
    double *costs; /* a row for each state of ends[0] */
    bool is_removed;
};

struct pbqp_variable {
    size_t state_count;
    double *costs;
    LIST(struct pbqp_edge *) edges;
    size_t degree;
    bool is_removed;
    size_t solution;
};

/* A zeroed problem is empty. Freeing its arena frees it. */
struct pbqp {
    struct arena arena;
    LIST(struct pbqp_variable) variables;
    struct map edges;
    double total;  /* of the solution; INFINITY if none was found */
    bool is_exact; /* whether no heuristic was needed */
};

/* Costs start at zero. Two variables have at most one edge. */
restride_status pbqp_add_variable(struct pbqp *problem, size_t state_count, size_t *variable);
restride_status pbqp_add_edge(struct pbqp *problem, size_t rows, size_t columns, double **costs);

/* Sets each variable's solution, and uses up the costs in doing so. */
restride_status pbqp_solve(struct pbqp *problem);

#endif
