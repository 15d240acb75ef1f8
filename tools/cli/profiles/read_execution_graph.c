/* OpenVINO's execution graph, which Restride writes too. */
#include "readers.h"

#include <libxml/parser.h>
#include <stdlib.h>
#include <string.h>

/* The first element of that name from this node on. */
static const xmlNode *element_from(const xmlNode *node, const char *name)
{
    while (node && !(node->type == XML_ELEMENT_NODE && xmlStrEqual(node->name, BAD_CAST name)))
        node = node->next;
    return node;
}

static const xmlNode *child_of(const xmlNode *parent, const char *name)
{
    return element_from(parent ? parent->children : NULL, name);
}

/* Without a DTD, a value is one text node. */
static const char *attribute_of(const xmlNode *element, const char *name)
{
    const xmlAttr *attribute = element ? xmlHasProp(element, BAD_CAST name) : NULL;
    return attribute && attribute->children && attribute->children->content ? (const char *)attribute->children->content
                                                                            : "";
}

static const char *layout_of_tag(struct profile *profile, const char *tags)
{
    static const struct {
        const char *tag;
        restride_layout layout;
    } known[] = {
        {"acb", RESTRIDE_LAYOUT_CHANNELS_LAST},   {"acdb", RESTRIDE_LAYOUT_CHANNELS_LAST},
        {"acdeb", RESTRIDE_LAYOUT_CHANNELS_LAST}, {"aBc8b", RESTRIDE_LAYOUT_BLOCKED8},
        {"aBcd8b", RESTRIDE_LAYOUT_BLOCKED8},     {"aBcde8b", RESTRIDE_LAYOUT_BLOCKED8},
        {"aBc16b", RESTRIDE_LAYOUT_BLOCKED16},    {"aBcd16b", RESTRIDE_LAYOUT_BLOCKED16},
        {"aBcde16b", RESTRIDE_LAYOUT_BLOCKED16},
    };
    const char *tag = profile_keep_part(profile, tags, strcspn(tags, ","));
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strcmp(tag, known[i].tag) == 0)
            return restride_layout_name(known[i].layout);
    const bool is_planar = *tag && strncmp(tag, "abcdefghijkl", strlen(tag)) == 0;
    return is_planar ? restride_layout_name(RESTRIDE_LAYOUT_PLANAR) : strcmp(tag, "undef") == 0 ? "" : tag;
}

static void add_sources(struct profile *profile, struct profile_step *step, const char *names)
{
    for (size_t length; *names; names += length + (names[length] == ',')) {
        length = strcspn(names, ",");
        if (length)
            string_list_add(&step->sources, profile_keep_part(profile, names, length));
    }
    if (step->sources.count)
        string_list_add(&step->aliases, step->name);
    else
        mark_as_inserted(profile, step);
}

static bool read_layer(const xmlNode *layer, struct profile *profile)
{
    const xmlNode *data = child_of(layer, "data");
    const char *name = attribute_of(layer, "name"), *op = attribute_of(layer, "type");
    const char *time = attribute_of(data, "execTimeMcs");
    if (!*time)
        return complain_of_foreign_file(profile, "a layer has no execTimeMcs, so it may be a model");
    if (strcmp(op, "Input") == 0 || strcmp(op, "Output") == 0 || strcmp(op, "Const") == 0)
        return true;
    struct profile_step *step = profile_add_step(profile, name, op, attribute_of(data, "primitiveType"));
    if (!step)
        return false;
    step->layout = layout_of_tag(profile, attribute_of(data, "outputLayouts"));
    add_sources(profile, step, strcmp(op, "Reorder") == 0 ? "" : attribute_of(data, "originalLayersNames"));
    step->executed = strcmp(time, "not_executed") != 0;
    profile->has_times |= step->executed;
    char *end = "";
    step->microseconds = step->executed ? strtod(time, &end) : 0;
    return (!*end && is_plausible_time(step->microseconds)) ||
           complain("%s: layer \"%s\" has execTimeMcs=\"%s\", which is no time", profile->path, name, time);
}

static void read_machine(const xmlNode *facts, struct profile *profile)
{
    profile->cpu = profile_keep(profile, attribute_of(child_of(facts, "cpu"), "value"));
    profile->isa = profile_keep(profile, attribute_of(child_of(facts, "isa"), "value"));
    profile->version = profile_keep(profile, attribute_of(child_of(facts, "restride_version"), "value"));
    const long threads = strtol(attribute_of(child_of(facts, "threads"), "value"), NULL, 10);
    profile->threads = threads > 0 && threads <= INT32_MAX ? (int32_t)threads : 0;
}

/* Restride's kernels then have the names that its other reports give them. */
static void drop_precisions(struct profile *profile)
{
    profile->dialect = DIALECT_RESTRIDE;
    for (size_t i = 0; i < profile->step_count; i++) {
        struct profile_step *step = &profile->steps[i];
        const char *suffix = strrchr(step->kernel, '_');
        if (suffix)
            step->kernel = profile_keep_part(profile, step->kernel, (size_t)(suffix - step->kernel));
    }
}

static bool read_net(const xmlDoc *document, struct profile *profile)
{
    const xmlNode *net = element_from(document->children, "net");
    const xmlNode *layer = child_of(child_of(net, "layers"), "layer");
    if (!layer)
        return complain_of_foreign_file(profile, "it is XML without a <net> of <layers>");
    for (; layer; layer = element_from(layer->next, "layer"))
        if (!read_layer(layer, profile))
            return false;
    read_machine(child_of(net, "rt_info"), profile);
    if (*profile->version)
        drop_precisions(profile);
    /* Without times, only Restride's kernel names tell views from the rest. */
    for (size_t i = 0; !profile->has_times && i < profile->step_count; i++)
        profile->steps[i].executed = strcmp(profile->steps[i].kernel, "view") != 0;
    return true;
}

bool read_execution_graph(char *text, struct profile *profile)
{
    profile->format = "execution graph";
    profile->dialect = DIALECT_OPENVINO;
    if (strstr(text, "<!DOCTYPE") || !strstr(text, "<net"))
        return complain_of_foreign_file(profile, "it is XML or HTML of another kind");
    xmlDoc *document = xmlReadMemory(text, (int)strlen(text), NULL, "UTF-8",
                                     XML_PARSE_NONET | XML_PARSE_NOERROR | XML_PARSE_NOWARNING | XML_PARSE_NOBLANKS |
                                         XML_PARSE_IGNORE_ENC);
    if (!document && !strstr(text, "</net>"))
        return complain("%s is cut short: the XML ends before </net>", profile->path);
    if (!document) {
        const xmlError *error = xmlGetLastError();
        const char *message = error && error->message ? error->message : "";
        return complain("%s: line %d is not valid XML: %.*s", profile->path, error ? error->line : 0,
                        (int)strcspn(message, "\n"), message);
    }
    const bool ok = read_net(document, profile);
    xmlFreeDoc(document);
    return ok;
}
