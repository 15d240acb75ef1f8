#include "tests/support/system.h"

#include "base/platform/process.h"
#include "tests/support/suite.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

void *pages_allocate(size_t bytes, bool is_shared)
{
    const int flags = (is_shared ? MAP_SHARED : MAP_PRIVATE) | MAP_ANONYMOUS | MAP_NORESERVE;
    void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
    REQUIRE(start != MAP_FAILED);
    return start;
}

void pages_protect(void *start, size_t bytes, bool is_readable)
{
    REQUIRE(mprotect(start, bytes, is_readable ? PROT_READ : PROT_NONE) == 0);
}

void pages_free(void *start, size_t bytes)
{
    REQUIRE(munmap(start, bytes) == 0);
}

size_t page_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

#if __has_include(<malloc/malloc.h>)
#include <malloc/malloc.h>

size_t heap_bytes_in_use(void)
{
    malloc_statistics_t heap;
    malloc_zone_statistics(NULL, &heap);
    return heap.size_in_use;
}
#else
#include <malloc.h>

size_t heap_bytes_in_use(void)
{
    const struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}
#endif

bool make_symbolic_link(const char *target, const char *path)
{
    REQUIRE(symlink(target, path) == 0);
    return true;
}

bool make_hard_link(const char *target, const char *path)
{
    REQUIRE(link(target, path) == 0);
    return true;
}

static bool set_limit(int resource, int value, struct rlimit *usual)
{
    REQUIRE(!value || getrlimit(resource, usual) == 0);
    REQUIRE(setrlimit(resource, value ? &(struct rlimit){(rlim_t)value, usual->rlim_max} : usual) == 0);
    return true;
}

bool limit_open_files(int count)
{
    static struct rlimit usual;
    return set_limit(RLIMIT_NOFILE, count, &usual);
}

bool limit_file_bytes(int bytes)
{
    static struct rlimit usual;
    REQUIRE(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    return set_limit(RLIMIT_FSIZE, bytes, &usual);
}

enum fork_outcome fork_and_wait(int *status)
{
    (void)fflush(NULL);
    const pid_t child = fork();
    if (child == 0)
        return IN_CHILD;
    REQUIRE(child > 0 && waitpid(child, status, 0) == child);
    return IN_PARENT;
}

int signal_in_status(int status)
{
    return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

void end_process_after(unsigned seconds)
{
    alarm(seconds);
}

static void (*volatile due_function)(void);

static void call_due_function(int number)
{
    (void)number;
    due_function();
}

void call_after(double seconds, void (*function)(void))
{
    const long microseconds = (long)(1e6 * seconds);
    due_function = function;
    (void)sigaction(SIGPROF, &(struct sigaction){.sa_handler = call_due_function, .sa_flags = SA_RESTART}, NULL);
    (void)setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {microseconds / 1000000, microseconds % 1000000}},
                    NULL);
}

double processor_seconds_of_other_threads(void)
{
    struct timespec all;
    REQUIRE(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &all) == 0);
    return 1e-9 * (double)nanoseconds_of(all) - thread_seconds();
}
