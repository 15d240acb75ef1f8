#include "serialize/openvino/net.h"

#include "ir/tensor/element.h"
#include "serialize/openvino/names.h"

#include <inttypes.h>

static restride_status add_layer(struct net *net, struct layer *layer, struct port *const *inputs)
{
    struct exporter *exporter = &net->exporter;
    TRY_NEW(layer->inputs, &exporter->arena, layer->input_count);
    TRY_NEW(layer->outputs, &exporter->arena, layer->output_count + 1);
    for (size_t i = 0; i < layer->input_count; i++)
        layer->inputs[i] = inputs[i];
    layer->id = net->layers.count;
    layer->name = exporter_unique_name(exporter, &exporter->node_names, net->name);
    /* A Result has no output, but the spare one leads to its layer. */
    for (size_t i = 0; i <= layer->output_count; i++)
        layer->outputs[i] =
            layer->input_count ? (struct port){layer, inputs[0]->type, inputs[0]->shape} : (struct port){layer};
    TRY_PUSH(net->layers, &exporter->arena, layer);
    return RESTRIDE_OK;
}

struct port *net_add(struct net *net, struct layer_kind kind, struct port *const *inputs, size_t input_count,
                     size_t output_count)
{
    struct layer *layer = exporter_array(&net->exporter, 1, sizeof *layer);
    if (!layer)
        return &net->nowhere;
    while (input_count && !inputs[input_count - 1])
        input_count--;
    *layer = (struct layer){.kind = kind, .input_count = input_count, .output_count = output_count};
    return exporter_check(&net->exporter, add_layer(net, layer, inputs)) ? layer->outputs : &net->nowhere;
}

struct port *net_sibling(struct net *net, struct port *first, size_t index)
{
    return first == &net->nowhere ? first : first + index;
}

struct port *with_type(struct port *port, restride_type type)
{
    port->type = type;
    return port;
}

struct port *with_shape(struct port *port, const restride_shape *shape)
{
    port->shape = *shape;
    return port;
}

struct port *with_rank(struct port *port, int rank)
{
    port->shape.rank = rank < 0 || rank > RESTRIDE_MAX_RANK ? -1 : rank;
    for (int axis = 0; axis < port->shape.rank; axis++)
        port->shape.dims[axis] = -1;
    return port;
}

const char *net_keep_text(struct net *net, struct text *text)
{
    const char *kept = text->failed ? NULL : arena_string(&net->exporter.arena, text->chars ? text->chars : "");
    text_free(text);
    return exporter_string(&net->exporter, kept);
}

const char *net_real_text(struct net *net, double real)
{
    struct text text = {0};
    text_format(&text, "%.17g", real);
    return net_keep_text(net, &text);
}

const char *net_ints_text(struct net *net, const int64_t *ints, int count)
{
    struct text text = {0};
    for (int i = 0; i < count; i++)
        text_format(&text, "%s%" PRId64, i ? ", " : "", ints[i]);
    return net_keep_text(net, &text);
}

const char *net_flag_text(bool flag)
{
    return flag ? "true" : "false";
}

struct port *net_refuse(struct net *net, const char *reason)
{
    exporter_refuse(&net->exporter, net->node, reason);
    return &net->nowhere;
}

struct port *net_convert(struct net *net, struct port *port, restride_type type)
{
    if (type == RESTRIDE_FLOAT8E8M0 && port->type != type)
        return net_refuse(net, "Convert rounds to f8e8m0 in another way");
    return with_type(LAYER(net, "Convert", 1, DATA(net, "destination_type=\"%s\"", openvino_type_name(type)), port),
                     type);
}

static struct port *const_layer(struct net *net, const char *name, const struct blob *blob, const restride_shape *shape)
{
    if (!blob)
        return &net->nowhere;
    const char *outer_name = net->name;
    net->name = blob->is_compressed ? DATA(net, "%s_compressed", name) : name;
    struct port *port = with_shape(with_type(LAYER(net, "Const", 1, NULL, NULL), blob->type), shape);
    if (port->layer)
        port->layer->blob = blob;
    net->name = name;
    if (blob->is_compressed)
        port = net_convert(net, port, RESTRIDE_FLOAT32);
    if (port->layer)
        port->layer->decompresses = blob->is_compressed;
    net->name = outer_name;
    return port;
}

struct port *net_reshaped_constant(struct net *net, const struct value *value, const restride_shape *shape)
{
    return const_layer(net, net->exporter.names[value->id], blob_of_value(&net->exporter, value, BLOB_FLAT), shape);
}

struct port *net_transposed_constant(struct net *net, const struct value *value)
{
    const restride_shape shape = {2, {value->tensor.shape.dims[1], value->tensor.shape.dims[0]}};
    return const_layer(net, net->exporter.names[value->id], blob_of_value(&net->exporter, value, BLOB_TRANSPOSED),
                       &shape);
}

struct port *net_value(struct net *net, const struct value *value)
{
    if (!net->ports[value->id] && value->constant)
        net->ports[value->id] = net_reshaped_constant(net, value, &value->tensor.shape);
    if (!net->ports[value->id] && value->is_input && net->exporter.graph->states.count)
        net->ports[value->id] = net_read_state(net, value);
    if (net->ports[value->id] && net->ports[value->id] != &net->nowhere)
        return net->ports[value->id];
    /* Its node was refused. Those after it are still written, to list their refusals too, and rely on its shape. */
    struct port *stand_in = exporter_array(&net->exporter, 1, sizeof *stand_in);
    return stand_in ? with_shape(with_type(stand_in, value->tensor.type), &value->tensor.shape) : &net->nowhere;
}

struct port *net_operand(struct net *net, size_t index)
{
    const struct value *value = node_input(net->node, index);
    return value ? net_value(net, value) : NULL;
}

void net_set_output(struct net *net, size_t index, struct port *port)
{
    const struct value *value = index < net->node->output_count ? net->node->outputs[index] : NULL;
    if (!value)
        return;
    const bool is_taken = port->name || (port->layer && (port->layer->blob || port->layer->decompresses));
    if (is_taken && value->output_count)
        port = net_convert(net, port, port->type);
    if (!is_taken || value->output_count)
        with_shape(with_type(port, value->tensor.type), &value->tensor.shape)->name = net->exporter.names[value->id];
    net->ports[value->id] = port;
}

struct port *net_constant(struct net *net, restride_type type, const restride_shape *shape, const void *data)
{
    return const_layer(net, "Constant", blob_of_data(&net->exporter, type, shape, data), shape);
}

struct port *net_scalar(struct net *net, restride_type type, double scalar)
{
    if (type == RESTRIDE_UNDEFINED)
        return &net->nowhere;
    union {
        double real;
        char bytes[sizeof(double)];
    } element = {0};
    element_set_double(type, element.bytes, 0, scalar);
    return net_constant(net, type, &(restride_shape){0}, element.bytes);
}

struct port *net_int(struct net *net, int64_t scalar)
{
    return net_constant(net, RESTRIDE_INT64, &(restride_shape){0}, &scalar);
}

struct port *net_ints(struct net *net, const int64_t *ints, size_t count)
{
    return net_constant(net, RESTRIDE_INT64, &(restride_shape){1, {(int64_t)count}}, ints);
}
