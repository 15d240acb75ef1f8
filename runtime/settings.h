/* A caller's options, checked and brought up to this version's size, with the extensions that they name loaded. */
#ifndef RUNTIME_SETTINGS_H
#define RUNTIME_SETTINGS_H

#include "base/budget.h"
#include "frontend/frontend.h"
#include "runtime/precision.h"

struct settings {
    restride_options options; /* its pointers are the caller's, and hold only during the call */
    struct import_options import;
    struct precision_settings precision;
    struct budget budget;
    struct arena arena;
    LIST(const restride_custom_op *) custom_ops;
    LIST(void *) libraries;
};

/* `options` may be NULL. Free the settings also after a failure, and only after the graph that uses their operators. */
restride_status settings_load(const restride_options *options, struct settings *settings);
void settings_free(struct settings *settings);

/* Reads a model as the options say, and within their budget. */
restride_status settings_import(struct settings *settings, const struct model_source *source, struct graph **graph);

/* Loads a shared library, which lasts as long as the settings. */
restride_status settings_open_library(struct settings *settings, const char *path, void **library);

/* Copies a caller's struct that starts with its size. Fields that the caller's version lacks are zero, and those that
 * this version lacks must be. `initialiser` is the macro to recommend. */
restride_status take_sized_struct(const void *given, void *copy, size_t size, const char *initializer);

#endif
