#include "search.h"

#include <math.h>
#include <stdlib.h>

restride_options options_for_layers(const struct search *search)
{
    restride_options options = search->options;
    restride_node_precision *nodes = allocate(search->layer_count + options.node_precision_count + 1, sizeof *nodes);
    size_t count = 0;
    for (size_t i = 0; i < search->layer_count; i++)
        if (!search->layers[i].is_lowered)
            nodes[count++] = (restride_node_precision){search->layers[i].name, RESTRIDE_PRECISION_F32};
    for (size_t i = 0; i < options.node_precision_count; i++)
        if (options.node_precisions[i].precision == RESTRIDE_PRECISION_F32)
            nodes[count++] = options.node_precisions[i];
    options.precision = RESTRIDE_PRECISION_BF16;
    options.node_precisions = nodes;
    options.node_precision_count = count;
    return options;
}

static bool measure(const struct search *search, double *error)
{
    const restride_options options = options_for_layers(search);
    struct runner runner;
    const bool ok = runner_open_for(&runner, search->model, &options, search->input_settings) &&
                    samples_error(search->samples, &runner, search->limit, error);
    runner_close(&runner);
    free((void *)options.node_precisions);
    return ok;
}

static void lower_only(struct search *search, size_t first, size_t end)
{
    for (size_t i = 0; i < search->layer_count; i++)
        search->layers[i].is_lowered = i >= first && i < end;
}

/* Independent errors add in their squares. */
static int by_error_for_the_gain(const void *a, const void *b)
{
    const struct layer *one = a, *other = b;
    const double left = one->error * one->error / one->time, right = other->error * other->error / other->time;
    return (left > right) - (left < right);
}

static bool rank_layers(struct search *search)
{
    for (size_t i = 0; i < search->layer_count; i++) {
        show_progress("Trying each layer alone: %zu of %zu", i + 1, search->layer_count);
        lower_only(search, i, i + 1);
        if (!measure(search, &search->layers[i].error))
            return false;
    }
    qsort(search->layers, search->layer_count, sizeof *search->layers, by_error_for_the_gain);
    return true;
}

/* By halving, for the most of the best layers that stay within the limit together. */
static bool lower_the_best(struct search *search, size_t *count)
{
    *count = 0;
    for (size_t too_many = search->layer_count; too_many - *count > 1;) {
        const size_t middle = (*count + too_many) / 2;
        double error;
        show_progress("Trying the best %zu of %zu layers together", middle, search->layer_count);
        lower_only(search, 0, middle);
        if (!measure(search, &error))
            return false;
        *(error <= search->limit ? count : &too_many) = middle;
        search->error = error <= search->limit ? error : search->error;
    }
    lower_only(search, 0, *count);
    return true;
}

/* A layer that fits only by the luck of these samples is not tried: its error must fit beside the others'. */
static bool add_what_still_fits(struct search *search, size_t first)
{
    for (struct layer *layer = search->layers + first; layer < search->layers + search->layer_count; layer++) {
        if (hypot(search->error, layer->error) > search->limit)
            continue;
        double error;
        show_progress("Trying to add the others: %zu of %zu", (size_t)(layer - search->layers) + 1,
                      search->layer_count);
        layer->is_lowered = true;
        if (!measure(search, &error))
            return false;
        layer->is_lowered = error <= search->limit;
        search->error = layer->is_lowered ? error : search->error;
    }
    return true;
}

bool search_precisions(struct search *search)
{
    show_progress("Trying all %zu layers together", search->layer_count);
    lower_only(search, 0, search->layer_count);
    bool ok = measure(search, &search->error);
    if (ok && search->error > search->limit) {
        size_t count;
        search->error = 0;
        ok = rank_layers(search) && lower_the_best(search, &count) && add_what_still_fits(search, count + 1);
    }
    show_progress("%s", "");
    return ok;
}
