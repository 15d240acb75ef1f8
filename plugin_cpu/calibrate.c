/* Each probe runs a real kernel on work that is nearly all of one kind, and divides its time by the count. */
#include "plugin_cpu/calibrate.h"

#include "base/platform/process.h"
#include "plugin_cpu/kernels/conv/winograd.h"
#include "plugin_cpu/kernels/copy/tiles.h"
#include "plugin_cpu/kernels/gemm/epilogue.h"
#include "plugin_cpu/threads/topology.h"

enum { ROUNDS = 15, SMALL_FLOATS = 1 << 18, LEAST_LARGE_BYTES = 96 << 20, MOST_LARGE_BYTES = 512 << 20 };

static const double trial_seconds = 0.008;

struct bench {
    enum isa chosen_isa;
    restride_device device;
    float *inputs, *weights, *results; /* SMALL_FLOATS each */
    char *integer_panels;
    char *large; /* more than the caches hold */
    size_t large_bytes;
};

/* Runs once, and returns the count of its own kind, or 0 if the instruction set has none. It adds the cost of work of
 * earlier kinds to `*other_cost`. */
typedef double probe(const struct bench *bench, double *other_cost);

/* GEMMs */

enum { ROWS = 48, COLUMNS = 64, DEPTH_STEPS = 256 };

static void multiply(const struct bench *bench, enum gemm_type type, const void *panels, int64_t rows, int64_t columns,
                     int64_t depth)
{
    const struct requantization sums = plain_sums(depth);
    gemm_multiply(microkernel_for(bench->device.isa, type),
                  &(struct gemm){rows, columns, depth, bench->inputs, .a_row_stride = depth + PANEL, .panels = panels,
                                 .c = bench->results, .c_map = row_major_map(columns),
                                 .requantization = type == GEMM_INT8 ? &sums : NULL});
}

static double vectors_in(const struct bench *bench, double elements)
{
    return elements / isa_lanes(bench->device.isa);
}

static double multiply_adds(const struct bench *bench, double *other_cost)
{
    const struct microkernel *kernel = microkernel_for(bench->device.isa, GEMM_FLOAT32);
    multiply(bench, GEMM_FLOAT32, bench->weights, ROWS, COLUMNS, DEPTH_STEPS);
    *other_cost =
        cost_of(&bench->device, VECTOR_OPERATIONS, vectors_in(bench, ROWS * COLUMNS) * kernel->final_operations);
    return vectors_in(bench, ROWS * COLUMNS * DEPTH_STEPS);
}

/* The operands are any numbers, which take the same time. */
static double rounded_products(const struct bench *bench, enum isa isa, double *other_cost)
{
    const struct microkernel *kernel = microkernel_for(isa, GEMM_ROUNDED);
    gemm_multiply(kernel, &(struct gemm){ROWS, COLUMNS, DEPTH_STEPS, bench->large,
                                         .a_row_stride = DEPTH_STEPS + 2 * PANEL, .panels = bench->large,
                                         .c = bench->results, .c_map = row_major_map(COLUMNS), .a_is_rounded = true});
    *other_cost =
        cost_of(&bench->device, VECTOR_OPERATIONS, vectors_in(bench, ROWS * COLUMNS) * kernel->final_operations);
    return vectors_in(bench, ROWS * COLUMNS * DEPTH_STEPS) / kernel->depth_step;
}

static double bfloat16_multiply_adds(const struct bench *bench, double *other_cost)
{
    const enum isa isa = isa_with_features(isa_features(bench->chosen_isa) & ~(CPU_AMX | CPU_EMULATED_AMX));
    return isa_multiplies_bfloat16(isa) ? rounded_products(bench, isa, other_cost) : 0;
}

static double tile_multiplies(const struct bench *bench, double *other_cost)
{
    const double vector_steps_in_a_tile = 16 * 16;
    const bool has_tiles = isa_features(bench->chosen_isa) & (CPU_AMX | CPU_EMULATED_AMX);
    return has_tiles ? rounded_products(bench, bench->chosen_isa, other_cost) / vector_steps_in_a_tile : 0;
}

static double integer_multiply_adds(const struct bench *bench, double *other_cost)
{
    const struct microkernel *kernel = microkernel_for(bench->device.isa, GEMM_INT8);
    multiply(bench, GEMM_INT8, bench->integer_panels, ROWS, COLUMNS, (int64_t)DEPTH_STEPS * kernel->depth_step);
    *other_cost =
        cost_of(&bench->device, VECTOR_OPERATIONS, vectors_in(bench, ROWS * COLUMNS) * kernel->final_operations);
    return vectors_in(bench, ROWS * COLUMNS * DEPTH_STEPS);
}

static double transformed_weights(const struct bench *bench, double *other_cost)
{
    enum { POSITIONS = 36, TILES = 4, CHANNELS = 4 * CHUNK, INPUT_STRIDE = TILES * CHUNK + PANEL };
    const struct winograd_weight_kernels *kernels = winograd_weight_kernels_for(bench->device.isa);
    const int64_t columns = kernels->strip_columns;
    kernels->multiply_unstored(&(struct unstored_gemm){bench->weights, bench->weights, CHANNELS, columns, TILES,
                                                       bench->inputs, INPUT_STRIDE, (int64_t)POSITIONS * INPUT_STRIDE,
                                                       bench->results, TILES * columns + PANEL});
    *other_cost = POSITIONS * gemm_cost(&bench->device, TILES, columns, CHANNELS);
    return vectors_in(bench, (double)(columns * POSITIONS * CHANNELS));
}

static double calls(const struct bench *bench, double *other_cost)
{
    enum { CALL_COUNT = 100 };
    for (int call = 0; call < CALL_COUNT; call++)
        multiply(bench, GEMM_FLOAT32, bench->weights, TILE_ROWS, PANEL, 1);
    *other_cost = CALL_COUNT * gemm_cost(&bench->device, TILE_ROWS, PANEL, 1);
    return CALL_COUNT;
}

static double streamed_bytes(const struct bench *bench, double *other_cost)
{
    const int64_t columns = 4096, depth = 256;
    const size_t bytes = (size_t)(columns * depth) * sizeof(float), count = bench->large_bytes / bytes;
    for (size_t i = 0; i < count; i++)
        multiply(bench, GEMM_FLOAT32, bench->large + i * bytes, 1, columns, depth);
    /* The arithmetic is hidden behind the reading, but for what overlapped_cost adds. */
    const double arithmetic = (double)count * gemm_cost(&bench->device, 1, columns, depth);
    *other_cost = overlapped_cost(arithmetic, arithmetic) - arithmetic;
    return (double)(count * bytes);
}

/* Elementwise work, inside the L1 cache */

enum { SPAN = 2048, SPANS = 32 };

static struct pointwise_program run_spans(const struct bench *bench, int op)
{
    const struct pointwise_program program = {1, 1, {{(int16_t)op, OPERAND_IS_ALPHA, 1}}};
    for (int span = 0; span < SPANS; span++)
        pointwise_kernels_for(bench->device.isa)->run_span(&program, bench->inputs, bench->results, SPAN);
    return program;
}

static double count_in_spans(const struct bench *bench, int op, enum count kind, double *other_cost)
{
    const struct pointwise_program program = run_spans(bench, op);
    restride_device priced = bench->device;
    priced.machine.nanoseconds[kind] = 0;
    *other_cost = pointwise_program_cost(&priced, priced.isa, &program, SPAN * SPANS);
    priced.machine.nanoseconds[kind] = 1;
    return pointwise_program_cost(&priced, priced.isa, &program, SPAN * SPANS) - *other_cost;
}

static double vector_operations(const struct bench *bench, double *other_cost)
{
    return count_in_spans(bench, POINTWISE_EXP, VECTOR_OPERATIONS, other_cost);
}

static double divisions(const struct bench *bench, double *other_cost)
{
    return count_in_spans(bench, POINTWISE_RECIPROCAL, DIVISIONS, other_cost);
}

/* The counts are for a core that does two in a cycle, and each link of this chain takes one. */
static double scalar_operations(const struct bench *bench, double *other_cost)
{
    enum { STEPS = 1 << 14, LINKS = 2 };
    *other_cost = 0;
    uint64_t chain = bench->large_bytes;
    for (uint64_t step = 0; step < STEPS; step++) {
        chain = (chain + step) ^ bench->large_bytes;
        __asm__ volatile("" : "+r"(chain));
    }
    return 2.0 * STEPS * LINKS;
}

static double strided_accesses(const struct bench *bench, double *other_cost)
{
    enum { ELEMENTS = 256, LINES = 64, STRIDE = 5 };
    *other_cost = 0;
    copy_kernels_for(bench->device.isa)
        ->copy[COPY_ELEMENTS](&(struct copy_tile){(const char *)bench->inputs, (char *)bench->results, LINES, ELEMENTS,
                                                  sizeof(float), .from_stride = STRIDE * sizeof(float),
                                                  .to_stride = sizeof(float)});
    return LINES * ELEMENTS;
}

/* Traffic */

static double move_bytes(const struct bench *bench, size_t bytes, double *other_cost)
{
    enum { ROW_BYTES = 1024 };
    const int64_t rows = ceil_div(min_i64((int64_t)bytes, (int64_t)bench->large_bytes) / 2, ROW_BYTES);
    *other_cost = 0;
    copy_kernels_for(bench->device.isa)
        ->copy[COPY_RUNS](&(struct copy_tile){bench->large, bench->large + rows * ROW_BYTES, rows, ROW_BYTES, 1,
                                              ROW_BYTES, ROW_BYTES, 1, 1});
    return (double)(2 * rows * ROW_BYTES);
}

static double l2_bytes(const struct bench *bench, double *other_cost)
{
    return move_bytes(bench, bench->device.machine.l2_bytes / 2, other_cost);
}

static double l3_bytes(const struct bench *bench, double *other_cost)
{
    return move_bytes(bench, 4 * bench->device.machine.l2_bytes, other_cost);
}

static double memory_bytes(const struct bench *bench, double *other_cost)
{
    return move_bytes(bench, bench->large_bytes, other_cost);
}

/* A barrier needs idle threads to time, so it keeps the built-in profile's price. */
static const struct {
    enum count kind;
    probe *run;
} probes[] = {
    {VECTOR_OPERATIONS, vector_operations},
    {DIVISIONS, divisions},
    {SCALAR_OPERATIONS, scalar_operations},
    {STRIDED_ACCESSES, strided_accesses},
    {MULTIPLY_ADDS, multiply_adds},
    {INTEGER_MULTIPLY_ADDS, integer_multiply_adds},
    {BFLOAT16_MULTIPLY_ADDS, bfloat16_multiply_adds},
    {TILE_MULTIPLIES, tile_multiplies},
    {TRANSFORMED_WEIGHTS, transformed_weights},
    {CALLS, calls},
    {L2_BYTES, l2_bytes},
    {L3_BYTES, l3_bytes},
    {MEMORY_BYTES, memory_bytes},
    {STREAMED_BYTES, streamed_bytes},
};

/* The probes take turns and each keeps its best trial, so that other work on the machine spoils none of them. */
static void measure(struct bench *bench)
{
    double best[COUNT_OF(probes)];
    for (int round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < COUNT_OF(probes); i++) {
            double other_cost, seconds;
            const double before = thread_seconds(), count = probes[i].run(bench, &other_cost), start = thread_seconds();
            if (count == 0)
                continue;
            int64_t runs = 0;
            /* Reading the clock is a system call, so many runs share one. */
            const int64_t batch = (int64_t)(trial_seconds / 8 / fmax(start - before, 1e-6)) + 1;
            do {
                for (const int64_t end = runs + batch; runs < end; runs++)
                    probes[i].run(bench, &other_cost);
                seconds = thread_seconds() - start;
            } while (seconds < trial_seconds);
            const double time = 1e9 * seconds / (double)runs;
            best[i] = round ? fmin(best[i], time) : time;
            bench->device.machine.nanoseconds[probes[i].kind] = fmax(best[i] - other_cost, best[i] / 10) / count;
        }
    }
}

static void fill(struct bench *bench)
{
    for (int i = 0; i < SMALL_FLOATS; i++)
        bench->inputs[i] = bench->weights[i] = 1 + (float)(i % 7);
    memset(bench->large, 0x3f, bench->large_bytes);

    const struct microkernel *kernel = microkernel_for(bench->device.isa, GEMM_INT8);
    const int64_t depth = (int64_t)DEPTH_STEPS * kernel->depth_step, panel_bytes = packed_bytes(kernel, depth, PANEL);
    kernel->pack(&(struct pack_source){bench->large, depth, COLUMNS, COLUMNS, 1, 1, RESTRIDE_INT8},
                 bench->integer_panels, panel_bytes);
    for (int panel = 0; kernel->annotate && panel < COLUMNS / PANEL; panel++)
        kernel->annotate(bench->integer_panels + panel * panel_bytes, depth);
}

restride_status calibrate(const char *isa_choice, struct text *text)
{
    struct bench bench = {0};
    TRY(isa_choose(isa_choice, &bench.chosen_isa));
    /* A dot product of bytes has the price of a multiply-add, and a profile serves the extensions too. */
    bench.device.isa = isa_base(bench.chosen_isa);
    TRY(machine_load(NULL, &bench.device.machine));
    bench.large_bytes = (size_t)round_up(
        clamp_i64(3 * (int64_t)bench.device.machine.l3_bytes, LEAST_LARGE_BYTES, MOST_LARGE_BYTES), 1 << 20);
    TRY_ALLOC(bench.large = memory_aligned(bench.large_bytes + 4 * sizeof(float) * SMALL_FLOATS));
    bench.inputs = (float *)(bench.large + bench.large_bytes);
    bench.weights = bench.inputs + SMALL_FLOATS;
    /* Half a page off, since a load waits for a store to the same place in another page. */
    bench.results = bench.weights + SMALL_FLOATS + 512;
    bench.integer_panels = (char *)(bench.results + SMALL_FLOATS);
    fill(&bench);
    measure(&bench);
    memory_free(bench.large);
    text_format(text,
                "# Measured on %s with %s. barrier_ns, and the prices of units that it lacks, are those of the "
                "built-in profile %s.\n",
                machine_topology()->name, isa_name(bench.chosen_isa), bench.device.machine.name);
    machine_write(&bench.device.machine, text);
    return RESTRIDE_OK;
}
