#include "plugin_cpu/kernels/conv/winograd_bytes.h"

#include "plugin_cpu/kernels/gemm/requantize.h"
#include "plugin_cpu/simd/dot.h"

#define VECTORS (VECTOR_REGISTERS / 8)

enum { MOST_SIDE = 6, WORD_LANES = 2 * LANES, PAIR_BYTES = PANEL * sizeof(int32_t), PANEL_VECTORS = PANEL / LANES };

/* Weights */

/* The last row of F(4, 3) has 6 in place of 24, and the results' transform makes up for it. */
static void transform_taps(int outputs, const short_vec *g, int64_t stride, short_vec *to, int64_t to_stride)
{
    const short_vec a = g[0], b = g[stride], c = g[2 * stride];
    const short_vec small[] = {2 * a, a + b + c, a - b + c, 2 * c};
    const short_vec large[] = {6 * a, -4 * (a + b + c), -4 * (a - b + c), a + 2 * b + 4 * c, a - 2 * b + 4 * c, 6 * c};
    for (int i = 0; i < outputs + 2; i++)
        to[i * to_stride] = outputs == 2 ? small[i] : large[i];
}

static short_vec load_pair(const int8_t *panel, int64_t group, int64_t k, int64_t column)
{
    const int8_t *from = panel + k / group * group * PANEL + column * group + k % group / 4 * 4;
    uvec words;
    for (int lane = 0; group != 4 && lane < LANES; lane++)
        memcpy((uint32_t *)&words + lane, from + lane * group, sizeof(uint32_t));
    if (group == 4)
        words = (uvec)ivec_load(from);
    words >>= k % 4 * 8;
    return low_bytes((ivec)((words & UINT8_MAX) | (words & 0xff00) << 8));
}

static void transform_weights(const struct byte_winograd *conv, const int8_t *panel, int64_t group, void *to)
{
    const int side = conv->outputs + 2;
    const int64_t tap_depth = round_up(conv->channels, group);
    struct winograd_notes notes = {0};
    for (int64_t column = 0; column < PANEL; column += LANES) {
        ivec positive = {0}, all = {0};
        for (int64_t pair = 0; pair < conv->pairs; pair++) {
            short_vec taps[9], rows[MOST_SIDE * 3], square[MOST_SIDE * MOST_SIDE];
            for (int tap = 0; tap < 9; tap++) {
                taps[tap] = load_pair(panel, group, tap * tap_depth + 2 * pair, column);
                all = ivec_dot_pairs(all, (ivec)taps[tap], ivec_splat(0x10001));
                positive = ivec_dot_pairs(positive, (ivec)(taps[tap] & (taps[tap] > 0)), ivec_splat(0x10001));
            }
            for (int x = 0; x < 3; x++)
                transform_taps(conv->outputs, taps + x, 3, rows + x, 3);
            for (int y = 0; y < side; y++)
                transform_taps(conv->outputs, rows + 3 * y, 1, square + y * side, 1);
            for (int position = 0; position < side * side; position++)
                ivec_store((int32_t *)to + (position * conv->pairs + pair) * PANEL + column, (ivec)square[position]);
        }
        for (int lane = 0; lane < LANES; lane++)
            notes.largest_sum =
                (int32_t)max_i64(notes.largest_sum, max_i64(positive[lane], positive[lane] - all[lane]));
    }
    memcpy(address_of(to, side * side * conv->pairs, PAIR_BYTES), &notes, sizeof notes);
}

/* Inputs */

ALWAYS_INLINE void transform_line(const int outputs, const short_vec *d, short_vec *to, const int64_t stride)
{
    if (outputs == 2) {
        to[0] = d[0] - d[2];
        to[stride] = d[1] + d[2];
        to[2 * stride] = d[2] - d[1];
        to[3 * stride] = d[3] - d[1];
        return;
    }
    const short_vec even = d[4] - d[2], odd = d[3] - d[1], far_even = d[4] - 4 * d[2], far_odd = d[3] - 4 * d[1];
    to[0] = 4 * (d[0] - d[2]) + even;
    to[stride] = far_even + far_odd;
    to[2 * stride] = far_even - far_odd;
    to[3 * stride] = even + 2 * odd;
    to[4 * stride] = even - 2 * odd;
    to[5 * stride] = d[5] - d[3] - 4 * odd;
}

struct input_tile {
    uintptr_t corner; /* which may be in the padding */
    int64_t row_stride, pixel_stride;
    uint32_t rows_inside, columns_inside;
    short_vec flip, zero;
    int64_t position_vectors;
};

ALWAYS_INLINE void transform_input(const int outputs, const bool is_whole, const struct input_tile *tile,
                                   int64_t channel, int64_t lanes, short_vec *to)
{
    const int side = outputs + 2;
    short_vec columns[MOST_SIDE * MOST_SIDE];
    for (int y = 0; y < side; y++) {
        short_vec row[MOST_SIDE];
        UNROLL
        for (int x = 0; x < side; x++) {
            const uintptr_t from = tile->corner + (uintptr_t)(y * tile->row_stride + x * tile->pixel_stride + channel);
            row[x] = is_whole || (tile->rows_inside >> y & tile->columns_inside >> x & 1)
                         ? (words_load_bytes_up_to((const uint8_t *)from, is_whole ? WORD_LANES : lanes) ^ tile->flip) -
                               tile->zero
                         : (short_vec){0};
        }
        transform_line(outputs, row, columns + y, side);
    }
    for (int x = 0; x < side; x++)
        transform_line(outputs, columns + x * side, to + x * tile->position_vectors, side * tile->position_vectors);
}

ALWAYS_INLINE void transform_inputs(const int outputs, const struct byte_winograd *conv, void *const *operands,
                                    struct part tiles, int16_t *to)
{
    const struct quant_params input = quant_params_from(&conv->epilogue.requantization->input, operands);
    const struct channel_map *map = &conv->maps.input;
    struct input_tile tile = {.row_stride = conv->width.input * map->pixel_stride,
                              .pixel_stride = map->pixel_stride,
                              .flip = (int16_t)input.flip + (short_vec){0},
                              .zero = (int16_t)input.zero + (short_vec){0},
                              .position_vectors = conv->position_pitch / WORD_LANES};
    const int64_t channels = conv->channels;
    struct tile_place place = tile_place_of(conv, tiles.first);
    for (int64_t t = tiles.first; t < tiles.end; t++, to += conv->tile_pitch, place = next_tile_place(conv, place)) {
        const int64_t y = place.y - conv->height.pad_begin, x = place.x - conv->width.pad_begin;
        tile.corner = (uintptr_t)operands[0] + (uintptr_t)pixel_offset(map, place.batch, y * conv->width.input + x);
        tile.rows_inside = bits_inside(y, outputs + 2, conv->height.input);
        tile.columns_inside = bits_inside(x, outputs + 2, conv->width.input);
        const bool is_interior = (tile.rows_inside & tile.columns_inside) == (1U << (outputs + 2)) - 1;
        int64_t channel = 0;
        for (; is_interior && channel + WORD_LANES <= channels; channel += WORD_LANES)
            transform_input(outputs, true, &tile, channel, WORD_LANES, (short_vec *)(to + channel));
        for (; channel < channels; channel += WORD_LANES)
            transform_input(outputs, false, &tile, channel, channels - channel, (short_vec *)(to + channel));
    }
}

/* Products */

struct product {
    const int16_t *inputs;
    const char *weights, *upcoming;
    ivec *sums;
    int64_t tile_pitch, panel_bytes, pairs, sums_pitch;
};

ALWAYS_INLINE void multiply_tiles(const int rows, const int vectors, const struct product product)
{
    ivec sums[WINOGRAD_TILE_ROWS][VECTORS] = {0};
    for (int64_t pair = 0; pair < product.pairs; pair++) {
        ivec weights[VECTORS];
        UNROLL
        for (int v = 0; v < vectors; v++)
            weights[v] = ivec_load(product.weights + v / PANEL_VECTORS * product.panel_bytes + pair * PAIR_BYTES +
                                   v % PANEL_VECTORS * sizeof(ivec));
        __builtin_prefetch(product.upcoming + pair * PAIR_BYTES, 0, 2);
        if (vectors > PANEL_VECTORS)
            __builtin_prefetch(product.upcoming + product.panel_bytes + pair * PAIR_BYTES, 0, 2);
        UNROLL
        for (int r = 0; r < rows; r++) {
            int32_t both;
            memcpy(&both, product.inputs + r * product.tile_pitch + 2 * pair, sizeof both);
            const ivec x = ivec_splat(both);
            UNROLL
            for (int v = 0; v < vectors; v++)
                sums[r][v] = ivec_dot_words(sums[r][v], x, weights[v]);
        }
    }
    UNROLL
    for (int r = 0; r < rows; r++) {
        UNROLL
        for (int v = 0; v < vectors; v++)
            product.sums[r * product.sums_pitch + v] = sums[r][v];
    }
}

#define DEFINE_PRODUCT(rows, vectors)                                                                                  \
    static void multiply_##rows##_##vectors(const struct product *product)                                             \
    {                                                                                                                  \
        multiply_tiles(rows, vectors, *product);                                                                       \
    }

/* clang-format off */
#define LIST_PRODUCT(rows, vectors) [(rows) - 1][(vectors) - 1] = multiply_##rows##_##vectors,
#define FOR_EACH_HEIGHT(X, vectors) X(1, vectors) X(2, vectors) X(3, vectors) X(4, vectors) X(5, vectors) X(6, vectors)
#if VECTORS == 2
#define FOR_EACH_PRODUCT(X) FOR_EACH_HEIGHT(X, 1) FOR_EACH_HEIGHT(X, 2)
#else
#define FOR_EACH_PRODUCT(X) FOR_EACH_HEIGHT(X, 1) FOR_EACH_HEIGHT(X, 2) FOR_EACH_HEIGHT(X, 3) FOR_EACH_HEIGHT(X, 4)
#endif

FOR_EACH_PRODUCT(DEFINE_PRODUCT)

static void (*const products[WINOGRAD_TILE_ROWS][VECTORS])(const struct product *product) = {FOR_EACH_PRODUCT(LIST_PRODUCT)};
/* clang-format on */

/* The sums become [tile][position][VECTORS]. The groups of tiles fetch the next position's weights between them. */
static void multiply_strip(const struct byte_winograd *conv, const int16_t *inputs, int64_t tiles, int64_t column,
                           int vectors, ivec *sums)
{
    const int64_t positions = winograd_positions(conv->outputs), position_bytes = conv->pairs * PAIR_BYTES;
    const int64_t groups = ceil_div(tiles, WINOGRAD_TILE_ROWS), short_rows = tiles / groups,
                  tall_groups = tiles % groups;
    const int64_t panels = ceil_div(VECTORS * LANES, PANEL);
    struct product product = {.weights = conv->panels + column / PANEL * conv->panel_bytes + column % PANEL * 4,
                              .tile_pitch = conv->tile_pitch,
                              .panel_bytes = conv->panel_bytes,
                              .pairs = conv->pairs,
                              .sums_pitch = positions * VECTORS};
    for (int64_t position = 0; position < positions; position++, product.weights += position_bytes) {
        const uintptr_t next = (uintptr_t)product.weights + (uintptr_t)position_bytes +
                               (uintptr_t)(position + 1 < positions ? 0 : (panels - 1) * conv->panel_bytes);
        product.inputs = inputs + position * conv->position_pitch;
        product.sums = sums + position * VECTORS;
        for (int64_t group = 0; group < groups; group++) {
            const int64_t rows = short_rows + (group < tall_groups);
            product.upcoming =
                (const char *)(next + (uintptr_t)(group == 1 && vectors > 2 ? 2 * conv->panel_bytes : 0));
            products[rows - 1][vectors - 1](&product);
            product.inputs += rows * product.tile_pitch;
            product.sums += rows * product.sums_pitch;
        }
    }
}

/* Results */

ALWAYS_INLINE void combine_line(const int outputs, const uvec *m, const int stride, uvec *to, const int to_stride)
{
    const uvec sum = m[stride] + m[2 * stride], difference = m[stride] - m[2 * stride];
    if (outputs == 2) {
        to[0] = m[0] + sum;
        to[to_stride] = difference + m[3 * stride];
        return;
    }
    const uvec far_sum = m[3 * stride] + m[4 * stride], far_difference = m[3 * stride] - m[4 * stride];
    to[0] = m[0] + sum + far_sum;
    to[to_stride] = difference + 2 * far_difference;
    to[2 * to_stride] = sum + 4 * far_sum;
    to[3 * to_stride] = difference + 4 * (2 * far_difference + m[5 * stride]);
}

ALWAYS_INLINE void combine_sums(const int outputs, const uvec *sums, ivec *to, int64_t pitch)
{
    const uint32_t inverse_of_9 = 0x38e38e39;
    const int side = outputs + 2;
    uvec rows[4 * MOST_SIDE];
    UNROLL
    for (int x = 0; x < side; x++)
        combine_line(outputs, sums + x * VECTORS, side * VECTORS, rows + x, side);
    UNROLL
    for (int y = 0; y < outputs; y++) {
        uvec row[4];
        combine_line(outputs, rows + y * side, 1, row, 1);
        UNROLL
        for (int x = 0; x < outputs; x++)
            to[(y * outputs + x) * pitch] = outputs == 2 ? (ivec)row[x] >> 2 : (ivec)(row[x] * inverse_of_9) >> 6;
    }
}

ALWAYS_INLINE void finish_tiles(const int outputs, const struct byte_winograd *conv, void *const *operands,
                                const struct strip_epilogue *strip, struct part tiles, int64_t column, const ivec *sums)
{
    const struct conv_maps *maps = &conv->maps;
    const int64_t pitch = SUMS_PITCH(strip->vectors), bytes = output_bytes(conv->epilogue.requantization);
    struct tile_place place = tile_place_of(conv, tiles.first);
    for (int64_t t = tiles.first; t < tiles.end; t++, place = next_tile_place(conv, place)) {
        ivec results[(4 * 4 + 1) * STRIP_VECTORS];
        for (int v = 0; v < strip->vectors; v++)
            combine_sums(outputs, (const uvec *)sums + v, results + v, pitch);
        sums += winograd_positions(outputs) * VECTORS;
        for (int64_t y = 0; y < min_i64(outputs, conv->height.output - place.y); y++) {
            const int64_t pixel = (place.y + y) * conv->width.output + place.x;
            strip->finish(
                strip, results + y * outputs * pitch, min_i64(outputs, conv->width.output - place.x),
                address_of(operands[conv->output], pixel_offset(&maps->output, place.batch, pixel) + column, bytes),
                strip->has_residual ? residual_or_null(&conv->epilogue, operands,
                                                       pixel_offset(&maps->residual, place.batch, pixel) + column)
                                    : NULL);
        }
    }
}

static void run(const struct byte_winograd *conv, void *const *operands, struct part tiles, struct part columns,
                void *scratch)
{
    const struct epilogue *epilogue = &conv->epilogue;
    ivec *sums = address_of(scratch, conv->sums_offset, 1);
    if (conv->outputs == 2)
        transform_inputs(2, conv, operands, tiles, scratch);
    else
        transform_inputs(4, conv, operands, tiles, scratch);
    struct strip_epilogue strip;
    strip.to_stride = conv->maps.output.pixel_stride;
    strip.residual_stride = conv->maps.residual.pixel_stride;
    strip.has_residual = epilogue->residual != NO_OPERAND && !epilogue->residual_is_late;
    for (int64_t column = columns.first; column < columns.end; column += strip.columns) {
        strip.columns = min_i64(VECTORS * LANES, columns.end - column);
        PER_ISA(prepare_strip)
        (&strip, epilogue->requantization, operands, &epilogue->activation,
         operand_or_null(operands, epilogue->bias, column), column);
        multiply_strip(conv, scratch, tiles.end - tiles.first, column, strip.vectors, sums);
        if (conv->outputs == 2)
            finish_tiles(2, conv, operands, &strip, tiles, column, sums);
        else
            finish_tiles(4, conv, operands, &strip, tiles, column, sums);
    }
}

const struct byte_winograd_kernels PER_EXTENSION(byte_winograd_kernels) = {
    VECTORS * LANES, HAS_DOT_OF_WORDS ? MULTIPLY_ADDS : INTEGER_MULTIPLY_ADDS, transform_weights, run};
