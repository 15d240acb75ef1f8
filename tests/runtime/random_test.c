#include "tests/support/loaded_model.h"
#include "tests/support/suite.h"

#include <string.h>

enum { DRAWN = 4, RUNS = 3 };

static void draw(const char *text, float draws[RUNS][DRAWN])
{
    struct loaded_model loaded = load_text(text, NULL);
    for (int run = 0; run < RUNS; run++) {
        restride_tensor output;
        REQUIRE_OK(restride_request_run(loaded.request));
        REQUIRE_OK(restride_request_output(loaded.request, 0, &output));
        memcpy(draws[run], output.data, sizeof draws[run]);
    }
    unload(&loaded);
}

static void a_seed_gives_the_same_series_of_different_draws(void)
{
    const char *text = "%r = Random([4]) {seed=3.0, draws=[0]}; %y = Neg(%r); output %y";
    float first[RUNS][DRAWN];
    float second[RUNS][DRAWN];
    draw(text, first);
    draw(text, second);
    for (int run = 0; run < RUNS; run++)
        for (int i = 0; i < DRAWN; i++)
            REQUIRE(first[run][i] == second[run][i] && first[run][i] != first[(run + 1) % RUNS][i]);
}

static void twins_are_neither_merged_nor_folded(void)
{
    float draws[RUNS][DRAWN];
    draw("%a = Random([4]); %b = Random([4]); %y = Sub(%a, %b); output %y", draws);
    REQUIRE(draws[0][0] != draws[1][0] || draws[0][1] != draws[1][1]);
}

TEST_MAIN(TEST(a_seed_gives_the_same_series_of_different_draws), TEST(twins_are_neither_merged_nor_folded))
