/* A trial: a changed model against the user's own, on the same inputs. Times are in nanoseconds. */
#ifndef RUNTIME_ADVICE_TRIAL_H
#define RUNTIME_ADVICE_TRIAL_H

#include "passes/edits/edits.h"
#include "runtime/advice/advice.h"

struct change {
    struct loading_recipe loading;
    graph_edit *edit;           /* or NULL */
    struct map names;           /* for the edit */
    bool keeps_caches_in_place; /* the only change is in how the model is called */
    double expected_saving;     /* if the planner's estimates would not show it; else 0 */
};

struct outcome {
    double baseline, saving;
    double doubtful_saving; /* one that noise leaves possible, though it is not shown; else 0 */
};

/* Of an inference, by the planner's estimates. `change` is NULL for the user's model. */
restride_status estimate_time(const restride_request *from, const struct change *change, double *time);

/* The two sides run in turns. A saving that noise could explain comes out as doubtful. */
restride_status measure_change(restride_request *request, const struct change *change, struct outcome *outcome);

/* Of loading the model, with a cache of its packed weights against without. */
restride_status measure_caching(const restride_model *model, const struct loading_recipe *loading,
                                struct outcome *outcome);

#endif
