/* Attention, with its rotary embedding and its cache. */
#ifndef PLUGIN_CPU_KERNELS_ATTENTION_ATTENTION_H
#define PLUGIN_CPU_KERNELS_ATTENTION_ATTENTION_H

#include "ir/semantics/attention.h"
#include "plugin_cpu/kernels/attention/rows.h"
#include "plugin_cpu/kernels/matmul/operands.h"

offer_function offer_attention, offer_rotary, offer_append_to_cache;

/* A group is a head of the keys and values, with the query heads that share it. */
struct attention_step {
    restride_shape heads, groups; /* the axes before the last two: of the result, and of the keys and values */
    int64_t group_size, queries, keys, depth, width;
    int operands[SINKS_INPUT + 1], output; /* by input; NO_OPERAND for an omitted one */
    struct matrix_strides strides[SINKS_INPUT + 1], output_strides;
    struct attention_window window;
    struct score_scaling scaling;
    bool nan_to_zero, blind_to_zero;
    const struct attention_kernels *kernels;
    const struct float_microkernels *floats;
    int64_t parts; /* of each group */
};

struct attention_group {
    const float *keys, *values;
    int64_t first_head, count, offset;
};

struct attention_row {
    const float *query, *mask;
    float *output;
    float sink; /* minus infinity for none */
    struct key_range seen;
};

struct attention_group attention_group_at(const struct attention_step *step, void *const *operands, int64_t index);

/* So many rows of one head, from `first` on. */
void attention_rows_at(const struct attention_step *step, void *const *operands, const struct attention_group *group,
                       int64_t member, int64_t first, int64_t count, struct attention_row *rows);

/* Of all the queries together. */
struct key_range keys_of_group(const struct attention_step *step, const struct attention_group *group);

/* Divides a row's weighted values by the sum of its weights, which are relative to the score `greatest`. */
void finish_attention_row(const struct attention_step *step, const struct attention_group *group,
                          const struct attention_row *row, float greatest, float sum);

/* blocks.c packs the keys and values for a GEMM. few_queries.c reads them where they lie, with the last axis dense. */
double attention_blocks_cost(const restride_device *device, const struct attention_step *step);
restride_status bind_attention_blocks(const restride_device *device, struct attention_step *step, double cost,
                                      const restride_binder *binder);
double few_queries_cost(const restride_device *device, const struct attention_step *step);
restride_status bind_few_queries(struct attention_step *step, double cost, const restride_binder *binder);

#endif
