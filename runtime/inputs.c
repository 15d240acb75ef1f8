/* Checks and takes a request's inputs. */
#include "runtime/request.h"

#include "ir/tensor/desc.h"
#include "ir/tensor/element.h"
#include "ir/tensor/shape.h"
#include "restride/inspect.h"
#include "runtime/scalar_inputs.h"

#include <string.h>

static bool fits(const restride_shape *shape, const restride_shape *expected)
{
    for (int axis = 0; axis < expected->rank && axis < shape->rank; axis++)
        if (expected->dims[axis] >= 0 && expected->dims[axis] != shape->dims[axis])
            return false;
    return expected->rank < 0 || expected->rank == shape->rank;
}

static bool is_dense(const restride_tensor *tensor)
{
    restride_desc desc = {tensor->type, tensor->shape};
    if (!tensor->strides)
        return true;
    memcpy(desc.strides, tensor->strides, (size_t)tensor->shape.rank * sizeof *desc.strides);
    return desc_meets(&desc, RESTRIDE_LAYOUT_PLANAR, RESTRIDE_DENSE, NULL);
}

restride_status check_dense_tensor(const restride_tensor *tensor, size_t *bytes)
{
    TRY(shape_bytes(&tensor->shape, tensor->type, bytes));
    if (*bytes && !tensor->data)
        return INVALID_ARGUMENT("it has no data");
    return *bytes == 0 || is_dense(tensor) ? RESTRIDE_OK : INVALID_ARGUMENT("it must be dense and row-major");
}

static restride_status check_shape(const restride_value_info *info, const restride_shape *shape)
{
    size_t bytes;
    TRY(shape_bytes(shape, info->type, &bytes));
    if (!fits(shape, &info->shape))
        return INVALID_ARGUMENT("its shape is %s, but the model expects %s", shape_text(shape).chars,
                                shape_text(&info->shape).chars);
    return RESTRIDE_OK;
}

restride_status check_tensor(const restride_value_info *info, const restride_tensor *tensor)
{
    size_t bytes;
    if (tensor->type != info->type)
        return INVALID_ARGUMENT("its type is %s, but the model expects %s", type_name(tensor->type),
                                type_name(info->type));
    TRY(check_shape(info, &tensor->shape));
    return check_dense_tensor(tensor, &bytes);
}

static restride_status find_input(const restride_request *request, size_t index, restride_container given,
                                  const restride_value_info **info)
{
    const restride_model *model = request->model;
    *info = restride_model_input(model, index);
    if (!*info)
        return INVALID_ARGUMENT("%s: there is no input %zu", model->name, index);
    const restride_container expected = (*info)->container;
    if (given == RESTRIDE_OPTIONAL ? expected & RESTRIDE_OPTIONAL : (expected & RESTRIDE_SEQUENCE) == given)
        return RESTRIDE_OK;
    return INVALID_ARGUMENT("%s: input \"%s\" is %s, but %s was given", model->name, (*info)->name,
                            container_phrase(expected),
                            given == RESTRIDE_OPTIONAL ? "no tensor" : container_phrase(given));
}

static struct tensor borrowed(const restride_tensor *tensor)
{
    return (struct tensor){tensor->type, tensor->shape, tensor->data};
}

static void put_input(restride_request *request, size_t index, const struct tensor *tensor)
{
    struct tensor *input = &request->inputs[index];
    if (request->choice != HOLDS_FOR_THESE_SHAPES || !shape_equal(&input->shape, &tensor->shape))
        request->choice = NOT_CHOSEN;
    request->is_prepared &= input->data == tensor->data;
    request->given_ranks[index] = tensor->shape.rank;
    *input = *tensor;
}

void put_tensor(restride_request *request, size_t index, const restride_tensor *tensor)
{
    put_input(request, index, &(struct tensor){tensor->type, tensor->shape, tensor->data});
    if (cache_fed_by(request->model, index) == NO_INDEX)
        return;
    struct request_cache *cache = &request->caches[cache_fed_by(request->model, index)];
    struct cache_view past = dense_cache_view(tensor->data, &tensor->shape);
    if (tensor->strides)
        memcpy(past.strides, tensor->strides, sizeof past.strides);
    struct room *earlier = cache->past_room;
    cache->past = past;
    cache->past_room = room_find(request->model, cache_fed_by(request->model, index), tensor->data);
    room_release(earlier);
}

/* The index counts on from the inputs to the overridables. */
static restride_status take_tensor(restride_request *request, size_t index, const restride_tensor *given)
{
    const restride_value_info *info = &request->model->inputs[index];
    restride_tensor tensor = *given;
    if (info->shape.rank == 0 && stands_for_scalar(&tensor.shape))
        tensor.shape.rank = 0;
    restride_tensor checked = tensor;
    if (cache_fed_by(request->model, index) != NO_INDEX && tensor.strides && tensor.shape.rank == CACHE_RANK &&
        tensor.strides[3] == 1 && tensor.strides[0] >= 0 && tensor.strides[1] >= 0 && tensor.strides[2] >= 0)
        checked.strides = NULL;
    TRY_IN(check_tensor(info, &checked), "%s: input \"%s\"", request->model->name, info->name);
    put_tensor(request, index, &tensor);
    request->given_ranks[index] = given->shape.rank;
    return RESTRIDE_OK;
}

restride_status restride_request_set_input(restride_request *request, size_t index, const restride_tensor *tensor)
{
    const restride_value_info *info;
    TRY(find_input(request, index, tensor ? RESTRIDE_TENSOR : RESTRIDE_OPTIONAL, &info));
    if (tensor)
        return take_tensor(request, index, tensor);
    datum_release(&request->pool, &request->input_sequences[index]);
    put_input(request, index, &(struct tensor){0});
    return RESTRIDE_OK;
}

restride_status restride_request_set_overridable(restride_request *request, size_t index, const restride_tensor *tensor)
{
    const struct graph *graph = request->model->graph;
    if (index >= graph->overridables.count)
        return INVALID_ARGUMENT("%s: there is no overridable initializer %zu", request->model->name, index);
    if (tensor)
        TRY(take_tensor(request, graph->inputs.count + index, tensor));
    if (request->is_overridden[index] == (tensor != NULL))
        return RESTRIDE_OK;
    if (!tensor)
        put_input(request, graph->inputs.count + index, &(struct tensor){0});
    request->is_overridden[index] = tensor != NULL;
    request->overridden_count = tensor ? request->overridden_count + 1 : request->overridden_count - 1;
    request->choice = NOT_CHOSEN;
    return RESTRIDE_OK;
}

static bool plans_need_elements(const restride_model *model, size_t index)
{
    for (const struct variant *variant = model->variants; variant < model->variants + VARIANT_COUNT; variant++)
        if (variant->caches && (variant->program.graph || planner_reads_input(variant->caches->planner, index)))
            return true;
    return false;
}

restride_status restride_request_set_input_shape(restride_request *request, size_t index, const restride_shape *shape)
{
    const restride_model *model = request->model;
    const restride_value_info *info;
    TRY(find_input(request, index, RESTRIDE_TENSOR, &info));
    TRY_IN(check_shape(info, shape), "%s: input \"%s\"", model->name, info->name);
    if (plans_need_elements(model, index))
        return INVALID_ARGUMENT("%s: the plan depends on the elements of input \"%s\"", model->name, info->name);
    request->is_prepared = false;
    put_tensor(request, index, &(restride_tensor){info->type, *shape});
    return RESTRIDE_OK;
}

restride_status restride_request_set_input_items(restride_request *request, size_t index, const restride_tensor *items,
                                                 size_t count)
{
    const restride_value_info *info;
    TRY(find_input(request, index, RESTRIDE_SEQUENCE, &info));
    if (count && !items)
        return INVALID_ARGUMENT("%s: the items of input \"%s\" are missing", request->model->name, info->name);
    for (size_t i = 0; i < count; i++)
        TRY_IN(check_tensor(info, &items[i]), "%s: input \"%s\": item %zu", request->model->name, info->name, i);
    struct datum *sequence = &request->input_sequences[index];
    datum_release(&request->pool, sequence);
    put_input(request, index, &(struct tensor){0});
    *sequence = empty_sequence(info->type);
    struct budget_scope scope;
    budget_enter(&scope, &request->model->settings.budget);
    restride_status status = RESTRIDE_OK;
    for (size_t i = 0; status == RESTRIDE_OK && i < count; i++)
        status = sequence_insert(&request->pool, sequence, i, &(struct datum){.tensor = borrowed(&items[i])});
    TRY_IN(budget_leave(&scope, status), "%s: input \"%s\"", request->model->name, info->name);
    request->inputs[index] = sequence->tensor;
    return RESTRIDE_OK;
}
