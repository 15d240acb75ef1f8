#include "plugin_cpu/kernels/reduce/typed.h"

#include "plugin_cpu/simd/math.h"

/* A vector of totals takes in so many rows before the next vector does, so that the rows are read almost in order. */
enum { ROWS_AT_ONCE = 8 };

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types */
#define VECTOR_OF(type) type __attribute__((vector_size(4 * LANES)))

#define ADD(a, b) ((a) + (b))
#define MULTIPLY(a, b) ((a) * (b))
#define LESSER(a, b) ((b) < (a) ? (b) : (a))
#define GREATER(a, b) ((b) > (a) ? (b) : (a))
#define LESSER_OR_NAN(a, b) (isnan(b) || (b) < (a) ? (b) : (a))
#define GREATER_OR_NAN(a, b) (isnan(b) || (b) > (a) ? (b) : (a))
#define BLEND(mask, yes, no) ((no) ^ (((yes) ^ (no)) & (__typeof__(no))(mask)))
#define LESSER_LANES(a, b) BLEND((b) < (a), b, a)
#define GREATER_LANES(a, b) BLEND((b) > (a), b, a)

#define DEFINE_FUNCTIONS(name, type, join, join_lanes) \
    typedef VECTOR_OF(type) name##_vector; \
    enum { name##_lanes = sizeof(name##_vector) / sizeof(type) }; \
    ALWAYS_INLINE name##_vector name##_load(const type *from) \
    { \
        name##_vector v; \
        memcpy(&v, from, sizeof v); \
        return v; \
    } \
    ALWAYS_INLINE name##_vector name##_take(name##_vector total, const type *from) \
    { \
        const name##_vector x = name##_load(from); \
        return join_lanes(total, x); \
    } \
    static void name##_combine(void *to, const void *first, const void *second, int64_t count) \
    { \
        const type *a = first, *b = second; \
        int64_t i = 0; \
        for (; i + name##_lanes <= count; i += name##_lanes) { \
            const name##_vector joined = name##_take(name##_load(a + i), b + i); \
            memcpy((type *)to + i, &joined, sizeof joined); \
        } \
        for (; i < count; i++) \
            ((type *)to)[i] = (type)join(a[i], b[i]); \
    } \
    static void name##_combine_at(void *to, const int64_t *offsets, const void *from, int64_t count) \
    { \
        for (int64_t i = 0; i < count; i++) { \
            type *total = (type *)to + offsets[i]; \
            *total = (type)join(*total, ((const type *)from)[i]); \
        } \
    } \
    ALWAYS_INLINE type name##_run(const type *from, int64_t run, int64_t stride) \
    { \
        type total = from[0]; \
        int64_t k = 1; \
        if (stride == 1 && run >= 2 * (int64_t)name##_lanes) { \
            name##_vector part = name##_load(from); \
            for (k = name##_lanes; k + name##_lanes <= run; k += name##_lanes) \
                part = name##_take(part, from + k); \
            total = part[0]; \
            for (int lane = 1; lane < name##_lanes; lane++) \
                total = (type)join(total, part[lane]); \
        } \
        for (; k < run; k++) \
            total = (type)join(total, from[k * stride]); \
        return total; \
    } \
    static void name##_fold(const struct typed_fold *given) \
    { \
        const struct typed_fold fold = *given; \
        type *totals = fold.totals; \
        const int64_t across = fold.stride == 1 ? fold.count - fold.count % name##_lanes : 0; \
        for (int64_t first = 0; across && first < fold.run; first += ROWS_AT_ONCE) \
            for (int64_t i = 0; i < across; i += name##_lanes) { \
                const type *from = (const type *)fold.from + first * fold.run_stride + i; \
                name##_vector part = name##_load(from); \
                for (int64_t k = 1; k < ROWS_AT_ONCE && first + k < fold.run; k++) \
                    part = name##_take(part, from + k * fold.run_stride); \
                if (first || !fold.is_first) \
                    part = name##_take(part, totals + i); \
                memcpy(totals + i, &part, sizeof part); \
            } \
        for (int64_t i = across; i < fold.count; i++) { \
            const type part = name##_run((const type *)fold.from + i * fold.stride, fold.run, fold.run_stride); \
            totals[i] = fold.is_first ? part : (type)join(totals[i], part); \
        } \
    }

/* Sums and products are taken in the unsigned type, which wraps. */
#define DEFINE_INTEGERS(name, type, unsigned_type) \
    DEFINE_FUNCTIONS(name##_add, unsigned_type, ADD, ADD) \
    DEFINE_FUNCTIONS(name##_multiply, unsigned_type, MULTIPLY, MULTIPLY) \
    DEFINE_FUNCTIONS(name##_min, type, LESSER, LESSER_LANES) \
    DEFINE_FUNCTIONS(name##_max, type, GREATER, GREATER_LANES)
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_FUNCTIONS(float32_add, float, ADD, ADD)
DEFINE_FUNCTIONS(float32_multiply, float, MULTIPLY, MULTIPLY)
DEFINE_FUNCTIONS(float32_min, float, LESSER_OR_NAN, vec_min_or_nan)
DEFINE_FUNCTIONS(float32_max, float, GREATER_OR_NAN, vec_max_or_nan)
DEFINE_INTEGERS(int32, int32_t, uint32_t)
DEFINE_INTEGERS(int64, int64_t, uint64_t)
DEFINE_INTEGERS(uint8, uint8_t, uint8_t)

#define FUNCTIONS(name) {name##_combine, name##_combine_at, name##_fold}
#define OPERATIONS(name) {FUNCTIONS(name##_add), FUNCTIONS(name##_multiply), FUNCTIONS(name##_min), FUNCTIONS(name##_max)}
/* clang-format on */

static void sum_widened(const struct typed_fold *fold)
{
    int64_t *totals = fold->totals;
    for (int64_t i = 0; i < fold->count; i++) {
        const int32_t *from = (const int32_t *)fold->from + i * fold->stride;
        uint64_t total = fold->is_first ? 0 : (uint64_t)totals[i];
        for (int64_t k = 0; k < fold->run; k++)
            total += (uint64_t)from[k * fold->run_stride];
        totals[i] = (int64_t)total;
    }
}

static void sum_exponentials_across(const struct typed_fold *fold)
{
    float *totals = fold->totals;
    for (int64_t i = 0; i < fold->count; i += LANES) {
        const int64_t left = fold->count - i;
        const vec shift = vec_load_up_to(fold->shifts + i, left);
        vec total = fold->is_first ? vec_zero() : vec_load_up_to(totals + i, left);
        for (int64_t k = 0; k < fold->run; k++)
            total +=
                vec_exp_bounded(vec_load_up_to((const float *)fold->from + i + k * fold->run_stride, left) - shift);
        vec_store_up_to(totals + i, total, left);
    }
}

/* One of the two strides is 1, or its count is. */
static void sum_exponentials(const struct typed_fold *fold)
{
    if (fold->run_stride != 1) {
        sum_exponentials_across(fold);
        return;
    }
    float *totals = fold->totals;
    for (int64_t i = 0; i < fold->count; i++) {
        const float *from = (const float *)fold->from + i * fold->stride;
        vec total = vec_zero();
        int64_t k = 0;
        for (; k + LANES <= fold->run; k += LANES)
            total += vec_exp_bounded(vec_load(from + k) - fold->shifts[i]);
        const int left = (int)(fold->run - k);
        if (left)
            total +=
                vec_select(ivec_iota() < left, vec_exp(vec_load_first(from + k, left) - fold->shifts[i]), vec_zero());
        totals[i] = vec_sum_lanes(total) + (fold->is_first ? 0 : totals[i]);
    }
}

const struct typed_kernels PER_ISA(typed_kernels) = {
    {OPERATIONS(float32), OPERATIONS(int32), OPERATIONS(int64), OPERATIONS(uint8)}, sum_widened, sum_exponentials};
