/* The part of unpack-sequences that changes Loops, and what the two parts share. */
#ifndef PASSES_MODEL_STACK_APPENDED_H
#define PASSES_MODEL_STACK_APPENDED_H

#include "passes/model/rewrite.h"

/* The tensors in a sequence. */
struct sequence_items {
    struct value **values; /* NULL if they are not known */
    size_t count;
};

/* Builds what a ConcatFromSequence gives for these items and then `rest`, which is joined already, or NULL. */
restride_status concat_items(struct rewriter *rewriter, struct node *concat, struct sequence_items items,
                             struct value *rest, struct value **joined);

/* Whether the Loop only appends to its carried sequence `index`, which is then only concatenated, and a stacked
 * output would give the same. */
bool can_stack_appended(const struct node *loop, size_t index, struct sequence_items initial);

/* Makes that its last output, a stacked one, and replaces the concatenations. */
restride_status stack_appended(struct rewriter *rewriter, struct node *loop, size_t index,
                               struct sequence_items initial);

#endif
