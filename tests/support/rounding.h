/* How far each element of a graph's outputs may rightly be from the reference, since an engine rounds elsewhere and
 * adds in another order. It is found by running the reference implementations again, with noise. */
#ifndef TESTS_SUPPORT_ROUNDING_H
#define TESTS_SUPPORT_ROUNDING_H

#include "ir/graph.h"

/* The largest finite magnitude among the elements. */
double largest_element(const struct tensor *tensor);

/* The same, but at most what ordinary inputs give, so that an outlier excuses no error in the other elements. */
double ordinary_magnitude(const struct tensor *tensor);

/* Set the first five members, and leave the rest at zero. */
struct rounding {
    const struct graph *graph;
    const struct tensor *inputs, *expected;
    bool is_through_ir; /* the engine reads the graph from OpenVINO's IR */
    bool is_lowered;    /* it may round the factors of a MatMul or a Conv to bfloat16 */
    struct arena arena;
    int trial_count;
    int64_t work;     /* elements that the trials have computed */
    double **reaches; /* for each element of each output, the most that a trial has moved it */
};

/* Whether noise moves an element by a good part of `error`. An error is infinite if it makes, loses or changes a NaN
 * or an infinity. That is explained only if some trial does so too, as where a partial sum may overflow, or where an
 * infinity is multiplied by a number that may round to zero. */
bool rounding_explains(struct rounding *rounding, size_t output, int64_t element, double error);

void rounding_free(struct rounding *rounding);

/* 0 for two NaNs or equal infinities, and infinite if only one is such. */
double distance_between(double a, double b);

#endif
