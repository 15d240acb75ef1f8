/* The vector functions against the C library in double precision, element by element. */
#include "plugin_cpu/kernels/pointwise/program.h"
#include "tests/support/suite.h"

#include <float.h>
#include <math.h>

enum { SWEEP = 6000, COUNT = 3 * SWEEP + 8 };

static const float *arguments(void)
{
    static float x[COUNT] = {0, INFINITY, -INFINITY, NAN, FLT_MAX, -FLT_MAX, 1, FLT_TRUE_MIN};
    for (int i = 0; i < SWEEP; i++) {
        const double unit = 2.0 * i / SWEEP - 1;
        x[8 + 3 * i] = (float)(6 * unit);
        x[9 + 3 * i] = (float)(110 * unit);
        x[10 + 3 * i] = (float)((i % 2 ? 1 : -1) * exp2(135 * unit - 8));
    }
    return x;
}

/* The error is a share of the result, or of `floor` where that is larger. */
static void check(struct pointwise_step step, double (*exact)(double), double tolerance, double floor)
{
    static float results[COUNT];
    const float *x = arguments();
    const struct activation activation = {(enum activation_kind)step.op, step.alpha, step.beta};
    step.operand = OPERAND_IS_ALPHA;
    for (enum isa isa = 0; isa < ISA_COUNT; isa++) {
        if (!isa_is_available(isa))
            continue;
        memcpy(results, x, sizeof results);
        if (exact)
            pointwise_kernels_for(isa)->run_span(&(struct pointwise_program){1, 1, {step}}, x, results, COUNT);
        else
            pointwise_kernels_for(isa)->activate_span(&activation, results, COUNT);
        for (int i = 0; i < COUNT; i++) {
            const double want = exact ? exact(x[i]) : activation_apply(&activation, x[i]);
            const bool is_close = isfinite(want) && fabs(results[i] - want) <= tolerance * fmax(fabs(want), floor);
            REQUIRE_THAT(is_close || results[i] == (float)want || (isnan(want) && isnan(results[i])),
                         "operation %d of %.9g is %.9g and not %.9g on %s", step.op, x[i], results[i], want,
                         isa_name(isa));
        }
    }
}

static double softplus(double x)
{
    return x > 0 ? x + log1p(exp(-x)) : log1p(exp(x));
}

static double elu(double x)
{
    return x < 0 ? 2 * expm1(x) : x;
}

static void functions_are_accurate_relative_to_their_result(void)
{
    check((struct pointwise_step){POINTWISE_EXP}, exp, 3e-7, 1e-31);
    check((struct pointwise_step){POINTWISE_LOG}, log, 3e-7, 0);
    check((struct pointwise_step){POINTWISE_ERF}, erf, 3e-7, 1e-31);
    check((struct pointwise_step){ACTIVATION_TANH}, tanh, 3e-7, 1e-31);
    check((struct pointwise_step){ACTIVATION_SIGMOID}, NULL, 3e-7, 1e-31);
    check((struct pointwise_step){POINTWISE_SOFTPLUS}, softplus, 4e-7, 1e-31);
    check((struct pointwise_step){POINTWISE_ELU, .alpha = 2}, elu, 3e-7, 1e-31);
}

static void every_activation_matches_its_definition(void)
{
    for (int kind = ACTIVATION_NONE; kind < ACTIVATION_COUNT; kind++)
        check((struct pointwise_step){(int16_t)kind, .alpha = 0.25F, .beta = 0.75F}, NULL, 4e-7, 1);
}

static void rounding_is_exact(void)
{
    check((struct pointwise_step){POINTWISE_CEIL}, ceil, 0, 0);
    check((struct pointwise_step){POINTWISE_FLOOR}, floor, 0, 0);
    check((struct pointwise_step){POINTWISE_ROUND}, nearbyint, 0, 0);
}

TEST_MAIN(TEST(functions_are_accurate_relative_to_their_result), TEST(every_activation_matches_its_definition),
          TEST(rounding_is_exact))
