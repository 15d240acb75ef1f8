/* Says why each copy is there, or is not. The price of an alternative comes from solving the whole graph again with
 * that alternative demanded. */
#include "passes/plan/costs.h"

#include "ir/tensor/desc.h"
#include "passes/plan/forcing.h"
#include "passes/plan/views.h"

#include <math.h>

/* Nodes, summed over the solutions: a few seconds' work. Past it, alternatives go unpriced. */
enum { SOLVING_BUDGET = 400000, OPERANDS_WORTH_A_NODE = 8 };

struct explainer {
    struct planning *planning;
    const struct plan *plan;
    struct arena *arena;
    struct problem problem;
    double total;
    size_t budget, work_of_a_solution;
    const struct node_state **nodes_by_id;
    const struct plan_step **first_readers; /* of each Reorder's output, by step */
    LIST(struct plan_note) notes;
    bool *lacks_a_phrase;
};

/* Parts of a note may be NULL, so running out of memory for one would not show. */
static const char *checked_phrase(const struct explainer *explainer, const char *phrase)
{
    *explainer->lacks_a_phrase |= !phrase;
    return phrase ? phrase : "";
}

#define PHRASE(explainer, ...) checked_phrase(explainer, arena_format((explainer)->arena, __VA_ARGS__))

static const struct node_state *node_state_of(const struct explainer *explainer, const struct node *node)
{
    return explainer->nodes_by_id[node->id];
}

static const struct plan_step *producer_of(const struct explainer *explainer, const struct plan_tensor *tensor)
{
    return tensor->producer == NO_STEP ? NULL : &explainer->plan->steps.items[tensor->producer];
}

static const char *step_title(const struct explainer *explainer, const struct plan_step *step)
{
    return PHRASE(explainer, "%s \"%s\"", step->op, node_principal_origin(step->nodes[0]).name);
}

static const char *output_title(const struct explainer *explainer, const struct value *value)
{
    const struct graph *graph = explainer->plan->graph;
    size_t index = value->output_hint % graph->outputs.count;
    for (size_t i = 0; i < graph->outputs.count && graph->outputs.items[index].value != value; i++)
        index = (index + 1) % graph->outputs.count;
    return PHRASE(explainer, "output \"%s\"", graph->outputs.items[index].name);
}

static const char *format_of(const struct explainer *explainer, const struct plan_tensor *tensor)
{
    if (tensor->layout == RESTRIDE_LAYOUT_AUTO)
        return "a permuted view";
    return desc_meets(&tensor->desc, tensor->layout, RESTRIDE_DENSE, NULL)
               ? layout_name(tensor->layout)
               : PHRASE(explainer, "a strided %s view", layout_name(tensor->layout));
}

static restride_status solve_with(struct explainer *explainer, const struct demand *demand, double *total)
{
    struct pricing pricing = {.problem = &explainer->problem, .demand = demand};
    const restride_status status = pricing_solve(&pricing);
    *total = pricing.pbqp.total;
    arena_free(&pricing.pbqp.arena);
    return status;
}

static bool has_options(const struct planning *planning)
{
    return planning->options.layout != RESTRIDE_LAYOUT_AUTO || planning->options.split != RESTRIDE_SPLIT_AUTO ||
           planning->options.override_count;
}

enum verdict { COSTS_MORE, FORBIDDEN_BY_OPTION, IMPOSSIBLE, NOT_PRICED };

static restride_status price_alternative(struct explainer *explainer, struct demand demand, struct plan_note *note,
                                         enum verdict *verdict)
{
    const size_t work = explainer->work_of_a_solution;
    note->alternative_cost = NAN;
    *verdict = NOT_PRICED;
    if (work > explainer->budget) {
        note->alternative = "not worked out, since the graph has too many such decisions";
        return RESTRIDE_OK;
    }
    explainer->budget -= work;
    double total;
    TRY(solve_with(explainer, &demand, &total));
    *verdict = COSTS_MORE;
    if (isinf(total) && has_options(explainer->planning)) {
        demand.lifts_options = true;
        TRY(solve_with(explainer, &demand, &total));
        *verdict = FORBIDDEN_BY_OPTION;
    }
    if (isinf(total))
        *verdict = IMPOSSIBLE;
    else
        note->alternative_cost = total - explainer->total;
    return RESTRIDE_OK;
}

static const char *advise_lifting(const struct explainer *explainer)
{
    const struct plan_options *options = &explainer->planning->options;
    const char *given[3] = {"", "", ""};
    size_t count = 0;
    if (options->layout != RESTRIDE_LAYOUT_AUTO)
        given[count++] = "--layout";
    if (options->split != RESTRIDE_SPLIT_AUTO)
        given[count++] = "--split";
    if (options->override_count)
        given[count++] = "--node-layout or --node-kernel";
    return PHRASE(explainer, "drop %s%s%s%s%s, which rules the cheaper alternative out", given[0],
                  count > 1 ? " or " : "", given[1], count > 2 ? " or " : "", given[2]);
}

/* Lifting an option is no advice where the planner would make the same choice without it. */
static bool is_options_fault(enum verdict verdict, const struct plan_note *note)
{
    return verdict == FORBIDDEN_BY_OPTION && note->alternative_cost < 0;
}

/* For a note that names nothing else which a user can do. */
static const char *usual_advice(const struct explainer *explainer, enum verdict verdict, const struct plan_note *note)
{
    if (is_options_fault(verdict, note))
        return advise_lifting(explainer);
    if (!note->is_copy)
        return "nothing to do: nothing is copied";
    if (verdict == IMPOSSIBLE)
        return "nothing to do: this copy cannot be avoided";
    return note->alternative_cost < 0 ? "nothing to do: no option selects that alternative alone"
                                      : "nothing to do: this copy is the cheapest choice";
}

static const char *advise_strides(const struct explainer *explainer)
{
    const struct plan_options *options = &explainer->planning->options;
    return options->strided_outputs || options->ignores_strided_outputs
               ? NULL
               : "pass --strided-outputs if your program can read strided arrays";
}

static restride_status add_note(struct explainer *explainer, enum verdict verdict, struct plan_note *note)
{
    if (!note->advice)
        note->advice = usual_advice(explainer, verdict, note);
    TRY_ALLOC(note->choice && note->reason && note->alternative && note->advice);
    TRY_PUSH(explainer->notes, explainer->arena, *note);
    return RESTRIDE_OK;
}

/* Reorders */

static void blame_output(const struct explainer *explainer, const struct plan_tensor *source, struct plan_note *note)
{
    const enum buffer_kind home = explainer->plan->buffers.items[source->buffer].kind;
    const struct plan_step *producer = producer_of(explainer, source);
    note->forced_by = output_title(explainer, source->value);
    note->advice = source->desc.block > 1 ? NULL : advise_strides(explainer);
    if (explainer->planning->options.strided_outputs) {
        note->reason = "strides cannot describe a blocked output to the host";
    } else if (producer && producer->kind == STEP_SPLIT && explainer->planning->options.split == RESTRIDE_SPLIT_VIEW) {
        note->reason = "an output must be dense, and --split view made this one a view";
        note->advice = "drop --split, for one pass over the input";
    } else if (desc_meets(&source->desc, RESTRIDE_LAYOUT_PLANAR, RESTRIDE_DENSE, NULL)) {
        note->reason = home == BUFFER_ARENA
                           ? "an output needs a buffer of its own, and this one is part of a larger tensor"
                           : "an output needs a buffer of its own, and this one shares an input's, a constant's or "
                             "another output's";
    } else {
        note->reason = "an output must be dense and planar";
    }
}

static void blame_consumer(const struct explainer *explainer, const struct plan_step *reorder,
                           const struct plan_step *reader, enum verdict verdict, struct plan_note *note)
{
    const char *layout = layout_name(reorder->layout);
    const struct node_state *node = node_state_of(explainer, reader->nodes[0]);
    note->forced_by = step_title(explainer, reader);
    if (reader->kind == STEP_CUSTOM) {
        note->reason = PHRASE(explainer, "the consumer is a custom operator, which reads dense %s data", layout);
        note->advice = "let the custom operator accept its producer's layout";
    } else if (reader->kind == STEP_REFERENCE) {
        note->reason = "the consumer has no tuned kernel, and its reference implementation reads dense planar data";
        note->advice = "replace the consumer by an operator or element type that docs/operators.md lists as tuned";
    } else if (verdict != COSTS_MORE &&
               (layout_forced_on(&explainer->problem, node) == reorder->layout || node->forced_kernel)) {
        note->reason = PHRASE(explainer, "an option holds the consumer to a kernel that reads %s", layout);
    } else if (reader->kind == STEP_VIEW || reader->kind == STEP_SPLIT) {
        note->reason =
            PHRASE(explainer, "the consumer is a view, and what follows it needs the strides of %s data", layout);
    } else {
        note->reason = PHRASE(explainer, "the consumer's kernel %s reads %s", reader->kernel, layout);
    }
}

static const char *with_source(const struct explainer *explainer, const struct plan_tensor *source, const char *reason)
{
    const struct plan_step *producer = producer_of(explainer, source);
    if (!reason || (producer && producer->kind != STEP_CUSTOM && producer->kind != STEP_REFERENCE))
        return reason;
    const char *given = source->value->is_input ? "an input arrives planar" : "a constant is planar";
    const char *written = producer && producer->kind == STEP_CUSTOM
                              ? "the producer is a custom operator that writes another layout"
                              : "the producer's reference implementation writes planar";
    return PHRASE(explainer, "%s, and %s", producer ? written : given, reason);
}

static void word_rounding(const struct explainer *explainer, const struct plan_step *reader, struct plan_note *note)
{
    note->choice = "float32 to bfloat16";
    note->reason = "the consumer multiplies in bfloat16, and one pass costs less than rounding in each of its parts";
    note->forced_by = step_title(explainer, reader);
}

static restride_status explain_reorder(struct explainer *explainer, size_t index)
{
    const struct plan_step *step = &explainer->plan->steps.items[index];
    const struct plan_tensor *source = step->inputs[0];
    const char *from = format_of(explainer, source);
    struct plan_note note = {.step = index,
                             .tensor = source,
                             .is_copy = true,
                             .bytes = step->bytes,
                             .cost = step->cost,
                             .choice = PHRASE(explainer, "%s to dense %s", from, layout_name(step->layout)),
                             .alternative = "the best plan without this Reorder"};
    const struct plan_step *reader = explainer->first_readers[index];
    const struct plan_step *producer = producer_of(explainer, source);
    enum verdict verdict;
    TRY(price_alternative(explainer, (struct demand){DEMAND_NO_REORDER, state_of(explainer->planning, source->value)},
                          &note, &verdict));
    if (step->outputs[0]->desc.type != source->desc.type) {
        word_rounding(explainer, reader, &note);
        return add_note(explainer, verdict, &note);
    }
    if (reader && reader->kind == STEP_REORDER) {
        note.reason = "it is then rounded to bfloat16, from dense planar data";
    } else if (reader) {
        blame_consumer(explainer, step, reader, verdict, &note);
        note.reason = with_source(explainer, source, note.reason);
    } else {
        blame_output(explainer, source, &note);
    }
    if (producer && producer->kind == STEP_CUSTOM) {
        note.forced_by = step_title(explainer, producer);
        note.advice = "let the custom operator accept its consumer's layout";
    }
    if (verdict == IMPOSSIBLE || (!reader && explainer->plan->buffers.items[source->buffer].kind == BUFFER_OUTPUT)) {
        note.alternative = "none: no form that the producer can give suits all its consumers";
        note.alternative_cost = NAN;
        verdict = IMPOSSIBLE;
    } else if (reader && is_options_fault(verdict, &note)) {
        note.advice = advise_lifting(explainer);
    }
    return add_note(explainer, verdict, &note);
}

/* Splits and Concats */

static const char *first_user_title(const struct explainer *explainer, const struct value *value)
{
    if (value->output_count)
        return output_title(explainer, value);
    return value->uses ? PHRASE(explainer, "%s \"%s\"", node_op_name(value->uses->node), value->uses->node->name)
                       : NULL;
}

static bool lies_in_a_concat(const struct explainer *explainer, const struct plan_tensor *tensor)
{
    return explainer->plan->buffers.items[tensor->buffer].bytes > desc_span_bytes(&tensor->desc);
}

static void word_split(const struct explainer *explainer, enum verdict verdict, struct plan_note *note)
{
    const struct plan_options *options = &explainer->planning->options;
    const bool is_output = note->tensor->value->output_count > 0;
    const bool fills_concat = note->is_copy && lies_in_a_concat(explainer, note->tensor);
    note->choice = fills_concat ? "copied into its place in a Concat" : note->is_copy ? "dense copy" : "view";
    note->forced_by = first_user_title(explainer, note->tensor->value);
    if (options->split != RESTRIDE_SPLIT_AUTO) {
        note->reason = note->is_copy ? "--split copy asks for it" : "--split view asks for it";
        note->forced_by = "--split";
    } else if (!note->is_copy) {
        note->reason = is_output && options->strided_outputs
                           ? "the host accepts strided outputs"
                           : "reading through strides costs its consumers less than a copy";
    } else if (fills_concat) {
        note->reason = "the Concat would have to copy it otherwise";
    } else if (is_output) {
        note->reason = "an output must be dense, and one pass over the input costs less than a Reorder for each view";
        note->advice = advise_strides(explainer);
    } else {
        note->reason = verdict == IMPOSSIBLE ? "it starts inside a block of channels"
                                             : "its consumers would lose more on a view than the copy costs";
    }
}

static const char *why_not_in_place(const struct explainer *explainer, const struct plan_step *concat,
                                    const struct plan_tensor *input, const struct view *part, enum verdict verdict)
{
    const struct plan_step *producer = producer_of(explainer, input);
    if (!producer)
        return "an input or a constant lies in memory of its own";
    if (producer->kind == STEP_VIEW || (producer->kind == STEP_SPLIT && input->buffer == producer->inputs[0]->buffer))
        return "it is a view of another tensor";
    if (input->buffer == concat->outputs[0]->buffer || lies_in_a_concat(explainer, input))
        return "a tensor lives in one place, and this one is already part of a Concat";
    if (part->desc.first_lane)
        return "its place starts inside a block of channels";
    return verdict == IMPOSSIBLE
               ? "its producer cannot write through these strides"
               : "its producer and other consumers would lose more on the strides than the copy costs";
}

static void word_concat(const struct explainer *explainer, const struct view *part, enum verdict verdict,
                        struct plan_note *note)
{
    const struct plan_step *producer = producer_of(explainer, note->tensor);
    const struct plan_step *concat = &explainer->plan->steps.items[note->step];
    note->choice = note->is_copy ? "copied in" : "written in place";
    note->forced_by = producer ? step_title(explainer, producer) : NULL;
    note->reason = note->is_copy ? why_not_in_place(explainer, concat, note->tensor, part, verdict)
                                 : "its producer writes straight into the Concat's output";
}

static restride_status explain_parts(struct explainer *explainer, size_t index)
{
    const struct plan_step *step = &explainer->plan->steps.items[index];
    const struct target *target = explainer->planning->target;
    const bool is_split = step->kind == STEP_SPLIT;
    const struct plan_tensor *whole = is_split ? step->inputs[0] : step->outputs[0];
    const struct node_state *node = node_state_of(explainer, step->nodes[0]);
    const int axis = parted_axis(node);
    int64_t start = 0;
    for (size_t i = 0; i < (is_split ? step->output_count : step->input_count); i++) {
        const struct plan_tensor *piece = is_split ? step->outputs[i] : step->inputs[i];
        const struct view part = view_of_part(&whole->desc, axis, start, piece->desc.shape.dims[axis]);
        start += piece->desc.shape.dims[axis];
        struct plan_note note = {.step = index,
                                 .tensor = piece,
                                 .is_copy = !lies_at(piece, whole, &part),
                                 .bytes = desc_bytes(&piece->desc)};
        if (note.bytes == 0)
            continue;
        if (note.is_copy)
            note.cost =
                target_copy_cost(target, is_split ? &part.desc : &piece->desc, is_split ? &piece->desc : &part.desc);
        const char *without_copy =
            is_split ? "a view, with any Reorder that its consumers then need" : "having its producer write in place";
        note.alternative = note.is_copy ? without_copy : "a copy";
        enum verdict verdict;
        const struct demand demand = {note.is_copy ? DEMAND_NO_COPY : DEMAND_COPY,
                                      state_of(explainer->planning, piece->value), node};
        TRY(price_alternative(explainer, demand, &note, &verdict));
        if (verdict == IMPOSSIBLE || (note.is_copy && piece->buffer == whole->buffer)) {
            note.alternative = "none";
            note.alternative_cost = NAN;
            verdict = IMPOSSIBLE;
        }
        if (is_split)
            word_split(explainer, verdict, &note);
        else
            word_concat(explainer, &part, verdict, &note);
        TRY(add_note(explainer, verdict, &note));
    }
    return RESTRIDE_OK;
}

static restride_status index_plan(struct explainer *explainer)
{
    const struct planning *planning = explainer->planning;
    const struct plan *plan = explainer->plan;
    TRY_NEW(explainer->nodes_by_id, explainer->arena, planning->graph->node_id_limit);
    for (size_t n = 0; n < planning->node_count; n++) {
        const struct node *node = planning->nodes[n].node;
        explainer->nodes_by_id[node->id] = &planning->nodes[n];
        explainer->work_of_a_solution += 1 + (node->input_count + node->output_count) / OPERANDS_WORTH_A_NODE;
    }
    TRY_NEW(explainer->first_readers, explainer->arena, plan->steps.count);
    for (size_t s = plan->steps.count; s-- > 0;)
        for (size_t i = 0; i < plan->steps.items[s].input_count; i++)
            if (plan->steps.items[s].inputs[i]->producer != NO_STEP)
                explainer->first_readers[plan->steps.items[s].inputs[i]->producer] = &plan->steps.items[s];
    return RESTRIDE_OK;
}

static restride_status explain_steps(struct explainer *explainer, const struct tensor *inputs)
{
    const struct plan *plan = explainer->plan;
    struct tensor *decided_for;
    TRY_ALLOC(decided_for = arena_copy(explainer->arena, inputs, plan->graph->inputs.count, sizeof *inputs));
    for (size_t i = 0; i < plan->graph->inputs.count; i++)
        decided_for[i].shape = plan->decided_for[i];
    TRY(planning_set_shapes(explainer->planning, decided_for));
    TRY(problem_build(explainer->planning, &explainer->problem));
    TRY(solve_with(explainer, NULL, &explainer->total));
    TRY(index_plan(explainer));
    for (size_t s = 0; s < plan->steps.count; s++) {
        const enum step_kind kind = plan->steps.items[s].kind;
        if (kind == STEP_REORDER)
            TRY(explain_reorder(explainer, s));
        else if (kind == STEP_SPLIT || kind == STEP_CONCAT)
            TRY(explain_parts(explainer, s));
    }
    return *explainer->lacks_a_phrase ? OUT_OF_MEMORY() : RESTRIDE_OK;
}

restride_status planner_explain(const struct planner *planner, const struct tensor *inputs, struct arena *arena,
                                struct plan_report *report)
{
    struct planning planning;
    struct explainer explainer = {.planning = &planning,
                                  .plan = report->plan,
                                  .arena = arena,
                                  .budget = SOLVING_BUDGET,
                                  .lacks_a_phrase = &(bool){false}};
    restride_status status = planning_start(planner, &planning);
    if (status == RESTRIDE_OK)
        status = explain_steps(&explainer, inputs);
    planning_free(&planning);
    arena_free(&explainer.problem.arena);
    report->notes = explainer.notes.items;
    report->note_count = explainer.notes.count;
    return status;
}
