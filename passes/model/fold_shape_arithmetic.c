/* A chain such as Shape, Gather, Unsqueeze, Concat becomes one Dims node, which no longer uses the tensors that it
 * measured and so frees them for fusion. */
#include "ir/base/shape.h"
#include "passes/model/match.h"
#include "passes/model/passes.h"

static bool follows_from_inputs(const struct graph *graph, const struct tensor *tensor)
{
    if (tensor->type != RESTRIDE_INT64 || !tensor->elements)
        return false;
    for (int64_t i = 0; i < shape_count(&tensor->shape); i++) {
        const int64_t element = tensor->elements[i];
        /* The lowest integer among dims also stands for all that are lower. */
        if (element == DIM_UNKNOWN || element == DIM_LOWEST_INTEGER || !dim_follows_from_inputs(graph->dims, element))
            return false;
    }
    return true;
}

restride_status fold_shape_arithmetic(struct rewriter *rewriter)
{
    /* Backwards, so that the end of a chain takes the rest with it. */
    for (struct node *node = rewriter->graph->last; node; node = node->previous) {
        const struct tensor *tensor = &node->outputs[0]->tensor;
        if (node->is_removed || node->op == OP_DIMS || !value_is_used(node->outputs[0]) ||
            !follows_from_inputs(rewriter->graph, tensor))
            continue;
        const struct node_spec spec = {
            .op = OP_DIMS,
            SPEC_ATTRS(INTS_ATTR("values", tensor->elements, (size_t)shape_count(&tensor->shape)),
                       INT_ATTR("scalar", tensor->shape.rank == 0))};
        TRY(replace_node(rewriter, node, spec));
    }
    return RESTRIDE_OK;
}
