#include "plugin_cpu/kernels/gemm/requantize.h"

#include "plugin_cpu/simd/activation.h"

/* The copy of the strip tells the compiler that no store changes it. */
ALWAYS_INLINE void store_bytes(const int pitch, const struct strip_epilogue strip, const ivec *sums, int64_t rows,
                               uint8_t *to)
{
    const int together = STRIP_VECTORS / pitch;
    for (int64_t row = 0; row < rows; row += together, sums += STRIP_VECTORS) {
        const bvec bytes = requantize_vectors(&strip, pitch, sums);
        UNROLL
        for (int part = 0; part < together; part++)
            if (part == 0 || row + part < rows)
                bvec_store_part(to + (row + part) * strip.to_stride, bytes, part, together, strip.columns);
    }
}

#define DEFINE_FINISH(pitch)                                                                                           \
    static void finish_bytes_##pitch(const struct strip_epilogue *strip, ivec *sums, int64_t rows, void *to,           \
                                     const float *residual)                                                            \
    {                                                                                                                  \
        (void)residual;                                                                                                \
        store_bytes(pitch, *strip, sums, rows, to);                                                                    \
    }

DEFINE_FINISH(1)
DEFINE_FINISH(2)
DEFINE_FINISH(4)

ALWAYS_INLINE void scale_rows(const bool is_whole, const struct strip_epilogue strip, const ivec *sums, int64_t rows,
                              float *to, int64_t stride, const float *residual)
{
    const float low = activation_low(strip.activation), high = activation_high(strip.activation);
    for (int64_t row = 0; row < rows; row++, sums += SUMS_PITCH(strip.vectors), to += stride) {
        UNROLL
        for (int v = 0; v < STRIP_VECTORS; v++) {
            const int64_t lanes = is_whole ? LANES : strip.columns - v * LANES;
            if (v >= strip.vectors)
                continue;
            vec x = vec_fma(ivec_to_floats(sums[v]), strip.scales[v], strip.biases[v]);
            if (residual)
                x += vec_load_up_to(residual + row * strip.residual_stride + v * LANES, lanes);
            vec_store_up_to(to + v * LANES, vec_clip(x, low, high), lanes);
        }
    }
}

static void scale_sums(const struct strip_epilogue *strip, const ivec *sums, int64_t rows, float *to, int64_t stride,
                       const float *residual)
{
    if (strip->columns % LANES == 0)
        scale_rows(true, *strip, sums, rows, to, stride, residual);
    else
        scale_rows(false, *strip, sums, rows, to, stride, residual);
}

static void finish_floats(const struct strip_epilogue *strip, ivec *sums, int64_t rows, void *to, const float *residual)
{
    scale_sums(strip, sums, rows, to, strip->to_stride, residual);
}

static void finish_bytes_through_floats(const struct strip_epilogue *strip, ivec *sums, int64_t rows, void *to,
                                        const float *residual)
{
    enum { ROWS = 8, PITCH = STRIP_VECTORS * LANES };
    _Alignas(CACHE_LINE_BYTES) float floats[ROWS * PITCH];
    for (int64_t first = 0; first < rows; first += ROWS) {
        const int64_t count = min_i64(ROWS, rows - first);
        scale_sums(strip, sums + first * SUMS_PITCH(strip->vectors), count, floats, PITCH,
                   residual ? residual + first * strip->residual_stride : NULL);
        if (strip->activation->kind > ACTIVATION_CLIP)
            PER_ISA(pointwise_kernels).activate_rows(strip->activation, floats, PITCH, count, strip->columns);
        for (int64_t row = 0; row < count; row++)
            PER_ISA(quantize_kernels)
                .quantize(floats + row * PITCH, (uint8_t *)to + (first + row) * strip->to_stride, strip->columns,
                          strip->output);
    }
}

static void finish_sums(const struct strip_epilogue *strip, ivec *sums, int64_t rows, void *to, const float *residual)
{
    (void)residual;
    for (int64_t row = 0; row < rows; row++)
        for (int v = 0; v < strip->vectors; v++)
            vec_store_up_to((float *)to + row * strip->to_stride + v * LANES,
                            (vec)sums[row * SUMS_PITCH(strip->vectors) + v], strip->columns - v * LANES);
}

/* Under a scale such as 10, sums fall exactly on ties, which its rounded reciprocal would miss. A power of two has an
 * exact one. Under a scale with many digits the model's own rounding decides a tie. */
static bool can_fold_into_factors(float scale)
{
    enum { FRACTION = (1 << 23) - 1, LAST_DIGITS = (1 << 12) - 1 };
    uint32_t bits;
    memcpy(&bits, &scale, sizeof bits);
    return scale_is_ordinary(scale) && (!(bits & FRACTION) || bits & LAST_DIGITS);
}

void PER_ISA(prepare_strip)(struct strip_epilogue *strip, const struct requantization *requantization,
                            void *const *operands, const struct activation *activation, const float *bias,
                            int64_t column)
{
    static finish_function *const folded[] = {NULL, finish_bytes_1, finish_bytes_2, finish_bytes_4, finish_bytes_4};
    const struct quant_source *weights = &requantization->weights;
    const struct quant_params alike = quant_params_from(weights, operands);
    const struct quant_params output = strip->output = quant_params_from(&requantization->output, operands);
    const bool gives_bytes = type_is_byte(requantization->output_type);
    const bool folds = gives_bytes && !strip->has_residual && activation->kind <= ACTIVATION_CLIP &&
                       can_fold_into_factors(output.scale);
    strip->activation = activation;
    strip->vectors = (int)ceil_div(strip->columns, LANES);
    strip->finish = folds                                           ? folded[strip->vectors]
                    : gives_bytes                                   ? finish_bytes_through_floats
                    : requantization->output_type == RESTRIDE_INT32 ? finish_sums
                                                                    : finish_floats;
    if (folds)
        strip->rounding = rounding_between(output, activation_low(activation), activation_high(activation));

    const float reciprocal = folds ? 1 / output.scale : 1, tie = (float)(folds && output.ties_to_odd);
    const float factor = quant_params_from(&requantization->input, operands).scale * reciprocal;
    strip->has_weight_zeros = false;
    strip->scales[STRIP_VECTORS - 1] = strip->biases[STRIP_VECTORS - 1] = vec_zero();
    for (int v = 0; v < strip->vectors; v++, column += LANES) {
        const int64_t lanes = min_i64(LANES, strip->columns - v * LANES);
        strip->scales[v] = factor * (requantization->scales_vary
                                         ? vec_load_up_to((const float *)operands[weights->scale] + column, lanes)
                                         : vec_splat(alike.scale));
        strip->biases[v] = (bias ? vec_load_up_to(bias + v * LANES, lanes) : vec_zero()) * reciprocal + tie;
        /* The next strip's, which are rarely in a cache. */
        if (requantization->scales_vary)
            __builtin_prefetch((const float *)operands[weights->scale] + column + strip->columns);
        if (bias)
            __builtin_prefetch(bias + v * LANES + strip->columns);
        strip->weight_zeros[v] = ivec_splat(alike.zero - SIGN_BIT);
        if (requantization->zeros_vary)
            strip->weight_zeros[v] =
                (ivec_load_bytes_up_to((const uint8_t *)operands[weights->zero] + column, lanes) ^ alike.flip) -
                SIGN_BIT;
        strip->has_weight_zeros |= vec_any((strip->weight_zeros[v] != 0) & (ivec_iota() < (int32_t)lanes));
    }
}
