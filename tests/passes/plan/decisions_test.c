/* What the planner chooses, and the hazards that it must see. Each case checks the values too. */
#include "ir/tensor/desc.h"
#include "tests/support/compare.h"
#include "tests/support/loaded_model.h"
#include "tests/support/suite.h"

#include <string.h>

struct copies {
    size_t reorders, splits, concats; /* that are executed */
};

static void check_copies(const struct plan *plan, void *context)
{
    const struct copies *expected = context;
    const struct copies found = {count_steps(plan, "Reorder", true), count_steps(plan, "Split", true),
                                 count_steps(plan, "Concat", true)};
    REQUIRE_THAT(found.reorders == expected->reorders && found.splits == expected->splits &&
                     found.concats == expected->concats,
                 "%zu Reorders, %zu Splits and %zu Concats run, not %zu, %zu and %zu", found.reorders, found.splits,
                 found.concats, expected->reorders, expected->splits, expected->concats);
}

static void require_copies(const char *text, restride_options options, struct copies expected)
{
    compare_with_reference(
        text,
        &(struct comparison){.options = options, .tolerance = 5e-5, .inspect = check_copies, .context = &expected});
}

static const restride_options defaults = {0};

static void split_into_outputs_follows_its_mode(void)
{
    const char *text =
        "input %x : float32[16,12,81]; %a, %b, %c = Split(%x, [1,10,1]) {axis=1}; output %a; output %b; output %c";
    require_copies(text, defaults, (struct copies){.splits = 1});
    require_copies(text, (restride_options){.split = RESTRIDE_SPLIT_COPY}, (struct copies){.splits = 1});
    require_copies(text, (restride_options){.split = RESTRIDE_SPLIT_VIEW}, (struct copies){.reorders = 3});
    require_copies(text, (restride_options){.strided_outputs = true}, (struct copies){0});
}

static void check_only_first_output_is_copied(const struct plan *plan, void *context)
{
    (void)context;
    const struct plan_step *split = &plan->steps.items[0];
    REQUIRE(split->kind == STEP_SPLIT && split->bytes == desc_bytes(&split->outputs[0]->desc));
    REQUIRE(split->outputs[1]->buffer == split->inputs[0]->buffer);
}

static void split_is_decided_for_each_output(void)
{
    compare_with_reference(
        "input %x : float32[16,12,81]; %a, %b = Split(%x, [2,10]) {axis=1}; %y = Relu(%b); output %a; output %y",
        &(struct comparison){.inspect = check_only_first_output_is_copied});
}

static void view_of_split_survives_in_place_relu(void)
{
    compare_in_every_layout("input %x : float32[1,32,4,4]; %n = Neg(%x); %a, %b = Split(%n, [16,16]) {axis=1}; %r = "
                            "Relu(%n); %m = ReduceMax(%r, [1])\n"
                            "%s = Sub(%a, %b); %y = Add(%s, %m); output %y",
                            &(struct comparison){.options = {.split = RESTRIDE_SPLIT_VIEW}});
}

static void a_transposed_view_is_not_overwritten(void)
{
    compare_in_every_layout("input %x : float32[1,16,40,40]; %n = Softmax(%x); %t = Transpose(%n) {perm=[0,1,3,2]}; %s "
                            "= Add(%n, %t); %y = Softmax(%s); output %y",
                            &(struct comparison){0});
}

static const char *const dense_block =
    "input %x : float32[1,3,12,12]; const %w0 : float32[32,3,1,1] = random(1); const %w1 : float32[16,32,1,1] = "
    "random(2, 0.2)\n"
    "const %w2 : float32[16,48,1,1] = random(3, 0.2); const %w3 : float32[8,64,1,1] = random(4, 0.2)\n"
    "%a = Conv(%x, %w0); %b = Conv(%a, %w1); %ab = Concat(%a, %b) {axis=1}; %c = Conv(%ab, %w2); %abc = Concat(%a, %b, "
    "%c) {axis=1}\n"
    "%y = Conv(%abc, %w3); output %y";

static void concats_with_a_common_prefix_share_one_buffer(void)
{
    require_copies(dense_block, defaults, (struct copies){0});
    for (restride_layout layout = RESTRIDE_LAYOUT_CHANNELS_LAST; layout <= LAST_LAYOUT; layout++)
        require_copies(dense_block, (restride_options){.layout = layout}, (struct copies){.reorders = 1});
}

static void a_tensor_lives_in_only_one_concat(void)
{
    require_copies("input %x : float32[2,64]; %a = Relu(%x); %b = Neg(%x); %c = Abs(%x)\n"
                   "%ab = Concat(%b, %a) {axis=0}; %ac = Concat(%c, %a) {axis=0}; output %ab; output %ac",
                   defaults, (struct copies){.concats = 1});
    require_copies("input %x : float32[2,64]; %a = Relu(%x); %y = Concat(%a, %x, %a) {axis=0}; output %y", defaults,
                   (struct copies){.concats = 1});
}

static void blocks_are_viewed_only_at_their_boundaries(void)
{
    const char *text = "input %%x : float32[1,%d,6,6]; %%p = MaxPool(%%x) {kernel_shape=[2,2]}; %%q = AveragePool(%%x) "
                       "{kernel_shape=[2,2]}\n"
                       "%%c = Concat(%%p, %%q) {axis=1}; %%y = LRN(%%c) {size=3}; output %%y";
    require_copies(model_text(text, 16), (restride_options){.layout = RESTRIDE_LAYOUT_BLOCKED8},
                   (struct copies){.reorders = 2});
    require_copies(model_text(text, 13), (restride_options){.layout = RESTRIDE_LAYOUT_BLOCKED8},
                   (struct copies){.reorders = 2, .concats = 1});
}

static void tensorflows_transposes_cost_nothing(void)
{
    require_copies(
        "input %x : float32[1,14,14,16]; const %w : float32[16,16,3,3] = random(1, 0.1); const %b : float32[16] = "
        "random(2)\n"
        "%t1 = Transpose(%x) {perm=[0,3,1,2]}; %c1 = Conv(%t1, %w) {pads=[1,1,1,1]}; %u1 = Transpose(%c1) "
        "{perm=[0,2,3,1]}; %s = Add(%u1, %b); %r = Relu(%s)\n"
        "%t2 = Transpose(%r) {perm=[0,3,1,2]}; %c2 = Conv(%t2, %w); %y = Transpose(%c2) {perm=[0,2,3,1]}; output %y",
        defaults, (struct copies){0});
}

static void a_channel_shuffle_is_only_addressing(void)
{
    struct text text = {0};
    text_append(&text, "input %x : float32[1,3,14,14]; const %w0 : float32[58,3,1,1] = random(1); const %w1 : "
                       "float32[58,3,1,1] = random(2)\n"
                       "const %w : float32[58,58,1,1] = random(3, 0.2); const %last : float32[8,116,1,1] = random(4); "
                       "%a0 = Conv(%x, %w0); %b0 = Conv(%x, %w1)\n");
    for (int unit = 0; unit < 3; unit++) {
        text_format(&text,
                    "%%c%1$d = Concat(%%a%1$d, %%b%1$d) {axis=1}; %%r%1$d = Reshape(%%c%1$d, [1,2,58,14,14]); %%t%1$d "
                    "= Transpose(%%r%1$d) {perm=[0,2,1,3,4]}\n"
                    "%%s%1$d = Reshape(%%t%1$d, [1,116,14,14]); %%a%2$d, %%h%1$d = Split(%%s%1$d, [58,58]) {axis=1}; "
                    "%%b%2$d = Conv(%%h%1$d, %%w)\n",
                    unit, unit + 1);
    }
    text_append(&text, "%y = Conv(%s2, %last); %m = ReduceMean(%y, [2,3]); output %m");
    require_copies(text.chars, defaults, (struct copies){0});
    text_free(&text);
}

static void outputs_that_coincide_get_a_buffer_each(void)
{
    require_copies(
        "input %x : float32[4,6]; const %k : float32[3] = [1, 2, 3]; %r = Relu(%x); %flat = Reshape(%r, [24])\n"
        "output %r; output %flat; output %r as \"again\"; output %x as \"same\"; output %k",
        defaults, (struct copies){.reorders = 4});
}

static const struct plan_step *step_called(const struct plan *plan, const char *name)
{
    size_t s = 0;
    while (s < plan->steps.count && strcmp(plan->steps.items[s].name, name) != 0)
        s++;
    REQUIRE_THAT(s < plan->steps.count, "no step is called %s", name);
    return &plan->steps.items[s];
}

static void an_override_wins_over_the_forced_layout(void)
{
    const restride_node_override override = {"b", RESTRIDE_LAYOUT_BLOCKED16, NULL};
    struct loaded_model loaded =
        load_text(dense_block,
                  &(restride_options){.layout = RESTRIDE_LAYOUT_BLOCKED8, .overrides = &override, .override_count = 1});
    REQUIRE(step_called(plan_of(&loaded), "a")->layout == RESTRIDE_LAYOUT_BLOCKED8);
    REQUIRE(step_called(plan_of(&loaded), "b")->layout == RESTRIDE_LAYOUT_BLOCKED16);
    unload(&loaded);
}

static void a_wrong_override_says_what_there_is(void)
{
    struct loaded_model loaded;
    restride_node_override override = {"b", RESTRIDE_LAYOUT_AUTO, "winograd_4x3"};
    const restride_options options = {.overrides = &override, .override_count = 1};
    REQUIRE_ERROR(try_load_text(dense_block, &options, &loaded),
                  "Conv \"b\": it has no kernel winograd_4x3; it has conv_1x1 (planar)");
    override.node = "nobody";
    REQUIRE_ERROR(try_load_text(dense_block, &options, &loaded), "no node called \"nobody\"");
}

static void independent_steps_share_a_region(void)
{
    struct loaded_model loaded =
        load_text("input %x : float32[8,64]; %a = Softmax(%x); %b = LogSoftmax(%x); %y = Add(%a, %b); output %y", NULL);
    const struct plan *plan = plan_of(&loaded);
    REQUIRE(step_called(plan, "a")->region == step_called(plan, "b")->region);
    REQUIRE(step_called(plan, "y")->region > step_called(plan, "b")->region);
    unload(&loaded);
}

static void a_long_chain_needs_two_buffers(void)
{
    struct text text = {0};
    text_append(&text, "input %v0 : float32[1,16,8,8]\n");
    for (int i = 1; i <= 40; i++)
        text_format(&text, "%%v%d = AveragePool(%%v%d) {kernel_shape=[3,3], pads=[1,1,1,1]}\n", i, i - 1);
    text_append(&text, "output %v40");
    struct loaded_model loaded = load_text(text.chars, NULL);
    REQUIRE(plan_of(&loaded)->arena_bytes == sizeof(float) * 2 * 16 * 8 * 8);
    unload(&loaded);
    text_free(&text);
}

TEST_MAIN(TEST(split_into_outputs_follows_its_mode), TEST(split_is_decided_for_each_output),
          TEST(view_of_split_survives_in_place_relu), TEST(a_transposed_view_is_not_overwritten),
          TEST(concats_with_a_common_prefix_share_one_buffer), TEST(a_tensor_lives_in_only_one_concat),
          TEST(blocks_are_viewed_only_at_their_boundaries), TEST(tensorflows_transposes_cost_nothing),
          TEST(a_channel_shuffle_is_only_addressing), TEST(outputs_that_coincide_get_a_buffer_each),
          TEST(an_override_wins_over_the_forced_layout), TEST(a_wrong_override_says_what_there_is),
          TEST(independent_steps_share_a_region), TEST(a_long_chain_needs_two_buffers))
