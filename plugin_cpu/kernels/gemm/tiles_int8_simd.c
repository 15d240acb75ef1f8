/* The micro-kernel for exact sums of unsigned times signed bytes, a group of them at a time.
 *
 * Without a dot product, the fastest instruction (pmaddubsw) adds two neighbouring products in 16 bits, which overflows
 * only if the two weights add up to more than 128 in magnitude. So each panel lists its groups: first the safe ones,
 * and then those that have such a pair. Those are widened to 16 bits, the even bytes and then the odd ones.
 * An overflow also takes two inputs that add up to more than 256, which is rare after a Relu. Rows without such a pair
 * need no list. */
#include "plugin_cpu/kernels/gemm/requantize.h"

#include "plugin_cpu/simd/dot.h"

#ifdef HAS_TILES
#include "plugin_cpu/kernels/gemm/amx.h"
#define ROWS TILE_HEIGHT
#else
#define ROWS 6
#endif
#define VECTORS (VECTOR_REGISTERS / 8)

#ifdef SIMD_NEON_I8MM
#define GROUP 8
#else
#define GROUP 4
#endif

enum {
    GROUP_BYTES = GROUP * PANEL,
    VECTOR_BYTES = sizeof(ivec),
    GROUP_VECTORS = GROUP_BYTES / VECTOR_BYTES,
    BYTE_ONES = 0x01010101,
};

struct panel_notes {
    int32_t column_sums[PANEL];
    uint32_t safe_groups;
    uint32_t order[]; /* the first k of each group */
};

static int64_t notes_bytes(int64_t depth)
{
    const size_t listed = sizeof(struct panel_notes) + (size_t)ceil_div(depth, GROUP) * sizeof(uint32_t);
    return HAS_DOT ? (int64_t)(PANEL * sizeof(int32_t)) : round_up((int64_t)listed, GROUP_BYTES);
}

/* Four whole rows of a panel. */
static void interleave(const uint8_t *from, int64_t stride, uint8_t flip, uint8_t *to)
{
    for (int column = 0; column < PANEL; column += LANES) {
        uvec groups = {0};
        UNROLL
        for (int k = 0; k < 4; k++)
            groups |= (uvec)ivec_load_bytes(from + k * stride + column) << 8 * k;
        ivec_store(to + column * GROUP, (ivec)(groups ^ flip * (uint32_t)BYTE_ONES));
    }
}

/* Flipping the sign bit makes uint8 signed. */
static void pack_panel(const struct pack_source *source, const uint8_t *from, int64_t columns, uint8_t *to)
{
    const int64_t taps = source->taps, channels = source->depth / taps, padded = round_up(channels, GROUP);
    const int64_t depth_stride = source->depth_stride, column_stride = source->column_stride;
    const uint8_t flip = flip_of(source->type) ^ SIGN_BIT;
    int64_t done = 0;
    if (GROUP == 4 && columns == PANEL && column_stride == 1 && taps == 1)
        for (; done + GROUP <= channels; done += GROUP)
            interleave(from + done * depth_stride, depth_stride, flip, to + done * PANEL);
    for (; columns == PANEL && depth_stride == 1 && taps == 1 && done + GROUP <= channels; done += GROUP)
        for (int word = 0; word < GROUP_BYTES / 4; word++) {
            uint32_t weights;
            memcpy(&weights, from + word * 4 / GROUP * column_stride + done + word * 4 % GROUP, sizeof weights);
            weights ^= flip * (uint32_t)BYTE_ONES;
            memcpy(to + done * PANEL + word * 4, &weights, sizeof weights);
        }
    memset(to + done * PANEL, 0, (size_t)((taps * padded - done) * PANEL));
    for (int64_t channel = done; channel < channels; channel++)
        for (int64_t tap = 0; tap < taps; tap++) {
            const int64_t k = tap * padded + channel;
            const uint8_t *weights = from + (channel * taps + tap) * depth_stride;
            uint8_t *row = to + k / GROUP * GROUP_BYTES + k % GROUP;
            for (int64_t column = 0; column < columns; column++)
                row[GROUP * column] = weights[column * column_stride] ^ flip;
        }
}

static void pack(const struct pack_source *source, void *panels, int64_t panel_bytes)
{
    for (int64_t column = 0; column < source->columns; column += PANEL)
        pack_panel(source, address_of(source->data, column, source->column_stride),
                   min_i64(PANEL, source->columns - column), address_of(panels, column / PANEL, panel_bytes));
}

static void annotate(void *panel, int64_t depth)
{
    enum { SAFE_PAIR = INT16_MAX / UINT8_MAX };
    const int64_t groups = ceil_div(depth, GROUP);
    struct panel_notes *notes = address_of(panel, groups, GROUP_BYTES);
    ivec sums[GROUP_VECTORS] = {0};
    int64_t safe = 0, risky = groups;
    for (int64_t group = 0; group < groups; group++) {
        short_vec overflows = {0};
        UNROLL
        for (int v = 0; v < GROUP_VECTORS; v++) {
            const ivec weights = ivec_load((const char *)panel + group * GROUP_BYTES + v * VECTOR_BYTES);
            const short_vec pairs = low_bytes(weights) + high_bytes(weights);
            overflows |= (pairs > (int16_t)SAFE_PAIR) | (pairs < (int16_t)-SAFE_PAIR);
            sums[v] = ivec_dot_bytes(sums[v], ivec_splat(BYTE_ONES), weights);
        }
        if (!HAS_DOT)
            notes->order[vec_any((ivec)overflows != 0) ? --risky : safe++] = (uint32_t)(group * GROUP);
    }
    if (!HAS_DOT)
        notes->safe_groups = (uint32_t)safe;
    uint32_t column_sums[PANEL] = {0};
    for (int word = 0; word < GROUP_BYTES / 4; word++)
        column_sums[word * 4 / GROUP] += (uint32_t)sums[word / LANES][word % LANES];
    memcpy(notes->column_sums, column_sums, sizeof column_sums);
}

/* Of a row's inputs less their zero point, without the bytes that pad each tap's channels. */
static uint32_t sum_row(const struct tile_setup *setup, const uint8_t *row, uint32_t zero)
{
    const int64_t channels = setup->gemm->requantization->channels;
    ivec sums = {0};
    uint32_t sum = 0;
    for (int64_t k = 0; k < setup->depth; k += round_up(channels, GROUP), sum -= (uint32_t)channels * zero) {
        const uint8_t *tap = row + (setup->depth_offsets ? setup->depth_offsets[k] : k);
        for (int64_t i = 0; i < channels; i += VECTOR_BYTES)
            sums = ivec_dot_bytes(sums, (ivec)bvec_load_up_to(tap + i, channels - i), ivec_splat(BYTE_ONES));
    }
    UNROLL
    for (int distance = LANES / 2; distance > 0; distance /= 2)
        sums = (ivec)((uvec)sums + (uvec)vec_permute((vec)sums, ivec_iota() ^ distance));
    return sum + (uint32_t)sums[0];
}

#if !HAS_DOT

static bool has_large_pair(const struct tile_setup *setup, const uint8_t *row)
{
    const int64_t channels = setup->gemm->requantization->channels;
    ushort_vec all = {0};
    for (int64_t k = 0; k < setup->depth; k += round_up(channels, GROUP)) {
        const uint8_t *tap = row + (setup->depth_offsets ? setup->depth_offsets[k] : k);
        for (int64_t i = 0; i < channels; i += VECTOR_BYTES) {
            const ushort_vec pairs = (ushort_vec)bvec_load_up_to(tap + i, channels - i);
            all |= (pairs & UINT8_MAX) + (pairs >> 8);
        }
    }
    return vec_any((ivec)(all >> 8) != 0);
}

/* Each row becomes its even bytes and then its odd ones, as int16, which spares every strip of columns the masking. */
static void widen_rows(struct tile_setup *setup)
{
    const struct gemm *gemm = setup->gemm;
    const int64_t half = round_up(setup->depth, VECTOR_BYTES);
    if (!gemm->scratch || setup->depth_offsets || gemm->columns < 4 * VECTORS * LANES ||
        2 * half * gemm->rows > WIDENED_ROWS_BYTES)
        return;
    setup->widened_half = half;
    char *to = gemm->scratch;
    for (int64_t row = 0; row < gemm->rows; row++, to += 2 * half) {
        const uint8_t *from =
            (const uint8_t *)gemm->a + (gemm->row_offsets ? gemm->row_offsets[row] : row * gemm->a_row_stride);
        for (int64_t k = 0; k < half; k += VECTOR_BYTES) {
            const ushort_vec pairs = (ushort_vec)bvec_load_up_to(from + k, setup->depth - k);
            ivec_store(to + k, (ivec)(pairs & UINT8_MAX));
            ivec_store(to + half + k, (ivec)(pairs >> 8));
        }
    }
}

/* Looking takes about as long as four columns do. Inputs around a high zero point nearly always have such a pair. */
static void inspect(struct tile_setup *setup)
{
    const struct gemm *gemm = setup->gemm;
    const bool is_centred = quant_params_from(&gemm->requantization->input, gemm->operands).zero >= 64;
    const bool looks = gemm->columns > PANEL && gemm->requantization->channels >= PANEL && !is_centred;
    setup->widened_half = 0;
    if (is_centred)
        widen_rows(setup);
    for (setup->mark_shift = 0; (gemm->rows - 1) >> setup->mark_shift >= ROW_MARKS;)
        setup->mark_shift++;
    memset(setup->row_marks, !looks, sizeof setup->row_marks);
    for (int64_t row = 0; looks && row < gemm->rows; row++)
        setup->row_marks[row >> setup->mark_shift] |= has_large_pair(
            setup, (const uint8_t *)gemm->a + (gemm->row_offsets ? gemm->row_offsets[row] : row * gemm->a_row_stride));
}

#endif

/* What the tiles under a strip of columns share. */
struct strip {
    struct strip_epilogue epilogue;
    ivec starts[VECTORS];
    const struct panel_notes *notes;
    const int8_t *b;
    const int32_t *table;
    int64_t depth, panel_bytes;
    uintptr_t prefetch_step;
    bool has_risky_weights;
    bool may_overflow;           /* in the present tile */
    const uint8_t *widened_rows; /* of the present tile, or NULL */
    int64_t widened_half;
};

/* clang-format off */
#define FOR_EACH_SUM UNROLL for (int r = 0; r < rows; r++) UNROLL for (int v = 0; v < vectors; v++)
/* clang-format on */

#if defined(HAS_TILES)

static void sum_on_tiles(const struct strip *strip, const struct tile *tile, int rows, ivec *to)
{
    const int vectors = strip->epilogue.vectors, pitch = SUMS_PITCH(vectors);
    amx_multiply(1,
                 &(struct amx_product){rows, vectors, round_up(strip->depth, GROUP), tile->a, tile->row_offsets,
                                       strip->table, (const char *)strip->b, strip->panel_bytes},
                 to, pitch);
    for (int r = 0; r < rows; r++)
        for (int v = 0; v < vectors; v++)
            to[r * pitch + v] = (ivec)((uvec)to[r * pitch + v] + (uvec)strip->starts[v]);
}

#elif defined(SIMD_NEON_I8MM)

/* One instruction multiplies two rows by two columns. */
ALWAYS_INLINE void add_products(const int rows, const int vectors, const struct strip *strip, const uint8_t *const *a,
                                uintptr_t prefetch, ivec sums[][VECTORS])
{
    int32x4_t squares[ROWS / 2][2 * VECTORS] = {0};
    for (int64_t k = 0; k < strip->depth; k += GROUP, prefetch += 2 * strip->prefetch_step) {
        __builtin_prefetch((const void *)prefetch, 0, 2);
        const int64_t offset = strip->table ? strip->table[k] : k;
        uint8x16_t pairs[ROWS / 2];
        UNROLL
        for (int r = 0; r < rows; r += 2)
            pairs[r / 2] = vcombine_u8(vld1_u8(a[r] + offset), vld1_u8(a[r + 1 < rows ? r + 1 : r] + offset));
        UNROLL
        for (int i = 0; i < 2 * vectors; i++) {
            const int8x16_t weights = vld1q_s8(strip->b + k * PANEL + i * VECTOR_BYTES);
            UNROLL
            for (int r = 0; r < rows; r += 2)
                squares[r / 2][i] = vusmmlaq_s32(squares[r / 2][i], pairs[r / 2], weights);
        }
    }
    FOR_EACH_SUM
    {
        const int64x2_t left = (int64x2_t)squares[r / 2][2 * v], right = (int64x2_t)squares[r / 2][2 * v + 1];
        sums[r][v] = (ivec)((uvec)sums[r][v] + (uvec)(r % 2 ? vzip2q_s64(left, right) : vzip1q_s64(left, right)));
    }
}

#else

/* Which bytes of a group a step multiplies. */
enum part_of_group { ALL_BYTES, EVEN_BYTES, ODD_BYTES, WIDENED_EVEN_BYTES, WIDENED_ODD_BYTES };

ALWAYS_INLINE void tile_step(const int rows, const int vectors, const enum part_of_group part, ivec sums[][VECTORS],
                             const uint8_t *const *a, int64_t offset, const int8_t *b, int64_t panel_bytes)
{
    ivec weights[VECTORS];
    UNROLL
    for (int v = 0; v < vectors; v++) {
        weights[v] = ivec_load(b + v / GROUP_VECTORS * panel_bytes + v % GROUP_VECTORS * VECTOR_BYTES);
        if (part != ALL_BYTES)
            weights[v] = (ivec)(part == EVEN_BYTES || part == WIDENED_EVEN_BYTES ? low_bytes(weights[v])
                                                                                 : high_bytes(weights[v]));
    }
    UNROLL
    for (int r = 0; r < rows; r++) {
        int32_t group;
        memcpy(&group, a[r] + offset, sizeof group);
        ivec x = ivec_splat(group);
        if (part == EVEN_BYTES || part == ODD_BYTES)
            x = (ivec)(part == EVEN_BYTES ? (ushort_vec)x & UINT8_MAX : (ushort_vec)x >> 8);
        UNROLL
        for (int v = 0; v < vectors; v++)
#if HAS_DOT
            sums[r][v] = ivec_dot(sums[r][v], x, weights[v]);
#else
            sums[r][v] = part == ALL_BYTES ? ivec_dot_bytes(sums[r][v], x, weights[v])
                                           : ivec_dot_pairs(sums[r][v], x, weights[v]);
#endif
    }
}

ALWAYS_INLINE void add_products(const int rows, const int vectors, const struct strip *strip, const uint8_t *const *a,
                                uintptr_t prefetch, ivec sums[][VECTORS])
{
    const int32_t *table = strip->table;
    const int8_t *b = strip->b;
    const int64_t panel_bytes = strip->panel_bytes;
    const uintptr_t prefetch_step = strip->prefetch_step;
    if (HAS_DOT || !strip->may_overflow) {
        const int64_t depth = strip->depth;
        int64_t k = 0;
        for (; table && k < depth; k += GROUP, b += GROUP_BYTES, prefetch += prefetch_step) {
            __builtin_prefetch((const void *)prefetch, 0, 2);
            tile_step(rows, vectors, ALL_BYTES, sums, a, table[k], b, panel_bytes);
        }
        for (; k < depth; k += GROUP, b += GROUP_BYTES, prefetch += prefetch_step) {
            __builtin_prefetch((const void *)prefetch, 0, 2);
            tile_step(rows, vectors, ALL_BYTES, sums, a, k, b, panel_bytes);
        }
        return;
    }
    if (strip->widened_rows) {
        const int64_t half = strip->widened_half, depth = strip->depth;
        const uint8_t *wide[ROWS];
        UNROLL
        for (int r = 0; r < rows; r++)
            wide[r] = strip->widened_rows + 2 * r * half;
        for (int64_t k = 0; k < depth; k += GROUP, b += GROUP_BYTES, prefetch += prefetch_step) {
            __builtin_prefetch((const void *)prefetch, 0, 2);
            tile_step(rows, vectors, WIDENED_EVEN_BYTES, sums, wide, k, b, panel_bytes);
            tile_step(rows, vectors, WIDENED_ODD_BYTES, sums, wide, half + k, b, panel_bytes);
        }
        return;
    }
    /* Few groups are safe in several panels at once. */
    if (vectors > GROUP_VECTORS) {
        for (int64_t k = 0; k < strip->depth; k += GROUP, prefetch += prefetch_step) {
            __builtin_prefetch((const void *)prefetch, 0, 2);
            tile_step(rows, vectors, EVEN_BYTES, sums, a, table ? table[k] : k, b + k * PANEL, panel_bytes);
        }
        for (int64_t k = 0; k < strip->depth; k += GROUP)
            tile_step(rows, vectors, ODD_BYTES, sums, a, table ? table[k] : k, b + k * PANEL, panel_bytes);
        return;
    }
    const uint32_t *k = strip->notes->order, *risky = k + strip->notes->safe_groups;
    const uint32_t *end = k + ceil_div(strip->depth, GROUP);
    for (; table && k < risky; k++, prefetch += prefetch_step) {
        __builtin_prefetch((const void *)prefetch, 0, 2);
        tile_step(rows, vectors, ALL_BYTES, sums, a, table[*k], b + (size_t)*k * PANEL, panel_bytes);
    }
    for (; k < risky; k++, prefetch += prefetch_step) {
        __builtin_prefetch((const void *)prefetch, 0, 2);
        tile_step(rows, vectors, ALL_BYTES, sums, a, *k, b + (size_t)*k * PANEL, panel_bytes);
    }
    for (k = risky; k < end; k++, prefetch += prefetch_step) {
        __builtin_prefetch((const void *)prefetch, 0, 2);
        tile_step(rows, vectors, EVEN_BYTES, sums, a, table ? table[*k] : (int64_t)*k, b + (size_t)*k * PANEL, 0);
    }
    for (k = risky; k < end; k++)
        tile_step(rows, vectors, ODD_BYTES, sums, a, table ? table[*k] : (int64_t)*k, b + (size_t)*k * PANEL, 0);
}

#endif

#ifndef HAS_TILES
ALWAYS_INLINE void sum_tile(const int rows, const int vectors, const struct strip *strip, const struct tile *tile,
                            ivec *to)
{
    ivec sums[ROWS][VECTORS];
    const uint8_t *a[ROWS];
    UNROLL
    for (int r = 0; r < rows; r++)
        a[r] = (const uint8_t *)tile->a + tile->row_offsets[r];
    FOR_EACH_SUM
    sums[r][v] = strip->starts[v];
    add_products(rows, vectors, strip, a, tile->prefetch, sums);
    FOR_EACH_SUM
    to[r * SUMS_PITCH(vectors) + v] = sums[r][v];
}
#endif

typedef void sum_function(const struct strip *strip, const struct tile *tile, int rows, ivec *to);

static void start_strip(const struct tile_setup *setup, const struct tile *tile, uint32_t input_zero,
                        struct strip *strip)
{
    const struct gemm *gemm = setup->gemm;
    strip->epilogue.columns = min_i64(VECTORS * LANES, gemm->columns - tile->column);
    strip->epilogue.to_stride = setup->c_row_stride;
    strip->epilogue.residual_stride = setup->residual_row_stride;
    strip->epilogue.has_residual = tile->residual;
    PER_ISA(prepare_strip)
    (&strip->epilogue, gemm->requantization, gemm->operands, &gemm->activation, tile->bias,
     gemm->first_column + tile->column);
    strip->b = tile->b;
    strip->table = setup->depth_offsets;
    strip->depth = setup->depth;
    strip->panel_bytes = setup->panel_bytes;
    strip->prefetch_step = (uintptr_t)setup->prefetch_step;
    const int64_t first_lane = tile->column & (PANEL - 1);
    strip->notes = address_of(strip->b - first_lane * GROUP, ceil_div(setup->depth, GROUP), GROUP_BYTES);
    strip->has_risky_weights = false;
    /* Where most groups are safe, their list is the quicker way. */
    const bool is_mostly_risky = !HAS_DOT && 3 * strip->notes->safe_groups * (int64_t)GROUP < 2 * setup->depth;
    strip->widened_half = is_mostly_risky ? setup->widened_half : 0;
    for (int64_t v = 0, lane = first_lane; v < strip->epilogue.vectors; v++, lane += LANES) {
        const struct panel_notes *notes = address_of(strip->notes, lane / PANEL, strip->panel_bytes);
        strip->has_risky_weights |= !HAS_DOT && notes->safe_groups * (int64_t)GROUP < setup->depth;
        strip->starts[v] = (ivec)((uvec)ivec_load(notes->column_sums + lane % PANEL) * (DOT_OFFSET - input_zero));
    }
}

static void subtract_weight_zeros(const struct tile_setup *setup, const struct tile *tile, int rows,
                                  const struct strip_epilogue *epilogue, uint32_t input_zero, ivec *sums)
{
    for (int r = 0; r < rows; r++, sums += SUMS_PITCH(epilogue->vectors)) {
        const uint32_t total = sum_row(setup, (const uint8_t *)tile->a + tile->row_offsets[r], input_zero);
        for (int v = 0; v < epilogue->vectors; v++)
            sums[v] = (ivec)((uvec)sums[v] - (uvec)epilogue->weight_zeros[v] * total);
    }
}

static void run_tiles(sum_function *sum, int rows, const struct tile_setup *setup, struct tile tile,
                      const struct tile_run *run)
{
    const struct gemm *gemm = setup->gemm;
    const uint32_t input_zero = (uint32_t)quant_params_from(&gemm->requantization->input, gemm->operands).zero;
    struct strip strip;
    start_strip(setup, &tile, input_zero, &strip);
    const struct strip_epilogue *epilogue = &strip.epilogue;
    const uint8_t *addend = gemm->residual_is_late ? (const uint8_t *)gemm->residual + tile.column : NULL;
    const bool wide_results = output_bytes(gemm->requantization) > 1;
    ivec sums[(ROWS + 2) * VECTORS];
    for (int64_t left = run->count;; tile_advance(&tile, run)) {
        strip.may_overflow = false;
        strip.widened_rows = strip.widened_half ? address_of(gemm->scratch, 2 * tile.row, strip.widened_half) : NULL;
        for (int r = 0; !HAS_DOT && strip.has_risky_weights && r < rows; r++)
            strip.may_overflow |= setup->row_marks[(tile.row + r) >> setup->mark_shift];
        for (int r = 0; addend && r < rows; r++)
            __builtin_prefetch(addend + (tile.row + r) * gemm->residual_map.pixel_stride, 0, 2);
        for (int r = 0; wide_results && r < rows; r++)
            for (int v = 0; v < epilogue->vectors; v += PANEL / LANES) {
                __builtin_prefetch((float *)tile.c + r * setup->c_row_stride + v * LANES, 1);
                if (tile.residual)
                    __builtin_prefetch(tile.residual + r * setup->residual_row_stride + v * LANES);
            }
        sum(&strip, &tile, rows, sums);
        if (epilogue->has_weight_zeros)
            subtract_weight_zeros(setup, &tile, rows, epilogue, input_zero, sums);
        epilogue->finish(epilogue, sums, rows, tile.c, tile.residual);
        if (--left == 0)
            return;
    }
}

#ifdef HAS_TILES

static void run_on_tiles(const struct tile_setup *setup, const struct tile *first, const struct tile_run *run)
{
    amx_begin((int)run->rows, round_up(setup->depth, GROUP));
    run_tiles(sum_on_tiles, (int)run->rows, setup, *first, run);
    tiles_release();
}

static const struct tile_functions tiles[ROWS * VECTORS] = EVERY_AMX_TILE(run_on_tiles);
#define MULTIPLIES TILE_MULTIPLIES

#else

#define DEFINE_TILE(rows, vectors)                                                                                     \
    static void sum_##rows##_##vectors(const struct strip *strip, const struct tile *tile, int height, ivec *to)       \
    {                                                                                                                  \
        (void)height;                                                                                                  \
        sum_tile(rows, vectors, strip, tile, to);                                                                      \
    }                                                                                                                  \
    static void tile_##rows##_##vectors(const struct tile_setup *setup, const struct tile *first,                      \
                                        const struct tile_run *run)                                                    \
    {                                                                                                                  \
        run_tiles(sum_##rows##_##vectors, rows, setup, *first, run);                                                   \
    }

/* clang-format off */
#define LIST_TILE(rows, vectors) [((rows) - 1) * VECTORS + (vectors) - 1] = {tile_##rows##_##vectors, tile_##rows##_##vectors},
#define FOR_EACH_HEIGHT(X, vectors) X(1, vectors) X(2, vectors) X(3, vectors) X(4, vectors) X(5, vectors) X(6, vectors)
#if VECTORS == 2
#define FOR_EACH_TILE(X) FOR_EACH_HEIGHT(X, 1) FOR_EACH_HEIGHT(X, 2)
#else
#define FOR_EACH_TILE(X) FOR_EACH_HEIGHT(X, 1) FOR_EACH_HEIGHT(X, 2) FOR_EACH_HEIGHT(X, 3) FOR_EACH_HEIGHT(X, 4)
#endif

FOR_EACH_TILE(DEFINE_TILE)

static const struct tile_functions tiles[ROWS * VECTORS] = {FOR_EACH_TILE(LIST_TILE)};
/* clang-format on */
#define MULTIPLIES (HAS_DOT ? MULTIPLY_ADDS : INTEGER_MULTIPLY_ADDS)

#endif

const struct microkernel PER_EXTENSION(int8_microkernel) = {
    GEMM_INT8,
    BUILD_FEATURES,
    .input_bytes = 1,
    .weight_bits = 8,
    .lanes = LANES,
    .tile_rows = ROWS,
    .tile_columns = VECTORS * LANES,
    .depth_step = GROUP,
    .pack = pack,
    .notes_bytes = notes_bytes,
    .annotate = annotate,
    .tiles = tiles,
    .is_one_pass = true,
#if !HAS_DOT
    .inspect = inspect,
#endif
    .final_operations = 6,
    .multiply_adds = MULTIPLIES,
};
