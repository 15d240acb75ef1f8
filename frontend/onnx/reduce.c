/* The reductions and the global pools. */
#include "frontend/onnx/node.h"

static restride_status import_reduce_l1(struct onnx_node *node)
{
    node->inputs[0] = BUILD(node->builder, OP_ABS, node->inputs[0]);
    return import_directly(node);
}

static restride_status import_reduce_sum_square(struct onnx_node *node)
{
    node->inputs[0] = BUILD(node->builder, OP_MUL, node->inputs[0], node->inputs[0]);
    return import_directly(node);
}

static restride_status import_reduce_log_sum(struct onnx_node *node)
{
    TRY(import_directly(node));
    return set_result(node, BUILD(node->builder, OP_LOG, node->outputs[0]));
}

static struct value *reduce_spatial_axes(struct builder *builder, enum op op, struct value *x)
{
    return build_reduction(builder, op, x, build_axes_from(builder, x, 2));
}

static restride_status import_global_pool(struct onnx_node *node)
{
    return set_result(node, reduce_spatial_axes(node->builder, node->row->op, node->inputs[0]));
}

/* It is a float in opset 1, and an integer from then on. */
static restride_status take_norm_order(struct onnx_node *node, double *p)
{
    restride_attr attr = INT_ATTR("p", 2);
    take_attr(node, "p", 0, &attr);
    TRY(node->builder->status);
    if (attr.kind != RESTRIDE_ATTR_INT && attr.kind != RESTRIDE_ATTR_FLOAT)
        return INVALID_MODEL("the attribute p must be a number");
    *p = attr.kind == RESTRIDE_ATTR_INT ? (double)attr.integer : attr.real;
    return *p > 0 ? RESTRIDE_OK : INVALID_MODEL("p is %g, but must be above 0", *p);
}

static restride_status import_global_lp_pool(struct onnx_node *node)
{
    struct builder *builder = node->builder;
    struct value *x = node->inputs[0];
    double p;
    TRY(take_norm_order(node, &p));
    if (p == 2)
        return set_result(node, reduce_spatial_axes(builder, OP_REDUCE_L2, x));
    struct value *magnitudes = BUILD(builder, OP_ABS, x);
    struct value *powers = BUILD(builder, OP_POW, magnitudes, build_scalar_like(builder, x, p));
    struct value *sum = reduce_spatial_axes(builder, OP_REDUCE_SUM, powers);
    return set_result(node, BUILD(builder, OP_POW, sum, build_scalar_like(builder, x, 1 / p)));
}

struct value *reduce_to_scalar(struct builder *builder, enum op op, struct value *x)
{
    return build_op(builder, &(struct node_spec){.op = op, SPEC_INPUTS(x), SPEC_ATTRS(INT_ATTR("keepdims", 0))});
}

/* The mean of the powers, times the window's size, is their sum. */
static restride_status import_lp_pool(struct onnx_node *node)
{
    struct builder *builder = node->builder;
    double p;
    TRY(take_norm_order(node, &p));
    if (take_int(node, "ceil_mode", 0))
        return UNSUPPORTED("ceil_mode is not supported");
    const restride_type type = node->inputs[0]->tensor.type;
    struct value *x = BUILD(builder, OP_ABS, widened(builder, node->inputs[0]));
    node->inputs[0] = BUILD(builder, OP_POW, x, build_scalar_like(builder, x, p));
    restride_attr attrs[] = {INT_ATTR("count_include_pad", 1), {0}};
    const bool has_kernel = take_attr(node, "kernel_shape", RESTRIDE_ATTR_INTS, &attrs[1]);
    TRY(import_with_attrs(node, attrs, has_kernel ? 2 : 1));
    double taps = 1;
    for (size_t i = 0; i < attrs[1].count; i++)
        taps *= (double)attrs[1].ints[i];
    struct value *sum = build_scaled(builder, node->outputs[0], taps);
    return set_result(node,
                      build_cast(builder, BUILD(builder, OP_POW, sum, build_scalar_like(builder, x, 1 / p)), type));
}

const struct onnx_op onnx_reduce_ops[] = {
    {"ReduceSum", .op = OP_REDUCE_SUM, .attrs_as_inputs = {"axes"}},
    {"ReduceMean", .op = OP_REDUCE_MEAN, .attrs_as_inputs = {"axes"}},
    {"ReduceMax", .op = OP_REDUCE_MAX, .attrs_as_inputs = {"axes"}},
    {"ReduceMin", .op = OP_REDUCE_MIN, .attrs_as_inputs = {"axes"}},
    {"ReduceProd", .op = OP_REDUCE_PROD, .attrs_as_inputs = {"axes"}},
    {"ReduceL2", .op = OP_REDUCE_L2, .attrs_as_inputs = {"axes"}},
    {"ReduceLogSumExp", .op = OP_REDUCE_LOG_SUM_EXP, .attrs_as_inputs = {"axes"}},
    {"ReduceL1", import_reduce_l1, OP_REDUCE_SUM, 1, 2, {"axes"}},
    {"ReduceSumSquare", import_reduce_sum_square, OP_REDUCE_SUM, 1, 2, {"axes"}},
    {"ReduceLogSum", import_reduce_log_sum, OP_REDUCE_SUM, 1, 2, {"axes"}},
    {"TopK", .op = OP_TOP_K, .attrs_as_inputs = {"k"}},
    {"GlobalAveragePool", import_global_pool, OP_REDUCE_MEAN, 1, 1},
    {"GlobalMaxPool", import_global_pool, OP_REDUCE_MAX, 1, 1},
    {"GlobalLpPool", import_global_lp_pool, OP_REDUCE_SUM, 1, 1},
    {"LpPool", import_lp_pool, OP_AVERAGE_POOL, 1, 1},
    {NULL},
};
