/* Changing a graph so that no dead node or constant stays behind, and no origin is lost. */
#ifndef PASSES_MODEL_REWRITE_H
#define PASSES_MODEL_REWRITE_H

#include "ir/graph.h"

struct rewriter {
    struct graph *graph;
    struct arena scratch; /* freed after the pass */
    LIST(struct node *) dead;
};

/* Calls `rewrite` on each node in order. Nodes that it adds before the current one are not visited. */
restride_status rewrite_each_node(struct rewriter *rewriter,
                                  restride_status (*rewrite)(struct rewriter *rewriter, struct node *node));

/* If the value is out of use, removes its producer and all else that only served it, and discards the constants among
 * that. The origins of the removed nodes go to `heir`, unless that is NULL. */
restride_status release_value(struct rewriter *rewriter, struct value *value, struct node *heir);

/* Redirects every use of `old` and releases it, with the replacement's producer as the heir. */
restride_status replace_value(struct rewriter *rewriter, struct value *old, struct value *replacement);

/* Sets an input and releases what it was, with the node as the heir. */
restride_status replace_input(struct rewriter *rewriter, struct node *node, size_t index, struct value *value);

/* These add a node before `place` that shares its name and origins. */
restride_status insert_op(struct rewriter *rewriter, struct node *place, struct node_spec spec, struct value **output);
restride_status insert_binary(struct rewriter *rewriter, struct node *place, enum op op, struct value *a,
                              struct value *b, struct value **output);

/* Casts `*value`, unless it is NULL or has that type already. */
restride_status insert_cast(struct rewriter *rewriter, struct node *place, restride_type type, struct value **value);

/* Puts a new node in the place of `node`, for its output 0. */
restride_status replace_node(struct rewriter *rewriter, struct node *node, struct node_spec spec);

/* The same elements under another shape. A constant that is still in its file stays there. */
restride_status reshaped_constant(struct rewriter *rewriter, struct value *constant, const restride_shape *shape,
                                  struct value **reshaped);

/* A constant of the shape's count of `numbers`. */
restride_status constant_of_doubles(struct rewriter *rewriter, const char *name, restride_type type,
                                    const restride_shape *shape, const double *numbers, struct value **constant);

#endif
