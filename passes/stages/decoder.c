#include "passes/stages/decoder.h"

#include "ir/semantics/attention.h"
#include "passes/model/match.h"
#include "passes/pipeline.h"

struct splitter {
    struct graph *graph;
    struct decoder *decoder;
    struct arena arena;
    size_t *cache_of; /* by node id: for a node that appends to one, its index plus 1 */
    bool *is_late;    /* by node id: it needs a cache */
    bool *is_early;   /* by node id: it is the prologue's */
    bool *is_growing; /* by input symbol: it changes from token to token */
    struct excerpter prologue, body;
    struct value *old_length, *new_length;
    struct value **padded_masks; /* by value id */
};

/* Finding the caches */

static bool follows_from_inputs(const struct graph *graph, const restride_shape *shape)
{
    for (int axis = 0; axis < shape->rank; axis++)
        if (!dim_follows_from_inputs(graph->dims, shape->dims[axis]))
            return false;
    return shape->rank == CACHE_RANK;
}

static bool appends_to(const struct node *node, const struct value *past)
{
    return node->inputs[0] == past &&
           (node->op == OP_APPEND_TO_CACHE || (node->op == OP_CONCAT && node->input_count == 2 &&
                                               attr_axis(node->attrs, "axis", CACHE_RANK) == CACHE_LENGTH_AXIS));
}

static const struct node *match_cache(const struct graph *graph, size_t input, struct cache *cache)
{
    const struct value *past = graph->inputs.items[input];
    *cache = (struct cache){input, .order = NO_INDEX, .starts = NO_INDEX};
    if (!is_private(past) || !is_float32(past) || shape_of(past)->rank != CACHE_RANK)
        return NULL;
    const struct node *gather = private_consumer_if(past, OP_GATHER);
    if (gather && gather->inputs[0] == past && attr_axis(gather->attrs, "axis", CACHE_RANK) == 0 &&
        shape_of(gather->inputs[1])->rank == 1 && gather->inputs[1]->is_input && is_private(gather->outputs[0])) {
        cache->order = index_of_input(graph, gather->inputs[1]);
        cache->zero_outside = attr_int(gather->attrs, "zero_outside");
        past = gather->outputs[0];
    }
    const struct node *append = past->uses->node;
    const struct value *present = append->outputs[0];
    if (!appends_to(append, past) || present->output_count != 1 || !follows_from_inputs(graph, shape_of(present)) ||
        !follows_from_inputs(graph, shape_of(append->inputs[FRESH_INPUT])))
        return NULL;
    while (graph->outputs.items[cache->output].value != present)
        cache->output++;
    cache->shape = *shape_of(present);
    cache->added = shape_of(append->inputs[FRESH_INPUT])->dims[CACHE_LENGTH_AXIS];
    /* A state must stay with its own input. */
    const size_t from_last_input = graph->inputs.count - input, from_last_output = graph->outputs.count - cache->output;
    const bool is_state = from_last_input <= graph->states.count;
    return (is_state ? from_last_input == from_last_output : from_last_output > graph->states.count) ? append : NULL;
}

static bool is_cache(const struct splitter *splitter, const struct value *value)
{
    return value->producer && splitter->cache_of[value->producer->id];
}

static bool attends_to_cache(const struct splitter *splitter, const struct node *node)
{
    return node->op == OP_ATTENTION && is_cache(splitter, node->inputs[KEY_INPUT]) &&
           is_cache(splitter, node->inputs[VALUE_INPUT]);
}

static bool is_read_only_as_keys_or_values(const struct splitter *splitter, const struct value *present)
{
    FOR_EACH_USE (use, present)
        if (!attends_to_cache(splitter, use->node) || (use->index != KEY_INPUT && use->index != VALUE_INPUT))
            return false;
    return true;
}

static restride_status find_caches(struct splitter *splitter)
{
    struct graph *graph = splitter->graph;
    struct decoder *decoder = splitter->decoder;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        struct cache cache;
        const struct node *append = match_cache(graph, i, &cache);
        if (!append || !append->outputs[0]->uses)
            continue;
        TRY_PUSH(decoder->caches, &graph->arena, cache);
        splitter->cache_of[append->id] = decoder->caches.count;
        if (cache.order != NO_INDEX)
            splitter->is_late[append->inputs[PAST_INPUT]->producer->id] = true;
    }
    for (size_t i = 0; i < decoder->caches.count; i++)
        if (!is_read_only_as_keys_or_values(splitter, graph->outputs.items[decoder->caches.items[i].output].value))
            decoder->caches.count = 0;
    return RESTRIDE_OK;
}

/* Dividing the nodes */

enum symbol_visit { ASK, SET, CLEAR };

/* Returns whether a symbol of the dim is growing. The table bounds the depth of this. */
static bool visit_symbols(struct splitter *splitter, int64_t dim, enum symbol_visit visit)
{
    if (dim_is_integer(dim) || dim == DIM_UNKNOWN)
        return false;
    const struct dim_parts parts = dim_take_apart(splitter->graph->dims, dim);
    if (parts.form != DIM_SYMBOL) {
        const bool has_one = visit_symbols(splitter, parts.a, visit);
        return visit_symbols(splitter, parts.b, visit) || has_one;
    }
    const int symbol = dim_input_symbol_index(splitter->graph->dims, dim);
    if (symbol >= 0 && visit != ASK)
        splitter->is_growing[symbol] = visit == SET;
    return symbol >= 0 && splitter->is_growing[symbol];
}

static bool visit_dims(struct splitter *splitter, const int64_t *dims, int64_t count, enum symbol_visit visit)
{
    bool grows = false;
    for (int64_t i = 0; i < count; i++)
        grows |= visit_symbols(splitter, dims[i], visit);
    return grows;
}

/* The lengths of the caches and masks grow, apart from what the first fresh rows have of them too. */
static void find_growing_symbols(struct splitter *splitter)
{
    const struct value *first_fresh = NULL;
    FOR_EACH_NODE (node, splitter->graph) {
        const struct value *mask = attends_to_cache(splitter, node) ? node_input(node, MASK_INPUT) : NULL;
        if (mask && shape_of(mask)->rank > 0)
            visit_symbols(splitter, shape_of(mask)->dims[shape_of(mask)->rank - 1], SET);
        if (!splitter->cache_of[node->id])
            continue;
        visit_symbols(splitter, shape_of(node->outputs[0])->dims[CACHE_LENGTH_AXIS], SET);
        first_fresh = first_fresh ? first_fresh : node->inputs[FRESH_INPUT];
    }
    if (first_fresh)
        visit_dims(splitter, shape_of(first_fresh)->dims, CACHE_RANK, CLEAR);
}

static bool grows(struct splitter *splitter, const struct value *value)
{
    const struct node *producer = value ? value->producer : NULL;
    if (producer && producer->op == OP_DIMS) {
        const restride_attr *values = attr_named(producer->attrs, "values");
        return visit_dims(splitter, values->ints, (int64_t)values->count, ASK);
    }
    for (int axis = 0; producer && splitter->is_early[producer->id] && axis < shape_of(value)->rank; axis++)
        if (!dim_follows_from_inputs(splitter->graph->dims, shape_of(value)->dims[axis]))
            return true;
    return value && visit_dims(splitter, shape_of(value)->dims, shape_of(value)->rank, ASK);
}

/* Whether the runtime has to see it: a mask to pad, or the starts to check. */
static bool must_come_first(const struct splitter *splitter, const struct node *node, size_t input)
{
    if (splitter->cache_of[node->id])
        return input == STARTS_INPUT;
    const struct value *mask = input == MASK_INPUT && attends_to_cache(splitter, node) ? node_input(node, input) : NULL;
    return mask && (shape_of(mask)->rank < 1 || shape_of(mask)->dims[shape_of(mask)->rank - 1] != 1);
}

/* Returns false if the prologue would need a cache. */
static bool divide_nodes(struct splitter *splitter)
{
    find_growing_symbols(splitter);
    FOR_EACH_NODE (node, splitter->graph) {
        bool is_late = splitter->is_late[node->id] || splitter->cache_of[node->id], follows_length = false;
        for (size_t i = 0; i < node->input_count; i++) {
            const struct node *source = node->inputs[i] ? node->inputs[i]->producer : NULL;
            is_late |= source && splitter->is_late[source->id];
            follows_length |= grows(splitter, node->inputs[i]);
            if (source && must_come_first(splitter, node, i))
                splitter->is_early[source->id] = true;
        }
        splitter->is_late[node->id] = is_late;
        splitter->is_early[node->id] = !is_late && follows_length;
    }
    graph_mark_ancestors(splitter->graph, splitter->is_early, NULL);
    FOR_EACH_NODE (node, splitter->graph)
        if (splitter->is_early[node->id] && splitter->is_late[node->id])
            return false;
    return true;
}

/* Building the two graphs */

static restride_status hand_over(struct splitter *splitter, struct value *value, enum source_kind kind,
                                 struct value **input)
{
    struct graph *prologue = splitter->decoder->prologue.graph;
    struct value *image;
    TRY(excerpt_value(&splitter->prologue, value, &image));
    TRY(graph_add_output(prologue, value->name, image));
    struct tensor like = value->tensor;
    if (kind == FROM_MASK && like.shape.rank > 0)
        like.shape.dims[like.shape.rank - 1] = DIM_UNKNOWN;
    return excerpt_add_input(&splitter->body, value->name, &like, (struct source){kind, prologue->outputs.count - 1},
                             input);
}

/* Both graphs have their own copy of a Dims. */
static restride_status value_in_body(struct splitter *splitter, struct value *value, struct value **image)
{
    if (value && value->producer && !splitter->body.images[value->id]) {
        if (value->producer->op == OP_DIMS)
            TRY(excerpt_node(&splitter->body, value->producer, (struct node_spec){0}));
        else
            TRY(hand_over(splitter, value, FROM_PROLOGUE, &splitter->body.images[value->id]));
    }
    return excerpt_value(&splitter->body, value, image);
}

static restride_status add_append(struct splitter *splitter, const struct node *node)
{
    const size_t index = splitter->cache_of[node->id] - 1;
    struct cache *cache = &splitter->decoder->caches.items[index];
    struct tensor like = {RESTRIDE_FLOAT32, cache->shape};
    like.shape.dims[CACHE_LENGTH_AXIS] = DIM_UNKNOWN;
    struct value *room, *fresh, *starts = splitter->old_length;
    TRY(excerpt_add_input(&splitter->body, splitter->graph->inputs.items[cache->input]->name, &like,
                          (struct source){FROM_CACHE, index}, &room));
    TRY(value_in_body(splitter, node->inputs[FRESH_INPUT], &fresh));
    if (node->op == OP_APPEND_TO_CACHE) {
        struct value *given = node->inputs[STARTS_INPUT], **image = &splitter->body.images[given->id];
        if (!*image || !(*image)->is_input)
            TRY(hand_over(splitter, given, FROM_PROLOGUE, image));
        starts = *image;
        cache->starts = index_of_input(splitter->decoder->body.graph, starts);
    }
    return excerpt_node(&splitter->body, node,
                        (struct node_spec){.op = OP_APPEND_TO_CACHE,
                                           SPEC_INPUTS(room, fresh, starts),
                                           SPEC_ATTRS(INT_ATTR("in_place", 1))});
}

static restride_status add_attention(struct splitter *splitter, const struct node *node)
{
    struct value *inputs[SINKS_INPUT + 1] = {0};
    for (size_t i = 0; i < node->input_count; i++) {
        if (!must_come_first(splitter, node, i)) {
            TRY(value_in_body(splitter, node->inputs[i], &inputs[i]));
            continue;
        }
        struct value **padded = &splitter->padded_masks[node->inputs[i]->id];
        if (!*padded)
            TRY(hand_over(splitter, node->inputs[i], FROM_MASK, padded));
        inputs[i] = *padded;
    }
    struct value *counts = inputs[KEY_COUNTS_INPUT];
    inputs[KEY_COUNTS_INPUT] = splitter->new_length;
    if (counts)
        TRY(graph_add_op(splitter->decoder->body.graph,
                         &(struct node_spec){.op = OP_MIN, SPEC_INPUTS(counts, splitter->new_length), .like = node},
                         &inputs[KEY_COUNTS_INPUT]));
    return excerpt_node(&splitter->body, node,
                        (struct node_spec){.op = OP_ATTENTION,
                                           .inputs = inputs,
                                           .input_count = COUNT_OF(inputs),
                                           .attrs = node->attrs.items,
                                           .attr_count = node->attrs.count});
}

static restride_status add_to_body(struct splitter *splitter, const struct node *node)
{
    if (splitter->cache_of[node->id])
        return add_append(splitter, node);
    if (attends_to_cache(splitter, node))
        return add_attention(splitter, node);
    const bool orders_cache = is_private(node->outputs[0]) && node->outputs[0]->uses->index == PAST_INPUT &&
                              splitter->cache_of[node->outputs[0]->uses->node->id];
    if (orders_cache || node->op == OP_DIMS)
        return RESTRIDE_OK;
    struct value *image;
    for (size_t i = 0; i < node->input_count; i++)
        TRY(value_in_body(splitter, node->inputs[i], &image));
    return excerpt_node(&splitter->body, node, (struct node_spec){0});
}

static restride_status build_graphs(struct splitter *splitter)
{
    struct graph *graph = splitter->graph;
    struct decoder *decoder = splitter->decoder;
    const struct tensor length = {RESTRIDE_INT64, {1, {1}}};
    TRY_NEW(splitter->padded_masks, &splitter->arena, graph->values.count);
    TRY(excerpt_start(&splitter->prologue, graph, &splitter->arena, &decoder->prologue));
    TRY(excerpt_start(&splitter->body, graph, &splitter->arena, &decoder->body));
    TRY(excerpt_add_input(&splitter->body, "old length", &length, (struct source){FROM_OLD_LENGTH},
                          &splitter->old_length));
    TRY(excerpt_add_input(&splitter->body, "new length", &length, (struct source){FROM_NEW_LENGTH},
                          &splitter->new_length));
    FOR_EACH_NODE (node, graph)
        TRY(splitter->is_early[node->id] ? excerpt_node(&splitter->prologue, node, (struct node_spec){0})
                                         : add_to_body(splitter, node));
    for (size_t i = 0; i < graph->outputs.count; i++) {
        struct value *image;
        TRY(value_in_body(splitter, graph->outputs.items[i].value, &image));
        TRY(graph_add_output(decoder->body.graph, graph->outputs.items[i].name, image));
    }
    TRY(run_model_pass(decoder->prologue.graph, "remove-dead-nodes"));
    return run_model_pass(decoder->body.graph, "merge-duplicates");
}

static restride_status split(struct splitter *splitter)
{
    const struct graph *graph = splitter->graph;
    TRY_NEW(splitter->cache_of, &splitter->arena, graph->node_id_limit);
    TRY_NEW(splitter->is_late, &splitter->arena, graph->node_id_limit);
    TRY_NEW(splitter->is_early, &splitter->arena, graph->node_id_limit);
    TRY_NEW(splitter->is_growing, &splitter->arena, dim_input_symbol_count(graph->dims));
    TRY(find_caches(splitter));
    if (splitter->decoder->caches.count && !divide_nodes(splitter))
        splitter->decoder->caches.count = 0;
    return splitter->decoder->caches.count ? build_graphs(splitter) : RESTRIDE_OK;
}

restride_status split_decoder(struct graph *graph, struct decoder *decoder)
{
    struct splitter splitter = {graph, decoder};
    const restride_status status = split(&splitter);
    arena_free(&splitter.arena);
    return status;
}
