/* A request's steps as the rows of benchmark_app's counters. */
#ifndef TOOLS_CLI_BENCH_COUNTERS_H
#define TOOLS_CLI_BENCH_COUNTERS_H

#include "../json_reader.h"

struct counter {
    const char *name, *op, *kernel;
    bool executed;
    double milliseconds;
};

struct counters {
    struct counter *rows;
    size_t count;
    json_t *plan; /* which the rows point into */
};

/* The request has been profiled. On failure it has complained; free the counters in either case. */
bool counters_read(restride_request *request, struct counters *counters);
void counters_free(struct counters *counters);

/* Makes the first of several requests' counters their mean. */
void counters_average(struct counters *counters, size_t count);

void print_counters(FILE *stream, const struct counters *counters);
void print_counters_as_csv(FILE *stream, const struct counters *counters);

/* Quotes what needs it, and puts an apostrophe before what a spreadsheet would take for a formula. */
void print_csv_cell(FILE *stream, const char *string);

#endif
