#include "plugin_cpu/kernels/conv/depthwise.h"

#include "plugin_cpu/simd/activation.h"
#include "plugin_cpu/simd/transpose.h"

enum { MOST_PIXELS = 8, WIDEST_WINDOW = 7 };

/* Neighbouring outputs, for one vector of channels. */
struct strip {
    int64_t x, pixels;
    int64_t channel, lanes;
    uint32_t columns_inside; /* a bit for each input that the strip spans */
};

ALWAYS_INLINE void store_strip(const struct depthwise_row *row, const struct strip *strip, const int pixels,
                               const bool is_interior, const vec *sums)
{
    const vec low = vec_splat(row->low);
    const vec high = vec_splat(row->high);
    const int64_t stride = row->output_map->pixel_stride;
    float *to = (float *)row->output + strip->x * stride + channel_offset(row->output_map, strip->channel);
    UNROLL
    for (int p = 0; p < pixels; p++)
        if (is_interior || p < strip->pixels)
            vec_store_up_to(to + p * stride, vec_min(high, vec_max(low, sums[p])), strip->lanes);
}

/* How the groups of channels lie in the vectors. */
enum grouping { ONE_IN_A_GROUP, GROUPS_IN_A_VECTOR, VECTORS_IN_A_GROUP };

/* Gives each lane one input channel of its group: that which the address is at, or which `members` names. */
ALWAYS_INLINE vec load_member(const enum grouping grouping, const float *from, ivec members)
{
    if (grouping != GROUPS_IN_A_VECTOR)
        return grouping == ONE_IN_A_GROUP ? vec_load(from) : vec_splat(*from);
#if defined(SIMD_AVX2)
    /* Such a group lies in one half of the vector, and AMD's cores are slow to cross between the halves. */
    return _mm256_permutevar_ps(vec_load(from), (__m256i)members);
#else
    return vec_permute(vec_load(from), members);
#endif
}

/* Each input is loaded once, and meets all the taps that fall on it. */
ALWAYS_INLINE void fixed_strip(const struct depthwise_row *row, const struct strip *strip, const enum grouping grouping,
                               const int window, const int stride, const int pixels, const bool is_interior)
{
    const struct channel_map *map = row->input_map;
    const int64_t pixel_stride = map->pixel_stride, members = grouping == ONE_IN_A_GROUP ? 1 : row->group_channels;
    const int64_t start = (strip->x * stride - row->width->pad_begin) * pixel_stride + row->input_offset +
                          channel_offset(map, grouping == VECTORS_IN_A_GROUP ? 0 : strip->channel);
    const int64_t first_member = (row->first_channel + strip->channel) / members * members;
    const vec bias = row->bias ? vec_load(row->bias + strip->channel) : vec_zero();
    vec sums[MOST_PIXELS];
    UNROLL
    for (int p = 0; p < pixels; p++)
        sums[p] = bias;
    for (const struct window_row *taps = row->rows; taps < row->rows + row->row_count; taps++)
        for (int64_t member = 0; member < members; member++) {
            vec weights[WIDEST_WINDOW];
            UNROLL
            for (int k = 0; k < window; k++)
                weights[k] = vec_load(taps->weights + k * row->weight_pitch + member * PANEL + strip->channel);
            const ivec lanes = (ivec_iota() & (int32_t)-members) + (int32_t)member;
            const int64_t across = grouping == VECTORS_IN_A_GROUP ? channel_offset(map, first_member + member) -
                                                                        channel_offset(map, row->first_channel)
                                                                  : 0;
            uintptr_t address = (uintptr_t)taps->input + (uintptr_t)(start + across) * sizeof(float);
            UNROLL
            for (int i = 0; i < (pixels - 1) * stride + window;
                 i++, address += (uintptr_t)pixel_stride * sizeof(float)) {
                if (!is_interior && __builtin_expect(!(strip->columns_inside >> i & 1), 0))
                    continue;
                const vec x = load_member(grouping, (const float *)address, lanes);
                UNROLL
                for (int k = 0; k < window; k++)
                    if (i >= k && (i - k) % stride == 0 && (i - k) / stride < pixels)
                        sums[(i - k) / stride] = vec_accumulate(sums[(i - k) / stride], x, weights[k]);
            }
        }
    store_strip(row, strip, pixels, is_interior, sums);
}

/* Any window, a partial vector, and a residual. */
ALWAYS_INLINE void general_strip(const struct depthwise_row *row, const struct strip *strip, const bool is_interior)
{
    const struct window_axis *width = row->width;
    const int64_t pixel_stride = row->input_map->pixel_stride;
    const int64_t offset = row->input_offset + channel_offset(row->input_map, strip->channel);
    const vec bias = row->bias ? vec_load_up_to(row->bias + strip->channel, strip->lanes) : vec_zero();
    vec sums[MOST_PIXELS];
    UNROLL
    for (int p = 0; p < MOST_PIXELS; p++)
        sums[p] = bias;
    for (const struct window_row *taps = row->rows; taps < row->rows + row->row_count; taps++)
        for (int64_t k = 0; k < width->kernel; k++) {
            const vec weight = vec_load(taps->weights + k * row->weight_pitch + strip->channel);
            const int64_t first = strip->x * width->stride - width->pad_begin + k * width->dilation;
            UNROLL
            for (int p = 0; p < MOST_PIXELS; p++)
                if (is_interior)
                    sums[p] = vec_fma(
                        vec_load((const float *)taps->input + (first + p * width->stride) * pixel_stride + offset),
                        weight, sums[p]);
                else if ((uint64_t)(first + p * width->stride) < (uint64_t)width->input)
                    sums[p] = vec_fma(
                        vec_load_first((const float *)taps->input + (first + p * width->stride) * pixel_stride + offset,
                                       (int)strip->lanes),
                        weight, sums[p]);
        }
    UNROLL
    for (int p = 0; p < MOST_PIXELS; p++)
        if (row->residual && p < strip->pixels)
            sums[p] += vec_load_first(row->residual + (strip->x + p) * row->residual_map->pixel_stride +
                                          channel_offset(row->residual_map, strip->channel),
                                      (int)strip->lanes);
    store_strip(row, strip, MOST_PIXELS, false, sums);
}

static void general_row(const struct depthwise_row *row, int64_t first_channel)
{
    const struct window_axis *width = row->width;
    for (int64_t x = 0; x < width->output; x += MOST_PIXELS) {
        const int64_t pixels = min_i64(MOST_PIXELS, width->output - x);
        const bool is_interior = window_input(width, x, 0) >= 0 &&
                                 window_input(width, x + MOST_PIXELS - 1, width->kernel - 1) < width->input;
        int64_t channel = first_channel;
        for (; is_interior && channel + LANES <= row->channels; channel += LANES)
            general_strip(row, &(struct strip){x, pixels, channel, LANES}, true);
        for (; channel < row->channels; channel += LANES)
            general_strip(row, &(struct strip){x, pixels, channel, min_i64(LANES, row->channels - channel)}, false);
    }
}

/* Does the channels below `end`. If that is no multiple of the lanes, the last vector overlaps the one before it. */
ALWAYS_INLINE void fixed_row(const struct depthwise_row *given, int64_t end, const enum grouping grouping,
                             const int window, const int stride, const int pixels)
{
    const struct window_axis width = *given->width;
    const struct channel_map input_map = *given->input_map;
    const struct channel_map output_map = *given->output_map;
    struct depthwise_row row = *given;
    row.width = &width;
    row.input_map = &input_map;
    row.output_map = &output_map;
    const int span = (pixels - 1) * stride + window;
    for (int64_t x = 0; x < width.output; x += pixels) {
        const int64_t first = x * stride - width.pad_begin;
        struct strip strip = {x, min_i64(pixels, width.output - x), 0, LANES, bits_inside(first, span, width.input)};
        if (strip.pixels == pixels && strip.columns_inside == (1U << span) - 1) {
            for (int64_t channel = 0; channel < end; channel += LANES) {
                strip.channel = min_i64(channel, end - LANES);
                fixed_strip(&row, &strip, grouping, window, stride, pixels, true);
            }
        } else {
            for (int64_t channel = 0; channel < end; channel += LANES) {
                strip.channel = min_i64(channel, end - LANES);
                fixed_strip(&row, &strip, grouping, window, stride, pixels, false);
            }
        }
    }
}

typedef void row_function(const struct depthwise_row *row, int64_t end);

#define DEFINE_ROWS(name, grouping, window, stride)                                                                    \
    static void name##_##window##_##stride(const struct depthwise_row *row, int64_t end)                               \
    {                                                                                                                  \
        if (round_up(row->width->output, MOST_PIXELS - 1) < round_up(row->width->output, MOST_PIXELS))                 \
            fixed_row(row, end, grouping, window, stride, MOST_PIXELS - 1);                                            \
        else                                                                                                           \
            fixed_row(row, end, grouping, window, stride, MOST_PIXELS);                                                \
    }

DEFINE_ROWS(row, ONE_IN_A_GROUP, 3, 1)
DEFINE_ROWS(row, ONE_IN_A_GROUP, 3, 2)
DEFINE_ROWS(row, ONE_IN_A_GROUP, 5, 1)
DEFINE_ROWS(row, ONE_IN_A_GROUP, 5, 2)
DEFINE_ROWS(row, ONE_IN_A_GROUP, 7, 1)
DEFINE_ROWS(small_groups, GROUPS_IN_A_VECTOR, 3, 1)
DEFINE_ROWS(small_groups, GROUPS_IN_A_VECTOR, 3, 2)
DEFINE_ROWS(large_groups, VECTORS_IN_A_GROUP, 3, 1)
DEFINE_ROWS(large_groups, VECTORS_IN_A_GROUP, 3, 2)

static void grouped_row(const struct depthwise_row *row)
{
    static row_function *const functions[2][2] = {{small_groups_3_1, small_groups_3_2},
                                                  {large_groups_3_1, large_groups_3_2}};
    functions[row->group_channels >= LANES][row->width->stride - 1](row, row->channels);
}

static void dispatch_row(const struct depthwise_row *row)
{
    static row_function *const functions[WIDEST_WINDOW + 1][3] = {
        [3] = {NULL, row_3_1, row_3_2}, [5] = {NULL, row_5_1, row_5_2}, [7] = {NULL, row_7_1}};
    const struct window_axis *width = row->width;
    row_function *fixed = width->kernel <= WIDEST_WINDOW && width->stride <= 2 && width->dilation == 1
                              ? functions[width->kernel][width->stride]
                              : NULL;
    int64_t done = 0;
    if (fixed && !row->residual && row->channels >= LANES) {
        done = map_is_contiguous(row->input_map) && map_is_contiguous(row->output_map)
                   ? row->channels
                   : row->channels - row->channels % LANES;
        fixed(row, done);
    }
    if (done < row->channels)
        general_row(row, done);
}

/* At stride 1, every d-th output under a dilation of d is an undilated row over every d-th input. */
static void dilated_phase(const struct depthwise_row *whole, int64_t phase)
{
    const struct window_axis *width = whole->width;
    const int64_t step = width->dilation;
    const int64_t first_input = ((phase - width->pad_begin) % step + step) % step;
    const struct window_axis axis = {.input = ceil_div(max_i64(0, width->input - first_input), step),
                                     .output = ceil_div(width->output - phase, step),
                                     .kernel = width->kernel,
                                     .stride = 1,
                                     .dilation = 1,
                                     .pad_begin = (width->pad_begin - phase + first_input) / step};
    struct channel_map input_map = *whole->input_map;
    struct channel_map output_map = *whole->output_map;
    struct depthwise_row row = *whole;
    row.width = &axis;
    row.input_map = &input_map;
    row.output_map = &output_map;
    row.input_offset = first_input * input_map.pixel_stride;
    row.output = (float *)row.output + phase * output_map.pixel_stride;
    input_map.pixel_stride *= step;
    output_map.pixel_stride *= step;
    dispatch_row(&row);
}

static void channels_row(const struct depthwise_row *row)
{
    const struct window_axis *width = row->width;
    const bool has_phases =
        width->dilation > 1 && width->stride == 1 && !row->residual && width->output >= 3 * width->dilation;
    for (int64_t phase = 0; has_phases && phase < width->dilation; phase++)
        dilated_phase(row, phase);
    if (!has_phases)
        dispatch_row(row);
}

ALWAYS_INLINE vec load_strided(const float *from, int64_t stride, ivec offsets)
{
    if (stride == 1)
        return vec_load(from);
    return stride == 2 ? vec_even_lanes(vec_load(from), vec_load(from + LANES)) : vec_gather(from, offsets);
}

ALWAYS_INLINE void planar_strip(const struct depthwise_row *row, const struct window_axis *width, const float *padded,
                                int64_t x, const int vectors, const int64_t stride)
{
    const int64_t pitch = depthwise_padded_pitch(width);
    const ivec offsets = ivec_iota() * (int32_t)stride;
    vec sums[PLANAR_VECTORS];
    UNROLL
    for (int v = 0; v < vectors; v++)
        sums[v] = vec_splat(row->bias ? *row->bias : 0);
    for (int64_t r = 0; r < row->row_count; r++)
        for (int64_t k = 0; k < width->kernel; k++) {
            const vec weight = vec_splat(row->rows[r].weights[k * row->weight_pitch]);
            const float *from = padded + r * pitch + x * stride + k * width->dilation;
            UNROLL
            for (int v = 0; v < vectors; v++)
                sums[v] = vec_fma(load_strided(from + v * LANES * stride, stride, offsets), weight, sums[v]);
        }
    UNROLL
    for (int v = 0; v < vectors; v++, x += LANES) {
        if (row->residual)
            sums[v] += vec_load_up_to(row->residual + x, width->output - x);
        vec_store_up_to((float *)row->output + x, vec_clip(sums[v], row->low, row->high), width->output - x);
    }
}

static void planar_row(const struct depthwise_row *row, float *padded)
{
    const struct window_axis width = *row->width;
    const int64_t pitch = depthwise_padded_pitch(&width);
    const int64_t before = min_i64(width.pad_begin, pitch);
    const int64_t copied = min_i64(width.input, pitch - before);
    for (int64_t r = 0; r < row->row_count; r++) {
        float *to = padded + r * pitch;
        memset(to, 0, (size_t)before * sizeof *to);
        memcpy(to + before, row->rows[r].input, (size_t)copied * sizeof *to);
        memset(to + before + copied, 0, (size_t)(pitch - before - copied) * sizeof *to);
    }
    int64_t x = 0;
    for (; width.stride == 1 && x + (PLANAR_VECTORS - 1) * LANES < width.output; x += PLANAR_VECTORS * LANES)
        planar_strip(row, &width, padded, x, PLANAR_VECTORS, 1);
    for (; x < width.output; x += LANES)
        planar_strip(row, &width, padded, x, 1, width.stride);
}

const struct depthwise_kernels PER_ISA(depthwise_kernels) = {channels_row, planar_row, grouped_row};
