#include "frontend/onnx/sparse.h"

#include "ir/ops/tensor.h"

#include <inttypes.h>
#include <string.h>

/* A few bytes of a file can ask for any size. This is the most that a dense tensor could have there. */
#define MOST_DENSE_BYTES ((size_t)1 << 31)

/* No larger constant decides a shape. */
enum { MOST_DESCRIBED_BYTES = 64 << 10 };

static restride_status load_part(struct importer *importer, const Onnx__Tensor *proto, const char *name,
                                 struct value **part)
{
    if (!proto)
        return INVALID_MODEL("it has no %s", name);
    TRY(onnx_add_constant(importer, proto, name, part));
    return value_load(*part);
}

static restride_status check_parts(const struct tensor *values, const struct tensor *indices, int rank)
{
    if (values->shape.rank != 1)
        return INVALID_MODEL("its values must be a vector, not of the shape %s", shape_text(&values->shape).chars);
    if (!type_is_integer(indices->type))
        return INVALID_MODEL("its indices must be integers, not %s", type_name(indices->type));
    const restride_shape coordinates = {2, {values->shape.dims[0], rank}};
    if (!shape_equal(&indices->shape, &values->shape) && !shape_equal(&indices->shape, &coordinates))
        return INVALID_MODEL("its indices have the shape %s, but must have %s or %s", shape_text(&indices->shape).chars,
                             shape_text(&values->shape).chars, shape_text(&coordinates).chars);
    return RESTRIDE_OK;
}

/* The indices are positions in row-major order, or rows of coordinates. For a stand-in they are only checked. */
static restride_status scatter(const struct tensor *values, const struct tensor *indices, const struct tensor *dense)
{
    const restride_shape frame = indices->shape.rank == 1 ? (restride_shape){1, {tensor_count(dense)}} : dense->shape;
    for (int64_t i = 0; i < values->shape.dims[0]; i++) {
        int64_t position = 0;
        for (int axis = 0; axis < frame.rank; axis++) {
            const int64_t index = integer_at(indices, i * frame.rank + axis);
            if (index < 0 || index >= frame.dims[axis])
                return INVALID_MODEL("the index %" PRId64 " of value %" PRId64 " lies outside the shape %s", index, i,
                                     shape_text(&dense->shape).chars);
            position = position * frame.dims[axis] + index;
        }
        if (dense->data)
            copy_elements(dense, position, values, i, 1);
    }
    return RESTRIDE_OK;
}

static restride_status add_stand_in(struct graph *graph, const char *name, restride_type type,
                                    const restride_shape *shape, size_t bytes, struct value **value)
{
    struct byte_source *zeros;
    TRY(source_of_zeros(name, bytes, &zeros));
    const restride_status status = graph_add_stored_constant(graph, name, type, shape, zeros, 0, value);
    source_release(zeros);
    return status;
}

static restride_status densify(struct importer *importer, const Onnx__SparseTensor *proto, const char *name,
                               struct value **value)
{
    restride_shape shape;
    TRY(onnx_shape_of(proto->dims, proto->n_dims, &shape));
    struct value *values;
    struct value *indices;
    size_t bytes;
    TRY(load_part(importer, proto->values, "values", &values));
    TRY(load_part(importer, proto->indices, "indices", &indices));
    TRY(check_parts(&values->tensor, &indices->tensor, shape.rank));
    TRY(shape_bytes(&shape, values->tensor.type, &bytes));
    if (bytes > MOST_DENSE_BYTES)
        return FAIL(RESTRIDE_LIMIT_EXCEEDED, "it would take %zu bytes once dense, past the limit of %zu", bytes,
                    MOST_DENSE_BYTES);
    if (importer->options->only_describes && bytes > MOST_DESCRIBED_BYTES) {
        TRY(add_stand_in(importer->graph, name, values->tensor.type, &shape, bytes, value));
    } else {
        TRY(graph_add_constant(importer->graph, name, values->tensor.type, &shape, NULL, value));
        memset((*value)->tensor.data, 0, bytes);
    }
    TRY(scatter(&values->tensor, &indices->tensor, &(*value)->tensor));
    value_discard(values);
    value_discard(indices);
    return RESTRIDE_OK;
}

restride_status onnx_add_sparse_constant(struct importer *importer, const Onnx__SparseTensor *proto, const char *name,
                                         struct value **value)
{
    const restride_status status = densify(importer, proto, name, value);
    return status == RESTRIDE_UNSUPPORTED ? status : WITH_CONTEXT(status, "sparse constant \"%s\"", name);
}
