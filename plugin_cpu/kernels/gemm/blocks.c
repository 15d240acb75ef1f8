#include "plugin_cpu/kernels/gemm/blocks.h"

static uint32_t in_every_field(uint32_t value, int bits)
{
    return UINT32_MAX / ((1U << bits) - 1) * value;
}

static uint32_t gather_word(const uint8_t *bytes, int bits, int64_t first, int64_t stride, int64_t count)
{
    uint32_t word = 0;
    if (stride == 1 && count * bits == WORD_BITS && first * bits % 8 == 0)
        memcpy(&word, bytes + first * bits / 8, sizeof word);
    else
        for (int64_t i = 0, bit = first * bits; i < count; i++, bit += stride * bits)
            word |= ((uint32_t)(bytes[bit >> 3] >> (bit & 7)) & ((1U << bits) - 1)) << (i * bits);
    return word;
}

/* Flipping the sign bits makes signed values unsigned. */
void pack_blocks(const struct pack_source *source, void *panels, int64_t panel_bytes)
{
    const int bits = (int)type_bits(source->type), per_word = WORD_BITS / bits;
    const uint32_t flip = type_is_signed_integer(source->type) ? in_every_field(1U << (bits - 1), bits) : 0;
    for (int64_t first = 0; first < source->columns; first += PANEL) {
        uint32_t *to = address_of(panels, first / PANEL, panel_bytes);
        for (int64_t k = 0; k < source->depth; k += per_word)
            for (int64_t column = first; column < first + PANEL; column++)
                *to++ = column >= source->columns
                            ? 0
                            : flip ^ gather_word(source->data, bits,
                                                 column * source->column_stride + k * source->depth_stride,
                                                 source->depth_stride, min_i64(per_word, source->depth - k));
    }
}

int64_t block_notes_bytes(int64_t depth)
{
    (void)depth;
    return PANEL * sizeof(float);
}

/* The lowest value of a column, or 0 if that is too low to be worth taking out. */
static uint32_t floor_of(int bits, const uint32_t *column, int64_t depth)
{
    const uint32_t highest = (1U << bits) - 1;
    uint32_t lowest = highest;
    for (int64_t bit = 0; bit < depth * bits && lowest > highest / 4; bit += bits)
        lowest = (uint32_t)min_i64(lowest, column[bit / WORD_BITS * PANEL] >> bit % WORD_BITS & highest);
    return lowest > highest / 4 ? lowest : 0;
}

/* A single row subtracts the zero point's share from its sums, which cancels digits if all values are far above 0. */
static void take_out_floors(int bits, uint32_t *panel, int64_t depth)
{
    const int64_t words = ceil_div(depth * bits, WORD_BITS);
    for (uint32_t *column = panel; column < panel + PANEL; column++) {
        const uint32_t floor = floor_of(bits, column, depth);
        memcpy(column + words * PANEL, &(float){(float)floor}, sizeof(float));
        for (int64_t word = 0; floor && word < words; word++)
            column[word * PANEL] -= in_every_field(floor, bits);
    }
}

void annotate_blocks2(void *panel, int64_t depth)
{
    take_out_floors(2, panel, depth);
}

void annotate_blocks4(void *panel, int64_t depth)
{
    take_out_floors(4, panel, depth);
}

void annotate_blocks8(void *panel, int64_t depth)
{
    take_out_floors(8, panel, depth);
}
