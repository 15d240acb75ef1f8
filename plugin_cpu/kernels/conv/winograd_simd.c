/* Winograd's transforms of the input and the output. Each is one 1-D step, applied down the columns and then along the
 * rows. */
#include "plugin_cpu/kernels/conv/winograd.h"

#include "plugin_cpu/kernels/conv/winograd_input.h"
#include "plugin_cpu/simd/activation.h"

/* The fractions that belong to the weights' step are here, where there are fewer values to scale. */
ALWAYS_INLINE void output_step(const int points, const int outputs, const vec *m, vec *to)
{
    if (points == 4) {
        to[0] = vec_scaled_sum(0.5F, m[1] + m[2], m[0]);
        to[1] = vec_scaled_sum(0.5F, m[1] - m[2], m[3]);
        return;
    }
    const vec sum_1 = (m[1] + m[2]) * (-1.0F / 6);
    const vec difference_1 = (m[1] - m[2]) * (-1.0F / 6);
    const vec sum_2 = m[3] + m[4];
    const vec difference_2 = m[3] - m[4];
    to[0] = vec_scaled_sum(0.25F, m[0], vec_scaled_sum(1.0F / 24, sum_2, sum_1));
    to[1] = vec_scaled_sum(1.0F / 12, difference_2, difference_1);
    if (outputs == 4) {
        to[2] = vec_scaled_sum(1.0F / 6, sum_2, sum_1);
        to[3] = vec_scaled_sum(1.0F / 3, difference_2, difference_1);
    }
    to[outputs - 1] += m[5];
}

/* Returns the energies. The transformed rows have room for whole vectors. */
ALWAYS_INLINE vec input_vector(const struct winograd_tile *tile, const int points, const bool is_whole, int64_t channel,
                               const int64_t lanes)
{
    const int64_t corner = tile->corner + channel_offset(tile->map, channel);
    const int64_t pixel_stride = tile->map->pixel_stride;
    const int64_t row_stride = tile->row_stride;
    const int64_t position_stride = tile->position_stride;
    vec columns[MOST_POINTS][MOST_POINTS];
    vec squares = vec_zero();
    for (int x = 0; x < points; x++) {
        const unsigned inside = tile->columns_inside >> x & 1 ? tile->rows_inside : 0;
        vec d[MOST_POINTS];
        UNROLL
        for (int y = 0; y < points; y++)
            d[y] = is_whole || inside >> y & 1
                       ? vec_load_up_to(tile->image + (corner + y * row_stride + x * pixel_stride), lanes)
                       : vec_zero();
        squares += sum_of_squares(points, d);
        input_step(points, d, columns[x]);
    }
    float *to = tile->transformed + (channel / CHUNK * tile->chunk_stride + channel % CHUNK);
    for (int y = 0; y < points; y++) {
        vec d[MOST_POINTS];
        vec row[MOST_POINTS];
        UNROLL
        for (int x = 0; x < points; x++)
            d[x] = columns[x][y];
        input_step(points, d, row);
        UNROLL
        for (int x = 0; x < points; x++, to += position_stride)
            vec_store(to, row[x]);
    }
    return squares * vec_load(tile->energies + channel);
}

/* A set of the tile's outputs has a byte for each row, and a bit for each column. */
ALWAYS_INLINE uint32_t outputs_before(int rows, int columns)
{
    return (uint32_t)((0x01010101ULL << 8 * rows >> 32) * ((1U << columns) - 1));
}

/* Returns the outputs whose windows hold one pixel of this one's that is not negligible; none if there is no such
 * pixel. The window's last pixel is tried first, since the most later windows share it. */
ALWAYS_INLINE uint32_t outputs_sharing_a_pixel(const struct winograd_tile *tile, const int window, int row, int column,
                                               float least)
{
    for (int y = row + window - 1; y >= row; y--)
        for (int x = column + window - 1; x >= column && tile->rows_inside >> y & 1; x--)
            if (tile->columns_inside >> x & 1 &&
                pixel_reaches(tile->image + (tile->corner + y * tile->row_stride + x * tile->map->pixel_stride),
                              tile->map, tile->channels, tile->energies, 1, least))
                return outputs_before((int)min_i64(y + 1, MOST_TILE_OUTPUTS), x + 1) &
                       ~outputs_before(MOST_TILE_OUTPUTS, (int)max_i64(0, x + 1 - window));
    return 0;
}

ALWAYS_INLINE bool is_balanced(const struct winograd_tile *tile, float energy)
{
    if (!(energy < INFINITY))
        return false;
    uint32_t unsettled = energy > 0 ? outputs_before(tile->output_rows, tile->output_columns) : 0;
    while (unsettled) {
        const int first = __builtin_ctz(unsettled);
        const uint32_t settled =
            outputs_sharing_a_pixel(tile, tile->form.window, first / 8, first % 8, energy * NEGLIGIBLE_SHARE);
        if (!settled)
            return false;
        unsettled &= ~settled;
    }
    return true;
}

ALWAYS_INLINE float input_tile(const struct winograd_tile *given, const int points)
{
    const struct channel_map map = *given->map;
    struct winograd_tile tile = *given;
    tile.map = &map;
    const bool is_inside = (tile.rows_inside & tile.columns_inside) == (1U << points) - 1;
    vec energies = vec_zero();
    int64_t channel = 0;
    for (; is_inside && channel + LANES <= tile.channels; channel += LANES)
        energies += input_vector(&tile, points, true, channel, LANES);
    for (; channel + LANES <= tile.channels; channel += LANES)
        energies += input_vector(&tile, points, false, channel, LANES);
    if (channel < tile.channels)
        energies += input_vector(&tile, points, false, channel, tile.channels - channel);
    return vec_sum_lanes(energies);
}

static bool transform_input(const struct winograd_tile *tile)
{
    return is_balanced(tile, tile->form.points == 4 ? input_tile(tile, 4) : input_tile(tile, 6));
}

ALWAYS_INLINE void output_vector(const struct winograd_tile *tile, const int points, const int outputs,
                                 const bool is_whole, int64_t channel, const int64_t lanes)
{
    const float *from = tile->transformed + channel;
    vec rows[MOST_POINTS][4];
    for (int y = 0; y < points; y++) {
        vec m[MOST_POINTS];
        UNROLL
        for (int x = 0; x < points; x++, from += tile->position_stride)
            m[x] = vec_load(from);
        output_step(points, outputs, m, rows[y]);
    }
    const vec bias = tile->bias ? vec_load_up_to(tile->bias + channel, lanes) : vec_zero();
    float *to = tile->image + tile->corner + channel_offset(tile->map, channel);
    const float *residual =
        tile->residual ? tile->residual + tile->residual_corner + channel_offset(tile->residual_map, channel) : NULL;
    for (int x = 0; x < outputs && (is_whole || tile->columns_inside >> x & 1); x++) {
        vec m[MOST_POINTS];
        vec column[4];
        UNROLL
        for (int y = 0; y < points; y++)
            m[y] = rows[y][x];
        output_step(points, outputs, m, column);
        UNROLL
        for (int y = 0; y < outputs; y++) {
            if (!is_whole && !(tile->rows_inside >> y & 1))
                break;
            vec result = column[y] + bias;
            if (residual)
                result += vec_load_up_to(
                    residual + y * tile->residual_row_stride + x * tile->residual_map->pixel_stride, lanes);
            vec_store_up_to(to + y * tile->row_stride + x * tile->map->pixel_stride,
                            vec_clip(result, tile->low, tile->high), lanes);
        }
    }
}

ALWAYS_INLINE void output_tile(const struct winograd_tile *given, const int points, const int outputs)
{
    const struct channel_map map = *given->map;
    const struct channel_map residual_map = *given->residual_map;
    struct winograd_tile tile = *given;
    tile.map = &map;
    tile.residual_map = &residual_map;
    const bool is_inside = (tile.rows_inside & tile.columns_inside) == (1U << outputs) - 1;
    int64_t channel = 0;
    for (; is_inside && channel + LANES <= tile.channels; channel += LANES)
        output_vector(&tile, points, outputs, true, channel, LANES);
    for (; channel + LANES <= tile.channels; channel += LANES)
        output_vector(&tile, points, outputs, false, channel, LANES);
    if (channel < tile.channels)
        output_vector(&tile, points, outputs, false, channel, tile.channels - channel);
}

static void transform_output(const struct winograd_tile *tile)
{
    if (tile->form.points == 4)
        output_tile(tile, 4, 2);
    else if (tile->form.outputs == 2)
        output_tile(tile, 6, 2);
    else
        output_tile(tile, 6, 4);
}

const struct winograd_kernels PER_ISA(winograd_kernels) = {transform_input, transform_output};
