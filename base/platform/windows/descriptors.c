#include "base/platform/descriptors.h"

#include "base/platform/windows/win32.h"

const int folder_passing_flags = O_RDONLY | O_DIRECTORY;

bool descriptor_flush(int descriptor)
{
    return FlushFileBuffers(handle_of(descriptor)) || fail_with_last_error() == 0;
}

/* A lock keeps others from reading its bytes, so it is on one that no file has. */
static bool lock_far_byte(int descriptor, DWORD flags)
{
    OVERLAPPED place = {.OffsetHigh = INT32_MAX};
    return LockFileEx(handle_of(descriptor), flags, 0, 1, 0, &place);
}

void descriptor_lock(int descriptor)
{
    (void)lock_far_byte(descriptor, LOCKFILE_EXCLUSIVE_LOCK);
}

bool descriptor_is_unlocked(int descriptor)
{
    return lock_far_byte(descriptor, LOCKFILE_FAIL_IMMEDIATELY);
}

const void *descriptor_map(int descriptor, size_t bytes)
{
    HANDLE section = CreateFileMappingW(handle_of(descriptor), NULL, PAGE_READONLY, 0, 0, NULL);
    if (!section)
        return NULL;
    const void *start = MapViewOfFile(section, FILE_MAP_READ, 0, 0, bytes);
    CloseHandle(section);
    return start;
}

void unmap_file(const void *start, size_t bytes)
{
    (void)bytes;
    UnmapViewOfFile(start);
}

void prefetch_mapped(const void *start, size_t bytes)
{
    PrefetchVirtualMemory(GetCurrentProcess(), 1, &(WIN32_MEMORY_RANGE_ENTRY){(void *)start, bytes}, 0);
}

static bool visit_entries(const FILE_ID_BOTH_DIR_INFO *entry, bool (*visit)(void *context, const char *name),
                          void *context)
{
    for (;; entry = (const FILE_ID_BOTH_DIR_INFO *)((const char *)entry + entry->NextEntryOffset)) {
        char name[NAME_MAX + 1] = {0};
        const int length = (int)(entry->FileNameLength / sizeof *entry->FileName);
        if (WideCharToMultiByte(CP_UTF8, 0, entry->FileName, length, name, NAME_MAX, NULL, NULL) &&
            strcmp(name, ".") != 0 && strcmp(name, "..") != 0 && !visit(context, name))
            return false;
        if (!entry->NextEntryOffset)
            return true;
    }
}

bool descriptor_list(int folder, bool (*visit)(void *context, const char *name), void *context)
{
    /* A listing has its place in the handle, so each takes its own. */
    const int own = openat(folder, ".", O_RDONLY | O_DIRECTORY);
    if (own < 0)
        return false;
    uint64_t entries[1024];
    bool goes_on = true;
    while (goes_on && GetFileInformationByHandleEx(handle_of(own), FileIdBothDirectoryInfo, entries, sizeof entries))
        goes_on = visit_entries((const FILE_ID_BOTH_DIR_INFO *)entries, visit, context);
    const bool is_listed = !goes_on || GetLastError() == ERROR_NO_MORE_FILES ||
                           GetLastError() == ERROR_FILE_NOT_FOUND || fail_with_last_error() == 0;
    (void)close(own);
    return is_listed;
}

uint64_t largest_file_bytes(void)
{
    return UINT64_MAX;
}
