/* How far a converted model's output is from its source's. */
#ifndef TOOLS_CLI_OUTPUT_DIFFERENCE_H
#define TOOLS_CLI_OUTPUT_DIFFERENCE_H

#include "support.h"

enum difference_measure {
    LARGEST_ERROR, /* and that as a share of the largest value; the others count elements, and give their share */
    CHANGED_LABELS,
    FAR_OFF_ELEMENTS,
    UNMATCHED_ELEMENTS,
};

/* Infinite if the shapes differ, or a value that is not finite. */
struct difference {
    double absolute, relative;
    enum difference_measure measure;
    const char *output; /* its name; NULL if there is no difference */
};

struct difference largest_error(const restride_tensor *actual, const restride_tensor *expected);

/* By the measure that tells harm from the rounding of weights. `is_ranked` says that the model sorts or selects results
 * by their scores, so that near ties may change places. */
struct difference difference_after_compression(const restride_tensor *actual, const restride_tensor *expected,
                                               bool is_ranked);

/* The rest of a sentence, and the line's end. */
void print_difference(const struct difference *difference);

#endif
