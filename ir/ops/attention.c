/* Attention on [..., heads, length, size]. The axes before the last two broadcast, and a head of the keys and values
 * may serve a group of query heads. */
#include "ir/semantics/attention.h"

#include "base/memory.h"
#include "ir/ops/rules.h"

static restride_status attention_types(const struct op_call *call)
{
    TRY(require_class(call, QUERY_INPUT, FLOATS));
    for (size_t i = KEY_INPUT; i < call->input_count; i++)
        if (i != KEY_COUNTS_INPUT && i != QUERY_OFFSETS_INPUT)
            TRY(require_same_type(call, i, QUERY_INPUT));
        else if (call->inputs[i] && call->inputs[i]->type != RESTRIDE_INT64)
            return INVALID_MODEL("input %zu is %s, but must be int64", i, type_name(call->inputs[i]->type));
    call->outputs[0]->type = call->inputs[QUERY_INPUT]->type;
    return RESTRIDE_OK;
}

static restride_status join_heads(struct dim_table *table, int64_t shared, int64_t *heads)
{
    if (shared == 1 || shared == *heads)
        return RESTRIDE_OK;
    if (*heads == 1)
        *heads = shared;
    else if (!dim_is_integer(*heads))
        *heads = dim_max(table, *heads, shared);
    else if (dim_is_integer(shared) && (shared == 0 || *heads % shared))
        return INVALID_MODEL("%" PRId64 " heads cannot form %" PRId64 " groups", *heads, shared);
    return RESTRIDE_OK;
}

/* The scores have the rows of the queries, and a column for each key. */
static restride_status shape_of_scores(const struct op_call *call, restride_shape *scores)
{
    const restride_shape *query = &call->inputs[QUERY_INPUT]->shape, *key = &call->inputs[KEY_INPUT]->shape;
    const int rank = query->rank, heads = rank - 3;
    *scores = *query;
    scores->dims[rank - 1] = 1;
    for (size_t i = KEY_INPUT; i <= VALUE_INPUT; i++) {
        restride_shape batch = call->inputs[i]->shape;
        TRY(join_heads(call->dims, batch.dims[heads], &scores->dims[heads]));
        batch.dims[heads] = batch.dims[rank - 2] = batch.dims[rank - 1] = 1;
        TRY(broadcast_shapes(call->dims, scores, &batch, scores));
    }
    if (call_input(call, MASK_INPUT)) {
        restride_shape rows = call->inputs[MASK_INPUT]->shape;
        if (rows.rank < 1 || rows.rank > rank)
            return INVALID_MODEL("the mask has rank %d, but must have 1 to %d", rows.rank, rank);
        if (rows.dims[rows.rank - 1] != 1 && dims_conflict(rows.dims[rows.rank - 1], key->dims[rank - 2]))
            return INVALID_MODEL("the mask %s does not suit the keys %s", shape_text(&rows).chars,
                                 shape_text(key).chars);
        rows.dims[rows.rank - 1] = 1;
        TRY(broadcast_shapes(call->dims, scores, &rows, scores));
    }
    if (call_input(call, SINKS_INPUT))
        TRY(require_broadcasts_to(&call->inputs[SINKS_INPUT]->shape, scores, "the sinks"));
    scores->dims[rank - 1] = key->dims[rank - 2];
    return RESTRIDE_OK;
}

static restride_status attention_shapes(const struct op_call *call)
{
    const restride_shape *query = &call->inputs[QUERY_INPUT]->shape, *key = &call->inputs[KEY_INPUT]->shape;
    const restride_shape *value = &call->inputs[VALUE_INPUT]->shape;
    const int rank = query->rank;
    TRY(require_rank(call->inputs[QUERY_INPUT], 3, "the query"));
    if (key->rank != rank || value->rank != rank || dims_conflict(query->dims[rank - 1], key->dims[rank - 1]) ||
        dims_conflict(key->dims[rank - 2], value->dims[rank - 2]))
        return INVALID_MODEL("the queries %s, the keys %s and the values %s do not fit each other",
                             shape_text(query).chars, shape_text(key).chars, shape_text(value).chars);
    restride_shape *result = &call->outputs[0]->shape;
    TRY(shape_of_scores(call, result));
    result->dims[rank - 1] = value->dims[rank - 1];
    for (size_t i = KEY_COUNTS_INPUT; i <= QUERY_OFFSETS_INPUT; i++)
        if (call_input(call, i))
            TRY(require_broadcasts_to(&call->inputs[i]->shape, &(restride_shape){1, {result->dims[0]}},
                                      i == KEY_COUNTS_INPUT ? "the counts of keys" : "the offsets of the queries"));
    return RESTRIDE_OK;
}

/* Where an operand's row starts for a row of the result. Keys and values give the first row of their matrix. */
static int64_t row_start(const struct op_call *call, size_t input, int64_t row)
{
    const restride_shape *result = &call->outputs[0]->shape, *shape = &call->inputs[input]->shape;
    int64_t start = 0, stride = shape->rank ? shape->dims[shape->rank - 1] : 1;
    for (int own = shape->rank - 2, axis = result->rank - 2; own >= 0; stride *= shape->dims[own--], axis--) {
        if (axis < result->rank - 2 || (input != KEY_INPUT && input != VALUE_INPUT))
            start += row % result->dims[axis] / (result->dims[axis] / shape->dims[own]) * stride;
        row /= result->dims[axis];
    }
    return start;
}

static int64_t of_sample(const struct tensor *tensor, int64_t sample, int64_t fallback)
{
    return tensor ? integer_at(tensor, tensor_count(tensor) == 1 ? 0 : sample) : fallback;
}

static struct key_range keys_of_row(const struct op_call *call, int64_t row)
{
    const restride_shape *result = &call->outputs[0]->shape;
    const int64_t sample = row / shape_product(result, 1, result->rank - 1);
    const int64_t keys = call->inputs[KEY_INPUT]->shape.dims[result->rank - 2];
    return keys_seen((struct attention_window){attr_int(call->attrs, "left_window_size"),
                                               attr_int(call->attrs, "right_window_size")},
                     clamp_i64(of_sample(call_input(call, KEY_COUNTS_INPUT), sample, keys), 0, keys),
                     of_sample(call_input(call, QUERY_OFFSETS_INPUT), sample, 0), row % result->dims[result->rank - 2]);
}

/* Returns whether the mask hides them all. */
static bool score_row(const struct op_call *call, int64_t row, struct key_range seen, double *scores)
{
    const struct tensor *query = call->inputs[QUERY_INPUT], *mask = call_input(call, MASK_INPUT);
    const int64_t depth = query->shape.dims[query->shape.rank - 1];
    const int64_t first = row_start(call, QUERY_INPUT, row), keys = row_start(call, KEY_INPUT, row);
    const double given = attr_float(call->attrs, "scale"), cap = attr_float(call->attrs, "softcap");
    const double scale = given != 0 ? given : 1 / sqrt((double)depth);
    const int64_t mask_first = mask ? row_start(call, MASK_INPUT, row) : 0;
    const int64_t mask_step = mask && mask->shape.dims[mask->shape.rank - 1] != 1;
    bool is_blind = true;
    for (int64_t key = seen.first; key < seen.end; key++) {
        double sum = 0;
        for (int64_t k = 0; k < depth; k++)
            sum += real_at(query, first + k) * real_at(call->inputs[KEY_INPUT], keys + key * depth + k);
        const double bias = mask ? real_at(mask, mask_first + key * mask_step) : 0;
        scores[key] = (cap > 0 ? cap * tanh(sum * scale / cap) : sum * scale) + bias;
        /* A mask of the lowest float swallows the scores, as it does where the model is spelled out. */
        if (query->type != RESTRIDE_FLOAT64)
            scores[key] = (float)scores[key];
        is_blind &= bias == -INFINITY;
    }
    return is_blind;
}

static void attend_row(const struct op_call *call, int64_t row, double *weights)
{
    const struct tensor *result = call->outputs[0], *sinks = call_input(call, SINKS_INPUT);
    const struct key_range seen = keys_of_row(call, row);
    const bool is_blind = score_row(call, row, seen, weights);
    const double sink = sinks ? real_at(sinks, row_start(call, SINKS_INPUT, row)) : -INFINITY;
    double greatest = sink;
    for (int64_t key = seen.first; key < seen.end; key++)
        greatest = fmax(greatest, weights[key]);
    double total = sinks ? exp(sink - greatest) : 0;
    for (int64_t key = seen.first; key < seen.end; key++)
        total += weights[key] = exp(weights[key] - greatest);
    const bool is_zero = isnan(total) && attr_int(call->attrs, "nan_to_zero");
    const bool is_skipped = is_blind && attr_int(call->attrs, "blind_to_zero");
    const int64_t width = result->shape.dims[result->shape.rank - 1], values = row_start(call, VALUE_INPUT, row);
    for (int64_t column = 0; column < width; column++) {
        double sum = 0;
        for (int64_t key = seen.first; !is_skipped && key < seen.end; key++)
            sum += (is_zero ? 0 : weights[key] / total) *
                   real_at(call->inputs[VALUE_INPUT], values + key * width + column);
        set_real(result, row * width + column, sum);
    }
}

static restride_status attention_reference(const struct op_call *call)
{
    const restride_shape *result = &call->outputs[0]->shape;
    double *weights = memory_zeroed((size_t)call->inputs[KEY_INPUT]->shape.dims[result->rank - 2] + 1, sizeof *weights);
    TRY_ALLOC(weights);
    restride_status status = RESTRIDE_OK;
    for (int64_t row = 0; status == RESTRIDE_OK && row < shape_product(result, 0, result->rank - 1); row++) {
        attend_row(call, row, weights);
        status = check_cancelled(call->is_cancelled);
    }
    memory_free(weights);
    return status;
}

static double attention_work(const struct op_call *call)
{
    const restride_shape *result = &call->outputs[0]->shape, *key = &call->inputs[KEY_INPUT]->shape;
    return (double)shape_product(result, 0, result->rank - 1) * (double)key->dims[key->rank - 2] *
           (double)(key->dims[key->rank - 1] + result->dims[result->rank - 1]);
}

static const struct attr_schema attention_attrs[] = {
    FLOAT_SCHEMA("scale", 0),           FLOAT_SCHEMA("softcap", 0),
    INT_SCHEMA("left_window_size", -1), INT_SCHEMA("right_window_size", -1),
    INT_SCHEMA("nan_to_zero", 0),       INT_SCHEMA("blind_to_zero", 0)};

const struct op_def attention_op = {"Attention", ARITY(3, SINKS_INPUT + 1), ATTRS(attention_attrs),
                                    RULES(attention_types, attention_shapes, attention_reference, attention_work)};
