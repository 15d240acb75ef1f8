#include "base/platform/process.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

int64_t monotonic_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return nanoseconds_of(now);
}

int64_t calendar_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return nanoseconds_of(now);
}

double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

bool read_entropy(void *bytes, size_t count)
{
    return getrandom(bytes, count, GRND_NONBLOCK) == (ssize_t)count;
}

const char *environment_variable(const char *name)
{
    return secure_getenv(name);
}

bool get_working_folder(char *path, size_t capacity)
{
    return getcwd(path, capacity) != NULL;
}

restride_status library_open(const char *path, void **library)
{
    *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    return *library ? RESTRIDE_OK : FAIL(RESTRIDE_IO_ERROR, "cannot load it: %s", dlerror());
}

void *library_symbol(void *library, const char *name)
{
    return dlsym(library, name);
}

void library_close(void *library)
{
    (void)dlclose(library);
}

#ifdef __x86_64__
#include <errno.h>
#include <sys/syscall.h>

/* As Documentation/arch/x86/xstate.rst of Linux says. */
restride_status request_tile_registers(void)
{
    enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
    if (syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0)
        return RESTRIDE_OK;
    return UNSUPPORTED("the system does not let this process use AMX: %s",
                       errno == ENOSPC ? "a thread has a signal stack (sigaltstack) that is too small for it"
                                       : "that needs Linux 5.16 or later");
}
#endif

#ifdef __aarch64__
#include <sys/auxv.h>

struct arm_extensions arm_extensions(void)
{
    return (struct arm_extensions){getauxval(AT_HWCAP) & HWCAP_ASIMDDP, getauxval(AT_HWCAP2) & HWCAP2_I8MM,
                                   getauxval(AT_HWCAP2) & HWCAP2_BF16};
}
#endif
