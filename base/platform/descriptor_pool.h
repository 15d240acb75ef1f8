/* A model may have more files than a process may hold open. A pool keeps open those that are being read and the one
 * that was read last, and opens the others again when their turn comes. */
#ifndef BASE_PLATFORM_DESCRIPTOR_POOL_H
#define BASE_PLATFORM_DESCRIPTOR_POOL_H

#include "base/status.h"

struct descriptor_pool;
struct pooled_file;
struct stat;

restride_status descriptor_pool_create(struct descriptor_pool **pool);

/* The pool lasts until its files are freed too. NULL may be released. */
void descriptor_pool_release(struct descriptor_pool *pool);

/* Takes over the descriptor, unless it fails. `facts` are the descriptor's, and `path` must outlive the file. */
restride_status pooled_file_create(struct descriptor_pool *pool, const char *path, int descriptor,
                                   const struct stat *facts, struct pooled_file **file);

/* NULL may be freed. */
void pooled_file_free(struct pooled_file *file);

/* Gives a descriptor that stays open until the file is unpinned. Fails if the path has come to name another file, or
 * the file has changed. Several threads may pin files at once, one each. */
restride_status pooled_file_pin(struct pooled_file *file, int *descriptor);
void pooled_file_unpin(struct pooled_file *file);

#endif
