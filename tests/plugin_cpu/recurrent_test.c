#include "tests/support/compare.h"
#include "tests/support/suite.h"
#include "tests/support/temp_folder.h"

#include <string.h>

static const struct comparison on_the_kernel = {.expected_kernel = "recurrent", .tolerance = 2e-5};

static const struct cell_case {
    const char *op, *attrs;
    int gates;
} cells[] = {{"LSTM", "", 4}, {"GRU", "", 3}, {"GRU", ", linear_before_reset=1", 3}, {"RNN", "", 1}};

struct sizes {
    int steps, batch, features, hidden;
};

static const char *layer_text(const struct cell_case *cell, struct sizes sizes, const char *direction,
                              const char *lengths)
{
    const int directions = direction[0] == 'b' ? 2 : 1, rows = cell->gates * sizes.hidden;
    const bool is_lstm = cell->gates == 4;
    return model_text(
        "input %%x : float32[%d,%d,%d]\ninput %%h : float32[%d,%d,%d]\n"
        "const %%w : float32[%d,%d,%d] = random(1, 0.3)\nconst %%r : float32[%d,%d,%d] = random(2, 0.1)\n"
        "const %%b : float32[%d,%d] = random(3)\nconst %%c : float32[%d,%d,%d] = random(4)\n"
        "%%y, %%last%s = %s(%%x, %%w, %%r, %%b, %s, %%h%s) {direction=%s%s}\noutput %%y\noutput %%last\n%s",
        sizes.steps, sizes.batch, sizes.features, directions, sizes.batch, sizes.hidden, directions, rows,
        sizes.features, directions, rows, sizes.hidden, directions, 2 * rows, directions, sizes.batch, sizes.hidden,
        is_lstm ? ", %memory" : "", cell->op, lengths, is_lstm ? ", %c" : "", direction, cell->attrs,
        is_lstm ? "output %memory\n" : "");
}

static void every_cell_in_every_direction(void)
{
    static const char *const directions[] = {"forward", "reverse", "bidirectional"};
    static const struct sizes sizes[] = {{1, 1, 1, 1}, {4, 1, 5, 16}, {3, 9, 7, 21}};
    for (size_t c = 0; c < COUNT_OF(cells); c++)
        for (size_t d = 0; d < COUNT_OF(directions); d++)
            for (size_t s = 0; s < COUNT_OF(sizes); s++)
                compare_on_every_isa(layer_text(&cells[c], sizes[s], directions[d], "_"), &on_the_kernel);
}

static void long_sequences_and_large_batches_are_taken_in_parts(void)
{
    for (size_t c = 0; c < COUNT_OF(cells); c++) {
        compare_on_every_isa(layer_text(&cells[c], (struct sizes){101, 2, 3, 5}, "bidirectional", "_"), &on_the_kernel);
        compare_on_every_isa(layer_text(&cells[c], (struct sizes){3, 101, 3, 5}, "reverse", "_"), &on_the_kernel);
    }
}

static void threads_share_the_units_of_a_wide_cell(void)
{
    for (size_t c = 0; c < COUNT_OF(cells); c++) {
        const int hidden = cells[c].gates == 1 ? 400 : 203;
        compare_on_every_isa(layer_text(&cells[c], (struct sizes){3, 1, 9, hidden}, "forward", "_"), &on_the_kernel);
        compare_on_every_isa(layer_text(&cells[c], (struct sizes){3, 3, 9, 160}, "reverse", "[2,0,3]"), &on_the_kernel);
    }
}

static void sequences_end_at_their_own_lengths(void)
{
    for (size_t c = 0; c < COUNT_OF(cells); c++) {
        compare_on_every_isa(layer_text(&cells[c], (struct sizes){50, 5, 3, 9}, "bidirectional", "[7,0,41,1,20]"),
                             &on_the_kernel);
        compare_on_every_isa(layer_text(&cells[c], (struct sizes){2, 2, 3, 9}, "forward", "[0,0]"), &on_the_kernel);
    }
}

static void every_activation_and_option(void)
{
    static const struct cell_case cases[] = {
        {"LSTM", ", clip=0.7, input_forget=1", 4},
        {"LSTM",
         ", activations=\"HardSigmoid,Softsign,ScaledTanh,Sigmoid,Elu,Affine\", activation_alpha=[0.3,1.5,0.9,0.5], "
         "activation_beta=[0.4,0.7,0.1]",
         4},
        {"GRU", ", activations=\"Sigmoid,Softplus,HardSigmoid,LeakyRelu\", clip=2.0", 3},
        {"RNN", ", activations=\"Relu,ThresholdedRelu\", activation_alpha=[0.0]", 1},
    };
    for (size_t c = 0; c < COUNT_OF(cases); c++)
        compare_on_every_isa(layer_text(&cases[c], (struct sizes){4, 3, 6, 19}, "bidirectional", "_"), &on_the_kernel);
}

static void computed_weights_peepholes_and_the_batch_first(void)
{
    compare_on_every_isa("input %x : float32[3,4,6]\ninput %w : float32[2,72,6]\ninput %large : float32[2,72,18]\n"
                         "input %p : float32[2,54]\ninput %c : float32[3,2,18]\n%r = Mul(%large, 0.05)\n"
                         "_, _, %last = LSTM(%x, %w, %r, _, _, _, %c, %p) {direction=bidirectional, layout=1}\n"
                         "output %last\n",
                         &on_the_kernel);
}

static void count_reorders(const struct plan *plan, void *context)
{
    *(size_t *)context = count_steps(plan, "Reorder", true);
}

static void stacked_layers_need_no_copy_between_them(void)
{
    size_t reorders = 1;
    compare_with_reference(
        "input %x : float32[5,3,32]\nconst %w : float32[2,64,32] = random(1, 0.2)\n"
        "const %r : float32[2,64,16] = random(2, 0.2)\n"
        "%a = LSTM(%x, %w, %r) {direction=bidirectional}\n%t = Transpose(%a) {perm=[0,2,1,3]}\n"
        "%joined = Reshape(%t, [0,0,-1])\n%y = LSTM(%joined, %w, %r) {direction=bidirectional}\noutput %y\n",
        &(struct comparison){.inspect = count_reorders, .context = &reorders});
    CU_ASSERT_EQUAL(reorders, 0);
}

static void a_length_past_the_steps_is_an_error(void)
{
    static const char text[] = "input %n : int32[1]\nconst %x : float32[2,1,1] = fill(1)\n"
                               "const %w : float32[1,1,1] = fill(1)\n%y = RNN(%x, %w, %w, _, %n)\noutput %y\n";
    restride_model *model;
    restride_request *request;
    REQUIRE_OK(restride_model_load(temp_file("rnn.rir", text, strlen(text)), NULL, &model));
    REQUIRE_OK(restride_request_create(model, &request));
    int32_t length = 3;
    REQUIRE_OK(restride_request_set_input(request, 0, &(restride_tensor){RESTRIDE_INT32, {1, {1}}, &length}));
    REQUIRE_ERROR(restride_request_run(request), "a sequence has the length 3, but the input has 2 steps");
    length = -1;
    REQUIRE_ERROR(restride_request_run(request), "a sequence has the length -1");
    restride_request_free(request);
    restride_model_free(model);
}

TEST_MAIN(TEST(every_cell_in_every_direction), TEST(long_sequences_and_large_batches_are_taken_in_parts),
          TEST(threads_share_the_units_of_a_wide_cell), TEST(sequences_end_at_their_own_lengths),
          TEST(every_activation_and_option), TEST(computed_weights_peepholes_and_the_batch_first),
          TEST(stacked_layers_need_no_copy_between_them), TEST(a_length_past_the_steps_is_an_error))
