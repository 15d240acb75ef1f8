/* The domain ai.onnx.ml. All samples walk down all trees of an ensemble at once, with a few Gathers for each level. */
#include "frontend/onnx/node.h"

#include "base/sizes.h"
#include "ir/ops/tensor.h"

#include <inttypes.h>

static restride_status import_binarizer(struct onnx_node *node)
{
    struct builder *builder = node->builder;
    struct value *x = node->inputs[0];
    const float threshold = take_float(node, "threshold", 0);
    struct value *bound = build_scalar_like(builder, x, type_is_float(x->tensor.type) ? threshold : floorf(threshold));
    return set_narrowed_result(node, BUILD(builder, OP_GREATER, x, bound));
}

/* A vector gives a matrix of one row. */
static restride_status import_feature_extractor(struct onnx_node *node)
{
    struct builder *builder = node->builder;
    struct value *x = node->inputs[0];
    TRY(require_input_rank(node, 0, 1, RESTRIDE_MAX_RANK));
    if (x->tensor.shape.rank == 1)
        x = BUILD(builder, OP_UNSQUEEZE, x, build_int(builder, 0));
    return set_result(node, BUILD_ALONG(builder, OP_GATHER, -1, x, build_int_vector(builder, node->inputs[1])));
}

/* How a feature compares with a node's split. A member of a node's set counts as equal, and all else as below. */
enum { UNORDERED, BELOW, EQUAL, ABOVE, OUTCOMES };
enum { MEMBERSHIP_MODE = 6, MOST_TABLE_ITEMS = 1 << 26 };

/* The places of a walk are the nodes and then the leaves, which lead to themselves. */
struct ensemble {
    struct onnx_node *node;
    restride_type type;
    int64_t node_count, leaf_count, place_count;
    restride_attr roots;
    struct value *features, *splits, *next; /* by place, and for `next` also by outcome */
    struct value *members;                  /* by place, and filled up with NaNs; NULL if no node has a set */
};

/* A negative count accepts any. */
static restride_status take_ints(struct onnx_node *node, const char *name, int64_t count, restride_attr *list)
{
    if (!take_attr(node, name, RESTRIDE_ATTR_INTS, list) || (count >= 0 && list->count != (size_t)count))
        return INVALID_MODEL("the attribute %s is missing, or is no list of the right length", name);
    return RESTRIDE_OK;
}

static restride_status take_vector(struct onnx_node *node, const char *name, int64_t count, struct value **value)
{
    const Onnx__Attribute *attribute = take_attribute(node, name);
    if (!attribute || !attribute->tensor)
        return INVALID_MODEL("the attribute %s must be given, as a tensor", name);
    TRY(onnx_add_constant(node->importer, attribute->tensor, name, value));
    if ((*value)->tensor.shape.rank != 1 || (count >= 0 && tensor_count(&(*value)->tensor) != count))
        return INVALID_MODEL("the attribute %s is no vector of the right length", name);
    return value_load(*value);
}

static restride_status new_table(const struct ensemble *ensemble, restride_type type, restride_shape shape,
                                 double filling, struct value **table)
{
    *table = build_constant(ensemble->node->builder, type, &shape, NULL);
    TRY(ensemble->node->builder->status);
    for (int64_t i = 0, count = shape_count(&shape); i < count; i++)
        set_real(&(*table)->tensor, i, filling);
    return RESTRIDE_OK;
}

/* Gives the places that one branch of each node leads to. */
static restride_status read_branches(const struct ensemble *ensemble, const char *ids_name, const char *leaves_name,
                                     int64_t **places)
{
    restride_attr ids;
    restride_attr are_leaves;
    TRY(take_ints(ensemble->node, ids_name, ensemble->node_count, &ids));
    TRY(take_ints(ensemble->node, leaves_name, ensemble->node_count, &are_leaves));
    TRY_NEW(*places, &ensemble->node->importer->arena, ids.count);
    for (size_t i = 0; i < ids.count; i++) {
        if (ids.ints[i] < 0 || ids.ints[i] >= (are_leaves.ints[i] ? ensemble->leaf_count : ensemble->node_count))
            return INVALID_MODEL("item %zu of %s is out of range", i, ids_name);
        (*places)[i] = ids.ints[i] + (are_leaves.ints[i] ? ensemble->node_count : 0);
    }
    return RESTRIDE_OK;
}

static restride_status link_places(struct ensemble *ensemble, const struct tensor *modes)
{
    static const unsigned true_outcomes[] = {1 << BELOW | 1 << EQUAL,
                                             1 << BELOW,
                                             1 << ABOVE | 1 << EQUAL,
                                             1 << ABOVE,
                                             1 << EQUAL,
                                             1 << BELOW | 1 << ABOVE | 1 << UNORDERED,
                                             1 << EQUAL};
    int64_t *if_true;
    int64_t *if_false;
    TRY(read_branches(ensemble, "nodes_truenodeids", "nodes_trueleafs", &if_true));
    TRY(read_branches(ensemble, "nodes_falsenodeids", "nodes_falseleafs", &if_false));
    restride_attr missing_is_true = {0};
    take_attr(ensemble->node, "nodes_missing_value_tracks_true", RESTRIDE_ATTR_INTS, &missing_is_true);
    TRY(new_table(ensemble, RESTRIDE_INT64, (restride_shape){1, {ensemble->place_count * OUTCOMES}}, 0,
                  &ensemble->next));
    int64_t *next = ensemble->next->tensor.data;
    for (int64_t i = 0; i < ensemble->node_count; i++) {
        const int64_t mode = integer_at(modes, i);
        if (mode < 0 || mode > MEMBERSHIP_MODE)
            return INVALID_MODEL("nodes_modes cannot have the item %" PRId64, mode);
        const unsigned outcomes =
            true_outcomes[mode] | (attr_item_or(&missing_is_true, (size_t)i, 0) ? 1U << UNORDERED : 0);
        for (int outcome = 0; outcome < OUTCOMES; outcome++)
            next[i * OUTCOMES + outcome] = outcomes >> outcome & 1 ? if_true[i] : if_false[i];
    }
    for (int64_t i = ensemble->node_count * OUTCOMES; i < ensemble->place_count * OUTCOMES; i++)
        next[i] = i / OUTCOMES;
    return RESTRIDE_OK;
}

/* The sets are listed in the order of their nodes, each with a NaN after it. */
static restride_status read_sets(struct ensemble *ensemble, const struct tensor *modes)
{
    struct value *listed;
    TRY(take_vector(ensemble->node, "membership_values", -1, &listed));
    const int64_t count = tensor_count(&listed->tensor);
    int64_t width = 1;
    for (int64_t i = 0, length = 0; i < count; i++) {
        length = isnan(real_at(&listed->tensor, i)) ? 0 : length + 1;
        width = max_i64(width, length);
    }
    if (width > MOST_TABLE_ITEMS / ensemble->place_count)
        return UNSUPPORTED("sets of %" PRId64 " members in so large an ensemble are not supported", width);
    TRY(new_table(ensemble, ensemble->type, (restride_shape){2, {ensemble->place_count, width}}, NAN,
                  &ensemble->members));
    for (int64_t place = 0, i = 0; place < ensemble->node_count; place++) {
        if (integer_at(modes, place) != MEMBERSHIP_MODE)
            continue;
        if (i >= count)
            return INVALID_MODEL("membership_values has too few sets");
        for (int64_t member = 0; i < count && !isnan(real_at(&listed->tensor, i)); member++)
            set_real(&ensemble->members->tensor, place * width + member, real_at(&listed->tensor, i++));
        i++;
    }
    return RESTRIDE_OK;
}

static restride_status read_nodes(struct ensemble *ensemble)
{
    struct onnx_node *node = ensemble->node;
    restride_attr features;
    struct value *modes;
    struct value *splits;
    TRY(take_ints(node, "nodes_featureids", -1, &features));
    ensemble->node_count = (int64_t)features.count;
    ensemble->place_count = ensemble->node_count + ensemble->leaf_count;
    TRY(take_vector(node, "nodes_modes", ensemble->node_count, &modes));
    TRY(take_vector(node, "nodes_splits", ensemble->node_count, &splits));
    TRY(link_places(ensemble, &modes->tensor));
    const restride_shape by_place = {1, {ensemble->place_count}};
    TRY(new_table(ensemble, RESTRIDE_INT64, by_place, 0, &ensemble->features));
    TRY(new_table(ensemble, ensemble->type, by_place, 0, &ensemble->splits));
    bool has_sets = false;
    for (int64_t i = 0; i < ensemble->node_count; i++) {
        set_integer(&ensemble->features->tensor, i, features.ints[i]);
        set_real(&ensemble->splits->tensor, i, real_at(&splits->tensor, i));
        if (integer_at(&modes->tensor, i) == MEMBERSHIP_MODE) {
            set_real(&ensemble->splits->tensor, i, NAN);
            has_sets = true;
        }
    }
    if (has_sets)
        return read_sets(ensemble, &modes->tensor);
    take_attribute(node, "membership_values");
    return RESTRIDE_OK;
}

/* The longest way from a root to a leaf, going through the nodes in topological order. */
static restride_status measure_depth(const struct ensemble *ensemble, int64_t *depth)
{
    const int64_t *next = ensemble->next->tensor.data;
    int64_t *waiting;
    TRY_NEW(waiting, &ensemble->node->importer->arena, 3 * (size_t)ensemble->place_count);
    int64_t *levels = waiting + ensemble->place_count;
    int64_t *queue = levels + ensemble->place_count;
    int64_t queued = 0;
    for (int64_t i = 0; i < ensemble->node_count * OUTCOMES; i++)
        waiting[next[i]]++;
    for (int64_t place = 0; place < ensemble->node_count; place++)
        if (!waiting[place])
            queue[queued++] = place;
    *depth = 0;
    for (int64_t i = 0; i < queued; i++)
        for (int outcome = 0; outcome < OUTCOMES; outcome++) {
            const int64_t child = next[queue[i] * OUTCOMES + outcome];
            levels[child] = max_i64(levels[child], levels[queue[i]] + 1);
            *depth = max_i64(*depth, levels[child]);
            if (--waiting[child] == 0 && child < ensemble->node_count)
                queue[queued++] = child;
        }
    return queued == ensemble->node_count ? RESTRIDE_OK : INVALID_MODEL("its nodes form a cycle");
}

static struct value *outcome_where(struct builder *builder, struct value *condition, int outcome,
                                   struct value *otherwise)
{
    return BUILD(builder, OP_WHERE, condition, build_scalar(builder, RESTRIDE_INT64, outcome), otherwise);
}

static struct value *descend(const struct ensemble *ensemble, struct value *x, struct value *places)
{
    struct builder *builder = ensemble->node->builder;
    struct value *features =
        BUILD_ALONG(builder, OP_GATHER_ELEMENTS, 1, x, BUILD(builder, OP_GATHER, ensemble->features, places));
    struct value *splits = BUILD(builder, OP_GATHER, ensemble->splits, places);
    struct value *outcomes = build_scalar(builder, RESTRIDE_INT64, BELOW);
    outcomes = outcome_where(builder, BUILD(builder, OP_IS_NAN, features), UNORDERED, outcomes);
    outcomes = outcome_where(builder, BUILD(builder, OP_EQUAL, features, splits), EQUAL, outcomes);
    outcomes = outcome_where(builder, BUILD(builder, OP_GREATER, features, splits), ABOVE, outcomes);
    if (ensemble->members) {
        struct value *sets = BUILD(builder, OP_GATHER, ensemble->members, places);
        struct value *matches = BUILD(builder, OP_EQUAL, sets, build_trailing_axes(builder, features, 1));
        struct value *last_axis = build_int(builder, 2);
        matches = BUILD(builder, OP_REDUCE_MAX, build_cast(builder, matches, RESTRIDE_FLOAT32), last_axis);
        matches = build_cast(builder, BUILD(builder, OP_SQUEEZE, matches, last_axis), RESTRIDE_BOOL);
        outcomes = outcome_where(builder, matches, EQUAL, outcomes);
    }
    return BUILD(builder, OP_GATHER, ensemble->next,
                 BUILD(builder, OP_ADD, build_scaled(builder, places, OUTCOMES), outcomes));
}

/* Gives the leaves, as [samples, trees]. */
static restride_status find_leaves(struct ensemble *ensemble, struct value *x, struct value **leaves)
{
    struct builder *builder = ensemble->node->builder;
    int64_t depth;
    TRY(measure_depth(ensemble, &depth));
    TRY(take_ints(ensemble->node, "tree_roots", -1, &ensemble->roots));
    for (size_t i = 0; i < ensemble->roots.count; i++)
        if (ensemble->roots.ints[i] < 0 || ensemble->roots.ints[i] >= ensemble->node_count)
            return INVALID_MODEL("item %zu of tree_roots is out of range", i);
    struct value *shape = BUILD_JOINED(builder, 0, build_size(builder, x, 0), build_int(builder, 1));
    struct value *places = BUILD(builder, OP_EXPAND, build_attr_value(builder, &ensemble->roots), shape);
    for (int64_t level = 0; level < depth; level++)
        places = descend(ensemble, x, places);
    *leaves = BUILD(builder, OP_SUB, places, build_int(builder, ensemble->node_count));
    return builder->status;
}

/* A target that no leaf names is 0. */
static restride_status aggregate(const struct ensemble *ensemble, struct value *targets, struct value *weights,
                                 struct value **scores)
{
    enum { AVERAGE, SUM, LEAST, MOST };
    static const char *const reductions[] = {[AVERAGE] = "add", [SUM] = "add", [LEAST] = "min", [MOST] = "max"};
    struct builder *builder = ensemble->node->builder;
    const int64_t function = take_int(ensemble->node, "aggregate_function", SUM);
    if (function < AVERAGE || function > MOST)
        return INVALID_MODEL("aggregate_function cannot be %" PRId64, function);
    struct value *count = build_int(builder, take_int(ensemble->node, "n_targets", 1));
    struct value *start = build_scalar(builder, ensemble->type,
                                       function == LEAST  ? INFINITY
                                       : function == MOST ? -INFINITY
                                                          : 0);
    struct value *starts =
        BUILD(builder, OP_EXPAND, start, BUILD_JOINED(builder, 0, build_size(builder, targets, 0), count));
    *scores = build_op(
        builder, &(struct node_spec){.op = OP_SCATTER_ELEMENTS,
                                     SPEC_INPUTS(starts, targets, weights),
                                     SPEC_ATTRS(INT_ATTR("axis", 1), TEXT_ATTR("reduction", reductions[function]))});
    if (function == AVERAGE)
        *scores = build_scaled(builder, *scores, 1 / (double)max_i64((int64_t)ensemble->roots.count, 1));
    if (function >= LEAST)
        *scores = BUILD(builder, OP_WHERE, BUILD(builder, OP_EQUAL, *scores, start),
                        build_scalar(builder, ensemble->type, 0), *scores);
    return builder->status;
}

static restride_status set_transformed(struct onnx_node *node, struct value *scores)
{
    enum { NONE, SOFTMAX, LOGISTIC };
    const int64_t transform = take_int(node, "post_transform", NONE);
    if (transform < NONE || transform > LOGISTIC)
        return UNSUPPORTED("the post_transform %" PRId64 " is not supported", transform);
    if (transform != NONE)
        scores = BUILD(node->builder, transform == SOFTMAX ? OP_SOFTMAX : OP_SIGMOID, scores);
    return set_narrowed_result(node, scores);
}

static restride_status import_tree_ensemble(struct onnx_node *node)
{
    struct builder *builder = node->builder;
    TRY(require_input_rank(node, 0, 2, 2));
    struct value *x = widened(builder, node->inputs[0]);
    TRY(builder->status);
    take_attribute(node, "nodes_hitrates");
    restride_attr leaf_targets;
    TRY(take_ints(node, "leaf_targetids", -1, &leaf_targets));
    struct ensemble ensemble = {node, x->tensor.type, .leaf_count = (int64_t)leaf_targets.count};
    struct value *weights;
    struct value *leaves;
    struct value *scores;
    TRY(take_vector(node, "leaf_weights", ensemble.leaf_count, &weights));
    TRY(read_nodes(&ensemble));
    TRY(find_leaves(&ensemble, x, &leaves));
    struct value *targets = BUILD(builder, OP_GATHER, build_attr_value(builder, &leaf_targets), leaves);
    weights = BUILD(builder, OP_GATHER, build_cast(builder, weights, ensemble.type), leaves);
    TRY(aggregate(&ensemble, targets, weights, &scores));
    return set_transformed(node, scores);
}

const struct onnx_op onnx_ml_ops[] = {
    {"ArrayFeatureExtractor", import_feature_extractor, OP_GATHER, 2, 2},
    {"Binarizer", import_binarizer, OP_GREATER, 1, 1},
    {"TreeEnsemble", import_tree_ensemble, OP_GATHER, 1, 1},
    {NULL},
};
