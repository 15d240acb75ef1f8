/* Functions of several tensors that broadcast. */
#include "frontend/openvino/importer.h"
#include "ir/ops/elements.h"

#include <inttypes.h>

enum { BROADCAST_NUMPY, BROADCAST_NONE, BROADCAST_EXPLICIT, BROADCAST_PDPD };

/* Under "pdpd", an attribute says where in the first operand the second one's axes lie. */
static restride_status align_operands(struct ov_node *node)
{
    if (OV_CHOICE(node, "auto_broadcast", "numpy", "none", "explicit", "pdpd") != BROADCAST_PDPD)
        return node->builder->status;
    const int64_t axis = ov_int(node, "auto_broadcast.auto_broadcast_axis", ov_int(node, "axis", -1));
    if (axis == -1)
        return node->builder->status;
    if (node->input_count != 2)
        return UNSUPPORTED("auto_broadcast=\"pdpd\" with an axis is not supported");
    int rank;
    int second_rank;
    TRY(ov_rank(node, 0, &rank));
    TRY(ov_rank(node, 1, &second_rank));
    if (axis < 0 || axis > rank - second_rank)
        return INVALID_MODEL("input 1 has rank %d, which does not fit rank %d from axis %" PRId64, second_rank, rank,
                             axis);
    node->inputs[1] = build_trailing_axes(node->builder, node->inputs[1], rank - second_rank - (int)axis);
    return node->builder->status;
}

static restride_status import_broadcasting(struct ov_node *node)
{
    TRY(align_operands(node));
    return ov_import_directly(node);
}

static restride_status import_bitwise(struct ov_node *node)
{
    static const enum op logical[OP_COUNT] = {
        [OP_BITWISE_AND] = OP_AND, [OP_BITWISE_OR] = OP_OR, [OP_BITWISE_XOR] = OP_XOR, [OP_BITWISE_NOT] = OP_NOT};
    if (node->inputs[0]->tensor.type != RESTRIDE_BOOL)
        return import_broadcasting(node);
    TRY(align_operands(node));
    const struct node_spec spec = {
        .op = logical[node->row->op], .inputs = node->inputs, .input_count = node->input_count};
    return ov_result(node, build_op(node->builder, &spec));
}

static restride_status import_shift(struct ov_node *node, const char *direction)
{
    TRY(align_operands(node));
    return ov_import_with(node, &(restride_attr)TEXT_ATTR("direction", direction), 1);
}

static restride_status import_left_shift(struct ov_node *node)
{
    return import_shift(node, "LEFT");
}

static restride_status import_right_shift(struct ov_node *node)
{
    return import_shift(node, "RIGHT");
}

static restride_status import_not_equal(struct ov_node *node)
{
    TRY(import_broadcasting(node));
    return ov_result(node, BUILD(node->builder, OP_NOT, node->outputs[0]));
}

static restride_status import_squared_difference(struct ov_node *node)
{
    TRY(import_broadcasting(node));
    return ov_result(node, BUILD(node->builder, OP_MUL, node->outputs[0], node->outputs[0]));
}

static restride_status import_mod(struct ov_node *node)
{
    TRY(align_operands(node));
    return ov_import_with(node, &(restride_attr)INT_ATTR("fmod", 1), 1);
}

static bool is_never_negative(const struct ov_node *node, const struct tensor *tensor)
{
    if (!may_have_elements(tensor))
        return false;
    for (int64_t i = 0; i < tensor_count(tensor); i++)
        if (!dim_is_non_negative(node->importer->graph->dims, element_of(tensor, i)))
            return false;
    return true;
}

static restride_status import_divide(struct ov_node *node)
{
    struct builder *builder = node->builder;
    TRY(align_operands(node));
    struct value *a = node->inputs[0];
    struct value *b = node->inputs[1];
    const bool floors = ov_bool(node, "m_pythondiv", true) && type_is_signed_integer(a->tensor.type);
    if (!floors || (is_never_negative(node, &a->tensor) && is_never_negative(node, &b->tensor)))
        return ov_import_directly(node);
    /* Div truncates. The floor is one less where the two kinds of remainder differ. */
    struct value *rest =
        build_op(builder, &(struct node_spec){.op = OP_MOD, SPEC_INPUTS(a, b), SPEC_ATTRS(INT_ATTR("fmod", 1))});
    struct value *differs = BUILD(builder, OP_NOT, BUILD(builder, OP_EQUAL, rest, BUILD(builder, OP_MOD, a, b)));
    struct value *excess = build_cast(builder, differs, a->tensor.type);
    return ov_result(node, BUILD(builder, OP_SUB, BUILD(builder, OP_DIV, a, b), excess));
}

/* OpenVINO's converter writes a division as a product with the power -1. */
static restride_status import_power(struct ov_node *node)
{
    const struct tensor *base = &node->inputs[0]->tensor;
    double exponent;
    if (type_is_float(base->type) && ov_is_scalar(node->inputs[1], &exponent) && exponent == -1 &&
        node->inputs[1]->tensor.shape.rank <= base->shape.rank)
        return ov_result(node, BUILD(node->builder, OP_RECIPROCAL, node->inputs[0]));
    return import_broadcasting(node);
}

const struct ov_op ov_arithmetic_ops[] = {
    {"Add", import_broadcasting, 2, 2, OP_ADD},
    {"Subtract", import_broadcasting, 2, 2, OP_SUB},
    {"Multiply", import_broadcasting, 2, 2, OP_MUL},
    {"Maximum", import_broadcasting, 2, 2, OP_MAX},
    {"Minimum", import_broadcasting, 2, 2, OP_MIN},
    {"FloorMod", import_broadcasting, 2, 2, OP_MOD},
    {"Equal", import_broadcasting, 2, 2, OP_EQUAL},
    {"Less", import_broadcasting, 2, 2, OP_LESS},
    {"LessEqual", import_broadcasting, 2, 2, OP_LESS_OR_EQUAL},
    {"Greater", import_broadcasting, 2, 2, OP_GREATER},
    {"GreaterEqual", import_broadcasting, 2, 2, OP_GREATER_OR_EQUAL},
    {"LogicalAnd", import_broadcasting, 2, 2, OP_AND},
    {"LogicalOr", import_broadcasting, 2, 2, OP_OR},
    {"LogicalXor", import_broadcasting, 2, 2, OP_XOR},
    {"Xor", import_broadcasting, 2, 2, OP_XOR},
    {"Select", import_broadcasting, 3, 3, OP_WHERE},
    {"BitwiseAnd", import_bitwise, 2, 2, OP_BITWISE_AND},
    {"BitwiseOr", import_bitwise, 2, 2, OP_BITWISE_OR},
    {"BitwiseXor", import_bitwise, 2, 2, OP_BITWISE_XOR},
    {"BitwiseNot", import_bitwise, 1, 1, OP_BITWISE_NOT},
    {"BitwiseLeftShift", import_left_shift, 2, 2, OP_BIT_SHIFT},
    {"BitwiseRightShift", import_right_shift, 2, 2, OP_BIT_SHIFT},
    {"Divide", import_divide, 2, 2, OP_DIV},
    {"Mod", import_mod, 2, 2, OP_MOD},
    {"NotEqual", import_not_equal, 2, 2, OP_EQUAL},
    {"Power", import_power, 2, 2, OP_POW},
    {"SquaredDifference", import_squared_difference, 2, 2, OP_SUB},
    {NULL},
};
