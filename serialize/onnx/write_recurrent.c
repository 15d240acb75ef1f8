/* RNN, GRU and LSTM, with the steps first, since ONNX Runtime runs no other layout. */
#include "serialize/onnx/write_recurrent.h"

#include "ir/semantics/cell.h"
#include "serialize/operands.h"

#include <math.h>
#include <string.h>

enum { MOST_ACTIVATIONS = 2 * MOST_CELL_ACTIVATIONS, MOST_ATTRS = 6 };

static const int64_t first_two_swapped[] = {1, 0, 2}, batch_to_front[] = {2, 0, 1, 3};

/* As the file lists them: for every direction, and with every parameter spelled out. */
struct activation_lists {
    ProtobufCBinaryData names[MOST_ACTIVATIONS];
    float alphas[MOST_ACTIVATIONS], betas[MOST_ACTIVATIONS];
    size_t name_count, alpha_count, beta_count;
};

static struct activation_lists list_activations(const struct cell *cell)
{
    struct activation_lists lists = {0};
    for (int direction = 0; direction < cell->directions; direction++)
        for (int i = 0; i < cell->activation_count; i++) {
            const struct gate_activation *activation = &cell->activations[direction][i];
            const struct gate_function_row *row = &gate_functions[activation->function];
            lists.names[lists.name_count++] = (ProtobufCBinaryData){strlen(row->name), (uint8_t *)row->name};
            if (row->parameter_count > 0)
                lists.alphas[lists.alpha_count++] = activation->alpha;
            if (row->parameter_count > 1)
                lists.betas[lists.beta_count++] = activation->beta;
        }
    return lists;
}

static size_t list_attrs(const struct node *node, const struct cell *cell, const struct activation_lists *lists,
                         int64_t hidden, restride_attr *attrs)
{
    size_t count = 0;
    attrs[count++] = (restride_attr)INT_ATTR("hidden_size", hidden);
    attrs[count++] = *attr_named(node->attrs, "direction");
    if (isfinite(cell->clip))
        attrs[count++] = (restride_attr)FLOAT_ATTR("clip", cell->clip);
    if (cell->kind != CELL_RNN)
        attrs[count++] = *attr_named(node->attrs, cell->kind == CELL_GRU ? "linear_before_reset" : "input_forget");
    if (lists->alpha_count)
        attrs[count++] = (restride_attr){"activation_alpha", RESTRIDE_ATTR_FLOATS, .count = lists->alpha_count,
                                         .floats = lists->alphas};
    if (lists->beta_count)
        attrs[count++] = (restride_attr){"activation_beta", RESTRIDE_ATTR_FLOATS, .count = lists->beta_count,
                                         .floats = lists->betas};
    return count;
}

/* The IR has no lists of texts, so the draft's last node gets this one afterwards. */
static restride_status add_names(struct draft *draft, const struct activation_lists *lists)
{
    TRY(draft->exporter.status);
    struct arena *arena = &draft->exporter.arena;
    Onnx__Node *proto = draft->nodes.items[draft->nodes.count - 1];
    Onnx__Attribute names = ONNX__ATTRIBUTE__INIT;
    names.name = (char *)"activations";
    names.has_kind = true;
    names.kind = ONNX__ATTRIBUTE__KIND__TEXTS;
    names.n_texts = lists->name_count;
    TRY_ALLOC(names.texts = arena_copy(arena, lists->names, lists->name_count, sizeof *names.texts));
    Onnx__Attribute **all;
    TRY_NEW(all, arena, proto->n_attributes + 1);
    TRY_ALLOC(all[0] = arena_copy(arena, &names, 1, sizeof names));
    for (size_t i = 0; i < proto->n_attributes; i++)
        all[i + 1] = proto->attributes[i];
    proto->attributes = all;
    proto->n_attributes++;
    return RESTRIDE_OK;
}

static const char *write_input(struct draft *draft, const struct node *node, const struct cell *cell, size_t index)
{
    const struct value *value = node->inputs[index];
    const char *name = draft_value(draft, value);
    if (value && index == CELL_LENGTHS && value->tensor.type != RESTRIDE_INT32)
        return draft_cast(draft, name, RESTRIDE_INT32);
    if (!value || !cell->batch_is_first || (index != CELL_X && index != CELL_FIRST_H && index != CELL_FIRST_C))
        return name;
    return draft_add(draft, &(struct draft_node){"Transpose", DRAFT_INPUTS(name),
                                                 SPEC_ATTRS(INTS_ATTR("perm", first_two_swapped, 3))});
}

static void move_batch_to_front(struct draft *draft, const char *tensor, const struct value *output, size_t index)
{
    const char *name = draft_value(draft, output);
    const restride_attr perm = index == CELL_Y ? (restride_attr)INTS_ATTR("perm", batch_to_front, 4)
                                               : (restride_attr)INTS_ATTR("perm", first_two_swapped, 3);
    draft_add(draft, &(struct draft_node){"Transpose", DRAFT_INPUTS(tensor), &name, 1, &perm, 1});
}

static void write_cell(struct draft *draft, const struct node *node, const struct cell *cell, int64_t hidden)
{
    const char *inputs[CELL_INPUTS];
    const char *outputs[CELL_OUTPUTS] = {"", "", ""};
    for (size_t i = 0; i < node->input_count; i++)
        inputs[i] = write_input(draft, node, cell, i);
    for (size_t i = 0; i < node->output_count; i++)
        if (value_is_used(node->outputs[i]))
            outputs[i] = cell->batch_is_first
                             ? exporter_unique_name(&draft->exporter, &draft->exporter.tensor_names, node->name)
                             : draft_value(draft, node->outputs[i]);
    const struct activation_lists lists = list_activations(cell);
    restride_attr attrs[MOST_ATTRS];
    const size_t attr_count = list_attrs(node, cell, &lists, hidden, attrs);
    draft_add(draft, &(struct draft_node){node_op_name(node), NULL, inputs, node->input_count, outputs,
                                          node->output_count, attrs, attr_count});
    exporter_check(&draft->exporter, add_names(draft, &lists));
    for (size_t i = 0; cell->batch_is_first && i < node->output_count; i++)
        if (outputs[i][0])
            move_batch_to_front(draft, outputs[i], node->outputs[i], i);
}

bool draft_write_recurrent(struct draft *draft, const struct node *node)
{
    if (node->op != OP_RNN && node->op != OP_GRU && node->op != OP_LSTM)
        return false;
    struct cell cell;
    const int64_t stated = attr_int(node->attrs, "hidden_size");
    const int64_t hidden = stated ? stated : is_checked(node) ? node->outputs[CELL_Y]->tensor.shape.dims[3] : -1;
    draft->name = node->name;
    if (hidden < 0)
        exporter_refuse(&draft->exporter, node, "its hidden size is not known");
    else if (exporter_check(&draft->exporter, cell_from_attrs(op_id(node->op), node->attrs, &cell)))
        write_cell(draft, node, &cell, hidden);
    return true;
}
