/* The calls of restride/cache.h. */
#include "runtime/sharing/cache.h"

#include "base/platform/file.h"
#include "base/platform/process.h"

#include <string.h>

enum task { LISTING, VERIFYING, CLEARING };

struct upkeep {
    enum task task;
    restride_cache_visitor visit;
    void *context;
    struct cache_folder cache;
    struct cache_listing listing;
};

static restride_status examine_file(struct upkeep *upkeep, const char *name, restride_cache_entry *shown)
{
    const bool is_model = strcmp(cache_file_ending(name), MODEL_ENDING) == 0;
    if (is_model)
        shown->model = "";
    if (strcmp(cache_file_ending(name), USE_ENDING) == 0)
        return RESTRIDE_OK;
    struct cache_file file = {0};
    const enum map_outcome outcome = private_folder_map(&upkeep->cache.folder, name, &file.mapping);
    if (outcome == UNAVAILABLE)
        return private_folder_has(&upkeep->cache.folder, name)
                   ? FAIL(RESTRIDE_IO_ERROR, "%s/%s: cannot read it", upkeep->cache.folder.path, name)
                   : RESTRIDE_OK;
    restride_cache_state state = outcome == MAPPED ? cache_file_parse(&file) : RESTRIDE_CACHE_DAMAGED;
    if (is_model && file.payload)
        shown->model = arena_string(&upkeep->listing.arena, archive_name(&file.index, NULL));
    if (upkeep->task == VERIFYING && file.payload && !cache_file_has_sound_payload(&file))
        state = RESTRIDE_CACHE_DAMAGED;
    mapping_close(&file.mapping);
    if (state > shown->state)
        shown->state = state;
    return is_model && !shown->model ? OUT_OF_MEMORY() : RESTRIDE_OK;
}

static restride_status look_after_entry(struct upkeep *upkeep, const struct cache_entry *entry)
{
    if (upkeep->task == CLEARING)
        return cache_remove_entry(&upkeep->cache, entry);
    restride_cache_entry shown = {sizeof shown, entry->key, NULL, entry->bytes,
                                  entry->last_used / NANOSECONDS_IN_A_SECOND};
    for (size_t i = 0; i < entry->files.count; i++)
        TRY(examine_file(upkeep, entry->files.items[i], &shown));
    if (upkeep->visit)
        upkeep->visit(upkeep->context, &shown);
    return upkeep->task == VERIFYING && shown.state == RESTRIDE_CACHE_DAMAGED
               ? cache_remove_entry(&upkeep->cache, entry)
               : RESTRIDE_OK;
}

static restride_status look_after(const char *folder, struct upkeep upkeep)
{
    const char *path = cache_path_for(folder);
    if (!path)
        return INVALID_ARGUMENT("no cache is named, and RESTRIDE_CACHE_DIR is not set");
    restride_status status = cache_open(path, 0, false, &upkeep.cache);
    if (status != RESTRIDE_OK)
        return path_is_taken(path) ? status : RESTRIDE_OK;
    status = cache_list(&upkeep.cache, &upkeep.listing);
    for (size_t i = 0; status == RESTRIDE_OK && i < upkeep.listing.entries.count; i++)
        status = look_after_entry(&upkeep, upkeep.listing.entries.items[i]);
    arena_free(&upkeep.listing.arena);
    cache_close(&upkeep.cache);
    return status;
}

restride_status restride_cache_list(const char *folder, restride_cache_visitor visit, void *context)
{
    return look_after(folder, (struct upkeep){LISTING, visit, context});
}

restride_status restride_cache_verify(const char *folder, restride_cache_visitor visit, void *context)
{
    return look_after(folder, (struct upkeep){VERIFYING, visit, context});
}

restride_status restride_cache_clear(const char *folder)
{
    return look_after(folder, (struct upkeep){CLEARING});
}
