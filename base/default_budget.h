/* The budget of all that has none of its own: what the system can still give, so that the end is an error and not the
 * kernel's killer. It is one for the process, and follows what the host and other processes use. */
#ifndef BASE_DEFAULT_BUDGET_H
#define BASE_DEFAULT_BUDGET_H

#include "base/platform/system_limits.h"

/* Counts the bytes if the library may have them. If not, `refusal` is the limit in the way, with what it leaves. */
bool default_budget_take(size_t bytes, struct memory_limit *refusal);

/* Counts what the library takes or frees, under any budget. */
void default_budget_adjust(int64_t bytes);
int64_t default_budget_held(void);

/* For tests, while no other thread allocates: reads /proc and /sys under this folder, whose name must last. */
void default_budget_set_root(const char *root);

#endif
