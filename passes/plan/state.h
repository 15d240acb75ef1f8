/* What the planner knows of a model, which never changes, and each call's own copy of that with its shapes. */
#ifndef PASSES_PLAN_STATE_H
#define PASSES_PLAN_STATE_H

#include "base/lru_cache.h"
#include "base/map.h"
#include "passes/plan/planner.h"

struct value_state {
    restride_value shown; /* to the plugin; it comes first so that the plugin's pointers lead back here */
    struct value *value;
    struct tensor tensor;    /* at the planning's shapes */
    size_t id, index;        /* in the graph's values, and in the planning's */
    bool is_known;           /* its elements are, while binding */
    bool is_read_by_binding; /* and some shape depends on them */
    size_t user_count;       /* of nodes that run, plus one for being an output */
};

struct node_state {
    restride_node shown;
    const struct node *node;
    struct op_call call; /* on the tensors of the value states */
    size_t index;        /* in the planning's nodes */
    bool runs;           /* or else binding evaluates it */
    restride_layout forced_layout;
    const char *forced_kernel;
};

/* The graph at one set of shapes. It belongs to one call at a time. */
struct planning {
    const struct planning *prototype; /* the planner's */
    struct arena arena;
    struct graph *graph;
    const struct target *target;
    struct plan_options options;

    LIST(struct value_state *) values; /* those in use */
    struct value_state **values_by_id;
    struct node_state *nodes; /* in the graph's order */
    size_t node_count;

    int64_t *symbol_values;
    struct arena call_arena;  /* what one call needs */
    struct arena shape_arena; /* the elements that binding evaluated */
};

struct planner {
    struct planning prototype; /* without shapes; it does not change once the model is loaded */
    struct lru_cache decisions;
    struct planning *spare; /* an earlier call's copy, which the next takes atomically; or NULL */
};

static inline struct value_state *state_of(const struct planning *planning, const struct value *value)
{
    return value ? planning->values_by_id[value->id] : NULL;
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
restride_status planning_build_prototype(struct planning *planning);

/* Copies the prototype for one call. Free the copy also after a failure. */
restride_status planning_start(const struct planner *planner, struct planning *planning);
/* Frees the working copy that the planner keeps for its next call. */
void planner_free_spare(struct planner *planner);

void planning_free(struct planning *planning);

/* Sets the shapes, and evaluates the shape arithmetic. */
restride_status planning_set_shapes(struct planning *planning, const struct tensor *inputs);

#endif
