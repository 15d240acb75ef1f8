#include "tests/support/rewrites.h"

static const char *const pass = "merge-sibling-matmuls";
static const char *const siblings = "input %x : float32[n,3,2]; const %u : float32[2,2] = [1, 2, 3, 4];"
                                    "const %v : float32[2,1] = [5, 6]; const %t : float32[1,2] = [5, 6]";

static void siblings_become_one_product_and_a_split(void)
{
    REQUIRE_REWRITE(pass, siblings, "%a = MatMul(%x, %u); %b = MatMul(%x, %v, [7.0]); %y = Mul(%a, %b); output %y",
                    "const %w : float32[2,3] = [1, 2, 5, 3, 4, 6]; %m = MatMul(%x, %w, [0.0,0.0,7.0]);"
                    "%a, %b = Split(%m, [2,1]) {axis=-1}; %y = Mul(%a, %b); output %y");
    REQUIRE_REWRITE(pass, siblings,
                    "%a = MatMul(%x, %u) {transpose_b=1}; %b = MatMul(%x, %t) {transpose_b=1}; %y = Mul(%a, %b);"
                    "output %y",
                    "const %w : float32[3,2] = [1, 2, 3, 4, 5, 6]; %m = MatMul(%x, %w) {transpose_b=1};"
                    "%a, %b = Split(%m, [2,1]) {axis=-1}; %y = Mul(%a, %b); output %y");
}

static void unlike_siblings_stay(void)
{
    REQUIRE_UNCHANGED(pass, siblings,
                      "%a = MatMul(%x, %u) {activation=Relu}; %b = MatMul(%x, %v); %y = Mul(%a, %b); output %y");
    REQUIRE_UNCHANGED(pass, siblings, "%a = MatMul(%x, %u, _, %x); %b = MatMul(%x, %v); %y = Mul(%a, %b); output %y");
    REQUIRE_UNCHANGED(pass, siblings,
                      "%a = MatMul(%x, %u); %b = MatMul(%x, %t) {transpose_b=1}; %y = Mul(%a, %b); output %y");
    REQUIRE_UNCHANGED(pass, siblings, "%a = MatMul(%x, %u); %b = MatMul(%x, %v); output %a; output %b");
    REQUIRE_UNCHANGED(pass, siblings,
                      "%a = MatMul(%x, %u); %b = MatMul(%x, %v); %c = MatMul(%a, %u); %y = Mul(%c, %b); output %y");
}

static void large_weights_stay_apart(void)
{
    struct graph *graph = rewritten_graph(pass, "input %x : float32[1,1024]; const %u : float32[1024,2100] = fill(1);"
                                                "const %v : float32[1024,2100] = fill(2); %a = MatMul(%x, %u);"
                                                "%b = MatMul(%x, %v); %y = Mul(%a, %b); output %y");
    REQUIRE(graph->first->op == OP_MATMUL && graph->first->next->op == OP_MATMUL);
    graph_free(graph);
}

TEST_MAIN(TEST(siblings_become_one_product_and_a_split), TEST(unlike_siblings_stay), TEST(large_weights_stay_apart))
