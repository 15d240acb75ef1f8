#include "passes/pipeline.h"
#include "tests/support/rewrites.h"

#include <string.h>

static const char *const pass = NULL;

static void tensorflow_residual_block_keeps_only_its_outer_transposes(void)
{
    const char *declared = "input %x : float32[n,4,4,2]; const %w : float32[2,2,3,3] = random(1, 0.3)";
    REQUIRE_REWRITE(pass, declared,
                    "%p0 = Pad(%x, [0,1,1,0,0,1,1,0]); %i0 = Transpose(%p0) {perm=[0,3,1,2]};"
                    "%c0 = Conv(%i0, %w); %o0 = Transpose(%c0) {perm=[0,2,3,1]}; %b0 = Add(%o0, [1.0,2.0]);"
                    "%r0 = Relu(%b0); %p1 = Pad(%r0, [0,1,1,0,0,1,1,0]); %i1 = Transpose(%p1) {perm=[0,3,1,2]};"
                    "%c1 = Conv(%i1, %w); %o1 = Transpose(%c1) {perm=[0,2,3,1]}; %b1 = Add(%o1, [3.0,4.0]);"
                    "%s = Add(%b1, %r0); %g = Sigmoid(%s); %y = Mul(%s, %g); output %y",
                    "%i = Transpose(%x) {perm=[0,3,1,2]};"
                    "%a = Conv(%i, %w, [1.0,2.0]) {pads=[1,1,1,1], activation=Relu};"
                    "%b = Conv(%a, %w, [3.0,4.0], %a) {pads=[1,1,1,1], activation=Swish, activation_alpha=1};"
                    "%y = Transpose(%b) {perm=[0,2,3,1]}; output %y");
}

static void measuring_a_tensor_does_not_keep_it_from_fusing(void)
{
    const char *declared = "input %x : float32[batch,length,4]; const %w : float32[4,4] = random(1)";
    REQUIRE_REWRITE(pass, declared,
                    "%m = MatMul(%x, %w); %s = Shape(%m); %p = Slice(%s, [0], [2]);"
                    "%t = Concat(%p, [2,2]) {axis=0}; %r = Relu(%m); %y = Reshape(%r, %t); output %y",
                    "%m = MatMul(%x, %w) {activation=Relu}; %t = Dims() {values=[batch,length,2,2]};"
                    "%y = Reshape(%m, %t); output %y");
}

static void fused_node_remembers_its_source_nodes_in_order(void)
{
    struct graph *graph = rewritten_graph(
        pass, "input %x : float32[1,2,3]; const %w : float32[2,2,1] = random(1); %conv = Conv(%x, %w);"
              "%scale = Mul(%conv, 2.0); %gate = Sigmoid(%scale); %swish = Mul(%scale, %gate); output %swish");
    const struct node *node = graph->first;
    REQUIRE(graph->node_count == 1 && node->origins.count == 4);
    struct text names = {0};
    for (size_t i = 0; i < node->origins.count; i++)
        text_format(&names, "%s ", node->origins.items[i].name);
    REQUIRE_THAT(strcmp(names.chars, "conv scale gate swish ") == 0, "%s", names.chars);
    text_free(&names);
    graph_free(graph);
}

static void pipeline_stops_after_the_named_pass(void)
{
    struct graph *graph = rewritten_graph("remove-dead-nodes", "input %x : float32[2,2]; %m = MatMul(%x, %x);"
                                                               "%c = Mul(%m, 1.0); %y = Relu(%c); output %y");
    REQUIRE_ERROR(run_model_passes(graph, "polish"), "there is no pass \"polish\"; the passes are remove-dead-nodes, ");
    REQUIRE(graph->node_count == 3);
    REQUIRE_OK(run_model_passes(graph, "simplify"));
    REQUIRE(graph->node_count == 2);
    graph_free(graph);
}

static void converting_keeps_the_scales_of_a_fused_product(void)
{
    struct graph *graph =
        rewritten_graph("remove-dead-nodes", "input %a : uint8[2,2]; input %r : float32[2,2];"
                                             "%y = QuantizedMatMul(%a, %a, _, %r, 0.5) {activation=Relu}; output %y");
    REQUIRE_OK(run_conversion_passes(graph));
    REQUIRE(graph->node_count == 3 && !node_input(graph->first, 3) && node_input(graph->first, 4));
    graph_free(graph);
}

static void long_chains_need_no_deep_stack(void)
{
    enum { LENGTH = 5000 };
    struct text text = {0};
    text_append(&text, "input %live0 : float32[2,3]; input %dead0 : float32[2]; %t0 = Transpose(%live0)\n");
    for (int i = 1; i <= LENGTH; i++)
        text_format(&text, "%%dead%d = Neg(%%dead%d); %%t%d = Neg(%%t%d)\n", i, i - 1, i, i - 1);
    text_format(&text, "%%y = Transpose(%%t%d); output %%y", LENGTH);
    struct graph *graph = rewritten_graph(pass, text.chars);
    REQUIRE(graph->node_count == LENGTH);
    text_free(&text);
    graph_free(graph);
}

TEST_MAIN(TEST(converting_keeps_the_scales_of_a_fused_product),
          TEST(tensorflow_residual_block_keeps_only_its_outer_transposes),
          TEST(measuring_a_tensor_does_not_keep_it_from_fusing), TEST(fused_node_remembers_its_source_nodes_in_order),
          TEST(pipeline_stops_after_the_named_pass), TEST(long_chains_need_no_deep_stack))
