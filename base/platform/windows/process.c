#include "base/platform/process.h"

#include "base/platform/system_limits.h"
#include "base/platform/windows/win32.h"

#include <bcrypt.h>
#include <locale.h>

int64_t monotonic_nanoseconds(void)
{
    LARGE_INTEGER now, frequency;
    QueryPerformanceCounter(&now);
    QueryPerformanceFrequency(&frequency);
    return now.QuadPart / frequency.QuadPart * NANOSECONDS_IN_A_SECOND +
           now.QuadPart % frequency.QuadPart * NANOSECONDS_IN_A_SECOND / frequency.QuadPart;
}

int64_t calendar_nanoseconds(void)
{
    FILETIME now;
    GetSystemTimePreciseAsFileTime(&now);
    return nanoseconds_of(timespec_of_ticks(ticks_of(now)));
}

double thread_seconds(void)
{
    return monotonic_seconds();
}

bool read_entropy(void *bytes, size_t count)
{
    return BCryptGenRandom(NULL, bytes, (ULONG)count, BCRYPT_USE_SYSTEM_PREFERRED_RNG) == 0;
}

/* The environment */

struct variable {
    struct variable *next;
    char *value;
};

/* Each value is kept once and for good, as getenv's are. */
static const char *keep_value(char *value)
{
    static SRWLOCK lock = SRWLOCK_INIT;
    static struct variable *known;
    AcquireSRWLockExclusive(&lock);
    struct variable *same = known;
    while (same && strcmp(same->value, value) != 0)
        same = same->next;
    if (!same && (same = malloc(sizeof *same))) {
        *same = (struct variable){known, value};
        known = same;
    } else {
        free(value);
    }
    ReleaseSRWLockExclusive(&lock);
    return same ? same->value : NULL;
}

/* The host may have another C library, whose changes getenv would not see. */
const char *environment_variable(const char *name)
{
    wchar_t *wide_name = to_wide(name);
    const DWORD count = wide_name ? GetEnvironmentVariableW(wide_name, NULL, 0) : 0;
    wchar_t *wide = count ? calloc(count, sizeof *wide) : NULL;
    char *value = wide && GetEnvironmentVariableW(wide_name, wide, count) < count ? from_wide(wide) : NULL;
    free(wide_name);
    free(wide);
    return value ? keep_value(value) : NULL;
}

static int change_variable(const char *name, const char *value)
{
    wchar_t *wide_name = to_wide(name), *wide = to_wide(value ? value : "");
    /* The C library has a copy, in which an empty value means none. */
    const bool is_set =
        wide_name && wide && _wputenv_s(wide_name, wide) == 0 && (!value || SetEnvironmentVariableW(wide_name, wide));
    if (is_set && !value)
        SetEnvironmentVariableW(wide_name, NULL);
    free(wide_name);
    free(wide);
    return is_set ? 0 : -1;
}

int setenv(const char *name, const char *value, int replaces)
{
    return !replaces && environment_variable(name) ? 0 : change_variable(name, value);
}

int unsetenv(const char *name)
{
    return change_variable(name, NULL);
}

bool get_working_folder(char *path, size_t capacity)
{
    char *folder = realpath(".", NULL);
    const bool fits = folder && (size_t)snprintf(path, capacity, "%s", folder) < capacity;
    free(folder);
    return fits;
}

/* Libraries */

static _Thread_local const char *last_library_error;

void *library_open(const char *path)
{
    wchar_t *wide = to_long_path(AT_FDCWD, path);
    DWORD earlier_mode;
    /* No dialog, and what it needs is looked for beside it. */
    SetThreadErrorMode(SEM_FAILCRITICALERRORS, &earlier_mode);
    HMODULE library = wide ? LoadLibraryExW(wide, NULL, LOAD_WITH_ALTERED_SEARCH_PATH) : NULL;
    if (!library)
        last_library_error = wide ? describe_last_error() : "its path is not valid";
    SetThreadErrorMode(earlier_mode, NULL);
    free(wide);
    return library;
}

const char *library_error(void)
{
    return last_library_error;
}

void *library_symbol(void *library, const char *name)
{
    return (void *)GetProcAddress(library, name);
}

void library_close(void *library)
{
    FreeLibrary(library);
}

/* Locales */

struct earlier_locale {
    int threading;
    char name[];
};

void *enter_c_locale(void)
{
    if (strcmp(localeconv()->decimal_point, ".") == 0)
        return NULL;
    const char *name = setlocale(LC_NUMERIC, NULL);
    struct earlier_locale *earlier = malloc(sizeof *earlier + strlen(name) + 1);
    if (!earlier)
        return NULL;
    stpcpy(earlier->name, name);
    earlier->threading = _configthreadlocale(_ENABLE_PER_THREAD_LOCALE);
    setlocale(LC_NUMERIC, "C");
    return earlier;
}

void leave_c_locale(void *entered)
{
    struct earlier_locale *earlier = entered;
    if (!earlier)
        return;
    setlocale(LC_NUMERIC, earlier->name);
    if (earlier->threading > 0)
        _configthreadlocale(earlier->threading);
    free(earlier);
}

/* Windows gives a thread room for them when it first uses them. */
const char *request_tile_registers(void)
{
    const DWORD64 tile_state = 3 << 17;
    return (GetEnabledXStateFeatures() & tile_state) == tile_state ? NULL
                                                                   : "that needs Windows 11 or Server 2022, or later";
}

/* Limits. A container is a job. */

int cpu_quota(const char *root)
{
    (void)root;
    enum { HARD_CAP = JOB_OBJECT_CPU_RATE_CONTROL_ENABLE | JOB_OBJECT_CPU_RATE_CONTROL_HARD_CAP, WHOLE = 10000 };
    JOBOBJECT_CPU_RATE_CONTROL_INFORMATION rate = {0};
    if (!QueryInformationJobObject(NULL, JobObjectCpuRateControlInformation, &rate, sizeof rate, NULL) ||
        (rate.ControlFlags & HARD_CAP) != HARD_CAP)
        return 0;
    return (int)((rate.CpuRate * GetActiveProcessorCount(ALL_PROCESSOR_GROUPS) + WHOLE - 1) / WHOLE);
}

/* What can still be committed is the smaller of the system's and the process's limit, and counts untouched pages. */
struct system_memory read_system_memory(const char *root)
{
    (void)root;
    struct system_memory memory = unlimited_memory();
    MEMORYSTATUSEX status = {sizeof status};
    if (GlobalMemoryStatusEx(&status)) {
        memory.machine.bytes = (int64_t)status.ullTotalPhys;
        memory.machine.available = (int64_t)status.ullAvailPageFile;
    }
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION job = {0};
    if (QueryInformationJobObject(NULL, JobObjectExtendedLimitInformation, &job, sizeof job, NULL) &&
        job.BasicLimitInformation.LimitFlags & JOB_OBJECT_LIMIT_JOB_MEMORY)
        memory.cgroup.bytes = memory.cgroup.available = (int64_t)job.JobMemoryLimit;
    return memory;
}
