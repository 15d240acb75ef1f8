/* A micro-kernel computes one tile of a GEMM in registers, for one pair of element types on one kind of processor. Its
 * descriptor says all that the drivers need to know of it.
 *
 * Weights are packed in panels of PANEL columns, as [k / depth_step][column][k % depth_step] with zeros past the ends.
 * A micro-kernel may keep notes of its own after each panel. */
#ifndef PLUGIN_CPU_KERNELS_GEMM_MICROKERNEL_H
#define PLUGIN_CPU_KERNELS_GEMM_MICROKERNEL_H

#include "base/memory.h"
#include "plugin_cpu/kernels/kernel.h"

enum { PANEL = 16, MOST_TILE_ROWS = 16, MOST_TILE_VECTORS = 8, ROW_MARKS = 256, WIDENED_ROWS_BYTES = 128 << 10 };

/* All but GEMM_INT8 take floats as their left operand, and sum in float32. Only GEMM_ROUNDED needs a feature. */
enum gemm_type {
    GEMM_FLOAT32,
    GEMM_FLOAT16,
    GEMM_BFLOAT16,
    GEMM_INT8, /* unsigned bytes times signed ones, summed exactly */
    GEMM_BLOCKS2,
    GEMM_BLOCKS4,
    GEMM_BLOCKS8, /* weights of so many bits, with a scale and a zero point for each block */
    GEMM_BLOCKS4_INT8,
    GEMM_BLOCKS8_INT8, /* the same, where the model allows the floats to be quantised to bytes */
    GEMM_ROUNDED,      /* both factors in bfloat16 */
};

/* So many floats of a row share a scale, and take the room of so many when they are quantised. */
enum { QUANTIZED_RUN = 32, QUANTIZED_RUN_FLOATS = 10 };

struct gemm;

/* What stays the same from tile to tile. Strides and offsets count elements. */
struct tile_setup {
    const struct gemm *gemm;
    int64_t depth;
    const int32_t *depth_offsets;
    int64_t panel_bytes;
    int64_t c_row_stride, residual_row_stride;
    int64_t c_offsets[MOST_TILE_VECTORS], residual_offsets[MOST_TILE_VECTORS];
    bool has_low, has_high;
    float low, high;
    int64_t prefetch_step; /* bytes for each 4 steps of the depth */
    /* What a micro-kernel's `inspect` found, for row >> mark_shift. */
    int mark_shift;
    bool row_marks[ROW_MARKS];
    int64_t widened_half; /* of a row that it left in the GEMM's scratch, in bytes; or 0 */
};

struct tile {
    const void *a;
    const int64_t *row_offsets;
    const void *b;
    const float *bias, *residual;
    void *c;
    int last_lanes;      /* of the last vector */
    int64_t row, column; /* in the GEMM */
    uintptr_t prefetch;
};

/* Tiles of one size, down the rows or across the columns. With a small depth a call for each would show. */
struct tile_run {
    int64_t count;
    int64_t a_bytes, row_offsets, b_bytes, rows, columns, residual_floats, c_bytes,
        prefetch_bytes; /* from one to the next */
};

static inline __attribute__((always_inline)) void tile_advance(struct tile *tile, const struct tile_run *run)
{
    tile->a = (const char *)tile->a + run->a_bytes;
    tile->row_offsets += run->row_offsets;
    tile->b = (const char *)tile->b + run->b_bytes;
    tile->bias = tile->bias ? tile->bias + run->columns : NULL;
    tile->residual = tile->residual ? tile->residual + run->residual_floats : NULL;
    tile->c = (char *)tile->c + run->c_bytes;
    tile->row += run->rows;
    tile->column += run->columns;
    tile->prefetch += (uintptr_t)run->prefetch_bytes;
}

typedef void tile_function(const struct tile_setup *setup, const struct tile *first, const struct tile_run *run);

/* Defines a tile_function from a statement on `setup` and `tile`. */
#define DEFINE_TILE_FUNCTION(name, statement)                                                                          \
    static void name(const struct tile_setup *setup, const struct tile *first, const struct tile_run *run)             \
    {                                                                                                                  \
        struct tile current = *first, *const tile = &current;                                                          \
        for (int64_t left = run->count;; tile_advance(tile, run)) {                                                    \
            statement;                                                                                                 \
            if (--left == 0)                                                                                           \
                return;                                                                                                \
        }                                                                                                              \
    }

struct tile_functions {
    tile_function *plain, *with_depth_offsets;
};

/* Where a matrix to pack lies, in elements of its own type. With several taps, k = channel * taps + tap is packed at
 * tap * round_up(channels, depth_step) + channel. */
struct pack_source {
    const void *data;
    int64_t depth, columns;
    int64_t depth_stride, column_stride;
    int64_t taps;
    restride_type type; /* where a micro-kernel takes several */
};

struct microkernel {
    enum gemm_type type;
    cpu_features features;
    int input_bytes, weight_bits;
    int lanes, tile_rows, tile_columns, depth_step;

    /* `panels` is where the matrix's first element goes. The other two are NULL without notes. */
    void (*pack)(const struct pack_source *source, void *panels, int64_t panel_bytes);
    int64_t (*notes_bytes)(int64_t depth);
    void (*annotate)(void *panel, int64_t depth);

    /* As [rows - 1][vectors - 1]. Unless they take the whole depth and run only downwards, they take a piece of it.
     * Floats that they give are at most clamped. */
    const struct tile_functions *tiles;
    bool is_one_pass;

    /* If not NULL, it looks at the rows once, before any tile runs. */
    void (*inspect)(struct tile_setup *setup);

    /* If not NULL, the tiles are float32's, and read panels of [first, first + depth) that this makes in the cache. */
    void (*widen)(const struct gemm *gemm, const struct tile *tile, int64_t columns, int64_t first, int64_t depth,
                  float *panels);

    /* A single row has registers to spare, and only several panels at once keep the memory busy. These read the packed
     * weights themselves: `row_columns` of them, or one vector. Either may be absent. */
    struct tile_functions wide_row, vector_row;
    int row_columns;

    /* If not NULL, those two take the whole depth, of a row that this has prepared in at most 2 * depth + 32 floats. It
     * returns false for a row that they would not get right. */
    bool (*prepare_row)(const struct gemm *gemm, const float *row, float *prepared);

    /* If not NULL, the tiles read rows that the driver has put through this, in quantized_row_floats. */
    void (*quantize_row)(const float *row, int64_t depth, float *to);

    /* If not NULL, the tiles read rows of bfloat16, which this makes. `offsets` may be NULL. Zeros fill the last step.
     */
    void (*round_row)(const float *row, const int32_t *offsets, int64_t depth, uint16_t *to);

    /* Vector operations for each vector of sums, after its multiply-adds. */
    double final_operations;
    enum count multiply_adds; /* what those count as; a dot product of bytes takes as long as one of floats */
};

/* Every float32 micro-kernel has this many, which Winograd's and the other float32 drivers count on. */
enum { TILE_ROWS = 6 };

/* The best one that `isa` allows, which must have one. */
const struct microkernel *microkernel_for(enum isa isa, enum gemm_type type);

/* The type for a MatMul, a Conv or one of their quantised kin. Float weights that fit 16 bits stay narrow if so
 * few rows meet them that reading them is the limit, or the user has lowered the node. 0 rows keep them wide. */
enum gemm_type gemm_type_of(const restride_node *node, int64_t rows);

/* Whether the node may take GEMM_ROUNDED here. */
bool may_round(enum isa isa, const restride_node *node);

/* Of the weights alone, in `depth` rows of one panel. */
static inline int64_t panel_weight_bytes(const struct microkernel *kernel, int64_t depth)
{
    return ((depth + kernel->depth_step - 1) & -kernel->depth_step) * kernel->weight_bits * (PANEL / 8);
}

static inline int64_t packed_bytes(const struct microkernel *kernel, int64_t depth, int64_t columns)
{
    return (panel_weight_bytes(kernel, depth) + (kernel->notes_bytes ? kernel->notes_bytes(depth) : 0)) *
           ceil_div(columns, PANEL);
}

static inline int64_t packed_floats(int64_t depth, int64_t columns)
{
    return depth * round_up(columns, PANEL);
}

static inline int64_t quantized_row_floats(int64_t depth)
{
    return depth / QUANTIZED_RUN * QUANTIZED_RUN_FLOATS;
}

/* Of a GEMM over the taps of a window, each of which starts a step of the depth. */
static inline int64_t packed_depth(const struct microkernel *kernel, int64_t channels, int64_t taps)
{
    return taps == 1 ? channels : taps * round_up(channels, kernel->depth_step);
}

/* Each _simd.c file defines its descriptors for each build of the vector layer. */

#if defined(SIMD_AMX)
#define BUILD_FEATURES (CPU_AVX2 | CPU_AVX512 | CPU_AVX512_VNNI | CPU_AVX512_BF16 | CPU_AMX)
#elif defined(SIMD_AVX512_BF16)
#define BUILD_FEATURES (CPU_AVX2 | CPU_AVX512 | CPU_AVX512_BF16)
#elif defined(SIMD_NEON_BF16)
#define BUILD_FEATURES (CPU_NEON | CPU_NEON_BF16)
#elif defined(SIMD_PORTABLE16_AMX)
#define BUILD_FEATURES (CPU_16_LANES | CPU_EMULATED_VNNI | CPU_EMULATED_AMX)
#elif defined(SIMD_PORTABLE16_BF16)
#define BUILD_FEATURES (CPU_16_LANES | CPU_EMULATED_BF16)
#elif defined(SIMD_AVX512_VNNI)
#define BUILD_FEATURES (CPU_AVX2 | CPU_AVX512 | CPU_AVX512_VNNI)
#elif defined(SIMD_AVX_VNNI)
#define BUILD_FEATURES (CPU_AVX2 | CPU_AVX_VNNI)
#elif defined(SIMD_AVX2_EMULATED_VNNI)
#define BUILD_FEATURES (CPU_AVX2 | CPU_EMULATED_VNNI)
#elif defined(SIMD_PORTABLE16_VNNI)
#define BUILD_FEATURES (CPU_16_LANES | CPU_EMULATED_VNNI)
#elif defined(SIMD_NEON_I8MM)
#define BUILD_FEATURES (CPU_NEON | CPU_NEON_DOT | CPU_NEON_I8MM)
#elif defined(SIMD_NEON_DOT)
#define BUILD_FEATURES (CPU_NEON | CPU_NEON_DOT)
#elif defined(SIMD_AVX512)
#define BUILD_FEATURES (CPU_AVX2 | CPU_AVX512)
#elif defined(SIMD_AVX2)
#define BUILD_FEATURES CPU_AVX2
#elif defined(SIMD_NEON)
#define BUILD_FEATURES CPU_NEON
#elif defined(SIMD_PORTABLE16)
#define BUILD_FEATURES CPU_16_LANES
#else
#define BUILD_FEATURES 0
#endif

struct float_microkernels {
    struct microkernel float32, float16, bfloat16;
    bool (*flush_subnormals)(float *data, int64_t count); /* returns whether all are finite */
    /* Of whole rows of a panel. A NaN counts as infinite. */
    float (*largest_magnitude)(enum gemm_type type, const void *data, int64_t count);
    /* In any layout but planar. */
    void (*add_mapped)(float *data, const struct channel_map *map, const float *addend,
                       const struct channel_map *addend_map, int64_t pixels, int64_t channels);
};

struct block_microkernels {
    struct microkernel bits2, bits4, bits8;
};

struct int8_block_microkernels {
    struct microkernel bits4, bits8;
};

DECLARE_PER_ISA(float_microkernels);

#endif
