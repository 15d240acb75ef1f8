/* One model's comparison: what is asked, and what was found. */
#ifndef TOOLS_CLI_COMPARE_COMPARISON_H
#define TOOLS_CLI_COMPARE_COMPARISON_H

#include "statistics.h"
#include "words.h"

#include "../inputs/settings.h"
#include "../profiles/difference.h"

struct side {
    const char *binary, *model;
    const struct words *options;

    char *version, *cpu, *isa; /* NULL where the build does not say */
    int threads;               /* likewise 0 */
    double *times_ms;          /* each process's median, pair by pair */
    double median_ms;
};

struct method {
    double threshold;
    double risk, node_risk; /* of a wrong interval for this model, and of naming a node that has not changed */
    double seconds;         /* for taking turns */
    bool may_overrun;       /* until there are enough pairs for a verdict */
    double process_seconds; /* 0: to suit the model */
    const struct string_list *input_files;
    const struct input_settings *input_settings;
};

/* Source nodes that share a step on either side, and so have one time. */
struct changed_node {
    const struct match *match;
    double ms[SIDE_COUNT];
    struct estimate change_ms;
    double share; /* of the whole change */
};

enum agreement { OUTPUTS_UNKNOWN, OUTPUTS_IDENTICAL, OUTPUTS_CLOSE, OUTPUTS_DIFFERENT };

struct comparison {
    struct side sides[SIDE_COUNT];
    const struct method *method;

    char *failure; /* if not NULL, nothing below holds */
    enum verdict verdict;
    struct estimate ratio;
    size_t pairs;
    double seconds;
    struct changed_node *nodes; /* the largest first */
    size_t node_count;
    bool has_plans;
    struct profile plans[SIDE_COUNT];
    struct difference difference; /* of the plans, if it has them */
    enum agreement agreement;
    char *output_detail; /* how they differ, or why that is unknown; or NULL */
    struct words notes;
};

/* Given the method and each side's binary, model and options. False after a complaint about the temporary folder. */
bool run_comparison(struct comparison *comparison);
void comparison_free(struct comparison *comparison);

#endif
