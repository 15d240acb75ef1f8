/* The structure of ONNX graphs, and files that are no models. */
#include "tests/frontend/onnx_bytes.h"

#include "ir/verify.h"
#include "tests/frontend/idle_operator.h"

static struct bytes input_x(void)
{
    return vector_input("x", number_field(1, 4));
}

static struct bytes small_model(void)
{
    const struct bytes alpha =
        MESSAGE(5, text_field(1, "alpha"), varint(2 << 3 | 5), {(const uint8_t *)"\0\0\0?", 4}, number_field(20, 1));
    return MODEL(
        MESSAGE(1, text_field(1, "x"), text_field(1, "w"), text_field(2, "sum"), text_field(4, "Add")),
        MESSAGE(1, text_field(1, "sum"), text_field(2, "y"), text_field(3, "act"), text_field(4, "Selu"), alpha),
        MESSAGE(5, vector_header("w", 4), data_field(9, (float[]){1, 2, 3, 4}, 16)), input_x(), output("y"));
}

static void values_keep_their_names_and_nodes_their_origins(void)
{
    struct graph *graph = imported(small_model());
    REQUIRE_OK(graph_verify(graph));
    REQUIRE(strcmp(graph->first->origins.items[0].name, "sum") == 0);
    REQUIRE(strcmp(graph->first->inputs[1]->name, "w") == 0);
    for (const struct node *node = graph->first->next; node; node = node->next)
        REQUIRE(strcmp(node->origins.items[0].name, "act") == 0 && strcmp(node->origins.items[0].op, "Selu") == 0);
    REQUIRE(strcmp(graph->last->outputs[0]->name, "y") == 0);
    graph_free(graph);
}

static void every_prefix_of_a_model_is_refused_by_the_files_name(void)
{
    const struct bytes model = small_model();
    for (size_t count = 0; count < model.count; count++)
        REQUIRE_ERROR(try_import((struct bytes){model.data, count}), "model.onnx: ");
    REQUIRE_ERROR(try_import((struct bytes){model.data, 0}), "empty");
    REQUIRE_ERROR(try_import((struct bytes){model.data, model.count / 2}), "cut short");
}

static void a_model_with_any_byte_damaged_loads_or_is_refused(void)
{
    const struct bytes model = small_model();
    uint8_t damaged[256];
    REQUIRE(model.count <= sizeof damaged);
    for (size_t i = 0; i < model.count; i++)
        for (int bit = 0; bit < 8; bit++) {
            memcpy(damaged, model.data, model.count);
            damaged[i] ^= (uint8_t)(1 << bit);
            const restride_status status = try_import((struct bytes){damaged, model.count});
            REQUIRE(status != RESTRIDE_INTERNAL_ERROR && status != RESTRIDE_OUT_OF_MEMORY);
        }
}

static void foreign_files_are_told_for_what_they_are(void)
{
    static const char *const files[][2] = {
        {"version https://git-lfs.github.com/spec/v1\noid sha256:12\nsize 5\n", "Git LFS pointer"},
        {"PK\3\4 archive/data.pkl", "PyTorch checkpoint"},
        {"\n<!DOCTYPE html><html><body>Not found</body></html>", "HTML page"},
        {"{\"error\": \"no\"}", "JSON"},
        {"Entry not found", "text file"},
    };
    for (size_t i = 0; i < COUNT_OF(files); i++)
        REQUIRE_ERROR(try_import((struct bytes){(const uint8_t *)files[i][0], strlen(files[i][0])}), files[i][1]);
    REQUIRE_ERROR(try_import((struct bytes){(const uint8_t *)"\x08\0\0\0\0\0\0\0{\"a\":{}}", 16}), "safetensors");

    struct graph *graph;
    REQUIRE_ERROR(frontend_import(temp_path("absent.onnx"), NULL, &graph), "absent.onnx: cannot open");
    REQUIRE_ERROR(frontend_import(temp_path("."), NULL, &graph), "a folder");
}

static void deep_nesting_is_refused(void)
{
    struct bytes graph = output("y");
    for (int i = 0; i < 500; i++)
        graph = MESSAGE(1, text_field(4, "If"), MESSAGE(5, text_field(1, "then_branch"), message_field(6, graph)));
    REQUIRE_ERROR(try_import(model_of(graph)), "nested too deeply");
}

static void a_long_chain_in_reverse_order_is_sorted(void)
{
    enum { LENGTH = 20000 };
    struct bytes *nodes = arena_array(&bytes_arena, LENGTH, sizeof *nodes);
    REQUIRE(nodes);
    for (int i = 0; i < LENGTH; i++)
        nodes[LENGTH - 1 - i] = unary_node("Relu", i ? arena_format(&bytes_arena, "%d", i) : "x",
                                           i + 1 < LENGTH ? arena_format(&bytes_arena, "%d", i + 1) : "y");
    struct graph *graph = imported(MODEL(join(nodes, LENGTH), input_x(), output("y")));
    REQUIRE(graph->node_count == LENGTH && graph->first->inputs[0]->is_input);
    REQUIRE_OK(graph_verify(graph));
    graph_free(graph);
}

static void cycles_and_dangling_or_repeated_names_are_errors(void)
{
    REQUIRE_ERROR(try_import(MODEL(unary_node("Relu", "a", "y"), unary_node("Neg", "y", "a"), output("y"))), "cycle");
    REQUIRE_ERROR(try_import(MODEL(unary_node("Relu", "ghost", "y"), output("y"))),
                  "Relu \"y\": its input \"ghost\" is not defined");
    REQUIRE_ERROR(try_import(MODEL(input_x(), output("ghost"))), "\"ghost\" is not defined");
    REQUIRE_ERROR(try_import(MODEL(unary_node("Relu", "x", "y"), unary_node("Neg", "x", "y"), input_x(), output("y"))),
                  "\"y\" is defined twice");
}

static void all_that_is_unsupported_is_listed_at_once(void)
{
    const struct bytes complex_input = MESSAGE(11, text_field(1, "z"), MESSAGE(2, MESSAGE(1, number_field(1, 14))));
    const struct bytes foreign =
        MESSAGE(1, text_field(1, "c"), text_field(2, "y"), text_field(4, "Relu"), text_field(7, "com.example"));
    const struct bytes model =
        MODEL(unary_node("Frobnicate", "x", "a"), unary_node("Relu", "a", "b"), unary_node("Frobnicate", "b", "c"),
              foreign, input_x(), complex_input, output("y"));
    struct text text = {0};
    REQUIRE(try_import(model) == RESTRIDE_UNSUPPORTED);
    REQUIRE(frontend_describe(model_file(model), NULL, &text) == RESTRIDE_UNSUPPORTED);
    static const char *const parts[] = {"2 x Frobnicate (\"a\", \"c\")", "1 x com.example.Relu (\"y\")", "complex64"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        REQUIRE_THAT(strstr(status_message(), parts[i]) && strstr(text.chars, parts[i]), "%s", text.chars);
    REQUIRE(strstr(text.chars, "x  float32[4]") && strstr(text.chars, "1 x Relu"));
    text_free(&text);
}

static void an_unknown_attribute_is_not_ignored(void)
{
    const struct bytes node = MESSAGE(1, text_field(1, "x"), text_field(2, "y"), text_field(4, "Softsign"),
                                      MESSAGE(5, text_field(1, "novelty"), number_field(3, 1)));
    REQUIRE_ERROR(try_import(MODEL(node, input_x(), output("y"))), "Softsign: the attribute novelty");
}

static void one_dim_name_is_one_symbol_but_placeholders_are_not(void)
{
    const struct bytes dims[] = {text_field(2, "n"),  text_field(2, "n"),    text_field(2, "?"),
                                 text_field(2, "?"),  text_field(2, "None"), text_field(2, "None"),
                                 number_field(1, -1), number_field(1, -1)};
    struct bytes inputs[COUNT_OF(dims)];
    for (size_t i = 0; i < COUNT_OF(dims); i++)
        inputs[i] = vector_input(arena_format(&bytes_arena, "x%zu", i), dims[i]);
    struct graph *graph = imported(MODEL(join(inputs, COUNT_OF(inputs)), output("x0")));
    for (size_t i = 0; i < COUNT_OF(dims); i += 2) {
        const int64_t dim = graph->inputs.items[i]->tensor.shape.dims[0];
        REQUIRE(!dim_is_integer(dim) && (dim == graph->inputs.items[i + 1]->tensor.shape.dims[0]) == (i == 0));
    }
    graph_free(graph);
}

static void given_shapes_replace_dims_and_must_fit_an_input(void)
{
    const char *path = model_file(MODEL(vector_input("x", text_field(2, "n")), output("x")));
    restride_input_shape given = {NULL, {1, {7}}};
    const struct import_options options = {.shapes = &given, .shape_count = 1};
    struct graph *graph;
    REQUIRE_OK(frontend_import(path, &options, &graph));
    REQUIRE(graph->inputs.items[0]->tensor.shape.dims[0] == 7 && dim_input_symbol_count(graph->dims) == 0);
    graph_free(graph);
    given = (restride_input_shape){"x", {2, {7, 7}}};
    REQUIRE_ERROR(frontend_import(path, &options, &graph), "has rank 1");
    given = (restride_input_shape){"typo", {1, {7}}};
    REQUIRE_ERROR(frontend_import(path, &options, &graph), "its inputs are \"x\"");
}

static void a_custom_operator_is_found_by_domain_and_name(void)
{
    restride_custom_op custom = {sizeof custom, "com.example", "Twist", .infer = infer_like_input,
                                 .run = refuse_to_run};
    const struct import_options options = {.custom_ops = (const restride_custom_op *[]){&custom}, .custom_op_count = 1};
    const char *path = model_file(
        MODEL(MESSAGE(1, text_field(1, "x"), text_field(2, "y"), text_field(4, "Twist"),
                      MESSAGE(5, text_field(1, "momentum"), number_field(3, 3)), text_field(7, "com.example")),
              input_x(), output("y")));
    struct graph *graph;
    REQUIRE_OK(frontend_import(path, &options, &graph));
    REQUIRE(graph->first->custom == &custom && attr_int(graph->first->attrs, "momentum") == 3);
    graph_free(graph);
    custom.domain = "org.other";
    REQUIRE_ERROR(frontend_import(path, &options, &graph), "com.example.Twist");
}

TEST_MAIN(TEST(values_keep_their_names_and_nodes_their_origins),
          TEST(every_prefix_of_a_model_is_refused_by_the_files_name),
          TEST(a_model_with_any_byte_damaged_loads_or_is_refused), TEST(foreign_files_are_told_for_what_they_are),
          TEST(deep_nesting_is_refused), TEST(a_long_chain_in_reverse_order_is_sorted),
          TEST(cycles_and_dangling_or_repeated_names_are_errors), TEST(all_that_is_unsupported_is_listed_at_once),
          TEST(an_unknown_attribute_is_not_ignored), TEST(one_dim_name_is_one_symbol_but_placeholders_are_not),
          TEST(given_shapes_replace_dims_and_must_fit_an_input), TEST(a_custom_operator_is_found_by_domain_and_name))
