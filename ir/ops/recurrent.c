/* RNN, GRU and LSTM. Output 0 is always there, also where a model leaves it out. */
#include "base/memory.h"
#include "ir/ops/rules.h"
#include "ir/semantics/cell.h"

static restride_status cell_of_call(const struct op_call *call, struct cell *cell)
{
    return cell_from_attrs(op_id(call->op), call->attrs, cell);
}

static restride_status recurrent_types(const struct op_call *call)
{
    struct cell cell;
    TRY(cell_of_call(call, &cell));
    TRY(require_class(call, CELL_X, FLOATS));
    for (size_t i = 1; i < call->input_count; i++)
        TRY(i == CELL_LENGTHS ? require_class(call, i, INTEGERS) : require_same_type(call, i, CELL_X));
    for (size_t i = 0; i < call->output_count; i++)
        if (call->outputs[i]) {
            call->outputs[i]->type = call->inputs[CELL_X]->type;
            /* The shape rule waits for the ranks of the inputs, which these ranks do not depend on. */
            TRY(set_unknown_dims(&call->outputs[i]->shape, i == CELL_Y ? 4 : 3));
        }
    return RESTRIDE_OK;
}

static restride_status require_shape(const struct op_call *call, enum cell_input index, restride_shape wanted)
{
    static const char *const roles[] = {"X", "W", "R", "B", "sequence_lens", "initial_h", "initial_c", "P"};
    return require_input_shape(call, index, &wanted, roles[index]);
}

static restride_status check_weights(const struct op_call *call, const struct cell *cell, int64_t hidden)
{
    const int64_t directions = cell->directions;
    const int64_t rows = dim_mul(call->dims, hidden, cell->gates);
    TRY(require_shape(call, CELL_R, (restride_shape){3, {directions, rows, hidden}}));
    TRY(require_shape(call, CELL_W, (restride_shape){3, {directions, rows, call->inputs[CELL_X]->shape.dims[2]}}));
    TRY(require_shape(call, CELL_BIAS, (restride_shape){2, {directions, dim_mul(call->dims, rows, 2)}}));
    return require_shape(call, CELL_PEEPHOLES,
                         (restride_shape){2, {directions, dim_mul(call->dims, hidden, LSTM_PEEPHOLES)}});
}

static restride_status recurrent_shapes(const struct op_call *call)
{
    const restride_shape any_of_rank_3 = {3, {DIM_UNKNOWN, DIM_UNKNOWN, DIM_UNKNOWN}};
    struct cell cell;
    TRY(cell_of_call(call, &cell));
    TRY(require_shape(call, CELL_X, any_of_rank_3));
    TRY(require_shape(call, CELL_R, any_of_rank_3));
    const int64_t stated = attr_int(call->attrs, "hidden_size");
    if (stated < 0 || stated > INT32_MAX)
        return INVALID_MODEL("hidden_size cannot be %" PRId64, stated);
    const int64_t hidden = stated ? stated : call->inputs[CELL_R]->shape.dims[2];
    TRY(check_weights(call, &cell, hidden));

    const struct cell_axes axes = cell_axes_of(&cell);
    const int64_t *x = call->inputs[CELL_X]->shape.dims;
    restride_shape y = {4, {[3] = hidden}};
    restride_shape state = {3, {[2] = hidden}};
    y.dims[axes.y_step] = x[axes.x_step];
    y.dims[axes.y_direction] = state.dims[axes.state_direction] = cell.directions;
    y.dims[axes.y_batch] = state.dims[axes.state_batch] = x[axes.x_batch];
    TRY(require_shape(call, CELL_LENGTHS, (restride_shape){1, {x[axes.x_batch]}}));
    TRY(require_shape(call, CELL_FIRST_H, state));
    TRY(require_shape(call, CELL_FIRST_C, state));
    for (size_t i = 0; i < call->output_count; i++)
        if (call->outputs[i])
            call->outputs[i]->shape = i == CELL_Y ? y : state;
    return RESTRIDE_OK;
}

static double bounded(double x, double low, double high)
{
    return x < low || x > high ? fmax(low, fmin(x, high)) : x;
}

static double apply(const struct gate_activation *activation, double x)
{
    const double alpha = activation->alpha;
    switch (activation->function) {
    case GATE_SIGMOID:
        return 1 / (1 + exp(-x));
    case GATE_TANH:
        return tanh(x);
    case GATE_RELU:
        return x < 0 ? 0 : x;
    case GATE_AFFINE:
        return alpha * x + activation->beta;
    case GATE_LEAKY_RELU:
        return x < 0 ? alpha * x : x;
    case GATE_THRESHOLDED_RELU:
        return x <= alpha ? 0 : x;
    case GATE_SCALED_TANH:
        return alpha * tanh(activation->beta * x);
    case GATE_HARD_SIGMOID:
        return bounded(alpha * x + activation->beta, 0, 1);
    case GATE_ELU:
        return x < 0 ? alpha * expm1(x) : x;
    case GATE_SOFTSIGN:
        return x / (1 + fabs(x));
    default:
        return fmax(x, 0) + log1p(exp(-fabs(x)));
    }
}

/* One sequence of the batch, in one direction. */
struct sequence {
    const struct op_call *call;
    struct cell cell;
    int64_t steps, batch, features, hidden;
    int64_t direction, row;
    int64_t x_first; /* of the current step */
    double *h, *c, *next_h, *reset_h;
};

static double element_or_zero(const struct op_call *call, enum cell_input input, int64_t index)
{
    return call_input(call, input) ? real_at(call->inputs[input], index) : 0;
}

static double input_term(const struct sequence *run, int gate, int64_t unit)
{
    const struct tensor *const *inputs = run->call->inputs;
    const int64_t row = (run->direction * run->cell.gates + gate) * run->hidden + unit;
    double sum = element_or_zero(run->call, CELL_BIAS, row + run->direction * run->cell.gates * run->hidden);
    for (int64_t k = 0; k < run->features; k++)
        sum += real_at(inputs[CELL_X], run->x_first + k) * real_at(inputs[CELL_W], row * run->features + k);
    return sum;
}

static double state_term(const struct sequence *run, int gate, int64_t unit, const double *state)
{
    const int64_t row = (run->direction * run->cell.gates + gate) * run->hidden + unit;
    double sum = element_or_zero(run->call, CELL_BIAS, row + (run->direction + 1) * run->cell.gates * run->hidden);
    for (int64_t k = 0; k < run->hidden; k++)
        sum += state[k] * real_at(run->call->inputs[CELL_R], row * run->hidden + k);
    return sum;
}

static double activate(const struct sequence *run, int which, double x)
{
    return apply(&run->cell.activations[run->direction][which], bounded(x, -run->cell.clip, run->cell.clip));
}

static double gate_sum(const struct sequence *run, int gate, int64_t unit)
{
    return input_term(run, gate, unit) + state_term(run, gate, unit, run->h);
}

static double lstm_gate(const struct sequence *run, int gate, int64_t unit)
{
    double sum = gate_sum(run, gate, unit);
    const struct tensor *peepholes = call_input(run->call, CELL_PEEPHOLES);
    if (peepholes)
        sum += run->c[unit] * real_at(peepholes, (run->direction * LSTM_PEEPHOLES + gate) * run->hidden + unit);
    return activate(run, 0, sum);
}

static double lstm_unit(const struct sequence *run, int64_t unit)
{
    const double input = lstm_gate(run, LSTM_INPUT, unit);
    const double forget = run->cell.couples_gates ? 1 - input : lstm_gate(run, LSTM_FORGET, unit);
    run->c[unit] = forget * run->c[unit] + input * activate(run, 1, gate_sum(run, LSTM_CANDIDATE, unit));
    return lstm_gate(run, LSTM_OUTPUT, unit) * apply(&run->cell.activations[run->direction][2], run->c[unit]);
}

static double gru_gate(const struct sequence *run, int gate, int64_t unit)
{
    return activate(run, 0, gate_sum(run, gate, unit));
}

static double gru_unit(const struct sequence *run, int64_t unit)
{
    const double remembered = run->cell.resets_late
                                  ? gru_gate(run, GRU_RESET, unit) * state_term(run, GRU_CANDIDATE, unit, run->h)
                                  : state_term(run, GRU_CANDIDATE, unit, run->reset_h);
    const double candidate = activate(run, 1, input_term(run, GRU_CANDIDATE, unit) + remembered);
    const double update = gru_gate(run, GRU_UPDATE, unit);
    return (1 - update) * candidate + update * run->h[unit];
}

static void take_step(const struct sequence *run)
{
    const enum cell_kind kind = run->cell.kind;
    for (int64_t unit = 0; kind == CELL_GRU && !run->cell.resets_late && unit < run->hidden; unit++)
        run->reset_h[unit] = gru_gate(run, GRU_RESET, unit) * run->h[unit];
    for (int64_t unit = 0; unit < run->hidden; unit++)
        if (kind == CELL_RNN)
            run->next_h[unit] = activate(run, 0, gate_sum(run, 0, unit));
        else
            run->next_h[unit] = kind == CELL_GRU ? gru_unit(run, unit) : lstm_unit(run, unit);
    for (int64_t unit = 0; unit < run->hidden; unit++)
        run->h[unit] = run->next_h[unit];
}

/* NULL stands for zeros. */
static void write_state(const struct sequence *run, enum cell_output output, int64_t row, const double *state)
{
    const struct tensor *tensor = call_output(run->call, output);
    for (int64_t unit = 0; tensor && unit < run->hidden; unit++)
        set_real(tensor, row * run->hidden + unit, state ? state[unit] : 0);
}

/* As in ONNX Runtime, an empty sequence ends in zeros, and not in its first state. */
static restride_status run_sequence(struct sequence *run, int64_t length)
{
    const bool batch_is_first = run->cell.batch_is_first;
    const int64_t directions = run->cell.directions;
    const int64_t state =
        batch_is_first ? run->row * directions + run->direction : run->direction * run->batch + run->row;
    for (int64_t unit = 0; unit < run->hidden; unit++) {
        run->h[unit] = element_or_zero(run->call, CELL_FIRST_H, state * run->hidden + unit);
        run->c[unit] = element_or_zero(run->call, CELL_FIRST_C, state * run->hidden + unit);
    }
    for (int64_t step = 0; step < run->steps; step++) {
        TRY(check_cancelled(run->call->is_cancelled));
        const int64_t time =
            step < length && cell_runs_backwards(&run->cell, run->direction) ? length - 1 - step : step;
        const int64_t x_row = batch_is_first ? run->row * run->steps + time : time * run->batch + run->row;
        run->x_first = x_row * run->features;
        if (step < length)
            take_step(run);
        write_state(run, CELL_Y,
                    batch_is_first ? x_row * directions + run->direction : time * directions * run->batch + state,
                    step < length ? run->h : NULL);
    }
    write_state(run, CELL_LAST_H, state, length ? run->h : NULL);
    write_state(run, CELL_LAST_C, state, length ? run->c : NULL);
    return RESTRIDE_OK;
}

static restride_status run_batch(struct sequence *run)
{
    const struct tensor *lengths = call_input(run->call, CELL_LENGTHS);
    for (run->row = 0; run->row < run->batch; run->row++) {
        const int64_t length = lengths ? integer_at(lengths, run->row) : run->steps;
        TRY(cell_check_length(length, run->steps));
        for (run->direction = 0; run->direction < run->cell.directions; run->direction++)
            TRY(run_sequence(run, length));
    }
    return RESTRIDE_OK;
}

static restride_status recurrent_reference(const struct op_call *call)
{
    struct sequence run = {.call = call, .hidden = call->inputs[CELL_R]->shape.dims[2]};
    TRY(cell_of_call(call, &run.cell));
    const int64_t *x = call->inputs[CELL_X]->shape.dims;
    run.steps = x[cell_axes_of(&run.cell).x_step];
    run.batch = x[cell_axes_of(&run.cell).x_batch];
    run.features = x[2];
    double *states = memory_zeroed((size_t)run.hidden, 4 * sizeof *states);
    TRY_ALLOC(states);
    run.h = states;
    run.c = run.h + run.hidden;
    run.next_h = run.c + run.hidden;
    run.reset_h = run.next_h + run.hidden;
    const restride_status status = run_batch(&run);
    memory_free(states);
    return status;
}

/* clang-format off */
#define CELL_SCHEMAS \
    INT_SCHEMA("hidden_size", 0), CHOICE_SCHEMA("direction", cell_direction_names), INT_SCHEMA("layout", 0), \
    FLOAT_SCHEMA("clip", 0), {.fallback = {.name = "activations", .kind = RESTRIDE_ATTR_TEXT}}, \
    {.fallback = {.name = "activation_alpha", .kind = RESTRIDE_ATTR_FLOATS}}, \
    {.fallback = {.name = "activation_beta", .kind = RESTRIDE_ATTR_FLOATS}}

#define RECURRENT(name_, inputs_, outputs_, schemas_) \
    .name = (name_), .min_inputs = CELL_BIAS, .max_inputs = (inputs_), .min_outputs = 1, .max_outputs = (outputs_), \
    ATTRS(schemas_), RULES(recurrent_types, recurrent_shapes, recurrent_reference, recurrent_work)
/* clang-format on */

static const struct attr_schema rnn_attrs[] = {CELL_SCHEMAS};
static const struct attr_schema gru_attrs[] = {CELL_SCHEMAS, INT_SCHEMA("linear_before_reset", 0)};
static const struct attr_schema lstm_attrs[] = {CELL_SCHEMAS, INT_SCHEMA("input_forget", 0)};

const struct op_def rnn_op = {RECURRENT("RNN", CELL_FIRST_C, CELL_LAST_C, rnn_attrs)};
const struct op_def gru_op = {RECURRENT("GRU", CELL_FIRST_C, CELL_LAST_C, gru_attrs)};
const struct op_def lstm_op = {RECURRENT("LSTM", CELL_INPUTS, CELL_OUTPUTS, lstm_attrs)};
