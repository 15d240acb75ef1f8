/* Makes float16 and bfloat16 nodes compute in float32. Each such node gets a Cast after it, which the next one reads
 * past, so only those at the borders of a chain stay. A Cast of the model's own still rounds, and so does a node that
 * makes something other than half floats of one: it must see what an output would show, an overflow included. */
#include "passes/model/widen_half_floats.h"

#include "ir/infer.h"
#include "ir/tensor/element.h"
#include "ir/tensor/shape.h"
#include "passes/model/dequantized.h"
#include "passes/model/match.h"
#include "passes/model/passes.h"

struct twin {
    struct value *wide;
    bool is_source;        /* the half float is cast from it, and not the other way */
    struct value *rounded; /* where it is, the cast back from the half float, once that is needed */
};

struct widening {
    struct rewriter *rewriter;
    LIST(struct twin) twins; /* by the ids of half floats */
};

bool is_half_float(const struct value *value)
{
    return value && (value->tensor.type == RESTRIDE_FLOAT16 || value->tensor.type == RESTRIDE_BFLOAT16);
}

restride_status widened_constant(struct rewriter *rewriter, const struct value *narrow, const char *name,
                                 struct value **wide)
{
    return graph_add_widened_constant(rewriter->graph, name, shape_of(narrow), narrow->constant, narrow->tensor.type,
                                      wide);
}

static struct twin twin_of(const struct widening *widening, const struct value *narrow)
{
    return narrow->id < widening->twins.count ? widening->twins.items[narrow->id] : (struct twin){0};
}

static restride_status set_twin(struct widening *widening, const struct value *narrow, struct twin twin)
{
    while (widening->twins.count <= narrow->id)
        TRY_PUSH(widening->twins, &widening->rewriter->scratch, (struct twin){0});
    widening->twins.items[narrow->id] = twin;
    return RESTRIDE_OK;
}

static restride_status add_cast(struct graph *graph, const struct node *like, struct node *before, struct value *input,
                                restride_type to, struct value **output)
{
    TRY(graph_add_op(
        graph,
        &(struct node_spec){
            .op = OP_CAST, SPEC_INPUTS(input), SPEC_ATTRS(INT_ATTR("to", to)), .like = like, .before = before},
        output));
    (*output)->name = input->name;
    return RESTRIDE_OK;
}

static restride_status widen_input(struct widening *widening, struct node *node, size_t index, bool rounds)
{
    struct graph *graph = widening->rewriter->graph;
    struct value *narrow = node->inputs[index];
    struct twin twin = twin_of(widening, narrow);
    if (!twin.wide) {
        TRY(narrow->constant ? widened_constant(widening->rewriter, narrow, narrow->name, &twin.wide)
                             : add_cast(graph, node, node, narrow, RESTRIDE_FLOAT32, &twin.wide));
        TRY(set_twin(widening, narrow, twin));
    }
    if (!rounds || !twin.is_source)
        return node_set_input(graph, node, index, twin.wide);
    if (!twin.rounded) {
        TRY(add_cast(graph, node, node, narrow, RESTRIDE_FLOAT32, &twin.rounded));
        TRY(set_twin(widening, narrow, twin));
    }
    return node_set_input(graph, node, index, twin.rounded);
}

/* Gives the consumers of an output, which has just become float32, the type that they had. */
static restride_status narrow_output(struct widening *widening, struct value *wide, restride_type type)
{
    struct graph *graph = widening->rewriter->graph;
    struct value *narrow;
    TRY(add_cast(graph, wide->producer, wide->producer->next, wide, type, &narrow));
    graph_replace_uses(graph, wide, narrow);
    TRY(node_set_input(graph, narrow->producer, 0, wide));
    return set_twin(widening, narrow, (struct twin){wide, true});
}

/* For an operator that insists on its half floats. */
static restride_status restore_inputs(struct widening *widening, struct node *node, struct value *const *inputs)
{
    for (size_t i = 0; i < node->input_count; i++) {
        struct value *wide = node->inputs[i];
        if (wide == inputs[i])
            continue;
        TRY(node_set_input(widening->rewriter->graph, node, i, inputs[i]));
        if (!value_is_used(wide))
            TRY(set_twin(widening, inputs[i], (struct twin){0}));
        TRY(release_value(widening->rewriter, wide, NULL));
    }
    return RESTRIDE_OK;
}

static restride_status widen_node(struct widening *widening, struct node *node)
{
    struct rewriter *rewriter = widening->rewriter;
    struct value **inputs = arena_copy(&rewriter->scratch, node->inputs, node->input_count, sizeof *inputs);
    restride_type *output_types;
    TRY_ALLOC(inputs);
    TRY_NEW(output_types, &rewriter->scratch, node->output_count);
    bool leaves_halves = false;
    for (size_t i = 0; i < node->output_count; i++) {
        output_types[i] = node->outputs[i] ? node->outputs[i]->tensor.type : RESTRIDE_UNDEFINED;
        leaves_halves |= value_is_used(node->outputs[i]) && !is_half_float(node->outputs[i]);
    }
    const bool rounds = leaves_halves && !op_has(node->op, TRAIT_READS_SHAPES_ONLY);
    for (size_t i = 0; i < node->input_count; i++)
        if (is_half_float(inputs[i]))
            TRY(widen_input(widening, node, i, rounds));
    const restride_status status = node_infer(rewriter->graph, node);
    if (status == RESTRIDE_INVALID_MODEL || status == RESTRIDE_UNSUPPORTED)
        return restore_inputs(widening, node, inputs);
    TRY(status);
    for (size_t i = 0; i < node->output_count; i++)
        if (value_is_used(node->outputs[i]) && node->outputs[i]->tensor.type != output_types[i])
            TRY(narrow_output(widening, node->outputs[i], output_types[i]));
    for (size_t i = 0; i < node->input_count; i++)
        TRY(release_value(rewriter, inputs[i], NULL));
    return RESTRIDE_OK;
}

static bool only_moves_data(enum op op)
{
    static const enum op movers[] = {OP_TRANSPOSE,       OP_SLICE,     OP_SPLIT, OP_CONCAT,
                                     OP_EXPAND,          OP_TILE,      OP_PAD,   OP_GATHER,
                                     OP_GATHER_ELEMENTS, OP_GATHER_ND, OP_WHERE, OP_APPEND_TO_CACHE};
    for (size_t i = 0; i < COUNT_OF(movers); i++)
        if (movers[i] == op)
            return true;
    return op_has(op, TRAIT_RESHAPES) || op_has(op, TRAIT_READS_SHAPES_ONLY);
}

static bool has_container_operand(const struct node *node)
{
    for (size_t i = 0; i < node->input_count + node->output_count; i++) {
        const struct value *value = i < node->input_count ? node->inputs[i] : node->outputs[i - node->input_count];
        if (value && value->tensor.container != RESTRIDE_TENSOR)
            return true;
    }
    return false;
}

/* Data moves in the type that it is in, so a table of embeddings or a cache of keys stays narrow. */
static bool gains_by_widening(const struct widening *widening, const struct node *node)
{
    size_t halves = 0, constants = 0, already_wide = 0;
    for (size_t i = 0; i < node->input_count; i++) {
        if (!is_half_float(node->inputs[i]))
            continue;
        halves++;
        constants += is_constant(node->inputs[i]);
        already_wide += twin_of(widening, node->inputs[i]).is_source;
    }
    if (!halves || node->op == OP_CUSTOM || node->op == OP_BIT_CAST || op_has(node->op, TRAIT_INTERPRETED) ||
        has_container_operand(node))
        return false;
    /* These read half floats as they are. */
    if (node->op == OP_UNIQUE || node->op == OP_CAST)
        return false;
    return !only_moves_data(node->op) || (already_wide && already_wide + constants == halves);
}

/* Compressed weights are spelled in half floats and then cast up. That is not meant as a rounding, and the engines for
 * which they are written do none. */
static struct value *decompressed_weights(const struct widening *widening, const struct node *cast)
{
    if (cast->op != OP_CAST || !is_float32(cast->outputs[0]))
        return NULL;
    const struct twin twin = twin_of(widening, cast->inputs[0]);
    struct dequantized match;
    return twin.is_source && match_dequantized(twin.wide, &match) && folds_to_constant(twin.wide) ? twin.wide : NULL;
}

restride_status widen_half_floats(struct rewriter *rewriter)
{
    struct widening widening = {rewriter};
    const size_t first_new_id = rewriter->graph->node_id_limit;
    FOR_EACH_NODE (node, rewriter->graph) {
        struct value *weights = node->id < first_new_id ? decompressed_weights(&widening, node) : NULL;
        if (weights)
            TRY(replace_value(rewriter, node->outputs[0], weights));
        else if (node->id < first_new_id && gains_by_widening(&widening, node))
            TRY(widen_node(&widening, node));
    }
    return RESTRIDE_OK;
}
