/* Nodes that compute each position along an axis of their result from that position of their inputs. */
#ifndef PASSES_MODEL_ROWS_H
#define PASSES_MODEL_ROWS_H

#include "passes/model/match.h"

enum { EVERY_ROW = -1 };

bool works_by_rows(const struct node *node, int axis);

/* For such a node and an input that is there: its axis that goes with the result's, or EVERY_ROW if each row of the
 * result needs all of it. */
int row_axis_of_input(const struct node *node, int axis, size_t input);

/* A MatMul, or one of its quantised kin, by one constant matrix. */
bool is_dense_layer(const struct node *node);

#endif
