/* A Pad of zeros around the spatial axes becomes part of the pads of the Conv or pool after it. */
#include "ir/semantics/window.h"
#include "passes/model/match.h"
#include "passes/model/passes.h"
#include "passes/model/permutation.h"

#include <string.h>

static bool pads_with_zeros(const struct node *pad)
{
    return strcmp(attr_named(pad->attrs, "mode")->text, "constant") == 0 &&
           (!node_input(pad, 2) || is_scalar_equal_to(pad->inputs[2], 0));
}

/* The window's pads with the Pad's added, where axis i of the window's input is axis order->axes[i] of the Pad. */
static bool add_pads(const struct node *window, const struct int_list *amounts, const struct permutation *order,
                     struct int_list *sum)
{
    const int64_t auto_pad = attr_int(window->attrs, "auto_pad");
    const int rank = order->rank;
    if (rank < 3 || (auto_pad != AUTO_PAD_NOTSET && auto_pad != AUTO_PAD_VALID))
        return false;
    sum->count = 0;
    for (int i = 0; i < 2 * rank; i++) {
        const int64_t amount = amounts->items[i / rank * rank + order->axes[i % rank]];
        const bool is_spatial = i % rank >= 2;
        const int64_t own =
            auto_pad == AUTO_PAD_VALID ? 0 : attr_item_or(attr_named(window->attrs, "pads"), sum->count, 0);
        if (amount < 0 || amount > UINT16_MAX || own < 0 || own > UINT16_MAX || (amount && !is_spatial))
            return false;
        if (is_spatial)
            sum->items[sum->count++] = own + amount;
    }
    return true;
}

/* Whether every window of the pool will hold a real element, and none will reach past the pads. */
static bool windows_stay_regular(const struct node *pool, const struct int_list *pads,
                                 const restride_shape *padded_from, const struct permutation *order)
{
    for (size_t i = 0; i < pads->count; i++) {
        const size_t axis = i % (pads->count / 2);
        if (pads->items[i] >= attr_item_or(attr_named(pool->attrs, "kernel_shape"), axis, 0) ||
            attr_item_or(attr_named(pool->attrs, "dilations"), axis, 1) != 1 ||
            padded_from->dims[order->axes[axis + 2]] <= 0)
            return false;
    }
    return !attr_int(pool->attrs, "ceil_mode");
}

static bool has_own_pads(const struct node *pool)
{
    const restride_attr *pads = attr_named(pool->attrs, "pads");
    for (size_t i = 0; i < pads->count; i++)
        if (pads->ints[i])
            return true;
    return false;
}

static bool pool_treats_pads_as_zeros(const struct node *pool, const struct value *unpadded)
{
    /* An average counts either all of its pads or none. */
    if (pool->op == OP_AVERAGE_POOL)
        return attr_int(pool->attrs, "count_include_pad") || !has_own_pads(pool);
    /* Zero padding can win a maximum over negative values, and a pool's own padding cannot. */
    return pool->output_count == 1 && unpadded->producer && op_has(unpadded->producer->op, TRAIT_NON_NEGATIVE);
}

static restride_status fold_pad(struct rewriter *rewriter, struct node *window)
{
    if (window->op != OP_CONV && window->op != OP_MAX_POOL && window->op != OP_AVERAGE_POOL)
        return RESTRIDE_OK;
    /* A model that takes NHWC pads its input before it transposes it. */
    struct node *transpose = private_producer_if(window->inputs[0], OP_TRANSPOSE);
    const struct node *pad = private_producer_if((transpose ? transpose : window)->inputs[0], OP_PAD);
    struct int_list amounts;
    if (!match_pads(pad, &amounts) || !pads_with_zeros(pad))
        return RESTRIDE_OK;
    struct value *unpadded = pad->inputs[0];
    struct permutation order = permutation_identity(shape_of(unpadded)->rank);
    match_transpose(transpose, &order);
    struct int_list pads;
    if (!add_pads(window, &amounts, &order, &pads))
        return RESTRIDE_OK;
    if (window->op != OP_CONV && !(windows_stay_regular(window, &pads, shape_of(unpadded), &order) &&
                                   pool_treats_pads_as_zeros(window, unpadded)))
        return RESTRIDE_OK;

    struct graph *graph = rewriter->graph;
    TRY(node_set_attr(graph, window, &(restride_attr)TEXT_ATTR("auto_pad", "NOTSET")));
    TRY(node_set_attr(graph, window, &(restride_attr)INTS_ATTR("pads", pads.items, pads.count)));
    if (window->op == OP_AVERAGE_POOL)
        TRY(node_set_attr(graph, window, &(restride_attr)INT_ATTR("count_include_pad", 1)));
    if (transpose)
        TRY(insert_transpose(rewriter, transpose, unpadded, &order, &unpadded));
    return replace_input(rewriter, window, 0, unpadded);
}

restride_status fold_pads(struct rewriter *rewriter)
{
    return rewrite_each_node(rewriter, fold_pad);
}
