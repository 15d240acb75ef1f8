#include "runtime/settings.h"

#include "base/platform/paths.h"
#include "base/platform/process.h"
#include "ir/tensor/desc.h"

#include <string.h>

static restride_status add_custom_op(struct settings *settings, const restride_custom_op *op)
{
    const uint32_t all_layouts = RESTRIDE_LAYOUT_BIT(LAST_LAYOUT + 1) - RESTRIDE_LAYOUT_BIT(FIRST_LAYOUT);
    if (!op || op->struct_size < sizeof *op || !op->name || !op->domain)
        return INVALID_ARGUMENT("a custom operator needs its struct_size, a domain and a name");
    if (!op->infer || !op->run || !(op->layouts & all_layouts))
        return INVALID_ARGUMENT("the custom operator %s needs infer, run and at least one layout", op->name);
    TRY_PUSH(settings->custom_ops, &settings->arena, op);
    return RESTRIDE_OK;
}

restride_status settings_open_library(struct settings *settings, const char *path, void **library)
{
    /* Without a slash dlopen would search the system's folders, and not the current one. */
    const char *located = path_name(path) != path ? path : arena_format(&settings->arena, "./%s", path);
    TRY_ALLOC(located);
    TRY_PUSH(settings->libraries, &settings->arena, NULL);
    if (!(*library = library_open(located)))
        return FAIL(RESTRIDE_IO_ERROR, "cannot load it: %s", library_error());
    settings->libraries.items[settings->libraries.count - 1] = *library;
    return RESTRIDE_OK;
}

static restride_status load_extension(struct settings *settings, const char *path)
{
    void *library;
    TRY(settings_open_library(settings, path, &library));
    const restride_custom_op *const *(*list_ops)(void);
    *(void **)&list_ops = library_symbol(library, "restride_extension_ops");
    if (!list_ops)
        return INVALID_ARGUMENT("it is no extension: it does not define restride_extension_ops");
    for (const restride_custom_op *const *op = list_ops(); op && *op; op++)
        TRY(add_custom_op(settings, *op));
    return RESTRIDE_OK;
}

static restride_status check_options(const restride_options *options)
{
    if (options->threads < 0 || options->streams < 0)
        return INVALID_ARGUMENT("the numbers of threads (%d) and streams (%d) must not be negative", options->threads,
                                options->streams);
    if ((unsigned)options->hint > RESTRIDE_HINT_THROUGHPUT)
        return INVALID_ARGUMENT("the options have an unknown hint");
    const restride_thread_pool *pool = options->thread_pool;
    if (pool && (pool->struct_size < sizeof *pool || pool->threads < 1 || !pool->parallel_for))
        return INVALID_ARGUMENT("a thread pool needs its struct_size, a number of threads and parallel_for");
    if (!layout_name(options->layout) || (unsigned)options->split > RESTRIDE_SPLIT_COPY)
        return INVALID_ARGUMENT("the options have an unknown layout or Split mode");
    if ((options->shape_count && !options->shapes) || (options->override_count && !options->overrides) ||
        (options->custom_op_count && !options->custom_ops) || (options->extension_count && !options->extensions) ||
        (options->output_count && !options->outputs) || (options->plugin_count && !options->plugins))
        return INVALID_ARGUMENT("a list in the options has a count but no items");
    for (size_t i = 0; i < options->override_count; i++)
        if (!options->overrides[i].node || !layout_name(options->overrides[i].layout))
            return INVALID_ARGUMENT("an override needs a node's name and a known layout");
    return RESTRIDE_OK;
}

restride_status take_sized_struct(const void *given, void *copy, size_t size, const char *initializer)
{
    size_t given_size = 0;
    if (given)
        memcpy(&given_size, given, sizeof given_size);
    if (given_size < sizeof given_size)
        return INVALID_ARGUMENT("a struct is missing or has no struct_size; start from %s", initializer);
    for (size_t i = size; i < given_size; i++)
        if (((const char *)given)[i])
            return UNSUPPORTED("a struct sets a field of a later version of Restride than this one");
    memset(copy, 0, size);
    memcpy(copy, given, given_size < size ? given_size : size);
    return RESTRIDE_OK;
}

restride_status settings_load(const restride_options *options, struct settings *settings)
{
    *settings = (struct settings){0};
    if (options)
        TRY(take_sized_struct(options, &settings->options, sizeof *options, "RESTRIDE_OPTIONS_INIT"));
    options = &settings->options;
    TRY(check_options(options));
    TRY(precision_settings_load(options, &settings->arena, &settings->precision));
    settings->budget.limit = options->memory_budget;
    for (size_t i = 0; i < options->custom_op_count; i++)
        TRY(add_custom_op(settings, options->custom_ops[i]));
    for (size_t i = 0; i < options->extension_count; i++)
        TRY_IN(load_extension(settings, options->extensions[i]), "%s", options->extensions[i]);
    settings->import = (struct import_options){.shapes = options->shapes,
                                               .shape_count = options->shape_count,
                                               .custom_ops = settings->custom_ops.items,
                                               .custom_op_count = settings->custom_ops.count,
                                               .outputs = options->outputs,
                                               .output_count = options->output_count,
                                               .shortcuts = {options->skip_padding, options->last_logits},
                                               .weights_folder = options->weights_folder};
    return RESTRIDE_OK;
}

restride_status settings_import(struct settings *settings, const struct model_source *source, struct graph **graph)
{
    struct budget_scope scope;
    budget_enter(&scope, &settings->budget);
    return budget_leave(&scope, frontend_import_from(source, &settings->import, graph));
}

void settings_free(struct settings *settings)
{
    for (size_t i = 0; i < settings->libraries.count; i++)
        if (settings->libraries.items[i])
            library_close(settings->libraries.items[i]);
    arena_free(&settings->arena);
}
