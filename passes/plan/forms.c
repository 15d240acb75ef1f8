/* Lists the forms of every value, and with them the choices of the nodes that only move data. */
#include "passes/plan/problem.h"

#include "ir/tensor/desc.h"
#include "ir/tensor/element.h"
#include "ir/tensor/shape.h"
#include "passes/plan/views.h"

/* Past this many, a value gains only views of dense data. That keeps long chains of views, and tensors with very many
 * Concats or Transposes, linear. */
enum { ENOUGH_FORMS = 24 };

restride_desc placement_desc(const struct placement *placement, const struct tensor *tensor)
{
    if (placement->kind != FORM_PERMUTED)
        return desc_dense(placement->kind == FORM_ROUNDED ? RESTRIDE_BFLOAT16 : tensor->type, &tensor->shape,
                          placement->layout);
    const restride_attr *perm = attr_named(placement->consumer->call.attrs, "perm");
    const int rank = tensor->shape.rank;
    int8_t order[RESTRIDE_MAX_RANK];
    for (int position = 0; position < rank; position++)
        order[position] = (int8_t)attr_item_or(perm, (size_t)position, rank - 1 - position);
    return desc_in_order(tensor->type, &tensor->shape, order);
}

static uint16_t layouts_met(const restride_desc *desc)
{
    unsigned meets = 0;
    for (restride_layout layout = FIRST_LAYOUT; layout <= LAST_LAYOUT; layout++)
        for (int spacing = RESTRIDE_ANY_STRIDES;
             spacing >= RESTRIDE_DENSE && desc_meets(desc, layout, (restride_spacing)spacing, NULL); spacing--)
            meets |= meets_bit(layout, (restride_spacing)spacing);
    return (uint16_t)meets;
}

static restride_status add_form(struct problem *problem, struct value_forms *forms, struct form *form)
{
    const struct provider *copier = problem->planning->target->copier;
    const bool is_dense = form->placement.kind == FORM_DENSE || form->placement.kind == FORM_GIVEN;
    if (!is_dense && desc_bytes(&form->desc))
        form->access_cost = copier->plugin.stride_cost(copier->device, &form->desc);
    form->meets = layouts_met(&form->desc);
    TRY_PUSH(forms->forms, &problem->arena, *form);
    return RESTRIDE_OK;
}

static restride_status add_own_form(struct problem *problem, const struct value_state *value,
                                    struct placement placement)
{
    struct form form = {.placement = placement, .desc = placement_desc(&placement, &value->tensor)};
    form.is_whole = placement.kind != FORM_GIVEN && desc_span_bytes(&form.desc) == desc_bytes(&form.desc);
    return add_form(problem, &problem->values[value->index], &form);
}

static bool is_given(const struct value_state *value)
{
    return !value->value->producer || value->is_known;
}

static restride_status add_basic_forms(struct problem *problem, const struct value_state *value)
{
    struct value_forms *forms = &problem->values[value->index];
    forms->dense_count = value->tensor.shape.rank >= 3 && !type_is_packed(value->tensor.type) ? LAYOUT_COUNT : 1;
    forms->forms.capacity = (size_t)forms->dense_count + is_given(value);
    TRY_NEW(forms->forms.items, &problem->arena, forms->forms.capacity);
    for (int i = 0; i < forms->dense_count; i++)
        TRY(add_own_form(problem, value, (struct placement){FORM_DENSE, (restride_layout)(FIRST_LAYOUT + i)}));
    return is_given(value) ? add_own_form(problem, value, (struct placement){FORM_GIVEN, RESTRIDE_LAYOUT_PLANAR})
                           : RESTRIDE_OK;
}

static bool can_be_placed(const struct problem *problem, const struct value_state *value)
{
    return !is_given(value) && !node_is_view(value->value->producer) && shape_count(&value->tensor.shape) > 0 &&
           problem->values[value->index].forms.count < ENOUGH_FORMS;
}

static restride_status add_permuted_form(struct problem *problem, const struct node_state *transpose)
{
    const struct value_state *value = state_of(problem->planning, transpose->node->inputs[0]);
    struct placement placement = {FORM_PERMUTED, RESTRIDE_LAYOUT_AUTO, transpose};
    const restride_desc desc = placement_desc(&placement, &value->tensor);
    if (!can_be_placed(problem, value) || desc_meets(&desc, RESTRIDE_LAYOUT_PLANAR, RESTRIDE_DENSE, NULL) ||
        desc_meets(&desc, RESTRIDE_LAYOUT_CHANNELS_LAST, RESTRIDE_DENSE, NULL))
        return RESTRIDE_OK;
    placement.layout = desc_layout(&desc);
    return add_own_form(problem, value, placement);
}

static restride_status part_starts(struct problem *problem, const struct tensor *const *parts, size_t count, int axis,
                                   int64_t **starts)
{
    TRY_NEW(*starts, &problem->arena, count);
    for (size_t i = 1; i < count; i++)
        (*starts)[i] = (*starts)[i - 1] + parts[i - 1]->shape.dims[axis];
    return RESTRIDE_OK;
}

static bool is_last_placed_in(const struct value_forms *forms, const struct node_state *concat, int concat_form)
{
    const struct form *last = &forms->forms.items[forms->forms.count - 1];
    return last->placement.consumer == concat && last->concat_form == concat_form;
}

static restride_status place_inputs_in(struct problem *problem, const struct node_state *concat,
                                       const struct choice *choice)
{
    const struct form *whole = &forms_of(problem, concat->node->outputs[0])->forms.items[choice->form];
    const int axis = parted_axis(concat);
    for (size_t i = 0; i < concat->node->input_count; i++) {
        const struct value_state *value = state_of(problem->planning, concat->node->inputs[i]);
        struct value_forms *forms = &problem->values[value->index];
        struct form form = {
            .placement = {FORM_IN_CONCAT, whole->placement.layout, concat},
            .desc = view_of_part(&whole->desc, axis, choice->starts[i], value->tensor.shape.dims[axis]).desc,
            .concat_form = choice->form,
            .depth = whole->depth + 1,
        };
        if (can_be_placed(problem, value) && !form.desc.first_lane && !is_last_placed_in(forms, concat, choice->form))
            TRY(add_form(problem, forms, &form));
    }
    return RESTRIDE_OK;
}

/* In a nest of Concats a value may lie in the next one, or in the outermost that it can reach. Offering each level
 * between would be quadratic. */
static restride_status add_concat_choices(struct problem *problem, const struct node_state *concat)
{
    const struct value_forms *output = forms_of(problem, concat->node->outputs[0]);
    int deepest[LAYOUT_COUNT + 1] = {0};
    for (size_t f = 0; f < output->forms.count; f++) {
        const struct form *form = &output->forms.items[f];
        if (form->depth > deepest[form->placement.layout])
            deepest[form->placement.layout] = form->depth;
    }
    int64_t *starts;
    TRY(part_starts(problem, concat->call.inputs, concat->call.input_count, parted_axis(concat), &starts));
    for (size_t f = 0; f < output->forms.count; f++) {
        const struct form *form = &output->forms.items[f];
        const restride_layout layout = output->dense_count > 1 ? form->placement.layout : RESTRIDE_LAYOUT_AUTO;
        const struct choice choice = {.kind = STEP_CONCAT, .layout = layout, .form = (int)f, .starts = starts};
        TRY_PUSH(problem->nodes[concat->index].choices, &problem->arena, choice);
        if (form->depth == 0 || form->depth == deepest[form->placement.layout])
            TRY(place_inputs_in(problem, concat, &choice));
    }
    return RESTRIDE_OK;
}

static restride_status find_or_add_view(struct problem *problem, const struct value *value, const struct form *source,
                                        const struct view *view, int *index)
{
    struct value_forms *forms = forms_of(problem, value);
    const size_t bytes = desc_bytes(&view->desc);
    struct form form = {
        .placement = {FORM_VIEW, desc_layout(&view->desc)},
        .desc = view->desc,
        .is_whole = source->is_whole && bytes == desc_bytes(&source->desc) && bytes == desc_span_bytes(&view->desc),
    };
    for (*index = 0; (size_t)*index < forms->forms.count; ++*index) {
        const struct form *known = &forms->forms.items[*index];
        if (known->placement.kind == FORM_VIEW && known->is_whole == form.is_whole &&
            known->desc.block == form.desc.block && desc_equal(&known->desc, &form.desc))
            return RESTRIDE_OK;
    }
    if (forms->forms.count < ENOUGH_FORMS || source->placement.kind == FORM_DENSE ||
        source->placement.kind == FORM_GIVEN)
        return add_form(problem, forms, &form);
    *index = NO_FORM;
    return RESTRIDE_OK;
}

static bool view_of_output(const struct node_state *node, const struct choice *choice, const restride_desc *input,
                           size_t output, struct view *view)
{
    if (choice->kind == STEP_VIEW)
        return view_through(&node->call, input, view);
    const int axis = parted_axis(node);
    *view = view_of_part(input, axis, choice->starts[output], node->call.outputs[output]->shape.dims[axis]);
    return view->desc.first_lane == 0;
}

static restride_status add_view_choices(struct problem *problem, const struct node_state *node, enum step_kind kind)
{
    const struct value_forms *input = forms_of(problem, node->node->inputs[0]);
    const size_t output_count = node->node->output_count;
    int64_t *starts = NULL;
    if (kind == STEP_SPLIT)
        TRY(part_starts(problem, (const struct tensor *const *)node->call.outputs, output_count, parted_axis(node),
                        &starts));

    /* The forms that come free are the later ones, and they go first lest ENOUGH_FORMS shut them out. */
    for (size_t f = input->forms.count; f-- > 0;) {
        const struct form *source = &input->forms.items[f];
        struct choice choice = {.kind = kind, .layout = source->placement.layout, .form = (int)f, .starts = starts};
        TRY_NEW(choice.view_forms, &problem->arena, output_count);
        for (size_t i = 0; i < output_count; i++) {
            struct view view;
            choice.view_forms[i] = NO_FORM;
            if (view_of_output(node, &choice, &source->desc, i, &view))
                TRY(find_or_add_view(problem, node->node->outputs[i], source, &view, &choice.view_forms[i]));
        }
        if (kind == STEP_SPLIT || choice.view_forms[0] != NO_FORM)
            TRY_PUSH(problem->nodes[node->index].choices, &problem->arena, choice);
    }
    return RESTRIDE_OK;
}

restride_status problem_add_forms(struct problem *problem)
{
    const struct planning *planning = problem->planning;
    for (size_t i = 0; i < planning->values.count; i++)
        TRY(add_basic_forms(problem, planning->values.items[i]));

    /* Places to write in travel from consumers to producers, and views the other way. */
    for (size_t n = planning->node_count; n-- > 0;) {
        const struct node_state *node = &planning->nodes[n];
        if (!node->runs || node_gives_packed(node->node))
            continue;
        if (node->node->op == OP_CONCAT)
            TRY(add_concat_choices(problem, node));
        else if (node->node->op == OP_TRANSPOSE)
            TRY(add_permuted_form(problem, node));
    }
    for (size_t n = 0; n < planning->node_count; n++) {
        const struct node_state *node = &planning->nodes[n];
        const bool splits = node->node->op == OP_SPLIT && node_has_parts(node->node);
        if (node->runs && (splits || node_is_view(node->node)))
            TRY(add_view_choices(problem, node, splits ? STEP_SPLIT : STEP_VIEW));
    }
    return RESTRIDE_OK;
}

restride_status problem_add_rounded_form(struct problem *problem, const struct value_state *value)
{
    struct value_forms *forms = &problem->values[value->index];
    const struct placement placement = {FORM_ROUNDED, RESTRIDE_LAYOUT_PLANAR};
    if (!forms->has_rounded_form)
        TRY_PUSH(forms->forms, &problem->arena, (struct form){placement, placement_desc(&placement, &value->tensor)});
    forms->has_rounded_form = true;
    return RESTRIDE_OK;
}
