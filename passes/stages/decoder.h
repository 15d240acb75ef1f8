/* A model that appends to caches of keys and values, cut in two so that no token needs a new plan for its bulk.
 *
 * The prologue has the few nodes that follow the caches' length, such as those that make the mask. The body has the
 * rest. It sees each cache at its capacity, as an input and an output that share their memory, and gets the lengths as
 * data. */
#ifndef PASSES_STAGES_DECODER_H
#define PASSES_STAGES_DECODER_H

#include "passes/stages/excerpt.h"

/* An input that is only appended to, and the output that it becomes, which only Attention reads. */
struct cache {
    size_t input, output;
    size_t order;         /* the input that says which old sample each new one continues, or NO_INDEX */
    bool zero_outside;    /* a sample that is not there has a past of zeros, and is no error */
    size_t starts;        /* the body's input that says where each sample's rows go; NO_INDEX for after the old ones */
    restride_shape shape; /* of the output, in the whole graph's dims */
    int64_t added;        /* rows, likewise */
};

struct decoder {
    LIST(struct cache) caches;     /* none if the model is no decoder */
    struct excerpt prologue, body; /* the body has the outputs of the whole graph */
};

/* The graph must be one plan. It holds the list of caches. Free the two graphs also after a failure. */
restride_status split_decoder(struct graph *graph, struct decoder *decoder);

#endif
