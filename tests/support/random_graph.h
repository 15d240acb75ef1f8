/* Seeded graphs in the IR's text form, rich in what the planner decides: views, Splits, Concats and layouts. */
#ifndef TESTS_SUPPORT_RANDOM_GRAPH_H
#define TESTS_SUPPORT_RANDOM_GRAPH_H

#include "ir/base/text.h"

/* A graph of so many operations, some of several nodes. Free the text with text_free. */
struct text random_graph(uint64_t seed, int operations);

/* The same with optionals and shapes that depend on data in between. */
struct text random_staged_graph(uint64_t seed, int operations);

#endif
