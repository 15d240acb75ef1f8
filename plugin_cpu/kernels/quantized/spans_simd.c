#include "plugin_cpu/kernels/quantized/rounding.h"

#include "plugin_cpu/kernels/quantized/byte_chain.h"

/* The four vectors of a vector of bytes, of which those past `count` are left out. */
#define FOR_EACH_QUARTER(count)                                                                                        \
    UNROLL                                                                                                             \
    for (int v = 0; v < 4; v++)                                                                                        \
        if (v * LANES < (count))

ALWAYS_INLINE void quantize_vector(const float *from, uint8_t *to, int64_t count, struct quant_params params,
                                   const struct byte_rounding *rounding)
{
    vec x[4] = {0};
    FOR_EACH_QUARTER(count)
    x[v] = vec_load_up_to(from + v * LANES, count - v * LANES) / params.scale + (float)params.ties_to_odd;
    bvec_store_up_to(to, bvec_round(x, rounding), count);
}

static void quantize(const float *from, uint8_t *to, int64_t count, struct quant_params params)
{
    const struct byte_rounding rounding = rounding_between(params, -INFINITY, INFINITY);
    int64_t i = 0;
    for (; i + BYTE_LANES <= count; i += BYTE_LANES)
        quantize_vector(from + i, to + i, BYTE_LANES, params, &rounding);
    if (i < count)
        quantize_vector(from + i, to + i, count - i, params, &rounding);
}

ALWAYS_INLINE vec load_dequantized(const uint8_t *from, int64_t count, struct quant_params params)
{
    return ivec_to_floats((ivec_load_bytes_up_to(from, count) ^ params.flip) - params.zero) * params.scale;
}

ALWAYS_INLINE void dequantize_vector(const bool adds, const uint8_t *from, float *to, int64_t count,
                                     struct quant_params params)
{
    const vec x = load_dequantized(from, count, params);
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

/* A byte program's, where no store can change them. */
struct arithmetic {
    struct quant_params terms[2], result;
    float reciprocal;
    struct byte_rounding rounding;
};

/* Factors for the channels may be anything, and so need the true division. */
ALWAYS_INLINE void compute_vector(const bool adds, const struct arithmetic *with, const struct byte_rows *row,
                                  int64_t i, int64_t count)
{
    vec x[4] = {0};
    FOR_EACH_QUARTER(count)
    {
        const int64_t first = i + v * LANES, lanes = count - v * LANES;
        x[v] = load_dequantized(row->from + first, lanes, with->terms[0]);
        if (adds)
            x[v] += load_dequantized(row->addend + first, lanes, with->terms[1]);
        if (!adds && row->scale)
            x[v] *= vec_load_up_to(row->scale + first, lanes);
        if (!adds && row->shift)
            x[v] += vec_load_up_to(row->shift + first, lanes);
        x[v] = adds ? vec_divide(x[v], with->result.scale, with->reciprocal) : x[v] / with->result.scale;
        x[v] += with->result.ties_to_odd ? 1.0F : -0.0F;
    }
    bvec_store_up_to(row->to + i, bvec_round(x, &with->rounding), count);
}

ALWAYS_INLINE void compute_rows(const bool adds, const bool is_usual, struct arithmetic with, struct byte_rows row)
{
    if (is_usual)
        with.terms[0].flip = with.terms[1].flip = with.result.ties_to_odd = 0;
    for (int64_t left = row.rows; left > 0; left--, row.from += row.from_stride, row.to += row.to_stride) {
        int64_t i = 0;
        for (; is_usual && i + BYTE_LANES <= row.width; i += BYTE_LANES)
            compute_vector(adds, &with, &row, i, BYTE_LANES);
        for (; i < row.width; i += BYTE_LANES)
            compute_vector(adds, &with, &row, i, row.width - i);
        if (adds)
            row.addend += row.addend_stride;
    }
}

static void compute(const struct byte_program *program, const struct byte_rows *rows)
{
    const struct arithmetic with = {{program->terms[0], program->terms[1]},
                                    program->result,
                                    1 / program->result.scale,
                                    rounding_between(program->result, program->low, program->high)};
    if (with.terms[0].flip || with.terms[1].flip || with.result.ties_to_odd)
        compute_rows(rows->addend, false, with, *rows);
    else if (rows->addend)
        compute_rows(true, true, with, *rows);
    else
        compute_rows(false, true, with, *rows);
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

const struct quantize_kernels PER_ISA(quantize_kernels) = {quantize, dequantize, add_dequantized, compute, range};
