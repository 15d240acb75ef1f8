#ifndef SERIALIZE_ONNX_WRITE_RARE_H
#define SERIALIZE_ONNX_WRITE_RARE_H

#include "serialize/onnx/draft.h"

/* Writes a Random or a test for infinity, or refuses a form of a rare operator that the opset lacks. False for any
 * other node. */
bool draft_write_rare(struct draft *draft, const struct node *node);

#endif
