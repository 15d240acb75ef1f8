/* The instruction sets, and the choice among the builds of a family's kernels. */
#ifndef PLUGIN_CPU_ISA_H
#define PLUGIN_CPU_ISA_H

#include "base/status.h"

/* What a processor can do. A micro-kernel names those that it needs. */
enum cpu_feature {
    CPU_AVX2 = 1 << 0,   /* with FMA and F16C */
    CPU_AVX512 = 1 << 1, /* F, VL, DQ and BW */
    CPU_NEON = 1 << 2,
    CPU_AVX_VNNI = 1 << 3,
    CPU_AVX512_VNNI = 1 << 4,
    CPU_NEON_DOT = 1 << 5,
    CPU_NEON_I8MM = 1 << 6,
    CPU_AVX512_BF16 = 1 << 7,
    CPU_NEON_BF16 = 1 << 8,
    CPU_AMX = 1 << 9, /* tiles of bytes and of bfloat16 */
    /* Test builds pretend to have these. */
    CPU_16_LANES = 1 << 10,
    CPU_EMULATED_VNNI = 1 << 11,
    CPU_EMULATED_BF16 = 1 << 12,
    CPU_EMULATED_AMX = 1 << 13,
};

typedef uint32_t cpu_features;

/* A named set of features, the worst first. Each is a build of the vector layer, or extends one by dot products
 * and matrix units. */
enum isa {
    ISA_PORTABLE,
    ISA_PORTABLE16,
    ISA_PORTABLE16_VNNI,
    ISA_PORTABLE16_BF16,
    ISA_PORTABLE16_AMX,
    ISA_NEON,
    ISA_NEON_DOT,
    ISA_NEON_I8MM,
    ISA_NEON_BF16,
    ISA_AVX2,
    ISA_AVX2_EMULATED_VNNI,
    ISA_AVX_VNNI,
    ISA_AVX512,
    ISA_AVX512_VNNI,
    ISA_AVX512_BF16,
    ISA_AMX,
    ISA_COUNT,
};

/* The one that it extends, or itself. */
enum isa isa_base(enum isa isa);

/* The one that has its dot product of bytes and nothing more. */
enum isa isa_for_bytes(enum isa isa);

bool isa_multiplies_bfloat16(enum isa isa);

const char *isa_name(enum isa isa);
int isa_lanes(enum isa isa);

cpu_features isa_features(enum isa isa);

/* The best one that needs no more than these. */
enum isa isa_with_features(cpu_features features);

/* Whether it was built, and this processor runs it. */
bool isa_is_available(enum isa isa);

/* NULL or "auto" gives the best one available, short of AMX. Choosing that asks the system for its registers. */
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

#define FOR_EACH_EXTENSION(X, with) \
    IF_X86(X(with, AVX512_VNNI, avx512_vnni) X(with, AVX_VNNI, avx_vnni)) \
    IF_X86(IF_PORTABLE16(X(with, AVX2_EMULATED_VNNI, avx2_emulated_vnni))) \
    IF_NEON(X(with, NEON_I8MM, neon_i8mm) X(with, NEON_DOT, neon_dot)) \
    IF_PORTABLE16(X(with, PORTABLE16_VNNI, portable16_vnni))

/* For a `struct NAME` of kernels, which a _simd.c file defines as `const struct NAME PER_ISA(NAME)`, this declares each
 * build and `NAME_for(isa)`. */
#define DECLARE_PER_ISA(name) DECLARE_BUILDS(name, , , isa_base(isa))

/* The same for an _int8_simd.c file, which defines `PER_EXTENSION(NAME)`. */
#define DECLARE_PER_EXTENSION(name) \
    DECLARE_BUILDS(name, FOR_EACH_EXTENSION(DECLARE_EXTENSION, name), FOR_EACH_EXTENSION(LIST_EXTENSION, name), isa_for_bytes(isa))

#define DECLARE_EXTENSION(name, upper, lower) extern const struct name name##_##lower;
#define LIST_EXTENSION(name, upper, lower) [ISA_##upper] = &name##_##lower,
#define DECLARE_BUILDS(name, more_declarations, more_builds, index) \
    extern const struct name name##_portable, name##_portable16, name##_neon, name##_avx2, name##_avx512; \
    more_declarations \
    static inline const struct name *name##_for(enum isa isa) \
    { \
        static const struct name *const builds[ISA_COUNT] = { \
            [ISA_PORTABLE] = &name##_portable, \
            IF_PORTABLE16([ISA_PORTABLE16] = &name##_portable16,) \
            IF_NEON([ISA_NEON] = &name##_neon,) \
            IF_X86([ISA_AVX2] = &name##_avx2, [ISA_AVX512] = &name##_avx512,) \
            more_builds \
        }; \
        return builds[index]; \
    } \
    struct name
/* clang-format on */

#endif
