/* What `bench` prints and writes. Functions that fail have complained. */
#ifndef TOOLS_CLI_BENCH_REPORTS_H
#define TOOLS_CLI_BENCH_REPORTS_H

#include "measure.h"

/* Restride's own: the figures, the profile, the trace and the JSON. */
bool deliver_own_reports(const struct clients *clients, const struct figures *figures);

/* benchmark_app's: the counters, the CSV files, the execution graph and the closing lines. */
bool deliver_app_reports(const struct clients *clients, const struct figures *figures);

#endif
