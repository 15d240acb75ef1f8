/* Constants and attributes in the IR's text form. */
#ifndef FRONTEND_TEXT_LITERALS_H
#define FRONTEND_TEXT_LITERALS_H

#include "frontend/text/scanner.h"
#include "ir/graph.h"

/* What follows the name in a `const` statement. */
restride_status parse_constant(struct scanner *scanner, struct graph *graph, const char *name, struct value **value);

/* An operand such as 3, 2.0 or [1,2]. */
restride_status parse_inline_constant(struct scanner *scanner, struct graph *graph, struct value **value);

/* Sets the attributes of `spec` from a list in braces, if one comes next. */
restride_status parse_attrs(struct scanner *scanner, struct graph *graph, struct node_spec *spec);

#endif
