#include "plugin_cpu/kernels/copy/tiles.h"

#include "base/memory.h"
#include "base/sizes.h"
#include "plugin_cpu/simd/transpose.h"

enum { VECTOR_BYTES = sizeof(vec), LONG_RUN_BYTES = 2048, STAGE_BYTES = 4096, PREFETCH_BYTES = 1024 };

typedef char unaligned_bytes __attribute__((vector_size(VECTOR_BYTES), aligned(1)));

/* Runs of `piece` bytes or more, in pieces of which the last may overlap the one before. */
ALWAYS_INLINE void copy_runs_by(int64_t piece, const struct copy_tile *tile, int64_t bytes)
{
    const struct copy_tile t = *tile;
    for (int64_t row = 0; row < t.rows; row++) {
        const char *from = t.from + row * t.from_row_stride;
        char *to = t.to + row * t.to_row_stride;
        for (int64_t i = 0; i < bytes - piece; i += piece) {
            if (piece == VECTOR_BYTES)
                *(unaligned_bytes *)(to + i) = *(const unaligned_bytes *)(from + i);
            else
                memcpy(to + i, from + i, (size_t)piece);
        }
        if (piece == VECTOR_BYTES)
            *(unaligned_bytes *)(to + bytes - piece) = *(const unaligned_bytes *)(from + bytes - piece);
        else
            memcpy(to + bytes - piece, from + bytes - piece, (size_t)piece);
    }
}

static void copy_runs(const struct copy_tile *tile)
{
    const int64_t bytes = tile->width * tile->element_bytes;
    if (bytes >= LONG_RUN_BYTES) {
        for (int64_t row = 0; row < tile->rows; row++)
            memcpy(tile->to + row * tile->to_row_stride, tile->from + row * tile->from_row_stride, (size_t)bytes);
    } else if (bytes >= VECTOR_BYTES) {
        copy_runs_by(VECTOR_BYTES, tile, bytes);
    } else if (bytes >= 16) {
        copy_runs_by(16, tile, bytes);
    } else if (bytes >= 4) {
        copy_runs_by(4, tile, bytes);
    } else {
        copy_runs_by(1, tile, bytes);
    }
}

/* Only whole cache lines are streamed, since a part of one costs the memory a read and a write. */
static void stream_run(const char *from, char *to, int64_t bytes)
{
    const int64_t head = min_i64(bytes, (int64_t)(-(uintptr_t)to % CACHE_LINE_BYTES));
    int64_t done = head;
    __builtin_prefetch(to, 1);
    __builtin_prefetch(to + bytes - 1, 1);
    for (; done + CACHE_LINE_BYTES <= bytes; done += CACHE_LINE_BYTES) {
        __builtin_prefetch(from + done + PREFETCH_BYTES);
        UNROLL
        for (int i = 0; i < CACHE_LINE_BYTES; i += VECTOR_BYTES)
            vec_stream((float *)(to + done + i), (vec)(*(const unaligned_bytes *)(from + done + i)));
    }
    memcpy(to, from, (size_t)head);
    memcpy(to + done, from + done, (size_t)(bytes - done));
}

/* Short runs that follow each other in the destination are joined first. */
static void stream_joined_runs(const struct copy_tile *tile, int64_t bytes)
{
    _Alignas(CACHE_LINE_BYTES) char stage[STAGE_BYTES];
    struct copy_tile part = *tile;
    part.to = stage;
    for (int64_t row = 0; row < tile->rows; row += part.rows) {
        part.from = tile->from + row * tile->from_row_stride;
        part.rows = min_i64(STAGE_BYTES / bytes, tile->rows - row);
        copy_runs(&part);
        stream_run(stage, tile->to + row * bytes, part.rows * bytes);
    }
}

static void copy_streaming(const struct copy_tile *tile)
{
    const int64_t bytes = tile->width * tile->element_bytes;
    if (bytes >= LONG_RUN_BYTES) {
        for (int64_t row = 0; row < tile->rows; row++)
            stream_run(tile->from + row * tile->from_row_stride, tile->to + row * tile->to_row_stride, bytes);
    } else if (tile->to_row_stride == bytes) {
        stream_joined_runs(tile, bytes);
    } else {
        copy_runs(tile);
    }
}

static void end_streaming(void)
{
    vec_stream_fence();
}

/* In floats. The source's rows are the destination's columns. */
struct transposition {
    const float *from;
    float *to;
    int64_t from_stride, to_stride;
    int64_t rows, width;
};

/* A square that the tile's edge cuts. Where the short side is dense, as with three channels, whole vectors spill into
 * the tile's own next elements, which are stored afterwards. */
static void transpose_edge(const struct transposition *t, int64_t row, int64_t column)
{
    const int64_t rows = min_i64(LANES, t->rows - row), width = min_i64(LANES, t->width - column);
    const bool loads_spill = t->from_stride == t->rows && (t->width - column - width) * t->rows >= LANES;
    const bool stores_spill = t->to_stride == t->width && (t->rows - row - rows) * t->width >= LANES;
    const float *from = t->from + column * t->from_stride + row;
    float *to = t->to + row * t->to_stride + column;
    vec square[LANES];
    UNROLL
    for (int i = 0; i < LANES; i++)
        square[i] = i < width ? vec_load_up_to(from + i * t->from_stride, loads_spill ? LANES : rows) : vec_zero();
    vec_transpose(square);
    UNROLL
    for (int i = 0; i < LANES; i++)
        if (i < rows)
            vec_store_up_to(to + i * t->to_stride, square[i], stores_spill ? LANES : width);
}

ALWAYS_INLINE void transpose_square(const struct transposition *t, int64_t row, int64_t column)
{
    vec square[LANES];
    vec_load_transposed(square, t->from + column * t->from_stride + row, t->from_stride);
    float *to = t->to + row * t->to_stride + column;
    UNROLL
    for (int i = 0; i < LANES; i++)
        vec_store(to + i * t->to_stride, square[i]);
}

static void copy_transposed(const struct copy_tile *tile)
{
    const struct transposition t = {(const float *)tile->from, (float *)tile->to, tile->from_stride / 4,
                                    tile->to_row_stride / 4,   tile->rows,        tile->width};
    const bool is_thin = t.rows < LANES || t.width < LANES;
    for (int64_t row = 0; row < t.rows; row += LANES) {
        for (int64_t column = 0; column < t.width; column += LANES) {
            /* The last square on a side steps back to end at the edge. */
            const int64_t left = t.width < LANES ? 0 : min_i64(column, t.width - LANES);
            if (is_thin)
                transpose_edge(&t, row, left);
            else
                transpose_square(&t, min_i64(row, t.rows - LANES), left);
        }
    }
}

enum { SQUARE = 16 };

typedef uint8_t square_row __attribute__((vector_size(SQUARE), aligned(1)));

/* Four perfect shuffles transpose 16 rows. */
static void transpose_bytes(const char *from, int64_t from_stride, char *to, int64_t to_stride)
{
    square_row rows[SQUARE], mixed[SQUARE];
    UNROLL
    for (int i = 0; i < SQUARE; i++)
        rows[i] = *(const square_row *)(from + i * from_stride);
    UNROLL
    for (int round = 0; round < 4; round++) {
        UNROLL
        for (int i = 0; i < SQUARE / 2; i++) {
            const square_row a = rows[i], b = rows[i + SQUARE / 2];
            mixed[2 * i] = __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
            mixed[2 * i + 1] =
                __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
        }
        UNROLL
        for (int i = 0; i < SQUARE; i++)
            rows[i] = mixed[i];
    }
    UNROLL
    for (int i = 0; i < SQUARE; i++)
        *(square_row *)(to + i * to_stride) = rows[i];
}

static void copy_elements(const struct copy_tile *tile);

static void copy_transposed_bytes(const struct copy_tile *tile)
{
    const struct copy_tile t = *tile;
    if (t.rows < SQUARE || t.width < SQUARE) {
        copy_elements(tile);
        return;
    }
    for (int64_t row = 0; row < t.rows; row += SQUARE)
        for (int64_t column = 0; column < t.width; column += SQUARE) {
            const int64_t top = min_i64(row, t.rows - SQUARE), left = min_i64(column, t.width - SQUARE);
            transpose_bytes(t.from + left * t.from_stride + top, t.from_stride, t.to + top * t.to_row_stride + left,
                            t.to_row_stride);
        }
}

ALWAYS_INLINE void copy_elements_of(size_t bytes, const struct copy_tile *tile)
{
    const struct copy_tile t = *tile;
    for (int64_t row = 0; row < t.rows; row++) {
        const char *from = t.from + row * t.from_row_stride;
        char *to = t.to + row * t.to_row_stride;
        int64_t i = 0;
        if (bytes == sizeof(float) && t.from_stride == 0 && t.to_stride == sizeof(float)) {
            int32_t bits;
            memcpy(&bits, from, sizeof bits);
            for (; i + LANES <= t.width; i += LANES)
                vec_store((float *)to + i, (vec)((ivec){0} + bits));
        }
        for (; i < t.width; i++)
            memcpy(to + i * t.to_stride, from + i * t.from_stride, bytes);
    }
}

static void copy_elements(const struct copy_tile *tile)
{
    switch (tile->element_bytes) {
    case 1:
        copy_elements_of(1, tile);
        break;
    case 2:
        copy_elements_of(2, tile);
        break;
    case 4:
        copy_elements_of(4, tile);
        break;
    case 8:
        copy_elements_of(8, tile);
        break;
    default:
        copy_elements_of((size_t)tile->element_bytes, tile);
    }
}

const struct copy_kernels PER_ISA(copy_kernels) = {
    {copy_runs, copy_streaming, copy_transposed, copy_transposed_bytes, copy_elements}, end_streaming};
