/* Runs a decoder as its prologue and its body, with the caches in place. Whatever is unusual about a call, a wrong
 * input included, is left to the plan of the whole graph. */
#include "runtime/request.h"

#include "ir/ops/tensor.h"
#include "ir/symbols.h"
#include "ir/tensor/desc.h"

#include <string.h>

enum {
    LEAST_CAPACITY = 256,
    /* Copying so much once more takes as long as binding a node. */
    COPIED_BYTES_PER_NODE = 32 << 10,
};

static const struct cache *cache_at(const restride_request *request, size_t index)
{
    return &request->model->decoder.caches.items[index];
}

static size_t cache_count(const restride_request *request)
{
    return request->model->decoder.caches.count;
}

static bool is_state(const restride_request *request, size_t index)
{
    return cache_at(request, index)->input >= shown_input_count(request->model);
}

static restride_shape at_capacity(const restride_request *request, size_t index)
{
    restride_shape shape = request->caches[index].shape;
    shape.dims[CACHE_LENGTH_AXIS] = request->capacity;
    return shape;
}

/* Choosing */

/* All caches must have the same lengths, and pasts that fit them. */
static bool find_shapes(restride_request *request)
{
    const struct graph *graph = request->model->graph;
    for (size_t i = 0; i < cache_count(request); i++) {
        const struct cache *cache = cache_at(request, i);
        restride_shape *present = &request->caches[i].shape, past = request->inputs[cache->input].shape;
        *present = cache->shape;
        for (int axis = 0; axis < CACHE_RANK; axis++)
            present->dims[axis] = dim_evaluate(graph->dims, cache->shape.dims[axis], request->symbol_values);
        if (i == 0) {
            request->old_length = past.dims[CACHE_LENGTH_AXIS];
            request->new_length = present->dims[CACHE_LENGTH_AXIS];
        }
        if (past.dims[CACHE_LENGTH_AXIS] != request->old_length ||
            request->new_length < max_i64(1, request->old_length))
            return false;
        past.dims[CACHE_LENGTH_AXIS] = request->new_length;
        if (cache->order != NO_INDEX)
            past.dims[0] = request->inputs[cache->order].shape.dims[0];
        size_t bytes;
        if (!shape_equal(&past, present) || shape_bytes(present, RESTRIDE_FLOAT32, &bytes) != RESTRIDE_OK || !bytes)
            return false;
    }
    return true;
}

/* The rows that a buffer has room for, if it is bound as both the past and the present; or 0. */
static int64_t bound_capacity(const restride_request *request, size_t index)
{
    const struct request_cache *cache = &request->caches[index];
    const struct request_output *output = &request->outputs[cache_at(request, index)->output];
    const int64_t *dims = cache->shape.dims, row_bytes = dims[0] * dims[1] * dims[3] * (int64_t)sizeof(float);
    if (!output->bound || output->bound != cache->past.data || cache_at(request, index)->order != NO_INDEX)
        return 0;
    const int64_t most = (int64_t)(output->capacity / (size_t)row_bytes);
    restride_shape whole = cache->shape;
    whole.dims[CACHE_LENGTH_AXIS] = dims[1] > 1   ? cache->past.strides[1] / dims[3]
                                    : dims[0] > 1 ? cache->past.strides[0] / dims[3]
                                                  : most;
    const int64_t capacity = whole.dims[CACHE_LENGTH_AXIS];
    if (capacity < 1 || capacity > most)
        return 0;
    const struct cache_view dense = dense_cache_view(output->bound, &whole);
    return cache_view_equals(&cache->past, &dense, &request->inputs[cache_at(request, index)->input].shape) ? capacity
                                                                                                            : 0;
}

static int64_t capacity_for(int64_t length)
{
    int64_t capacity = LEAST_CAPACITY;
    while (capacity < length)
        capacity *= 2;
    return capacity;
}

static enum decoding choose_way(restride_request *request)
{
    const restride_model *model = request->model;
    bool is_bound = true, is_kept = true;
    double bytes = 0;
    request->capacity = bound_capacity(request, 0);
    for (size_t i = 0; i < cache_count(request); i++) {
        is_bound &= request->capacity && bound_capacity(request, i) == request->capacity;
        is_kept &= model->settings.options.strided_outputs || is_state(request, i);
        bytes += sizeof(float) * (double)shape_count(&request->caches[i].shape);
    }
    if (is_bound)
        return IN_BOUND_BUFFERS;
    request->capacity = capacity_for(request->new_length);
    if (is_kept)
        return AS_VIEWS;
    /* A profile is of the whole graph where it can be. */
    const bool is_watched = request->wants_whole_plan || request->is_profiling || request->item_observer;
    return !is_watched && !model->settings.options.strided_outputs &&
                   !planner_is_static(model->variants->caches->planner) &&
                   bytes < COPIED_BYTES_PER_NODE * (double)model->graph->node_count
               ? BY_COPY
               : NOT_DECODING;
}

static struct tensor result_of_prologue(const restride_request *request, size_t index)
{
    const restride_desc *desc = &request->prologue.plan->plan->outputs[index]->desc;
    return (struct tensor){desc->type, desc->shape};
}

static bool shape_body_inputs(restride_request *request)
{
    const struct excerpt *body = request->model->body.excerpt;
    for (size_t i = 0; i < body->sources.count; i++) {
        const struct source *source = &body->sources.items[i];
        struct tensor *input = &request->body.inputs[i];
        if (source->kind == FROM_PROLOGUE || source->kind == FROM_MASK)
            *input = result_of_prologue(request, source->index);
        else if (source->kind == FROM_CACHE)
            *input = (struct tensor){RESTRIDE_FLOAT32, at_capacity(request, source->index)};
        else if (source->kind == FROM_OLD_LENGTH || source->kind == FROM_NEW_LENGTH)
            *input = (struct tensor){RESTRIDE_INT64,
                                     {1, {1}},
                                     source->kind == FROM_OLD_LENGTH ? &request->old_length : &request->new_length};
        if (source->kind != FROM_MASK)
            continue;
        if (input->shape.rank < 1 || input->shape.dims[input->shape.rank - 1] != request->new_length)
            return false;
        input->shape.dims[input->shape.rank - 1] = request->capacity;
    }
    return true;
}

void choose_decoding(restride_request *request)
{
    restride_model *model = request->model;
    request->decoding = NOT_DECODING;
    if (!cache_count(request) || request->variant != model->variants ||
        graph_bind_symbols(model->graph, request->inputs, request->symbol_values) != RESTRIDE_OK ||
        !find_shapes(request))
        return;
    const enum decoding way = choose_way(request);
    if (way != NOT_DECODING && gather_part_inputs(request, &model->prologue, &request->prologue) &&
        gather_part_inputs(request, &model->body, &request->body) &&
        plan_part_run(request, &model->prologue, &request->prologue) == RESTRIDE_OK && shape_body_inputs(request))
        request->decoding = way;
}

/* Running */

static restride_status take_prologue_results(restride_request *request)
{
    const struct excerpt *body = request->model->body.excerpt;
    size_t bytes = 0;
    for (size_t i = 0; i < body->sources.count; i++)
        bytes += body->sources.items[i].kind == FROM_MASK ? tensor_bytes(&request->body.inputs[i]) : 0;
    TRY(reserve(&request->masks, bytes));
    float *padded = request->masks.data;
    for (size_t i = 0; i < body->sources.count; i++) {
        const struct source *source = &body->sources.items[i];
        struct tensor *input = &request->body.inputs[i];
        if (source->kind == FROM_PROLOGUE)
            input->data = request->prologue.outputs[source->index];
        if (source->kind != FROM_MASK)
            continue;
        input->data = padded;
        const float *from = request->prologue.outputs[source->index];
        for (int64_t row = tensor_count(input) / request->capacity; row > 0; row--) {
            memcpy(padded, from, (size_t)request->new_length * sizeof *padded);
            padded += request->capacity;
            from += request->new_length;
        }
    }
    return RESTRIDE_OK;
}

/* Tells whether the new rows leave the old ones as they are. */
static restride_status check_starts(const restride_request *request, size_t index, bool *keeps_old_rows)
{
    const struct cache *cache = cache_at(request, index);
    const struct tensor *starts = cache->starts == NO_INDEX ? NULL : &request->body.inputs[cache->starts];
    const int64_t added = dim_evaluate(request->model->graph->dims, cache->added, request->symbol_values);
    *keeps_old_rows = true;
    for (int64_t i = 0; starts && i < tensor_count(starts); i++) {
        TRY(check_cache_room(integer_at(starts, i), added, request->new_length));
        *keeps_old_rows &= integer_at(starts, i) >= request->old_length;
    }
    return RESTRIDE_OK;
}

/* Gives NULL if each sample continues itself. */
static restride_status find_order(const restride_request *request, size_t index, const struct tensor **order)
{
    const struct cache *cache = cache_at(request, index);
    const struct tensor *given = cache->order == NO_INDEX ? NULL : &request->inputs[cache->order];
    const int64_t samples = request->inputs[cache->input].shape.dims[0];
    *order = given && tensor_count(given) != samples ? given : NULL;
    for (int64_t i = 0; given && i < tensor_count(given); i++) {
        const int64_t sample = integer_at(given, i);
        if (request->old_length && !cache->zero_outside && (sample < -samples || sample >= samples))
            return INVALID_ARGUMENT("input \"%s\" has %" PRId64 ", but the cache has %" PRId64 " samples",
                                    request->model->inputs[cache->order].name, sample, samples);
        *order = sample == i ? *order : given;
    }
    return RESTRIDE_OK;
}

static bool may_write_room(const restride_request *request, size_t index, struct room *room, int64_t first)
{
    const struct request_cache *cache = &request->caches[index];
    const restride_shape shape = at_capacity(request, index);
    return room && shape_equal(&room->shape, &shape) &&
           !spans_find(&request->input_spans, room->data, elements_bytes(RESTRIDE_FLOAT32, shape_count(&shape))) &&
           room_claim(room, first, request->new_length, (size_t)(room == cache->room) + (room == cache->past_room));
}

static bool grows_in_place(const restride_request *request, size_t index)
{
    const struct request_cache *cache = &request->caches[index];
    if (!cache->past_room)
        return false;
    const struct cache_view whole = dense_cache_view(cache->past_room->data, &cache->past_room->shape);
    return cache_view_equals(&cache->past, &whole, &request->inputs[cache_at(request, index)->input].shape) &&
           may_write_room(request, index, cache->past_room, request->old_length);
}

/* Finds the present its place, and says what must be copied there. */
static restride_status place_present(restride_request *request, size_t index, struct cache_copy *copy)
{
    const int64_t no_row = -1;
    struct request_cache *cache = &request->caches[index];
    const restride_shape shape = at_capacity(request, index);
    bool keeps_old_rows;
    *copy = (struct cache_copy){cache->past, .shape = &cache->shape, request->old_length, request->new_length};
    TRY(check_starts(request, index, &keeps_old_rows));
    TRY(find_order(request, index, &copy->order));
    copy->old_samples = request->inputs[cache_at(request, index)->input].shape.dims[0];
    void *data = cache->past.data;
    if (request->decoding != IN_BOUND_BUFFERS) {
        struct room *room = NULL;
        if (keeps_old_rows && !copy->order && grows_in_place(request, index)) {
            room = room_retain(cache->past_room);
        } else if (cache->room != cache->past_room && may_write_room(request, index, cache->room, no_row)) {
            room = room_retain(cache->room);
        } else {
            TRY(room_create(request->model, index, &shape, &room));
            room_claim(room, 0, request->new_length, 1);
        }
        room_release(cache->room);
        cache->room = room;
        data = room->data;
    }
    copy->to = cache->present = dense_cache_view(data, &shape);
    /* In place, only the rows that the body may leave unwritten need zeros. */
    if (data == cache->past.data) {
        copy->to.data = (float *)data + request->old_length * shape.dims[3];
        copy->rows = 0;
        copy->zeroed_end = request->new_length - request->old_length;
    }
    return RESTRIDE_OK;
}

static restride_status deliver_copies(restride_request *request)
{
    size_t count = 0;
    for (size_t i = 0; i < cache_count(request); i++) {
        struct request_cache *cache = &request->caches[i];
        const struct cache_view dense =
            dense_cache_view(request->output_data[cache_at(request, i)->output], &cache->shape);
        request->copies[count++] = (struct cache_copy){cache->present, dense, &cache->shape, request->new_length};
    }
    return copy_caches(request, count);
}

restride_status run_decoder(restride_request *request)
{
    const struct excerpt *body = request->model->body.excerpt;
    TRY_IN(check_cache_room(request->old_length, request->new_length - request->old_length, request->capacity),
           "\"%s\"", request->model->inputs[cache_at(request, 0)->input].name);
    TRY(execute_part(request, &request->prologue));
    TRY(take_prologue_results(request));
    memcpy((void *)request->body.outputs, (void *)request->output_data, body->graph->outputs.count * sizeof(void *));
    for (size_t i = 0; i < body->sources.count; i++) {
        const size_t index = body->sources.items[i].index;
        if (body->sources.items[i].kind != FROM_CACHE)
            continue;
        TRY_IN(place_present(request, index, &request->copies[index]), "\"%s\"", body->graph->inputs.items[i]->name);
        request->body.inputs[i].data = request->body.outputs[cache_at(request, index)->output] =
            request->caches[index].present.data;
    }
    TRY(copy_caches(request, cache_count(request)));
    TRY(place_plan(request, request->plan->plan, &(struct plan_buffers){request->body.inputs, request->body.outputs}));
    TRY(execute_plan(request, request->plan->plan));
    return request->decoding == BY_COPY ? deliver_copies(request) : RESTRIDE_OK;
}

void release_rooms(restride_request *request)
{
    for (size_t i = 0; i < cache_count(request); i++) {
        struct request_cache *cache = &request->caches[i];
        room_release(cache->room);
        cache->room = NULL;
        cache->present.data = NULL;
    }
}

bool restride_model_input_is_cache(const restride_model *model, size_t index)
{
    return index < shown_input_count(model) && cache_fed_by(model, index) != NO_INDEX;
}

restride_hold *restride_request_hold_output(const restride_request *request, size_t index)
{
    const restride_model *model = request->model;
    if (request->decoding != AS_VIEWS || index >= shown_output_count(model) ||
        model->cache_of_output[index] == NO_INDEX)
        return NULL;
    return (restride_hold *)room_retain(request->caches[model->cache_of_output[index]].room);
}

void restride_hold_release(restride_hold *hold)
{
    room_release((struct room *)hold);
}
