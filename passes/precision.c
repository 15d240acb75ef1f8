#include "passes/precision.h"

#include "base/map.h"
#include "base/sizes.h"
#include "ir/tensor/element.h"
#include "ir/tensor/shape.h"

#include <math.h>

struct wish {
    restride_precision precision;
    bool is_found;
};

struct lowering {
    const struct precision_choice *choice;
    struct arena arena;
    struct map wishes;  /* by name */
    struct map rounded; /* a value of the rounded constant, by the address of the original */
};

/* A depthwise convolution, or a product with a vector, is bound by its input and not by its weights. */
static bool is_product_with_weights(const struct node *node)
{
    const int64_t fewest_columns = 8;
    if (node->op != OP_CONV && node->op != OP_MATMUL)
        return false;
    const struct value *weights = node->inputs[1];
    const restride_shape *shape = &weights->tensor.shape;
    if (!weights->constant || weights->tensor.type != RESTRIDE_FLOAT32 || shape->rank < 2)
        return false;
    if (node->op == OP_CONV)
        return shape->dims[0] / attr_int(node->attrs, "group") >= fewest_columns;
    return shape_product(shape, 0, shape->rank - 2) == 1 &&
           shape->dims[shape->rank - 1 - (attr_int(node->attrs, "transpose_b") != 0)] >= fewest_columns;
}

/* Where merged nodes disagree, float32 wins. */
static restride_precision precision_for(const struct lowering *lowering, const struct node *node)
{
    bool asks[2] = {false, false};
    for (size_t i = 0; i <= node->origins.count; i++) {
        struct wish *wish = map_get(&lowering->wishes, i ? node->origins.items[i - 1].name : node->name);
        if (wish)
            wish->is_found = asks[wish->precision] = true;
    }
    if (asks[RESTRIDE_PRECISION_F32])
        return RESTRIDE_PRECISION_F32;
    return asks[RESTRIDE_PRECISION_BF16] ? RESTRIDE_PRECISION_BF16 : lowering->choice->usual;
}

/* Exporters spell "never" as the lowest float, which must not become infinite. */
static uint16_t round_weight(float weight)
{
    const uint16_t rounded = float_to_bfloat16(weight), infinity = 0x7f80;
    return (uint16_t)(rounded - ((rounded & 0x7fff) == infinity && isfinite(weight)));
}

static restride_status round_elements(const struct constant *constant, uint16_t *to)
{
    float chunk[4096];
    for (size_t done = 0; done < constant->bytes; done += sizeof chunk) {
        const size_t bytes = (size_t)min_i64(sizeof chunk, (int64_t)(constant->bytes - done));
        TRY(constant_read(constant, done, bytes, chunk));
        for (size_t i = 0; i < bytes / sizeof(float); i++)
            *to++ = round_weight(chunk[i]);
    }
    return RESTRIDE_OK;
}

static restride_status add_rounded_constant(struct graph *graph, const struct value *weights, struct value **rounded)
{
    struct constant halves;
    TRY(constant_allocate(&halves, weights->constant->bytes / 2));
    restride_status status = round_elements(weights->constant, halves.data);
    if (status == RESTRIDE_OK)
        status = graph_add_widened_constant(graph, weights->name, &weights->tensor.shape, &halves, RESTRIDE_BFLOAT16,
                                            rounded);
    constant_discard(&halves);
    return status;
}

static restride_status round_weights(struct lowering *lowering, struct graph *graph, struct node *node)
{
    struct value *weights = node->inputs[1], *rounded;
    if (weights->constant->narrow_type == RESTRIDE_BFLOAT16)
        return RESTRIDE_OK;
    const void *key = (const void *)&weights->constant;
    struct value *known = map_get_bytes(&lowering->rounded, key, sizeof(struct constant *));
    TRY(known ? graph_share_constant(graph, known, &rounded) : add_rounded_constant(graph, weights, &rounded));
    if (!known)
        TRY(map_put_bytes(&lowering->rounded, &lowering->arena, key, sizeof(struct constant *), rounded));
    TRY(node_set_input(graph, node, 1, rounded));
    if (!value_is_used(weights))
        value_discard(weights);
    return RESTRIDE_OK;
}

static restride_status lower_graph(struct lowering *lowering, struct graph *graph)
{
    FOR_EACH_NODE (node, graph) {
        if (precision_for(lowering, node) == RESTRIDE_PRECISION_BF16 && is_product_with_weights(node)) {
            node->precision = RESTRIDE_PRECISION_BF16;
            TRY(node_context(node, round_weights(lowering, graph, node)));
        }
        for (size_t b = 0; b < MOST_BODIES && node->bodies[b]; b++)
            TRY(lower_graph(lowering, node->bodies[b]));
    }
    return RESTRIDE_OK;
}

static restride_status lower_graphs(struct lowering *lowering, struct graph *const *graphs, size_t count)
{
    const struct precision_choice *choice = lowering->choice;
    struct wish *wishes;
    TRY_NEW(wishes, &lowering->arena, choice->node_count);
    for (size_t i = 0; i < choice->node_count; i++) {
        wishes[i].precision = choice->nodes[i].precision;
        TRY(map_put(&lowering->wishes, &lowering->arena, choice->nodes[i].node, &wishes[i]));
    }
    TRY(lower_graph(lowering, graphs[0]));
    for (size_t i = choice->first_required; i < choice->node_count; i++)
        if (!((const struct wish *)map_get(&lowering->wishes, choice->nodes[i].node))->is_found)
            return INVALID_ARGUMENT("no node called \"%s\" is left to run; dump lists those that are",
                                    choice->nodes[i].node);
    for (size_t i = 1; i < count; i++)
        TRY(lower_graph(lowering, graphs[i]));
    return RESTRIDE_OK;
}

restride_status apply_precision(struct graph *const *graphs, size_t count, const struct precision_choice *choice)
{
    if (choice->usual == RESTRIDE_PRECISION_F32 && !choice->node_count)
        return RESTRIDE_OK;
    struct lowering lowering = {choice};
    const restride_status status = lower_graphs(&lowering, graphs, count);
    arena_free(&lowering.arena);
    return status;
}
