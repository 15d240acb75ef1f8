/* Requests that plan at the same time. */
#include "base/platform/process.h"
#include "base/platform/threads.h"
#include "plugin_cpu/plugin.h"
#include "tests/support/loaded_model.h"
#include "tests/support/suite.h"

enum { COLUMNS = 48, SLOW_ROWS = 7, THREADS = 4 };

static const char model_text[] = "input %x : float32[n, 48]\n"
                                 "const %w : float32[48, 48] = fill(2)\n"
                                 "%y = MatMul(%x, %w)\noutput %y";

struct client {
    restride_model *model;
    int64_t rows;
    pthread_t thread;
    bool is_right;
};

/* Each element of the result is the sum of COLUMNS products of 3 and 2. */
static void *multiply(void *argument)
{
    struct client *client = argument;
    restride_request *request;
    restride_tensor x = {RESTRIDE_FLOAT32, {2, {client->rows, COLUMNS}}}, y;
    if (restride_request_create(client->model, &request) != RESTRIDE_OK)
        return NULL;
    if (restride_tensor_allocate(&x) == RESTRIDE_OK) {
        const size_t count = (size_t)client->rows * COLUMNS;
        for (size_t i = 0; i < count; i++)
            restride_tensor_set(&x, i, 3);
        client->is_right = restride_request_set_input(request, 0, &x) == RESTRIDE_OK &&
                           restride_request_run(request) == RESTRIDE_OK &&
                           restride_request_output(request, 0, &y) == RESTRIDE_OK;
        for (size_t i = 0; client->is_right && i < count; i++)
            client->is_right = restride_tensor_get(&y, i) == COLUMNS * 6;
    }
    restride_request_free(request);
    restride_tensor_free(&x);
    return NULL;
}

static atomic_bool is_binding, may_finish;
static bool was_let_go;

static bool wait_for(const atomic_bool *flag)
{
    for (const double end = monotonic_seconds() + 20; !*flag && monotonic_seconds() < end;)
        thread_sleep(1e-3);
    return *flag;
}

static restride_status bind_slowly(restride_device *device, const restride_offer *offer, const restride_desc *operands,
                                   const restride_binder *binder)
{
    if (operands[0].shape.dims[0] == SLOW_ROWS) {
        is_binding = true;
        was_let_go = wait_for(&may_finish);
    }
    return cpu_plugin.bind(device, offer, operands, binder);
}

static void a_slow_bind_holds_up_no_other_request(void)
{
    struct loaded_model loaded = load_text(model_text, &(restride_options){.threads = 1});
    loaded.model->target.providers.items[0].plugin.bind = bind_slowly;
    struct client slow = {loaded.model, SLOW_ROWS};
    struct client of_its_bucket = {loaded.model, SLOW_ROWS + 1}, of_another = {loaded.model, 100};
    REQUIRE(pthread_create(&slow.thread, NULL, multiply, &slow) == 0);
    REQUIRE(wait_for(&is_binding));
    multiply(&of_its_bucket);
    multiply(&of_another);
    /* The slow bind must keep its decision through this. */
    plan_cache_trim(loaded.model->variants->caches);
    may_finish = true;
    REQUIRE(pthread_join(slow.thread, NULL) == 0);
    REQUIRE(was_let_go && slow.is_right && of_its_bucket.is_right && of_another.is_right);
    unload(&loaded);
}

static size_t packed_bytes_after_clients(bool are_concurrent)
{
    struct loaded_model loaded = load_text(model_text, &(restride_options){.threads = 2});
    struct client clients[THREADS];
    for (int i = 0; i < THREADS; i++) {
        clients[i] = (struct client){loaded.model, 20 + 30 * (i / 2)};
        if (are_concurrent)
            REQUIRE(pthread_create(&clients[i].thread, NULL, multiply, &clients[i]) == 0);
        else
            multiply(&clients[i]);
    }
    for (int i = 0; i < THREADS; i++)
        REQUIRE((!are_concurrent || pthread_join(clients[i].thread, NULL) == 0) && clients[i].is_right);
    REQUIRE(loaded.model->variants->caches->plans.count == 2);
    const size_t bytes = loaded.model->target.derived->total;
    unload(&loaded);
    return bytes;
}

static void threads_that_bind_together_pack_once(void)
{
    const size_t expected = packed_bytes_after_clients(false);
    REQUIRE(expected > 0);
    for (int round = 0; round < 20; round++)
        REQUIRE(packed_bytes_after_clients(true) == expected);
}

struct packer {
    struct derived_store *store;
    struct derived_constant **list;
    struct derived_filler filler;
    uint64_t form;
    void *data;
    bool is_new;
};

static void *ask(void *argument)
{
    struct packer *packer = argument;
    if (derived_find_or_add(packer->store, &packer->filler, packer->list, packer->form, 64, &packer->data,
                            &packer->is_new) != RESTRIDE_OK)
        packer->data = NULL;
    return NULL;
}

static void await_waiting(const struct packer *packer)
{
    for (bool is_waiting = false; !is_waiting; thread_yield()) {
        pthread_mutex_lock(&packer->store->lock);
        is_waiting = packer->filler.is_waiting;
        pthread_mutex_unlock(&packer->store->lock);
    }
}

/* Each holds the form that the other wants next. The first then gives up, which leaves its form to the second. */
static void crossed_fillers_do_not_deadlock(void)
{
    struct derived_store store = DERIVED_STORE_INIT;
    struct derived_constant *list = NULL;
    struct packer first = {&store, &list, .form = 1}, second = {&store, &list, .form = 2};
    ask(&first);
    ask(&second);
    const void *first_form = first.data, *second_form = second.data;
    REQUIRE(first.is_new && second.is_new);
    first.form = 2;
    second.form = 1;
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, ask, &second) == 0);
    await_waiting(&second);
    ask(&first);
    derived_confirm(&store, &first.filler, false);
    REQUIRE(pthread_join(thread, NULL) == 0);
    REQUIRE(first.is_new && first.data && first.data != second_form);
    REQUIRE(second.is_new && second.data == first_form);
    derived_confirm(&store, &second.filler, true);
    ask(&first);
    REQUIRE(!first.is_new && first.data == second_form);
    derived_store_free(&store);
}

TEST_MAIN(TEST(a_slow_bind_holds_up_no_other_request), TEST(threads_that_bind_together_pack_once),
          TEST(crossed_fillers_do_not_deadlock))
