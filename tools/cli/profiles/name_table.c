#include "name_table.h"

size_t name_table_find(const struct name_table *table, const char *name)
{
    const json_t *number = json_object_get(table->numbers, name);
    return number ? (size_t)json_integer_value(number) : NO_NUMBER;
}

size_t name_table_add(struct name_table *table, const char *name, size_t number)
{
    const size_t known = name_table_find(table, name);
    if (known != NO_NUMBER)
        return known;
    if (!table->numbers)
        table->numbers = json_object();
    json_object_set_new_nocheck(table->numbers, name, json_integer((json_int_t)number));
    return number;
}

void name_table_free(struct name_table *table)
{
    json_decref(table->numbers);
    table->numbers = NULL;
}
