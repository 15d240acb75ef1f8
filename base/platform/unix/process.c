#include "base/platform/process.h"

#include <dlfcn.h>
#include <locale.h>
#include <unistd.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

static int64_t nanoseconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return nanoseconds_of(now);
}

int64_t monotonic_nanoseconds(void)
{
#ifdef __APPLE__
    /* The usual one counts whole microseconds there. */
    return nanoseconds_on(CLOCK_UPTIME_RAW);
#else
    return nanoseconds_on(CLOCK_MONOTONIC);
#endif
}

int64_t calendar_nanoseconds(void)
{
    return nanoseconds_on(CLOCK_REALTIME);
}

double thread_seconds(void)
{
    return 1e-9 * (double)nanoseconds_on(CLOCK_THREAD_CPUTIME_ID);
}

bool get_working_folder(char *path, size_t capacity)
{
    return getcwd(path, capacity) != NULL;
}

void *library_open(const char *path)
{
    return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

const char *library_error(void)
{
    return dlerror();
}

void *library_symbol(void *library, const char *name)
{
    return dlsym(library, name);
}

void library_close(void *library)
{
    (void)dlclose(library);
}

void *enter_c_locale(void)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    return plain ? uselocale(plain) : NULL;
}

void leave_c_locale(void *entered)
{
    if (entered)
        freelocale(uselocale(entered));
}
