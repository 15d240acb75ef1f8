/* A folder that no other user can write to, whose files appear whole and never change. Messages name the folder. */
#ifndef BASE_PLATFORM_PRIVATE_FOLDER_H
#define BASE_PLATFORM_PRIVATE_FOLDER_H

#include "base/status.h"

struct private_folder {
    const char *path;
    int descriptor; /* -1 unless it is open */
};

/* Fails with RESTRIDE_INVALID_ARGUMENT for what must not serve as one, and with RESTRIDE_IO_ERROR if there is none.
 * `creates` also makes its parents. */
restride_status private_folder_open(const char *path, bool creates, struct private_folder *folder);
void private_folder_close(struct private_folder *folder);

/* It stays readable when its file is removed. */
struct mapping {
    const char *bytes; /* NULL for an empty file */
    size_t size;
};

enum map_outcome {
    MAPPED,
    UNAVAILABLE,
    UNTRUSTED, /* another user could have written it */
};

enum map_outcome private_folder_map(const struct private_folder *folder, const char *name, struct mapping *mapping);
void mapping_close(struct mapping *mapping);

/* Advice that its first so many bytes will be read soon. */
void mapping_prefetch(const struct mapping *mapping, size_t bytes);

bool private_folder_has(const struct private_folder *folder, const char *name);
restride_status private_folder_remove(const struct private_folder *folder, const char *name);

/* Sets the file's time to now, if it can, and makes an empty one if there is none. */
void private_folder_touch(const struct private_folder *folder, const char *name);

struct listed_file {
    const char *name;
    uint64_t bytes;   /* that it takes on the disk */
    int64_t modified; /* in nanoseconds since 1970 */
};

/* Visits the regular files until a call fails. */
restride_status private_folder_list(const struct private_folder *folder,
                                    restride_status (*visit)(void *context, const struct listed_file *file),
                                    void *context);

/* A file that is being written. Its name is the final one, a dot, a number and DRAFT_ENDING. */
#define DRAFT_ENDING ".part"

struct draft {
    const struct private_folder *folder;
    const char *final_name;
    char name[128];
    int descriptor;
};

/* Close the draft unless this fails. */
restride_status draft_open(const struct private_folder *folder, const char *final_name, uint64_t bytes,
                           struct draft *draft);
restride_status draft_write(const struct draft *draft, const void *bytes, size_t count);

/* Gives it its name, unless another writer was first. With `flushes`, no crash can leave the name without the bytes. */
restride_status draft_commit(struct draft *draft, bool flushes);
void draft_close(struct draft *draft);

/* Whether the writer of this draft is gone. */
bool draft_is_abandoned(const struct private_folder *folder, const char *name);

#endif
