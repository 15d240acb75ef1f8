/* The XML of a net. */
#include "serialize/openvino/names.h"
#include "serialize/openvino/net.h"
#include "serialize/report/escape.h"

#include <inttypes.h>
#include <string.h>

enum { LONGEST_ELEMENT_NAME = 256 };

static void print_names(struct text *xml, const char *attribute, const struct port *port)
{
    struct text list = {0};
    openvino_append_tensor_name(&list, port->name);
    for (size_t i = 0; i < port->other_names.count; i++) {
        text_append(&list, ",");
        openvino_append_tensor_name(&list, port->other_names.items[i]);
    }
    text_format(xml, " %s=", attribute);
    append_quoted(xml, list.chars, ESCAPE_XML);
    xml->failed |= list.failed;
    text_free(&list);
}

static void print_port(struct text *xml, size_t id, const struct port *port, bool is_output)
{
    text_format(xml, "\t\t\t\t<port id=\"%zu\" precision=\"%s\"", id, openvino_precision_name(port->type));
    if (is_output && port->name)
        print_names(xml, "names", port);
    text_append(xml, port->shape.rank > 0 ? ">\n" : " />\n");
    for (int axis = 0; axis < port->shape.rank; axis++)
        text_format(xml, "\t\t\t\t\t<dim>%" PRId64 "</dim>\n",
                    port->shape.dims[axis] < 0 ? -1 : port->shape.dims[axis]);
    if (port->shape.rank > 0)
        text_append(xml, "\t\t\t\t</port>\n");
}

static void print_const_data(struct text *xml, const struct layer *layer)
{
    const restride_shape *shape = &layer->outputs[0].shape;
    text_format(xml, "\t\t\t<data element_type=\"%s\" shape=\"", openvino_type_name(layer->blob->type));
    for (int axis = 0; axis < shape->rank; axis++)
        text_format(xml, "%s%" PRId64, axis ? ", " : "", shape->dims[axis]);
    text_format(xml, "\" offset=\"%" PRIu64 "\" size=\"%" PRIu64 "\" />\n", layer->blob->offset, layer->blob->bytes);
}

static void print_port_map(struct text *xml, const struct subnet *body)
{
    text_format(xml, "\t\t\t<%sport_map>\n", body->prefix);
    for (size_t i = 0; i < body->port_map.count; i++) {
        const struct mapped_port *mapped = &body->port_map.items[i];
        text_format(xml, "\t\t\t\t<%s external_port_id=\"%" PRId64 "\" internal_layer_id=\"%zu\" %s%s/>\n",
                    mapped->inner->output_count ? "input" : "output", mapped->external, mapped->inner->id,
                    mapped->details ? mapped->details : "", mapped->details ? " " : "");
    }
    text_format(xml, "\t\t\t</%sport_map>\n", body->prefix);
}

static void print_back_edges(struct text *xml, const struct subnet *body)
{
    bool any = false;
    for (size_t i = 0; i < body->port_map.count; i++) {
        const struct mapped_port *mapped = &body->port_map.items[i];
        if (!mapped->back_edge)
            continue;
        text_format(xml, "%s\t\t\t\t<edge from-layer=\"%zu\" to-layer=\"%zu\" />\n", any ? "" : "\t\t\t<back_edges>\n",
                    mapped->inner->id, mapped->back_edge->id);
        any = true;
    }
    text_append(xml, any ? "\t\t\t</back_edges>\n" : "");
}

static void print_layers_and_edges(struct text *xml, const struct layers *layers);

static void print_body(struct text *xml, const struct subnet *body)
{
    print_port_map(xml, body);
    print_back_edges(xml, body);
    struct text inner = {0};
    print_layers_and_edges(&inner, &body->layers);
    text_format(xml, "\t\t\t<%sbody>\n", body->prefix);
    for (size_t start = 0, length; !inner.failed && start < inner.length; start += length) {
        length = strcspn(inner.chars + start, "\n") + 1;
        text_append(xml, "\t\t\t");
        text_append_bytes(xml, inner.chars + start, length);
    }
    text_format(xml, "\t\t\t</%sbody>\n", body->prefix);
    xml->failed |= inner.failed;
    text_free(&inner);
}

static void print_layer(struct text *xml, const struct layer *layer)
{
    text_format(xml, "\t\t<layer id=\"%zu\" name=", layer->id);
    append_quoted(xml, layer->name, ESCAPE_XML);
    text_format(xml, " type=\"%s\" version=\"opset%d\"", layer->kind.type, layer->kind.opset);
    if (layer->names_an_output)
        print_names(xml, "output_names", layer->inputs[0]);
    text_append(xml, ">\n");
    if (layer->blob)
        print_const_data(xml, layer);
    else if (layer->kind.data)
        text_format(xml, "\t\t\t<data %s />\n", layer->kind.data);
    if (layer->decompresses)
        text_append(xml, "\t\t\t<rt_info>\n\t\t\t\t<attribute name=\"decompression\" version=\"0\" />\n"
                         "\t\t\t</rt_info>\n");
    text_append(xml, layer->input_count ? "\t\t\t<input>\n" : "");
    for (size_t i = 0; i < layer->input_count; i++)
        print_port(xml, i, layer->inputs[i], false);
    text_append(xml, layer->input_count ? "\t\t\t</input>\n" : "");
    text_append(xml, layer->output_count ? "\t\t\t<output>\n" : "");
    for (size_t i = 0; i < layer->output_count; i++)
        print_port(xml, layer->input_count + i, &layer->outputs[i], true);
    text_append(xml, layer->output_count ? "\t\t\t</output>\n" : "");
    for (size_t i = 0; i < layer->body_count; i++)
        print_body(xml, &layer->bodies[i]);
    text_append(xml, "\t\t</layer>\n");
}

static void print_edges(struct text *xml, const struct layer *layer)
{
    for (size_t i = 0; i < layer->input_count; i++) {
        const struct layer *from = layer->inputs[i]->layer;
        text_format(xml, "\t\t<edge from-layer=\"%zu\" from-port=\"%zu\" to-layer=\"%zu\" to-port=\"%zu\" />\n",
                    from->id, from->input_count + (size_t)(layer->inputs[i] - from->outputs), layer->id, i);
    }
}

static void print_layers_and_edges(struct text *xml, const struct layers *layers)
{
    text_append(xml, "\t<layers>\n");
    for (size_t i = 0; i < layers->count; i++)
        print_layer(xml, layers->items[i]);
    text_append(xml, "\t</layers>\n\t<edges>\n");
    for (size_t i = 0; i < layers->count; i++)
        print_edges(xml, layers->items[i]);
    text_append(xml, "\t</edges>\n");
}

/* Older releases of OpenVINO know only the first form. */
static void print_entry(struct text *xml, const char *key, const char *value)
{
    static const char word[] = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    const size_t length = strspn(key, word);
    if (key[0] > '9' && !key[length] && length <= LONGEST_ELEMENT_NAME) {
        text_format(xml, "\t\t\t<%s", key);
    } else {
        text_append(xml, "\t\t\t<info name=");
        append_quoted(xml, key, ESCAPE_XML);
    }
    text_append(xml, " value=");
    append_quoted(xml, value, ESCAPE_XML);
    text_append(xml, " />\n");
}

/* Empties `entries`. */
static void print_group(struct text *xml, const char *element, struct text *entries)
{
    if (entries->length && !entries->failed)
        text_format(xml, "\t\t<%s>\n%s\t\t</%s>\n", element, entries->chars, element);
    xml->failed |= entries->failed;
    text_free(entries);
}

static const struct openvino_entry_group *group_of(const char *key)
{
    const struct openvino_entry_group *group = &openvino_entry_groups[OPENVINO_ENTRY_GROUPS - 1];
    while (strncmp(key, group->prefix, strlen(group->prefix)) != 0)
        group--;
    return group;
}

static void print_metadata(struct text *xml, const restride_metadata *metadata)
{
    struct text entries = {0};
    for (size_t g = 0; g < OPENVINO_ENTRY_GROUPS; g++) {
        const struct openvino_entry_group *group = &openvino_entry_groups[g];
        for (size_t i = 0; i < metadata->entry_count; i++)
            if (group_of(metadata->entries[i].key) == group)
                print_entry(&entries, metadata->entries[i].key + strlen(group->prefix), metadata->entries[i].value);
        print_group(xml, group->element, &entries);
    }
    if (metadata->description[0])
        print_entry(&entries, "description", metadata->description);
    if (metadata->domain[0])
        print_entry(&entries, "domain", metadata->domain);
    if (metadata->version)
        text_format(&entries, "\t\t\t<version value=\"%" PRId64 "\" />\n", metadata->version);
    print_group(xml, OPENVINO_SOURCE_GROUP, &entries);
}

void net_print(const struct net *net, struct text *xml)
{
    const char *name = net->exporter.graph->name;
    text_append(xml, "<?xml version=\"1.0\"?>\n<net name=");
    append_quoted(xml, name[0] ? name : "model", ESCAPE_XML);
    text_append(xml, " version=\"11\">\n");
    print_layers_and_edges(xml, &net->layers);
    text_format(xml, "\t<rt_info>\n\t\t<Restride_version value=\"%s\" />\n", net->exporter.options->version);
    print_metadata(xml, &net->exporter.graph->metadata);
    text_append(xml, "\t</rt_info>\n</net>\n");
}
