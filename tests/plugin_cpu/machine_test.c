/* Machine profiles: their files, and what they make of a plan. */
#include "plugin_cpu/machine.h"

#include "tests/support/compare.h"
#include "tests/support/loaded_model.h"
#include "tests/support/suite.h"
#include "tests/support/temp_folder.h"

#include <stdio.h>
#include <string.h>

#define HEADING "restride-machine 1\n"
#define CACHES "l2_cache_bytes 1048576\nl3_cache_bytes 33554432\n"
#define PRICES                                                                                                         \
    "multiply_add_ns 0.25\ninteger_multiply_add_ns 1\nvector_operation_ns 1\ndivision_ns 1\nscalar_operation_ns 1\n"   \
    "strided_access_ns 1\ntransformed_weight_ns 1\ncall_ns 1\nl2_byte_ns 1e-6\nl3_byte_ns 1e-6\nmemory_byte_ns "       \
    "1e-6\nbarrier_ns 500\nbfloat16_multiply_add_ns 1\ntile_multiply_ns 1\n"
#define WHOLE HEADING CACHES PRICES "weight_byte_ns 1e-6"

static void require_whole(const char *path)
{
    struct machine machine;
    REQUIRE_OK(machine_load(path, &machine));
    REQUIRE(machine.l2_bytes == 1 << 20 && machine.l3_bytes == 32 << 20 && strcmp(machine.name, path) == 0);
    REQUIRE(machine.nanoseconds[MULTIPLY_ADDS] == 0.25 && machine.nanoseconds[STREAMED_BYTES] == 1e-6);
}

static void a_file_is_read_however_it_was_saved(void)
{
    static const char text[] = "# caf\xC3\xA9\n\n " WHOLE " \t# the last\n";
    require_whole(temp_text("plain.txt", WHOLE));
    char windows[2048] = "\xEF\xBB\xBF", utf16[2048] = "\xFF\xFE";
    size_t length = 3;
    for (size_t i = 0; text[i]; i++) {
        if (text[i] == '\n')
            windows[length++] = '\r';
        windows[length++] = utf16[2 + 2 * i] = text[i];
    }
    require_whole(temp_text("windows.txt", windows));
    require_whole(temp_file("utf16.txt", utf16, 2 * sizeof text));
}

static void a_bad_file_is_refused_with_its_line_and_cause(void)
{
    static const char *const cases[][2] = {
        {"", "starts with \"restride-machine 1\""},
        {"{\"format\": 1}", "bad.txt: line 1: a machine profile starts with"},
        {"restride-machine 2\n", "version is \"2\""},
        {HEADING CACHES PRICES, "weight_byte_ns is missing"},
        {HEADING "\r\n\r\nspeed 3", "line 4: there is no key \"speed\""},
        {WHOLE "\ncall_ns 2", "call_ns is given twice"},
        {HEADING "call_ns 1,5", "call_ns is \"1,5\""},
        {HEADING "call_ns nan", "call_ns is \"nan\""},
        {HEADING "call_ns -1", "call_ns is \"-1\""},
        {HEADING "call_ns", "call_ns is \"\""},
        {HEADING "l2_cache_bytes 512", "a whole number from 4096"},
    };
    struct machine machine;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        REQUIRE_ERROR(machine_load(temp_text("bad.txt", cases[i][0]), &machine), cases[i][1]);
    REQUIRE_ERROR(machine_load("zen4", &machine), "intel-server");
}

static void a_cost_is_the_counts_times_the_prices(void)
{
    const char *path = temp_text("whole.txt", WHOLE);
    struct loaded_model loaded = load_text(
        "input %x : float32[60,1000]; const %w : float32[1000,64] = random(1); %y = MatMul(%x, %w); output %y",
        &(restride_options){.isa = "portable", .machine = path});
    REQUIRE(strcmp(restride_model_machine(loaded.model), path) == 0);
    /* Four lanes, at a quarter of a nanosecond. Storing the sums adds a little. */
    const double multiply_adds = 60 * 1000 * 64 / 4.0 * 0.25, cost = plan_of(&loaded)->steps.items[0].cost;
    REQUIRE_THAT(cost >= multiply_adds && cost < 1.05 * multiply_adds, "the cost is %g", cost);
    unload(&loaded);
}

static bool transforms_weights_in_each_run(const char *machine, const char *isa)
{
    struct loaded_model loaded =
        load_text("input %x : float32[1,256,14,14]; const %w : float32[256,256,3,3] = random(1, 0.1)\n"
                  "%y = Conv(%x, %w) {pads=[1,1,1,1]}; output %y",
                  &(restride_options){.isa = isa, .machine = machine});
    const struct plan *plan = plan_of(&loaded);
    bool found = false;
    for (size_t s = 0; s < plan->steps.count; s++)
        found |= plan->steps.items[s].kernel && strcmp(plan->steps.items[s].kernel, "winograd_4x3_unstored") == 0;
    unload(&loaded);
    return found;
}

/* On a Xeon that form was measured at under half the rate of the stored one. */
static void the_profile_decides_the_kernel(void)
{
    REQUIRE(transforms_weights_in_each_run("zen", "portable16"));
    REQUIRE(!transforms_weights_in_each_run("intel-server", "portable16"));
}

TEST_MAIN(TEST(a_file_is_read_however_it_was_saved), TEST(a_bad_file_is_refused_with_its_line_and_cause),
          TEST(a_cost_is_the_counts_times_the_prices), TEST(the_profile_decides_the_kernel))
