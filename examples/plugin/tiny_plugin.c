/* A small but whole plugin: one kernel, copies, and a device of one thread. It runs any model, because the host runs
 * every node without a candidate on its reference implementation:
 *
 *   restride dump examples/demo.onnx --plugin plugin-build/libtiny_plugin.so
 */
#include "restride/plugin.h"

#include <stdlib.h>
#include <string.h>

/* Errors. A function that fails leaves the cause for the host to fetch, on the same thread. */

static _Thread_local const char *message = "";

static const char *last_error(void)
{
    return message;
}

static restride_status fail(restride_status status, const char *cause)
{
    message = cause;
    return status;
}

/* The device. There is one for each model, and what it holds is the plugin's own matter. */

struct restride_device {
    double nanoseconds_per_element;
};

static restride_status create_device(const restride_device_options *options, restride_device **device,
                                     restride_device_traits *traits)
{
    if (options->isa && strcmp(options->isa, "auto") != 0 && strcmp(options->isa, "portable") != 0)
        return fail(RESTRIDE_UNSUPPORTED, "the tiny plugin has only portable code");
    *device = malloc(sizeof **device);
    if (!*device)
        return fail(RESTRIDE_OUT_OF_MEMORY, "out of memory");
    (*device)->nanoseconds_per_element = 1;
    *traits = (restride_device_traits){.name = "tiny device", .isa = "portable", .threads = 1, .step_cost = 10};
    return RESTRIDE_OK;
}

static void destroy_device(restride_device *device)
{
    free(device);
}

/* Descriptors say where each element lies. */

static int64_t count_elements(const restride_shape *shape)
{
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        count *= shape->dims[axis];
    return count;
}

/* In elements, for the one at a row-major position. */
static int64_t offset_of(const restride_desc *desc, int64_t position)
{
    int64_t offset = 0;
    for (int axis = desc->shape.rank - 1; axis >= 0; axis--) {
        int64_t index = position % desc->shape.dims[axis];
        position /= desc->shape.dims[axis];
        if (axis == 1 && desc->block) {
            index += desc->first_lane;
            offset += index % desc->block;
            index /= desc->block;
        }
        offset += index * desc->strides[axis];
    }
    return offset;
}

static double stride_cost(restride_device *device, const restride_desc *desc)
{
    (void)device, (void)desc;
    return 0;
}

/* The kernel: a mean over the last axes, which is what a global average pool becomes. */

/* An item is one output. Only now are the addresses known, since they differ between requests. */
static restride_status run_mean(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)scratch;
    const size_t length = *(const size_t *)state;
    const float *row = (const float *)operands[0] + item * length;
    double sum = 0;
    for (size_t i = 0; i < length; i++)
        sum += row[i];
    ((float *)operands[1])[item] = (float)(sum / (double)length);
    return RESTRIDE_OK;
}

/* How many of the last axes are reduced; 0 if others are. The axes are a small input, so their data is there. */
static int count_reduced_axes(const restride_node *node)
{
    const restride_value *axes = node->input_count > 1 ? node->inputs[1] : NULL;
    if (!axes || !axes->is_constant || !axes->data || axes->type != RESTRIDE_INT64)
        return 0;
    const int64_t rank = node->inputs[0]->shape.rank, count = count_elements(&axes->shape);
    for (int64_t i = 0; i < count; i++) {
        const int64_t axis = ((const int64_t *)axes->data)[i];
        if ((axis < 0 ? axis + rank : axis) != rank - count + i)
            return 0;
    }
    return (int)count;
}

/* The plugin says how it could compute a node, and the host chooses for the whole graph at once. */
static restride_status offer(restride_device *device, const restride_node *node, const restride_offers *offers)
{
    if (strcmp(node->op, "ReduceMean") != 0 || node->inputs[0]->type != RESTRIDE_FLOAT32 || !count_reduced_axes(node))
        return RESTRIDE_OK;
    const double elements = (double)count_elements(&node->inputs[0]->shape);
    const restride_candidate candidate = {
        .kernel = "tiny_mean",
        .layout = RESTRIDE_LAYOUT_PLANAR,
        .cost = elements * device->nanoseconds_per_element,
        .flops = elements,
        .node_count = 1,
        .nodes = {node},
        .input_count = 1,
        .output_count = 1,
        /* The host sees to it that the operands are like this, with a copy if need be. */
        .operands = {{node->inputs[0], RESTRIDE_LAYOUT_PLANAR, RESTRIDE_DENSE},
                     {node->outputs[0], RESTRIDE_LAYOUT_PLANAR, RESTRIDE_DENSE}},
    };
    return offers->add(offers->host, &candidate);
}

/* Copies the task's state into memory that lasts as long as the plan. */
static restride_status add_task(const restride_binder *binder, restride_task task, size_t state_bytes)
{
    void *state = binder->allocate(binder->host, state_bytes);
    if (!state)
        return fail(RESTRIDE_OUT_OF_MEMORY, "out of memory");
    task.state = memcpy(state, task.state, state_bytes);
    const restride_status status = binder->add_task(binder->host, &task);
    return status == RESTRIDE_OK ? status : fail(status, "the host did not take the task");
}

/* Once for each new shape, the chosen candidate becomes tasks. */
static restride_status bind_mean(restride_device *device, const restride_candidate *candidate,
                                 const restride_desc *operands, const restride_binder *binder)
{
    (void)device;
    const size_t outputs = (size_t)count_elements(&operands[1].shape);
    const size_t length = (size_t)count_elements(&operands[0].shape) / outputs;
    const restride_task task = {.run = run_mean, .state = &length, .items = outputs, .cost = candidate->cost};
    return add_task(binder, task, sizeof length);
}

/* Copies. The host needs them for Reorders, and for a Split or a Concat that is not a view. */

struct copy {
    restride_desc from, to;
    size_t first_operand;
};

static restride_status run_copy(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)item, (void)scratch;
    const struct copy *copy = state;
    const char *from = operands[copy->first_operand];
    char *to = operands[copy->first_operand + 1];
    const int64_t bits = (int64_t)restride_type_bits(copy->from.type), bytes = bits / 8;
    const int64_t count = count_elements(&copy->from.shape);
    if (bits < 8) {
        memcpy(to, from, (size_t)(count * bits + 7) / 8);
        return RESTRIDE_OK;
    }
    for (int64_t i = 0; i < count; i++)
        memcpy(to + offset_of(&copy->to, i) * bytes, from + offset_of(&copy->from, i) * bytes, (size_t)bytes);
    return RESTRIDE_OK;
}

static double copy_cost(restride_device *device, const restride_desc *from, const restride_desc *to)
{
    (void)to;
    return (double)count_elements(&from->shape) * device->nanoseconds_per_element;
}

static restride_status bind_copy(restride_device *device, size_t pair_count, const restride_desc *pairs,
                                 const restride_binder *binder)
{
    restride_status status = RESTRIDE_OK;
    for (size_t first = 0; first < 2 * pair_count && status == RESTRIDE_OK; first += 2) {
        const struct copy copy = {pairs[first], pairs[first + 1], first};
        const double cost = copy_cost(device, &copy.from, &copy.to);
        status =
            add_task(binder, (restride_task){.run = run_copy, .state = &copy, .items = 1, .cost = cost}, sizeof copy);
    }
    return status;
}

/* Several requests may be in here at once. A device with more threads would share each task's items among them. */
static restride_status execute(restride_device *device, const restride_run *run, size_t *failed_task)
{
    (void)device;
    for (size_t index = 0; index < run->task_count; index++) {
        const restride_task *task = &run->tasks[index].task;
        void *const *operands = run->addresses + run->tasks[index].first_operand;
        *failed_task = index;
        for (size_t item = 0; item < task->items; item++) {
            if (run->is_cancelled && __atomic_load_n(run->is_cancelled, __ATOMIC_RELAXED))
                return fail(RESTRIDE_CANCELLED, "the run was cancelled");
            const restride_status status = task->run(task->state, operands, item, run->scratch);
            if (status != RESTRIDE_OK)
                return status;
        }
    }
    return RESTRIDE_OK;
}

const restride_plugin *restride_plugin_query(uint32_t abi_version)
{
    static const restride_plugin plugin = {
        .abi_version = RESTRIDE_PLUGIN_ABI_VERSION,
        .name = "tiny",
        .last_error = last_error,
        .create_device = create_device,
        .destroy_device = destroy_device,
        .offer = offer,
        .bind = bind_mean,
        .stride_cost = stride_cost,
        .copy_cost = copy_cost,
        .bind_copy = bind_copy,
        .execute = execute,
    };
    return abi_version == RESTRIDE_PLUGIN_ABI_VERSION ? &plugin : NULL;
}
