/* MatMul, a scaling, a soft cap, masks, Softmax, a guard against NaN and MatMul become Attention. Exporters scale the
 * queries, the keys, the scores or all three, and repeat the keys and values for each head of their group. */
#include "ir/build/attention.h"
#include "ir/tensor/shape.h"
#include "passes/model/match.h"
#include "passes/model/passes.h"
#include "passes/model/permutation.h"

#include <math.h>

enum { MOST_MASKS = 2 };

struct spelling {
    struct node *product; /* of the queries and the keys */
    struct value *masks[MOST_MASKS];
    size_t mask_count;
    double scale, softcap;
};

/* A factor far from 1 may be what keeps the product from overflowing. */
static struct value *match_moderate_scaling(const struct node *node, double *factor)
{
    struct value *operand = match_scaling(node, factor);
    return operand && fabs(*factor) >= 0x1p-10 && fabs(*factor) <= 0x1p10 ? operand : NULL;
}

/* Removes the nearest scaling of an operand, looking through a few changes of shape, and multiplies `*scale` by it. */
static restride_status take_scaling(struct rewriter *rewriter, struct value *operand, double *scale)
{
    const int most_steps = 4;
    for (int step = 0; step < most_steps && is_private(operand) && operand->producer; step++) {
        const struct node *node = operand->producer;
        double factor;
        struct value *unscaled = match_moderate_scaling(node, &factor);
        if (unscaled) {
            *scale *= factor;
            return replace_value(rewriter, operand, unscaled);
        }
        if (node->op != OP_TRANSPOSE && !op_has(node->op, TRAIT_RESHAPES))
            break;
        operand = node->inputs[0];
    }
    return RESTRIDE_OK;
}

/* PyTorch writes Where(IsNaN(weights), 0, weights), for queries whose keys are all masked. */
static restride_status absorb_nan_guard(struct rewriter *rewriter, struct node *where)
{
    if (where->op != OP_WHERE)
        return RESTRIDE_OK;
    struct value *weights = where->inputs[2];
    struct node *softmax = producer_if(weights, OP_SOFTMAX);
    const struct node *test = private_producer_if(where->inputs[0], OP_IS_NAN);
    if (!softmax || !test || test->inputs[0] != weights || weights->use_count != 2 || weights->output_count ||
        !is_scalar_equal_to(where->inputs[1], 0) || !same_shape(weights, where->outputs[0]))
        return RESTRIDE_OK;
    TRY(node_set_attr(rewriter->graph, softmax, &(restride_attr)INT_ATTR("nan_to_zero", 1)));
    return replace_value(rewriter, where->outputs[0], weights);
}

static bool is_plain_product(const struct node *node)
{
    return node && node->op == OP_MATMUL && node->input_count == 2 && !has_activation(node) &&
           is_float32(node->outputs[0]) && !is_constant(node->inputs[1]) && shape_of(node->inputs[0])->rank >= 2 &&
           shape_of(node->inputs[1])->rank >= 2;
}

static struct value *before_scalings(struct value *value, double *scale)
{
    const int most_scalings = 3;
    *scale = 1;
    double factor;
    for (int i = 0; i < most_scalings && is_private(value) && match_moderate_scaling(value->producer, &factor); i++) {
        value = match_moderate_scaling(value->producer, &factor);
        *scale *= factor;
    }
    return value;
}

static bool match_unmasked(struct value *scores, struct spelling *spelling)
{
    scores = before_scalings(scores, &spelling->scale);
    const struct node *cap = private_producer_if(scores, OP_TANH);
    spelling->softcap = cap ? spelling->scale : 0;
    if (cap) {
        scores = before_scalings(cap->inputs[0], &spelling->scale);
        spelling->scale *= spelling->softcap;
    }
    spelling->product = private_producer_if(scores, OP_MATMUL);
    return spelling->softcap >= 0 && is_plain_product(spelling->product);
}

static bool has_a_column_for_each_key(const struct value *mask)
{
    return shape_of(mask)->rank > 0 && shape_of(mask)->dims[shape_of(mask)->rank - 1] != 1;
}

static bool match_scores(struct value *scores, size_t masks_after, struct spelling *spelling)
{
    spelling->mask_count = masks_after;
    if (match_unmasked(scores, spelling))
        return true;
    const struct node *sum = masks_after < MOST_MASKS ? private_producer_if(scores, OP_ADD) : NULL;
    for (size_t side = 0; sum && side < 2; side++) {
        spelling->masks[masks_after] = sum->inputs[1 - side];
        if (has_a_column_for_each_key(sum->inputs[1 - side]) &&
            match_scores(sum->inputs[side], masks_after + 1, spelling))
            return true;
    }
    return false;
}

static struct value *with_last_axes_swapped(struct builder *builder, struct rewriter *rewriter, struct value *x)
{
    struct permutation order = permutation_identity(shape_of(x)->rank);
    if (match_transpose(x->producer, &order))
        x = x->producer->inputs[0];
    const int64_t last = order.axes[order.rank - 1];
    order.axes[order.rank - 1] = order.axes[order.rank - 2];
    order.axes[order.rank - 2] = last;
    return build_check(builder, insert_transpose(rewriter, builder->place, x, &order, &x)) ? x : NULL;
}

static restride_status recognize(struct rewriter *rewriter, struct node *last)
{
    const struct node *softmax = is_plain_product(last) ? private_producer_if(last->inputs[0], OP_SOFTMAX) : NULL;
    const int rank = softmax ? shape_of(softmax->outputs[0])->rank : 0;
    struct spelling spelling;
    if (!softmax || attr_int(last->attrs, "transpose_b") || attr_axis(softmax->attrs, "axis", rank) != rank - 1 ||
        !match_scores(softmax->inputs[0], 0, &spelling))
        return RESTRIDE_OK;
    struct node *product = spelling.product;
    /* A mask may not make more scores of a single key. */
    if (spelling.mask_count && shape_of(product->outputs[0])->dims[shape_of(product->outputs[0])->rank - 1] == 1 &&
        shape_of(softmax->outputs[0])->dims[rank - 1] != 1)
        return RESTRIDE_OK;
    TRY(take_scaling(rewriter, product->inputs[0], &spelling.scale));
    TRY(take_scaling(rewriter, product->inputs[1], &spelling.scale));
    struct builder builder = {rewriter->graph, .place = last};
    struct attention attention = {product->inputs[0],
                                  product->inputs[1],
                                  last->inputs[1],
                                  spelling.mask_count ? spelling.masks[0] : NULL,
                                  .scale = (float)spelling.scale,
                                  .softcap = (float)spelling.softcap,
                                  .window = {-1, -1},
                                  .nan_to_zero = attr_int(softmax->attrs, "nan_to_zero")};
    if (!attr_int(product->attrs, "transpose_b"))
        attention.key = with_last_axes_swapped(&builder, rewriter, attention.key);
    if (spelling.mask_count > 1)
        attention.mask = BUILD(&builder, OP_ADD, spelling.masks[1], spelling.masks[0]);
    struct value *result = build_attention(&builder, &attention);
    TRY(builder.status);
    result->name = last->outputs[0]->name;
    return replace_value(rewriter, last->outputs[0], result);
}

/* For Reshape(Expand(Unsqueeze(x))) that repeats each head of x a known number of times, the x. */
static struct value *before_repeating(const struct value *repeated)
{
    const struct node *reshape = producer_if(repeated, OP_RESHAPE);
    const struct node *expand = reshape ? producer_if(reshape->inputs[0], OP_EXPAND) : NULL;
    const struct node *spread = expand ? expand->inputs[0]->producer : NULL;
    if (!spread || !op_has(spread->op, TRAIT_RESHAPES))
        return NULL;
    const restride_shape *x = shape_of(spread->inputs[0]), *unit = shape_of(spread->outputs[0]);
    const restride_shape *wide = shape_of(expand->outputs[0]), *merged = shape_of(repeated);
    if (x->rank != CACHE_RANK || merged->rank != CACHE_RANK || unit->rank != CACHE_RANK + 1 ||
        wide->rank != unit->rank ||
        !shape_equal(unit, &(restride_shape){5, {x->dims[0], x->dims[1], 1, x->dims[2], x->dims[3]}}))
        return NULL;
    /* Whatever else the Expand or the Reshape changed would show in these. */
    const bool only_repeats = x->dims[1] > 0 && wide->dims[2] > 0 && wide->dims[1] == x->dims[1] &&
                              merged->dims[1] / wide->dims[2] == x->dims[1] && merged->dims[1] % wide->dims[2] == 0 &&
                              merged->dims[0] == wide->dims[0] && x->dims[2] != 1 && x->dims[3] > 1 &&
                              merged->dims[3] == x->dims[3];
    return only_repeats && (wide->dims[0] == x->dims[0] || x->dims[0] != 1) ? spread->inputs[0] : NULL;
}

static restride_status share_heads(struct rewriter *rewriter, struct node *node)
{
    struct value *key = node->op == OP_ATTENTION ? before_repeating(node->inputs[KEY_INPUT]) : NULL;
    struct value *value = key ? before_repeating(node->inputs[VALUE_INPUT]) : NULL;
    if (!value || shape_of(key)->dims[1] != shape_of(value)->dims[1] ||
        shape_of(node->inputs[QUERY_INPUT])->dims[1] != shape_of(node->inputs[KEY_INPUT])->dims[1])
        return RESTRIDE_OK;
    TRY(replace_input(rewriter, node, KEY_INPUT, key));
    return replace_input(rewriter, node, VALUE_INPUT, value);
}

restride_status recognize_attention(struct rewriter *rewriter)
{
    TRY(rewrite_each_node(rewriter, absorb_nan_guard));
    TRY(rewrite_each_node(rewriter, recognize));
    return rewrite_each_node(rewriter, share_heads);
}
