/* A whole plugin with one kernel: a mean over the last axes, which is what a global average pool becomes. It competes
 * with the built-in kernels by cost, and runs on their threads.
 *
 *   restride dump examples/demo.onnx --plugin plugin-build/libtiny_plugin.so
 */
#include "restride/plugin.h"

static const double nanoseconds_per_element = 1;

/* A function that fails leaves the cause for the host to fetch, on the same thread. */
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

static int64_t count_elements(const restride_shape *shape)
{
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        count *= shape->dims[axis];
    return count;
}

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
static restride_status offer_mean(restride_device *device, const restride_node *node,
                                  const restride_collector *collector)
{
    (void)device;
    if (node->op_id != RESTRIDE_OP_REDUCE_MEAN || node->inputs[0]->type != RESTRIDE_FLOAT32 ||
        !count_reduced_axes(node))
        return RESTRIDE_OK;
    const double elements = (double)count_elements(&node->inputs[0]->shape);
    /* The host sees to it that the operands are like this, with a copy if need be. */
    const restride_operand operands[] = {
        {.value = node->inputs[0], .layout = RESTRIDE_LAYOUT_PLANAR, .spacing = RESTRIDE_DENSE},
        {.value = node->outputs[0], .layout = RESTRIDE_LAYOUT_PLANAR, .spacing = RESTRIDE_DENSE},
    };
    const restride_offer offer = {
        .struct_size = sizeof offer,
        .kernel = "mean",
        .layout = RESTRIDE_LAYOUT_PLANAR,
        .cost = elements * nanoseconds_per_element,
        .flops = elements,
        .node_count = 1,
        .nodes = &node,
        .input_count = 1,
        .output_count = 1,
        .operands = operands,
    };
    return collector->add(collector->host, &offer);
}

/* Once for each new shape, the chosen offer becomes tasks. Their state lasts as long as the plan. */
static restride_status bind_mean(restride_device *device, const restride_offer *offer, const restride_desc *operands,
                                 const restride_binder *binder)
{
    (void)device;
    size_t *length = binder->allocate(binder->host, sizeof *length);
    if (!length)
        return fail(RESTRIDE_OUT_OF_MEMORY, "out of memory");
    const size_t outputs = (size_t)count_elements(&operands[1].shape);
    *length = (size_t)count_elements(&operands[0].shape) / outputs;
    const restride_task task = {.run = run_mean, .state = length, .items = outputs, .cost = offer->cost};
    const restride_status status = binder->add_task(binder->host, &task);
    return status == RESTRIDE_OK ? status : fail(status, "the host did not take the task");
}

const restride_plugin *restride_plugin_query(uint32_t abi_version)
{
    static const restride_plugin plugin = {
        .abi_version = RESTRIDE_PLUGIN_ABI_VERSION,
        .struct_size = sizeof plugin,
        .name = "tiny",
        .last_error = last_error,
        .offer = offer_mean,
        .bind = bind_mean,
    };
    return abi_version == RESTRIDE_PLUGIN_ABI_VERSION ? &plugin : NULL;
}
