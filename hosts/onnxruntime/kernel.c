#include "hosts/onnxruntime/kernel.h"

#include "hosts/onnxruntime/threads.h"
#include "hosts/onnxruntime/translate.h"
#include "restride/inspect.h"

#include <pthread.h>

/* Of the output that a group is given when nobody wants its results. */
#define NO_POSITION SIZE_MAX

struct pooled_request {
    restride_request *request;
    size_t loops; /* on borrowed threads, in its last run */
    struct pooled_request *next;
};

struct kernel {
    OrtNodeComputeInfo info;
    struct scratch memory;
    const OrtLogger *logger;
    restride_model *model;
    size_t input_count, output_count;
    size_t *input_positions, *output_positions; /* in the fused node, of each of the model's */
    bool has_static_outputs;

    pthread_mutex_t lock;
    struct pooled_request *idle;
    bool has_run;
};

static OrtStatus *take_request(struct kernel *kernel, struct pooled_request **pooled, bool *is_first)
{
    pthread_mutex_lock(&kernel->lock);
    *pooled = kernel->idle;
    if (*pooled)
        kernel->idle = (*pooled)->next;
    else
        *pooled = scratch_zeroed(&kernel->memory, 1, sizeof **pooled);
    *is_first = !kernel->has_run;
    kernel->has_run = true;
    pthread_mutex_unlock(&kernel->lock);
    TRY_ALLOC(*pooled);
    return (*pooled)->request ? NULL : status_of(restride_request_create(kernel->model, &(*pooled)->request));
}

static void give_back(struct kernel *kernel, struct pooled_request *pooled)
{
    pthread_mutex_lock(&kernel->lock);
    for (const struct pooled_request *idle = kernel->idle; idle && pooled->request; idle = idle->next)
        if (idle->request)
            restride_request_stand_by(idle->request, pooled->request);
    pooled->next = kernel->idle;
    kernel->idle = pooled;
    pthread_mutex_unlock(&kernel->lock);
}

static OrtStatus *set_inputs(const struct kernel *kernel, restride_request *request, const OrtKernelContext *context)
{
    for (size_t i = 0; i < kernel->input_count; i++) {
        const OrtValue *value;
        restride_tensor tensor;
        TRY(ort->KernelContext_GetInput(context, kernel->input_positions[i], &value));
        TRY(tensor_of(value, &tensor));
        TRY_RESTRIDE(restride_request_set_input(request, i, &tensor));
    }
    return NULL;
}

static OrtStatus *output_buffer(OrtKernelContext *context, size_t position, const restride_shape *shape, void **data,
                                size_t *bytes)
{
    OrtValue *value = NULL;
    *data = NULL;
    *bytes = 0;
    TRY(ort->KernelContext_GetOutput(context, position, shape->dims, (size_t)shape->rank, &value));
    if (!value)
        return NULL;
    TRY(ort->GetTensorSizeInBytes(value, bytes));
    return ort->GetTensorMutableData(value, data);
}

static OrtStatus *run_into_outputs(const struct kernel *kernel, restride_request *request, OrtKernelContext *context)
{
    if (!kernel->has_static_outputs)
        TRY_RESTRIDE(restride_request_plan(request));
    for (size_t i = 0; i < kernel->output_count; i++) {
        if (kernel->output_positions[i] == NO_POSITION)
            continue;
        restride_tensor tensor = {.shape = restride_model_output(kernel->model, i)->shape};
        size_t bytes;
        if (!kernel->has_static_outputs)
            TRY_RESTRIDE(restride_request_output(request, i, &tensor));
        TRY(output_buffer(context, kernel->output_positions[i], &tensor.shape, &tensor.data, &bytes));
        TRY_RESTRIDE(restride_request_set_output(request, i, tensor.data, bytes));
    }
    return status_of(restride_request_run(request));
}

static OrtStatus *run_and_copy(const struct kernel *kernel, restride_request *request, OrtKernelContext *context)
{
    TRY_RESTRIDE(restride_request_run(request));
    for (size_t i = 0; i < kernel->output_count; i++) {
        if (kernel->output_positions[i] == NO_POSITION)
            continue;
        restride_tensor tensor;
        void *data;
        size_t bytes;
        TRY_RESTRIDE(restride_request_output(request, i, &tensor));
        TRY(output_buffer(context, kernel->output_positions[i], &tensor.shape, &data, &bytes));
        if (bytes)
            memcpy(data, tensor.data, bytes);
    }
    return NULL;
}

static void log_plan(const struct kernel *kernel, restride_request *request)
{
    char *text;
    if (restride_request_report(request, RESTRIDE_REPORT_TEXT, &text) != RESTRIDE_OK)
        return;
    log_text(kernel->logger, ORT_LOGGING_LEVEL_VERBOSE, text);
    restride_text_free(text);
}

struct call {
    const struct kernel *kernel;
    restride_request *request;
    OrtKernelContext *context;
    bool is_first;
};

static OrtStatus *run(void *argument)
{
    const struct call *call = argument;
    const struct kernel *kernel = call->kernel;
    TRY(set_inputs(kernel, call->request, call->context));
    TRY(restride_model_runs_in_stages(kernel->model) ? run_and_copy(kernel, call->request, call->context)
                                                     : run_into_outputs(kernel, call->request, call->context));
    if (call->is_first && is_logged(kernel->logger, ORT_LOGGING_LEVEL_VERBOSE))
        log_plan(kernel, call->request);
    return NULL;
}

static OrtStatus *compute(OrtNodeComputeInfo *info, void *state, OrtKernelContext *context)
{
    (void)state;
    struct kernel *kernel = (struct kernel *)info;
    struct call call = {kernel, .context = context};
    struct pooled_request *pooled;
    OrtStatus *status = take_request(kernel, &pooled, &call.is_first);
    if (!status) {
        struct borrowing borrowing = {context, (size_t)restride_model_device(kernel->model)->threads, pooled->loops};
        call.request = pooled->request;
        status = run_on_borrowed_threads(&borrowing, run, &call);
        pooled->loops = borrowing.loops;
    }
    if (pooled)
        give_back(kernel, pooled);
    return status;
}

/* The kernel has all the state. */
static OrtStatus *create_state(OrtNodeComputeInfo *info, OrtNodeComputeContext *context, void **state)
{
    (void)context;
    *state = info;
    return NULL;
}

static void release_state(OrtNodeComputeInfo *info, void *state)
{
    (void)info;
    (void)state;
}

/* A group is told only of its own nodes. */
static OrtStatus *list_float32_nodes(struct view *view, const struct settings *settings, restride_options *options)
{
    restride_node_precision *kept;
    TRY_NEW(kept, &view->memory, view->node_count);
    options->node_precisions = kept;
    for (size_t i = 0; i < view->node_count; i++) {
        const char *name;
        TRY(ort->Node_GetName(view->nodes[i].node, &name));
        if (*name && keeps_float32(settings, name))
            kept[options->node_precision_count++] = (restride_node_precision){name, RESTRIDE_PRECISION_F32};
    }
    return NULL;
}

static OrtStatus *compile(struct view *view, const char *name, const struct settings *settings, restride_model **model)
{
    struct view_node **nodes;
    restride_graph *graph;
    TRY_NEW(nodes, &view->memory, view->node_count);
    for (size_t i = 0; i < view->node_count; i++)
        nodes[i] = &view->nodes[i];
    restride_options options = settings->options;
    TRY(list_float32_nodes(view, settings, &options));
    OrtStatus *status = translate(view, nodes, view->node_count, name, &graph);
    if (!status)
        status = status_of(restride_graph_compile(graph, &options, model));
    restride_graph_free(graph);
    return status;
}

static OrtStatus *note_positions(struct view *view, const OrtValueInfo **operands, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *name = "";
        if (operands[i])
            TRY(ort->GetValueInfoName(operands[i], &name));
        struct view_value *value = view_find(view, name);
        if (value)
            value->position = i + 1;
    }
    return NULL;
}

static size_t position_of(const struct view *view, const restride_value_info *info)
{
    const struct view_value *value = view_find(view, info->name);
    return value && value->position ? value->position - 1 : NO_POSITION;
}

static bool is_static(const restride_shape *shape)
{
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] < 0)
            return false;
    return shape->rank >= 0;
}

/* The fused node has its operands in an order of its own. */
static OrtStatus *match_operands(struct kernel *kernel, struct view *view, const OrtNode *fused)
{
    const OrtValueInfo **operands;
    size_t count;
    TRY_LIST(Node, Inputs, fused, &view->memory, operands, count);
    TRY(note_positions(view, operands, count));
    TRY_LIST(Node, Outputs, fused, &view->memory, operands, count);
    TRY(note_positions(view, operands, count));

    kernel->input_count = restride_model_input_count(kernel->model);
    kernel->output_count = restride_model_output_count(kernel->model);
    TRY_NEW(kernel->input_positions, &kernel->memory, kernel->input_count);
    TRY_NEW(kernel->output_positions, &kernel->memory, kernel->output_count);
    kernel->has_static_outputs = true;
    for (size_t i = 0; i < kernel->input_count; i++) {
        const restride_value_info *input = restride_model_input(kernel->model, i);
        /* An output's shape may differ for inputs that break a hint, as a scalar with unit axes does. */
        kernel->has_static_outputs &= input->shape.rank > 0 && is_static(&input->shape);
        kernel->input_positions[i] = position_of(view, input);
        if (kernel->input_positions[i] == NO_POSITION)
            return failure(ORT_FAIL, "ONNX Runtime does not pass \"%s\" to the group that reads it", input->name);
    }
    for (size_t i = 0; i < kernel->output_count; i++) {
        const restride_value_info *output = restride_model_output(kernel->model, i);
        kernel->output_positions[i] = position_of(view, output);
        kernel->has_static_outputs &= is_static(&output->shape);
    }
    return NULL;
}

OrtStatus *kernel_create(struct view *view, const OrtNode *fused, const struct settings *settings,
                         OrtNodeComputeInfo **info)
{
    struct kernel *kernel = malloc(sizeof *kernel);
    TRY_ALLOC(kernel);
    *kernel = (struct kernel){.info = {ort_version, create_state, compute, release_state},
                              .logger = settings->logger,
                              .lock = PTHREAD_MUTEX_INITIALIZER};
    *info = &kernel->info;
    const char *name;
    TRY(ort->Node_GetName(fused, &name));
    TRY(compile(view, name, settings, &kernel->model));
    return match_operands(kernel, view, fused);
}

void kernel_free(OrtNodeComputeInfo *info)
{
    struct kernel *kernel = (struct kernel *)info;
    if (!kernel)
        return;
    for (struct pooled_request *pooled = kernel->idle; pooled; pooled = pooled->next)
        restride_request_free(pooled->request);
    restride_model_free(kernel->model);
    pthread_mutex_destroy(&kernel->lock);
    scratch_free(&kernel->memory);
    free(kernel);
}
