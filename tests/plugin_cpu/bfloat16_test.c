/* Products of bfloat16, on every unit that this machine has or emulates, against exact sums of the rounded factors. */
#include "ir/tensor/shape.h"
#include "plugin_cpu/kernels/gemm/epilogue.h"
#include "plugin_cpu/kernels/gemm/self_test.h"
#include "tests/support/compare.h"
#include "tests/support/loaded_model.h"
#include "tests/support/suite.h"

#include <stdlib.h>

#define FOR_EACH_UNIT(isa)                                                                                             \
    for (enum isa isa = 0; (isa) < ISA_COUNT; (isa)++)                                                                 \
        if (isa_multiplies_bfloat16(isa) && isa_choose(isa_name(isa), &(enum isa){0}) == RESTRIDE_OK)

static double rounded(float number)
{
    return bfloat16_to_float(float_to_bfloat16(number));
}

/* In blocks of just their sizes, so that the sanitizers see any read past them. */
static float *random_floats(int64_t count, unsigned short *random)
{
    float *numbers = malloc((size_t)count * sizeof *numbers);
    REQUIRE(numbers);
    for (int64_t i = 0; i < count; i++)
        numbers[i] = (float)(2 * erand48(random) - 1);
    return numbers;
}

/* The worst error, as a share of what the sum's order and the result's own rounding allow. */
static double worst_error(const struct gemm *gemm, const float *a, const float *b)
{
    double worst = 0;
    for (int64_t row = 0; row < gemm->rows; row++)
        for (int64_t column = 0; column < gemm->columns; column++) {
            const int64_t index = row * gemm->columns + column;
            double sum = (double)gemm->bias[column] + ((const float *)gemm->residual)[index], size = 2;
            for (int64_t k = 0; k < gemm->depth; k++) {
                const double product = rounded(a[row * gemm->depth + k]) * rounded(b[k * gemm->columns + column]);
                sum += product;
                size += fabs(product);
            }
            const double expected = fmax(sum, 0);
            const double actual =
                gemm->c_is_rounded ? bfloat16_to_float(((uint16_t *)gemm->c)[index]) : ((float *)gemm->c)[index];
            const double error = fabs(actual - expected) / (5e-7 * size + (gemm->c_is_rounded ? 0x1p-8 * expected : 0));
            worst = error <= worst ? worst : isnan(error) ? INFINITY : error;
        }
    return worst;
}

static void check_product(enum isa isa, int64_t rows, int64_t columns, int64_t depth)
{
    const struct microkernel *kernel = microkernel_for(isa, GEMM_ROUNDED);
    unsigned short random[3] = {(unsigned short)rows, (unsigned short)columns, (unsigned short)depth};
    float *a = random_floats(rows * depth, random), *b = random_floats(depth * columns, random);
    float *bias = random_floats(columns, random), *residual = random_floats(rows * columns, random);
    void *c = random_floats(rows * columns, random),
         *scratch = memory_aligned((size_t)gemm_scratch_bytes(kernel, depth));
    void *panels = memory_aligned((size_t)packed_bytes(kernel, depth, columns));
    uint16_t *rounded_a = malloc((size_t)(rows * depth) * sizeof *rounded_a);
    REQUIRE(scratch && panels && rounded_a);
    for (int64_t i = 0; i < rows * depth; i++)
        rounded_a[i] = float_to_bfloat16(a[i]);
    kernel->pack(&(struct pack_source){b, depth, columns, columns, 1, 1}, panels, packed_bytes(kernel, depth, PANEL));
    struct gemm gemm = {rows,
                        columns,
                        depth,
                        .a_row_stride = depth,
                        .panels = panels,
                        .c = c,
                        .c_map = row_major_map(columns),
                        .residual = residual,
                        .residual_map = row_major_map(columns),
                        .bias = bias,
                        .activation = {ACTIVATION_RELU},
                        .scratch = scratch};
    gemm.a_is_rounded = depth % kernel->depth_step == 0 && nrand48(random) % 2;
    gemm.c_is_rounded = columns % kernel->depth_step == 0 && nrand48(random) % 2;
    gemm.a = gemm.a_is_rounded ? (void *)rounded_a : a;
    gemm_multiply(kernel, &gemm);
    const double error = worst_error(&gemm, a, b);
    free(a), free(b), free(bias), free(residual), free(c), free(rounded_a);
    memory_free(scratch), memory_free(panels);
    REQUIRE_THAT(error <= 1, "%s is %g times too far off at %d rows, %d columns and depth %d", isa_name(isa), error,
                 (int)rows, (int)columns, (int)depth);
}

static void every_tail_gives_the_sums_of_the_rounded_factors(void)
{
    FOR_EACH_UNIT (isa) {
        for (int64_t rows = 1; rows <= 33; rows++)
            for (int64_t columns = 1 + rows % 16; columns <= 80; columns += 16)
                check_product(isa, rows, columns, 36);
        for (int64_t depth = 1; depth <= 70; depth++)
            check_product(isa, 7, 68, depth);
        for (int64_t size = 1; size <= 4; size++) {
            check_product(isa, 5, 20, 1540 + size);
            check_product(isa, 196 + size, 260, 8 * size);
        }
    }
}

static void drop_last_product(const float *row, const int32_t *offsets, int64_t depth, uint16_t *to)
{
    (void)offsets;
    for (int64_t k = 0; k < depth; k++)
        to[k] = k + 1 < depth ? float_to_bfloat16(row[k]) : 0;
}

static void the_self_test_passes_each_unit_and_fails_a_broken_one(void)
{
    FOR_EACH_UNIT (isa) {
        struct microkernel kernel = *microkernel_for(isa, GEMM_ROUNDED);
        REQUIRE_OK(test_microkernel(&kernel));
        REQUIRE_OK(test_microkernel(microkernel_for(isa, GEMM_INT8)));
        kernel.round_row = drop_last_product;
        REQUIRE_ERROR(test_microkernel(&kernel), "gives wrong results");
    }
}

static struct comparison lowered(enum isa isa, const restride_node_override *override)
{
    return (struct comparison){.options = {.isa = isa_name(isa),
                                           .threads = 3,
                                           .precision = RESTRIDE_PRECISION_BF16,
                                           .overrides = override,
                                           .override_count = override != NULL}};
}

/* Its factors are numbers that bfloat16 holds, so the float32 reference is exact for them too. */
static void convolutions_gather_their_windows_in_every_layout(void)
{
    static const char *const cases[][4] = {
        {"2,20,9,7", "35,20,3,3", "pads=[1,1,1,1], activation=Relu", "conv_direct_bf16"},
        {"1,48,8,8", "70,48,2,3", "strides=[2,1], dilations=[2,1]", "conv_direct_bf16"},
        {"1,72,5,5", "48,36,3,3", "group=2", "conv_direct_bf16"},
        {"1,37,11,11", "90,37,1,1", "", "conv_1x1_bf16"},
    };
    FOR_EACH_UNIT (isa)
        for (size_t i = 0; i < COUNT_OF(cases); i++)
            for (restride_layout layout = RESTRIDE_LAYOUT_PLANAR; layout <= RESTRIDE_LAYOUT_BLOCKED16; layout++) {
                const restride_node_override override = {"y", layout, cases[i][3]};
                const struct comparison comparison = lowered(isa, &override);
                if (layout != RESTRIDE_LAYOUT_BLOCKED8)
                    compare_with_reference(model_text("input %%f : float32[%s]; const %%w : float32[%s] = integers(1)\n"
                                                      "%%h = Cast(%%f) {to=bfloat16}; %%x = Cast(%%h) {to=float32}\n"
                                                      "%%y = Conv(%%x, %%w) {%s}; output %%y",
                                                      cases[i][0], cases[i][1], cases[i][2]),
                                           &comparison);
            }
}

static const char feed_forward[] =
    "input %x : float32[n,256]; const %v : float32[256,1024] = random(1, 0.1)\n"
    "const %w : float32[1024,256] = random(2, 0.1)\n"
    "%h = MatMul(%x, %v); %g = Gelu(%h); %o = MatMul(%g, %w); %y = Softmax(%o); output %y";

static const struct plan_step *step_called(struct loaded_model *loaded, const char *name)
{
    const struct plan *plan = plan_of(loaded);
    for (size_t i = 0; i < plan->steps.count; i++)
        if (strcmp(plan->steps.items[i].name, name) == 0)
            return &plan->steps.items[i];
    fail_test(__FILE__, __LINE__, "no step is called %s", name);
}

static struct loaded_model load_feed_forward(restride_options options)
{
    options.precision = RESTRIDE_PRECISION_BF16;
    struct loaded_model loaded = load_text(feed_forward, &options);
    feed(&loaded, &(restride_shape){2, {96, 256}});
    return loaded;
}

static void a_tensor_between_two_products_is_bfloat16_and_no_other(void)
{
    struct loaded_model loaded = load_feed_forward((restride_options){.isa = "portable16-bf16", .machine = "zen"});
    REQUIRE(strcmp(step_called(&loaded, "h")->kernel, "matmul_bf16") == 0);
    REQUIRE(step_called(&loaded, "o")->inputs[0]->desc.type == RESTRIDE_BFLOAT16);
    REQUIRE(step_called(&loaded, "o")->inputs[0] == step_called(&loaded, "h")->outputs[0]);
    REQUIRE(step_called(&loaded, "y")->inputs[0]->desc.type == RESTRIDE_FLOAT32);
    unload(&loaded);
}

static void a_layer_stays_float32_where_that_is_faster_or_asked_for(void)
{
    struct loaded_model loaded =
        load_feed_forward((restride_options){.isa = "portable16-bf16", .machine = "intel-server"});
    REQUIRE(strcmp(step_called(&loaded, "h")->kernel, "matmul") == 0);
    unload(&loaded);
    const restride_node_precision exempt = {"o", RESTRIDE_PRECISION_F32};
    loaded = load_feed_forward(
        (restride_options){.isa = "portable16-amx", .node_precisions = &exempt, .node_precision_count = 1});
    REQUIRE(strcmp(step_called(&loaded, "h")->kernel, "matmul_bf16") == 0);
    REQUIRE(strcmp(step_called(&loaded, "o")->kernel, "matmul") == 0);
    REQUIRE(step_called(&loaded, "o")->inputs[0]->desc.type == RESTRIDE_FLOAT32);
    unload(&loaded);
}

static void any_place_of_rounding_gives_results_near_float32s(void)
{
    const restride_input_shape shape = {"x", {2, {19, 256}}};
    FOR_EACH_UNIT (isa)
        for (uint64_t scramble = 1; scramble <= 6; scramble++) {
            struct comparison comparison = lowered(isa, NULL);
            comparison.options.shapes = &shape;
            comparison.options.shape_count = 1;
            comparison.scramble = scramble;
            comparison.weighs_rounding = true;
            compare_with_reference(feed_forward, &comparison);
        }
}

static void without_a_unit_the_weights_take_half_the_memory_and_it_says_so(void)
{
    struct loaded_model exact = load_text(feed_forward, &(restride_options){.isa = "portable"});
    struct loaded_model loaded = load_feed_forward((restride_options){.isa = "portable"});
    REQUIRE_OK(restride_request_run(loaded.request));
    REQUIRE(2 * loaded.model->target.derived->total == exact.model->target.derived->total);
    REQUIRE(!restride_model_precision_note(exact.model));
    REQUIRE(strstr(restride_model_precision_note(loaded.model), "only rounds the weights"));
    unload(&exact);
    unload(&loaded);
}

TEST_MAIN(TEST(every_tail_gives_the_sums_of_the_rounded_factors),
          TEST(the_self_test_passes_each_unit_and_fails_a_broken_one),
          TEST(convolutions_gather_their_windows_in_every_layout),
          TEST(a_tensor_between_two_products_is_bfloat16_and_no_other),
          TEST(a_layer_stays_float32_where_that_is_faster_or_asked_for),
          TEST(any_place_of_rounding_gives_results_near_float32s),
          TEST(without_a_unit_the_weights_take_half_the_memory_and_it_says_so))
