/* A graph's nodes, inputs and outputs, and those of the bodies inside it. */
#ifndef SERIALIZE_ONNX_SUBGRAPHS_H
#define SERIALIZE_ONNX_SUBGRAPHS_H

#include "serialize/onnx/draft.h"

/* Fills all but the initializers. Those of the bodies too are left to the outermost graph, where all can see them. */
restride_status draft_write_graph(struct draft *draft, Onnx__Graph *proto);

#endif
