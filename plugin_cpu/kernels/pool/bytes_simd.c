#include "plugin_cpu/kernels/pool/bytes.h"

#include "plugin_cpu/kernels/quantized/rounding.h"

#define FOR_EACH_TAP(from)                                                                                             \
    for (int64_t r = 0; r < row->input_count; r++)                                                                     \
        for (const uint8_t *from = row->inputs[r] + offset, *end = from + taps * step; from != end; from += step)

ALWAYS_INLINE bvec largest_in(const struct byte_pool_row *row, int64_t offset, int64_t taps, int64_t step,
                              int64_t count, uint8_t flip)
{
    bvec largest = {0};
    FOR_EACH_TAP(from)
    largest = bvec_max(largest, bvec_load_up_to(from, count) ^ flip);
    return largest ^ flip;
}

ALWAYS_INLINE void find_means(const struct byte_pool_row *row, int64_t offset, int64_t taps, int64_t step,
                              int64_t count, struct quant_params input, float scale, vec *means)
{
    ivec sums[4] = {0};
    FOR_EACH_TAP(from)
    {
        UNROLL
        for (int v = 0; v < 4; v++)
            if (v * LANES < count)
                sums[v] += ivec_load_bytes_up_to(from + v * LANES, count - v * LANES) ^ input.flip;
    }
    UNROLL
    for (int v = 0; v < 4; v++)
        means[v] = ivec_to_floats(sums[v] - (int32_t)(row->input_count * taps * input.zero)) * (input.scale * scale);
}

ALWAYS_INLINE void pool_channels(const struct byte_pool *pool, const struct byte_pool_row row, int64_t channel,
                                 int64_t count)
{
    const struct pool_axis width = pool->window.width;
    const struct quant_params input = pool->input, result = pool->result;
    const int64_t step = width.window.dilation * row.input_stride;
    for (int64_t x = 0; pool->window.is_max && x < width.window.output; x++)
        bvec_store_up_to((uint8_t *)row.output + x * row.output_stride + channel,
                         largest_in(&row, width.spans[x].first * row.input_stride + channel, width.spans[x].count, step,
                                    count, input.flip),
                         count);
    const struct byte_rounding rounding = rounding_between(result, -INFINITY, INFINITY);
    for (int64_t x = 0; !pool->window.is_max && x < width.window.output; x++) {
        const int64_t place = x * row.output_stride + channel;
        vec means[4];
        find_means(&row, width.spans[x].first * row.input_stride + channel, width.spans[x].count, step, count, input,
                   row.scale * width.scales[x], means);
        for (int v = 0; pool->gives_floats && v < 4 && v * LANES < count; v++)
            vec_store_up_to((float *)row.output + place + v * LANES, means[v], count - v * LANES);
        if (pool->gives_floats)
            continue;
        UNROLL
        for (int v = 0; v < 4; v++)
            means[v] = means[v] / result.scale + (float)result.ties_to_odd;
        bvec_store_up_to((uint8_t *)row.output + place, bvec_round(means, &rounding), count);
    }
}

static void pool_row(const struct byte_pool *pool, const struct byte_pool_row *row)
{
    int64_t channel = 0;
    for (; channel + BYTE_LANES <= row->channels; channel += BYTE_LANES)
        pool_channels(pool, *row, channel, BYTE_LANES);
    if (channel < row->channels)
        pool_channels(pool, *row, channel, row->channels - channel);
}

const struct byte_pool_kernels PER_ISA(byte_pool_kernels) = {pool_row};
