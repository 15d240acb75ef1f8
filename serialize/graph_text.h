#ifndef SERIALIZE_GRAPH_TEXT_H
#define SERIALIZE_GRAPH_TEXT_H

#include "ir/graph.h"

/* Prints the IR's text form. A constant of more than `max_elements` is printed without its elements. */
restride_status graph_print(const struct graph *graph, size_t max_elements, struct text *text);

#endif
