/* What the files of this folder share. */
#ifndef BASE_PLATFORM_WINDOWS_WIN32_H
#define BASE_PLATFORM_WINDOWS_WIN32_H

#include <stdbool.h>
#include <windows.h>

/* Both are for free(), and set errno if they give NULL. */
wchar_t *to_wide(const char *text);
char *from_wide(const wchar_t *text);

/* The absolute path in the form that may be long. `folder` is open, or AT_FDCWD. */
wchar_t *to_long_path(int folder, const char *path);

/* Sets errno by the last error, and gives -1. */
int fail_with_last_error(void);

/* Windows's own words for the last error. They last until this thread asks again. */
const char *describe_last_error(void);

/* For LocalFree: it lets in this user, the administrators and the system. */
PSECURITY_DESCRIPTOR private_security(void);

static inline HANDLE handle_of(int descriptor)
{
    /* The C library ends the process for a descriptor that is not open. */
    return descriptor < 0 ? INVALID_HANDLE_VALUE : (HANDLE)_get_osfhandle(descriptor);
}

/* Windows counts tenths of a microsecond since 1601. */
static inline struct timespec timespec_of_ticks(int64_t ticks)
{
    const int64_t in_a_second = 10000000, until_1970 = 11644473600;
    return ticks ? (struct timespec){ticks / in_a_second - until_1970, (long)(ticks % in_a_second * 100)}
                 : (struct timespec){0};
}

static inline int64_t ticks_of(FILETIME time)
{
    return (int64_t)((uint64_t)time.dwHighDateTime << 32 | time.dwLowDateTime);
}

#endif
