/* What the attributes of RNN, GRU and LSTM say, and where the axes of their operands are. */
#ifndef IR_SEMANTICS_CELL_H
#define IR_SEMANTICS_CELL_H

#include "ir/semantics/attrs.h"
#include "restride/op_ids.h"

enum cell_kind { CELL_RNN, CELL_GRU, CELL_LSTM };

enum cell_input {
    CELL_X,
    CELL_W,
    CELL_R,
    CELL_BIAS,
    CELL_LENGTHS,
    CELL_FIRST_H,
    CELL_FIRST_C,
    CELL_PEEPHOLES,
    CELL_INPUTS
};
enum cell_output { CELL_Y, CELL_LAST_H, CELL_LAST_C, CELL_OUTPUTS };

/* The order of the gates in the weights. The peepholes are those of an LSTM's first three. */
enum { LSTM_INPUT, LSTM_OUTPUT, LSTM_FORGET, LSTM_CANDIDATE, LSTM_PEEPHOLES = 3 };
enum { GRU_UPDATE, GRU_RESET, GRU_CANDIDATE };

/* In the order of cell_direction_names. */
enum cell_direction { CELL_FORWARD, CELL_REVERSE, CELL_BIDIRECTIONAL };

extern const char *const cell_direction_names[];

enum gate_function {
    GATE_SIGMOID,
    GATE_TANH,
    GATE_RELU,
    GATE_AFFINE,
    GATE_LEAKY_RELU,
    GATE_THRESHOLDED_RELU,
    GATE_SCALED_TANH,
    GATE_HARD_SIGMOID,
    GATE_ELU,
    GATE_SOFTSIGN,
    GATE_SOFTPLUS,
    GATE_FUNCTION_COUNT,
};

struct gate_function_row {
    const char *name;
    int parameter_count;
    float alpha, beta; /* the defaults */
};

extern const struct gate_function_row gate_functions[GATE_FUNCTION_COUNT];

struct gate_activation {
    enum gate_function function;
    float alpha, beta;
};

enum { MOST_CELL_ACTIVATIONS = 3 };

struct cell {
    enum cell_kind kind;
    int gates, directions;
    enum cell_direction direction;
    bool batch_is_first;
    bool couples_gates;   /* input_forget */
    bool resets_late;     /* linear_before_reset */
    float clip;           /* infinite if there is none */
    int activation_count; /* for each direction */
    struct gate_activation activations[2][MOST_CELL_ACTIVATIONS];
};

/* `op` is the name of one of the three. */
restride_status cell_from_attrs(restride_op_id op, restride_attrs attrs, struct cell *cell);

static inline bool cell_runs_backwards(const struct cell *cell, int64_t direction)
{
    return direction == 1 || cell->direction == CELL_REVERSE;
}

/* Whether a direction has the activations that the operator has by default. */
bool cell_has_usual_activations(const struct cell *cell, int direction);

/* Of X, of Y, and of the first and last states. The features are always last. */
struct cell_axes {
    int x_step, x_batch;
    int y_step, y_direction, y_batch;
    int state_direction, state_batch;
};

static inline struct cell_axes cell_axes_of(const struct cell *cell)
{
    return cell->batch_is_first ? (struct cell_axes){1, 0, 1, 2, 0, 1, 0} : (struct cell_axes){0, 1, 0, 1, 2, 0, 1};
}

restride_status cell_check_length(int64_t length, int64_t steps);

#endif
