#include "clients.h"

#include <stdlib.h>

enum { MOST_COLOUR_CHANNELS = 4 };

static bool load_model(struct clients *clients)
{
    const struct bench_job *job = clients->job;
    struct shape_list shapes;
    bool ok = find_model_shapes(job, &shapes);
    restride_options options = job->options;
    if (shapes.count) {
        options.shapes = shapes.items;
        options.shape_count = shapes.count;
    }
    const double start = monotonic_seconds();
    ok = ok && succeeded(runner_open(&clients->items[0].runner, job->model, &options));
    clients->load_ms = 1e3 * (monotonic_seconds() - start);
    clients->model = clients->items[0].runner.model;
    shape_list_free(&shapes);
    return ok;
}

bool clients_open(struct clients *clients, const struct bench_job *job)
{
    *clients = (struct clients){job, .items = allocate(1, sizeof *clients->items), .count = 1};
    if (!load_model(clients) || !find_data_shapes(job, clients->model, &clients->data))
        return false;
    const size_t count = (size_t)(job->requests ? job->requests : restride_model_device(clients->model)->streams);
    clients->items = resize(clients->items, count, sizeof *clients->items);
    while (clients->count < count) {
        struct client *client = &clients->items[clients->count++];
        *client = (struct client){0};
        if (!succeeded(runner_share(&client->runner, &clients->items[0].runner)))
            return false;
    }
    return true;
}

void clients_close(struct clients *clients)
{
    const size_t input_count = clients->model ? restride_model_input_count(clients->model) : 0;
    for (size_t i = clients->count; i-- > 0;) {
        struct client *client = &clients->items[i];
        runner_close(&client->runner);
        for (size_t set = 0; client->sets && set < clients->data.set_count; set++) {
            for (size_t k = 0; client->sets[set] && k < input_count; k++)
                clear_items(&client->sets[set][k]);
            free(client->sets[set]);
        }
        free(client->sets);
    }
    free(clients->items);
    free(clients->data.shapes);
}

bool client_prepare(struct clients *clients, size_t index)
{
    struct client *client = &clients->items[index];
    struct runner *runner = &client->runner;
    const size_t input_count = restride_model_input_count(clients->model), set_count = clients->data.set_count;
    runner->sizing_option = clients->job->uses_app_flags ? "-shape or -data_shape" : runner->sizing_option;
    client->sets = allocate(set_count, sizeof *client->sets);
    for (size_t set = 0; set < set_count; set++) {
        const bool is_first = index == 0 && set == 0;
        runner->data_shapes = clients->data.shapes + set * input_count;
        if (!runner_set_inputs(runner, clients->job->input_files, is_first ? NOTICE_RANDOM_DATA : NOTICE_NOTHING))
            return false;
        client->sets[set] = runner->inputs;
        runner->inputs = allocate(input_count, sizeof *runner->inputs);
        const double start = monotonic_seconds();
        if (!succeeded(run_afresh(runner->request)))
            return false;
        if (is_first)
            clients->first_run_ms = 1e3 * (monotonic_seconds() - start);
    }
    /* Outputs that change their size stay in the request's own buffers, which are dense too. */
    return clients->job->options.strided_outputs || set_count > 1 || runner_bind_outputs(runner);
}

restride_status client_take_next_set(const struct clients *clients, struct client *client)
{
    if (clients->data.set_count == 1)
        return RESTRIDE_OK;
    const restride_items *inputs = client->sets[client->next_set];
    client->next_set = (client->next_set + 1) % clients->data.set_count;
    restride_status status = RESTRIDE_OK;
    for (size_t i = 0; status == RESTRIDE_OK && i < restride_model_input_count(clients->model); i++)
        status =
            set_input_items(client->runner.request, i, restride_model_input(clients->model, i)->container, &inputs[i]);
    return status;
}

int64_t frames_of_set(const struct clients *clients, size_t set)
{
    for (size_t i = 0; !clients->job->batch && i < restride_model_input_count(clients->model); i++) {
        const restride_items *input = &clients->items[0].sets[set][i];
        const restride_shape *shape = input->length == 1 ? &input->tensors->shape : NULL;
        if (shape && shape->rank == 4 &&
            (shape->dims[1] <= MOST_COLOUR_CHANNELS) != (shape->dims[3] <= MOST_COLOUR_CHANNELS))
            return shape->dims[0];
    }
    return clients->job->batch ? clients->job->batch : 1;
}
