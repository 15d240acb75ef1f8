/* The library's options, from the tuple that restride.options makes. Texts come as bytes. */
#include "engine.h"

#include <stdio.h>

/* It goes straight to the file, since a thread that holds a model's lock must not wait for the GIL. */
static void log_all(void *context, restride_log_level level, const char *message)
{
    (void)context;
    (void)fprintf(stderr, "restride: %s%s\n", level == RESTRIDE_LOG_WARNING ? "warning: " : "", message);
}

static void log_without_plans(void *context, restride_log_level level, const char *message)
{
    if (level != RESTRIDE_LOG_DEBUG)
        log_all(context, level, message);
}

static bool parse_shape(PyObject *dims, restride_shape *shape)
{
    shape->rank = -1;
    if (dims == Py_None)
        return true;
    const Py_ssize_t rank = PyTuple_Size(dims);
    if (rank > RESTRIDE_MAX_RANK)
        raise_error(RESTRIDE_INVALID_ARGUMENT, "a shape may have at most 12 dims");
    for (shape->rank = 0; shape->rank < rank && !PyErr_Occurred(); shape->rank++)
        shape->dims[shape->rank] = PyLong_AsLongLong(PyTuple_GetItem(dims, shape->rank));
    return !PyErr_Occurred();
}

static bool parse_text(PyObject *item, void *text)
{
    return PyArg_Parse(item, "y", text);
}

static bool parse_input_shape(PyObject *item, void *entry)
{
    restride_input_shape *input = entry;
    PyObject *dims;
    return PyArg_ParseTuple(item, "yO", &input->name, &dims) && parse_shape(dims, &input->shape);
}

static bool parse_override(PyObject *item, void *entry)
{
    restride_node_override *override = entry;
    int layout;
    if (!PyArg_ParseTuple(item, "yiz", &override->node, &layout, &override->kernel))
        return false;
    override->layout = (restride_layout)layout;
    return true;
}

static bool parse_node_precision(PyObject *item, void *entry)
{
    restride_node_precision *node = entry;
    int precision;
    if (!PyArg_ParseTuple(item, "yi", &node->node, &precision))
        return false;
    node->precision = (restride_precision)precision;
    return true;
}

/* It does nothing once an exception is set, and only that tells of a failure. */
static void *parse_list(PyObject *tuple, size_t entry_bytes, bool (*parse)(PyObject *item, void *entry), size_t *count)
{
    if (PyErr_Occurred() || PyTuple_Size(tuple) < 0)
        return NULL;
    *count = (size_t)PyTuple_Size(tuple);
    char *entries = PyMem_Calloc(*count, entry_bytes);
    if (!entries)
        return PyErr_NoMemory();
    for (size_t i = 0; i < *count; i++)
        if (!parse(PyTuple_GetItem(tuple, (Py_ssize_t)i), entries + i * entry_bytes))
            break;
    return entries;
}

bool parse_options(PyObject *tuple, restride_options *options)
{
    *options = (restride_options)RESTRIDE_OPTIONS_INIT;
    int hint, layout, split, strided_outputs, skip_padding, last_logits, severity, precision;
    Py_ssize_t memory_budget, cache_limit;
    PyObject *plugins, *weights_folder, *cache_dir, *machine, *shapes, *overrides, *extensions, *outputs, *precisions,
        *tuning;
    if (!PyArg_ParseTuple(tuple, "iiisiipppniOOOnOOOOOiOO", &options->threads, &options->streams, &hint, &options->isa,
                          &layout, &split, &strided_outputs, &skip_padding, &last_logits, &memory_budget, &severity,
                          &plugins, &weights_folder, &cache_dir, &cache_limit, &machine, &shapes, &overrides,
                          &extensions, &outputs, &precision, &precisions, &tuning) ||
        (tuning != Py_None && !parse_text(tuning, &options->tuning)) || !parse_text(machine, &options->machine) ||
        (cache_dir != Py_None && !parse_text(cache_dir, &options->cache_dir)) ||
        (weights_folder != Py_None && !parse_text(weights_folder, &options->weights_folder)))
        return false;
    options->hint = (restride_hint)hint;
    options->layout = (restride_layout)layout;
    options->split = (restride_split_mode)split;
    options->strided_outputs = strided_outputs;
    options->skip_padding = skip_padding;
    options->last_logits = last_logits;
    options->memory_budget = (size_t)memory_budget;
    options->cache_limit = (size_t)cache_limit;
    options->precision = (restride_precision)precision;
    options->log = severity == 0 ? log_all : severity == 1 ? log_without_plans : NULL;
    options->shapes = parse_list(shapes, sizeof *options->shapes, parse_input_shape, &options->shape_count);
    options->overrides = parse_list(overrides, sizeof *options->overrides, parse_override, &options->override_count);
    options->extensions = parse_list(extensions, sizeof(char *), parse_text, &options->extension_count);
    options->plugins = parse_list(plugins, sizeof(char *), parse_text, &options->plugin_count);
    options->outputs = parse_list(outputs, sizeof(char *), parse_text, &options->output_count);
    options->node_precisions =
        parse_list(precisions, sizeof *options->node_precisions, parse_node_precision, &options->node_precision_count);
    if (!PyErr_Occurred())
        return true;
    free_options(options);
    return false;
}

void free_options(restride_options *options)
{
    PyMem_Free((void *)options->shapes);
    PyMem_Free((void *)options->overrides);
    PyMem_Free((void *)options->extensions);
    PyMem_Free((void *)options->plugins);
    PyMem_Free((void *)options->outputs);
    PyMem_Free((void *)options->node_precisions);
}
