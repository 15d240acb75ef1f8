/* Runs the steps of a layer. */
#include "plugin_cpu/kernels/recurrent/recurrent.h"

#include "ir/tensor/element.h"

/* One item. Rows count from its first sequence. */
struct job {
    const struct layer *layer;
    void *const *operands;
    int64_t direction;
    struct part sequences, units;
    int64_t rows;
    int64_t lengths[PROJECTED_ROWS];
    float *sums, *states;
};

struct matrix {
    const float *data;
    int64_t row_stride;
};

static float *row_of(const struct job *job, const struct sequence_operand *operand, int64_t row)
{
    if (operand->index == NO_OPERAND)
        return NULL;
    return (float *)job->operands[operand->index] + job->direction * operand->direction_stride +
           (job->sequences.first + row) * operand->batch_stride;
}

/* The steps past a sequence's end keep their places in both directions. */
static int64_t time_of(const struct job *job, int64_t row, int64_t step)
{
    const int64_t length = job->lengths[row];
    return step < length && cell_runs_backwards(&job->layer->cell, job->direction) ? length - 1 - step : step;
}

static float *sums_at(const struct job *job, int64_t step)
{
    return job->sums + step % job->layer->steps_at_once * job->rows * job->layer->sums_stride;
}

static float *h_after(const struct job *job, int64_t step)
{
    return job->states + step % 2 * job->layer->padded_hidden;
}

static float *c_after(const struct job *job)
{
    return job->states + 2 * job->layer->padded_hidden;
}

static struct matrix state_before(const struct job *job, int64_t step, const struct sequence_operand *first,
                                  const float *later)
{
    if (step)
        return (struct matrix){later, job->layer->state_stride};
    const float *given = row_of(job, first, 0);
    return (struct matrix){given ? given : job->layer->zeros, first->batch_stride};
}

static struct matrix h_before(const struct job *job, int64_t step)
{
    return state_before(job, step, &job->layer->first_h, h_after(job, step + 1));
}

/* The GEMM of some rows and the item's units of some gates. */
struct gate_gemm {
    const struct gate_weights *weights;
    int first_gate, end_gate;
    struct matrix a;
    const int64_t *row_offsets;
    int64_t rows;
    float *sums; /* of the first of these gates */
    bool adds, runs_backwards;
};

static struct gemm whole_gemm(const struct job *job, const struct gate_gemm *spec)
{
    const struct layer *layer = job->layer;
    const struct gate_weights *weights = spec->weights;
    const float *panels =
        weights->panels ? weights->panels : (const float *)job->operands[layer->scratch] + weights->scratch_offset;
    const float *bias = row_of(job, &layer->bias, 0);
    const int64_t gate = job->direction * layer->cell.gates + spec->first_gate;
    const int64_t bias_gate = spec->first_gate + (weights == &layer->r ? layer->cell.gates : 0);
    return (struct gemm){
        .rows = spec->rows,
        .depth = weights->depth,
        .a = spec->a.data,
        .row_offsets = spec->row_offsets,
        .a_row_stride = spec->a.row_stride,
        .panels = panels + gate * layer->padded_hidden * weights->depth,
        .c = spec->sums,
        .c_map = row_major_map(layer->sums_stride),
        .residual_map = row_major_map(layer->sums_stride),
        .bias = bias ? bias + bias_gate * layer->hidden : NULL,
    };
}

static void multiply_gates(const struct job *job, const struct gate_gemm *spec)
{
    const struct layer *layer = job->layer;
    const struct gemm whole = whole_gemm(job, spec);
    const int64_t gates = spec->end_gate - spec->first_gate, units = job->units.end - job->units.first;
    const bool gates_adjoin = units == layer->padded_hidden;
    const int64_t run = gates_adjoin ? gates * units : units, piece_columns = spec->weights->piece_columns;
    const int64_t pieces_in_run = ceil_div(run, piece_columns), pieces = pieces_in_run * (gates_adjoin ? 1 : gates);
    struct gemm gemm = whole;
    for (int64_t i = 0; i < pieces; i++) {
        const int64_t piece = spec->runs_backwards ? pieces - 1 - i : i;
        const int64_t gate = piece / pieces_in_run, first = piece % pieces_in_run * piece_columns;
        const int64_t column = gate * layer->padded_hidden + job->units.first + first;
        gemm.columns = min_i64(piece_columns, run - first);
        gemm.panels = (const float *)whole.panels + column * whole.depth;
        gemm.c = (float *)whole.c + column;
        gemm.residual = spec->adds ? gemm.c : NULL;
        gemm.bias = whole.bias ? whole.bias + gate * layer->hidden + job->units.first + first : NULL;
        gemm_multiply(layer->gemm, &gemm);
    }
}

/* The rows past these have ended. Batches are often sorted so that all others have not. */
static int64_t rows_in_use(const struct job *job, int64_t step)
{
    int64_t rows = job->rows;
    while (rows && job->lengths[rows - 1] <= step)
        rows--;
    return rows;
}

static void multiply_inputs(const struct job *job, int64_t first_step)
{
    const struct layer *layer = job->layer;
    int64_t offsets[PROJECTED_ROWS];
    int64_t count = 0;
    for (int64_t step = first_step; step < first_step + layer->steps_at_once && rows_in_use(job, step); step++)
        for (int64_t row = 0; row < job->rows; row++)
            offsets[count++] = time_of(job, row, step) * layer->x.step_stride + row * layer->x.batch_stride;
    multiply_gates(job, &(struct gate_gemm){
                            &layer->w, 0, layer->cell.gates, {row_of(job, &layer->x, 0)}, offsets, count, job->sums});
}

/* Every other step walks the weights backwards, and so starts with those that are still in the cache. */
static void multiply_state(const struct job *job, int64_t step, int64_t phase, int64_t rows)
{
    const struct layer *layer = job->layer;
    float *sums = sums_at(job, step);
    struct gate_gemm spec = {&layer->r, 0, layer->cell.gates, h_before(job, step), NULL, rows, sums, true, step % 2};
    if (layer->cell.kind == CELL_GRU)
        spec.end_gate = GRU_CANDIDATE;
    if (phase == 0)
        multiply_gates(job, &spec);
    if (layer->cell.kind != CELL_GRU || phase + 1 < layer->phases)
        return;
    float *memory = sums + GRU_MEMORY * layer->padded_hidden;
    spec.first_gate = GRU_CANDIDATE;
    spec.end_gate = layer->cell.gates;
    spec.adds = !layer->cell.resets_late;
    spec.sums = spec.adds ? sums + GRU_CANDIDATE * layer->padded_hidden : memory;
    if (spec.adds)
        spec.a = (struct matrix){memory, layer->sums_stride};
    multiply_gates(job, &spec);
}

static void keep_last_state(const struct job *job, int64_t row, const float *h, const float *c)
{
    const size_t bytes = (size_t)(job->units.end - job->units.first) * sizeof(float);
    float *last_h = row_of(job, &job->layer->last_h, row), *last_c = row_of(job, &job->layer->last_c, row);
    if (last_h)
        memcpy(last_h + job->units.first, h, bytes);
    if (last_c)
        memcpy(last_c + job->units.first, c, bytes);
}

static struct gates gates_of_row(const struct job *job, int64_t step, int64_t row)
{
    const struct layer *layer = job->layer;
    const int64_t unit = job->units.first, state = row * layer->state_stride + unit;
    const struct matrix h = h_before(job, step), c = state_before(job, step, &layer->first_c, c_after(job));
    const float *peepholes = row_of(job, &layer->peepholes, 0);
    return (struct gates){
        .cell = &layer->cell,
        .activations = layer->cell.activations[job->direction],
        .units = job->units.end - unit,
        .sums = sums_at(job, step) + row * layer->sums_stride + unit,
        .gate_stride = layer->padded_hidden,
        .peepholes = peepholes ? peepholes + unit : NULL,
        .peephole_stride = layer->hidden,
        .old_h = h.data + row * h.row_stride + unit,
        .old_c = c.data + row * c.row_stride + unit,
        .h = h_after(job, step) + state,
        .c = c_after(job) + state,
        .y = row_of(job, &layer->y, row) + time_of(job, row, step) * layer->y.step_stride + unit,
    };
}

/* What later GEMMs read of an ended sequence is zeroed too, since stale bytes could be denormals, which are slow. */
static void advance_row(const struct job *job, int64_t step, int64_t phase, int64_t row)
{
    const struct layer *layer = job->layer;
    const struct gate_pass *pass = layer->passes[job->direction];
    const struct gates gates = gates_of_row(job, step, row);
    const size_t bytes = (size_t)gates.units * sizeof(float);
    const int64_t length = job->lengths[row];
    if (phase + 1 < layer->phases) {
        if (step < length)
            pass->reset(&gates);
        else
            memset(gates.sums + GRU_MEMORY * gates.gate_stride, 0, bytes);
        return;
    }
    if (step < length) {
        pass->finish[layer->cell.kind](&gates);
    } else {
        memset(gates.h, 0, bytes);
        memset(gates.y, 0, bytes);
    }
    if (step == max_i64(length - 1, 0))
        keep_last_state(job, row, gates.h, length ? gates.c : layer->zeros);
}

static restride_status read_lengths(struct job *job)
{
    const struct layer *layer = job->layer;
    for (int64_t row = 0; row < job->rows; row++) {
        job->lengths[row] = layer->steps;
        if (layer->lengths.index == NO_OPERAND)
            continue;
        job->lengths[row] =
            element_get_int(layer->length_type, job->operands[layer->lengths.index], job->sequences.first + row);
        TRY(cell_check_length(job->lengths[row], layer->steps));
    }
    return RESTRIDE_OK;
}

restride_status run_phases(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)scratch;
    const struct phase_range *range = state;
    const struct layer *layer = range->layer;
    struct job job;
    job.layer = layer;
    job.operands = operands;
    job.sequences = parts_take(&layer->sequences, &item);
    job.units = parts_take(&layer->units, &item);
    job.direction = (int64_t)item;
    job.rows = job.sequences.end - job.sequences.first;
    const int64_t first_row = job.direction * layer->batch + job.sequences.first;
    job.sums = (float *)operands[layer->scratch] + first_row * layer->steps_at_once * layer->sums_stride;
    job.states = (float *)operands[layer->scratch] + layer->states_offset + first_row * layer->state_stride;
    TRY(read_lengths(&job));

    for (int64_t index = range->first; index < range->end; index++) {
        const int64_t step = index / layer->phases, phase = index % layer->phases;
        const int64_t rows = rows_in_use(&job, step);
        if (rows && phase == 0 && step % layer->steps_at_once == 0)
            multiply_inputs(&job, step);
        if (rows)
            multiply_state(&job, step, phase, rows);
        for (int64_t row = 0; row < job.rows; row++)
            advance_row(&job, step, phase, row);
    }
    return RESTRIDE_OK;
}

static void pack_gate(const struct layer *layer, const struct gate_weights *weights, void *const *operands,
                      int64_t gate)
{
    if (weights->panels)
        return;
    const int64_t depth = weights->depth;
    const float *rows = (const float *)operands[weights->index] + gate * layer->hidden * depth;
    float *panels = (float *)operands[layer->scratch] + weights->scratch_offset + gate * layer->padded_hidden * depth;
    layer->gemm->pack(&(struct pack_source){rows, depth, layer->hidden, 1, depth, 1}, panels,
                      depth * PANEL * (int64_t)sizeof(float));
}

restride_status pack_computed_weights(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)scratch;
    const struct layer *layer = state;
    pack_gate(layer, &layer->w, operands, (int64_t)item);
    pack_gate(layer, &layer->r, operands, (int64_t)item);
    return RESTRIDE_OK;
}
