/* The remedies that are an edit to the model. */
#include "runtime/advice/advisor.h"

#include "ir/semantics/quantization.h"
#include "serialize/report/facts.h"
#include "serialize/report/roofline.h"

/* Adds the source node to those that the action shows and the edit takes. */
static restride_status name_node(const struct advisor *advisor, const char *name, struct plan_action *action,
                                 struct change *change)
{
    if (map_get(&change->names, name))
        return RESTRIDE_OK;
    TRY_PUSH(action->nodes, advisor->arena, name);
    return map_put(&change->names, advisor->arena, name, action);
}

static restride_status name_steps(const struct advisor *advisor, step_test *test, struct plan_action *action,
                                  struct change *change)
{
    const struct plan *plan = advisor->report->plan;
    for (const struct plan_step *step = plan->steps.items; step < plan->steps.items + plan->steps.count; step++)
        if (step->executed && test(plan, step))
            TRY(name_node(advisor, node_principal_origin(principal_node(step)).name, action, change));
    return RESTRIDE_OK;
}

/* Reference code */

static bool is_reference_of_other_type(const struct plan *plan, const struct plan_step *step)
{
    (void)plan;
    if (!step_is_fallback(step) || !step->input_count || step->nodes[0]->op == OP_CAST)
        return false;
    const restride_type type = step->inputs[0]->desc.type;
    return type != RESTRIDE_FLOAT32 && type != RESTRIDE_STRING && type != RESTRIDE_BOOL;
}

static restride_status compute_them_in_float32(struct advisor *advisor)
{
    if (!is_worthwhile(advisor, time_of_steps(advisor, is_reference_of_other_type)))
        return RESTRIDE_OK;
    struct plan_action action = {
        "float32", "Compute in float32 what runs on reference code",
        "These nodes have no tuned kernel for their element type. If float32 is exact enough, export them with that "
        "type, or put a Cast before and after them."};
    struct change change = {*advisor->loading, compute_in_float32};
    TRY(name_steps(advisor, is_reference_of_other_type, &action, &change));
    return try_action(advisor, action, &change);
}

/* One action for each operator of the model. */
struct slow_operator {
    struct plan_action action;
    struct change change;
    double time;
};

restride_status leave_reference_code(struct advisor *advisor)
{
    TRY(compute_them_in_float32(advisor));
    const bool is_retyped = has_action(advisor, "float32");
    const struct plan *plan = advisor->report->plan;
    LIST(struct slow_operator *) operators = {0};
    struct map by_name = {0};
    for (size_t s = 0; s < plan->steps.count; s++) {
        const struct plan_step *step = &plan->steps.items[s];
        if (!step_is_fallback(step) || (is_retyped && is_reference_of_other_type(plan, step)))
            continue;
        const struct origin origin = node_principal_origin(step->nodes[0]);
        struct slow_operator *slow = map_get(&by_name, origin.op);
        if (!slow) {
            TRY_NEW(slow, advisor->arena, 1);
            slow->action = (struct plan_action){
                "reference_code", arena_format(advisor->arena, "Take %s out of the model", origin.op),
                "It has no tuned kernel, and runs on plain reference code on one thread. Express it with operators "
                "that are tuned (docs/operators.md), or compute it outside the model. The saving is all of its time, "
                "less what takes its place."};
            TRY(map_put(&by_name, advisor->arena, origin.op, slow));
            TRY_PUSH(operators, advisor->arena, slow);
        }
        slow->time += step_time(advisor->report, s);
        TRY(name_node(advisor, origin.name, &slow->action, &slow->change));
    }
    for (size_t i = 0; i < operators.count; i++)
        TRY(estimate_action(advisor, operators.items[i]->action, operators.items[i]->time));
    return RESTRIDE_OK;
}

/* Quantisation */

static bool is_float_layer(const struct plan_step *step, enum op op)
{
    const struct node *node = step->kind == STEP_KERNEL ? principal_node(step) : NULL;
    return node && node->op == op && node->inputs[1]->constant;
}

static bool is_float_convolution(const struct plan *plan, const struct plan_step *step)
{
    (void)plan;
    return is_float_layer(step, OP_CONV);
}

static bool is_float_matmul(const struct plan *plan, const struct plan_step *step)
{
    (void)plan;
    return is_float_layer(step, OP_MATMUL);
}

static bool is_any_float_layer(const struct plan *plan, const struct plan_step *step)
{
    return is_float_convolution(plan, step) || is_float_matmul(plan, step);
}

static bool is_static_integer_layer(const struct plan *plan, const struct plan_step *step)
{
    (void)plan;
    const struct node *node = step->node_count ? principal_node(step) : NULL;
    return node && (node->op == OP_QUANTIZED_CONV || node->op == OP_QUANTIZED_MATMUL) && node->inputs[A_SCALE_INPUT] &&
           !node->inputs[A_SCALE_INPUT]->producer;
}

/* Its bytes go straight back to floats, for all who read them. */
static bool is_idle_quantize(const struct node *node)
{
    if (node->op != OP_QUANTIZE || node->outputs[0]->output_count)
        return false;
    FOR_EACH_USE (use, node->outputs[0])
        if (use->node->op != OP_DEQUANTIZE)
            return false;
    return true;
}

static restride_status remove_idle_pairs(struct advisor *advisor)
{
    struct plan_action action = {
        "remove_qdq", "Remove the Q and DQ pairs that no 8-bit kernel uses",
        "Each of these QuantizeLinear nodes is undone at once by a DequantizeLinear. The pair costs a pass over the "
        "tensor, and keeps its neighbours from being fused. Without it the tensor is not rounded."};
    struct change change = {*advisor->loading, remove_quantize_pairs};
    const struct plan *plan = advisor->report->plan;
    for (const struct plan_step *step = plan->steps.items; step < plan->steps.items + plan->steps.count; step++)
        for (size_t i = 0; i < step->node_count; i++)
            if (is_idle_quantize(step->nodes[i]))
                TRY(name_node(advisor, node_principal_origin(step->nodes[i]).name, &action, &change));
    return action.nodes.count ? try_action(advisor, action, &change) : RESTRIDE_OK;
}

static restride_status quantize_remaining_layers(struct advisor *advisor)
{
    if (time_of_steps(advisor, is_static_integer_layer) == 0 ||
        !is_worthwhile(advisor, time_of_steps(advisor, is_any_float_layer)))
        return RESTRIDE_OK;
    struct plan_action action = {
        "quantize_layers", "Quantise the layers that break the 8-bit chain",
        "The model is dequantised before these layers, and quantised again after them. Give each 8-bit weights, and a "
        "Q and DQ pair on its input and output. Check the accuracy, since they may have been left out for its sake."};
    struct change change = {*advisor->loading, quantize_layers};
    const struct plan *plan = advisor->report->plan;
    for (const struct plan_step *step = plan->steps.items; step < plan->steps.items + plan->steps.count; step++)
        for (size_t i = 0; is_any_float_layer(plan, step) && i < step->node_count; i++)
            if (step->nodes[i]->op == OP_CONV || step->nodes[i]->op == OP_MATMUL)
                TRY(name_node(advisor, node_principal_origin(step->nodes[i]).name, &action, &change));
    return try_action(advisor, action, &change);
}

restride_status mend_quantized_chains(struct advisor *advisor)
{
    TRY(remove_idle_pairs(advisor));
    return quantize_remaining_layers(advisor);
}

static bool quantizes(const struct plan *plan, const struct plan_step *step)
{
    for (size_t i = 0; i < step->node_count; i++)
        if (step->nodes[i]->op == OP_QUANTIZE)
            return true;
    return is_static_integer_layer(plan, step);
}

/* Quantisers expect a model that has no pairs yet. */
restride_status quantize_model(struct advisor *advisor)
{
    const double convolutions = time_of_steps(advisor, is_float_convolution);
    const double matmuls = time_of_steps(advisor, is_float_matmul);
    if (time_of_steps(advisor, quantizes) > 0 || convolutions + matmuls < advisor->time / 2)
        return RESTRIDE_OK;
    if (convolutions > matmuls)
        return try_action(
            advisor,
            (struct plan_action){"quantize_static", "Quantise the model to 8 bits",
                                 "Use quantize_static of onnxruntime.quantization, or NNCF, with some of "
                                 "your inputs to calibrate on. The results change, so check the accuracy."},
            &(struct change){*advisor->loading, quantize_statically});
    return try_action(advisor,
                      (struct plan_action){"quantize_dynamic", "Quantise the MatMuls to 8 bits",
                                           "Use quantize_dynamic of onnxruntime.quantization, which needs no data to "
                                           "calibrate on. The results change, so check the accuracy."},
                      &(struct change){*advisor->loading, quantize_dynamically});
}
