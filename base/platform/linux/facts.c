/* What has no portable call, and so is asked in one way on Linux and in another on macOS. */
#include "base/platform/descriptors.h"
#include "base/platform/heap.h"
#include "base/platform/process.h"
#include "base/platform/program.h"
#include "base/platform/threads.h"
#include "base/platform/unix/variants.h"

#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

size_t heap_block_bytes(void *block)
{
    return block ? malloc_usable_size(block) : 0;
}

char *program_path(void)
{
    return realpath("/proc/self/exe", NULL);
}

double thread_busy_seconds(pthread_t thread)
{
    clockid_t clock;
    struct timespec now;
    if (pthread_getcpuclockid(thread, &clock) != 0 || clock_gettime(clock, &now) != 0)
        return monotonic_seconds();
    return 1e-9 * (double)nanoseconds_of(now);
}

bool system_shows_topology(void)
{
    return access("/sys/devices/system/cpu/cpu0/topology", F_OK) == 0;
}

bool descriptor_flush(int descriptor)
{
    return fdatasync(descriptor) == 0;
}

/* A list that lets anyone else write shows in the group's bits. */
bool has_hidden_grants(int descriptor)
{
    (void)descriptor;
    return false;
}

#ifdef __x86_64__
#include <errno.h>
#include <sys/syscall.h>

/* As Documentation/arch/x86/xstate.rst of Linux says. Signal frames then take 8 KiB more. */
const char *request_tile_registers(void)
{
    enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
    if (syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0)
        return NULL;
    return errno == ENOSPC ? "a thread has a signal stack (sigaltstack) that is too small for it"
                           : "that needs Linux 5.16 or later";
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
