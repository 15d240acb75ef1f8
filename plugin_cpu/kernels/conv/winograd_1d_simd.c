#include "plugin_cpu/kernels/conv/winograd_1d.h"

#include "plugin_cpu/kernels/conv/winograd_input.h"
#include "plugin_cpu/simd/activation.h"

/* For a point and its negative. The other two pairs are the roots of x^4 + middle * x^2 + last. */
ALWAYS_INLINE void input_pair(float point, float middle, float last, const vec *d, vec *to)
{
    const vec even = vec_scaled_sum(last, d[2], vec_scaled_sum(middle, d[4], d[6]));
    const vec odd = vec_scaled_sum(last, d[1], vec_scaled_sum(middle, d[3], d[5]));
    to[0] = vec_scaled_sum(point, odd, even);
    to[1] = vec_scaled_sum(-point, odd, even);
}

ALWAYS_INLINE void long_input_step(const int points, const vec *d, vec *to)
{
    to[0] = vec_scaled_sum(5.25F, d[2] - d[4], d[6] - d[0]);
    input_pair(1, -4.25F, 1, d, to + 1);
    input_pair(2, -1.25F, 0.25F, d, to + 3);
    input_pair(0.5F, -5, 4, d, to + 5);
    if (points == MOST_LINE_POINTS)
        to[7] = vec_scaled_sum(5.25F, d[3] - d[5], d[7] - d[1]);
}

ALWAYS_INLINE void line_output_step(const int points, const vec *m, vec *to)
{
    const vec sum_1 = m[1] + m[2], difference_1 = m[1] - m[2];
    const vec sum_2 = m[3] + m[4], difference_2 = m[3] - m[4];
    to[0] = m[0] + sum_1 + sum_2;
    to[1] = vec_scaled_sum(2, difference_2, difference_1);
    to[2] = vec_scaled_sum(4, sum_2, sum_1);
    to[3] = vec_scaled_sum(8, difference_2, difference_1);
    if (points > 6) {
        const vec sum = m[5] + m[6], difference = m[5] - m[6];
        to[0] += sum;
        to[1] = vec_scaled_sum(0.5F, difference, to[1]);
        to[2] = vec_scaled_sum(0.25F, sum, to[2]);
        to[3] = vec_scaled_sum(0.125F, difference, to[3]);
    }
    if (points != 7)
        to[3] += m[points - 1];
}

/* Returns the energies. The transformed rows have room for whole vectors. */
ALWAYS_INLINE vec input_vector(const struct line_tiles *tiles, const int points, const bool is_whole, int64_t x,
                               int64_t channel, float *to)
{
    vec d[MOST_LINE_POINTS];
    vec transformed[MOST_LINE_POINTS];
    UNROLL
    for (int i = 0; i < points; i++, x += tiles->axis->dilation)
        d[i] = is_whole || (x >= 0 && x < tiles->axis->input)
                   ? vec_load_up_to(tiles->line + x * tiles->pixel_stride + channel,
                                    is_whole ? LANES : tiles->channels - channel)
                   : vec_zero();
    if (tiles->slope != 1) {
        UNROLL
        for (int i = 0; i < points; i++)
            d[i] = vec_activate_as(ACTIVATION_LEAKY_RELU, tiles->slope, 0, d[i]);
    }
    if (points == 6)
        input_step(points, d, transformed);
    else
        long_input_step(points, d, transformed);
    UNROLL
    for (int i = 0; i < points; i++)
        vec_store(to + i * tiles->point_stride + channel, transformed[i]);
    return sum_of_squares(points, d) * vec_load(tiles->channel_energies + channel);
}

ALWAYS_INLINE void output_vector(const struct line_tiles *tiles, const int points, const bool is_whole, int64_t x,
                                 int64_t channel, const float *from)
{
    const int64_t lanes = is_whole ? LANES : tiles->channels - channel;
    vec m[MOST_LINE_POINTS];
    vec results[LINE_TILE_OUTPUTS];
    UNROLL
    for (int i = 0; i < points; i++)
        m[i] = vec_load(from + i * tiles->point_stride + channel);
    line_output_step(points, m, results);
    const vec bias = tiles->bias ? vec_load_up_to(tiles->bias + channel, lanes) : vec_zero();
    UNROLL
    for (int i = 0; i < LINE_TILE_OUTPUTS; i++, x += tiles->axis->dilation) {
        if (!is_whole && x >= tiles->axis->output)
            break;
        vec result = results[i] + bias;
        if (tiles->residual)
            result += vec_load_up_to(tiles->residual + x * tiles->residual_stride + channel, lanes);
        vec_store_up_to(tiles->line + x * tiles->pixel_stride + channel, vec_clip(result, tiles->low, tiles->high),
                        lanes);
    }
}

ALWAYS_INLINE void transform_vector(const struct line_tiles *tiles, const int points, const bool is_input,
                                    const bool is_whole, int64_t x, int64_t channel, float *row, vec *energies)
{
    if (is_input)
        *energies += input_vector(tiles, points, is_whole, x, channel, row);
    else
        output_vector(tiles, points, is_whole, x, channel, row);
}

ALWAYS_INLINE void transform_tiles(const struct line_tiles *given, const int points, const bool is_input)
{
    const struct window_axis axis = *given->axis;
    struct line_tiles tiles = *given;
    tiles.axis = &axis;
    const int64_t end_of_inside =
        is_input ? axis.input - (points - 1) * axis.dilation : axis.output - (LINE_TILE_OUTPUTS - 1) * axis.dilation;
    int64_t phase = tiles.first % axis.dilation;
    int64_t x = (tiles.first - phase) * LINE_TILE_OUTPUTS + phase - (is_input ? axis.pad_begin : 0);
    for (int64_t tile = 0; tile < tiles.count; tile++, x++) {
        float *row = tiles.transformed + tile * tiles.pitch;
        vec energies = vec_zero();
        int64_t channel = is_input || tiles.is_balanced[tile] ? 0 : tiles.channels;
        for (; x >= 0 && x < end_of_inside && channel + LANES <= tiles.channels; channel += LANES)
            transform_vector(&tiles, points, is_input, true, x, channel, row, &energies);
        for (; channel < tiles.channels; channel += LANES)
            transform_vector(&tiles, points, is_input, false, x, channel, row, &energies);
        if (is_input)
            tiles.energies[tile] = vec_sum_lanes(energies);
        if (++phase == axis.dilation) {
            phase = 0;
            x += (LINE_TILE_OUTPUTS - 1) * axis.dilation;
        }
    }
}

ALWAYS_INLINE void transform(const struct line_tiles *tiles, const bool is_input)
{
    UNROLL
    for (int points = 6; points <= MOST_LINE_POINTS; points++)
        if (tiles->points == points)
            transform_tiles(tiles, points, is_input);
}

static void transform_inputs(const struct line_tiles *tiles)
{
    transform(tiles, true);
}

/* The last pixel of a window is tried first, since the later windows share it. */
ALWAYS_INLINE bool windows_reach(const struct line_tiles *tiles, int64_t first_output, float least)
{
    const struct window_axis *axis = tiles->axis;
    const struct channel_map map = row_major_map(tiles->pixel_stride);
    const int64_t start = first_output - axis->pad_begin;
    for (int64_t output = 0; output < LINE_TILE_OUTPUTS && first_output + output * axis->dilation < axis->output;) {
        int64_t point = output + axis->kernel - 1;
        for (; point >= output; point--) {
            const int64_t x = start + point * axis->dilation;
            if (x >= 0 && x < axis->input &&
                pixel_reaches(tiles->line + x * map.pixel_stride, &map, tiles->channels, tiles->channel_energies,
                              tiles->slope, least))
                break;
        }
        if (point < output)
            return false;
        output = point + 1;
    }
    return true;
}

static bool find_balanced(const struct line_tiles *inputs, int64_t count, int64_t parts)
{
    const int64_t dilation = inputs->axis->dilation;
    int64_t phase = inputs->first % dilation;
    int64_t x = (inputs->first - phase) * LINE_TILE_OUTPUTS + phase;
    bool are_all_balanced = true;
    for (int64_t tile = 0; tile < count; tile++, x++) {
        float energy = 0;
        for (int64_t part = 0; part < parts; part++)
            energy += inputs->energies[tile + part * dilation];
        inputs->is_balanced[tile] =
            energy == 0 || (energy < INFINITY && windows_reach(inputs, x, energy * NEGLIGIBLE_SHARE));
        are_all_balanced &= inputs->is_balanced[tile];
        if (++phase == dilation) {
            phase = 0;
            x += (LINE_TILE_OUTPUTS - 1) * dilation;
        }
    }
    return are_all_balanced;
}

static void transform_outputs(const struct line_tiles *tiles)
{
    transform(tiles, false);
}

const struct winograd_1d_kernels PER_ISA(winograd_1d_kernels) = {transform_inputs, find_balanced, transform_outputs};
