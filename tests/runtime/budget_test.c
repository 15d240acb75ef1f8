/* The memory budget that a host sets. */
#include "tests/support/loaded_model.h"
#include "tests/support/suite.h"

#include <math.h>

enum { BUDGET = 4 << 20 };

static const restride_options budgeted = {.memory_budget = BUDGET, .threads = 2};

static const char *const planned = "input %x : float32[n, 1]; %t = Transpose(%x); %s = Sub(%x, %t); %y = Abs(%s)\n"
                                   "output %y";
static const char *const staged = "input %x : float32[n, 1]; %t = Transpose(%x); %s = Sub(%x, %t); %y = Abs(%s)\n"
                                  "%at = NonZero(%y); output %y; output %at";

static restride_status run_with(struct loaded_model *loaded, int64_t length)
{
    feed(loaded, &(restride_shape){2, {length, 1}});
    TRY(restride_request_run(loaded->request));
    restride_tensor y;
    REQUIRE_OK(restride_request_output(loaded->request, 0, &y));
    const float *x = loaded->input.data;
    REQUIRE(restride_tensor_get(&y, (size_t)length - 1) == fabsf(x[0] - x[length - 1]));
    return RESTRIDE_OK;
}

static void a_run_past_the_budget_is_refused_and_the_request_stays_usable(void)
{
    for (int i = 0; i < 2; i++) {
        struct loaded_model loaded = load_text(i ? staged : planned, &budgeted);
        REQUIRE_OK(run_with(&loaded, 20));
        REQUIRE(run_with(&loaded, 100000) == RESTRIDE_LIMIT_EXCEEDED);
        REQUIRE_ERROR(run_with(&loaded, 1100), "past the memory budget of 4194304 bytes");
        REQUIRE_OK(run_with(&loaded, 200));
        unload(&loaded);
    }
}

static void requests_share_the_budget(void)
{
    const restride_options options = {.memory_budget = 2 * BUDGET};
    struct loaded_model first = load_text("input %x : float32[n]; %y = Abs(%x); output %y", &options);
    struct loaded_model second = {.model = first.model};
    REQUIRE_OK(restride_request_create(first.model, &second.request));
    const restride_shape over_half = {1, {2 * BUDGET / 4 * 6 / 10}};
    feed(&first, &over_half);
    feed(&second, &over_half);
    REQUIRE_OK(restride_request_run(first.request));
    REQUIRE_ERROR(restride_request_run(second.request), "memory budget");
    restride_request_free(first.request);
    restride_tensor_free(&first.input);
    REQUIRE_OK(restride_request_run(second.request));
    unload(&second);
}

static void cached_plans_make_room(void)
{
    struct loaded_model loaded = load_text(planned, &(restride_options){.memory_budget = 400 << 10});
    for (int64_t length = 1; length < 100; length++)
        REQUIRE_OK(run_with(&loaded, length));
    unload(&loaded);
}

static void all_that_is_freed_is_refunded(void)
{
    for (int i = 0; i < 2; i++) {
        struct loaded_model loaded = load_text(i ? staged : planned, &budgeted);
        int64_t used[3];
        for (size_t round = 0; round < COUNT_OF(used); round++) {
            char *text;
            restride_request_set_profiling(loaded.request, true);
            REQUIRE_OK(run_with(&loaded, 30));
            REQUIRE_OK(restride_request_report(loaded.request, RESTRIDE_REPORT_HTML, &text));
            restride_text_free(text);
            restride_request_set_profiling(loaded.request, true);
            REQUIRE_ERROR(run_with(&loaded, 2000), "memory budget");
            restride_request_free(loaded.request);
            used[round] = loaded.model->settings.budget.used;
            REQUIRE_OK(restride_request_create(loaded.model, &loaded.request));
        }
        REQUIRE(used[0] > 0 && used[1] == used[0] && used[2] == used[0]);
        unload(&loaded);
    }
}

static void folded_and_packed_weights_count(void)
{
    const char *text = "input %x : float32[1, 1024]; %w = Expand(0.5, [1024, 1024]); %y = MatMul(%x, %w); output %y";
    struct loaded_model loaded;
    REQUIRE_ERROR(try_load_text(text, &budgeted, &loaded), "memory budget");
    loaded = load_text(text, &(restride_options){.memory_budget = 5 * BUDGET});
    unload(&loaded);
}

TEST_MAIN(TEST(a_run_past_the_budget_is_refused_and_the_request_stays_usable), TEST(requests_share_the_budget),
          TEST(cached_plans_make_room), TEST(all_that_is_freed_is_refunded), TEST(folded_and_packed_weights_count))
