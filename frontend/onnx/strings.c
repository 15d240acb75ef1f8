/* The operators that have lists of strings as attributes, which the IR takes as constants. */
#include "frontend/onnx/node.h"

#include "base/sort.h"
#include "ir/build/searches.h"
#include "ir/ops/ngrams.h"
#include "ir/ops/sort.h"
#include "ir/ops/strings.h"

#include <stdlib.h>

struct value *build_string(struct builder *builder, const char *string)
{
    return build_constant(builder, RESTRIDE_STRING, &(restride_shape){0}, (const void *)&string);
}

struct value *build_any_cast(struct builder *builder, struct value *x, restride_type to)
{
    if (!x || x->tensor.type == to || (x->tensor.type != RESTRIDE_STRING && to != RESTRIDE_STRING))
        return build_cast(builder, x, to);
    if (to == RESTRIDE_STRING)
        return BUILD(builder, OP_FORMAT_NUMBER, x);
    return build_op(builder,
                    &(struct node_spec){.op = OP_PARSE_NUMBER, SPEC_INPUTS(x), SPEC_ATTRS(INT_ATTR("to", to))});
}

static int compare_places(const void *first, const void *second, void *keys)
{
    const int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;
    const int order = sort_order(keys, a, keys, b);
    return order ? order : (a > b) - (a < b);
}

struct value *build_sorted_keys(struct onnx_node *node, const struct value *keys, struct value **places)
{
    const struct tensor *given = &keys->tensor;
    const int64_t count = tensor_count(given);
    int64_t *order = arena_array(&node->importer->arena, (size_t)count, sizeof *order), distinct = 0;
    if (!order) {
        build_check(node->builder, OUT_OF_MEMORY());
        return NULL;
    }
    for (int64_t i = 0; i < count; i++)
        order[i] = i;
    sort_in_context(order, (size_t)count, sizeof *order, compare_places, (void *)given);
    for (int64_t i = 0; i < count; i++)
        if (i + 1 == count || sort_order(given, order[i], given, order[i + 1]))
            order[distinct++] = order[i];
    struct value *sorted = build_constant(node->builder, given->type, &(restride_shape){1, {distinct}}, NULL);
    for (int64_t i = 0; sorted && i < distinct; i++)
        copy_elements(&sorted->tensor, i, given, order[i], 1);
    if (places)
        *places = build_ints(node->builder, order, (size_t)distinct);
    return node->builder->status == RESTRIDE_OK ? sorted : NULL;
}

static restride_status take_strings(struct onnx_node *node, const char *name, struct value **strings)
{
    *strings = take_vector(node, name);
    TRY(node->builder->status);
    return !*strings || (*strings)->tensor.type == RESTRIDE_STRING
               ? RESTRIDE_OK
               : INVALID_MODEL("the attribute %s must be a list of strings", name);
}

static restride_status import_normalizer(struct onnx_node *node)
{
    const restride_attr attrs[] = {INT_ATTR("is_case_sensitive", take_int(node, "is_case_sensitive", 0)),
                                   TEXT_ATTR("locale", take_text(node, "locale", ""))};
    struct value *words;
    TRY(take_strings(node, "stopwords", &words));
    for (int64_t i = 0; words && !attrs[0].integer && i < vector_length(words); i++) {
        const struct substring word = whole_string(string_at(&words->tensor, i));
        if (check_utf8(word, i) != RESTRIDE_OK)
            return INVALID_MODEL("the attribute stopwords is not UTF-8");
        TRY(change_case(&node->builder->graph->arena, word, CASE_LOWER, attrs[1].text,
                        (const char **)words->tensor.data + i));
    }
    if (words)
        set_input(node, 1, build_sorted_keys(node, words, NULL));
    return import_with_attrs(node, attrs, COUNT_OF(attrs));
}

static restride_status import_tokenizer(struct onnx_node *node)
{
    struct value *separators;
    TRY(take_strings(node, "separators", &separators));
    if (separators) {
        take_attribute(node, "tokenexp");
        set_input(node, 1, separators);
    }
    return import_directly(node);
}

struct ngram_lists {
    restride_attr pool, places, weights;
};

/* Lists that do not fit each other stay as they are, for the operator to refuse. */
static restride_status sort_pool(struct arena *arena, const restride_attr *starts, struct ngram_lists *lists)
{
    const struct ngram_lists given = *lists;
    int64_t *pool, *places, *order;
    float *weights;
    TRY_ALLOC(lists->pool.ints = pool = arena_copy(arena, given.pool.ints, given.pool.count, sizeof *pool));
    TRY_ALLOC(lists->places.ints = places = arena_copy(arena, given.places.ints, given.places.count, sizeof *places));
    TRY_ALLOC(lists->weights.floats = weights =
                  arena_copy(arena, given.weights.floats, given.weights.count, sizeof *weights));
    TRY_NEW(order, arena, given.pool.count);
    for (int64_t length = 1, first = 0; length <= (int64_t)starts->count; length++) {
        const int64_t start = starts->ints[length - 1],
                      end = attr_item_or(starts, (size_t)length, (int64_t)given.pool.count);
        if (start < 0 || start > end || end > (int64_t)given.pool.count)
            break;
        const int64_t count = (end - start) / length;
        if (first + count > (int64_t)given.places.count ||
            (given.weights.count && given.weights.count < given.places.count))
            break;
        sort_ngrams(given.pool.ints + start, length, count, order);
        for (int64_t i = 0; i < count; i++) {
            memcpy(pool + start + i * length, given.pool.ints + start + order[i] * length,
                   (size_t)length * sizeof *pool);
            places[first + i] = given.places.ints[first + order[i]];
            if (given.weights.count)
                weights[first + i] = given.weights.floats[first + order[i]];
        }
        first += count;
    }
    return RESTRIDE_OK;
}

/* Words become their places in the sorted vocabulary, and any other token the place after its end. */
static restride_status import_tf_idf(struct onnx_node *node)
{
    struct value *words;
    TRY(take_strings(node, "pool_strings", &words));
    if (!words)
        return import_directly(node);
    struct value *vocabulary = build_sorted_keys(node, words, NULL);
    node->inputs[0] = build_search(node->builder, vocabulary, node->inputs[0], "exact");
    TRY(node->builder->status);
    int64_t *pool;
    TRY_NEW(pool, &node->importer->arena, (size_t)vector_length(words));
    for (int64_t i = 0; i < vector_length(words); i++)
        pool[i] = find_sorted(&vocabulary->tensor, &words->tensor, i);
    struct ngram_lists lists = {INTS_ATTR("pool_int64s", pool, (size_t)vector_length(words)),
                                {"ngram_indexes", RESTRIDE_ATTR_INTS},
                                {"weights", RESTRIDE_ATTR_FLOATS}};
    restride_attr starts = {"ngram_counts", RESTRIDE_ATTR_INTS};
    take_attr(node, starts.name, starts.kind, &starts);
    take_attr(node, lists.places.name, lists.places.kind, &lists.places);
    take_attr(node, lists.weights.name, lists.weights.kind, &lists.weights);
    TRY(node->builder->status);
    TRY(sort_pool(&node->importer->arena, &starts, &lists));
    const restride_attr attrs[] = {starts, lists.pool, lists.places, lists.weights};
    return import_with_attrs(node, attrs, COUNT_OF(attrs));
}

const struct onnx_op onnx_string_ops[] = {
    {"StringNormalizer", import_normalizer, OP_STRING_NORMALIZER, 1, 1},
    {"TfIdfVectorizer", import_tf_idf, OP_TF_IDF, 1, 1},
    {NULL},
};

const struct onnx_op microsoft_string_ops[] = {
    {"Tokenizer", import_tokenizer, OP_TOKENIZER, 1, 1},
    {"MurmurHash3", .op = OP_MURMUR_HASH},
    {NULL},
};
