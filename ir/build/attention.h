/* Attention as one node, and spelled out in standard operators. */
#ifndef IR_BUILD_ATTENTION_H
#define IR_BUILD_ATTENTION_H

#include "ir/build/expansions.h"
#include "ir/semantics/attention.h"

/* The operands and attributes of the IR's Attention. The operands after the first three may be NULL. */
struct attention {
    struct value *query, *key, *value, *mask, *key_counts, *query_offsets, *sinks;
    float scale, softcap; /* 0 for the usual scale, and for no cap */
    struct attention_window window;
    bool nan_to_zero, blind_to_zero;
};

#define ATTENTION_INIT ((struct attention){.window = {-1, -1}})

struct attention attention_of(const struct node *node);

/* The queries, keys and values may be matrices, and differ in rank. */
struct value *build_attention(struct builder *builder, const struct attention *attention);

enum attention_stage { SCALED_SCORES, CAPPED_SCORES, MASKED_SCORES, ATTENTION_WEIGHTS, ATTENTION_STAGES };

struct value *spell_out_attention(struct builder *builder, const struct attention *attention,
                                  struct value *stages[ATTENTION_STAGES]);

/* Repeats each head for its group of query heads. A single head broadcasts. */
struct value *for_each_query_head(struct builder *builder, struct value *x, struct value *query);

/* Makes one axis of `axis` and the next. */
struct value *build_merged_axes(struct builder *builder, struct value *x, int axis);

#endif
