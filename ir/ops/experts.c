/* ExpertMatMul: each token times the transposed weights of each expert that it chose. */
#include "ir/ops/rules.h"
#include "ir/semantics/attention.h"

static restride_status expert_types(const struct op_call *call)
{
    const restride_type weights = call->inputs[EXPERT_WEIGHTS_INPUT]->type;
    TRY(require_class(call, TOKENS_INPUT, FLOATS));
    for (size_t i = EXPERT_BIAS_INPUT; i <= EXPERT_ZEROS_INPUT; i++)
        TRY(require_same_type(call, i, TOKENS_INPUT));
    if (call->inputs[CHOICES_INPUT]->type != RESTRIDE_INT64)
        return INVALID_MODEL("the choices are %s, but must be int64", type_name(call->inputs[CHOICES_INPUT]->type));
    if (!call_input(call, EXPERT_SCALES_INPUT))
        TRY(require_same_type(call, EXPERT_WEIGHTS_INPUT, TOKENS_INPUT));
    else if (!type_is_integer(weights) || type_bits(weights) > 8)
        return INVALID_MODEL("the weights are %s, but must be integers of up to 8 bits", type_name(weights));
    call->outputs[0]->type = call->inputs[TOKENS_INPUT]->type;
    return RESTRIDE_OK;
}

static restride_status expert_shapes(const struct op_call *call)
{
    const restride_shape *tokens = &call->inputs[TOKENS_INPUT]->shape, *choices = &call->inputs[CHOICES_INPUT]->shape;
    const restride_shape *weights = &call->inputs[EXPERT_WEIGHTS_INPUT]->shape;
    if (tokens->rank != 2 || choices->rank != 2 || weights->rank != 3 ||
        dims_conflict(tokens->dims[0], choices->dims[0]) || dims_conflict(tokens->dims[1], weights->dims[2]))
        return INVALID_MODEL("the tokens %s, the weights %s and the choices %s do not fit each other",
                             shape_text(tokens).chars, shape_text(weights).chars, shape_text(choices).chars);
    restride_shape each = {2, {weights->dims[0], weights->dims[1]}};
    TRY(require_input_shape(call, EXPERT_BIAS_INPUT, &each, "the bias"));
    const int64_t block = attr_int(call->attrs, "block_size");
    if (call_input(call, EXPERT_SCALES_INPUT)) {
        if (block < 1 || block > INT32_MAX || (dim_is_integer(weights->dims[2]) && weights->dims[2] % block))
            return INVALID_MODEL("block_size cannot be %" PRId64, block);
        each.dims[each.rank++] = dim_floor_div(call->dims, weights->dims[2], block);
        TRY(require_input_shape(call, EXPERT_SCALES_INPUT, &each, "the scales"));
        if (call_input(call, EXPERT_ZEROS_INPUT) && call->inputs[EXPERT_ZEROS_INPUT]->shape.rank)
            TRY(require_input_shape(call, EXPERT_ZEROS_INPUT, &each, "the zero points"));
    } else if (call_input(call, EXPERT_ZEROS_INPUT)) {
        return INVALID_MODEL("it has zero points but no scales");
    }
    call->outputs[0]->shape =
        (restride_shape){3, {dim_merge(tokens->dims[0], choices->dims[0]), choices->dims[1], weights->dims[1]}};
    return RESTRIDE_OK;
}

static double multiply_row(const struct op_call *call, int64_t token, int64_t row)
{
    const struct tensor *tokens = call->inputs[TOKENS_INPUT], *bias = call_input(call, EXPERT_BIAS_INPUT);
    const struct tensor *scales = call_input(call, EXPERT_SCALES_INPUT), *zeros = call_input(call, EXPERT_ZEROS_INPUT);
    const int64_t depth = tokens->shape.dims[1], block = attr_int(call->attrs, "block_size");
    double sum = bias ? real_at(bias, row) : 0;
    for (int64_t k = 0, index = row * depth; k < depth; k++, index++) {
        double weight = real_at(call->inputs[EXPERT_WEIGHTS_INPUT], index);
        if (zeros)
            weight -= real_at(zeros, zeros->shape.rank ? index / block : 0);
        sum += real_at(tokens, token * depth + k) * (scales ? weight * real_at(scales, index / block) : weight);
    }
    return sum;
}

static restride_status expert_reference(const struct op_call *call)
{
    const struct tensor *result = call->outputs[0];
    const int64_t *dims = result->shape.dims, experts = call->inputs[EXPERT_WEIGHTS_INPUT]->shape.dims[0];
    for (int64_t pair = 0; pair < dims[0] * dims[1]; pair++) {
        const int64_t choice = integer_at(call->inputs[CHOICES_INPUT], pair);
        TRY(check_expert(choice, experts));
        TRY(check_cancelled(call->is_cancelled));
        const int64_t first_row = (choice < 0 ? choice + experts : choice) * dims[2];
        for (int64_t column = 0; column < dims[2]; column++)
            set_real(result, pair * dims[2] + column, multiply_row(call, pair / dims[1], first_row + column));
    }
    return RESTRIDE_OK;
}

static const struct attr_schema expert_attrs[] = {INT_SCHEMA("block_size", 0), INT_SCHEMA("accuracy_level", 0)};

const struct op_def expert_matmul_op = {"ExpertMatMul", TRAIT_INTERNAL, ARITY(3, EXPERT_ZEROS_INPUT + 1),
                                        ATTRS(expert_attrs),
                                        RULES(expert_types, expert_shapes, expert_reference, matmul_work)};
