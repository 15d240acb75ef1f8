#include "frontend/text/parse.h"
#include "serialize/graph_text.h"
#include "tests/frontend/idle_operator.h"
#include "tests/support/suite.h"

#include <float.h>
#include <math.h>
#include <string.h>

static struct graph *parse(const char *source, const struct import_options *options)
{
    struct graph *graph;
    REQUIRE_OK(graph_parse(source, options, &graph));
    return graph;
}

/* Frees the graph. */
static void require_printed(struct graph *graph, size_t max_elements, const char *expected)
{
    struct text text = {0};
    REQUIRE_OK(graph_print(graph, max_elements, &text));
    REQUIRE_THAT(strcmp(text.chars, expected) == 0, "it was printed as\n%s", text.chars);
    text_free(&text);
    graph_free(graph);
}

static void require_round_trip(const char *source, const struct import_options *options)
{
    require_printed(parse(source, options), SIZE_MAX, source);
}

static void require_refused(const char *source, const char *part_of_message)
{
    struct graph *graph;
    REQUIRE_ERROR(graph_parse(source, NULL, &graph), part_of_message);
    REQUIRE(!graph);
}

static void graph_prints_as_it_was_parsed(void)
{
    require_round_trip("input %x : float32[batch,1,8]\n"
                       "const %w : float32[2,1,1] = [0.5, -2.0]\n"
                       "const %lengths : int64[2] = [1, 1]\n"
                       "const %high : float32[] = [6.0]\n"
                       "%c = Conv(%x, %w) {activation=Relu} : float32[batch,2,8] from \"conv1\", \"relu1\"\n"
                       "%a, %b = Split(%c, %lengths) {axis=1} : float32[batch,1,8], float32[batch,1,8]\n"
                       "%d = Clip(%b, _, %high) : float32[batch,1,8]\n"
                       "%e = Cast(%d) {to=int32} : int32[batch,1,8]\n"
                       "%s = Dims() {values=[2*batch,-1]} : int64[2]\n"
                       "output %a\n"
                       "output %e as \"second\"\n"
                       "output %s\n",
                       NULL);
    require_round_trip("input %x : float32[*]\n%y = Relu(%x) : float32[*]\noutput %y\n", NULL);
}

static void shorthands_mean_the_long_form(void)
{
    require_printed(parse("# a comment\r\ninput %x: float32[2]; %y = Mul(%x, 2.0) # another\n\n"
                          "%z = Gather(%y, [1,0]) {axis=0};; output %z",
                          NULL),
                    SIZE_MAX,
                    "input %x : float32[2]\n"
                    "const %literal : float32[] = [2.0]\n"
                    "const %literal.1 : int64[2] = [1, 0]\n"
                    "%y = Mul(%x, %literal) : float32[2]\n"
                    "%z = Gather(%y, %literal.1) : float32[2]\n"
                    "output %z\n");
}

static void any_name_survives(void)
{
    const char *source = "input %\"a \\\"b\\\"\\\\;#\\x0a\xc3\xa9\" : float32[\"n + 1\"]\n"
                         "%\"\" = Neg(%\"a \\\"b\\\"\\\\;#\\x0a\xc3\xa9\") : float32[\"n + 1\"]\n"
                         "output %\"\" as \"y:0\"\n";
    struct graph *graph = parse(source, NULL);
    REQUIRE(strcmp(graph->inputs.items[0]->name, "a \"b\"\\;#\n\xc3\xa9") == 0);
    require_printed(graph, SIZE_MAX, source);
}

static void equal_names_are_told_apart(void)
{
    struct graph *graph = parse("input %x : int8[]; input %x.1 : int8[]; %y = Add(%x, %x.1); output %y", NULL);
    graph->first->outputs[0]->name = "x";
    require_printed(graph, SIZE_MAX,
                    "input %x : int8[]\ninput %x.1 : int8[]\n%x.2 = Add(%x, %x.1) : int8[] from \"y\"\n"
                    "output %x.2 as \"y\"\n");
}

static void extreme_elements_survive(void)
{
    const char *source = "const %f : float32[7] = [3.4028235e+38, 1.4013e-45, 0.1, -0.0, nan, inf, -inf]\n"
                         "const %d : float64[1] = [0.30000000000000004]\n"
                         "const %h : float16[1] = [65504.0]\n"
                         "const %i : int64[2] = [-9223372036854775808, 9223372036854775807]\n"
                         "const %u : uint64[1] = [18446744073709551615]\n"
                         "const %b : bool[2] = [0, 1]\n"
                         "const %e : int8[0,3] = []\n"
                         "output %f\noutput %d\noutput %h\noutput %i\noutput %u\noutput %b\noutput %e\n";
    struct graph *graph = parse(source, NULL);
    const float *floats = graph->outputs.items[0].value->tensor.data;
    REQUIRE(floats[0] == FLT_MAX && floats[1] == FLT_TRUE_MIN && signbit(floats[3]) && isnan(floats[4]));
    require_printed(graph, SIZE_MAX, source);
}

static void generated_constants_cover_their_ranges(void)
{
    struct graph *graph = parse("const %r : float32[500] = random(1, 0.5, 2); const %i : float32[500] = integers(1);"
                                "const %f : float32[500] = fill(7); output %r; output %i; output %f",
                                NULL);
    const float ranges[3][2] = {{1.5F, 2.5F}, {-2, 2}, {7, 7}};
    for (size_t k = 0; k < 3; k++) {
        const float *elements = graph->outputs.items[k].value->tensor.data;
        float low = INFINITY;
        float high = -INFINITY;
        for (size_t i = 0; i < 500; i++) {
            low = fminf(low, elements[i]);
            high = fmaxf(high, elements[i]);
        }
        REQUIRE(low >= ranges[k][0] && low < ranges[k][0] + 0.05F);
        REQUIRE(high <= ranges[k][1] && high > ranges[k][1] - 0.05F);
    }
    graph_free(graph);
}

static void large_constant_is_left_out_and_then_refused(void)
{
    const char *elided = "const %w : float32[9]\noutput %w\n";
    require_printed(parse("const %w : float32[9] = fill(1); output %w", NULL), 8, elided);
    require_refused(elided, "line 1: constant \"w\" has no elements");
}

static void custom_operator_keeps_the_kinds_of_its_attributes(void)
{
    const restride_custom_op custom = {sizeof custom,
                                       "com.example",
                                       "Relu",
                                       .layouts = RESTRIDE_LAYOUT_BIT(RESTRIDE_LAYOUT_PLANAR),
                                       .infer = infer_like_input,
                                       .run = refuse_to_run};
    const struct import_options options = {.custom_ops = (const restride_custom_op *[]){&custom}, .custom_op_count = 1};
    const char *source = "input %x : float32[2]\n"
                         "%y = com.example::Relu(%x) {a=1, b=1.0, c=\"1\", d=[1], e=[1.0], f=[], g=[.]} : float32[2]\n"
                         "output %y\n";
    struct graph *graph = parse(source, &options);
    for (size_t i = 0; i < 5; i++)
        REQUIRE(graph->first->attrs.items[i].kind == RESTRIDE_ATTR_INT + i);
    require_printed(graph, SIZE_MAX, source);
    require_refused(source, "line 2: there is no operator com.example::Relu");
}

static void given_shape_replaces_a_symbol_everywhere(void)
{
    restride_input_shape shape = {.name = "x", .shape = {2, {5, -1}}};
    const struct import_options options = {.shapes = &shape, .shape_count = 1};
    const char *source = "input %x : float32[n,m]; %d = Dims() {values=[2*n,m]}; output %d";
    require_printed(parse(source, &options), SIZE_MAX,
                    "input %x : float32[5,m]\n%d = Dims() {values=[10,m]} : int64[2]\noutput %d\n");
    shape.name = "z";
    struct graph *graph;
    REQUIRE_ERROR(graph_parse(source, &options, &graph), "no input of the model");
}

static void mistakes_name_their_line_and_cause(void)
{
    require_refused("", "no outputs");
    require_refused("# a comment\rhello", "found \"hello\"");
    require_refused("\n\nhello", "line 3: expected input, const, output or a node, but found \"hello\"");
    require_refused("input %x : float31[2]", "no element type \"float31\"");
    require_refused("input %x : float32[-2]", "must be a size or a name");
    require_refused("input %x : float32[1,1,1,1,1,1,1,1,1,1,1,1,1]", "rank 13");
    require_refused("input %x : bool[]; input %x : bool[]", "%x is defined twice");
    require_refused("input %\"x : bool[]", "a closing quote");
    require_refused("%y = Relu(%y)", "%y is not defined");
    require_refused("%y = Relu(1.0", "expected \")\", but the line ends");
    require_refused("%y = Relu(1.0) {alpha=1}", "Relu \"y\": there is no attribute alpha");
    require_refused("%y = Softmax([1.0]) {axis=0.5}", "the attribute axis: expected an integer");
    require_refused("%y = Relu([1.0]) : float32[2]", "stated to be float32[2], but is float32[1]");
    require_refused("%y = Dims() {values=[n]}", "a dim that no input has");
    require_refused("const %c : int8[2] = [1]", "lists 1 elements, but its shape [2] has 2");
    require_refused("const %c : int8[1] = [128]", "128 does not fit in int8");
    require_refused("const %c : int8[n] = fill(0)", "must be sizes");
    require_refused("const %c : int8[9999999999,9999999999] = fill(0)", "constant \"c\"");
}

static void every_cut_of_a_text_is_parsed_or_refused(void)
{
    char source[] =
        "input %\"x\\x41\" : float32[n,2]; const %w : float32[2,2] = random(1, 0.5)\n"
        "%y = MatMul(%\"xA\", %w, [1.0,2e0]) {activation=Relu} : float32[n,2] from \"m\"; output %y as \"z\"";
    size_t accepted = 0;
    for (size_t length = sizeof source; length-- > 0;) {
        source[length] = '\0';
        struct graph *graph;
        accepted += graph_parse(source, NULL, &graph) == RESTRIDE_OK;
        graph_free(graph);
    }
    /* The whole, and the cuts before and after the blank that follows `output %y`. */
    REQUIRE(accepted == 3);
}

static void nested_bodies_print_as_they_were_parsed(void)
{
    require_round_trip("input %x : float32[n]\n"
                       "input %go : bool[]\n"
                       "const %count : int64[] = [3]\n"
                       "%y = Loop(%count, %go, %x) {carried=1} body {\n"
                       "    input %i : int64[]\n"
                       "    input %go : bool[]\n"
                       "    input %x : float32[m]\n"
                       "    %y = If(%go, %x) then {\n"
                       "        input %x : float32[k]\n"
                       "        const %count : float32[] = [2.0]\n"
                       "        %y = Mul(%x, %count) : float32[k]\n"
                       "        output %y\n"
                       "    } else {\n"
                       "        input %x : float32[k]\n"
                       "        output %x\n"
                       "    } : float32[m]\n"
                       "    output %go\n"
                       "    output %y\n"
                       "} : float32[$0] from \"loop\"\n"
                       "output %y\n",
                       NULL);
}

static void containers_print_as_they_were_parsed(void)
{
    require_round_trip("input %s : optional<sequence<float32[2,3]>>\n"
                       "input %o : optional<int64[*]>\n"
                       "%e = SequenceEmpty() : sequence<float32[-]>\n"
                       "%t = OptionalGetElement(%s) : sequence<float32[2,3]>\n"
                       "output %t\n",
                       NULL);
}

static void faults_in_bodies_are_refused_with_their_line(void)
{
    require_refused("input %c : bool[]\n%y = If(%c) then {\n output %c\n}", "line 3: %c is not defined");
    require_refused("input %c : bool[]\n%y = If(%c) then { output 1 }\n", "expected else");
    require_refused("input %c : bool[]\n%y = If(%c) then { output 1 } else { output 2", "expected \"}\"");
    require_refused("output 1 }", "closes no body");
    require_refused("%e = SequenceEmpty() : float32[]", "but is a sequence");
}

TEST_MAIN(TEST(nested_bodies_print_as_they_were_parsed), TEST(containers_print_as_they_were_parsed),
          TEST(faults_in_bodies_are_refused_with_their_line), TEST(graph_prints_as_it_was_parsed),
          TEST(shorthands_mean_the_long_form), TEST(any_name_survives), TEST(equal_names_are_told_apart),
          TEST(extreme_elements_survive), TEST(generated_constants_cover_their_ranges),
          TEST(large_constant_is_left_out_and_then_refused), TEST(custom_operator_keeps_the_kinds_of_its_attributes),
          TEST(given_shape_replaces_a_symbol_everywhere), TEST(mistakes_name_their_line_and_cause),
          TEST(every_cut_of_a_text_is_parsed_or_refused))
