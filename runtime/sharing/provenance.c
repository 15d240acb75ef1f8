#include "runtime/sharing/provenance.h"

#include "base/memory.h"
#include "base/platform/paths.h"
#include "base/platform/process.h"
#include "base/sizes.h"
#include "frontend/weights_file.h"
#include "plugin_cpu/device.h"
#include "runtime/model.h"
#include "runtime/sharing/build_digest.h"
#include "serialize/onnx/onnx.pb-c.h"

#include <string.h>

/* A change time moves in ticks, of up to two seconds, and is set when a write starts and not when it ends. */
enum { SETTLING_SECONDS = 2, HASHED_PIECE_BYTES = 256 << 10 };

static void start_digester(const struct provenance *provenance, struct digester *digester)
{
    digester_start(digester, provenance->digests_all ? PUBLIC_KEY : PROCESS_KEY);
}

/* The setting */

static void add_options(struct digester *digester, const restride_options *options)
{
    const int64_t numbers[] = {options->layout,
                               options->split,
                               options->strided_outputs,
                               options->skip_padding,
                               options->last_logits,
                               (int64_t)options->shape_count,
                               (int64_t)options->override_count,
                               (int64_t)options->output_count};
    digester_add(digester, numbers, sizeof numbers);
    for (size_t i = 0; i < options->shape_count; i++) {
        const restride_shape *shape = &options->shapes[i].shape;
        digester_add_string(digester, options->shapes[i].name);
        digester_add_number(digester, shape->rank);
        digester_add(digester, shape->dims, (size_t)clamp_i64(shape->rank, 0, RESTRIDE_MAX_RANK) * sizeof *shape->dims);
    }
    for (size_t i = 0; i < options->override_count; i++) {
        digester_add_string(digester, options->overrides[i].node);
        digester_add_string(digester, options->overrides[i].kernel);
        digester_add_number(digester, options->overrides[i].layout);
    }
    for (size_t i = 0; i < options->output_count; i++)
        digester_add_string(digester, options->outputs[i]);
}

static void add_precision(struct digester *digester, const struct precision_settings *settings)
{
    const struct precision_choice *choice = &settings->choice;
    const int64_t numbers[] = {choice->usual, (int64_t)choice->node_count, (int64_t)choice->first_required,
                               settings->tuning != NULL};
    digester_add(digester, numbers, sizeof numbers);
    digester_add(digester, &settings->tuned_model, sizeof settings->tuned_model);
    for (size_t i = 0; i < choice->node_count; i++) {
        digester_add_string(digester, choice->nodes[i].node);
        digester_add_number(digester, choice->nodes[i].precision);
    }
}

static void add_device(struct digester *digester, const restride_device *device)
{
    digester_add_number(digester, device->isa);
    digester_add_number(digester, (int64_t)device->machine.l2_bytes);
    digester_add_number(digester, (int64_t)device->machine.l3_bytes);
    digester_add(digester, device->machine.nanoseconds, sizeof device->machine.nanoseconds);
}

static struct digest digest_setting(const struct provenance *provenance, const restride_model *model)
{
    const struct model_source *source = provenance->model;
    struct digester digester;
    start_digester(provenance, &digester);
    digester_add(&digester, &build_digest, sizeof build_digest);
    /* With a plugin nothing is shared, and the device may be its own. */
    if (!model->settings.libraries.count)
        add_device(&digester, model->target.executor->device);
    add_options(&digester, &model->settings.options);
    add_precision(&digester, &model->settings.precision);
    /* The name gives the format, and the name of a ".bin". */
    digester_add_string(&digester, path_name(source->name));
    digester_add_number(&digester, source->built ? 2 : source->bytes != NULL);
    const bool has_weights = source->bytes && source->bytes->weights;
    digester_add_number(&digester, has_weights);
    if (has_weights)
        digester_add(&digester, source->bytes->weights, source->bytes->weights_size);
    return digester_finish(&digester);
}

/* Digests of contents */

struct digesting_buffer {
    ProtobufCBuffer buffer;
    struct digester *digester;
};

static void add_to_buffer(ProtobufCBuffer *buffer, size_t count, const uint8_t *bytes)
{
    digester_add(((struct digesting_buffer *)buffer)->digester, bytes, count);
}

static restride_status add_file(struct digester *digester, const struct byte_source *file)
{
    const int64_t size = (int64_t)source_size(file);
    char *piece = memory_aligned((size_t)min_i64(size, HASHED_PIECE_BYTES));
    restride_status status = piece ? RESTRIDE_OK : OUT_OF_MEMORY();
    for (int64_t done = 0; status == RESTRIDE_OK && done < size; done += HASHED_PIECE_BYTES) {
        const size_t bytes = (size_t)min_i64(size - done, HASHED_PIECE_BYTES);
        if ((status = source_read(file, (uint64_t)done, bytes, piece)) == RESTRIDE_OK)
            digester_add(digester, piece, bytes);
    }
    memory_free(piece);
    return status;
}

static restride_status digest_contents(const struct provenance *provenance, const struct byte_source *source,
                                       struct digest *digest)
{
    struct digester digester;
    start_digester(provenance, &digester);
    if (!source)
        protobuf_c_message_pack_to_buffer(&provenance->model->built->base,
                                          &(struct digesting_buffer){{add_to_buffer}, &digester}.buffer);
    else if (source_is_in_memory(source))
        digester_add(&digester, source_memory(source), source_size(source));
    else
        TRY(add_file(&digester, source));
    *digest = digester_finish(&digester);
    return RESTRIDE_OK;
}

/* A cache keeps a note of each file's digest under the file's identity. */
static struct cache_name name_of_note(const struct stamp *stamp)
{
    struct digester digester;
    digester_start(&digester, PUBLIC_KEY);
    digester_add(&digester, &build_digest, sizeof build_digest);
    digester_add(&digester, &stamp->file, sizeof stamp->file);
    digester_add_number(&digester, stamp->change_time);
    const struct digest key = digester_finish(&digester);
    return (struct cache_name){key, "digest", key};
}

static bool read_note(const struct cache_folder *cache, struct stamp *stamp)
{
    const struct cache_name name = name_of_note(stamp);
    struct cache_file file;
    if (!cache_read(cache, &name, &file))
        return false;
    const char *digest = archive_bytes(&file.index, NULL, sizeof stamp->digest);
    if (digest)
        memcpy(&stamp->digest, digest, sizeof stamp->digest);
    mapping_close(&file.mapping);
    cache_touch(cache, &name);
    return digest != NULL;
}

static void write_note(struct cache_folder *cache, const struct stamp *stamp)
{
    const struct cache_name name = name_of_note(stamp);
    struct cache_contents contents = {0};
    archive_bytes(&contents.index, &stamp->digest, sizeof stamp->digest);
    (void)cache_write(cache, &name, &contents);
    cache_contents_free(&contents);
}

static restride_status add_digest(const struct provenance *provenance, struct stamped_source *stamped)
{
    struct stamp *stamp = &stamped->stamp;
    /* A time in whole seconds was not taken by the system. It comes with an image, and the next may have the same. */
    const bool has_note = provenance->cache && stamp->is_settled && stamp->change_time % NANOSECONDS_IN_A_SECOND;
    if (!stamp->has_digest && !(has_note && read_note(provenance->cache, stamp))) {
        TRY(digest_contents(provenance, stamped->source, &stamp->digest));
        if (has_note && source_change_time_now(stamped->source) == stamp->change_time)
            write_note(provenance->cache, stamp);
    }
    stamp->has_digest = true;
    return RESTRIDE_OK;
}

/* Sources */

static bool is_same_file(const struct stamp *stamp, const struct byte_source *source)
{
    const struct file_identity *file = source ? source_file(source) : NULL;
    return file && memcmp(file, &stamp->file, sizeof *file) == 0 && source_change_time(source) == stamp->change_time;
}

static restride_status add_source(struct provenance *provenance, const char *location, struct byte_source *source)
{
    struct stamped_source *stamped;
    TRY_NEW(stamped, &provenance->arena, 1);
    struct stamp *stamp = &stamped->stamp;
    TRY_ALLOC(stamp->location = arena_string(&provenance->arena, location));
    TRY_PUSH(provenance->sources, &provenance->arena, stamped);
    stamped->source = source ? source_retain(source) : NULL;
    TRY(map_put(&provenance->by_location, &provenance->arena, stamp->location, stamped));
    if (source && source_file(source)) {
        stamp->file = *source_file(source);
        stamp->change_time = source_change_time(source);
        stamp->is_settled =
            stamp->change_time > 0 &&
            stamp->change_time < calendar_nanoseconds() - (int64_t)SETTLING_SECONDS * NANOSECONDS_IN_A_SECOND;
    }
    /* It comes before the import reads the file, so that a change in between cannot pass for the new contents. */
    return provenance->digests_all || !stamp->is_settled ? add_digest(provenance, stamped) : RESTRIDE_OK;
}

static restride_status note_file(void *context, const char *location, struct byte_source *file)
{
    struct provenance *provenance = context;
    const struct stamped_source *known = map_get(&provenance->by_location, location);
    if (known) {
        provenance->has_seen_change |= !is_same_file(&known->stamp, file);
        return RESTRIDE_OK;
    }
    const restride_status status = add_source(provenance, location, file);
    provenance->has_seen_change |= status != RESTRIDE_OK;
    return status;
}

restride_status provenance_start(struct provenance *provenance, restride_model *model,
                                 const struct model_source *source, struct cache_folder *cache, bool digests_all)
{
    model->settings.import.note_file = note_file;
    model->settings.import.note_context = provenance;
    *provenance = (struct provenance){
        .model = source, .import = model->settings.import, .cache = cache, .digests_all = digests_all || cache};
    provenance->import.bytes = source->bytes;
    provenance->setting = digest_setting(provenance, model);
    return add_source(provenance, "", source->opened);
}

void provenance_free(struct provenance *provenance)
{
    for (size_t i = 0; i < provenance->sources.count; i++)
        source_release(provenance->sources.items[i]->source);
    arena_free(&provenance->arena);
}

restride_status provenance_open(struct provenance *provenance, const char *location, struct stamped_source **opened)
{
    if (!map_get(&provenance->by_location, location) && provenance->model->opened) {
        struct byte_source *file;
        TRY(open_weights_file(provenance->model->opened, &provenance->import, location, &file));
        source_release(file);
    }
    *opened = map_get(&provenance->by_location, location);
    return *opened && !provenance->has_seen_change ? RESTRIDE_OK : FAIL(RESTRIDE_IO_ERROR, "cannot read %s", location);
}

bool provenance_matches(struct provenance *provenance, const struct stamp *stamp)
{
    struct stamped_source *now;
    if (provenance_open(provenance, stamp->location, &now) != RESTRIDE_OK)
        return false;
    if (stamp->is_settled && is_same_file(stamp, now->source))
        return true;
    return stamp->has_digest && stamp->file.size == now->stamp.file.size &&
           add_digest(provenance, now) == RESTRIDE_OK && digests_are_equal(stamp->digest, now->stamp.digest);
}

static bool is_unchanged(const struct provenance *provenance, const struct stamped_source *stamped)
{
    const struct stamp *stamp = &stamped->stamp;
    if (!stamped->source || !source_file(stamped->source))
        return true;
    if (source_change_time_now(stamped->source) != stamp->change_time)
        return false;
    /* The earlier contents may come back, long after this process, and must not find an entry that mixes the two. */
    struct digest now;
    return stamp->is_settled || !provenance->cache ||
           (digest_contents(provenance, stamped->source, &now) == RESTRIDE_OK && digests_are_equal(now, stamp->digest));
}

bool provenance_holds(struct provenance *provenance)
{
    for (size_t i = 0; i < provenance->sources.count; i++)
        provenance->has_seen_change |= !is_unchanged(provenance, provenance->sources.items[i]);
    return !provenance->has_seen_change;
}

struct digest provenance_key(const struct provenance *provenance, size_t source_count)
{
    struct digester digester;
    digester_start(&digester, PUBLIC_KEY);
    digester_add(&digester, &provenance->setting, sizeof provenance->setting);
    for (size_t i = 0; i < source_count; i++) {
        const struct stamp *stamp = &provenance->sources.items[i]->stamp;
        digester_add_string(&digester, stamp->location);
        digester_add(&digester, &stamp->digest, sizeof stamp->digest);
    }
    return digester_finish(&digester);
}

struct digest provenance_model_digest(const struct provenance *provenance)
{
    struct digester digester;
    digester_start(&digester, PUBLIC_KEY);
    for (size_t i = 0; i < provenance->sources.count; i++)
        digester_add(&digester, &provenance->sources.items[i]->stamp.digest, sizeof(struct digest));
    const restride_model_bytes *bytes = provenance->model->bytes;
    if (bytes && bytes->weights) {
        const struct digest weights = digest_of(bytes->weights, bytes->weights_size);
        digester_add(&digester, &weights, sizeof weights);
    }
    return digester_finish(&digester);
}
