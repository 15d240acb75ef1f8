#include "ir/semantics/attrs.h"

#include <stdatomic.h>
#include <string.h>

static const restride_attr empty = {.name = "", .text = ""};
static const char *_Atomic misread_name;

const restride_attr *attr_find(restride_attrs attrs, const char *name)
{
    for (size_t i = 0; i < attrs.count; i++)
        if (attrs.items[i].name[0] == name[0] && strcmp(attrs.items[i].name, name) == 0)
            return &attrs.items[i];
    return NULL;
}

const restride_attr *attr_list_or_empty(restride_attrs attrs, const char *name)
{
    const restride_attr *attr = attr_find(attrs, name);
    return attr ? attr : &empty;
}

const restride_attr *attr_named(restride_attrs attrs, const char *name)
{
    const restride_attr *attr = attr_find(attrs, name);
    if (attr)
        return attr;
    atomic_store(&misread_name, name);
    return &empty;
}

const char *attr_misread(void)
{
    return atomic_exchange(&misread_name, NULL);
}
