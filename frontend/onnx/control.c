/* If and Loop, and Scan and SequenceMap, which become Loops. */
#include "frontend/onnx/node.h"
#include "ir/body.h"
#include "ir/ops/rules.h"

enum { FIRST_OPSET_OF_PLAIN_SCAN = 9 };

static restride_status take_subgraph(struct onnx_node *node, const char *name, size_t input_count, size_t output_count,
                                     struct subgraph *subgraph)
{
    const Onnx__Attribute *attribute = take_attribute(node, name);
    if (!attribute || !attribute->graph)
        return INVALID_MODEL("the graph %s is missing", name);
    TRY_IN(onnx_subgraph_of(node, attribute->graph, input_count, output_count, subgraph), "%s", name);
    return RESTRIDE_OK;
}

static struct values outputs_of(const struct onnx_node *node)
{
    return (struct values){node->outputs, node->proto->n_outputs};
}

static restride_status require_inputs_from(const struct onnx_node *node, size_t first)
{
    for (size_t i = first; i < node->input_count; i++)
        if (!node->inputs[i])
            return INVALID_MODEL("input %zu is missing", i);
    return RESTRIDE_OK;
}

static restride_status fill_from_subgraph(void *context, struct builder *builder, struct value *const *inputs,
                                          struct value **outputs)
{
    const struct subgraph *subgraph = context;
    return onnx_import_subgraph(subgraph, builder->graph, inputs, inputs + subgraph->input_count, outputs);
}

static restride_status import_if(struct onnx_node *node)
{
    struct subgraph branches[MOST_BODIES];
    TRY(take_subgraph(node, "then_branch", 0, node->proto->n_outputs, &branches[THEN_BODY]));
    TRY(take_subgraph(node, "else_branch", 0, node->proto->n_outputs, &branches[ELSE_BODY]));
    const struct body_source sources[] = {{fill_from_subgraph, &branches[0]}, {fill_from_subgraph, &branches[1]}};
    return build_if(node->builder, node->inputs[0], node->captured, sources, outputs_of(node));
}

static restride_status import_loop(struct onnx_node *node)
{
    const size_t carried =
        node->input_count > LOOP_FIRST_CARRIED_INPUT ? node->input_count - LOOP_FIRST_CARRIED_INPUT : 0;
    struct subgraph body;
    TRY(require_inputs_from(node, LOOP_FIRST_CARRIED_INPUT));
    TRY(take_subgraph(node, "body", LOOP_FIRST_CARRIED_INPUT + carried,
                      LOOP_FIRST_CARRIED_OUTPUT + node->proto->n_outputs, &body));
    const Onnx__Type *counter = body.graph->inputs[0]->type;
    const struct loop_spec spec = {.most_iterations = node->inputs[0],
                                   .condition = node->inputs[1],
                                   .carried = {node->inputs + LOOP_FIRST_CARRIED_INPUT, carried},
                                   .captured = node->captured,
                                   .body = {fill_from_subgraph, &body},
                                   .has_vector_counter = counter && counter->tensor && counter->tensor->shape &&
                                                         counter->tensor->shape->n_dims};
    return build_loop(node->builder, &spec, outputs_of(node));
}

/* A Loop whose body is a subgraph on one item of each of its first captured values. */
struct iteration {
    struct onnx_node *node;
    struct subgraph body;
    size_t state_count, item_count;
    restride_attr input_axes, input_directions, output_axes, output_directions; /* of a Scan */
};

static restride_status with_captures(const struct onnx_node *node, struct value *const *first, size_t count,
                                     struct values *all)
{
    all->count = count + node->captured.count;
    TRY_NEW(all->items, &node->importer->arena, all->count);
    for (size_t i = 0; i < all->count; i++)
        all->items[i] = i < count ? first[i] : node->captured.items[i - count];
    return RESTRIDE_OK;
}

static int64_t item_or_zero(const restride_attr *list, size_t index)
{
    return index < list->count ? list->ints[index] : 0;
}

static restride_status fill_scan(void *context, struct builder *builder, struct value *const *inputs,
                                 struct value **outputs)
{
    const struct iteration *scan = context;
    struct value *const *given = inputs + LOOP_FIRST_CARRIED_INPUT;
    struct value **operands;
    TRY_ALLOC(operands = arena_copy(&scan->node->importer->arena, given, scan->body.input_count, sizeof *given));
    for (size_t i = 0; i < scan->item_count; i++) {
        struct value *position = item_or_zero(&scan->input_directions, i)
                                     ? BUILD(builder, OP_SUB, build_scalar(builder, RESTRIDE_INT64, -1), inputs[0])
                                     : inputs[0];
        struct value **item = &operands[scan->state_count + i];
        *item = BUILD_ALONG(builder, OP_GATHER, item_or_zero(&scan->input_axes, i), *item, position);
    }
    TRY(builder->status);
    outputs[0] = inputs[1];
    return onnx_import_subgraph(&scan->body, builder->graph, operands, given + scan->body.input_count,
                                outputs + LOOP_FIRST_CARRIED_OUTPUT);
}

static struct value *build_length(struct builder *builder, struct value *x, int64_t axis)
{
    return BUILD(builder, OP_GATHER, BUILD(builder, OP_SHAPE, x), build_scalar(builder, RESTRIDE_INT64, (double)axis));
}

static restride_status place_stacked(const struct iteration *scan, struct builder *builder, size_t index,
                                     struct value **stacked)
{
    if (item_or_zero(&scan->output_directions, index))
        *stacked = build_slice(builder, *stacked, 0, -1, FAR_BEFORE, -1);
    if (builder->status != RESTRIDE_OK || !item_or_zero(&scan->output_axes, index))
        return builder->status;
    int rank;
    int target;
    int64_t order[RESTRIDE_MAX_RANK];
    TRY(known_rank(*stacked, &rank));
    TRY(resolve_axis(item_or_zero(&scan->output_axes, index), rank, &target));
    for (int axis = 0; axis < rank; axis++)
        order[axis] = axis == target ? 0 : axis + (axis < target);
    *stacked = build_transpose(builder, *stacked, order, (size_t)rank);
    return builder->status;
}

/* `operands` holds the states, the scanned values and the captured ones. */
static restride_status build_scan(struct iteration *scan, struct builder *builder, struct values operands,
                                  struct values outputs)
{
    struct value **scanned = operands.items + scan->state_count;
    /* The longest, so that one that is shorter is an error and nothing is cut off unseen. */
    struct value *length = NULL;
    for (size_t i = 0; i < scan->item_count; i++) {
        struct value *own = build_length(builder, scanned[i], item_or_zero(&scan->input_axes, i));
        length = i ? BUILD(builder, OP_MAX, length, own) : own;
    }
    const struct loop_spec spec = {.most_iterations = length,
                                   .carried = {operands.items, scan->state_count},
                                   .captured = {scanned, operands.count - scan->state_count},
                                   .body = {fill_scan, scan}};
    TRY(build_loop(builder, &spec, outputs));
    for (size_t i = scan->state_count; i < outputs.count; i++)
        TRY(place_stacked(scan, builder, i - scan->state_count, &outputs.items[i]));
    return RESTRIDE_OK;
}

/* Pads what a shorter sequence gave to the length of the longest. */
static struct value *padded_to(struct builder *builder, struct value *stacked, struct value *length)
{
    struct value *missing = BUILD(builder, OP_SUB, length, build_length(builder, stacked, 0));
    struct value *pads = BUILD_JOINED(builder, 0, build_int(builder, 0), build_int_vector(builder, missing));
    return BUILD(builder, OP_PAD, stacked, pads, NULL, build_int(builder, 0));
}

/* The first Scan had a batch axis on all its operands, and might have a length for each sample as its first. */
static restride_status fill_batched_scan(void *context, struct builder *builder, struct value *const *inputs,
                                         struct value **outputs)
{
    struct iteration *scan = context;
    const struct onnx_node *node = scan->node;
    const bool has_lengths = node->inputs[0] != NULL;
    const size_t batched = has_lengths + scan->body.input_count;
    struct value **sample;
    TRY_ALLOC(sample = arena_copy(&node->importer->arena, inputs + LOOP_FIRST_CARRIED_INPUT,
                                  batched + node->captured.count, sizeof *sample));
    for (size_t i = 0; i < batched; i++)
        sample[i] = BUILD(builder, OP_GATHER, sample[i], inputs[0]);
    const struct values operands = {sample + has_lengths, scan->body.input_count + node->captured.count};
    struct value *longest = build_length(builder, operands.items[scan->state_count], 0);
    for (size_t i = scan->state_count; has_lengths && i < scan->body.input_count; i++)
        operands.items[i] =
            BUILD(builder, OP_SLICE, operands.items[i], build_int(builder, 0), build_int_vector(builder, sample[0]));
    const struct values results = {outputs + LOOP_FIRST_CARRIED_OUTPUT, node->proto->n_outputs};
    outputs[0] = inputs[1];
    TRY(build_scan(scan, builder, operands, results));
    for (size_t i = scan->state_count; has_lengths && i < results.count; i++)
        results.items[i] = padded_to(builder, results.items[i], longest);
    return builder->status;
}

static restride_status import_scan(struct onnx_node *node)
{
    const bool is_batched = node->importer->opset < FIRST_OPSET_OF_PLAIN_SCAN;
    const size_t count = node->input_count > (size_t)is_batched ? node->input_count - is_batched : 0;
    struct iteration scan = {node, .item_count = (size_t)take_int(node, "num_scan_inputs", 0)};
    if (scan.item_count < 1 || scan.item_count > count)
        return INVALID_MODEL("num_scan_inputs must be from 1 to %zu", count);
    scan.state_count = count - scan.item_count;
    TRY(require_inputs_from(node, is_batched));
    TRY(take_subgraph(node, "body", count, node->proto->n_outputs, &scan.body));
    take_attr(node, is_batched ? "directions" : "scan_input_directions", RESTRIDE_ATTR_INTS, &scan.input_directions);
    take_attr(node, "scan_input_axes", RESTRIDE_ATTR_INTS, &scan.input_axes);
    take_attr(node, "scan_output_axes", RESTRIDE_ATTR_INTS, &scan.output_axes);
    take_attr(node, "scan_output_directions", RESTRIDE_ATTR_INTS, &scan.output_directions);
    TRY(node->builder->status);
    const size_t first = is_batched && !node->inputs[0];
    struct values operands;
    TRY(with_captures(node, node->inputs + first, node->input_count - first, &operands));
    if (!is_batched)
        return build_scan(&scan, node->builder, operands, outputs_of(node));
    const struct loop_spec spec = {.most_iterations = build_length(node->builder, node->inputs[1], 0),
                                   .captured = operands,
                                   .body = {fill_batched_scan, &scan}};
    return build_loop(node->builder, &spec, outputs_of(node));
}

static restride_status fill_map(void *context, struct builder *builder, struct value *const *inputs,
                                struct value **outputs)
{
    const struct iteration *map = context;
    struct value *const *sequences = inputs + LOOP_FIRST_CARRIED_INPUT;
    struct value *const *given = sequences + map->state_count;
    struct value **items;
    TRY_NEW(items, &map->node->importer->arena, map->item_count);
    for (size_t i = 0; i < map->item_count; i++)
        items[i] = given[i]->tensor.container ? BUILD(builder, OP_SEQUENCE_AT, given[i], inputs[0]) : given[i];
    TRY(builder->status);
    struct value **results = outputs + LOOP_FIRST_CARRIED_OUTPUT;
    outputs[0] = inputs[1];
    TRY(onnx_import_subgraph(&map->body, builder->graph, items, given + map->item_count, results));
    for (size_t i = 0; i < map->state_count; i++)
        results[i] = BUILD(builder, OP_SEQUENCE_INSERT, sequences[i], results[i]);
    return builder->status;
}

static restride_status import_sequence_map(struct onnx_node *node)
{
    struct builder *builder = node->builder;
    struct iteration map = {node, .state_count = node->proto->n_outputs, .item_count = node->input_count};
    TRY(take_subgraph(node, "body", map.item_count, map.state_count, &map.body));
    struct loop_spec spec = {.most_iterations = BUILD(builder, OP_SEQUENCE_LENGTH, node->inputs[0]),
                             .carried.count = map.state_count,
                             .body = {fill_map, &map}};
    TRY_NEW(spec.carried.items, &node->importer->arena, map.state_count);
    for (size_t i = 0; i < map.state_count; i++) {
        struct declared_type type;
        TRY_IN(onnx_declared_type(map.body.graph->outputs[i]->type, &type), "the body's output %zu", i);
        spec.carried.items[i] = build_op(
            builder, &(struct node_spec){.op = OP_SEQUENCE_EMPTY, SPEC_ATTRS(INT_ATTR("dtype", type.element))});
    }
    TRY(with_captures(node, node->inputs, node->input_count, &spec.captured));
    return build_loop(builder, &spec, outputs_of(node));
}

const struct onnx_op onnx_control_ops[] = {
    {"If", import_if, OP_IF, 1, 1},
    {"Loop", import_loop, OP_LOOP},
    {"Scan", import_scan, OP_LOOP},
    {"SequenceMap", import_sequence_map, OP_LOOP, 1, ANY_COUNT},
    {0},
};
