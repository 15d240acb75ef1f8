/* Mutates one field of a protobuf message, at any depth, and corrects the lengths around it. It needs no schema:
 * whatever parses as a message is taken for one. */
#include "tests/fuzz/mutate.h"

#include <ctype.h>

enum { MOST_DEPTH = 24, VARINT_BYTES = 10 };
enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };

struct field {
    uint64_t tag;
    size_t start, after_tag, payload, end;
};

struct field_path {
    struct field fields[MOST_DEPTH];
    size_t depth;
};

static bool read_varint(const uint8_t *data, size_t *at, size_t end, uint64_t *value)
{
    *value = 0;
    for (int shift = 0; shift < 64 && *at < end; shift += 7) {
        *value |= (uint64_t)(data[*at] & 0x7f) << shift;
        if (data[(*at)++] < 0x80)
            return true;
    }
    return false;
}

static bool splice_varint(struct mutant *mutant, size_t start, size_t end, uint64_t value)
{
    uint8_t bytes[VARINT_BYTES];
    size_t count = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[count++] = (uint8_t)(value | 0x80);
    bytes[count++] = (uint8_t)value;
    return splice_bytes(mutant, start, end - start, bytes, count);
}

static bool read_field(const uint8_t *data, size_t at, size_t end, struct field *field)
{
    field->start = at;
    if (!read_varint(data, &at, end, &field->tag) || field->tag < 8 || field->tag >= 8 * 32)
        return false;
    field->after_tag = field->payload = at;
    const uint64_t wire_type = field->tag % 8;
    uint64_t length = wire_type == WIRE_FIXED64 ? 8 : 4;
    if (wire_type == WIRE_VARINT || wire_type == WIRE_BYTES) {
        if (!read_varint(data, &at, end, &length))
            return false;
        field->payload = wire_type == WIRE_BYTES ? at : field->payload;
        length = wire_type == WIRE_BYTES ? length : 0;
    } else if (wire_type != WIRE_FIXED64 && wire_type != WIRE_FIXED32) {
        return false;
    }
    field->end = at + length;
    return length <= end - at;
}

/* Longer fields, which hold more, are likelier. Fails unless the whole span is fields. */
static bool choose_field(struct mutant *mutant, size_t at, size_t end, struct field *chosen)
{
    size_t total = 0;
    for (struct field field; at < end; at = field.end) {
        if (!read_field(mutant->data, at, end, &field))
            return false;
        const size_t length = field.end - field.payload, weight = 8 + (length < 200 ? length : 200);
        total += weight;
        if (choose(&mutant->choices, total) < weight)
            *chosen = field;
    }
    return total > 0;
}

static bool choose_path(struct mutant *mutant, struct field_path *path)
{
    size_t start = 0, end = mutant->size;
    for (path->depth = 0; path->depth < MOST_DEPTH && choose_field(mutant, start, end, &path->fields[path->depth]);) {
        const struct field *field = &path->fields[path->depth++];
        if (field->tag % 8 != WIRE_BYTES || (path->depth > 1 && !choose(&mutant->choices, 8)))
            break;
        start = field->payload;
        end = field->end;
    }
    return path->depth > 0;
}

/* Puts another field of the same number in its place, which rewires a graph and swaps types and shapes. */
static bool copy_namesake(struct mutant *mutant, const struct field *field)
{
    struct field_path path;
    for (int attempt = 0; attempt < 20 && choose_path(mutant, &path); attempt++) {
        const struct field *other = &path.fields[path.depth - 1];
        if (other->tag == field->tag && other->start != field->start)
            return splice_bytes(mutant, field->start, field->end - field->start, mutant->data + other->start,
                                other->end - other->start);
    }
    return false;
}

/* Sizes and types must agree in many places, so this changes a small number in many fields like this one. */
static bool mutate_equal_numbers(struct mutant *mutant, const struct field *field)
{
    if (field->tag % 8 != WIRE_VARINT || field->end - field->start != 2)
        return false;
    const uint8_t from = mutant->data[field->payload];
    const uint8_t to = (uint8_t)choose(&mutant->choices, choose(&mutant->choices, 2) ? 2 : 30);
    struct field_path path;
    for (int attempt = 0; attempt < 400 && choose_path(mutant, &path); attempt++) {
        const struct field *other = &path.fields[path.depth - 1];
        const bool is_alike = other->tag == field->tag && path.depth > 1 && other->end - other->start == 2;
        if (is_alike && mutant->data[other->payload] == from)
            mutant->data[other->payload] = to;
    }
    mutant->data[field->payload] = to;
    return true;
}

static bool mutate_payload(struct mutant *mutant, const struct field *field)
{
    const size_t length = field->end - field->payload;
    if (field->tag % 8 == WIRE_VARINT)
        return splice_varint(mutant, field->payload, field->end, (uint64_t)choose_integer(&mutant->choices));
    if (field->tag % 8 == WIRE_FIXED32) {
        const float value = (float)choose_integer(&mutant->choices) / (float)(1 + choose(&mutant->choices, 3));
        return splice_bytes(mutant, field->payload, length, &value, sizeof value);
    }
    if (length && isupper(mutant->data[field->payload]) && field->tag / 8 == 4) {
        const char *name = choose_operator(mutant);
        return splice_bytes(mutant, field->payload, length, name, strlen(name));
    }
    if (field->tag / 8 == 9)
        return mutate_elements(mutant, field->payload, length);
    return length && choose(&mutant->choices, 2)
               ? splice_varint(mutant, field->end - 1, field->end, (uint64_t)choose_integer(&mutant->choices))
               : splice_bytes(mutant, field->payload, length, "", 0);
}

bool mutate_wire(struct mutant *mutant)
{
    struct field_path path;
    if (!choose_path(mutant, &path))
        return false;
    const size_t old_size = mutant->size;
    const struct field *field = &path.fields[--path.depth];
    const size_t length = field->end - field->start;
    if (!choose(&mutant->choices, 3) && mutate_equal_numbers(mutant, field))
        return true;
    switch (choose(&mutant->choices, 8)) {
    case 0:
        (void)splice_bytes(mutant, field->start, length, "", 0);
        break;
    case 1:
        (void)splice_bytes(mutant, field->start, 0, mutant->data + field->start, length);
        break;
    case 2:
    case 3:
        if (!copy_namesake(mutant, field))
            return false;
        break;
    default:
        if (!mutate_payload(mutant, field))
            return false;
        path.depth += field->tag % 8 == WIRE_BYTES;
    }
    while (path.depth > 0) {
        field = &path.fields[--path.depth];
        (void)splice_varint(mutant, field->after_tag, field->payload,
                            field->end - field->payload + mutant->size - old_size);
    }
    return true;
}
