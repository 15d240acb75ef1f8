#include "runtime/trace.h"

#include "base/sizes.h"
#include "ir/tensor/desc.h"

#define NO_BUFFER SIZE_MAX

struct plan_report report_on(const restride_model *model, const struct plan *plan)
{
    return (struct plan_report){
        .plan = plan, .model_name = model->name, .version = restride_version(), .device = model->target.traits};
}

/* Adds the estimates, notes and times to a report on a plan that was made for these inputs. */
static restride_status trace_annotate(struct trace *trace, struct plan_cache *cache, const struct tensor *inputs,
                                      struct plan_report *report)
{
    const struct profile *profile = &trace->request->profile;
    if (profile->runs) {
        double *means;
        TRY_NEW(means, &trace->arena, report->plan->steps.count);
        for (size_t s = 0; s < report->plan->steps.count; s++)
            means[s] = profile_mean(profile, profile_key_of(&report->plan->steps.items[s]));
        report->step_seconds = means;
    }
    TRY(planner_reestimate(cache->planner, inputs, &trace->arena, report));
    return trace->has_notes ? planner_explain(cache->planner, inputs, &trace->arena, report) : RESTRIDE_OK;
}

/* A sequence shows as a vector of its items. */
static restride_status new_tensor(struct trace *trace, const struct value *value, const struct datum *datum,
                                  size_t producer, struct plan_tensor **tensor)
{
    const restride_shape items = {1, {(int64_t)datum->item_count}};
    const restride_shape *shape = datum->tensor.container || datum->is_absent ? &items : &datum->tensor.shape;
    TRY_NEW(*tensor, &trace->arena, 1);
    **tensor = (struct plan_tensor){.value = value,
                                    .desc = desc_dense(value->tensor.type, shape, RESTRIDE_LAYOUT_PLANAR),
                                    .layout = RESTRIDE_LAYOUT_PLANAR,
                                    .buffer = NO_BUFFER,
                                    .producer = producer};
    return RESTRIDE_OK;
}

/* A constant, or a Loop's counter, comes from no step. */
static restride_status source_of(struct trace *trace, const struct value *value, const struct datum *datum,
                                 const struct plan_tensor **source)
{
    struct plan_tensor *made = NULL;
    if (!datum->source)
        TRY(new_tensor(trace, value, datum, NO_STEP, &made));
    *source = made ? made : datum->source;
    return RESTRIDE_OK;
}

restride_status trace_inputs(struct trace *trace, struct datum *inputs)
{
    const struct graph *graph = trace->plan.graph;
    TRY_NEW(trace->plan.inputs, &trace->arena, graph->inputs.count);
    for (size_t i = 0; i < graph->inputs.count; i++) {
        struct plan_tensor *tensor;
        TRY(new_tensor(trace, graph->inputs.items[i], &inputs[i], NO_STEP, &tensor));
        tensor->buffer = i;
        TRY_PUSH(trace->plan.buffers, &trace->arena, (struct plan_buffer){BUFFER_INPUT, i});
        inputs[i].source = trace->plan.inputs[i] = tensor;
    }
    return RESTRIDE_OK;
}

restride_status trace_outputs(struct trace *trace, const struct datum *outputs)
{
    const struct graph *graph = trace->plan.graph;
    TRY_NEW(trace->plan.outputs, &trace->arena, graph->outputs.count);
    for (size_t i = 0; i < graph->outputs.count; i++)
        TRY(source_of(trace, graph->outputs.items[i].value, &outputs[i], &trace->plan.outputs[i]));
    return RESTRIDE_OK;
}

struct traced_node {
    const struct node *node;
    const struct plan_tensor *outputs[];
};

static struct traced_node *find_traced(const struct trace *trace, const struct node *node)
{
    return map_get_bytes(&trace->outputs_by_node, &node, sizeof node);
}

static restride_status add_traced(struct trace *trace, const struct node *node, struct traced_node **traced)
{
    TRY_ALLOC(*traced = arena_array(&trace->arena, 1, sizeof **traced + node->output_count * sizeof(void *)));
    (*traced)->node = node;
    return map_put_bytes(&trace->outputs_by_node, &trace->arena, &(*traced)->node, sizeof node, *traced);
}

static void mark_outputs(const struct traced_node *traced, const struct node_run *run)
{
    for (size_t i = 0; i < run->node->output_count; i++)
        run->outputs[i].source = traced->outputs[i];
}

static restride_status add_step(struct trace *trace, const struct plan_step *step, double seconds)
{
    TRY_PUSH(trace->plan.steps, &trace->arena, *step);
    TRY_PUSH(trace->seconds, &trace->arena, seconds);
    return RESTRIDE_OK;
}

/* A stage's plan while it is joined to the whole. */
struct joining {
    struct trace *trace;
    const struct node_run *run;
    const struct plan *plan;
    size_t first_step;
};

static restride_status move_tensor(const struct joining *joining, const struct plan_tensor **tensor)
{
    const struct plan_tensor *own = *tensor;
    const struct plan_buffer *buffer = &joining->plan->buffers.items[own->buffer];
    if (own->producer == NO_STEP && buffer->kind == BUFFER_INPUT)
        return source_of(joining->trace, own->value, &joining->run->inputs[buffer->index], tensor);
    struct plan_tensor *moved = arena_copy(&joining->trace->arena, own, 1, sizeof *own);
    TRY_ALLOC(moved);
    moved->buffer = NO_BUFFER;
    if (moved->producer != NO_STEP)
        moved->producer += joining->first_step;
    *tensor = moved;
    return RESTRIDE_OK;
}

static restride_status move_tensors(const struct joining *joining, const struct plan_tensor ***tensors, size_t count)
{
    TRY_ALLOC(*tensors = arena_copy(&joining->trace->arena, *tensors, count, sizeof **tensors));
    for (size_t i = 0; i < count; i++)
        TRY(move_tensor(joining, &(*tensors)[i]));
    return RESTRIDE_OK;
}

static restride_status join_stage(const struct joining *joining, const struct plan_report *report,
                                  struct traced_node *traced)
{
    struct trace *trace = joining->trace;
    const struct plan *plan = report->plan;
    const size_t first_region = joining->first_step ? trace->plan.steps.items[joining->first_step - 1].region + 1 : 0;
    for (size_t s = 0; s < plan->steps.count; s++) {
        struct plan_step step = plan->steps.items[s];
        step.region += first_region;
        /* In a Loop, the time is that of all iterations, and so must the work be. */
        const double repeats =
            report->step_seconds ? profile_repeats(&trace->request->profile, profile_key_of(&step)) : 1;
        step.repeats = repeats;
        step.flops *= repeats;
        step.bytes = (size_t)((double)step.bytes * repeats);
        TRY(move_tensors(joining, &step.inputs, step.input_count));
        TRY(move_tensors(joining, &step.outputs, step.output_count));
        TRY(add_step(trace, &step, report->step_seconds ? report->step_seconds[s] : 0));
    }
    for (size_t i = 0; i < report->note_count; i++) {
        struct plan_note note = report->notes[i];
        note.step += joining->first_step;
        TRY_PUSH(trace->notes, &trace->arena, note);
    }
    for (size_t i = 0; i < traced->node->output_count; i++) {
        traced->outputs[i] = plan->outputs[i];
        TRY(move_tensor(joining, &traced->outputs[i]));
    }
    trace->plan.arena_bytes = (size_t)max_i64((int64_t)trace->plan.arena_bytes, (int64_t)plan->arena_bytes);
    return RESTRIDE_OK;
}

restride_status trace_stage(struct trace *trace, const struct node_run *run, size_t stage, const struct tensor *inputs)
{
    struct traced_node *traced = find_traced(trace, run->node);
    if (!traced) {
        struct plan_cache *cache = &trace->request->variant->caches[stage];
        trace->stages[stage] = trace->request->stage_plans[stage];
        lru_retain(&trace->stages[stage]->entry);
        struct plan_report report = {.plan = trace->stages[stage]->plan};
        TRY(trace_annotate(trace, cache, inputs, &report));
        TRY(add_traced(trace, run->node, &traced));
        TRY(join_stage(&(struct joining){trace, run, report.plan, trace->plan.steps.count}, &report, traced));
    }
    mark_outputs(traced, run);
    return RESTRIDE_OK;
}

/* The step follows those of its bodies, and reads their results as well as its own inputs. */
static restride_status add_interpreted_step(struct trace *trace, const struct node_run *run, struct plan_step *step,
                                            struct traced_node **traced)
{
    const struct node *node = run->node;
    const size_t index = trace->plan.steps.count;
    TRY(add_traced(trace, node, traced));
    step->nodes = &(*traced)->node;
    step->region = index ? trace->plan.steps.items[index - 1].region + 1 : 0;
    TRY_NEW(step->outputs, &trace->arena, node->output_count);
    for (size_t i = 0; i < node->output_count; i++) {
        if (!node->outputs[i])
            continue;
        if (node->bodies[0] && run->outputs[i].source)
            step->inputs[step->input_count++] = run->outputs[i].source;
        struct plan_tensor *tensor;
        TRY(new_tensor(trace, node->outputs[i], &run->outputs[i], index, &tensor));
        step->outputs[step->output_count++] = (*traced)->outputs[i] = tensor;
    }
    const struct profile *profile = &trace->request->profile;
    return add_step(trace, step, profile->runs ? profile_mean(profile, node) : 0);
}

restride_status trace_interpreted(struct trace *trace, const struct node_run *run)
{
    const struct node *node = run->node;
    struct traced_node *traced = find_traced(trace, node);
    struct plan_step step = {.kind = STEP_INTERPRETED,
                             .op = node_op_name(node),
                             .name = node->name,
                             .kernel = "interpreter",
                             .layout = RESTRIDE_LAYOUT_PLANAR,
                             .executed = true,
                             .node_count = 1};
    if (!traced)
        TRY_NEW(step.inputs, &trace->arena, node->input_count + node->output_count);
    for (size_t i = 0; !traced && i < node->input_count; i++)
        if (node->inputs[i])
            TRY(source_of(trace, node->inputs[i], &run->inputs[i], &step.inputs[step.input_count++]));
    TRY(interpret_node(run));
    if (!traced)
        TRY(add_interpreted_step(trace, run, &step, &traced));
    mark_outputs(traced, run);
    return RESTRIDE_OK;
}

/* Runs the request, leaving its outputs and its profile as they are. */
static restride_status trace_staged_run(struct trace *trace, struct plan_report *report)
{
    restride_request *request = trace->request;
    trace->plan.graph = request->variant->program.graph;
    TRY_NEW(trace->stages, &trace->arena, request->variant->program.stages.count);
    const bool is_profiling = request->is_profiling;
    request->is_profiling = false;
    const restride_status status = run_in_stages(request, trace);
    request->is_profiling = is_profiling;
    report->plan = &trace->plan;
    report->notes = trace->notes.items;
    report->note_count = trace->notes.count;
    report->step_seconds = request->profile.runs ? trace->seconds.items : NULL;
    return status;
}

static void trace_free(struct trace *trace)
{
    const struct variant *variant = trace->request->variant;
    for (size_t i = 0; trace->stages && i < variant->program.stages.count; i++)
        cached_plan_release(trace->stages[i]);
    arena_free(&trace->arena);
    *trace = (struct trace){trace->request, trace->has_notes};
}

static restride_status gather_report(struct trace *trace, struct plan_report *report)
{
    restride_request *request = trace->request;
    restride_model *model = request->model;
    request->wants_whole_plan = true;
    const restride_status planned = restride_request_plan(request);
    request->wants_whole_plan = false;
    TRY(planned);
    *report = report_on(model, NULL);
    if (request->variant->program.graph) {
        TRY(make_pasts_dense(request));
        TRY_IN(trace_staged_run(trace, report), "%s", model->name);
        /* A run that only passes its inputs on has no step to time, and was profiled all the same. */
        if (request->profile.runs && !report->step_seconds)
            TRY_NEW(report->step_seconds, &trace->arena, 1);
        return RESTRIDE_OK;
    }
    report->plan = request->plan->plan;
    return request->decoding ? trace_annotate(trace, &model->body.plans, request->body.inputs, report)
                             : trace_annotate(trace, request->variant->caches, request->inputs, report);
}

restride_status trace_open(struct trace *trace, struct plan_report *report)
{
    restride_request *request = trace->request;
    struct budget_scope scope;
    budget_enter(&scope, &request->model->settings.budget);
    restride_status status = gather_report(trace, report);
    if (status != RESTRIDE_OK) {
        trace_free(trace);
        if (falls_back_to_general_variant(request, status))
            status = gather_report(trace, report);
    }
    if (budget_has_refused(&scope, status) && request->variant->program.graph) {
        trace_free(trace);
        request_trim(request);
    }
    return budget_leave(&scope, status);
}

void trace_close(struct trace *trace)
{
    struct budget_scope scope;
    budget_enter(&scope, &trace->request->model->settings.budget);
    trace_free(trace);
    (void)budget_leave(&scope, RESTRIDE_OK);
}
