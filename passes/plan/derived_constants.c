#include "passes/plan/derived_constants.h"

#include "ir/base/budget.h"
#include "ir/base/memory.h"
#include "ir/base/sizes.h"

/* Weights share large slabs, which get huge pages: that saves most page faults while loading and most TLB misses while
 * running. A tiny model never gets past its first, small slab. */
enum { FIRST_SLAB_BYTES = 256 << 10, HUGE_PAGE_BYTES = 2 << 20, SLAB_BYTES = 64 << 20, SLABS_IN_A_BUDGET = 8 };

struct derived_constant {
    uint64_t form;
    size_t bytes;
    void *data;
    bool is_filled;
    struct derived_constant *next, *next_unconfirmed;
};

/* Budgets count untouched pages too, and a process may hold hundreds of small models. */
static size_t usual_slab_bytes(size_t total)
{
    const size_t grown = (size_t)min_i64(round_up(2 * (int64_t)total, HUGE_PAGE_BYTES), SLAB_BYTES);
    const size_t usual = total <= FIRST_SLAB_BYTES ? FIRST_SLAB_BYTES : grown;
    const size_t share = budget_limit() / SLABS_IN_A_BUDGET;
    return share && share < usual ? share : usual;
}

static restride_status take_memory(struct derived_store *store, size_t bytes, void **data)
{
    bytes = (size_t)round_up(max_i64(1, (int64_t)bytes), CACHE_LINE_BYTES);
    if (bytes > store->left) {
        const size_t usual = usual_slab_bytes(store->total + bytes);
        size_t slab_bytes = bytes > usual ? bytes : usual;
        TRY_PUSH(store->slabs, &store->arena, NULL);
        char *slab = memory_aligned(slab_bytes);
        if (!slab && slab_bytes > bytes)
            slab = memory_aligned(slab_bytes = bytes);
        TRY_ALLOC(slab);
        store->slabs.items[store->slabs.count - 1] = store->next = slab;
        store->left = slab_bytes;
    }
    *data = store->next;
    store->next += bytes;
    store->left -= bytes;
    store->total += bytes;
    return RESTRIDE_OK;
}

restride_status derived_find_or_add(struct derived_store *store, struct derived_constant **list, uint64_t form,
                                    size_t bytes, void **data, bool *is_new)
{
    struct derived_constant *entry = *list;
    while (entry && (entry->form != form || entry->bytes != bytes))
        entry = entry->next;
    if (!entry) {
        TRY_NEW(entry, &store->arena, 1);
        *entry = (struct derived_constant){.form = form, .bytes = bytes, .next = *list};
        TRY(take_memory(store, bytes, &entry->data));
        *list = entry;
    }
    *data = entry->data;
    *is_new = !entry->is_filled;
    if (*is_new) {
        entry->is_filled = true;
        entry->next_unconfirmed = store->unconfirmed;
        store->unconfirmed = entry;
    }
    return RESTRIDE_OK;
}

void derived_confirm(struct derived_store *store, bool filled)
{
    for (; store->unconfirmed; store->unconfirmed = store->unconfirmed->next_unconfirmed)
        store->unconfirmed->is_filled = filled;
}

void derived_store_free(struct derived_store *store)
{
    for (size_t i = 0; i < store->slabs.count; i++)
        memory_free(store->slabs.items[i]);
    arena_free(&store->arena);
    *store = (struct derived_store){0};
}
