/* Operators on the bits of elements. */
#include "ir/ops/rules.h"
#include "ir/ops/walk.h"

#include <string.h>

enum direction { SHIFT_LEFT, SHIFT_RIGHT };

static restride_status types_all_integers(const struct op_call *call)
{
    TRY(require_class(call, 0, INTEGERS));
    return types_all_same(call);
}

/* An amount that is negative or past the width shifts every bit out. Narrow types arrive extended to 64 bits. */
static uint64_t shifted(uint64_t bits, uint64_t amount, enum direction direction, bool is_signed)
{
    if (direction == SHIFT_LEFT)
        return amount < 64 ? bits << amount : 0;
    const uint64_t fill = is_signed && bits >> 63 ? UINT64_MAX : 0;
    return amount < 64 ? ((bits ^ fill) >> amount) ^ fill : fill;
}

static uint64_t combined(enum op op, uint64_t a, uint64_t b)
{
    if (op == OP_BITWISE_AND)
        return a & b;
    return op == OP_BITWISE_OR ? a | b : a ^ b;
}

static restride_status binary_reference(const struct op_call *call)
{
    const bool shifts = call->op == OP_BIT_SHIFT;
    const enum direction direction = shifts ? (enum direction)attr_int(call->attrs, "direction") : SHIFT_LEFT;
    const bool is_signed = type_is_signed_integer(call->inputs[0]->type);
    struct walk walk;
    for (walk_inputs(&walk, call); walk.has_row; walk_next(&walk))
        for (int64_t i = 0; i < walk.length; i++) {
            const uint64_t a = (uint64_t)integer_at(call->inputs[0], walk_offset(&walk, 0, i));
            const uint64_t b = (uint64_t)integer_at(call->inputs[1], walk_offset(&walk, 1, i));
            const uint64_t result = shifts ? shifted(a, b, direction, is_signed) : combined(call->op, a, b);
            set_integer(call->outputs[0], walk.position + i, (int64_t)result);
        }
    return RESTRIDE_OK;
}

static restride_status not_reference(const struct op_call *call)
{
    const int64_t count = tensor_count(call->outputs[0]);
    for (int64_t i = 0; i < count; i++)
        set_integer(call->outputs[0], i, ~integer_at(call->inputs[0], i));
    return RESTRIDE_OK;
}

static restride_status bit_cast_types(const struct op_call *call)
{
    TRY(type_from_to_attr(call));
    const restride_type from = call->inputs[0]->type;
    const restride_type to = call->outputs[0]->type;
    if (type_bits(from) != type_bits(to))
        return INVALID_MODEL("%s has %zu bits, but %s has %zu", type_name(from), type_bits(from), type_name(to),
                             type_bits(to));
    return RESTRIDE_OK;
}

static restride_status bit_cast_reference(const struct op_call *call)
{
    const struct tensor *y = call->outputs[0];
    memcpy(y->data, call->inputs[0]->data, tensor_bytes(y));
    /* The operators count on true being 1. */
    for (int64_t i = y->type == RESTRIDE_BOOL ? tensor_count(y) : 0; i-- > 0;)
        set_integer(y, i, integer_at(y, i));
    return RESTRIDE_OK;
}

#define BITWISE(name_, traits_)                                                                                        \
    .name = (name_), .traits = TRAIT_ELEMENTWISE | (traits_), ARITY(2, 2),                                             \
    RULES(types_all_integers, shape_of_broadcast_inputs, binary_reference, linear_work)

static const char *const directions[] = {[SHIFT_LEFT] = "LEFT", [SHIFT_RIGHT] = "RIGHT", NULL};
static const struct attr_schema shift_attrs[] = {
    {.fallback = {.name = "direction", .kind = RESTRIDE_ATTR_TEXT}, .choices = directions, .required = true}};
static const struct attr_schema bit_cast_attrs[] = {REQUIRED_SCHEMA("to", RESTRIDE_ATTR_INT)};

const struct op_def bitwise_and_op = {BITWISE("BitwiseAnd", TRAIT_COMMUTATIVE)};
const struct op_def bitwise_or_op = {BITWISE("BitwiseOr", TRAIT_COMMUTATIVE)};
const struct op_def bitwise_xor_op = {BITWISE("BitwiseXor", TRAIT_COMMUTATIVE)};
const struct op_def bit_shift_op = {BITWISE("BitShift", 0), ATTRS(shift_attrs)};
const struct op_def bitwise_not_op = {"BitwiseNot", TRAIT_ELEMENTWISE, ARITY(1, 1),
                                      RULES(types_all_integers, shape_of_first_input, not_reference, linear_work)};
const struct op_def bit_cast_op = {"BitCast", TRAIT_ELEMENTWISE, ARITY(1, 1), ATTRS(bit_cast_attrs),
                                   RULES(bit_cast_types, shape_of_first_input, bit_cast_reference, linear_work)};
