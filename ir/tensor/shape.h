/* Shapes whose dims are all known. */
#ifndef IR_TENSOR_SHAPE_H
#define IR_TENSOR_SHAPE_H

#include "base/status.h"

/* No tensor is larger, so that offsets and padded sizes derived from its dims stay far from overflow. */
#define MAX_TENSOR_BYTES ((int64_t)1 << 46)

/* Whether the rank and all dims are known. */
bool shape_is_static(const restride_shape *shape);

bool shape_equal(const restride_shape *a, const restride_shape *b);

/* The product of dims [first, end), and of all dims, of a shape that shape_bytes has accepted. */
int64_t shape_product(const restride_shape *shape, int first, int end);
int64_t shape_count(const restride_shape *shape);

/* The bytes of a dense tensor. It fails on a negative dim or past MAX_TENSOR_BYTES. */
restride_status shape_bytes(const restride_shape *shape, restride_type type, size_t *bytes);

/* Steps `index` to the next position in row-major order; false after the last. */
bool shape_next_index(const restride_shape *shape, int64_t *index);

/* For messages, as in shape_text(&shape).chars: "[1,3,?,?]", with "?" for a dim that is not known. */
struct shape_text {
    char chars[RESTRIDE_MAX_RANK * 21 + 3];
};

struct shape_text shape_text(const restride_shape *shape);

#endif
