/* The vector loops of attention. */
#ifndef PLUGIN_CPU_KERNELS_ATTENTION_ROWS_H
#define PLUGIN_CPU_KERNELS_ATTENTION_ROWS_H

#include "plugin_cpu/isa.h"

struct score_scaling {
    float scale, softcap;
};

/* The scores have room for whole vectors. */
struct score_row {
    float *scores;
    const float *mask; /* or NULL */
    int64_t count;
    float greatest, sum; /* the results */
};

/* Rows of keys or of values. */
struct cache_rows {
    const float *data;
    int64_t count, size, stride;
};

struct rotary_rows {
    const float *from, *cosines, *sines;
    float *to; /* it may be `from` */
    int64_t count, from_stride, cosine_stride, sine_stride, to_stride;
    int64_t size, width;
    bool interleaves, by_element;
};

struct attention_kernels {
    /* Each score becomes exp(its scaled, capped and masked value - the greatest of those). If that is minus infinity,
     * they become 0. */
    void (*exponentiate)(struct score_row *rows, int64_t count, struct score_scaling scaling);

    /* The keys from the first to the last whose mask is not below its greatest element by more than `margin`. */
    void (*find_unmasked)(const float *mask, float margin, int64_t *first, int64_t *end);

    /* scores[q * pitch + k] = queries[q] . keys[k], with room for whole vectors. */
    void (*score_keys)(const struct cache_rows *keys, const float *const *queries, int64_t query_count, float *scores,
                       int64_t pitch);

    /* to[q * to_pitch + i] = the sum over k of weights[q * pitch + k] * values[k][i] */
    void (*weigh_values)(const struct cache_rows *values, const float *weights, int64_t query_count, int64_t pitch,
                         float *to, int64_t to_pitch);

    /* to = to * own + added * factor. `added` may be NULL. */
    void (*mix)(float *to, float own, const float *added, float factor, int64_t count);

    float (*sum_magnitudes)(const float *from, int64_t count);
    void (*rotate)(const struct rotary_rows *rows);
};

DECLARE_PER_ISA(attention_kernels);

#endif
