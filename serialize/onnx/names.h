/* ONNX's element types and domains. */
#ifndef SERIALIZE_ONNX_NAMES_H
#define SERIALIZE_ONNX_NAMES_H

#include "ir/base/status.h"

/* The name of any of ONNX's element types, supported or not; NULL for a number that is none. */
const char *onnx_type_name(int64_t number);

/* Fails, naming the type, unless the IR has it. */
restride_status onnx_element_type(int64_t number, restride_type *type);

bool onnx_is_default_domain(const char *domain);

#endif
