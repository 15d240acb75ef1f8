#include "runtime/sharing/cache.h"

#include "base/map.h"
#include "base/platform/process.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NAME_START "restride-"

enum { KEY_START = sizeof NAME_START - 1, ENDING_START = KEY_START + KEY_DIGITS + 1 };

struct file_name {
    char chars[ENDING_START + sizeof((struct cache_name){0}).ending];
};

static struct file_name file_name_of(const struct cache_name *name)
{
    struct file_name file;
    (void)snprintf(file.chars, sizeof file.chars, NAME_START "%016" PRIx64 "%016" PRIx64 ".%s", name->entry.high,
                   name->entry.low, name->ending);
    return file;
}

static bool is_our_name(const char *name)
{
    return strncmp(name, NAME_START, KEY_START) == 0 && strspn(name + KEY_START, "0123456789abcdef") == KEY_DIGITS &&
           name[ENDING_START - 1] == '.';
}

const char *cache_file_ending(const char *name)
{
    return name + ENDING_START;
}

const char *cache_path_for(const char *option)
{
    const char *path = option ? option : environment_variable("RESTRIDE_CACHE_DIR");
    return path && *path ? path : NULL;
}

restride_status cache_open(const char *path, uint64_t limit, bool creates, struct cache_folder *cache)
{
    *cache = (struct cache_folder){.limit = limit ? limit : RESTRIDE_DEFAULT_CACHE_LIMIT};
    TRY_IN(private_folder_open(path, creates, &cache->folder), "the cache");
    return RESTRIDE_OK;
}

/* Listing */

struct lister {
    const struct cache_folder *cache;
    struct cache_listing *listing;
    struct map by_key;
};

static restride_status add_to_listing(void *context, const struct listed_file *file)
{
    struct lister *lister = context;
    struct cache_listing *listing = lister->listing;
    const struct private_folder *folder = &lister->cache->folder;
    if (!is_our_name(file->name))
        return RESTRIDE_OK;
    if (strstr(file->name, DRAFT_ENDING)) {
        /* An empty one may be about to get its lock. */
        const bool is_new = !file->bytes && calendar_nanoseconds() - file->modified < NANOSECONDS_IN_A_SECOND;
        if (!is_new && draft_is_abandoned(folder, file->name))
            (void)private_folder_remove(folder, file->name);
        return RESTRIDE_OK;
    }
    struct cache_entry *entry = map_get_bytes(&lister->by_key, file->name + KEY_START, KEY_DIGITS);
    if (!entry) {
        TRY_NEW(entry, &listing->arena, 1);
        memcpy(entry->key, file->name + KEY_START, KEY_DIGITS);
        TRY(map_put(&lister->by_key, &listing->arena, entry->key, entry));
        TRY_PUSH(listing->entries, &listing->arena, entry);
    }
    const char *name = arena_string(&listing->arena, file->name);
    TRY_ALLOC(name);
    TRY_PUSH(entry->files, &listing->arena, name);
    entry->bytes += file->bytes;
    listing->bytes += file->bytes;
    if (file->modified > entry->last_used)
        entry->last_used = file->modified;
    return RESTRIDE_OK;
}

static int by_last_use(const void *a, const void *b)
{
    const struct cache_entry *one = *(struct cache_entry *const *)a, *other = *(struct cache_entry *const *)b;
    return one->last_used == other->last_used  ? strcmp(one->key, other->key)
           : one->last_used > other->last_used ? -1
                                               : 1;
}

restride_status cache_list(const struct cache_folder *cache, struct cache_listing *listing)
{
    *listing = (struct cache_listing){0};
    TRY(private_folder_list(&cache->folder, add_to_listing, &(struct lister){cache, listing}));
    if (listing->entries.count)
        qsort((void *)listing->entries.items, listing->entries.count, sizeof(struct cache_entry *), by_last_use);
    return RESTRIDE_OK;
}

restride_status cache_remove_entry(const struct cache_folder *cache, const struct cache_entry *entry)
{
    for (size_t i = 0; i < entry->files.count; i++)
        TRY(private_folder_remove(&cache->folder, entry->files.items[i]));
    return RESTRIDE_OK;
}

/* Evicting */

static restride_status evict(const struct cache_folder *cache, const struct cache_listing *listing, uint64_t wanted,
                             const char *growing_key)
{
    uint64_t total = listing->bytes + wanted, entry_bytes = wanted;
    for (size_t i = 0; i < listing->entries.count; i++)
        if (strncmp(listing->entries.items[i]->key, growing_key, KEY_DIGITS) == 0)
            entry_bytes += listing->entries.items[i]->bytes;
    if (entry_bytes > cache->limit)
        return FAIL(RESTRIDE_LIMIT_EXCEEDED, "%s: an entry of %" PRIu64 " bytes is past its limit of %" PRIu64,
                    cache->folder.path, entry_bytes, cache->limit);
    for (size_t i = listing->entries.count; i-- > 0 && total > cache->limit;) {
        const struct cache_entry *entry = listing->entries.items[i];
        if (strncmp(entry->key, growing_key, KEY_DIGITS) == 0)
            continue;
        TRY(cache_remove_entry(cache, entry));
        total -= entry->bytes;
    }
    return RESTRIDE_OK;
}

/* What others are writing does not count. It may be the very same file, and each looks again when it has done. */
static restride_status make_room(const struct cache_folder *cache, uint64_t wanted, const char *growing_key)
{
    struct cache_listing listing;
    restride_status status = cache_list(cache, &listing);
    if (status == RESTRIDE_OK)
        status = evict(cache, &listing, wanted, growing_key);
    arena_free(&listing.arena);
    return status;
}

void cache_close(struct cache_folder *cache)
{
    if (cache->has_grown)
        (void)make_room(cache, 0, "");
    private_folder_close(&cache->folder);
}

/* Files */

bool cache_read(const struct cache_folder *cache, const struct cache_name *name, struct cache_file *file)
{
    const struct file_name file_name = file_name_of(name);
    const enum map_outcome outcome = private_folder_map(&cache->folder, file_name.chars, &file->mapping);
    if (outcome == MAPPED && cache_file_parse(file) == RESTRIDE_CACHE_SOUND &&
        digests_are_equal(file->header.key, name->key))
        return true;
    mapping_close(&file->mapping);
    if (outcome != UNAVAILABLE)
        cache_remove(cache, name);
    return false;
}

bool cache_has(const struct cache_folder *cache, const struct cache_name *name)
{
    return private_folder_has(&cache->folder, file_name_of(name).chars);
}

void cache_touch(const struct cache_folder *cache, const struct cache_name *name)
{
    private_folder_touch(&cache->folder, file_name_of(name).chars);
}

void cache_remove(const struct cache_folder *cache, const struct cache_name *name)
{
    (void)private_folder_remove(&cache->folder, file_name_of(name).chars);
}

restride_status cache_write(struct cache_folder *cache, const struct cache_name *name,
                            const struct cache_contents *contents)
{
    const struct file_name file_name = file_name_of(name);
    if (cache_has(cache, name))
        return RESTRIDE_OK;
    cache->has_grown = true;
    /* A model may have thousands of small notes, so those wait for the folder to be closed. */
    if (contents->pieces.count)
        TRY(make_room(cache, cache_contents_file_bytes(contents), file_name.chars + KEY_START));
    return cache_file_write(&cache->folder, file_name.chars, name->key, contents);
}
