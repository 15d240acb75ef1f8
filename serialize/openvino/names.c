#include "serialize/openvino/names.h"

#include "base/platform/paths.h"

#include <string.h>

static const struct spelling {
    const char *element_type, *precision;
} spellings[] = {
    [RESTRIDE_UNDEFINED] = {"dynamic", "UNSPECIFIED"},
    [RESTRIDE_FLOAT32] = {"f32", "FP32"},
    [RESTRIDE_FLOAT16] = {"f16", "FP16"},
    [RESTRIDE_BFLOAT16] = {"bf16", "BF16"},
    [RESTRIDE_FLOAT64] = {"f64", "FP64"},
    [RESTRIDE_INT8] = {"i8", "I8"},
    [RESTRIDE_INT16] = {"i16", "I16"},
    [RESTRIDE_INT32] = {"i32", "I32"},
    [RESTRIDE_INT64] = {"i64", "I64"},
    [RESTRIDE_UINT8] = {"u8", "U8"},
    [RESTRIDE_UINT16] = {"u16", "U16"},
    [RESTRIDE_UINT32] = {"u32", "U32"},
    [RESTRIDE_UINT64] = {"u64", "U64"},
    [RESTRIDE_BOOL] = {"boolean", "BOOL"},
    [RESTRIDE_FLOAT8E4M3FN] = {"f8e4m3", "F8E4M3"},
    [RESTRIDE_FLOAT8E5M2] = {"f8e5m2", "F8E5M2"},
    [RESTRIDE_FLOAT8E8M0] = {"f8e8m0", "F8E8M0"},
    [RESTRIDE_FLOAT4E2M1] = {"f4e2m1", "F4E2M1"},
    [RESTRIDE_INT4] = {"i4", "I4"},
    [RESTRIDE_UINT4] = {"u4", "U4"},
    [RESTRIDE_UINT2] = {"u2", "U2"},
};

static const struct spelling *spelling_of(restride_type type)
{
    const bool is_listed = (size_t)type < COUNT_OF(spellings) && spellings[type].element_type;
    return &spellings[is_listed ? type : RESTRIDE_UNDEFINED];
}

bool openvino_has_type(restride_type type)
{
    return spelling_of(type) != &spellings[RESTRIDE_UNDEFINED];
}

const char *openvino_type_name(restride_type type)
{
    return spelling_of(type)->element_type;
}

const char *openvino_precision_name(restride_type type)
{
    return spelling_of(type)->precision;
}

static int lower_case(char letter)
{
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

bool openvino_same_word(const char *a, const char *b)
{
    for (; lower_case(*a) == lower_case(*b); a++, b++)
        if (!*a)
            return true;
    return false;
}

restride_status openvino_element_type(const char *name, restride_type *type)
{
    for (size_t i = RESTRIDE_UNDEFINED + 1; i < COUNT_OF(spellings); i++) {
        const struct spelling *row = &spellings[i];
        if (row->element_type &&
            (openvino_same_word(name, row->element_type) || openvino_same_word(name, row->precision))) {
            *type = (restride_type)i;
            return RESTRIDE_OK;
        }
    }
    return name[0] ? UNSUPPORTED("the element type %s is not supported", name)
                   : INVALID_MODEL("it has no element type");
}

void openvino_append_tensor_name(struct text *text, const char *name)
{
    for (; *name; name++) {
        if (*name == ',')
            text_append(text, "\\");
        text_append_bytes(text, name, 1);
    }
}

restride_status openvino_split_tensor_names(struct arena *arena, const char *list, struct openvino_names *names)
{
    char *name = arena_string(arena, list);
    TRY_ALLOC(name);
    for (char *end = name;; list++) {
        const bool is_escape = list[0] == '\\' && list[1] == ',';
        list += is_escape;
        if (is_escape || (*list && *list != ',')) {
            *end++ = *list;
            continue;
        }
        *end++ = '\0';
        if (name[0])
            TRY_PUSH(*names, arena, name);
        if (!*list)
            return RESTRIDE_OK;
        name = end;
    }
}

/* OpenVINO's converter puts ONNX's entries in the first, and its Model API looks for labels and the like in the second.
 */
const struct openvino_entry_group openvino_entry_groups[] = {{"framework", ""}, {"model_info", "model_info/"}};

char *openvino_weights_path(struct arena *arena, const char *xml_path)
{
    const char *dot = strrchr(path_name(xml_path), '.');
    const size_t stem = dot ? (size_t)(dot - xml_path) : strlen(xml_path);
    return arena_format(arena, "%.*s.bin", (int)stem, xml_path);
}
