/* x * cosines + Concat(-(x's second half), x's first half) * sines becomes RotaryEmbedding. */
#include "passes/model/match.h"
#include "passes/model/passes.h"

static int64_t last_dim(const struct value *value)
{
    return shape_of(value)->rank > 0 ? shape_of(value)->dims[shape_of(value)->rank - 1] : 0;
}

/* For one of the halves of a last axis, the whole. */
static struct value *whole_of(const struct value *half, size_t which)
{
    const struct node *node = half ? half->producer : NULL;
    if (!node || (node->op != OP_SLICE && node->op != OP_SPLIT) || last_dim(half) < 1 ||
        last_dim(half) != last_dim(node->inputs[0]) / 2 || last_dim(node->inputs[0]) % 2)
        return NULL;
    const int axis = shape_of(half)->rank - 1;
    int64_t first;
    const bool is_half = node->op == OP_SPLIT
                             ? node->output_count == 2 && node->outputs[which] == half
                             : match_slice_along(node, axis, &first) && first == (int64_t)which * last_dim(half);
    return is_half ? node->inputs[0] : NULL;
}

static struct value *negated(const struct value *value)
{
    double factor;
    if (producer_if(value, OP_NEG))
        return value->producer->inputs[0];
    struct value *operand = match_scaling(value->producer, &factor);
    return operand && factor == -1 ? operand : NULL;
}

static struct value *before_half_turn(const struct value *value)
{
    const struct node *concat = private_producer_if(value, OP_CONCAT);
    const int rank = shape_of(value)->rank;
    if (!concat || concat->input_count != 2 || attr_axis(concat->attrs, "axis", rank) != rank - 1)
        return NULL;
    struct value *x = whole_of(concat->inputs[1], 0);
    return x == whole_of(negated(concat->inputs[0]), 1) ? x : NULL;
}

static restride_status recognize(struct rewriter *rewriter, struct node *sum)
{
    for (size_t order = 0; sum->op == OP_ADD && is_float32(sum->outputs[0]) && order < 4; order++) {
        const struct node *straight = private_producer_if(sum->inputs[order / 2], OP_MUL);
        const struct node *turned = private_producer_if(sum->inputs[1 - order / 2], OP_MUL);
        struct value *x = straight && turned ? before_half_turn(turned->inputs[order % 2]) : NULL;
        if (!x || (straight->inputs[0] != x && straight->inputs[1] != x))
            continue;
        struct value *cosines = other_operand(straight, x), *sines = turned->inputs[1 - order % 2];
        if (cosines && last_dim(cosines) == last_dim(x) && last_dim(sines) == last_dim(x))
            return replace_node(rewriter, sum,
                                (struct node_spec){.op = OP_ROTARY,
                                                   SPEC_INPUTS(x, cosines, sines),
                                                   SPEC_ATTRS(INT_ATTR("by_element", 1))});
    }
    return RESTRIDE_OK;
}

restride_status recognize_rotary(struct rewriter *rewriter)
{
    return rewrite_each_node(rewriter, recognize);
}
