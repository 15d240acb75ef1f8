/* What ONNX's Attention and those of com.microsoft have in common. Operands are [batch, heads, length, size]. */
#ifndef FRONTEND_ONNX_ATTENTION_H
#define FRONTEND_ONNX_ATTENTION_H

#include "frontend/onnx/node.h"
#include "ir/build/attention.h"

restride_status take_head_count(struct onnx_node *node, const char *name, int64_t *heads);
restride_status refuse_flag(struct onnx_node *node, const char *name);

/* From [batch, length, heads * size], and back. */
struct value *split_heads(struct builder *builder, struct value *x, int64_t heads);
struct value *split_into_heads(struct builder *builder, struct value *x, struct value *count, struct value *size);
struct value *merge_heads(struct builder *builder, struct value *x);

/* Puts the cache, if there is one, before the keys and the values. The queries then start at its end. */
restride_status prepend_past(struct builder *builder, struct attention *attention, struct value *key,
                             struct value *value);

/* NULL adds nothing. */
void add_score_bias(struct builder *builder, struct attention *attention, struct value *bias);

/* In the type of the widened queries. With `stages` it is spelled out. */
struct value *attend(struct builder *builder, struct attention *attention, struct value **stages);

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
