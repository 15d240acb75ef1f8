/* From numbers to quantised values and back. */
#include "base/sizes.h"
#include "ir/ops/rules.h"
#include "ir/semantics/quantization.h"

enum { X, SCALE, ZERO };

static restride_status quantize_types(const struct op_call *call)
{
    TRY(require_class(call, X, FLOATS));
    TRY(require_same_type(call, SCALE, X));
    const struct tensor *zero = call_input(call, ZERO);
    const int64_t wanted = attr_int(call->attrs, "output_dtype");
    restride_type type = zero ? zero->type : RESTRIDE_UINT8;
    if (wanted)
        type = (restride_type)clamp_i64(wanted, 0, INT8_MAX);
    if (!type_is_quantized(type))
        return INVALID_MODEL("it cannot quantise to %s", type_name(type));
    if (zero && zero->type != type)
        return INVALID_MODEL("the zero point is %s, but the output is %s", type_name(zero->type), type_name(type));
    if (attr_int(call->attrs, "ties_to_odd") &&
        !(type_is_byte(type) && call->inputs[X]->type == RESTRIDE_FLOAT32 && call->inputs[SCALE]->shape.rank == 0))
        return INVALID_MODEL("ties_to_odd is only for float32 that becomes bytes with a scalar scale");
    call->outputs[0]->type = type;
    return RESTRIDE_OK;
}

static restride_status dequantize_types(const struct op_call *call)
{
    if (!type_is_quantized(call->inputs[X]->type))
        return INVALID_MODEL("it cannot dequantise %s", type_name(call->inputs[X]->type));
    TRY(require_class(call, SCALE, FLOATS));
    TRY(require_same_type(call, ZERO, X));
    call->outputs[0]->type = call->inputs[SCALE]->type;
    return RESTRIDE_OK;
}

static bool may_be_single(const restride_shape *shape)
{
    return shape->rank == 0 || (shape->rank == 1 && !dims_conflict(shape->dims[0], 1));
}

static restride_status check_parameter(const struct op_call *call, size_t index, const char *role)
{
    const struct tensor *parameter = call_input(call, index);
    if (!parameter || may_be_single(&parameter->shape))
        return RESTRIDE_OK;
    const restride_shape *x = &call->inputs[X]->shape;
    const int64_t block = attr_int(call->attrs, "block_size");
    int axis;
    TRY(resolve_axis_attr(call, x->rank, &axis));
    restride_shape expected = {1, {x->dims[axis]}};
    if (block) {
        expected = *x;
        expected.dims[axis] = dim_ceil_div(call->dims, x->dims[axis], block);
    }
    if (shapes_conflict(&parameter->shape, &expected))
        return INVALID_MODEL("%s has the shape %s, but must have one element or the shape %s", role,
                             shape_text(&parameter->shape).chars, shape_text(&expected).chars);
    return RESTRIDE_OK;
}

static restride_status linear_shapes(const struct op_call *call)
{
    const int64_t block = attr_int(call->attrs, "block_size");
    if (block < 0 || block > INT32_MAX)
        return INVALID_MODEL("block_size cannot be %" PRId64, block);
    TRY(check_parameter(call, SCALE, "the scale"));
    TRY(check_parameter(call, ZERO, "the zero point"));
    return shape_of_first_input(call);
}

static double rounded_to(restride_type type, double number)
{
    if (type == RESTRIDE_FLOAT32)
        return (float)number;
    double element = 0;
    element_set_double(type, &element, 0, number);
    return element_get_double(type, &element, 0);
}

struct conversion {
    const struct tensor *from, *to;
    double low, high; /* of an integer type */
    double scale, zero;
    struct narrowing narrowing;
    bool ties_to_odd;
};

static void quantize_element(const struct conversion *conversion, int64_t index)
{
    const double quotient = rounded_to(conversion->from->type, real_at(conversion->from, index) / conversion->scale);
    if (type_is_integer(conversion->to->type)) {
        const double whole = conversion->ties_to_odd ? nearbyintf((float)quotient + 1) - 1 : nearbyint(quotient);
        const double quantized = fmin(fmax(whole + conversion->zero, conversion->low), conversion->high);
        set_integer(conversion->to, index, (int64_t)quantized);
        return;
    }
    const double quantized = conversion->zero != 0 ? quotient + conversion->zero : quotient;
    element_set_narrowed(conversion->to->type, conversion->to->data, index, quantized, conversion->narrowing);
}

static void dequantize_element(const struct conversion *conversion, int64_t index)
{
    set_real(conversion->to, index, (float)(real_at(conversion->from, index) - conversion->zero) * conversion->scale);
}

static double parameter_at(const struct tensor *parameter, int64_t count, int64_t index)
{
    return parameter ? real_at(parameter, count == 1 ? 0 : index) : 0;
}

static void convert_all(const struct op_call *call, struct conversion conversion,
                        void (*convert)(const struct conversion *conversion, int64_t index))
{
    const struct tensor *scale = call->inputs[SCALE], *zero = call_input(call, ZERO);
    const restride_shape *shape = &conversion.from->shape;
    const int64_t scales = tensor_count(scale), zeros = zero ? tensor_count(zero) : 1;
    const bool is_shared = scales == 1 && zeros == 1;
    const int64_t block = is_shared ? 0 : attr_int(call->attrs, "block_size");
    const struct lanes lanes = is_shared ? (struct lanes){1, 1, shape_count(shape)}
                                         : lanes_along(shape, attr_axis(call->attrs, "axis", shape->rank));
    int64_t index = 0;
    for (int64_t outer = 0; outer < lanes.outer; outer++)
        for (int64_t position = 0; position < lanes.size; position++) {
            const int64_t first =
                block ? (outer * ceil_div(lanes.size, block) + position / block) * lanes.inner : position;
            for (int64_t inner = 0; inner < lanes.inner; inner++) {
                if (block || !inner) {
                    conversion.scale = parameter_at(scale, scales, first + inner);
                    conversion.zero = parameter_at(zero, zeros, first + inner);
                }
                convert(&conversion, index++);
            }
        }
}

static restride_status quantize_reference(const struct op_call *call)
{
    const restride_type type = call->outputs[0]->type;
    struct conversion conversion = {call->inputs[X], call->outputs[0], quantized_min(type), quantized_max(type)};
    conversion.narrowing.saturates = attr_int(call->attrs, "saturate");
    conversion.ties_to_odd = attr_int(call->attrs, "ties_to_odd");
    convert_all(call, conversion, quantize_element);
    return RESTRIDE_OK;
}

static restride_status dequantize_reference(const struct op_call *call)
{
    convert_all(call, (struct conversion){call->inputs[X], call->outputs[0]}, dequantize_element);
    return RESTRIDE_OK;
}

static restride_status dynamic_types(const struct op_call *call)
{
    if (call->inputs[X]->type != RESTRIDE_FLOAT32)
        return INVALID_MODEL("the input is %s, but must be float32", type_name(call->inputs[X]->type));
    for (size_t i = 0; i < call->output_count; i++)
        call->outputs[i]->type = i == SCALE ? RESTRIDE_FLOAT32 : RESTRIDE_UINT8;
    /* These are scalars also while the input's rank is unknown. */
    call->outputs[SCALE]->shape.rank = call->outputs[ZERO]->shape.rank = 0;
    return RESTRIDE_OK;
}

static restride_status dynamic_shapes(const struct op_call *call)
{
    call->outputs[X]->shape = call->inputs[X]->shape;
    return RESTRIDE_OK;
}

static restride_status dynamic_reference(const struct op_call *call)
{
    const struct tensor *x = call->inputs[X];
    const int64_t count = tensor_count(x);
    float low = 0, high = 0;
    for (int64_t i = 0; i < count; i++) {
        low = fminf(low, (float)real_at(x, i));
        high = fmaxf(high, (float)real_at(x, i));
    }
    const struct quantization found = quantization_of_range(low, high);
    const struct conversion conversion = {x, call->outputs[X], 0, UINT8_MAX, found.scale, found.zero};
    for (int64_t i = 0; i < count; i++)
        quantize_element(&conversion, i);
    set_real(call->outputs[SCALE], 0, found.scale);
    set_integer(call->outputs[ZERO], 0, found.zero);
    return RESTRIDE_OK;
}

static restride_status add_types(const struct op_call *call)
{
    for (size_t first = 0; first < call->input_count; first += ADDEND_INPUTS) {
        if (!type_is_byte(call->inputs[first]->type) || call->inputs[first + SCALE]->type != RESTRIDE_FLOAT32)
            return INVALID_MODEL("input %zu must be uint8 or int8, with a float32 scale", first);
        TRY(require_same_type(call, first + ZERO, first));
    }
    call->outputs[0]->type = RESTRIDE_FLOAT32;
    return RESTRIDE_OK;
}

static restride_status add_shapes(const struct op_call *call)
{
    for (size_t first = 0; first < call->input_count; first += ADDEND_INPUTS) {
        TRY(require_one_element(call, first + SCALE, "the scale"));
        TRY(require_one_element(call, first + ZERO, "the zero point"));
    }
    const restride_shape *a = &call->inputs[0]->shape, *b = &call->inputs[ADDEND_INPUTS]->shape;
    if (shapes_conflict(a, b))
        return INVALID_MODEL("the shapes %s and %s differ", shape_text(a).chars, shape_text(b).chars);
    return shape_of_first_input(call);
}

static float addend_at(const struct tensor *const *addend, int64_t index)
{
    return (float)((real_at(addend[X], index) - real_at(addend[ZERO], 0)) * real_at(addend[SCALE], 0));
}

static restride_status add_reference(const struct op_call *call)
{
    const int64_t count = tensor_count(call->outputs[0]);
    for (int64_t i = 0; i < count; i++)
        set_real(call->outputs[0], i, addend_at(call->inputs, i) + addend_at(call->inputs + ADDEND_INPUTS, i));
    return RESTRIDE_OK;
}

static restride_status lookup_types(const struct op_call *call)
{
    for (size_t i = 0; i < call->input_count; i++)
        if (!type_is_byte(call->inputs[i]->type))
            return INVALID_MODEL("input %zu is %s, but must be uint8 or int8", i, type_name(call->inputs[i]->type));
    call->outputs[0]->type = call->inputs[1]->type;
    return RESTRIDE_OK;
}

static restride_status lookup_shapes(const struct op_call *call)
{
    TRY(require_input_shape(call, 1, &(restride_shape){1, {TABLE_BYTES}}, "the table"));
    return shape_of_first_input(call);
}

static restride_status lookup_reference(const struct op_call *call)
{
    const uint8_t *from = call->inputs[X]->data, *table = call->inputs[1]->data;
    for (int64_t i = tensor_count(call->outputs[0]); i-- > 0;)
        ((uint8_t *)call->outputs[0]->data)[i] = table[from[i]];
    return RESTRIDE_OK;
}

static const struct attr_schema dequantize_attrs[] = {INT_SCHEMA("axis", 1), INT_SCHEMA("block_size", 0)};
static const struct attr_schema quantize_attrs[] = {INT_SCHEMA("axis", 1), INT_SCHEMA("block_size", 0),
                                                    INT_SCHEMA("output_dtype", 0), INT_SCHEMA("saturate", 1),
                                                    INT_SCHEMA("ties_to_odd", 0)};

const struct op_def quantize_op = {"QuantizeLinear", 0, ARITY(2, 3), ATTRS(quantize_attrs),
                                   RULES(quantize_types, linear_shapes, quantize_reference, linear_work)};
const struct op_def dequantize_op = {"DequantizeLinear", 0, ARITY(2, 3), ATTRS(dequantize_attrs),
                                     RULES(dequantize_types, linear_shapes, dequantize_reference, linear_work)};
const struct op_def dynamic_quantize_op = {
    "DynamicQuantizeLinear", .min_inputs = 1,  .max_inputs = 1,
    .min_outputs = 3,        .max_outputs = 3, RULES(dynamic_types, dynamic_shapes, dynamic_reference, linear_work)};
const struct op_def quantized_add_op = {"QuantizedAdd", TRAIT_INTERNAL, ARITY(2 * ADDEND_INPUTS, 2 * ADDEND_INPUTS),
                                        RULES(add_types, add_shapes, add_reference, linear_work)};
const struct op_def lookup_op = {"Lookup", TRAIT_INTERNAL, ARITY(2, 2),
                                 RULES(lookup_types, lookup_shapes, lookup_reference, linear_work)};
