#include "plugin_cpu/isa.h"

#include <string.h>

#ifdef HAVE_ISA_AVX2
#include <cpuid.h>
#endif

static const struct {
    const char *name;
    int lanes;
    enum isa narrower;
} isas[ISA_COUNT] = {
    [ISA_PORTABLE] = {"portable", 4, ISA_PORTABLE},
    [ISA_PORTABLE16] = {"portable16", 16, ISA_PORTABLE},
    [ISA_NEON] = {"neon", 4, ISA_NEON},
    [ISA_AVX2] = {"avx2", 8, ISA_AVX2},
    [ISA_AVX512] = {"avx512", 16, ISA_AVX2},
};

const char *isa_name(enum isa isa)
{
    return isas[isa].name;
}

int isa_lanes(enum isa isa)
{
    return isas[isa].lanes;
}

#ifdef HAVE_ISA_AVX2
/* clang 14's __builtin_cpu_supports does not know it. */
static bool has_f16c(void)
{
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
}
#endif

bool isa_is_available(enum isa isa)
{
#ifdef HAVE_ISA_AVX2
    const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && has_f16c();
    if (isa == ISA_AVX2)
        return has_avx2;
    if (isa == ISA_AVX512)
        return has_avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
               __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
#endif
    return isa == ISA_PORTABLE IF_PORTABLE16(|| isa == ISA_PORTABLE16) IF_NEON(|| isa == ISA_NEON);
}

restride_status isa_choose(const char *name, enum isa *isa)
{
    const bool best = !name || strcmp(name, "auto") == 0;
    for (int i = ISA_COUNT - 1; i >= 0; i--) {
        *isa = (enum isa)i;
        if (best ? *isa != ISA_PORTABLE16 && isa_is_available(*isa) : strcmp(name, isas[i].name) == 0)
            return isa_is_available(*isa)
                       ? RESTRIDE_OK
                       : UNSUPPORTED("the instruction set %s is not available on this processor", name);
    }
    return INVALID_ARGUMENT("unknown instruction set \"%s\": use auto, avx512, avx2, neon or portable", name);
}

enum isa isa_for_block(enum isa isa, int block)
{
    return block && isas[isa].lanes > block ? isas[isa].narrower : isa;
}
