/* Descriptors: making them, and asking what layout they are in. */
#ifndef IR_TENSOR_DESC_H
#define IR_TENSOR_DESC_H

#include "restride/plugin.h"

#define FIRST_LAYOUT RESTRIDE_LAYOUT_PLANAR
#define LAST_LAYOUT RESTRIDE_LAYOUT_BLOCKED16

const char *layout_name(restride_layout layout);

/* 8 or 16, or 0 for a layout that is not blocked. */
int layout_block(restride_layout layout);

/* Below rank 3 every layout is planar. */
restride_desc desc_dense(restride_type type, const restride_shape *shape, restride_layout layout);

/* Dense and not blocked, with the axes from the outermost to the innermost in `order`. */
restride_desc desc_in_order(restride_type type, const restride_shape *shape, const int8_t *order);

/* The distance of an element from the descriptor's address, in elements. */
int64_t desc_offset(const restride_desc *desc, const int64_t *index);

/* The bytes of the elements alone, and the bytes from the first element to the end of the last. */
size_t desc_bytes(const restride_desc *desc);
size_t desc_span_bytes(const restride_desc *desc);

/* Whether every element lies at the same offset in both. */
bool desc_equal(const restride_desc *a, const restride_desc *b);

/* Describes the same offsets with another block size (0 for none), which is possible when the channels are contiguous.
 */
bool desc_reblock(const restride_desc *desc, int block, restride_desc *reblocked);

/* Whether the descriptor is in the layout, to within the spacing. If so, `conformed` (which may be NULL) gets it with
 * the layout's block size, and with the strides of its axes of size 1 as a dense tensor would continue them. */
bool desc_meets(const restride_desc *desc, restride_layout layout, restride_spacing spacing, restride_desc *conformed);

/* The layout that fits the descriptor best; RESTRIDE_LAYOUT_AUTO if none does. */
restride_layout desc_layout(const restride_desc *desc);

#endif
