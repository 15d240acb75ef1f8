/* The element <pre-process> of old files: a mean for each channel of one input, as a number or as an image. */
#include "frontend/openvino/importer.h"
#include "frontend/weights_file.h"
#include "ir/tensor/shape.h"
#include "serialize/openvino/names.h"

#include <inttypes.h>
#include <string.h>

enum { LEAST_RANK = 2, UNBATCHED_RANK = 3, IMAGE_RANK = 4, MOST_RANK = 5 };

static bool is_image(const struct layer *parameter)
{
    restride_shape shape;
    return read_shape_attribute(parameter->data, &shape) == RESTRIDE_OK && shape.rank == IMAGE_RANK;
}

/* Without a name it is the first image, or else the first input. */
static restride_status find_input(struct ov_importer *importer)
{
    static const char blanks[] = " \t\r\n";
    const struct network *network = &importer->network;
    const char *name = xml_attribute(network->pre_process, "reference-layer-name");
    name = name ? name + strspn(name, blanks) : "";
    size_t length = strlen(name);
    while (length && strchr(blanks, name[length - 1]))
        length--;
    for (size_t i = network->layer_count; i-- > 0;) {
        const struct layer *layer = &network->layers[i], *later = importer->pre_processed;
        if (layer_is(layer, "Parameter") &&
            (length ? strlen(layer->name) == length && !memcmp(layer->name, name, length)
                    : !later || is_image(layer) || !is_image(later)))
            importer->pre_processed = layer;
    }
    return importer->pre_processed ? RESTRIDE_OK : INVALID_MODEL("there is no Parameter called \"%.80s\"", name);
}

/* `plane` is the shape of one channel. */
static restride_status read_mean(struct ov_node *node, const struct xml_element *mean, const restride_shape *plane,
                                 struct value **value)
{
    const restride_type computed = node->outputs[0]->tensor.type;
    if (xml_attribute(mean, "value")) {
        double number;
        TRY(read_real_attribute(mean, "value", &number));
        *value = build_trailing_axes(node->builder, build_scalar(node->builder, computed, number), plane->rank);
        return node->builder->status;
    }
    /* An image has the input's declared type, whatever "mean-precision" says. */
    restride_type stored;
    size_t bytes;
    int64_t size;
    if (!shape_is_static(plane))
        return INVALID_MODEL("a mean image needs an input of known size");
    TRY(openvino_element_type(xml_attribute(node->layer->data, "element_type"), &stored));
    TRY(shape_bytes(plane, stored, &bytes));
    TRY(read_int_attribute(mean, "size", &size));
    if ((uint64_t)size != bytes)
        return INVALID_MODEL("its size is %" PRId64 ", but a channel of the input has %zu bytes", size, bytes);
    TRY(ov_stored_constant(node, mean, stored, plane, value));
    TRY(normalize_bool_constant(*value));
    *value = build_cast(node->builder, *value, computed);
    return node->builder->status;
}

static size_t count_means(const struct xml_element *pre_process)
{
    size_t count = 0;
    FOR_EACH_CHILD (channel, pre_process, "channel")
        count += xml_child(channel, "mean") != NULL;
    return count;
}

static restride_status read_means(struct ov_node *node, const restride_shape *plane, struct value **means, size_t count)
{
    int64_t position = 0;
    FOR_EACH_CHILD (channel, node->importer->network.pre_process, "channel") {
        const struct xml_element *mean = xml_child(channel, "mean");
        int64_t id = position++;
        if (!mean)
            continue;
        if (xml_attribute(channel, "id"))
            TRY(read_int_attribute(channel, "id", &id));
        if ((uint64_t)id >= count || means[id])
            return INVALID_MODEL("the channel %" PRId64 " is given twice, or is none of the input's", id);
        TRY_IN(read_mean(node, mean, plane, &means[id]), "the mean of channel %" PRId64, id);
    }
    return RESTRIDE_OK;
}

static restride_status subtract_means(struct ov_node *node)
{
    struct ov_importer *importer = node->importer;
    if (!importer->pre_processed)
        TRY(find_input(importer));
    const size_t count = importer->pre_processed == node->layer ? count_means(importer->network.pre_process) : 0;
    if (!count)
        return RESTRIDE_OK;
    restride_shape shape;
    TRY(read_shape_attribute(node->layer->data, &shape));
    if (shape.rank < LEAST_RANK || shape.rank > MOST_RANK)
        return INVALID_MODEL("the input must have from %d to %d axes", LEAST_RANK, MOST_RANK);
    const int axis = shape.rank != UNBATCHED_RANK;
    if (dims_conflict(shape.dims[axis], (int64_t)count))
        return INVALID_MODEL("it has %zu means, but the input has %" PRId64 " channels", count, shape.dims[axis]);
    restride_shape plane = {shape.rank - axis, {1}};
    for (int i = 1; i < plane.rank; i++)
        plane.dims[i] = shape.dims[axis + i];
    struct value **means;
    TRY_NEW(means, &importer->arena, count);
    TRY(read_means(node, &plane, means, count));
    return ov_result(node,
                     BUILD(node->builder, OP_SUB, node->outputs[0], build_concat(node->builder, 0, means, count)));
}

restride_status ov_pre_process(struct ov_node *node)
{
    const struct xml_element *element = node->importer->network.pre_process;
    if (element)
        TRY_IN(subtract_means(node), "<pre-process> on line %ld", element->line);
    return RESTRIDE_OK;
}
