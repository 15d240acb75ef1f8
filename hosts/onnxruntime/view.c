#include "hosts/onnxruntime/view.h"

#include <search.h>

static bool has_shape(const OrtTensorTypeAndShapeInfo *tensor, size_t rank)
{
#if ORT_API_VERSION >= 24
    if (ort_version >= 24)
        return ort->TensorTypeAndShape_HasShape(tensor);
#endif
    /* Before 1.24, a scalar cannot be told from a tensor of unknown rank. */
    (void)tensor;
    return rank > 0;
}

static OrtStatus *read_tensor_type(const OrtTypeInfo *type, restride_value_spec *spec)
{
    const OrtTensorTypeAndShapeInfo *tensor;
    ONNXTensorElementDataType element;
    size_t rank;
    TRY(ort->CastTypeInfoToTensorInfo(type, &tensor));
    if (!tensor)
        return NULL;
    TRY(ort->GetTensorElementType(tensor, &element));
    TRY(ort->GetDimensionsCount(tensor, &rank));
    if (rank > RESTRIDE_MAX_RANK || !restride_type_bits((restride_type)element) ||
        element == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING)
        return NULL;
    spec->type = (restride_type)element;
    if (!has_shape(tensor, rank))
        return NULL;
    spec->shape.rank = (int32_t)rank;
    TRY(ort->GetDimensions(tensor, spec->shape.dims, rank));
    /* The names would not outlive the type of a container's items. */
    return spec->container ? NULL : ort->GetSymbolicDimensions(tensor, spec->dim_names, rank);
}

static OrtStatus *read_type(const OrtTypeInfo *type, restride_value_spec *spec)
{
    enum ONNXType kind;
    OrtTypeInfo *item;
    TRY(ort->GetOnnxTypeFromTypeInfo(type, &kind));
    if (kind == ONNX_TYPE_TENSOR)
        return read_tensor_type(type, spec);
    if (kind == ONNX_TYPE_OPTIONAL && !spec->container) {
        const OrtOptionalTypeInfo *optional;
        TRY(ort->CastTypeInfoToOptionalTypeInfo(type, &optional));
        TRY(ort->GetOptionalContainedTypeInfo(optional, &item));
        spec->container = RESTRIDE_OPTIONAL;
    } else if (kind == ONNX_TYPE_SEQUENCE && !(spec->container & RESTRIDE_SEQUENCE)) {
        const OrtSequenceTypeInfo *sequence;
        TRY(ort->CastTypeInfoToSequenceTypeInfo(type, &sequence));
        TRY(ort->GetSequenceElementType(sequence, &item));
        spec->container |= RESTRIDE_SEQUENCE;
    } else {
        return NULL;
    }
    OrtStatus *status = read_type(item, spec);
    ort->ReleaseTypeInfo(item);
    return status;
}

OrtStatus *declared_spec(const OrtValueInfo *info, restride_value_spec *spec)
{
    const OrtTypeInfo *type = NULL;
    *spec = (restride_value_spec)RESTRIDE_VALUE_SPEC_INIT;
    TRY(ort->GetValueInfoName(info, &spec->name));
    return succeeded(ort->GetValueInfoTypeInfo(info, &type)) && type ? read_type(type, spec) : NULL;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

OrtStatus *trust_read(const OrtGraph *graph, bool is_body, struct trust *trust)
{
    *trust = (struct trust){.is_static = !is_body};
    if (is_body)
        return NULL;
    const OrtValueInfo **inputs;
    size_t count;
    TRY_LIST(Graph, Inputs, graph, &trust->memory, inputs, count);
    TRY_NEW(trust->inputs, &trust->memory, count);
    for (size_t i = 0; i < count; i++) {
        restride_value_spec spec;
        char *name;
        TRY(declared_spec(inputs[i], &spec));
        TRY_NEW(name, &trust->memory, strlen(spec.name) + 1);
        trust->inputs[trust->input_count++] = memcpy(name, spec.name, strlen(spec.name) + 1);
        trust->is_static &= spec.shape.rank >= 0 && !spec.container;
        for (int axis = 0; axis < spec.shape.rank; axis++)
            trust->is_static &= spec.shape.dims[axis] >= 0;
    }
    qsort(trust->inputs, count, sizeof *trust->inputs, compare_names);
    return NULL;
}

OrtStatus *trusted_spec(const struct view *view, const struct view_value *value, restride_value_spec *spec)
{
    const struct trust *trust = view->trust;
    TRY(declared_spec(value->info, spec));
    if (trust->input_count &&
        bsearch(&value->name, trust->inputs, trust->input_count, sizeof *trust->inputs, compare_names))
        return NULL;
    for (int axis = 0; axis < spec->shape.rank; axis++) {
        spec->dim_names[axis] = NULL;
        if (!trust->is_static)
            spec->shape.dims[axis] = -1;
    }
    return NULL;
}

static int compare_values(const void *a, const void *b)
{
    return strcmp(((const struct view_value *)a)->name, ((const struct view_value *)b)->name);
}

struct view_value *view_find(const struct view *view, const char *name)
{
    struct view_value *const *found = tfind(&(struct view_value){.name = name}, &view->values, compare_values);
    return found ? *found : NULL;
}

static OrtStatus *add_value(struct view *view, const OrtValueInfo *info, const char *name, struct view_value **value)
{
    *value = view_find(view, name);
    if (*value)
        return NULL;
    restride_value_spec spec;
    TRY(declared_spec(info, &spec));
    TRY_NEW(*value, &view->memory, 1);
    **value = (struct view_value){
        .info = info, .name = name, .can_cross = spec.type && !spec.container, .has_rank = spec.shape.rank >= 0};
    TRY_ALLOC(tsearch(*value, &view->values, compare_values));
    return ort->ValueInfo_IsConstantInitializer(info, &(*value)->is_constant);
}

static OrtStatus *add_values(struct view *view, const OrtValueInfo **infos, size_t count, struct view_value **values,
                             size_t *value_count)
{
    for (size_t i = 0; i < count; i++) {
        const char *name = "";
        if (infos[i])
            TRY(ort->GetValueInfoName(infos[i], &name));
        if (name[0])
            TRY(add_value(view, infos[i], name, &values[(*value_count)++]));
    }
    return NULL;
}

static OrtStatus *read_node(struct view *view, struct view_node *node)
{
    const OrtValueInfo **inputs, **captured, **outputs;
    size_t input_count, captured_count, output_count;
    TRY_LIST(Node, Inputs, node->node, &view->memory, inputs, input_count);
    TRY_LIST(Node, ImplicitInputs, node->node, &view->memory, captured, captured_count);
    TRY_LIST(Node, Outputs, node->node, &view->memory, outputs, output_count);
    TRY_NEW(node->reads, &view->memory, input_count + captured_count);
    TRY_NEW(node->writes, &view->memory, output_count);
    TRY(add_values(view, inputs, input_count, node->reads, &node->read_count));
    node->first_capture = node->read_count;
    TRY(add_values(view, captured, captured_count, node->reads, &node->read_count));
    TRY(add_values(view, outputs, output_count, node->writes, &node->write_count));
    for (size_t i = 0; i < node->read_count; i++)
        node->reads[i]->uses++;
    for (size_t i = 0; i < node->write_count; i++)
        node->writes[i]->producer = node;
    return NULL;
}

static OrtStatus *read_nodes(struct view *view, const OrtNode *const *nodes, size_t count)
{
    TRY_NEW(view->nodes, &view->memory, count);
    view->node_count = count;
    for (size_t i = 0; i < count; i++) {
        view->nodes[i].node = nodes[i];
        TRY(read_node(view, &view->nodes[i]));
    }
    return NULL;
}

static OrtStatus *start_view(const OrtGraph *graph, const struct trust *trust, struct view *view)
{
    const char **domains;
    int64_t *versions;
    size_t count;
    *view = (struct view){.trust = trust, .opset = 1};
    TRY(ort->Graph_GetNumOperatorSets(graph, &count));
    TRY_NEW(domains, &view->memory, count);
    TRY_NEW(versions, &view->memory, count);
    TRY(ort->Graph_GetOperatorSets(graph, domains, versions, count));
    for (size_t i = 0; i < count; i++)
        if (!domains[i][0] || strcmp(domains[i], "ai.onnx") == 0)
            view->opset = versions[i];
    return NULL;
}

OrtStatus *view_read(const OrtGraph *graph, const struct trust *trust, struct view *view)
{
    const OrtNode **nodes;
    const OrtValueInfo **outputs;
    size_t count;
    TRY(start_view(graph, trust, view));
    TRY_LIST(Graph, Nodes, graph, &view->memory, nodes, count);
    TRY(read_nodes(view, nodes, count));
    TRY_LIST(Graph, Outputs, graph, &view->memory, outputs, count);
    for (size_t i = 0; i < count; i++) {
        const char *name = "";
        if (outputs[i])
            TRY(ort->GetValueInfoName(outputs[i], &name));
        struct view_value *value = view_find(view, name);
        if (value)
            value->is_output = true;
    }
    return NULL;
}

OrtStatus *view_read_parent(const OrtNode *parent, const OrtGraph *body, const struct trust *trust, struct view *view)
{
    TRY(start_view(body, trust, view));
    TRY(read_nodes(view, &parent, 1));
    for (size_t i = 0; i < view->nodes->write_count; i++)
        view->nodes->writes[i]->is_output = true;
    return NULL;
}

void view_free(struct view *view)
{
    /* A node of the tree starts with its key. */
    while (view->values)
        tdelete(*(struct view_value **)view->values, &view->values, compare_values);
    scratch_free(&view->memory);
}
