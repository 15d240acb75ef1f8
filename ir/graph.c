#include "ir/graph.h"

#include "base/memory.h"
#include "ir/attr_check.h"
#include "ir/infer.h"
#include "ir/tensor/element.h"
#include "ir/tensor/shape.h"

#include <string.h>

enum { MOST_NODES = 1000000 };

restride_status graph_create(const char *name, struct graph **graph)
{
    TRY_ALLOC(*graph = memory_zeroed(1, sizeof **graph));
    (*graph)->name = arena_string(&(*graph)->arena, name);
    (*graph)->metadata = (restride_metadata){(*graph)->name, "", "", ""};
    (*graph)->dims = dim_table_create();
    if ((*graph)->name && (*graph)->dims)
        return RESTRIDE_OK;
    graph_free(*graph);
    *graph = NULL;
    return OUT_OF_MEMORY();
}

void graph_discard_constants(struct graph *graph)
{
    for (size_t i = 0; i < graph->bodies.count; i++)
        graph_discard_constants(graph->bodies.items[i]);
    for (size_t i = 0; i < graph->values.count; i++)
        value_discard(graph->values.items[i]);
}

static void free_family(struct graph *graph)
{
    for (size_t i = 0; i < graph->bodies.count; i++)
        free_family(graph->bodies.items[i]);
    dim_table_free(graph->dims);
    arena_free(&graph->arena);
    memory_free(graph);
}

void graph_free(struct graph *graph)
{
    if (!graph)
        return;
    graph_discard_constants(graph);
    graph_free(graph->initial_values);
    free_family(graph);
}

restride_status graph_add_bare_value(struct graph *graph, struct value **value)
{
    TRY_NEW(*value, &graph->arena, 1);
    (*value)->id = graph->values.count;
    (*value)->tensor.shape.rank = -1;
    TRY_PUSH(graph->values, &graph->arena, *value);
    return RESTRIDE_OK;
}

static restride_status add_value(struct graph *graph, const char *name, struct value **value)
{
    const char *copy = arena_string(&graph->arena, name);
    TRY_ALLOC(copy);
    TRY(graph_add_bare_value(graph, value));
    (*value)->name = copy;
    return RESTRIDE_OK;
}

static restride_status add_typed_value(struct graph *graph, const char *name, restride_type type,
                                       const restride_shape *shape, struct value **value)
{
    if (!type_bits(type))
        return UNSUPPORTED("\"%s\" has the unsupported element type %d", name, (int)type);
    TRY(add_value(graph, name, value));
    (*value)->tensor = (struct tensor){.type = type, .shape = *shape};
    return RESTRIDE_OK;
}

restride_status graph_add_input(struct graph *graph, const char *name, restride_type type, const restride_shape *shape,
                                struct value **value)
{
    size_t bytes;
    if (shape_is_static(shape))
        TRY_IN(shape_bytes(shape, type, &bytes), "input \"%s\"", name);
    TRY(add_typed_value(graph, name, type, shape, value));
    (*value)->is_input = true;
    TRY_PUSH(graph->inputs, &graph->arena, *value);
    return RESTRIDE_OK;
}

static void count_as_output(struct value *value, size_t index)
{
    if (!value->output_count++)
        value->output_hint = index;
}

restride_status graph_add_output(struct graph *graph, const char *name, struct value *value)
{
    struct graph_output output = {arena_string(&graph->arena, name), value};
    TRY_ALLOC(output.name);
    TRY_PUSH(graph->outputs, &graph->arena, output);
    count_as_output(value, graph->outputs.count - 1);
    return RESTRIDE_OK;
}

void graph_set_output(struct graph *graph, size_t index, struct value *value)
{
    graph->outputs.items[index].value->output_count--;
    graph->outputs.items[index].value = value;
    count_as_output(value, index);
}

void graph_drop_initial_states(struct graph *graph)
{
    for (size_t i = 0; i < graph->states.count; i++)
        graph->outputs.items[--graph->outputs.count].value->output_count--;
}

static restride_status add_empty_constant(struct graph *graph, const char *name, restride_type type,
                                          const restride_shape *shape, struct value **value, size_t *bytes)
{
    TRY_IN(shape_bytes(shape, type, bytes), "constant \"%s\"", name);
    TRY(add_typed_value(graph, name, type, shape, value));
    TRY_NEW((*value)->constant, &graph->arena, 1);
    (*value)->previous_sharer = (*value)->next_sharer = *value;
    return RESTRIDE_OK;
}

void value_join_sharers(struct value *value, struct value *constant)
{
    value->constant = constant->constant;
    value->tensor.data = constant->tensor.data;
    value->previous_sharer = constant;
    value->next_sharer = constant->next_sharer;
    constant->next_sharer->previous_sharer = value;
    constant->next_sharer = value;
}

restride_status graph_share_constant(struct graph *graph, struct value *constant, struct value **value)
{
    if (!constant->next_sharer)
        return INTERNAL_ERROR("the constant \"%s\" was used after it was discarded", constant->name);
    TRY(add_value(graph, constant->name, value));
    (*value)->tensor = constant->tensor;
    value_join_sharers(*value, constant);
    return RESTRIDE_OK;
}

restride_status graph_add_constant(struct graph *graph, const char *name, restride_type type,
                                   const restride_shape *shape, const void *data, struct value **value)
{
    size_t bytes;
    TRY(add_empty_constant(graph, name, type, shape, value, &bytes));
    TRY(constant_allocate((*value)->constant, bytes));
    (*value)->tensor.data = (*value)->constant->data;
    if (data)
        memcpy((*value)->tensor.data, data, bytes);
    for (size_t i = 0; data && type == RESTRIDE_STRING && i < bytes / sizeof(char *); i++)
        TRY_ALLOC(((const char **)(*value)->tensor.data)[i] =
                      arena_string(&graph->arena, element_get_string(data, (int64_t)i)));
    return RESTRIDE_OK;
}

restride_status graph_note_file(struct graph *graph, const char *path)
{
    if (graph->files.count && strcmp(graph->files.items[graph->files.count - 1], path) == 0)
        return RESTRIDE_OK;
    const char *copy = arena_string(&graph->arena, path);
    TRY_ALLOC(copy);
    TRY_PUSH(graph->files, &graph->arena, copy);
    return RESTRIDE_OK;
}

restride_status graph_add_stored_constant(struct graph *graph, const char *name, restride_type type,
                                          const restride_shape *shape, struct byte_source *source, uint64_t offset,
                                          struct value **value)
{
    size_t bytes;
    TRY(add_empty_constant(graph, name, type, shape, value, &bytes));
    TRY(graph_note_file(graph, source_name(source)));
    TRY_IN(constant_in_source((*value)->constant, source, offset, bytes), "constant \"%s\"", name);
    (*value)->tensor.data = (*value)->constant->data;
    return RESTRIDE_OK;
}

restride_status graph_add_widened_constant(struct graph *graph, const char *name, const restride_shape *shape,
                                           const struct constant *narrow, restride_type narrow_type,
                                           struct value **value)
{
    size_t bytes;
    TRY(add_empty_constant(graph, name, RESTRIDE_FLOAT32, shape, value, &bytes));
    TRY_IN(constant_widening((*value)->constant, narrow, narrow_type), "constant \"%s\"", name);
    (*value)->tensor.data = (*value)->constant->data;
    return RESTRIDE_OK;
}

restride_status graph_add_ints(struct graph *graph, const int64_t *ints, size_t count, struct value **value)
{
    return graph_add_constant(graph, "ints", RESTRIDE_INT64, &(restride_shape){1, {(int64_t)count}}, ints, value);
}

restride_status graph_add_scalar(struct graph *graph, restride_type type, double scalar, struct value **value)
{
    TRY(graph_add_constant(graph, "scalar", type, &(restride_shape){0}, NULL, value));
    element_set_double(type, (*value)->tensor.data, 0, scalar);
    return RESTRIDE_OK;
}

restride_status value_load(struct value *value)
{
    TRY_IN(constant_load(value->constant), "constant \"%s\"", value->name);
    for (struct value *sharer = value; sharer && !sharer->tensor.data; sharer = sharer->next_sharer)
        sharer->tensor.data = value->constant->data;
    return RESTRIDE_OK;
}

restride_status value_pin(struct value *value)
{
    value->constant->is_pinned = true;
    return value_load(value);
}

restride_status value_replace(struct value *value, restride_unpack_function unpack, const void *state,
                              size_t state_bytes)
{
    TRY(constant_replace(value->constant, value->tensor.type, shape_count(&value->tensor.shape), unpack, state,
                         state_bytes));
    for (struct value *sharer = value; sharer->tensor.data; sharer = sharer->next_sharer)
        sharer->tensor.data = NULL;
    return RESTRIDE_OK;
}

void value_discard(struct value *value)
{
    if (!value->next_sharer)
        return;
    if (value->next_sharer == value)
        constant_discard(value->constant);
    value->previous_sharer->next_sharer = value->next_sharer;
    value->next_sharer->previous_sharer = value->previous_sharer;
    value->previous_sharer = value->next_sharer = NULL;
    value->tensor.data = NULL;
}

static void link_input(struct node *node, size_t index, struct value *value)
{
    node->inputs[index] = value;
    if (!value)
        return;
    struct use *use = &node->input_uses[index];
    *use = (struct use){node, index, NULL, value->uses};
    if (value->uses)
        value->uses->previous = use;
    value->uses = use;
    value->use_count++;
}

static void unlink_input(struct node *node, size_t index)
{
    struct value *value = node->inputs[index];
    if (!value)
        return;
    const struct use *use = &node->input_uses[index];
    *(use->previous ? &use->previous->next : &value->uses) = use->next;
    if (use->next)
        use->next->previous = use->previous;
    value->use_count--;
    node->inputs[index] = NULL;
}

static void link_node(struct graph *graph, struct node *node, struct node *before)
{
    node->next = before;
    node->previous = before ? before->previous : graph->last;
    *(node->previous ? &node->previous->next : &graph->first) = node;
    *(before ? &before->previous : &graph->last) = node;
    graph->node_count++;
}

restride_status graph_add_bare_node(struct graph *graph, struct node **node)
{
    TRY_NEW(*node, &graph->arena, 1);
    link_node(graph, *node, NULL);
    return RESTRIDE_OK;
}

static void unlink_node(struct graph *graph, struct node *node)
{
    *(node->previous ? &node->previous->next : &graph->first) = node->next;
    *(node->next ? &node->next->previous : &graph->last) = node->previous;
    graph->node_count--;
}

static restride_status check_count(const char *what, size_t count, int least, int most)
{
    if (count >= (size_t)least && count <= (size_t)most)
        return RESTRIDE_OK;
    const bool too_few = count < (size_t)least;
    const char *bound = too_few ? "at least " : "at most ";
    return INVALID_MODEL("it has %zu %s, but takes %s%d", count, what, least == most ? "" : bound,
                         too_few ? least : most);
}

static restride_status set_inputs(struct graph *graph, struct node *node, const struct node_spec *spec)
{
    const struct op_def *def = op_def(node->op);
    size_t count = spec->input_count;
    while (count && !spec->inputs[count - 1])
        count--;
    TRY(check_count("inputs", count, def->min_inputs, def->max_inputs));
    const bool all_required = def->max_inputs == ANY_COUNT && node->op != OP_CUSTOM;
    for (size_t i = 0; i < (all_required ? count : (size_t)def->min_inputs); i++)
        if (!spec->inputs[i])
            return INVALID_MODEL("input %zu is missing", i);
    TRY_ALLOC(node->inputs = arena_copy(&graph->arena, spec->inputs, count, sizeof *node->inputs));
    TRY_NEW(node->input_uses, &graph->arena, count);
    node->input_count = count;
    return RESTRIDE_OK;
}

static restride_status add_outputs(struct graph *graph, struct node *node, const struct node_spec *spec)
{
    const struct op_def *def = op_def(node->op);
    size_t count = spec->output_count ? spec->output_count : 1;
    const bool all_required = def->max_outputs == ANY_COUNT;
    while (!all_required && spec->output_names && count > (size_t)def->min_outputs && !spec->output_names[count - 1])
        count--;
    TRY(check_count("outputs", count, def->min_outputs, def->max_outputs));
    TRY_NEW(node->outputs, &graph->arena, count);
    node->output_count = count;
    for (size_t i = 0; i < count; i++) {
        const char *name = spec->output_names ? spec->output_names[i] : NULL;
        if (!name && spec->output_names && !all_required && i >= (size_t)def->min_outputs)
            continue;
        if (!name)
            TRY_ALLOC(name = count == 1 ? node->name : arena_format(&graph->arena, "%s.%zu", node->name, i));
        TRY(add_value(graph, name, &node->outputs[i]));
        node->outputs[i]->producer = node;
    }
    return RESTRIDE_OK;
}

static restride_status name_node(struct graph *graph, struct node *node, const struct node_spec *spec)
{
    if (spec->name)
        TRY_ALLOC(node->name = arena_string(&graph->arena, spec->name));
    else
        node->name = spec->like ? spec->like->name : node_op_name(node);
    if (spec->origin.name) {
        const struct origin origin = {
            arena_string(&graph->arena, spec->origin.name),
            arena_string(&graph->arena, spec->origin.op ? spec->origin.op : node_op_name(node))};
        TRY_ALLOC(origin.name && origin.op);
        TRY_PUSH(node->origins, &graph->arena, origin);
    }
    return spec->like ? node_add_origins(graph, node, spec->like) : RESTRIDE_OK;
}

static restride_status fill_node(struct graph *graph, struct node *node, const struct node_spec *spec)
{
    TRY(set_inputs(graph, node, spec));
    TRY(attrs_complete(&graph->arena, node->op, (restride_attrs){spec->attrs, spec->attr_count}, &node->attrs));
    return add_outputs(graph, node, spec);
}

restride_status graph_add_node(struct graph *graph, const struct node_spec *spec, struct node **added)
{
    if (graph->node_count >= MOST_NODES)
        return FAIL(RESTRIDE_LIMIT_EXCEEDED, "the graph's nodes are past the limit of %d", MOST_NODES);
    struct node *node;
    TRY_NEW(node, &graph->arena, 1);
    *node = (struct node){.id = graph->node_id_limit++, .op = spec->op, .custom = spec->custom};
    if (spec->like && spec->like->op == spec->op)
        node->precision = spec->like->precision;
    memcpy(node->bodies, spec->bodies, sizeof node->bodies);
    TRY(name_node(graph, node, spec));
    TRY(node_context(node, fill_node(graph, node, spec)));
    TRY(node_infer(graph, node));
    for (size_t i = 0; i < node->input_count; i++)
        link_input(node, i, node->inputs[i]);
    link_node(graph, node, spec->before);
    *added = node;
    return RESTRIDE_OK;
}

restride_status graph_add_op(struct graph *graph, const struct node_spec *spec, struct value **output)
{
    struct node *node;
    TRY(graph_add_node(graph, spec, &node));
    *output = node->outputs[0];
    return RESTRIDE_OK;
}

static restride_status grow_inputs(struct graph *graph, struct node *node, size_t count)
{
    struct value **inputs;
    struct use *uses;
    TRY_NEW(inputs, &graph->arena, count);
    TRY_NEW(uses, &graph->arena, count);
    for (size_t i = 0; i < node->input_count; i++) {
        inputs[i] = node->inputs[i];
        unlink_input(node, i);
    }
    node->inputs = inputs;
    node->input_uses = uses;
    node->input_count = count;
    for (size_t i = 0; i < count; i++)
        link_input(node, i, inputs[i]);
    return RESTRIDE_OK;
}

restride_status node_set_input(struct graph *graph, struct node *node, size_t index, struct value *value)
{
    if (index >= node->input_count)
        TRY(grow_inputs(graph, node, index + 1));
    unlink_input(node, index);
    link_input(node, index, value);
    while (node->input_count && !node->inputs[node->input_count - 1])
        node->input_count--;
    return RESTRIDE_OK;
}

restride_status node_set_attr(struct graph *graph, struct node *node, const restride_attr *attr)
{
    restride_attr *items;
    TRY_NEW(items, &graph->arena, node->attrs.count + 1);
    memcpy(items, node->attrs.items, node->attrs.count * sizeof *items);
    items[node->attrs.count] = *attr;
    return node_context(
        node, attrs_complete(&graph->arena, node->op, (restride_attrs){items, node->attrs.count + 1}, &node->attrs));
}

static bool has_origin(const struct node *node, const struct origin *origin)
{
    for (size_t i = 0; i < node->origins.count; i++)
        if (strcmp(node->origins.items[i].name, origin->name) == 0)
            return true;
    return false;
}

restride_status node_add_origins(struct graph *graph, struct node *node, const struct node *from)
{
    /* The cap keeps the merging of a long chain linear. */
    const size_t most_origins = 64;
    for (size_t i = 0; i < from->origins.count && node->origins.count < most_origins; i++)
        if (!has_origin(node, &from->origins.items[i]))
            TRY_PUSH(node->origins, &graph->arena, from->origins.items[i]);
    return RESTRIDE_OK;
}

void graph_replace_uses(struct graph *graph, struct value *old, struct value *replacement)
{
    if (old == replacement)
        return;
    while (old->uses) {
        struct node *node = old->uses->node;
        const size_t index = old->uses->index;
        unlink_input(node, index);
        link_input(node, index, replacement);
    }
    for (size_t i = 0; old->output_count && i < graph->outputs.count; i++) {
        const size_t index = (old->output_hint + i) % graph->outputs.count;
        if (graph->outputs.items[index].value == old) {
            graph->outputs.items[index].value = replacement;
            old->output_count--;
            count_as_output(replacement, index);
        }
    }
}

void graph_move_node(struct graph *graph, struct node *node, struct node *before)
{
    if (node == before)
        return;
    unlink_node(graph, node);
    link_node(graph, node, before);
}

void graph_remove_node(struct graph *graph, struct node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        unlink_input(node, i);
    unlink_node(graph, node);
    node->is_removed = true;
}

struct node *node_after(const struct node *node)
{
    struct node *next = node->next;
    while (next && next->is_removed)
        next = next->next;
    return next;
}

bool value_has_few_elements(const struct value *value)
{
    const int64_t most_elements = 64;
    size_t bytes;
    /* A plan's key cannot hold strings. */
    return value->tensor.type != RESTRIDE_STRING && shape_is_static(&value->tensor.shape) &&
           shape_bytes(&value->tensor.shape, value->tensor.type, &bytes) == RESTRIDE_OK &&
           shape_count(&value->tensor.shape) <= most_elements;
}

const char *node_op_name(const struct node *node)
{
    return node->custom ? node->custom->name : op_def(node->op)->name;
}

struct origin node_principal_origin(const struct node *node)
{
    for (size_t i = 0; i < node->origins.count; i++)
        if (strcmp(node->origins.items[i].name, node->name) == 0)
            return node->origins.items[i];
    return node->origins.count ? node->origins.items[0] : (struct origin){node->name, node_op_name(node)};
}

bool node_answers_to(const struct node *node, const char *name)
{
    for (size_t i = 0; i < node->origins.count; i++)
        if (strcmp(node->origins.items[i].name, name) == 0)
            return true;
    return strcmp(node->name, name) == 0;
}

restride_status node_context(const struct node *node, restride_status status)
{
    if (status == RESTRIDE_OK)
        return status;
    const struct origin origin =
        node->origins.count ? node->origins.items[0] : (struct origin){node->name, node_op_name(node)};
    return WITH_CONTEXT(status, "%s \"%s\"", origin.op, origin.name);
}

void graph_mark_ancestors(const struct graph *graph, bool *is_marked, const bool *is_barred)
{
    for (const struct node *node = graph->last; node; node = node->previous)
        for (size_t i = 0; is_marked[node->id] && i < node->input_count; i++) {
            const struct node *source = node->inputs[i] ? node->inputs[i]->producer : NULL;
            if (source && !(is_barred && is_barred[source->id]))
                is_marked[source->id] = true;
        }
}
