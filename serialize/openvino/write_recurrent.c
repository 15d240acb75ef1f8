/* RNN, GRU and LSTM as Sequence layers, which have the batch first and no optional inputs. */
#include "serialize/openvino/write_ops.h"

#include "ir/semantics/cell.h"

#include <inttypes.h>
#include <math.h>

struct sequence {
    struct net *net;
    struct cell cell;
    int64_t hidden;
    struct port *x; /* with the batch first */
};

static struct port *transposed(struct net *net, struct port *x, const int64_t *order, int rank)
{
    restride_shape shape = {.rank = rank};
    for (int axis = 0; axis < rank; axis++)
        shape.dims[axis] = x->shape.rank == rank ? x->shape.dims[order[axis]] : -1;
    return with_shape(LAYER(net, "Transpose", 1, NULL, x, net_ints(net, order, (size_t)rank)), &shape);
}

/* Between the node's layout and the layer's, in either direction, for X and the states. */
static struct port *relaid(const struct sequence *sequence, struct port *x)
{
    return sequence->cell.batch_is_first ? x : transposed(sequence->net, x, (const int64_t[]){1, 0, 2}, 3);
}

static struct port *with_gates(const struct sequence *sequence, struct port *port, int64_t gates)
{
    if (port->shape.rank > 1)
        port->shape.dims[1] = gates * sequence->hidden;
    return port;
}

static struct port *gates_of(const struct sequence *sequence, struct port *x, int64_t first, int64_t count)
{
    struct net *net = sequence->net;
    struct port *start = INTS(net, first * sequence->hidden), *end = INTS(net, (first + count) * sequence->hidden);
    struct port *one = INTS(net, 1);
    return with_gates(sequence, LAYER(net, "Slice", 8, NULL, x, start, end, one, one), count);
}

/* OpenVINO's LSTM has the order forget, input, candidate, output. */
static struct port *in_layer_order(const struct sequence *sequence, struct port *x)
{
    static const int order[] = {LSTM_FORGET, LSTM_INPUT, LSTM_CANDIDATE, LSTM_OUTPUT};
    if (sequence->cell.kind != CELL_LSTM)
        return x;
    struct port *parts[COUNT_OF(order)];
    for (size_t i = 0; i < COUNT_OF(order); i++)
        parts[i] = gates_of(sequence, x, order[i], 1);
    const struct layer_kind concat = {"Concat", 1, "axis=\"1\""};
    return with_gates(sequence, net_add(sequence->net, concat, parts, COUNT_OF(parts), 1), COUNT_OF(parts));
}

static struct port *filled(struct net *net, struct port *scalar, struct port *dims, int rank)
{
    return with_rank(LAYER(net, "Broadcast", 3, "mode=\"numpy\"", scalar, dims), rank);
}

static struct port *summed_biases(const struct sequence *sequence, struct port *bias, int64_t gates)
{
    struct port *of_w = gates_of(sequence, bias, 0, gates);
    return layer_binary(sequence->net, "Add", of_w, gates_of(sequence, bias, sequence->cell.gates, gates));
}

/* The biases of W and R are summed, apart from the one that a late reset multiplies. */
static struct port *layer_bias(const struct sequence *sequence)
{
    struct net *net = sequence->net;
    const struct cell *cell = &sequence->cell;
    struct port *bias = net_operand(net, CELL_BIAS);
    if (!bias) {
        struct port *zero = net_scalar(net, sequence->x->type, 0);
        return filled(net, zero, INTS(net, cell->directions, (cell->gates + cell->resets_late) * sequence->hidden), 2);
    }
    if (!cell->resets_late)
        return in_layer_order(sequence, summed_biases(sequence, bias, cell->gates));
    struct port *sums = summed_biases(sequence, bias, GRU_CANDIDATE);
    struct port *of_w = gates_of(sequence, bias, GRU_CANDIDATE, 1);
    struct port *of_r = gates_of(sequence, bias, cell->gates + GRU_CANDIDATE, 1);
    return with_gates(sequence, LAYER(net, "Concat", 1, "axis=\"1\"", sums, of_w, of_r), cell->gates + 1);
}

static struct port *x_dim(const struct sequence *sequence, int64_t axis)
{
    struct net *net = sequence->net;
    if (sequence->x->shape.rank == 3 && sequence->x->shape.dims[axis] >= 0)
        return INTS(net, sequence->x->shape.dims[axis]);
    struct port *shape = layer_shape(net, sequence->x);
    return layer_gather(net, shape, INTS(net, axis), 0);
}

static struct port *layer_first_state(const struct sequence *sequence, enum cell_input input)
{
    struct net *net = sequence->net;
    struct port *given = net_operand(net, input);
    if (given)
        return relaid(sequence, given);
    struct port *batch = x_dim(sequence, 0);
    struct port *dims = layer_concat(net, batch, INTS(net, sequence->cell.directions, sequence->hidden));
    return filled(net, net_scalar(net, sequence->x->type, 0), dims, 3);
}

/* The CPU plugin runs the layer natively only where it sees, from this very pattern, that no sequence is short. */
static struct port *layer_lengths(const struct sequence *sequence)
{
    struct port *given = net_operand(sequence->net, CELL_LENGTHS);
    if (given)
        return given;
    struct port *steps = x_dim(sequence, 1);
    return filled(sequence->net, steps, x_dim(sequence, 0), 1);
}

/* NULL if the layer cannot say them. */
static const char *listed_activations(struct net *net, const struct cell *cell)
{
    static const char *const names[GATE_FUNCTION_COUNT] = {
        [GATE_SIGMOID] = "sigmoid", [GATE_TANH] = "tanh", [GATE_RELU] = "relu"};
    const char *list = "";
    for (int i = 0; i < cell->activation_count; i++) {
        const enum gate_function function = cell->activations[0][i].function;
        if (!names[function] || function != cell->activations[cell->directions - 1][i].function)
            return NULL;
        list = DATA(net, "%s%s%s", list, i ? "," : "", names[function]);
    }
    return list;
}

static const char *sequence_data(const struct sequence *sequence, const char *activations)
{
    struct net *net = sequence->net;
    const struct cell *cell = &sequence->cell;
    const char *reset =
        cell->kind == CELL_GRU ? DATA(net, " linear_before_reset=\"%s\"", net_flag_text(cell->resets_late)) : "";
    return DATA(net,
                "direction=\"%s\" hidden_size=\"%" PRId64 "\" activations=\"%s\" activations_alpha=\"\" "
                "activations_beta=\"\" clip=\"%s\"%s",
                cell_direction_names[cell->direction], sequence->hidden, activations,
                net_real_text(net, isinf(cell->clip) ? 0 : cell->clip), reset);
}

static struct port *add_sequence(const struct sequence *sequence, struct layer_kind kind, size_t output_count)
{
    struct net *net = sequence->net;
    struct port *inputs[CELL_INPUTS] = {sequence->x, layer_first_state(sequence, CELL_FIRST_H)};
    size_t count = 2;
    if (sequence->cell.kind == CELL_LSTM)
        inputs[count++] = layer_first_state(sequence, CELL_FIRST_C);
    inputs[count++] = layer_lengths(sequence);
    inputs[count++] = in_layer_order(sequence, net_operand(net, CELL_W));
    inputs[count++] = in_layer_order(sequence, net_operand(net, CELL_R));
    inputs[count++] = layer_bias(sequence);
    struct port *y = with_rank(net_add(net, kind, inputs, count, output_count), 4);
    for (size_t i = CELL_LAST_H; i < output_count; i++)
        with_rank(net_sibling(net, y, i), 3);
    return y;
}

static struct port *write_sequence(struct net *net, const struct node *node, struct layer_kind kind)
{
    struct sequence sequence = {.net = net, .hidden = attr_int(node->attrs, "hidden_size")};
    if (!exporter_check(&net->exporter, cell_from_attrs(op_id(node->op), node->attrs, &sequence.cell)))
        return &net->nowhere;
    if (!sequence.hidden && is_checked(node))
        sequence.hidden = node->outputs[CELL_Y]->tensor.shape.dims[3];
    const char *activations = listed_activations(net, &sequence.cell);
    if (sequence.hidden < 1 || sequence.hidden > INT32_MAX)
        return net_refuse(net, "its hidden size is not known");
    if (node_input(node, CELL_PEEPHOLES) || sequence.cell.couples_gates)
        return net_refuse(net, "LSTMSequence has neither peepholes nor input_forget");
    if (!activations)
        return net_refuse(net, "the layer has only Sigmoid, Tanh and Relu, and the same in both directions");
    sequence.x = relaid(&sequence, net_operand(net, CELL_X));
    kind.data = sequence_data(&sequence, activations);
    struct port *y = add_sequence(&sequence, kind, (size_t)op_def(node->op)->max_outputs);
    for (size_t i = CELL_LAST_H; i < node->output_count; i++)
        if (value_is_used(node->outputs[i]))
            net_set_output(net, i, relaid(&sequence, net_sibling(net, y, i)));
    static const int64_t orders[2][4] = {{2, 1, 0, 3}, {0, 2, 1, 3}};
    return transposed(net, y, orders[sequence.cell.batch_is_first], 4);
}

const struct op_writer openvino_recurrent_writers[OP_COUNT] = {
    [OP_RNN] = {write_sequence, {"RNNSequence", 5}},
    [OP_GRU] = {write_sequence, {"GRUSequence", 5}},
    [OP_LSTM] = {write_sequence, {"LSTMSequence", 5}},
};
