#include "frontend/frontend.h"

#include "base/memory.h"
#include "frontend/chosen_outputs.h"
#include "frontend/onnx/onnx.h"
#include "frontend/openvino/openvino.h"
#include "frontend/summary.h"
#include "frontend/text/parse.h"
#include "serialize/exporter.h"
#include "serialize/foreign_file.h"
#include "serialize/paths.h"

static restride_status summarize_text_form(const struct graph *graph, struct model_summary *summary)
{
    summary->format = "Restride IR text";
    FOR_EACH_NODE (node, graph)
        TRY(summary_count_operator(summary, node_op_name(node)));
    for (size_t i = 0; i < graph->values.count; i++)
        if (graph->values.items[i]->constant)
            summary->weight_bytes += graph->values.items[i]->constant->bytes;
    for (size_t i = 0; i < graph->bodies.count; i++)
        TRY(summarize_text_form(graph->bodies.items[i], summary));
    return RESTRIDE_OK;
}

static restride_status text_form_import(struct byte_source *source, const struct import_options *options,
                                        struct model_summary *summary, struct graph **graph)
{
    char *contents;
    TRY(source_read_all(source, &contents));
    struct graph *parsed = NULL;
    const restride_status status = strlen(contents) == source_size(source)
                                       ? graph_parse(contents, options, &parsed)
                                       : INVALID_MODEL("it is a binary file, and not the IR's text form");
    memory_free(contents);
    TRY(status);
    *graph = parsed;
    return summarize_text_form(parsed, summary);
}

/* An importer fills the summary. It notes there what is unsupported and carries on, so that all of it is listed at
 * once. The caller frees the graph, which may be partial. */
static const struct format {
    const char *ending;
    restride_status (*import)(struct byte_source *source, const struct import_options *options,
                              struct model_summary *summary, struct graph **graph);
} formats[] = {
    {".rir", text_form_import},
    {".xml", openvino_import},
    {"", onnx_import},
};

static const struct format *format_of(const char *path)
{
    const struct format *format = formats;
    while (!path_ends_with(path, format->ending))
        format++;
    return format;
}

static bool starts_like_xml(const restride_model_bytes *bytes)
{
    const unsigned char *data = bytes->data;
    /* No ONNX file starts with a byte order mark, or with white space and then a tag. */
    size_t at = 0;
    while (at < bytes->size && data[at] && strchr(" \t\r\n", data[at]))
        at++;
    return at < bytes->size && (data[at] == '<' || (at == 0 && data[0] >= 0xef));
}

restride_status model_source_open(const struct model_source *from, struct byte_source **source)
{
    if (from->bytes)
        return source_from_memory(from->name, from->bytes->data, from->bytes->size, source);
    const restride_status status = source_open(from->name, source);
    if (status == RESTRIDE_OK)
        return status;
    const struct foreign_file folder = identify_foreign_folder(from->name);
    return folder.kind ? FAIL(status, "%s: it is not a model file, but %s%s", from->name, folder.kind, folder.advice)
                       : status;
}

static restride_status import_source(const struct model_source *from, const struct import_options *options,
                                     struct model_summary *summary, struct graph **graph)
{
    struct import_options with_bytes = options ? *options : (struct import_options){0};
    const restride_model_bytes *bytes = with_bytes.bytes = from->bytes;
    if (from->built)
        return onnx_import_built(from->built, &with_bytes, summary, graph);
    const struct format *format = format_of(from->name);
    if (bytes && !format->ending[0] && starts_like_xml(bytes))
        format = format_of(".xml");
    struct byte_source *source = from->opened ? source_retain(from->opened) : NULL;
    if (!source)
        TRY(model_source_open(from, &source));
    restride_status status = source_size(source) ? source_refuse_lfs_pointer(source, RESTRIDE_INVALID_MODEL)
                                                 : INVALID_MODEL("the file is empty");
    if (status == RESTRIDE_OK)
        status = format->import(source, &with_bytes, summary, graph);
    source_release(source);
    return status;
}

static restride_status add_state_outputs(struct graph *graph)
{
    const struct state *states = graph->states.items;
    for (size_t i = 0; i < 2 * graph->states.count; i++) {
        const struct state *state = &states[i % graph->states.count];
        const bool is_next = i < graph->states.count;
        const char *name = arena_format(&graph->arena, "%s.%s", state->name, is_next ? "next" : "initial");
        TRY_ALLOC(name);
        TRY(graph_add_output(graph, name, is_next ? state->next : state->initial));
    }
    return RESTRIDE_OK;
}

restride_status frontend_import(const char *path, const struct import_options *options, struct graph **graph)
{
    return frontend_import_from(&(struct model_source){path}, options, graph);
}

restride_status frontend_import_from(const struct model_source *source, const struct import_options *options,
                                     struct graph **graph)
{
    struct model_summary summary = {0};
    *graph = NULL;
    restride_status status = import_source(source, options, &summary, graph);
    if (status == RESTRIDE_OK)
        status = summary_check_supported(&summary);
    if (status == RESTRIDE_OK)
        status = apply_chosen_outputs(options, *graph);
    if (status == RESTRIDE_OK)
        status = add_state_outputs(*graph);
    if (status == RESTRIDE_OK && options)
        (*graph)->shortcuts = options->shortcuts;
    arena_free(&summary.arena);
    if (status != RESTRIDE_OK) {
        graph_free(*graph);
        *graph = NULL;
    }
    return path_context(source->name, status);
}

static restride_status read_back(const struct written_model *written, const struct import_options *given,
                                 struct model_summary *summary, struct graph **graph)
{
    const struct import_options options = {.custom_ops = given->custom_ops,
                                           .custom_op_count = given->custom_op_count,
                                           .weights_path = written->weights_path};
    struct byte_source *source;
    TRY(source_open(written->path, &source));
    const restride_status status = format_of(written->final_path)->import(source, &options, summary, graph);
    source_release(source);
    TRY(status);
    return summary_check_supported(summary);
}

restride_status frontend_check_written(const struct written_model *written, const void *options)
{
    struct model_summary summary = {0};
    struct graph *graph = NULL;
    const restride_status status = read_back(written, options, &summary, &graph);
    graph_free(graph);
    arena_free(&summary.arena);
    if (status == RESTRIDE_OK || status == RESTRIDE_OUT_OF_MEMORY || status == RESTRIDE_IO_ERROR)
        return status;
    return WITH_CONTEXT(RESTRIDE_UNSUPPORTED, "the converted model would not load again");
}

restride_status frontend_describe(const char *path, const struct import_options *options, struct text *text)
{
    struct model_summary summary = {0};
    struct graph *graph = NULL;
    struct import_options describing = options ? *options : (struct import_options){0};
    describing.only_describes = true;
    restride_status status = import_source(&(struct model_source){path}, &describing, &summary, &graph);
    if (status == RESTRIDE_OK && !summary.unsupported.rows.count)
        status = summary_take_interface(&summary, graph);
    if (status == RESTRIDE_OK) {
        summary_print(&summary, text);
        status = summary_check_supported(&summary);
    }
    graph_free(graph);
    arena_free(&summary.arena);
    return path_context(path, status);
}
