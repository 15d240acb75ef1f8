/* A host's graph is an ONNX model that never was a file, so that it means just what such a file would. */
#include "restride/graph.h"

#include "base/memory.h"
#include "ir/body.h"
#include "runtime/request.h"
#include "serialize/onnx/parts.h"

#include <string.h>

struct restride_graph {
    struct arena own_arena;
    struct arena *arena; /* the outermost graph's */
    int depth;
    Onnx__Model model;
    Onnx__Opset opset, *opsets;
    Onnx__Graph proto;
    size_t node_capacity, input_capacity, output_capacity, constant_capacity, attr_capacity;
};

#define TRY_APPEND(graph, message, field, capacity, item)                                                              \
    do {                                                                                                               \
        void *grown_ = arena_grow((graph)->arena, (message)->field, (message)->n_##field, capacity, sizeof(void *));   \
        TRY_ALLOC(grown_);                                                                                             \
        (message)->field = grown_;                                                                                     \
        (message)->field[(message)->n_##field++] = item;                                                               \
    } while (0)

#define TRY_COPY(pointer, graph, ...)                                                                                  \
    TRY_ALLOC((pointer) = arena_copy((graph)->arena, &(__VA_ARGS__), 1, sizeof *(pointer)))

static restride_status copy_name(restride_graph *graph, const char *name, char **copy)
{
    TRY_ALLOC(*copy = arena_string(graph->arena, name ? name : ""));
    return RESTRIDE_OK;
}

restride_status restride_graph_create(const char *name, int64_t opset, restride_graph **graph)
{
    if (!graph || opset < 1)
        return INVALID_ARGUMENT("restride_graph_create needs an opset, and a place for the graph");
    restride_graph *made = *graph = memory_zeroed(1, sizeof *made);
    TRY_ALLOC(made);
    *made = (restride_graph){.arena = &made->own_arena,
                             .model = ONNX__MODEL__INIT,
                             .opset = ONNX__OPSET__INIT,
                             .opsets = &made->opset,
                             .proto = ONNX__GRAPH__INIT};
    made->opset.version = opset;
    made->model.opsets = &made->opsets;
    made->model.n_opsets = 1;
    made->model.graph = &made->proto;
    const restride_status status = copy_name(made, name ? name : "graph", &made->proto.name);
    if (status != RESTRIDE_OK) {
        restride_graph_free(made);
        *graph = NULL;
    }
    return status;
}

void restride_graph_free(restride_graph *graph)
{
    if (!graph || graph->depth)
        return;
    arena_free(graph->arena);
    memory_free(graph);
}

static restride_status make_shape(restride_graph *graph, const restride_value_spec *spec, Onnx__Shape **shape)
{
    TRY_COPY(*shape, graph, (Onnx__Shape)ONNX__SHAPE__INIT);
    TRY_NEW((*shape)->dims, graph->arena, (size_t)spec->shape.rank);
    for (int axis = 0; axis < spec->shape.rank; axis++) {
        Onnx__Dim dim = ONNX__DIM__INIT;
        dim.has_size = spec->shape.dims[axis] >= 0;
        dim.size = spec->shape.dims[axis];
        TRY(copy_name(graph, spec->dim_names[axis], &dim.name));
        TRY_COPY((*shape)->dims[(*shape)->n_dims++], graph, dim);
    }
    return RESTRIDE_OK;
}

static restride_status make_type(restride_graph *graph, const restride_value_spec *spec, Onnx__Type **type)
{
    TRY_COPY(*type, graph, (Onnx__Type)ONNX__TYPE__INIT);
    TRY_COPY((*type)->tensor, graph, (Onnx__TensorType)ONNX__TENSOR_TYPE__INIT);
    (*type)->tensor->element_type = (int32_t)spec->type;
    if (spec->shape.rank >= 0)
        TRY(make_shape(graph, spec, &(*type)->tensor->shape));
    for (unsigned container = RESTRIDE_SEQUENCE; container <= RESTRIDE_OPTIONAL; container *= 2) {
        if (!(spec->container & container))
            continue;
        Onnx__ContainerType holder = ONNX__CONTAINER_TYPE__INIT;
        holder.item = *type;
        TRY_COPY(*type, graph, (Onnx__Type)ONNX__TYPE__INIT);
        TRY_COPY(*(container == RESTRIDE_SEQUENCE ? &(*type)->sequence : &(*type)->optional), graph, holder);
    }
    return RESTRIDE_OK;
}

static restride_status make_value(restride_graph *graph, const restride_value_spec *given, Onnx__Value **value)
{
    restride_value_spec spec;
    TRY(take_sized_struct(given, &spec, sizeof spec, "RESTRIDE_VALUE_SPEC_INIT"));
    if (!graph || !spec.name || !spec.name[0])
        return INVALID_ARGUMENT("an input or an output needs a graph and a name");
    if (spec.shape.rank > RESTRIDE_MAX_RANK)
        return FAIL(RESTRIDE_LIMIT_EXCEEDED, "\"%s\": rank %d is past the limit of %d", spec.name, spec.shape.rank,
                    RESTRIDE_MAX_RANK);
    TRY_COPY(*value, graph, (Onnx__Value)ONNX__VALUE__INIT);
    TRY(copy_name(graph, spec.name, &(*value)->name));
    return make_type(graph, &spec, &(*value)->type);
}

restride_status restride_graph_add_input(restride_graph *graph, const restride_value_spec *input)
{
    Onnx__Value *value;
    TRY(make_value(graph, input, &value));
    TRY_APPEND(graph, &graph->proto, inputs, &graph->input_capacity, value);
    return RESTRIDE_OK;
}

restride_status restride_graph_add_output(restride_graph *graph, const restride_value_spec *output)
{
    Onnx__Value *value;
    TRY(make_value(graph, output, &value));
    TRY_APPEND(graph, &graph->proto, outputs, &graph->output_capacity, value);
    return RESTRIDE_OK;
}

static restride_status make_tensor(restride_graph *graph, const char *name, const restride_tensor *tensor,
                                   Onnx__Tensor **made)
{
    if (!graph || !name || !tensor)
        return INVALID_ARGUMENT("a constant needs a graph, a name and a tensor");
    Onnx__Tensor proto = ONNX__TENSOR__INIT;
    TRY_IN(check_dense_tensor(tensor, &proto.raw_data.len), "constant \"%s\"", name);
    proto.raw_data.data = tensor->data;
    proto.element_type = (int32_t)tensor->type;
    proto.n_dims = (size_t)tensor->shape.rank;
    TRY_ALLOC(proto.dims = arena_copy(graph->arena, tensor->shape.dims, proto.n_dims, sizeof *proto.dims));
    TRY(copy_name(graph, name, &proto.name));
    TRY_COPY(*made, graph, proto);
    return RESTRIDE_OK;
}

restride_status restride_graph_add_constant(restride_graph *graph, const char *name, const restride_tensor *tensor)
{
    Onnx__Tensor *proto;
    TRY(make_tensor(graph, name, tensor, &proto));
    TRY_APPEND(graph, &graph->proto, initializers, &graph->constant_capacity, proto);
    return RESTRIDE_OK;
}

static restride_status copy_names(restride_graph *graph, const char *const *names, size_t count, char ***copies)
{
    if (count && !names)
        return INVALID_ARGUMENT("a list of names has a count but no items");
    TRY_NEW(*copies, graph->arena, count);
    for (size_t i = 0; i < count; i++)
        TRY(copy_name(graph, names[i], &(*copies)[i]));
    return RESTRIDE_OK;
}

static bool is_whole(const restride_attr *attr)
{
    return attr->name && attr->kind >= RESTRIDE_ATTR_INT && attr->kind <= RESTRIDE_ATTR_FLOATS &&
           (attr->kind != RESTRIDE_ATTR_TEXT || attr->text) &&
           (attr->kind != RESTRIDE_ATTR_INTS || attr->ints || !attr->count) &&
           (attr->kind != RESTRIDE_ATTR_FLOATS || attr->floats || !attr->count);
}

restride_status restride_graph_add_node(restride_graph *graph, const restride_node_spec *node)
{
    restride_node_spec spec;
    TRY(take_sized_struct(node, &spec, sizeof spec, "RESTRIDE_NODE_SPEC_INIT"));
    if (!graph || !spec.op)
        return INVALID_ARGUMENT("a node needs a graph and an operator");
    Onnx__Node *proto;
    TRY_COPY(proto, graph, (Onnx__Node)ONNX__NODE__INIT);
    TRY(copy_name(graph, spec.op, &proto->op_type));
    TRY(copy_name(graph, spec.domain, &proto->domain));
    TRY(copy_name(graph, spec.name, &proto->name));
    TRY_IN(copy_names(graph, spec.inputs, proto->n_inputs = spec.input_count, &proto->inputs), "%s", spec.op);
    TRY_IN(copy_names(graph, spec.outputs, proto->n_outputs = spec.output_count, &proto->outputs), "%s", spec.op);
    TRY_NEW(proto->attributes, graph->arena, spec.attrs.count);
    for (size_t i = 0; i < spec.attrs.count; i++) {
        if (!spec.attrs.items || !is_whole(&spec.attrs.items[i]))
            return INVALID_ARGUMENT("%s: attribute %zu needs a name, a kind and a value", spec.op, i);
        TRY(onnx_attribute_of(graph->arena, &spec.attrs.items[i], &proto->attributes[proto->n_attributes++]));
    }
    TRY_APPEND(graph, &graph->proto, nodes, &graph->node_capacity, proto);
    graph->attr_capacity = proto->n_attributes;
    return RESTRIDE_OK;
}

static restride_status start_attr(restride_graph *graph, const char *name, Onnx__Attribute__Kind kind,
                                  Onnx__Attribute **attribute)
{
    if (!graph || !graph->proto.n_nodes || !name)
        return INVALID_ARGUMENT("an attribute needs a name, and a node to belong to");
    TRY_COPY(*attribute, graph, (Onnx__Attribute)ONNX__ATTRIBUTE__INIT);
    (*attribute)->kind = kind;
    return copy_name(graph, name, &(*attribute)->name);
}

static restride_status finish_attr(restride_graph *graph, Onnx__Attribute *attribute)
{
    TRY_APPEND(graph, graph->proto.nodes[graph->proto.n_nodes - 1], attributes, &graph->attr_capacity, attribute);
    return RESTRIDE_OK;
}

restride_status restride_graph_add_tensor_attr(restride_graph *graph, const char *name, const restride_tensor *tensor)
{
    Onnx__Attribute *attribute;
    TRY(start_attr(graph, name, ONNX__ATTRIBUTE__KIND__TENSOR, &attribute));
    TRY(make_tensor(graph, name, tensor, &attribute->tensor));
    ProtobufCBinaryData *bytes = &attribute->tensor->raw_data;
    TRY_ALLOC(bytes->data = arena_copy(graph->arena, bytes->data, bytes->len, 1));
    return finish_attr(graph, attribute);
}

restride_status restride_graph_add_texts_attr(restride_graph *graph, const char *name, const char *const *texts,
                                              size_t count)
{
    Onnx__Attribute *attribute;
    char **copies;
    TRY(start_attr(graph, name, ONNX__ATTRIBUTE__KIND__TEXTS, &attribute));
    TRY(copy_names(graph, texts, count, &copies));
    TRY_NEW(attribute->texts, graph->arena, count);
    for (size_t i = 0; i < count; i++)
        attribute->texts[attribute->n_texts++] = (ProtobufCBinaryData){strlen(copies[i]), (uint8_t *)copies[i]};
    return finish_attr(graph, attribute);
}

restride_status restride_graph_add_body_attr(restride_graph *graph, const char *name, restride_graph **body)
{
    Onnx__Attribute *attribute;
    TRY(start_attr(graph, name, ONNX__ATTRIBUTE__KIND__GRAPH, &attribute));
    if (!body)
        return INVALID_ARGUMENT("restride_graph_add_body_attr needs a place for the body");
    if (graph->depth >= DEEPEST_BODY)
        return FAIL(RESTRIDE_LIMIT_EXCEEDED, "graphs are nested past the limit of %d", DEEPEST_BODY);
    TRY_COPY(*body, graph,
             (restride_graph){.arena = graph->arena, .depth = graph->depth + 1, .proto = ONNX__GRAPH__INIT});
    attribute->graph = &(*body)->proto;
    return finish_attr(graph, attribute);
}

static restride_status source_of(const restride_graph *graph, struct model_source *source)
{
    if (!graph || graph->depth)
        return INVALID_ARGUMENT("only a whole graph can be checked or compiled");
    *source = (struct model_source){.name = graph->proto.name, .built = &graph->model};
    return RESTRIDE_OK;
}

restride_status restride_graph_check(const restride_graph *graph, const restride_options *options)
{
    struct model_source source;
    TRY(source_of(graph, &source));
    struct settings settings;
    struct graph *imported = NULL;
    restride_status status = settings_load(options, &settings);
    if (status == RESTRIDE_OK)
        status = settings_import(&settings, &source, &imported);
    graph_free(imported);
    settings_free(&settings);
    return status;
}

restride_status restride_graph_compile(const restride_graph *graph, const restride_options *options,
                                       restride_model **model)
{
    struct model_source source;
    TRY(source_of(graph, &source));
    return model_load(&source, options, model);
}
