/* The findings as a table, as JSON and as a page. */
#ifndef TOOLS_CLI_COMPARE_REPORT_H
#define TOOLS_CLI_COMPARE_REPORT_H

#include "comparison.h"

struct report {
    const struct comparison *comparisons;
    size_t count;
    const char *folder; /* NULL for a single model */
    double confidence;  /* that all the intervals hold together */
};

/* The most that a table or a page lists. The JSON has everything. */
enum { SHOWN_NODES = 10, SHOWN_PLAN_CHANGES = 12 };

/* Slower if any model is. Otherwise one that is open or failed leaves the whole open. */
enum verdict overall_verdict(const struct report *report);

/* Sentences that the table and the page share. free() frees them. */
char *describe_ratio(const struct comparison *comparison);
char *describe_evidence(const struct report *report, const struct comparison *comparison);
char *describe_build(const struct side *side);
char *describe_command(const struct side *side);
char *describe_outputs(const struct comparison *comparison);
char *describe_tally(const struct report *report);

void print_comparison(const struct report *report, const struct comparison *comparison);
void print_folder_summary(const struct report *report);

void write_json_report(FILE *stream, const struct report *report);
void write_html_report(FILE *stream, const struct report *report);

#endif
