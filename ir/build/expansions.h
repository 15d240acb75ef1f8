/* Expansions that several formats need. */
#ifndef IR_BUILD_EXPANSIONS_H
#define IR_BUILD_EXPANSIONS_H

#include "ir/build/vectors.h"

/* Fails, as unsupported, unless the value's rank is known. */
restride_status known_rank(const struct value *value, int *rank);

/* Sums in 16 bits would overflow or lose their digits, so expansions compute in float32. NULL stays NULL. */
struct value *widened(struct builder *builder, struct value *x);

/* Swaps the last two axes. A vector stays as it is. */
struct value *build_matrix_transpose(struct builder *builder, struct value *x, int rank);

/* The matrix of these sizes that holds each element's column minus its row. */
struct value *build_diagonals(struct builder *builder, struct value *rows, struct value *columns);

/* Bools with a new axis of `depth` elements. The rank of the indices must be known; with `wraps`, negative ones count
 * from the end. */
struct value *build_one_hot(struct builder *builder, struct value *indices, struct value *depth, int axis, bool wraps);

/* One over the root of the size of the last axis. */
struct value *build_attention_scale(struct builder *builder, struct value *query);

double lowest_finite(restride_type type);

/* What a mask of bools adds to scores of the type of `like`: 0 or `hidden`. */
struct value *build_mask_bias(struct builder *builder, struct value *is_seen, const struct value *like, double hidden);

/* Each of [tokens, depth] times the weights of the experts that [tokens, choices] names, plus their bias if any. */
struct value *build_expert_products(struct builder *builder, struct value *tokens, struct value *weights,
                                    bool transposes, struct value *choices, struct value *bias);

#endif
