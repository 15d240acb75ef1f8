#include "ir/snapshot.h"

#include "ir/body.h"
#include "ir/tensor/element.h"
#include "ir/tensor/shape.h"

#include <string.h>

/* Nodes and values are numbered afresh, which leaves out the dead ones. */
struct walk {
    struct snapshot *snapshot;
    struct archive *archive;
    struct graph *graph;
    LIST(struct node *) nodes;
    LIST(struct value *) values;
    size_t *node_numbers, *value_numbers; /* by id, for writing */
};

static restride_status archive_graph(struct snapshot *snapshot, struct graph *graph);

static void archive_shape(struct archive *archive, restride_shape *shape)
{
    shape->rank = (int32_t)archive_up_to(archive, (size_t)(shape->rank - RANK_OF_NO_ITEMS),
                                         RESTRIDE_MAX_RANK - RANK_OF_NO_ITEMS) +
                  RANK_OF_NO_ITEMS;
    for (int axis = 0; axis < shape->rank; axis++)
        ARCHIVE_NUMBER(archive, shape->dims[axis]);
}

static void archive_dim_names(struct archive *archive, const restride_shape *shape, const char **names)
{
    for (int axis = 0; axis < shape->rank; axis++)
        names[axis] = archive_string(archive, names[axis]);
}

static void archive_strings(struct archive *archive, const char **strings, size_t count)
{
    for (size_t i = 0; i < count; i++)
        strings[i] = archive_name(archive, strings[i]);
}

static restride_status archive_other_names(const struct walk *walk, const char *const **names)
{
    size_t count = 0;
    while (*names && (*names)[count])
        count++;
    count = archive_count(walk->archive, count);
    if (count)
        TRY_ARCHIVE_ROOM(walk->archive, *names, &walk->graph->arena, count + 1);
    archive_strings(walk->archive, (const char **)*names, count);
    return RESTRIDE_OK;
}

static restride_status archive_map_keys(const struct walk *walk, restride_tensor *keys)
{
    struct archive *archive = walk->archive;
    size_t bytes;
    ARCHIVE_UP_TO(archive, keys->type, UINT8_MAX);
    if (!keys->type)
        return RESTRIDE_OK;
    archive_shape(archive, &keys->shape);
    TRY(archive_require(archive, type_bits(keys->type) && shape_is_static(&keys->shape)));
    TRY(shape_bytes(&keys->shape, keys->type, &bytes));
    if (keys->type != RESTRIDE_STRING)
        return archive_array(archive, &walk->graph->arena, (const void **)&keys->data, bytes, 1);
    const size_t count = bytes / sizeof(char *);
    TRY(archive_require(archive, archive_count(archive, count) == count));
    const char **strings = keys->data;
    TRY_ARCHIVE_ROOM(archive, strings, &walk->graph->arena, count);
    archive_strings(archive, keys->data = strings, count);
    return RESTRIDE_OK;
}

static restride_status archive_declaration(const struct walk *walk, const struct declaration **place)
{
    if (!archive_number(walk->archive, *place != NULL))
        return RESTRIDE_OK;
    TRY_ARCHIVE_ROOM(walk->archive, *place, &walk->graph->arena, 1);
    struct declaration *declaration = (struct declaration *)*place;
    archive_shape(walk->archive, &declaration->shape);
    archive_dim_names(walk->archive, &declaration->shape, declaration->dim_names);
    declaration->map_name = archive_string(walk->archive, declaration->map_name);
    return archive_map_keys(walk, &declaration->map_keys);
}

/* It may be NULL. */
static struct value *archive_reference(const struct walk *walk, struct value *value)
{
    const size_t given = value ? walk->value_numbers[value->id] + 1 : 0;
    const size_t number = archive_up_to(walk->archive, given, walk->values.count);
    return number ? walk->values.items[number - 1] : NULL;
}

/* Nodes */

static restride_status archive_attr(const struct walk *walk, restride_attr *attr)
{
    struct archive *archive = walk->archive;
    struct arena *arena = &walk->graph->arena;
    uint32_t real_bits;
    attr->name = archive_name(archive, attr->name);
    ARCHIVE_UP_TO(archive, attr->kind, RESTRIDE_ATTR_FLOATS);
    switch (attr->kind) {
    case RESTRIDE_ATTR_FLOAT:
        memcpy(&real_bits, &attr->real, sizeof real_bits);
        ARCHIVE_NUMBER(archive, real_bits);
        memcpy(&attr->real, &real_bits, sizeof real_bits);
        return RESTRIDE_OK;
    case RESTRIDE_ATTR_INTS:
        attr->count = archive_count(archive, attr->count);
        return archive_array(archive, arena, (const void **)&attr->ints, attr->count, sizeof *attr->ints);
    case RESTRIDE_ATTR_FLOATS:
        attr->count = archive_count(archive, attr->count);
        return archive_array(archive, arena, (const void **)&attr->floats, attr->count, sizeof *attr->floats);
    default:
        attr->text = archive_string(archive, attr->text);
        ARCHIVE_NUMBER(archive, attr->integer);
        return RESTRIDE_OK;
    }
}

static restride_status archive_operands(const struct walk *walk, struct value ***operands, size_t *count)
{
    *count = archive_count(walk->archive, *count);
    TRY_ARCHIVE_ROOM(walk->archive, *operands, &walk->graph->arena, *count);
    for (size_t i = 0; i < *count; i++)
        (*operands)[i] = archive_reference(walk, (*operands)[i]);
    return archive_status(walk->archive);
}

static restride_status archive_node(const struct walk *walk, struct node *node)
{
    struct archive *archive = walk->archive;
    struct graph *graph = walk->graph;
    ARCHIVE_UP_TO(archive, node->id, graph->node_id_limit);
    ARCHIVE_UP_TO(archive, node->op, OP_COUNT - 1);
    node->name = archive_name(archive, node->name);
    ARCHIVE_UP_TO(archive, node->precision, RESTRIDE_PRECISION_BF16);
    ARCHIVE_NUMBER(archive, node->could_skip_padding);
    node->attrs.count = archive_count(archive, node->attrs.count);
    TRY_ARCHIVE_ROOM(archive, node->attrs.items, &graph->arena, node->attrs.count);
    for (size_t i = 0; i < node->attrs.count; i++)
        TRY(archive_attr(walk, (restride_attr *)&node->attrs.items[i]));
    TRY(archive_operands(walk, &node->inputs, &node->input_count));
    TRY_ARCHIVE_ROOM(archive, node->input_uses, &graph->arena, node->input_count);
    TRY(archive_operands(walk, &node->outputs, &node->output_count));
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            node->outputs[i]->producer = node;
    TRY_ARCHIVE_LIST(archive, node->origins, &graph->arena);
    for (size_t i = 0; i < node->origins.count; i++) {
        node->origins.items[i].name = archive_name(archive, node->origins.items[i].name);
        node->origins.items[i].op = archive_name(archive, node->origins.items[i].op);
    }
    for (size_t b = 0; b < MOST_BODIES && archive_number(archive, node->bodies[b] != NULL); b++) {
        if (archive->is_reading)
            TRY(graph_add_body(graph, "", &node->bodies[b]));
        TRY(archive_graph(walk->snapshot, node->bodies[b]));
    }
    return archive_require(archive, node->op != OP_CUSTOM);
}

/* Values */

static restride_status archive_uses(const struct walk *walk, struct value *value)
{
    struct archive *archive = walk->archive;
    value->use_count = archive_count(archive, value->use_count);
    struct use **link = &value->uses, *previous = NULL;
    for (size_t i = 0; i < value->use_count; i++, previous = *link, link = &previous->next) {
        const size_t number =
            (size_t)archive_number(archive, *link ? (int64_t)walk->node_numbers[(*link)->node->id] : 0);
        const size_t index = (size_t)archive_number(archive, *link ? (int64_t)(*link)->index : 0);
        if (!archive->is_reading)
            continue;
        struct node *node = number < walk->nodes.count ? walk->nodes.items[number] : NULL;
        if (!node || index >= node->input_count || node->inputs[index] != value || node->input_uses[index].node)
            return archive_require(archive, false);
        *link = &node->input_uses[index];
        **link = (struct use){node, index, previous};
    }
    return RESTRIDE_OK;
}

static restride_status archive_new_constant(const struct walk *walk, struct value *value, size_t bytes)
{
    struct snapshot *snapshot = walk->snapshot;
    const bool has_strings = value->tensor.type == RESTRIDE_STRING;
    const size_t count = has_strings ? bytes / sizeof(char *) : 0;
    TRY(archive_require(walk->archive, archive_count(walk->archive, count) == count));
    TRY_PUSH(snapshot->constants, &snapshot->scratch, value);
    if (walk->archive->is_reading) {
        TRY_NEW(value->constant, snapshot->constants_arena, 1);
        value->constant->bytes = bytes;
        value->previous_sharer = value->next_sharer = value;
        if (has_strings)
            TRY(constant_allocate(value->constant, bytes));
        if (has_strings)
            value->tensor.data = memset(value->constant->data, 0, bytes);
    } else {
        const size_t *number = arena_copy(&snapshot->scratch, &snapshot->constants.count, 1, sizeof *number);
        TRY_ALLOC(number);
        TRY(map_put_bytes(&snapshot->numbers, &snapshot->scratch, (const void *)&value->constant,
                          sizeof(struct constant *), (void *)number));
    }
    archive_strings(walk->archive, value->tensor.data, count);
    return RESTRIDE_OK;
}

/* The numbers start at 1, and the next free one brings a new constant. */
static restride_status archive_constant(const struct walk *walk, struct value *value)
{
    struct snapshot *snapshot = walk->snapshot;
    const size_t next = snapshot->constants.count + 1;
    const size_t *known =
        value->constant ? map_get_bytes(&snapshot->numbers, (const void *)&value->constant, sizeof(struct constant *))
                        : NULL;
    const size_t number = archive_up_to(walk->archive, known ? *known : value->constant ? next : 0, next);
    if (!number)
        return RESTRIDE_OK;
    size_t bytes;
    TRY(archive_require(walk->archive, type_bits(value->tensor.type) && shape_is_static(&value->tensor.shape)));
    TRY(shape_bytes(&value->tensor.shape, value->tensor.type, &bytes));
    if (number == next)
        return archive_new_constant(walk, value, bytes);
    struct value *first = snapshot->constants.items[number - 1];
    TRY(archive_require(walk->archive, first->constant->bytes == bytes && first->tensor.type == value->tensor.type));
    if (walk->archive->is_reading)
        value_join_sharers(value, first);
    return RESTRIDE_OK;
}

static restride_status archive_elements(const struct walk *walk, struct tensor *tensor)
{
    if (!archive_number(walk->archive, tensor->elements != NULL))
        return RESTRIDE_OK;
    const int64_t count = tensor->shape.rank == 1 ? tensor->shape.dims[0] : 1;
    TRY(archive_require(walk->archive, count >= 0 && count <= MAX_SYMBOLIC_ELEMENTS));
    TRY_ARCHIVE_ROOM(walk->archive, tensor->elements, &walk->graph->arena, MAX_SYMBOLIC_ELEMENTS);
    for (int64_t i = 0; i < count; i++)
        ARCHIVE_NUMBER(walk->archive, tensor->elements[i]);
    return RESTRIDE_OK;
}

static restride_status archive_value(const struct walk *walk, struct value *value)
{
    struct archive *archive = walk->archive;
    value->name = archive_name(archive, value->name);
    TRY(archive_other_names(walk, &value->other_names));
    TRY(archive_declaration(walk, &value->declaration));
    ARCHIVE_UP_TO(archive, value->tensor.type, UINT8_MAX);
    ARCHIVE_UP_TO(archive, value->tensor.container, RESTRIDE_OPTIONAL_SEQUENCE);
    archive_shape(archive, &value->tensor.shape);
    TRY(archive_elements(walk, &value->tensor));
    ARCHIVE_NUMBER(archive, value->is_input);
    ARCHIVE_NUMBER(archive, value->output_count);
    ARCHIVE_NUMBER(archive, value->output_hint);
    TRY(archive_uses(walk, value));
    return archive_constant(walk, value);
}

/* Graphs */

static restride_status archive_metadata(const struct walk *walk, restride_metadata *metadata)
{
    struct archive *archive = walk->archive;
    metadata->graph_name = archive_name(archive, metadata->graph_name);
    metadata->producer = archive_name(archive, metadata->producer);
    metadata->domain = archive_name(archive, metadata->domain);
    metadata->description = archive_name(archive, metadata->description);
    ARCHIVE_NUMBER(archive, metadata->version);
    metadata->entry_count = archive_count(archive, metadata->entry_count);
    TRY_ARCHIVE_ROOM(archive, metadata->entries, &walk->graph->arena, metadata->entry_count);
    for (size_t i = 0; i < metadata->entry_count; i++) {
        restride_metadata_entry *entry = (restride_metadata_entry *)&metadata->entries[i];
        entry->key = archive_name(archive, entry->key);
        entry->value = archive_name(archive, entry->value);
    }
    return RESTRIDE_OK;
}

static restride_status archive_overridables(const struct walk *walk)
{
    struct archive *archive = walk->archive;
    struct graph *graph = walk->graph;
    TRY_ARCHIVE_LIST(archive, graph->overridables, &graph->arena);
    if (!graph->overridables.count)
        return RESTRIDE_OK;
    TRY(archive_require(archive, graph->depth == 0));
    if (archive->is_reading)
        TRY(graph_create("initial values", &graph->initial_values));
    for (size_t i = 0; i < graph->overridables.count; i++) {
        struct overridable *overridable = &graph->overridables.items[i];
        restride_value_info *info = &overridable->info;
        info->name = archive_name(archive, info->name);
        ARCHIVE_UP_TO(archive, info->type, UINT8_MAX);
        archive_shape(archive, &info->shape);
        archive_dim_names(archive, &info->shape, info->dim_names);
        overridable->input = archive_reference(walk, overridable->input);
        if (archive->is_reading)
            TRY(graph_add_bare_value(graph->initial_values, &overridable->initial));
        TRY(archive_value(walk, overridable->initial));
    }
    return RESTRIDE_OK;
}

static restride_status archive_interface(const struct walk *walk)
{
    struct archive *archive = walk->archive;
    struct graph *graph = walk->graph;
    TRY(archive_operands(walk, &graph->inputs.items, &graph->inputs.count));
    graph->inputs.capacity = graph->inputs.count;
    TRY_ARCHIVE_LIST(archive, graph->outputs, &graph->arena);
    for (size_t i = 0; i < graph->outputs.count; i++) {
        struct graph_output *output = &graph->outputs.items[i];
        output->name = archive_name(archive, output->name);
        output->value = archive_reference(walk, output->value);
        TRY(archive_other_names(walk, &output->other_names));
        TRY(archive_declaration(walk, &output->declaration));
    }
    TRY_ARCHIVE_LIST(archive, graph->states, &graph->arena);
    for (size_t i = 0; i < graph->states.count; i++) {
        graph->states.items[i].name = archive_name(archive, graph->states.items[i].name);
        graph->states.items[i].input = archive_reference(walk, graph->states.items[i].input);
    }
    return archive_overridables(walk);
}

static restride_status number_live_parts(struct walk *walk)
{
    const struct graph *graph = walk->graph;
    struct arena *scratch = &walk->snapshot->scratch;
    TRY_NEW(walk->node_numbers, scratch, graph->node_id_limit);
    TRY_NEW(walk->value_numbers, scratch, graph->values.count);
    FOR_EACH_NODE (node, graph) {
        walk->node_numbers[node->id] = walk->nodes.count;
        TRY_PUSH(walk->nodes, scratch, node);
    }
    for (size_t id = 0; id < graph->values.count; id++) {
        struct value *value = graph->values.items[id];
        walk->value_numbers[id] = walk->values.count;
        if (value->is_input || value_is_used(value) || (value->producer && !value->producer->is_removed))
            TRY_PUSH(walk->values, scratch, value);
    }
    return RESTRIDE_OK;
}

static restride_status make_empty_parts(struct walk *walk)
{
    struct graph *graph = walk->graph;
    for (size_t i = 0; i < walk->values.count; i++)
        TRY(graph_add_bare_value(graph, &walk->values.items[i]));
    for (size_t i = 0; i < walk->nodes.count; i++)
        TRY(graph_add_bare_node(graph, &walk->nodes.items[i]));
    return RESTRIDE_OK;
}

static restride_status archive_graph(struct snapshot *snapshot, struct graph *graph)
{
    struct archive *archive = snapshot->archive;
    struct walk walk = {snapshot, archive, graph};
    graph->name = archive_name(archive, graph->name);
    TRY(archive_metadata(&walk, &graph->metadata));
    TRY(dim_table_archive(archive, graph->dims));
    ARCHIVE_NUMBER(archive, graph->shortcuts.skip_padding);
    ARCHIVE_NUMBER(archive, graph->shortcuts.last_logits);
    ARCHIVE_NUMBER(archive, graph->needs_full_precision);
    ARCHIVE_NUMBER(archive, graph->node_id_limit);
    if (!archive->is_reading)
        TRY(number_live_parts(&walk));
    TRY_ARCHIVE_LIST(archive, walk.nodes, &snapshot->scratch);
    TRY_ARCHIVE_LIST(archive, walk.values, &snapshot->scratch);
    if (archive->is_reading)
        TRY(make_empty_parts(&walk));
    for (size_t i = 0; i < walk.nodes.count; i++)
        TRY(archive_node(&walk, walk.nodes.items[i]));
    for (size_t i = 0; i < walk.values.count; i++)
        TRY(archive_value(&walk, walk.values.items[i]));
    TRY(archive_interface(&walk));
    return archive_status(archive);
}

restride_status snapshot_graph(struct snapshot *snapshot, struct graph **graph)
{
    if (snapshot->archive->is_reading)
        TRY(graph_create("", graph));
    return archive_graph(snapshot, *graph);
}

void snapshot_free(struct snapshot *snapshot)
{
    arena_free(&snapshot->scratch);
}
