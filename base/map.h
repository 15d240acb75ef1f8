/* A hash map from byte strings to pointers, in an arena. A zeroed one is empty. Keys are not copied. */
#ifndef BASE_MAP_H
#define BASE_MAP_H

#include "base/arena.h"

struct map {
    struct map_entry *entries;
    size_t count, capacity;
};

uint64_t hash_bytes(const void *bytes, size_t count);

/* NULL if the key is absent. */
void *map_get_bytes(const struct map *map, const void *key, size_t key_bytes);
void *map_get(const struct map *map, const char *name);

restride_status map_put_bytes(struct map *map, struct arena *arena, const void *key, size_t key_bytes, void *item);
restride_status map_put(struct map *map, struct arena *arena, const char *name, void *item);

#endif
