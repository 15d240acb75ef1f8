/* Reads and sets the states of a model's only slot. */
#include "engine.h"

/* A view that holds until the state changes, or None. */
PyObject *model_get_state(PyObject *self, PyObject *index)
{
    struct model *model = (struct model *)self;
    const size_t number = PyLong_AsSize_t(index);
    struct slot *slot = PyErr_Occurred() ? NULL : take_slot(model);
    if (!slot)
        return NULL;
    restride_tensor tensor;
    PyObject *state = NULL;
    if (succeeded(restride_request_state(slot->request, number, &tensor)))
        state = tensor.type ? view_as_array(model->recycler, &tensor, self) : Py_NewRef(Py_None);
    release_slot(model, slot);
    return state;
}

/* None resets it. */
PyObject *model_set_state(PyObject *self, PyObject *arguments)
{
    struct model *model = (struct model *)self;
    Py_ssize_t index;
    PyObject *value;
    if (!PyArg_ParseTuple(arguments, "nO", &index, &value))
        return NULL;
    const restride_value_info *info = restride_model_state(model->handle, (size_t)index);
    restride_tensor tensor;
    const bool sets = info && value != Py_None;
    PyObject *owner = sets ? borrow_tensor(value, info, &tensor, NULL) : Py_NewRef(Py_None);
    struct slot *slot = owner ? take_slot(model) : NULL;
    const bool is_ok =
        slot && succeeded(restride_request_set_state(slot->request, (size_t)index, sets ? &tensor : NULL));
    if (slot)
        release_slot(model, slot);
    Py_XDECREF(owner);
    return is_ok ? Py_NewRef(Py_None) : NULL;
}
