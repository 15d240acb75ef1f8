/* The kernels of transformers against the reference implementations. */
#include "tests/support/compare.h"
#include "tests/support/suite.h"

#include <math.h>

struct sizes {
    int batch, heads, groups, queries, keys, depth, width;
};

/* One query over a long cache, a few over a short one, and blocks with tails on every side. */
static const struct sizes sizes[] = {
    {1, 9, 3, 1, 700, 64, 64}, {2, 4, 2, 2, 37, 24, 17},  {1, 2, 1, 1, 1, 1, 1},
    {2, 4, 2, 19, 45, 20, 33}, {1, 2, 2, 70, 300, 16, 8}, {3, 1, 1, 9, 9, 7, 5},
};

static void compare_attention(const char *more_inputs, const char *attributes, struct comparison comparison)
{
    comparison.expected_kernel = "attention";
    for (const struct sizes *size = sizes; size < sizes + COUNT_OF(sizes); size++)
        compare_on_every_isa(
            model_text("input %%q : float32[%1$d,%2$d,%4$d,%6$d]; input %%k : float32[%1$d,%3$d,%5$d,%6$d]\n"
                       "input %%v : float32[%1$d,%3$d,%5$d,%7$d]; input %%m : float32[%1$d,1,%4$d,%5$d]\n"
                       "input %%n : int64[%1$d]; const %%sinks : float32[%2$d,1,1] = random(1, 3)\n"
                       "const %%keys : int64[] = [%5$d]; const %%queries : int64[] = [%4$d]\n"
                       "%%counts = Sub(%%keys, %%n); %%offsets = Sub(%%counts, %%queries)\n"
                       "%%y = Attention(%%q, %%k, %%v%8$s) {%9$s}; output %%y",
                       size->batch, size->heads, size->groups, size->queries, size->keys, size->depth, size->width,
                       more_inputs, attributes),
            &comparison);
}

static void heads_share_keys_in_groups(void)
{
    compare_attention("", "", (struct comparison){0});
    compare_attention(", %m", "scale=0.3, softcap=1.5", (struct comparison){0});
}

static void counts_and_windows_hide_keys(void)
{
    compare_attention(", _, %counts, %offsets", "right_window_size=0", (struct comparison){0});
    compare_attention(", %m, %counts, %offsets", "left_window_size=5, right_window_size=0", (struct comparison){0});
    compare_attention("", "left_window_size=20, right_window_size=3", (struct comparison){0});
}

static void sinks_take_their_share(void)
{
    compare_attention(", _, %counts, %offsets, %sinks", "right_window_size=0", (struct comparison){0});
}

/* Input 3 decides the mask: whole rows, and the later keys of others, are hidden. */
static void hide_long_runs(size_t index, restride_tensor *tensor)
{
    const int64_t *dims = tensor->shape.dims;
    for (int64_t i = 0; index == 3 && i < dims[0] * dims[2] * dims[3]; i++)
        if (i / dims[3] % 7 == 1 || i % dims[3] > dims[3] / 3)
            ((float *)tensor->data)[i] = -INFINITY;
}

static void rows_that_see_nothing_are_nan_or_zero(void)
{
    static const char *const attributes[] = {"", "nan_to_zero=1", "blind_to_zero=1"};
    for (size_t i = 0; i < COUNT_OF(attributes); i++)
        compare_attention(", %m", attributes[i], (struct comparison){.fill_input = hide_long_runs});
}

/* The queries repeat in runs, and so do the mask's rows, in longer ones. */
static void repeat_rows(size_t index, restride_tensor *tensor)
{
    const int64_t *dims = tensor->shape.dims, run = index == 0 ? 11 : 17;
    float *data = tensor->data;
    for (int64_t i = 0; (index == 0 || index == 3) && i < dims[0] * dims[1] * dims[2] * dims[3]; i++)
        data[i] = data[i - i / dims[3] % run * dims[3]];
}

static void equal_queries_differ_by_what_they_see(void)
{
    compare_attention(", %m", "", (struct comparison){.fill_input = repeat_rows});
    compare_attention("", "right_window_size=0", (struct comparison){.fill_input = repeat_rows});
}

static void rotary_turns_halves_neighbours_and_a_part(void)
{
    static const struct {
        int size, angles;
        const char *attributes;
    } cases[] = {{64, 32, ""},
                 {22, 11, "interleaved=1"},
                 {70, 35, "interleaved=1"},
                 {40, 9, "rotary_embedding_dim=18"},
                 {38, 38, "by_element=1"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        compare_on_every_isa(
            model_text("input %%x : float32[2,5,3,%1$d]; input %%c : float32[2,1,5,%2$d]; input %%s : float32[5,%2$d]\n"
                       "%%h = Transpose(%%x) {perm=[0,2,1,3]}; %%y = RotaryEmbedding(%%h, %%c, %%s) {%3$s}; output %%y",
                       cases[i].size, cases[i].angles, cases[i].attributes),
            &(struct comparison){.expected_kernel = "rotary"});
}

static void each_sample_appends_at_its_own_row(void)
{
    compare_on_every_isa("input %past : float32[3,2,4,9]; input %new : float32[3,2,2,9]; input %starts : int64[3]\n"
                         "%y = AppendToCache(%past, %new, %starts, 7); output %y",
                         &(struct comparison){.expected_kernel = "append_to_cache"});
}

static void tokens_meet_only_their_experts(void)
{
    static const char *const weights[][2] = {
        {"float32[3,37,64] = random(1)", "%b)"},
        {"uint4[3,37,64] = random(1, 7, 8)", "%b, %s, %z) {block_size=32}"},
        {"uint8[3,37,64] = random(1, 100, 128)", "_, %s, %z) {block_size=32}"},
    };
    for (int tokens = 1; tokens < 30; tokens += 22)
        for (size_t i = 0; i < COUNT_OF(weights); i++)
            compare_on_every_isa(
                model_text("input %%x : float32[%1$d,64]; input %%i : int64[%1$d,2]; const %%w : %2$s\n"
                           "const %%b : float32[3,37] = random(2); const %%s : float32[3,37,2] = random(3)\n"
                           "const %%z : float32[3,37,2] = integers(4); %%y = ExpertMatMul(%%x, %%w, %%i, %3$s\n"
                           "output %%y",
                           tokens, weights[i][0], weights[i][1]),
                &(struct comparison){.expected_kernel = "expert_matmul"});
}

/* Each run of 32 has a 127 among smaller integers, so that quantising it loses nothing. */
static void fill_with_bytes(size_t index, restride_tensor *tensor)
{
    (void)index;
    for (int64_t i = 0; i < tensor->shape.dims[0] * tensor->shape.dims[1]; i++)
        ((float *)tensor->data)[i] = (float)(i % 32 == 5 ? -127 : i * 37 % 255 - 127) * (float)(1 << (i / 32 % 3));
}

static void quantised_inputs_have_exact_sums(void)
{
    static const char *const weights[] = {"uint4[41,192] = random(1, 8, 8)", "uint8[41,192] = random(1, 128, 128)"};
    for (int rows = 1; rows < 12; rows += rows)
        for (size_t i = 0; i < 2 * COUNT_OF(weights); i++) {
            const char *text =
                model_text("input %%x : float32[%d,192]; const %%w : %s; const %%s : float32[41,3] = random(2)\n"
                           "const %%z : float32[41,3] = integers(3); %%y = WeightOnlyMatMul(%%x, %%w, _, _, %%s%s)"
                           " {block_size=64, transpose_b=1, accuracy_level=4}; output %%y",
                           rows + rows / 2, weights[i / 2], i % 2 ? ", %z" : "");
            compare_on_every_isa(text, &(struct comparison){.fill_input = fill_with_bytes});
            compare_on_every_isa(text, &(struct comparison){.tolerance = 1e-2});
        }
}

TEST_MAIN(TEST(equal_queries_differ_by_what_they_see), TEST(heads_share_keys_in_groups),
          TEST(counts_and_windows_hide_keys), TEST(sinks_take_their_share), TEST(rows_that_see_nothing_are_nan_or_zero),
          TEST(rotary_turns_halves_neighbours_and_a_part), TEST(each_sample_appends_at_its_own_row),
          TEST(tokens_meet_only_their_experts), TEST(quantised_inputs_have_exact_sums))
