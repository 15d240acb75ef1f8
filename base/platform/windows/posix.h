/* The calls of POSIX that Windows lacks, or has only for short paths in a local code page. The build includes this
 * before every source file. Paths are UTF-8, files are binary, and an open file can be renamed and removed. */
#ifndef BASE_PLATFORM_WINDOWS_POSIX_H
#define BASE_PLATFORM_WINDOWS_POSIX_H

/* These come first, so that the macros do not rename what they declare. */
#include <direct.h>
#include <fcntl.h>
#include <io.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <wchar.h>

#undef PATH_MAX
#define PATH_MAX 4096
#define NAME_MAX 765 /* 255 characters of three bytes */

#define O_CLOEXEC 0 /* no file is inherited */
#define O_NOCTTY 0
#define O_NONBLOCK 0
#define O_DIRECTORY 0x1000000
#define O_NOFOLLOW 0x2000000
#define AT_FDCWD (-100)
#define AT_SYMLINK_NOFOLLOW 1
#define S_IFLNK 0xa000
#define S_ISLNK(mode) (((mode)&S_IFMT) == S_IFLNK)

struct windows_stat {
    uint64_t st_dev, st_ino;
    uint32_t st_mode, st_nlink;
    int64_t st_size;
    struct timespec st_mtim, st_ctim; /* the second is 0 on file systems that do not keep it */
};

int windows_openat(int folder, const char *path, int flags, ...);
FILE *windows_fopen(const char *path, const char *mode);
ssize_t pread(int descriptor, void *to, size_t bytes, int64_t offset);
int windows_fstat(int descriptor, struct windows_stat *facts);
int fstatat(int folder, const char *path, struct windows_stat *facts, int flags);
int windows_stat(const char *path, struct windows_stat *facts);
int windows_access(const char *path, int mode);
int utimensat(int folder, const char *path, const void *no_times, int flags);
int renameat(int folder, const char *path, int new_folder, const char *new_path);
int unlinkat(int folder, const char *path, int flags); /* removes an empty folder too */
int windows_mkdir(const char *path, mode_t mode);      /* either private, or with its parent's permissions */
char *mkdtemp(char *pattern);
char *realpath(const char *path, char *resolved); /* with slashes */

#undef stat
#undef fstat
#undef access
#define stat windows_stat
#define fstat windows_fstat
#define fopen windows_fopen
#define openat windows_openat
#define access(path, mode) windows_access(path, mode)
#define mkdir(path, mode) windows_mkdir(path, mode)
#define open(...) windows_openat(AT_FDCWD, __VA_ARGS__)
#define lstat(path, facts) fstatat(AT_FDCWD, path, facts, AT_SYMLINK_NOFOLLOW)
#define rename(path, new_path) renameat(AT_FDCWD, path, AT_FDCWD, new_path)
#define unlink(path) unlinkat(AT_FDCWD, path, 0)
#define rmdir(path) unlink(path)
#define remove(path) unlink(path)
#define flockfile _lock_file

int setenv(const char *name, const char *value, int replaces);
int unsetenv(const char *name);
char *strsep(char **rest, const char *separators);
char *strcasestr(const char *text, const char *wanted);
char *stpcpy(char *to, const char *from);

#endif
