/* The clock, entropy, the working folder and shared libraries. */
#ifndef BASE_PLATFORM_PROCESS_H
#define BASE_PLATFORM_PROCESS_H

#include "base/status.h"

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

/* The processor time that the calling thread has had, which stands still while others run in its place. */
double thread_seconds(void);

/* False if the system has none to give at once. */
bool read_entropy(void *bytes, size_t count);

/* NULL if it is not set, or the process has rights that its user lacks. */
const char *environment_variable(const char *name);

/* False if it has gone, or its path is too long. */
bool get_working_folder(char *path, size_t capacity);

restride_status library_open(const char *path, void **library);
void *library_symbol(void *library, const char *name); /* or NULL */
void library_close(void *library);

#ifdef __x86_64__
/* Lets every thread of the process use AMX, for good. Its signal frames then take 8 KiB more. */
restride_status request_tile_registers(void);
#endif

#ifdef __aarch64__
/* Only the system can tell which ones the processor has. */
struct arm_extensions {
    bool has_dot, has_i8mm, has_bf16;
};

struct arm_extensions arm_extensions(void);
#endif

#endif
