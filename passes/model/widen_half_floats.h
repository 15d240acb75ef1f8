#ifndef PASSES_MODEL_WIDEN_HALF_FLOATS_H
#define PASSES_MODEL_WIDEN_HALF_FLOATS_H

#include "passes/model/rewrite.h"

bool is_half_float(const struct value *value);

/* A float16 or bfloat16 constant as float32. One of float16 that is still in its file stays there. */
restride_status widened_constant(struct rewriter *rewriter, const struct value *narrow, const char *name,
                                 struct value **wide);

#endif
