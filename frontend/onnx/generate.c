/* Operators that make a tensor from attributes or from a shape. */
#include "frontend/onnx/node.h"

#include "ir/base/shape.h"

static const restride_attr listed_values[] = {
    {"value_int", RESTRIDE_ATTR_INT},
    {"value_ints", RESTRIDE_ATTR_INTS},
    {"value_float", RESTRIDE_ATTR_FLOAT},
    {"value_floats", RESTRIDE_ATTR_FLOATS},
};

/* Leaves `value` as it is if the attribute is absent. */
static restride_status take_tensor_value(struct onnx_node *node, struct value **value)
{
    const Onnx__Attribute *attribute = take_attribute(node, "value");
    if (!attribute)
        return RESTRIDE_OK;
    if (!attribute->tensor)
        return INVALID_MODEL("the attribute value must be a tensor");
    return onnx_add_constant(node->importer, attribute->tensor, node->proto->outputs[0], value);
}

static restride_status import_constant(struct onnx_node *node)
{
    if (node->proto->n_attributes != 1 || node->input_count)
        return INVALID_MODEL("it must have one attribute, its value, and no inputs");
    if (take_attribute(node, "value_string") || take_attribute(node, "value_strings"))
        return UNSUPPORTED("the element type string is not supported");
    restride_attr attr;
    for (size_t i = 0; i < COUNT_OF(listed_values); i++)
        if (take_attr(node, listed_values[i].name, listed_values[i].kind, &attr))
            return set_result(node, build_attr_value(node->builder, &attr));
    return take_tensor_value(node, &node->outputs[0]);
}

static restride_status import_constant_of_shape(struct onnx_node *node)
{
    struct builder *builder = node->builder;
    struct value *given = NULL;
    TRY(take_tensor_value(node, &given));
    if (given && shape_count(&given->tensor.shape) != 1)
        return INVALID_MODEL("its value has the shape %s, but must be one element",
                             shape_text(&given->tensor.shape).chars);
    struct value *element = given
                                ? build_constant(builder, given->tensor.type, &(restride_shape){0}, given->tensor.data)
                                : build_scalar(builder, RESTRIDE_FLOAT32, 0);
    return set_result(node, BUILD(builder, OP_EXPAND, element, node->inputs[0]));
}

static restride_status import_size(struct onnx_node *node)
{
    struct value *shape = BUILD(node->builder, OP_SHAPE, node->inputs[0]);
    return set_result(node, build_op(node->builder, &(struct node_spec){.op = OP_REDUCE_PROD,
                                                                        SPEC_INPUTS(shape),
                                                                        SPEC_ATTRS(INT_ATTR("keepdims", 0))}));
}

const struct onnx_op onnx_generate_ops[] = {
    {"Constant", import_constant, OP_IDENTITY},
    {"ConstantOfShape", import_constant_of_shape, OP_EXPAND, 1, 1},
    {"Size", import_size, OP_REDUCE_PROD, 1, 1},
    {NULL},
};
