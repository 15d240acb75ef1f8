/* Holding a result against the expected one, as ONNX's backend tests do. */
#ifndef TOOLS_CLI_TOLERANCE_H
#define TOOLS_CLI_TOLERANCE_H

#include "support.h"

struct tolerance {
    double relative, absolute;
};

/* ONNX's defaults, unless the folder's data.json has "rtol" or "atol". It complains of a bad one. */
bool read_tolerance(const char *folder, struct tolerance *tolerance);

/* The largest magnitude among the finite elements, or 0. */
double largest_finite(const restride_tensor *tensor);

/* For free(). Integers have all their digits. */
char *format_element(const restride_tensor *tensor, size_t position);

/* NULL if they match, or else how they differ, which free() frees. `actual` may be strided. */
char *describe_difference(const restride_tensor *actual, const restride_tensor *expected, struct tolerance tolerance);

#endif
