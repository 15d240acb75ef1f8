#include "serialize/tensor_file_npy.h"

#include "base/sizes.h"
#include "ir/tensor/element.h"

#include <inttypes.h>
#include <string.h>

static const char magic[] = "\x93NUMPY";

enum { MAGIC_BYTES = sizeof magic - 1, VERSION_BYTES = 2, LONGEST_HEADER = 10000, HEADER_ALIGNMENT = 64 };

static const struct {
    restride_type type;
    const char *code;
} type_codes[] = {
    {RESTRIDE_BOOL, "b1"},   {RESTRIDE_INT8, "i1"},    {RESTRIDE_INT16, "i2"},   {RESTRIDE_INT32, "i4"},
    {RESTRIDE_INT64, "i8"},  {RESTRIDE_UINT8, "u1"},   {RESTRIDE_UINT16, "u2"},  {RESTRIDE_UINT32, "u4"},
    {RESTRIDE_UINT64, "u8"}, {RESTRIDE_FLOAT16, "f2"}, {RESTRIDE_FLOAT32, "f4"}, {RESTRIDE_FLOAT64, "f8"},
};

bool npy_has_magic(const struct byte_source *source)
{
    char start[MAGIC_BYTES];
    return source_read(source, 0, sizeof start, start) == RESTRIDE_OK && memcmp(start, magic, sizeof start) == 0;
}

static const char *after_spaces(const char *cursor)
{
    return cursor + strspn(cursor, " \t\r\n");
}

static bool is_quote(char letter)
{
    return letter == '\'' || letter == '"';
}

/* The header is a Python dictionary. */
static restride_status find_entry(const char *dictionary, const char *key, const char **value)
{
    const char *found = strstr(dictionary, key);
    if (found && is_quote(found[strlen(key)])) {
        const char *colon = after_spaces(found + strlen(key) + 1);
        if (*colon == ':') {
            *value = after_spaces(colon + 1);
            return RESTRIDE_OK;
        }
    }
    return INVALID_ARGUMENT("its header has no '%s'", key);
}

static restride_status parse_type(const char *value, struct npy_header *header)
{
    if (!is_quote(*value))
        return UNSUPPORTED("arrays of records are not supported");
    const char *text = value + 1;
    header->is_big_endian = *text == '>';
    const char *code = *text && strchr("<>|=", *text) ? text + 1 : text;
    for (size_t i = 0; i < COUNT_OF(type_codes); i++)
        if (strncmp(code, type_codes[i].code, 2) == 0 && is_quote(code[2])) {
            header->type = type_codes[i].type;
            return RESTRIDE_OK;
        }
    return UNSUPPORTED("the element type '%.*s' is not supported", (int)strcspn(text, "'\""), text);
}

static bool parse_dim(const char **cursor, int64_t *dim)
{
    const char *start = *cursor;
    for (*dim = 0; **cursor >= '0' && **cursor <= '9'; ++*cursor)
        if (!checked_mul(*dim, 10, dim) || !checked_add(*dim, **cursor - '0', dim))
            return false;
    if (*cursor == start)
        return false;
    /* Python 2 wrote its long integers so. */
    *cursor = after_spaces(*cursor + (**cursor == 'L'));
    return **cursor == ',' || **cursor == ')';
}

static restride_status parse_shape(const char *cursor, restride_shape *shape)
{
    if (*cursor != '(')
        return INVALID_ARGUMENT("the shape in its header is malformed");
    for (cursor = after_spaces(cursor + 1); *cursor != ')'; cursor = after_spaces(cursor + (*cursor == ','))) {
        if (shape->rank == RESTRIDE_MAX_RANK)
            return FAIL(RESTRIDE_LIMIT_EXCEEDED, "its rank is past the limit of %d", RESTRIDE_MAX_RANK);
        if (!parse_dim(&cursor, &shape->dims[shape->rank++]))
            return INVALID_ARGUMENT("the shape in its header is malformed");
    }
    return RESTRIDE_OK;
}

static restride_status parse_dictionary(const char *dictionary, struct npy_header *header)
{
    const char *value;
    TRY(find_entry(dictionary, "descr", &value));
    TRY(parse_type(value, header));
    TRY(find_entry(dictionary, "fortran_order", &value));
    header->is_fortran_order = strncmp(value, "True", strlen("True")) == 0;
    if (!header->is_fortran_order && strncmp(value, "False", strlen("False")) != 0)
        return INVALID_ARGUMENT("the order in its header is malformed");
    TRY(find_entry(dictionary, "shape", &value));
    return parse_shape(value, &header->shape);
}

restride_status npy_read_header(const struct byte_source *source, struct npy_header *header)
{
    uint8_t version[VERSION_BYTES];
    TRY(source_read(source, MAGIC_BYTES, sizeof version, version));
    if (version[0] < 1 || version[0] > 3)
        return UNSUPPORTED("version %d of the .npy format is not supported", version[0]);
    const size_t length_bytes = version[0] == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
    uint32_t length = 0;
    TRY(source_read(source, MAGIC_BYTES + VERSION_BYTES, length_bytes, &length));
    if (length > LONGEST_HEADER)
        return INVALID_ARGUMENT("its header of %" PRIu32 " bytes is too long", length);

    const uint64_t start = MAGIC_BYTES + VERSION_BYTES + length_bytes;
    char dictionary[LONGEST_HEADER + 1];
    TRY(source_read(source, start, length, dictionary));
    dictionary[length] = '\0';
    *header = (struct npy_header){.data_offset = start + length};
    return parse_dictionary(dictionary, header);
}

restride_status npy_format_header(restride_type type, const restride_shape *shape, struct text *header)
{
    const char *code = NULL;
    for (size_t i = 0; i < COUNT_OF(type_codes); i++)
        if (type_codes[i].type == type)
            code = type_codes[i].code;
    if (!code)
        return UNSUPPORTED("NumPy has no type %s; write a .pb file instead", type_name(type));

    text_append(header, magic);
    text_append_bytes(header, "\1\0\0\0", VERSION_BYTES + sizeof(uint16_t));
    const size_t start = header->length;
    text_format(header, "{'descr': '%c%s', 'fortran_order': False, 'shape': (", type_bytes(type) == 1 ? '|' : '<',
                code);
    for (int axis = 0; axis < shape->rank; axis++)
        text_format(header, "%s%" PRId64, axis ? ", " : "", shape->dims[axis]);
    text_append(header, shape->rank == 1 ? ",), }" : "), }");
    text_format(header, "%*s\n", (int)(HEADER_ALIGNMENT - 1 - header->length % HEADER_ALIGNMENT), "");
    if (header->failed)
        return OUT_OF_MEMORY();
    const uint16_t length = (uint16_t)(header->length - start);
    memcpy(header->chars + start - sizeof length, &length, sizeof length);
    return RESTRIDE_OK;
}
