/* A huge input shows whether a subnormal weight became zero, which the time of a run would show only on some cores. */
#include "ir/tensor/shape.h"
#include "tests/support/compare.h"
#include "tests/support/loaded_model.h"
#include "tests/support/suite.h"

static float first_output(const char *input, const char *weights, const char *weight, const char *node)
{
    struct loaded_model loaded =
        load_text(model_text("input %%x : float32[%s]; const %%w : float32[%s] = fill(%s); %%y = %s; output %%y", input,
                             weights, weight, node),
                  NULL);
    feed(&loaded, NULL);
    for (int64_t i = 0; i < shape_count(&loaded.input.shape); i++)
        ((float *)loaded.input.data)[i] = 1e18F;
    restride_tensor output;
    REQUIRE_OK(restride_request_run(loaded.request));
    REQUIRE_OK(restride_request_output(loaded.request, 0, &output));
    const float first = *(float *)output.data;
    unload(&loaded);
    return first;
}

static void only_subnormal_weights_become_zero(void)
{
    static const char *const cases[][3] = {
        {"5,19", "19,21", "MatMul(%x, %w)"},
        {"19,5", "21,19", "MatMul(%w, %x)"},
        {"2,5,19", "2,19,21", "MatMul(%x, %w)"},
        {"1,9,4,4", "17,9,1,1", "Conv(%x, %w)"},
        {"1,16,12,12", "16,16,3,3", "Conv(%x, %w)"},
        {"1,9,5,5", "9,1,3,3", "Conv(%x, %w) {group=9}"},
        {"1,9,4,4", "9,17,2,2", "ConvTranspose(%x, %w)"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        REQUIRE_THAT(first_output(cases[i][0], cases[i][1], "-1.1e-38", cases[i][2]) == 0, "case %zu", i);
        REQUIRE_THAT(first_output(cases[i][0], cases[i][1], "1.2e-38", cases[i][2]) > 1e-20F, "case %zu", i);
    }
}

TEST_MAIN(TEST(only_subnormal_weights_become_zero))
