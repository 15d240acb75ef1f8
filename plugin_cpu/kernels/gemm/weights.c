#include "plugin_cpu/kernels/gemm/weights.h"

#include "ir/semantics/quantization.h"
#include "plugin_cpu/kernels/quantized/quantized.h"

/* Read at a time, so that a piece is still in the L2 cache when it is packed. */
enum { PIECE_BYTES = 128 << 10 };

struct packing {
    const restride_binder *binder;
    struct weight_matrix matrix;
    struct weight_conversion conversion; /* all zeros for none */
    const struct float_microkernels *floats;
    int64_t depth, panel_bytes; /* as packed */
    int64_t piece;              /* rows of the weights; a multiple of PANEL, so that it starts at a byte and a word */
    int64_t pieces_per_group;
    char *packed;
    const void *computed; /* NULL for a constant */
    int64_t row_panels;   /* that lie side by side in a long row; 0 for any other form */
    bool *are_finite;     /* NULL if nobody asks */
};

static int64_t source_bytes(const struct packing *packing, int64_t elements)
{
    return (int64_t)elements_bytes(packing->matrix.value->type, elements);
}

static restride_status read_weights(const struct packing *packing, int64_t first, int64_t count, void *to)
{
    const int64_t offset = source_bytes(packing, first), bytes = source_bytes(packing, count);
    if (packing->computed) {
        memcpy(to, (const char *)packing->computed + offset, (size_t)bytes);
        return RESTRIDE_OK;
    }
    TRY(read_constant_bytes(packing->binder, packing->matrix.value, offset, bytes, to));
    if (packing->matrix.value->type == RESTRIDE_FLOAT32 && !packing->floats->flush_subnormals(to, count) &&
        packing->are_finite)
        __atomic_store_n(packing->are_finite, false, __ATOMIC_RELAXED);
    return RESTRIDE_OK;
}

/* Spreads a piece of a panel over the long rows from `first` on. */
static void spread_panel(const struct packing *packing, const char *from, int64_t panel, int64_t first, int64_t depth)
{
    const int64_t bytes = panel_weight_bytes(packing->matrix.kernel, 1), panels = packing->row_panels;
    char *to = packing->packed + ((panel / panels * packing->depth + first) * panels + panel % panels) * bytes;
    for (int64_t k = 0; k < depth; k++)
        memcpy(to + k * panels * bytes, from + k * bytes, (size_t)bytes);
}

static void spread_some_depth(const struct packing *packing, const float *rows, int64_t first, int64_t depth)
{
    const int64_t columns = packing->matrix.columns;
    _Alignas(CACHE_LINE_BYTES) char square[PANEL * PANEL * sizeof(float)];
    for (int64_t k = 0; k < depth; k += PANEL)
        for (int64_t column = 0; column < columns; column += PANEL) {
            const struct pack_source source = {rows + k * columns + column,
                                               min_i64(PANEL, depth - k),
                                               min_i64(PANEL, columns - column),
                                               columns,
                                               1,
                                               1};
            packing->matrix.kernel->pack(&source, square, 0);
            spread_panel(packing, square, column / PANEL, first + k, source.depth);
        }
}

static restride_status pack_some_depth(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)operands;
    const struct packing *packing = state;
    const struct weight_matrix *matrix = &packing->matrix;
    const int64_t first = (int64_t)item * packing->piece;
    const int64_t depth = min_i64(packing->piece, matrix->depth - first);
    const int64_t row = matrix->columns * matrix->taps;
    TRY(read_weights(packing, first * row, depth * row, scratch));
    if (packing->row_panels)
        spread_some_depth(packing, scratch, first, depth);
    for (int64_t tap = 0; !packing->row_panels && tap < matrix->taps; tap++)
        matrix->kernel->pack(&(struct pack_source){(char *)scratch + source_bytes(packing, tap), depth, matrix->columns,
                                                   row, matrix->taps, 1, matrix->value->type},
                             packing->packed + tap * ceil_div(matrix->columns, PANEL) * packing->panel_bytes +
                                 panel_weight_bytes(matrix->kernel, first),
                             packing->panel_bytes);
    return RESTRIDE_OK;
}

static restride_status annotate_panel(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)operands, (void)scratch;
    const struct packing *packing = state;
    packing->matrix.kernel->annotate(packing->packed + (int64_t)item * packing->panel_bytes, packing->depth);
    return RESTRIDE_OK;
}

static restride_status pack_some_columns(const void *state, void *const *operands, size_t item, void *scratch)
{
    const struct packing *packing = state;
    const struct weight_matrix *matrix = &packing->matrix;
    const struct weight_conversion *conversion = &packing->conversion;
    const int64_t group = (int64_t)item / packing->pieces_per_group;
    const int64_t first = (int64_t)item % packing->pieces_per_group * packing->piece;
    const int64_t columns = min_i64(packing->piece, matrix->columns - first);
    char *rows = (char *)scratch + packing->panel_bytes;
    TRY(read_weights(packing, (group * matrix->columns + first) * matrix->depth, columns * matrix->depth, rows));
    for (int64_t column = 0; column < columns; column += PANEL) {
        const int64_t panel = group * ceil_div(matrix->columns, PANEL) + (first + column) / PANEL;
        matrix->kernel->pack(
            &(struct pack_source){rows + source_bytes(packing, column * matrix->depth), matrix->depth,
                                  min_i64(PANEL, columns - column), 1, matrix->depth, matrix->taps,
                                  matrix->value->type},
            conversion->convert || packing->row_panels ? scratch : packing->packed + panel * packing->panel_bytes, 0);
        if (conversion->convert)
            conversion->convert(conversion->context, scratch, panel, (float *)packing->packed);
        else if (packing->row_panels)
            spread_panel(packing, scratch, panel, 0, matrix->depth);
        else if (matrix->kernel->annotate)
            TRY(annotate_panel(packing, operands, (size_t)panel, NULL));
    }
    return RESTRIDE_OK;
}

static struct packing packing_of(const restride_device *device, const restride_binder *binder,
                                 const struct weight_matrix *matrix, const struct weight_conversion *conversion)
{
    struct packing packing = {binder, *matrix, .floats = float_microkernels_for(device->isa)};
    if (conversion)
        packing.conversion = *conversion;
    if (!matrix->kernel)
        packing.matrix.kernel = &packing.floats->float32;
    packing.depth = packed_depth_of(&packing.matrix);
    packing.panel_bytes = packed_bytes(packing.matrix.kernel, packing.depth, PANEL);
    return packing;
}

static int64_t panel_count(const struct weight_matrix *matrix)
{
    return (matrix->depth_is_outer ? matrix->taps : matrix->groups) * ceil_div(matrix->columns, PANEL);
}

static int64_t result_bytes(const struct packing *packing)
{
    return packing->conversion.convert ? packing->conversion.floats * (int64_t)sizeof(float)
                                       : panel_count(&packing->matrix) * packing->panel_bytes;
}

static restride_task packing_task(const restride_device *device, struct packing *packing)
{
    const struct weight_matrix *matrix = &packing->matrix;
    const int64_t rows = matrix->depth_is_outer ? matrix->depth : matrix->columns;
    const int64_t row_bytes =
        source_bytes(packing, matrix->depth_is_outer ? matrix->columns * matrix->taps : matrix->depth);
    packing->piece = round_up(min_i64(rows, ceil_div(PIECE_BYTES, row_bytes)), PANEL);
    packing->pieces_per_group = ceil_div(rows, packing->piece);
    return (restride_task){
        matrix->depth_is_outer ? pack_some_depth : pack_some_columns, packing,
        (size_t)((matrix->depth_is_outer ? 1 : matrix->groups) * packing->pieces_per_group),
        (size_t)(min_i64(rows, packing->piece) * row_bytes + (matrix->depth_is_outer ? 0 : packing->panel_bytes)),
        cost_of(device, STREAMED_BYTES, (double)shape_count(&matrix->value->shape) * 4 * sizeof(float))};
}

uint64_t weight_form_key(const struct weight_matrix *matrix, enum weight_form form, uint32_t variant)
{
    /* A Conv's rows lie along the constant's first axis, and a MatMul's or a recurrent layer's may lie further in. */
    const int64_t rows = matrix->depth_is_outer ? matrix->depth : matrix->groups * matrix->columns;
    const bool rows_lead = rows == matrix->value->shape.dims[0], is_grouped = matrix->groups > 1;
    return form | (uint64_t)variant << 8 | (uint64_t)matrix->depth_is_outer << 16 | (uint64_t)rows_lead << 17 |
           (uint64_t)(matrix->taps > 1) << 18 | (uint64_t)is_grouped << 19 |
           (uint64_t)(matrix->kernel ? matrix->kernel->type : GEMM_FLOAT32) << 20 |
           (uint64_t)(is_grouped ? matrix->groups : matrix->columns) << 24;
}

static restride_status derive(restride_device *device, struct packing packing, const void **result)
{
    const restride_binder *binder = packing.binder;
    const struct weight_matrix *matrix = &packing.matrix;
    const uint64_t form = packing.conversion.convert
                              ? weight_form_key(matrix, packing.conversion.form, packing.conversion.variant)
                              : weight_form_key(matrix, FORM_PANELS, 0);
    void *data;
    bool is_new;
    TRY(binder->derive_constant(binder->host, matrix->value, form, (size_t)result_bytes(&packing), &data, &is_new));
    *result = packing.packed = data;
    if (!is_new)
        return RESTRIDE_OK;
    const restride_task task = packing_task(device, &packing);
    TRY(device_run_task(device, &task, NULL));
    if (!matrix->depth_is_outer || !matrix->kernel->annotate)
        return RESTRIDE_OK;
    return device_run_task(
        device, &(restride_task){annotate_panel, &packing, (size_t)panel_count(matrix), 0, task.cost / 8}, NULL);
}

restride_status bind_converted_weights(restride_device *device, const restride_binder *binder,
                                       const struct weight_matrix *matrix, const struct weight_conversion *conversion,
                                       const float **converted)
{
    const void *data = NULL;
    const restride_status status = derive(device, packing_of(device, binder, matrix, conversion), &data);
    *converted = data;
    return status;
}

restride_status bind_unpacked_weights(restride_device *device, const restride_binder *binder,
                                      const restride_value *value, const void **weights)
{
    const struct packing packing = {binder, {value}, .floats = float_microkernels_for(device->isa)};
    const int64_t count = shape_count(&value->shape);
    void *data;
    bool is_new;
    TRY(binder->derive_constant(binder->host, value, FORM_UNPACKED, (size_t)source_bytes(&packing, count), &data,
                                &is_new));
    *weights = data;
    return is_new ? read_weights(&packing, 0, count, data) : RESTRIDE_OK;
}

restride_status bind_long_rows(restride_device *device, const restride_binder *binder,
                               const struct weight_matrix *matrix, struct long_rows *rows)
{
    const int64_t most_row_panels = 128;
    struct packing packing = packing_of(device, binder, matrix, NULL);
    const int64_t blocks = ceil_div(panel_count(matrix), most_row_panels);
    packing.row_panels = ceil_div(panel_count(matrix), blocks);
    const int64_t bytes = blocks * packing.row_panels * packing.panel_bytes;
    void *data;
    bool is_new;
    TRY(binder->derive_constant(binder->host, matrix->value, weight_form_key(matrix, FORM_LONG_ROWS, 0),
                                (size_t)bytes + sizeof(bool), &data, &is_new));
    packing.packed = data;
    packing.are_finite = address_of(data, bytes, 1);
    if (is_new) {
        *packing.are_finite = true;
        const restride_task task = packing_task(device, &packing);
        TRY(device_run_task(device, &task, NULL));
    }
    *rows = (struct long_rows){data, packing.row_panels * PANEL, *packing.are_finite};
    return RESTRIDE_OK;
}

static restride_status bind_block_parameter(restride_device *device, const restride_binder *binder,
                                            const struct weight_matrix *matrix, const float **each, float *alike)
{
    if (!matrix->value)
        return RESTRIDE_OK;
    return shape_count(&matrix->value->shape) == 1 ? read_constant_bytes(binder, matrix->value, 0, sizeof *alike, alike)
                                                   : bind_packed_weights(device, binder, matrix, each);
}

static int64_t block_size_of(const restride_node *node, const struct weight_matrix *weights)
{
    return min_i64(weights->depth, attr_int(node->attrs, "block_size"));
}

struct weight_matrix block_parameter_matrix(const restride_node *node, const struct weight_matrix *weights,
                                            size_t input)
{
    const int64_t blocks = ceil_div(weights->depth, block_size_of(node, weights));
    return (struct weight_matrix){input_of(node, input),  weights->groups, weights->columns, blocks, 1,
                                  weights->depth_is_outer};
}

restride_status bind_weight_blocks(restride_device *device, const restride_binder *binder, const restride_node *node,
                                   const struct weight_matrix *weights, struct weight_blocks *blocks)
{
    const struct weight_matrix scales = block_parameter_matrix(node, weights, BLOCK_SCALES_INPUT);
    const struct weight_matrix zeros = block_parameter_matrix(node, weights, BLOCK_ZEROS_INPUT);
    *blocks = (struct weight_blocks){block_size_of(node, weights), scales.depth, .scale = 1};
    TRY(bind_block_parameter(device, binder, &scales, &blocks->scales, &blocks->scale));
    TRY(bind_block_parameter(device, binder, &zeros, &blocks->zeros, &blocks->zero));
    /* Packing makes the values unsigned. */
    blocks->zero -= (float)quantized_min(weights->value->type);
    return RESTRIDE_OK;
}

struct computed_packing {
    struct packing packing;
    restride_item_function pack;
    int operand;
    struct packed_weights place;
    restride_value value; /* a copy, since the graph's values hold only while binding */
};

static restride_status pack_computed(const void *state, void *const *operands, size_t item, void *scratch)
{
    const struct computed_packing *computed = state;
    struct packing packing = computed->packing;
    packing.computed = operands[computed->operand];
    packing.packed = (char *)operands[computed->place.shared_scratch] + computed->place.offset;
    return computed->pack(&packing, operands, item, scratch);
}

restride_status bind_any_weights(restride_device *device, const restride_binder *binder,
                                 const struct candidate *candidate, const struct weight_matrix *matrix,
                                 const struct weight_conversion *conversion, int64_t taken_bytes,
                                 struct packed_weights *weights)
{
    if (matrix->value->is_constant)
        return derive(device, packing_of(device, binder, matrix, conversion), &weights->constant);
    *weights = (struct packed_weights){NULL, (int)(candidate->input_count + candidate->output_count),
                                       round_up(taken_bytes, CACHE_LINE_BYTES)};
    struct computed_packing *computed;
    TRY_BIND_NEW(computed, binder, 1);
    *computed = (struct computed_packing){packing_of(device, NULL, matrix, conversion),
                                          .operand = parameter_operand(candidate, matrix->value), .place = *weights,
                                          .value = *matrix->value};
    computed->packing.matrix.value = &computed->value;
    restride_task task = packing_task(device, &computed->packing);
    computed->pack = task.run;
    task.run = pack_computed;
    task.state = computed;
    binder->reserve_shared_scratch(binder->host, (size_t)(weights->offset + result_bytes(&computed->packing)));
    return binder->add_task(binder->host, &task);
}
