#include "frontend/text/parse.h"
#include "ir/tensor/element.h"
#include "serialize/compress.h"
#include "serialize/onnx/writer.h"
#include "serialize/openvino/writer.h"
#include "tests/support/suite.h"
#include "tests/support/system.h"
#include "tests/support/temp_folder.h"

#include <math.h>
#include <string.h>

static const char twin_weights[] = "input %x : float32[batch,64]\n"
                                   "const %a : float32[64,64] = random(1); const %b : float32[64,64] = random(1)\n"
                                   "%t = MatMul(%x, %a); %y = MatMul(%t, %b); output %y";

static restride_status write_text(const char *text, struct export_options options)
{
    struct graph *graph;
    struct export_result result;
    REQUIRE_OK(graph_parse(text, NULL, &graph));
    options.version = "1";
    const restride_status status =
        (strstr(options.path, ".xml") ? openvino_write : onnx_write)(graph, &options, &result);
    graph_free(graph);
    return status;
}

static uint64_t size_of(const char *name)
{
    struct byte_source *source;
    REQUIRE_OK(source_open(temp_path(name), &source));
    const uint64_t size = source_size(source);
    source_release(source);
    return size;
}

static void equal_weights_are_stored_once(void)
{
    REQUIRE_OK(write_text(twin_weights, (struct export_options){temp_path("twins.xml"), .compresses = true}));
    REQUIRE(size_of("twins.bin") == 64 * 64 * sizeof(uint16_t));
}

static void large_onnx_weights_go_to_their_own_file_and_read_back(void)
{
    REQUIRE_OK(write_text(twin_weights, (struct export_options){temp_path("big.onnx"), .most_onnx_bytes = 4096}));
    REQUIRE(size_of("big.onnx.data") == 64 * 64 * sizeof(float));
    struct graph *graphs[2];
    REQUIRE_OK(graph_parse(twin_weights, NULL, &graphs[0]));
    REQUIRE_OK(frontend_import(temp_path("big.onnx"), NULL, &graphs[1]));
    struct value *weights = graphs[1]->last->inputs[1];
    REQUIRE_OK(value_load(weights));
    REQUIRE(memcmp(weights->tensor.data, graphs[0]->last->inputs[1]->tensor.data, weights->constant->bytes) == 0);
    graph_free(graphs[0]);
    graph_free(graphs[1]);
}

static void a_link_at_the_name_of_the_external_data_is_replaced(void)
{
    SKIP_UNLESS(make_symbolic_link(temp_file("notes", "mine", 4), temp_path("linked.onnx.data")));
    REQUIRE_OK(write_text(twin_weights, (struct export_options){temp_path("linked.onnx"), .most_onnx_bytes = 4096}));
    REQUIRE(size_of("linked.onnx.data") == 64 * 64 * sizeof(float) && size_of("notes") == 4);
}

static void weights_of_bodies_share_the_external_file(void)
{
    const char *text =
        "input %c : bool[]; input %x : float32[1,64]\n%y = If(%c, %x) then {\n"
        "input %x : float32[1,64]; const %w : float32[64,64] = fill(0.5); %y = MatMul(%x, %w); output %y\n"
        "} else {\n"
        "input %x : float32[1,64]; const %w : float32[64,64] = fill(0.5); %y = MatMul(%x, %w); output %y\n"
        "}; output %y";
    REQUIRE_OK(write_text(text, (struct export_options){temp_path("bodies.onnx"), .most_onnx_bytes = 4096}));
    REQUIRE(size_of("bodies.onnx.data") == 64 * 64 * sizeof(float));
    struct graph *graph;
    REQUIRE_OK(frontend_import(temp_path("bodies.onnx"), NULL, &graph));
    for (size_t b = 0; b < MOST_BODIES; b++) {
        struct value *weights = graph->last->bodies[b]->last->inputs[1];
        REQUIRE_OK(value_load(weights));
        REQUIRE(((const float *)weights->tensor.data)[64 * 64 - 1] == 0.5F);
    }
    graph_free(graph);
}

static void one_error_names_every_node_that_cannot_be_expressed(void)
{
    const char *text = "input %x : float32[1,1,2,2,2,2]\n%a = MaxPool(%x) {kernel_shape=[1,1,1,2]}\n%r = Relu(%a)\n"
                       "%b = AveragePool(%r) {kernel_shape=[2,1,1,1]}\noutput %b";
    REQUIRE_ERROR(write_text(text, (struct export_options){temp_path("refused.xml")}),
                  "more than 3 spatial axes: MaxPool \"a\", AveragePool \"b\"");
}

static void nodes_after_a_refused_one_leave_the_refusal_as_it_is(void)
{
    const char *text = "input %x : float32[1,1,2,2,2,2]\n%a, %i = MaxPool(%x) {kernel_shape=[1,1,1,2]}\n"
                       "%b = Pad(%a, [1,0], _, [1])\n%c = Pad(%i, [1,1], _, [2]) {mode=wrap}\noutput %b\noutput %c";
    REQUIRE_ERROR(write_text(text, (struct export_options){temp_path("refused.xml")}),
                  "more than 3 spatial axes: MaxPool \"a\"");
    REQUIRE(!strstr(status_message(), "Pad"));
}

static void fused_operator_is_not_written_as_onnx(void)
{
    const char *text = "input %x : float32[1,8]; const %w : int4[8,8] = integers(1)\n"
                       "%y = WeightOnlyMatMul(%x, %w) {block_size=8}; output %y";
    REQUIRE_ERROR(write_text(text, (struct export_options){temp_path("refused.onnx")}),
                  "ONNX has no such operator: WeightOnlyMatMul \"y\"");
}

static bool counts_down(void *context)
{
    return (*(int *)context)-- == 0;
}

static void cancelling_at_any_moment_leaves_both_earlier_files(void)
{
    temp_file("kept.bin", "old", 3);
    const char *path = temp_file("kept.xml", "old", 3);
    for (int moment = 0;; moment++) {
        int left = moment;
        if (write_text(twin_weights, (struct export_options){path, .is_cancelled = counts_down, .context = &left}) ==
            RESTRIDE_OK)
            break;
        REQUIRE(left < 0 && size_of("kept.xml") == 3 && size_of("kept.bin") == 3);
    }
    REQUIRE(size_of("kept.xml") > 3 && size_of("kept.bin") == 64 * 64 * sizeof(float));
}

static void compression_rounds_to_nearest_even_and_clamps(void)
{
    for (uint32_t bits = 0; bits < 0x7bff; bits++) {
        const float middle = (float16_to_float((uint16_t)bits) + float16_to_float((uint16_t)(bits + 1))) / 2;
        const float values[] = {middle, nextafterf(middle, 0), -nextafterf(middle, INFINITY)};
        uint16_t halves[COUNT_OF(values)];
        float16_compress(halves, values, COUNT_OF(values));
        REQUIRE(halves[0] == bits + (bits & 1) && halves[1] == bits && halves[2] == 0x8001 + bits);
    }
    uint16_t halves[3];
    float16_compress(halves, (const float[]){1e9F, -INFINITY, NAN}, 3);
    REQUIRE(halves[0] == 0x7bff && halves[1] == 0xfc00 && isnan(float16_to_float(halves[2])));
}

TEST_MAIN(TEST(fused_operator_is_not_written_as_onnx), TEST(equal_weights_are_stored_once),
          TEST(large_onnx_weights_go_to_their_own_file_and_read_back),
          TEST(a_link_at_the_name_of_the_external_data_is_replaced), TEST(weights_of_bodies_share_the_external_file),
          TEST(one_error_names_every_node_that_cannot_be_expressed),
          TEST(nodes_after_a_refused_one_leave_the_refusal_as_it_is),
          TEST(cancelling_at_any_moment_leaves_both_earlier_files), TEST(compression_rounds_to_nearest_even_and_clamps))
