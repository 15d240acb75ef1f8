#include "frontend/onnx/microsoft_blocks.h"

#include "base/sizes.h"
#include "frontend/onnx/quantize.h"
#include "ir/ops/rules.h"
#include "ir/tensor/shape.h"

#include <inttypes.h>

enum { BYTE_BITS = 8 };

/* The bytes of a constant under another type and shape. One that is still in its file stays there. */
static struct value *reinterpreted(struct builder *builder, const struct value *value, restride_type type,
                                   const restride_shape *shape)
{
    size_t bytes;
    if (!build_check(builder, shape_bytes(shape, type, &bytes)))
        return NULL;
    const struct constant *constant = value->constant;
    struct value *result = NULL;
    if (bytes != constant->bytes)
        builder->status =
            INVALID_MODEL("\"%s\" has %zu bytes, but the attributes call for %zu", value->name, constant->bytes, bytes);
    else if (value->tensor.data)
        builder->status = graph_add_constant(builder->graph, value->name, type, shape, value->tensor.data, &result);
    else
        builder->status = graph_add_stored_constant(builder->graph, value->name, type, shape, constant->source,
                                                    constant->offset, &result);
    return builder->status == RESTRIDE_OK ? result : NULL;
}

/* The quantised values in some bytes, as floats along a last axis that is longer by as much. */
static struct value *unpacked(struct builder *builder, struct value *bytes, int64_t bits, bool is_signed)
{
    struct value *x = build_float(builder, bytes);
    if (bits == BYTE_BITS)
        return x;
    const int64_t count = BYTE_BITS / bits;
    const double levels = (double)(1 << bits);
    float shifts[BYTE_BITS];
    for (int64_t i = 0; i < count; i++)
        shifts[i] = 1 / (float)(1 << (i * bits));
    struct value *factors = build_constant(builder, RESTRIDE_FLOAT32, &(restride_shape){1, {count}}, shifts);
    struct value *shifted =
        BUILD(builder, OP_FLOOR, BUILD(builder, OP_MUL, build_trailing_axes(builder, x, 1), factors));
    struct value *wraps = build_scaled(builder, shifted, 1 / levels);
    if (is_signed)
        wraps = BUILD(builder, OP_ADD, wraps, build_scalar_like(builder, wraps, 0.5));
    struct value *quantized =
        BUILD(builder, OP_SUB, shifted, build_scaled(builder, BUILD(builder, OP_FLOOR, wraps), levels));
    struct value *length = BUILD(builder, OP_MUL, build_size(builder, x, -1), build_int(builder, count));
    return build_reshape(builder, quantized, BUILD_JOINED(builder, 0, build_dims(builder, x, 0, -1), length));
}

static struct value *shaped(struct builder *builder, struct value *x, const restride_shape *shape)
{
    if (x && x->constant)
        return reinterpreted(builder, x, x->tensor.type, shape);
    return build_reshape(builder, x, build_ints(builder, shape->dims, (size_t)shape->rank));
}

static struct value *quantized_in(struct builder *builder, struct value *bytes, int64_t bits,
                                  const restride_shape *shape)
{
    if (!bytes->constant)
        return shaped(builder, unpacked(builder, bytes, bits, false), shape);
    const restride_type narrow = bits == 4 ? RESTRIDE_UINT4 : RESTRIDE_UINT2;
    return build_float(builder, reinterpreted(builder, bytes, bits == BYTE_BITS ? RESTRIDE_UINT8 : narrow, shape));
}

static restride_status check_packing(int64_t bits, int64_t block)
{
    if (bits != 2 && bits != 4 && bits != BYTE_BITS)
        return UNSUPPORTED("bits is %" PRId64 ", but only 2, 4 and 8 are supported", bits);
    if (block < 1 || block > INT32_MAX || block * bits % BYTE_BITS)
        return INVALID_MODEL("block_size cannot be %" PRId64, block);
    return RESTRIDE_OK;
}

/* Packed zero points fill whole bytes for each column. */
static struct value *block_zeros(struct builder *builder, struct value *given, int64_t bits,
                                 const restride_shape *shape)
{
    if (!given)
        return build_scalar(builder, RESTRIDE_FLOAT32, (double)(1 << (bits - 1)));
    if (given->tensor.type != RESTRIDE_UINT8)
        return build_float(builder, shaped(builder, given, shape));
    restride_shape padded = *shape;
    padded.dims[1] = round_up(shape->dims[1], BYTE_BITS / bits);
    struct value *zeros = quantized_in(builder, given, bits, &padded);
    return padded.dims[1] == shape->dims[1] ? zeros : build_slice(builder, zeros, 1, 0, shape->dims[1], 1);
}

/* It becomes the decompression that OpenVINO's files have, which the passes turn into a WeightOnlyMatMul. */
restride_status import_matmul_nbits(struct onnx_node *node)
{
    enum { A, B, SCALES, ZEROS, GROUPS, BIAS };
    struct builder *builder = node->builder;
    struct value *const *in = node->inputs;
    const int64_t depth = take_int(node, "K", 0), columns = take_int(node, "N", 0);
    const int64_t bits = take_int(node, "bits", 4), block = take_int(node, "block_size", 0);
    const int64_t accuracy_level = take_int(node, "accuracy_level", 0);
    if (take_int(node, "weight_prepacked", 0))
        return UNSUPPORTED("weights that are packed for a GPU are not supported");
    TRY(builder->status);
    TRY(check_packing(bits, block));
    if (depth < 1 || depth > INT32_MAX || columns < 1 || columns > INT32_MAX)
        return INVALID_MODEL("K and N must be from 1 to %d", INT32_MAX);
    if (in[B]->tensor.type != RESTRIDE_UINT8)
        return INVALID_MODEL("the weights are %s, but must be uint8", type_name(in[B]->tensor.type));
    if (input_or_null(node, GROUPS))
        return UNSUPPORTED("the input g_idx is not supported");

    const int64_t blocks = ceil_div(depth, block), padding = blocks * block - depth;
    const restride_shape per_block = {3, {columns, blocks, 1}};
    struct value *weights = quantized_in(builder, in[B], bits, &(restride_shape){3, {columns, blocks, block}});
    weights = BUILD(builder, OP_SUB, weights, block_zeros(builder, input_or_null(node, ZEROS), bits, &per_block));
    weights = BUILD(builder, OP_MUL, weights, build_float(builder, shaped(builder, in[SCALES], &per_block)));
    weights = shaped(builder, weights, &(restride_shape){2, {columns, depth + padding}});
    struct value *a = build_float(builder, in[A]);
    if (padding)
        a = BUILD(builder, OP_PAD, a, build_ints(builder, (int64_t[]){0, padding}, 2), NULL, build_int(builder, -1));
    struct value *bias = input_or_null(node, BIAS) ? build_float(builder, in[BIAS]) : NULL;
    const struct node_spec product = {
        .op = OP_MATMUL,
        SPEC_INPUTS(a, weights, bias),
        SPEC_ATTRS(INT_ATTR("transpose_b", 1), INT_ATTR("accuracy_level", accuracy_level))};
    return set_narrowed_result(node, build_op(builder, &product));
}

restride_status unpack_experts(struct builder *builder, int64_t bits, int64_t block, struct expert_layer *layer)
{
    struct value *bytes = layer->weights;
    const restride_shape *packed = &bytes->tensor.shape;
    if (!bytes->constant || bytes->tensor.type != RESTRIDE_UINT8 || packed->rank != 3 || !shape_count(packed) ||
        !layer->scales)
        return UNSUPPORTED("the experts' weights must be a constant of bytes and of rank 3, with scales");
    TRY(check_packing(bits, block ? block : BYTE_BITS));
    const int64_t depth = packed->dims[2] * (BYTE_BITS / bits), rows = packed->dims[0] * packed->dims[1];
    layer->block = block ? block : depth;
    if (depth % layer->block)
        return INVALID_MODEL("block_size %" PRId64 " does not divide %" PRId64, block, depth);
    const restride_shape each = {3, {packed->dims[0], packed->dims[1], depth / layer->block}};
    const restride_type type = bits == BYTE_BITS ? RESTRIDE_UINT8 : bits == 4 ? RESTRIDE_UINT4 : RESTRIDE_UINT2;
    layer->weights =
        reinterpreted(builder, bytes, type, &(restride_shape){3, {packed->dims[0], packed->dims[1], depth}});
    layer->scales = build_float(builder, shaped(builder, layer->scales, &each));
    /* Without blocks, an expert's zero points are packed along its columns. */
    const restride_shape packing = {3, {block ? rows : each.dims[0], block ? each.dims[2] : each.dims[1], 1}};
    const bool has_zeros = layer->zeros != NULL;
    layer->zeros = block_zeros(builder, layer->zeros, bits, &packing);
    if (has_zeros)
        layer->zeros = shaped(builder, layer->zeros, &each);
    return builder->status;
}

struct lookup {
    struct builder *builder;
    struct value *indices; /* NULL: the whole table is dequantised first */
    int64_t bits;
    int axis, rank;
};

static struct value *picked(const struct lookup *lookup, struct value *table)
{
    return lookup->indices ? BUILD_ALONG(lookup->builder, OP_GATHER, lookup->axis, table, lookup->indices) : table;
}

/* Few engines gather elements of less than a byte, so these are gathered as bytes where their rows allow it. */
static struct value *picked_quantized(const struct lookup *lookup, struct value *table)
{
    struct builder *builder = lookup->builder;
    const restride_type type = table->tensor.type;
    restride_shape bytes = table->tensor.shape;
    if (type == RESTRIDE_UINT8)
        return unpacked(builder, picked(lookup, table), lookup->bits, false);
    if (type_bits(type) != 4 || !table->constant || bytes.rank != lookup->rank || bytes.dims[bytes.rank - 1] % 2)
        return picked(lookup, build_float(builder, table));
    bytes.dims[bytes.rank - 1] /= 2;
    return unpacked(builder, picked(lookup, reinterpreted(builder, table, RESTRIDE_UINT8, &bytes)), 4,
                    type_is_signed_integer(type));
}

restride_status import_gather_block_quantized(struct onnx_node *node)
{
    enum { TABLE, INDICES, SCALES, ZEROS };
    struct builder *builder = node->builder;
    struct value *const *in = node->inputs;
    struct lookup lookup = {builder, in[INDICES], take_int(node, "bits", 4)};
    const int64_t block = take_int(node, "block_size", 128);
    int blocked_axis;
    TRY(check_packing(lookup.bits, block));
    TRY(known_rank(in[TABLE], &lookup.rank));
    TRY(resolve_axis(take_int(node, "gather_axis", 0), lookup.rank, &lookup.axis));
    TRY(resolve_axis(take_int(node, "quantize_axis", 1), lookup.rank, &blocked_axis));
    const bool gathers_first = lookup.axis != blocked_axis && lookup.axis != lookup.rank - 1;
    if (!gathers_first)
        lookup.indices = NULL;
    /* Gathering changes the number of the axes after its own. */
    if (blocked_axis > lookup.axis)
        blocked_axis -= lookup.rank;

    struct value *x = picked_quantized(&lookup, in[TABLE]);
    struct value *blocks =
        BUILD(builder, OP_DIV, build_iota(builder, build_size(builder, x, blocked_axis)), build_int(builder, block));
    if (input_or_null(node, ZEROS))
        x = BUILD(builder, OP_SUB, x,
                  BUILD_ALONG(builder, OP_GATHER, blocked_axis, picked_quantized(&lookup, in[ZEROS]), blocks));
    else if (in[TABLE]->tensor.type == RESTRIDE_UINT8)
        x = BUILD(builder, OP_SUB, x, build_scalar_like(builder, x, (double)(1 << (lookup.bits - 1))));
    struct value *scales = build_float(builder, picked(&lookup, in[SCALES]));
    x = BUILD(builder, OP_MUL, x, BUILD_ALONG(builder, OP_GATHER, blocked_axis, scales, blocks));
    if (!gathers_first)
        x = BUILD_ALONG(builder, OP_GATHER, lookup.axis, x, in[INDICES]);
    return set_result(node, build_cast(builder, x, in[SCALES]->tensor.type));
}
