/* If and Loop, and TensorIterator, which becomes a Loop. */
#include "frontend/control.h"
#include "base/sizes.h"
#include "frontend/openvino/importer.h"
#include "frontend/openvino/port_map.h"
#include "ir/body.h"
#include "ir/build/vectors.h"
#include "ir/infer.h"
#include "ir/ops/rules.h"
#include "serialize/openvino/names.h"

#include <stdlib.h>

static struct value *value_of_result(const struct layer *result)
{
    return result->inputs[0].source->value;
}

static void bind_parameter(const struct layer *parameter, struct value *value)
{
    parameter->outputs[0].value = value;
}

/* A body may be built more than once. */
static void forget_values(const struct network *body)
{
    for (size_t i = 0; i < body->layer_count; i++)
        for (size_t k = 0; k < body->layers[i].output_count; k++)
            body->layers[i].outputs[k].value = NULL;
}

struct branch {
    struct ov_importer *importer;
    const struct network *body;
    struct port_map map;
};

static restride_status fill_branch(void *context, struct builder *builder, struct value *const *inputs,
                                   struct value **outputs)
{
    const struct branch *branch = context;
    const struct port_map *map = &branch->map;
    forget_values(branch->body);
    for (size_t i = 0; i < map->inputs.count; i++)
        bind_parameter(map->inputs.items[i].inner, inputs[map->inputs.items[i].external]);
    TRY(ov_import_body(branch->importer, branch->body, builder->graph));
    for (size_t i = 0; i < map->outputs.count; i++)
        outputs[i] = value_of_result(map->outputs.items[i].inner);
    return RESTRIDE_OK;
}

/* Where one branch gives a scalar and the other a vector, OpenVINO takes both for vectors. */
static restride_status match_ranks(const struct builder *builder, struct node *built)
{
    for (size_t i = 0; i < built->output_count; i++)
        for (size_t b = 0; b < MOST_BODIES; b++) {
            struct value **output = &built->bodies[b]->outputs.items[i].value;
            const struct value *other = built->bodies[!b]->outputs.items[i].value;
            if ((*output)->tensor.shape.rank != 0 || other->tensor.shape.rank != 1)
                continue;
            struct builder inner = {built->bodies[b], builder->origin};
            struct value *vector = build_trailing_axes(&inner, *output, 1);
            TRY(inner.status);
            (*output)->output_count--;
            vector->output_count++;
            *output = vector;
        }
    return node_infer(builder->graph, built);
}

static restride_status import_if(struct ov_node *node)
{
    struct branch branches[MOST_BODIES];
    for (size_t b = 0; b < MOST_BODIES; b++) {
        branches[b] = (struct branch){node->importer, &node->layer->bodies[b]};
        TRY(port_map_read(node->layer, b, &node->importer->arena, &branches[b].map));
    }
    const struct body_source sources[] = {{fill_branch, &branches[THEN_BODY]}, {fill_branch, &branches[ELSE_BODY]}};
    /* A port map may lead the condition into a branch too. */
    TRY(build_if(node->builder, node->inputs[0], (struct values){node->inputs, node->input_count}, sources,
                 (struct values){node->outputs, node->layer->output_count}));
    struct node *built = node->outputs[0]->producer;
    return built && built->op == OP_IF ? match_ranks(node->builder, built) : RESTRIDE_OK;
}

/* The IR's Loop carries what has a back edge, and then each other Result of which the last value is wanted. */
struct iteration {
    struct ov_node *node;
    struct port_map map;
    LIST(struct value *) carried, captured;
    LIST(const struct layer *) results; /* the carried ones and then the stacked ones */
    size_t *output_places;              /* among the results, for each of the layer's outputs */
    struct value *most_iterations;
};

static struct value *build_int64(struct builder *builder, int64_t integer)
{
    return build_constant(builder, RESTRIDE_INT64, &(restride_shape){0}, &integer);
}

/* A Gather keeps the part's size known, which a Slice at a changing position would not. */
static struct value *build_part(struct builder *builder, struct value *whole, const struct slicing *slicing,
                                struct value *counter)
{
    const int64_t first = slicing->stride < 0 ? -slicing->part_size : 0;
    struct value *positions = BUILD(builder, OP_RANGE, build_int64(builder, first),
                                    build_int64(builder, first + slicing->part_size), build_int64(builder, 1));
    struct value *offset = BUILD(builder, OP_MUL, counter, build_int64(builder, slicing->stride));
    return BUILD_ALONG(builder, OP_GATHER, slicing->axis, whole, BUILD(builder, OP_ADD, positions, offset));
}

static restride_status bind_counter(struct builder *builder, const struct layer *parameter, struct value *counter)
{
    const char *spelling;
    restride_type type;
    restride_shape shape;
    TRY(read_text_attribute(parameter->data, "element_type", &spelling));
    TRY(read_shape_attribute(parameter->data, &shape));
    if (!openvino_same_word(spelling, "dynamic")) {
        TRY(openvino_element_type(spelling, &type));
        counter = build_cast(builder, counter, type);
    }
    bind_parameter(parameter, build_trailing_axes(builder, counter, shape.rank > 0 ? shape.rank : 0));
    return builder->status;
}

static restride_status fill_iteration(void *context, struct builder *builder, struct value *const *inputs,
                                      struct value **outputs)
{
    const struct iteration *loop = context;
    const struct port_map *map = &loop->map;
    const struct network *body = loop->node->layer->bodies;
    struct value *const *carried = inputs + LOOP_FIRST_CARRIED_INPUT;
    struct value *const *captured = carried + loop->carried.count;
    forget_values(body);
    for (size_t i = 0; i < map->inputs.count; i++) {
        const struct mapping *input = &map->inputs.items[i];
        struct value *value = input->fed_by ? *carried++ : *captured++;
        bind_parameter(input->inner, input->is_sliced ? build_part(builder, value, &input->slicing, inputs[0]) : value);
    }
    if (map->counter)
        TRY(bind_counter(builder, map->counter, inputs[0]));
    TRY(builder->status);
    TRY(ov_import_body(loop->node->importer, body, builder->graph));
    outputs[0] = map->condition ? value_of_result(map->condition) : inputs[1];
    for (size_t i = 0; i < loop->results.count; i++)
        outputs[LOOP_FIRST_CARRIED_OUTPUT + i] = value_of_result(loop->results.items[i]);
    return RESTRIDE_OK;
}

/* Gives the stretch that the iterations go through, and limits them to the parts that it has. */
static struct value *build_stretch(struct iteration *loop, struct value *whole, const struct slicing *slicing)
{
    struct builder *builder = loop->node->builder;
    const int64_t low = slicing->stride < 0 ? slicing->end : slicing->start;
    const int64_t high = slicing->stride < 0 ? slicing->start : slicing->end;
    const int64_t step = llabs(slicing->stride);
    if (low != 0 || high != -1)
        whole = build_slice(builder, whole, slicing->axis, low, high == -1 ? FAR_AFTER : high + 1, 1);
    struct value *count =
        BUILD(builder, OP_GATHER, BUILD(builder, OP_SHAPE, whole), build_int64(builder, slicing->axis));
    if (step != slicing->part_size)
        count = BUILD(builder, OP_ADD, count, build_int64(builder, step - slicing->part_size));
    if (step != 1)
        count = BUILD(builder, OP_DIV, count, build_int64(builder, step));
    loop->most_iterations = loop->most_iterations ? BUILD(builder, OP_MIN, loop->most_iterations, count) : count;
    return whole;
}

static restride_status gather_inputs(struct iteration *loop)
{
    struct arena *arena = &loop->node->importer->arena;
    for (size_t i = 0; i < loop->map.inputs.count; i++) {
        const struct mapping *input = &loop->map.inputs.items[i];
        struct value *value = loop->node->inputs[input->external];
        if (input->fed_by) {
            TRY_PUSH(loop->carried, arena, value);
            TRY_PUSH(loop->results, arena, input->fed_by);
        } else {
            TRY_PUSH(loop->captured, arena, input->is_sliced ? build_stretch(loop, value, &input->slicing) : value);
        }
    }
    return loop->node->builder->status;
}

/* What an output without a back edge is if there is no iteration: zeros, as its port declares them. */
static restride_status build_placeholder(const struct ov_node *node, const struct port *port, struct value **zeros)
{
    const char *precision;
    restride_type type;
    TRY_IN(read_text_attribute(port->element, "precision", &precision), "the port on line %ld", port->element->line);
    TRY(openvino_element_type(precision, &type));
    int64_t dims[RESTRIDE_MAX_RANK];
    size_t rank = 0;
    FOR_EACH_CHILD (dim, port->element, "dim")
        if (rank < RESTRIDE_MAX_RANK)
            dims[rank++] = max_i64(strtoll(dim->text, NULL, 10), 0);
    struct builder *builder = node->builder;
    struct value *zero = build_scalar(builder, ov_computed_type(node->importer, type), 0);
    *zeros = rank ? BUILD(builder, OP_EXPAND, zero, build_ints(builder, dims, rank)) : zero;
    return builder->status;
}

static restride_status place_outputs(struct iteration *loop)
{
    const struct layer *layer = loop->node->layer;
    struct arena *arena = &loop->node->importer->arena;
    size_t *places; /* by the position of a Result in the body: 1 more than its place among the carried ones */
    TRY_NEW(places, arena, layer->bodies->layer_count);
    TRY_NEW(loop->output_places, arena, layer->output_count);
    for (size_t i = loop->results.count; i-- > 0;)
        places[loop->results.items[i] - layer->bodies->layers] = i + 1;
    for (size_t i = 0; i < layer->output_count; i++) {
        const struct mapping *output = &loop->map.outputs.items[i];
        size_t *place = &places[output->inner - layer->bodies->layers];
        if (!output->is_sliced && !*place) {
            struct value *zeros;
            TRY(build_placeholder(loop->node, &layer->outputs[i], &zeros));
            TRY_PUSH(loop->carried, arena, zeros);
            TRY_PUSH(loop->results, arena, output->inner);
            *place = loop->results.count;
        }
        loop->output_places[i] = *place - 1;
    }
    for (size_t i = 0; i < layer->output_count; i++)
        if (loop->map.outputs.items[i].is_sliced) {
            loop->output_places[i] = loop->results.count;
            TRY_PUSH(loop->results, arena, loop->map.outputs.items[i].inner);
        }
    return RESTRIDE_OK;
}

/* Turns a stack of the iterations' parts into their concatenation. */
static restride_status join_parts(struct builder *builder, const struct slicing *slicing, struct value **stacked)
{
    const int rank = (*stacked)->tensor.shape.rank;
    int axis;
    if (rank < 0 && slicing->axis)
        return UNSUPPORTED("the rank of an output that joins the iterations must be known");
    struct value *parts = slicing->stride < 0 ? build_slice(builder, *stacked, 0, -1, FAR_BEFORE, -1) : *stacked;
    if (rank < 0) {
        struct value *length = build_volume(builder, parts, 0, 2);
        struct value *rest = build_dims(builder, parts, 2, RESTRIDE_MAX_RANK);
        *stacked = build_reshape(builder, parts, BUILD_JOINED(builder, 0, length, rest));
        return builder->status;
    }
    if (rank == 1) {
        *stacked = parts;
        return builder->status;
    }
    TRY(resolve_axis(slicing->axis, rank - 1, &axis));
    int64_t order[RESTRIDE_MAX_RANK];
    for (int i = 0; i < rank; i++)
        order[i] = i == axis ? 0 : i + (i < axis);
    if (axis)
        parts = build_transpose(builder, parts, order, (size_t)rank);
    if ((*stacked)->tensor.shape.dims[axis + 1] == 1) {
        *stacked = BUILD(builder, OP_SQUEEZE, parts, build_int(builder, axis + 1));
        return builder->status;
    }
    struct value *length =
        BUILD(builder, OP_MUL, build_size(builder, parts, axis), build_size(builder, parts, axis + 1));
    *stacked = build_reshape(builder, parts,
                             BUILD_JOINED(builder, 0, build_dims(builder, parts, 0, axis), length,
                                          build_dims(builder, parts, axis + 2, rank)));
    return builder->status;
}

static restride_status build_iterations(struct iteration *loop, struct value *condition)
{
    struct ov_node *node = loop->node;
    TRY(place_outputs(loop));
    struct values results = {.count = loop->results.count};
    TRY_NEW(results.items, &node->importer->arena, results.count);
    const struct loop_spec spec = {loop->most_iterations,
                                   condition,
                                   {loop->carried.items, loop->carried.count},
                                   {loop->captured.items, loop->captured.count},
                                   {fill_iteration, loop}};
    TRY(build_loop(node->builder, &spec, results));
    for (size_t i = 0; i < node->layer->output_count; i++) {
        node->outputs[i] = results.items[loop->output_places[i]];
        if (loop->map.outputs.items[i].is_sliced)
            TRY(join_parts(node->builder, &loop->map.outputs.items[i].slicing, &node->outputs[i]));
    }
    return RESTRIDE_OK;
}

/* A negative count is no limit, which is NULL where that is known. */
static struct value *build_trip_count(struct builder *builder, struct value *given)
{
    double known;
    if (ov_is_scalar(given, &known))
        return known < 0 ? NULL : build_cast(builder, given, RESTRIDE_INT64);
    struct value *count = build_cast(builder, given, RESTRIDE_INT64);
    return BUILD(builder, OP_WHERE, BUILD(builder, OP_LESS, count, build_int64(builder, 0)),
                 build_int64(builder, INT64_MAX), count);
}

static restride_status import_loop(struct ov_node *node)
{
    struct iteration loop = {node, .most_iterations = build_trip_count(node->builder, node->inputs[0])};
    TRY(port_map_read(node->layer, 0, &node->importer->arena, &loop.map));
    TRY(gather_inputs(&loop));
    return build_iterations(&loop, node->inputs[1]);
}

/* Without a sliced input, only the extent of a joined output can tell. */
static int64_t count_from_outputs(const struct port_map *map)
{
    for (size_t i = 0; i < map->outputs.count; i++) {
        const struct slicing *slicing = &map->outputs.items[i].slicing;
        if (slicing->part_size > 0 && slicing->start >= 0 && slicing->end >= 0)
            return llabs(slicing->end - slicing->start) / slicing->part_size;
    }
    return 1;
}

static restride_status import_tensor_iterator(struct ov_node *node)
{
    struct iteration loop = {node};
    TRY(port_map_read(node->layer, 0, &node->importer->arena, &loop.map));
    TRY(gather_inputs(&loop));
    if (!loop.most_iterations)
        loop.most_iterations = build_int64(node->builder, count_from_outputs(&loop.map));
    return build_iterations(&loop, NULL);
}

const struct ov_op ov_control_ops[] = {
    {"If", import_if, 1, ANY_COUNT},
    {"Loop", import_loop, 2, ANY_COUNT},
    {"TensorIterator", import_tensor_iterator, 0, ANY_COUNT},
    {NULL},
};
