/* Runs the clients side by side, from one thread for each stream. */
#ifndef TOOLS_CLI_BENCH_MEASURE_H
#define TOOLS_CLI_BENCH_MEASURE_H

#include "clients.h"

struct figures {
    double first_ms, duration_ms;
    double median_ms, mean_ms, min_ms, max_ms, p90_ms; /* of one inference */
    int64_t iterations;
    double per_second, frames_per_second;
};

/* Prepares, warms up and times the clients. If the job needs the steps' times, every request has them afterwards, for
 * the first set of data. On failure it has complained. */
bool measure(struct clients *clients, struct figures *figures);

#endif
