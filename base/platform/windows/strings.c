#include "base/platform/windows/win32.h"

#include <errno.h>

wchar_t *to_wide(const char *text)
{
    const int count = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, NULL, 0);
    wchar_t *wide = count ? malloc((size_t)count * sizeof *wide) : NULL;
    if (wide)
        MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, count);
    else
        errno = count ? ENOMEM : EILSEQ;
    return wide;
}

char *from_wide(const wchar_t *text)
{
    const int bytes = WideCharToMultiByte(CP_UTF8, 0, text, -1, NULL, 0, NULL, NULL);
    char *narrow = bytes ? malloc((size_t)bytes) : NULL;
    if (narrow)
        WideCharToMultiByte(CP_UTF8, 0, text, -1, narrow, bytes, NULL, NULL);
    else
        errno = ENOMEM;
    return narrow;
}

static int errno_for(DWORD error)
{
    switch (error) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_DRIVE:
    case ERROR_INVALID_NAME:
    case ERROR_BAD_PATHNAME:
    case ERROR_BAD_NETPATH:
    case ERROR_BAD_NET_NAME:
    case ERROR_DELETE_PENDING:
        return ENOENT;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS:
        return EEXIST;
    case ERROR_ACCESS_DENIED:
    case ERROR_USER_MAPPED_FILE:
        return EACCES;
    case ERROR_SHARING_VIOLATION:
    case ERROR_LOCK_VIOLATION:
        return EBUSY;
    case ERROR_WRITE_PROTECT:
        return EROFS;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
        return ENOSPC;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_OUTOFMEMORY:
        return ENOMEM;
    case ERROR_TOO_MANY_OPEN_FILES:
        return EMFILE;
    case ERROR_FILENAME_EXCED_RANGE:
        return ENAMETOOLONG;
    case ERROR_DIRECTORY:
        return ENOTDIR;
    case ERROR_DIR_NOT_EMPTY:
        return ENOTEMPTY;
    case ERROR_NOT_SAME_DEVICE:
        return EXDEV;
    case ERROR_CANT_RESOLVE_FILENAME:
        return ELOOP;
    case ERROR_INVALID_HANDLE:
        return EBADF;
    case ERROR_INVALID_FUNCTION:
    case ERROR_INVALID_PARAMETER:
    case ERROR_NOT_SUPPORTED:
        return EINVAL;
    default:
        return EIO;
    }
}

int fail_with_last_error(void)
{
    errno = errno_for(GetLastError());
    return -1;
}

const char *describe_last_error(void)
{
    enum { MOST_CHARACTERS = 200 };
    static _Thread_local char words[3 * MOST_CHARACTERS];
    const DWORD error = GetLastError();
    wchar_t wide[MOST_CHARACTERS];
    /* Some messages have places for the names of files. */
    const wchar_t *names[] = {L"it", L"", L"", L""};
    DWORD count = FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_ARGUMENT_ARRAY, NULL, error, 0, wide,
                                 MOST_CHARACTERS, (va_list *)names);
    while (count && wcschr(L"\r\n .", wide[count - 1]))
        wide[--count] = L'\0';
    if (!count || !WideCharToMultiByte(CP_UTF8, 0, wide, -1, words, sizeof words, NULL, NULL))
        (void)snprintf(words, sizeof words, "error %lu", error);
    return words;
}

char *strsep(char **rest, const char *separators)
{
    char *part = *rest;
    if (part && (*rest = strpbrk(part, separators)))
        *(*rest)++ = '\0';
    return part;
}

char *strcasestr(const char *text, const char *wanted)
{
    for (const size_t length = strlen(wanted); _strnicmp(text, wanted, length) != 0; text++)
        if (!*text)
            return NULL;
    return (char *)text;
}

char *stpcpy(char *to, const char *from)
{
    const size_t length = strlen(from);
    return (char *)memcpy(to, from, length + 1) + length;
}
