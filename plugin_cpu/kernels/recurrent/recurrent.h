/* RNN, GRU and LSTM. The inputs of a run of steps are multiplied at once, into a row of sums for each step and
 * sequence. Each step then adds the GEMM of its state, and turns the sums into the next state.
 *
 * An item has one direction, some sequences and some units. With all the units it needs no other item, and one task
 * covers the whole layer. Otherwise every phase of every step is a task. */
#ifndef PLUGIN_CPU_KERNELS_RECURRENT_RECURRENT_H
#define PLUGIN_CPU_KERNELS_RECURRENT_RECURRENT_H

#include "plugin_cpu/kernels/gemm/epilogue.h"
#include "plugin_cpu/kernels/gemm/gemm.h"
#include "plugin_cpu/kernels/parts.h"
#include "plugin_cpu/kernels/recurrent/gates.h"

offer_function offer_recurrent;

/* How many rows of inputs are multiplied at once, at most. */
enum { PROJECTED_ROWS = 96 };

struct sequence_operand {
    int index; /* among the candidate's operands, or NO_OPERAND */
    int64_t step_stride, direction_stride, batch_stride;
};

/* W or R, with each gate of each direction packed as a matrix of its own. */
struct gate_weights {
    int64_t depth;
    const float *panels; /* NULL if they are computed, and so packed on each run */
    int index;
    int64_t scratch_offset;
    int64_t piece_columns; /* so many are multiplied at a time */
};

struct layer {
    struct cell cell;
    const struct microkernel *gemm;
    const struct gate_pass *passes[2];
    int64_t steps, batch, hidden;
    int64_t padded_hidden;
    int64_t phases; /* of a step: a GRU that resets early needs all its reset gates before it can go on */

    struct sequence_operand x, bias, lengths, peepholes, first_h, first_c, y, last_h, last_c;
    restride_type length_type;
    struct gate_weights w, r;
    const float *zeros; /* a state's worth */

    struct parts sequences, units;
    int64_t steps_at_once;

    /* The shared scratch has the sums, and then three states for each sequence: two of h, which take turns, and c. */
    int scratch;
    int64_t sums_stride, state_stride, states_offset;
};

/* The state of a task. */
struct phase_range {
    const struct layer *layer;
    int64_t first, end;
};

restride_status run_phases(const void *state, void *const *operands, size_t item, void *scratch);

/* Its state is the layer. An item packs one gate of one direction. */
restride_status pack_computed_weights(const void *state, void *const *operands, size_t item, void *scratch);

#endif
