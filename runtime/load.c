/* Loads a model from an image that this process or a cache has, or else compiles it and leaves an image for others. */
#include "runtime/model.h"

#include "base/platform/process.h"
#include "runtime/log.h"
#include "runtime/sharing/registry.h"
#include "runtime/sharing/stored_image.h"
#include "serialize/paths.h"

struct loading {
    struct model_source source;
    const restride_options *options;
    restride_model *model;
    const char *origin; /* for the log */
    struct provenance provenance;
    struct capture capture;
};

/* Nothing tells what the code of a plugin or a custom operator has done to a graph or a form. */
static bool runs_foreign_code(const struct settings *settings)
{
    return settings->libraries.count || settings->custom_ops.count;
}

static restride_status restore_and_plan(restride_model *model, struct provenance *provenance)
{
    /* Each model counts all that it shares. */
    const struct model_image *image = model->image;
    if (model->settings.budget.limit)
        atomic_fetch_add(&model->settings.budget.used, (int64_t)image->held_bytes);
    TRY(image_restore(model, provenance));
    struct archive decisions = archive_to_read(image->decisions, image->decision_bytes);
    model->variants[USUAL_VARIANT].decisions = &decisions;
    return model_plan(model, 0);
}

/* Puts a model from the image in the place of the one at hand, if that works. It takes over the reference. */
static bool switch_to_image(struct loading *loading, struct model_image *image, const char *origin)
{
    restride_model *model = NULL;
    restride_status status =
        image ? model_create(loading->source.name, loading->options, &model) : RESTRIDE_UNSUPPORTED;
    if (status == RESTRIDE_OK) {
        model_use_image(model, image);
        image = NULL;
        model->is_restored = true;
        /* The model at hand has told the log of the same plans. */
        restride_options *options = &model->settings.options;
        if (loading->model->graph)
            options->log = NULL;
        struct budget_scope scope;
        budget_enter(&scope, &model->settings.budget);
        status = budget_leave(&scope, restore_and_plan(model, &loading->provenance));
        options->log = loading->model->settings.options.log;
    }
    image_release(image);
    restride_model_free(status == RESTRIDE_OK ? loading->model : model);
    if (status != RESTRIDE_OK)
        return false;
    loading->model = model;
    loading->origin = origin;
    return true;
}

static bool switch_to_existing_image(struct loading *loading)
{
    struct provenance *provenance = &loading->provenance;
    if (switch_to_image(loading, registry_find(provenance), " with another session's weights"))
        return true;
    if (!provenance->cache || !switch_to_image(loading, stored_image_find(provenance), " from the cache"))
        return false;
    (void)registry_add(loading->model->image, provenance);
    return true;
}

static restride_status import_and_check(restride_model *model, const struct provenance *provenance)
{
    TRY(settings_import(&model->settings, provenance->model, &model->graph));
    const struct precision_settings *precision = &model->settings.precision;
    return precision->tuning
               ? path_context(model->name, check_tuned_model(precision, provenance_model_digest(provenance)))
               : RESTRIDE_OK;
}

restride_status model_import_alone(restride_model *model, const struct model_source *source, struct digest *digest)
{
    if (!digest && !model->settings.precision.tuning)
        return settings_import(&model->settings, source, &model->graph);
    struct model_source opened = *source;
    if (source->opened)
        source_retain(source->opened);
    else if (!source->built)
        TRY(model_source_open(source, &opened.opened));
    struct provenance provenance;
    restride_status status = provenance_start(&provenance, model, &opened, NULL, true);
    if (status == RESTRIDE_OK)
        status = import_and_check(model, &provenance);
    if (status == RESTRIDE_OK && digest)
        *digest = provenance_model_digest(&provenance);
    model->settings.import.note_file = NULL;
    provenance_free(&provenance);
    source_release(opened.opened);
    return status;
}

static restride_status optimize_and_plan(struct loading *loading, bool captures)
{
    restride_model *model = loading->model;
    TRY(variants_optimize(model, &loading->source));
    if (captures)
        TRY(image_capture(model, &loading->capture));
    TRY(model_plan(model, 0));
    return model->image->snapshot ? image_seal(model, &loading->capture, &loading->provenance) : RESTRIDE_OK;
}

static restride_status compile(struct loading *loading, bool captures)
{
    restride_model *model = loading->model;
    TRY(captures ? import_and_check(model, &loading->provenance) : model_import_alone(model, &loading->source, NULL));
    struct budget_scope scope;
    budget_enter(&scope, &model->settings.budget);
    return path_context(loading->source.name, budget_leave(&scope, optimize_and_plan(loading, captures)));
}

static void warn_of_cache(const restride_model *model)
{
    log_message(model, RESTRIDE_LOG_WARNING, "it is " RESTRIDE_NOT_CACHED "%s", status_message());
}

static restride_status load_with_sharing(struct loading *loading, struct cache_folder *cache)
{
    struct provenance *provenance = &loading->provenance;
    TRY(provenance_start(provenance, loading->model, &loading->source, cache,
                         loading->model->settings.precision.tuning));
    if (switch_to_existing_image(loading))
        return RESTRIDE_OK;
    TRY(compile(loading, true));
    restride_model *compiled = loading->model;
    compiled->settings.import.note_file = NULL;
    if (!compiled->image->snapshot || !provenance_holds(provenance)) {
        status_set_message(compiled->image->snapshot ? "its files changed while it was loading"
                                                     : "its graph has no snapshot");
        if (cache)
            warn_of_cache(compiled);
        return RESTRIDE_OK;
    }
    if (cache && stored_image_write(compiled->image, provenance, compiled->name) != RESTRIDE_OK)
        warn_of_cache(compiled);
    /* So the writer shares its pages too, as does a thread that has loaded the model alongside another. */
    if (!switch_to_existing_image(loading))
        (void)registry_add(compiled->image, provenance);
    else if (cache)
        loading->origin = " and cached";
    return RESTRIDE_OK;
}

static restride_status load_opened(struct loading *loading)
{
    const struct settings *settings = &loading->model->settings;
    const char *path = cache_path_for(settings->options.cache_dir);
    if (runs_foreign_code(settings)) {
        if (path)
            log_message(loading->model, RESTRIDE_LOG_WARNING,
                        "it is " RESTRIDE_NOT_CACHED "plugins or custom operators are loaded");
        return compile(loading, false);
    }
    if (!path)
        return load_with_sharing(loading, NULL);
    struct cache_folder cache;
    restride_status status = cache_open(path, settings->options.cache_limit, true, &cache);
    if (status == RESTRIDE_IO_ERROR) {
        warn_of_cache(loading->model);
        return load_with_sharing(loading, NULL);
    }
    TRY(status);
    status = load_with_sharing(loading, &cache);
    if (status == RESTRIDE_OK && loading->model->image->home.cache_path)
        cache_touch(&cache, &(struct cache_name){loading->model->image->home.entry, USE_ENDING});
    cache_close(&cache);
    return status;
}

static restride_status load(struct loading *loading)
{
    const double start = monotonic_seconds();
    TRY(model_create(loading->source.name, loading->options, &loading->model));
    /* Every variant is read from the same file, even if another takes its name meanwhile. */
    if (!loading->source.built)
        TRY(model_source_open(&loading->source, &loading->source.opened));
    TRY(load_opened(loading));
    loading->model->load_seconds = monotonic_seconds() - start;
    const restride_device_info *device = &loading->model->device_info;
    log_message(loading->model, RESTRIDE_LOG_INFO,
                "loaded%s in %.1f ms for %s (%s); threads: %d, streams: %d, stages: %zu", loading->origin,
                1e3 * loading->model->load_seconds, device->name, device->isa, device->threads, device->streams,
                loading->model->variants->program.stages.count);
    return RESTRIDE_OK;
}

restride_status model_load(const struct model_source *source, const restride_options *options, restride_model **model)
{
    if (!model)
        return INVALID_ARGUMENT("%s: there is no place for the model", source->name);
    struct loading loading = {*source, options, .origin = ""};
    const restride_status status = load(&loading);
    capture_free(&loading.capture);
    provenance_free(&loading.provenance);
    source_release(loading.source.opened);
    if (status != RESTRIDE_OK)
        restride_model_free(loading.model);
    *model = status == RESTRIDE_OK ? loading.model : NULL;
    return status;
}

restride_status restride_model_load(const char *path, const restride_options *options, restride_model **model)
{
    if (!path)
        return INVALID_ARGUMENT("restride_model_load needs a path");
    return model_load(&(struct model_source){path}, options, model);
}

restride_status restride_model_load_bytes(const restride_model_bytes *bytes, const restride_options *options,
                                          restride_model **model)
{
    restride_model_bytes given;
    TRY(take_sized_struct(bytes, &given, sizeof given, "RESTRIDE_MODEL_BYTES_INIT"));
    if (!given.data || (given.weights_size && !given.weights))
        return INVALID_ARGUMENT("restride_model_load_bytes needs the bytes");
    return model_load(&(struct model_source){given.path ? given.path : "the model in memory", &given}, options, model);
}
