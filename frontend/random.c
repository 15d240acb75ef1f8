#include "frontend/random.h"

#include <math.h>

struct value *build_random(struct builder *builder, struct value *shape, const struct distribution *distribution)
{
    const bool is_normal = distribution->is_normal;
    const bool has_seed = !isnan(distribution->seed);
    const restride_attr attrs[] = {TEXT_ATTR("distribution", is_normal ? "normal" : "uniform"),
                                   FLOAT_ATTR(is_normal ? "mean" : "low", distribution->parameters[0]),
                                   FLOAT_ATTR(is_normal ? "scale" : "high", distribution->parameters[1]),
                                   INT_ATTR("dtype", distribution->type),
                                   FLOAT_ATTR("seed", distribution->seed),
                                   INTS_ATTR("draws", &(int64_t){0}, has_seed)};
    return build_op(builder, &(struct node_spec){
                                 .op = OP_RANDOM, SPEC_INPUTS(shape), .attrs = attrs, .attr_count = COUNT_OF(attrs)});
}
