#ifndef IR_OPS_SELECT_H
#define IR_OPS_SELECT_H

#include <stdint.h>

/* The "axis" of a Unique that flattens its input. */
#define UNIQUE_NO_AXIS INT64_MIN

#endif
