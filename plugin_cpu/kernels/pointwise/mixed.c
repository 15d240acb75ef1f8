/* Cast, Where and the comparisons. An input that is not contiguous along a row is first packed into scratch. */
#include "plugin_cpu/kernels/pointwise/mixed.h"

#include "ir/base/element.h"
#include "plugin_cpu/kernels/copy/tiles.h"
#include "plugin_cpu/kernels/nest.h"
#include "plugin_cpu/kernels/pointwise/pointwise.h"

enum { MOST_OPERANDS = 4, WIDEST_ROW = 1024, ROW_BYTES = WIDEST_ROW * sizeof(int64_t) };

struct mixed {
    struct nest_set nests;
    span_function *run;
    copy_function *copy;
    int64_t element_bytes[MOST_OPERANDS];
};

static void copy_row(const struct mixed *mixed, int operand, struct copy_tile row)
{
    row.rows = 1;
    row.element_bytes = mixed->element_bytes[operand];
    row.from_stride *= row.element_bytes;
    row.to_stride *= row.element_bytes;
    mixed->copy(&row);
}

/* `packed` remembers what each input's scratch holds, which a broadcast one keeps from row to row. */
static void run_row(const struct mixed *mixed, const struct nest *nest, char *const *rows, int64_t width, char *scratch,
                    const char **packed)
{
    const int output = nest->operand_count - 1;
    const void *inputs[MOST_OPERANDS];
    for (int i = 0; i < output; i++, scratch += ROW_BYTES) {
        const int64_t stride = nest->operands[i].strides[0];
        inputs[i] = stride == 1 ? rows[i] : scratch;
        if (stride != 1 && packed[i] != rows[i])
            copy_row(mixed, i,
                     (struct copy_tile){rows[i], scratch, .width = width, .from_stride = stride, .to_stride = 1});
        packed[i] = rows[i];
    }
    const int64_t stride = nest->operands[output].strides[0];
    mixed->run(inputs, stride == 1 ? rows[output] : scratch, width);
    if (stride != 1)
        copy_row(mixed, output,
                 (struct copy_tile){scratch, rows[output], .width = width, .from_stride = 1, .to_stride = stride});
}

static restride_status run_tile(const void *state, void *const *operands, size_t item, void *scratch)
{
    const struct mixed *mixed = state;
    const struct nest *nest = nest_set_find(&mixed->nests, &item);
    int64_t sizes[TILE_RANK], offsets[MOST_OPERANDS];
    nest_find_tile(nest, (int64_t)item, sizes, offsets);
    const char *packed[MOST_OPERANDS] = {NULL};
    char *rows[MOST_OPERANDS] = {NULL};
    for (int64_t plane = 0; plane < sizes[2]; plane++) {
        for (int64_t row = 0; row < sizes[1]; row++) {
            for (int64_t column = 0; column < sizes[0]; column += WIDEST_ROW) {
                for (int i = 0; i < nest->operand_count; i++) {
                    const int64_t *strides = nest->operands[i].strides;
                    const int64_t offset = offsets[i] + plane * strides[2] + row * strides[1] + column * strides[0];
                    rows[i] = (char *)operands[i] + offset * mixed->element_bytes[i];
                }
                run_row(mixed, nest, rows, min_i64(WIDEST_ROW, sizes[0] - column), scratch, packed);
            }
        }
    }
    return RESTRIDE_OK;
}

static enum cast_type cast_type_of(restride_type type)
{
    static const restride_type types[CAST_TYPE_COUNT] = {RESTRIDE_FLOAT32, RESTRIDE_INT32, RESTRIDE_INT64,
                                                         RESTRIDE_BOOL};
    enum cast_type found = CAST_FLOAT32;
    while (found < CAST_TYPE_COUNT && types[found] != type)
        found++;
    return found;
}

/* NULL if there is none. */
static span_function *function_for(enum isa isa, const restride_node *node)
{
    static const char *const relations[RELATION_COUNT] = {"Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"};
    const struct mixed_kernels *kernels = mixed_kernels_for(isa);
    if (node_is(node, "Cast")) {
        const enum cast_type from = cast_type_of(node->inputs[0]->type), to = cast_type_of(node->outputs[0]->type);
        return from < CAST_TYPE_COUNT && to < CAST_TYPE_COUNT ? kernels->cast[from][to] : NULL;
    }
    if (node_is(node, "Where")) {
        const size_t bytes = type_bytes(node->outputs[0]->type);
        if (bytes == 4)
            return kernels->where4;
        return bytes == 8 ? kernels->where8 : NULL;
    }
    for (int relation = 0; relation < RELATION_COUNT; relation++)
        if (node_is(node, relations[relation]) && node->inputs[0]->type == RESTRIDE_FLOAT32)
            return kernels->compare[relation];
    return NULL;
}

static double mixed_cost(const restride_device *device, const restride_candidate *candidate)
{
    double bytes = 0;
    for (size_t i = 0; i <= candidate->input_count; i++) {
        const restride_value *value = candidate->operands[i].value;
        bytes += (double)shape_count(&value->shape) * (double)type_bytes(value->type);
    }
    return traffic_cost(device, bytes) + vector_cost((double)shape_count(&candidate->nodes[0]->outputs[0]->shape));
}

static restride_status bind_mixed(restride_device *device, const restride_candidate *candidate,
                                  const restride_desc *operands, const restride_binder *binder)
{
    const int output = (int)candidate->input_count;
    struct mixed *mixed;
    TRY_BIND_NEW(mixed, binder, 1);
    mixed->run = function_for(device->isa, candidate->nodes[0]);
    mixed->copy = copy_kernels_for(device->isa)->copy[COPY_ELEMENTS];
    for (int i = 0; i <= output; i++)
        mixed->element_bytes[i] = (int64_t)type_bytes(operands[i].type);
    TRY(nest_set_build(&mixed->nests, operands, output + 1, output, binder));
    const double cost = mixed_cost(device, candidate);
    nest_set_cut_tiles(&mixed->nests, elements_per_item(shape_count(&operands[output].shape), cost));
    return binder->add_task(binder->host, &(restride_task){run_tile, mixed, mixed->nests.tile_count,
                                                           (size_t)(output + 1) * ROW_BYTES, cost});
}

static const struct kernel mixed_kernel = {"mixed_types", bind_mixed};

restride_status offer_mixed_types(restride_device *device, const restride_node *node, const restride_offers *offers)
{
    if (!function_for(device->isa, node))
        return RESTRIDE_OK;
    const restride_value *result = node->outputs[0];
    const bool has_layout = result->shape.rank >= 3;
    for (restride_layout layout = FIRST_LAYOUT; layout <= (has_layout ? LAST_LAYOUT : FIRST_LAYOUT); layout++) {
        restride_candidate candidate = candidate_for(&mixed_kernel, node, has_layout ? layout : RESTRIDE_LAYOUT_AUTO);
        for (size_t i = 0; i < node->input_count; i++)
            candidate_reads_broadcast(&candidate, node->inputs[i], result, layout);
        candidate_writes(&candidate, result, layout, RESTRIDE_INNER_CONTIGUOUS);
        /* Broadcast inputs cut the rows short in the other layouts. */
        candidate.cost = mixed_cost(device, &candidate) * (layout == RESTRIDE_LAYOUT_PLANAR ? 1 : 1.25);
        TRY(offers->add(offers->host, &candidate));
    }
    return RESTRIDE_OK;
}
