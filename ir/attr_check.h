/* Holds attributes against an operator's schema. */
#ifndef IR_ATTR_CHECK_H
#define IR_ATTR_CHECK_H

#include "base/arena.h"
#include "ir/op.h"

/* Copies the attributes into the arena: all of the schema's, in its order, with defaults for those not given. Of two
 * with one name the later counts. A custom operator has no schema, and keeps what it is given. */
restride_status attrs_complete(struct arena *arena, enum op op, restride_attrs given, restride_attrs *complete);

bool attr_equal(const restride_attr *a, const restride_attr *b);

/* The default of a schema's attribute, in the form that a node holds. */
restride_attr attr_default(const struct attr_schema *schema);

#endif
