/* When a request takes its working memory, and when it gives it back. */
#include "base/default_budget.h"
#include "restride/inspect.h"
#include "tests/support/loaded_model.h"
#include "tests/support/suite.h"

enum { MIB = 1 << 20, HUGE_SIDE = 1600, SMALL_SIDE = 10, ENOUGH_RUNS = 10 };

static const char *const models[] = {
    "input %x : float32[n, 1]; %t = Transpose(%x); %s = Sub(%x, %t); %y = Softmax(%s); output %y; output %s",
    "input %x : float32[n, 1]; %t = Transpose(%x); %s = Sub(%x, %t); %at = NonZero(%x); output %s; output %at",
};

static void run_with(struct loaded_model *loaded, int64_t side)
{
    feed(loaded, &(restride_shape){2, {side, 1}});
    REQUIRE_OK(restride_request_run(loaded->request));
}

static void small_runs_give_it_back_and_alternating_ones_do_not(void)
{
    for (size_t m = 0; m < COUNT_OF(models); m++) {
        struct loaded_model loaded = load_text(models[m], NULL);
        const int64_t before = default_budget_held();
        for (int run = 0; run < 4 * ENOUGH_RUNS; run++) {
            run_with(&loaded, run % 8 ? SMALL_SIDE : HUGE_SIDE);
            REQUIRE(default_budget_held() - before > (int64_t)8 * MIB);
        }
        for (int run = 0; run < ENOUGH_RUNS; run++)
            run_with(&loaded, SMALL_SIDE);
        REQUIRE(default_budget_held() - before < MIB);
        unload(&loaded);
    }
}

static void a_repeated_run_holds_what_the_first_did(void)
{
    for (size_t m = 0; m < COUNT_OF(models); m++) {
        struct loaded_model loaded = load_text(models[m], NULL);
        run_with(&loaded, HUGE_SIDE);
        const int64_t held = default_budget_held();
        for (int run = 0; run < ENOUGH_RUNS; run++) {
            REQUIRE_OK(restride_request_run(loaded.request));
            REQUIRE(default_budget_held() == held);
        }
        unload(&loaded);
    }
}

static void an_output_that_is_fed_back_survives_the_shrinking(void)
{
    const char *const counters[] = {
        "input %x : float32[n]; %y = Add(%x, 1.0); output %y",
        "input %x : float32[n]; %y = Add(%x, 1.0); %sum = ReduceSum(%x); %at = NonZero(%sum); output %y; output %at"};
    for (size_t m = 0; m < 2 * COUNT_OF(counters); m++) {
        struct loaded_model loaded = load_text(counters[m / 2], NULL);
        feed(&loaded, &(restride_shape){1, {(int64_t)3 * MIB}});
        const double first = (float)(restride_tensor_get(&loaded.input, 0) + 1);
        const int64_t before = default_budget_held();
        REQUIRE_OK(restride_request_run(loaded.request));
        float expected = (float)first;
        for (size_t run = 0; run < (size_t)3 * ENOUGH_RUNS; run++) {
            restride_tensor y;
            REQUIRE_OK(restride_request_output(loaded.request, 0, &y));
            REQUIRE(restride_tensor_get(&y, 0) == expected++);
            if (run >= m % 2)
                y.shape.dims[0] = 4;
            REQUIRE_OK(restride_request_set_input(loaded.request, 0, &y));
            REQUIRE_OK(restride_request_run(loaded.request));
        }
        REQUIRE(default_budget_held() - before < MIB);
        unload(&loaded);
    }
}

static void an_idle_request_follows_the_chosen_one(void)
{
    for (size_t m = 0; m < COUNT_OF(models); m++) {
        struct loaded_model idle = load_text(models[m], NULL), chosen = {.model = idle.model};
        REQUIRE_OK(restride_request_create(idle.model, &chosen.request));
        const int64_t before = default_budget_held();
        run_with(&idle, HUGE_SIDE);
        for (int run = 0; run < ENOUGH_RUNS; run++) {
            run_with(&chosen, SMALL_SIDE);
            restride_request_stand_by(idle.request, chosen.request);
        }
        REQUIRE(default_budget_held() - before < MIB);
        REQUIRE_OK(restride_request_run(idle.request));
        restride_request_free(chosen.request);
        restride_tensor_free(&chosen.input);
        unload(&idle);
    }
}

static void a_plan_and_a_report_need_neither_data_nor_memory(void)
{
    struct loaded_model loaded = load_text(models[0], &(restride_options){.memory_budget = (size_t)4 * MIB});
    restride_tensor y;
    char *text;
    REQUIRE_OK(restride_request_set_input_shape(loaded.request, 0, &(restride_shape){2, {50000, 1}}));
    REQUIRE_OK(restride_request_plan(loaded.request));
    REQUIRE_OK(restride_request_output(loaded.request, 0, &y));
    REQUIRE(y.shape.dims[0] == 50000 && y.shape.dims[1] == 50000 && !y.data);
    REQUIRE_OK(restride_request_report(loaded.request, RESTRIDE_REPORT_EXPLANATION, &text));
    restride_text_free(text);
    REQUIRE_ERROR(restride_request_run(loaded.request), "input \"x\" has a shape but no data");
    REQUIRE_ERROR(restride_request_set_input_shape(loaded.request, 0, &(restride_shape){1, {5}}), "expects [?,1]");
    unload(&loaded);

    loaded = load_text("input %dims : int64[2]; %y = Expand(1.0, %dims); output %y", NULL);
    REQUIRE_ERROR(restride_request_set_input_shape(loaded.request, 0, &(restride_shape){1, {2}}), "the elements");
    unload(&loaded);
}

TEST_MAIN(TEST(small_runs_give_it_back_and_alternating_ones_do_not), TEST(a_repeated_run_holds_what_the_first_did),
          TEST(an_output_that_is_fed_back_survives_the_shrinking), TEST(an_idle_request_follows_the_chosen_one),
          TEST(a_plan_and_a_report_need_neither_data_nor_memory))
