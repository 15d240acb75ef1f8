/* Gathers what a report tells of a request. For a model that runs in stages, it watches one run and joins the plans of
 * the stages and the nodes between them into one plan, which is only for reading. */
#ifndef RUNTIME_TRACE_H
#define RUNTIME_TRACE_H

#include "ir/run/interpreter.h"
#include "runtime/request.h"

/* Start with the request and `has_notes`, and zeros. */
struct trace {
    restride_request *request;
    bool has_notes;
    struct arena arena;
    struct plan plan;
    LIST(struct plan_note) notes;
    LIST(double) seconds;
    struct map outputs_by_node;  /* of the nodes that the plan has already */
    struct cached_plan **stages; /* the plans that it points into */
};

/* Adds the estimates, notes and times to a report on a plan that was made for these inputs. */
restride_status trace_annotate(struct trace *trace, struct plan_cache *cache, const struct tensor *inputs,
                               struct plan_report *report);

/* Runs the request, leaving its outputs and its profile as they are, and fills the report. */
restride_status trace_staged_run(struct trace *trace, struct plan_report *report);

void trace_free(struct trace *trace);

/* That run calls these. trace_interpreted runs the node too. */
restride_status trace_inputs(struct trace *trace, struct datum *inputs);
restride_status trace_stage(struct trace *trace, const struct node_run *run, size_t stage, const struct tensor *inputs);
restride_status trace_interpreted(struct trace *trace, const struct node_run *run);
restride_status trace_outputs(struct trace *trace, const struct datum *outputs);

#endif
