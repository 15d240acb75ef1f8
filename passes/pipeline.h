/* The passes that run once for each model. */
#ifndef PASSES_PIPELINE_H
#define PASSES_PIPELINE_H

#include "ir/graph.h"

/* NULL past the last. */
const char *model_pass_name(size_t index);

/* Runs the passes in order and verifies the graph after each, through the one called `last`, or all if that is NULL. */
restride_status run_model_passes(struct graph *graph, const char *last);

/* All the passes, for another import of a model that `others` hold already. It shares their weights where it can, so
 * free it first. */
restride_status run_variant_passes(struct graph *graph, struct graph *const *others, size_t other_count);

/* Runs one pass alone, and verifies the graph. */
restride_status run_model_pass(struct graph *graph, const char *name);

/* Turns the Dims nodes back into Shape and arithmetic. */
restride_status spell_out_dims(struct graph *graph);

/* Prepares the graph for the writers of other formats. It then has no Identity, Dims, residual or fused activation. */
restride_status run_conversion_passes(struct graph *graph);

#endif
