/* Keeps the memory of output arrays that were dropped, since fresh pages can cost more than the run that fills them.
 *
 * It is an allocator of NumPy's (NEP 49), so an array owns its data like any other. Each array holds a reference to the
 * allocator's capsule, which therefore outlives the session. NumPy calls it with the GIL. */
#include "engine.h"

#include <string.h>

enum {
    /* The C library serves smaller arrays from pages that it keeps. */
    LEAST_RECYCLED_BYTES = 4 << 10,
    MOST_IDLE_BUFFERS = 1024,
    MOST_IDLE_BYTES = 512 << 20,
    /* Nor may more be idle than so many times the outputs of the largest recent call. */
    MOST_IDLE_CALLS_WORTH = 4,
    RECENT_CALLS = 8,
    /* A new buffer has this share to spare, for sizes that creep up. */
    HEADROOM_SHARE = 8,
    /* A buffer starts with its capacity, and the data follows on a cache line. */
    HEADER_BYTES = 64,
};

/* NumPy's PyDataMem_Handler, and the place of PyDataMem_SetHandler in its table. Both are fixed since 1.22. */
struct numpy_handler {
    char name[127];
    uint8_t version;
    void *context;
    void *(*malloc)(void *context, size_t bytes);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *data, size_t bytes);
    void (*free)(void *context, void *data, size_t bytes);
};

enum { SET_HANDLER_INDEX = 304 };

static const char capsule_name[] = "mem_handler";
static PyObject *(*set_numpy_handler)(PyObject *capsule);

struct idle_buffer {
    char *data;
    size_t capacity;
    uint64_t dropped_in_call;
};

struct recycler {
    struct numpy_handler handler;
    PyObject *capsule;      /* it owns the recycler */
    restride_status status; /* of the last allocation */
    size_t most_idle_bytes;
    uint64_t call;
    size_t bytes_by_call[RECENT_CALLS];
    struct idle_buffer *idle; /* the oldest first */
    size_t idle_count, idle_bytes;
};

bool set_up_recyclers(PyObject *numpy_api)
{
    void **table = PyCapsule_GetPointer(numpy_api, NULL);
    if (table)
        memcpy((void *)&set_numpy_handler, (void *)&table[SET_HANDLER_INDEX], sizeof set_numpy_handler);
    return table;
}

static size_t *capacity_of(void *data)
{
    return (size_t *)((char *)data - HEADER_BYTES);
}

static void remove_idle(struct recycler *recycler, size_t first, size_t count)
{
    for (size_t i = first; i < first + count; i++)
        recycler->idle_bytes -= recycler->idle[i].capacity;
    recycler->idle_count -= count;
    memmove(recycler->idle + first, recycler->idle + first + count,
            (recycler->idle_count - first) * sizeof *recycler->idle);
}

static void free_oldest(struct recycler *recycler, size_t count)
{
    for (size_t i = 0; i < count; i++)
        restride_buffer_free(capacity_of(recycler->idle[i].data));
    if (count)
        remove_idle(recycler, 0, count);
}

static void *new_buffer(struct recycler *recycler, size_t capacity)
{
    void *buffer;
    recycler->status = restride_buffer_allocate(HEADER_BYTES + capacity, &buffer);
    if (recycler->status != RESTRIDE_OK)
        return NULL;
    *(size_t *)buffer = capacity;
    return (char *)buffer + HEADER_BYTES;
}

static void *take_buffer(void *context, size_t bytes)
{
    struct recycler *recycler = context;
    for (size_t i = recycler->idle_count; i-- > 0;) {
        const struct idle_buffer buffer = recycler->idle[i];
        if (bytes <= buffer.capacity && buffer.capacity / 2 <= bytes) {
            remove_idle(recycler, i, 1);
            return buffer.data;
        }
    }
    void *data = bytes <= recycler->most_idle_bytes ? new_buffer(recycler, bytes + bytes / HEADROOM_SHARE) : NULL;
    if (data)
        return data;
    free_oldest(recycler, recycler->idle_count);
    return new_buffer(recycler, bytes);
}

static bool has_room_for(const struct recycler *recycler, size_t capacity)
{
    size_t largest_call = 0;
    for (size_t i = 0; i < RECENT_CALLS; i++)
        largest_call = Py_MAX(largest_call, recycler->bytes_by_call[i]);
    const size_t bytes = recycler->idle_bytes + capacity;
    return bytes <= recycler->most_idle_bytes && bytes / MOST_IDLE_CALLS_WORTH <= largest_call;
}

static void keep_buffer(void *context, void *data, size_t bytes)
{
    (void)bytes;
    struct recycler *recycler = context;
    if (!data)
        return;
    const size_t capacity = *capacity_of(data);
    if (recycler->idle_count == MOST_IDLE_BUFFERS || !has_room_for(recycler, capacity)) {
        restride_buffer_free(capacity_of(data));
        return;
    }
    recycler->idle[recycler->idle_count++] = (struct idle_buffer){data, capacity, recycler->call};
    recycler->idle_bytes += capacity;
}

static void *take_zeroed_buffer(void *context, size_t count, size_t size)
{
    void *data = !size || count <= PY_SSIZE_T_MAX / size ? take_buffer(context, count * size) : NULL;
    return data ? memset(data, 0, count * size) : NULL;
}

static void *resize_buffer(void *context, void *data, size_t bytes)
{
    void *moved = take_buffer(context, bytes);
    if (moved && data) {
        memcpy(moved, data, Py_MIN(bytes, *capacity_of(data)));
        keep_buffer(context, data, 0);
    }
    return moved;
}

static void free_recycler(PyObject *capsule)
{
    struct recycler *recycler = PyCapsule_GetPointer(capsule, capsule_name);
    PyMem_Free(recycler->idle);
    PyMem_Free(recycler);
}

struct recycler *open_recycler(size_t memory_budget)
{
    struct recycler *recycler = PyMem_Malloc(sizeof *recycler);
    struct idle_buffer *idle = PyMem_Malloc(MOST_IDLE_BUFFERS * sizeof *idle);
    PyObject *capsule = recycler && idle ? PyCapsule_New(recycler, capsule_name, free_recycler) : PyErr_NoMemory();
    if (!capsule) {
        PyMem_Free(idle);
        PyMem_Free(recycler);
        return NULL;
    }
    *recycler = (struct recycler){
        .handler = {"restride", 1, recycler, take_buffer, take_zeroed_buffer, resize_buffer, keep_buffer},
        .capsule = capsule,
        .most_idle_bytes = memory_budget && memory_budget < MOST_IDLE_BYTES ? memory_budget : MOST_IDLE_BYTES,
        .idle = idle};
    return recycler;
}

void close_recycler(struct recycler *recycler)
{
    if (!recycler)
        return;
    free_oldest(recycler, recycler->idle_count);
    recycler->most_idle_bytes = 0;
    Py_DECREF(recycler->capsule);
}

void start_recycling_call(struct recycler *recycler)
{
    recycler->bytes_by_call[++recycler->call % RECENT_CALLS] = 0;
    size_t stale = 0;
    while (stale < recycler->idle_count && recycler->call - recycler->idle[stale].dropped_in_call > RECENT_CALLS)
        stale++;
    free_oldest(recycler, stale);
}

PyObject *empty_array(struct recycler *recycler, PyObject *shape, PyObject *dtype, size_t bytes)
{
    if (bytes < LEAST_RECYCLED_BYTES)
        return PyObject_CallFunctionObjArgs(bridge.empty, shape, dtype, NULL);
    recycler->bytes_by_call[recycler->call % RECENT_CALLS] += bytes;
    PyObject *usual = set_numpy_handler(recycler->capsule);
    if (!usual)
        return NULL;
    recycler->status = RESTRIDE_OK;
    PyObject *array = PyObject_CallFunctionObjArgs(bridge.empty, shape, dtype, NULL);
    const restride_status status = recycler->status;
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyObject *ours = set_numpy_handler(usual);
    Py_DECREF(usual);
    if (!ours)
        Py_CLEAR(array);
    Py_XDECREF(ours);
    if (type)
        PyErr_Restore(type, error, traceback);
    if (!array && status != RESTRIDE_OK) {
        PyErr_Clear();
        raise_error(status, restride_last_error());
    }
    return array;
}
