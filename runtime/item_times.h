#ifndef RUNTIME_ITEM_TIMES_H
#define RUNTIME_ITEM_TIMES_H

#include "runtime/request.h"

/* Runs a step's work items one by one on this thread, and tells the request's observer how long each took. */
restride_status time_items_of_step(const restride_request *request, const struct plan *plan,
                                   const struct plan_step *step);

#endif
