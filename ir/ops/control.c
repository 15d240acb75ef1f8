/* The rules of the operators that have bodies. ir/run runs them. */
#include "ir/body.h"
#include "ir/ops/rules.h"

static const struct tensor *body_output(const struct graph *body, size_t index)
{
    return &body->outputs.items[index].value->tensor;
}

static restride_status require_counts(const struct graph *body, size_t inputs, size_t outputs)
{
    if (!body)
        return INVALID_MODEL("a body is missing");
    if (body->inputs.count != inputs || body->outputs.count != outputs)
        return INVALID_MODEL("a body has %zu inputs and %zu outputs, but must have %zu and %zu", body->inputs.count,
                             body->outputs.count, inputs, outputs);
    return RESTRIDE_OK;
}

static bool is_same_kind(const struct tensor *a, const struct tensor *b)
{
    return a->type == b->type && !((a->container ^ b->container) & RESTRIDE_SEQUENCE);
}

static restride_status require_same_kind(const char *role, size_t index, const struct tensor *a, const struct tensor *b)
{
    if (is_same_kind(a, b))
        return RESTRIDE_OK;
    return INVALID_MODEL("%s %zu is %s of %s in one place, and %s of %s in another", role, index,
                         container_phrase(a->container), type_name(a->type), container_phrase(b->container),
                         type_name(b->type));
}

/* The body's inputs are the node's from `first` on. Those before `first_value` are a Loop's count and condition, which
 * may have any shape of one element. Shapes are checked again when the body runs. */
static restride_status check_body_inputs(const struct op_call *call, size_t first, size_t first_value,
                                         const struct graph *body)
{
    for (size_t i = 0; i < body->inputs.count; i++) {
        const struct tensor *outer = call->inputs[first + i], *inner = &body->inputs.items[i]->tensor;
        TRY(require_same_kind("input", first + i, outer, inner));
        if (first + i >= first_value && !outer->container && shapes_conflict(&outer->shape, &inner->shape))
            return INVALID_MODEL("input %zu has the shape %s, but the body expects %s", first + i,
                                 shape_text(&outer->shape).chars, shape_text(&inner->shape).chars);
    }
    return RESTRIDE_OK;
}

static restride_status require_scalar(const struct tensor *tensor, restride_type type, const char *role)
{
    const bool has_one_element = !shape_is_static(&tensor->shape) || shape_count(&tensor->shape) == 1;
    return tensor->type == type && !tensor->container && has_one_element
               ? RESTRIDE_OK
               : INVALID_MODEL("%s must be one %s", role, type_name(type));
}

static void take_kind(struct tensor *output, const struct tensor *from)
{
    output->type = from->type;
    output->container = from->container;
}

/* The inputs of a body that are the same on every run of it: `count` of them, which the node's last inputs feed. */
struct captures {
    const struct graph *body;
    const struct tensor *const *outer;
    size_t count;
};

static struct captures captures_of(const struct op_call *call, const struct graph *body, size_t first_input)
{
    return (struct captures){body, call->inputs + first_input, call->input_count - first_input};
}

static int64_t dim_outside(const struct captures *captures, int64_t dim)
{
    if (dim_is_integer(dim))
        return dim;
    if (dim_input_symbol_index(captures->body->dims, dim) < 0)
        return DIM_UNKNOWN;
    struct value *const *inner = captures->body->inputs.items + captures->body->inputs.count - captures->count;
    for (size_t i = 0; i < captures->count; i++) {
        const restride_shape *shape = &inner[i]->tensor.shape;
        for (int axis = 0; axis < shape->rank && shape->rank == captures->outer[i]->shape.rank; axis++)
            if (shape->dims[axis] == dim)
                return captures->outer[i]->shape.dims[axis];
    }
    return DIM_UNKNOWN;
}

static restride_shape shape_outside(const struct captures *captures, size_t output)
{
    const struct tensor *inner = body_output(captures->body, output);
    restride_shape shape = inner->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = dim_outside(captures, shape.dims[axis]);
    return inner->container ? integer_dims_of(&shape) : shape;
}

static restride_status if_types(const struct op_call *call)
{
    TRY(require_scalar(call->inputs[0], RESTRIDE_BOOL, "the condition"));
    for (size_t b = 0; b < MOST_BODIES; b++) {
        TRY(require_counts(call->bodies[b], call->input_count - 1, call->output_count));
        TRY(check_body_inputs(call, 1, 1, call->bodies[b]));
    }
    for (size_t i = 0; i < call->output_count; i++) {
        const struct tensor *other = body_output(call->bodies[ELSE_BODY], i);
        take_kind(call->outputs[i], body_output(call->bodies[THEN_BODY], i));
        TRY(require_same_kind("output", i, call->outputs[i], other));
        call->outputs[i]->container |= other->container;
    }
    return RESTRIDE_OK;
}

static restride_status if_shapes(const struct op_call *call)
{
    const struct captures then_captures = captures_of(call, call->bodies[THEN_BODY], 1);
    const struct captures else_captures = captures_of(call, call->bodies[ELSE_BODY], 1);
    for (size_t i = 0; i < call->output_count; i++) {
        const restride_shape then_shape = shape_outside(&then_captures, i);
        const restride_shape else_shape = shape_outside(&else_captures, i);
        call->outputs[i]->shape = shape_of_either(&then_shape, &else_shape);
    }
    return RESTRIDE_OK;
}

static size_t carried_count(const struct op_call *call)
{
    return (size_t)attr_int(call->attrs, "carried");
}

static restride_status loop_types(const struct op_call *call)
{
    const struct graph *body = call->bodies[0];
    const size_t carried = carried_count(call);
    if (carried > call->input_count - LOOP_FIRST_CARRIED_INPUT || carried > call->output_count)
        return INVALID_MODEL("it has too few inputs or outputs to carry %" PRId64 " values", (int64_t)carried);
    TRY(require_counts(body, call->input_count, LOOP_FIRST_CARRIED_OUTPUT + call->output_count));
    TRY(require_scalar(call->inputs[0], RESTRIDE_INT64, "the trip count"));
    TRY(require_scalar(call->inputs[1], RESTRIDE_BOOL, "the condition"));
    TRY(require_scalar(body_output(body, 0), RESTRIDE_BOOL, "the body's condition"));
    TRY(check_body_inputs(call, 0, LOOP_FIRST_CARRIED_INPUT, body));
    for (size_t i = 0; i < call->output_count; i++) {
        struct tensor *output = call->outputs[i];
        take_kind(output, body_output(body, LOOP_FIRST_CARRIED_OUTPUT + i));
        if (i < carried)
            TRY(require_same_kind("carried value", i, call->inputs[LOOP_FIRST_CARRIED_INPUT + i], output));
        else if (output->container)
            return INVALID_MODEL("output %zu is %s, which cannot be stacked", i, container_phrase(output->container));
        else if (type_bits(output->type) < 8)
            return UNSUPPORTED("stacking %s is not supported", type_name(output->type));
    }
    return RESTRIDE_OK;
}

static bool is_always_true(const struct tensor *condition)
{
    return dim_at(condition, 0) == 1;
}

static int64_t iteration_count(const struct op_call *call)
{
    const struct graph *body = call->bodies[0];
    const struct value *goes_on = body->outputs.items[0].value;
    const bool never_breaks =
        is_always_true(call->inputs[1]) && (goes_on == body->inputs.items[1] || is_always_true(&goes_on->tensor));
    const int64_t most = dim_at(call->inputs[0], 0);
    return never_breaks && most < INT32_MAX ? dim_max(call->dims, most, 0) : DIM_UNKNOWN;
}

/* Without an iteration, nothing is known of an item but the integers among its dims. */
static restride_status stacked_shape(const struct op_call *call, restride_shape item, restride_shape *shape)
{
    const int64_t count = iteration_count(call);
    if (!dim_is_integer(count) || count == 0)
        item = integer_dims_of(&item);
    TRY(set_unknown_dims(shape, item.rank < 0 ? -1 : item.rank + 1));
    for (int axis = 0; axis < shape->rank; axis++)
        shape->dims[axis] = axis ? item.dims[axis - 1] : count;
    return RESTRIDE_OK;
}

static restride_status loop_shapes(const struct op_call *call)
{
    const size_t carried = carried_count(call);
    const struct captures captures = captures_of(call, call->bodies[0], LOOP_FIRST_CARRIED_INPUT + carried);
    for (size_t i = 0; i < call->output_count; i++) {
        const restride_shape last = shape_outside(&captures, LOOP_FIRST_CARRIED_OUTPUT + i);
        if (i < carried)
            call->outputs[i]->shape = shape_of_either(&call->inputs[LOOP_FIRST_CARRIED_INPUT + i]->shape, &last);
        else
            TRY(stacked_shape(call, last, &call->outputs[i]->shape));
    }
    return RESTRIDE_OK;
}

static restride_status stage_types(const struct op_call *call)
{
    TRY(require_counts(call->bodies[0], call->input_count, call->output_count));
    for (size_t i = 0; i < call->output_count; i++)
        take_kind(call->outputs[i], body_output(call->bodies[0], i));
    return check_body_inputs(call, 0, 0, call->bodies[0]);
}

static restride_status stage_shapes(const struct op_call *call)
{
    const struct captures captures = captures_of(call, call->bodies[0], 0);
    for (size_t i = 0; i < call->output_count; i++)
        call->outputs[i]->shape = shape_outside(&captures, i);
    return RESTRIDE_OK;
}

#define WITH_BODIES(least_inputs)                                                                                      \
    .min_inputs = (least_inputs), .max_inputs = ANY_COUNT, .min_outputs = 1, .max_outputs = ANY_COUNT

static const struct attr_schema loop_attrs[] = {INT_SCHEMA("carried", 0)};
static const struct attr_schema stage_attrs[] = {INT_SCHEMA("number", 0)};

const struct op_def if_op = {"If", TRAIT_INTERPRETED | TRAIT_OPAQUE, WITH_BODIES(1),
                             RULES(if_types, if_shapes, NULL, linear_work)};
const struct op_def loop_op = {"Loop", TRAIT_INTERPRETED | TRAIT_OPAQUE, WITH_BODIES(2), ATTRS(loop_attrs),
                               RULES(loop_types, loop_shapes, NULL, linear_work)};
const struct op_def stage_op = {"Stage", TRAIT_INTERPRETED | TRAIT_OPAQUE | TRAIT_INTERNAL, WITH_BODIES(0),
                                ATTRS(stage_attrs), RULES(stage_types, stage_shapes, NULL, linear_work)};
