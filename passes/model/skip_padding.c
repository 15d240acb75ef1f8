/* Finds the dense layers whose rows matter only at the positions of a batch that are not padding, and puts a Where
 * after each that makes zeros of the other rows. A plugin then need not compute those.
 *
 * Nothing is assumed about what an input means. While the model runs, a position is needed if some Attention's mask
 * shows it to a query, a weighted sum gives it a weight, or a Slice takes it. */
#include "ir/build/attention.h"
#include "passes/model/passes.h"
#include "passes/model/rows.h"

/* A mask this far below the greatest of its row hides a key from any sane scores. A user's word counts for more. */
#define SURELY_HIDDEN (-1e9)
#define HIDDEN (-5000)

/* Of a value: an axis along which only the needed positions matter, or one of these. Axis 0 is the batch. */
enum { UNUSED = 0, WHOLE = -1 };

struct reason {
    enum { SEEN_BY_MASK, WEIGHTED, FIRST, LAST } kind;
    struct value *value; /* the mask, or the weights */
};

struct analysis {
    struct rewriter *rewriter;
    bool is_allowed; /* the padded positions of the outputs need not be computed */
    int64_t batch, length;
    int *demands;       /* by value id */
    bool *is_from_data; /* by value id: the elements of an input bear on it */
    LIST(struct reason) reasons;
};

static bool has_positions(const struct analysis *analysis, const struct value *value, int axis)
{
    const restride_shape *shape = shape_of(value);
    return axis > 0 && axis < shape->rank && shape->dims[0] == analysis->batch && shape->dims[axis] == analysis->length;
}

static void demand(struct analysis *analysis, const struct value *value, int axis)
{
    int *known = &analysis->demands[value->id];
    *known = has_positions(analysis, value, axis) && (*known == UNUSED || *known == axis) ? axis : WHOLE;
}

static restride_status add_reason(struct analysis *analysis, struct reason reason)
{
    for (size_t i = 0; i < analysis->reasons.count; i++)
        if (analysis->reasons.items[i].kind == reason.kind && analysis->reasons.items[i].value == reason.value)
            return RESTRIDE_OK;
    TRY_PUSH(analysis->reasons, &analysis->rewriter->scratch, reason);
    return RESTRIDE_OK;
}

static bool may_hide_padding(const struct analysis *analysis, const struct node *node)
{
    const struct value *mask = node->op == OP_ATTENTION ? node_input(node, MASK_INPUT) : NULL;
    if (!mask || !is_float32(mask) || !analysis->is_from_data[mask->id] || shape_of(mask)->rank != CACHE_RANK ||
        shape_of(node->inputs[KEY_INPUT])->rank != CACHE_RANK)
        return false;
    /* The greatest of a row may lie outside its window. */
    const struct attention attention = attention_of(node);
    return analysis->is_allowed || (!attention.key_counts && attention.window.left < 0 && attention.window.right < 0);
}

/* Integers or bools of an input, as floats. */
static bool is_mask(const struct value *value)
{
    const int most_steps = 8;
    for (int step = 0; step < most_steps && value->producer; step++) {
        const enum op op = value->producer->op;
        if (op != OP_CAST && op != OP_EXPAND && !op_has(op, TRAIT_RESHAPES))
            return false;
        value = value->producer->inputs[0];
    }
    return value->is_input && !is_float32(value);
}

/* Skipped rows are zeros, of which no node may make a NaN: a weight of 0 would not hide it. */
static bool keeps_zeros_finite(const struct node *node)
{
    switch (node->op) {
    case OP_LAYER_NORM:
    case OP_RMS_NORM:
        return attr_float(node->attrs, "epsilon") > 0;
    case OP_DIV:
        return is_constant(node->inputs[1]);
    default:
        return !op_has(node->op, TRAIT_ELEMENTWISE) || node->op == OP_ADD || node->op == OP_SUB || node->op == OP_MUL ||
               op_def(node->op)->activation != ACTIVATION_NONE;
    }
}

static int demand_on_results(const struct analysis *analysis, const struct node *node)
{
    int axis = UNUSED;
    for (size_t i = 0; i < (node->op == OP_SPLIT ? node->output_count : 1); i++) {
        const int own = node->outputs[i] ? analysis->demands[node->outputs[i]->id] : UNUSED;
        axis = axis == UNUSED || own == axis ? own : own == UNUSED ? axis : WHOLE;
    }
    return axis;
}

/* For a node whose whole result matters: the input of which only some positions do, and why. */
static const struct value *match_selection(const struct analysis *analysis, const struct node *node,
                                           struct reason *reason)
{
    struct int_list axes;
    double start, end;
    if (node->op == OP_SLICE && match_scalar(node_input(node, 1), &start) && match_scalar(node_input(node, 2), &end) &&
        match_axes(node_input(node, 3), shape_of(node->inputs[0])->rank, &axes) && axes.count == 1 &&
        axes.items[0] == 1 && (!node_input(node, 4) || is_scalar_equal_to(node->inputs[4], 1)) &&
        (start == -1 || (start == 0 && end == 1))) {
        *reason = (struct reason){start == 0 ? FIRST : LAST};
        return has_positions(analysis, node->inputs[0], 1) ? node->inputs[0] : NULL;
    }
    for (size_t side = 0; node->op == OP_MUL && side < 2; side++) {
        *reason = (struct reason){WEIGHTED, node->inputs[side]};
        const struct value *weighed = node->inputs[1 - side];
        if (is_float32(weighed) && is_mask(reason->value) && shape_of(reason->value)->rank == 3 &&
            shape_of(weighed)->rank == 3 && has_positions(analysis, weighed, 1))
            return weighed;
    }
    return NULL;
}

static int axis_needed_of_input(const struct analysis *analysis, const struct node *node, int axis, size_t input)
{
    if (axis <= 0)
        return WHOLE;
    if (node->op == OP_SPLIT)
        return input == 0 && attr_axis(node->attrs, "axis", shape_of(node->inputs[0])->rank) > axis ? axis : WHOLE;
    /* Its range then comes from other padded rows, which changes the others by their rounding. */
    if (node->op == OP_DYNAMIC_QUANTIZE)
        return analysis->is_allowed ? axis : WHOLE;
    if (!works_by_rows(node, axis) || !keeps_zeros_finite(node) || (node->op == OP_ATTENTION && input != QUERY_INPUT) ||
        (node->op != OP_RESHAPE && shape_of(node->inputs[input])->rank < shape_of(node->outputs[0])->rank) ||
        (node->op == OP_TRANSPOSE && row_axis_of_input(node, 0, 0) != 0))
        return WHOLE;
    return row_axis_of_input(node, axis, input);
}

static restride_status pass_demands_on(struct analysis *analysis, const struct node *node)
{
    const int axis = demand_on_results(analysis, node);
    struct reason reason;
    const struct value *selected = axis > 0 ? NULL : match_selection(analysis, node, &reason);
    const bool hides =
        may_hide_padding(analysis, node) && has_positions(analysis, node->inputs[KEY_INPUT], CACHE_LENGTH_AXIS);
    if (selected || hides)
        TRY(add_reason(analysis, hides ? (struct reason){SEEN_BY_MASK, node->inputs[MASK_INPUT]} : reason));
    for (size_t i = 0; i < node->input_count && !op_has(node->op, TRAIT_READS_SHAPES_ONLY); i++) {
        if (hides && (i == KEY_INPUT || i == VALUE_INPUT))
            demand(analysis, node->inputs[i], CACHE_LENGTH_AXIS);
        else if (node->inputs[i])
            demand(analysis, node->inputs[i],
                   node->inputs[i] == selected ? 1 : axis_needed_of_input(analysis, node, axis, i));
    }
    return RESTRIDE_OK;
}

static bool can_skip_rows(const struct analysis *analysis, const struct node *node)
{
    return is_dense_layer(node) && is_float32(node->outputs[0]) && shape_of(node->outputs[0])->rank == 3 &&
           analysis->demands[node->outputs[0]->id] == 1;
}

/* Leaves no demands if no Attention can hide padding. */
static restride_status analyze(struct analysis *analysis)
{
    const struct graph *graph = analysis->rewriter->graph;
    const restride_shape *keys = NULL;
    TRY_NEW(analysis->is_from_data, &analysis->rewriter->scratch, graph->values.count);
    for (size_t i = 0; i < graph->inputs.count; i++)
        analysis->is_from_data[graph->inputs.items[i]->id] = true;
    FOR_EACH_NODE (node, graph) {
        bool is_from_data = false;
        for (size_t i = 0; i < node->input_count && !op_has(node->op, TRAIT_READS_SHAPES_ONLY); i++)
            is_from_data |= node->inputs[i] && analysis->is_from_data[node->inputs[i]->id];
        for (size_t i = 0; i < node->output_count; i++)
            if (node->outputs[i])
                analysis->is_from_data[node->outputs[i]->id] = is_from_data;
        keys = may_hide_padding(analysis, node) ? shape_of(node->inputs[KEY_INPUT]) : keys;
    }
    if (!keys || keys->dims[CACHE_LENGTH_AXIS] == 1 || !dim_follows_from_inputs(graph->dims, keys->dims[0]) ||
        !dim_follows_from_inputs(graph->dims, keys->dims[CACHE_LENGTH_AXIS]))
        return RESTRIDE_OK;
    analysis->batch = keys->dims[0];
    analysis->length = keys->dims[CACHE_LENGTH_AXIS];
    TRY_NEW(analysis->demands, &analysis->rewriter->scratch, graph->values.count);
    for (size_t i = 0; i < graph->outputs.count; i++) {
        const struct value *output = graph->outputs.items[i].value;
        demand(analysis, output, analysis->is_allowed && is_float32(output) && shape_of(output)->rank == 3 ? 1 : WHOLE);
    }
    for (const struct node *node = graph->last; node; node = node->previous)
        TRY(pass_demands_on(analysis, node));
    return RESTRIDE_OK;
}

/* Gives the first node after those that the reasons need, or NULL. */
static restride_status move_reasons_first(const struct analysis *analysis, struct node **rest)
{
    struct graph *graph = analysis->rewriter->graph;
    bool *is_needed;
    TRY_NEW(is_needed, &analysis->rewriter->scratch, graph->node_id_limit);
    for (size_t i = 0; i < analysis->reasons.count; i++) {
        const struct value *value = analysis->reasons.items[i].value;
        if (value && value->producer)
            is_needed[value->producer->id] = true;
    }
    graph_mark_ancestors(graph, is_needed, NULL);
    *rest = NULL;
    for (struct node *node = graph->first, *next; node; node = next) {
        next = node->next;
        if (is_needed[node->id] && *rest)
            graph_move_node(graph, node, *rest);
        else if (!is_needed[node->id] && !*rest)
            *rest = node;
    }
    return RESTRIDE_OK;
}

/* As [batch or 1, length or 1, 1]. A NaN counts as needed. */
static struct value *build_reason(struct builder *builder, const struct analysis *analysis, struct reason reason)
{
    struct value *x = reason.value;
    if (reason.kind == FIRST || reason.kind == LAST) {
        const int64_t position = reason.kind == FIRST ? 0 : dim_sub(builder->graph->dims, analysis->length, 1);
        struct value *positions = build_iota(builder, build_known_dims(builder, &analysis->length, 1));
        return build_trailing_axes(builder,
                                   BUILD(builder, OP_EQUAL, positions, build_known_dims(builder, &position, 1)), 1);
    }
    if (reason.kind == WEIGHTED) {
        x = build_reduction(builder, OP_REDUCE_MAX, BUILD(builder, OP_ABS, x), build_int(builder, -1));
        return BUILD(builder, OP_NOT, BUILD(builder, OP_EQUAL, x, build_scalar_like(builder, x, 0)));
    }
    if (!analysis->is_allowed)
        x = BUILD(builder, OP_SUB, x, build_reduction(builder, OP_REDUCE_MAX, x, build_int(builder, -1)));
    x = build_reduction(builder, OP_REDUCE_MAX, x, build_ints(builder, (int64_t[]){1, 2}, 2));
    x = BUILD(builder, OP_LESS, x, build_scalar_like(builder, x, analysis->is_allowed ? HIDDEN : SURELY_HIDDEN));
    x = BUILD(builder, OP_SQUEEZE, BUILD(builder, OP_NOT, x), build_int(builder, 1));
    return build_transpose(builder, x, (int64_t[]){0, 2, 1}, 3);
}

static restride_status zero_other_rows(struct graph *graph, struct value *value, struct value *is_needed,
                                       struct value *zero)
{
    struct value *kept;
    const struct node_spec spec = {
        .op = OP_WHERE, SPEC_INPUTS(is_needed, value, zero), .like = value->producer, .before = value->producer->next};
    TRY(graph_add_op(graph, &spec, &kept));
    kept->name = value->name;
    graph_replace_uses(graph, value, kept);
    return node_set_input(graph, kept->producer, 1, value);
}

static restride_status skip_rows(const struct analysis *analysis)
{
    struct graph *graph = analysis->rewriter->graph;
    const size_t first_new_id = graph->node_id_limit;
    struct builder builder = {graph};
    TRY(move_reasons_first(analysis, &builder.place));
    struct value *is_needed = NULL, *zero = build_scalar(&builder, RESTRIDE_FLOAT32, 0);
    for (size_t i = 0; i < analysis->reasons.count; i++) {
        struct value *reason = build_reason(&builder, analysis, analysis->reasons.items[i]);
        is_needed = i ? BUILD(&builder, OP_OR, is_needed, reason) : reason;
    }
    is_needed = BUILD(&builder, OP_EXPAND, is_needed,
                      build_known_dims(&builder, (int64_t[]){analysis->batch, analysis->length, 1}, 3));
    TRY(builder.status);
    FOR_EACH_NODE (node, graph)
        for (size_t i = 0; node->id < first_new_id && i < node->output_count; i++) {
            struct value *value = node->outputs[i];
            if (can_skip_rows(analysis, node) || (value && value->output_count && analysis->demands[value->id] == 1))
                TRY(zero_other_rows(graph, value, is_needed, zero));
        }
    return RESTRIDE_OK;
}

static bool has_rows_to_skip(const struct analysis *analysis)
{
    bool has_mask = false;
    for (size_t i = 0; i < analysis->reasons.count; i++)
        has_mask |= analysis->reasons.items[i].kind == SEEN_BY_MASK;
    for (const struct node *node = analysis->rewriter->graph->first; has_mask && node; node = node->next)
        if (can_skip_rows(analysis, node))
            return true;
    return false;
}

restride_status skip_padding(struct rewriter *rewriter)
{
    struct analysis analysis = {rewriter, rewriter->graph->shortcuts.skip_padding};
    TRY(analyze(&analysis));
    if (has_rows_to_skip(&analysis))
        return skip_rows(&analysis);
    struct analysis if_allowed = {rewriter, true};
    if (!analysis.is_allowed)
        TRY(analyze(&if_allowed));
    if (has_rows_to_skip(&if_allowed))
        FOR_EACH_NODE (node, rewriter->graph)
            node->could_skip_padding = can_skip_rows(&if_allowed, node);
    return RESTRIDE_OK;
}
