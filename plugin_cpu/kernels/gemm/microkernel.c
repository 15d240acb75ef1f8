#include "plugin_cpu/kernels/gemm/microkernel.h"

#include "ir/semantics/quantization.h"

/* clang-format off */
#define DECLARE_INT8(unused, upper, build) \
    extern const struct microkernel int8_microkernel_##build; \
    extern const struct int8_block_microkernels int8_block_microkernels_##build;
#define DECLARE(build) DECLARE_INT8(, , build) extern const struct block_microkernels block_microkernels_##build;
FOR_EACH_EXTENSION(DECLARE_INT8, )
FOR_EACH_BUILD(DECLARE)

#define LIST_INT8(unused, upper, build) \
    &int8_microkernel_##build, &int8_block_microkernels_##build.bits4, &int8_block_microkernels_##build.bits8,
#define LIST(build) \
    &float_microkernels_##build.float32, &float_microkernels_##build.float16, &float_microkernels_##build.bfloat16, \
    &block_microkernels_##build.bits2, &block_microkernels_##build.bits4, &block_microkernels_##build.bits8, \
    LIST_INT8(, , build)

extern const struct microkernel int8_microkernel_amx, rounded_microkernel_amx, rounded_microkernel_avx512_bf16,
    rounded_microkernel_neon_bf16, int8_microkernel_portable16_amx, rounded_microkernel_portable16_amx,
    rounded_microkernel_portable16_bf16;

/* The best first. The portable ones need no feature. */
static const struct microkernel *const microkernels[] = {
    IF_X86(&int8_microkernel_amx, &rounded_microkernel_amx, &rounded_microkernel_avx512_bf16,)
    IF_NEON(&rounded_microkernel_neon_bf16,)
    IF_PORTABLE16(&int8_microkernel_portable16_amx, &rounded_microkernel_portable16_amx,
                  &rounded_microkernel_portable16_bf16,)
    FOR_EACH_EXTENSION(LIST_INT8, ) FOR_EACH_BUILD(LIST)};
/* clang-format on */

const struct microkernel *microkernel_for(enum isa isa, enum gemm_type type)
{
    const cpu_features forbidden = ~isa_features(isa);
    const struct microkernel *const *kernel = microkernels;
    while ((*kernel)->type != type || (*kernel)->features & forbidden)
        kernel++;
    return *kernel;
}

static enum gemm_type type_of_blocks(const restride_node *node)
{
    const int64_t bytes_suffice = 4;
    const restride_shape *input = &node->inputs[0]->shape;
    const size_t bits = type_bits(node->inputs[1]->type);
    if (bits == 2)
        return GEMM_BLOCKS2;
    if (attr_int(node->attrs, "accuracy_level") == bytes_suffice && input->dims[input->rank - 1] % QUANTIZED_RUN == 0 &&
        attr_int(node->attrs, "block_size") % QUANTIZED_RUN == 0)
        return bits == 4 ? GEMM_BLOCKS4_INT8 : GEMM_BLOCKS8_INT8;
    return bits == 4 ? GEMM_BLOCKS4 : GEMM_BLOCKS8;
}

enum gemm_type gemm_type_of(const restride_node *node, int64_t rows)
{
    const int64_t few_rows = 32;
    const bool may_narrow = rows > 0 && (rows <= few_rows || node->precision == RESTRIDE_PRECISION_BF16);
    const restride_value *weights = node->inputs[1];
    if (type_is_byte(node->inputs[0]->type))
        return GEMM_INT8;
    if (weights->type != RESTRIDE_FLOAT32)
        return type_of_blocks(node);
    if (may_narrow && weights->narrowest_type == RESTRIDE_FLOAT16)
        return GEMM_FLOAT16;
    return may_narrow && weights->narrowest_type == RESTRIDE_BFLOAT16 ? GEMM_BFLOAT16 : GEMM_FLOAT32;
}

bool may_round(enum isa isa, const restride_node *node)
{
    return node->precision == RESTRIDE_PRECISION_BF16 && node->inputs[1]->is_constant && isa_multiplies_bfloat16(isa);
}
