#include "runtime/sharing/stored_image.h"

#include "runtime/sharing/registry.h"

#include <stdio.h>

enum { MOST_SUPPLEMENTS = 256 };

/* Forms */

struct stored_form {
    size_t constant;
    bool is_decoded;
    uint64_t form;
    size_t bytes, offset;
};

static void archive_form(struct archive *archive, struct stored_form *form)
{
    ARCHIVE_NUMBER(archive, form->constant);
    ARCHIVE_NUMBER(archive, form->is_decoded);
    ARCHIVE_NUMBER(archive, form->form);
    ARCHIVE_NUMBER(archive, form->bytes);
    ARCHIVE_NUMBER(archive, form->offset);
}

static struct derived_constant **list_of(struct image_constant *constant, bool is_decoded)
{
    return is_decoded ? &constant->notes.decoded : &constant->notes.derived;
}

static restride_status add_new_forms(struct model_image *image, struct cache_contents *contents)
{
    for (size_t i = 0; i < 2 * image->constants.count; i++) {
        struct stored_form stored = {i / 2, i % 2};
        for (const struct derived_constant *form = *list_of(&image->constants.items[i / 2], stored.is_decoded); form;
             form = form->next) {
            if (!form->is_filled || form->is_stored)
                continue;
            stored.form = form->form;
            stored.bytes = form->bytes;
            TRY(cache_contents_add(contents, form->data, form->bytes, &stored.offset));
            archive_number(&contents->index, true);
            archive_form(&contents->index, &stored);
        }
    }
    archive_number(&contents->index, false);
    return RESTRIDE_OK;
}

/* Of those that no file has yet. */
static restride_status write_forms(struct model_image *image, struct cache_contents *contents)
{
    pthread_mutex_lock(&image->derived.lock);
    const restride_status status = add_new_forms(image, contents);
    pthread_mutex_unlock(&image->derived.lock);
    return status;
}

/* `*end` becomes that of the last one, in the payload. */
static restride_status read_forms(struct model_image *image, struct cache_file *file, size_t *end)
{
    while (archive_number(&file->index, 0)) {
        struct stored_form stored = {0};
        const void *data;
        archive_form(&file->index, &stored);
        TRY(archive_require(&file->index, stored.constant < image->constants.count));
        TRY(cache_file_piece(file, stored.offset, stored.bytes, &data));
        TRY(derived_adopt(&image->derived, list_of(&image->constants.items[stored.constant], stored.is_decoded),
                          stored.form, stored.bytes, data));
        *end = stored.offset + stored.bytes;
    }
    return archive_status(&file->index);
}

static restride_status take_mapping(struct model_image *image, struct cache_file *file)
{
    TRY_PUSH(image->mappings, &image->arena, file->mapping);
    file->mapping = (struct mapping){0};
    return RESTRIDE_OK;
}

restride_status stored_image_read_supplement(struct model_image *image, struct cache_file *file)
{
    size_t end = 0;
    TRY(take_mapping(image, file));
    return read_forms(image, file, &end);
}

/* The first file */

static bool is_float_type_or_none(restride_type type)
{
    return !type || type == RESTRIDE_FLOAT32 || type == RESTRIDE_FLOAT16 || type == RESTRIDE_BFLOAT16;
}

static restride_status archive_constant(struct archive *archive, struct image_constant *constant)
{
    ARCHIVE_NUMBER(archive, constant->bytes);
    ARCHIVE_NUMBER(archive, constant->narrow_type);
    ARCHIVE_NUMBER(archive, constant->notes.narrowest_type);
    ARCHIVE_NUMBER(archive, constant->notes.filters_are_checked);
    ARCHIVE_NUMBER(archive, constant->notes.has_exact_filter);
    constant->location = archive_string(archive, constant->location);
    ARCHIVE_NUMBER(archive, constant->offset);
    return archive_require(archive, is_float_type_or_none(constant->narrow_type) &&
                                        is_float_type_or_none(constant->notes.narrowest_type));
}

static restride_status archive_image(struct archive *archive, struct model_image *image)
{
    image->snapshot_bytes = archive_count(archive, image->snapshot_bytes);
    image->snapshot = archive_bytes(archive, image->snapshot, image->snapshot_bytes);
    image->decision_bytes = archive_count(archive, image->decision_bytes);
    image->decisions = archive_bytes(archive, image->decisions, image->decision_bytes);
    for (int kind = 0; kind < VARIANT_COUNT; kind++) {
        ARCHIVE_NUMBER(archive, image->failures[kind]);
        image->failure_messages[kind] = archive_name(archive, image->failure_messages[kind]);
    }
    TRY_ARCHIVE_LIST(archive, image->constants, &image->arena);
    for (size_t i = 0; i < image->constants.count; i++)
        TRY(archive_constant(archive, &image->constants.items[i]));
    return archive_status(archive);
}

static size_t bytes_of_elements(const struct image_constant *constant)
{
    return constant->narrow_type ? constant->bytes / 2 : constant->bytes;
}

static restride_status describe_image(struct model_image *image, const char *name, struct cache_contents *contents)
{
    archive_name(&contents->index, name);
    TRY(archive_image(&contents->index, image));
    TRY(write_forms(image, contents));
    for (size_t i = 0; i < image->constants.count; i++) {
        const struct image_constant *constant = &image->constants.items[i];
        size_t offset;
        if (!archive_number(&contents->index, constant->elements != NULL))
            continue;
        TRY(cache_contents_add(contents, constant->elements, bytes_of_elements(constant), &offset));
        archive_number(&contents->index, (int64_t)offset);
    }
    return RESTRIDE_OK;
}

restride_status stored_image_read(struct model_image *image, struct cache_file *file)
{
    size_t end_of_forms = 0;
    TRY(take_mapping(image, file));
    archive_name(&file->index, NULL);
    TRY(archive_image(&file->index, image));
    TRY(read_forms(image, file, &end_of_forms));
    for (size_t i = 0; i < image->constants.count; i++) {
        struct image_constant *constant = &image->constants.items[i];
        if (archive_number(&file->index, 0))
            TRY(cache_file_piece(file, (size_t)archive_number(&file->index, 0), bytes_of_elements(constant),
                                 &constant->elements));
    }
    image->held_bytes = file->header.payload_bytes;
    /* Of the elements that follow the forms, such as tables of embeddings, a run may read only a few. */
    mapping_prefetch(&image->mappings.items[0],
                     image->mappings.items[0].size - (file->header.payload_bytes - end_of_forms));
    return archive_status(&file->index);
}

/* Supplements */

/* The key ties it to the very numbers that the first file gives the constants. */
static struct cache_name name_of_next_supplement(const struct image_home *home)
{
    struct cache_name name = {home->entry, .key = home->index_digest};
    (void)snprintf(name.ending, sizeof name.ending, "forms%d", home->supplements + 1);
    return name;
}

static restride_status take_in_supplements(struct model_image *image, const struct cache_folder *cache)
{
    for (struct image_home *home = &image->home; home->supplements < MOST_SUPPLEMENTS; home->supplements++) {
        const struct cache_name name = name_of_next_supplement(home);
        struct cache_file file;
        if (!cache_read(cache, &name, &file))
            break;
        const restride_status status = stored_image_read_supplement(image, &file);
        mapping_close(&file.mapping);
        TRY(status);
    }
    return RESTRIDE_OK;
}

/* Another process may write the same number first. Reading a supplement back shows what is still missing. */
static restride_status write_supplements(struct model_image *image, struct cache_folder *cache)
{
    TRY(take_in_supplements(image, cache));
    for (int before = -1; before < image->home.supplements && image->home.supplements < MOST_SUPPLEMENTS;) {
        before = image->home.supplements;
        const struct cache_name name = name_of_next_supplement(&image->home);
        struct cache_contents contents = {0};
        restride_status status = write_forms(image, &contents);
        if (status == RESTRIDE_OK && contents.pieces.count)
            status = cache_write(cache, &name, &contents);
        cache_contents_free(&contents);
        TRY(status);
        TRY(take_in_supplements(image, cache));
    }
    return RESTRIDE_OK;
}

restride_status stored_image_supplement(struct model_image *image)
{
    const struct image_home *home = &image->home;
    /* Nobody waits for another thread's writing. The news then stay for the next call. */
    if (!home->cache_path || pthread_mutex_trylock(&image->lock) != 0)
        return RESTRIDE_OK;
    struct cache_folder cache;
    restride_status status = RESTRIDE_OK;
    if (derived_take_news(&image->derived) &&
        cache_open(home->cache_path, home->cache_limit, false, &cache) == RESTRIDE_OK) {
        if (cache_has(&cache, &(struct cache_name){home->entry, MODEL_ENDING}))
            status = write_supplements(image, &cache);
        cache_close(&cache);
    }
    pthread_mutex_unlock(&image->lock);
    return status;
}

/* Entries */

static struct cache_name name_of_file_list(const struct provenance *provenance)
{
    const struct digest key = provenance_key(provenance, 1);
    return (struct cache_name){key, "files", key};
}

static struct cache_name name_of_image(const struct provenance *provenance)
{
    const struct digest key = provenance_key(provenance, provenance->sources.count);
    return (struct cache_name){key, MODEL_ENDING, key};
}

/* The list is missing for a model that has no other files. */
static bool open_listed_files(struct provenance *provenance)
{
    const struct cache_name name = name_of_file_list(provenance);
    struct cache_file file;
    if (!cache_read(provenance->cache, &name, &file))
        return true;
    cache_touch(provenance->cache, &name);
    struct stamped_source *opened;
    bool are_open = true;
    for (const char *location; are_open && (location = archive_string(&file.index, NULL));)
        are_open = provenance_open(provenance, location, &opened) == RESTRIDE_OK;
    mapping_close(&file.mapping);
    return are_open;
}

static restride_status settle_in(struct model_image *image, const struct cache_folder *cache, struct cache_file *file)
{
    const char *path;
    TRY(path_resolve(&image->arena, cache->folder.path, &path));
    image->home = (struct image_home){path, cache->limit, file->header.key, file->header.index_digest};
    TRY(stored_image_read(image, file));
    return take_in_supplements(image, cache);
}

struct model_image *stored_image_find(struct provenance *provenance)
{
    if (!open_listed_files(provenance))
        return NULL;
    const struct cache_name name = name_of_image(provenance);
    struct cache_file file;
    if (!cache_read(provenance->cache, &name, &file))
        return NULL;
    struct model_image *image = NULL;
    restride_status status = image_create(&image);
    if (status == RESTRIDE_OK)
        status = settle_in(image, provenance->cache, &file);
    mapping_close(&file.mapping);
    if (status == RESTRIDE_OK)
        return image;
    image_release(image);
    return NULL;
}

static restride_status write_file_list(const struct provenance *provenance)
{
    const struct cache_name name = name_of_file_list(provenance);
    struct cache_contents contents = {0};
    for (size_t i = 1; i < provenance->sources.count; i++)
        archive_string(&contents.index, provenance->sources.items[i]->stamp.location);
    archive_string(&contents.index, NULL);
    const restride_status status = cache_write(provenance->cache, &name, &contents);
    cache_contents_free(&contents);
    return status;
}

restride_status stored_image_write(struct model_image *image, const struct provenance *provenance, const char *name)
{
    const struct cache_name file_name = name_of_image(provenance);
    struct cache_contents contents = {0};
    restride_status status = describe_image(image, name, &contents);
    if (status == RESTRIDE_OK)
        status = cache_write(provenance->cache, &file_name, &contents);
    cache_contents_free(&contents);
    return status == RESTRIDE_OK && provenance->sources.count > 1 ? write_file_list(provenance) : status;
}
