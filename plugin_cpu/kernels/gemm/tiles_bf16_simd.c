/* The micro-kernel whose two factors are bfloat16, for each unit that multiplies those. All of them take subnormal
 * numbers for zero. They sum in different orders, and Arm's rounds its sums to odd. */
#include "plugin_cpu/kernels/gemm/tile.h"

#include "ir/tensor/element.h"
#include "plugin_cpu/simd/dot.h"

#ifdef SIMD_NEON_BF16
#define GROUP 4
#else
#define GROUP 2
#endif

static void pack(const struct pack_source *source, void *panels, int64_t panel_bytes)
{
    const int64_t taps = source->taps, channels = source->depth / taps, padded = round_up(channels, GROUP);
    for (int64_t first = 0; first < source->columns; first += PANEL) {
        uint16_t *panel = address_of(panels, first / PANEL, panel_bytes);
        const int64_t columns = min_i64(PANEL, source->columns - first);
        if (columns < PANEL || padded > channels)
            memset(panel, 0, (size_t)(taps * padded * PANEL) * sizeof *panel);
        for (int64_t channel = 0; channel < channels; channel++)
            for (int64_t tap = 0; tap < taps; tap++) {
                const int64_t k = tap * padded + channel;
                const float *from = (const float *)source->data + (channel * taps + tap) * source->depth_stride +
                                    first * source->column_stride;
                uint16_t *to = panel + k / GROUP * GROUP * PANEL + k % GROUP;
                for (int64_t column = 0; column < columns; column++)
                    to[GROUP * column] = float_to_bfloat16(from[column * source->column_stride]);
            }
    }
}

ALWAYS_INLINE void store_rounded(uint16_t *to, vec v)
{
#if defined(SIMD_AVX512)
    __m256i rounded;
    __asm__("vcvtneps2bf16 %1, %0" : "=v"(rounded) : "v"(v));
    _mm256_storeu_si256((__m256i *)to, rounded);
#elif defined(SIMD_NEON_BF16)
    vst1_bf16((bfloat16_t *)to, vcvt_bf16_f32(v));
#else
    vec_store_bfloat16(to, v);
#endif
}

ALWAYS_INLINE vec load_through(const float *row, const int32_t *offsets)
{
    ivec lanes;
    memcpy(&lanes, offsets, sizeof lanes);
    return vec_any(lanes != ivec_iota() + offsets[0]) ? vec_gather(row, lanes) : vec_load(row + offsets[0]);
}

static void round_row(const float *row, const int32_t *offsets, int64_t depth, uint16_t *to)
{
    int64_t k = 0;
    for (; k + LANES <= depth; k += LANES)
        store_rounded(to + k, offsets ? load_through(row, offsets + k) : vec_load(row + k));
    for (; k < round_up(depth, GROUP); k++)
        to[k] = k < depth ? float_to_bfloat16(row[offsets ? offsets[k] : k]) : 0;
}

#ifdef HAS_TILES
#include "plugin_cpu/kernels/gemm/amx.h"

ALWAYS_INLINE void finish_row(const int vectors, const struct tile_setup *setup, const struct tile *row,
                              const ivec *products)
{
    vec sums[1][ROW_VECTORS];
    start_tile(1, vectors, row, sums);
    UNROLL
    for (int v = 0; v < vectors; v++)
        sums[0][v] += (vec)products[v];
    finish_tile(1, vectors, setup, row, sums);
}

static void run_on_tiles(const struct tile_setup *setup, const struct tile *first, const struct tile_run *run)
{
    const int rows = (int)run->rows;
    const int panels = (int)min_i64(AMX_PANELS, ceil_div(setup->gemm->columns - first->column, PANEL));
    const int64_t depth = round_up(setup->depth, GROUP) * (int64_t)sizeof(uint16_t);
    const struct tile_run one_row = {.residual_floats = setup->residual_row_stride,
                                     .c_bytes = setup->c_row_stride * (int64_t)sizeof(float)};
    ivec products[TILE_HEIGHT * AMX_PANELS];
    struct tile tile = *first;
    amx_begin(rows, depth);
    for (int64_t left = run->count;; tile_advance(&tile, run)) {
        amx_multiply(
            sizeof(uint16_t),
            &(struct amx_product){rows, panels, depth, tile.a, tile.row_offsets, NULL, tile.b, setup->panel_bytes},
            products, AMX_PANELS);
        struct tile row = tile;
        for (int r = 0; r < rows; r++) {
            if (r)
                tile_advance(&row, &one_row);
            if (panels == AMX_PANELS)
                finish_row(AMX_PANELS, setup, &row, products + r * AMX_PANELS);
            else if (panels == 3)
                finish_row(3, setup, &row, products + r * AMX_PANELS);
            else if (panels == 2)
                finish_row(2, setup, &row, products + r * AMX_PANELS);
            else
                finish_row(1, setup, &row, products + r * AMX_PANELS);
        }
        if (--left == 0)
            break;
    }
    tiles_release();
}

static const struct tile_functions tiles[TILE_HEIGHT * AMX_PANELS] = EVERY_AMX_TILE(run_on_tiles);
#define UNIT .tile_rows = TILE_HEIGHT, .is_one_pass = true, .multiply_adds = TILE_MULTIPLIES

#else
#ifdef SIMD_NEON_BF16

/* One instruction multiplies two rows by two columns. */
ALWAYS_INLINE void add_products(const int rows, const int vectors, const struct tile_setup *setup,
                                const struct tile *tile, const uint16_t *const *a, vec sums[][ROW_VECTORS])
{
    float32x4_t squares[TILE_ROWS / 2][2 * TILE_VECTORS] = {0};
    const uint16_t *b = tile->b;
    uintptr_t prefetch = tile->prefetch;
    for (int64_t k = 0; k < setup->depth; k += GROUP, prefetch += (uintptr_t)setup->prefetch_step) {
        __builtin_prefetch((const void *)prefetch, 0, 2);
        bfloat16x8_t pairs[TILE_ROWS / 2];
        UNROLL
        for (int r = 0; r < rows; r += 2)
            pairs[r / 2] =
                vreinterpretq_bf16_u16(vcombine_u16(vld1_u16(a[r] + k), vld1_u16(a[r + 1 < rows ? r + 1 : r] + k)));
        UNROLL
        for (int i = 0; i < 2 * vectors; i++) {
            const bfloat16x8_t weights = vreinterpretq_bf16_u16(vld1q_u16(b + k * PANEL + i * 2 * GROUP));
            UNROLL
            for (int r = 0; r < rows; r += 2)
                squares[r / 2][i] = vbfmmlaq_f32(squares[r / 2][i], pairs[r / 2], weights);
        }
    }
    FOR_EACH_SUM
    {
        const int64x2_t left = (int64x2_t)squares[r / 2][2 * v], right = (int64x2_t)squares[r / 2][2 * v + 1];
        sums[r][v] += (vec)(r % 2 ? vzip2q_s64(left, right) : vzip1q_s64(left, right));
    }
}

#else

/* VDPBF16PS. Its stand-in for the tests adds the upper product first too, but keeps subnormal numbers. */
ALWAYS_INLINE vec add_pairs(vec sum, ivec a, ivec b)
{
#ifdef SIMD_AVX512_BF16
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
#else
    sum += (vec)((uvec)a >> 16 << 16) * (vec)((uvec)b >> 16 << 16);
    return sum + (vec)((uvec)a << 16) * (vec)((uvec)b << 16);
#endif
}

ALWAYS_INLINE void add_products(const int rows, const int vectors, const struct tile_setup *setup,
                                const struct tile *tile, const uint16_t *const *a, vec sums[][ROW_VECTORS])
{
    const char *b = tile->b;
    const int64_t depth = setup->depth, panel_bytes = setup->panel_bytes;
    const uintptr_t prefetch_step = (uintptr_t)setup->prefetch_step / 2;
    uintptr_t prefetch = tile->prefetch;
    for (int64_t k = 0; k < depth; k += GROUP, b += sizeof(ivec), prefetch += prefetch_step) {
        /* The panels take turns. */
        __builtin_prefetch((const void *)(prefetch + (uintptr_t)(k / GROUP % TILE_VECTORS * panel_bytes)), 0, 2);
        ivec weights[TILE_VECTORS];
        UNROLL
        for (int v = 0; v < vectors; v++)
            weights[v] = ivec_load(b + v * panel_bytes);
        UNROLL
        for (int r = 0; r < rows; r++) {
            int32_t pair;
            memcpy(&pair, a[r] + k, sizeof pair);
            const ivec x = ivec_splat(pair);
            UNROLL
            for (int v = 0; v < vectors; v++)
                sums[r][v] = add_pairs(sums[r][v], x, weights[v]);
        }
    }
}

#endif

ALWAYS_INLINE void run_rounded_tile(const int rows, const int vectors, const struct tile_setup *setup,
                                    const struct tile *tile)
{
    vec sums[TILE_ROWS][ROW_VECTORS];
    const uint16_t *a[TILE_ROWS];
    UNROLL
    for (int r = 0; r < rows; r++)
        a[r] = (const uint16_t *)tile->a + tile->row_offsets[r];
    start_tile(rows, vectors, tile, sums);
    add_products(rows, vectors, setup, tile, a, sums);
    finish_tile(rows, vectors, setup, tile, sums);
}

/* clang-format off */
#define DEFINE_TILE(rows, vectors) DEFINE_TILE_FUNCTION(tile_##rows##_##vectors, run_rounded_tile(rows, vectors, setup, tile))
#define LIST_TILE(rows, vectors) [((rows) - 1) * TILE_VECTORS + (vectors) - 1] = {tile_##rows##_##vectors},
#define FOR_EACH_HEIGHT(X, vectors) X(1, vectors) X(2, vectors) X(3, vectors) X(4, vectors) X(5, vectors) X(6, vectors)
#define FOR_EACH_TILE(X) FOR_EACH_HEIGHT(X, 1) FOR_EACH_HEIGHT(X, 2) FOR_EACH_HEIGHT(X, 3) FOR_EACH_HEIGHT(X, 4)

FOR_EACH_TILE(DEFINE_TILE)

static const struct tile_functions tiles[TILE_ROWS * TILE_VECTORS] = {FOR_EACH_TILE(LIST_TILE)};
/* clang-format on */
#define UNIT .tile_rows = TILE_ROWS, .multiply_adds = BFLOAT16_MULTIPLY_ADDS

#endif

const struct microkernel PER_EXTENSION(rounded_microkernel) = {
    GEMM_ROUNDED,           BUILD_FEATURES,        .input_bytes = sizeof(float),
    .weight_bits = 16,      .lanes = LANES,        .tile_columns = TILE_COLUMNS,
    .depth_step = GROUP,    .pack = pack,          .tiles = tiles,
    .round_row = round_row, .final_operations = 5, UNIT,
};
