/* What a net's rt_info says of the model. */
#include "frontend/openvino/importer.h"
#include "serialize/openvino/names.h"

#include <stdlib.h>

struct entries {
    restride_metadata_entry *items;
    size_t count, capacity;
};

static restride_status read_group(const struct xml_element *info, const struct openvino_entry_group *group,
                                  struct arena *arena, struct entries *entries)
{
    const struct xml_element *parent = xml_child(info, group->element);
    for (const struct xml_element *item = parent ? parent->first_child : NULL; item; item = item->next) {
        const char *name = xml_attribute(item, "name");
        const char *value = xml_attribute(item, "value");
        if (!value)
            continue;
        restride_metadata_entry entry;
        TRY_ALLOC(entry.key = arena_format(arena, "%s%s", group->prefix, name ? name : item->name));
        TRY_ALLOC(entry.value = arena_string(arena, value));
        TRY_PUSH(*entries, arena, entry);
    }
    return RESTRIDE_OK;
}

static const char *value_of(const struct xml_element *group, const char *name)
{
    const char *value = xml_attribute(xml_child(group, name), "value");
    return value ? value : "";
}

restride_status ov_read_metadata(const struct xml_element *info, struct graph *graph)
{
    restride_metadata *metadata = &graph->metadata;
    struct entries entries = {0};
    for (size_t i = 0; i < OPENVINO_ENTRY_GROUPS; i++)
        TRY(read_group(info, &openvino_entry_groups[i], &graph->arena, &entries));
    metadata->entries = entries.items;
    metadata->entry_count = entries.count;
    if (xml_child(info, "Runtime_version"))
        metadata->producer = "OpenVINO";
    else if (xml_child(info, "Restride_version"))
        metadata->producer = "Restride";
    const struct xml_element *source = xml_child(info, OPENVINO_SOURCE_GROUP);
    metadata->version = strtoll(value_of(source, "version"), NULL, 10);
    TRY_ALLOC(metadata->description = arena_string(&graph->arena, value_of(source, "description")));
    TRY_ALLOC(metadata->domain = arena_string(&graph->arena, value_of(source, "domain")));
    return RESTRIDE_OK;
}
