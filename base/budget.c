#include "base/budget.h"

#include "base/platform/heap.h"

#include <inttypes.h>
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
    const int context_length = cause ? (int)(cause - message) : 0;
    const struct memory_limit *system = &scope->system_limit;
    if (!scope->budget->limit)
        return FAIL(
            RESTRIDE_LIMIT_EXCEEDED,
            "%.*sout of memory: %zu more bytes are needed, which is past the default memory budget: %s of %" PRId64
            " bytes leaves %" PRId64 " (Restride holds %" PRId64 ")",
            context_length, message, scope->refused_bytes, system->name, system->bytes, system->available,
            scope->used_at_refusal);
    return FAIL(RESTRIDE_LIMIT_EXCEEDED,
                "%.*s%zu more bytes are needed, which is past the memory budget of %zu bytes (%" PRId64 " are in use)",
                context_length, message, scope->refused_bytes, scope->budget->limit, scope->used_at_refusal);
}

size_t budget_limit(void)
{
    return current ? current->budget->limit : 0;
}

static bool refuse(size_t bytes, int64_t used)
{
    current->refused_bytes = bytes ? bytes : 1;
    current->used_at_refusal = used;
    return false;
}

static bool take_from_own(size_t bytes, size_t limit)
{
    const int64_t most = limit < INT64_MAX / 2 ? (int64_t)limit : INT64_MAX / 2;
    int64_t used = atomic_load(&current->budget->used);
    while (bytes <= (size_t)most && used <= most - (int64_t)bytes)
        if (atomic_compare_exchange_weak(&current->budget->used, &used, used + (int64_t)bytes))
            return true;
    return refuse(bytes, used);
}

static bool take_from_default(size_t bytes)
{
    struct memory_limit refusal;
    if (default_budget_take(bytes, &refusal))
        return true;
    if (!current)
        return false;
    current->system_limit = refusal;
    return refuse(bytes, default_budget_held());
}

bool budget_take(size_t bytes)
{
    const size_t limit = budget_limit();
    if (!limit)
        return take_from_default(bytes);
    if (!take_from_own(bytes, limit))
        return false;
    default_budget_adjust((int64_t)bytes);
    return true;
}

void budget_adjust(int64_t bytes)
{
    default_budget_adjust(bytes);
    if (budget_limit())
        atomic_fetch_add(&current->budget->used, bytes);
}

void budget_hand_over(void *memory)
{
    if (budget_limit())
        atomic_fetch_sub(&current->budget->used, budget_cost(memory));
}

int64_t budget_cost(void *memory)
{
    return (int64_t)heap_block_bytes(memory);
}
