#include "base/default_budget.h"

#include "base/sizes.h"

#include <stdatomic.h>

enum {
    /* A library that holds no more is not what fills the memory, so it is never refused. */
    ALWAYS_ALLOWED_BYTES = 16 << 20,
    /* Asking the system takes several files, so it is done once for so many bytes, and oftener when few are left. */
    FEWEST_UNASKED_BYTES = 1 << 20,
    MOST_UNASKED_BYTES = 64 << 20,
    UNASKED_SHARE_OF_THE_REST = 8,
    /* Page tables and the host need room too: a share of what the library holds, and some more. */
    MARGIN_SHARE = 16,
    LEAST_MARGIN_BYTES = 8 << 20,
};

static const char *system_root = "";
static _Atomic int64_t held, unasked_bytes, host_bytes;

/* The system counts a page only once it is touched, and a run takes all its buffers before it touches any. Which of the
 * process's touched pages are the host's shows while the library holds next to nothing, and is at least the excess. */
static int64_t untouched_bytes(const struct system_memory *memory, int64_t ours)
{
    int64_t hosts = max_i64(0, memory->touched - ours);
    if (ours > ALWAYS_ALLOWED_BYTES)
        hosts = max_i64(hosts, atomic_load(&host_bytes));
    atomic_store(&host_bytes, hosts);
    return clamp_i64(ours - (memory->touched - hosts), 0, min_i64(ours, memory->untouched));
}

/* With what it leaves for the library, which needs a margin for those bytes too. */
static struct memory_limit tightest_limit(int64_t ours)
{
    struct system_memory memory = read_system_memory(system_root);
    const int64_t untouched = untouched_bytes(&memory, ours);
    /* Swap can take other programs' pages, but a run's own would thrash. */
    memory.machine.available = min_i64(memory.machine.available - untouched, memory.machine.bytes - ours);
    memory.cgroup.available = min_i64(memory.cgroup.available - untouched, memory.cgroup.bytes - ours);
    struct memory_limit tightest = memory.machine;
    if (memory.cgroup.available < tightest.available)
        tightest = memory.cgroup;
    if (memory.mappings.available < tightest.available)
        tightest = memory.mappings;
    const int64_t rest = max_i64(0, tightest.available - LEAST_MARGIN_BYTES - ours / MARGIN_SHARE);
    tightest.available = rest - rest / (MARGIN_SHARE + 1);
    return tightest;
}

static bool may_skip_asking(int64_t ours, int64_t wanted)
{
    if (ours + wanted > ALWAYS_ALLOWED_BYTES)
        return wanted <= MOST_UNASKED_BYTES && atomic_fetch_sub(&unasked_bytes, wanted) >= wanted;
    if (atomic_load(&unasked_bytes) > 0)
        atomic_store(&unasked_bytes, 0);
    return true;
}

bool default_budget_take(size_t bytes, struct memory_limit *refusal)
{
    const int64_t ours = max_i64(0, atomic_load(&held));
    const int64_t wanted = bytes < INT64_MAX / 2 ? (int64_t)bytes : INT64_MAX / 2;
    if (may_skip_asking(ours, wanted)) {
        atomic_fetch_add(&held, wanted);
        return true;
    }
    *refusal = tightest_limit(ours);
    /* Other threads may have taken some of it meanwhile. */
    for (int64_t now = ours; now - ours <= refusal->available - wanted;)
        if (atomic_compare_exchange_weak(&held, &now, now + wanted)) {
            const int64_t share = (refusal->available - wanted) / UNASKED_SHARE_OF_THE_REST;
            atomic_store(&unasked_bytes, clamp_i64(share, FEWEST_UNASKED_BYTES, MOST_UNASKED_BYTES));
            return true;
        }
    atomic_store(&unasked_bytes, 0);
    return false;
}

void default_budget_adjust(int64_t bytes)
{
    atomic_fetch_add(&held, bytes);
}

int64_t default_budget_held(void)
{
    return atomic_load(&held);
}

void default_budget_set_root(const char *root)
{
    system_root = root;
    atomic_store(&unasked_bytes, 0);
}
