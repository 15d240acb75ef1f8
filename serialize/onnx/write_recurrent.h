#ifndef SERIALIZE_ONNX_WRITE_RECURRENT_H
#define SERIALIZE_ONNX_WRITE_RECURRENT_H

#include "serialize/onnx/draft.h"

/* Writes the node if it is an RNN, a GRU or an LSTM, and tells whether it is. */
bool draft_write_recurrent(struct draft *draft, const struct node *node);

#endif
