#include "base/platform/paths.h"

#include "base/platform/windows/win32.h"

#include <errno.h>

enum { LONGEST_PATH = 32768 };

const char path_separators[] = "/\\";

static const wchar_t long_prefix[] = L"\\\\?\\", long_share_prefix[] = L"\\\\?\\UNC\\";

static bool is_separator(char c)
{
    return c == '/' || c == '\\';
}

static const char *after_part(const char *path)
{
    path += strcspn(path, path_separators);
    return path + (*path != '\0');
}

size_t path_root_length(const char *path)
{
    if (!is_separator(path[0]))
        return (unsigned)((path[0] | ' ') - 'a') < 26 && path[1] == ':' ? 2 + (size_t)is_separator(path[2]) : 0;
    if (!is_separator(path[1]))
        return 1;
    /* A server and a share, or "?" and a drive, or "?", "UNC", a server and a share. */
    const char *rest = after_part(after_part(path + 2));
    if (path[2] == '?' && is_separator(path[3]) && _strnicmp(path + 4, "UNC", 3) == 0 && is_separator(path[7]))
        rest = after_part(after_part(rest));
    return (size_t)(rest - path);
}

bool is_plain_file_name(const char *name, size_t length)
{
    return !memchr(name, ':', length) && (!length || (name[length - 1] != '.' && name[length - 1] != ' '));
}

const char *temporary_folder(void)
{
    static char folder[3 * (MAX_PATH + 1)];
    wchar_t wide[MAX_PATH + 1];
    const DWORD count = GetTempPathW(MAX_PATH + 1, wide);
    if (!count || count > MAX_PATH)
        return ".";
    wide[count - 1] = L'\0';
    return WideCharToMultiByte(CP_UTF8, 0, wide, -1, folder, sizeof folder, NULL, NULL) ? folder : ".";
}

static bool starts_with(const wchar_t *text, const wchar_t *start)
{
    return wcsncmp(text, start, wcslen(start)) == 0;
}

/* These two leave the path in a buffer of LONGEST_PATH. */

static bool from_working_folder(const wchar_t *path, wchar_t *result)
{
    const size_t room = wcslen(long_share_prefix);
    const DWORD count = GetFullPathNameW(path, LONGEST_PATH - (DWORD)room, result + room, NULL);
    if (!count || count >= LONGEST_PATH - room) {
        errno = count ? ENAMETOOLONG : ENOENT;
        return false;
    }
    const wchar_t *full = result + room;
    const bool is_finished = starts_with(full, long_prefix) || starts_with(full, L"\\\\.\\");
    const bool is_share = !is_finished && starts_with(full, L"\\\\");
    const wchar_t *prefix = is_finished ? L"" : is_share ? long_share_prefix : long_prefix;
    full += is_share ? 2 : 0;
    wmemmove(result + wcslen(prefix), full, wcslen(full) + 1);
    wmemcpy(result, prefix, wcslen(prefix));
    return true;
}

static bool from_open_folder(int folder, const wchar_t *path, wchar_t *result)
{
    DWORD count = GetFinalPathNameByHandleW(handle_of(folder), result, LONGEST_PATH, 0);
    if (!count)
        return fail_with_last_error() == 0;
    if (count + wcslen(path) + 2 > LONGEST_PATH) {
        errno = ENAMETOOLONG;
        return false;
    }
    if (wcscmp(path, L".") == 0)
        return true;
    if (result[count - 1] != L'\\')
        result[count++] = L'\\';
    wmemcpy(result + count, path, wcslen(path) + 1);
    return true;
}

wchar_t *to_long_path(int folder, const char *path)
{
    wchar_t *wide = to_wide(path), *result = wide ? malloc(LONGEST_PATH * sizeof *result) : NULL;
    const bool is_made =
        result && (folder == AT_FDCWD ? from_working_folder(wide, result) : from_open_folder(folder, wide, result));
    free(wide);
    if (is_made)
        return result;
    free(result);
    return NULL;
}

char *realpath(const char *path, char *resolved)
{
    wchar_t *wide = to_long_path(AT_FDCWD, path);
    if (!wide)
        return NULL;
    HANDLE file = CreateFileW(wide, 0, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL, OPEN_EXISTING,
                              FILE_FLAG_BACKUP_SEMANTICS, NULL);
    const DWORD count = file == INVALID_HANDLE_VALUE ? 0 : GetFinalPathNameByHandleW(file, wide, LONGEST_PATH, 0);
    char *real = NULL;
    if (!count || count >= LONGEST_PATH) {
        fail_with_last_error();
    } else if (starts_with(wide, long_share_prefix)) {
        wchar_t *share = wide + wcslen(long_share_prefix) - 2;
        share[0] = L'\\';
        real = from_wide(share);
    } else {
        real = from_wide(wide + wcslen(long_prefix));
    }
    if (file != INVALID_HANDLE_VALUE)
        CloseHandle(file);
    free(wide);
    for (char *backslash = real; backslash && (backslash = strchr(backslash, '\\'));)
        *backslash = '/';
    if (!real || !resolved)
        return real;
    const bool fits = snprintf(resolved, PATH_MAX, "%s", real) < PATH_MAX;
    free(real);
    errno = ENAMETOOLONG;
    return fits ? resolved : NULL;
}
