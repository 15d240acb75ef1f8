/* What the files of the extension module share. Unless a function says otherwise it needs the GIL, which also guards
 * all this state, and it fails with a Python exception set. */
#ifndef HOSTS_PYTHON_ENGINE_H
#define HOSTS_PYTHON_ENGINE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "restride/inspect.h"

struct extent {
    uintptr_t start, end;
};

/* A request, and what belongs to the call that has it. */
struct slot {
    struct slot *next; /* among its model's idle slots, or among all that are running */
    restride_request *request;
    PyObject *run_options;  /* borrowed from the call */
    uint64_t shapes;        /* a hash of the inputs' shapes */
    bool is_planned;        /* for those shapes */
    bool is_brief;          /* the last run of those shapes was */
    bool has_overrides;     /* some of the overridable initializers are fed */
    struct extent *extents; /* of the inputs' memory */
    PyObject *inputs[];     /* what owns the memory of each, and then of each of those */
};

struct model {
    PyObject ob_base;
    restride_model *handle;
    Py_ssize_t input_count, overridable_count, output_count;
    PyObject *input_indices, *output_indices; /* by name; the overridables follow the inputs */
    bool runs_in_stages, gives_views;
    PyObject *profiler; /* called after each run; NULL if there is none */
    struct slot *idle;
    struct recycler *recycler;
};

/* module.c */

/* The members of restride._bridge. */
extern struct bridge {
    PyObject *array_type, *empty, *dtype_of, *as_input, *as_items, *as_feed, *error_of, *refuse_feed, *refuse_output,
        *refuse_string;
} bridge;

void raise_error(restride_status status, const char *message);

/* Whether the status is RESTRIDE_OK. If not, it raises the library's last error. */
bool succeeded(restride_status status);

/* Texts of a model may hold any bytes. NULL becomes None. */
PyObject *to_str(const char *text);

/* options.c */

/* The options point into the tuple that restride.options made, and into lists that free_options frees. */
bool parse_options(PyObject *tuple, restride_options *options);
void free_options(restride_options *options);

/* model.c */

extern PyType_Spec model_spec;

/* Does what run_slot does, and tells the model's profiler of the steps' times. */
bool run_profiled(const struct model *model, struct slot *slot, PyObject *run_options);

/* recycler.c */

bool set_up_recyclers(PyObject *numpy_api);

/* A closed one keeps nothing, and ends with the last of its arrays. */
struct recycler *open_recycler(size_t memory_budget);
void close_recycler(struct recycler *recycler);

/* It frees what no recent call had a use for. */
void start_recycling_call(struct recycler *recycler);

/* numpy.empty, in memory that dropped arrays left if there is any. */
PyObject *empty_array(struct recycler *recycler, PyObject *shape, PyObject *dtype, size_t bytes);

/* arrays.c */

bool set_up_arrays(PyObject *numpy_api);

/* Points the tensor at a value's elements, and returns what owns them. Only what is not dense gets copied.
 * Given room for `strides`, it takes rows that are dense but lie apart as they are. */
PyObject *borrow_tensor(PyObject *value, const restride_value_info *info, restride_tensor *tensor, int64_t *strides);

/* Of a dense tensor, or of an array that holds it. */
size_t array_bytes(const restride_tensor *tensor);

/* The memory of a dense, writable array. */
bool find_buffer(PyObject *array, void **data, size_t *bytes);

/* A new array of the tensor's type and shape. */
PyObject *allocate_array(struct recycler *recycler, const restride_tensor *tensor, void **data, size_t *bytes);
PyObject *copy_to_array(struct recycler *recycler, const restride_tensor *tensor);
PyObject *view_as_array(struct recycler *recycler, const restride_tensor *tensor, PyObject *owner);

/* A view that keeps its owner alive. The tensor may be dense. */
PyObject *wrap_tensor(const restride_tensor *tensor, PyObject *owner, bool is_writable);

/* Whether an array holds its elements as a tensor does. It has an object for a string, and a byte for fewer bits. */
bool is_stored_alike(restride_type type);

/* strings.c */

/* The tensor starts with the data of a private array of str and bytes. Returns what owns its new data. */
PyObject *point_at_strings(PyObject *array, const restride_value_info *info, restride_tensor *tensor);
bool fill_with_strings(const restride_tensor *tensor, PyObject **items);

PyObject *rows_as_dicts(const restride_value_info *info, const restride_tensor *rows);

/* slots.c */

struct slot *new_slot(struct model *model);
void free_slot(struct slot *slot);
struct slot *take_slot(struct model *model);
void release_slot(struct model *model, struct slot *slot);
void free_idle_slots(struct model *model);

/* An object that keeps the model, the slot and its inputs until it dies, and then releases the slot. */
PyObject *lease_slot(struct model *model, struct slot *slot);

/* An object that keeps the model and the hold. It takes the hold over, also if it fails. */
PyObject *own_hold(struct model *model, restride_hold *hold);

bool set_inputs(struct model *model, struct slot *slot, PyObject *feed);

/* run.c */

PyObject *model_run(PyObject *self, PyObject *const *arguments, Py_ssize_t count);

/* states.c. A stateful model has one slot, and the session lets one call at a time have it. */

PyObject *model_get_state(PyObject *self, PyObject *index);
PyObject *model_set_state(PyObject *self, PyObject *arguments);

/* calls.c */

bool set_up_calls(unsigned long main_thread);

/* These go around a call of the library, in place of releasing and taking the GIL. */
PyThreadState *enter_engine(void);
void leave_engine(PyThreadState *thread);

/* Runs the request until it is done, its run options terminate it, or the handler of SIGINT raises. */
bool run_slot(const struct model *model, struct slot *slot, PyObject *run_options);
PyObject *terminate_runs(PyObject *module, PyObject *run_options);

/* Makes a call of the library without the GIL, and again if SIGINT ended it but the handler did not raise. If the call
 * is watched, SIGINT cancels the request, which may be NULL, and sets what was_interrupted tells any thread. */
bool call_until_done(restride_request *request, restride_status (*call)(void *argument, bool is_watched),
                     void *argument);
bool was_interrupted(void *unused);

#endif
