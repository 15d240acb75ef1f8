/* The plan as the XML that OpenVINO writes for an execution graph. A layer's id is its vertex, and constants follow. */
#include "base/map.h"
#include "ir/tensor/desc.h"
#include "serialize/openvino/names.h"
#include "serialize/report/writers.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

struct layer {
    size_t id;
    const char *name, *type;
    const struct plan_step *step; /* NULL for an input, an output or a constant */
    double seconds;               /* 0 unless it was measured */
    const struct plan_tensor *const *inputs, *const *outputs;
    size_t input_count, output_count;
};

/* An output of a step, which its consumers find by the first two fields. */
struct port {
    size_t step;
    const struct value *value;
    size_t id;
};

struct graph_writer {
    const struct plan *plan;
    struct arena *arena;
    struct text *text;
    struct text edges;
    struct map ports;
    size_t next_constant, next_order;
};

/* oneDNN's tag, such as "acdb" or "aBcd16b": the axes from the outermost to the innermost. */
struct format_tag {
    char chars[RESTRIDE_MAX_RANK + 4];
};

static struct format_tag format_tag(const struct plan_tensor *tensor)
{
    const restride_desc *desc = &tensor->desc;
    const int rank = desc->shape.rank;
    const bool is_channels_last = tensor->layout == RESTRIDE_LAYOUT_CHANNELS_LAST;
    const int block = tensor->layout == RESTRIDE_LAYOUT_AUTO ? desc->block : layout_block(tensor->layout);
    struct format_tag tag = {"a"};
    for (int axis = 0; axis < rank; axis++) {
        int place = is_channels_last && axis ? (axis == 1 ? rank - 1 : axis - 1) : axis;
        for (int other = 0; tensor->layout == RESTRIDE_LAYOUT_AUTO && other < rank; other++) {
            const int64_t stride = llabs(desc->strides[axis]), other_stride = llabs(desc->strides[other]);
            place += (other > axis && other_stride > stride) - (other < axis && other_stride < stride);
        }
        tag.chars[place] = (char)(block && axis == 1 ? 'B' : 'a' + axis);
    }
    const char *suffix = block == 16 ? "16b" : block == 8 ? "8b" : "";
    for (int i = 0; suffix[i]; i++)
        tag.chars[rank + i] = suffix[i];
    return tag;
}

static void append_layout_of(struct text *text, const struct plan_tensor *tensor)
{
    text_append(text, format_tag(tensor).chars);
}

static void append_precision_of(struct text *text, const struct plan_tensor *tensor)
{
    text_append(text, openvino_type_name(tensor->desc.type));
}

/* One item for each output if they differ, and otherwise one for all. */
static void append_for_outputs(struct text *text, const struct layer *layer,
                               void (*append_item)(struct text *, const struct plan_tensor *))
{
    size_t count = 1;
    for (size_t i = 1; i < layer->output_count; i++)
        if (layer->outputs[i]->layout != layer->outputs[0]->layout ||
            layer->outputs[i]->desc.type != layer->outputs[0]->desc.type)
            count = layer->output_count;
    for (size_t i = 0; i < count; i++) {
        text_append(text, i ? "," : "");
        append_item(text, layer->outputs[i]);
    }
}

static void append_data(struct graph_writer *writer, const struct layer *layer)
{
    struct text *text = writer->text;
    const struct plan_tensor *tensor = layer->output_count  ? layer->outputs[0]
                                       : layer->input_count ? layer->inputs[0]
                                                            : NULL;
    const char *precision = openvino_type_name(tensor ? tensor->desc.type : RESTRIDE_UNDEFINED);
    text_append(text, "\t\t\t<data");
    if (!layer->step && layer->output_count) {
        text_append(text, " shape=\"");
        for (int axis = 0; axis < tensor->desc.shape.rank; axis++)
            text_format(text, "%s%" PRId64, axis ? "," : "", tensor->desc.shape.dims[axis]);
        text_format(text, "\" element_type=\"%s\"", precision);
    }
    text_format(text, " execOrder=\"%zu\" execTimeMcs=\"", writer->next_order++);
    text_format(text, layer->seconds > 0 ? "%.0f" : "not_executed", fmax(1, 1e6 * layer->seconds));
    text_append(text, "\" originalLayersNames=\"");
    if (layer->step)
        append_sources(text, layer->step, ",", ESCAPE_XML);
    else
        append_escaped(text, layer->name, ESCAPE_XML);
    if (layer->output_count) {
        text_append(text, "\" outputLayouts=\"");
        append_for_outputs(text, layer, append_layout_of);
        text_append(text, "\" outputPrecisions=\"");
        append_for_outputs(text, layer, append_precision_of);
    } else {
        text_format(text, "\" outputLayouts=\"undef\" outputPrecisions=\"%s", precision);
    }
    text_append(text, "\" primitiveType=\"");
    append_escaped(text, layer->step ? layer->step->kernel : "unknown", ESCAPE_XML);
    text_format(text, "_%s\" runtimePrecision=\"%s\" />\n", precision, precision);
}

static void append_ports(struct text *text, const char *side, const struct plan_tensor *const *tensors, size_t count,
                         size_t first_id)
{
    if (!count)
        return;
    text_format(text, "\t\t\t<%s>\n", side);
    for (size_t i = 0; i < count; i++) {
        const restride_desc *desc = &tensors[i]->desc;
        text_format(text, "\t\t\t\t<port id=\"%zu\" precision=\"%s\">", first_id + i,
                    openvino_precision_name(desc->type));
        for (int axis = 0; axis < desc->shape.rank; axis++)
            text_format(text, "<dim>%" PRId64 "</dim>", desc->shape.dims[axis]);
        text_append(text, "</port>\n");
    }
    text_format(text, "\t\t\t</%s>\n", side);
}

static void append_layer(struct graph_writer *writer, const struct layer *layer)
{
    struct text *text = writer->text;
    text_format(text, "\t\t<layer id=\"%zu\" name=", layer->id);
    append_quoted(text, layer->name, ESCAPE_XML);
    text_append(text, " type=");
    append_quoted(text, layer->type, ESCAPE_XML);
    text_append(text, ">\n");
    append_data(writer, layer);
    append_ports(text, "input", layer->inputs, layer->input_count, 0);
    append_ports(text, "output", layer->outputs, layer->output_count, layer->input_count);
    text_append(text, "\t\t</layer>\n");
}

/* Writes the layer after the constants that it reads, and keeps its edges for later. */
static void append_consumer(struct graph_writer *writer, const struct layer *layer)
{
    for (size_t i = 0; i < layer->input_count; i++) {
        const struct plan_tensor *tensor = layer->inputs[i];
        size_t from = source_vertex(writer->plan, tensor);
        if (from == NO_VERTEX) {
            from = writer->next_constant++;
            append_layer(writer,
                         &(struct layer){from, tensor_name(tensor), "Const", .outputs = &tensor, .output_count = 1});
        }
        const struct port key = {tensor->producer, tensor->value};
        const struct port *port = map_get_bytes(&writer->ports, &key, offsetof(struct port, id));
        text_format(&writer->edges,
                    "\t\t<edge from-layer=\"%zu\" from-port=\"%zu\" to-layer=\"%zu\" to-port=\"%zu\" />\n", from,
                    port ? port->id : 0, layer->id, i);
    }
    append_layer(writer, layer);
}

static restride_status number_ports(struct graph_writer *writer)
{
    for (size_t i = 0; i < writer->plan->steps.count; i++) {
        const struct plan_step *step = &writer->plan->steps.items[i];
        for (size_t j = 0; j < step->output_count; j++) {
            struct port *port;
            TRY_NEW(port, writer->arena, 1);
            *port = (struct port){i, step->outputs[j]->value, step->input_count + j};
            TRY(map_put_bytes(&writer->ports, writer->arena, port, offsetof(struct port, id), port));
        }
    }
    return RESTRIDE_OK;
}

static void append_machine(struct text *text, const struct plan_report *report)
{
    const char *const facts[][2] = {{"restride_version", report->version},
                                    {"cpu", report->device.name},
                                    {"isa", report->device.isa},
                                    {"machine", report->device.machine}};
    text_append(text, "\t<rt_info>\n");
    for (size_t i = 0; i < COUNT_OF(facts); i++) {
        text_format(text, "\t\t<%s value=", facts[i][0]);
        append_quoted(text, facts[i][1], ESCAPE_XML);
        text_append(text, " />\n");
    }
    text_format(text, "\t\t<threads value=\"%zu\" />\n\t\t<streams value=\"%zu\" />\n\t</rt_info>\n",
                report_threads(report), report_streams(report));
}

restride_status write_execution_graph(const struct plan_report *report, struct arena *arena, struct text *text)
{
    const struct plan *plan = report->plan;
    const struct graph *graph = plan->graph;
    struct graph_writer writer = {plan, arena, text, .next_constant = output_vertex(plan, graph->outputs.count)};
    TRY(number_ports(&writer));
    text_append(text, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<net name=");
    append_quoted(text, report->model_name, ESCAPE_XML);
    text_append(text, " version=\"11\">\n\t<layers>\n");
    for (size_t i = 0; i < graph->inputs.count; i++)
        append_layer(&writer, &(struct layer){i, graph->inputs.items[i]->name, "Input", .outputs = &plan->inputs[i],
                                              .output_count = 1});
    for (size_t i = 0; i < plan->steps.count; i++) {
        const struct plan_step *step = &plan->steps.items[i];
        const double seconds = report->step_seconds && step->executed ? report->step_seconds[i] : 0;
        append_consumer(&writer, &(struct layer){step_vertex(plan, i), step->name, step->op, step, seconds,
                                                 step->inputs, step->outputs, step->input_count, step->output_count});
    }
    for (size_t i = 0; i < graph->outputs.count; i++)
        append_consumer(&writer, &(struct layer){output_vertex(plan, i), graph->outputs.items[i].name, "Output",
                                                 .inputs = &plan->outputs[i], .input_count = 1});
    text_format(text, "\t</layers>\n\t<edges>\n%s\t</edges>\n", writer.edges.chars ? writer.edges.chars : "");
    append_machine(text, report);
    text_append(text, "</net>\n");
    text->failed |= writer.edges.failed;
    text_free(&writer.edges);
    return RESTRIDE_OK;
}
