/* What the planner knows of a model, and of the shapes that it is working on. */
#ifndef PASSES_PLAN_STATE_H
#define PASSES_PLAN_STATE_H

#include "ir/base/map.h"
#include "passes/plan/planner.h"

enum { DECISION_CACHE_SIZE = 32 };

struct value_state {
    restride_value shown; /* to the plugin; it comes first so that the plugin's pointers lead back here */
    struct value *value;
    struct tensor tensor;    /* for the current shapes */
    size_t index;            /* in the planner's values */
    bool is_known;           /* its elements are, while binding */
    bool is_read_by_binding; /* and some shape depends on them */
    size_t user_count;       /* of nodes that run, plus one for being an output */
};

struct node_state {
    restride_node shown;
    const struct node *node;
    struct op_call call; /* on the tensors of the value states */
    size_t index;        /* in the planner's nodes */
    bool runs;           /* or else binding evaluates it */
    restride_layout forced_layout;
    const char *forced_kernel;
};

struct planner {
    struct arena arena;
    struct graph *graph;
    const struct target *target;
    struct plan_options options;

    LIST(struct value_state *) values; /* those in use */
    struct value_state **values_by_id;
    struct node_state *nodes; /* in the graph's order */
    size_t node_count;

    int64_t *symbol_values;
    struct arena shape_arena; /* the elements that binding evaluated for the current shapes */

    struct decision *decisions[DECISION_CACHE_SIZE]; /* the most recently used first */
};

static inline struct value_state *state_of(const struct planner *planner, const struct value *value)
{
    return value ? planner->values_by_id[value->id] : NULL;
}

static inline const struct value_state *state_of_shown_value(const restride_value *shown)
{
    return (const struct value_state *)shown;
}

static inline const struct node_state *state_of_shown_node(const restride_node *shown)
{
    return (const struct node_state *)shown;
}

/* Makes the states, the plugin's view of the graph, and the division into nodes that run and nodes that are evaluated.
 */
restride_status planner_build_states(struct planner *planner);

/* Sets the current shapes, and evaluates the shape arithmetic. */
restride_status planner_set_shapes(struct planner *planner, const struct tensor *inputs);

/* Frees the decisions, and what was evaluated for the current shapes. */
void planner_forget_shapes(struct planner *planner);

#endif
