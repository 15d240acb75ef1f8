/* Walks a GEMM tile by tile, with any micro-kernel. */
#include "plugin_cpu/kernels/gemm/epilogue.h"

/* A longer sum is cut into equal pieces, whose operands stay in the caches. The cut depends on the depth alone, so the
 * result does not depend on how the work is shared out. */
enum { LONGEST_PIECE = 768 };

#define INLINE static inline __attribute__((always_inline))

/* One piece of the depth. The rows are shared evenly among the tiles, since a tile of one or two rows is slow. */
struct walk {
    const struct microkernel *kernel;
    const struct gemm *gemm;
    struct tile_setup setup;
    int64_t first; /* of the depth */
    const char *a, *panels;
    const float *bias, *residual;
    const struct channel_map *residual_map;
    int64_t panel_bytes, column_bytes, a_bytes, c_bytes;
    int lane_shift, tile_vectors;
    int64_t row_tiles, short_rows, tall_tiles;
    int64_t strided_rows[MOST_TILE_ROWS];
};

INLINE const char *panel_at(const struct walk *walk, int64_t column)
{
    return walk->panels + (column >> 4) * walk->panel_bytes + (column & (PANEL - 1)) * walk->column_bytes;
}

/* The first rows of a strip of columns. */
INLINE struct tile tile_at(const struct walk *walk, int64_t column, int64_t width)
{
    const struct gemm *gemm = walk->gemm;
    return (struct tile){
        .a = walk->a,
        .row_offsets = gemm->row_offsets ? gemm->row_offsets : walk->strided_rows,
        .b = panel_at(walk, column),
        .bias = walk->bias ? walk->bias + column : NULL,
        .residual = walk->residual ? walk->residual + channel_offset(walk->residual_map, column) : NULL,
        .c = (char *)gemm->c + channel_offset(&gemm->c_map, column) * walk->c_bytes,
        .last_lanes = (int)((width - 1) & (walk->kernel->lanes - 1)) + 1,
        .column = column,
    };
}

INLINE struct tile_run run_down(const struct walk *walk, int64_t count, int64_t rows)
{
    const struct gemm *gemm = walk->gemm;
    return (struct tile_run){
        .count = count,
        .a_bytes = gemm->row_offsets ? 0 : rows * gemm->a_row_stride * walk->a_bytes,
        .row_offsets = gemm->row_offsets ? rows : 0,
        .rows = rows,
        .residual_floats = rows * walk->setup.residual_row_stride,
        .c_bytes = rows * walk->setup.c_row_stride * walk->c_bytes,
    };
}

INLINE void move_down(const struct walk *walk, struct tile *tile, int64_t rows)
{
    const struct tile_run run = run_down(walk, 1, rows);
    tile_advance(tile, &run);
}

static const struct tile_run one_tile = {1};

INLINE tile_function *function_in(const struct walk *walk, const struct tile_functions *functions)
{
    return walk->setup.depth_offsets ? functions->with_depth_offsets : functions->plain;
}

INLINE tile_function *function_for(const struct walk *walk, int64_t rows, int64_t width)
{
    return function_in(walk, &walk->kernel->tiles[(rows - 1) * walk->tile_vectors + ((width - 1) >> walk->lane_shift)]);
}

/* The tiles under one strip of columns fetch the next strip between them, so weights that come from memory are there in
 * time. */
static void walk_columns_first(struct walk *walk, int64_t first_column, const void *upcoming)
{
    const struct microkernel *kernel = walk->kernel;
    struct tile_setup *setup = &walk->setup;
    const int64_t columns = walk->gemm->columns, tile_columns = kernel->tile_columns;
    const int64_t tall_rows = walk->short_rows + 1;
    /* Panels of the whole depth follow each other, and are fetched as one. */
    const int64_t fetched_columns = kernel->is_one_pass ? max_i64(PANEL, tile_columns) : PANEL;
    setup->prefetch_step =
        min_i64(CACHE_LINE_BYTES, ceil_div(4 * fetched_columns / 8 * kernel->weight_bits, walk->row_tiles));
    if (kernel->widen)
        setup->panel_bytes = setup->depth * PANEL * (int64_t)sizeof(float);
    struct tile_run tall = run_down(walk, walk->tall_tiles, tall_rows);
    struct tile_run rest = run_down(walk, walk->row_tiles - tall.count, walk->short_rows);
    struct tile_run past_tall = run_down(walk, 1, tall.count * tall_rows);
    tall.prefetch_bytes = rest.prefetch_bytes = setup->depth / 4 * setup->prefetch_step;
    past_tall.prefetch_bytes = tall.count * tall.prefetch_bytes;
    tile_function *run_tall = NULL, *run_rest = NULL;
    for (int64_t column = first_column; column < columns; column += tile_columns) {
        const int64_t width = min_i64(tile_columns, columns - column);
        if (!run_rest || width < tile_columns) {
            run_tall = tall.count ? function_for(walk, tall_rows, width) : NULL;
            run_rest = function_for(walk, walk->short_rows, width);
        }
        struct tile tile = tile_at(walk, column, width);
        tile.prefetch = (uintptr_t)(column + width < columns ? panel_at(walk, column + width) : upcoming);
        if (kernel->widen) {
            kernel->widen(walk->gemm, &tile, width, walk->first, setup->depth, walk->gemm->scratch);
            tile.b = walk->gemm->scratch;
        }
        if (run_tall) {
            run_tall(setup, &tile, &tall);
            tile_advance(&tile, &past_tall);
        }
        run_rest(setup, &tile, &rest);
    }
}

/* This writes channels-last rows from end to end, which is what counts when the depth is small. */
static void walk_rows_first(struct walk *walk)
{
    const int64_t tile_columns = walk->kernel->tile_columns, rest = walk->gemm->columns % tile_columns;
    const int64_t whole_columns = walk->gemm->columns - rest;
    const struct tile_run across = {.count = whole_columns / tile_columns,
                                    .b_bytes = tile_columns / PANEL * walk->panel_bytes,
                                    .columns = tile_columns,
                                    .residual_floats = channel_offset(walk->residual_map, tile_columns),
                                    .c_bytes = channel_offset(&walk->gemm->c_map, tile_columns) * walk->c_bytes};
    struct tile first = tile_at(walk, 0, tile_columns), last = rest ? tile_at(walk, whole_columns, rest) : first;
    first.prefetch = last.prefetch = (uintptr_t)walk->panels;
    walk->setup.prefetch_step = 0;
    for (int64_t t = 0;;) {
        const int64_t rows = walk->short_rows + (t < walk->tall_tiles);
        function_for(walk, rows, tile_columns)(&walk->setup, &first, &across);
        if (rest)
            function_for(walk, rows, rest)(&walk->setup, &last, &one_tile);
        if (++t == walk->row_tiles)
            return;
        move_down(walk, &first, rows);
        move_down(walk, &last, rows);
    }
}

static int64_t prepared_row_floats(int64_t depth)
{
    return round_up(2 * depth + 32, PANEL);
}

/* Returns the number of columns done. */
static int64_t walk_single_rows(struct walk *walk)
{
    const struct microkernel *kernel = walk->kernel;
    const struct gemm *gemm = walk->gemm;
    int64_t column = 0;
    walk->setup.prefetch_step = 0;
    for (int64_t width; column < gemm->columns; column += width) {
        const bool is_wide = kernel->wide_row.plain && column + kernel->row_columns <= gemm->columns;
        if (!is_wide && !kernel->vector_row.plain)
            break;
        width = is_wide ? kernel->row_columns : min_i64(kernel->lanes, gemm->columns - column);
        for (int64_t row = 0; row < gemm->rows; row++) {
            struct tile tile = tile_at(walk, column, width);
            tile.prefetch = (uintptr_t)tile.b;
            move_down(walk, &tile, row);
            if (kernel->prepare_row)
                tile.a = (const float *)gemm->scratch + row * prepared_row_floats(gemm->depth);
            function_in(walk, is_wide ? &kernel->wide_row : &kernel->vector_row)(&walk->setup, &tile, &one_tile);
        }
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

static void find_vectors(const struct microkernel *kernel, const struct channel_map *map, int64_t *offsets)
{
    const struct channel_map copy = *map;
    const int64_t lanes = kernel->lanes;
#pragma GCC unroll 8
    for (int v = 0; v < MOST_TILE_VECTORS; v++)
        offsets[v] = channel_offset(&copy, v * lanes);
}

/* The first piece brings in the bias and the residual, and each later one takes the result so far as its residual. */
static void multiply_piece(struct walk *walk, int64_t first, int64_t depth, bool takes_single_rows)
{
    const struct microkernel *kernel = walk->kernel;
    const struct gemm *gemm = walk->gemm;
    const bool is_last = first + depth == gemm->depth;
    walk->first = first;
    walk->setup.depth = depth;
    walk->setup.depth_offsets = gemm->depth_offsets ? gemm->depth_offsets + first : NULL;
    walk->setup.panel_bytes = walk->panel_bytes;
    walk->a = (const char *)gemm->a + (gemm->depth_offsets ? 0 : first * walk->a_bytes);
    walk->panels = (const char *)gemm->panels + panel_weight_bytes(kernel, first);
    walk->bias = first ? NULL : gemm->bias;
    walk->residual = first ? gemm->c : gemm->residual_is_late ? NULL : gemm->residual;
    walk->residual_map = first ? &gemm->c_map : &gemm->residual_map;
    walk->setup.residual_row_stride = walk->residual_map->pixel_stride;
    if (walk->residual)
        find_vectors(kernel, walk->residual_map, walk->setup.residual_offsets);
    if (is_last)
        set_clamp(&walk->setup, &gemm->activation);

    if (kernel->inspect)
        kernel->inspect(&walk->setup);

    const void *upcoming = is_last ? gemm->next_panels : walk->panels + panel_weight_bytes(kernel, depth);
    const bool writes_whole_rows =
        gemm->c_map.block_stride == PANEL && gemm->columns > kernel->tile_columns && kernel->tile_columns >= PANEL;
    if (gemm->rows > 1 && writes_whole_rows && !gemm->next_panels && !kernel->widen && !kernel->is_one_pass &&
        gemm->columns * gemm->depth * kernel->weight_bits <= 8 * SMALL_WEIGHT_BYTES)
        walk_rows_first(walk);
    else
        walk_columns_first(walk, takes_single_rows ? walk_single_rows(walk) : 0, upcoming ? upcoming : walk->panels);
}

static bool prepare_single_rows(const struct microkernel *kernel, const struct gemm *gemm)
{
    if (!kernel->widen || !gemm->is_thin || gemm->depth_offsets)
        return !kernel->widen && gemm->rows == 1;
    for (int64_t row = 0; kernel->prepare_row && row < gemm->rows; row++)
        if (!kernel->prepare_row(gemm, (const float *)gemm->a + row * gemm->a_row_stride,
                                 (float *)gemm->scratch + row * prepared_row_floats(gemm->depth)))
            return false;
    return true;
}

static void walk_gemm(const struct microkernel *kernel, const struct gemm *gemm)
{
    struct walk walk;
    walk.kernel = kernel;
    walk.gemm = walk.setup.gemm = gemm;
    walk.panel_bytes = packed_bytes(kernel, max_i64(gemm->depth, gemm->packed_depth), PANEL);
    walk.column_bytes = kernel->depth_step * kernel->weight_bits / 8;
    walk.a_bytes = kernel->round_row ? (int64_t)sizeof(uint16_t) : kernel->input_bytes;
    walk.c_bytes = output_bytes(gemm->requantization);
    walk.lane_shift = __builtin_ctz((unsigned)kernel->lanes);
    walk.tile_vectors = kernel->tile_columns >> walk.lane_shift;
    walk.setup.c_row_stride = gemm->c_map.pixel_stride;
    walk.setup.has_low = walk.setup.has_high = false;
    walk.row_tiles = ceil_div(gemm->rows, kernel->tile_rows);
    walk.short_rows = gemm->rows / walk.row_tiles;
    walk.tall_tiles = gemm->rows % walk.row_tiles;
    for (int r = 0; r < kernel->tile_rows; r++)
        walk.strided_rows[r] = r * gemm->a_row_stride;
    find_vectors(kernel, &gemm->c_map, walk.setup.c_offsets);

    const bool takes_single_rows = prepare_single_rows(kernel, gemm);
    const bool is_whole =
        gemm->depth <= LONGEST_PIECE || kernel->is_one_pass || (takes_single_rows && kernel->prepare_row);
    const int64_t piece =
        is_whole ? gemm->depth : round_up(ceil_div(gemm->depth, ceil_div(gemm->depth, LONGEST_PIECE)), PANEL);
    for (int64_t first = 0; first < gemm->depth; first += piece)
        multiply_piece(&walk, first, min_i64(piece, gemm->depth - first), takes_single_rows);
    if (walk.c_bytes == 1) {
        requantization_finish(gemm->requantization, gemm->c, gemm->c_map.pixel_stride, gemm->residual,
                              gemm->residual_map.pixel_stride, gemm->rows, gemm->columns);
        return;
    }
    if (gemm->activation.kind > ACTIVATION_CLIP)
        activate_mapped(pointwise_kernels_for(isa_with_features(kernel->features)), &gemm->activation, gemm->c,
                        &gemm->c_map, gemm->rows, gemm->columns);
    if (gemm->residual_is_late)
        float_microkernels_for(isa_with_features(kernel->features))
            ->add_mapped(gemm->c, &gemm->c_map, gemm->residual, &gemm->residual_map, gemm->rows, gemm->columns);
}

/* Rounding. Rows are rounded a block at a time into the scratch, and so are results that go on as bfloat16. */

enum {
    ROUNDED_BYTES = 192 << 10,
    MOST_ROUNDED_ROWS = 96,
    ROUNDED_COLUMNS = 256,
    SUMS_STRIDE = ROUNDED_COLUMNS + PANEL
};

/* An odd number of cache lines, so that the rows do not compete for the same sets. */
static int64_t rounded_stride(int64_t depth)
{
    const int64_t line = CACHE_LINE_BYTES / sizeof(uint16_t);
    return (ceil_div(depth, line) | 1) * line;
}

static int64_t rounded_rows(const struct microkernel *kernel, int64_t depth)
{
    const int64_t fitting = ROUNDED_BYTES / (rounded_stride(depth) * (int64_t)sizeof(uint16_t));
    return clamp_i64(fitting / kernel->tile_rows, 1, MOST_ROUNDED_ROWS / kernel->tile_rows) * kernel->tile_rows;
}

static int64_t sums_offset(const struct microkernel *kernel, int64_t depth)
{
    return rounded_rows(kernel, depth) * rounded_stride(depth) * (int64_t)sizeof(uint16_t);
}

/* Such a result is row-major. */
static void multiply_and_round(const struct microkernel *kernel, const struct gemm *block)
{
    struct gemm part = *block;
    part.c = (char *)block->scratch + sums_offset(kernel, block->depth);
    part.c_map = row_major_map(SUMS_STRIDE);
    const int64_t panel_bytes = packed_bytes(kernel, block->depth, PANEL);
    for (int64_t column = 0; column < block->columns; column += ROUNDED_COLUMNS) {
        part.columns = min_i64(ROUNDED_COLUMNS, block->columns - column);
        part.panels = address_of(block->panels, column / PANEL, panel_bytes);
        part.bias = block->bias ? block->bias + column : NULL;
        part.residual = block->residual ? (const float *)block->residual + column : NULL;
        part.next_panels = column + part.columns == block->columns
                               ? block->next_panels
                               : address_of(part.panels, ROUNDED_COLUMNS / PANEL, panel_bytes);
        walk_gemm(kernel, &part);
        for (int64_t row = 0; row < block->rows; row++)
            kernel->round_row((const float *)part.c + row * SUMS_STRIDE, NULL, part.columns,
                              (uint16_t *)block->c + row * block->c_map.pixel_stride + column);
    }
}

static void round_rows(const struct microkernel *kernel, const struct gemm *gemm, int64_t first, struct gemm *block)
{
    block->a = gemm->scratch;
    block->a_row_stride = rounded_stride(gemm->depth);
    block->row_offsets = NULL;
    block->depth_offsets = NULL;
    for (int64_t row = first; row < first + block->rows; row++)
        kernel->round_row(
            (const float *)gemm->a + (gemm->row_offsets ? gemm->row_offsets[row] : row * gemm->a_row_stride),
            gemm->depth_offsets, gemm->depth, (uint16_t *)gemm->scratch + (row - first) * block->a_row_stride);
}

static void multiply_in_rounded_blocks(const struct microkernel *kernel, const struct gemm *gemm)
{
    const int64_t even_rows = ceil_div(gemm->rows, ceil_div(gemm->rows, rounded_rows(kernel, gemm->depth)));
    struct gemm block = *gemm;
    for (int64_t first = 0; first < gemm->rows; first += block.rows) {
        block.rows = min_i64(round_up(even_rows, kernel->tile_rows), gemm->rows - first);
        if (gemm->a_is_rounded)
            block.a = (const uint16_t *)gemm->a + first * gemm->a_row_stride;
        else
            round_rows(kernel, gemm, first, &block);
        block.c = address_of(gemm->c, first * gemm->c_map.pixel_stride,
                             gemm->c_is_rounded ? sizeof(uint16_t) : sizeof(float));
        if (gemm->residual)
            block.residual = (const float *)gemm->residual + first * gemm->residual_map.pixel_stride;
        (gemm->c_is_rounded ? multiply_and_round : walk_gemm)(kernel, &block);
    }
}

void gemm_multiply(const struct microkernel *kernel, const struct gemm *gemm)
{
    if (kernel->round_row && (!gemm->a_is_rounded || gemm->c_is_rounded))
        multiply_in_rounded_blocks(kernel, gemm);
    else
        walk_gemm(kernel, gemm);
}

int64_t gemm_scratch_bytes(const struct microkernel *kernel, int64_t depth)
{
    if (kernel->round_row)
        return sums_offset(kernel, depth) + rounded_rows(kernel, depth) * SUMS_STRIDE * (int64_t)sizeof(float);
    if (kernel->inspect)
        return WIDENED_ROWS_BYTES;
    const int64_t widened = kernel->widen ? packed_floats(min_i64(depth, LONGEST_PIECE), kernel->tile_columns) : 0;
    return max_i64(widened, kernel->prepare_row ? MOST_THIN_ROWS * prepared_row_floats(depth) : 0) *
           (int64_t)sizeof(float);
}
