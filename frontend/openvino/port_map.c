#include "frontend/openvino/port_map.h"

#include "frontend/openvino/literals.h"
#include "ir/body.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct map_reader {
    const struct layer *layer;
    const struct network *body;
    struct arena *arena;
    const struct layer **fed_by; /* by the position of a Parameter in the body */
    struct port_map *map;
};

static restride_status find_inner(const struct map_reader *reader, const struct xml_element *element,
                                  const char *attribute, const char *type, const struct layer **inner)
{
    int64_t id;
    TRY(read_int_attribute(element, attribute, &id));
    *inner = map_get_bytes(&reader->body->layers_by_id, &id, sizeof id);
    if (!*inner || !layer_is(*inner, type))
        return INVALID_MODEL("the body has no %s with the id %" PRId64, type, id);
    return RESTRIDE_OK;
}

static restride_status read_back_edge(const struct map_reader *reader, const struct xml_element *edge)
{
    const struct layer *parameter;
    TRY(find_inner(reader, edge, "to-layer", "Parameter", &parameter));
    return find_inner(reader, edge, "from-layer", "Result", &reader->fed_by[parameter - reader->body->layers]);
}

static restride_status read_bounded(const struct xml_element *element, const char *name, int64_t fallback,
                                    int64_t *integer)
{
    *integer = fallback;
    if (xml_attribute(element, name))
        TRY(read_int_attribute(element, name, integer));
    return *integer < INT32_MIN || *integer > INT32_MAX ? INVALID_MODEL("its %s is out of range", name) : RESTRIDE_OK;
}

static restride_status read_mapping(const struct map_reader *reader, const struct xml_element *element,
                                    const char *type, struct mapping *mapping)
{
    *mapping = (struct mapping){.is_sliced = xml_attribute(element, "axis") != NULL};
    TRY(find_inner(reader, element, "internal_layer_id", type, &mapping->inner));
    TRY(read_int_attribute(element, "external_port_id", &mapping->external));
    if (!mapping->is_sliced)
        return RESTRIDE_OK;
    struct slicing *slicing = &mapping->slicing;
    TRY(read_bounded(element, "axis", 0, &slicing->axis));
    TRY(read_bounded(element, "start", 0, &slicing->start));
    TRY(read_bounded(element, "end", -1, &slicing->end));
    TRY(read_bounded(element, "stride", 1, &slicing->stride));
    TRY(read_bounded(element, "part_size", 1, &slicing->part_size));
    return RESTRIDE_OK;
}

static bool has_purpose(const struct xml_element *element, const char *purpose)
{
    const char *stated = xml_attribute(element, "purpose");
    return stated && strcmp(stated, purpose) == 0;
}

static restride_status read_input(const struct map_reader *reader, const struct xml_element *element)
{
    struct mapping mapping;
    TRY(read_mapping(reader, element, "Parameter", &mapping));
    if (has_purpose(element, "current_iteration"))
        reader->map->counter = mapping.inner;
    if (mapping.external < 0)
        return RESTRIDE_OK;
    if ((uint64_t)mapping.external >= reader->layer->input_count)
        return INVALID_MODEL("the layer has no input %" PRId64, mapping.external);
    if (mapping.is_sliced && (!mapping.slicing.stride || mapping.slicing.part_size < 1))
        return INVALID_MODEL("its stride must not be 0, and its part_size must be positive");
    if (!mapping.is_sliced)
        mapping.fed_by = reader->fed_by[mapping.inner - reader->body->layers];
    TRY_PUSH(reader->map->inputs, reader->arena, mapping);
    return RESTRIDE_OK;
}

static restride_status read_output(const struct map_reader *reader, const struct xml_element *element)
{
    struct mapping mapping;
    TRY(read_mapping(reader, element, "Result", &mapping));
    if (has_purpose(element, "execution_condition"))
        reader->map->condition = mapping.inner;
    if (mapping.external >= 0)
        TRY_PUSH(reader->map->outputs, reader->arena, mapping);
    return RESTRIDE_OK;
}

static int compare_externals(const void *a, const void *b)
{
    const int64_t first = ((const struct mapping *)a)->external;
    const int64_t second = ((const struct mapping *)b)->external;
    return (first > second) - (first < second);
}

/* Some writers number the outputs from 0 and others by their ports' ids, so only the order counts. */
static restride_status order_outputs(const struct layer *layer, struct port_map *map)
{
    if (map->outputs.count != layer->output_count || !layer->output_count)
        return INVALID_MODEL("its port map gives %zu outputs, but it has %zu", map->outputs.count, layer->output_count);
    qsort(map->outputs.items, map->outputs.count, sizeof *map->outputs.items, compare_externals);
    for (size_t i = 1; i < map->outputs.count; i++)
        if (map->outputs.items[i].external == map->outputs.items[i - 1].external)
            return INVALID_MODEL("its port map gives output %" PRId64 " twice", map->outputs.items[i].external);
    return RESTRIDE_OK;
}

restride_status port_map_read(const struct layer *layer, size_t body, struct arena *arena, struct port_map *map)
{
    static const char *const branch_maps[] = {[THEN_BODY] = "then_port_map", [ELSE_BODY] = "else_port_map"};
    struct map_reader reader = {layer, &layer->bodies[body], arena, .map = map};
    const struct xml_element *list = xml_child(layer->element, layer_is(layer, "If") ? branch_maps[body] : "port_map");
    *map = (struct port_map){0};
    TRY_NEW(reader.fed_by, arena, reader.body->layer_count);
    FOR_EACH_CHILD (edge, xml_child(layer->element, "back_edges"), "edge")
        TRY_IN(read_back_edge(&reader, edge), "the back edge on line %ld", edge->line);
    FOR_EACH_CHILD (input, list, "input")
        TRY_IN(read_input(&reader, input), "the mapped input on line %ld", input->line);
    FOR_EACH_CHILD (output, list, "output")
        TRY_IN(read_output(&reader, output), "the mapped output on line %ld", output->line);
    return order_outputs(layer, map);
}
