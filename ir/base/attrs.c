#include "ir/base/attrs.h"

#include <string.h>

const restride_attr *attr_named(restride_attrs attrs, const char *name)
{
    static const restride_attr absent = {.name = "", .text = ""};
    for (size_t i = 0; i < attrs.count; i++)
        if (attrs.items[i].name[0] == name[0] && strcmp(attrs.items[i].name, name) == 0)
            return &attrs.items[i];
    return &absent;
}
