/* One step of an optimiser. After the rate and the step count, the inputs come in equal lists: the tensors, their
 * gradients, and each kind of state. The outputs are the same without the gradients. */
#include "frontend/onnx/node.h"

#include <string.h>

enum { RATE, STEP_COUNT, FIRST_LIST, MOST_STATES = 2 };

struct optimizer {
    float alpha, beta, epsilon, decay, shrinkage;
    bool looks_ahead;
};

/* All in the type of `x`. An update replaces `x` and the states. */
struct step {
    struct builder *builder;
    struct value *rate, *count, *x, *gradient, *states[MOST_STATES];
};

static struct value *number(const struct step *step, double value)
{
    return build_scalar_like(step->builder, step->count, value);
}

static struct value *blend(const struct step *step, struct value *a, double a_share, struct value *b, double b_share)
{
    a = build_scaled(step->builder, a, a_share);
    return BUILD(step->builder, OP_ADD, a, build_scaled(step->builder, b, b_share));
}

static struct value *after_first_step(const struct step *step, struct value *value)
{
    struct value *is_later = BUILD(step->builder, OP_GREATER, step->count, number(step, 0));
    return BUILD(step->builder, OP_WHERE, is_later, value, number(step, 1));
}

static void descend(struct step *step, struct value *direction)
{
    step->x = BUILD(step->builder, OP_SUB, step->x, BUILD(step->builder, OP_MUL, step->rate, direction));
}

static struct value *over_root(const struct step *step, struct value *x, struct value *squares, float epsilon)
{
    struct value *root = BUILD(step->builder, OP_SQRT, squares);
    return BUILD(step->builder, OP_DIV, x, BUILD(step->builder, OP_ADD, root, number(step, epsilon)));
}

static void update_adagrad(const struct optimizer *optimizer, struct step *step)
{
    struct builder *builder = step->builder;
    step->rate = BUILD(builder, OP_DIV, step->rate, blend(step, number(step, 1), 1, step->count, optimizer->decay));
    step->states[0] = BUILD(builder, OP_ADD, step->states[0], BUILD(builder, OP_MUL, step->gradient, step->gradient));
    descend(step, over_root(step, step->gradient, step->states[0], optimizer->epsilon));
}

/* How much of a running mean is filled by now. */
static struct value *filled_share(const struct step *step, float memory)
{
    struct value *rest = BUILD(step->builder, OP_POW, number(step, memory), step->count);
    return after_first_step(step, BUILD(step->builder, OP_SUB, number(step, 1), rest));
}

static void update_adam(const struct optimizer *optimizer, struct step *step)
{
    struct builder *builder = step->builder;
    struct value *square = BUILD(builder, OP_MUL, step->gradient, step->gradient);
    step->states[0] = blend(step, step->states[0], optimizer->alpha, step->gradient, 1.0 - optimizer->alpha);
    step->states[1] = blend(step, step->states[1], optimizer->beta, square, 1.0 - optimizer->beta);
    step->rate = BUILD(builder, OP_MUL, step->rate, BUILD(builder, OP_SQRT, filled_share(step, optimizer->beta)));
    step->rate = BUILD(builder, OP_DIV, step->rate, filled_share(step, optimizer->alpha));
    descend(step, over_root(step, step->states[0], step->states[1], optimizer->epsilon));
    step->x = build_scaled(builder, step->x, 1.0 - optimizer->shrinkage);
}

static void update_momentum(const struct optimizer *optimizer, struct step *step)
{
    struct value *push =
        BUILD(step->builder, OP_MUL, step->gradient, after_first_step(step, number(step, optimizer->beta)));
    step->states[0] = blend(step, step->states[0], optimizer->alpha, push, 1);
    descend(step, optimizer->looks_ahead ? blend(step, step->gradient, 1, step->states[0], optimizer->alpha)
                                         : step->states[0]);
}

static restride_status import_optimizer(struct onnx_node *node, const struct optimizer *optimizer, size_t state_count,
                                        void (*update)(const struct optimizer *, struct step *))
{
    struct builder *builder = node->builder;
    const size_t count = (node->input_count - FIRST_LIST) / (2 + state_count);
    if (node->input_count != FIRST_LIST + count * (2 + state_count) ||
        node->proto->n_outputs != count * (1 + state_count))
        return INVALID_MODEL("each tensor needs %zu inputs and %zu outputs", 2 + state_count, 1 + state_count);
    const float norm_coefficient = take_float(node, "norm_coefficient", 0);
    for (size_t i = 0; i < count; i++) {
        struct value *const *operands = node->inputs + FIRST_LIST + i;
        struct step step = {builder, .x = operands[0]};
        step.rate = build_cast(builder, node->inputs[RATE], step.x->tensor.type);
        step.count = build_cast(builder, node->inputs[STEP_COUNT], step.x->tensor.type);
        step.gradient = blend(&step, operands[count], 1, step.x, norm_coefficient);
        for (size_t state = 0; state < state_count; state++)
            step.states[state] = operands[(2 + state) * count];
        update(optimizer, &step);
        node->outputs[i] = step.x;
        for (size_t state = 0; state < state_count; state++)
            node->outputs[(1 + state) * count + i] = step.states[state];
    }
    return builder->status;
}

static restride_status import_adagrad(struct onnx_node *node)
{
    const struct optimizer optimizer = {.epsilon = take_float(node, "epsilon", 1e-6F),
                                        .decay = take_float(node, "decay_factor", 0)};
    return import_optimizer(node, &optimizer, 1, update_adagrad);
}

static restride_status import_adam(struct onnx_node *node)
{
    const struct optimizer optimizer = {take_float(node, "alpha", 0.9F), take_float(node, "beta", 0.999F),
                                        take_float(node, "epsilon", 1e-6F),
                                        .shrinkage = take_float(node, "norm_coefficient_post", 0)};
    return import_optimizer(node, &optimizer, 2, update_adam);
}

static restride_status import_momentum(struct onnx_node *node)
{
    const char *mode = take_text(node, "mode", "standard");
    const struct optimizer optimizer = {take_float(node, "alpha", 0), take_float(node, "beta", 1),
                                        .looks_ahead = strcmp(mode, "nesterov") == 0};
    if (!optimizer.looks_ahead && strcmp(mode, "standard") != 0)
        return INVALID_MODEL("the attribute mode cannot be \"%s\"", mode);
    return import_optimizer(node, &optimizer, 1, update_momentum);
}

const struct onnx_op onnx_training_ops[] = {
    {"Adagrad", import_adagrad, OP_SUB, 5, ANY_COUNT},
    {"Adam", import_adam, OP_SUB, 6, ANY_COUNT},
    {"Momentum", import_momentum, OP_SUB, 5, ANY_COUNT},
    {NULL},
};
