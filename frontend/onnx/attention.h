/* What ONNX's Attention and those of com.microsoft have in common. */
#ifndef FRONTEND_ONNX_ATTENTION_H
#define FRONTEND_ONNX_ATTENTION_H

#include "frontend/onnx/node.h"

/* The operands are [batch, heads, length, size]. */
struct attention {
    struct value *query, *key, *value;
    struct value *past_length; /* NULL without a cache */
    struct value *bias;        /* of the scores, or NULL */
    struct value *scale;       /* NULL for the usual one */
    float softcap;
};

enum attention_stage { SCALED_SCORES, CAPPED_SCORES, BIASED_SCORES, ATTENTION_WEIGHTS, ATTENTION_STAGES };

restride_status take_head_count(struct onnx_node *node, const char *name, int64_t *heads);
restride_status refuse_flag(struct onnx_node *node, const char *name);

/* From [batch, length, heads * size], and back. */
struct value *split_heads(struct builder *builder, struct value *x, int64_t heads);
struct value *split_into_heads(struct builder *builder, struct value *x, struct value *count, struct value *size);
struct value *merge_heads(struct builder *builder, struct value *x);

/* Repeats each head for its group of query heads. A single head broadcasts. */
struct value *for_each_query_head(struct builder *builder, struct value *x, struct value *query);

/* Puts the cache, if there is one, before the keys and the values. */
restride_status prepend_past(struct builder *builder, struct attention *attention, struct value *key,
                             struct value *value);

/* How far each key lies after each query, where the first query is at `offset`, or at 0 if that is NULL. */
struct value *key_distances(struct builder *builder, const struct attention *attention, struct value *offset);

/* Whether each key's position compares so with its sample's bound, as [batch, 1, 1, keys]. */
struct value *compare_key_positions(struct builder *builder, const struct attention *attention, enum op comparison,
                                    struct value *bounds);

/* NULL adds nothing. */
void add_score_bias(struct builder *builder, struct attention *attention, struct value *bias);

/* Builds the chain that plugins know as attention, and gives its result. */
struct value *attend(struct builder *builder, const struct attention *attention,
                     struct value *stages[ATTENTION_STAGES]);

/* The same where the keys and values may have fewer heads than the queries. */
struct value *attend_in_groups(struct builder *builder, const struct attention *attention);

/* A rotary embedding. */
struct rotation {
    struct value *cosines, *sines;
    struct value *positions; /* the tables' rows for the tokens; NULL where the tables are by token already */
    int64_t width;           /* how much of each head turns; 0 for all */
    bool interleaves;
};

restride_status take_rotated_width(struct onnx_node *node, int64_t *width);
struct value *rotate_heads(struct builder *builder, const struct rotation *rotation, struct value *x);

#endif
