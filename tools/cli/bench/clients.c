#include "clients.h"

#include <stdlib.h>

/* Each request holds all of its sets in memory. */
enum { MOST_COLOUR_CHANNELS = 4, MOST_SAMPLES = 64 };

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
    ok = ok && runner_open_for(&clients->items[0].runner, job->model, &options, &job->input_settings);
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
    clients->batch_axes = allocate(restride_model_input_count(clients->model), sizeof *clients->batch_axes);
    for (size_t i = 0; i < restride_model_input_count(clients->model); i++) {
        const struct input_axes axes = find_axes(&job->input_settings, restride_model_input(clients->model, i));
        clients->batch_axes[i] = axes.is_given ? axes.batch : -1;
    }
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
        conversions_close(&client->conversions);
        for (size_t set = 0; client->sets && set < clients->set_count; set++) {
            for (size_t k = 0; client->sets[set] && k < input_count; k++)
                clear_items(&client->sets[set][k]);
            free(client->sets[set]);
        }
        free(client->sets);
    }
    free(clients->items);
    free(clients->data.shapes);
    free(clients->batch_axes);
}

static void count_sets(struct clients *clients, size_t sample_count)
{
    if (sample_count > MOST_SAMPLES)
        complain("only the first %d of the %zu samples are used", MOST_SAMPLES, sample_count);
    const size_t used = sample_count < MOST_SAMPLES ? sample_count : MOST_SAMPLES;
    clients->set_count = used > clients->data.set_count ? used : clients->data.set_count;
}

static restride_status feed_set(const struct clients *clients, struct client *client, size_t set)
{
    restride_status status = RESTRIDE_OK;
    for (size_t i = 0; status == RESTRIDE_OK && i < restride_model_input_count(clients->model); i++)
        status = convert_and_set_input(&client->conversions, client->runner.request, i,
                                       restride_model_input(clients->model, i)->container, &client->sets[set][i]);
    return status;
}

static bool prepare_set(struct clients *clients, struct client *client, size_t set, bool is_first)
{
    struct runner *runner = &client->runner;
    const size_t input_count = restride_model_input_count(clients->model);
    runner->data_shapes = clients->data.shapes + set % clients->data.set_count * input_count;
    if (!runner_load_sample(runner, set, is_first ? NOTICE_RANDOM_DATA : NOTICE_NOTHING))
        return false;
    client->sets[set] = runner->inputs;
    runner->inputs = allocate(input_count, sizeof *runner->inputs);
    if (!prepare_input_conversions(&client->conversions, clients->job, clients->model, client->sets[set]) ||
        (client->conversions.changes_inputs && !succeeded(feed_set(clients, client, set))) ||
        !succeeded(runner_run(runner)))
        return false;
    if (is_first)
        clients->first_run_ms = 1e3 * runner->run_seconds;
    return true;
}

bool client_prepare(struct clients *clients, size_t index)
{
    struct client *client = &clients->items[index];
    struct runner *runner = &client->runner;
    const struct bench_job *job = clients->job;
    runner->sizing_option = job->uses_app_flags ? "-shape or -data_shape" : runner->sizing_option;
    runner->data_shapes = clients->data.shapes;
    if (!runner_find_files(runner, job->input_files, index ? NOTICE_NOTHING : NOTICE_RANDOM_DATA))
        return false;
    if (!index)
        count_sets(clients, runner->sample_count);
    client->sets = allocate(clients->set_count, sizeof *client->sets);
    for (size_t set = 0; set < clients->set_count; set++)
        if (!prepare_set(clients, client, set, index == 0 && set == 0))
            return false;
    /* Outputs that change their size stay in the request's own buffers, which are dense too. */
    return prepare_output_conversions(&client->conversions, job, runner) &&
           (job->options.strided_outputs || clients->set_count > 1 || runner_bind_outputs(runner));
}

restride_status client_take_next_set(const struct clients *clients, struct client *client)
{
    if (clients->set_count == 1 && !client->conversions.changes_inputs)
        return RESTRIDE_OK;
    const size_t set = client->next_set;
    client->next_set = (set + 1) % clients->set_count;
    return feed_set(clients, client, set);
}

restride_status client_infer(struct client *client)
{
    const restride_status status = run_afresh(client->runner.request);
    return status == RESTRIDE_OK ? convert_outputs(&client->conversions, client->runner.request) : status;
}

int64_t frames_of_set(const struct clients *clients, size_t set)
{
    for (size_t i = 0; !clients->job->batch && i < restride_model_input_count(clients->model); i++) {
        const restride_items *input = &clients->items[0].sets[set][i];
        const restride_shape *shape = input->length == 1 ? &input->tensors->shape : NULL;
        const int batch_axis = clients->batch_axes[i];
        if (shape && batch_axis >= 0 && batch_axis < shape->rank)
            return shape->dims[batch_axis];
        if (shape && shape->rank == 4 &&
            (shape->dims[1] <= MOST_COLOUR_CHANNELS) != (shape->dims[3] <= MOST_COLOUR_CHANNELS))
            return shape->dims[0];
    }
    return clients->job->batch ? clients->job->batch : 1;
}
