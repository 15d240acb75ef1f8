/* A model from the IR's text form, with one request. Each function ends the test if something fails. */
#ifndef TESTS_SUPPORT_LOADED_MODEL_H
#define TESTS_SUPPORT_LOADED_MODEL_H

#include "runtime/request.h"

struct loaded_model {
    restride_model *model;
    restride_request *request;
    restride_tensor input;
};

/* `options` may be NULL, and need no struct_size. This one returns its failure, with nothing left to free. */
restride_status try_load_text(const char *text, const restride_options *options, struct loaded_model *loaded);
struct loaded_model load_text(const char *text, const restride_options *options);
void unload(struct loaded_model *loaded);

/* Sets input 0 to values that depend on their positions alone. NULL stands for the model's own, static shape. */
void feed(struct loaded_model *loaded, const restride_shape *shape);

/* The plan for the current inputs. */
const struct plan *plan_of(struct loaded_model *loaded);

#endif
