#ifndef FRONTEND_ONNX_SPARSE_H
#define FRONTEND_ONNX_SPARSE_H

#include "frontend/onnx/importer.h"

/* Adds a sparse tensor as a dense constant. */
restride_status onnx_add_sparse_constant(struct importer *importer, const Onnx__SparseTensor *proto, const char *name,
                                         struct value **value);

#endif
