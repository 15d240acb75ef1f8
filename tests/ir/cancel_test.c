/* A reference whose work can far outgrow its operands must end when its run is cancelled. */
#include "base/memory.h"
#include "frontend/text/parse.h"
#include "ir/node_call.h"
#include "ir/ops/tensor.h"
#include "tests/support/suite.h"

static void give_zeros(struct arena *arena, const struct tensor *tensor)
{
    if (tensor && !tensor->data)
        REQUIRE(((struct tensor *)tensor)->data = arena_array(arena, tensor_bytes(tensor), 1));
}

static void long_references_look_at_the_flag(void)
{
    static const char *const nodes[] = {
        "%y = MatMul(%x, %x)",
        "%y = Conv(%x, %x)",
        "%y = ConvTranspose(%x, %x)",
        "input %q : uint8[2,2]; %y = MatMulInteger(%q, %q)",
        "input %o : float32[1,8,1,1]; %y = DeformConv(%x, %x, %o)",
        "%y = MaxPool(%x) {kernel_shape=[2,2]}",
        "%y = AveragePool(%x) {kernel_shape=[2,2]}",
        "%y = LRN(%x) {size=3}",
        "%y = Resize(%x, _, _, [1,1,3,3]) {mode=cubic}",
        "%y = Det(%x)",
        "input %r : float32[1,4]; %y = RoiAlign(%x, %r, [0])",
        "input %r : float32[1,5]; %y = MaxRoiPool(%x, %r) {pooled_shape=[1,1]}",
        "%y = RNN(%v, %v, %v)",
        "%y, %s = LinearAttention(%v, %v, %v) {q_num_heads=1, kv_num_heads=1, update_rule=linear}",
        ("input %t : int64[2]; %y = TfIdfVectorizer(%t) {min_gram_length=1, max_gram_length=1, max_skip_count=0, "
         "mode=TF, ngram_counts=[0], ngram_indexes=[0], pool_int64s=[7]}"),
    };
    for (size_t n = 0; n < COUNT_OF(nodes); n++) {
        struct graph *graph;
        struct arena arena = {0};
        struct op_call *call;
        const char *text =
            arena_format(&arena, "input %%x : float32[1,1,2,2]; input %%v : float32[1,2,2]; %s; output %%y", nodes[n]);
        REQUIRE_OK(graph_parse(text, NULL, &graph));
        REQUIRE_OK(node_call_create(graph, graph->outputs.items[0].value->producer, &call));
        REQUIRE_OK(op_infer(call));
        for (size_t i = 0; i < call->input_count; i++)
            give_zeros(&arena, call->inputs[i]);
        for (size_t i = 0; i < call->output_count; i++)
            give_zeros(&arena, call->outputs[i]);
        bool is_cancelled = false;
        call->is_cancelled = &is_cancelled;
        REQUIRE_OK(op_evaluate(call));
        is_cancelled = true;
        REQUIRE_THAT(op_evaluate(call) == RESTRIDE_CANCELLED, "%s", nodes[n]);
        memory_free(call);
        graph_free(graph);
        arena_free(&arena);
    }
}

TEST_MAIN(TEST(long_references_look_at_the_flag))
