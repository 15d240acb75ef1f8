#ifndef RUNTIME_MODEL_H
#define RUNTIME_MODEL_H

#include "passes/stages/stages.h"
#include "runtime/plan_cache.h"
#include "runtime/settings.h"

struct restride_model {
    const char *name; /* the path, for messages */
    struct settings settings;
    struct graph *graph;
    struct program program;
    struct derived_store derived;
    struct target target;
    restride_device_info device_info;
    pthread_mutex_t lock;
    struct plan_cache *caches; /* one for each stage */
    size_t *requests_by_stream;
    restride_value_info *inputs, *outputs;
};

/* Leaves nothing behind after a failure. */
restride_status model_load(const struct model_source *source, const restride_options *options, restride_model **model);

/* Loading in its two halves, for those who bring a graph of their own. Free the model also after a failure. */
restride_status model_create(const char *name, const restride_options *options, restride_model **model);

/* Optimises model->graph, and plans the stages whose shapes are static. `scramble` is as in plan_options. */
restride_status model_compile(restride_model *model, uint64_t scramble);

#endif
