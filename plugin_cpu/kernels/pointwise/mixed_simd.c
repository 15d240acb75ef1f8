#include "plugin_cpu/kernels/pointwise/mixed.h"

#include "plugin_cpu/simd/simd.h"

/* The compiler vectorises loops of this constant length, with the widening and narrowing that each needs. */
enum { BLOCK = 32 };

/* Out of range, C leaves the conversion undefined. This is what the reference does. */
static inline int64_t truncated(float x)
{
    return x >= -0x1p63F && x < 0x1p63F ? (int64_t)x : INT64_MIN;
}

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types */
#define DEFINE_SPAN(name, first_type, other_type, input_count, result_type, expression) \
    ALWAYS_INLINE void name##_block(const first_type *restrict x, const other_type *restrict y, \
                                    const other_type *restrict z, result_type *restrict result, int64_t count) \
    { \
        for (int64_t i = 0; i < count; i++) { \
            const first_type a = x[i]; \
            const other_type b = y[i], c = z[i]; \
            (void)b, (void)c; \
            result[i] = (result_type)(expression); \
        } \
    } \
    static void name(const void *const *inputs, void *result, int64_t count) \
    { \
        const first_type *x = inputs[0]; \
        const other_type *y = inputs[(input_count) > 1], *z = inputs[(input_count) - 1]; \
        int64_t i = 0; \
        for (; i + BLOCK <= count; i += BLOCK) \
            name##_block(x + i, y + i, z + i, (result_type *)result + i, BLOCK); \
        name##_block(x + i, y + i, z + i, (result_type *)result + i, count - i); \
    }

#define DEFINE_CASTS(name, type, real, integer) \
    DEFINE_SPAN(name##_to_float32, type, type, 1, float, real) \
    DEFINE_SPAN(name##_to_int32, type, type, 1, int32_t, integer) \
    DEFINE_SPAN(name##_to_int64, type, type, 1, int64_t, integer) \
    DEFINE_SPAN(name##_to_bool, type, type, 1, uint8_t, a != 0)
/* NOLINTEND(bugprone-macro-parentheses) */
#define CASTS_FROM(name) {name##_to_float32, name##_to_int32, name##_to_int64, name##_to_bool}

DEFINE_CASTS(float32, float, a, truncated(a))
DEFINE_CASTS(int32, int32_t, a, a)
DEFINE_CASTS(int64, int64_t, a, a)
DEFINE_CASTS(truth, uint8_t, a != 0, a != 0)
DEFINE_SPAN(equal, float, float, 2, uint8_t, a == b)
DEFINE_SPAN(less, float, float, 2, uint8_t, a < b)
DEFINE_SPAN(less_or_equal, float, float, 2, uint8_t, a <= b)
DEFINE_SPAN(greater, float, float, 2, uint8_t, a > b)
DEFINE_SPAN(greater_or_equal, float, float, 2, uint8_t, a >= b)
DEFINE_SPAN(where4, uint8_t, uint32_t, 3, uint32_t, a ? b : c)
DEFINE_SPAN(where8, uint8_t, uint64_t, 3, uint64_t, a ? b : c)
/* clang-format on */

const struct mixed_kernels PER_ISA(mixed_kernels) = {
    {CASTS_FROM(float32), CASTS_FROM(int32), CASTS_FROM(int64), CASTS_FROM(truth)},
    {equal, less, less_or_equal, greater, greater_or_equal},
    where4,
    where8,
};
