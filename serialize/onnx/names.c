#include "serialize/onnx/names.h"

#include "ir/base/element.h"

#include <inttypes.h>
#include <string.h>

static const char *const types_beyond_the_ir[] = {
    [8] = "string",      [14] = "complex64",      [15] = "complex128", [17] = "float8e4m3fn", [18] = "float8e4m3fnuz",
    [19] = "float8e5m2", [20] = "float8e5m2fnuz", [21] = "uint4",      [22] = "int4",         [23] = "float4e2m1",
    [24] = "float8e8m0", [25] = "uint2",          [26] = "int2",       [27] = "float6e2m3",   [28] = "float6e3m2",
};

const char *onnx_type_name(int64_t number)
{
    if (number < 0 || number >= (int64_t)COUNT_OF(types_beyond_the_ir))
        return NULL;
    return type_bits((restride_type)number) ? type_name((restride_type)number) : types_beyond_the_ir[number];
}

restride_status onnx_element_type(int64_t number, restride_type *type)
{
    if (number <= 0)
        return INVALID_MODEL("it has no element type");
    const char *name = onnx_type_name(number);
    if (!name)
        return UNSUPPORTED("the element type number %" PRId64 " is not supported", number);
    *type = (restride_type)number;
    return type_bits(*type) ? RESTRIDE_OK : UNSUPPORTED("the element type %s is not supported", name);
}

bool onnx_is_default_domain(const char *domain)
{
    return !domain[0] || strcmp(domain, "ai.onnx") == 0;
}
