/* What a host may bring: a model in memory, a graph of its own, DLPack, a log, and a wish to stop. */
#include "restride/dlpack.h"
#include "restride/graph.h"

#include "base/text.h"
#include "tests/support/loaded_model.h"
#include "tests/support/suite.h"

#include <dlpack/dlpack.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#define NAMES(...) (const char *const[]){__VA_ARGS__}, sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *)

static void add_node(restride_graph *graph, const char *op, const char *const *inputs, size_t count, const char *output)
{
    REQUIRE_OK(restride_graph_add_node(graph, &(restride_node_spec){sizeof(restride_node_spec), op, .inputs = inputs,
                                                                    .input_count = count, .outputs = &output,
                                                                    .output_count = 1}));
}

static void add_input(restride_graph *graph, const char *name, restride_type type, restride_shape shape)
{
    REQUIRE_OK(restride_graph_add_input(
        graph, &(restride_value_spec){sizeof(restride_value_spec), name, type, .shape = shape}));
}

static void add_output(restride_graph *graph, const char *name)
{
    restride_value_spec output = RESTRIDE_VALUE_SPEC_INIT;
    output.name = name;
    REQUIRE_OK(restride_graph_add_output(graph, &output));
}

/* Runs the model on its inputs and frees it. */
static double first_result(restride_model *model, const restride_tensor *inputs)
{
    restride_request *request;
    restride_tensor output;
    REQUIRE_OK(restride_request_create(model, &request));
    for (size_t i = 0; i < restride_model_input_count(model); i++)
        REQUIRE_OK(restride_request_set_input(request, i, &inputs[i]));
    REQUIRE_OK(restride_request_run(request));
    REQUIRE_OK(restride_request_output(request, 0, &output));
    const double result = restride_tensor_get(&output, 0);
    restride_request_free(request);
    restride_model_free(model);
    return result;
}

static void a_built_model_needs_neither_its_graph_nor_its_weights_afterwards(void)
{
    enum { SIDE = 64 };
    static float weights[SIDE * SIDE];
    float x[SIDE];
    for (int64_t rows = -1; rows <= 1; rows += 2) {
        for (int i = 0; i < SIDE * SIDE; i++)
            weights[i] = x[i % SIDE] = 0.5F;
        restride_graph *graph;
        restride_model *model;
        REQUIRE_OK(restride_graph_create("mine", 21, &graph));
        add_node(graph, "Neg", NAMES("product"), "y");
        add_node(graph, "Gemm", NAMES("x", "w", NULL), "product");
        add_input(graph, "x", RESTRIDE_FLOAT32, (restride_shape){2, {rows, SIDE}});
        REQUIRE_OK(
            restride_graph_add_constant(graph, "w", &(restride_tensor){RESTRIDE_FLOAT32, {2, {SIDE, SIDE}}, weights}));
        add_output(graph, "y");
        REQUIRE_OK(restride_graph_check(graph, NULL));
        REQUIRE_OK(restride_graph_compile(graph, NULL, &model));
        restride_graph_free(graph);
        memset(weights, 0, sizeof weights);
        REQUIRE(first_result(model, &(restride_tensor){RESTRIDE_FLOAT32, {2, {1, SIDE}}, x}) == -16);
    }
}

/* The Loop adds 3 to x on each of its iterations. */
static restride_model *counting_model(void)
{
    restride_graph *graph;
    restride_graph *body;
    restride_model *model;
    REQUIRE_OK(restride_graph_create("counter", 21, &graph));
    add_input(graph, "n", RESTRIDE_INT64, (restride_shape){0});
    add_input(graph, "x", RESTRIDE_FLOAT32, (restride_shape){0});
    add_node(graph, "Constant", NULL, 0, "three");
    REQUIRE_OK(restride_graph_add_tensor_attr(graph, "value", &(restride_tensor){RESTRIDE_FLOAT32, {0}, &(float){3}}));
    add_node(graph, "Loop", NAMES("n", "", "x"), "y");
    REQUIRE_OK(restride_graph_add_body_attr(graph, "body", &body));
    add_input(body, "i", RESTRIDE_UNDEFINED, (restride_shape){-1});
    add_input(body, "go", RESTRIDE_UNDEFINED, (restride_shape){-1});
    add_input(body, "before", RESTRIDE_UNDEFINED, (restride_shape){-1});
    add_node(body, "Add", NAMES("before", "three"), "after");
    add_output(body, "go");
    add_output(body, "after");
    add_output(graph, "y");
    REQUIRE_ERROR(restride_graph_compile(body, NULL, &model), "only a whole graph");
    REQUIRE_OK(restride_graph_compile(graph, NULL, &model));
    restride_graph_free(graph);
    return model;
}

static void a_built_body_reads_the_values_around_it(void)
{
    const restride_tensor inputs[] = {{RESTRIDE_INT64, {0}, &(int64_t){4}}, {RESTRIDE_FLOAT32, {0}, &(float){1}}};
    REQUIRE(first_result(counting_model(), inputs) == 13);
}

static void a_faulty_graph_is_refused_in_the_hosts_names(void)
{
    restride_graph *graph;
    REQUIRE_OK(restride_graph_create("mine", 21, &graph));
    REQUIRE_ERROR(restride_graph_add_texts_attr(graph, "activations", NAMES("Tanh")), "a node to belong to");
    REQUIRE_ERROR(restride_graph_add_node(graph, &(restride_node_spec){.op = "Neg"}), "RESTRIDE_NODE_SPEC_INIT");
    REQUIRE_ERROR(restride_graph_add_constant(graph, "w", &(restride_tensor){RESTRIDE_FLOAT32, {1, {2}}}), "no data");
    add_node(graph, "Neg", NAMES("x"), "y");
    add_output(graph, "y");
    REQUIRE_ERROR(restride_graph_check(graph, NULL), "mine: Neg \"y\": its input \"x\" is not defined");
    add_node(graph, "Mystery", NULL, 0, "x");
    REQUIRE(restride_graph_check(graph, NULL) == RESTRIDE_UNSUPPORTED && strstr(restride_last_error(), "Mystery"));
    restride_graph_free(graph);
}

static void xml_in_memory_takes_its_weights_from_memory_and_from_nowhere_else(void)
{
    static const char xml[] =
        "\n<net name='n' version='11'><layers>"
        "<layer id='0' name='w' type='Const' version='opset1'><data element_type='f32' shape='1' offset='4' size='4'/>"
        "<output><port id='0' precision='FP32'><dim>1</dim></port></output></layer>"
        "<layer id='1' name='y' type='Result' version='opset1'><input><port id='0'><dim>1</dim></port></input></layer>"
        "</layers><edges><edge from-layer='0' from-port='0' to-layer='1' to-port='0'/></edges></net>";
    restride_model_bytes bytes = {sizeof bytes, xml, sizeof xml - 1};
    restride_model *model;
    REQUIRE_ERROR(restride_model_load_bytes(&bytes, NULL, &model), "a model in memory needs a path");
    float weights[] = {1, 7};
    bytes.weights = weights;
    bytes.weights_size = sizeof weights;
    REQUIRE_OK(restride_model_load_bytes(&bytes, NULL, &model));
    weights[1] = 0;
    REQUIRE(first_result(model, NULL) == 7);
}

static void dlpack_tensors_are_bound_in_place(void)
{
    struct loaded_model loaded = load_text("input %x : int16[2,3]; %y = Neg(%x); output %y", NULL);
    int16_t x[] = {0, 1, 2, 3, 4, 5, 6};
    int16_t y[6];
    DLTensor given = {x, {kDLCPU}, 2, {kDLInt, 16, 1}, (int64_t[]){2, 3}, (int64_t[]){3, 1}, sizeof *x};
    REQUIRE_OK(restride_request_set_dlpack_input(loaded.request, 0, &given));
    REQUIRE_OK(
        restride_request_set_dlpack_output(loaded.request, 0, &(DLTensor){y, {kDLCPU}, 2, given.dtype, given.shape}));
    REQUIRE_OK(restride_request_run(loaded.request));
    REQUIRE(y[0] == -1 && y[5] == -6);

    restride_tensor output;
    DLTensor shown;
    REQUIRE_OK(restride_request_output(loaded.request, 0, &output));
    REQUIRE_OK(restride_tensor_to_dlpack(&output, &shown));
    REQUIRE(shown.data == y && shown.device.device_type == kDLCPU && shown.ndim == 2 && shown.shape[1] == 3);
    REQUIRE(shown.dtype.code == kDLInt && shown.dtype.bits == 16 && shown.dtype.lanes == 1 && !shown.byte_offset);

    given.strides = (int64_t[]){1, 2};
    REQUIRE_ERROR(restride_request_set_dlpack_input(loaded.request, 0, &given), "dense and row-major");
    given.dtype.code = kDLBfloat;
    REQUIRE_ERROR(restride_request_set_dlpack_output(loaded.request, 0, &given), "its type is bfloat16");
    given.device.device_type = kDLCUDA;
    REQUIRE_ERROR(restride_request_set_dlpack_input(loaded.request, 0, &given), "not on the CPU");
    unload(&loaded);
}

static void *cancel_soon(void *request)
{
    usleep(20000);
    restride_request_set_cancelled(request, true);
    return NULL;
}

static void an_endless_loop_is_cancelled_and_the_request_runs_again(void)
{
    restride_model *model = counting_model();
    restride_request *request;
    int64_t count = INT64_MAX;
    float x = 1;
    pthread_t thread;
    REQUIRE_OK(restride_request_create(model, &request));
    REQUIRE_OK(restride_request_set_input(request, 0, &(restride_tensor){RESTRIDE_INT64, {0}, &count}));
    REQUIRE_OK(restride_request_set_input(request, 1, &(restride_tensor){RESTRIDE_FLOAT32, {0}, &x}));
    REQUIRE(pthread_create(&thread, NULL, cancel_soon, request) == 0);
    REQUIRE(restride_request_run(request) == RESTRIDE_CANCELLED);
    pthread_join(thread, NULL);
    restride_request_set_cancelled(request, false);
    count = 2;
    restride_tensor y;
    REQUIRE_OK(restride_request_run(request));
    REQUIRE_OK(restride_request_output(request, 0, &y));
    REQUIRE(restride_tensor_get(&y, 0) == 7);
    restride_request_free(request);
    restride_model_free(model);
}

static void a_cancelled_request_of_one_plan_does_not_run(void)
{
    struct loaded_model loaded = load_text("input %x : float32[4]; %y = Exp(%x); output %y", NULL);
    feed(&loaded, NULL);
    restride_request_set_cancelled(loaded.request, true);
    REQUIRE(restride_request_run(loaded.request) == RESTRIDE_CANCELLED);
    unload(&loaded);
}

static void note_message(void *context, restride_log_level level, const char *message)
{
    text_format(context, "%d %s\n", (int)level, message);
}

static void the_log_hears_of_loading_plans_and_slow_steps(void)
{
    static const char text[] = "input %x : float32[3,3]; %y = Det(%x); output %y";
    struct text log = {0};
    const restride_options options = {sizeof options, .log = note_message, .log_context = &log};
    restride_model *model;
    REQUIRE_OK(restride_model_load_bytes(
        &(restride_model_bytes){sizeof(restride_model_bytes), text, sizeof text - 1, .path = "m.rir"}, &options,
        &model));
    REQUIRE_THAT(strstr(log.chars, "0 m.rir: planned for [3,3]") && strstr(log.chars, "1 m.rir: loaded in") &&
                     strstr(log.chars, "2 m.rir: Det \"y\" (float32) runs on the reference"),
                 "%s", log.chars);
    restride_model_free(model);
    text_free(&log);
}

static void a_later_versions_options_are_taken_unless_they_ask_for_more(void)
{
    struct {
        restride_options known;
        size_t later;
    } options;
    memset(&options, 0, sizeof options);
    options.known.struct_size = sizeof options;
    restride_model *model;
    REQUIRE_ERROR(restride_model_load("absent.onnx", &options.known, &model), "cannot open it");
    options.later = 1;
    REQUIRE_ERROR(restride_model_load("absent.onnx", &options.known, &model), "a later version");
}

TEST_MAIN(TEST(a_built_model_needs_neither_its_graph_nor_its_weights_afterwards),
          TEST(a_built_body_reads_the_values_around_it), TEST(a_faulty_graph_is_refused_in_the_hosts_names),
          TEST(xml_in_memory_takes_its_weights_from_memory_and_from_nowhere_else),
          TEST(dlpack_tensors_are_bound_in_place), TEST(an_endless_loop_is_cancelled_and_the_request_runs_again),
          TEST(a_cancelled_request_of_one_plan_does_not_run), TEST(the_log_hears_of_loading_plans_and_slow_steps),
          TEST(a_later_versions_options_are_taken_unless_they_ask_for_more))
