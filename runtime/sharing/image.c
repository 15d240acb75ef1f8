#include "runtime/sharing/image.h"

#include "base/memory.h"
#include "ir/snapshot.h"
#include "runtime/model.h"

restride_status image_create(struct model_image **image)
{
    TRY_ALLOC(*image = memory_zeroed(1, sizeof **image));
    atomic_init(&(*image)->references, 1);
    (*image)->derived = DERIVED_STORE_INIT;
    (*image)->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    return RESTRIDE_OK;
}

void image_destroy(struct model_image *image)
{
    for (size_t i = 0; i < image->constants.count; i++) {
        memory_free(image->constants.items[i].owned);
        source_release(image->constants.items[i].holder);
    }
    for (size_t i = 0; i < image->mappings.count; i++)
        mapping_close(&image->mappings.items[i]);
    derived_store_free(&image->derived);
    pthread_mutex_destroy(&image->lock);
    arena_free(&image->arena);
    memory_free(image);
}

/* The snapshot */

static restride_status archive_variant(struct snapshot *snapshot, struct variant *variant)
{
    struct archive *archive = snapshot->archive;
    if (!archive_number(archive, variant_is_usable(variant)))
        return RESTRIDE_OK;
    TRY(snapshot_graph(snapshot, &variant->graph));
    return archive_array(archive, &variant->graph->arena, (const void **)&variant->scalar_sources,
                         variant->graph->outputs.count, sizeof *variant->scalar_sources);
}

static restride_status archive_excerpt(struct snapshot *snapshot, struct excerpt *excerpt)
{
    struct archive *archive = snapshot->archive;
    if (!archive_number(archive, excerpt->graph != NULL))
        return RESTRIDE_OK;
    TRY(snapshot_graph(snapshot, &excerpt->graph));
    TRY_ARCHIVE_LIST(archive, excerpt->sources, &excerpt->graph->arena);
    for (size_t i = 0; i < excerpt->sources.count; i++) {
        ARCHIVE_UP_TO(archive, excerpt->sources.items[i].kind, FROM_NEW_LENGTH);
        ARCHIVE_NUMBER(archive, excerpt->sources.items[i].index);
        ARCHIVE_NUMBER(archive, excerpt->sources.items[i].dim);
    }
    return RESTRIDE_OK;
}

static restride_status archive_graphs(struct snapshot *snapshot, restride_model *model)
{
    const restride_status status = archive_variant(snapshot, &model->variants[USUAL_VARIANT]);
    model->graph = model->variants[USUAL_VARIANT].graph;
    TRY(status);
    TRY(archive_require(snapshot->archive, model->graph != NULL));
    for (int kind = USUAL_VARIANT + 1; kind < VARIANT_COUNT; kind++)
        TRY(archive_variant(snapshot, &model->variants[kind]));
    TRY(archive_excerpt(snapshot, &model->initial_states));
    return archive_status(snapshot->archive);
}

/* Capturing */

static void take_elements(struct model_image *image, struct constant *constant)
{
    struct image_constant *kept = (struct image_constant *)constant->shared_notes;
    if (kept->elements)
        return;
    if (constant->data) {
        kept->elements = kept->owned = constant->data;
        constant->is_borrowed = true;
        image->held_bytes += constant->bytes;
    } else if (constant->narrow_type && constant_is_held_encoded(constant)) {
        kept->holder = source_retain(constant->source);
        kept->elements = (const char *)source_memory(constant->source) + constant->offset;
        kept->narrow_type = constant->narrow_type;
        image->held_bytes += constant->bytes / 2;
    }
}

static restride_status keep_snapshot(struct model_image *image, const struct snapshot *snapshot,
                                     struct capture *capture)
{
    const struct text *written = &snapshot->archive->written;
    TRY_NEW(image->constants.items, &image->arena, snapshot->constants.count);
    image->constants.count = snapshot->constants.count;
    for (size_t i = 0; i < snapshot->constants.count; i++) {
        const struct value *value = snapshot->constants.items[i];
        struct constant *constant = value->constant;
        image->constants.items[i].bytes = constant->bytes;
        /* Strings are in the snapshot. */
        if (value->tensor.type == RESTRIDE_STRING)
            continue;
        TRY_PUSH(capture->constants, &capture->arena, constant);
        constant->shared_notes = &image->constants.items[i].notes;
        /* Splitting into stages may read a small one and then drop it. */
        if (constant->bytes <= RESTRIDE_SMALL_CONSTANT_BYTES)
            take_elements(image, constant);
    }
    TRY_ALLOC(image->snapshot = arena_copy(&image->arena, written->chars, written->length, 1));
    image->snapshot_bytes = written->length;
    return RESTRIDE_OK;
}

restride_status image_capture(restride_model *model, struct capture *capture)
{
    struct archive archive = {0};
    struct snapshot snapshot = {&archive};
    restride_status status = archive_graphs(&snapshot, model);
    if (status == RESTRIDE_OK)
        status = keep_snapshot(model->image, &snapshot, capture);
    model->variants[USUAL_VARIANT].decisions = &capture->decisions;
    snapshot_free(&snapshot);
    text_free(&archive.written);
    return status == RESTRIDE_OUT_OF_MEMORY ? status : RESTRIDE_OK;
}

static restride_status locate_initial_values(restride_model *model, const struct provenance *provenance,
                                             struct arena *scratch)
{
    struct map locations = {0};
    for (size_t i = 0; model->graph->overridables.count && i < provenance->sources.count; i++) {
        const struct stamp *stamp = &provenance->sources.items[i]->stamp;
        char *location = arena_string(&model->image->arena, stamp->location);
        TRY_ALLOC(location);
        TRY(map_put_bytes(&locations, scratch, &stamp->file, sizeof stamp->file, location));
    }
    for (size_t i = 0; i < model->graph->overridables.count; i++) {
        const struct initial_value *value = &model->initial_values[i];
        struct image_constant *kept =
            (struct image_constant *)model->graph->overridables.items[i].initial->constant->shared_notes;
        if (value->path && kept) {
            kept->location = map_get_bytes(&locations, &value->file, sizeof value->file);
            kept->offset = value->offset;
        }
    }
    return RESTRIDE_OK;
}

restride_status image_seal(restride_model *model, const struct capture *capture, const struct provenance *provenance)
{
    struct model_image *image = model->image;
    for (size_t i = 0; i < capture->constants.count; i++)
        take_elements(image, capture->constants.items[i]);
    image->held_bytes += image->derived.total;
    TRY(archive_status(&capture->decisions));
    const struct text *decisions = &capture->decisions.written;
    TRY_ALLOC(image->decisions = arena_copy(&image->arena, decisions->chars, decisions->length, 1));
    image->decision_bytes = decisions->length;
    for (int kind = 0; kind < VARIANT_COUNT; kind++) {
        image->failures[kind] = model->variants[kind].failure;
        if (image->failures[kind] != RESTRIDE_OK)
            TRY_ALLOC(image->failure_messages[kind] =
                          arena_string(&image->arena, model->variants[kind].failure_message));
    }
    struct arena scratch = {0};
    const restride_status status = locate_initial_values(model, provenance, &scratch);
    arena_free(&scratch);
    return status;
}

void capture_free(struct capture *capture)
{
    arena_free(&capture->arena);
    text_free(&capture->decisions.written);
}

/* Restoring */

static restride_status lend_constant(struct image_constant *kept, struct provenance *provenance, struct value *value)
{
    struct constant *constant = value->constant;
    struct stamped_source *file;
    if (value->tensor.type == RESTRIDE_STRING)
        return RESTRIDE_OK;
    if (kept->elements && kept->narrow_type) {
        TRY(source_from_lasting_memory("a constant", kept->elements, kept->bytes / 2, &constant->source));
        constant->narrow_type = kept->narrow_type;
    } else if (kept->elements) {
        constant->data = (void *)kept->elements;
        constant->is_borrowed = true;
        TRY(value_pin(value));
    } else if (kept->location && provenance) {
        TRY(provenance_open(provenance, kept->location, &file));
        TRY(constant_in_source(constant, file->source, kept->offset, kept->bytes));
    }
    constant->shared_notes = &kept->notes;
    return RESTRIDE_OK;
}

static restride_status restore_from(struct snapshot *snapshot, restride_model *model, struct provenance *provenance)
{
    const struct model_image *image = model->image;
    TRY(archive_graphs(snapshot, model));
    TRY(archive_require(snapshot->archive, snapshot->constants.count == image->constants.count));
    for (size_t i = 0; i < image->constants.count; i++) {
        struct value *value = snapshot->constants.items[i];
        TRY(archive_require(snapshot->archive, value->constant->bytes == image->constants.items[i].bytes));
        TRY(lend_constant(&image->constants.items[i], provenance, value));
    }
    for (int kind = USUAL_VARIANT + 1; kind < VARIANT_COUNT; kind++) {
        struct variant *variant = &model->variants[kind];
        variant->failure = image->failures[kind];
        variant->failure_message = image->failure_messages[kind];
        if (variant->graph && variant->failure != RESTRIDE_OK)
            graph_discard_constants(variant->graph);
    }
    return RESTRIDE_OK;
}

restride_status image_restore(restride_model *model, struct provenance *provenance)
{
    struct archive archive = archive_to_read(model->image->snapshot, model->image->snapshot_bytes);
    struct snapshot snapshot = {&archive, &model->settings.arena};
    const restride_status status = restore_from(&snapshot, model, provenance);
    snapshot_free(&snapshot);
    return status;
}
