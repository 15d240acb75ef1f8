/* Weights and inputs are positive, so that nothing cancels and each output can be held to its own size. */
#include "ir/tensor/shape.h"
#include "plugin_cpu/isa.h"
#include "tests/support/channel_range.h"
#include "tests/support/compare.h"
#include "tests/support/loaded_model.h"
#include "tests/support/suite.h"

#include <float.h>
#include <math.h>

static const float specials[] = {NAN, INFINITY, -FLT_MAX, 1e30F, 1e7F, -9999, 3000, 500};

static const float *run(struct loaded_model *loaded, const restride_tensor *input, int64_t *count)
{
    restride_tensor output;
    REQUIRE_OK(restride_request_set_input(loaded->request, 0, input));
    REQUIRE_OK(restride_request_run(loaded->request));
    REQUIRE_OK(restride_request_output(loaded->request, 0, &output));
    *count = shape_count(&output.shape);
    return output.data;
}

static void require_alike(struct loaded_model *winograd, struct loaded_model *direct, float special)
{
    int64_t count;
    const float *expected = run(direct, &direct->input, &count);
    const float *actual = run(winograd, &direct->input, &count);
    for (int64_t i = 0; i < count; i++)
        REQUIRE_THAT(actual[i] == expected[i] || (isnan(actual[i]) && isnan(expected[i])) ||
                         fabsf(actual[i] - expected[i]) <= 3e-4F * fmaxf(1, fabsf(expected[i])),
                     "with %g, output %lld is %g and not %g", special, (long long)i, actual[i], expected[i]);
}

static void plant_specials(const char *text, const char *kernel, const char *isa, restride_layout layout)
{
    restride_node_override override = {"y", layout, kernel};
    const restride_options options = {.threads = 3, .isa = isa, .overrides = &override, .override_count = 1};
    struct loaded_model winograd = load_text(text, &options);
    override.kernel = "conv_direct";
    struct loaded_model direct = load_text(text, &options);
    feed(&direct, NULL);
    float *x = direct.input.data;
    const size_t count = (size_t)shape_count(&direct.input.shape);
    for (size_t s = 0; s < COUNT_OF(specials); s++) {
        for (size_t i = 0; i < count; i++)
            x[i] = 0.5F + (float)(i * 37 % 101) / 100;
        x[(s + 1) * 7919 % count] = x[s % 2 ? 0 : count - 1] = specials[s];
        require_alike(&winograd, &direct, specials[s]);
    }
    unload(&winograd);
    unload(&direct);
}

static void plant_on_every_isa(const char *text, const char *kernel, restride_layout layout)
{
    for (enum isa isa = 0; isa < ISA_COUNT; isa++)
        if (isa_is_available(isa))
            plant_specials(text, kernel, isa_name(isa), layout);
}

static void a_special_value_stays_in_its_windows(void)
{
    static const struct {
        const char *kernel, *input, *weights, *attrs;
    } cases[] = {
        {"winograd_4x3", "2,19,13,10", "35,19,3,3", "pads=[0,2,1,4]"},
        {"winograd_4x3", "1,9,21,11", "17,9,3,3", "dilations=[2,3], pads=[2,1,3,4], activation=Tanh"},
        {"winograd_4x3_unstored", "1,41,7,9", "43,41,3,3", "pads=[1,1,1,1], activation=Relu"},
        {"winograd_2x3", "1,8,7,7", "70,8,3,3", "pads=[1,1,1,1]"},
        {"winograd_2x5", "1,9,11,12", "9,9,5,5", "pads=[2,2,2,2]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        for (restride_layout layout = RESTRIDE_LAYOUT_CHANNELS_LAST; layout <= RESTRIDE_LAYOUT_BLOCKED8; layout++)
            plant_on_every_isa(model_text("input %%x : float32[%s]; const %%w : float32[%s] = random(1, 0.01, 0.02)\n"
                                          "%%y = Conv(%%x, %%w) {%s}; output %%y",
                                          cases[i].input, cases[i].weights, cases[i].attrs),
                               cases[i].kernel, layout);
}

static void along_one_axis_too(void)
{
    for (int taps = 3; taps <= 11; taps++)
        plant_on_every_isa(model_text("input %%x : float32[2,17,61]; const %%w : float32[18,17,%d] = "
                                      "random(1, 0.01, 0.02)\n%%l = LeakyRelu(%%x) {alpha=0.5}\n"
                                      "%%y = Conv(%%l, %%w) {dilations=[%d], pads=[3,2], activation=%s}; output %%y",
                                      taps, 1 + taps % 3, taps % 2 ? "none" : "Sigmoid"),
                           "winograd_1d", RESTRIDE_LAYOUT_CHANNELS_LAST);
}

static void a_residual_that_is_overwritten_is_added_once(void)
{
    plant_on_every_isa("input %x : float32[1,16,9,9]; const %w : float32[16,16,3,3] = random(1, 0.01, 0.02)\n"
                       "const %b : float32[16] = random(2, 0.1, 0.2); %r = Sigmoid(%x)\n"
                       "%y = Conv(%x, %w, %b, %r) {pads=[1,1,1,1]}; %z = Neg(%y); output %z",
                       "winograd_4x3", RESTRIDE_LAYOUT_CHANNELS_LAST);
}

static void weights_that_fit_half_floats_are_summed_directly_too(void)
{
    static const char *const model =
        "input %%x : float32[1,90,%s]; const %%v : float32[%s] = random(1, 0.001, 0.002)\n"
        "%%h = Cast(%%v) {to=%s}; %%w = Cast(%%h) {to=float32}; %%y = Conv(%%x, %%w); output %%y";
    plant_on_every_isa(model_text(model, "6,7", "35,90,3,3", "float16"), "winograd_4x3", RESTRIDE_LAYOUT_BLOCKED8);
    plant_on_every_isa(model_text(model, "19", "35,90,7", "bfloat16"), "winograd_1d", RESTRIDE_LAYOUT_CHANNELS_LAST);
}

/* An elevation in millimetres beside reflectances, say. */
static void a_large_channel_with_small_weights_hides_no_outlier(void)
{
    plant_on_every_isa("input %x : float32[1,8,12,12]; const %v : float32[8,8,3,3] = random(1, 0.01, 0.02)\n"
                       "const %s : float32[8,1,1] = [1, 1, 1, 1e7, 1, 1, 1, 1]; %w = Div(%v, %s); %m = Mul(%x, %s)\n"
                       "%y = Conv(%m, %w); output %y",
                       "winograd_4x3", RESTRIDE_LAYOUT_CHANNELS_LAST);
}

static void require_no_winograd(const struct plan *plan, void *context)
{
    (void)context;
    REQUIRE(count_kernel_steps(plan, "winograd") == 0);
}

static void filters_of_small_integers_count_exactly(void)
{
    static const char *const models[] = {
        "input %x : float32[1,32,28,28]; const %w : float32[32,32,3,3] = fill(1); %y = Conv(%x, %w); output %y",
        "input %x : float32[1,32,20,20]; const %w : float32[32,32,5,5] = fill(0.0625); %y = Conv(%x, %w); output %y",
        "input %x : float32[1,64,400]; const %w : float32[64,64,7] = integers(1); %y = Conv(%x, %w); output %y",
        ("input %x : float32[1,32,28,28]; const %a : float32[31,32,3,3] = random(1); const %b : float32[1,32,3,3] = "
         "fill(1)\n%w = Concat(%a, %b) {axis=0}; %c = Conv(%x, %w); %y = Slice(%c, [31], [32], [1]); output %y"),
    };
    for (size_t i = 0; i < COUNT_OF(models); i++)
        compare_with_reference(
            models[i], &(struct comparison){.integer_data = true, .tolerance = 1e-30, .inspect = require_no_winograd});
}

TEST_MAIN(TEST(a_special_value_stays_in_its_windows), TEST(along_one_axis_too),
          TEST(weights_that_fit_half_floats_are_summed_directly_too),
          TEST(a_residual_that_is_overwritten_is_added_once), TEST(a_large_channel_with_small_weights_hides_no_outlier),
          TEST(filters_of_small_integers_count_exactly))
