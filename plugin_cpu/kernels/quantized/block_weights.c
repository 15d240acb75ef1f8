/* Packs the steps, scales and zero points of a WeightOnlyMatMul. Each ends up as panels of 32-bit words. */
#include "plugin_cpu/kernels/quantized/weight_only.h"

#include "ir/base/quantization.h"
#include "plugin_cpu/kernels/gemm/weights.h"

enum { PIECE_BYTES = 64 << 10 };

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
    float *floors; /* of the steps; they follow the words */
};

static uint32_t in_every_step(uint32_t value, int64_t bits)
{
    return UINT32_MAX / ((1U << bits) - 1) * value;
}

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

static restride_status pack_piece(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)operands;
    const struct packing *packing = state;
    const int64_t first = (int64_t)item * packing->piece, rows = min_i64(packing->piece, packing->rows - first);
    const int64_t row_bits = packing->row_elements * packing->bits, per_word = WORD_BITS / packing->bits;
    TRY(read_constant_bytes(packing->binder, packing->value, first * row_bits / 8, ceil_div(rows * row_bits, 8),
                            scratch));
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

/* The lowest step of a column, or 0 if that is too low to be worth taking out. */
static uint32_t floor_of(const struct packing *packing, const uint32_t *column)
{
    const uint32_t highest = (1U << packing->bits) - 1;
    uint32_t lowest = highest;
    for (int64_t bit = 0; bit < packing->length * packing->bits; bit += packing->bits) {
        lowest = (uint32_t)min_i64(lowest, column[bit / WORD_BITS * PANEL] >> bit % WORD_BITS & highest);
        if (lowest <= highest / 4)
            return 0;
    }
    return lowest;
}

/* A single row subtracts the zero point's share from its sums, which cancels digits if all steps are far above 0. */
static restride_status lower_panel(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)operands, (void)scratch;
    const struct packing *packing = state;
    for (int64_t i = 0; i < PANEL; i++) {
        uint32_t *column = packing->packed + (int64_t)item * packing->words * PANEL + i;
        const uint32_t floor = floor_of(packing, column);
        packing->floors[(int64_t)item * PANEL + i] = (float)floor;
        for (int64_t word = 0; floor && word < packing->words; word++)
            column[word * PANEL] -= in_every_step(floor, packing->bits);
    }
    return RESTRIDE_OK;
}

/* Sets `packed`, and for steps `floors`. */
static restride_status bind_words(restride_device *device, struct packing *packing)
{
    const restride_binder *binder = packing->binder;
    packing->bits = (int64_t)type_bits(packing->value->type);
    packing->words = ceil_div(packing->length * packing->bits, WORD_BITS);
    const bool are_steps = packing->bits < WORD_BITS;
    const size_t bytes = (size_t)packed_floats(packing->words + are_steps, packing->columns) * sizeof(uint32_t);
    const uint64_t form =
        FORM_WORD_PANELS | (uint64_t)packing->columns_are_outer << 8 | (uint64_t)packing->columns << 16;
    void *data;
    bool is_new;
    TRY(binder->derive_constant(binder->host, packing->value, form, bytes, &data, &is_new));
    packing->packed = data;
    packing->floors = (float *)data + packed_floats(packing->words, packing->columns);
    if (!is_new)
        return RESTRIDE_OK;
    packing->rows = packing->columns_are_outer ? packing->columns : packing->length;
    packing->row_elements = packing->columns_are_outer ? packing->length : packing->columns;
    const int64_t row_bytes = ceil_div(packing->row_elements * packing->bits, 8);
    packing->piece = round_up(min_i64(packing->rows, ceil_div(PIECE_BYTES, row_bytes)), PANEL);
    const restride_task pack = {pack_piece, packing, (size_t)ceil_div(packing->rows, packing->piece),
                                (size_t)(packing->piece * row_bytes), weight_cost(8 * (double)bytes)};
    const restride_task lower = {lower_panel, packing, (size_t)ceil_div(packing->columns, PANEL), 0,
                                 weight_cost((double)bytes)};
    TRY(device_run_task(device, &pack, NULL));
    return are_steps ? device_run_task(device, &lower, NULL) : RESTRIDE_OK;
}

static restride_status bind_parameter(restride_device *device, struct packing packing, const float **each, float *alike)
{
    if (!packing.value)
        return RESTRIDE_OK;
    if (shape_count(&packing.value->shape) == 1)
        return read_constant_bytes(packing.binder, packing.value, 0, sizeof *alike, alike);
    TRY(bind_words(device, &packing));
    *each = (const float *)packing.packed;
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
    packing.flip = in_every_step(sign_bit, weights->bits);
    packing.value = steps;
    packing.length = weights->depth;
    TRY(bind_words(device, &packing));
    weights->steps = packing.packed;
    weights->floors = packing.floors;
    return RESTRIDE_OK;
}
