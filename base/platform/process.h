/* Clocks, entropy, the environment, shared libraries and the processor's features. */
#ifndef BASE_PLATFORM_PROCESS_H
#define BASE_PLATFORM_PROCESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

enum { NANOSECONDS_IN_A_SECOND = 1000000000 };

/* Times past the year 2262 wrap around. */
static inline int64_t nanoseconds_of(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * NANOSECONDS_IN_A_SECOND + (uint64_t)time.tv_nsec);
}

/* Since 1970. */
int64_t calendar_nanoseconds(void);

/* Since some moment in the past. It never goes back. */
int64_t monotonic_nanoseconds(void);

static inline double monotonic_seconds(void)
{
    return 1e-9 * (double)monotonic_nanoseconds();
}

/* The processor time that the calling thread has had, which stands still while others run in its place. Windows counts
 * that too coarsely, and gives the monotonic time. */
double thread_seconds(void);

/* False if the system has none to give at once. */
bool read_entropy(void *bytes, size_t count);

/* NULL if it is not set, or the process has rights that its user lacks. */
const char *environment_variable(const char *name);

/* False if it has gone, or its path is too long. */
bool get_working_folder(char *path, size_t capacity);

/* NULL if it fails, and library_error then tells this thread why. */
void *library_open(const char *path);
const char *library_error(void);
void *library_symbol(void *library, const char *name); /* or NULL */
void library_close(void *library);

/* Between these two, the calling thread reads and writes numbers with a decimal point. */
void *enter_c_locale(void);
void leave_c_locale(void *entered);

#ifdef __x86_64__
/* Lets every thread of the process use AMX, for good. NULL, or why it may not. */
const char *request_tile_registers(void);
#endif

#ifdef __aarch64__
/* Only the system can tell which ones the processor has. */
struct arm_extensions {
    bool has_dot, has_i8mm, has_bf16;
};

struct arm_extensions arm_extensions(void);
#endif

#endif
