#ifndef RUNTIME_MODEL_H
#define RUNTIME_MODEL_H

#include "runtime/initial_values.h"
#include "runtime/settings.h"
#include "runtime/variant.h"

struct restride_model {
    const char *name; /* the path, for messages */
    struct settings settings;
    struct graph *graph; /* of the usual variant, which the model is described by */
    struct variant variants[VARIANT_COUNT];
    struct initial_value *initial_values; /* one for each of the graph's overridables; the lock guards them */
    struct decoder decoder;
    struct excerpt initial_states;
    struct model_part prologue, body, initializer; /* of those two */
    size_t *cache_of_input, *cache_of_output;      /* the decoder's, or NO_INDEX; NULL without any */
    struct room **rooms;                           /* a list for each of its caches; the lock guards them */
    struct model_image *image;
    bool is_restored; /* from an image that another model made */
    double load_seconds;
    struct target target;
    restride_device_info device_info;
    LIST(restride_lowered_node) lowered_nodes;
    const char *precision_note;
    pthread_mutex_t lock;
    size_t *requests_by_stream;
    restride_value_info *inputs; /* and then the overridables */
    restride_value_info *outputs;
};

static inline size_t cache_fed_by(const restride_model *model, size_t input)
{
    return model->cache_of_input ? model->cache_of_input[input] : NO_INDEX;
}

/* Those that the user sees. The graph's states follow them. */
static inline size_t shown_input_count(const restride_model *model)
{
    return model->graph->inputs.count - model->graph->states.count;
}

static inline size_t shown_output_count(const restride_model *model)
{
    return model->graph->outputs.count - model->graph->states.count;
}

/* Leaves nothing behind after a failure. */
restride_status model_load(const struct model_source *source, const restride_options *options, restride_model **model);

/* Loading in its two halves, for those who bring a graph of their own. Free the model also after a failure. */
restride_status model_create(const char *name, const restride_options *options, restride_model **model);

/* Compiles model->graph. The other variants are read from `source`, unless that is NULL. `scramble` is as in
 * plan_options. */
restride_status model_compile(restride_model *model, const struct model_source *source, uint64_t scramble);

/* The second half of that, for optimised variants. */
restride_status model_plan(restride_model *model, uint64_t scramble);

/* Sets model->graph, for one who shares nothing, and checks any tuning file against the model's files. `digest`, if not
 * NULL, becomes theirs. */
restride_status model_import_alone(restride_model *model, const struct model_source *source, struct digest *digest);

/* Takes over the reference. */
void model_use_image(restride_model *model, struct model_image *image);

#endif
