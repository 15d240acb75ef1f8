/* TfIdfVectorizer, on integers. */
#include "base/memory.h"
#include "base/sizes.h"
#include "ir/ops/window_rule.h"

#include <stdlib.h>
#include <string.h>

enum { COUNTS, WEIGHTS_IF_PRESENT, WEIGHTED_COUNTS };

/* The pool's items of one length. */
struct section {
    const int64_t *pool;
    int64_t length, count;
};

static restride_status read_section(restride_attrs attrs, size_t index, struct section *section)
{
    const restride_attr *pool = attr_named(attrs, "pool_int64s");
    const restride_attr *starts = attr_named(attrs, "ngram_counts");
    const int64_t start = starts->ints[index];
    const int64_t end = attr_item_or(starts, index + 1, (int64_t)pool->count);
    const int64_t length = (int64_t)index + 1;
    if (start < 0 || start > end || end > (int64_t)pool->count || (end - start) % length)
        return INVALID_MODEL("ngram_counts does not cut the pool into n-grams of length %" PRId64, length);
    *section = (struct section){pool->ints + start, length, (end - start) / length};
    return RESTRIDE_OK;
}

static restride_status tf_idf_types(const struct op_call *call)
{
    const restride_attrs attrs = call->attrs;
    size_t ngram_count = 0;
    for (size_t i = 0; i < attr_named(attrs, "ngram_counts")->count; i++) {
        struct section section;
        TRY(read_section(attrs, i, &section));
        ngram_count += (size_t)section.count;
    }
    const size_t weight_count = attr_named(attrs, "weights")->count;
    if (attr_named(attrs, "ngram_indexes")->count != ngram_count || (weight_count && weight_count != ngram_count))
        return INVALID_MODEL("ngram_indexes and weights must have an item for each of %zu n-grams", ngram_count);
    if (attr_int(attrs, "min_gram_length") < 1 || attr_int(attrs, "max_skip_count") < 0)
        return INVALID_MODEL("min_gram_length must be at least 1, and max_skip_count at least 0");
    call->outputs[0]->type = RESTRIDE_FLOAT32;
    return require_class(call, 0, INTEGERS);
}

static restride_status tf_idf_shapes(const struct op_call *call)
{
    restride_shape shape = call->inputs[0]->shape;
    if (shape.rank != 1 && shape.rank != 2)
        return INVALID_MODEL("the input must have rank 1 or 2, not the shape %s", shape_text(&shape).chars);
    const restride_attr *places = attr_named(call->attrs, "ngram_indexes");
    TRY(check_window_list(places, (int)places->count, 0));
    shape.dims[shape.rank - 1] = 0;
    for (size_t i = 0; i < places->count; i++)
        shape.dims[shape.rank - 1] = max_i64(shape.dims[shape.rank - 1], places->ints[i] + 1);
    call->outputs[0]->shape = shape;
    return RESTRIDE_OK;
}

struct ngram {
    const int64_t *items;
    int64_t length;
    int64_t place; /* in the output */
    float weight;
};

static int compare_ngrams(const void *first, const void *second)
{
    const struct ngram *a = first;
    const struct ngram *b = second;
    if (a->length != b->length)
        return a->length < b->length ? -1 : 1;
    return memcmp(a->items, b->items, (size_t)a->length * sizeof *a->items);
}

struct vocabulary {
    struct ngram *ngrams;
    size_t count;
    int64_t shortest, longest;
    int64_t *wanted;
};

static restride_status count_row(const struct op_call *call, const struct vocabulary *vocabulary, int64_t row,
                                 float *counts)
{
    const struct tensor *x = call->inputs[0];
    const int64_t size = x->shape.dims[x->shape.rank - 1];
    const bool adds = attr_int(call->attrs, "mode") != WEIGHTS_IF_PRESENT;
    for (int64_t length = vocabulary->shortest; length <= vocabulary->longest; length++) {
        const int64_t most_skipped = length == 1 ? 0 : min_i64(attr_int(call->attrs, "max_skip_count"), size);
        for (int64_t step = 1; step <= most_skipped + 1; step++)
            for (int64_t first = 0; first + (length - 1) * step < size; first++) {
                TRY(check_cancelled(call->is_cancelled));
                for (int64_t i = 0; i < length; i++)
                    vocabulary->wanted[i] = integer_at(x, row * size + first + i * step);
                const struct ngram *found = bsearch(&(struct ngram){vocabulary->wanted, length}, vocabulary->ngrams,
                                                    vocabulary->count, sizeof *found, compare_ngrams);
                if (found)
                    counts[found->place] = found->weight + (adds ? counts[found->place] : 0);
            }
    }
    return RESTRIDE_OK;
}

static restride_status vectorize(const struct op_call *call, struct vocabulary *vocabulary)
{
    const restride_attr *places = attr_named(call->attrs, "ngram_indexes");
    const restride_attr *weights = attr_named(call->attrs, "weights");
    const bool weighs = weights->count && attr_int(call->attrs, "mode") != COUNTS;
    const size_t section_count = attr_named(call->attrs, "ngram_counts")->count;
    TRY_ALLOC(vocabulary->ngrams = memory_zeroed(places->count, sizeof *vocabulary->ngrams));
    TRY_ALLOC(vocabulary->wanted = memory_zeroed(section_count, sizeof *vocabulary->wanted));
    for (size_t index = 0; index < section_count; index++) {
        struct section section;
        TRY(read_section(call->attrs, index, &section));
        for (int64_t i = 0; i < section.count; i++, vocabulary->count++)
            vocabulary->ngrams[vocabulary->count] =
                (struct ngram){section.pool + i * section.length, section.length, places->ints[vocabulary->count],
                               weighs ? weights->floats[vocabulary->count] : 1};
    }
    qsort(vocabulary->ngrams, vocabulary->count, sizeof *vocabulary->ngrams, compare_ngrams);
    vocabulary->shortest = attr_int(call->attrs, "min_gram_length");
    vocabulary->longest = min_i64(attr_int(call->attrs, "max_gram_length"), (int64_t)section_count);
    const struct tensor *y = call->outputs[0];
    const int64_t width = y->shape.dims[y->shape.rank - 1];
    memset(y->data, 0, tensor_bytes(y));
    for (int64_t row = 0; row < tensor_count(y) / width; row++)
        TRY(count_row(call, vocabulary, row, (float *)y->data + row * width));
    return RESTRIDE_OK;
}

static restride_status tf_idf_reference(const struct op_call *call)
{
    struct vocabulary vocabulary = {0};
    const restride_status status = vectorize(call, &vocabulary);
    memory_free(vocabulary.ngrams);
    memory_free(vocabulary.wanted);
    return status;
}

static const char *const weightings[] = {
    [COUNTS] = "TF", [WEIGHTS_IF_PRESENT] = "IDF", [WEIGHTED_COUNTS] = "TFIDF", NULL};

static const struct attr_schema tf_idf_attrs[] = {
    {.fallback = {.name = "mode", .kind = RESTRIDE_ATTR_TEXT}, .choices = weightings, .required = true},
    REQUIRED_SCHEMA("min_gram_length", RESTRIDE_ATTR_INT),
    REQUIRED_SCHEMA("max_gram_length", RESTRIDE_ATTR_INT),
    REQUIRED_SCHEMA("max_skip_count", RESTRIDE_ATTR_INT),
    REQUIRED_SCHEMA("ngram_counts", RESTRIDE_ATTR_INTS),
    REQUIRED_SCHEMA("ngram_indexes", RESTRIDE_ATTR_INTS),
    REQUIRED_SCHEMA("pool_int64s", RESTRIDE_ATTR_INTS),
    {.fallback = {.name = "weights", .kind = RESTRIDE_ATTR_FLOATS}},
};

const struct op_def tf_idf_op = {"TfIdfVectorizer", ARITY(1, 1), ATTRS(tf_idf_attrs),
                                 RULES(tf_idf_types, tf_idf_shapes, tf_idf_reference, row_squared_work)};
