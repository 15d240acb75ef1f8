/* Seeded graphs in the IR's text form. A graph is a list of pieces, each of a few nodes, so that it can be shrunk. */
#ifndef TESTS_SUPPORT_RANDOM_GRAPH_H
#define TESTS_SUPPORT_RANDOM_GRAPH_H

#include "base/arena.h"
#include "base/text.h"

enum { MOST_RUNS = 3, MOST_RANDOM_VALUES = 64 };

struct random_value {
    restride_type type;
    restride_shape shapes[MOST_RUNS];
    /* Nothing before it rounds, so every plan gives the same bits. Only such values are compared or truncated. */
    bool is_exact;
    bool is_output;
    /* The statements that define it, and the values from `first_sibling` on. NULL makes it an input. */
    const char *piece;
    int first_sibling;
    uint64_t operands; /* a bit for each value that the piece reads */
};

/* What the inputs' open dims are called. */
enum dim_naming {
    DIMS_UNNAMED,
    DIMS_NAMED_BY_SIZE,
    /* Exporters reuse a name for sizes that may differ. These take effect in convert_text. */
    DIMS_NAMED_BY_AXIS,
    DIMS_NAMED_ALIKE,
};

struct random_model {
    struct random_value values[MOST_RANDOM_VALUES];
    int count;
    int run_count;
    enum dim_naming dim_naming;
    /* It is meant for inputs with NaNs, infinities and outliers, and does nothing with them that ONNX leaves open. */
    bool takes_special_values;
    /* It makes infinities from any input, and later pieces may make NaNs of them. */
    bool overflows_halves;
};

/* Any graph that the generator can make. The pieces lie in `arena`. */
void random_model(uint64_t seed, struct arena *arena, struct random_model *model);

/* The text of what the outputs need. A dim that differs between the runs is open. `inputs`, unless it is NULL, gets the
 * input shapes of each run in turn. Free the text with text_free. */
struct text random_model_text(const struct random_model *model, restride_shape *inputs, size_t *input_count);

/* For tests of the planner: so many pieces on one static input, in one stage. */
struct text random_graph(uint64_t seed, int pieces);

#endif
