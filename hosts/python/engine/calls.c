/* What may happen while a thread is in the library: a fork, Ctrl-C, or a request to terminate. */
#include "base/platform/process.h"
#include "base/platform/program.h"
#include "base/platform/threads.h"
#include "engine.h"

#include <stdatomic.h>

/* Nobody could interrupt a run this short, so it is spared the system calls. */
enum { BRIEF_NANOSECONDS = 10 * 1000 * 1000 };

static unsigned long main_thread_id;
static struct slot *running;

/* Forks */

static atomic_int threads_in_engine;
static _Thread_local int is_in_engine;

PyThreadState *enter_engine(void)
{
    is_in_engine = 1;
    atomic_fetch_add(&threads_in_engine, 1);
    return PyEval_SaveThread();
}

void leave_engine(PyThreadState *thread)
{
    atomic_fetch_sub(&threads_in_engine, 1);
    is_in_engine = 0;
    PyEval_RestoreThread(thread);
}

/* A thread in the library may hold a model's lock, which nobody would release in the child. Python forks with the GIL,
 * so no other thread gets in meanwhile. */
static void wait_for_other_threads(void)
{
    while (atomic_load(&threads_in_engine) > is_in_engine)
        thread_sleep(1e-4);
}

/* Ctrl-C */

static bool is_watching;
static _Atomic(restride_request *) watched_request;
static atomic_bool is_interrupted;
static atomic_int handlers_under_way;

static void on_interrupt(bool python_knows)
{
    atomic_fetch_add(&handlers_under_way, 1);
    if (!python_knows)
        PyErr_SetInterrupt();
    atomic_store(&is_interrupted, true);
    restride_request *request = atomic_load(&watched_request);
    if (request)
        restride_request_set_cancelled(request, true);
    atomic_fetch_sub(&handlers_under_way, 1);
}

/* Until it stops, on the main thread, SIGINT also cancels the request if there is one. Python's own handling goes on.
 */
static bool watch_interrupts(restride_request *request)
{
    if (PyThread_get_thread_ident() != main_thread_id)
        return false;
    atomic_store(&is_interrupted, false);
    atomic_store(&watched_request, request);
    return is_watching = interrupts_watch(on_interrupt);
}

bool was_interrupted(void *unused)
{
    (void)unused;
    return atomic_load(&is_interrupted);
}

static bool stop_watching_interrupts(void)
{
    interrupts_stop_watching();
    is_watching = false;
    atomic_store(&watched_request, NULL);
    /* The handler may be running on another thread, with the request in hand. */
    while (atomic_load(&handlers_under_way))
        thread_yield();
    return was_interrupted(NULL);
}

static void start_child(void)
{
    main_thread_id = PyThread_get_thread_ident();
    atomic_store(&handlers_under_way, 0);
    if (is_watching)
        stop_watching_interrupts();
}

bool set_up_calls(unsigned long main_thread)
{
    main_thread_id = main_thread;
    if (call_around_fork(wait_for_other_threads, start_child))
        return true;
    PyErr_NoMemory();
    return false;
}

/* Running */

static bool check_not_terminated(PyObject *run_options)
{
    if (run_options == Py_None)
        return true;
    PyObject *flag = PyObject_GetAttrString(run_options, "terminate");
    const int is_set = flag ? PyObject_IsTrue(flag) : -1;
    Py_XDECREF(flag);
    if (is_set <= 0)
        return is_set == 0;
    raise_error(RESTRIDE_CANCELLED, "the run was cancelled, since RunOptions.terminate is set");
    return false;
}

bool call_until_done(restride_request *request, restride_status (*call)(void *argument, bool is_watched),
                     void *argument)
{
    for (;;) {
        const bool is_watched = watch_interrupts(request);
        PyThreadState *thread = enter_engine();
        const restride_status status = call(argument, is_watched);
        leave_engine(thread);
        const bool has_signal = is_watched && stop_watching_interrupts();
        if (request)
            restride_request_set_cancelled(request, false);
        if (status == RESTRIDE_OK || !has_signal)
            return succeeded(status);
        if (PyErr_CheckSignals() != 0)
            return false;
    }
}

static bool run_until_done(const struct model *model, struct slot *slot)
{
    for (;;) {
        restride_request_set_cancelled(slot->request, false);
        if (!check_not_terminated(slot->run_options))
            return false;
        const bool is_watched = !slot->is_brief && watch_interrupts(slot->request);
        PyThreadState *thread = enter_engine();
        const int64_t start = monotonic_nanoseconds();
        const restride_status status = restride_request_run(slot->request);
        slot->is_brief =
            status == RESTRIDE_OK && !model->runs_in_stages && monotonic_nanoseconds() - start < BRIEF_NANOSECONDS;
        leave_engine(thread);
        const bool has_signal = is_watched && stop_watching_interrupts();
        if (status != RESTRIDE_CANCELLED || !has_signal)
            return succeeded(status);
        /* A handler that does not raise wants the program to go on, so the run starts again. */
        if (PyErr_CheckSignals() != 0)
            return false;
    }
}

bool run_slot(const struct model *model, struct slot *slot, PyObject *run_options)
{
    slot->run_options = run_options;
    slot->next = running;
    running = slot;
    const bool is_done = run_until_done(model, slot);
    struct slot **link = &running;
    while (*link != slot)
        link = &(*link)->next;
    *link = slot->next;
    restride_request_set_cancelled(slot->request, false);
    return is_done;
}

PyObject *terminate_runs(PyObject *module, PyObject *run_options)
{
    (void)module;
    for (struct slot *slot = running; slot; slot = slot->next)
        if (slot->run_options == run_options)
            restride_request_set_cancelled(slot->request, true);
    Py_RETURN_NONE;
}
