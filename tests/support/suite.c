#include "tests/support/suite.h"

#include "ir/semantics/attrs.h"

#include <CUnit/Basic.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void require_no_misread_attribute(void)
{
    const char *name = attr_misread();
    if (!name)
        return;
    (void)fprintf(stderr, "the attribute \"%s\" was read from an operator that lacks it; see attrs.h\n", name);
    CU_FAIL("an attribute was misread");
}

int run_suite(int argc, char **argv, const struct test_case *tests, size_t count)
{
    if (unsetenv("RESTRIDE_CACHE_DIR") != 0 || CU_initialize_registry() != CUE_SUCCESS)
        return EXIT_FAILURE;
    CU_pSuite suite = CU_add_suite_with_setup_and_teardown(argv[0], NULL, NULL, NULL, require_no_misread_attribute);
    for (size_t i = 0; i < count; i++)
        if (argc < 2 || strcmp(argv[1], tests[i].name) == 0)
            CU_add_test(suite, tests[i].name, tests[i].run);
    CU_basic_set_mode(CU_BRM_VERBOSE);
    CU_basic_run_tests();
    const bool passed = CU_get_number_of_tests_run() > 0 && CU_get_number_of_failures() == 0;
    CU_cleanup_registry();
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

void fail_test(const char *file, unsigned line, const char *format, ...)
{
    static char message[16384];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (!CU_get_current_test()) {
        (void)fprintf(stderr, "%s:%u: %s\n", file, line, message);
        _Exit(EXIT_FAILURE);
    }
    CU_assertImplementation(CU_FALSE, line, message, file, "", CU_TRUE);
    abort();
}

void pass_check(void)
{
    if (CU_get_current_test())
        CU_PASS("");
}

void require_error(const char *file, unsigned line, restride_status status, const char *part)
{
    if (status == RESTRIDE_OK)
        fail_test(file, line, "expected a failure with \"%s\"", part);
    if (!strstr(status_message(), part))
        fail_test(file, line, "expected \"%s\" in: %s", part, status_message());
    pass_check();
}
