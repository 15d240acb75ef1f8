#ifndef FRONTEND_ONNX_ONNX_H
#define FRONTEND_ONNX_ONNX_H

#include "frontend/frontend.h"
#include "frontend/summary.h"

/* Reads an ONNX model, whose external data lies beside the source's name. What is unsupported is no failure: it is
 * noted in the summary, and the graph is then partial. The caller frees the graph in every case. */
restride_status onnx_import(struct byte_source *source, const struct import_options *options,
                            struct model_summary *summary, struct graph **graph);

/* The same for a model that a host has put together. Its constants' data must outlive their loading. */
restride_status onnx_import_built(const struct Onnx__Model *model, const struct import_options *options,
                                  struct model_summary *summary, struct graph **graph);

#endif
