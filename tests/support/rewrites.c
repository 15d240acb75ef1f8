#include "tests/support/rewrites.h"

#include "frontend/text/parse.h"
#include "ir/attr_check.h"
#include "ir/evaluate.h"
#include "ir/tensor/element.h"
#include "ir/tensor/shape.h"
#include "passes/pipeline.h"
#include "serialize/graph_text.h"

#include <math.h>
#include <string.h>

struct trial {
    const char *file;
    unsigned line;
    const char *text;
    struct arena arena;
    struct graph *original, *rewritten, *expected;
    const struct value **twins; /* by the id of an expected value, the rewritten one */
};

#define CHECK(trial, condition, ...) ((condition) ? pass_check() : fail_test((trial)->file, (trial)->line, __VA_ARGS__))
#define CHECK_OK(trial, call) CHECK(trial, (call) == RESTRIDE_OK, "%s", status_message())

static restride_status run(struct graph *graph, const char *pass)
{
    return pass ? run_model_pass(graph, pass) : run_model_passes(graph, NULL);
}

struct graph *rewritten_graph(const char *pass, const char *text)
{
    struct graph *graph;
    REQUIRE_OK(graph_parse(text, NULL, &graph));
    REQUIRE_OK(run(graph, pass));
    return graph;
}

static struct graph *parse(struct trial *trial, const char *declarations, const char *body)
{
    struct graph *graph;
    CHECK_OK(trial, graph_parse(arena_format(&trial->arena, "%s\n%s", declarations, body), NULL, &graph));
    return graph;
}

static bool tensors_agree(const struct tensor *found, const struct tensor *expected)
{
    if (found->type != expected->type || !shape_equal(&found->shape, &expected->shape))
        return false;
    const int64_t count = shape_count(&expected->shape);
    if (!type_is_float(expected->type))
        return !count || memcmp(found->data, expected->data, (size_t)count * type_bytes(expected->type)) == 0;
    for (int64_t i = 0; i < count; i++) {
        const double a = element_get_double(found->type, found->data, i);
        const double b = element_get_double(expected->type, expected->data, i);
        if (a != b && !(isnan(a) && isnan(b)) && !(isfinite(b) && fabs(a - b) <= 2e-5 * (1 + fabs(b))))
            return false;
    }
    return true;
}

static bool values_correspond(const struct trial *trial, const struct value *found, const struct value *expected)
{
    if (!found || !expected)
        return found == expected;
    if (!expected->constant)
        return trial->twins[expected->id] == found;
    if (found->constant && strncmp(expected->name, "any", 3) == 0)
        return shape_equal(&found->tensor.shape, &expected->tensor.shape);
    return found->constant && tensors_agree(&found->tensor, &expected->tensor);
}

/* Each graph has its own table of dims. */
static bool dims_attrs_equal(const struct trial *trial, const restride_attr *found, const restride_attr *expected)
{
    static const int64_t sizes[] = {101, 103, 107, 109};
    bool equal = found->count == expected->count;
    for (size_t i = 0; equal && i < found->count; i++)
        equal = dim_evaluate(trial->rewritten->dims, found->ints[i], sizes) ==
                dim_evaluate(trial->expected->dims, expected->ints[i], sizes);
    return equal;
}

static bool attrs_correspond(const struct trial *trial, enum op op, const restride_attr *found,
                             const restride_attr *expected)
{
    if (op == OP_DIMS && found->kind == RESTRIDE_ATTR_INTS)
        return dims_attrs_equal(trial, found, expected);
    return attr_equal(found, expected);
}

static bool nodes_correspond(struct trial *trial, const struct node *found, const struct node *expected)
{
    bool same = found->op == expected->op && found->input_count == expected->input_count &&
                found->output_count == expected->output_count;
    for (size_t i = 0; same && i < found->input_count; i++)
        same = values_correspond(trial, found->inputs[i], expected->inputs[i]);
    for (size_t i = 0; same && i < found->attrs.count; i++)
        same = attrs_correspond(trial, found->op, &found->attrs.items[i], &expected->attrs.items[i]);
    for (size_t i = 0; same && i < found->output_count; i++)
        if (expected->outputs[i])
            trial->twins[expected->outputs[i]->id] = found->outputs[i];
    return same;
}

static bool graphs_correspond(struct trial *trial)
{
    const struct graph *found = trial->rewritten;
    const struct graph *expected = trial->expected;
    trial->twins = arena_array(&trial->arena, expected->values.count, sizeof(struct value *));
    for (size_t i = 0; i < expected->inputs.count; i++)
        trial->twins[expected->inputs.items[i]->id] = found->inputs.items[i];
    bool same = found->node_count == expected->node_count && found->outputs.count == expected->outputs.count;
    for (const struct node *a = found->first, *b = expected->first; same && a; a = a->next, b = b->next)
        same = nodes_correspond(trial, a, b);
    for (size_t i = 0; same && i < found->outputs.count; i++)
        same = values_correspond(trial, found->outputs.items[i].value, expected->outputs.items[i].value);
    return same;
}

static void check_structure(struct trial *trial)
{
    struct text text = {0};
    CHECK_OK(trial, graph_print(trial->rewritten, 32, &text));
    const char *printed = arena_string(&trial->arena, text.chars);
    text_free(&text);
    CHECK(trial, graphs_correspond(trial), "the graph became\n%s", printed);
}

/* Constants that the declarations alone left unused are no fault of the pass. */
static void check_constants_are_freed(struct trial *trial)
{
    for (size_t i = 0; i < trial->rewritten->values.count; i++) {
        const struct value *value = trial->rewritten->values.items[i];
        const bool was_unused = i < trial->original->values.count && !value_is_used(trial->original->values.items[i]);
        CHECK(trial, !value->tensor.data || value_is_used(value) || was_unused, "%%%s is dead but kept", value->name);
    }
}

static struct tensor seeded_input(struct trial *trial, const struct value *input)
{
    struct tensor tensor = input->tensor;
    for (int axis = 0; axis < tensor.shape.rank; axis++)
        if (!dim_is_integer(tensor.shape.dims[axis]))
            tensor.shape.dims[axis] = 2 + dim_input_symbol_index(trial->original->dims, tensor.shape.dims[axis]);
    const int64_t count = shape_count(&tensor.shape);
    tensor.data = arena_array(&trial->arena, (size_t)count, type_bytes(tensor.type));
    for (int64_t i = 0; i < count; i++) {
        const double wave = 4 * sin((double)(i * i + 7 * i) + (double)input->id + 1);
        element_set_double(tensor.type, tensor.data, i, type_is_float(tensor.type) ? wave : fabs(wave) / 2);
    }
    return tensor;
}

static restride_status evaluate(struct trial *trial, struct graph *graph, struct tensor **outputs)
{
    const struct graph *original = trial->original;
    struct tensor *inputs = arena_array(&trial->arena, original->inputs.count, sizeof *inputs);
    *outputs = arena_array(&trial->arena, original->outputs.count, sizeof **outputs);
    for (size_t i = 0; i < original->inputs.count; i++)
        inputs[i] = seeded_input(trial, original->inputs.items[i]);
    return graph_evaluate(graph, inputs, &trial->arena, *outputs);
}

static void check_results(struct trial *trial)
{
    struct graph *original = trial->original;
    struct tensor *before, *after;
    CHECK_OK(trial, evaluate(trial, original, &before));
    CHECK_OK(trial, evaluate(trial, trial->rewritten, &after));
    for (size_t i = 0; i < original->outputs.count; i++) {
        const char *name = original->outputs.items[i].name;
        CHECK(trial, strcmp(trial->rewritten->outputs.items[i].name, name) == 0, "output %s lost its name", name);
        CHECK(trial, tensors_agree(&after[i], &before[i]), "output %s changed in\n%s", name, trial->text);
    }
}

static struct trial start_trial(const char *file, unsigned line, const char *pass, const char *declarations,
                                const char *body)
{
    struct trial trial = {.file = file, .line = line, .text = body};
    trial.original = parse(&trial, declarations, body);
    trial.rewritten = parse(&trial, declarations, body);
    CHECK_OK(&trial, run(trial.rewritten, pass));
    return trial;
}

static void end_trial(struct trial *trial)
{
    graph_free(trial->original);
    graph_free(trial->rewritten);
    graph_free(trial->expected);
    arena_free(&trial->arena);
}

void require_rewrite(const char *file, unsigned line, const char *pass, const char *declarations, const char *before,
                     const char *after)
{
    struct trial trial = start_trial(file, line, pass, declarations, before);
    if (after) {
        trial.expected = parse(&trial, declarations, after);
        check_structure(&trial);
    }
    check_constants_are_freed(&trial);
    check_results(&trial);
    end_trial(&trial);
}

void require_rewrite_fails(const char *file, unsigned line, const char *pass, const char *declarations,
                           const char *body, const char *message)
{
    struct trial trial = start_trial(file, line, pass, declarations, body);
    struct tensor *outputs;
    CHECK(&trial, evaluate(&trial, trial.original, &outputs) != RESTRIDE_OK, "it runs before the pass");
    CHECK(&trial, evaluate(&trial, trial.rewritten, &outputs) != RESTRIDE_OK, "it runs after the pass");
    CHECK(&trial, strstr(status_message(), message), "the message is: %s", status_message());
    end_trial(&trial);
}
