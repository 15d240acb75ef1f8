/* Some nodes of a graph as a graph of their own, with a note on where each of its inputs comes from. */
#ifndef PASSES_STAGES_EXCERPT_H
#define PASSES_STAGES_EXCERPT_H

#include "ir/body.h"

enum source_kind {
    FROM_INPUT,    /* of the whole graph, number `index` */
    FROM_DIM,      /* an empty tensor of shape [0, dim] */
    FROM_PROLOGUE, /* its output `index`; the rest are a decoder's, like this one */
    FROM_MASK,     /* the same, with its last axis padded to the caches' capacity */
    FROM_CACHE,    /* number `index`, with room up to the capacity */
    FROM_OLD_LENGTH,
    FROM_NEW_LENGTH,
};

struct source {
    enum source_kind kind;
    size_t index;
    int64_t dim; /* of the whole graph */
};

struct excerpt {
    struct graph *graph; /* NULL if there is none */
    LIST(struct source) sources;
};

struct excerpter {
    struct excerpt *excerpt;
    struct input_copier copier;
    struct arena *arena;
    struct value **images; /* by the whole graph's value ids */
    struct map dims;       /* the FROM_DIM inputs */
};

/* Free the excerpt's graph also after a failure, and before the whole one. */
restride_status excerpt_start(struct excerpter *excerpter, const struct graph *whole, struct arena *arena,
                              struct excerpt *excerpt);

restride_status excerpt_add_input(struct excerpter *excerpter, const char *name, const struct tensor *like,
                                  struct source source, struct value **input);

/* What stands for an input, a constant or a value with an image. NULL stays NULL. */
restride_status excerpt_value(struct excerpter *excerpter, struct value *value, struct value **image);

/* Adds a node like `node`. A spec without inputs stands for a copy of it. */
restride_status excerpt_node(struct excerpter *excerpter, const struct node *node, struct node_spec spec);

/* The outputs are the initial values of the states, which the whole graph then drops. */
restride_status excerpt_initial_states(struct graph *whole, struct excerpt *excerpt);

#define NO_INDEX SIZE_MAX

/* NO_INDEX if the value is no input. */
size_t index_of_input(const struct graph *graph, const struct value *value);

#endif
