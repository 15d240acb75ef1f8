/* Numbers by name. Start with zeros. The names must outlive the table. */
#ifndef TOOLS_CLI_PROFILES_NAME_TABLE_H
#define TOOLS_CLI_PROFILES_NAME_TABLE_H

#include <stddef.h>
#include <stdint.h>

#define NO_NUMBER SIZE_MAX

struct name_table {
    struct name_entry *entries;
    size_t count, capacity;
};

/* NO_NUMBER if the name is not there. */
size_t name_table_find(const struct name_table *table, const char *name);

/* Returns the name's number, which is `number` if the name is new. */
size_t name_table_add(struct name_table *table, const char *name, size_t number);

void name_table_free(struct name_table *table);

#endif
