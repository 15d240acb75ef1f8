/* Winograd's three transforms. Each is one 1-D step, applied down the columns and then along the rows. */
#include "plugin_cpu/kernels/conv/winograd.h"

#include "plugin_cpu/simd/activation.h"

ALWAYS_INLINE vec scaled_sum(float factor, vec scaled, vec added)
{
    return vec_fma(vec_splat(factor), scaled, added);
}

ALWAYS_INLINE void input_step(const int points, const vec *d, vec *to)
{
    if (points == 4) {
        to[0] = d[0] - d[2];
        to[1] = d[1] + d[2];
        to[2] = d[2] - d[1];
        to[3] = d[3] - d[1];
        return;
    }
    const vec even_1 = scaled_sum(-4, d[2], d[4]);
    const vec odd_1 = scaled_sum(-4, d[1], d[3]);
    const vec even_2 = d[4] - d[2];
    const vec odd_2 = d[3] - d[1];
    to[0] = scaled_sum(4, d[0] - d[2], even_2);
    to[1] = even_1 + odd_1;
    to[2] = even_1 - odd_1;
    to[3] = scaled_sum(2, odd_2, even_2);
    to[4] = scaled_sum(-2, odd_2, even_2);
    to[5] = scaled_sum(-4, odd_2, d[5] - d[3]);
}

ALWAYS_INLINE void output_step(const int points, const int outputs, const vec *m, vec *to)
{
    const vec sum_1 = m[1] + m[2];
    const vec difference_1 = m[1] - m[2];
    if (points == 4) {
        to[0] = m[0] + sum_1;
        to[1] = difference_1 + m[3];
        return;
    }
    const vec sum_2 = m[3] + m[4];
    const vec difference_2 = m[3] - m[4];
    to[0] = m[0] + sum_1 + sum_2;
    to[1] = scaled_sum(2, difference_2, difference_1);
    if (outputs == 4) {
        to[2] = scaled_sum(4, sum_2, sum_1);
        to[3] = scaled_sum(8, difference_2, difference_1);
    }
    to[outputs - 1] += m[5];
}

/* The transformed rows have room for whole vectors. */
ALWAYS_INLINE void input_vector(const struct winograd_tile *tile, const int points, const bool is_whole,
                                int64_t channel)
{
    const int64_t corner = tile->corner + channel_offset(tile->map, channel);
    const int64_t pixel_stride = tile->map->pixel_stride;
    const int64_t row_stride = tile->row_stride;
    const int64_t position_stride = tile->position_stride;
    const int64_t lanes = is_whole ? LANES : tile->channels - channel;
    vec columns[MOST_POINTS][MOST_POINTS];
    for (int x = 0; x < points; x++) {
        const unsigned inside = tile->columns_inside >> x & 1 ? tile->rows_inside : 0;
        vec d[MOST_POINTS];
        UNROLL
        for (int y = 0; y < points; y++)
            d[y] = is_whole || inside >> y & 1
                       ? vec_load_up_to(tile->image + (corner + y * row_stride + x * pixel_stride), lanes)
                       : vec_zero();
        input_step(points, d, columns[x]);
    }
    float *to = tile->transformed + channel;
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
}

ALWAYS_INLINE void input_tile(const struct winograd_tile *given, const int points)
{
    const struct channel_map map = *given->map;
    struct winograd_tile tile = *given;
    tile.map = &map;
    const bool is_inside = (tile.rows_inside & tile.columns_inside) == (1U << points) - 1;
    int64_t channel = 0;
    for (; is_inside && channel + LANES <= tile.channels; channel += LANES)
        input_vector(&tile, points, true, channel);
    for (; channel < tile.channels; channel += LANES)
        input_vector(&tile, points, false, channel);
}

static void transform_input(const struct winograd_tile *tile)
{
    if (tile->form.points == 4)
        input_tile(tile, 4);
    else
        input_tile(tile, 6);
}

ALWAYS_INLINE void output_vector(const struct winograd_tile *tile, const int points, const int outputs,
                                 const bool is_whole, int64_t channel)
{
    const int64_t lanes = is_whole ? LANES : tile->channels - channel;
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
        output_vector(&tile, points, outputs, true, channel);
    for (; channel < tile.channels; channel += LANES)
        output_vector(&tile, points, outputs, false, channel);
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

/* The window as a polynomial, at each point, divided by what the input's step leaves there. */
ALWAYS_INLINE void weight_step(const int points, const int window, const vec *g, vec *to)
{
    const vec even_1 = window == 3 ? g[0] + g[2] : g[0] + g[2] + g[4];
    const vec odd_1 = window == 3 ? g[1] : g[1] + g[3];
    const float scale_1 = points == 4 ? 0.5F : -1.0F / 6;
    to[0] = points == 4 ? g[0] : g[0] * 0.25F;
    to[1] = (even_1 + odd_1) * scale_1;
    to[2] = (even_1 - odd_1) * scale_1;
    to[points - 1] = g[window - 1];
    if (points == 4)
        return;
    const vec even_2 = scaled_sum(4, window == 3 ? g[2] : scaled_sum(4, g[4], g[2]), g[0]);
    const vec odd_2 = window == 3 ? g[1] : scaled_sum(4, g[3], g[1]);
    to[3] = scaled_sum(2, odd_2, even_2) * (1.0F / 24);
    to[4] = scaled_sum(-2, odd_2, even_2) * (1.0F / 24);
}

ALWAYS_INLINE void weight_panel(const int points, const int window, const float *panel, int64_t channels, float *to,
                                int64_t position_stride)
{
    /* A row of positions at a time: more streams of stores than that would thrash the cache. */
    enum { CHUNK = 16 * PANEL };
    const int64_t tap_stride = channels * PANEL;
    for (int64_t first = 0; first < tap_stride; first += CHUNK) {
        vec columns[CHUNK / LANES][5][MOST_POINTS];
        const int64_t vectors = min_i64(CHUNK, tap_stride - first) / LANES;
        for (int64_t v = 0; v < vectors; v++)
            for (int x = 0; x < window; x++) {
                vec g[5];
                UNROLL
                for (int y = 0; y < window; y++)
                    g[y] = vec_load(panel + (y * window + x) * tap_stride + first + v * LANES);
                weight_step(points, window, g, columns[v][x]);
            }
        for (int y = 0; y < points; y++)
            for (int64_t v = 0; v < vectors; v++) {
                vec g[5];
                vec row[MOST_POINTS];
                UNROLL
                for (int x = 0; x < window; x++)
                    g[x] = columns[v][x][y];
                weight_step(points, window, g, row);
                UNROLL
                for (int x = 0; x < points; x++)
                    vec_store(to + (y * points + x) * position_stride + first + v * LANES, row[x]);
            }
    }
}

static void transform_weights(struct winograd_form form, const float *panel, int64_t channels, float *to,
                              int64_t position_stride)
{
    if (form.points == 4)
        weight_panel(4, 3, panel, channels, to, position_stride);
    else if (form.window == 3)
        weight_panel(6, 3, panel, channels, to, position_stride);
    else
        weight_panel(6, 5, panel, channels, to, position_stride);
}

const struct winograd_kernels PER_ISA(winograd_kernels) = {transform_input, transform_output, transform_weights};
