/* The instruction sets, and the choice among the builds of a family's kernels. */
#ifndef PLUGIN_CPU_ISA_H
#define PLUGIN_CPU_ISA_H

#include "base/status.h"

/* What a processor can do. A micro-kernel names those that it needs. */
enum cpu_feature {
    CPU_AVX2 = 1 << 0,   /* with FMA and F16C */
    CPU_AVX512 = 1 << 1, /* F, VL, DQ and BW */
    CPU_NEON = 1 << 2,
    CPU_16_LANES = 1 << 3, /* test builds pretend to have them */
};

typedef uint32_t cpu_features;

/* A named set of features, and the build of the vector layer for it. */
enum isa { ISA_PORTABLE, ISA_PORTABLE16, ISA_NEON, ISA_AVX2, ISA_AVX512, ISA_COUNT };

const char *isa_name(enum isa isa);
int isa_lanes(enum isa isa);

cpu_features isa_features(enum isa isa);

/* The best one that needs no more than these. */
enum isa isa_with_features(cpu_features features);

/* Whether it was built, and this processor runs it. */
bool isa_is_available(enum isa isa);

/* NULL or "auto" gives the best one available. */
restride_status isa_choose(const char *name, enum isa *isa);

/* The instruction set for channel blocks of this size (0: not blocked): `isa`, unless its vectors are wider than a
 * block. */
enum isa isa_for_block(enum isa isa, int block);

/* clang-format off */
#ifdef HAVE_ISA_PORTABLE16
#define IF_PORTABLE16(...) __VA_ARGS__
#else
#define IF_PORTABLE16(...)
#endif
#ifdef HAVE_ISA_NEON
#define IF_NEON(...) __VA_ARGS__
#else
#define IF_NEON(...)
#endif
#ifdef HAVE_ISA_AVX2
#define IF_X86(...) __VA_ARGS__
#else
#define IF_X86(...)
#endif

/* The best first. */
#define FOR_EACH_BUILD(X) IF_X86(X(avx512) X(avx2)) IF_NEON(X(neon)) IF_PORTABLE16(X(portable16)) X(portable)

/* For a `struct NAME` of kernels, which a _simd.c file defines as `const struct NAME PER_ISA(NAME)`, this declares each
 * build and `NAME_for(isa)`. */
#define DECLARE_PER_ISA(name) \
    extern const struct name name##_portable, name##_portable16, name##_neon, name##_avx2, name##_avx512; \
    static inline const struct name *name##_for(enum isa isa) \
    { \
        static const struct name *const builds[ISA_COUNT] = { \
            [ISA_PORTABLE] = &name##_portable, \
            IF_PORTABLE16([ISA_PORTABLE16] = &name##_portable16,) \
            IF_NEON([ISA_NEON] = &name##_neon,) \
            IF_X86([ISA_AVX2] = &name##_avx2, [ISA_AVX512] = &name##_avx512,) \
        }; \
        return builds[isa]; \
    } \
    struct name
/* clang-format on */

#endif
