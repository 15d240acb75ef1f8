#include "plugin_cpu/kernels/quantized/rounding.h"

static void quantize(const float *from, uint8_t *to, int64_t count, struct quant_params params)
{
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
        ivec_store_bytes(to + i, vec_quantize(vec_load(from + i), params));
    if (i < count)
        ivec_store_bytes_up_to(to + i, vec_quantize(vec_load_up_to(from + i, count - i), params), count - i);
}

ALWAYS_INLINE void dequantize_vector(const bool adds, const uint8_t *from, float *to, int64_t count,
                                     struct quant_params params)
{
    const vec x = ivec_to_floats((ivec_load_bytes_up_to(from, count) ^ params.flip) - params.zero) * params.scale;
    vec_store_up_to(to, adds ? vec_load_up_to(to, count) + x : x, count);
}

ALWAYS_INLINE void dequantize_span(const bool adds, const uint8_t *from, float *to, int64_t count,
                                   struct quant_params params)
{
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
        dequantize_vector(adds, from + i, to + i, LANES, params);
    if (i < count)
        dequantize_vector(adds, from + i, to + i, count - i, params);
}

static void dequantize(const uint8_t *from, float *to, int64_t count, struct quant_params params)
{
    dequantize_span(false, from, to, count, params);
}

static void add_dequantized(const uint8_t *from, float *to, int64_t count, struct quant_params params)
{
    dequantize_span(true, from, to, count, params);
}

static struct float_range range(const float *from, int64_t count)
{
    enum { WAYS = 4 };
    vec depths[WAYS] = {0}, heights[WAYS] = {0};
    int64_t i = 0;
    for (; i + WAYS * LANES <= count; i += WAYS * LANES) {
        UNROLL
        for (int way = 0; way < WAYS; way++) {
            const vec x = vec_load(from + i + way * LANES);
            depths[way] = at_least(-x, depths[way]);
            heights[way] = at_least(x, heights[way]);
        }
    }
    vec depth = vec_max(vec_max(depths[0], depths[1]), vec_max(depths[2], depths[3]));
    vec height = vec_max(vec_max(heights[0], heights[1]), vec_max(heights[2], heights[3]));
    for (; i < count; i += LANES) {
        const vec x = vec_load_up_to(from + i, count - i);
        depth = at_least(-x, depth);
        height = at_least(x, height);
    }
    return (struct float_range){-vec_max_lanes(depth), vec_max_lanes(height)};
}

const struct quantize_kernels PER_ISA(quantize_kernels) = {quantize, dequantize, add_dequantized, range};
