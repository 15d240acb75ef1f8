#include "ir/attr_check.h"

#include <string.h>

static const char *kind_name(restride_attr_kind kind)
{
    static const char *const names[] = {"nothing", "an integer",         "a float",
                                        "a text",  "a list of integers", "a list of floats"};
    return names[(size_t)kind < COUNT_OF(names) ? kind : 0];
}

restride_attr attr_default(const struct attr_schema *schema)
{
    restride_attr attr = schema->fallback;
    if (attr.kind == RESTRIDE_ATTR_TEXT && !attr.text)
        attr.text = schema->choices ? schema->choices[0] : "";
    return attr;
}

static bool same_bytes(const void *a, const void *b, size_t bytes)
{
    return bytes == 0 || memcmp(a, b, bytes) == 0;
}

bool attr_equal(const restride_attr *a, const restride_attr *b)
{
    if (a->kind != b->kind)
        return false;
    switch (a->kind) {
    case RESTRIDE_ATTR_INT:
        return a->integer == b->integer;
    case RESTRIDE_ATTR_FLOAT:
        return same_bytes(&a->real, &b->real, sizeof a->real);
    case RESTRIDE_ATTR_TEXT:
        return strcmp(a->text, b->text) == 0;
    case RESTRIDE_ATTR_INTS:
        return a->count == b->count && same_bytes(a->ints, b->ints, a->count * sizeof *a->ints);
    default:
        return a->count == b->count && same_bytes(a->floats, b->floats, a->count * sizeof *a->floats);
    }
}

static restride_status copy_contents(struct arena *arena, restride_attr *attr)
{
    if (attr->kind == RESTRIDE_ATTR_TEXT)
        TRY_ALLOC(attr->text = arena_string(arena, attr->text));
    else if (attr->kind == RESTRIDE_ATTR_INTS)
        TRY_ALLOC(attr->ints = arena_copy(arena, attr->ints, attr->count, sizeof *attr->ints));
    else if (attr->kind == RESTRIDE_ATTR_FLOATS)
        TRY_ALLOC(attr->floats = arena_copy(arena, attr->floats, attr->count, sizeof *attr->floats));
    return RESTRIDE_OK;
}

static restride_status resolve_choice(const struct attr_schema *schema, restride_attr *attr)
{
    for (int64_t i = 0; schema->choices[i]; i++)
        if (strcmp(schema->choices[i], attr->text) == 0) {
            attr->integer = i;
            attr->text = schema->choices[i];
            return RESTRIDE_OK;
        }
    return INVALID_MODEL("the attribute %s cannot be \"%s\"", attr->name, attr->text);
}

static restride_status set_checked(struct arena *arena, const struct op_def *def, const restride_attr *given,
                                   restride_attr *items)
{
    for (size_t i = 0; i < def->attr_count; i++) {
        const struct attr_schema *schema = &def->attrs[i];
        if (strcmp(schema->fallback.name, given->name) != 0)
            continue;
        if (given->kind != schema->fallback.kind)
            return INVALID_MODEL("the attribute %s must be %s, not %s", given->name, kind_name(schema->fallback.kind),
                                 kind_name(given->kind));
        items[i] = *given;
        items[i].name = schema->fallback.name;
        return schema->choices ? resolve_choice(schema, &items[i]) : copy_contents(arena, &items[i]);
    }
    return INVALID_MODEL("there is no attribute %s", given->name);
}

static restride_status copy_unchecked(struct arena *arena, restride_attrs given, restride_attrs *copy)
{
    restride_attr *items;
    TRY_ALLOC(items = arena_copy(arena, given.items, given.count, sizeof *items));
    for (size_t i = 0; i < given.count; i++) {
        TRY_ALLOC(items[i].name = arena_string(arena, items[i].name));
        TRY(copy_contents(arena, &items[i]));
    }
    *copy = (restride_attrs){items, given.count};
    return RESTRIDE_OK;
}

restride_status attrs_complete(struct arena *arena, enum op op, restride_attrs given, restride_attrs *complete)
{
    if (op == OP_CUSTOM)
        return copy_unchecked(arena, given, complete);
    const struct op_def *def = op_def(op);
    restride_attr *items;
    TRY_NEW(items, arena, def->attr_count);
    for (size_t i = 0; i < given.count; i++)
        TRY(set_checked(arena, def, &given.items[i], items));
    for (size_t i = 0; i < def->attr_count; i++) {
        if (items[i].name)
            continue;
        if (def->attrs[i].required)
            return INVALID_MODEL("the attribute %s is missing", def->attrs[i].fallback.name);
        items[i] = attr_default(&def->attrs[i]);
    }
    *complete = (restride_attrs){items, def->attr_count};
    return RESTRIDE_OK;
}
