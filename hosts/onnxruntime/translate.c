#include "hosts/onnxruntime/translate.h"

static OrtStatus *add_node(restride_graph *graph, const OrtNode *node);

static OrtStatus *add_constant(restride_graph *graph, const OrtValueInfo *info)
{
    const char *name;
    const OrtValue *value;
    restride_tensor tensor;
    TRY(ort->GetValueInfoName(info, &name));
    TRY(ort->ValueInfo_GetInitializerValue(info, &value));
    TRY(tensor_of(value, &tensor));
    return status_of(restride_graph_add_constant(graph, name, &tensor));
}

static OrtStatus *add_declared(restride_graph *body, const OrtValueInfo **infos, size_t count,
                               restride_status (*add)(restride_graph *, const restride_value_spec *))
{
    for (size_t i = 0; i < count; i++) {
        restride_value_spec spec;
        TRY(declared_spec(infos[i], &spec));
        TRY_RESTRIDE(add(body, &spec));
    }
    return NULL;
}

static OrtStatus *fill_body(restride_graph *body, const OrtGraph *source, struct scratch *scratch)
{
    const OrtValueInfo **values;
    const OrtNode **nodes;
    size_t count;
    TRY_LIST(Graph, Inputs, source, scratch, values, count);
    TRY(add_declared(body, values, count, restride_graph_add_input));
    TRY_LIST(Graph, Initializers, source, scratch, values, count);
    for (size_t i = 0; i < count; i++)
        TRY(add_constant(body, values[i]));
    TRY_LIST(Graph, Nodes, source, scratch, nodes, count);
    for (size_t i = 0; i < count; i++)
        TRY(add_node(body, nodes[i]));
    TRY_LIST(Graph, Outputs, source, scratch, values, count);
    return add_declared(body, values, count, restride_graph_add_output);
}

static OrtStatus *add_bodies(restride_graph *graph, const OrtNode *node, struct scratch *scratch)
{
    const OrtGraph **sources;
    const char **names;
    size_t count;
    TRY(ort->Node_GetNumSubgraphs(node, &count));
    if (!count)
        return NULL;
    TRY_NEW(sources, scratch, count);
    TRY_NEW(names, scratch, count);
    TRY(ort->Node_GetSubgraphs(node, sources, count, names));
    for (size_t i = 0; i < count; i++) {
        restride_graph *body;
        TRY_RESTRIDE(restride_graph_add_body_attr(graph, names[i], &body));
        TRY(fill_body(body, sources[i], scratch));
    }
    return NULL;
}

struct attribute {
    const OrtOpAttr *source;
    const char *name;
    OrtOpAttrType type;
};

/* A NUL follows the data. */
static OrtStatus *read_bytes(const struct attribute *attribute, struct scratch *scratch, void **data, size_t *size)
{
    /* Asking for the size fails, unless it is zero. */
    *size = 0;
    const bool is_empty = succeeded(ort->ReadOpAttr(attribute->source, attribute->type, NULL, 0, size));
    TRY_ALLOC(*data = scratch_zeroed(scratch, *size + 1, 1));
    return is_empty ? NULL : ort->ReadOpAttr(attribute->source, attribute->type, *data, *size, size);
}

/* Leaves the kind at zero where restride_attr has none. */
static OrtStatus *read_plain_attr(const struct attribute *attribute, struct scratch *scratch, restride_attr *attr)
{
    void *data;
    size_t size;
    *attr = (restride_attr){.name = attribute->name};
    switch (attribute->type) {
    case ORT_OP_ATTR_INT:
        attr->kind = RESTRIDE_ATTR_INT;
        return ort->ReadOpAttr(attribute->source, attribute->type, &attr->integer, sizeof attr->integer, &size);
    case ORT_OP_ATTR_FLOAT:
        attr->kind = RESTRIDE_ATTR_FLOAT;
        return ort->ReadOpAttr(attribute->source, attribute->type, &attr->real, sizeof attr->real, &size);
    case ORT_OP_ATTR_STRING:
        TRY(read_bytes(attribute, scratch, &data, &size));
        *attr = (restride_attr){attr->name, RESTRIDE_ATTR_TEXT, .text = data};
        return NULL;
    case ORT_OP_ATTR_INTS:
        TRY(read_bytes(attribute, scratch, &data, &size));
        *attr = (restride_attr){attr->name, RESTRIDE_ATTR_INTS, .ints = data, .count = size / sizeof(int64_t)};
        return NULL;
    case ORT_OP_ATTR_FLOATS:
        TRY(read_bytes(attribute, scratch, &data, &size));
        *attr = (restride_attr){attr->name, RESTRIDE_ATTR_FLOATS, .floats = data, .count = size / sizeof(float)};
        return NULL;
    case ORT_OP_ATTR_STRINGS:
    case ORT_OP_ATTR_TENSOR:
    case ORT_OP_ATTR_GRAPH:
        return NULL;
    default:
        return failure(ORT_FAIL, "the attribute %s is of a kind that cannot be read", attribute->name);
    }
}

static OrtStatus *add_texts_attr(restride_graph *graph, const struct attribute *attribute, struct scratch *scratch)
{
    void *data;
    const char **texts;
    size_t size, count = 0;
    TRY(read_bytes(attribute, scratch, &data, &size));
    TRY_NEW(texts, scratch, size);
    for (const char *text = data; text < (const char *)data + size; text += strlen(text) + 1)
        texts[count++] = text;
    return status_of(restride_graph_add_texts_attr(graph, attribute->name, texts, count));
}

static OrtStatus *add_tensor_attr(restride_graph *graph, const struct attribute *attribute)
{
    OrtValue *value;
    restride_tensor tensor;
    TRY(ort->OpAttr_GetTensorAttributeAsOrtValue(attribute->source, &value));
    OrtStatus *status = tensor_of(value, &tensor);
    if (!status)
        status = status_of(restride_graph_add_tensor_attr(graph, attribute->name, &tensor));
    ort->ReleaseValue(value);
    return status;
}

static OrtStatus *names_of(const OrtValueInfo **values, size_t count, struct scratch *scratch,
                           const char *const **names)
{
    const char **list;
    TRY_NEW(list, scratch, count);
    for (size_t i = 0; i < count; i++)
        if (values[i])
            TRY(ort->GetValueInfoName(values[i], &list[i]));
    *names = list;
    return NULL;
}

static OrtStatus *read_operands(const OrtNode *node, struct scratch *scratch, restride_node_spec *spec)
{
    const OrtValueInfo **values;
    TRY_LIST(Node, Inputs, node, scratch, values, spec->input_count);
    TRY(names_of(values, spec->input_count, scratch, &spec->inputs));
    TRY_LIST(Node, Outputs, node, scratch, values, spec->output_count);
    return names_of(values, spec->output_count, scratch, &spec->outputs);
}

static OrtStatus *add_node_with(restride_graph *graph, const OrtNode *node, struct scratch *scratch)
{
    restride_node_spec spec = RESTRIDE_NODE_SPEC_INIT;
    TRY(ort->Node_GetOperatorType(node, &spec.op));
    TRY(ort->Node_GetDomain(node, &spec.domain));
    TRY(ort->Node_GetName(node, &spec.name));
    TRY(read_operands(node, scratch, &spec));

    const OrtOpAttr **sources;
    struct attribute *attributes;
    restride_attr *plain;
    size_t count;
    TRY_LIST(Node, Attributes, node, scratch, sources, count);
    TRY_NEW(attributes, scratch, count);
    TRY_NEW(plain, scratch, count);
    spec.attrs.items = plain;
    for (size_t i = 0; i < count; i++) {
        attributes[i].source = sources[i];
        TRY(ort->OpAttr_GetName(sources[i], &attributes[i].name));
        TRY(ort->OpAttr_GetType(sources[i], &attributes[i].type));
        TRY(read_plain_attr(&attributes[i], scratch, &plain[spec.attrs.count]));
        spec.attrs.count += plain[spec.attrs.count].kind != 0;
    }
    TRY_RESTRIDE(restride_graph_add_node(graph, &spec));
    for (size_t i = 0; i < count; i++) {
        if (attributes[i].type == ORT_OP_ATTR_STRINGS)
            TRY(add_texts_attr(graph, &attributes[i], scratch));
        if (attributes[i].type == ORT_OP_ATTR_TENSOR)
            TRY(add_tensor_attr(graph, &attributes[i]));
    }
    return add_bodies(graph, node, scratch);
}

static OrtStatus *add_node(restride_graph *graph, const OrtNode *node)
{
    struct scratch scratch = {0};
    OrtStatus *status = add_node_with(graph, node, &scratch);
    scratch_free(&scratch);
    return status;
}

/* Whether this translation meets the value for the first time. */
static bool visit(const struct view *view, struct view_value *value)
{
    if (value->visit == view->visits)
        return false;
    value->visit = view->visits;
    value->uses_inside = 0;
    return true;
}

static OrtStatus *add_source(const struct view *view, const struct view_value *value, restride_graph *graph)
{
    if (value->is_constant)
        return add_constant(graph, value->info);
    restride_value_spec spec;
    TRY(trusted_spec(view, value, &spec));
    if (!spec.type)
        return failure(ORT_FAIL, "the type of \"%s\" is not supported", value->name);
    return status_of(restride_graph_add_input(graph, &spec));
}

static OrtStatus *add_output(const struct view_value *value, restride_graph *graph)
{
    restride_value_spec spec = RESTRIDE_VALUE_SPEC_INIT;
    spec.name = value->name;
    return status_of(restride_graph_add_output(graph, &spec));
}

static OrtStatus *add_outputs(struct view_node *const *nodes, size_t count, restride_graph *graph)
{
    bool has_output = false;
    for (size_t n = 0; n < count; n++)
        for (size_t i = 0; i < nodes[n]->write_count; i++) {
            const struct view_value *value = nodes[n]->writes[i];
            /* A graph needs an output, even if nobody wants one. */
            const bool is_last_chance = !has_output && n + 1 == count && i + 1 == nodes[n]->write_count;
            if (value->is_output || value->uses > value->uses_inside || is_last_chance) {
                TRY(add_output(value, graph));
                has_output = true;
            }
        }
    return NULL;
}

OrtStatus *translate(struct view *view, struct view_node *const *nodes, size_t count, const char *name,
                     restride_graph **graph)
{
    *graph = NULL;
    TRY_RESTRIDE(restride_graph_create(name, view->opset, graph));
    view->visits++;
    for (size_t n = 0; n < count; n++) {
        const struct view_node *node = nodes[n];
        for (size_t i = 0; i < node->read_count; i++) {
            if (visit(view, node->reads[i]))
                TRY(add_source(view, node->reads[i], *graph));
            node->reads[i]->uses_inside++;
        }
        for (size_t i = 0; i < node->write_count; i++)
            visit(view, node->writes[i]);
        TRY(add_node(*graph, node->node));
    }
    return add_outputs(nodes, count, *graph);
}
