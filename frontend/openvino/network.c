#include "frontend/openvino/network.h"

#include "frontend/openvino/literals.h"
#include "ir/body.h"
#include "serialize/openvino/names.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { OLDEST_VERSION = 10, NEWEST_VERSION = 11 };
enum side { INPUT_SIDE, OUTPUT_SIDE };

static const char *const side_names[] = {"input", "output"};

struct port_key {
    int64_t layer, side, port;
};

struct index {
    struct arena *arena;
    struct map layers, ports;
};

bool layer_is(const struct layer *layer, const char *type)
{
    return layer->opset && openvino_same_word(layer->type, type);
}

restride_status layer_context(const struct layer *layer, restride_status status)
{
    return WITH_CONTEXT(status, "line %ld: %s \"%s\"", layer->element->line, layer->type, layer->name);
}

static restride_status remember(struct index *index, struct map *map, const void *key, size_t key_bytes, void *item)
{
    const void *kept = arena_copy(index->arena, key, 1, key_bytes);
    TRY_ALLOC(kept);
    return map_put_bytes(map, index->arena, kept, key_bytes, item);
}

/* An operand's index is the position of its port, whatever its id. */
static restride_status read_ports(struct index *index, struct layer *layer, struct port_key key, struct port **ports,
                                  size_t *count)
{
    const struct xml_element *list = xml_child(layer->element, side_names[key.side]);
    TRY_NEW(*ports, index->arena, xml_count_children(list, "port"));
    FOR_EACH_CHILD (element, list, "port") {
        TRY_IN(read_int_attribute(element, "id", &key.port), "the port on line %ld", element->line);
        if (map_get_bytes(&index->ports, &key, sizeof key))
            return INVALID_MODEL("it has two %s ports with the id %" PRId64, side_names[key.side], key.port);
        struct port *port = &(*ports)[(*count)++];
        *port = (struct port){.layer = layer, .element = element};
        TRY(remember(index, &index->ports, &key, sizeof key, port));
    }
    return RESTRIDE_OK;
}

static int64_t opset_number(const char *version)
{
    static const char prefix[] = "opset";
    if (strncmp(version, prefix, sizeof prefix - 1) != 0)
        return 0;
    char *end;
    const int64_t number = strtoll(version + sizeof prefix - 1, &end, 10);
    return *end || number < 0 ? 0 : number;
}

static restride_status read_layer_body(struct index *index, struct layer *layer)
{
    int64_t id;
    TRY(read_int_attribute(layer->element, "id", &id));
    TRY(read_text_attribute(layer->element, "version", &layer->version));
    layer->opset = opset_number(layer->version);
    const struct layer *twin = map_get_bytes(&index->layers, &id, sizeof id);
    if (twin)
        return INVALID_MODEL("its id %" PRId64 " is also that of \"%s\" on line %ld", id, twin->name,
                             twin->element->line);
    TRY(remember(index, &index->layers, &id, sizeof id, layer));
    TRY(read_ports(index, layer, (struct port_key){id, INPUT_SIDE}, &layer->inputs, &layer->input_count));
    return read_ports(index, layer, (struct port_key){id, OUTPUT_SIDE}, &layer->outputs, &layer->output_count);
}

static restride_status read_layer(struct index *index, const struct xml_element *element, struct layer *layer)
{
    *layer = (struct layer){.element = element, .data = xml_child(element, "data")};
    TRY_IN(read_text_attribute(element, "name", &layer->name), "line %ld: layer", element->line);
    TRY_IN(read_text_attribute(element, "type", &layer->type), "line %ld: layer \"%s\"", element->line, layer->name);
    return layer_context(layer, read_layer_body(index, layer));
}

static restride_status find_port(const struct index *index, const struct xml_element *edge, enum side side,
                                 struct port **port)
{
    struct port_key key = {.side = side};
    TRY(read_int_attribute(edge, side == INPUT_SIDE ? "to-layer" : "from-layer", &key.layer));
    TRY(read_int_attribute(edge, side == INPUT_SIDE ? "to-port" : "from-port", &key.port));
    const struct layer *layer = map_get_bytes(&index->layers, &key.layer, sizeof key.layer);
    if (!layer)
        return INVALID_MODEL("there is no layer with the id %" PRId64, key.layer);
    *port = map_get_bytes(&index->ports, &key, sizeof key);
    return *port ? RESTRIDE_OK
                 : INVALID_MODEL("%s \"%s\" has no %s port with the id %" PRId64, layer->type, layer->name,
                                 side_names[side], key.port);
}

static restride_status edge_context(const char *direction, const struct port *end, restride_status status)
{
    return WITH_CONTEXT(status, "the edge %s %s \"%s\"", direction, end->layer->type, end->layer->name);
}

static restride_status read_edge(const struct index *index, const struct xml_element *edge)
{
    struct port *from;
    struct port *to;
    const bool has_target = find_port(index, edge, INPUT_SIDE, &to) == RESTRIDE_OK;
    const restride_status status = find_port(index, edge, OUTPUT_SIDE, &from);
    if (status != RESTRIDE_OK)
        return has_target ? edge_context("to", to, status) : WITH_CONTEXT(status, "edge");
    if (!has_target)
        return edge_context("from", from, find_port(index, edge, INPUT_SIDE, &to));
    if (to->source && to->source != from)
        return edge_context("to", to, INVALID_MODEL("that input has an edge already"));
    to->source = from;
    return RESTRIDE_OK;
}

static restride_status read_header(const struct xml_element *root, struct network *network)
{
    if (!openvino_same_word(root->name, "net"))
        return INVALID_MODEL("it is not OpenVINO IR, since its root is <%s> and not <net>", root->name);
    TRY(read_int_attribute(root, "version", &network->version));
    if (network->version < OLDEST_VERSION || network->version > NEWEST_VERSION)
        return INVALID_MODEL("it has IR version %" PRId64 ", but only %d and %d are read; convert the model again",
                             network->version, OLDEST_VERSION, NEWEST_VERSION);
    network->name = xml_attribute(root, "name");
    network->info = xml_child(root, "rt_info");
    network->pre_process = xml_child(root, "pre-process");
    return RESTRIDE_OK;
}

static restride_status read_graph(const struct xml_element *parent, int depth, struct arena *arena,
                                  struct network *network);

static restride_status check_boundary(const struct layer *layer)
{
    const bool is_parameter = layer_is(layer, "Parameter");
    if (is_parameter && (layer->input_count || layer->output_count != 1))
        return INVALID_MODEL("it must have one output and no input");
    return layer_is(layer, "Result") && layer->input_count != 1 ? INVALID_MODEL("it must have one input") : RESTRIDE_OK;
}

static restride_status read_bodies(struct layer *layer, int depth, struct arena *arena)
{
    static const char *const branches[] = {[THEN_BODY] = "then_body", [ELSE_BODY] = "else_body"};
    const bool is_if = layer_is(layer, "If");
    if (depth)
        TRY(check_boundary(layer));
    if (!is_if && !layer_is(layer, "Loop") && !layer_is(layer, "TensorIterator"))
        return RESTRIDE_OK;
    if (depth >= DEEPEST_BODY)
        return FAIL(RESTRIDE_LIMIT_EXCEEDED, "graphs are nested past the limit of %d", DEEPEST_BODY);
    layer->body_count = is_if ? MOST_BODIES : 1;
    TRY_NEW(layer->bodies, arena, layer->body_count);
    for (size_t b = 0; b < layer->body_count; b++) {
        const char *name = is_if ? branches[b] : "body";
        const struct xml_element *body = xml_child(layer->element, name);
        if (!body)
            return INVALID_MODEL("it has no <%s>", name);
        TRY(read_graph(body, depth + 1, arena, &layer->bodies[b]));
    }
    return RESTRIDE_OK;
}

static restride_status read_graph(const struct xml_element *parent, int depth, struct arena *arena,
                                  struct network *network)
{
    struct index index = {.arena = arena};
    const struct xml_element *layers = xml_child(parent, "layers");
    TRY_NEW(network->layers, arena, xml_count_children(layers, "layer"));
    FOR_EACH_CHILD (element, layers, "layer") {
        struct layer *layer = &network->layers[network->layer_count++];
        TRY(read_layer(&index, element, layer));
        TRY(layer_context(layer, read_bodies(layer, depth, arena)));
    }
    FOR_EACH_CHILD (edge, xml_child(parent, "edges"), "edge")
        TRY_IN(read_edge(&index, edge), "line %ld", edge->line);
    network->layers_by_id = index.layers;
    return network_sort(network, arena);
}

restride_status network_read(const struct xml_element *root, struct arena *arena, struct network *network)
{
    *network = (struct network){0};
    TRY_IN(read_header(root, network), "line %ld", root->line);
    return read_graph(root, 0, arena, network);
}
