/* Looks after a folder that restride_options.cache_dir names. Files in it that Restride did not write are left alone.
 */
#ifndef RESTRIDE_CACHE_H
#define RESTRIDE_CACHE_H

#include "restride/types.h"

#ifdef __cplusplus
extern "C" {
#endif

#define RESTRIDE_DEFAULT_CACHE_LIMIT (UINT64_C(16) << 30)

/* A warning to the options' log function has this in it, and then the cause, when something could not be kept. */
#define RESTRIDE_NOT_CACHED "not cached: "

typedef enum restride_cache_state {
    RESTRIDE_CACHE_SOUND = 0,
    RESTRIDE_CACHE_FOREIGN = 1, /* of another build, which may still use it */
    RESTRIDE_CACHE_DAMAGED = 2,
} restride_cache_state;

/* It holds only during the call that shows it. */
typedef struct restride_cache_entry {
    size_t struct_size;
    const char *key; /* in the names of its files */
    const char
        *model; /* the path that it was made from; "" if that cannot be read; NULL for a note on a model's file */
    uint64_t bytes;
    int64_t last_used; /* in seconds since 1970 */
    restride_cache_state state;
} restride_cache_entry;

typedef void (*restride_cache_visitor)(void *context, const restride_cache_entry *entry);

/* In each of these, a NULL folder stands for RESTRIDE_CACHE_DIR, and one that does not exist is empty. */

/* Shows the entries, the most recently used first. It does not read their weights. */
RESTRIDE_API restride_status restride_cache_list(const char *folder, restride_cache_visitor visit, void *context);

/* The same, but it checks every byte, and removes the entries that are damaged. */
RESTRIDE_API restride_status restride_cache_verify(const char *folder, restride_cache_visitor visit, void *context);

/* Models that are loaded go on working. */
RESTRIDE_API restride_status restride_cache_clear(const char *folder);

#ifdef __cplusplus
}
#endif

#endif
