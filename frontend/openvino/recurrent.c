/* The cells and the sequences of RNN, GRU and LSTM. A cell is a sequence of one step. */
#include "frontend/openvino/importer.h"
#include "ir/semantics/cell.h"

#include <inttypes.h>
#include <string.h>

enum { LSTM_GATES = 4, GRU_GATES = 3 };

/* The layer's inputs, in the places that the IR has for them. */
struct cell_operands {
    struct value *inputs[CELL_INPUTS];
    int64_t hidden;
    bool resets_late;
};

static restride_status take_operands(struct ov_node *node, bool has_lengths, struct cell_operands *cell)
{
    static const enum cell_input order[] = {CELL_X, CELL_FIRST_H, CELL_FIRST_C, CELL_LENGTHS,
                                            CELL_W, CELL_R,       CELL_BIAS,    CELL_PEEPHOLES};
    TRY(ov_require(node, "hidden_size"));
    *cell =
        (struct cell_operands){.hidden = ov_int(node, "hidden_size", 1),
                               .resets_late = node->row->op == OP_GRU && ov_bool(node, "linear_before_reset", false)};
    if (cell->hidden < 1 || cell->hidden > INT32_MAX)
        return INVALID_MODEL("hidden_size cannot be %" PRId64, cell->hidden);
    for (size_t i = 0, next = 0; i < COUNT_OF(order) && next < node->input_count; i++)
        if ((order[i] != CELL_FIRST_C || node->row->op == OP_LSTM) && (order[i] != CELL_LENGTHS || has_lengths))
            cell->inputs[order[i]] = node->inputs[next++];
    return node->builder->status;
}

/* A part that reaches the last gate takes all that is left, so that the operator sees a size that is wrong. */
static struct value *gates_between(struct builder *builder, struct value *x, int64_t hidden, int64_t first, int64_t end)
{
    return build_slice(builder, x, 1, first * hidden, end == LSTM_GATES ? FAR_AFTER : end * hidden, 1);
}

static void reorder_lstm_gates(struct ov_node *node, struct cell_operands *cell)
{
    static const char *const formats[] = {"fico", "icof", "ifco", "ifoc", "iofc", NULL};
    const char *format = formats[ov_choice(node, "weights_format", formats)];
    for (enum cell_input input = CELL_W; input <= CELL_BIAS && cell->inputs[input]; input++) {
        struct value *parts[LSTM_GATES];
        for (int gate = 0; gate < LSTM_GATES; gate++) {
            const int64_t place = strchr(format, "iofc"[gate]) - format;
            parts[gate] = gates_between(node->builder, cell->inputs[input], cell->hidden, place, place + 1);
        }
        cell->inputs[input] = build_concat(node->builder, 1, parts, LSTM_GATES);
    }
}

static struct value *followed_by_zeros(struct builder *builder, struct value *bias, int64_t count)
{
    return BUILD(builder, OP_PAD, bias, build_ints(builder, (int64_t[]){0, 0, 0, count}, 4));
}

/* OpenVINO has the sums of the biases of W and R, apart from the one that a late reset multiplies. */
static struct value *separate_biases(struct ov_node *node, const struct cell_operands *cell)
{
    struct builder *builder = node->builder;
    struct value *bias = cell->inputs[CELL_BIAS];
    const int64_t gru_or_rnn_gates = node->row->op == OP_GRU ? GRU_GATES : 1;
    if (!cell->resets_late)
        return followed_by_zeros(builder, bias,
                                 (node->row->op == OP_LSTM ? LSTM_GATES : gru_or_rnn_gates) * cell->hidden);
    struct value *sums = gates_between(builder, bias, cell->hidden, 0, GRU_GATES);
    struct value *padded = followed_by_zeros(builder, sums, GRU_CANDIDATE * cell->hidden);
    struct value *late = gates_between(builder, bias, cell->hidden, GRU_GATES, GRU_GATES + 1);
    return BUILD_JOINED(builder, 1, padded, late);
}

/* No activation that OpenVINO runs has parameters, so the lists of them say nothing. */
static restride_status read_activations(struct ov_node *node, const char **names)
{
    const char *listed = xml_attribute(node->layer->data, "activations");
    char *end;
    TRY_NEW(end, &node->importer->arena, listed ? strlen(listed) + 1 : 1);
    *names = end;
    for (; listed && *listed; listed++)
        if (*listed != ' ')
            *end++ = *listed;
    return RESTRIDE_OK;
}

/* Sets the outputs as the IR has them, with the batch first. */
static restride_status build_sequence(struct ov_node *node, struct cell_operands *cell, struct value **outputs)
{
    const enum op op = node->row->op;
    const char *activations;
    TRY(read_activations(node, &activations));
    if (op == OP_LSTM)
        reorder_lstm_gates(node, cell);
    if (cell->inputs[CELL_BIAS])
        cell->inputs[CELL_BIAS] = separate_biases(node, cell);
    const restride_attr attrs[] = {
        INT_ATTR("hidden_size", cell->hidden),
        INT_ATTR("layout", 1),
        TEXT_ATTR("direction", cell_direction_names[ov_choice(node, "direction", cell_direction_names)]),
        TEXT_ATTR("activations", activations),
        FLOAT_ATTR("clip", (float)ov_real(node, "clip", 0)),
        INT_ATTR(op == OP_LSTM ? "input_forget" : "linear_before_reset",
                 op == OP_LSTM ? ov_bool(node, "input_forget", false) : cell->resets_late),
    };
    const struct node *built =
        build_node(node->builder, &(struct node_spec){.op = op,
                                                      .inputs = cell->inputs,
                                                      .input_count = CELL_INPUTS,
                                                      .attrs = attrs,
                                                      .attr_count = COUNT_OF(attrs) - (op == OP_RNN),
                                                      .output_count = op == OP_LSTM ? CELL_OUTPUTS : CELL_LAST_C});
    for (size_t i = 0; built && i < built->output_count; i++)
        outputs[i] = built->outputs[i];
    return node->builder->status;
}

static restride_status import_sequence(struct ov_node *node)
{
    struct cell_operands cell;
    struct value *outputs[CELL_OUTPUTS] = {0};
    TRY(take_operands(node, true, &cell));
    TRY(build_sequence(node, &cell, outputs));
    for (size_t i = CELL_LAST_H; i < CELL_OUTPUTS && i < node->layer->output_count; i++)
        node->outputs[i] = outputs[i];
    return ov_result(node, build_transpose(node->builder, outputs[CELL_Y], (int64_t[]){0, 2, 1, 3}, 4));
}

static restride_status import_cell(struct ov_node *node)
{
    struct builder *builder = node->builder;
    struct cell_operands cell;
    struct value *outputs[CELL_OUTPUTS] = {0};
    TRY(take_operands(node, false, &cell));
    for (enum cell_input input = CELL_X; input < CELL_INPUTS; input++) {
        const bool has_batch = input == CELL_X || input == CELL_FIRST_H || input == CELL_FIRST_C;
        if (cell.inputs[input])
            cell.inputs[input] = BUILD(builder, OP_UNSQUEEZE, cell.inputs[input], build_int(builder, has_batch));
    }
    TRY(builder->status);
    TRY(build_sequence(node, &cell, outputs));
    for (size_t i = 0; CELL_LAST_H + i < CELL_OUTPUTS && outputs[CELL_LAST_H + i] && i < node->layer->output_count; i++)
        node->outputs[i] = BUILD(builder, OP_SQUEEZE, outputs[CELL_LAST_H + i], build_int(builder, 1));
    return builder->status;
}

const struct ov_op ov_recurrent_ops[] = {
    {"RNNCell", import_cell, 4, 5, OP_RNN},
    {"GRUCell", import_cell, 4, 5, OP_GRU},
    {"LSTMCell", import_cell, 5, 7, OP_LSTM},
    {"RNNSequence", import_sequence, 6, 6, OP_RNN},
    {"GRUSequence", import_sequence, 6, 6, OP_GRU},
    {"LSTMSequence", import_sequence, 7, 8, OP_LSTM},
    {NULL},
};
