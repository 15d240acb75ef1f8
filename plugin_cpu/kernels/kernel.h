/* What the families of kernels share. A family has a folder: its plain files offer and bind, and its _simd.c files,
 * which are compiled for each instruction set, run. */
#ifndef PLUGIN_CPU_KERNELS_KERNEL_H
#define PLUGIN_CPU_KERNELS_KERNEL_H

#include "base/sizes.h"
#include "ir/semantics/attrs.h"
#include "ir/semantics/window.h"
#include "ir/tensor/desc.h"
#include "ir/tensor/element.h"
#include "ir/tensor/shape.h"
#include "plugin_cpu/cost.h"
#include "plugin_cpu/kernels/parts.h"

#include <string.h>

/* A candidate's recipe points at one of these. */
struct kernel {
    const char *name;
    restride_status (*bind)(restride_device *device, const struct candidate *candidate, const restride_desc *operands,
                            const restride_binder *binder);
};

/* Every family is shown every node, and offers what it can for those it knows. */
typedef restride_status offer_function(restride_device *device, const restride_node *node, const struct offers *offers);

static inline bool node_is(const restride_node *node, restride_op_id op)
{
    return node && node->op_id == op;
}

/* In place of an index among a candidate's operands. */
enum { NO_OPERAND = -1 };

static inline void *address_of(const void *base, int64_t index, int64_t element_bytes)
{
    return (char *)base + index * element_bytes;
}

static inline double value_bytes(const restride_value *value)
{
    return (double)shape_count(&value->shape) * (double)type_bytes(value->type);
}

/* NULL if the input is omitted, or past the last. */
static inline const restride_value *input_of(const restride_node *node, size_t index)
{
    return index < node->input_count ? node->inputs[index] : NULL;
}

/* The node with which a chain through this one could go on, or NULL. */
static inline const restride_node *next_in_chain(const restride_node *node)
{
    return node->output_count == 1 && node->outputs[0] ? node->outputs[0]->sole_consumer : NULL;
}

/* The same, if it takes this one's result as its first input and as no other. */
static inline const restride_node *data_consumer(const restride_node *node)
{
    const restride_node *next = next_in_chain(node);
    for (size_t i = 1; next && i < next->input_count; i++)
        if (next->inputs[i] == node->outputs[0])
            return NULL;
    return next;
}

static inline struct candidate candidate_for(const struct kernel *kernel, const restride_node *node,
                                             restride_layout layout)
{
    return (struct candidate){
        .kernel = kernel->name, .recipe = kernel, .layout = layout, .node_count = 1, .nodes = {node}};
}

static inline const restride_node *candidate_last_node(const struct candidate *candidate)
{
    return candidate->nodes[candidate->node_count - 1];
}

/* Add all inputs before the first output. */
static inline void candidate_reads(struct candidate *candidate, const restride_value *value, restride_layout layout,
                                   restride_spacing spacing)
{
    candidate->operands[candidate->input_count++] = (restride_operand){value, layout, spacing};
}

static inline void candidate_writes(struct candidate *candidate, const restride_value *value, restride_layout layout,
                                    restride_spacing spacing)
{
    candidate->operands[candidate->input_count + candidate->output_count++] =
        (restride_operand){value, layout, spacing};
}

/* Of all the operands of a candidate with one output. */
static inline double candidate_bytes(const struct candidate *candidate)
{
    double bytes = 0;
    for (size_t i = 0; i <= candidate->input_count; i++)
        bytes += value_bytes(candidate->operands[i].value);
    return bytes;
}

static inline restride_status read_constant_bytes(const restride_binder *binder, const restride_value *constant,
                                                  int64_t first, int64_t count, void *to)
{
    const restride_status status = binder->read_constant(binder->host, constant, (size_t)first, (size_t)count, to);
    return status == RESTRIDE_OK ? status
                                 : FAIL(status, "cannot read the weights \"%s\" from their file", constant->name);
}

/* Points `pointer` at `count` zeroed items that last as long as the plan, or returns the out-of-memory status. */
#define TRY_BIND_NEW(pointer, binder, count)                                                                           \
    TRY_ALLOC((pointer) = (binder)->allocate((binder)->host, (size_t)(count) * sizeof *(pointer)))

/* How many inputs so many outputs read, padding included. */
static inline int64_t window_span(const struct window_axis *axis, int64_t outputs)
{
    return (outputs - 1) * axis->stride + (axis->kernel - 1) * axis->dilation + 1;
}

/* The input that a tap of an output falls on, which may be outside. */
static inline int64_t window_input(const struct window_axis *axis, int64_t output, int64_t tap)
{
    return output * axis->stride - axis->pad_begin + tap * axis->dilation;
}

struct input_range {
    int64_t first, count;
};

/* What the outputs [first, end) span of the input. */
static inline struct input_range window_inputs(const struct window_axis *axis, int64_t first, int64_t end)
{
    const int64_t start = clamp_i64(window_input(axis, first, 0), 0, axis->input);
    return (struct input_range){
        start, clamp_i64(window_input(axis, end - 1, axis->kernel - 1) + 1, start, axis->input) - start};
}

/* The addressing of a tensor of rank 3 or more that meets RESTRIDE_CHANNEL_GAPS in channels-last or a blocked layout.
 * Channels-last counts as blocks of 16 that follow each other, so one kernel serves all three. */
struct channel_map {
    int64_t batch_stride, block_stride, pixel_stride;
    int block_shift;
};

static inline struct channel_map channel_map_of(const restride_desc *desc)
{
    return (struct channel_map){desc->strides[0], desc->block ? desc->strides[1] : 16,
                                desc->strides[desc->shape.rank - 1], desc->block == 8 ? 3 : 4};
}

/* Planar data counts as blocks of one channel. */
static inline struct channel_map map_in_layout(const restride_desc *desc, restride_layout layout)
{
    return layout == RESTRIDE_LAYOUT_PLANAR ? (struct channel_map){desc->strides[0], desc->strides[1], 1, 0}
                                            : channel_map_of(desc);
}

static inline int64_t channel_offset(const struct channel_map *map, int64_t channel)
{
    return (channel >> map->block_shift) * map->block_stride + (channel & ((1 << map->block_shift) - 1));
}

/* Channels-last bytes, perhaps only some rows that go round a ring. Rows are counted over the depth and the height. */
struct byte_image {
    const uint8_t *data;
    int64_t pixel_stride, first_row, rows;
};

static inline const uint8_t *byte_image_row(const struct byte_image *image, int64_t row, int64_t width)
{
    const int64_t place = row - image->first_row;
    return image->data + (place < image->rows ? place : place % image->rows) * width * image->pixel_stride;
}

#endif
