/* The walk over the graph, and the two files. */
#include "serialize/openvino/writer.h"

#include "ir/tensor/element.h"
#include "serialize/openvino/names.h"
#include "serialize/openvino/write_ops.h"
#include "serialize/paths.h"
#include "serialize/report/escape.h"

#include <inttypes.h>

static const char *parameter_shape(struct net *net, const restride_shape *shape, const struct input_bounds *bounds)
{
    struct text text = {0};
    text_append(&text, shape->rank < 0 ? "..." : "");
    for (int axis = 0; axis < shape->rank; axis++) {
        const int64_t least = bounds ? bounds->least[axis] : 0;
        const int64_t most = bounds ? bounds->most[axis] : 0;
        text_append(&text, axis ? "," : "");
        if (shape->dims[axis] >= 0)
            text_format(&text, "%" PRId64, shape->dims[axis]);
        else if (most > 0)
            text_format(&text, "%" PRId64 "..%" PRId64, least, most);
        else if (least > 0)
            text_format(&text, "%" PRId64 "..", least);
        else
            text_append(&text, "?");
    }
    return net_keep_text(net, &text);
}

/* A backslash at the end of a name would escape the comma after it. */
static restride_status add_other_names(struct net *net, struct port *port, const char *const *names)
{
    struct exporter *exporter = &net->exporter;
    for (; port->name && names && *names; names++) {
        const char *last = port->other_names.count ? port->other_names.items[port->other_names.count - 1] : port->name;
        if (**names && !path_ends_with(last, "\\") && !map_get(&exporter->tensor_names, *names))
            TRY_PUSH(port->other_names, &exporter->arena,
                     exporter_unique_name(exporter, &exporter->tensor_names, *names));
    }
    return RESTRIDE_OK;
}

struct port *net_parameter(struct net *net, size_t index)
{
    const struct value *input = net->exporter.graph->inputs.items[index];
    const struct input_bounds *bounds = net->exporter.graph->depth ? NULL : net->exporter.options->bounds;
    const char *data = DATA(net, "shape=\"%s\" element_type=\"%s\"",
                            parameter_shape(net, &input->tensor.shape, bounds ? &bounds[index] : NULL),
                            openvino_type_name(input->tensor.type));
    net->name = net->exporter.names[input->id];
    struct port *port = LAYER(net, "Parameter", 1, data, NULL);
    with_shape(with_type(port, input->tensor.type), &input->tensor.shape)->name = net->name;
    net->ports[input->id] = port;
    return port;
}

static const char *variable_id(struct net *net, const struct state *state)
{
    struct text text = {0};
    text_append(&text, "variable_id=");
    append_quoted(&text, state->name, ESCAPE_XML);
    return net_keep_text(net, &text);
}

struct port *net_read_state(struct net *net, const struct value *input)
{
    const struct graph *graph = net->exporter.graph;
    const struct state *states = graph->states.items, *state = states;
    while (state->input != input)
        state++;
    const struct value *initial =
        graph->outputs.items[graph->outputs.count - graph->states.count + (size_t)(state - states)].value;
    if (initial->is_input && !net->ports[initial->id])
        return net_refuse(net, "the initial value of a state is another state");
    struct port *from = net_value(net, initial);
    const char *name = net->name;
    net->name = net->exporter.names[input->id];
    const char *data = DATA(net, "%s variable_type=\"%s\" variable_shape=\"%s\"", variable_id(net, state),
                            openvino_type_name(input->tensor.type), parameter_shape(net, &input->tensor.shape, NULL));
    struct port *port = with_shape(LAYER(net, "ReadValue", 6, data, from), &input->tensor.shape);
    net->name = name;
    return port;
}

static void assign_states(struct net *net)
{
    const struct graph *graph = net->exporter.graph;
    const struct graph_output *next = graph->outputs.items + graph->outputs.count - 2 * graph->states.count;
    for (size_t i = 0; i < graph->states.count; i++) {
        net_value(net, graph->states.items[i].input);
        net->name = next[i].name;
        LAYER(net, "Assign", 6, variable_id(net, &graph->states.items[i]), net_value(net, next[i].value));
    }
}

static bool touches_container(const struct node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] && node->inputs[i]->tensor.container)
            return true;
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] && node->outputs[i]->tensor.container)
            return true;
    return false;
}

static void write_node(struct net *net, const struct node *node)
{
    static const struct op_writer *const families[] = {
        openvino_elementwise_writers, openvino_movement_writers, openvino_reduce_writers,    openvino_window_writers,
        openvino_resample_writers,    openvino_quantize_writers, openvino_recurrent_writers, openvino_select_writers,
        openvino_regions_writers,     openvino_control_writers};
    net->node = node;
    net->name = node->name;
    if (touches_container(node)) {
        net_refuse(net, "it has no sequences or optionals");
        return;
    }
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        const struct op_writer *writer = &families[i][node->op];
        if (writer->write) {
            struct port *port = writer->write(net, node, writer->kind);
            /* A failure inside a body leaves that body's tables in place. */
            if (net->exporter.status == RESTRIDE_OK)
                net_set_output(net, 0, port);
            return;
        }
    }
    net_refuse(net, "no standard opset has this operator");
}

static restride_status write_results(struct net *net)
{
    const struct exported_output *outputs = net->exporter.outputs;
    const size_t count = net->exporter.graph->outputs.count - 2 * net->exporter.graph->states.count;
    struct port **ports;
    TRY_NEW(ports, &net->exporter.arena, count);
    for (size_t i = 0; i < count; i++) {
        net->name = outputs[i].name;
        ports[i] = outputs[i].first < i ? ports[outputs[i].first] : net_value(net, outputs[i].value);
        if (outputs[i].needs_copy && outputs[i].first == i) {
            ports[i] = net_convert(net, ports[i], ports[i]->type);
            ports[i]->name = outputs[i].name;
        }
    }
    for (size_t i = 0; i < count; i++) {
        TRY(add_other_names(net, ports[i], net->exporter.graph->outputs.items[i].other_names));
        net->name = DATA(net, "%s/sink_port_0", outputs[i].name);
        struct layer *result = LAYER_WITH_OUTPUTS(net, 0, "Result", 1, NULL, ports[i])->layer;
        if (result)
            result->names_an_output = ports[i]->name != NULL;
    }
    return RESTRIDE_OK;
}

static restride_status check_types(const struct graph *graph)
{
    for (size_t i = 0; i < graph->values.count; i++) {
        const struct value *value = graph->values.items[i];
        if ((value->is_input || value_is_used(value)) && !openvino_has_type(value->tensor.type))
            return UNSUPPORTED("OpenVINO's IR has no element type %s, which \"%s\" has", type_name(value->tensor.type),
                               value->name);
        if (value->is_input && value->tensor.container)
            return UNSUPPORTED("OpenVINO's IR has no sequences or optionals, and the input \"%s\" is %s", value->name,
                               container_phrase(value->tensor.container));
    }
    return RESTRIDE_OK;
}

restride_status net_start_graph(struct net *net)
{
    TRY(check_types(net->exporter.graph));
    TRY_NEW(net->ports, &net->exporter.arena, net->exporter.graph->values.count);
    return RESTRIDE_OK;
}

restride_status net_write_nodes(struct net *net)
{
    TRY(net->exporter.status);
    FOR_EACH_NODE (node, net->exporter.graph) {
        net->nowhere = (struct port){.shape.rank = -1};
        write_node(net, node);
        TRY(net->exporter.status);
    }
    return RESTRIDE_OK;
}

static restride_status build_net(struct net *net)
{
    TRY(net_start_graph(net));
    for (size_t i = 0; i < net->exporter.graph->inputs.count - net->exporter.graph->states.count; i++)
        TRY(add_other_names(net, net_parameter(net, i), net->exporter.graph->inputs.items[i]->other_names));
    TRY(net_write_nodes(net));
    assign_states(net);
    TRY(write_results(net));
    return exporter_check_expressed(&net->exporter, "OpenVINO's IR");
}

static restride_status write_files(struct net *net, struct text *xml, struct export_result *result)
{
    struct exporter *exporter = &net->exporter;
    struct file_writer *weights_file;
    struct file_writer *xml_file;
    TRY(exporter_open(exporter, openvino_weights_path, result, &weights_file, &xml_file));
    uint64_t placed = 0;
    uint64_t written = 0;
    for (size_t i = 0; i < exporter->blobs.count; i++) {
        blob_place(exporter->blobs.items[i], &placed);
        TRY(blob_write_placed(exporter, exporter->blobs.items[i], weights_file, &written));
    }
    net_print(net, xml);
    if (xml->failed)
        return OUT_OF_MEMORY();
    TRY(file_writer_write(xml_file, xml->chars, xml->length));
    result->compressed_count = exporter->compressed_count;
    return exporter_commit(exporter);
}

restride_status openvino_write(struct graph *graph, const struct export_options *options, struct export_result *result)
{
    struct net net = {0};
    struct text xml = {0};
    restride_status status = exporter_start(&net.exporter, graph, options);
    if (status == RESTRIDE_OK)
        status = build_net(&net);
    if (status == RESTRIDE_OK)
        status = write_files(&net, &xml, result);
    text_free(&xml);
    exporter_free(&net.exporter);
    return status;
}
