/* What paired measurements say, however often one looks. docs/compare.md has the reasoning. */
#ifndef TOOLS_CLI_COMPARE_STATISTICS_H
#define TOOLS_CLI_COMPARE_STATISTICS_H

#include <stddef.h>

/* The bounds are infinite while there are too few values. */
struct estimate {
    double median, low, high;
};

enum verdict { VERDICT_INCONCLUSIVE, VERDICT_SAME, VERDICT_FASTER, VERDICT_SLOWER, VERDICT_COUNT };

/* Puts a value in its place among `count` sorted ones, which have room for it. */
void insert_sorted(double *sorted, size_t count, double value);

/* A confidence sequence: as values arrive, the chance that any of the intervals misses the true median is at most
 * `risk`, whatever their distribution. There is at least one value. */
struct estimate estimate_median(const double *sorted, size_t count, double risk);

/* The number of values from which the bounds are finite. */
size_t fewest_values(double risk);

/* On the ratio of the new time to the old. A threshold of 0.05 is 5%. */
enum verdict judge_ratio(struct estimate ratio, double threshold);

const char *verdict_name(enum verdict verdict);

#endif
