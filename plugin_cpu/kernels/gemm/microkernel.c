#include "plugin_cpu/kernels/gemm/microkernel.h"

#include "ir/semantics/quantization.h"

#define DECLARE(build)                                                                                                 \
    extern const struct microkernel int8_microkernel_##build;                                                          \
    extern const struct block_microkernels block_microkernels_##build;
FOR_EACH_BUILD(DECLARE)

#define DECLARE_INT8(name, upper, lower) extern const struct microkernel name##_##lower;
#define LIST_INT8(name, upper, lower) &name##_##lower,
FOR_EACH_EXTENSION(DECLARE_INT8, int8_microkernel)

#define LIST(build)                                                                                                    \
    &float_microkernels_##build.float32, &float_microkernels_##build.float16, &float_microkernels_##build.bfloat16,    \
        &int8_microkernel_##build, &block_microkernels_##build.bits2, &block_microkernels_##build.bits4,               \
        &block_microkernels_##build.bits8,

/* The best first. The portable ones need no feature. */
static const struct microkernel *const microkernels[] = {FOR_EACH_EXTENSION(LIST_INT8, int8_microkernel)
                                                             FOR_EACH_BUILD(LIST)};

const struct microkernel *microkernel_for(enum isa isa, enum gemm_type type)
{
    const cpu_features forbidden = ~isa_features(isa);
    const struct microkernel *const *kernel = microkernels;
    while ((*kernel)->type != type || (*kernel)->features & forbidden)
        kernel++;
    return *kernel;
}

enum gemm_type gemm_type_of(const restride_node *node, int64_t rows)
{
    const int64_t few_rows = 32;
    const bool may_narrow = rows > 0 && rows <= few_rows;
    const restride_value *weights = node->inputs[1];
    if (type_is_byte(node->inputs[0]->type))
        return GEMM_INT8;
    if (weights->type != RESTRIDE_FLOAT32)
        return type_bits(weights->type) == 2   ? GEMM_BLOCKS2
               : type_bits(weights->type) == 4 ? GEMM_BLOCKS4
                                               : GEMM_BLOCKS8;
    if (may_narrow && weights->narrowest_type == RESTRIDE_FLOAT16)
        return GEMM_FLOAT16;
    return may_narrow && weights->narrowest_type == RESTRIDE_BFLOAT16 ? GEMM_BFLOAT16 : GEMM_FLOAT32;
}
