/* A caller's options, checked and brought up to this version's size, with the extensions that they name loaded. */
#ifndef RUNTIME_SETTINGS_H
#define RUNTIME_SETTINGS_H

#include "frontend/frontend.h"

struct settings {
    restride_options options; /* its pointers are the caller's, and hold only during the call */
    struct import_options import;
    struct arena arena;
    LIST(const restride_custom_op *) custom_ops;
    LIST(void *) libraries;
};

/* `options` may be NULL. Free the settings also after a failure, and only after the graph that uses their operators. */
restride_status settings_load(const restride_options *options, struct settings *settings);
void settings_free(struct settings *settings);

#endif
