/* The random pieces that end a stage. What they do depends on data, but so that the generator knows the outcome. */
#include "tests/support/random_pieces.h"

/* Defines @z as an int64 0 that no pass can foresee. */
#define HIDDEN_ZERO "@a = Abs($x); @l = Less(@a, 0.0); @c = Cast(@l) {to=int64}; @z = ReduceSum(@c) {keepdims=0}; "

bool write_boundary(struct generator *generator)
{
    generator->results[generator->result_count++] = *main_operand(generator);
    text_append(&generator->pattern,
                "<@o = Optional($x); @ = OptionalGetElement(@o)|" HIDDEN_ZERO
                "<@s = Shape($z); @t = Add(@s, @z); @ = Reshape($x, @t) {allowzero=1}|"
                "@b = Unsqueeze(@z, [0]); @ = Slice($x, @b, [100000], [$a])>|"
                "@s = Shape($z); @n = Gather(@s, [$a]); @e = Expand(1, @n); @f = NonZero(@e); @i = Squeeze(@f, [0]); "
                "@ = Gather($x, @i) {axis=$a}>");
    return main_operand(generator)->shapes->rank > 0;
}

/* A graph of its own, whose values 0 and 1 stand for the main operand and for another of its shape. */
static void generate_body(struct generator *generator, struct random_model *body)
{
    *body = (struct random_model){.count = 2, .run_count = generator->model->run_count};
    body->dim_naming = random_below(generator, 2) ? DIMS_NAMED_BY_SIZE : DIMS_UNNAMED;
    body->takes_special_values = may_hold_nans(generator);
    body->values[0] = *main_operand(generator);
    body->values[0].piece = NULL;
    /* A Loop feeds rounded results back. */
    body->values[0].is_exact = false;
    body->values[1] = body->values[0];
    struct generator inner = {body, generator->arena, generator->random, generator->most_elements,
                              generator->depth + 1};
    add_pieces(&inner, 1 + random_below(generator, 4));
}

/* The last value that has the type and the rank of the body's input, and if need be its sizes. */
static int last_like_input(const struct random_model *body, bool needs_sizes)
{
    int index = body->count - 1;
    while (body->values[index].type != body->values->type ||
           body->values[index].shapes->rank != body->values->shapes->rank ||
           (needs_sizes && !has_same_shapes(body, index, 0)))
        index--;
    return index;
}

static struct random_value append_branch(struct generator *generator, const char *name)
{
    struct random_model body;
    generate_body(generator, &body);
    const int result = last_like_input(&body, false);
    text_format(&generator->pattern, " %s {\n", name);
    append_statements(&body, 3 | (uint64_t)1 << result, &generator->pattern);
    text_format(&generator->pattern, "output %%v%d }", result);
    return body.values[result];
}

bool write_if(struct generator *generator)
{
    const restride_shape *shapes = main_operand(generator)->shapes;
    if (generator->depth > 1 || !shapes->rank)
        return false;
    const int limit = (int)shapes->dims[generator->axis] + random_below(generator, 2);
    text_format(&generator->pattern,
                "@s = Shape($x); <@n = Gather(@s, $a)|" HIDDEN_ZERO
                "@d = Gather(@s, $a); @n = Add(@d, @z)>; @f = Less(@n, %d); @ = If(@f, $x, $z)",
                limit);
    const struct random_value if_true = append_branch(generator, "then");
    struct random_value *result = &generator->results[generator->result_count++];
    *result = append_branch(generator, "else");
    for (int run = 0; run < generator->model->run_count; run++)
        if (shapes[run].dims[generator->axis] < limit)
            result->shapes[run] = if_true.shapes[run];
    return true;
}

bool write_loop(struct generator *generator)
{
    if (generator->depth > 1)
        return false;
    struct random_model body;
    generate_body(generator, &body);
    const int iterations = random_below(generator, 4);
    const int carried = last_like_input(&body, true);
    /* Without an iteration, nothing tells the sizes of what is stacked. */
    const int stacked = iterations ? random_below(generator, body.count) : 0;
    struct text *text = &generator->pattern;
    const bool ends_itself = iterations && random_below(generator, 2);
    const int most = ends_itself ? 9 : iterations;
    text_format(text,
                "const @g : bool[] = [1]; <@n = Identity(%d)|" HIDDEN_ZERO
                "@n = Add(@z, %d)>; @%s = Loop(@n, @g, $x, $z) "
                "{carried=1} body {\ninput %%i : int64[]; input %%go : bool[]\n",
                most, most, stacked ? ", ^" : "");
    append_statements(&body, 3 | (uint64_t)1 << carried | (uint64_t)1 << stacked, text);
    text_format(text, ends_itself ? "%%on = Less(%%i, %d); output %%on" : "output %%go", iterations - 1);
    text_format(text, "; output %%v%d", carried);
    generator->results[generator->result_count++] = *main_operand(generator);
    if (stacked) {
        text_format(text, "; output %%v%d as \"step\"", stacked);
        struct random_value *stack = &generator->results[generator->result_count++];
        *stack = body.values[stacked];
        for (int run = 0; run < body.run_count; run++) {
            restride_shape *shape = &stack->shapes[run];
            for (int axis = shape->rank++; axis > 0; axis--)
                shape->dims[axis] = shape->dims[axis - 1];
            shape->dims[0] = iterations;
        }
    }
    text_append(text, " }");
    return true;
}

/* Its body hands carried values on to each other, as a delay line or a swap does. */
bool write_relay_loop(struct generator *generator)
{
    if (generator->depth > 1)
        return false;
    struct random_model body;
    generate_body(generator, &body);
    const int computed = last_like_input(&body, true);
    struct text *text = &generator->pattern;
    text_format(text,
                "const @g : bool[] = [1]; <@n = Identity(%1$d)|" HIDDEN_ZERO "@n = Add(@z, %1$d)>; @m = Neg($z); "
                "@, ^ = Loop(@n, @g, $x, @m) {carried=2} body {\ninput %%i : int64[]; input %%go : bool[]\n",
                random_below(generator, 5));
    append_statements(&body, 3 | (uint64_t)1 << computed, text);
    const int handed[][2] = {{computed, 0}, {computed, 0}, {1, computed}, {1, 0}, {0, 0}, {computed, computed}};
    const int *pair = handed[random_below(generator, COUNT_OF(handed))];
    text_format(text, "output %%go; output %%v%d as \"first\"; output %%v%d as \"second\" }", pair[0], pair[1]);
    generator->results[generator->result_count++] = *main_operand(generator);
    generator->results[generator->result_count++] = *main_operand(generator);
    return true;
}
