/* An extension library with one operator, example.SpatialSoftmax: a softmax over each channel's pixels. It accepts only
 * NCHW, and the planner works around that:
 *
 *   restride explain examples/custom_op/model.onnx --extension build/examples/libspatial_softmax.so
 */
#include "restride/custom_op.h"

#include <math.h>
#include <string.h>

static float temperature_of(const restride_custom_call *call)
{
    for (size_t i = 0; i < call->attrs.count; i++) {
        const restride_attr *attr = &call->attrs.items[i];
        /* OpenVINO IR has no types for attributes, so a whole number arrives from it as an integer. */
        if (strcmp(attr->name, "temperature") == 0)
            return attr->kind == RESTRIDE_ATTR_INT ? (float)attr->integer : attr->real;
    }
    return 1;
}

static const char *infer(const restride_custom_call *call)
{
    if (call->input_count != 1 || call->output_count != 1)
        return "it takes one input and gives one output";
    const restride_desc *input = &call->inputs[0];
    if (input->type != RESTRIDE_FLOAT32 || (input->shape.rank != 4 && input->shape.rank != -1))
        return "the input must be float32, with the axes N, C, H and W";
    if (!(temperature_of(call) > 0))
        return "the temperature must be above 0";
    call->outputs[0].type = input->type;
    call->outputs[0].shape = input->shape;
    return NULL;
}

static void softmax(const float *from, float *to, int64_t count, float temperature)
{
    float largest = -INFINITY;
    for (int64_t i = 0; i < count; i++)
        largest = from[i] > largest ? from[i] : largest;
    double sum = 0;
    for (int64_t i = 0; i < count; i++) {
        to[i] = expf((from[i] - largest) / temperature);
        sum += to[i];
    }
    const float scale = (float)(1 / sum);
    for (int64_t i = 0; i < count; i++)
        to[i] *= scale;
}

/* Planar is the only layout that the operator accepts, so each channel's pixels are contiguous. */
static const char *run(const restride_custom_call *call)
{
    const int64_t *dims = call->inputs[0].shape.dims;
    const int64_t planes = dims[0] * dims[1], pixels = dims[2] * dims[3];
    const float *input = call->input_data[0];
    float *output = call->output_data[0];
    const float temperature = temperature_of(call);
    for (int64_t plane = 0; plane < planes; plane++)
        softmax(input + plane * pixels, output + plane * pixels, pixels, temperature);
    return NULL;
}

const restride_custom_op *const *restride_extension_ops(void)
{
    static const restride_custom_op spatial_softmax = {
        .struct_size = sizeof(restride_custom_op),
        .domain = "example",
        .name = "SpatialSoftmax",
        .layouts = RESTRIDE_LAYOUT_BIT(RESTRIDE_LAYOUT_PLANAR),
        .infer = infer,
        .run = run,
    };
    static const restride_custom_op *const ops[] = {&spatial_softmax, NULL};
    return ops;
}
