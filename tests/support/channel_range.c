#include "tests/support/channel_range.h"

#include "tests/support/compare.h"

#include <string.h>

const char *model_on_channel_range(const char *spatial_dims, const char *constants, const char *op, const char *rest)
{
    return model_text("input %%x : float32[2,37,%s]\n"
                      "const %%lengths : int64[2] = [16, 21]\n"
                      "%s"
                      "%%whole = Neg(%%x)\n"
                      "%%low, %%high = Split(%%whole, %%lengths) {axis=1}\n"
                      "%%a = %s(%%low%s\n"
                      "%%b = %s(%%high%s\n"
                      "%%joined = Concat(%%a, %%b) {axis=1}\n"
                      "%%y = Neg(%%joined)\n"
                      "output %%y\n",
                      spatial_dims, constants, op, rest, op, rest);
}

size_t count_kernel_steps(const struct plan *plan, const char *prefix)
{
    size_t count = 0;
    for (size_t i = 0; i < plan->steps.count; i++) {
        const struct plan_step *step = &plan->steps.items[i];
        count += step->kind == STEP_KERNEL && strncmp(step->kernel, prefix, strlen(prefix)) == 0;
    }
    return count;
}
