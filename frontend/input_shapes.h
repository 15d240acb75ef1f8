/* How every frontend applies the user's import options. `options` may be NULL throughout. */
#ifndef FRONTEND_INPUT_SHAPES_H
#define FRONTEND_INPUT_SHAPES_H

#include "frontend/frontend.h"

restride_status create_imported_graph(const struct import_options *options, const char *name, struct graph **graph);

/* Applies the user's dims, if any, to the input `name` of a model with `input_count` inputs. A dim of -1 stays as it
 * is, a fixed dim may be replaced, and a known rank must match. If the rank was unknown (-1), a dim that the user
 * leaves open comes out as DIM_UNKNOWN, for the caller to give a symbol. */
restride_status apply_input_shape(const struct import_options *options, const char *name, size_t input_count,
                                  restride_shape *shape);

/* Fails if the user gave a shape for something that is no input of the graph. */
restride_status check_input_shapes_used(const struct import_options *options, const struct graph *graph);

/* NULL if there is none. A NULL `domain` matches any. */
const restride_custom_op *find_custom_op(const struct import_options *options, const char *domain, const char *name);

#endif
