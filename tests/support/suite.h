/* Runs test functions under CUnit. A name on the command line picks one of them. */
#ifndef TESTS_SUPPORT_SUITE_H
#define TESTS_SUPPORT_SUITE_H

#include "base/status.h"

#include <CUnit/CUnit.h>
#include <stdio.h>

struct test_case {
    const char *name;
    void (*run)(void);
};

int run_suite(int argc, char **argv, const struct test_case *tests, size_t count);

/* clang-format off */
#define TEST(function) {#function, function}
/* clang-format on */

#define TEST_MAIN(...)                                                                                                 \
    int main(int argc, char **argv)                                                                                    \
    {                                                                                                                  \
        static const struct test_case tests[] = {__VA_ARGS__};                                                         \
        return run_suite(argc, argv, tests, COUNT_OF(tests));                                                          \
    }

/* Ends the test with a failure, or outside a suite the process. */
_Noreturn void fail_test(const char *file, unsigned line, const char *format, ...) PRINTF_LIKE(3);
void pass_check(void);
void require_error(const char *file, unsigned line, restride_status status, const char *part);

/* Leaves a test that needs what this system lacks, and says so. */
#define SKIP_UNLESS(condition)                                                                                         \
    do {                                                                                                               \
        if (!(condition)) {                                                                                            \
            printf("skipped without %s, ", #condition);                                                                \
            return;                                                                                                    \
        }                                                                                                              \
    } while (0)

/* Each of these ends the test if it fails. */
#define REQUIRE_THAT(condition, ...) ((condition) ? pass_check() : fail_test(__FILE__, __LINE__, __VA_ARGS__))
#define REQUIRE(condition) REQUIRE_THAT(condition, "%s", #condition)
#define REQUIRE_OK(call) REQUIRE_THAT((call) == RESTRIDE_OK, "%s: %s", #call, status_message())
#define REQUIRE_ERROR(call, part_of_message) require_error(__FILE__, __LINE__, call, part_of_message)

#endif
