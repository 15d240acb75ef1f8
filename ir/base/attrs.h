/* Reading a node's attributes. They were checked on import, so a name from the operator's schema is always there. */
#ifndef IR_BASE_ATTRS_H
#define IR_BASE_ATTRS_H

#include "restride/types.h"

/* An unknown name gives an attribute of zeros and no items. */
const restride_attr *attr_named(restride_attrs attrs, const char *name);

/* An INT, or the position of a TEXT among its choices. */
static inline int64_t attr_int(restride_attrs attrs, const char *name)
{
    return attr_named(attrs, name)->integer;
}

static inline float attr_float(restride_attrs attrs, const char *name)
{
    return attr_named(attrs, name)->real;
}

/* An item of an INTS, or `fallback` where the list is too short. */
static inline int64_t attr_item_or(const restride_attr *attr, size_t index, int64_t fallback)
{
    return index < attr->count ? attr->ints[index] : fallback;
}

/* An INT that counts axes from the end when negative. The shape rule has checked its range. */
static inline int attr_axis(restride_attrs attrs, const char *name, int rank)
{
    const int64_t axis = attr_int(attrs, name);
    return (int)(axis < 0 ? axis + rank : axis);
}

#endif
