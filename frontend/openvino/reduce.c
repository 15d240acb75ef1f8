/* Reductions, CumSum and TopK. */
#include "frontend/openvino/importer.h"

/* No axes means that nothing is reduced. */
static restride_status import_reduction(struct ov_node *node)
{
    struct value *axes = node->inputs[1] = build_int_vector(node->builder, node->inputs[1]);
    TRY(node->builder->status);
    const restride_attr attrs[] = {INT_ATTR("keepdims", ov_bool(node, "keep_dims", false)),
                                   INT_ATTR("noop_with_empty_axes", vector_length(axes) <= 0)};
    return ov_import_with(node, attrs, COUNT_OF(attrs));
}

static restride_status import_sum_of_magnitudes(struct ov_node *node)
{
    node->inputs[0] = BUILD(node->builder, OP_ABS, node->inputs[0]);
    return import_reduction(node);
}

static restride_status import_logical_reduction(struct ov_node *node)
{
    node->inputs[0] = build_cast(node->builder, node->inputs[0], RESTRIDE_UINT8);
    TRY(import_reduction(node));
    return ov_result(node, build_cast(node->builder, node->outputs[0], RESTRIDE_BOOL));
}

static restride_status import_cumulative_sum(struct ov_node *node)
{
    if (!node->inputs[1])
        node->inputs[node->input_count++] = build_scalar(node->builder, RESTRIDE_INT64, 0);
    const restride_attr attrs[] = {INT_ATTR("exclusive", ov_bool(node, "exclusive", false)),
                                   INT_ATTR("reverse", ov_bool(node, "reverse", false))};
    return ov_import_with(node, attrs, COUNT_OF(attrs));
}

static const struct node *build_top(struct builder *builder, struct value *x, struct value *k, int axis, bool largest)
{
    return build_node(builder, &(struct node_spec){.op = OP_TOP_K,
                                                   SPEC_INPUTS(x, k),
                                                   SPEC_ATTRS(INT_ATTR("axis", axis), INT_ATTR("largest", largest)),
                                                   .output_count = 2});
}

static restride_status import_top_k(struct ov_node *node)
{
    enum { BY_VALUE, IN_ANY_ORDER, BY_INDEX };
    struct builder *builder = node->builder;
    struct value *x = node->inputs[0];
    int axis;
    TRY(ov_require(node, "axis"));
    TRY(ov_axis(node, 0, x->tensor.shape.rank, &axis));
    const bool largest = !OV_CHOICE(node, "mode", "max", "min");
    const int order = OV_CHOICE(node, "sort", "value", "none", "index");
    double count;
    const bool is_empty = x->tensor.shape.rank > 0 && x->tensor.shape.dims[axis] == 0;
    const bool takes_one = ov_is_scalar(node->inputs[1], &count) && count == 1 && !is_empty;
    const restride_type index_type = ov_type(node, "index_element_type", RESTRIDE_INT32);
    if (takes_one && !ov_output_is_used(node, 0) && ov_output_is_used(node, 1)) {
        node->outputs[1] =
            build_cast(builder, BUILD_ALONG(builder, largest ? OP_ARG_MAX : OP_ARG_MIN, axis, x), index_type);
        return builder->status;
    }
    struct value *k = build_int_vector(builder, node->inputs[1]);
    if (!takes_one)
        k = BUILD(builder, OP_MIN, k, build_size(builder, x, axis));
    const struct node *top = build_top(builder, x, k, axis, largest);
    TRY(builder->status);
    struct value *values = top->outputs[0];
    struct value *indices = top->outputs[1];
    if (order == BY_INDEX && !takes_one) {
        const struct node *sorted = build_top(builder, indices, k, axis, false);
        TRY(builder->status);
        indices = sorted->outputs[0];
        values = BUILD_ALONG(builder, OP_GATHER_ELEMENTS, axis, x, indices);
    }
    if (ov_output_is_used(node, 1))
        node->outputs[1] = build_cast(builder, indices, index_type);
    return ov_result(node, values);
}

const struct ov_op ov_reduce_ops[] = {
    {"ReduceSum", import_reduction, 2, 2, OP_REDUCE_SUM},
    {"ReduceMean", import_reduction, 2, 2, OP_REDUCE_MEAN},
    {"ReduceMax", import_reduction, 2, 2, OP_REDUCE_MAX},
    {"ReduceMin", import_reduction, 2, 2, OP_REDUCE_MIN},
    {"ReduceProd", import_reduction, 2, 2, OP_REDUCE_PROD},
    {"ReduceL2", import_reduction, 2, 2, OP_REDUCE_L2},
    {"ReduceL1", import_sum_of_magnitudes, 2, 2, OP_REDUCE_SUM},
    {"ReduceLogicalAnd", import_logical_reduction, 2, 2, OP_REDUCE_MIN},
    {"ReduceLogicalOr", import_logical_reduction, 2, 2, OP_REDUCE_MAX},
    {"CumSum", import_cumulative_sum, 1, 2, OP_CUM_SUM},
    {"TopK", import_top_k, 2, 2},
    {NULL},
};
