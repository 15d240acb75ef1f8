/* A cache of reference-counted entries, which drops the least recently used. Any threads may use it at once. */
#ifndef BASE_LRU_CACHE_H
#define BASE_LRU_CACHE_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

enum { LRU_MOST_ENTRIES = 64 };

/* The first member of what is cached. Its maker holds the first reference, and the last release destroys it. */
struct lru_entry {
    atomic_size_t references;
    void (*destroy)(struct lru_entry *entry);
    const void *key; /* it lasts as long as the entry */
    size_t key_bytes;
};

struct lru_cache {
    pthread_mutex_t lock;
    size_t capacity, count;
    struct lru_entry *entries[LRU_MOST_ENTRIES]; /* the most recently used first */
};

#define LRU_CACHE_INIT(capacity) ((struct lru_cache){PTHREAD_MUTEX_INITIALIZER, capacity})

/* A new reference, or NULL. */
struct lru_entry *lru_find(struct lru_cache *cache, const void *key, size_t key_bytes);

/* Returns the entry, unless another thread has added its key first. Then it releases the entry, and returns a reference
 * to that thread's. */
struct lru_entry *lru_insert(struct lru_cache *cache, struct lru_entry *entry);

/* Entries that are in use last until they are released. */
void lru_clear(struct lru_cache *cache);
void lru_free(struct lru_cache *cache);

bool lru_has_key(const struct lru_entry *entry, const void *key, size_t key_bytes);
void lru_retain(struct lru_entry *entry);
void lru_release(struct lru_entry *entry); /* accepts NULL */

#endif
