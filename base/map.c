#include "base/map.h"

#include <string.h>

struct map_entry {
    const void *key;
    size_t key_bytes;
    uint64_t hash;
    void *item;
};

uint64_t hash_bytes(const void *bytes, size_t count)
{
    uint64_t hash = 0xcbf29ce484222325U;
    for (size_t i = 0; i < count; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3U;
    return hash ^ hash >> 32;
}

static struct map_entry *slot_for(const struct map *map, const void *key, size_t key_bytes, uint64_t hash)
{
    for (size_t i = hash;; i++) {
        struct map_entry *entry = &map->entries[i & (map->capacity - 1)];
        if (!entry->key ||
            (entry->hash == hash && entry->key_bytes == key_bytes && memcmp(entry->key, key, key_bytes) == 0))
            return entry;
    }
}

static restride_status grow(struct map *map, struct arena *arena)
{
    struct map larger = {.count = map->count, .capacity = map->capacity ? 2 * map->capacity : 16};
    TRY_NEW(larger.entries, arena, larger.capacity);
    for (size_t i = 0; i < map->capacity; i++) {
        const struct map_entry *entry = &map->entries[i];
        if (entry->key)
            *slot_for(&larger, entry->key, entry->key_bytes, entry->hash) = *entry;
    }
    *map = larger;
    return RESTRIDE_OK;
}

void *map_get_bytes(const struct map *map, const void *key, size_t key_bytes)
{
    return map->count ? slot_for(map, key, key_bytes, hash_bytes(key, key_bytes))->item : NULL;
}

void *map_get(const struct map *map, const char *name)
{
    return map_get_bytes(map, name, strlen(name));
}

restride_status map_put_bytes(struct map *map, struct arena *arena, const void *key, size_t key_bytes, void *item)
{
    if (2 * map->count >= map->capacity)
        TRY(grow(map, arena));
    const uint64_t hash = hash_bytes(key, key_bytes);
    struct map_entry *entry = slot_for(map, key, key_bytes, hash);
    map->count += !entry->key;
    *entry = (struct map_entry){key, key_bytes, hash, item};
    return RESTRIDE_OK;
}

restride_status map_put(struct map *map, struct arena *arena, const char *name, void *item)
{
    return map_put_bytes(map, arena, name, strlen(name), item);
}
