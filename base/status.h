/* A failure is a status plus a message in thread-local storage, which gathers context on its way up. */
#ifndef BASE_STATUS_H
#define BASE_STATUS_H

#include "restride/types.h"

#define PRINTF_LIKE(format_index) __attribute__((format(PRINTF_DIALECT, format_index, (format_index) + 1)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

void status_set_message(const char *format, ...) PRINTF_LIKE(1);
void status_prepend(const char *format, ...) PRINTF_LIKE(1);
const char *status_message(void);

/* These are macros so that static analysis sees which status comes back. */
#define FAIL(status, ...) (status_set_message(__VA_ARGS__), (status))
#define INVALID_MODEL(...) FAIL(RESTRIDE_INVALID_MODEL, __VA_ARGS__)
#define INVALID_ARGUMENT(...) FAIL(RESTRIDE_INVALID_ARGUMENT, __VA_ARGS__)
#define UNSUPPORTED(...) FAIL(RESTRIDE_UNSUPPORTED, __VA_ARGS__)
#define INTERNAL_ERROR(...) FAIL(RESTRIDE_INTERNAL_ERROR, __VA_ARGS__)
#define CANCELLED() FAIL(RESTRIDE_CANCELLED, "the run was cancelled")
#define OUT_OF_MEMORY() FAIL(RESTRIDE_OUT_OF_MEMORY, "out of memory")

/* Puts "context: " before the message of a failure. */
#define WITH_CONTEXT(status, ...) ((status) == RESTRIDE_OK ? (status) : (status_prepend(__VA_ARGS__), (status)))

#define TRY(call)                                                                                                      \
    do {                                                                                                               \
        const restride_status tried_ = (call);                                                                         \
        if (tried_ != RESTRIDE_OK)                                                                                     \
            return tried_;                                                                                             \
    } while (0)

#define TRY_IN(call, ...)                                                                                              \
    do {                                                                                                               \
        const restride_status tried_ = (call);                                                                         \
        if (tried_ != RESTRIDE_OK)                                                                                     \
            return WITH_CONTEXT(tried_, __VA_ARGS__);                                                                  \
    } while (0)

/* Returns the out-of-memory status if an allocation gave NULL. */
#define TRY_ALLOC(pointer)                                                                                             \
    do {                                                                                                               \
        if (!(pointer))                                                                                                \
            return OUT_OF_MEMORY();                                                                                    \
    } while (0)

#endif
