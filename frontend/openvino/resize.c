/* Interpolate, in its versions 1, 4 and 11. */
#include "frontend/openvino/importer.h"
#include "ir/ops/rules.h"
#include "ir/semantics/resize_coordinates.h"
#include "serialize/openvino/names.h"

enum { TWO_TARGETS_OPSET = 4, ONE_TARGET_OPSET = 11 };
enum mode { NEAREST, LINEAR, LINEAR_ONNX, CUBIC, BILINEAR_PILLOW, BICUBIC_PILLOW };
enum { SIMPLE_ROUNDING = 4 };

static const char *const transforms[] = {"half_pixel",    "pytorch_half_pixel",   "asymmetric",
                                         "align_corners", "tf_half_pixel_for_nn", NULL};
static const char *const roundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "simple", NULL};

struct interpolation {
    struct value *x, *target;
    bool target_is_scales;
    struct short_list axes;
    enum mode mode;
    const char *transform;
    int rounding;
    bool antialias;
    float cubic_coefficient, scale_slack;
};

static restride_status read_first_version(struct ov_node *node, int rank, struct interpolation *resize)
{
    resize->target = node->inputs[1];
    resize->axes = ov_list(node, "axes");
    resize->transform = ov_bool(node, "align_corners", true) ? "align_corners" : "asymmetric";
    resize->rounding = SIMPLE_ROUNDING;
    TRY(node->builder->status);
    for (size_t i = 0; i < resize->axes.count; i++) {
        int axis;
        TRY(resolve_axis(resize->axes.items[i], rank, &axis));
        resize->axes.items[i] = axis;
    }
    return RESTRIDE_OK;
}

static restride_status read_later_version(struct ov_node *node, int rank, struct interpolation *resize)
{
    const bool has_two_targets = node->layer->opset < ONE_TARGET_OPSET;
    const size_t axes_index = has_two_targets ? 3 : 2;
    if (node->input_count < axes_index)
        return INVALID_MODEL("it needs both sizes and scales");
    resize->target_is_scales = OV_CHOICE(node, "shape_calculation_mode", "sizes", "scales");
    resize->target = node->inputs[has_two_targets && resize->target_is_scales ? 2 : 1];
    const int transform = ov_choice(node, "coordinate_transformation_mode", transforms);
    resize->transform = transforms[resize->mode >= BILINEAR_PILLOW ? 0 : transform];
    resize->rounding = ov_choice(node, "nearest_mode", roundings);
    return node->inputs[axes_index] ? ov_known_axes(node, axes_index, rank, &resize->axes) : node->builder->status;
}

static struct value *padded(struct ov_node *node, int rank)
{
    const struct short_list sides[] = {ov_list(node, "pads_begin"), ov_list(node, "pads_end")};
    int64_t pads[2 * RESTRIDE_MAX_RANK];
    bool has_pads = false;
    for (int i = 0; i < 2 * rank; i++) {
        pads[i] = sides[i / rank].items[i % rank];
        has_pads |= pads[i] != 0;
    }
    struct value *x = node->inputs[0];
    return has_pads ? BUILD(node->builder, OP_PAD, x, build_ints(node->builder, pads, 2 * (size_t)rank)) : x;
}

/* It is left out where it changes nothing, so that the sizes stay expressions of the input's. */
static float scale_slack(const struct interpolation *resize)
{
    if (!resize->target_is_scales)
        return 0;
    const struct tensor *given = &resize->target->tensor;
    if (!given->data || tensor_count(given) != (int64_t)resize->axes.count)
        return OPENVINO_SCALE_SLACK;
    for (size_t i = 0; i < resize->axes.count; i++)
        if (resize_slack_matters(resize->x->tensor.shape.dims[resize->axes.items[i]], real_at(given, (int64_t)i)))
            return OPENVINO_SCALE_SLACK;
    return 0;
}

static struct value *resized(struct builder *builder, const struct interpolation *resize, const char *rounding)
{
    static const char *const modes[] = {"nearest", "linear", "linear", "cubic", "linear", "cubic"};
    const bool antialias = resize->mode >= BILINEAR_PILLOW || (resize->mode == LINEAR && resize->antialias);
    struct value *scales = resize->target_is_scales ? resize->target : NULL;
    const struct node_spec spec = {
        .op = OP_RESIZE,
        SPEC_INPUTS(resize->x, NULL, scales, scales ? NULL : resize->target),
        SPEC_ATTRS(TEXT_ATTR("mode", modes[resize->mode]), TEXT_ATTR("nearest_mode", rounding),
                   TEXT_ATTR("coordinate_transformation_mode", resize->transform), INT_ATTR("antialias", antialias),
                   INT_ATTR("exclude_outside", antialias), FLOAT_ATTR("cubic_coeff_a", resize->cubic_coefficient),
                   FLOAT_ATTR("scale_slack", resize->scale_slack),
                   INTS_ATTR("axes", resize->axes.items, resize->axes.count))};
    return build_op(builder, &spec);
}

/* "simple" rounds up where an axis shrinks and down elsewhere: one Resize for each, of which one may do nothing. */
static struct value *resized_simply(struct builder *builder, const struct interpolation *resize)
{
    struct interpolation shrinking = *resize;
    struct value *axes = build_ints(builder, resize->axes.items, resize->axes.count);
    struct value *unchanged = resize->target_is_scales
                                  ? build_scalar_like(builder, resize->target, 1)
                                  : BUILD(builder, OP_GATHER, BUILD(builder, OP_SHAPE, resize->x), axes);
    shrinking.target = BUILD(builder, OP_MIN, resize->target, unchanged);
    struct interpolation growing = *resize;
    growing.x = resized(builder, &shrinking, "ceil");
    if (resize->target_is_scales)
        growing.target = BUILD(builder, OP_MAX, resize->target, unchanged);
    return resized(builder, &growing, "floor");
}

static bool never_shrinks(const struct ov_node *node, const struct interpolation *resize)
{
    const struct tensor *target = &resize->target->tensor;
    struct dim_table *table = node->importer->graph->dims;
    if (!shape_equal(&target->shape, &(restride_shape){1, {(int64_t)resize->axes.count}}))
        return false;
    for (int64_t i = 0; i < target->shape.dims[0]; i++) {
        const int64_t size = resize->x->tensor.shape.dims[resize->axes.items[i]];
        if (resize->target_is_scales ? !(target->data && real_at(target, i) >= 1)
                                     : !dim_is_non_negative(table, dim_sub(table, dim_at(target, i), size)))
            return false;
    }
    return true;
}

static restride_status import_interpolate(struct ov_node *node)
{
    struct builder *builder = node->builder;
    struct interpolation resize = {0};
    int rank;
    TRY(ov_rank(node, 0, &rank));
    resize.mode = (enum mode)OV_CHOICE(node, "mode", "nearest", "linear", "linear_onnx", "cubic", "bilinear_pillow",
                                       "bicubic_pillow");
    resize.antialias = ov_bool(node, "antialias", false);
    resize.cubic_coefficient =
        resize.mode == BICUBIC_PILLOW ? PILLOW_CUBIC_COEFFICIENT : (float)ov_real(node, "cube_coeff", -0.75);
    TRY((node->layer->opset < TWO_TARGETS_OPSET ? read_first_version : read_later_version)(node, rank, &resize));
    if (!resize.axes.count)
        for (int axis = 0; axis < rank; axis++)
            resize.axes.items[resize.axes.count++] = axis;
    resize.x = padded(node, rank);
    TRY(builder->status);
    resize.scale_slack = scale_slack(&resize);
    if (!resize.target_is_scales && resize.target->tensor.type != RESTRIDE_INT64)
        resize.target = build_cast(builder, resize.target, RESTRIDE_INT64);
    TRY(builder->status);

    if (resize.rounding != SIMPLE_ROUNDING)
        return ov_result(node, resized(builder, &resize, roundings[resize.rounding]));
    if (resize.mode != NEAREST || never_shrinks(node, &resize))
        return ov_result(node, resized(builder, &resize, "floor"));
    return ov_result(node, resized_simply(builder, &resize));
}

const struct ov_op ov_resize_ops[] = {
    {"Interpolate", import_interpolate, 2, 4},
    {NULL},
};
