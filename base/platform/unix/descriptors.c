#include "base/platform/descriptors.h"

#include "base/platform/heap.h"
#include "base/platform/unix/variants.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HUGE_PAGE_BYTES = 2 << 20 };

/* The administrator can write anywhere, and often fills an image that another user runs. */
bool descriptor_is_private(int descriptor)
{
    struct stat facts;
    return fstat(descriptor, &facts) == 0 && (facts.st_uid == geteuid() || facts.st_uid == 0) &&
           !(facts.st_mode & (S_IWGRP | S_IWOTH)) && !has_hidden_grants(descriptor);
}

void descriptor_copy_permissions(int descriptor, const char *path)
{
    struct stat facts;
    if (stat(path, &facts) == 0)
        (void)fchmod(descriptor, facts.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO));
}

void descriptor_lock(int descriptor)
{
    (void)flock(descriptor, LOCK_EX);
}

bool descriptor_is_unlocked(int descriptor)
{
    return flock(descriptor, LOCK_SH | LOCK_NB) == 0;
}

const void *descriptor_map(int descriptor, size_t bytes)
{
    void *start = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (start == MAP_FAILED)
        return NULL;
    if (bytes >= HUGE_PAGE_BYTES)
        heap_use_huge_pages(start, bytes);
    return start;
}

void unmap_file(const void *start, size_t bytes)
{
    (void)munmap((void *)start, bytes);
}

bool descriptor_list(int folder, bool (*visit)(void *context, const char *name), void *context)
{
    const int descriptor = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    DIR *listing = fdopendir(descriptor);
    if (!listing) {
        (void)close(descriptor);
        return false;
    }
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 && !visit(context, entry->d_name))
            break;
    (void)closedir(listing);
    return true;
}

uint64_t largest_file_bytes(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
}
