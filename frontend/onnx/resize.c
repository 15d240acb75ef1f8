/* Resize, and Upsample, which came before it. */
#include "frontend/onnx/node.h"

#include "ir/tensor/element.h"
#include "ir/tensor/shape.h"

#include <string.h>

enum { COORDINATE_MODES_OPSET = 11 };

static struct value *build_old_resize(struct builder *builder, struct value *x, struct value *scales, const char *mode,
                                      const char *rounding)
{
    return build_op(builder,
                    &(struct node_spec){.op = OP_RESIZE,
                                        SPEC_INPUTS(x, NULL, scales),
                                        SPEC_ATTRS(TEXT_ATTR("mode", mode), TEXT_ATTR("nearest_mode", rounding),
                                                   TEXT_ATTR("coordinate_transformation_mode", "asymmetric"))});
}

static const char *take_old_mode(struct onnx_node *node)
{
    const char *mode = take_text(node, "mode", "nearest");
    return strcmp(mode, "bilinear") == 0 ? "linear" : mode;
}

static restride_status import_upsample(struct onnx_node *node)
{
    return set_result(node,
                      build_old_resize(node->builder, node->inputs[0], node->inputs[1], take_old_mode(node), "floor"));
}

static bool may_shrink(const struct tensor *scales)
{
    if (!scales->data)
        return true;
    for (int64_t i = 0; i < shape_count(&scales->shape); i++)
        if (element_get_double(scales->type, scales->data, i) < 1)
            return true;
    return false;
}

/* In opset 10, "nearest" rounds up along the axes that shrink and down along those that grow. */
static restride_status import_resize_10(struct onnx_node *node)
{
    struct builder *builder = node->builder;
    struct value *x = node->inputs[0];
    struct value *scales = input_or_null(node, 1);
    if (!scales || node->input_count > 2)
        return INVALID_MODEL("before opset 11 it takes two inputs, the data and the scales");
    const char *mode = take_old_mode(node);
    if (strcmp(mode, "nearest") == 0 && may_shrink(&scales->tensor)) {
        struct value *one = build_scalar_like(builder, scales, 1);
        x = build_old_resize(builder, x, BUILD(builder, OP_MIN, scales, one), mode, "ceil");
        scales = BUILD(builder, OP_MAX, scales, one);
    }
    return set_result(node, build_old_resize(builder, x, scales, mode, "floor"));
}

static restride_status import_resize(struct onnx_node *node)
{
    if (node->importer->opset < COORDINATE_MODES_OPSET)
        return import_resize_10(node);
    /* Opset 11 cannot omit these inputs, so exporters give empty ones. */
    for (size_t i = 1; i < node->input_count; i++)
        if (node->inputs[i] && node->inputs[i]->tensor.shape.rank == 1 && node->inputs[i]->tensor.shape.dims[0] == 0)
            node->inputs[i] = NULL;
    return import_directly(node);
}

const struct onnx_op onnx_resize_ops[] = {
    {"Resize", import_resize, OP_RESIZE, 1, 4},
    {"Upsample", import_upsample, OP_RESIZE, 2, 2, {"scales"}},
    {NULL},
};
