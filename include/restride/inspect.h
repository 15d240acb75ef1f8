/* Questions about how a loaded model runs. restride_text_free frees the texts. */
#ifndef RESTRIDE_INSPECT_H
#define RESTRIDE_INSPECT_H

#include "restride/restride.h"

#ifdef __cplusplus
extern "C" {
#endif

/* If so, its outputs have their shapes only after a run, and a report on it runs it. */
RESTRIDE_API bool restride_model_runs_in_stages(const restride_model *model);

/* Which nodes and inputs make it run in stages. The text is empty if it does not. */
RESTRIDE_API restride_status restride_model_describe_stages(const restride_model *model, char **text);

/* Gives an input a shape and no data, which is enough for restride_request_plan and for reports. It fails with
 * RESTRIDE_INVALID_ARGUMENT if those need the elements: where they decide shapes, or the model runs in stages. */
RESTRIDE_API restride_status restride_request_set_input_shape(restride_request *request, size_t index,
                                                              const restride_shape *shape);

/* As restride_tensor_read, from a file's bytes, which are not needed afterwards. `name` stands for them in messages. */
RESTRIDE_API restride_status restride_tensor_read_bytes(const char *name, const void *bytes, size_t size,
                                                        restride_tensor *tensor);

/* The name that a TensorProto file gives its tensor. It is empty for any other file. */
RESTRIDE_API restride_status restride_tensor_read_name(const char *path, char **name);

/* Which nodes fall back to the reference implementation for the current inputs. It is a report like the others. */
RESTRIDE_API restride_status restride_request_describe_fallbacks(restride_request *request, char **text);

/* Does what restride_request_report does for the explanation, the JSON or the HTML page, and adds what would make the
 * model faster. For that it loads the model again with each change that may help, so it needs the model's source (its
 * bytes, or only its `path`) and the options that it was loaded with, which may be NULL. If runs of the request were
 * profiled, the savings are measured on its inputs, which takes a few seconds. Otherwise they are estimated. */
RESTRIDE_API restride_status restride_request_advise(restride_request *request, const restride_model_bytes *source,
                                                     const restride_options *options, restride_report report,
                                                     char **text);

/* The work items of one task, each timed alone by the calling thread's processor clock. It may grow at its end. */
typedef struct restride_item_times {
    const char *step, *kernel;
    double estimate;     /* of the whole step, in seconds on one core */
    size_t task;         /* among the step's, which run one after another */
    bool joins_previous; /* no barrier parts it from the task before it */
    size_t items;
    const double *seconds;
} restride_item_times;

typedef void (*restride_item_observer)(void *context, const restride_item_times *times);

/* From now on the calling thread runs all items itself, as they are cut for the model's threads, and shows the observer
 * each task. NULL ends that. */
RESTRIDE_API void restride_request_time_items(restride_request *request, restride_item_observer observer,
                                              void *context);

#ifdef __cplusplus
}
#endif

#endif
