/* The parts of an ONNX model that both the writer and a host's graph are put together from. All is copied. */
#ifndef SERIALIZE_ONNX_PARTS_H
#define SERIALIZE_ONNX_PARTS_H

#include "serialize/onnx/wire.h"

restride_status onnx_attribute_of(struct arena *arena, const restride_attr *attr, Onnx__Attribute **copy);

#endif
