/* Float weights that fit 16 bits are packed so, and give the bits that they give in float32. */
#include "ir/tensor/shape.h"
#include "plugin_cpu/isa.h"
#include "tests/support/compare.h"
#include "tests/support/loaded_model.h"
#include "tests/support/suite.h"

#include <string.h>

static struct loaded_model load_rounded(const char *type, const char *input, const char *weights, const char *node,
                                        const char *isa)
{
    struct loaded_model loaded =
        load_text(model_text("input %%x : float32[%s]; const %%v : float32[%s] = random(1, 0.01)\n"
                             "%%h = Cast(%%v) {to=%s}; %%w = Cast(%%h) {to=float32}; %s; output %%y",
                             input, weights, type, node),
                  &(restride_options){.isa = isa, .threads = 3});
    feed(&loaded, NULL);
    REQUIRE_OK(restride_request_run(loaded.request));
    return loaded;
}

/* One column of unrounded weights beside them keeps all in float32, and is cut off again. */
static void require_same_bits(const char *type, const char *input, const char *isa)
{
    struct loaded_model narrow = load_rounded(type, input, "1001,150", "%y = MatMul(%x, %w) {activation=Relu}", isa);
    struct loaded_model wide = load_rounded(type, input, "1001,150",
                                            "const %e : float32[1001,1] = random(2); %j = Concat(%w, %e) {axis=1}\n"
                                            "%m = MatMul(%x, %j) {activation=Relu}; %y = Slice(%m, [0], [150], [-1])",
                                            isa);
    restride_tensor actual, expected;
    REQUIRE_OK(restride_request_output(narrow.request, 0, &actual));
    REQUIRE_OK(restride_request_output(wide.request, 0, &expected));
    REQUIRE(memcmp(actual.data, expected.data, (size_t)shape_count(&actual.shape) * sizeof(float)) == 0);
    REQUIRE(2 * narrow.model->target.derived->total == wide.model->target.derived->total);
    unload(&narrow);
    unload(&wide);
}

static void a_matmul_takes_half_the_memory_for_the_same_bits(void)
{
    static const char *const inputs[] = {"1,1001", "2,1001", "3,5,1001"};
    for (enum isa isa = 0; isa < ISA_COUNT; isa++)
        for (size_t i = 0; isa_is_available(isa) && i < COUNT_OF(inputs); i++) {
            require_same_bits("float16", inputs[i], isa_name(isa));
            require_same_bits("bfloat16", inputs[i], isa_name(isa));
        }
}

static void convolutions_on_few_pixels_read_them_too(void)
{
    static const char *const cases[][3] = {
        {"1,300,1,1", "139,300,1,1", ""},
        {"2,100,3,3", "35,100,3,3", "pads=[1,1,1,1], strides=[2,2]"},
        {"1,200,3,3", "70,100,3,3", "group=2"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        compare_in_every_layout(model_text("input %%x : float32[%s]; const %%w : float32[%s] = integers(1)\n"
                                           "%%y = Conv(%%x, %%w) {%s}; output %%y",
                                           cases[i][0], cases[i][1], cases[i][2]),
                                &(struct comparison){.integer_data = true, .tolerance = 1e-30});
}

static void a_last_weight_that_does_not_fit_keeps_all_wide(void)
{
    static const char *const misfits[] = {"65536.5", "1.0001", "1e-8"};
    for (size_t i = 0; i < COUNT_OF(misfits); i++) {
        struct loaded_model loaded =
            load_text(model_text("input %%x : float32[1,2001]; const %%a : float32[2000,16] = integers(1)\n"
                                 "const %%b : float32[1,16] = fill(%s); %%w = Concat(%%a, %%b) {axis=0}\n"
                                 "%%y = MatMul(%%x, %%w); output %%y",
                                 misfits[i]),
                      NULL);
        REQUIRE(loaded.model->target.derived->total == 2001 * 16 * sizeof(float));
        unload(&loaded);
    }
}

TEST_MAIN(TEST(a_matmul_takes_half_the_memory_for_the_same_bits), TEST(convolutions_on_few_pixels_read_them_too),
          TEST(a_last_weight_that_does_not_fit_keeps_all_wide))
