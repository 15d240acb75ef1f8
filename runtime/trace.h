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

/* A report without notes or times. */
struct plan_report report_on(const restride_model *model, const struct plan *plan);

/* Fills a report, which holds until the trace is closed. A model in stages is run for it. Close it also after a
 * failure. */
restride_status trace_open(struct trace *trace, struct plan_report *report);
void trace_close(struct trace *trace);

/* A run in stages calls these. trace_interpreted runs the node too. */
restride_status trace_inputs(struct trace *trace, struct datum *inputs);
restride_status trace_stage(struct trace *trace, const struct node_run *run, size_t stage, const struct tensor *inputs);
restride_status trace_interpreted(struct trace *trace, const struct node_run *run);
restride_status trace_outputs(struct trace *trace, const struct datum *outputs);

#endif
