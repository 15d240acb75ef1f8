/* The passes meet each other's patterns in orders that no one thought of. */
#include "frontend/text/parse.h"
#include "tests/support/rewrites.h"

#include <stdlib.h>
#include <string.h>

static const char *const declarations =
    "input %v0 : float32[n,4,4,4]; const %w : float32[4,4,1,1] = random(1, 0.5);"
    "const %c : float32[4] = random(2, 0.4, 1); const %k : float32[4,1,1] = random(3)";

/* @ is the new value, and A and B are earlier ones. */
static const char *const pieces[] = {
    "@ = Conv(A, %w)",
    "@p = Pad(A, [0,0,1,0,0,0,1,2]); const @w : float32[4,4,3,3] = random(4, 0.2); @ = Conv(@p, @w)",
    "@p = Pad(A, [0,0,1,0,0,0,0,1]); @ = MaxPool(@p) {kernel_shape=[2,2]}",
    "@p = Pad(A, [0,0,1,0,0,0,0,1]); @ = AveragePool(@p) {kernel_shape=[2,2]}",
    "const @w : float32[4,4] = random(5, 0.5); @ = MatMul(A, @w)",
    "const @w : float32[4,4] = random(6, 0.5); @t = Transpose(@w); @ = MatMul(A, @t)",
    "@q = Mul(A, 0.125); @s = MatMul(@q, B); @ = Softmax(@s)",
    "@ = BatchNormalization(A, %c, %c, %c, %c)",
    "@ = Transpose(A) {perm=[0,2,3,1]}",
    "@ = Transpose(A) {perm=[0,3,1,2]}",
    "@ = Transpose(A) {perm=[0,1,3,2]}",
    "@ = Add(A, B)",
    "@ = Sub(A, B)",
    "@ = Add(%c, A)",
    "@ = Add(A, %k)",
    "@ = Mul(A, %k)",
    "@ = Div(A, %c)",
    "@ = Mul(A, 1.0)",
    "@ = Relu(A)",
    "@ = Clip(A, -1.0, 2.0)",
    "@ = Identity(A)",
    "@g = Sigmoid(B); @ = Mul(A, @g)",
    "@ = ReduceMean(A, [1])",
    "@m = ReduceMax(A, [1,2]) {keepdims=0}; @ = Unsqueeze(@m, [1,2])",
    ("@m = ReduceMean(A, [3]); @d = Sub(A, @m); @p = Pow(@d, 2.0); @v = ReduceMean(@p, [3]); @e = Add(@v, 0.5);"
     "@s = Sqrt(@e); @ = Div(@d, @s)"),
    "@g = Gather(A, -1) {axis=2}; @ = Unsqueeze(@g, [2])",
    "@s = Shape(B); @f = Flatten(A); @ = Reshape(@f, @s)",
    "@r = Reshape(A, [0,2,2,4,4]); @t = Transpose(@r) {perm=[0,2,1,3,4]}; @ = Reshape(@t, [0,4,4,4])",
    "@a, @b = Split(A, [2,2]) {axis=1}; @c = Tanh(@b); @ = Concat(@a, @c) {axis=1}",
    "@c = Concat(A, B) {axis=1}; @ = Gather(@c, [1,0,-1,-2]) {axis=1}",
    "@c = Concat(A, B, A) {axis=1}; @ = Slice(@c, [-6], [-2], [1])",
};

static void append_piece(struct text *text, const char *piece, int index, int a, int b)
{
    for (const char *c = piece; *c; c++) {
        const bool is_operand = (*c == 'A' || *c == 'B') && strchr(",)", c[1]);
        if (is_operand || *c == '@')
            text_format(text, "%%v%d", *c == '@' ? index : *c == 'A' ? a : b);
        else
            text_append_bytes(text, c, 1);
    }
    text_append(text, "\n");
}

/* Whether the last piece fits the shapes. It takes a fixed batch to tell that of a Reshape. */
static bool is_valid(const struct text *body, int last)
{
    struct text whole = {0};
    text_format(&whole, "%s\n%soutput %%v%d", declarations, body->chars, last);
    struct graph *graph;
    const restride_input_shape shape = {.shape = {4, {2, 4, 4, 4}}};
    const bool valid =
        graph_parse(whole.chars, &(struct import_options){.shapes = &shape, .shape_count = 1}, &graph) == RESTRIDE_OK;
    graph_free(graph);
    text_free(&whole);
    return valid;
}

static void random_graphs_keep_their_results(void)
{
    enum { GRAPHS = 200, PIECES = 10 };
    unsigned short seed[3] = {1, 2, 3};
    for (int trial = 0; trial < GRAPHS; trial++) {
        struct text body = {0};
        for (int index = 1; index <= PIECES;) {
            const size_t length = body.length;
            const char *piece = pieces[(size_t)nrand48(seed) % COUNT_OF(pieces)];
            const int a = nrand48(seed) % 4 ? index - 1 : (int)(nrand48(seed) % index);
            append_piece(&body, piece, index, a, (int)(nrand48(seed) % index));
            if (is_valid(&body, index))
                index++;
            else
                body.length = length;
        }
        text_format(&body, "output %%v%d; output %%v%ld as \"other\"", PIECES, nrand48(seed) % PIECES);
        REQUIRE_REWRITE(NULL, declarations, body.chars, NULL);
        text_free(&body);
    }
}

TEST_MAIN(TEST(random_graphs_keep_their_results))
