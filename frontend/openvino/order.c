/* Searches with a stack of their own, since a chain of layers may be very long. */
#include "frontend/openvino/network.h"

enum progress { WAITING, ENTERED, DONE };

struct search {
    struct network *network;
    struct layer **stack;
    size_t depth;
    enum progress *progress; /* by the layer's position */
    size_t *next_inputs;
};

static void make_live(struct search *search, struct layer *layer)
{
    if (!layer->is_live)
        search->stack[search->depth++] = layer;
    layer->is_live = true;
}

static restride_status find_live_layers(struct search *search)
{
    for (size_t i = 0; i < search->network->layer_count; i++) {
        struct layer *layer = &search->network->layers[i];
        if (layer_is(layer, "Parameter") || layer_is(layer, "Result") || layer_is(layer, "Assign"))
            make_live(search, layer);
    }
    while (search->depth) {
        const struct layer *layer = search->stack[--search->depth];
        for (size_t i = 0; i < layer->input_count; i++) {
            struct port *source = layer->inputs[i].source;
            if (!source)
                return layer_context(layer, INVALID_MODEL("no edge leads to its input %zu", i));
            source->is_used = true;
            make_live(search, source->layer);
        }
    }
    return RESTRIDE_OK;
}

static void enter_if_waiting(struct search *search, struct layer *layer)
{
    enum progress *progress = &search->progress[layer - search->network->layers];
    if (*progress != WAITING)
        return;
    *progress = ENTERED;
    search->stack[search->depth++] = layer;
}

static restride_status advance(struct search *search)
{
    struct network *network = search->network;
    struct layer *layer = search->stack[search->depth - 1];
    const ptrdiff_t position = layer - network->layers;
    if (search->next_inputs[position] < layer->input_count) {
        struct layer *source = layer->inputs[search->next_inputs[position]++].source->layer;
        if (search->progress[source - network->layers] == ENTERED)
            return layer_context(layer, INVALID_MODEL("there is a cycle through its input from \"%s\"", source->name));
        enter_if_waiting(search, source);
        return RESTRIDE_OK;
    }
    layer->is_constant = !layer_is(layer, "Parameter") && !layer_is(layer, "ReadValue");
    for (size_t i = 0; i < layer->input_count; i++)
        layer->is_constant &= layer->inputs[i].source->layer->is_constant;
    search->progress[position] = DONE;
    network->sorted[network->live_count++] = layer;
    search->depth--;
    return RESTRIDE_OK;
}

restride_status network_sort(struct network *network, struct arena *arena)
{
    struct search search = {.network = network};
    TRY_NEW(search.stack, arena, network->layer_count);
    TRY_NEW(search.progress, arena, network->layer_count);
    TRY_NEW(search.next_inputs, arena, network->layer_count);
    TRY_NEW(network->sorted, arena, network->layer_count);
    TRY(find_live_layers(&search));
    for (size_t i = 0; i < network->layer_count; i++) {
        if (network->layers[i].is_live)
            enter_if_waiting(&search, &network->layers[i]);
        while (search.depth)
            TRY(advance(&search));
    }
    return RESTRIDE_OK;
}
