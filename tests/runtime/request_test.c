#include "base/map.h"
#include "frontend/text/parse.h"
#include "ir/evaluate.h"
#include "ir/tensor/shape.h"
#include "tests/support/loaded_model.h"
#include "tests/support/suite.h"

#include <math.h>

static const char *const any_image =
    "input %x : float32[batch,8,height,width]; const %w : float32[16,8,3,3] = random(1, 0.2); const %v : float32[16,5] "
    "= random(2)\n"
    "%c = Conv(%x, %w) {pads=[1,1,1,1], activation=Relu}; %p = MaxPool(%c) {kernel_shape=[2,2], strides=[2,2], "
    "ceil_mode=1}\n"
    "%j = Concat(%p, %p) {axis=2}; %s = Shape(%x) {end=1}; %to = Concat(%s, [16,-1]) {axis=0}; %r = Reshape(%j, %to)\n"
    "%t = Transpose(%r) {perm=[0,2,1]}; %y = MatMul(%t, %v); output %y";

static restride_shape image(int64_t batch, int64_t height, int64_t width)
{
    return (restride_shape){4, {batch, 8, height, width}};
}

static uint64_t hash_of_output(const restride_request *request)
{
    restride_tensor output;
    return restride_request_output(request, 0, &output) == RESTRIDE_OK
               ? hash_bytes(output.data, (size_t)shape_count(&output.shape) * sizeof(float))
               : 0;
}

/* Checks the result against the reference, and returns a hash of its bytes. */
static uint64_t run_at(struct loaded_model *loaded, const char *text, restride_shape shape)
{
    feed(loaded, &shape);
    REQUIRE_OK(restride_request_run(loaded->request));
    struct graph *graph;
    struct arena arena = {0};
    struct tensor expected;
    restride_tensor output;
    REQUIRE_OK(graph_parse(text, NULL, &graph));
    REQUIRE_OK(graph_evaluate(graph, &(struct tensor){RESTRIDE_FLOAT32, shape, loaded->input.data}, &arena, &expected));
    REQUIRE_OK(restride_request_output(loaded->request, 0, &output));
    REQUIRE(shape_equal(&output.shape, &expected.shape));
    double worst = 0;
    for (int64_t i = 0; i < shape_count(&output.shape); i++) {
        const double error = fabs(restride_tensor_get(&output, (size_t)i) - ((const float *)expected.data)[i]);
        worst = error <= worst ? worst : error;
    }
    REQUIRE_THAT(worst < 1e-4, "the error at %s is %g", shape_text(&shape).chars, worst);
    arena_free(&arena);
    graph_free(graph);
    return hash_of_output(loaded->request);
}

static void results_depend_on_the_shapes_and_not_on_earlier_calls(void)
{
    struct loaded_model fresh = load_text(any_image, NULL);
    const uint64_t expected = run_at(&fresh, any_image, image(2, 9, 11));
    struct loaded_model used = load_text(any_image, NULL);
    run_at(&used, any_image, image(2, 16, 16));
    REQUIRE(run_at(&used, any_image, image(2, 9, 11)) == expected);
    for (int64_t i = 0; i < 2 * LRU_MOST_ENTRIES; i++)
        run_at(&used, any_image, image(1 + i % 4, 1 + i % 7, 1 + i % 9));
    REQUIRE(run_at(&used, any_image, image(2, 9, 11)) == expected);
    unload(&fresh);
    unload(&used);
}

static void a_shape_seen_before_reuses_its_plan_and_memory(void)
{
    struct loaded_model loaded = load_text(any_image, NULL);
    run_at(&loaded, any_image, image(3, 12, 12));
    const struct plan *plan = plan_of(&loaded);
    run_at(&loaded, any_image, image(1, 4, 4));
    const void *arena = loaded.request->arena.data;
    run_at(&loaded, any_image, image(3, 12, 12));
    REQUIRE(plan_of(&loaded) == plan && loaded.request->arena.data == arena);
    unload(&loaded);
}

static void a_model_may_refuse_the_shape_that_stands_for_a_range(void)
{
    const char *text = "input %x : float32[n]; %r = Reshape(%x, [3,-1]); %y = Softmax(%r); output %y";
    struct loaded_model loaded = load_text(text, NULL);
    run_at(&loaded, text, (restride_shape){1, {27}});
    feed(&loaded, &(restride_shape){1, {28}});
    REQUIRE_ERROR(restride_request_run(loaded.request), "Reshape \"r\"");
    run_at(&loaded, text, (restride_shape){1, {30}});
    unload(&loaded);
}

static void a_decision_that_suits_only_part_of_its_range_is_made_again(void)
{
    const char *text = "input %x : float32[1,c,3,3]; %p = MaxPool(%x) {kernel_shape=[2,2]}; %q = AveragePool(%x) "
                       "{kernel_shape=[2,2]}\n"
                       "%j = Concat(%p, %q) {axis=1}; %y = LRN(%j) {size=3}; output %y";
    struct loaded_model loaded = load_text(text, &(restride_options){.layout = RESTRIDE_LAYOUT_BLOCKED8});
    run_at(&loaded, text, (restride_shape){4, {1, 16, 3, 3}});
    run_at(&loaded, text, (restride_shape){4, {1, 13, 3, 3}});
    unload(&loaded);
}

static void the_elements_of_a_small_input_may_decide_shapes(void)
{
    struct loaded_model loaded =
        load_text("input %x : float32[12]; input %to : int64[2]; %y = Reshape(%x, %to); output %y", NULL);
    int64_t to[] = {3, 4};
    restride_tensor output;
    feed(&loaded, NULL);
    REQUIRE_OK(restride_request_set_input(loaded.request, 1, &(restride_tensor){RESTRIDE_INT64, {1, {2}}, to}));
    REQUIRE_OK(restride_request_run(loaded.request));
    to[0] = -1;
    to[1] = 2;
    REQUIRE_OK(restride_request_run(loaded.request));
    REQUIRE_OK(restride_request_output(loaded.request, 0, &output));
    REQUIRE(shape_equal(&output.shape, &(restride_shape){2, {6, 2}}));
    unload(&loaded);
}

static void axes_that_an_input_lists_twice_count_once(void)
{
    struct loaded_model loaded = load_text("input %x : float32[2,3,4,5]; input %axes : int64[2]\n"
                                           "%r = ReduceSum(%x, %axes) {keepdims=0}; %y = Flatten(%r); output %y",
                                           NULL);
    restride_tensor output;
    feed(&loaded, NULL);
    REQUIRE_OK(restride_request_set_input(loaded.request, 1,
                                          &(restride_tensor){RESTRIDE_INT64, {1, {2}}, (int64_t[]){1, -3}}));
    REQUIRE_OK(restride_request_run(loaded.request));
    REQUIRE_OK(restride_request_output(loaded.request, 0, &output));
    REQUIRE(shape_equal(&output.shape, &(restride_shape){2, {2, 20}}));
    unload(&loaded);
}

static const char *grow_once_the_size_is_known(const restride_custom_call *call)
{
    call->outputs[0] = call->inputs[0];
    call->outputs[0].shape.dims[0] += call->inputs[0].shape.dims[0] >= 0;
    return NULL;
}

static void a_shape_that_contradicts_the_loaded_one_is_an_error(void)
{
    const restride_custom_op op = {sizeof op,
                                   "test",
                                   "Grow",
                                   RESTRIDE_LAYOUT_BIT(RESTRIDE_LAYOUT_PLANAR),
                                   .infer = grow_once_the_size_is_known,
                                   .run = grow_once_the_size_is_known};
    const restride_custom_op *const ops[] = {&op};
    struct loaded_model loaded = load_text("input %x : float32[n]; %y = test::Grow(%x); output %y",
                                           &(restride_options){.custom_ops = ops, .custom_op_count = 1});
    feed(&loaded, &(restride_shape){1, {4}});
    REQUIRE_ERROR(restride_request_run(loaded.request), "\"y\" has the shape [5], which contradicts");
    unload(&loaded);
}

static void inputs_that_a_removed_node_would_refuse_give_no_wrong_shape(void)
{
    struct loaded_model loaded =
        load_text("input %x : float32[n]; %one = Reshape(%x, [1,1]); %flat = Reshape(%one, [-1])\n"
                  "%y = Exp(%flat); %s = Shape(%y); output %y; output %s",
                  NULL);
    feed(&loaded, &(restride_shape){1, {3}});
    REQUIRE(restride_request_run(loaded.request) == RESTRIDE_INVALID_ARGUMENT);
    unload(&loaded);
}

static void bad_inputs_say_what_was_expected_and_leave_the_request_usable(void)
{
    struct loaded_model loaded = load_text(any_image, NULL);
    restride_request *request = loaded.request;
    float data[8 * 4] = {0};
    restride_tensor output;
    REQUIRE_ERROR(restride_request_run(request), "input \"x\" is not set");
    REQUIRE_ERROR(restride_request_output(request, 0, &output), "before the request is prepared or run");
    REQUIRE_ERROR(restride_request_set_input(request, 1, &(restride_tensor){RESTRIDE_FLOAT32, image(1, 2, 2), data}),
                  "no input 1");
    REQUIRE_ERROR(restride_request_set_input(request, 0, &(restride_tensor){RESTRIDE_INT32, image(1, 2, 2), data}),
                  "its type is int32, but the model expects float32");
    REQUIRE_ERROR(restride_request_set_input(request, 0, &(restride_tensor){RESTRIDE_FLOAT32, {4, {1, 4, 2, 4}}, data}),
                  "[1,4,2,4], but the model expects [?,8,?,?]");
    REQUIRE_ERROR(restride_request_set_input(request, 0, &(restride_tensor){RESTRIDE_FLOAT32, image(1, 2, 2), NULL}),
                  "no data");
    REQUIRE_ERROR(
        restride_request_set_input(
            request, 0, &(restride_tensor){RESTRIDE_FLOAT32, image(1, 2, 2), data, (const int64_t[]){32, 1, 16, 8}}),
        "dense");
    REQUIRE_ERROR(
        restride_request_set_input(request, 0, &(restride_tensor){RESTRIDE_FLOAT32, image(1, INT64_MAX / 2, 8), data}),
        "too large");
    feed(&loaded, &(restride_shape){4, {1, 8, 2, 2}});
    REQUIRE_OK(restride_request_set_output(request, 0, data, 4));
    REQUIRE_ERROR(restride_request_run(request), "needs 40 bytes, but its buffer has 4");
    REQUIRE_OK(restride_request_set_output(request, 0, NULL, 0));
    run_at(&loaded, any_image, image(1, 2, 2));
    unload(&loaded);
}

static void a_failure_while_running_names_its_node(void)
{
    struct loaded_model loaded = load_text("input %i : int64[3]; const %table : float32[4,2] = random(1); %rows = "
                                           "Gather(%table, %i); %y = Relu(%rows); output %y",
                                           NULL);
    int64_t indices[] = {0, 4, 1};
    REQUIRE_OK(restride_request_set_input(loaded.request, 0, &(restride_tensor){RESTRIDE_INT64, {1, {3}}, indices}));
    REQUIRE_ERROR(restride_request_run(loaded.request), "test: Gather \"rows\"");
    indices[1] = 3;
    REQUIRE_OK(restride_request_run(loaded.request));
    unload(&loaded);
}

static void a_strided_output_is_a_view_of_the_input(void)
{
    struct loaded_model loaded =
        load_text("input %x : float32[4,6]; %a, %b = Split(%x, [2,4]) {axis=1}; output %a; output %b",
                  &(restride_options){.strided_outputs = true});
    restride_tensor output;
    feed(&loaded, NULL);
    REQUIRE_OK(restride_request_run(loaded.request));
    REQUIRE_OK(restride_request_output(loaded.request, 1, &output));
    REQUIRE(output.data == (float *)loaded.input.data + 2 && output.strides[0] == 6 && output.strides[1] == 1);
    REQUIRE_ERROR(restride_request_set_output(loaded.request, 0, &output, sizeof output), "strided_outputs");
    unload(&loaded);
}

static void an_input_that_the_run_would_overwrite_is_refused(void)
{
    for (int is_strided = 0; is_strided < 2; is_strided++) {
        struct loaded_model loaded = load_text("input %x : float32[8,8]; %y = MatMul(%x, %x); output %y",
                                               &(restride_options){.strided_outputs = is_strided});
        restride_tensor output;
        float bound[8 * 8];
        feed(&loaded, NULL);
        if (!is_strided)
            REQUIRE_OK(restride_request_set_output(loaded.request, 0, bound, sizeof bound));
        REQUIRE_OK(restride_request_run(loaded.request));
        REQUIRE_OK(restride_request_output(loaded.request, 0, &output));
        REQUIRE_OK(restride_request_set_input(loaded.request, 0, &output));
        REQUIRE_ERROR(restride_request_run(loaded.request), "input \"x\" lies where this request writes");
        unload(&loaded);
    }
}

static void bound_outputs_must_lie_apart_from_each_other_and_from_the_inputs(void)
{
    static const char *const models[] = {"input %x : float32[4]; %y = Neg(%x); output %y; output %x",
                                         "input %x : float32[4]; %y = Unique(%x); output %y; output %x"};
    for (size_t m = 0; m < COUNT_OF(models); m++) {
        struct loaded_model loaded = load_text(models[m], NULL);
        restride_request *request = loaded.request;
        float memory[12] = {1, 2, 3, 4};
        REQUIRE_OK(restride_request_set_input(request, 0, &(restride_tensor){RESTRIDE_FLOAT32, {1, {4}}, memory}));
        REQUIRE_OK(restride_request_set_output(request, 0, memory + 3, 32));
        REQUIRE_ERROR(restride_request_run(request), "input \"x\" lies where this request writes");
        REQUIRE_OK(restride_request_set_output(request, 0, memory + 4, 32));
        REQUIRE_OK(restride_request_set_output(request, 1, memory + 7, 16));
        REQUIRE_ERROR(restride_request_run(request), "the outputs \"y\" and \"x\" overlap");
        REQUIRE_OK(restride_request_set_output(request, 1, memory + 8, 16));
        REQUIRE_OK(restride_request_run(request));
        REQUIRE(memory[7] == (m ? 4 : -4) && memory[8] == 1);
        unload(&loaded);
    }
}

static void an_output_may_be_the_next_input(void)
{
    static const char *const models[] = {
        "input %x : float32[n]; %r = Neg(%x); %y = Concat(%r, %x) {axis=0}; output %y",
        "input %x : float32[n]; %u = Unique(%x); %m = ReduceMin(%u) {keepdims=0}; %z = Mul(%m, 0.0)\n"
        "%r = Sub(%z, %x); %y = Concat(%r, %x) {axis=0}; output %y"};
    for (size_t m = 0; m < COUNT_OF(models); m++) {
        struct loaded_model loaded = load_text(models[m], NULL);
        float one = 1;
        restride_tensor tensor = {RESTRIDE_FLOAT32, {1, {1}}, &one};
        for (int step = 0; step < 10; step++) {
            REQUIRE_OK(restride_request_set_input(loaded.request, 0, &tensor));
            REQUIRE_OK(restride_request_run(loaded.request));
            REQUIRE_OK(restride_request_output(loaded.request, 0, &tensor));
        }
        REQUIRE(tensor.shape.dims[0] == 1024);
        for (unsigned i = 0; i < 1024; i++)
            REQUIRE(restride_tensor_get(&tensor, i) == (__builtin_parity(i) ? -1 : 1));
        unload(&loaded);
    }
}

struct caller {
    restride_model *model;
    restride_tensor input;
    uint64_t hashes[8];
};

static void *run_changing_shapes(void *context)
{
    struct caller *caller = context;
    restride_request *request;
    if (restride_request_create(caller->model, &request) != RESTRIDE_OK)
        return NULL;
    for (size_t i = 0; i < 10 * COUNT_OF(caller->hashes); i++) {
        const size_t slot = i % COUNT_OF(caller->hashes);
        caller->input.shape.dims[2] = 9 + (int64_t)slot;
        const bool ran = restride_request_set_input(request, 0, &caller->input) == RESTRIDE_OK &&
                         restride_request_run(request) == RESTRIDE_OK;
        caller->hashes[slot] += ran ? hash_of_output(request) : 0;
    }
    restride_request_free(request);
    return NULL;
}

static void requests_share_a_model_across_threads(void)
{
    struct loaded_model loaded = load_text(any_image, &(restride_options){.threads = 2});
    feed(&loaded, &(restride_shape){4, {1, 8, 16, 32}});
    struct caller callers[4];
    pthread_t threads[COUNT_OF(callers)];
    for (size_t i = 0; i < COUNT_OF(callers); i++) {
        callers[i] = (struct caller){loaded.model, loaded.input};
        REQUIRE(pthread_create(&threads[i], NULL, run_changing_shapes, &callers[i]) == 0);
    }
    for (size_t i = 0; i < COUNT_OF(callers); i++)
        pthread_join(threads[i], NULL);
    for (size_t slot = 0; slot < COUNT_OF(callers->hashes); slot++) {
        const uint64_t expected = 10 * run_at(&loaded, any_image, image(1, 9 + (int64_t)slot, 32));
        for (size_t i = 0; i < COUNT_OF(callers); i++)
            REQUIRE(callers[i].hashes[slot] == expected);
    }
    unload(&loaded);
}

static void options_of_an_older_size_get_defaults_for_the_rest(void)
{
    restride_model *model;
    const restride_options older = {.struct_size = offsetof(restride_options, isa), .threads = 3, .isa = "never read"};
    REQUIRE_OK(model_create("test", &older, &model));
    REQUIRE(restride_model_device(model)->threads == 3);
    restride_model_free(model);
    REQUIRE_ERROR(restride_model_load("test.onnx", &(restride_options){0}, &model), "RESTRIDE_OPTIONS_INIT");
    REQUIRE(model == NULL);
}

TEST_MAIN(TEST(results_depend_on_the_shapes_and_not_on_earlier_calls),
          TEST(a_shape_seen_before_reuses_its_plan_and_memory),
          TEST(a_model_may_refuse_the_shape_that_stands_for_a_range),
          TEST(a_decision_that_suits_only_part_of_its_range_is_made_again),
          TEST(the_elements_of_a_small_input_may_decide_shapes), TEST(axes_that_an_input_lists_twice_count_once),
          TEST(a_shape_that_contradicts_the_loaded_one_is_an_error),
          TEST(inputs_that_a_removed_node_would_refuse_give_no_wrong_shape),
          TEST(bad_inputs_say_what_was_expected_and_leave_the_request_usable),
          TEST(a_failure_while_running_names_its_node), TEST(a_strided_output_is_a_view_of_the_input),
          TEST(an_input_that_the_run_would_overwrite_is_refused),
          TEST(bound_outputs_must_lie_apart_from_each_other_and_from_the_inputs), TEST(an_output_may_be_the_next_input),
          TEST(requests_share_a_model_across_threads), TEST(options_of_an_older_size_get_defaults_for_the_rest))
