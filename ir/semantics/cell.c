#include "ir/semantics/cell.h"

#include "base/sizes.h"
#include "base/status.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

const char *const cell_direction_names[] = {"forward", "reverse", "bidirectional", NULL};

const struct gate_function_row gate_functions[GATE_FUNCTION_COUNT] = {
    [GATE_SIGMOID] = {"Sigmoid"},
    [GATE_TANH] = {"Tanh"},
    [GATE_RELU] = {"Relu"},
    [GATE_AFFINE] = {"Affine", 2, 1, 0},
    [GATE_LEAKY_RELU] = {"LeakyRelu", 1, 0.01F},
    [GATE_THRESHOLDED_RELU] = {"ThresholdedRelu", 1, 1},
    [GATE_SCALED_TANH] = {"ScaledTanh", 2, 1, 1},
    [GATE_HARD_SIGMOID] = {"HardSigmoid", 2, 0.2F, 0.5F},
    [GATE_ELU] = {"Elu", 1, 1},
    [GATE_SOFTSIGN] = {"Softsign"},
    [GATE_SOFTPLUS] = {"Softplus"},
};

static enum gate_function usual_function(enum cell_kind kind, int index)
{
    return kind != CELL_RNN && index == 0 ? GATE_SIGMOID : GATE_TANH;
}

/* Exporters differ in their capitals. The names have only letters, and the locale must play no part. */
static bool spells(const char *word, size_t length, const char *name)
{
    const int case_bit = 'a' ^ 'A';
    if (strlen(name) != length)
        return false;
    for (size_t i = 0; i < length; i++)
        if ((word[i] | case_bit) != (name[i] | case_bit))
            return false;
    return true;
}

static restride_status find_function(const char *word, size_t length, enum gate_function *function)
{
    for (*function = 0; *function < GATE_FUNCTION_COUNT; ++*function)
        if (spells(word, length, gate_functions[*function].name))
            return RESTRIDE_OK;
    return INVALID_MODEL("there is no activation \"%.*s\"", (int)min_i64((int64_t)length, 80), word);
}

static float take_parameter(restride_attr *list, float fallback)
{
    if (!list->count)
        return fallback;
    list->count--;
    return *list->floats++;
}

/* Only the functions that have parameters take from the lists of them. The names of one direction serve both, and those
 * of a second direction that is not there are ignored, since ONNX's default for RNN has them. */
static restride_status read_activations(restride_attrs attrs, struct cell *cell)
{
    const char *names = attr_named(attrs, "activations")->text;
    restride_attr alphas = *attr_named(attrs, "activation_alpha");
    restride_attr betas = *attr_named(attrs, "activation_beta");
    const int each = cell->activation_count;
    int count = 0;
    for (; *names && count < 2 * each; count++) {
        struct gate_activation *activation = &cell->activations[count / each][count % each];
        const size_t length = strcspn(names, ",");
        TRY(find_function(names, length, &activation->function));
        const struct gate_function_row *row = &gate_functions[activation->function];
        activation->alpha = row->parameter_count > 0 ? take_parameter(&alphas, row->alpha) : 0;
        activation->beta = row->parameter_count > 1 ? take_parameter(&betas, row->beta) : 0;
        names += length + (names[length] == ',');
    }
    if (*names || count % each)
        return INVALID_MODEL("it must have %d activations for each direction", each);
    for (int i = 0; !count && i < each; i++)
        cell->activations[0][i].function = usual_function(cell->kind, i);
    if (count <= each)
        memcpy(cell->activations[1], cell->activations[0], sizeof cell->activations[1]);
    return RESTRIDE_OK;
}

restride_status cell_from_attrs(restride_op_id op, restride_attrs attrs, struct cell *cell)
{
    static const int gates[] = {[CELL_RNN] = 1, [CELL_GRU] = 3, [CELL_LSTM] = 4};
    const int64_t layout = attr_int(attrs, "layout");
    const float clip = attr_float(attrs, "clip");
    if (layout != 0 && layout != 1)
        return INVALID_MODEL("the layout is %" PRId64 ", but must be 0 or 1", layout);
    if (clip < 0 || isnan(clip))
        return INVALID_MODEL("the clip must be positive");
    *cell = (struct cell){
        .kind = op == RESTRIDE_OP_GRU ? CELL_GRU : CELL_RNN,
        .direction = (enum cell_direction)attr_int(attrs, "direction"),
        .batch_is_first = layout,
        .couples_gates = attr_int_or(attrs, "input_forget", 0),
        .resets_late = attr_int_or(attrs, "linear_before_reset", 0),
        .clip = clip == 0 ? INFINITY : clip,
    };
    if (op == RESTRIDE_OP_LSTM)
        cell->kind = CELL_LSTM;
    cell->gates = gates[cell->kind];
    cell->directions = cell->direction == CELL_BIDIRECTIONAL ? 2 : 1;
    cell->activation_count = (int)cell->kind + 1;
    return read_activations(attrs, cell);
}

bool cell_has_usual_activations(const struct cell *cell, int direction)
{
    for (int i = 0; i < cell->activation_count; i++)
        if (cell->activations[direction][i].function != usual_function(cell->kind, i))
            return false;
    return true;
}

restride_status cell_check_length(int64_t length, int64_t steps)
{
    if (length < 0 || length > steps)
        return INVALID_ARGUMENT("a sequence has the length %" PRId64 ", but the input has %" PRId64 " steps", length,
                                steps);
    return RESTRIDE_OK;
}
