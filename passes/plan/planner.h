/* Turns an optimised graph and a set of input shapes into a plan. Once its constants are settled, any number of
 * threads may use a planner at once: each call works on its own `struct planning`, and they share the decisions.
 *
 *   Decide, once for a bucket of similar shapes: shapes.c, choices.c and forms.c, costs.c, pbqp.c, decide.c
 *   Bind, once for each new shape:              shapes.c, lower.c, builder.c, binder.c, memory_plan.c */
#ifndef PASSES_PLAN_PLANNER_H
#define PASSES_PLAN_PLANNER_H

#include "ir/plan.h"
#include "passes/plan/target.h"
#include "restride/restride.h"

struct plan_options {
    restride_layout layout;
    restride_split_mode split;
    bool strided_outputs;
    bool ignores_strided_outputs; /* the user's option would have no effect here */
    const restride_node_override *overrides;
    size_t override_count;
    bool *found_overrides; /* set for each that names a node of this graph */
    /* If not 0, it seeds random costs, which give the tests plans that are legal but that nobody would choose. */
    uint64_t scramble;
};

struct planner;

/* The graph and the target must outlive the planner, and the planner its plans. */
restride_status planner_create(struct graph *graph, const struct target *target, const struct plan_options *options,
                               struct planner **planner);
void planner_free(struct planner *planner);

/* The bytes that tell plans apart: the inputs' shapes, and the elements of those that decide shapes. This writes them
 * if they fit, and returns their number. */
size_t planner_key(const struct planner *planner, const struct tensor *inputs, void *key, size_t capacity);

/* Whether the input's elements decide shapes, and so are part of the key. */
bool planner_reads_input(const struct planner *planner, size_t index);

/* Whether one plan serves every call. */
bool planner_is_static(const struct planner *planner);

restride_status planner_plan(struct planner *planner, const struct tensor *inputs, struct plan **plan);
void plan_free(struct plan *plan);

/* A static planner's decision, if it has one, so that another planner of the same graph and target need not make it. */
struct archive;
void planner_write_decision(struct planner *planner, const void *key, size_t key_bytes, struct archive *archive);
restride_status planner_read_decision(struct planner *planner, const struct tensor *inputs, const void *key,
                                      size_t key_bytes, struct archive *archive);

/* Drops the cached decisions. */
void planner_trim(struct planner *planner);

/* Ends the use of the model's files. Given the only plan that there will be, it frees the constants that the plan does
 * not read. Given NULL, it has the plugins pack what they can, and loads the rest. Narrow ones stay so. */
restride_status planner_settle_constants(struct planner *planner, const struct plan *only_plan);

/* For a report whose plan was made for these inputs: its notes, and a copy of its plan with costs at these very shapes.
 */
restride_status planner_explain(const struct planner *planner, const struct tensor *inputs, struct arena *arena,
                                struct plan_report *report);
restride_status planner_reestimate(const struct planner *planner, const struct tensor *inputs, struct arena *arena,
                                   struct plan_report *report);

#endif
