#include "plugin_cpu/kernels/gemm/self_test.h"

#include "plugin_cpu/kernels/gemm/epilogue.h"

#include <stdatomic.h>

enum { ROWS = 19, COLUMNS = 83, LONGEST_DEPTH = 140 };

/* Small integers, whose sums are exact in every type and order. */
struct operands {
    float a[ROWS * LONGEST_DEPTH], b[LONGEST_DEPTH * COLUMNS];
    uint8_t a_bytes[ROWS * LONGEST_DEPTH];
    int8_t b_bytes[LONGEST_DEPTH * COLUMNS];
    uint32_t results[2][ROWS * COLUMNS]; /* floats or integers */
};

static restride_status multiply(const struct microkernel *kernel, const struct operands *operands, int64_t depth,
                                void *results)
{
    const bool has_bytes = kernel->type == GEMM_INT8;
    const int64_t panel_bytes = packed_bytes(kernel, depth, PANEL), panel_count = ceil_div(COLUMNS, PANEL);
    const int64_t scratch_offset = round_up(panel_count * panel_bytes, CACHE_LINE_BYTES);
    char *panels = memory_aligned((size_t)(scratch_offset + gemm_scratch_bytes(kernel, depth)));
    TRY_ALLOC(panels);
    kernel->pack(&(struct pack_source){has_bytes ? (const void *)operands->b_bytes : operands->b, depth, COLUMNS,
                                       COLUMNS, 1, 1, has_bytes ? RESTRIDE_INT8 : RESTRIDE_FLOAT32},
                 panels, panel_bytes);
    for (int64_t panel = 0; kernel->annotate && panel < panel_count; panel++)
        kernel->annotate(panels + panel * panel_bytes, depth);
    const struct requantization sums = plain_sums(depth);
    gemm_multiply(kernel,
                  &(struct gemm){ROWS, COLUMNS, depth, has_bytes ? (const void *)operands->a_bytes : operands->a,
                                 .a_row_stride = LONGEST_DEPTH, .panels = panels, .c = results,
                                 .c_map = row_major_map(COLUMNS), .scratch = panels + scratch_offset,
                                 .requantization = has_bytes ? &sums : NULL});
    memory_free(panels);
    return RESTRIDE_OK;
}

static restride_status compare(const struct microkernel *kernel, struct operands *operands)
{
    for (int i = 0; i < ROWS * LONGEST_DEPTH; i++)
        operands->a[i] = operands->a_bytes[i] = (uint8_t)(i * 37 % 251);
    for (int i = 0; i < LONGEST_DEPTH * COLUMNS; i++)
        operands->b[i] = operands->b_bytes[i] = (int8_t)(i * 29 % 241 - 120);
    const struct microkernel *portable = microkernel_for(ISA_PORTABLE, kernel->round_row ? GEMM_FLOAT32 : GEMM_INT8);
    /* With a last, partial tile of the depth, and without. */
    for (int64_t depth = 128; depth <= LONGEST_DEPTH; depth += LONGEST_DEPTH - 128) {
        TRY(multiply(kernel, operands, depth, operands->results[0]));
        TRY(multiply(portable, operands, depth, operands->results[1]));
        if (memcmp(operands->results[0], operands->results[1], sizeof operands->results[0]) != 0)
            return UNSUPPORTED(
                "this processor's unit for products of %s gives wrong results in Restride; choose another "
                "instruction set, and please report it",
                kernel->round_row ? "bfloat16" : "bytes");
    }
    return RESTRIDE_OK;
}

restride_status test_microkernel(const struct microkernel *kernel)
{
    struct operands *operands = memory_zeroed(1, sizeof *operands);
    TRY_ALLOC(operands);
    const restride_status status = compare(kernel, operands);
    memory_free(operands);
    return status;
}

restride_status test_microkernel_once(enum isa isa, enum gemm_type type)
{
    static atomic_bool has_passed[ISA_COUNT][2];
    atomic_bool *passed = &has_passed[isa][type == GEMM_ROUNDED];
    if (!atomic_load(passed))
        TRY(test_microkernel(microkernel_for(isa, type)));
    atomic_store(passed, true);
    return RESTRIDE_OK;
}
