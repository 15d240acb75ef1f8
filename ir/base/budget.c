#include "ir/base/budget.h"

#include <inttypes.h>
#include <malloc.h>
#include <string.h>

static _Thread_local struct budget_scope *current;

void budget_enter(struct budget_scope *scope, struct budget *budget)
{
    *scope = (struct budget_scope){.budget = budget, .outer = current};
    current = scope;
}

bool budget_has_refused(const struct budget_scope *scope, restride_status status)
{
    return status == RESTRIDE_OUT_OF_MEMORY && scope->refused_bytes;
}

restride_status budget_leave(struct budget_scope *scope, restride_status status)
{
    current = scope->outer;
    if (!budget_has_refused(scope, status))
        return status;
    /* The context stays, and the cause is replaced. */
    const char *message = status_message(), *cause = strstr(message, "out of memory");
    return FAIL(RESTRIDE_LIMIT_EXCEEDED,
                "%.*s%zu more bytes are needed, which is past the memory budget of %zu bytes (%" PRId64 " are in use)",
                cause ? (int)(cause - message) : 0, message, scope->refused_bytes, scope->budget->limit,
                scope->used_at_refusal);
}

size_t budget_limit(void)
{
    return current ? current->budget->limit : 0;
}

bool budget_take(size_t bytes)
{
    const size_t limit = budget_limit();
    if (!limit)
        return true;
    const int64_t most = limit < INT64_MAX / 2 ? (int64_t)limit : INT64_MAX / 2;
    int64_t used = atomic_load(&current->budget->used);
    while (bytes <= (size_t)most && used <= most - (int64_t)bytes)
        if (atomic_compare_exchange_weak(&current->budget->used, &used, used + (int64_t)bytes))
            return true;
    current->refused_bytes = bytes ? bytes : 1;
    current->used_at_refusal = used;
    return false;
}

void budget_adjust(int64_t bytes)
{
    if (budget_limit())
        atomic_fetch_add(&current->budget->used, bytes);
}

int64_t budget_cost(void *memory)
{
    return memory && budget_limit() ? (int64_t)malloc_usable_size(memory) : 0;
}
