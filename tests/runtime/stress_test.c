/* Many threads at once: they run shared models with changing shapes, cancel, load and free. tools/test_threads.sh runs
 * this under ThreadSanitizer. With RESTRIDE_LONG_TESTS set, it makes a million inferences. */
#include "ir/tensor/shape.h"
#include "tests/support/loaded_model.h"
#include "tests/support/suite.h"
#include "tests/support/system.h"
#include "tests/support/temp_folder.h"

#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 8, WIDTH = 16, MOST_ROWS = 200, ROUNDS = 4 };

/* The inputs are small integers, so all sums are exact. Each model gives relu(x) times a matrix of twos. */
#define PRODUCT "%w = Expand(2.0, [16,16]); %y = MatMul(%r, %w); output %y"

static const char *const models[] = {
    "input %x : float32[n,16]; %a, %b = Split(%x, [4,12]) {axis=1}; %p = Relu(%a); %q = Relu(%b)\n"
    "%r = Concat(%p, %q) {axis=1}; " PRODUCT,

    "input %x : float32[n,16]; %s = Shape(%x); %flat = Reshape(%x, [-1]); %is = Greater(%flat, 0.0)\n"
    "%found = NonZero(%is); %at = Squeeze(%found, [0]); %kept = Gather(%flat, %at); %zeros = Sub(%flat, %flat)\n"
    "%put = ScatterElements(%zeros, %at, %kept); %r = Reshape(%put, %s); " PRODUCT,

    "input %x : float32[n,16]; const %go : bool[] = [1]\n"
    "%parts = SplitToSequence(%x, 64); %joined = ConcatFromSequence(%parts) {axis=0}\n"
    "%r = Loop(2, %go, %joined) {carried=1} body { input %i : int64[]; input %c : bool[]; input %v : float32[n,16]\n"
    "%next = Relu(%v); output %c; output %next }\n" PRODUCT,

    "input %x : float32[n,16]; %s = Shape(%x); %noise = Random(%s) {seed=3.0, draws=[0]}; %zeros = Floor(%noise)\n"
    "%r = Max(%x, %zeros); " PRODUCT,
};

struct worker {
    pthread_t thread;
    unsigned seed;
    int runs;
    const char *path;
    restride_request *requests[COUNT_OF(models)];
    float x[MOST_ROWS * WIDTH];
    char fault[256];
};

/* CUnit is for one thread, so workers return their faults. */
static restride_status infer(struct worker *worker, restride_request *request)
{
    /* Most shapes are in the cache of plans, and the rest keep replacing others there. */
    const int64_t rows = 1 + rand_r(&worker->seed) % (rand_r(&worker->seed) % 8 ? 12 : MOST_ROWS);
    const int64_t phase = rand_r(&worker->seed) % 100;
    for (int64_t i = 0; i < rows * WIDTH; i++)
        worker->x[i] = (float)((i + phase) % 11 - 5);
    const restride_tensor x = {RESTRIDE_FLOAT32, {2, {rows, WIDTH}}, worker->x};
    restride_tensor y;
    TRY(restride_request_set_input(request, 0, &x));
    TRY(restride_request_run(request));
    TRY(restride_request_output(request, 0, &y));
    if (!shape_equal(&y.shape, &x.shape))
        return INTERNAL_ERROR("the result has the shape %s", shape_text(&y.shape).chars);
    for (int64_t row = 0; row < rows; row++) {
        float expected = 0;
        for (int64_t i = row * WIDTH; i < (row + 1) * WIDTH; i++)
            expected += worker->x[i] > 0 ? 2 * worker->x[i] : 0;
        for (int64_t i = row * WIDTH; i < (row + 1) * WIDTH; i++)
            if (((const float *)y.data)[i] != expected)
                return INTERNAL_ERROR("element %d of %d rows is wrong", (int)i, (int)rows);
    }
    return RESTRIDE_OK;
}

static bool note(struct worker *worker, restride_status status)
{
    if (status != RESTRIDE_OK)
        (void)snprintf(worker->fault, sizeof worker->fault, "status %d: %.200s", status, status_message());
    return status == RESTRIDE_OK;
}

static struct worker workers[THREADS];
static struct loaded_model shared[COUNT_OF(models)];

static void start_workers(void *(*work)(void *), int runs)
{
    for (struct worker *worker = workers; worker < workers + THREADS; worker++) {
        worker->runs = runs;
        REQUIRE(pthread_create(&worker->thread, NULL, work, worker) == 0);
    }
}

static void join_workers(void)
{
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
    for (int i = 0; i < THREADS; i++)
        REQUIRE_THAT(!workers[i].fault[0], "thread %d: %s", i, workers[i].fault);
}

static void share_models(size_t memory_budget)
{
    for (int i = 0; i < THREADS; i++)
        workers[i] = (struct worker){.seed = (unsigned)i};
    for (size_t m = 0; m < COUNT_OF(models); m++) {
        const restride_options options = {.threads = 4, .streams = 1 + (int)m % 2, .memory_budget = memory_budget};
        shared[m] = load_text(models[m], &options);
        for (int i = 0; i < THREADS; i++)
            REQUIRE_OK(restride_request_create(shared[m].model, &workers[i].requests[m]));
    }
}

static void free_models(void)
{
    for (size_t m = 0; m < COUNT_OF(models); m++) {
        for (int i = 0; i < THREADS; i++)
            restride_request_free(workers[i].requests[m]);
        unload(&shared[m]);
    }
}

static void *run_shared(void *argument)
{
    struct worker *worker = argument;
    for (int run = 0; run < worker->runs; run++)
        if (!note(worker, infer(worker, worker->requests[(size_t)run % COUNT_OF(models)])))
            break;
    return NULL;
}

static void changing_shapes_give_right_results_with_flat_memory(void)
{
    const bool is_long = getenv("RESTRIDE_LONG_TESTS");
    size_t used[ROUNDS];
    share_models(0);
    for (int round = 0; round < ROUNDS; round++) {
        start_workers(run_shared, (is_long ? 1000000 : 1280) / THREADS / ROUNDS);
        join_workers();
        used[round] = heap_bytes_in_use();
        if (is_long)
            printf("\n%zu bytes are in use after round %d ", used[round], round + 1);
    }
    free_models();
    /* A short run ends before the caches are full. */
    REQUIRE(!is_long || used[ROUNDS - 1] <= used[0] + used[0] / 20);
}

/* A call that is cancelled or refused has no result, but any other must be right. */
static void *run_report_and_cancel(void *argument)
{
    struct worker *worker = argument, *neighbour = &workers[(worker - workers + 1) % THREADS];
    for (int run = 0; run < worker->runs; run++) {
        const size_t m = (size_t)run % COUNT_OF(models);
        char *text = NULL;
        restride_request_set_cancelled(neighbour->requests[m], run % 5 == 0);
        restride_request_set_profiling(worker->requests[m], run % 3 == 0);
        restride_status status = infer(worker, worker->requests[m]);
        if (status == RESTRIDE_OK && run % 7 == 0)
            status = restride_request_report(worker->requests[m], RESTRIDE_REPORT_JSON, &text);
        restride_text_free(text);
        if (status != RESTRIDE_CANCELLED && status != RESTRIDE_LIMIT_EXCEEDED && !note(worker, status))
            break;
    }
    return NULL;
}

static void requests_stay_usable_through_reports_cancelling_and_a_tight_budget(void)
{
    share_models(1 << 20);
    start_workers(run_report_and_cancel, 60);
    join_workers();
    for (size_t m = 0; m < COUNT_OF(models); m++) {
        for (int i = 1; i < THREADS; i++) {
            restride_request_free(workers[i].requests[m]);
            workers[i].requests[m] = NULL;
        }
        restride_request_set_cancelled(workers->requests[m], false);
        REQUIRE_OK(infer(workers, workers->requests[m]));
    }
    free_models();
}

static void *load_run_and_free(void *argument)
{
    struct worker *worker = argument;
    for (int run = 0; run < worker->runs && !worker->fault[0]; run++) {
        struct loaded_model own;
        const char *text = models[(size_t)rand_r(&worker->seed) % COUNT_OF(models)];
        if (!note(worker, try_load_text(text, &(restride_options){.threads = 2}, &own)))
            break;
        note(worker, infer(worker, own.request));
        unload(&own);
    }
    return NULL;
}

static restride_status load_file(const char *path)
{
    restride_model *model;
    TRY(restride_model_load(path, NULL, &model));
    restride_model_free(model);
    return RESTRIDE_OK;
}

static void *convert_and_load_files(void *argument)
{
    struct worker *worker = argument;
    const restride_convert_options options = {sizeof options, worker->path};
    if (note(worker, restride_convert("examples/demo.onnx", NULL, &options, NULL)))
        note(worker, load_file(worker->path));
    return NULL;
}

static void models_are_loaded_and_freed_side_by_side(void)
{
    for (int i = 0; i < THREADS; i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "%d.%s", i, i % 2 ? "xml" : "onnx");
        workers[i] = (struct worker){.seed = (unsigned)i, .path = temp_path(name)};
    }
    start_workers(convert_and_load_files, 1);
    join_workers();
    start_workers(load_run_and_free, 4);
    join_workers();
}

/* Loading comes first, so that the threads also meet in what a process does only once. */
TEST_MAIN(TEST(models_are_loaded_and_freed_side_by_side), TEST(changing_shapes_give_right_results_with_flat_memory),
          TEST(requests_stay_usable_through_reports_cancelling_and_a_tight_budget))
