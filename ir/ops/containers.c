/* The rules of the operators on sequences and optionals. ir/run runs them. */
#include "ir/body.h"
#include "ir/ops/rules.h"

static restride_status require_container(const struct op_call *call, size_t index, restride_container wanted)
{
    const struct tensor *input = call_input(call, index);
    if (!input || input->container == wanted)
        return RESTRIDE_OK;
    return INVALID_MODEL("input %zu is %s, but must be %s", index, container_phrase(input->container),
                         container_phrase(wanted));
}

static restride_status require_position(const struct op_call *call, size_t index)
{
    TRY(require_container(call, index, RESTRIDE_TENSOR));
    TRY(require_class(call, index, INTEGERS));
    return require_one_element(call, index, "the position");
}

static restride_status require_whole_bytes(const struct op_call *call)
{
    const restride_type type = call->inputs[0]->type;
    return type_bits(type) >= 8 ? RESTRIDE_OK : UNSUPPORTED("%s is not supported", type_name(type));
}

static restride_status give(const struct op_call *call, restride_type type, restride_container container)
{
    if (!type_bits(type))
        return UNSUPPORTED("the element type %d is not supported", (int)type);
    call->outputs[0]->type = type;
    call->outputs[0]->container = container;
    return RESTRIDE_OK;
}

static restride_status scalar_shape(const struct op_call *call)
{
    call->outputs[0]->shape.rank = 0;
    return RESTRIDE_OK;
}

/* What holds of every input that is an item, a sequence or an optional. */
static restride_status shape_of_the_items(const struct op_call *call)
{
    const size_t count = call->op == OP_SEQUENCE_CONSTRUCT ? call->input_count
                         : call->op == OP_SEQUENCE_INSERT  ? 2
                                                           : call->input_count > 0;
    restride_shape shape = {RANK_OF_NO_ITEMS};
    for (size_t i = 0; i < count; i++)
        shape = shape_of_either(&shape, &call->inputs[i]->shape);
    if (shape.rank < 0 && !call->outputs[0]->container)
        shape.rank = -1;
    call->outputs[0]->shape = integer_dims_of(&shape);
    return RESTRIDE_OK;
}

static restride_status empty_types(const struct op_call *call)
{
    return give(call, (restride_type)attr_int(call->attrs, "dtype"), RESTRIDE_SEQUENCE);
}

static restride_status construct_types(const struct op_call *call)
{
    for (size_t i = 0; i < call->input_count; i++) {
        TRY(require_container(call, i, RESTRIDE_TENSOR));
        TRY(require_same_type(call, i, 0));
    }
    return give(call, call->inputs[0]->type, RESTRIDE_SEQUENCE);
}

static restride_status insert_types(const struct op_call *call)
{
    TRY(require_container(call, 0, RESTRIDE_SEQUENCE));
    TRY(require_container(call, 1, RESTRIDE_TENSOR));
    TRY(require_same_type(call, 1, 0));
    TRY(require_position(call, 2));
    return give(call, call->inputs[0]->type, RESTRIDE_SEQUENCE);
}

static restride_status erase_or_at_types(const struct op_call *call)
{
    TRY(require_container(call, 0, RESTRIDE_SEQUENCE));
    TRY(require_position(call, 1));
    return give(call, call->inputs[0]->type, call->op == OP_SEQUENCE_AT ? RESTRIDE_TENSOR : RESTRIDE_SEQUENCE);
}

static restride_status length_types(const struct op_call *call)
{
    TRY(require_container(call, 0, RESTRIDE_SEQUENCE));
    return give(call, RESTRIDE_INT64, RESTRIDE_TENSOR);
}

static restride_status split_types(const struct op_call *call)
{
    TRY(require_container(call, 0, RESTRIDE_TENSOR));
    TRY(require_container(call, 1, RESTRIDE_TENSOR));
    TRY(require_class(call, 1, INTEGERS));
    TRY(require_whole_bytes(call));
    return give(call, call->inputs[0]->type, RESTRIDE_SEQUENCE);
}

static restride_status split_shapes(const struct op_call *call)
{
    restride_shape *shape = &call->outputs[0]->shape;
    *shape = integer_dims_of(&call->inputs[0]->shape);
    if (shape->rank < 0)
        return RESTRIDE_OK;
    int axis;
    TRY(resolve_axis_attr(call, shape->rank, &axis));
    shape->dims[axis] = call_input(call, 1) ? DIM_UNKNOWN : 1;
    if (!call_input(call, 1) && !attr_int(call->attrs, "keepdims"))
        for (shape->rank--; axis < shape->rank; axis++)
            shape->dims[axis] = shape->dims[axis + 1];
    return RESTRIDE_OK;
}

static restride_status concat_types(const struct op_call *call)
{
    TRY(require_container(call, 0, RESTRIDE_SEQUENCE));
    TRY(require_whole_bytes(call));
    return give(call, call->inputs[0]->type, RESTRIDE_TENSOR);
}

static restride_status concat_shapes(const struct op_call *call)
{
    const restride_shape item = integer_dims_of(&call->inputs[0]->shape);
    if (item.rank < 0)
        return RESTRIDE_OK;
    const int added = attr_int(call->attrs, "new_axis") != 0;
    restride_shape *shape = &call->outputs[0]->shape;
    int joined;
    TRY(set_unknown_dims(shape, item.rank + added));
    TRY(resolve_axis_attr(call, shape->rank, &joined));
    for (int axis = 0; axis < shape->rank; axis++)
        if (axis != joined)
            shape->dims[axis] = item.dims[axis > joined ? axis - added : axis];
    return RESTRIDE_OK;
}

static restride_status optional_types(const struct op_call *call)
{
    const struct tensor *input = call_input(call, 0);
    if (input)
        return give(call, input->type, input->container | RESTRIDE_OPTIONAL);
    return give(call, (restride_type)attr_int(call->attrs, "dtype"),
                attr_int(call->attrs, "sequence") ? RESTRIDE_OPTIONAL_SEQUENCE : RESTRIDE_OPTIONAL);
}

static restride_status has_element_types(const struct op_call *call)
{
    return give(call, RESTRIDE_BOOL, RESTRIDE_TENSOR);
}

static restride_status get_element_types(const struct op_call *call)
{
    return give(call, call->inputs[0]->type, call->inputs[0]->container & RESTRIDE_SEQUENCE);
}

static const struct attr_schema empty_attrs[] = {INT_SCHEMA("dtype", RESTRIDE_FLOAT32)};
static const struct attr_schema split_attrs[] = {INT_SCHEMA("axis", 0), INT_SCHEMA("keepdims", 1)};
static const struct attr_schema concat_attrs[] = {REQUIRED_SCHEMA("axis", RESTRIDE_ATTR_INT),
                                                  INT_SCHEMA("new_axis", 0)};
static const struct attr_schema optional_attrs[] = {INT_SCHEMA("dtype", 0), INT_SCHEMA("sequence", 0)};

#define ON_CONTAINERS(name_, least_inputs, most_inputs, types, shapes)                                                 \
    name_, TRAIT_INTERPRETED | TRAIT_OPAQUE, ARITY(least_inputs, most_inputs), RULES(types, shapes, NULL, linear_work)

const struct op_def sequence_empty_op = {ON_CONTAINERS("SequenceEmpty", 0, 0, empty_types, shape_of_the_items),
                                         ATTRS(empty_attrs)};
const struct op_def sequence_construct_op = {
    ON_CONTAINERS("SequenceConstruct", 1, ANY_COUNT, construct_types, shape_of_the_items)};
const struct op_def sequence_insert_op = {ON_CONTAINERS("SequenceInsert", 2, 3, insert_types, shape_of_the_items)};
const struct op_def sequence_erase_op = {ON_CONTAINERS("SequenceErase", 1, 2, erase_or_at_types, shape_of_the_items)};
const struct op_def sequence_at_op = {ON_CONTAINERS("SequenceAt", 2, 2, erase_or_at_types, shape_of_the_items)};
const struct op_def sequence_length_op = {ON_CONTAINERS("SequenceLength", 1, 1, length_types, scalar_shape)};
const struct op_def split_to_sequence_op = {ON_CONTAINERS("SplitToSequence", 1, 2, split_types, split_shapes),
                                            ATTRS(split_attrs)};
const struct op_def concat_from_sequence_op = {ON_CONTAINERS("ConcatFromSequence", 1, 1, concat_types, concat_shapes),
                                               ATTRS(concat_attrs)};
const struct op_def optional_op = {ON_CONTAINERS("Optional", 0, 1, optional_types, shape_of_the_items),
                                   ATTRS(optional_attrs)};
const struct op_def optional_has_element_op = {
    ON_CONTAINERS("OptionalHasElement", 0, 1, has_element_types, scalar_shape)};
const struct op_def optional_get_element_op = {
    ON_CONTAINERS("OptionalGetElement", 1, 1, get_element_types, shape_of_the_items)};
