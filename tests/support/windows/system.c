#include "tests/support/system.h"

#include "base/platform/paths.h"
#include "base/platform/threads.h"
#include "base/platform/windows/win32.h"
#include "tests/support/suite.h"

#include <malloc.h>

void *pages_allocate(size_t bytes, bool is_shared)
{
    (void)is_shared;
    void *start = VirtualAlloc(NULL, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
    REQUIRE(start);
    return start;
}

void pages_protect(void *start, size_t bytes, bool is_readable)
{
    DWORD earlier;
    REQUIRE(VirtualProtect(start, bytes, is_readable ? PAGE_READONLY : PAGE_NOACCESS, &earlier));
}

void pages_free(void *start, size_t bytes)
{
    (void)bytes;
    REQUIRE(VirtualFree(start, 0, MEM_RELEASE));
}

size_t page_bytes(void)
{
    return 4096;
}

size_t heap_bytes_in_use(void)
{
    size_t bytes = 0;
    for (_HEAPINFO block = {0}; _heapwalk(&block) == _HEAPOK;)
        bytes += block._useflag == _USEDENTRY ? block._size : 0;
    return bytes;
}

/* It takes the developer mode or an administrator, and Wine only pretends. */
bool make_symbolic_link(const char *target, const char *path)
{
    enum { WITHOUT_PRIVILEGE = 2 };
    wchar_t *wide_target = to_wide(target), *wide_path = to_wide(path);
    for (wchar_t *slash = wide_target; (slash = wcschr(slash, L'/'));)
        *slash = L'\\';
    char full_target[PATH_MAX];
    struct stat facts;
    (void)snprintf(full_target, sizeof full_target, "%.*s%s",
                   path_root_length(target) ? 0 : (int)(path_name(path) - path), path, target);
    const bool is_folder = stat(full_target, &facts) == 0 && S_ISDIR(facts.st_mode);
    CreateSymbolicLinkW(wide_path, wide_target, WITHOUT_PRIVILEGE | (is_folder ? SYMBOLIC_LINK_FLAG_DIRECTORY : 0));
    free(wide_target);
    free(wide_path);
    return path_is_link(path);
}

bool make_hard_link(const char *target, const char *path)
{
    wchar_t *wide_target = to_wide(target), *wide_path = to_wide(path);
    const bool is_made = CreateHardLinkW(wide_path, wide_target, NULL);
    free(wide_target);
    free(wide_path);
    return is_made;
}

bool limit_open_files(int count)
{
    (void)count;
    return false;
}

bool limit_file_bytes(int bytes)
{
    (void)bytes;
    return false;
}

enum fork_outcome fork_and_wait(int *status)
{
    *status = 0;
    return CANNOT_FORK;
}

int signal_in_status(int status)
{
    return status;
}

static void CALLBACK call_function(void *function, BOOLEAN has_timed_out)
{
    (void)has_timed_out;
    ((void (*)(void))function)();
}

static void set_timer(HANDLE *timer, double seconds, void (*function)(void))
{
    if (*timer)
        DeleteTimerQueueTimer(NULL, *timer, INVALID_HANDLE_VALUE);
    *timer = NULL;
    if (seconds > 0)
        REQUIRE(CreateTimerQueueTimer(timer, NULL, call_function, (void *)function, (DWORD)(1e3 * seconds), 0, 0));
}

void end_process_after(unsigned seconds)
{
    static HANDLE timer;
    set_timer(&timer, seconds, abort);
}

void call_after(double seconds, void (*function)(void))
{
    static HANDLE timer;
    set_timer(&timer, seconds, function);
}

double processor_seconds_of_other_threads(void)
{
    FILETIME start, end, kernel, user;
    REQUIRE(GetProcessTimes(GetCurrentProcess(), &start, &end, &kernel, &user));
    return 1e-7 * (double)(ticks_of(kernel) + ticks_of(user)) - thread_busy_seconds(pthread_self());
}
