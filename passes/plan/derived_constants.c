#include "passes/plan/derived_constants.h"

#include "base/budget.h"
#include "base/memory.h"
#include "base/sizes.h"

/* Weights share large slabs, which get huge pages: that saves most page faults while loading and most TLB misses while
 * running. A tiny model never gets past its first, small slab. */
enum { FIRST_SLAB_BYTES = 256 << 10, HUGE_PAGE_BYTES = 2 << 20, SLAB_BYTES = 64 << 20, SLABS_IN_A_BUDGET = 8 };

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

/* The form, or NULL where the filler has to add it. Two fillers may each hold a form that the other needs, so one that
 * holds any does not wait for one that waits. It fills a second copy. */
static struct derived_constant *await_form(struct derived_store *store, struct derived_filler *filler,
                                           struct derived_constant *const *list, uint64_t form, size_t bytes)
{
    for (;;) {
        struct derived_constant *abandoned = NULL;
        bool is_coming = false;
        for (struct derived_constant *entry = *list; entry; entry = entry->next) {
            if (entry->form != form || entry->bytes != bytes)
                continue;
            if (entry->is_filled || entry->filler == filler)
                return entry;
            if (entry->filler)
                is_coming |= !(filler->unconfirmed && entry->filler->is_waiting);
            else
                abandoned = entry;
        }
        if (!is_coming)
            return abandoned;
        filler->is_waiting = true;
        pthread_cond_wait(&store->confirmed, &store->lock);
        filler->is_waiting = false;
    }
}

static restride_status find_or_add(struct derived_store *store, struct derived_filler *filler,
                                   struct derived_constant **list, uint64_t form, size_t bytes, void **data,
                                   bool *is_new)
{
    struct derived_constant *entry = await_form(store, filler, list, form, bytes);
    if (!entry) {
        TRY_NEW(entry, &store->arena, 1);
        *entry = (struct derived_constant){.form = form, .bytes = bytes, .next = *list};
        TRY(take_memory(store, bytes, &entry->data));
        *list = entry;
    }
    *data = entry->data;
    *is_new = !entry->is_filled && !entry->filler;
    if (*is_new) {
        entry->filler = filler;
        entry->next_unconfirmed = filler->unconfirmed;
        filler->unconfirmed = entry;
    }
    return RESTRIDE_OK;
}

restride_status derived_find_or_add(struct derived_store *store, struct derived_filler *filler,
                                    struct derived_constant **list, uint64_t form, size_t bytes, void **data,
                                    bool *is_new)
{
    pthread_mutex_lock(&store->lock);
    const restride_status status = find_or_add(store, filler, list, form, bytes, data, is_new);
    pthread_mutex_unlock(&store->lock);
    return status;
}

void derived_confirm(struct derived_store *store, struct derived_filler *filler, bool filled)
{
    if (!filler->unconfirmed)
        return;
    pthread_mutex_lock(&store->lock);
    for (; filler->unconfirmed; filler->unconfirmed = filler->unconfirmed->next_unconfirmed) {
        filler->unconfirmed->is_filled = filled;
        filler->unconfirmed->filler = NULL;
    }
    store->has_news |= filled;
    pthread_cond_broadcast(&store->confirmed);
    pthread_mutex_unlock(&store->lock);
}

restride_status derived_adopt(struct derived_store *store, struct derived_constant **list, uint64_t form, size_t bytes,
                              const void *data)
{
    pthread_mutex_lock(&store->lock);
    struct derived_constant *entry = *list;
    while (entry && !(entry->is_filled && entry->form == form && entry->bytes == bytes))
        entry = entry->next;
    if (!entry && (entry = arena_array(&store->arena, 1, sizeof *entry))) {
        *entry = (struct derived_constant){form, bytes, (void *)data, .is_filled = true, .next = *list};
        *list = entry;
    }
    if (entry)
        entry->is_stored = true;
    pthread_mutex_unlock(&store->lock);
    return entry ? RESTRIDE_OK : OUT_OF_MEMORY();
}

bool derived_take_news(struct derived_store *store)
{
    pthread_mutex_lock(&store->lock);
    const bool has_news = store->has_news;
    store->has_news = false;
    pthread_mutex_unlock(&store->lock);
    return has_news;
}

void derived_store_free(struct derived_store *store)
{
    for (size_t i = 0; i < store->slabs.count; i++)
        memory_free(store->slabs.items[i]);
    arena_free(&store->arena);
    pthread_cond_destroy(&store->confirmed);
    pthread_mutex_destroy(&store->lock);
}
