/* The micro-kernel for exact sums of unsigned times signed bytes, four at a time.
 *
 * The fastest instruction (pmaddubsw) adds two neighbouring products in 16 bits, which overflows only if the two
 * weights add up to more than 128 in magnitude. So each panel lists its groups of four rows: first the safe ones, and
 * then the few that have such a pair. Those are widened to 16 bits, the even bytes and then the odd ones. */
#include "plugin_cpu/kernels/gemm/requantize.h"

#include "plugin_cpu/simd/activation.h"

/* A tile keeps to one panel, since it follows that panel's list. */
#define ROWS (LANES == PANEL ? 8 : 6)

enum {
    GROUP = 4,
    STRIP_ROWS = 8 * ROWS,
    GROUP_BYTES = GROUP * PANEL,
    PANEL_VECTORS = PANEL / LANES,
    VECTORS = PANEL_VECTORS > 1 ? 2 : 1,
    VECTOR_BYTES = sizeof(ivec),
    BYTE_ONES = 0x01010101,
};

struct panel_notes {
    int32_t column_sums[PANEL];
    uint32_t safe_groups;
    uint32_t order[]; /* the first k of each group */
};

static int64_t notes_bytes(int64_t depth)
{
    return round_up((int64_t)(sizeof(struct panel_notes) + (size_t)ceil_div(depth, GROUP) * sizeof(uint32_t)),
                    GROUP_BYTES);
}

/* Four whole rows of a panel. */
static void interleave(const uint8_t *from, int64_t stride, uint8_t flip, uint8_t *to)
{
    for (int column = 0; column < PANEL; column += LANES) {
        uvec groups = {0};
        UNROLL
        for (int k = 0; k < GROUP; k++)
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
    if (columns == PANEL && column_stride == 1 && taps == 1)
        for (; done + GROUP <= channels; done += GROUP)
            interleave(from + done * depth_stride, depth_stride, flip, to + done * PANEL);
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
    ivec sums[PANEL_VECTORS] = {0};
    int64_t safe = 0, risky = groups;
    for (int64_t group = 0; group < groups; group++) {
        short_vec overflows = {0};
        UNROLL
        for (int v = 0; v < PANEL_VECTORS; v++) {
            const ivec weights = ivec_load((const char *)panel + group * GROUP_BYTES + v * VECTOR_BYTES);
            const short_vec pairs = low_bytes(weights) + high_bytes(weights);
            overflows |= (pairs > (int16_t)SAFE_PAIR) | (pairs < (int16_t)-SAFE_PAIR);
            sums[v] = ivec_dot_bytes(sums[v], ivec_splat(BYTE_ONES), weights);
        }
        notes->order[vec_any((ivec)overflows != 0) ? --risky : safe++] = (uint32_t)(group * GROUP);
    }
    notes->safe_groups = (uint32_t)safe;
    memcpy(notes->column_sums, sums, sizeof sums);
}

enum epilogue_kind { BARE, CLAMPED, ANY_EPILOGUE };

/* The copy of the job tells the compiler that no store changes it. */
ALWAYS_INLINE void requantize_rows(const enum epilogue_kind kind, const bool quantizes, const int64_t lanes,
                                   const struct integer_sums job, const ivec *sums)
{
    const struct requantization *requantization = job.requantization;
    const struct quant_source *weights = &requantization->weights;
    const vec scales = quant_params_from(&requantization->input, job.operands).scale *
                       (requantization->scales_vary
                            ? vec_load_up_to((const float *)job.operands[weights->scale] + job.column, job.lanes)
                            : vec_splat(quant_params_from(weights, job.operands).scale));
    const vec bias = job.bias ? vec_load_up_to(job.bias, job.lanes) : vec_zero();
    const struct quant_params output = quant_params_from(&requantization->output, job.operands);
    const struct activation activation = *job.activation;
    const float low = activation_low(&activation), high = activation_high(&activation);
    for (int64_t row = 0; row < job.rows; row++) {
        vec x = vec_fma(ivec_to_floats(sums[row]), scales, bias);
        if (kind != BARE && job.residual)
            x += vec_load_up_to(job.residual + row * job.residual_stride, lanes);
        if (kind != BARE)
            x = kind == CLAMPED ? vec_clip(x, low, high)
                                : vec_activate_as(activation.kind, activation.alpha, activation.beta, x);
        if (quantizes)
            ivec_store_bytes_up_to((uint8_t *)job.to + row * job.to_stride, vec_quantize(x, output), lanes);
        else
            vec_store_up_to((float *)job.to + row * job.to_stride, x, lanes);
    }
}

void PER_ISA(requantize_sums)(const struct integer_sums *job, const ivec *sums)
{
    const restride_type type = job->requantization->output_type;
    const bool is_bare = !job->residual && job->activation->kind == ACTIVATION_NONE;
    if (type == RESTRIDE_INT32)
        for (int64_t row = 0; row < job->rows; row++)
            memcpy((int32_t *)job->to + row * job->to_stride, &sums[row], (size_t)job->lanes * sizeof(int32_t));
    else if (job->lanes < LANES || job->activation->kind > ACTIVATION_CLIP)
        requantize_rows(ANY_EPILOGUE, type != RESTRIDE_FLOAT32, job->lanes, *job, sums);
    else if (type == RESTRIDE_FLOAT32)
        requantize_rows(CLAMPED, false, LANES, *job, sums);
    else if (is_bare)
        requantize_rows(BARE, true, LANES, *job, sums);
    else
        requantize_rows(CLAMPED, true, LANES, *job, sums);
}

/* Of a row's inputs less their zero point, without the bytes that pad each tap's channels. */
static uint32_t sum_row(const struct tile_setup *setup, const uint8_t *row, uint32_t zero)
{
    const int64_t channels = setup->gemm->requantization->channels;
    ivec sums = {0};
    uint32_t sum = 0;
    for (int64_t k = 0; k < setup->depth; k += round_up(channels, GROUP), sum -= (uint32_t)channels * zero) {
        const uint8_t *tap = row + (setup->depth_offsets ? setup->depth_offsets[k] : k);
        int64_t i = 0;
        for (; i + VECTOR_BYTES <= channels; i += VECTOR_BYTES)
            sums = ivec_dot_bytes(sums, ivec_load(tap + i), ivec_splat(BYTE_ONES));
        for (; i < channels; i++)
            sum += tap[i];
    }
    for (int lane = 0; lane < LANES; lane++)
        sum += (uint32_t)sums[lane];
    return sum;
}

/* The sums of some tiles below each other, which share the setting up of their epilogue. */
struct strip_sums {
    struct tile first;
    int64_t rows;
    const uint8_t *inputs[STRIP_ROWS];
    ivec sums[VECTORS][STRIP_ROWS];
};

static void finish_strip(const struct tile_setup *setup, struct strip_sums *strip, uint32_t input_zero)
{
    const struct gemm *gemm = setup->gemm;
    const struct tile *tile = &strip->first;
    uint32_t row_sums[STRIP_ROWS];
    int summed_rows = 0;
    for (int v = 0; v < VECTORS && tile->column + v * LANES < gemm->columns; v++) {
        const int64_t column = gemm->first_column + tile->column + v * LANES;
        const int32_t lanes = (int32_t)min_i64(LANES, gemm->columns - tile->column - v * LANES);
        const ivec zeros = weight_zeros(gemm->requantization, gemm->operands, column, lanes);
        const bool has_zeros = vec_any((zeros != 0) & (ivec_iota() < lanes));
        for (int r = 0; has_zeros && r < strip->rows; r++) {
            if (r == summed_rows)
                row_sums[summed_rows++] = sum_row(setup, strip->inputs[r], input_zero);
            strip->sums[v][r] = (ivec)((uvec)strip->sums[v][r] - (uvec)zeros * row_sums[r]);
        }
        PER_ISA(requantize_sums)
        (&(struct integer_sums){gemm->requantization, gemm->operands, &gemm->activation, column, lanes, strip->rows,
                                tile->bias ? tile->bias + v * LANES : NULL,
                                tile->residual ? tile->residual + setup->residual_offsets[v] : NULL,
                                address_of(tile->c, setup->c_offsets[v], output_bytes(gemm->requantization)),
                                setup->residual_row_stride, setup->c_row_stride},
         strip->sums[v]);
    }
}

/* Which bytes of a group a step multiplies. */
enum part_of_group { ALL_BYTES, EVEN_BYTES, ODD_BYTES };

ALWAYS_INLINE void tile_step(const int rows, const enum part_of_group part, ivec sums[][VECTORS],
                             const uint8_t *const *a, const int32_t *table, const int8_t *b, size_t k)
{
    const int64_t offset = table ? table[k] : (int64_t)k;
    ivec weights[VECTORS];
    UNROLL
    for (int v = 0; v < VECTORS; v++) {
        weights[v] = ivec_load(b + k * PANEL + v * VECTOR_BYTES);
        if (part != ALL_BYTES)
            weights[v] = (ivec)(part == EVEN_BYTES ? low_bytes(weights[v]) : high_bytes(weights[v]));
    }
    UNROLL
    for (int r = 0; r < rows; r++) {
        int32_t group;
        memcpy(&group, a[r] + offset, sizeof group);
        ivec x = ivec_splat(group);
        if (part != ALL_BYTES)
            x = (ivec)(part == EVEN_BYTES ? (ushort_vec)x & UINT8_MAX : (ushort_vec)x >> 8);
        UNROLL
        for (int v = 0; v < VECTORS; v++)
            sums[r][v] = part == ALL_BYTES ? ivec_dot_bytes(sums[r][v], x, weights[v])
                                           : ivec_dot_pairs(sums[r][v], x, weights[v]);
    }
}

/* The panel is padded, so a narrower tile is the same but for its end. */
ALWAYS_INLINE void sum_tile(const int rows, const struct tile_setup *setup, const struct tile *tile,
                            const struct panel_notes *notes, const ivec *starts, struct strip_sums *strip)
{
    const int8_t *b = tile->b;
    ivec sums[ROWS][VECTORS];
    const uint8_t *a[ROWS];
    UNROLL
    for (int r = 0; r < rows; r++) {
        strip->inputs[strip->rows + r] = a[r] = (const uint8_t *)tile->a + tile->row_offsets[r];
        UNROLL
        for (int v = 0; v < VECTORS; v++)
            sums[r][v] = starts[v];
    }
    const int32_t *table = setup->depth_offsets;
    const uint32_t *k = notes->order, *risky = k + notes->safe_groups, *end = k + ceil_div(setup->depth, GROUP);
    const uintptr_t prefetch_step = (uintptr_t)setup->prefetch_step;
    for (uintptr_t prefetch = tile->prefetch; table && k < risky; k++, prefetch += prefetch_step) {
        __builtin_prefetch((const void *)prefetch, 0, 2);
        tile_step(rows, ALL_BYTES, sums, a, table, b, *k);
    }
    for (uintptr_t prefetch = tile->prefetch; k < risky; k++, prefetch += prefetch_step) {
        __builtin_prefetch((const void *)prefetch, 0, 2);
        tile_step(rows, ALL_BYTES, sums, a, NULL, b, *k);
    }
    for (k = risky; k < end; k++)
        tile_step(rows, EVEN_BYTES, sums, a, table, b, *k);
    for (k = risky; k < end; k++)
        tile_step(rows, ODD_BYTES, sums, a, table, b, *k);
    const int64_t first_row = strip->rows;
    UNROLL
    for (int r = 0; r < rows; r++) {
        UNROLL
        for (int v = 0; v < VECTORS; v++)
            strip->sums[v][first_row + r] = sums[r][v];
    }
    strip->rows += rows;
}

typedef void sum_function(const struct tile_setup *setup, const struct tile *tile, const struct panel_notes *notes,
                          const ivec *starts, struct strip_sums *strip);

static void run_tiles(sum_function *sum, const struct tile_setup *setup, struct tile tile, const struct tile_run *run)
{
    const struct gemm *gemm = setup->gemm;
    const int64_t lane = tile.column & (PANEL - 1);
    const struct panel_notes *notes =
        address_of((const int8_t *)tile.b - lane * GROUP, ceil_div(setup->depth, GROUP), GROUP_BYTES);
    const uint32_t input_zero = (uint32_t)quant_params_from(&gemm->requantization->input, gemm->operands).zero;
    ivec starts[VECTORS];
    for (int v = 0; v < VECTORS; v++)
        starts[v] = (ivec)((uvec)ivec_load(notes->column_sums + lane + v * LANES) * -input_zero);
    struct strip_sums strip;
    strip.rows = 0;
    for (int64_t left = run->count;; tile_advance(&tile, run)) {
        if (strip.rows == 0)
            strip.first = tile;
        sum(setup, &tile, notes, starts, &strip);
        if (--left > 0 && strip.rows + ROWS <= STRIP_ROWS)
            continue;
        finish_strip(setup, &strip, input_zero);
        strip.rows = 0;
        if (left == 0)
            return;
    }
}

#define DEFINE_TILE(rows)                                                                                              \
    static void sum_##rows(const struct tile_setup *setup, const struct tile *tile, const struct panel_notes *notes,   \
                           const ivec *starts, struct strip_sums *strip)                                               \
    {                                                                                                                  \
        sum_tile(rows, setup, tile, notes, starts, strip);                                                             \
    }                                                                                                                  \
    static void tile_##rows(const struct tile_setup *setup, const struct tile *first, const struct tile_run *run)      \
    {                                                                                                                  \
        run_tiles(sum_##rows, setup, *first, run);                                                                     \
    }

/* clang-format off */
#if LANES == 16
#define FOR_EACH_HEIGHT(X) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8)
#define LIST_TILE(rows) {tile_##rows, tile_##rows},
#else
#define FOR_EACH_HEIGHT(X) X(1) X(2) X(3) X(4) X(5) X(6)
#define LIST_TILE(rows) {tile_##rows, tile_##rows}, {tile_##rows, tile_##rows},
#endif

FOR_EACH_HEIGHT(DEFINE_TILE)

static const struct tile_functions tiles[ROWS * VECTORS] = {FOR_EACH_HEIGHT(LIST_TILE)};
/* clang-format on */

const struct microkernel PER_ISA(int8_microkernel) = {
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
    .final_operations = 13,
};
