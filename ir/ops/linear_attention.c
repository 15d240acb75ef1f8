/* LinearAttention: each head keeps a matrix, which every token decays, corrects and reads. It computes in float32. */
#include "base/memory.h"
#include "base/sizes.h"
#include "ir/ops/rules.h"

enum { QUERY, KEY, VALUE, PAST_STATE, DECAY, BETA };
enum { RESULT, PRESENT_STATE, ALL_STATES };
enum { GATED_DELTA, GATED, DELTA, LINEAR };
enum { CHUNK = 8 };

struct heads {
    int64_t query, key, state, result;
};

static struct heads heads_of(restride_attrs attrs)
{
    const int64_t query = attr_int(attrs, "q_num_heads");
    const int64_t key = attr_int(attrs, "kv_num_heads");
    const int64_t value = attr_int(attrs, "v_num_heads");
    return (struct heads){query, key, value ? value : key, value ? value : query};
}

static restride_status linear_attention_types(const struct op_call *call)
{
    const struct heads heads = heads_of(call->attrs);
    if (heads.key < 1 || heads.query < 1 || heads.state < 1 || heads.query % heads.key || heads.state % heads.key ||
        (attr_int(call->attrs, "v_num_heads") && heads.query != heads.key))
        return INVALID_MODEL("kv_num_heads must divide q_num_heads, or equal it and divide v_num_heads");
    const restride_attr *rule = attr_named(call->attrs, "update_rule");
    const bool decays = rule->integer == GATED_DELTA || rule->integer == GATED;
    const bool corrects = rule->integer == GATED_DELTA || rule->integer == DELTA;
    if (decays == !call_input(call, DECAY) || corrects == !call_input(call, BETA))
        return INVALID_MODEL("the rule %s takes %s decay and %s beta", rule->text, decays ? "a" : "no",
                             corrects ? "a" : "no");
    for (size_t i = 0; i < call->input_count; i++)
        TRY(require_class(call, i, FLOATS));
    for (size_t i = 0; i < call->output_count; i++)
        if (call->outputs[i])
            call->outputs[i]->type = call->inputs[i && call_input(call, PAST_STATE) ? PAST_STATE : QUERY]->type;
    return RESTRIDE_OK;
}

/* It has a row for each token, of one of two widths. */
static restride_status require_rows(const struct op_call *call, size_t index, int64_t width, int64_t other_width)
{
    const struct tensor *input = call_input(call, index);
    const int64_t *dims = call->inputs[QUERY]->shape.dims;
    const bool is_other = !call->symbol_values || dim_is_integer(other_width);
    if (input && shapes_conflict(&input->shape, &(restride_shape){3, {dims[0], dims[1], width}}) &&
        (!is_other || shapes_conflict(&input->shape, &(restride_shape){3, {dims[0], dims[1], other_width}})))
        return INVALID_MODEL("the shape %s of input %zu does not suit the query and the numbers of heads",
                             shape_text(&input->shape).chars, index);
    return RESTRIDE_OK;
}

static restride_status linear_attention_shapes(const struct op_call *call)
{
    struct dim_table *table = call->dims;
    const struct heads heads = heads_of(call->attrs);
    TRY(require_rank(call->inputs[QUERY], 3, "the query"));
    TRY(require_rank(call->inputs[VALUE], 3, "the value"));
    const int64_t *query = call->inputs[QUERY]->shape.dims;
    const int64_t key_size = dim_floor_div(table, query[2], heads.query);
    const int64_t value_size = dim_floor_div(table, call->inputs[VALUE]->shape.dims[2], heads.state);
    if (key_size == 0 || value_size == 0)
        return INVALID_MODEL("its heads are empty");
    const int64_t widths[] = {[QUERY] = dim_mul(table, heads.query, key_size),
                              [KEY] = dim_mul(table, heads.key, key_size),
                              [VALUE] = dim_mul(table, heads.state, value_size)};
    for (size_t i = QUERY; i <= VALUE; i++)
        TRY(require_rows(call, i, widths[i], widths[i]));
    TRY(require_rows(call, DECAY, heads.state, dim_mul(table, heads.state, key_size)));
    TRY(require_rows(call, BETA, heads.state, 1));
    const restride_shape shapes[] = {[RESULT] = {3, {query[0], query[1], dim_mul(table, heads.result, value_size)}},
                                     [PRESENT_STATE] = {4, {query[0], heads.state, key_size, value_size}},
                                     [ALL_STATES] = {5, {query[0], query[1], heads.state, key_size, value_size}}};
    TRY(require_input_shape(call, PAST_STATE, &shapes[PRESENT_STATE], "past_state"));
    for (size_t i = 0; i < call->output_count; i++)
        if (call->outputs[i])
            call->outputs[i]->shape = shapes[i];
    return RESTRIDE_OK;
}

struct recurrence {
    const struct op_call *call;
    struct heads heads;
    int64_t key_size, value_size;
    int64_t width; /* of the rows below: whole chunks, so that the loops over them are vectorised */
    double scale;
    float *state, *update, *reading;
};

static inline void add_scaled(float *restrict to, const float *restrict from, float factor, int64_t width)
{
    for (int64_t first = 0; first < width; first += CHUNK)
        for (int i = 0; i < CHUNK; i++)
            to[first + i] += factor * from[first + i];
}

/* The product of a head's vector and the state. */
static void read_state(const struct recurrence *job, const struct tensor *vectors, int64_t index)
{
    for (int64_t i = 0; i < job->width; i++)
        job->reading[i] = 0;
    for (int64_t row = 0; row < job->key_size; row++)
        add_scaled(job->reading, job->state + row * job->width, (float)real_at(vectors, index * job->key_size + row),
                   job->width);
}

static void decay_state(const struct recurrence *job, const struct tensor *decay, int64_t index)
{
    const bool is_per_head = decay->shape.dims[2] == job->heads.state;
    const float shared = is_per_head ? expf((float)real_at(decay, index)) : 1;
    for (int64_t row = 0; row < job->key_size; row++) {
        const float factor = is_per_head ? shared : expf((float)real_at(decay, index * job->key_size + row));
        for (float *chunk = job->state + row * job->width, *end = chunk + job->width; chunk < end; chunk += CHUNK)
            for (int i = 0; i < CHUNK; i++)
                chunk[i] *= factor;
    }
}

static void store_state(const struct recurrence *job, size_t output, int64_t index)
{
    const struct tensor *states = call_output(job->call, output);
    for (int64_t row = 0; states && row < job->key_size; row++)
        for (int64_t i = 0; i < job->value_size; i++)
            set_real(states, (index * job->key_size + row) * job->value_size + i, job->state[row * job->width + i]);
}

static void take_token(const struct recurrence *job, int64_t token, int64_t head)
{
    const struct op_call *call = job->call;
    const struct heads heads = job->heads;
    const struct tensor *beta = call_input(call, BETA);
    const int64_t index = token * heads.state + head;
    const int64_t key = index / (heads.state / heads.key);
    if (call_input(call, DECAY))
        decay_state(job, call->inputs[DECAY], index);
    if (beta)
        read_state(job, call->inputs[KEY], key);
    const float rate = beta ? (float)real_at(beta, beta->shape.dims[2] == 1 ? token : index) : 1;
    for (int64_t i = 0; i < job->value_size; i++) {
        const float value = (float)real_at(call->inputs[VALUE], index * job->value_size + i);
        job->update[i] = beta ? rate * (value - job->reading[i]) : value;
    }
    for (int64_t row = 0; row < job->key_size; row++)
        add_scaled(job->state + row * job->width, job->update,
                   (float)real_at(call->inputs[KEY], key * job->key_size + row), job->width);
    store_state(job, ALL_STATES, index);
    const int64_t readers = heads.result / heads.state;
    for (int64_t reader = index * readers; reader < (index + 1) * readers; reader++) {
        read_state(job, call->inputs[QUERY], reader / (heads.result / heads.query));
        for (int64_t i = 0; i < job->value_size; i++)
            set_real(call->outputs[RESULT], reader * job->value_size + i, job->scale * job->reading[i]);
    }
}

static restride_status run_head(const struct recurrence *job, int64_t sample, int64_t head)
{
    const struct tensor *past = call_input(job->call, PAST_STATE);
    const int64_t length = job->call->inputs[QUERY]->shape.dims[1];
    const int64_t index = sample * job->heads.state + head;
    for (int64_t row = 0; row < job->key_size; row++)
        for (int64_t i = 0; i < job->value_size; i++)
            job->state[row * job->width + i] =
                past ? (float)real_at(past, (index * job->key_size + row) * job->value_size + i) : 0;
    for (int64_t token = 0; token < length; token++) {
        TRY(check_cancelled(job->call->is_cancelled));
        take_token(job, sample * length + token, head);
    }
    store_state(job, PRESENT_STATE, index);
    return RESTRIDE_OK;
}

static restride_status linear_attention_reference(const struct op_call *call)
{
    struct recurrence job = {call, heads_of(call->attrs)};
    job.key_size = call->inputs[QUERY]->shape.dims[2] / job.heads.query;
    job.value_size = call->inputs[VALUE]->shape.dims[2] / job.heads.state;
    job.width = round_up(job.value_size, CHUNK);
    job.scale = attr_float(call->attrs, "scale") ? attr_float(call->attrs, "scale") : 1 / sqrt((double)job.key_size);
    TRY_ALLOC(job.state = memory_zeroed((size_t)job.key_size + 2, (size_t)job.width * sizeof *job.state));
    job.update = job.state + job.key_size * job.width;
    job.reading = job.update + job.width;
    restride_status status = RESTRIDE_OK;
    for (int64_t sample = 0; sample < call->inputs[QUERY]->shape.dims[0]; sample++)
        for (int64_t head = 0; status == RESTRIDE_OK && head < job.heads.state; head++)
            status = run_head(&job, sample, head);
    memory_free(job.state);
    return status;
}

static const char *const update_rules[] = {
    [GATED_DELTA] = "gated_delta", [GATED] = "gated", [DELTA] = "delta", [LINEAR] = "linear", NULL};

static const struct attr_schema linear_attention_attrs[] = {REQUIRED_SCHEMA("q_num_heads", RESTRIDE_ATTR_INT),
                                                            REQUIRED_SCHEMA("kv_num_heads", RESTRIDE_ATTR_INT),
                                                            INT_SCHEMA("v_num_heads", 0),
                                                            CHOICE_SCHEMA("update_rule", update_rules),
                                                            FLOAT_SCHEMA("scale", 0),
                                                            INT_SCHEMA("chunk_size", 64)};

const struct op_def linear_attention_op = {
    "LinearAttention",
    .min_inputs = 3,
    .max_inputs = 6,
    .min_outputs = 1,
    .max_outputs = 3,
    ATTRS(linear_attention_attrs),
    RULES(linear_attention_types, linear_attention_shapes, linear_attention_reference, row_squared_work)};
