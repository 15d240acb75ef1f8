/* A cache's folder. A file is called restride-KEY.ENDING, and those of one key are an entry, which goes as a whole. */
#ifndef RUNTIME_SHARING_CACHE_H
#define RUNTIME_SHARING_CACHE_H

#include "runtime/sharing/cache_file.h"

/* The index of such a file starts with the model's path. */
#define MODEL_ENDING "model"

/* An empty file whose time says when the entry was last used. Setting the time of a large one would make a container
 * copy it out of its image. */
#define USE_ENDING "used"

struct cache_folder {
    struct private_folder folder;
    uint64_t limit;
    bool has_grown;
};

/* The folder that the option or else the environment names; NULL for none. */
const char *cache_path_for(const char *option);

/* As private_folder_open. A limit of 0 is the default. */
restride_status cache_open(const char *path, uint64_t limit, bool creates, struct cache_folder *cache);

/* Keeps it within its limit. It need not be open. */
void cache_close(struct cache_folder *cache);

struct cache_name {
    struct digest entry;
    char ending[24];
    struct digest key; /* in its header */
};

/* False unless the file is sound and has that key. One that is there and is not is removed, to be written again. */
bool cache_read(const struct cache_folder *cache, const struct cache_name *name, struct cache_file *file);
bool cache_has(const struct cache_folder *cache, const struct cache_name *name);
void cache_touch(const struct cache_folder *cache, const struct cache_name *name);
void cache_remove(const struct cache_folder *cache, const struct cache_name *name);

/* It first makes room. A file that is there already stays. */
restride_status cache_write(struct cache_folder *cache, const struct cache_name *name,
                            const struct cache_contents *contents);

/* Listing */

enum { KEY_DIGITS = 32 };

struct cache_entry {
    char key[KEY_DIGITS + 1];
    LIST(const char *) files;
    uint64_t bytes;
    int64_t last_used;
};

struct cache_listing {
    struct arena arena;
    LIST(struct cache_entry *) entries; /* the most recently used first */
    uint64_t bytes;
};

/* Removes what killed writers have left. Free the listing's arena also after a failure. */
restride_status cache_list(const struct cache_folder *cache, struct cache_listing *listing);
restride_status cache_remove_entry(const struct cache_folder *cache, const struct cache_entry *entry);

/* Of one of an entry's files. */
const char *cache_file_ending(const char *name);

#endif
