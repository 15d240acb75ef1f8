#include "base/lru_cache.h"

#include <string.h>

bool lru_has_key(const struct lru_entry *entry, const void *key, size_t key_bytes)
{
    return entry->key_bytes == key_bytes && (key_bytes == 0 || memcmp(entry->key, key, key_bytes) == 0);
}

void lru_retain(struct lru_entry *entry)
{
    atomic_fetch_add(&entry->references, 1);
}

void lru_release(struct lru_entry *entry)
{
    if (entry && atomic_fetch_sub(&entry->references, 1) == 1)
        entry->destroy(entry);
}

/* Puts the entry first, over the one in this slot, and takes a reference. */
static struct lru_entry *use(struct lru_cache *cache, size_t slot, struct lru_entry *entry)
{
    memmove(cache->entries + 1, cache->entries, slot * sizeof *cache->entries);
    cache->entries[0] = entry;
    lru_retain(entry);
    return entry;
}

static struct lru_entry *find(struct lru_cache *cache, const void *key, size_t key_bytes)
{
    for (size_t slot = 0; slot < cache->count; slot++)
        if (lru_has_key(cache->entries[slot], key, key_bytes))
            return use(cache, slot, cache->entries[slot]);
    return NULL;
}

struct lru_entry *lru_find(struct lru_cache *cache, const void *key, size_t key_bytes)
{
    pthread_mutex_lock(&cache->lock);
    struct lru_entry *entry = find(cache, key, key_bytes);
    pthread_mutex_unlock(&cache->lock);
    return entry;
}

struct lru_entry *lru_insert(struct lru_cache *cache, struct lru_entry *entry)
{
    pthread_mutex_lock(&cache->lock);
    struct lru_entry *kept = find(cache, entry->key, entry->key_bytes), *dropped = entry;
    if (!kept) {
        dropped = cache->count == cache->capacity ? cache->entries[--cache->count] : NULL;
        kept = use(cache, cache->count++, entry);
    }
    pthread_mutex_unlock(&cache->lock);
    lru_release(dropped);
    return kept;
}

void lru_clear(struct lru_cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    while (cache->count)
        lru_release(cache->entries[--cache->count]);
    pthread_mutex_unlock(&cache->lock);
}

void lru_free(struct lru_cache *cache)
{
    lru_clear(cache);
    pthread_mutex_destroy(&cache->lock);
}
