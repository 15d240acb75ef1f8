/* What is done with an open file in a way of each system's own. The calls that fail set errno. */
#ifndef BASE_PLATFORM_DESCRIPTORS_H
#define BASE_PLATFORM_DESCRIPTORS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* macOS and Windows refuse to read or write 2 GiB at once. */
enum { MOST_BYTES_AT_ONCE = 1 << 30 };

/* For open(), of a folder that is only passed through, and that the user may not be allowed to list. */
extern const int folder_passing_flags;

/* Returns once the bytes would survive a crash. */
bool descriptor_flush(int descriptor);

/* Whether only this user and the administrators can change the file or folder. */
bool descriptor_is_private(int descriptor);

/* Gives it those of the file at the path, if the file system has any. */
void descriptor_copy_permissions(int descriptor, const char *path);

/* The lock ends with the descriptor, however its process ends. */
void descriptor_lock(int descriptor);
bool descriptor_is_unlocked(int descriptor);

/* The first so many bytes, for reading, or NULL. The mapping outlasts the descriptor. */
const void *descriptor_map(int descriptor, size_t bytes);
void unmap_file(const void *start, size_t bytes);

/* Advice that they will be read soon. */
void prefetch_mapped(const void *start, size_t bytes);

/* Visits the names in an open folder, other than "." and "..", until a call returns false. */
bool descriptor_list(int folder, bool (*visit)(void *context, const char *name), void *context);

/* Writing past it would end the process with a signal. */
uint64_t largest_file_bytes(void);

#endif
