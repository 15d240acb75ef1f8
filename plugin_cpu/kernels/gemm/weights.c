#include "plugin_cpu/kernels/gemm/weights.h"

/* Read at a time, so that a piece is still in the L2 cache when it is packed. */
enum { PIECE_FLOATS = 32 << 10 };

struct packing {
    const restride_binder *binder;
    const struct weight_matrix *matrix;
    const struct weight_conversion *conversion;
    const struct gemm_kernels *kernels;
    int64_t piece; /* rows of the constant */
    int64_t pieces_per_group;
    float *packed;
    const float *computed; /* NULL for a constant */
};

static restride_status read_weights(const restride_binder *binder, const struct gemm_kernels *kernels,
                                    const restride_value *value, int64_t first, int64_t count, float *to)
{
    const int64_t bytes = sizeof *to;
    TRY(read_constant_bytes(binder, value, first * bytes, count * bytes, to));
    kernels->flush_subnormals(to, count);
    return RESTRIDE_OK;
}

static restride_status read_floats(const struct packing *packing, int64_t first, int64_t count, float *to)
{
    if (packing->computed) {
        memcpy(to, packing->computed + first, (size_t)count * sizeof *to);
        return RESTRIDE_OK;
    }
    return read_weights(packing->binder, packing->kernels, packing->matrix->value, first, count, to);
}

static restride_status pack_some_depth(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)operands;
    const struct packing *packing = state;
    const struct weight_matrix *matrix = packing->matrix;
    const int64_t first = (int64_t)item * packing->piece;
    const int64_t depth = min_i64(packing->piece, matrix->depth - first);
    const int64_t row_floats = matrix->columns * matrix->taps;
    TRY(read_floats(packing, first * row_floats, depth * row_floats, scratch));
    for (int64_t tap = 0; tap < matrix->taps; tap++)
        packing->kernels->pack(
            &(struct pack_source){(const float *)scratch + tap, depth, matrix->columns, row_floats, matrix->taps, 1},
            packing->packed + tap * packed_floats(matrix->depth, matrix->columns) + first * PANEL,
            matrix->depth * PANEL);
    return RESTRIDE_OK;
}

static restride_status pack_some_columns(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)operands;
    const struct packing *packing = state;
    const struct weight_matrix *matrix = packing->matrix;
    const int64_t group = (int64_t)item / packing->pieces_per_group;
    const int64_t first = (int64_t)item % packing->pieces_per_group * packing->piece;
    const int64_t columns = min_i64(packing->piece, matrix->columns - first);
    float *rows = (float *)scratch + matrix->depth * PANEL;
    TRY(read_floats(packing, (group * matrix->columns + first) * matrix->depth, columns * matrix->depth, rows));
    for (int64_t column = 0; column < columns; column += PANEL) {
        const int64_t panel = group * ceil_div(matrix->columns, PANEL) + (first + column) / PANEL;
        const struct pack_source source = {rows + column * matrix->depth,
                                           matrix->depth,
                                           min_i64(PANEL, columns - column),
                                           1,
                                           matrix->depth,
                                           matrix->taps};
        packing->kernels->pack(&source, packing->conversion ? scratch : packing->packed + panel * matrix->depth * PANEL,
                               0);
        if (packing->conversion)
            packing->conversion->convert(packing->conversion->context, scratch, panel, packing->packed);
    }
    return RESTRIDE_OK;
}

static restride_task packing_task(struct packing *packing)
{
    const struct weight_matrix *matrix = packing->matrix;
    restride_task task = {.state = packing,
                          .cost = weight_cost((double)shape_count(&matrix->value->shape) * 4 * sizeof(float))};
    if (matrix->depth_is_outer) {
        packing->piece = min_i64(matrix->depth, max_i64(PANEL, PIECE_FLOATS / (matrix->columns * matrix->taps)));
        task.run = pack_some_depth;
        task.items = (size_t)ceil_div(matrix->depth, packing->piece);
        task.scratch_bytes = (size_t)(packing->piece * matrix->columns * matrix->taps) * sizeof(float);
    } else {
        packing->piece = round_up(min_i64(matrix->columns, ceil_div(PIECE_FLOATS, matrix->depth)), PANEL);
        packing->pieces_per_group = ceil_div(matrix->columns, packing->piece);
        task.run = pack_some_columns;
        task.items = (size_t)(matrix->groups * packing->pieces_per_group);
        task.scratch_bytes = (size_t)((packing->piece + PANEL) * matrix->depth) * sizeof(float);
    }
    return task;
}

uint64_t weight_form_key(const struct weight_matrix *matrix, enum weight_form form, uint32_t variant)
{
    /* A Conv's rows lie along the constant's first axis, and a MatMul's or a recurrent layer's may lie further in. */
    const int64_t rows = matrix->depth_is_outer ? matrix->depth : matrix->groups * matrix->columns;
    const bool rows_lead = rows == matrix->value->shape.dims[0];
    return form | (uint64_t)variant << 8 | (uint64_t)matrix->depth_is_outer << 16 | (uint64_t)rows_lead << 17 |
           (uint64_t)(matrix->taps > 1) << 18 | (uint64_t)matrix->groups << 19;
}

static restride_status derive(restride_device *device, struct packing packing, uint64_t form, int64_t floats,
                              const float **result)
{
    const restride_binder *binder = packing.binder;
    void *data;
    bool is_new;
    TRY(binder->derive_constant(binder->host, packing.matrix->value, form, (size_t)floats * sizeof(float), &data,
                                &is_new));
    *result = packing.packed = data;
    packing.kernels = gemm_kernels_for(device->isa);
    const restride_task task = packing_task(&packing);
    return is_new ? device_run_task(device, &task, NULL) : RESTRIDE_OK;
}

static int64_t panel_floats(const struct weight_matrix *matrix)
{
    return (matrix->depth_is_outer ? matrix->taps : matrix->groups) * packed_floats(matrix->depth, matrix->columns);
}

restride_status bind_packed_weights(restride_device *device, const restride_binder *binder,
                                    const struct weight_matrix *matrix, const float **panels)
{
    return derive(device, (struct packing){binder, matrix}, weight_form_key(matrix, FORM_PANELS, 0),
                  panel_floats(matrix), panels);
}

restride_status bind_unpacked_weights(restride_device *device, const restride_binder *binder,
                                      const restride_value *value, const float **weights)
{
    const int64_t count = shape_count(&value->shape);
    void *data;
    bool is_new;
    TRY(binder->derive_constant(binder->host, value, FORM_UNPACKED, (size_t)count * sizeof(float), &data, &is_new));
    *weights = data;
    return is_new ? read_weights(binder, gemm_kernels_for(device->isa), value, 0, count, data) : RESTRIDE_OK;
}

restride_status bind_converted_weights(restride_device *device, const restride_binder *binder,
                                       const struct weight_matrix *matrix, const struct weight_conversion *conversion,
                                       const float **converted)
{
    return derive(device, (struct packing){binder, matrix, conversion},
                  weight_form_key(matrix, conversion->form, conversion->variant), conversion->floats, converted);
}

struct computed_packing {
    struct packing packing;
    struct weight_matrix matrix;
    struct weight_conversion conversion;
    restride_item_function pack;
    int operand;
    struct packed_weights place;
};

static restride_status pack_computed(const void *state, void *const *operands, size_t item, void *scratch)
{
    const struct computed_packing *computed = state;
    struct packing packing = computed->packing;
    packing.computed = operands[computed->operand];
    packing.packed = (float *)operands[computed->place.shared_scratch] + computed->place.offset;
    return computed->pack(&packing, operands, item, scratch);
}

restride_status bind_any_weights(restride_device *device, const restride_binder *binder,
                                 const restride_candidate *candidate, const struct weight_matrix *matrix,
                                 const struct weight_conversion *conversion, int64_t taken_floats,
                                 struct packed_weights *weights)
{
    if (matrix->value->is_constant)
        return conversion ? bind_converted_weights(device, binder, matrix, conversion, &weights->constant)
                          : bind_packed_weights(device, binder, matrix, &weights->constant);
    *weights = (struct packed_weights){NULL, (int)(candidate->input_count + candidate->output_count),
                                       round_up(taken_floats, PANEL)};
    struct computed_packing *computed;
    TRY_BIND_NEW(computed, binder, 1);
    *computed = (struct computed_packing){
        .packing = {.matrix = &computed->matrix, .kernels = gemm_kernels_for(device->isa)},
        .matrix = *matrix,
        .operand = (int)candidate->input_count - 1,
        .place = *weights,
    };
    if (conversion) {
        computed->conversion = *conversion;
        computed->packing.conversion = &computed->conversion;
    }
    restride_task task = packing_task(&computed->packing);
    computed->pack = task.run;
    task.run = pack_computed;
    task.state = computed;
    const int64_t floats = conversion ? conversion->floats : panel_floats(matrix);
    binder->reserve_shared_scratch(binder->host, (size_t)(weights->offset + floats) * sizeof(float));
    return binder->add_task(binder->host, &task);
}
