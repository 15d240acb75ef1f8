#include "plugin_cpu/kernels/gemm/unpack.h"

#include "plugin_cpu/kernels/quantized/quant_params.h"

struct unpacking {
    struct weight_matrix matrix; /* without its value, which holds only while binding */
    restride_type type;
    const char *panels;
    int64_t panel_bytes, notes_offset;
};

/* Where a weight lies. `k` counts along the packed depth. */
struct place {
    const char *panel;
    int64_t lane, k;
};

static inline int64_t position_in_panel(const struct microkernel *kernel, struct place place)
{
    const int64_t within_step = place.k & (kernel->depth_step - 1);
    return (place.k - within_step) * PANEL + place.lane * kernel->depth_step + within_step;
}

static uint32_t read_integer(const struct unpacking *unpacking, struct place place)
{
    const struct microkernel *kernel = unpacking->matrix.kernel;
    const int64_t bit = position_in_panel(kernel, place) * kernel->weight_bits;
    const uint32_t stored = (uint8_t)place.panel[bit / 8] >> bit % 8 & ((1U << kernel->weight_bits) - 1);
    if (kernel->type == GEMM_INT8)
        return stored ^ flip_of(unpacking->type) ^ SIGN_BIT;
    const float *floors = (const float *)(place.panel + unpacking->notes_offset);
    const uint32_t sign_bit = type_is_signed_integer(unpacking->type) ? 1U << (kernel->weight_bits - 1) : 0;
    return (stored + (uint32_t)floors[place.lane]) ^ sign_bit;
}

/* Integers are merged into zeros. Half floats go to the upper half of `to`, which has `count` floats. */
static inline void copy_weight(const struct unpacking *unpacking, struct place place, void *to, int64_t index,
                               int64_t count)
{
    const struct microkernel *kernel = unpacking->matrix.kernel;
    const int64_t position = position_in_panel(kernel, place), bit = index * kernel->weight_bits;
    if (kernel->type == GEMM_FLOAT32)
        memcpy((float *)to + index, (const float *)place.panel + position, sizeof(float));
    else if (unpacking->type == RESTRIDE_FLOAT32)
        memcpy((uint16_t *)to + count + index, (const uint16_t *)place.panel + position, sizeof(uint16_t));
    else
        ((uint8_t *)to)[bit / 8] |= (uint8_t)(read_integer(unpacking, place) << bit % 8);
}

/* The elements are [depth][columns][taps]. */
static void unpack_by_depth(const struct unpacking *unpacking, int64_t first, int64_t count, void *to)
{
    const struct weight_matrix *matrix = &unpacking->matrix;
    const int64_t panels = ceil_div(matrix->columns, PANEL);
    int64_t tap = first % matrix->taps, column = first / matrix->taps % matrix->columns;
    int64_t k = first / matrix->taps / matrix->columns;
    for (int64_t i = 0; i < count; i++) {
        const char *panel = unpacking->panels + (tap * panels + column / PANEL) * unpacking->panel_bytes;
        copy_weight(unpacking, (struct place){panel, column % PANEL, k}, to, i, count);
        if (++tap < matrix->taps)
            continue;
        tap = 0;
        if (++column == matrix->columns)
            column = 0, k++;
    }
}

/* The elements are [groups][columns][channels][taps]. */
static void unpack_by_column(const struct unpacking *unpacking, int64_t first, int64_t count, void *to)
{
    const struct weight_matrix *matrix = &unpacking->matrix;
    const int64_t tap_depth = round_up(matrix->depth / matrix->taps, matrix->kernel->depth_step);
    for (int64_t i = 0; i < count;) {
        const int64_t row = (first + i) / matrix->depth, start = (first + i) % matrix->depth;
        const int64_t column = row % matrix->columns, end = min_i64(count, i + matrix->depth - start);
        const int64_t index = row / matrix->columns * ceil_div(matrix->columns, PANEL) + column / PANEL;
        const char *panel = unpacking->panels + index * unpacking->panel_bytes;
        for (int64_t channel = start / matrix->taps, tap = start % matrix->taps; i < end; i++) {
            copy_weight(unpacking, (struct place){panel, column % PANEL, tap * tap_depth + channel}, to, i, count);
            if (++tap == matrix->taps)
                tap = 0, channel++;
        }
    }
}

static void unpack(const void *state, size_t first, size_t count, void *to)
{
    const struct unpacking unpacking = *(const struct unpacking *)state;
    const enum gemm_type type = unpacking.matrix.kernel->type;
    if (unpacking.type != RESTRIDE_FLOAT32)
        memset(to, 0, elements_bytes(unpacking.type, (int64_t)count));
    (unpacking.matrix.depth_is_outer ? unpack_by_depth : unpack_by_column)(&unpacking, (int64_t)first, (int64_t)count,
                                                                           to);
    if (unpacking.type == RESTRIDE_FLOAT32 && type != GEMM_FLOAT32)
        halves_to_floats(type == GEMM_FLOAT16 ? RESTRIDE_FLOAT16 : RESTRIDE_BFLOAT16, (uint16_t *)to + count, to,
                         count);
}

restride_status replace_with_panels(restride_device *device, const restride_binder *binder,
                                    const struct weight_matrix *matrix)
{
    const float *panels;
    TRY(bind_packed_weights(device, binder, matrix, &panels));
    const int64_t depth = packed_depth_of(matrix);
    struct unpacking unpacking = {*matrix, matrix->value->type, (const char *)panels,
                                  packed_bytes(matrix->kernel, depth, PANEL),
                                  panel_weight_bytes(matrix->kernel, depth)};
    unpacking.matrix.value = NULL;
    return binder->replace_constant(binder->host, matrix->value, unpack, &unpacking, sizeof unpacking);
}
