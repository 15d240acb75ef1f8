#include "plugin_cpu/isa.h"

#include "base/platform/process.h"

#include <string.h>

#ifdef HAVE_ISA_AVX2
#include <cpuid.h>
#endif

enum {
    EMULATED_VNNI = CPU_16_LANES | CPU_EMULATED_VNNI,
    NEON_I8MM = CPU_NEON | CPU_NEON_DOT | CPU_NEON_I8MM,
    AVX512_VNNI = CPU_AVX2 | CPU_AVX512 | CPU_AVX512_VNNI,
    BFLOAT16_UNITS = CPU_AVX512_BF16 | CPU_NEON_BF16 | CPU_AMX | CPU_EMULATED_BF16 | CPU_EMULATED_AMX,
};

static const struct {
    const char *name;
    cpu_features features;
    int lanes;
    enum isa base, narrower;
} isas[ISA_COUNT] = {
    [ISA_PORTABLE] = {"portable", 0, 4, ISA_PORTABLE},
    [ISA_PORTABLE16] = {"portable16", CPU_16_LANES, 16, ISA_PORTABLE16, ISA_PORTABLE},
    [ISA_PORTABLE16_VNNI] = {"portable16-vnni", EMULATED_VNNI, 16, ISA_PORTABLE16, ISA_PORTABLE},
    [ISA_PORTABLE16_BF16] = {"portable16-bf16", EMULATED_VNNI | CPU_EMULATED_BF16, 16, ISA_PORTABLE16, ISA_PORTABLE},
    [ISA_PORTABLE16_AMX] = {"portable16-amx", EMULATED_VNNI | CPU_EMULATED_AMX, 16, ISA_PORTABLE16, ISA_PORTABLE},
    [ISA_NEON] = {"neon", CPU_NEON, 4, ISA_NEON},
    [ISA_NEON_DOT] = {"neon-dot", CPU_NEON | CPU_NEON_DOT, 4, ISA_NEON},
    [ISA_NEON_I8MM] = {"neon-i8mm", NEON_I8MM, 4, ISA_NEON},
    [ISA_NEON_BF16] = {"neon-bf16", NEON_I8MM | CPU_NEON_BF16, 4, ISA_NEON},
    [ISA_AVX2] = {"avx2", CPU_AVX2, 8, ISA_AVX2},
    [ISA_AVX2_EMULATED_VNNI] = {"avx2-emulated-vnni", CPU_AVX2 | CPU_EMULATED_VNNI, 8, ISA_AVX2},
    [ISA_AVX_VNNI] = {"avx-vnni", CPU_AVX2 | CPU_AVX_VNNI, 8, ISA_AVX2},
    [ISA_AVX512] = {"avx512", CPU_AVX2 | CPU_AVX512, 16, ISA_AVX512, ISA_AVX2},
    [ISA_AVX512_VNNI] = {"avx512-vnni", AVX512_VNNI, 16, ISA_AVX512, ISA_AVX2},
    [ISA_AVX512_BF16] = {"avx512-bf16", AVX512_VNNI | CPU_AVX512_BF16, 16, ISA_AVX512, ISA_AVX2},
    [ISA_AMX] = {"amx", AVX512_VNNI | CPU_AVX512_BF16 | CPU_AMX, 16, ISA_AVX512, ISA_AVX2},
};

enum isa isa_base(enum isa isa)
{
    return isas[isa].base;
}

enum isa isa_for_bytes(enum isa isa)
{
    return isas[isa].features & BFLOAT16_UNITS ? isa_with_features(isas[isa].features & ~BFLOAT16_UNITS) : isa;
}

bool isa_multiplies_bfloat16(enum isa isa)
{
    return isas[isa].features & BFLOAT16_UNITS;
}

const char *isa_name(enum isa isa)
{
    return isas[isa].name;
}

int isa_lanes(enum isa isa)
{
    return isas[isa].lanes;
}

cpu_features isa_features(enum isa isa)
{
    return isas[isa].features;
}

enum isa isa_with_features(cpu_features features)
{
    int isa = ISA_COUNT - 1;
    while (isas[isa].features & ~features)
        isa--;
    return (enum isa)isa;
}

/* Those for which there is a build. */
static cpu_features detect_features(void)
{
    cpu_features features = 0 IF_PORTABLE16(| EMULATED_VNNI | CPU_EMULATED_BF16 | CPU_EMULATED_AMX);
#ifdef HAVE_ISA_AVX2
    /* clang 14's __builtin_cpu_supports does not know F16C. */
    unsigned eax, ebx, ecx, edx;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __get_cpuid(1, &eax, &ebx, &ecx, &edx) &&
        ecx & bit_F16C)
        features |= CPU_AVX2;
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw"))
        features |= CPU_AVX512;
    if (__builtin_cpu_supports("avx512vnni"))
        features |= CPU_AVX512_VNNI;
    enum { AMX_BF16_TILE_AND_INT8 = 1 << 22 | 1 << 24 | 1 << 25 };
    if (__get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx))
        features |= (eax & bit_AVXVNNI ? CPU_AVX_VNNI : 0) | (eax & bit_AVX512BF16 ? CPU_AVX512_BF16 : 0);
    if (features & CPU_AVX512_BF16 && __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) &&
        !(~edx & AMX_BF16_TILE_AND_INT8))
        features |= CPU_AMX;
#endif
#ifdef HAVE_ISA_NEON
    const struct arm_extensions arm = arm_extensions();
    features |= CPU_NEON | (arm.has_dot ? CPU_NEON_DOT : 0) | (arm.has_i8mm ? CPU_NEON_I8MM : 0) |
                (arm.has_bf16 ? CPU_NEON_BF16 : 0);
#endif
    return features;
}

bool isa_is_available(enum isa isa)
{
    /* In a virtual machine each CPUID takes a trip to the host. */
    static uint64_t known;
    uint64_t features = __atomic_load_n(&known, __ATOMIC_RELAXED);
    if (!features)
        __atomic_store_n(&known, features = 1ULL << 32 | detect_features(), __ATOMIC_RELAXED);
    return !(isas[isa].features & ~features);
}

static restride_status make_ready(enum isa isa)
{
    if (!isa_is_available(isa))
        return UNSUPPORTED("the instruction set %s is not available on this processor", isas[isa].name);
#ifdef HAVE_ISA_AVX2
    const char *obstacle = isas[isa].features & CPU_AMX ? request_tile_registers() : NULL;
    if (obstacle)
        return UNSUPPORTED("the system does not let this process use AMX: %s", obstacle);
#endif
    return RESTRIDE_OK;
}

restride_status isa_choose(const char *name, enum isa *isa)
{
    const bool best = !name || strcmp(name, "auto") == 0;
    for (int i = ISA_COUNT - 1; i >= 0; i--) {
        *isa = (enum isa)i;
        if (best ? !(isas[i].features & (EMULATED_VNNI | CPU_AMX)) && isa_is_available(*isa)
                 : strcmp(name, isas[i].name) == 0)
            return make_ready(*isa);
    }
    return INVALID_ARGUMENT(
        "unknown instruction set \"%s\": use auto, amx, avx512-bf16, avx512-vnni, avx512, avx-vnni, "
        "avx2, neon-bf16, neon-i8mm, neon-dot, neon or portable",
        name);
}

enum isa isa_for_block(enum isa isa, int block)
{
    return block && isas[isa].lanes > block ? isas[isa].narrower : isa;
}
