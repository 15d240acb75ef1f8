/* Packs constant bytes while binding, in parallel and piece by piece. */
#include "plugin_cpu/kernels/gemm/weights.h"
#include "plugin_cpu/kernels/quantized/integer_gemm.h"

enum { PIECE_BYTES = 128 << 10 };

struct packing {
    const restride_binder *binder;
    const struct weight_matrix *matrix;
    const struct integer_kernels *kernels;
    int64_t rows, row_bytes; /* of one group of the constant */
    int64_t piece;           /* rows */
    int8_t *packed;
};

static restride_status pack_piece(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)operands;
    const struct packing *packing = state;
    const struct weight_matrix *matrix = packing->matrix;
    const int64_t pieces = ceil_div(packing->rows, packing->piece);
    const int64_t group = (int64_t)item / pieces, first = (int64_t)item % pieces * packing->piece;
    const int64_t rows = min_i64(packing->piece, packing->rows - first);
    TRY(read_constant_bytes(packing->binder, matrix->value, (group * packing->rows + first) * packing->row_bytes,
                            rows * packing->row_bytes, scratch));
    const uint8_t flip = flip_of(matrix->value->type) ^ SIGN_BIT;
    const struct byte_matrix source =
        matrix->depth_is_outer
            ? (struct byte_matrix){scratch, rows, matrix->columns, matrix->columns, 1, 1, flip}
            : (struct byte_matrix){scratch, matrix->depth, rows, 1, matrix->depth, matrix->taps, flip};
    const int64_t offset = matrix->depth_is_outer ? first * PANEL : packed_bytes(matrix->depth, first);
    packing->kernels->pack(&source, packing->packed + group * packed_bytes(matrix->depth, matrix->columns) + offset,
                           packed_bytes(matrix->depth, PANEL));
    return RESTRIDE_OK;
}

static restride_status annotate_panel(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)operands, (void)scratch;
    const struct packing *packing = state;
    const int64_t depth = packing->matrix->depth;
    packing->kernels->annotate(packing->packed + (int64_t)item * packed_bytes(depth, PANEL), depth);
    return RESTRIDE_OK;
}

restride_status bind_packed_bytes(restride_device *device, const restride_binder *binder,
                                  const struct weight_matrix *matrix, const int8_t **panels)
{
    const int64_t bytes = matrix->groups * packed_bytes(matrix->depth, matrix->columns);
    const uint64_t form = weight_form_key(matrix, FORM_BYTE_PANELS, 0);
    void *data;
    bool is_new;
    TRY(binder->derive_constant(binder->host, matrix->value, form, (size_t)bytes, &data, &is_new));
    *panels = data;
    if (!is_new)
        return RESTRIDE_OK;
    struct packing packing = {binder, matrix, integer_kernels_for(device->isa), .packed = data};
    packing.rows = matrix->depth_is_outer ? matrix->depth : matrix->columns;
    packing.row_bytes = matrix->depth_is_outer ? matrix->columns : matrix->depth;
    packing.piece = round_up(min_i64(packing.rows, ceil_div(PIECE_BYTES, packing.row_bytes)), PANEL);
    const restride_task task = {pack_piece, &packing, (size_t)(matrix->groups * ceil_div(packing.rows, packing.piece)),
                                (size_t)(packing.piece * packing.row_bytes), weight_cost(8 * (double)bytes)};
    TRY(device_run_task(device, &task, NULL));
    const size_t panel_count = (size_t)(matrix->groups * ceil_div(matrix->columns, PANEL));
    return device_run_task(
        device, &(restride_task){annotate_panel, &packing, panel_count, 0, weight_cost((double)bytes)}, NULL);
}
