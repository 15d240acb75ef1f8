#ifndef SERIALIZE_ONNX_WRITER_H
#define SERIALIZE_ONNX_WRITER_H

#include "serialize/exporter.h"

/* Writes the model at the options' path. If it would be too large, its weights go beside it, with ".data" appended. */
restride_status onnx_write(struct graph *graph, const struct export_options *options, struct export_result *result);

#endif
