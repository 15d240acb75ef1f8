/* Packs the steps, scales and zero points of a WeightOnlyMatMul. Each ends up as panels of 32-bit words. */
#include "plugin_cpu/kernels/quantized/weight_only.h"

#include "ir/base/quantization.h"

enum { PIECE_BYTES = 64 << 10, FORM_WORD_PANELS = 0x41 };

/* A constant of [columns][length], or of [length][columns]. */
struct packing {
    const restride_binder *binder;
    const restride_value *value;
    int64_t columns, length;
    bool columns_are_outer;
    int64_t bits, words;
    uint32_t flip;
    int64_t rows, row_elements, piece; /* a piece is a multiple of PANEL rows, and so starts at a byte and a word */
    uint32_t *packed;
};

static uint32_t element_at(const uint8_t *bytes, int64_t bits, int64_t index)
{
    uint32_t element;
    if (bits < WORD_BITS)
        return (uint32_t)(bytes[index * bits >> 3] >> (index * bits & 7)) & ((1U << bits) - 1);
    memcpy(&element, bytes + index * (int64_t)sizeof element, sizeof element);
    return element;
}

static uint32_t gather_word(const uint8_t *bytes, int64_t bits, int64_t first, int64_t stride, int64_t count)
{
    if (stride == 1 && count * bits == WORD_BITS && first * bits % 8 == 0)
        return element_at(bytes + first * bits / 8, WORD_BITS, 0);
    uint32_t word = 0;
    for (int64_t i = 0; i < count; i++)
        word |= element_at(bytes, bits, first + i * stride) << (i * bits);
    return word;
}

static restride_status read_bytes(const struct packing *packing, int64_t first, int64_t count, void *to)
{
    const restride_binder *binder = packing->binder;
    const restride_status status =
        binder->read_constant(binder->host, packing->value, (size_t)first, (size_t)count, to);
    return status == RESTRIDE_OK ? status
                                 : FAIL(status, "cannot read the weights \"%s\" from their file", packing->value->name);
}

static restride_status pack_piece(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)operands;
    const struct packing *packing = state;
    const int64_t first = (int64_t)item * packing->piece, rows = min_i64(packing->piece, packing->rows - first);
    const int64_t row_bits = packing->row_elements * packing->bits, per_word = WORD_BITS / packing->bits;
    TRY(read_bytes(packing, first * row_bits / 8, ceil_div(rows * row_bits, 8), scratch));
    const bool is_outer = packing->columns_are_outer;
    const int64_t columns = is_outer ? rows : packing->columns, length = is_outer ? packing->length : rows;
    const int64_t column_stride = is_outer ? packing->length : 1, stride = is_outer ? 1 : packing->columns;
    uint32_t *start = packing->packed + (is_outer ? first * packing->words : first / per_word * PANEL);
    for (int64_t panel = 0; panel < columns; panel += PANEL) {
        uint32_t *to = start + panel * packing->words;
        for (int64_t k = 0; k < length; k += per_word)
            for (int64_t column = panel; column < panel + PANEL; column++)
                *to++ = column >= columns ? 0
                                          : gather_word(scratch, packing->bits, column * column_stride + k * stride,
                                                        stride, min_i64(per_word, length - k)) ^
                                                packing->flip;
    }
    return RESTRIDE_OK;
}

static restride_status bind_words(restride_device *device, struct packing packing, void **words)
{
    const restride_binder *binder = packing.binder;
    packing.bits = (int64_t)type_bits(packing.value->type);
    packing.words = ceil_div(packing.length * packing.bits, WORD_BITS);
    const size_t bytes = (size_t)packed_floats(packing.words, packing.columns) * sizeof(uint32_t);
    const uint64_t form = FORM_WORD_PANELS | (uint64_t)packing.columns_are_outer << 8 | (uint64_t)packing.columns << 16;
    bool is_new;
    TRY(binder->derive_constant(binder->host, packing.value, form, bytes, words, &is_new));
    if (!is_new)
        return RESTRIDE_OK;
    packing.packed = *words;
    packing.rows = packing.columns_are_outer ? packing.columns : packing.length;
    packing.row_elements = packing.columns_are_outer ? packing.length : packing.columns;
    const int64_t row_bytes = ceil_div(packing.row_elements * packing.bits, 8);
    packing.piece = round_up(min_i64(packing.rows, ceil_div(PIECE_BYTES, row_bytes)), PANEL);
    return device_run_task(device,
                           &(restride_task){pack_piece, &packing, (size_t)ceil_div(packing.rows, packing.piece),
                                            (size_t)(packing.piece * row_bytes), weight_cost(8 * (double)bytes)},
                           NULL);
}

static restride_status bind_parameter(restride_device *device, struct packing packing, const float **each, float *alike)
{
    if (!packing.value)
        return RESTRIDE_OK;
    if (shape_count(&packing.value->shape) == 1)
        return read_bytes(&packing, 0, sizeof *alike, alike);
    void *words;
    TRY(bind_words(device, packing, &words));
    *each = words;
    return RESTRIDE_OK;
}

restride_status bind_block_weights(restride_device *device, const restride_binder *binder, const restride_node *node,
                                   struct block_weights *weights)
{
    const restride_value *steps = node->inputs[1];
    const bool is_transposed = attr_int(node->attrs, "transpose_b");
    struct packing packing = {binder, input_of(node, BLOCK_SCALES_INPUT), steps->shape.dims[!is_transposed],
                              weights->blocks, is_transposed};
    weights->scale = 1;
    TRY(bind_parameter(device, packing, &weights->scales, &weights->scale));
    packing.value = input_of(node, BLOCK_ZEROS_INPUT);
    TRY(bind_parameter(device, packing, &weights->zeros, &weights->zero));

    /* Flipping the sign bits makes steps unsigned, and moves their zero point. */
    const uint32_t sign_bit = (uint32_t)-lowest_step(steps->type);
    weights->zero += (float)sign_bit;
    packing.flip = UINT32_MAX / ((1U << weights->bits) - 1) * sign_bit;
    packing.value = steps;
    packing.length = weights->depth;
    void *words;
    TRY(bind_words(device, packing, &words));
    weights->steps = words;
    return RESTRIDE_OK;
}
