/* TfIdfVectorizer, on integers. */
#include "ir/ops/ngrams.h"

#include "base/memory.h"
#include "base/sizes.h"
#include "base/sort.h"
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

/* A section, and the order in which it is searched. */
struct sorted_section {
    struct section section;
    int64_t *order; /* NULL if it is sorted as it is, as the importer leaves those of strings */
    int64_t first;  /* among the n-grams of all sections */
};

static int compare_ngrams(const int64_t *a, const int64_t *b, int64_t length)
{
    for (int64_t i = 0; i < length; i++)
        if (a[i] != b[i])
            return a[i] < b[i] ? -1 : 1;
    return 0;
}

static int compare_numbered(const void *a, const void *b, void *context)
{
    const struct section *section = context;
    return compare_ngrams(section->pool + *(const int64_t *)a * section->length,
                          section->pool + *(const int64_t *)b * section->length, section->length);
}

void sort_ngrams(const int64_t *pool, int64_t length, int64_t count, int64_t *order)
{
    for (int64_t i = 0; i < count; i++)
        order[i] = i;
    sort_in_context(order, (size_t)count, sizeof *order, compare_numbered, &(struct section){pool, length, count});
}

static bool is_sorted(struct section section)
{
    for (int64_t i = 1; i < section.count; i++, section.pool += section.length)
        if (compare_ngrams(section.pool, section.pool + section.length, section.length) > 0)
            return false;
    return true;
}

/* Gives its number among all sections' n-grams, or -1. */
static int64_t find_ngram(const struct sorted_section *sorted, const int64_t *wanted)
{
    const struct section *section = &sorted->section;
    for (int64_t low = 0, high = section->count; low < high;) {
        const int64_t middle = low + (high - low) / 2, number = sorted->order ? sorted->order[middle] : middle;
        const int order = compare_ngrams(section->pool + number * section->length, wanted, section->length);
        if (!order)
            return sorted->first + number;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return -1;
}

static restride_status count_section(const struct op_call *call, const struct sorted_section *sorted, int64_t *wanted)
{
    const struct tensor *x = call->inputs[0], *y = call->outputs[0];
    const int64_t size = x->shape.dims[x->shape.rank - 1], width = y->shape.dims[y->shape.rank - 1];
    const int64_t length = sorted->section.length, mode = attr_int(call->attrs, "mode");
    const int64_t most_skipped = length == 1 ? 0 : min_i64(attr_int(call->attrs, "max_skip_count"), size);
    const restride_attr *places = attr_named(call->attrs, "ngram_indexes");
    const restride_attr *weights = attr_named(call->attrs, "weights");
    for (int64_t row = 0; row < tensor_count(y) / width; row++)
        for (int64_t step = 1; step <= most_skipped + 1; step++)
            for (int64_t first = 0; first + (length - 1) * step < size; first++) {
                TRY(check_cancelled(call->is_cancelled));
                for (int64_t i = 0; i < length; i++)
                    wanted[i] = integer_at(x, row * size + first + i * step);
                const int64_t found = find_ngram(sorted, wanted);
                if (found < 0)
                    continue;
                float *count = (float *)y->data + row * width + places->ints[found];
                *count = (weights->count && mode != COUNTS ? weights->floats[found] : 1) +
                         (mode == WEIGHTS_IF_PRESENT ? 0 : *count);
            }
    return RESTRIDE_OK;
}

static restride_status sort_and_count(const struct op_call *call, struct section section, int64_t first)
{
    const bool needs_order = !is_sorted(section);
    int64_t *wanted = memory_resize(NULL, (size_t)(section.length + (needs_order ? section.count : 0)), sizeof *wanted);
    TRY_ALLOC(wanted);
    const struct sorted_section sorted = {section, needs_order ? wanted + section.length : NULL, first};
    if (needs_order)
        sort_ngrams(section.pool, section.length, section.count, sorted.order);
    const restride_status status = count_section(call, &sorted, wanted);
    memory_free(wanted);
    return status;
}

static restride_status tf_idf_reference(const struct op_call *call)
{
    memset(call->outputs[0]->data, 0, tensor_bytes(call->outputs[0]));
    int64_t first = 0;
    for (size_t index = 0; index < attr_named(call->attrs, "ngram_counts")->count; index++) {
        struct section section;
        TRY(read_section(call->attrs, index, &section));
        if (section.count && section.length >= attr_int(call->attrs, "min_gram_length") &&
            section.length <= attr_int(call->attrs, "max_gram_length"))
            TRY(sort_and_count(call, section, first));
        first += section.count;
    }
    return RESTRIDE_OK;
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
