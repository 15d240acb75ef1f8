/* The layout of a Hugging Face cache. A model's files, in CACHE/models--NAME/snapshots/REVISION/, are links to
 * CACHE/models--NAME/blobs/HASH. Since huggingface_hub 1.32 that may in turn be a link to CACHE/blobs/XX/HASH, which
 * all repositories share. */
#ifndef BASE_PLATFORM_HUB_CACHE_H
#define BASE_PLATFORM_HUB_CACHE_H

#include <stdbool.h>

/* Whether the file is a blob of a cache that holds the folder. Both paths are absolute and free of links. */
bool hub_cache_serves(const char *file, const char *folder);

#endif
