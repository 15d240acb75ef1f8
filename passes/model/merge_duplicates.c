/* Keeps one of equal small constants, and one of nodes that compute the same from the same. */
#include "base/map.h"
#include "passes/model/match.h"
#include "passes/model/passes.h"

#include <string.h>

/* Larger constants are weights, which are rarely equal and not worth the hashing. */
enum { MOST_COMPARED_BYTES = 256 };

struct twins {
    struct rewriter *rewriter;
    struct text key; /* bytes that are equal exactly for twins */
    struct map first_by_key;
};

static void add_number(struct text *key, int64_t number)
{
    text_append_bytes(key, (const char *)&number, sizeof number);
}

static void add_bytes(struct text *key, const void *bytes, size_t count)
{
    add_number(key, (int64_t)count);
    if (count)
        text_append_bytes(key, bytes, count);
}

/* Gives the first item that had the current key, and empties the key. */
static restride_status first_with_key(struct twins *twins, void *item, void **first)
{
    if (twins->key.failed)
        return OUT_OF_MEMORY();
    const size_t length = twins->key.length;
    twins->key.length = 0;
    *first = map_get_bytes(&twins->first_by_key, twins->key.chars, length);
    if (*first)
        return RESTRIDE_OK;
    *first = item;
    const void *key = arena_copy(&twins->rewriter->scratch, twins->key.chars, length, 1);
    TRY_ALLOC(key);
    return map_put_bytes(&twins->first_by_key, &twins->rewriter->scratch, key, length, item);
}

static restride_status merge_constant(struct twins *twins, struct value *value)
{
    if (!is_constant(value) || !value_is_used(value) || !value->tensor.data ||
        value->constant->bytes > MOST_COMPARED_BYTES)
        return RESTRIDE_OK;
    add_number(&twins->key, OP_COUNT + value->tensor.type);
    add_bytes(&twins->key, shape_of(value)->dims, (size_t)shape_of(value)->rank * sizeof(int64_t));
    add_bytes(&twins->key, value->tensor.data, value->constant->bytes);
    void *first;
    TRY(first_with_key(twins, value, &first));
    return replace_value(twins->rewriter, value, first);
}

static void add_attr(struct text *key, const restride_attr *attr)
{
    if (attr->kind == RESTRIDE_ATTR_INT)
        add_number(key, attr->integer);
    else if (attr->kind == RESTRIDE_ATTR_FLOAT)
        add_bytes(key, &attr->real, sizeof attr->real);
    else if (attr->kind == RESTRIDE_ATTR_TEXT)
        add_bytes(key, attr->text, strlen(attr->text));
    else if (attr->kind == RESTRIDE_ATTR_INTS)
        add_bytes(key, attr->ints, attr->count * sizeof *attr->ints);
    else
        add_bytes(key, attr->floats, attr->count * sizeof *attr->floats);
}

static void add_node(struct text *key, const struct node *node)
{
    add_number(key, node->op);
    add_number(key, (int64_t)node->input_count);
    const bool swapped =
        op_has(node->op, TRAIT_COMMUTATIVE) && node->input_count == 2 && node->inputs[0]->id > node->inputs[1]->id;
    for (size_t i = 0; i < node->input_count; i++) {
        const struct value *input = node->inputs[swapped ? 1 - i : i];
        add_number(key, input ? (int64_t)input->id : -1);
    }
    for (size_t i = 0; i < node->attrs.count; i++)
        add_attr(key, &node->attrs.items[i]);
    for (size_t i = 0; i < node->output_count; i++)
        text_append(key, node->outputs[i] ? "%" : "_");
}

static restride_status merge_node(struct twins *twins, struct node *node)
{
    if (op_has(node->op, TRAIT_OPAQUE) && !op_has(node->op, TRAIT_SIZED_BY_DATA))
        return RESTRIDE_OK;
    add_node(&twins->key, node);
    void *found;
    TRY(first_with_key(twins, node, &found));
    const struct node *first = found;
    for (size_t i = 0; first != node && i < node->output_count; i++)
        if (node->outputs[i])
            TRY(replace_value(twins->rewriter, node->outputs[i], first->outputs[i]));
    return RESTRIDE_OK;
}

static restride_status merge_all(struct twins *twins)
{
    const struct graph *graph = twins->rewriter->graph;
    for (size_t i = 0; i < graph->values.count; i++)
        TRY(merge_constant(twins, graph->values.items[i]));
    FOR_EACH_NODE (node, graph)
        TRY(merge_node(twins, node));
    return RESTRIDE_OK;
}

restride_status merge_duplicates(struct rewriter *rewriter)
{
    struct twins twins = {.rewriter = rewriter};
    const restride_status status = merge_all(&twins);
    text_free(&twins.key);
    return status;
}
