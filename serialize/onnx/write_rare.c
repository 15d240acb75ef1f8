#include "serialize/onnx/write_rare.h"

#include "ir/semantics/window.h"
#include "serialize/operands.h"

#include <math.h>
#include <string.h>

static bool has_text(const struct node *node, const char *name, const char *text)
{
    return strcmp(attr_named(node->attrs, name)->text, text) == 0;
}

/* ONNX takes a computed shape only from a tensor that has it. */
static void write_random(struct draft *draft, const struct node *node)
{
    const bool is_normal = has_text(node, "distribution", "normal");
    const restride_attr attrs[] = {
        *attr_named(node->attrs, "dtype"), *attr_named(node->attrs, is_normal ? "mean" : "low"),
        *attr_named(node->attrs, is_normal ? "scale" : "high"), *attr_named(node->attrs, "seed")};
    const char *shape = draft_value(draft, node->inputs[0]);
    if (node->inputs[0]->tensor.type != RESTRIDE_INT64)
        shape = draft_cast(draft, shape, RESTRIDE_INT64);
    const char *like = DRAFT(draft, "ConstantOfShape", shape);
    const char *output = draft_value(draft, node->outputs[0]);
    draft_add(draft,
              &(struct draft_node){is_normal ? "RandomNormalLike" : "RandomUniformLike", DRAFT_INPUTS(like),
                                   .outputs = &output, .output_count = 1, .attrs = attrs,
                                   .attr_count = COUNT_OF(attrs) - (isnan(attr_float(node->attrs, "seed")) != 0)});
}

/* ONNX Runtime compares half floats before it has rounded them, and so sees an overflow only in IsInf. */
static bool write_infinity_test(struct draft *draft, const struct node *node)
{
    double scalar;
    if (node->op != OP_EQUAL || node->inputs[0]->tensor.type != RESTRIDE_FLOAT16 || rank_of(node->inputs[1]) != 0 ||
        !read_known_scalar(node->inputs[1], &scalar) || !isinf(scalar))
        return false;
    const char *output = draft_value(draft, node->outputs[0]);
    const restride_attr other_sign = INT_ATTR(scalar > 0 ? "detect_negative" : "detect_positive", 0);
    draft_add(draft,
              &(struct draft_node){"IsInf", DRAFT_INPUTS(draft_value(draft, node->inputs[0])), .outputs = &output,
                                   .output_count = 1, .attrs = &other_sign, .attr_count = 1});
    return true;
}

static const char *obstacle(const struct node *node)
{
    /* The text form can hold what the optimiser fuses. */
    if (op_has(node->op, TRAIT_INTERNAL) && node->op != OP_CUSTOM)
        return "ONNX has no such operator";
    if (node->op == OP_ROI_ALIGN && has_text(node, "mode", "max_interpolated"))
        return "ONNX takes the maximum of the samples' terms, and not of the samples";
    if (node->op == OP_DEFORM_CONV && attr_int(node->attrs, "clamps"))
        return "ONNX always interpolates with the padding";
    if (node->op == OP_DEFORM_CONV && attr_int(node->attrs, "auto_pad") != AUTO_PAD_NOTSET)
        return "ONNX has no auto_pad for it";
    return NULL;
}

bool draft_write_rare(struct draft *draft, const struct node *node)
{
    if (node->op == OP_RANDOM)
        write_random(draft, node);
    else if (obstacle(node))
        exporter_refuse(&draft->exporter, node, obstacle(node));
    else
        return write_infinity_test(draft, node);
    return true;
}
