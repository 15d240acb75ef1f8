/* The permutations of Transposes: axis i of the output is axis axes[i] of the input. */
#ifndef PASSES_MODEL_PERMUTATION_H
#define PASSES_MODEL_PERMUTATION_H

#include "passes/model/rewrite.h"

struct permutation {
    int rank;
    int64_t axes[RESTRIDE_MAX_RANK];
};

/* False unless the node, which may be NULL, is a Transpose of a known rank. */
bool match_transpose(const struct node *node, struct permutation *permutation);

struct permutation permutation_identity(int rank);
struct permutation permutation_inverse(const struct permutation *permutation);
bool permutation_equal(const struct permutation *a, const struct permutation *b);

/* Whether it exchanges `axis` with the next one, and does nothing else. */
bool permutation_swaps(const struct permutation *permutation, int axis);

/* Adds a Transpose before `place`, unless it would change nothing. */
restride_status insert_transpose(struct rewriter *rewriter, struct node *place, struct value *input,
                                 const struct permutation *permutation, struct value **output);

/* Removes a Transpose that changes nothing, alone or with the one before it, or else makes one of the two. */
restride_status merge_transposes(struct rewriter *rewriter, struct node *transpose);

#endif
