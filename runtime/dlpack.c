#include "restride/dlpack.h"

#include "ir/tensor/element.h"
#include "ir/tensor/shape.h"
#include "runtime/request.h"

#include <string.h>

/* The layout and the numbers are those of DLPack's stable ABI. */
struct dl_tensor {
    void *data;
    int32_t device_type, device_id;
    int32_t rank;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t byte_offset;
};

enum { DL_CPU = 1 };
enum { DL_INT = 0, DL_UINT = 1, DL_FLOAT = 2, DL_BFLOAT = 4, DL_BOOL = 6 };

static const struct {
    restride_type type;
    uint8_t code;
} codes[] = {
    {RESTRIDE_FLOAT32, DL_FLOAT},   {RESTRIDE_FLOAT16, DL_FLOAT}, {RESTRIDE_FLOAT64, DL_FLOAT},
    {RESTRIDE_BFLOAT16, DL_BFLOAT}, {RESTRIDE_BOOL, DL_BOOL},     {RESTRIDE_INT8, DL_INT},
    {RESTRIDE_INT16, DL_INT},       {RESTRIDE_INT32, DL_INT},     {RESTRIDE_INT64, DL_INT},
    {RESTRIDE_INT4, DL_INT},        {RESTRIDE_INT2, DL_INT},      {RESTRIDE_UINT8, DL_UINT},
    {RESTRIDE_UINT16, DL_UINT},     {RESTRIDE_UINT32, DL_UINT},   {RESTRIDE_UINT64, DL_UINT},
    {RESTRIDE_UINT4, DL_UINT},      {RESTRIDE_UINT2, DL_UINT},    {RESTRIDE_FLOAT8E4M3FN, 10},
    {RESTRIDE_FLOAT8E4M3FNUZ, 11},  {RESTRIDE_FLOAT8E5M2, 12},    {RESTRIDE_FLOAT8E5M2FNUZ, 13},
    {RESTRIDE_FLOAT8E8M0, 14},      {RESTRIDE_FLOAT6E2M3, 15},    {RESTRIDE_FLOAT6E3M2, 16},
    {RESTRIDE_FLOAT4E2M1, 17},
};

restride_status restride_tensor_from_dlpack(const void *dl_tensor, restride_tensor *tensor)
{
    struct dl_tensor given;
    if (!dl_tensor || !tensor)
        return INVALID_ARGUMENT("restride_tensor_from_dlpack needs a DLTensor, and a place for the tensor");
    memcpy(&given, dl_tensor, sizeof given);
    if (given.device_type != DL_CPU)
        return UNSUPPORTED("the DLTensor is on a device of type %d, and not on the CPU", given.device_type);
    if (given.rank < 0 || given.rank > RESTRIDE_MAX_RANK || (given.rank && !given.shape))
        return INVALID_ARGUMENT("the DLTensor needs a shape of a rank from 0 to %d", RESTRIDE_MAX_RANK);
    for (size_t i = 0; given.lanes == 1 && i < COUNT_OF(codes); i++) {
        if (codes[i].code != given.code || type_bits(codes[i].type) != given.bits)
            continue;
        *tensor = (restride_tensor){
            codes[i].type, {given.rank}, given.data ? (char *)given.data + given.byte_offset : NULL, given.strides};
        for (int axis = 0; axis < given.rank; axis++)
            tensor->shape.dims[axis] = given.shape[axis];
        return RESTRIDE_OK;
    }
    return UNSUPPORTED("the DLTensor's type (code %d, %d bits, %d lanes) is not supported", given.code, given.bits,
                       given.lanes);
}

restride_status restride_tensor_to_dlpack(const restride_tensor *tensor, void *dl_tensor)
{
    for (size_t i = 0; tensor && dl_tensor && i < COUNT_OF(codes); i++) {
        if (codes[i].type != tensor->type)
            continue;
        const struct dl_tensor made = {.data = tensor->data,
                                       .device_type = DL_CPU,
                                       .rank = tensor->shape.rank,
                                       .code = codes[i].code,
                                       .bits = (uint8_t)type_bits(tensor->type),
                                       .lanes = 1,
                                       .shape = (int64_t *)tensor->shape.dims,
                                       .strides = (int64_t *)tensor->strides};
        memcpy(dl_tensor, &made, sizeof made);
        return RESTRIDE_OK;
    }
    return INVALID_ARGUMENT("restride_tensor_to_dlpack needs a tensor with a type, and a DLTensor to fill");
}

restride_status restride_request_set_dlpack_input(restride_request *request, size_t index, const void *dl_tensor)
{
    restride_tensor tensor;
    TRY_IN(restride_tensor_from_dlpack(dl_tensor, &tensor), "%s: input %zu", request->model->name, index);
    return restride_request_set_input(request, index, &tensor);
}

restride_status restride_request_set_dlpack_output(restride_request *request, size_t index, const void *dl_tensor)
{
    const restride_value_info *info = restride_model_output(request->model, index);
    restride_tensor tensor = {0};
    size_t bytes = 0;
    if (info) {
        TRY_IN(restride_tensor_from_dlpack(dl_tensor, &tensor), "%s: output %zu", request->model->name, index);
        TRY_IN(check_tensor(info, &tensor), "%s: output \"%s\"", request->model->name, info->name);
        TRY(shape_bytes(&tensor.shape, tensor.type, &bytes));
    }
    return restride_request_set_output(request, index, tensor.data, bytes);
}
