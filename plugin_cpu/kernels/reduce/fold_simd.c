#include "plugin_cpu/kernels/reduce/fold.h"

#include "plugin_cpu/simd/simd.h"

#include <math.h>

enum { CHAINS = 4, PREFETCH_FLOATS = 512, LINE_FLOATS = 16 };

ALWAYS_INLINE vec identity(enum fold_kind kind)
{
    if (kind == FOLD_MAX || kind == FOLD_MIN)
        return vec_splat(kind == FOLD_MAX ? -INFINITY : INFINITY);
    return vec_splat(kind == FOLD_PRODUCT ? 1 : 0);
}

ALWAYS_INLINE vec join(enum fold_kind kind, vec a, vec b)
{
    if (kind == FOLD_MAX)
        return vec_max_or_nan(a, b);
    if (kind == FOLD_MIN)
        return vec_min_or_nan(a, b);
    return kind == FOLD_PRODUCT ? a * b : a + b;
}

ALWAYS_INLINE vec take_in(enum fold_kind kind, vec total, vec x)
{
    return kind == FOLD_SQUARES ? (vec)vec_fma(x, x, total) : join(kind, total, x);
}

/* `count` vectors that are `stride` apart, in several chains to hide the latency. */
ALWAYS_INLINE vec fold_vectors(enum fold_kind kind, const float *from, int64_t stride, int64_t count, int64_t lanes)
{
    vec total = identity(kind);
    int64_t k = 0;
    if (count >= CHAINS) {
        vec chains[CHAINS] = {total, total, total, total};
        for (; k + CHAINS <= count; k += CHAINS) {
            UNROLL
            for (int i = 0; i < CHAINS; i++)
                chains[i] = take_in(kind, chains[i], vec_load_up_to(from + (k + i) * stride, lanes));
        }
        total = join(kind, join(kind, chains[0], chains[1]), join(kind, chains[2], chains[3]));
    }
    for (; k < count; k++)
        total = take_in(kind, total, vec_load_up_to(from + k * stride, lanes));
    return total;
}

ALWAYS_INLINE void add_to_totals(enum fold_kind kind, const struct fold *fold, float *totals, vec part)
{
    vec_store(totals, fold->is_first ? part : join(kind, vec_load(totals), part));
}

ALWAYS_INLINE void fold_columns(enum fold_kind kind, const struct fold *fold, const float *from, float *totals,
                                int64_t ahead)
{
    vec parts[CHAINS] = {identity(kind), identity(kind), identity(kind), identity(kind)};
    for (int64_t k = 0; k < fold->run; k++) {
        const float *at = from + k * fold->run_stride;
        UNROLL
        for (int64_t i = 0; i < CHAINS; i++) {
            if (i * LANES % LINE_FLOATS == 0)
                __builtin_prefetch(at + ahead + i * LANES);
            parts[i] = take_in(kind, parts[i], vec_load(at + i * LANES));
        }
    }
    UNROLL
    for (int64_t i = 0; i < CHAINS; i++)
        add_to_totals(kind, fold, totals + i * LANES, parts[i]);
}

ALWAYS_INLINE void fold_across(enum fold_kind kind, const struct fold *given)
{
    const struct fold fold = *given;
    const int64_t group = (int64_t)CHAINS * LANES;
    /* The hardware does not foresee the jump to the next row of a view. */
    const int64_t ahead = (1 + PREFETCH_FLOATS / (fold.width * fold.run)) * fold.row_stride;
    for (int64_t row = 0; row < fold.rows; row++) {
        const float *from = fold.from + row * fold.row_stride;
        float *totals = fold.totals + row * fold.totals_stride;
        int64_t column = 0;
        for (; column + group <= fold.width; column += group)
            fold_columns(kind, &fold, from + column, totals + column, ahead);
        __builtin_prefetch(from + ahead + column);
        __builtin_prefetch(from + ahead + fold.width - 1);
        for (; column + LANES <= fold.width; column += LANES)
            add_to_totals(kind, &fold, totals + column,
                          fold_vectors(kind, from + column, fold.run_stride, fold.run, LANES));
        if (column < fold.width)
            add_to_totals(kind, &fold, totals + column,
                          fold_vectors(kind, from + column, fold.run_stride, fold.run, fold.width % LANES));
    }
}

/* The total is in lane 0. */
ALWAYS_INLINE vec fold_run(enum fold_kind kind, const float *from, int64_t stride, int64_t count)
{
    vec total = identity(kind);
    if (stride != 1 || count < 4) {
        for (int64_t k = 0; k < count; k++)
            total = take_in(kind, total, vec_splat(from[k * stride]));
        return total;
    }
    total = fold_vectors(kind, from, LANES, count / LANES, LANES);
    const int rest = (int)(count % LANES);
    if (rest)
        total = vec_select(ivec_iota() < rest, take_in(kind, total, vec_load_first(from + count - rest, rest)), total);
    UNROLL
    for (int distance = LANES / 2; distance > 0; distance /= 2)
        total = join(kind, total, vec_permute(total, ivec_iota() ^ distance));
    return total;
}

ALWAYS_INLINE void fold_along(enum fold_kind kind, const struct fold *given)
{
    const struct fold fold = *given;
    for (int64_t row = 0; row < fold.rows; row++) {
        for (int64_t column = 0; column < fold.width; column++) {
            float *total = fold.totals + row * fold.totals_stride + column;
            const vec part =
                fold_run(kind, fold.from + row * fold.row_stride + column * fold.stride, fold.run_stride, fold.run);
            *total = fold.is_first ? part[0] : join(kind, vec_splat(*total), part)[0];
        }
    }
}

/* clang-format off */
#define DEFINE_FOLDS(name, kind) \
    static void name##_across(const struct fold *fold) { fold_across(kind, fold); } \
    static void name##_along(const struct fold *fold) { fold_along(kind, fold); }

DEFINE_FOLDS(sum, FOLD_SUM)
DEFINE_FOLDS(squares, FOLD_SQUARES)
DEFINE_FOLDS(product, FOLD_PRODUCT)
DEFINE_FOLDS(max, FOLD_MAX)
DEFINE_FOLDS(min, FOLD_MIN)
/* clang-format on */

const struct fold_kernels PER_ISA(fold_kernels) = {
    {sum_across, squares_across, product_across, max_across, min_across},
    {sum_along, squares_along, product_along, max_along, min_along},
};
