/* The functions of a custom operator that is imported and never run. */
#ifndef TESTS_FRONTEND_IDLE_OPERATOR_H
#define TESTS_FRONTEND_IDLE_OPERATOR_H

#include "restride/restride.h"

static inline const char *infer_like_input(const restride_custom_call *call)
{
    call->outputs[0] = call->inputs[0];
    return NULL;
}

static inline const char *refuse_to_run(const restride_custom_call *call)
{
    (void)call;
    return "importing must not run anything";
}

#endif
