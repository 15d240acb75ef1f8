/* Runs If, Loop and Stage. */
#include "ir/body.h"
#include "ir/ops/tensor.h"
#include "ir/run/interpreter.h"

#include <inttypes.h>

static restride_status run_if(const struct node_run *run)
{
    int64_t condition;
    TRY(datum_integer(&run->inputs[0], "the condition", &condition));
    return interpret_graph(run->interpreter, run->node->bodies[condition ? THEN_BODY : ELSE_BODY], run->inputs + 1,
                           run->outputs);
}

static restride_status run_stage(const struct node_run *run)
{
    return interpret_graph(run->interpreter, run->node->bodies[0], run->inputs, run->outputs);
}

/* The node's outputs hold the carried values, and sequences of what is to be stacked. */
struct loop {
    const struct node_run *run;
    struct block_pool *pool;
    const struct graph *body;
    size_t carried;
    struct datum *body_inputs, *body_outputs;
};

static restride_status iterate(const struct loop *loop, int64_t iteration, int64_t *goes_on)
{
    const struct node_run *run = loop->run;
    TRY(integer_datum(loop->pool, RESTRIDE_INT64, iteration, &loop->body_inputs[0]));
    TRY(integer_datum(loop->pool, RESTRIDE_BOOL, true, &loop->body_inputs[1]));
    if (loop->body->inputs.items[0]->tensor.shape.rank == 1)
        loop->body_inputs[0].tensor.shape = (restride_shape){1, {1}};
    for (size_t i = LOOP_FIRST_CARRIED_INPUT; i < run->node->input_count; i++) {
        const size_t index = i - LOOP_FIRST_CARRIED_INPUT;
        loop->body_inputs[i] = index < loop->carried ? datum_move(&run->outputs[index]) : datum_share(&run->inputs[i]);
    }
    TRY(interpret_graph(run->interpreter, loop->body, loop->body_inputs, loop->body_outputs));
    TRY(datum_integer(&loop->body_outputs[0], "the condition", goes_on));
    datum_release(loop->pool, &loop->body_outputs[0]);
    for (size_t i = 0; i < run->node->output_count; i++) {
        struct datum *result = &loop->body_outputs[LOOP_FIRST_CARRIED_OUTPUT + i];
        if (i < loop->carried)
            run->outputs[i] = datum_move(result);
        else
            TRY(sequence_insert(loop->pool, &run->outputs[i], run->outputs[i].item_count, result));
    }
    return RESTRIDE_OK;
}

static restride_status stack_nothing(struct block_pool *pool, const struct tensor *declared, struct datum *stacked)
{
    restride_shape shape = declared->shape.rank > 0 ? declared->shape : (restride_shape){1};
    for (int axis = 0; axis < shape.rank; axis++)
        if (axis == 0 || !dim_is_integer(shape.dims[axis]))
            shape.dims[axis] = 0;
    return datum_allocate(pool, declared->type, &shape, stacked);
}

static restride_status stack(const struct loop *loop, size_t index)
{
    struct datum *output = &loop->run->outputs[index];
    struct datum items = datum_move(output);
    const restride_status status = items.item_count
                                       ? sequence_join(loop->pool, &items, 0, true, output)
                                       : stack_nothing(loop->pool, &loop->run->node->outputs[index]->tensor, output);
    datum_release(loop->pool, &items);
    return WITH_CONTEXT(status, "output %zu", index);
}

static restride_status run_iterations(const struct loop *loop)
{
    const struct node_run *run = loop->run;
    int64_t most;
    int64_t goes_on;
    TRY(datum_integer(&run->inputs[0], "the trip count", &most));
    TRY(datum_integer(&run->inputs[1], "the condition", &goes_on));
    for (size_t i = 0; i < run->node->output_count; i++)
        run->outputs[i] = i < loop->carried ? datum_move(&run->inputs[LOOP_FIRST_CARRIED_INPUT + i])
                                            : empty_sequence(run->node->outputs[i]->tensor.type);
    for (int64_t iteration = 0; goes_on && iteration < most; iteration++)
        TRY_IN(iterate(loop, iteration, &goes_on), "iteration %" PRId64, iteration);
    for (size_t i = loop->carried; i < run->node->output_count; i++)
        TRY(stack(loop, i));
    return RESTRIDE_OK;
}

static restride_status run_loop(const struct node_run *run)
{
    struct loop loop = {run, run->interpreter->pool, run->node->bodies[0],
                        (size_t)attr_int(run->node->attrs, "carried")};
    const size_t count = loop.body->inputs.count + loop.body->outputs.count;
    struct block *block;
    TRY(block_of_zeros(loop.pool, count, sizeof(struct datum), &block));
    loop.body_inputs = block_data(block);
    loop.body_outputs = loop.body_inputs + loop.body->inputs.count;
    const restride_status status = run_iterations(&loop);
    datums_release(loop.pool, loop.body_inputs, count);
    block_release(loop.pool, block);
    return status;
}

node_function *const control_functions[OP_COUNT] = {[OP_IF] = run_if, [OP_LOOP] = run_loop, [OP_STAGE] = run_stage};
