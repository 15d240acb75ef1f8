/* A cap on the memory that is held. A thread names the budget that it works for, and base/memory.h then charges and
 * refunds that one. So a block is freed under the budget under which it was taken, unless the budget ends with it.
 *
 * A refusal travels up as running out of memory, and gets its own status and message when the scope is left. */
#ifndef BASE_BUDGET_H
#define BASE_BUDGET_H

#include "base/default_budget.h"
#include "base/status.h"

#include <stdatomic.h>

struct budget {
    size_t limit; /* 0: the default budget binds, as it does outside all scopes */
    _Atomic int64_t used;
};

struct budget_scope {
    struct budget *budget;
    struct budget_scope *outer;
    size_t refused_bytes; /* of the last refusal, if any */
    int64_t used_at_refusal;
    struct memory_limit system_limit; /* that was in the way of the default budget */
};

/* Scopes nest, and the innermost counts. */
void budget_enter(struct budget_scope *scope, struct budget *budget);
restride_status budget_leave(struct budget_scope *scope, restride_status status);

/* Whether the budget is the cause of this status. */
bool budget_has_refused(const struct budget_scope *scope, restride_status status);

/* The rest is about the calling thread's budget. */

size_t budget_limit(void);
bool budget_take(size_t bytes);
void budget_adjust(int64_t bytes);

/* Refunds a block that becomes the caller's, who frees it outside all scopes. */
void budget_hand_over(void *memory);

/* What a block of base/memory.h counts for; 0 for NULL. */
int64_t budget_cost(void *memory);

#endif
