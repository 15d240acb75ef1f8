#include "name_table.h"

#include "../support.h"

#include <stdlib.h>
#include <string.h>

struct name_entry {
    const char *name;
    size_t number;
};

static struct name_entry *place_of(const struct name_table *table, const char *name)
{
    uint64_t hash = 0;
    for (const char *at = name; *at; at++) {
        hash = (hash + (unsigned char)*at) * 0x9e3779b97f4a7c15U;
        hash ^= hash >> 29;
    }
    for (;; hash++) {
        struct name_entry *entry = &table->entries[hash & (table->capacity - 1)];
        if (!entry->name || strcmp(entry->name, name) == 0)
            return entry;
    }
}

size_t name_table_find(const struct name_table *table, const char *name)
{
    const struct name_entry *entry = table->count ? place_of(table, name) : NULL;
    return entry && entry->name ? entry->number : NO_NUMBER;
}

static void grow(struct name_table *table)
{
    const struct name_table small = *table;
    table->capacity = small.capacity ? 2 * small.capacity : 64;
    table->entries = allocate(table->capacity, sizeof *table->entries);
    for (size_t i = 0; i < small.capacity; i++)
        if (small.entries[i].name)
            *place_of(table, small.entries[i].name) = small.entries[i];
    free(small.entries);
}

size_t name_table_add(struct name_table *table, const char *name, size_t number)
{
    if (2 * table->count >= table->capacity)
        grow(table);
    struct name_entry *entry = place_of(table, name);
    if (!entry->name) {
        *entry = (struct name_entry){name, number};
        table->count++;
    }
    return entry->number;
}

void name_table_free(struct name_table *table)
{
    free(table->entries);
    *table = (struct name_table){0};
}
