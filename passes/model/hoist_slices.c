/* A Slice of some rows, such as a class token or the last position, moves before the nodes that work row by row. */
#include "ir/build/attention.h"
#include "passes/model/passes.h"
#include "passes/model/rows.h"

#include <string.h>

struct cut {
    int axis;
    int64_t start, end;
};

static bool match_cut(const struct use *use, struct cut *cut)
{
    const struct node *node = use->node;
    struct int_list starts, ends, axes;
    if (node->op != OP_SLICE || use->index != 0 || !match_ints(node_input(node, 1), &starts) ||
        !match_ints(node_input(node, 2), &ends) ||
        !match_axes(node_input(node, 3), shape_of(node->inputs[0])->rank, &axes) || axes.count != 1 ||
        (node_input(node, 4) && !is_scalar_equal_to(node->inputs[4], 1)))
        return false;
    *cut = (struct cut){(int)axes.items[0], starts.items[0], ends.items[0]};
    return true;
}

static bool is_only_cut(const struct value *value, struct cut *cut)
{
    if (!value || !value->uses || value->output_count || !match_cut(value->uses, cut))
        return false;
    struct cut other;
    FOR_EACH_USE (use, value)
        if (!match_cut(use, &other) || other.axis != cut->axis || other.start != cut->start || other.end != cut->end)
            return false;
    return true;
}

/* Elsewhere there is little to save, and a Slice would come between nodes that fuse. */
static bool leads_to_product(const struct node *node, int axis, int *visits_left)
{
    if (!node || --*visits_left < 0 || !works_by_rows(node, axis))
        return false;
    if (is_dense_layer(node) || node->op == OP_ATTENTION)
        return true;
    for (size_t i = 0; i < node->input_count; i++) {
        const int own = node->inputs[i] ? row_axis_of_input(node, axis, i) : EVERY_ROW;
        if (own != EVERY_ROW && leads_to_product(node->inputs[i]->producer, own, visits_left))
            return true;
    }
    return false;
}

static bool has_window(const struct node *node)
{
    return node->op == OP_ATTENTION &&
           (attr_int(node->attrs, "left_window_size") >= 0 || attr_int(node->attrs, "right_window_size") >= 0);
}

/* An input's dim may turn out to be a 1 that is broadcast, which is its own first and last row. */
static bool can_hoist(const struct graph *graph, const struct node *node, struct cut cut)
{
    const int64_t size = shape_of(node->outputs[0])->dims[cut.axis];
    const bool is_edge = (cut.start == 0 && cut.end == 1) || (cut.start == -1 && cut.end >= INT32_MAX);
    int visits = 32;
    if (size == 1 || !leads_to_product(node, cut.axis, &visits) ||
        (has_window(node) && !dim_follows_from_inputs(graph->dims, size)))
        return false;
    for (size_t i = 0; !is_edge && i < node->input_count; i++) {
        const int own = node->inputs[i] ? row_axis_of_input(node, cut.axis, i) : EVERY_ROW;
        if (own != EVERY_ROW && shape_of(node->inputs[i])->dims[own] != size)
            return false;
    }
    return true;
}

static struct value *moved_offsets(struct builder *builder, const struct node *node, struct cut cut)
{
    struct dim_table *table = builder->graph->dims;
    const int64_t size = shape_of(node->outputs[0])->dims[cut.axis],
                  start = clamp_i64(cut.start, -INT32_MAX, INT32_MAX);
    const int64_t first = start < 0 ? dim_max(table, dim_add(table, size, start), 0) : start;
    struct value *moved = build_known_dims(builder, &first, 1), *offsets = node_input(node, QUERY_OFFSETS_INPUT);
    return offsets ? BUILD(builder, OP_ADD, offsets, moved) : moved;
}

static restride_status hoist(struct rewriter *rewriter, struct node *node, struct cut cut)
{
    struct builder builder = {rewriter->graph, .place = node};
    struct value **inputs;
    TRY_NEW(inputs, &rewriter->scratch, node->input_count + SINKS_INPUT);
    struct node_spec spec = {.op = node->op,
                             .inputs = inputs,
                             .input_count = node->input_count,
                             .attrs = node->attrs.items,
                             .attr_count = node->attrs.count};
    for (size_t i = 0; i < node->input_count; i++) {
        const int own = node->inputs[i] ? row_axis_of_input(node, cut.axis, i) : EVERY_ROW;
        inputs[i] =
            own == EVERY_ROW ? node->inputs[i] : build_slice(&builder, node->inputs[i], own, cut.start, cut.end, 1);
    }
    if (node->op == OP_RESHAPE) {
        restride_shape target = *shape_of(node->outputs[0]);
        memset(target.dims, 0, (size_t)(cut.axis + 1) * sizeof *target.dims);
        inputs[1] = build_ints(&builder, target.dims, (size_t)target.rank);
        spec.attr_count = 0;
    } else if (has_window(node)) {
        inputs[QUERY_OFFSETS_INPUT] = moved_offsets(&builder, node, cut);
        spec.input_count = spec.input_count > SINKS_INPUT ? spec.input_count : SINKS_INPUT;
    }
    struct value *rows = build_op(&builder, &spec), *whole = node->outputs[0];
    TRY(builder.status);
    rows->name = whole->uses->node->outputs[0]->name;
    while (whole->uses)
        TRY(replace_value(rewriter, whole->uses->node->outputs[0], rows));
    return RESTRIDE_OK;
}

static restride_status keep_last_logits(struct graph *graph)
{
    for (size_t i = 0; i < graph->outputs.count; i++) {
        struct value *logits = graph->outputs.items[i].value;
        if (strcmp(graph->outputs.items[i].name, "logits") != 0 || logits->tensor.container ||
            shape_of(logits)->rank != 3)
            continue;
        struct builder builder = {graph, {"logits", "Slice"}};
        struct value *last = build_slice(&builder, logits, 1, -1, FAR_AFTER, 1);
        TRY(builder.status);
        graph_set_output(graph, i, last);
        return RESTRIDE_OK;
    }
    return INVALID_ARGUMENT("last_logits needs an output \"logits\" of shape [batch, positions, words]");
}

restride_status hoist_slices(struct rewriter *rewriter)
{
    struct graph *graph = rewriter->graph;
    if (graph->shortcuts.last_logits)
        TRY(keep_last_logits(graph));
    for (struct node *node = graph->last, *previous; node; node = previous) {
        previous = node->previous;
        struct cut cut;
        if (!node->is_removed && node->output_count == 1 && is_only_cut(node->outputs[0], &cut) &&
            can_hoist(graph, node, cut))
            TRY(hoist(rewriter, node, cut));
    }
    return RESTRIDE_OK;
}
