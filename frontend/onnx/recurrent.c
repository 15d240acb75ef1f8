/* RNN, GRU and LSTM. */
#include "frontend/onnx/node.h"

#include <string.h>

/* The IR has the names in one text, with commas between them. */
static restride_status join_names(struct arena *arena, const Onnx__Attribute *list, const char **joined)
{
    if (!list->n_texts && list->kind != ONNX__ATTRIBUTE__KIND__TEXTS)
        return INVALID_MODEL("the attribute %s must be a list of texts", list->name);
    size_t bytes = 1;
    for (size_t i = 0; i < list->n_texts; i++)
        bytes += list->texts[i].len + 1;
    char *end;
    TRY_NEW(end, arena, bytes);
    *joined = end;
    for (size_t i = 0; i < list->n_texts; i++) {
        const ProtobufCBinaryData *name = &list->texts[i];
        if (!name->len || memchr(name->data, ',', name->len) || memchr(name->data, 0, name->len))
            return INVALID_MODEL("item %zu of the attribute %s is no name", i, list->name);
        if (i)
            *end++ = ',';
        memcpy(end, name->data, name->len);
        end += name->len;
    }
    return RESTRIDE_OK;
}

static restride_status import_recurrent(struct onnx_node *node)
{
    /* Before opset 7 this said whether Y may be left out. */
    take_attribute(node, "output_sequence");
    const Onnx__Attribute *activations = take_attribute(node, "activations");
    restride_attr names = TEXT_ATTR("activations", "");
    if (activations)
        TRY(join_names(&node->importer->arena, activations, &names.text));
    const char *direction = take_text(node, "direction", "forward");
    /* GRU's schema in opset 1 misspells its default. */
    const restride_attr attrs[] = {names,
                                   TEXT_ATTR("direction", strcmp(direction, "foward") == 0 ? "forward" : direction)};
    return import_with_attrs(node, attrs, COUNT_OF(attrs));
}

const struct onnx_op onnx_recurrent_ops[] = {
    {"RNN", import_recurrent, OP_RNN},
    {"GRU", import_recurrent, OP_GRU},
    {"LSTM", import_recurrent, OP_LSTM},
    {NULL},
};
