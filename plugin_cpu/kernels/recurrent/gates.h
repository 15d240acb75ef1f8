/* From the sums of a cell's gates to its next state, in one pass. */
#ifndef PLUGIN_CPU_KERNELS_RECURRENT_GATES_H
#define PLUGIN_CPU_KERNELS_RECURRENT_GATES_H

#include "ir/semantics/cell.h"
#include "plugin_cpu/isa.h"

/* A GRU has a fourth row of sums, for the part that its reset gate bears on. */
enum { GRU_MEMORY = 3 };

/* Some units of one sequence, at one step. */
struct gates {
    const struct cell *cell;
    const struct gate_activation *activations;
    int64_t units;
    float *sums;
    int64_t gate_stride;
    const float *peepholes; /* or NULL */
    int64_t peephole_stride;
    const float *old_h, *old_c;
    float *h, *c;
    float *y; /* gets a copy of h */
};

typedef void gates_function(const struct gates *gates);

struct gate_pass {
    gates_function *finish[CELL_LSTM + 1];
    /* For a GRU that resets early: its memory becomes the reset gate times the old state. */
    gates_function *reset;
};

struct gate_kernels {
    struct gate_pass usual; /* the default activations, and no clip, peepholes or coupling */
    struct gate_pass general;
};

DECLARE_PER_ISA(gate_kernels);

#endif
