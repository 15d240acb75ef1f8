#include "frontend/control.h"

#include "ir/body.h"
#include "ir/ops/elements.h"
#include "ir/ops/rules.h"

/* A Loop's body is built again while the shapes that it carries turn out to vary. After so many tries nothing is
 * assumed of them, and past this depth that is so from the start, as the tries of nested bodies multiply. */
enum { MOST_TRIES = 3, DEEPEST_TRYING_BODY = 4 };

/* Shape arithmetic that came out as integers is as good as a constant. */
static restride_status known_constant(struct graph *body, struct value *outer, struct value **constant)
{
    const struct tensor *tensor = &outer->tensor;
    *constant = NULL;
    if (outer->constant)
        return graph_share_constant(body, outer, constant);
    if (!tensor->elements)
        return RESTRIDE_OK;
    for (int64_t i = 0; i < tensor_count(tensor); i++)
        if (!dim_is_integer(tensor->elements[i]))
            return RESTRIDE_OK;
    TRY(graph_add_constant(body, outer->name, tensor->type, &tensor->shape, NULL, constant));
    for (int64_t i = 0; i < tensor_count(tensor); i++)
        set_integer(&(*constant)->tensor, i, tensor->elements[i]);
    return RESTRIDE_OK;
}

/* The node's inputs while they are gathered, and what a body sees of them. */
struct operands {
    struct arena arena;
    struct builder *builder;
    LIST(struct value *) outer;
    struct value **inner, **results;
    bool hides_dims; /* of the captured values */
};

static restride_status add_captures(struct operands *operands, struct input_copier *copier, struct values captured,
                                    struct value **inner)
{
    for (size_t i = 0; i < captured.count; i++) {
        struct value *outer = captured.items[i];
        TRY(known_constant(copier->to, outer, &inner[i]));
        if (inner[i])
            continue;
        struct tensor seen = outer->tensor;
        for (int axis = 0; operands->hides_dims && axis < seen.shape.rank; axis++)
            seen.shape.dims[axis] = DIM_UNKNOWN;
        TRY(copy_as_input(copier, outer->name, &seen, &inner[i]));
        TRY_PUSH(operands->outer, &operands->arena, outer);
    }
    return RESTRIDE_OK;
}

static restride_status fill_body(const struct operands *operands, const struct body_source *source, struct graph *body,
                                 size_t output_count)
{
    struct builder builder = {body, operands->builder->origin};
    TRY(source->fill(source->context, &builder, operands->inner, operands->results));
    TRY(builder.status);
    for (size_t i = 0; i < output_count; i++)
        TRY(graph_add_output(body, operands->results[i]->name, operands->results[i]));
    for (size_t i = 0; i < body->files.count; i++)
        TRY(graph_note_file(operands->builder->graph, body->files.items[i]));
    return RESTRIDE_OK;
}

static restride_status add_node(const struct operands *operands, struct node_spec *spec, struct values outputs)
{
    spec->inputs = operands->outer.items;
    spec->input_count = operands->outer.count;
    spec->output_count = outputs.count;
    const struct node *node = build_node(operands->builder, spec);
    for (size_t i = 0; node && i < outputs.count; i++)
        outputs.items[i] = node->outputs[i];
    return operands->builder->status;
}

static restride_status build_branch(struct operands *operands, struct values captured, const struct body_source *source,
                                    struct graph *body, size_t output_count)
{
    operands->outer.count = 1;
    TRY(add_captures(operands, &(struct input_copier){operands->builder->graph, body}, captured, operands->inner));
    return fill_body(operands, source, body, output_count);
}

static restride_status build_branches(struct operands *operands, struct value *condition, struct values captured,
                                      const struct body_source branches[2], struct values outputs)
{
    static const char *const names[] = {[THEN_BODY] = "then", [ELSE_BODY] = "else"};
    struct graph *graph = operands->builder->graph;
    struct node_spec spec = {.op = OP_IF};
    TRY_NEW(operands->inner, &operands->arena, captured.count);
    TRY_NEW(operands->results, &operands->arena, outputs.count);
    TRY_PUSH(operands->outer, &operands->arena, condition);
    for (size_t b = 0; b < MOST_BODIES; b++) {
        operands->hides_dims = false;
        TRY(graph_add_body(graph, names[b], &spec.bodies[b]));
        const restride_status status = build_branch(operands, captured, &branches[b], spec.bodies[b], outputs.count);
        if (status != RESTRIDE_INVALID_MODEL || graph->depth >= DEEPEST_TRYING_BODY) {
            TRY(status);
            continue;
        }
        /* The branch may be meant for other shapes, and is then at fault only if it is taken. */
        graph_drop_last_body(graph);
        operands->hides_dims = true;
        TRY(graph_add_body(graph, names[b], &spec.bodies[b]));
        TRY(build_branch(operands, captured, &branches[b], spec.bodies[b], outputs.count));
    }
    return add_node(operands, &spec, outputs);
}

restride_status build_if(struct builder *builder, struct value *condition, struct values captured,
                         const struct body_source branches[2], struct values outputs)
{
    TRY(builder->status);
    const struct tensor *tensor = &condition->tensor;
    if (tensor->type == RESTRIDE_BOOL && may_have_elements(tensor) && tensor_count(tensor) == 1 &&
        dim_is_integer(element_of(tensor, 0))) {
        const struct body_source *taken = &branches[element_of(tensor, 0) ? THEN_BODY : ELSE_BODY];
        TRY(taken->fill(taken->context, builder, captured.items, outputs.items));
        return builder->status;
    }
    struct operands operands = {.builder = builder};
    const restride_status status = build_branches(&operands, condition, captured, branches, outputs);
    arena_free(&operands.arena);
    return status;
}

/* `assumed` holds for the carried values, in the dims of the graph around the loop. */
static restride_status try_body(struct operands *operands, const struct loop_spec *spec, const struct tensor *assumed,
                                size_t output_count, struct graph **body)
{
    struct graph *graph = operands->builder->graph;
    TRY(graph_add_body(graph, "body", body));
    struct input_copier copier = {graph, *body};
    const struct tensor counter = {RESTRIDE_INT64, {spec->has_vector_counter, {1}}};
    struct value **inner = operands->inner;
    TRY(copy_as_input(&copier, "iteration", &counter, inner++));
    TRY(copy_as_input(&copier, "condition", &(struct tensor){RESTRIDE_BOOL}, inner++));
    for (size_t i = 0; i < spec->carried.count; i++)
        TRY(copy_as_input(&copier, spec->carried.items[i]->name, &assumed[i], inner++));
    operands->outer.count = LOOP_FIRST_CARRIED_INPUT + spec->carried.count;
    TRY(add_captures(operands, &copier, spec->captured, inner));
    return fill_body(operands, &spec->body, *body, LOOP_FIRST_CARRIED_OUTPUT + output_count);
}

/* Gives up what one iteration does not keep, and tells whether there was any. */
static bool relax(struct tensor *assumed, const struct tensor *before, const struct tensor *after)
{
    const struct tensor earlier = *assumed;
    const restride_shape kept = shape_of_either(&before->shape, &after->shape);
    if (earlier.shape.rank == RANK_OF_NO_ITEMS || kept.rank < 0)
        assumed->shape = integer_dims_of(&kept);
    for (int axis = 0; axis < kept.rank; axis++)
        if (kept.dims[axis] == DIM_UNKNOWN)
            assumed->shape.dims[axis] = DIM_UNKNOWN;
    assumed->container |= after->container & RESTRIDE_OPTIONAL;
    return assumed->container != earlier.container || !shape_equal(&assumed->shape, &earlier.shape);
}

static restride_status settle_body(struct operands *operands, const struct loop_spec *spec, size_t output_count,
                                   struct graph **body)
{
    struct graph *graph = operands->builder->graph;
    struct tensor *assumed;
    TRY_NEW(assumed, &operands->arena, spec->carried.count);
    for (size_t i = 0; i < spec->carried.count; i++)
        assumed[i] = spec->carried.items[i]->tensor;
    for (int tries = graph->depth < DEEPEST_TRYING_BODY ? 0 : MOST_TRIES;; tries++) {
        for (size_t i = 0; tries >= MOST_TRIES && i < spec->carried.count; i++)
            assumed[i].shape.rank = -1;
        TRY(try_body(operands, spec, assumed, output_count, body));
        bool has_changed = false;
        for (size_t i = 0; i < spec->carried.count; i++)
            has_changed |= relax(&assumed[i], &operands->inner[LOOP_FIRST_CARRIED_INPUT + i]->tensor,
                                 &operands->results[LOOP_FIRST_CARRIED_OUTPUT + i]->tensor);
        if (!has_changed || tries >= MOST_TRIES)
            return RESTRIDE_OK;
        graph_drop_last_body(graph);
    }
}

static restride_status build_loop_in(struct operands *operands, const struct loop_spec *spec, struct values outputs)
{
    struct builder *builder = operands->builder;
    if (spec->carried.count > outputs.count)
        return INVALID_MODEL("it carries %zu values, but has %zu outputs", spec->carried.count, outputs.count);
    const int64_t endless = INT64_MAX;
    TRY_PUSH(operands->outer, &operands->arena,
             spec->most_iterations ? spec->most_iterations
                                   : build_constant(builder, RESTRIDE_INT64, &(restride_shape){0}, &endless));
    TRY_PUSH(operands->outer, &operands->arena,
             spec->condition ? spec->condition : build_scalar(builder, RESTRIDE_BOOL, true));
    TRY(builder->status);
    for (size_t i = 0; i < spec->carried.count; i++)
        TRY_PUSH(operands->outer, &operands->arena, spec->carried.items[i]);
    TRY_NEW(operands->inner, &operands->arena, operands->outer.count + spec->captured.count);
    TRY_NEW(operands->results, &operands->arena, LOOP_FIRST_CARRIED_OUTPUT + outputs.count);
    struct node_spec node = {.op = OP_LOOP, SPEC_ATTRS(INT_ATTR("carried", (int64_t)spec->carried.count))};
    TRY(settle_body(operands, spec, outputs.count, &node.bodies[0]));
    return add_node(operands, &node, outputs);
}

restride_status build_loop(struct builder *builder, const struct loop_spec *spec, struct values outputs)
{
    TRY(builder->status);
    struct operands operands = {.builder = builder};
    const restride_status status = build_loop_in(&operands, spec, outputs);
    arena_free(&operands.arena);
    return status;
}
