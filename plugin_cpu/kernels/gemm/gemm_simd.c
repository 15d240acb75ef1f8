/* Walks a product tile by tile. */
#include "plugin_cpu/kernels/gemm/tile.h"

#include "plugin_cpu/kernels/gemm/epilogue.h"
#include "plugin_cpu/kernels/gemm/pack.h"

/* A longer sum is cut into equal pieces, whose operands stay in the caches. The cut depends on the depth alone, so the
 * result does not depend on how the work is shared out. */
enum { LONGEST_PIECE = 768 };

typedef void tile_function(const struct tile_setup *setup, const struct tile *tile);

#define DEFINE_TILE(rows, vectors)                                                                                     \
    static void plain_##rows##_##vectors(const struct tile_setup *setup, const struct tile *tile)                      \
    {                                                                                                                  \
        run_tile(rows, vectors, false, setup, tile);                                                                   \
    }                                                                                                                  \
    static void tabled_##rows##_##vectors(const struct tile_setup *setup, const struct tile *tile)                     \
    {                                                                                                                  \
        run_tile(rows, vectors, true, setup, tile);                                                                    \
    }

/* clang-format off */
#define LIST_TILE(rows, vectors) [(rows) - 1][(vectors) - 1] = {plain_##rows##_##vectors, tabled_##rows##_##vectors},
#define FOR_EACH_HEIGHT(X, vectors) X(1, vectors) X(2, vectors) X(3, vectors) X(4, vectors) X(5, vectors) X(6, vectors)
#if VECTOR_REGISTERS == 32
#define FOR_EACH_TILE(X) FOR_EACH_HEIGHT(X, 1) FOR_EACH_HEIGHT(X, 2) FOR_EACH_HEIGHT(X, 3) FOR_EACH_HEIGHT(X, 4)
#else
#define FOR_EACH_TILE(X) FOR_EACH_HEIGHT(X, 1) FOR_EACH_HEIGHT(X, 2)
#endif

FOR_EACH_TILE(DEFINE_TILE)
DEFINE_TILE(1, ROW_VECTORS)

static tile_function *const tiles[TILE_ROWS][TILE_VECTORS][2] = {FOR_EACH_TILE(LIST_TILE)};
/* clang-format on */

/* One piece of the depth. The rows are shared evenly among the tiles, since a tile of one or two rows is slow. */
struct walk {
    const struct gemm *gemm;
    struct tile_setup setup;
    const float *a, *panels, *bias, *residual;
    const struct channel_map *residual_map;
    int64_t row_tiles, short_rows, tall_tiles;
    int64_t strided_rows[TILE_ROWS];
};

ALWAYS_INLINE const float *panel_at(const struct walk *walk, int64_t column)
{
    return walk->panels + (column >> 4) * walk->setup.panel_stride + (column & (PANEL - 1));
}

ALWAYS_INLINE struct tile tile_at(const struct walk *walk, int64_t row, int64_t column, uintptr_t prefetch)
{
    const struct gemm *gemm = walk->gemm;
    return (struct tile){
        .a = gemm->row_offsets ? walk->a : walk->a + row * gemm->a_row_stride,
        .row_offsets = gemm->row_offsets ? gemm->row_offsets + row : walk->strided_rows,
        .b = panel_at(walk, column),
        .bias = walk->bias ? walk->bias + column : NULL,
        .residual = walk->residual ? walk->residual + row * walk->setup.residual_row_stride +
                                         channel_offset(walk->residual_map, column)
                                   : NULL,
        .c = gemm->c + row * walk->setup.c_row_stride + channel_offset(&gemm->c_map, column),
        .last_lanes = LANES,
        .prefetch = prefetch,
    };
}

ALWAYS_INLINE void run_tile_at(const struct walk *walk, int64_t row, int64_t rows, int64_t column, uintptr_t prefetch)
{
    struct tile tile = tile_at(walk, row, column, prefetch);
    const uint64_t width = (uint64_t)min_i64(TILE_COLUMNS, walk->gemm->columns - column);
    tile.last_lanes = (int)((width - 1) % LANES + 1);
    tiles[rows - 1][(width - 1) / LANES][walk->setup.depth_offsets != NULL](&walk->setup, &tile);
}

/* The tiles under one strip of columns fetch the next strip between them, so weights that come from memory are there in
 * time. */
static void walk_columns_first(struct walk *walk, int64_t first_column, const float *upcoming)
{
    const int64_t columns = walk->gemm->columns;
    const int64_t step = min_i64(64, ceil_div(DEPTH_UNROLL * PANEL * sizeof(float), walk->row_tiles));
    const int64_t bytes_per_tile = walk->setup.depth / DEPTH_UNROLL * step;
    walk->setup.prefetch_step = step;
    for (int64_t column = first_column; column < columns; column += TILE_COLUMNS) {
        uintptr_t prefetch =
            (uintptr_t)(column + TILE_COLUMNS < columns ? panel_at(walk, column + TILE_COLUMNS) : upcoming);
        for (int64_t t = 0, row = 0; t < walk->row_tiles; t++, prefetch += (uintptr_t)bytes_per_tile) {
            const int64_t rows = walk->short_rows + (t < walk->tall_tiles);
            run_tile_at(walk, row, rows, column, prefetch);
            row += rows;
        }
    }
}

/* This writes channels-last rows from end to end, which is what counts when the depth is small. */
static void walk_rows_first(struct walk *walk)
{
    walk->setup.prefetch_step = 0;
    for (int64_t t = 0, row = 0; t < walk->row_tiles; t++) {
        const int64_t rows = walk->short_rows + (t < walk->tall_tiles);
        for (int64_t column = 0; column < walk->gemm->columns; column += TILE_COLUMNS)
            run_tile_at(walk, row, rows, column, (uintptr_t)walk->panels);
        row += rows;
    }
}

/* Returns the number of columns done. */
static int64_t walk_single_row(struct walk *walk)
{
    int64_t column = 0;
    walk->setup.prefetch_step = 0;
    for (; column + ROW_VECTORS * LANES <= walk->gemm->columns; column += ROW_VECTORS * LANES) {
        const struct tile tile = tile_at(walk, 0, column, (uintptr_t)panel_at(walk, column));
        (walk->setup.depth_offsets ? tabled_1_ROW_VECTORS : plain_1_ROW_VECTORS)(&walk->setup, &tile);
    }
    return column;
}

static void set_clamp(struct tile_setup *setup, const struct activation *activation)
{
    setup->low = activation_low(activation);
    setup->high = activation_high(activation);
    setup->has_low = setup->low != -INFINITY;
    setup->has_high = setup->high != INFINITY;
}

/* The first piece brings in the bias and the residual, and each later one takes the result so far as its residual. */
static void multiply_piece(struct walk *walk, int64_t first, int64_t depth)
{
    const struct gemm *gemm = walk->gemm;
    const bool is_last = first + depth == gemm->depth;
    walk->setup.depth = depth;
    walk->setup.depth_offsets = gemm->depth_offsets ? gemm->depth_offsets + first : NULL;
    walk->a = gemm->depth_offsets ? gemm->a : gemm->a + first;
    walk->panels = gemm->panels + first * PANEL;
    walk->bias = first ? NULL : gemm->bias;
    walk->residual = first ? gemm->c : gemm->residual;
    walk->residual_map = first ? &gemm->c_map : &gemm->residual_map;
    walk->setup.residual_row_stride = walk->residual_map->pixel_stride;
    for (int v = 0; walk->residual && v < ROW_VECTORS; v++)
        walk->setup.residual_offsets[v] = channel_offset(walk->residual_map, v * LANES);
    if (is_last)
        set_clamp(&walk->setup, &gemm->activation);

    const float *upcoming = is_last ? gemm->next_panels : walk->panels + depth * PANEL;
    const bool writes_whole_rows = gemm->c_map.block_stride == PANEL && gemm->columns > TILE_COLUMNS;
    if (gemm->rows > 1 && writes_whole_rows && !gemm->next_panels && gemm->columns * gemm->depth <= SMALL_WEIGHT_FLOATS)
        walk_rows_first(walk);
    else
        walk_columns_first(walk, gemm->rows == 1 ? walk_single_row(walk) : 0, upcoming ? upcoming : walk->panels);
}

static void multiply(const struct gemm *gemm)
{
    struct walk walk;
    walk.gemm = gemm;
    walk.setup.panel_stride = max_i64(gemm->depth, gemm->packed_depth) * PANEL;
    walk.setup.c_row_stride = gemm->c_map.pixel_stride;
    walk.setup.has_low = walk.setup.has_high = false;
    walk.row_tiles = ceil_div(gemm->rows, TILE_ROWS);
    walk.short_rows = gemm->rows / walk.row_tiles;
    walk.tall_tiles = gemm->rows % walk.row_tiles;
    for (int r = 0; r < TILE_ROWS; r++)
        walk.strided_rows[r] = r * gemm->a_row_stride;
    for (int v = 0; v < ROW_VECTORS; v++)
        walk.setup.c_offsets[v] = channel_offset(&gemm->c_map, v * LANES);

    const int64_t piece = gemm->depth <= LONGEST_PIECE
                              ? gemm->depth
                              : round_up(ceil_div(gemm->depth, ceil_div(gemm->depth, LONGEST_PIECE)), PANEL);
    for (int64_t first = 0; first < gemm->depth; first += piece)
        multiply_piece(&walk, first, min_i64(piece, gemm->depth - first));
    if (gemm->activation.kind > ACTIVATION_CLIP)
        activate_mapped(&PER_ISA(pointwise_kernels), &gemm->activation, gemm->c, &gemm->c_map, gemm->rows,
                        gemm->columns);
}

const struct gemm_kernels PER_ISA(gemm_kernels) = {LANES,       TILE_COLUMNS,     multiply,
                                                   pack_panels, flush_subnormals, largest_magnitude};
