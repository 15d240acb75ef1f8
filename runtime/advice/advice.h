/* Finds what a user can do to make a model faster, by trying each change that may help. */
#ifndef RUNTIME_ADVICE_ADVICE_H
#define RUNTIME_ADVICE_ADVICE_H

#include "runtime/request.h"

/* How a model was loaded. Without data, the source is its path. */
struct loading_recipe {
    restride_model_bytes source;
    restride_options options;
};

/* Sets the advice of a report on the request. Call it outside all budgets, since it loads and frees other models. */
restride_status find_advice(restride_request *request, const struct loading_recipe *loading, struct arena *arena,
                            struct plan_report *report);

#endif
