/* Reading files, and writing them so that a failure leaves the earlier contents whole. Messages name the file. */
#ifndef BASE_PLATFORM_FILE_H
#define BASE_PLATFORM_FILE_H

#include "base/arena.h"
#include "base/platform/paths.h"
#include "base/status.h"

/* For open(). Without O_NONBLOCK, opening a pipe would wait for a writer. */
#define FILE_READING_FLAGS (O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)

/* Fails with "PATH: cannot ACTION" and the cause in errno. */
restride_status file_error(const char *path, const char *action);

/* Sets errno if it fails. */
bool write_fully(int descriptor, const void *bytes, size_t count);

/* Bytes that can be read at any offset, by several threads at once: a regular file, or a caller's memory. */
struct byte_source;

restride_status source_open(const char *path, struct byte_source **source);

/* One of a model's other files, of which there may be any number: it is open only around its reads. The source takes
 * over the descriptor, and a failure closes it. It may outlive the model's. */
restride_status source_adopt(struct byte_source *model, const char *path, int descriptor, struct byte_source **source);

/* The bytes must outlive the source. `name` stands for them in messages. */
restride_status source_from_memory(const char *name, const void *bytes, size_t size, struct byte_source **source);

/* So many zeros, which take no memory. */
restride_status source_of_zeros(const char *name, size_t size, struct byte_source **source);

/* A copy of a span of another source, which owns its memory. */
restride_status source_copy(const struct byte_source *original, uint64_t offset, size_t bytes,
                            struct byte_source **source);

/* Bytes that a function makes. The source takes over `context`, which memory_free frees, also after a failure. */
typedef restride_status source_read_function(const void *context, uint64_t offset, size_t bytes, void *to);
restride_status source_from_function(const char *name, size_t size, source_read_function *read, void *context,
                                     struct byte_source **source);

/* As source_from_memory, for bytes that last as long as the model that reads them. */
restride_status source_from_lasting_memory(const char *name, const void *bytes, size_t size,
                                           struct byte_source **source);

/* Whether it is one of these three kinds, and so can still be read when loading has ended. */
bool source_is_lasting(const struct byte_source *source);

/* A source starts with one reference and closes with the last release. NULL may be released. */
struct byte_source *source_retain(struct byte_source *source);
void source_release(struct byte_source *source);

const char *source_name(const struct byte_source *source);
uint64_t source_size(const struct byte_source *source);
bool source_is_in_memory(const struct byte_source *source);
const void *source_memory(const struct byte_source *source); /* or NULL */

/* Whether source_open opened the file that has this name in an open folder. With "", `folder` is the file itself. */
bool source_is_file_at(const struct byte_source *source, int folder, const char *name);

/* What tells a file from any other, and from itself after a change. It has no padding, so its bytes compare. */
struct file_identity {
    uint64_t device, inode, size;
    int64_t modified_seconds, modified_nanoseconds;
};

/* NULL unless the source's bytes are those of a file. */
const struct file_identity *source_file(const struct byte_source *source);

/* When a file's contents or metadata last changed, in nanoseconds since 1970, which no copying sets; 0 if its file
 * system does not keep that. The first is as it was on opening. The second looks again, and gives -1 if it cannot. */
int64_t source_change_time(const struct byte_source *source);
int64_t source_change_time_now(const struct byte_source *source);

/* Whether the two are known, without reading them, to have the same bytes. */
bool sources_are_same(const struct byte_source *a, const struct byte_source *b);

/* Fails unless all the bytes are there. */
restride_status source_read(const struct byte_source *source, uint64_t offset, size_t bytes, void *to);

/* The whole source and a closing NUL, which memory_free frees. */
restride_status source_read_all(const struct byte_source *source, char **contents);

/* Fails with `refusal` for the text that a clone without Git LFS has in place of a file. */
restride_status source_refuse_lfs_pointer(const struct byte_source *source, restride_status refusal);

/* A file that takes its name only when it is committed. It keeps the permissions of the one that it replaces. */
struct file_writer;

/* For a name that the user gave. A symbolic link is followed, unless it leads to a cache's blob. */
restride_status file_writer_open(const char *path, struct file_writer **writer);

/* For any other name: a link there gives way to the file, and what it leads to stays as it is. */
restride_status file_writer_open_replacing_link(const char *path, struct file_writer **writer);

restride_status file_writer_write(struct file_writer *writer, const void *bytes, size_t count);

/* Where the bytes are until they are committed; NULL for a device or a pipe. */
const char *file_writer_temporary_path(const struct file_writer *writer);

restride_status file_writer_commit(struct file_writer *writer);

/* Commits one file, or two of which the second refers to the first: both or neither. */
restride_status file_writers_commit(struct file_writer *const *writers, size_t count);

/* Removes what was not committed. NULL may be freed. */
void file_writer_free(struct file_writer *writer);

/* The absolute path without links; NULL if there is no such file. */
restride_status path_resolve(struct arena *arena, const char *path, const char **real_path);

#endif
