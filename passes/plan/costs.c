#include "passes/plan/costs.h"

#include "ir/tensor/desc.h"
#include "passes/plan/forcing.h"
#include "passes/plan/views.h"

#include <math.h>

static const struct target *target_of(const struct pricing *pricing)
{
    return pricing->problem->planning->target;
}

static struct value_forms *forms_for(const struct pricing *pricing, const struct value_state *value)
{
    return &pricing->problem->values[value->index];
}

static bool is_demanded(const struct pricing *pricing, enum demand_kind kind, const struct value_state *value)
{
    return pricing->demand && pricing->demand->kind == kind && pricing->demand->value == value;
}

static double copy_cost(const struct pricing *pricing, const restride_desc *from, const restride_desc *to)
{
    return desc_bytes(from) ? target_copy_cost(target_of(pricing), from, to) : 0;
}

/* Edges: what a node's choice and a value's state cost together */

static double reorder_cost(const struct pricing *pricing, const struct value_state *value, int from, int dense)
{
    struct form *forms = forms_for(pricing, value)->forms.items;
    if (is_demanded(pricing, DEMAND_NO_REORDER, value) || forms[from].placement.kind == FORM_ROUNDED)
        return INFINITY;
    double *cost = &forms[from].reorder_costs[dense];
    if (*cost == 0)
        *cost = copy_cost(pricing, &forms[from].desc, &forms[dense].desc) + target_of(pricing)->traits.step_cost;
    return *cost;
}

/* A Reorder that the state shares is paid for there, once. */
static double dense_copy_cost(const struct pricing *pricing, const struct value_state *value,
                              const struct residence *state, int dense)
{
    return state->shared_reorders >> dense & 1 ? 0 : reorder_cost(pricing, value, state->form, dense);
}

/* The Reorder that rounds reads dense planar data. */
static double rounding_cost(const struct pricing *pricing, const struct value_state *value,
                            const struct residence *state)
{
    const struct form *forms = forms_for(pricing, value)->forms.items, *form = &forms[state->form];
    if (form->placement.kind == FORM_ROUNDED)
        return 0;
    if (is_demanded(pricing, DEMAND_NO_REORDER, value))
        return INFINITY;
    const restride_desc rounded = desc_dense(RESTRIDE_BFLOAT16, &value->tensor.shape, RESTRIDE_LAYOUT_PLANAR);
    return copy_cost(pricing, &forms[0].desc, &rounded) + target_of(pricing)->traits.step_cost +
           (form_meets(form, RESTRIDE_LAYOUT_PLANAR, RESTRIDE_DENSE) ? 0 : dense_copy_cost(pricing, value, state, 0));
}

static bool is_input_of(const restride_node *node, const restride_value *value)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] == value)
            return true;
    return false;
}

/* Of several nodes in a chain that read one value, the first pays. */
static bool pays_for(const struct choice *choice, const restride_value *value)
{
    for (size_t i = 0; i < choice->position; i++)
        if (is_input_of(choice->offer->given.nodes[i], value))
            return false;
    return true;
}

static double kernel_read_cost(const struct pricing *pricing, const struct choice *choice,
                               const struct value_state *value, const struct residence *state)
{
    const struct kernel_offer *offer = choice->offer;
    if (choice->position > 0 && offer->given.nodes[choice->position - 1] == value->shown.producer)
        return state->chain == offer ? 0 : INFINITY;
    if (state->chain)
        return INFINITY;
    const struct value_forms *forms = forms_for(pricing, value);
    const struct form *form = &forms->forms.items[state->form];
    double cost = 0;
    for (size_t i = 0; i < offer->given.input_count; i++) {
        const restride_operand *operand = &offer->given.operands[i];
        if (operand->value != &value->shown || !pays_for(choice, operand->value))
            continue;
        if (operand->is_rounded)
            cost += rounding_cost(pricing, value, state);
        else
            cost += form_meets(form, operand->layout, operand->spacing)
                        ? form->access_cost
                        : dense_copy_cost(pricing, value, state, dense_form_for(forms, operand->layout));
    }
    return cost;
}

static double kernel_write_cost(const struct choice *choice, const struct value_state *value,
                                const struct residence *state, const struct form *form)
{
    const struct kernel_offer *offer = choice->offer;
    if (choice->position + 1 < offer->given.node_count)
        return state->chain == offer ? 0 : INFINITY;
    const restride_operand *operand = &offer->given.operands[offer->given.input_count];
    while (operand->value != &value->shown)
        operand++;
    if (operand->is_rounded)
        return form && form->placement.kind == FORM_ROUNDED ? 0 : INFINITY;
    if (!form || !form_is_writable(form) || !form_meets(form, operand->layout, operand->spacing))
        return INFINITY;
    /* Where two layouts happen to coincide, the value goes by its kernel's. */
    const bool is_namesake = operand->spacing == RESTRIDE_ANY_STRIDES || form->placement.layout == operand->layout;
    return form->access_cost + (is_namesake ? 0 : 1e-3);
}

static double view_read_cost(const struct pricing *pricing, const struct node_state *node, const struct choice *choice,
                             const struct value_state *value, const struct residence *state)
{
    if (node->node->inputs[0] != value->value || state->form == choice->form)
        return 0;
    const bool can_reorder = choice->form < forms_for(pricing, value)->dense_count;
    return can_reorder ? dense_copy_cost(pricing, value, state, choice->form) : INFINITY;
}

static double split_write_cost(const struct pricing *pricing, const struct node_state *node,
                               const struct choice *choice, size_t output, int form_index)
{
    const struct value_state *value = state_of_shown_value(node->shown.outputs[output]);
    const struct form *form = &forms_for(pricing, value)->forms.items[form_index];
    const bool is_lifted = pricing->demand && pricing->demand->lifts_options && pricing->demand->value == value;
    const restride_split_mode mode = is_lifted ? RESTRIDE_SPLIT_AUTO : pricing->problem->planning->options.split;
    const bool is_asked = pricing->demand && pricing->demand->node == node;
    if (form_index == choice->view_forms[output])
        return mode == RESTRIDE_SPLIT_COPY || (is_asked && is_demanded(pricing, DEMAND_COPY, value)) ? INFINITY : 0;
    if (!form_is_writable(form) || mode == RESTRIDE_SPLIT_VIEW ||
        (is_asked && is_demanded(pricing, DEMAND_NO_COPY, value)))
        return INFINITY;
    const int axis = parted_axis(node);
    const restride_desc *whole = &forms_of(pricing->problem, node->node->inputs[0])->forms.items[choice->form].desc;
    const struct view part = view_of_part(whole, axis, choice->starts[output], form->desc.shape.dims[axis]);
    return copy_cost(pricing, &part.desc, &form->desc) +
           target_of(pricing)->traits.step_cost / (double)(2 * node->shown.output_count);
}

static double concat_read_cost(const struct pricing *pricing, const struct node_state *node,
                               const struct choice *choice, size_t input, const struct form *form)
{
    const struct value_state *value = state_of_shown_value(node->shown.inputs[input]);
    const bool is_asked = pricing->demand && pricing->demand->node == node;
    if (form->placement.consumer == node)
        return form->concat_form != choice->form || (is_asked && is_demanded(pricing, DEMAND_COPY, value)) ? INFINITY
                                                                                                           : 0;
    if (is_asked && is_demanded(pricing, DEMAND_NO_COPY, value))
        return INFINITY;
    const int axis = parted_axis(node);
    const restride_desc *whole = &forms_of(pricing->problem, node->node->outputs[0])->forms.items[choice->form].desc;
    const struct view part = view_of_part(whole, axis, choice->starts[input], form->desc.shape.dims[axis]);
    return copy_cost(pricing, &form->desc, &part.desc) +
           target_of(pricing)->traits.step_cost / (double)node->shown.input_count;
}

static const struct form *form_in(const struct pricing *pricing, const struct value_state *value,
                                  const struct residence *state)
{
    return state->chain ? NULL : &forms_for(pricing, value)->forms.items[state->form];
}

static double read_cost(const struct pricing *pricing, const struct node_state *node, const struct choice *choice,
                        size_t input, const struct residence *state)
{
    const struct value_state *value = state_of_shown_value(node->shown.inputs[input]);
    if (choice->offer)
        return kernel_read_cost(pricing, choice, value, state);
    if (state->chain || form_in(pricing, value, state)->placement.kind == FORM_ROUNDED)
        return INFINITY;
    return choice->kind == STEP_CONCAT ? concat_read_cost(pricing, node, choice, input, form_in(pricing, value, state))
                                       : view_read_cost(pricing, node, choice, value, state);
}

static double write_cost(const struct pricing *pricing, const struct node_state *node, const struct choice *choice,
                         size_t output, const struct residence *state)
{
    const struct value_state *value = state_of_shown_value(node->shown.outputs[output]);
    if (choice->offer)
        return kernel_write_cost(choice, value, state, form_in(pricing, value, state));
    if (state->chain)
        return INFINITY;
    if (choice->kind == STEP_SPLIT)
        return split_write_cost(pricing, node, choice, output, state->form);
    return state->form == (choice->kind == STEP_VIEW ? choice->view_forms[0] : choice->form) ? 0 : INFINITY;
}

/* Variables */

static double scramble(struct pricing *pricing)
{
    if (!pricing->random)
        return 0;
    pricing->random = pricing->random * 6364136223846793005U + 1442695040888963407U;
    return (double)(pricing->random >> 36);
}

static double residence_cost(const struct pricing *pricing, const struct value_state *value,
                             const struct residence *state)
{
    const struct form *form = form_in(pricing, value, state);
    if (!form)
        return 0;
    double cost = 0;
    for (int dense = 0; dense < LAYOUT_COUNT; dense++)
        if (state->shared_reorders >> dense & 1)
            cost += reorder_cost(pricing, value, state->form, dense);
    const bool is_fit_for_caller = pricing->problem->planning->options.strided_outputs
                                       ? form_meets(form, RESTRIDE_LAYOUT_PLANAR, RESTRIDE_ANY_STRIDES)
                                       : form->is_whole && form_meets(form, RESTRIDE_LAYOUT_PLANAR, RESTRIDE_DENSE);
    return cost + (value->value->output_count && !is_fit_for_caller ? dense_copy_cost(pricing, value, state, 0) : 0);
}

/* Sharing a Reorder takes two users, so most values have one state for each form. A constant's users don't share in the
 * pricing, since that would tie distant nodes together for next to nothing. */
static restride_status add_form_states(struct pricing *pricing, const struct value_state *value, int form)
{
    const struct value_forms *forms = forms_for(pricing, value);
    const size_t most_shared = value->is_known ? 0 : value->user_count / 2;
    for (unsigned shared = 0; shared < 1U << forms->dense_count; shared++)
        if ((size_t)__builtin_popcount(shared) <= most_shared &&
            !(form < LAYOUT_COUNT && form < forms->dense_count && shared >> form & 1))
            TRY_PUSH(pricing->values[value->index].states, &pricing->pbqp.arena,
                     (struct residence){form, shared, NULL});
    return RESTRIDE_OK;
}

static restride_status add_chain_states(struct pricing *pricing, const struct value_state *value)
{
    const struct node_choices *choices = &pricing->problem->nodes[state_of_shown_node(value->shown.producer)->index];
    for (size_t i = 0; i < choices->choices.count; i++) {
        const struct choice *choice = &choices->choices.items[i];
        if (choice->offer && choice->position + 1 < choice->offer->given.node_count)
            TRY_PUSH(pricing->values[value->index].states, &pricing->pbqp.arena,
                     (struct residence){NO_FORM, 0, choice->offer});
    }
    return RESTRIDE_OK;
}

static bool can_be_born_in(const struct pricing *pricing, const struct value_state *value, const struct form *form)
{
    if (!value->value->producer || value->is_known)
        return form->placement.kind == FORM_GIVEN;
    if (node_is_view(value->value->producer))
        return form->placement.kind == FORM_VIEW;
    return !(pricing->is_cautious && (form->placement.kind == FORM_IN_CONCAT || form->placement.kind == FORM_ROUNDED));
}

static restride_status add_value_variable(struct pricing *pricing, const struct value_state *value)
{
    const struct value_forms *forms = forms_for(pricing, value);
    for (size_t f = 0; f < forms->forms.count; f++)
        if (can_be_born_in(pricing, value, &forms->forms.items[f]))
            TRY(add_form_states(pricing, value, (int)f));
    if (value->shown.producer)
        TRY(add_chain_states(pricing, value));

    struct value_variable *variable = &pricing->values[value->index];
    TRY(pbqp_add_variable(&pricing->pbqp, variable->states.count, &variable->variable));
    double *costs = pricing->pbqp.variables.items[variable->variable].costs;
    for (size_t i = 0; i < variable->states.count; i++)
        costs[i] = residence_cost(pricing, value, &variable->states.items[i]) + scramble(pricing);
    return RESTRIDE_OK;
}

static bool is_free_of_options(const struct pricing *pricing, const struct node_state *node)
{
    const struct demand *demand = pricing->demand;
    return demand && demand->lifts_options &&
           (demand->value->shown.producer == &node->shown || is_input_of(&node->shown, &demand->value->shown));
}

static bool is_daring(const struct pricing *pricing, const struct node_state *node, const struct choice *choice)
{
    if (choice->offer)
        return choice->offer->given.node_count > 1;
    if (choice->kind == STEP_CONCAT)
        return false;
    const enum form_kind kind =
        forms_of(pricing->problem, node->node->inputs[0])->forms.items[choice->form].placement.kind;
    return kind != FORM_DENSE && kind != FORM_GIVEN;
}

static restride_status add_node_variable(struct pricing *pricing, const struct node_state *node)
{
    const struct node_choices *choices = &pricing->problem->nodes[node->index];
    TRY(pbqp_add_variable(&pricing->pbqp, choices->choices.count, &pricing->node_variables[node->index]));
    double *costs = pricing->pbqp.variables.items[pricing->node_variables[node->index]].costs;
    const restride_layout forced_layout = layout_forced_on(pricing->problem, node);
    const bool is_free = is_free_of_options(pricing, node);
    for (size_t i = 0; i < choices->choices.count; i++) {
        const struct choice *choice = &choices->choices.items[i];
        if ((!is_free && !choice_is_allowed(node, forced_layout, choice)) ||
            (pricing->is_cautious && is_daring(pricing, node, choice)))
            costs[i] = INFINITY;
        else if (choice->offer)
            costs[i] = (choice->offer->given.cost + target_of(pricing)->traits.step_cost) /
                       (double)choice->offer->given.node_count;
        costs[i] += scramble(pricing);
    }
    return RESTRIDE_OK;
}

typedef double edge_cost_function(const struct pricing *pricing, const struct node_state *node,
                                  const struct choice *choice, size_t operand, const struct residence *state);

static restride_status add_edge(struct pricing *pricing, const struct node_state *node, const struct value_state *value,
                                size_t operand, edge_cost_function *edge_cost)
{
    const struct node_choices *choices = &pricing->problem->nodes[node->index];
    const struct value_variable *variable = &pricing->values[value->index];
    const size_t state_count = variable->states.count;
    double *node_costs = pricing->pbqp.variables.items[pricing->node_variables[node->index]].costs;
    double *costs = NULL;
    if (state_count > 1)
        TRY(pbqp_add_edge(&pricing->pbqp, pricing->node_variables[node->index], variable->variable, &costs));
    for (size_t c = 0; c < choices->choices.count; c++) {
        const struct choice *choice = &choices->choices.items[c];
        if (!costs)
            node_costs[c] += edge_cost(pricing, node, choice, operand, variable->states.items);
        for (size_t s = 0; costs && s < state_count && node_costs[c] < INFINITY; s++) {
            const struct residence *state = &variable->states.items[s];
            /* Only readers care which Reorders are shared. */
            const bool is_repeat = state->shared_reorders && (edge_cost == write_cost || choice->kind == STEP_CONCAT);
            costs[c * state_count + s] =
                is_repeat ? costs[c * state_count + s - 1] : edge_cost(pricing, node, choice, operand, state);
        }
    }
    return RESTRIDE_OK;
}

static restride_status add_edges(struct pricing *pricing, const struct node_state *node)
{
    for (size_t i = 0; i < node->shown.input_count; i++) {
        const struct value_state *value = state_of_shown_value(node->shown.inputs[i]);
        if (!value || pricing->values[value->index].last_user == node)
            continue;
        pricing->values[value->index].last_user = node;
        TRY(add_edge(pricing, node, value, i, read_cost));
    }
    for (size_t i = 0; i < node->shown.output_count; i++)
        if (node->shown.outputs[i])
            TRY(add_edge(pricing, node, state_of_shown_value(node->shown.outputs[i]), i, write_cost));
    return RESTRIDE_OK;
}

restride_status pricing_build(struct pricing *pricing)
{
    const struct planning *planning = pricing->problem->planning;
    pricing->pbqp = (struct pbqp){0};
    pricing->random = planning->options.scramble;
    TRY_NEW(pricing->values, &pricing->pbqp.arena, planning->values.count);
    TRY_NEW(pricing->node_variables, &pricing->pbqp.arena, planning->node_count);
    for (size_t i = 0; i < planning->values.count; i++)
        TRY(add_value_variable(pricing, planning->values.items[i]));
    for (size_t n = 0; n < planning->node_count; n++)
        if (planning->nodes[n].runs) {
            TRY(add_node_variable(pricing, &planning->nodes[n]));
            TRY(add_edges(pricing, &planning->nodes[n]));
        }
    return RESTRIDE_OK;
}

restride_status pricing_solve(struct pricing *pricing)
{
    TRY(pricing_build(pricing));
    TRY(pbqp_solve(&pricing->pbqp));
    if (pricing->pbqp.total < INFINITY || pricing->pbqp.is_exact)
        return RESTRIDE_OK;
    arena_free(&pricing->pbqp.arena);
    pricing->is_cautious = true;
    TRY(pricing_build(pricing));
    return pbqp_solve(&pricing->pbqp);
}

const struct choice *chosen_for_node(const struct pricing *pricing, const struct node_state *node)
{
    const size_t state = pricing->pbqp.variables.items[pricing->node_variables[node->index]].solution;
    return &pricing->problem->nodes[node->index].choices.items[state];
}

const struct residence *chosen_for_value(const struct pricing *pricing, const struct value_state *value)
{
    const struct value_variable *variable = &pricing->values[value->index];
    return &variable->states.items[pricing->pbqp.variables.items[variable->variable].solution];
}
