/* Layers that cut a tensor. */
#include "frontend/openvino/importer.h"
#include "ir/ops/rules.h"

static restride_status import_slice(struct ov_node *node)
{
    enum { DATA, START, STOP, STEP, AXES };
    struct builder *builder = node->builder;
    struct value **in = node->inputs;
    for (size_t i = START; i < node->input_count; i++)
        in[i] = build_int_vector(builder, in[i]);
    return ov_result(node, BUILD(builder, OP_SLICE, in[DATA], in[START], in[STOP], in[AXES], in[STEP]));
}

/* A StridedSlice is a NumPy subscript: a Slice, then a Squeeze for its plain indices, then an Unsqueeze. */
struct subscript {
    struct short_list begin_mask, end_mask, new_axis_mask, shrink_mask, ellipsis_mask;
    struct value *begins, *ends, *strides;
    struct value *starts[RESTRIDE_MAX_RANK], *stops[RESTRIDE_MAX_RANK], *steps[RESTRIDE_MAX_RANK];
    struct short_list cut_axes, dropped_axes, new_axes;
};

static void add_cut(struct builder *builder, struct subscript *subscript, int64_t item, int axis)
{
    const size_t cut = subscript->cut_axes.count++;
    struct value *position = build_int(builder, item);
    struct value *one = build_int(builder, 1);
    struct value *start = BUILD(builder, OP_GATHER, subscript->begins, position);
    struct value *stop = BUILD(builder, OP_GATHER, subscript->ends, position);
    struct value *step = subscript->strides ? BUILD(builder, OP_GATHER, subscript->strides, position) : one;
    struct value *after = build_int(builder, FAR_AFTER);
    struct value *ascends = BUILD(builder, OP_GREATER_OR_EQUAL, step, one);
    if (subscript->begin_mask.items[item])
        start = BUILD(builder, OP_WHERE, ascends, build_int(builder, 0), after);
    if (subscript->end_mask.items[item])
        stop = BUILD(builder, OP_WHERE, ascends, after, build_int(builder, FAR_BEFORE));
    if (subscript->shrink_mask.items[item]) {
        start = subscript->begin_mask.items[item] ? build_int(builder, 0) : start;
        struct value *is_last = BUILD(builder, OP_EQUAL, start, build_int(builder, -1));
        stop = BUILD(builder, OP_WHERE, is_last, after, BUILD(builder, OP_ADD, start, one));
        step = one;
        subscript->dropped_axes.items[subscript->dropped_axes.count++] = axis;
    }
    subscript->cut_axes.items[cut] = axis;
    subscript->starts[cut] = start;
    subscript->stops[cut] = stop;
    subscript->steps[cut] = step;
}

static restride_status read_items(struct builder *builder, struct subscript *subscript, int64_t count, int rank)
{
    int skipped = rank;
    int ellipses = 0;
    for (int64_t i = 0; i < count; i++) {
        ellipses += subscript->ellipsis_mask.items[i] != 0;
        skipped -= !subscript->ellipsis_mask.items[i] && !subscript->new_axis_mask.items[i];
    }
    if (skipped < 0 || ellipses > 1)
        return INVALID_MODEL("it cuts more than the input's %d axes, or has two ellipses", rank);
    int axis = 0;
    for (int64_t i = 0; i < count; i++) {
        struct short_list *added = &subscript->new_axes;
        if (subscript->ellipsis_mask.items[i]) {
            axis += skipped;
        } else if (subscript->new_axis_mask.items[i]) {
            added->items[added->count] = axis - (int64_t)subscript->dropped_axes.count + (int64_t)added->count;
            added->count++;
        } else {
            add_cut(builder, subscript, i, axis++);
        }
    }
    return builder->status;
}

static struct value *along_listed(struct builder *builder, enum op op, struct value *x, const struct short_list *axes)
{
    return axes->count ? BUILD(builder, op, x, build_ints(builder, axes->items, axes->count)) : x;
}

static restride_status import_strided_slice(struct ov_node *node)
{
    struct builder *builder = node->builder;
    struct subscript subscript = {ov_list(node, "begin_mask"), ov_list(node, "end_mask"),
                                  ov_list(node, "new_axis_mask"), ov_list(node, "shrink_axis_mask"),
                                  ov_list(node, "ellipsis_mask")};
    subscript.begins = build_int_vector(builder, node->inputs[1]);
    subscript.ends = build_int_vector(builder, node->inputs[2]);
    subscript.strides = node->inputs[3] ? build_int_vector(builder, node->inputs[3]) : NULL;
    int rank;
    TRY(ov_rank(node, 0, &rank));
    const int64_t count = vector_length(subscript.begins);
    if (count < 0 || count > MAX_SYMBOLIC_ELEMENTS)
        return UNSUPPORTED("the number of bounds must be known, and at most %d", MAX_SYMBOLIC_ELEMENTS);
    TRY(read_items(builder, &subscript, count, rank));

    struct value *x = node->inputs[0];
    const size_t cuts = subscript.cut_axes.count;
    if (cuts) {
        struct value *starts = build_concat(builder, 0, subscript.starts, cuts);
        struct value *stops = build_concat(builder, 0, subscript.stops, cuts);
        struct value *axes = build_ints(builder, subscript.cut_axes.items, cuts);
        x = BUILD(builder, OP_SLICE, x, starts, stops, axes, build_concat(builder, 0, subscript.steps, cuts));
    }
    x = along_listed(builder, OP_SQUEEZE, x, &subscript.dropped_axes);
    return ov_result(node, along_listed(builder, OP_UNSQUEEZE, x, &subscript.new_axes));
}

static restride_status split_into(struct ov_node *node, int axis, struct value *lengths)
{
    const struct node_spec spec = {.op = OP_SPLIT,
                                   SPEC_INPUTS(node->inputs[0], lengths),
                                   SPEC_ATTRS(INT_ATTR("axis", axis)),
                                   .output_count = node->layer->output_count};
    return ov_results(node, build_node(node->builder, &spec));
}

static restride_status import_split(struct ov_node *node)
{
    const int64_t count = (int64_t)node->layer->output_count;
    const int64_t stated = ov_int(node, "num_splits", count);
    const restride_shape *shape = &node->inputs[0]->tensor.shape;
    int axis;
    TRY(ov_known_axis(node, 1, shape->rank, &axis));
    const int64_t size = shape->rank < 0 ? -1 : shape->dims[axis];
    if (stated != count)
        return INVALID_MODEL("num_splits is %" PRId64 ", but there are %" PRId64 " output ports", stated, count);
    if (size >= 0 && count && size % count)
        return INVALID_MODEL("axis %d has %" PRId64 ", which %" PRId64 " equal parts do not divide", axis, size, count);
    return split_into(node, axis, NULL);
}

static bool may_ask_for_the_rest(const struct ov_node *node, const struct tensor *lengths)
{
    if (!shape_is_static(&lengths->shape))
        return true;
    for (int64_t i = 0; i < tensor_count(lengths); i++)
        if (!dim_is_non_negative(node->importer->graph->dims, dim_at(lengths, i)))
            return true;
    return false;
}

static restride_status import_variadic_split(struct ov_node *node)
{
    struct builder *builder = node->builder;
    struct value *lengths = node->inputs[2];
    int axis;
    TRY(ov_known_axis(node, 1, node->inputs[0]->tensor.shape.rank, &axis));
    if (lengths->constant)
        TRY(value_load(lengths));
    const bool has_rest = may_ask_for_the_rest(node, &lengths->tensor);
    lengths = build_int_vector(builder, lengths);
    if (has_rest) {
        struct value *open = build_int(builder, -1);
        struct value *others = BUILD(builder, OP_SUB, BUILD(builder, OP_REDUCE_SUM, lengths), open);
        struct value *rest = BUILD(builder, OP_SUB, build_size(builder, node->inputs[0], axis), others);
        lengths = BUILD(builder, OP_WHERE, BUILD(builder, OP_EQUAL, lengths, open), rest, lengths);
    }
    return split_into(node, axis, lengths);
}

static restride_status import_reverse(struct ov_node *node)
{
    const bool has_mask = OV_CHOICE(node, "mode", "index", "mask");
    struct value *x = node->inputs[0];
    const struct tensor *mask = &node->inputs[1]->tensor;
    struct short_list axes = {0};
    int rank;
    TRY(ov_rank(node, 0, &rank));
    if (!has_mask)
        TRY(ov_known_axes(node, 1, rank, &axes));
    else if (!mask->data || tensor_count(mask) != rank)
        return UNSUPPORTED("the mask must be constant, with an item for each axis");
    unsigned reversed = 0;
    for (size_t i = 0; i < axes.count; i++)
        reversed |= 1U << axes.items[i];
    for (int axis = 0; axis < rank; axis++)
        if (has_mask ? integer_at(mask, axis) != 0 : reversed >> axis & 1)
            x = build_slice(node->builder, x, axis, FAR_AFTER, FAR_BEFORE, -1);
    return ov_result(node, x);
}

static restride_status import_roll(struct ov_node *node)
{
    struct builder *builder = node->builder;
    struct value *x = node->inputs[0];
    struct value *shifts = build_int_vector(builder, node->inputs[1]);
    struct short_list axes;
    int rank;
    TRY(ov_rank(node, 0, &rank));
    TRY(ov_known_axes(node, 2, rank, &axes));
    shifts = BUILD(builder, OP_EXPAND, shifts, build_int(builder, (int64_t)axes.count));
    for (size_t i = 0; i < axes.count; i++) {
        struct value *axis = build_int(builder, axes.items[i]);
        struct value *size = build_size(builder, node->inputs[0], (int)axes.items[i]);
        struct value *shift = BUILD(builder, OP_GATHER, shifts, build_int(builder, (int64_t)i));
        struct value *period = BUILD(builder, OP_MAX, size, build_int(builder, 1));
        struct value *seam = BUILD(builder, OP_SUB, size, BUILD(builder, OP_MOD, shift, period));
        struct value *tail = BUILD(builder, OP_SLICE, x, seam, size, axis);
        x = BUILD_JOINED(builder, axes.items[i], tail, BUILD(builder, OP_SLICE, x, build_int(builder, 0), seam, axis));
    }
    return ov_result(node, x);
}

const struct ov_op ov_slice_ops[] = {
    {"Reverse", import_reverse, 2, 2},
    {"Roll", import_roll, 3, 3},
    {"Slice", import_slice, 4, 5},
    {"Split", import_split, 2, 2},
    {"StridedSlice", import_strided_slice, 3, 4},
    {"VariadicSplit", import_variadic_split, 3, 3},
    {NULL},
};
