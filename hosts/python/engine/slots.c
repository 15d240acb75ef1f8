/* A model's pool of requests, and how one of them gets its inputs. */
#include "engine.h"

struct slot *new_slot(struct model *model)
{
    const size_t count = (size_t)(model->input_count + model->overridable_count);
    struct slot *slot = PyMem_Calloc(1, sizeof *slot + count * (sizeof(PyObject *) + sizeof(struct extent)));
    if (!slot) {
        PyErr_NoMemory();
        return NULL;
    }
    slot->extents = (struct extent *)(slot->inputs + count);
    /* It waits for the model's lock, which another thread holds while it plans. */
    PyThreadState *thread = enter_engine();
    const restride_status status = restride_request_create(model->handle, &slot->request);
    leave_engine(thread);
    if (succeeded(status))
        return slot;
    PyMem_Free(slot);
    return NULL;
}

void free_slot(struct slot *slot)
{
    restride_request_free(slot->request);
    PyMem_Free(slot);
}

struct slot *take_slot(struct model *model)
{
    struct slot *slot = model->idle;
    if (!slot)
        return new_slot(model);
    model->idle = slot->next;
    return slot;
}

void release_slot(struct model *model, struct slot *slot)
{
    for (Py_ssize_t i = 0; i < model->output_count; i++)
        restride_request_set_output(slot->request, (size_t)i, NULL, 0);
    for (Py_ssize_t i = 0; i < model->input_count; i++)
        Py_CLEAR(slot->inputs[i]);
    for (Py_ssize_t i = 0; slot->has_overrides && i < model->overridable_count; i++) {
        restride_request_set_overridable(slot->request, (size_t)i, NULL);
        Py_CLEAR(slot->inputs[model->input_count + i]);
    }
    slot->has_overrides = false;
    for (const struct slot *idle = model->idle; idle; idle = idle->next)
        restride_request_stand_by(idle->request, slot->request);
    slot->next = model->idle;
    model->idle = slot;
}

void free_idle_slots(struct model *model)
{
    while (model->idle) {
        struct slot *slot = model->idle;
        model->idle = slot->next;
        free_slot(slot);
    }
}

static const char lease_name[] = "restride.lease";

static void end_lease(PyObject *lease)
{
    struct model *model = PyCapsule_GetContext(lease);
    release_slot(model, PyCapsule_GetPointer(lease, lease_name));
    Py_DECREF(&model->ob_base);
}

PyObject *lease_slot(struct model *model, struct slot *slot)
{
    PyObject *lease = PyCapsule_New(slot, lease_name, end_lease);
    if (lease)
        PyCapsule_SetContext(lease, Py_NewRef(&model->ob_base));
    return lease;
}

static const char hold_name[] = "restride.hold";

static void end_hold(PyObject *owner)
{
    restride_hold_release(PyCapsule_GetPointer(owner, hold_name));
    Py_DECREF(PyCapsule_GetContext(owner));
}

PyObject *own_hold(struct model *model, restride_hold *hold)
{
    PyObject *owner = PyCapsule_New(hold, hold_name, end_hold);
    if (owner)
        PyCapsule_SetContext(owner, Py_NewRef(&model->ob_base));
    else
        restride_hold_release(hold);
    return owner;
}

static void mix(uint64_t *hash, int64_t number)
{
    *hash = (*hash ^ (uint64_t)number) * 0x100000001b3;
}

/* These two return what owns the input's memory. */

/* The index counts on from the inputs to the overridables. */
static PyObject *set_tensor(const struct model *model, struct slot *slot, size_t index, PyObject *value,
                            uint64_t *shapes)
{
    const size_t count = (size_t)model->input_count;
    const restride_value_info *info = index < count ? restride_model_input(model->handle, index)
                                                    : restride_model_overridable(model->handle, index - count);
    restride_tensor tensor;
    int64_t strides[RESTRIDE_MAX_RANK];
    PyObject *owner =
        borrow_tensor(value, info, &tensor, restride_model_input_is_cache(model->handle, index) ? strides : NULL);
    if (owner && !succeeded(index < count ? restride_request_set_input(slot->request, index, &tensor)
                                          : restride_request_set_overridable(slot->request, index - count, &tensor)))
        Py_CLEAR(owner);
    slot->extents[index] = (struct extent){(uintptr_t)tensor.data, (uintptr_t)tensor.data + array_bytes(&tensor)};
    mix(shapes, ~tensor.shape.rank);
    for (int axis = 0; axis < tensor.shape.rank; axis++)
        mix(shapes, tensor.shape.dims[axis]);
    return owner;
}

static PyObject *set_sequence(restride_request *request, size_t index, const restride_value_info *info, PyObject *value)
{
    PyObject *owners = PyObject_CallFunction(bridge.as_items, "ON", value, to_str(info->name));
    if (!owners)
        return NULL;
    const Py_ssize_t count = PyList_Size(owners);
    restride_tensor *items = PyMem_Calloc((size_t)count, sizeof *items);
    bool is_ok = items || PyErr_NoMemory();
    for (Py_ssize_t i = 0; is_ok && i < count; i++) {
        PyObject *owner = borrow_tensor(PyList_GetItem(owners, i), info, &items[i], NULL);
        is_ok = owner && PyList_SetItem(owners, i, owner) == 0;
    }
    if (!is_ok || !succeeded(restride_request_set_input_items(request, index, items, (size_t)count)))
        Py_CLEAR(owners);
    PyMem_Free(items);
    return owners;
}

static bool refuse_feed(const struct model *model, PyObject *feed)
{
    Py_XDECREF(PyObject_CallFunctionObjArgs(bridge.refuse_feed, model, feed, NULL));
    return false;
}

static bool gather_values(const struct model *model, struct slot *slot, PyObject *feed)
{
    PyObject *name, *value;
    for (Py_ssize_t position = 0; PyDict_Next(feed, &position, &name, &value);) {
        PyObject *index = PyDict_GetItem(model->input_indices, name);
        PyObject **place = index ? &slot->inputs[PyLong_AsSsize_t(index)] : NULL;
        if (!place || *place)
            return refuse_feed(model, feed);
        *place = Py_NewRef(value);
        slot->has_overrides |= place >= slot->inputs + model->input_count;
    }
    return true;
}

static bool set_overrides(const struct model *model, struct slot *slot, uint64_t *shapes)
{
    PyObject **owners = slot->inputs + model->input_count;
    for (size_t i = 0; i < (size_t)model->overridable_count; i++) {
        PyObject *value = owners[i];
        if (!value)
            continue;
        owners[i] = set_tensor(model, slot, (size_t)model->input_count + i, value, shapes);
        Py_DECREF(value);
        if (!owners[i])
            return false;
    }
    return true;
}

static bool set_from_dict(struct model *model, struct slot *slot, PyObject *feed)
{
    if (!gather_values(model, slot, feed))
        return false;
    uint64_t shapes = 1;
    for (size_t i = 0; i < (size_t)model->input_count; i++) {
        const restride_value_info *info = restride_model_input(model->handle, i);
        PyObject *value = slot->inputs[i];
        if (info->container & RESTRIDE_OPTIONAL && (!value || value == Py_None)) {
            if (!succeeded(restride_request_set_input(slot->request, i, NULL)))
                return false;
            continue;
        }
        if (!value)
            return refuse_feed(model, feed);
        slot->inputs[i] = info->container & RESTRIDE_SEQUENCE ? set_sequence(slot->request, i, info, value)
                                                              : set_tensor(model, slot, i, value, &shapes);
        Py_DECREF(value);
        if (!slot->inputs[i])
            return false;
    }
    if (slot->has_overrides && !set_overrides(model, slot, &shapes))
        return false;
    if (shapes != slot->shapes)
        slot->is_planned = slot->is_brief = false;
    slot->shapes = shapes;
    return true;
}

bool set_inputs(struct model *model, struct slot *slot, PyObject *feed)
{
    PyObject *dict = PyDict_Check(feed) ? Py_NewRef(feed) : PyObject_CallFunctionObjArgs(bridge.as_feed, feed, NULL);
    const bool is_ok = dict && set_from_dict(model, slot, dict);
    Py_XDECREF(dict);
    return is_ok;
}
