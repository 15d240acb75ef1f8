/* A channel shuffle, and the Slices and Splits after it, become selections: Gathers of constant channels. Selections
 * then move past Concats, so that what is left is a nest of Concats, which costs nothing when written in place, with
 * one selection in front of each real consumer. */
#include "base/sizes.h"
#include "ir/tensor/element.h"
#include "passes/model/match.h"
#include "passes/model/passes.h"
#include "passes/model/permutation.h"

/* The lists of channels are as long as a dim in the file says. */
enum { MOST_CHANNELS = 1 << 16 };

/* -1 if it is not known, or too large. */
static int64_t channel_count(const struct value *value)
{
    const restride_shape *shape = shape_of(value);
    return shape->rank >= 2 && shape->dims[1] >= 0 && shape->dims[1] <= MOST_CHANNELS ? shape->dims[1] : -1;
}

static bool works_on_channels(const struct node *node)
{
    return channel_count(node->inputs[0]) >= 0 && attr_axis(node->attrs, "axis", shape_of(node->inputs[0])->rank) == 1;
}

/* The channel of its input that a selection gives at `index`. */
static int64_t selected_channel(const struct node *selection, int64_t index)
{
    const struct tensor *indices = &selection->inputs[1]->tensor;
    const int64_t channel = element_get_int(indices->type, indices->data, index);
    return channel < 0 ? channel + channel_count(selection->inputs[0]) : channel;
}

static bool is_selection(const struct node *node)
{
    if (!node || node->op != OP_GATHER || !works_on_channels(node) || is_constant(node->inputs[0]))
        return false;
    const struct value *indices = node->inputs[1];
    if (!is_constant(indices) || !indices->tensor.data || shape_of(indices)->rank != 1 ||
        channel_count(node->outputs[0]) < 0)
        return false;
    for (int64_t i = 0; i < shape_of(indices)->dims[0]; i++) {
        const int64_t channel = selected_channel(node, i);
        if (channel < 0 || channel >= channel_count(node->inputs[0]))
            return false;
    }
    return true;
}

/* A constant for the caller to fill with the channels that make up `old`. */
static restride_status add_channel_list(struct rewriter *rewriter, const struct value *old, struct value **list,
                                        int64_t **channels)
{
    const restride_shape shape = {1, {channel_count(old)}};
    TRY(graph_add_constant(rewriter->graph, "channels", RESTRIDE_INT64, &shape, NULL, list));
    *channels = (*list)->tensor.data;
    return RESTRIDE_OK;
}

static bool selects_everything(const struct value *source, const struct value *list)
{
    const int64_t *channels = list->tensor.data;
    for (int64_t i = 0; i < shape_of(list)->dims[0]; i++)
        if (channels[i] != i)
            return false;
    return shape_of(list)->dims[0] == channel_count(source);
}

static restride_status replace_with_selection(struct rewriter *rewriter, struct value *old, struct value *source,
                                              struct value *list)
{
    struct value *selected = source;
    if (selects_everything(source, list)) {
        value_discard(list);
    } else {
        const struct node_spec spec = {.op = OP_GATHER, SPEC_INPUTS(source, list), SPEC_ATTRS(INT_ATTR("axis", 1))};
        TRY(insert_op(rewriter, old->producer, spec, &selected));
        selected->name = old->name;
    }
    return replace_value(rewriter, old, selected);
}

static restride_status recognize_shuffle(struct rewriter *rewriter, struct node *node)
{
    const struct node *transpose = node->op == OP_RESHAPE ? private_producer_if(node->inputs[0], OP_TRANSPOSE) : NULL;
    struct permutation permutation;
    if (!match_transpose(transpose, &permutation) || !permutation_swaps(&permutation, 1))
        return RESTRIDE_OK;
    const struct node *grouping = private_producer_if(transpose->inputs[0], OP_RESHAPE);
    if (!grouping || !same_shape(grouping->inputs[0], node->outputs[0]))
        return RESTRIDE_OK;
    struct value *source = grouping->inputs[0];
    const int64_t *grouped = shape_of(grouping->outputs[0])->dims;
    const int64_t groups = grouped[1];
    const int64_t count = channel_count(source);
    if (count <= 0 || grouped[0] != shape_of(source)->dims[0] || groups <= 0 || count % groups ||
        grouped[2] != count / groups)
        return RESTRIDE_OK;
    struct value *list;
    int64_t *channels;
    TRY(add_channel_list(rewriter, node->outputs[0], &list, &channels));
    for (int64_t i = 0; i < count; i++)
        channels[i] = i % groups * grouped[2] + i / groups;
    return replace_with_selection(rewriter, node->outputs[0], source, list);
}

/* A Slice of consecutive channels, and of nothing else. */
static bool takes_known_channels(const struct node *node)
{
    for (size_t i = 0; i < node->output_count; i++)
        if (!node->outputs[i] || channel_count(node->outputs[i]) < 0)
            return false;
    int64_t first;
    return is_selection(node) || match_slice_along(node, 1, &first) ||
           (node->op == OP_SPLIT && works_on_channels(node));
}

static bool all_consumers_are(const struct value *value, bool (*accepts)(const struct node *node))
{
    FOR_EACH_USE (use, value)
        if (use->index != 0 || !accepts(use->node))
            return false;
    return value->uses && !value->output_count;
}

/* Lets the consumer select from `source`, in which channel i of its input is channel `places[i]`. */
static restride_status redirect_consumer(struct rewriter *rewriter, struct node *consumer, struct value *source,
                                         const int64_t *places)
{
    int64_t first = 0;
    match_slice_along(consumer, 1, &first);
    for (size_t k = 0; k < consumer->output_count; k++) {
        struct value *output = consumer->outputs[k];
        const int64_t count = channel_count(output);
        if (value_is_used(output)) {
            struct value *list;
            int64_t *channels;
            TRY(add_channel_list(rewriter, output, &list, &channels));
            for (int64_t i = 0; i < count; i++)
                channels[i] = places[consumer->op == OP_GATHER ? selected_channel(consumer, i) : first + i];
            TRY(replace_with_selection(rewriter, output, source, list));
        }
        first += count;
    }
    return RESTRIDE_OK;
}

static restride_status redirect_consumers(struct rewriter *rewriter, struct value *value, struct value *source,
                                          const int64_t *places)
{
    for (const struct use *use = value->uses, *next; use; use = next) {
        next = use->next;
        TRY(redirect_consumer(rewriter, use->node, source, places));
    }
    return RESTRIDE_OK;
}

static restride_status compose_selections(struct rewriter *rewriter, struct node *node)
{
    if (!is_selection(node) || !all_consumers_are(node->outputs[0], takes_known_channels))
        return RESTRIDE_OK;
    const int64_t count = channel_count(node->outputs[0]);
    int64_t *places;
    TRY_NEW(places, &rewriter->scratch, (size_t)count);
    for (int64_t i = 0; i < count; i++)
        places[i] = selected_channel(node, i);
    return redirect_consumers(rewriter, node->outputs[0], node->inputs[0], places);
}

/* For a part of a Concat, the selection whose whole input may take its place; or NULL. That input is free if it is
 * already a Concat's buffer, and otherwise must not be much larger than what is selected from it. */
static const struct node *removable_selection(const struct value *part)
{
    if (!is_private(part) || !is_selection(part->producer))
        return NULL;
    const struct value *whole = part->producer->inputs[0];
    const bool is_cheap = producer_if(whole, OP_CONCAT) || channel_count(whole) <= 2 * channel_count(part);
    return is_cheap ? part->producer : NULL;
}

static bool gains_from_whole_parts(const struct node *concat)
{
    int64_t whole_count = 0;
    bool any = false;
    for (size_t k = 0; k < concat->input_count; k++) {
        const struct node *selection = removable_selection(concat->inputs[k]);
        if (channel_count(concat->inputs[k]) < 0)
            return false;
        whole_count += channel_count(selection ? selection->inputs[0] : concat->inputs[k]);
        any = any || selection;
    }
    return any && whole_count <= MOST_CHANNELS;
}

static restride_status move_selections_past_concat(struct rewriter *rewriter, struct node *concat)
{
    if (concat->op != OP_CONCAT || !works_on_channels(concat) || !gains_from_whole_parts(concat) ||
        !all_consumers_are(concat->outputs[0], is_selection))
        return RESTRIDE_OK;
    struct value **parts;
    int64_t *places;
    TRY_NEW(parts, &rewriter->scratch, concat->input_count);
    TRY_NEW(places, &rewriter->scratch, (size_t)channel_count(concat->outputs[0]));
    int64_t *place = places;
    int64_t offset = 0;
    for (size_t k = 0; k < concat->input_count; k++) {
        const struct node *selection = removable_selection(concat->inputs[k]);
        parts[k] = selection ? selection->inputs[0] : concat->inputs[k];
        for (int64_t i = 0; i < channel_count(concat->inputs[k]); i++)
            *place++ = offset + (selection ? selected_channel(selection, i) : i);
        offset += channel_count(parts[k]);
    }
    struct value *whole;
    const struct node_spec spec = {
        .op = OP_CONCAT, .inputs = parts, .input_count = concat->input_count, SPEC_ATTRS(INT_ATTR("axis", 1))};
    TRY(insert_op(rewriter, concat, spec, &whole));
    return redirect_consumers(rewriter, concat->outputs[0], whole, places);
}

restride_status fold_channel_shuffles(struct rewriter *rewriter)
{
    TRY(rewrite_each_node(rewriter, recognize_shuffle));
    TRY(rewrite_each_node(rewriter, compose_selections));
    return rewrite_each_node(rewriter, move_selections_past_concat);
}
