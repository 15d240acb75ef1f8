/* Reshape to a matrix, MatMul, Reshape becomes a MatMul at the full rank, which what follows can fuse with. ONNX
 * Runtime's optimiser writes every MatMul with a bias in this way, to make a Gemm of it. */
#include "ir/tensor/shape.h"
#include "passes/model/match.h"
#include "passes/model/passes.h"

static bool stacks_rows_of(const struct value *value, const struct value *matrix)
{
    const restride_shape *shape = shape_of(value);
    return shape->rank > 2 && shape_is_static(shape) && shape->dims[shape->rank - 1] == shape_of(matrix)->dims[1];
}

static restride_status insert_reshape(struct rewriter *rewriter, struct node *place, struct value *input,
                                      const restride_shape *shape, struct value **output)
{
    struct value *target;
    *output = input;
    if (shape_equal(shape_of(input), shape))
        return RESTRIDE_OK;
    TRY(graph_add_ints(rewriter->graph, shape->dims, (size_t)shape->rank, &target));
    return insert_op(rewriter, place, (struct node_spec){.op = OP_RESHAPE, SPEC_INPUTS(input, target)}, output);
}

static bool is_full_matrix(const struct value *value)
{
    return shape_of(value)->rank == 2 && shape_is_static(shape_of(value)) && shape_count(shape_of(value)) > 0;
}

static restride_status unflatten(struct rewriter *rewriter, struct node *after)
{
    struct node *matmul = after->op == OP_RESHAPE ? private_producer_if(after->inputs[0], OP_MATMUL) : NULL;
    const struct node *before = matmul ? producer_if(matmul->inputs[0], OP_RESHAPE) : NULL;
    if (!before || has_residual(matmul) || !is_full_matrix(matmul->inputs[0]) || !is_full_matrix(matmul->inputs[1]) ||
        !is_full_matrix(matmul->outputs[0]) || !shape_is_static(shape_of(after->outputs[0])))
        return RESTRIDE_OK;
    /* Either Reshape may have been merged with a neighbour. */
    struct value *rows = before->inputs[0], *result = after->outputs[0];
    restride_shape shape = *shape_of(rows);
    if (stacks_rows_of(result, matmul->outputs[0]))
        shape = *shape_of(result);
    else if (!stacks_rows_of(rows, matmul->inputs[0]))
        return RESTRIDE_OK;
    shape.dims[shape.rank - 1] = shape_of(matmul->inputs[0])->dims[1];
    TRY(insert_reshape(rewriter, matmul, rows, &shape, &rows));
    const struct node_spec spec = {.op = OP_MATMUL,
                                   SPEC_INPUTS(rows, matmul->inputs[1], node_input(matmul, 2)),
                                   .attrs = matmul->attrs.items,
                                   .attr_count = matmul->attrs.count};
    struct value *product;
    TRY(insert_op(rewriter, matmul, spec, &product));
    TRY(insert_reshape(rewriter, after, product, shape_of(result), &product));
    product->name = result->name;
    return replace_value(rewriter, result, product);
}

restride_status unflatten_matmuls(struct rewriter *rewriter)
{
    return rewrite_each_node(rewriter, unflatten);
}
