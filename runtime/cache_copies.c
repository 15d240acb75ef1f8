/* Copies the rows of caches, where they cannot stay in place. */
#include "runtime/request.h"

#include "ir/ops/tensor.h"

#include <string.h>

/* It only has to tell the executor whether more threads are worth waking. */
#define NANOSECONDS_PER_BYTE 0.08

struct cache_view dense_cache_view(void *data, const restride_shape *shape)
{
    return (struct cache_view){
        data, {shape_product(shape, 1, CACHE_RANK), shape_product(shape, 2, CACHE_RANK), shape->dims[3], 1}};
}

bool cache_view_equals(const struct cache_view *a, const struct cache_view *b, const restride_shape *shape)
{
    for (int axis = 0; axis < CACHE_RANK; axis++)
        if (shape->dims[axis] > 1 && a->strides[axis] != b->strides[axis])
            return false;
    return a->data == b->data;
}

static void copy_head(const struct cache_copy *copy, int64_t sample, int64_t head)
{
    const int64_t size = copy->shape->dims[3], chosen = copy->order ? integer_at(copy->order, sample) : sample;
    const int64_t old_sample = chosen < 0 ? chosen + copy->old_samples : chosen;
    const int64_t rows = !copy->order || (old_sample >= 0 && old_sample < copy->old_samples) ? copy->rows : 0;
    float *to = (float *)copy->to.data + sample * copy->to.strides[0] + head * copy->to.strides[1];
    const int64_t rows_at_once = copy->from.strides[CACHE_LENGTH_AXIS] == size ? rows : 1;
    for (int64_t row = 0; row < rows; row += rows_at_once)
        memcpy(to + row * size,
               (const float *)copy->from.data + old_sample * copy->from.strides[0] + head * copy->from.strides[1] +
                   row * copy->from.strides[CACHE_LENGTH_AXIS],
               (size_t)(rows_at_once * size) * sizeof *to);
    if (copy->zeroed_end > rows)
        memset(to + rows * size, 0, (size_t)((copy->zeroed_end - rows) * size) * sizeof *to);
}

static restride_status run_copy(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)operands, (void)scratch;
    const struct cache_copy *copy = (const struct cache_copy *)state + item;
    for (int64_t sample = 0; sample < copy->shape->dims[0]; sample++)
        for (int64_t head = 0; head < copy->shape->dims[1]; head++)
            copy_head(copy, sample, head);
    return RESTRIDE_OK;
}

restride_status copy_caches(restride_request *request, size_t count)
{
    restride_scheduled_task task = {{run_copy, request->copies, count}};
    for (const struct cache_copy *copy = request->copies; copy < request->copies + count; copy++)
        task.task.cost += NANOSECONDS_PER_BYTE * sizeof(float) *
                          (double)(shape_product(copy->shape, 0, 2) * copy->shape->dims[3]) * (double)copy->rows;
    const struct provider *executor = request->model->target.executor;
    const restride_run run = {sizeof run, &task, count > 0, (void *const[]){NULL}, .stream = request->stream};
    size_t failed;
    return provider_status(executor, executor->plugin.execute(executor->device, &run, &failed));
}

restride_status make_pasts_dense(restride_request *request)
{
    const struct decoder *decoder = &request->model->decoder;
    size_t count = 0;
    for (size_t i = 0; i < decoder->caches.count; i++) {
        struct request_cache *cache = &request->caches[i];
        struct tensor *input = &request->inputs[decoder->caches.items[i].input];
        struct cache_view dense = dense_cache_view(cache->past.data, &input->shape);
        if (!cache->past.data || !tensor_bytes(input) || cache_view_equals(&cache->past, &dense, &input->shape))
            continue;
        TRY(reserve(&cache->copy, tensor_bytes(input)));
        input->data = dense.data = cache->copy.data;
        request->is_prepared = false;
        request->copies[count++] =
            (struct cache_copy){cache->past, dense, &input->shape, input->shape.dims[CACHE_LENGTH_AXIS]};
    }
    return count ? copy_caches(request, count) : RESTRIDE_OK;
}
