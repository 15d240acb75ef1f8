/* If and Loop. A body is a net of its own, which a port map ties to the ports of its layer. */
#include "base/sizes.h"
#include "ir/body.h"
#include "ir/tensor/element.h"
#include "ir/tensor/shape.h"
#include "serialize/openvino/write_ops.h"

/* What is put aside while a body is written. */
struct outer_net {
    struct export_scope scope;
    struct layers layers;
    struct port **ports;
    const struct node *node;
};

static restride_status enter_body(struct net *net, struct graph *body, struct outer_net *outer)
{
    *outer = (struct outer_net){.layers = net->layers, .ports = net->ports, .node = net->node};
    TRY(exporter_enter(&net->exporter, body, NULL, &outer->scope));
    net->layers = (struct layers){0};
    return net_start_graph(net);
}

static void leave_body(struct net *net, const struct outer_net *outer, struct subnet *subnet)
{
    subnet->layers = net->layers;
    exporter_leave(&net->exporter, &outer->scope);
    net->layers = outer->layers;
    net->ports = outer->ports;
    net->node = outer->node;
    net->name = outer->node->name;
}

static restride_status map_port(struct net *net, struct subnet *subnet, struct mapped_port mapped)
{
    TRY(net->exporter.status);
    TRY_PUSH(subnet->port_map, &net->exporter.arena, mapped);
    return RESTRIDE_OK;
}

static struct port *body_output(struct net *net, size_t index)
{
    net->name = net->exporter.outputs[index].name;
    return net_value(net, net->exporter.outputs[index].value);
}

static struct layer *add_result(struct net *net, struct port *port)
{
    net->name = DATA(net, "%s/sink_port_0", net->name);
    return LAYER_WITH_OUTPUTS(net, 0, "Result", 1, NULL, port)->layer;
}

static restride_status write_branch(struct net *net, const struct node *node, size_t index, struct subnet *subnet)
{
    struct graph *body = node->bodies[index];
    struct outer_net outer;
    subnet->prefix = index == THEN_BODY ? "then_" : "else_";
    TRY(enter_body(net, body, &outer));
    for (size_t i = 0; i < body->inputs.count; i++)
        if (value_is_used(body->inputs.items[i]))
            TRY(map_port(net, subnet, (struct mapped_port){net_parameter(net, i)->layer, (int64_t)i + 1}));
    TRY(net_write_nodes(net));
    for (size_t i = 0; i < node->output_count; i++)
        TRY(map_port(net, subnet,
                     (struct mapped_port){add_result(net, body_output(net, i)), (int64_t)(node->input_count + i)}));
    leave_body(net, &outer, subnet);
    return RESTRIDE_OK;
}

static struct port *with_bodies(struct port *first, struct subnet *bodies, size_t body_count)
{
    if (first->layer) {
        first->layer->bodies = bodies;
        first->layer->body_count = body_count;
    }
    return first;
}

static struct port **operands_from(struct net *net, size_t first)
{
    struct port **ports = exporter_array(&net->exporter, net->node->input_count, sizeof *ports);
    for (size_t i = first; ports && i < net->node->input_count; i++)
        ports[i] = net_operand(net, i);
    return ports;
}

static struct port *write_if(struct net *net, const struct node *node, struct layer_kind kind)
{
    struct subnet *bodies = exporter_array(&net->exporter, MOST_BODIES, sizeof *bodies);
    struct port **inputs = operands_from(net, 0);
    for (size_t b = 0; b < MOST_BODIES; b++)
        if (!bodies || !inputs || !exporter_check(&net->exporter, write_branch(net, node, b, &bodies[b])))
            return &net->nowhere;
    inputs[0] = layer_as_scalar(net, inputs[0]);
    struct port *first = net_add(net, kind, inputs, node->input_count, node->output_count);
    for (size_t i = 1; i < node->output_count; i++)
        net_set_output(net, i, net_sibling(net, first, i));
    return with_bodies(first, bodies, MOST_BODIES);
}

/* OpenVINO joins the iterations along an axis that they have. */
static struct port *with_leading_axis(struct net *net, struct port *port)
{
    struct port *item = with_rank(LAYER(net, "Unsqueeze", 1, NULL, port, INTS(net, 0)),
                                  port->shape.rank < 0 ? -1 : port->shape.rank + 1);
    for (int axis = 0; axis < item->shape.rank; axis++)
        item->shape.dims[axis] = axis ? port->shape.dims[axis - 1] : 1;
    return item;
}

/* OpenVINO copies along the back edges one after the other, so a Result that shares a Parameter's memory may be read
 * after that Parameter was overwritten. It runs many layers in place and drops many others, most Identity layers among
 * them. */
static struct port *carried_output(struct net *net, const struct node *node, size_t index)
{
    const struct graph *body = node->bodies[0];
    struct port *port = body_output(net, LOOP_FIRST_CARRIED_OUTPUT + index);
    const struct value *value = body->outputs.items[LOOP_FIRST_CARRIED_OUTPUT + index].value;
    const bool is_alone = attr_int(node->attrs, "carried") == 1 && !value->is_input;
    if (is_alone || value == body->inputs.items[LOOP_FIRST_CARRIED_INPUT + index])
        return port;
    if (type_bits(port->type) < (type_is_float(port->type) ? 16 : 8))
        return LAYER(net, "Identity", 16, NULL, port);
    return layer_binary(net, port->type == RESTRIDE_BOOL ? "LogicalOr" : "Maximum", port, port);
}

static restride_status write_loop_results(struct net *net, const struct node *node, struct subnet *subnet)
{
    const size_t carried = (size_t)attr_int(node->attrs, "carried");
    struct layer *condition = add_result(net, layer_as_scalar(net, body_output(net, 0)));
    TRY(map_port(net, subnet, (struct mapped_port){condition, -1, "purpose=\"execution_condition\""}));
    for (size_t i = 0; i < node->output_count; i++) {
        struct port *port = i < carried ? carried_output(net, node, i)
                                        : with_leading_axis(net, body_output(net, LOOP_FIRST_CARRIED_OUTPUT + i));
        struct mapped_port mapped = {add_result(net, port), (int64_t)(node->input_count + i)};
        if (i < carried)
            mapped.back_edge = net_value(net, node->bodies[0]->inputs.items[LOOP_FIRST_CARRIED_INPUT + i])->layer;
        else
            mapped.details = "axis=\"0\" start=\"0\" end=\"-1\" stride=\"1\" part_size=\"1\"";
        TRY(map_port(net, subnet, mapped));
    }
    return RESTRIDE_OK;
}

static restride_status write_loop_body(struct net *net, const struct node *node, struct subnet *subnet)
{
    struct graph *body = node->bodies[0];
    struct outer_net outer;
    subnet->prefix = "";
    TRY(enter_body(net, body, &outer));
    if (value_is_used(body->inputs.items[0]))
        TRY(map_port(net, subnet,
                     (struct mapped_port){net_parameter(net, 0)->layer, -1, "purpose=\"current_iteration\""}));
    for (size_t i = LOOP_FIRST_CARRIED_INPUT; i < body->inputs.count; i++)
        TRY(map_port(net, subnet, (struct mapped_port){net_parameter(net, i)->layer, (int64_t)i}));
    /* The body runs only while its condition holds. */
    if (value_is_used(body->inputs.items[1]))
        net->ports[body->inputs.items[1]->id] = net_scalar(net, RESTRIDE_BOOL, true);
    TRY(net_write_nodes(net));
    TRY(write_loop_results(net, node, subnet));
    leave_body(net, &outer, subnet);
    return RESTRIDE_OK;
}

/* To OpenVINO a negative count means no limit. Its CPU plugin counts in 32 bits, and reserves memory for all the
 * iterations that a count allows. */
static struct port *trip_count(struct net *net, const struct node *node)
{
    struct known_ints most;
    if (read_known_ints(node->inputs[0], &most))
        return net_int(net, most.items[0] >= INT32_MAX ? -1 : max_i64(most.items[0], 0));
    struct port *count = layer_binary(net, "Maximum", layer_as_scalar(net, net_operand(net, 0)), net_int(net, 0));
    struct port *is_limited = layer_comparison(net, "Less", count, net_int(net, INT32_MAX));
    return layer_select(net, is_limited, count, net_int(net, -1));
}

static bool surely_runs(const struct node *loop)
{
    double count, condition;
    return read_known_scalar(loop->inputs[0], &count) && count > 0 && read_known_scalar(loop->inputs[1], &condition) &&
           condition != 0;
}

/* Without an iteration, OpenVINO leaves a carried output of known shape unwritten. A Gather picks the first value then,
 * since Select passes integers through float32. */
static struct port *carried_result(struct net *net, struct port *const *inputs, size_t index, struct port *last)
{
    const struct tensor *result = &net->node->outputs[index]->tensor;
    struct port *first = inputs[LOOP_FIRST_CARRIED_INPUT + index];
    if (surely_runs(net->node) || !shape_is_static(&result->shape) || !shape_equal(&result->shape, &first->shape) ||
        result->shape.rank == RESTRIDE_MAX_RANK)
        return last;
    with_shape(with_type(last, result->type), &result->shape);
    struct port *may_run = layer_comparison(net, "NotEqual", inputs[0], net_int(net, 0));
    struct port *has_run = net_convert(net, layer_binary(net, "LogicalAnd", may_run, inputs[1]), RESTRIDE_INT64);
    first = with_leading_axis(net, first);
    struct port *both = LAYER(net, "Concat", 1, "axis=\"0\"", first, with_leading_axis(net, last));
    return layer_gather(net, with_rank(both, first->shape.rank), has_run, 0);
}

static struct port *write_loop(struct net *net, const struct node *node, struct layer_kind kind)
{
    struct subnet *body = exporter_array(&net->exporter, 1, sizeof *body);
    struct port **inputs = operands_from(net, 1);
    if (!body || !inputs || !exporter_check(&net->exporter, write_loop_body(net, node, body)))
        return &net->nowhere;
    inputs[0] = trip_count(net, node);
    inputs[1] = layer_as_scalar(net, inputs[1]);
    struct port *first = with_bodies(net_add(net, kind, inputs, node->input_count, node->output_count), body, 1);
    const size_t carried = (size_t)attr_int(node->attrs, "carried");
    for (size_t i = 1; i < node->output_count; i++) {
        struct port *last = net_sibling(net, first, i);
        net_set_output(net, i, i < carried && node->outputs[i] ? carried_result(net, inputs, i, last) : last);
    }
    return carried && node->outputs[0] ? carried_result(net, inputs, 0, first) : first;
}

const struct op_writer openvino_control_writers[OP_COUNT] = {
    [OP_IF] = {write_if, {"If", 8}},
    [OP_LOOP] = {write_loop, {"Loop", 5}},
};
