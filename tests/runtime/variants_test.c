/* Runs that break what a model is usually compiled for, through the C API. */
#include "restride/graph.h"

#include "runtime/request.h"
#include "tests/support/suite.h"

#include <string.h>

enum { SIDE = 48, MOST_ROWS = 4, THREADS = 4 };

static void add_node(restride_graph *graph, const char *op, const char *a, const char *b, const char *output)
{
    REQUIRE_OK(restride_graph_add_node(graph, &(restride_node_spec){sizeof(restride_node_spec), op,
                                                                    .inputs = (const char *[]){a, b}, .input_count = 2,
                                                                    .outputs = &output, .output_count = 1}));
}

static void add_input(restride_graph *graph, const char *name, restride_shape shape, const char *first_dim)
{
    REQUIRE_OK(
        restride_graph_add_input(graph, &(restride_value_spec){sizeof(restride_value_spec), name, RESTRIDE_FLOAT32,
                                                               .shape = shape, .dim_names = {first_dim}}));
}

static void fill(float *numbers, size_t count, float value)
{
    for (size_t i = 0; i < count; i++)
        numbers[i] = value;
}

/* y = (a q + a k + b) * scale, where q is all 1, k all 2, and scale 10 by default. The passes join q and k. */
static restride_model *compile(const char *rows_of_b)
{
    static float q[SIDE * SIDE], k[SIDE * SIDE];
    fill(q, COUNT_OF(q), 1);
    fill(k, COUNT_OF(k), 2);
    restride_graph *graph;
    restride_model *model;
    REQUIRE_OK(restride_graph_create("hinted", 21, &graph));
    add_input(graph, "scale", (restride_shape){0}, NULL);
    add_input(graph, "a", (restride_shape){2, {-1, SIDE}}, "n");
    add_input(graph, "b", (restride_shape){2, {-1, SIDE}}, rows_of_b);
    REQUIRE_OK(restride_graph_add_constant(graph, "q", &(restride_tensor){RESTRIDE_FLOAT32, {2, {SIDE, SIDE}}, q}));
    REQUIRE_OK(restride_graph_add_constant(graph, "k", &(restride_tensor){RESTRIDE_FLOAT32, {2, {SIDE, SIDE}}, k}));
    REQUIRE_OK(restride_graph_add_constant(graph, "scale", &(restride_tensor){RESTRIDE_FLOAT32, {0}, &(float){10}}));
    add_node(graph, "MatMul", "a", "q", "aq");
    add_node(graph, "MatMul", "a", "k", "ak");
    add_node(graph, "Add", "aq", "ak", "sum");
    add_node(graph, "Add", "sum", "b", "biased");
    add_node(graph, "Mul", "biased", "scale", "y");
    REQUIRE_OK(
        restride_graph_add_output(graph, &(restride_value_spec){sizeof(restride_value_spec), "y", .shape = {-1}}));
    REQUIRE_OK(restride_graph_compile(graph, &(restride_options){sizeof(restride_options), .threads = 1}, &model));
    restride_graph_free(graph);
    memset(q, 0, sizeof q);
    memset(k, 0, sizeof k);
    return model;
}

/* On inputs of ones. Without a scale, the default holds. */
static bool runs_right(restride_request *request, int64_t rows_of_a, int64_t rows_of_b, float *scale)
{
    float ones[MOST_ROWS * SIDE];
    fill(ones, COUNT_OF(ones), 1);
    const restride_tensor a = {RESTRIDE_FLOAT32, {2, {rows_of_a, SIDE}}, ones};
    const restride_tensor b = {RESTRIDE_FLOAT32, {2, {rows_of_b, SIDE}}, ones};
    const restride_tensor fed = {RESTRIDE_FLOAT32, {0}, scale};
    restride_tensor y;
    if (restride_request_set_input(request, 0, &a) || restride_request_set_input(request, 1, &b) ||
        restride_request_set_overridable(request, 0, scale ? &fed : NULL) || restride_request_run(request) ||
        restride_request_output(request, 0, &y) || y.shape.dims[0] != (rows_of_a == 1 ? rows_of_b : rows_of_a))
        return false;
    for (size_t i = 0; i < (size_t)y.shape.dims[0] * SIDE; i++)
        if (restride_tensor_get(&y, i) != (3 * SIDE + 1) * (scale ? *scale : 10))
            return false;
    return true;
}

static void the_inputs_alone_choose_the_variant_and_all_share_the_packed_weights(void)
{
    restride_model *model = compile("n");
    restride_request *request;
    REQUIRE_OK(restride_request_create(model, &request));
    REQUIRE(runs_right(request, 3, 3, NULL) && request->variant == &model->variants[USUAL_VARIANT]);
    const size_t packed_bytes = model->target.derived->total;
    REQUIRE(packed_bytes >= sizeof(float) * 2 * SIDE * SIDE);
    REQUIRE(runs_right(request, 3, 1, NULL) && request->variant == &model->variants[GENERAL_VARIANT]);
    REQUIRE(runs_right(request, 3, 3, &(float){-2}) && request->variant == &model->variants[OVERRIDING_VARIANT]);
    REQUIRE(runs_right(request, 3, 3, NULL) && request->variant == &model->variants[USUAL_VARIANT]);
    REQUIRE(model->target.derived->total == packed_bytes);
    restride_request_free(request);
    restride_model_free(model);
}

static void a_model_without_assumptions_has_no_general_variant(void)
{
    restride_model *model = compile("m");
    REQUIRE(!model->variants[GENERAL_VARIANT].graph);
    restride_model_free(model);
}

static void overridables_are_not_among_the_inputs(void)
{
    restride_model *model = compile("n");
    restride_request *request;
    REQUIRE(restride_model_input_count(model) == 2 && !restride_model_input(model, 2));
    REQUIRE(restride_model_overridable_count(model) == 1 && !restride_model_overridable(model, 1));
    REQUIRE(strcmp(restride_model_overridable(model, 0)->name, "scale") == 0);
    REQUIRE_OK(restride_request_create(model, &request));
    REQUIRE_ERROR(restride_request_set_overridable(request, 1, NULL), "no overridable initializer 1");
    REQUIRE_ERROR(restride_request_set_overridable(request, 0, &(restride_tensor){RESTRIDE_INT64, {0}, &(int64_t){1}}),
                  "\"scale\": its type is int64");
    REQUIRE(runs_right(request, 2, 2, NULL));
    restride_request_free(request);
    restride_model_free(model);
}

/* It gives NULL if a result was wrong. */
static void *mix_variants(void *model)
{
    restride_request *request;
    if (restride_request_create(model, &request) != RESTRIDE_OK)
        return NULL;
    bool is_right = true;
    for (int run = 0; is_right && run < 60; run++) {
        const int64_t rows = 1 + run % MOST_ROWS;
        is_right = runs_right(request, run % 3 ? rows : 1, rows, run % 5 ? NULL : &(float){(float)run});
    }
    restride_request_free(request);
    return is_right ? model : NULL;
}

static void threads_mix_the_variants(void)
{
    restride_model *model = compile("n");
    pthread_t threads[THREADS];
    void *results[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, mix_variants, model) == 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], &results[i]);
    for (size_t i = 0; i < THREADS; i++)
        REQUIRE(results[i]);
    restride_model_free(model);
}

TEST_MAIN(TEST(the_inputs_alone_choose_the_variant_and_all_share_the_packed_weights),
          TEST(a_model_without_assumptions_has_no_general_variant), TEST(overridables_are_not_among_the_inputs),
          TEST(threads_mix_the_variants))
