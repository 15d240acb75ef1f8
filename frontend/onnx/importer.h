/* What the parts of the ONNX frontend share. */
#ifndef FRONTEND_ONNX_IMPORTER_H
#define FRONTEND_ONNX_IMPORTER_H

#include "frontend/onnx/onnx.h"
#include "serialize/onnx/tensor.h"

struct importer {
    struct arena arena; /* lasts for the import */
    struct byte_source *source;
    const struct import_options *options;
    struct model_summary *summary;
    const Onnx__Model *model;
    int64_t model_opset; /* of the default domain; 0 if the model names none */
    int64_t opset;       /* the same for the node at hand, which may come from a function */
    struct map functions;
    struct map opsets_by_node;
    struct graph *graph;
    struct map definitions;
    struct map operators;
    struct map external_by_location;
    LIST(struct byte_source *) external_sources;
};

/* What a name in the ONNX graph stands for. */
struct definition {
    struct value *value;             /* NULL until it is built, and for good if something unsupported leads to it */
    const Onnx__Tensor *initializer; /* until its first use */
    const Onnx__Node *producer;
    size_t producer_index;
};

/* functions.c: replaces each call of one of the model's functions with the function's nodes. */
restride_status onnx_inline_functions(struct importer *importer);

/* Gives NULL unless the node is such a call. */
restride_status onnx_called_function(struct importer *importer, const Onnx__Node *node,
                                     const Onnx__Function **function);

int64_t onnx_default_opset(Onnx__Opset *const *opsets, size_t count);
int64_t onnx_opset_of(const struct importer *importer, const Onnx__Node *node);

/* survey.c: fills the summary with what the file declares, and notes the unsupported operators. */
restride_status onnx_survey(struct importer *importer);

/* Notes the message of a RESTRIDE_UNSUPPORTED in the summary, and carries on. Any other status passes through. */
restride_status onnx_note_unsupported(struct importer *importer, restride_status status, const char *example);

/* Fails for any type but a dense tensor of supported elements. */
restride_status onnx_value_type(const Onnx__Value *value, restride_type *type);

/* order.c: the graph's nodes, each after its producers and otherwise as in the file. Fails on a cycle or an undefined
 * input. */
restride_status onnx_sort_nodes(struct importer *importer, const Onnx__Node ***sorted);

/* constants.c: a large tensor stays in its file. */
restride_status onnx_add_constant(struct importer *importer, const Onnx__Tensor *proto, const char *name,
                                  struct value **value);

#endif
