#include "serialize/onnx/parts.h"

#include <string.h>

restride_status onnx_attribute_of(struct arena *arena, const restride_attr *attr, Onnx__Attribute **copy)
{
    static const Onnx__Attribute__Kind kinds[] = {
        [RESTRIDE_ATTR_INT] = ONNX__ATTRIBUTE__KIND__INT,       [RESTRIDE_ATTR_FLOAT] = ONNX__ATTRIBUTE__KIND__FLOAT,
        [RESTRIDE_ATTR_TEXT] = ONNX__ATTRIBUTE__KIND__TEXT,     [RESTRIDE_ATTR_INTS] = ONNX__ATTRIBUTE__KIND__INTS,
        [RESTRIDE_ATTR_FLOATS] = ONNX__ATTRIBUTE__KIND__FLOATS,
    };
    Onnx__Attribute proto = ONNX__ATTRIBUTE__INIT;
    TRY_ALLOC(proto.name = arena_string(arena, attr->name));
    proto.has_kind = true;
    proto.kind = kinds[attr->kind];
    proto.has_integer = attr->kind == RESTRIDE_ATTR_INT;
    proto.integer = attr->integer;
    proto.has_real = attr->kind == RESTRIDE_ATTR_FLOAT;
    proto.real = attr->real;
    proto.has_text = attr->kind == RESTRIDE_ATTR_TEXT;
    if (proto.has_text)
        TRY_ALLOC(proto.text.data = arena_copy(arena, attr->text, proto.text.len = strlen(attr->text), 1));
    proto.n_ints = attr->kind == RESTRIDE_ATTR_INTS ? attr->count : 0;
    proto.n_floats = attr->kind == RESTRIDE_ATTR_FLOATS ? attr->count : 0;
    if (proto.n_ints)
        TRY_ALLOC(proto.ints = arena_copy(arena, attr->ints, attr->count, sizeof *attr->ints));
    if (proto.n_floats)
        TRY_ALLOC(proto.floats = arena_copy(arena, attr->floats, attr->count, sizeof *attr->floats));
    TRY_ALLOC(*copy = arena_copy(arena, &proto, 1, sizeof proto));
    return RESTRIDE_OK;
}
