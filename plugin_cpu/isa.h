/* The instruction sets, and the choice among the builds of a family's kernels. */
#ifndef PLUGIN_CPU_ISA_H
#define PLUGIN_CPU_ISA_H

#include "ir/base/status.h"

enum isa { ISA_PORTABLE, ISA_PORTABLE16, ISA_NEON, ISA_AVX2, ISA_AVX512, ISA_COUNT };

const char *isa_name(enum isa isa);
int isa_lanes(enum isa isa);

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
