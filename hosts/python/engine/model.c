/* The type restride._engine.Model. */
#include "engine.h"

#include "base/platform/process.h"
#include "restride/precision.h"

typedef const restride_value_info *(*value_getter)(const restride_model *model, size_t index);

static bool add_index(PyObject *indices, const char *name, size_t index)
{
    PyObject *key = to_str(name), *value = key ? PyLong_FromSize_t(index) : NULL;
    const bool is_ok = value && PyDict_SetItem(indices, key, value) == 0;
    Py_XDECREF(key);
    Py_XDECREF(value);
    return is_ok;
}

static PyObject *index_by_name(const restride_model *model, value_getter get)
{
    PyObject *indices = PyDict_New();
    const restride_value_info *info;
    for (size_t i = 0; indices && (info = get(model, i)); i++) {
        bool is_ok = add_index(indices, info->name, i);
        for (const char *const *name = info->other_names; is_ok && name && *name; name++)
            is_ok = add_index(indices, *name, i);
        if (!is_ok)
            Py_CLEAR(indices);
    }
    return indices;
}

static const restride_value_info *input_or_overridable(const restride_model *model, size_t index)
{
    const size_t count = restride_model_input_count(model);
    return index < count ? restride_model_input(model, index) : restride_model_overridable(model, index - count);
}

/* It points into the tuple that it was parsed from, which has the arguments of Model. Free its options. */
struct loading {
    restride_model_bytes source;
    restride_options options;
};

static bool parse_loading(PyObject *tuple, struct loading *loading)
{
    restride_model_bytes *source = &loading->source;
    *source = (restride_model_bytes)RESTRIDE_MODEL_BYTES_INIT;
    PyObject *path, *settings;
    Py_ssize_t size, weights_size;
    if (!PyArg_ParseTuple(tuple, "Oz#z#O!", &path, &source->data, &size, &source->weights, &weights_size, &PyTuple_Type,
                          &settings) ||
        ((path != Py_None || !source->data) && !PyArg_Parse(path, "y", &source->path)))
        return false;
    source->size = (size_t)size;
    source->weights_size = (size_t)weights_size;
    return parse_options(settings, &loading->options);
}

static bool load(struct model *model, const restride_model_bytes *source, const restride_options *options)
{
    PyThreadState *thread = enter_engine();
    const restride_status status = source->data ? restride_model_load_bytes(source, options, &model->handle)
                                                : restride_model_load(source->path, options, &model->handle);
    leave_engine(thread);
    if (!succeeded(status))
        return false;
    model->input_count = (Py_ssize_t)restride_model_input_count(model->handle);
    model->overridable_count = (Py_ssize_t)restride_model_overridable_count(model->handle);
    model->output_count = (Py_ssize_t)restride_model_output_count(model->handle);
    model->runs_in_stages = restride_model_runs_in_stages(model->handle);
    model->gives_views = options->strided_outputs && !restride_model_state_count(model->handle);
    return (model->recycler = open_recycler(options->memory_budget)) &&
           (model->input_indices = index_by_name(model->handle, input_or_overridable)) &&
           (model->output_indices = index_by_name(model->handle, restride_model_output));
}

static PyObject *model_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    (void)keywords;
    struct loading loading;
    if (!parse_loading(arguments, &loading))
        return NULL;
    PyObject *self = PyType_GenericAlloc(type, 0);
    if (self && !load((struct model *)self, &loading.source, &loading.options))
        Py_CLEAR(self);
    free_options(&loading.options);
    return self;
}

static void model_free(PyObject *self)
{
    struct model *model = (struct model *)self;
    PyObject *type = (PyObject *)Py_TYPE(self);
    free_idle_slots(model);
    close_recycler(model->recycler);
    restride_model_free(model->handle);
    Py_XDECREF(model->profiler);
    Py_XDECREF(model->input_indices);
    Py_XDECREF(model->output_indices);
    PyObject_Free(self);
    Py_DECREF(type);
}

/* Takes over the item, which may be NULL. A failure clears the list. */
static void append(PyObject **list, PyObject *item)
{
    if (!item || PyList_Append(*list, item) != 0)
        Py_CLEAR(*list);
    Py_XDECREF(item);
}

/* As in onnxruntime, what the file declares stands wherever the size is not known. */
static PyObject *describe_dims(const restride_value_info *info)
{
    const int rank = info->shape.rank < 0 ? info->declared_shape.rank : info->shape.rank;
    const bool is_declared = info->declared_shape.rank == rank;
    if (rank < 0)
        Py_RETURN_NONE;
    PyObject *dims = PyList_New(0);
    for (int axis = 0; dims && axis < rank; axis++) {
        const int64_t inferred = info->shape.rank < 0 ? -1 : info->shape.dims[axis];
        const int64_t dim = inferred < 0 && is_declared ? info->declared_shape.dims[axis] : inferred;
        const char *name = is_declared ? info->declared_dim_names[axis] : NULL;
        append(&dims, dim < 0 ? to_str(name ? name : info->dim_names[axis]) : PyLong_FromLongLong(dim));
    }
    return dims;
}

static PyObject *describe_values(PyObject *self, value_getter get)
{
    PyObject *values = PyList_New(0);
    const restride_value_info *info;
    for (size_t i = 0; values && (info = get(((struct model *)self)->handle, i)); i++)
        append(&values, Py_BuildValue("NiiNNi", to_str(info->name), info->type, info->container, describe_dims(info),
                                      to_str(info->map_name), info->map_keys ? info->map_keys->type : 0));
    return values;
}

static PyObject *model_inputs(PyObject *self, PyObject *unused)
{
    (void)unused;
    return describe_values(self, restride_model_input);
}

static PyObject *model_overridables(PyObject *self, PyObject *unused)
{
    (void)unused;
    return describe_values(self, restride_model_overridable);
}

static PyObject *model_outputs(PyObject *self, PyObject *unused)
{
    (void)unused;
    return describe_values(self, restride_model_output);
}

static PyObject *model_states(PyObject *self, PyObject *unused)
{
    (void)unused;
    return describe_values(self, restride_model_state);
}

static PyObject *model_input_indices(PyObject *self, PyObject *unused)
{
    (void)unused;
    return PyDict_Copy(((struct model *)self)->input_indices);
}

static PyObject *model_metadata(PyObject *self, PyObject *unused)
{
    (void)unused;
    const restride_metadata *metadata = restride_model_metadata(((struct model *)self)->handle);
    PyObject *entries = PyList_New(0);
    for (size_t i = 0; entries && i < metadata->entry_count; i++)
        append(&entries, Py_BuildValue("NN", to_str(metadata->entries[i].key), to_str(metadata->entries[i].value)));
    return Py_BuildValue("NNNNLN", to_str(metadata->graph_name), to_str(metadata->producer), to_str(metadata->domain),
                         to_str(metadata->description), (long long)metadata->version, entries);
}

static PyObject *model_device(PyObject *self, PyObject *unused)
{
    (void)unused;
    const restride_device_info *device = restride_model_device(((struct model *)self)->handle);
    return Py_BuildValue("NNiiN", to_str(device->name), to_str(device->isa), device->threads, device->streams,
                         to_str(restride_model_machine(((struct model *)self)->handle)));
}

static PyObject *model_precision_note(PyObject *self, PyObject *unused)
{
    (void)unused;
    const char *note = restride_model_precision_note(((struct model *)self)->handle);
    return to_str(note ? note : "");
}

struct report_call {
    restride_request *request;
    restride_report report;
    const struct loading *loading; /* for advice, or NULL */
    char *text;
};

static restride_status call_report(void *argument, bool is_watched)
{
    (void)is_watched;
    struct report_call *call = argument;
    const struct loading *loading = call->loading;
    return loading
               ? restride_request_advise(call->request, &loading->source, &loading->options, call->report, &call->text)
               : restride_request_report(call->request, call->report, &call->text);
}

static PyObject *report_text(struct slot *slot, restride_report report, const struct loading *loading)
{
    /* A model in stages is run for its report, which may never end. */
    struct report_call call = {slot->request, report, loading};
    if (!call_until_done(slot->request, call_report, &call))
        return NULL;
    PyObject *result = to_str(call.text);
    restride_text_free(call.text);
    return result;
}

/* Its times must not show in a later report. */
static void stop_profiling(struct slot *slot)
{
    restride_request_set_profiling(slot->request, true);
    restride_request_set_profiling(slot->request, false);
}

bool run_profiled(const struct model *model, struct slot *slot, PyObject *run_options)
{
    /* Running again for a report would advance the state. */
    const bool has_steps = !model->runs_in_stages || !restride_model_state_count(model->handle);
    PyObject *profiler = Py_NewRef(model->profiler), *trace = NULL;
    restride_request_set_profiling(slot->request, true);
    const double start = monotonic_seconds();
    const bool has_run = run_slot(model, slot, run_options);
    const double seconds = monotonic_seconds() - start;
    if (has_run)
        trace = has_steps ? report_text(slot, RESTRIDE_REPORT_TRACE, NULL) : Py_NewRef(Py_None);
    stop_profiling(slot);
    PyObject *result =
        trace ? PyObject_CallFunction(profiler, "ddN", seconds, monotonic_seconds() - start, trace) : NULL;
    Py_DECREF(profiler);
    Py_XDECREF(result);
    return result != NULL;
}

static PyObject *model_set_profiler(PyObject *self, PyObject *profiler)
{
    struct model *model = (struct model *)self;
    Py_CLEAR(model->profiler);
    model->profiler = profiler == Py_None ? NULL : Py_NewRef(profiler);
    Py_RETURN_NONE;
}

static PyObject *write_report(const struct model *model, struct slot *slot, restride_report report, int profiled_runs,
                              const struct loading *loading)
{
    /* The first run warms up, and turning profiling on afterwards clears the times. */
    for (int run = 0; profiled_runs > 0 && run <= profiled_runs; run++) {
        restride_request_reset_state(slot->request);
        if (!run_slot(model, slot, Py_None) || PyErr_CheckSignals() != 0)
            return NULL;
        if (run == 0)
            restride_request_set_profiling(slot->request, true);
    }
    restride_request_reset_state(slot->request);
    return report_text(slot, report, loading);
}

static PyObject *report_in_slot(struct model *model, PyObject *feed, restride_report report, int profiled_runs,
                                const struct loading *loading)
{
    /* A report must leave the session's state alone. */
    const bool has_state = restride_model_state_count(model->handle) > 0;
    struct slot *slot = has_state ? new_slot(model) : take_slot(model);
    if (!slot)
        return NULL;
    PyObject *text = set_inputs(model, slot, feed) ? write_report(model, slot, report, profiled_runs, loading) : NULL;
    stop_profiling(slot);
    release_slot(model, slot);
    if (has_state) {
        model->idle = slot->next;
        free_slot(slot);
    }
    return text;
}

static PyObject *model_report(PyObject *self, PyObject *arguments)
{
    PyObject *feed, *recipe;
    int report, profiled_runs;
    struct loading loading;
    if (!PyArg_ParseTuple(arguments, "OiiO", &feed, &report, &profiled_runs, &recipe) ||
        (recipe != Py_None && !parse_loading(recipe, &loading)))
        return NULL;
    PyObject *text = report_in_slot((struct model *)self, feed, (restride_report)report, profiled_runs,
                                    recipe == Py_None ? NULL : &loading);
    if (recipe != Py_None)
        free_options(&loading.options);
    return text;
}

static PyMethodDef methods[] = {
    {"run", (PyCFunction)(void (*)(void))model_run, METH_FASTCALL},
    {"report", model_report, METH_VARARGS},
    {"set_profiler", model_set_profiler, METH_O},
    {"inputs", model_inputs, METH_NOARGS},
    {"overridables", model_overridables, METH_NOARGS},
    {"outputs", model_outputs, METH_NOARGS},
    {"states", model_states, METH_NOARGS},
    {"get_state", model_get_state, METH_O},
    {"set_state", model_set_state, METH_VARARGS},
    {"input_indices", model_input_indices, METH_NOARGS},
    {"metadata", model_metadata, METH_NOARGS},
    {"precision_note", model_precision_note, METH_NOARGS},
    {"device", model_device, METH_NOARGS},
    {NULL},
};

static PyType_Slot type_slots[] = {{Py_tp_new, model_new}, {Py_tp_dealloc, model_free}, {Py_tp_methods, methods}, {0}};

PyType_Spec model_spec = {"restride._engine.Model", sizeof(struct model), 0, Py_TPFLAGS_DEFAULT, type_slots};
