/* The walk over an IR file's layers. */
#include "frontend/input_shapes.h"
#include "frontend/openvino/importer.h"
#include "serialize/foreign_file.h"

#include <inttypes.h>
#include <string.h>

static bool looks_like_xml(const char *kind)
{
    return !kind || strstr(kind, "XML") || strstr(kind, "text file");
}

static restride_status read_network(struct ov_importer *importer)
{
    const struct xml_element *root;
    const restride_status status = xml_read(importer->source, &importer->arena, &root);
    const struct foreign_file file =
        status == RESTRIDE_INVALID_MODEL ? identify_foreign_file(importer->source) : (struct foreign_file){0};
    if (!looks_like_xml(file.kind))
        return INVALID_MODEL("it is not OpenVINO IR, and looks like %s%s", file.kind, file.advice);
    TRY(status);
    return network_read(root, &importer->arena, &importer->network);
}

static restride_status note_unsupported(struct ov_importer *importer, const struct layer *layer, const char *subject)
{
    TRY_ALLOC(subject);
    return summary_note_unsupported_at(importer->summary, subject, layer->name, layer->element->line);
}

static bool is_boundary(const struct layer *layer)
{
    return layer_is(layer, "Parameter") || layer_is(layer, "Result");
}

static restride_status survey_layer(struct ov_importer *importer, const struct layer *layer)
{
    const struct ov_op *row;
    TRY(ov_find_op(importer, layer, &row));
    int64_t bytes;
    if (row && row->import == ov_import_constant) {
        if (read_int_attribute(layer->data, "size", &bytes) == RESTRIDE_OK && bytes > 0)
            importer->summary->weight_bytes += (uint64_t)bytes;
        return RESTRIDE_OK;
    }
    TRY(summary_count_operator(importer->summary, layer->type));
    if (row)
        return RESTRIDE_OK;
    return note_unsupported(importer, layer,
                            layer->opset ? layer->type
                                         : arena_format(&importer->arena, "%s of %s", layer->type, layer->version));
}

static restride_status survey_layers(struct ov_importer *importer, const struct network *network)
{
    for (size_t i = 0; i < network->layer_count; i++) {
        const struct layer *layer = &network->layers[i];
        if (!layer->is_live)
            continue;
        if (!is_boundary(layer))
            TRY(survey_layer(importer, layer));
        else if (network == &importer->network)
            TRY(layer_context(layer, ov_survey_boundary(importer, layer)));
        for (size_t b = 0; b < layer->body_count; b++)
            TRY(survey_layers(importer, &layer->bodies[b]));
    }
    return RESTRIDE_OK;
}

static restride_status survey(struct ov_importer *importer)
{
    const struct network *network = &importer->network;
    struct model_summary *summary = importer->summary;
    TRY_ALLOC(summary->format = arena_format(&summary->arena, "OpenVINO IR version %" PRId64, network->version));
    summary->next_step = "Export the original model to ONNX instead, or cut this one before those layers with "
                         "OpenVINO's `ovc --output` (docs/openvino-ir.md).";
    TRY(survey_layers(importer, network));
    importer->parameter_count = summary->inputs.count;
    return summary->outputs.count ? RESTRIDE_OK : INVALID_MODEL("it has no Result layer of a standard opset");
}

/* The IR names the layer in its messages, and the layers' importers do not. */
static restride_status report_failure(struct ov_importer *importer, const struct layer *layer, restride_status status)
{
    const char *named = arena_format(&importer->arena, "%s \"%s\": ", layer->type, layer->name);
    TRY_ALLOC(named);
    const size_t repeated = strncmp(status_message(), named, strlen(named)) == 0 ? strlen(named) : 0;
    const char *cause = arena_string(&importer->arena, status_message() + repeated);
    TRY_ALLOC(cause);
    if (status == RESTRIDE_UNSUPPORTED)
        return note_unsupported(importer, layer, arena_format(&importer->arena, "%s: %s", layer->type, cause));
    return layer_context(layer, FAIL(status, "%s", cause));
}

/* What follows something unsupported is passed over. */
static restride_status import_if_possible(struct ov_importer *importer, const struct layer *layer)
{
    const struct ov_op *row;
    TRY(ov_find_op(importer, layer, &row));
    for (size_t i = 0; i < layer->input_count; i++)
        if (!layer->inputs[i].source->value)
            return RESTRIDE_OK;
    const restride_status status = row ? ov_import_layer(importer, layer, row) : RESTRIDE_OK;
    const bool is_noted = importer->is_failure_noted;
    importer->is_failure_noted = false;
    return status == RESTRIDE_OK || is_noted ? RESTRIDE_OK : report_failure(importer, layer, status);
}

static restride_status import_inner_layers(struct ov_importer *importer, const struct network *network)
{
    for (size_t i = 0; i < network->live_count; i++)
        if (!is_boundary(network->sorted[i]))
            TRY(import_if_possible(importer, network->sorted[i]));
    return RESTRIDE_OK;
}

restride_status ov_import_body(struct ov_importer *importer, const struct network *body, struct graph *graph)
{
    for (size_t i = 0; i < body->layer_count; i++) {
        const struct layer *layer = &body->layers[i];
        if (layer_is(layer, "Parameter") && layer->outputs[0].is_used && !layer->outputs[0].value)
            return layer_context(layer, INVALID_MODEL("the port map gives it no input"));
    }
    struct graph *outer = importer->graph;
    importer->graph = graph;
    const restride_status status = import_inner_layers(importer, body);
    importer->graph = outer;
    TRY(status);
    for (size_t i = 0; i < body->layer_count; i++)
        if (layer_is(&body->layers[i], "Result") && !body->layers[i].inputs[0].source->value) {
            importer->is_failure_noted = true;
            return UNSUPPORTED("its body has something unsupported");
        }
    return RESTRIDE_OK;
}

/* The order of the inputs and of the outputs is that of the file. */
static restride_status import_all_of_type(struct ov_importer *importer, const char *type)
{
    for (size_t i = 0; i < importer->network.layer_count; i++)
        if (layer_is(&importer->network.layers[i], type))
            TRY(import_if_possible(importer, &importer->network.layers[i]));
    return RESTRIDE_OK;
}

static restride_status import_layers(struct ov_importer *importer)
{
    TRY(import_all_of_type(importer, "Parameter"));
    TRY(check_input_shapes_used(importer->options, importer->graph));
    TRY(import_inner_layers(importer, &importer->network));
    TRY(ov_assign_states(importer));
    return import_all_of_type(importer, "Result");
}

static restride_status import_network(struct ov_importer *importer)
{
    TRY(read_network(importer));
    TRY(survey(importer));
    TRY(create_imported_graph(importer->options, importer->network.name ? importer->network.name : "",
                              &importer->graph));
    TRY(ov_read_metadata(importer->network.info, importer->graph));
    const restride_status status = import_layers(importer);
    /* What is unsupported comes first, since mending another fault would not make the model run. */
    return status == RESTRIDE_OUT_OF_MEMORY || !importer->summary->unsupported.rows.count ? status : RESTRIDE_OK;
}

restride_status openvino_import(struct byte_source *source, const struct import_options *options,
                                struct model_summary *summary, struct graph **graph)
{
    struct ov_importer importer = {.source = source, .options = options, .summary = summary};
    const restride_status status = import_network(&importer);
    *graph = importer.graph;
    source_release(importer.weights);
    arena_free(&importer.arena);
    return status;
}
