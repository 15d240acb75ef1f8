/* Numbers by name. Start with zeros. */
#ifndef TOOLS_CLI_PROFILES_NAME_TABLE_H
#define TOOLS_CLI_PROFILES_NAME_TABLE_H

#include <jansson.h>
#include <stddef.h>
#include <stdint.h>

#define NO_NUMBER SIZE_MAX

struct name_table {
    json_t *numbers; /* an object, which is Jansson's hash table */
};

/* NO_NUMBER if the name is not there. */
size_t name_table_find(const struct name_table *table, const char *name);

/* Returns the name's number, which is `number` if the name is new. */
size_t name_table_add(struct name_table *table, const char *name, size_t number);

void name_table_free(struct name_table *table);

#endif
