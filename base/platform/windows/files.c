/* The calls of posix.h that take a path or a descriptor. */
#include "base/platform/process.h"
#include "base/platform/windows/win32.h"

#include <errno.h>
#include <winternl.h>

enum { SHARING_ALL = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, PRIVATE_MODE = 0700 };

/* Only the native call takes a name in an open folder. It makes a new file or opens an old one. */
static HANDLE open_in_folder(int folder, const char *name, DWORD rights, DWORD sharing, bool creates, bool follows)
{
    wchar_t *wide = to_wide(strcmp(name, ".") == 0 ? "" : name);
    if (!wide)
        return INVALID_HANDLE_VALUE;
    UNICODE_STRING counted;
    RtlInitUnicodeString(&counted, wide);
    OBJECT_ATTRIBUTES place;
    InitializeObjectAttributes(&place, &counted, OBJ_CASE_INSENSITIVE, handle_of(folder), NULL);
    HANDLE file;
    IO_STATUS_BLOCK result;
    const NTSTATUS status =
        NtCreateFile(&file, rights | FILE_READ_ATTRIBUTES | SYNCHRONIZE, &place, &result, NULL, FILE_ATTRIBUTE_NORMAL,
                     sharing, creates ? FILE_CREATE : FILE_OPEN,
                     FILE_SYNCHRONOUS_IO_NONALERT | (follows ? 0 : FILE_OPEN_REPARSE_POINT), NULL, 0);
    free(wide);
    if (NT_SUCCESS(status))
        return file;
    SetLastError(RtlNtStatusToDosError(status));
    fail_with_last_error();
    return INVALID_HANDLE_VALUE;
}

/* Sets errno if it fails. It opens folders too. */
static HANDLE open_handle(int folder, const char *path, DWORD rights, DWORD sharing, DWORD creation, bool follows)
{
    if (folder != AT_FDCWD)
        return open_in_folder(folder, path, rights, sharing, creation == CREATE_NEW, follows);
    wchar_t *wide = to_long_path(folder, path);
    if (!wide)
        return INVALID_HANDLE_VALUE;
    HANDLE file = CreateFileW(wide, rights, sharing, NULL, creation,
                              FILE_FLAG_BACKUP_SEMANTICS | (follows ? 0 : FILE_FLAG_OPEN_REPARSE_POINT), NULL);
    if (file == INVALID_HANDLE_VALUE)
        fail_with_last_error();
    free(wide);
    return file;
}

static int close_after(HANDLE file, bool has_succeeded)
{
    const int result = has_succeeded ? 0 : fail_with_last_error();
    CloseHandle(file);
    return result;
}

/* Other reparse points are files that a cloud or deduplication keeps elsewhere. */
static bool is_link(HANDLE file, DWORD attributes)
{
    FILE_ATTRIBUTE_TAG_INFO tag;
    return attributes & FILE_ATTRIBUTE_REPARSE_POINT &&
           GetFileInformationByHandleEx(file, FileAttributeTagInfo, &tag, sizeof tag) &&
           IsReparseTagNameSurrogate(tag.ReparseTag);
}

static bool read_facts(HANDLE file, struct stat *facts)
{
    const DWORD type = GetFileType(file);
    if (type == FILE_TYPE_CHAR || type == FILE_TYPE_PIPE) {
        *facts =
            (struct stat){.st_ino = (uintptr_t)file, .st_mode = (type == FILE_TYPE_CHAR ? S_IFCHR : S_IFIFO) | 0666};
        return true;
    }
    BY_HANDLE_FILE_INFORMATION info;
    FILE_BASIC_INFO basic;
    if (!GetFileInformationByHandle(file, &info) ||
        !GetFileInformationByHandleEx(file, FileBasicInfo, &basic, sizeof basic))
        return false;
    const DWORD attributes = info.dwFileAttributes;
    *facts = (struct stat){
        .st_dev = info.dwVolumeSerialNumber,
        .st_ino = (uint64_t)info.nFileIndexHigh << 32 | info.nFileIndexLow,
        .st_mode = is_link(file, attributes)               ? S_IFLNK | 0777
                   : attributes & FILE_ATTRIBUTE_DIRECTORY ? S_IFDIR | 0777
                   : attributes & FILE_ATTRIBUTE_READONLY  ? S_IFREG | 0444
                                                           : S_IFREG | 0666,
        .st_nlink = info.nNumberOfLinks,
        .st_size = (int64_t)((uint64_t)info.nFileSizeHigh << 32 | info.nFileSizeLow),
        .st_mtim = timespec_of_ticks(basic.LastWriteTime.QuadPart),
        .st_ctim = timespec_of_ticks(basic.ChangeTime.QuadPart),
    };
    return true;
}

/* An errno, or 0. */
static int obstacle_to_using(HANDLE file, int flags)
{
    struct stat facts;
    if (!read_facts(file, &facts))
        return EIO;
    if (S_ISLNK(facts.st_mode))
        return ELOOP;
    if (S_ISDIR(facts.st_mode))
        return flags & (O_WRONLY | O_RDWR) ? EISDIR : 0;
    return flags & O_DIRECTORY ? ENOTDIR : 0;
}

/* A reparse point that is no link must be opened through its driver, or it shows no contents. */
static HANDLE reopen_for_contents(HANDLE file, int folder, const char *path, DWORD rights, DWORD sharing)
{
    BY_HANDLE_FILE_INFORMATION info;
    if (!GetFileInformationByHandle(file, &info) || !(info.dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT))
        return file;
    HANDLE contents = open_handle(folder, path, rights, sharing, OPEN_EXISTING, true);
    struct stat judged, opened;
    if (contents != INVALID_HANDLE_VALUE && !(read_facts(file, &judged) && read_facts(contents, &opened) &&
                                              judged.st_dev == opened.st_dev && judged.st_ino == opened.st_ino)) {
        CloseHandle(contents);
        contents = INVALID_HANDLE_VALUE;
        errno = ELOOP;
    }
    CloseHandle(file);
    return contents;
}

int windows_openat(int folder, const char *path, int flags, ...)
{
    const DWORD rights = flags & O_RDWR     ? GENERIC_READ | GENERIC_WRITE
                         : flags & O_WRONLY ? GENERIC_WRITE | FILE_READ_ATTRIBUTES
                                            : GENERIC_READ;
    const DWORD creation = flags & O_EXCL    ? CREATE_NEW
                           : flags & O_CREAT ? (flags & O_TRUNC ? CREATE_ALWAYS : OPEN_ALWAYS)
                                             : (flags & O_TRUNC ? TRUNCATE_EXISTING : OPEN_EXISTING);
    /* Names in an open folder are renamed and removed by way of its path, so nobody may move it meanwhile. */
    const DWORD sharing = flags & O_DIRECTORY ? FILE_SHARE_READ | FILE_SHARE_WRITE : SHARING_ALL;
    HANDLE file = open_handle(folder, path, rights, sharing, creation, !(flags & (O_NOFOLLOW | O_EXCL)));
    if (file == INVALID_HANDLE_VALUE)
        return -1;
    const int obstacle = obstacle_to_using(file, flags);
    if (!obstacle && flags & O_NOFOLLOW &&
        (file = reopen_for_contents(file, folder, path, rights, sharing)) == INVALID_HANDLE_VALUE)
        return -1;
    const int descriptor = obstacle ? -1 : _open_osfhandle((intptr_t)file, (flags & O_APPEND) | O_NOINHERIT);
    if (descriptor < 0) {
        CloseHandle(file);
        errno = obstacle ? obstacle : EMFILE;
    }
    return descriptor;
}

FILE *windows_fopen(const char *path, const char *mode)
{
    const bool updates = strchr(mode, '+'), reads = mode[0] == 'r';
    const int creation = reads ? 0 : O_CREAT | (mode[0] == 'a' ? O_APPEND : strchr(mode, 'x') ? O_EXCL : O_TRUNC);
    const int descriptor = open(path, creation | (updates ? O_RDWR : reads ? O_RDONLY : O_WRONLY));
    if (descriptor < 0)
        return NULL;
    struct stat facts;
    const bool is_folder = fstat(descriptor, &facts) == 0 && S_ISDIR(facts.st_mode);
    FILE *file = is_folder ? NULL : _fdopen(descriptor, (const char[]){mode[0], 'b', updates ? '+' : '\0', '\0'});
    if (!file) {
        (void)close(descriptor);
        errno = is_folder ? EISDIR : EMFILE;
    }
    return file;
}

ssize_t pread(int descriptor, void *to, size_t bytes, int64_t offset)
{
    OVERLAPPED place = {.Offset = (DWORD)offset, .OffsetHigh = (DWORD)(offset >> 32)};
    DWORD count = 0;
    if (ReadFile(handle_of(descriptor), to, (DWORD)bytes, &count, &place) || GetLastError() == ERROR_HANDLE_EOF)
        return count;
    return fail_with_last_error();
}

int windows_fstat(int descriptor, struct stat *facts)
{
    return read_facts(handle_of(descriptor), facts) ? 0 : fail_with_last_error();
}

int fstatat(int folder, const char *path, struct stat *facts, int flags)
{
    HANDLE file =
        open_handle(folder, path, FILE_READ_ATTRIBUTES, SHARING_ALL, OPEN_EXISTING, !(flags & AT_SYMLINK_NOFOLLOW));
    return file == INVALID_HANDLE_VALUE ? -1 : close_after(file, read_facts(file, facts));
}

int windows_stat(const char *path, struct stat *facts)
{
    return fstatat(AT_FDCWD, path, facts, 0);
}

int windows_access(const char *path, int mode)
{
    const DWORD rights = (mode & R_OK ? FILE_READ_DATA : 0) | (mode & W_OK ? FILE_WRITE_DATA : 0);
    HANDLE file = open_handle(AT_FDCWD, path, rights, SHARING_ALL, OPEN_EXISTING, true);
    return file == INVALID_HANDLE_VALUE ? -1 : close_after(file, true);
}

int utimensat(int folder, const char *path, const void *no_times, int flags)
{
    (void)no_times;
    FILETIME now;
    GetSystemTimePreciseAsFileTime(&now);
    HANDLE file =
        open_handle(folder, path, FILE_WRITE_ATTRIBUTES, SHARING_ALL, OPEN_EXISTING, !(flags & AT_SYMLINK_NOFOLLOW));
    return file == INVALID_HANDLE_VALUE ? -1 : close_after(file, SetFileTime(file, NULL, &now, &now));
}

/* Only this call replaces a file that is open, and not every file system has it. */
static bool rename_as_posix_does(HANDLE file, const wchar_t *new_path)
{
    enum { RENAME_WITH_FLAGS = 22, REPLACE_IF_EXISTS = 1, POSIX_SEMANTICS = 2 };
    const size_t name_bytes = wcslen(new_path) * sizeof *new_path, bytes = sizeof(FILE_RENAME_INFO) + name_bytes;
    FILE_RENAME_INFO *info = calloc(1, bytes);
    if (!info)
        return false;
    memcpy(info, &(DWORD){REPLACE_IF_EXISTS | POSIX_SEMANTICS}, sizeof(DWORD));
    info->FileNameLength = (DWORD)name_bytes;
    memcpy((char *)info + offsetof(FILE_RENAME_INFO, FileName), new_path, name_bytes + sizeof *new_path);
    const bool is_renamed =
        SetFileInformationByHandle(file, (FILE_INFO_BY_HANDLE_CLASS)RENAME_WITH_FLAGS, info, (DWORD)bytes);
    free(info);
    return is_renamed;
}

int renameat(int folder, const char *path, int new_folder, const char *new_path)
{
    wchar_t *from = to_long_path(folder, path), *to = from ? to_long_path(new_folder, new_path) : NULL;
    HANDLE file = to ? open_handle(folder, path, DELETE, SHARING_ALL, OPEN_EXISTING, false) : INVALID_HANDLE_VALUE;
    int result = -1;
    if (file != INVALID_HANDLE_VALUE && (result = close_after(file, rename_as_posix_does(file, to))) != 0)
        result = MoveFileExW(from, to, MOVEFILE_REPLACE_EXISTING) ? 0 : fail_with_last_error();
    free(from);
    free(to);
    return result;
}

int unlinkat(int folder, const char *path, int flags)
{
    (void)flags;
    wchar_t *wide = to_long_path(folder, path);
    if (!wide)
        return -1;
    const DWORD attributes = GetFileAttributesW(wide);
    const bool is_removed = attributes != INVALID_FILE_ATTRIBUTES &&
                            (attributes & FILE_ATTRIBUTE_DIRECTORY ? RemoveDirectoryW(wide) : DeleteFileW(wide));
    const int result = is_removed ? 0 : fail_with_last_error();
    free(wide);
    return result;
}

int windows_mkdir(const char *path, mode_t mode)
{
    SECURITY_ATTRIBUTES security = {sizeof security, mode == PRIVATE_MODE ? private_security() : NULL, FALSE};
    if (mode == PRIVATE_MODE && !security.lpSecurityDescriptor)
        return fail_with_last_error();
    wchar_t *wide = to_long_path(AT_FDCWD, path);
    const int result = !wide ? -1 : CreateDirectoryW(wide, &security) ? 0 : fail_with_last_error();
    LocalFree(security.lpSecurityDescriptor);
    free(wide);
    return result;
}

char *mkdtemp(char *pattern)
{
    enum { LETTERS = 6 };
    char *end = pattern + strlen(pattern) - LETTERS;
    do {
        unsigned char random[LETTERS];
        if (!read_entropy(random, sizeof random))
            return NULL;
        for (int i = 0; i < LETTERS; i++)
            end[i] = (char)('a' + random[i] % 26);
        if (mkdir(pattern, PRIVATE_MODE) == 0)
            return pattern;
    } while (errno == EEXIST);
    return NULL;
}
