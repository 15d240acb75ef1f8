/* Concat(a, b, c) after Concat(a, b) becomes Concat(Concat(a, b), c). A tensor lives in one buffer, so only nested
 * Concats can all be written in place. */
#include "base/map.h"
#include "passes/model/match.h"
#include "passes/model/passes.h"

/* A node of a trie of the lists of inputs. */
struct prefix {
    struct prefix_key {
        const struct prefix *shorter; /* NULL for a list of one */
        const struct value *last;
        int64_t axis;
    } key;
    struct value *joined; /* the first Concat of just this list, or NULL */
};

static restride_status find_or_add(struct rewriter *rewriter, struct map *trie, const struct prefix_key *key,
                                   struct prefix **prefix)
{
    *prefix = map_get_bytes(trie, key, sizeof *key);
    if (*prefix)
        return RESTRIDE_OK;
    TRY_NEW(*prefix, &rewriter->scratch, 1);
    (*prefix)->key = *key;
    return map_put_bytes(trie, &rewriter->scratch, &(*prefix)->key, sizeof *key, *prefix);
}

static restride_status replace_first_inputs(struct graph *graph, struct node *concat, size_t count,
                                            struct value *joined)
{
    const size_t remaining = concat->input_count - count;
    TRY(node_set_input(graph, concat, 0, joined));
    for (size_t i = 0; i < remaining; i++)
        TRY(node_set_input(graph, concat, 1 + i, concat->inputs[count + i]));
    while (concat->input_count > 1 + remaining)
        TRY(node_set_input(graph, concat, concat->input_count - 1, NULL));
    return RESTRIDE_OK;
}

static restride_status share_prefix(struct rewriter *rewriter, struct map *trie, struct node *concat)
{
    const int64_t axis = attr_axis(concat->attrs, "axis", shape_of(concat->outputs[0])->rank);
    struct prefix *prefix = NULL;
    struct value *longest = NULL;
    size_t longest_count = 0;
    for (size_t i = 0; i < concat->input_count; i++) {
        if (prefix && prefix->joined) {
            longest = prefix->joined;
            longest_count = i;
        }
        TRY(find_or_add(rewriter, trie, &(struct prefix_key){prefix, concat->inputs[i], axis}, &prefix));
    }
    if (prefix && !prefix->joined)
        prefix->joined = concat->outputs[0];
    return longest_count > 1 ? replace_first_inputs(rewriter->graph, concat, longest_count, longest) : RESTRIDE_OK;
}

restride_status share_concat_prefixes(struct rewriter *rewriter)
{
    struct map trie = {0};
    FOR_EACH_NODE (node, rewriter->graph)
        if (node->op == OP_CONCAT && shape_of(node->outputs[0])->rank > 0)
            TRY(share_prefix(rewriter, &trie, node));
    return RESTRIDE_OK;
}
