/* Hardly any mutant would pass a file's digests, so an input is also taken as the index of a file that does. */
#include "tests/fuzz/readers.h"

#include "runtime/model.h"
#include "runtime/sharing/stored_image.h"

/* The seeds' weights fit. Reading looks at no byte of them. */
static _Alignas(64) const char payload[1 << 16];

static struct cache_file file_with_index(const struct fuzz_input *input, size_t start)
{
    return (struct cache_file){.header.payload_bytes = sizeof payload,
                               .index = archive_to_read((const char *)input->data + start, input->size - start),
                               .payload = payload};
}

static restride_status read_and_restore(const struct fuzz_input *input, restride_model *model)
{
    struct cache_file file = file_with_index(input, 0);
    TRY(stored_image_read(model->image, &file));
    file = file_with_index(input, (size_t)(file.index.next - (const char *)input->data));
    (void)stored_image_read_supplement(model->image, &file);
    return image_restore(model, NULL);
}

restride_status fuzz_cache_entry(const struct fuzz_input *input)
{
    struct cache_file whole = {.mapping = {(const char *)input->data, input->size}};
    if (cache_file_parse(&whole) != RESTRIDE_CACHE_DAMAGED && whole.payload)
        (void)cache_file_has_sound_payload(&whole);

    restride_model *model = NULL;
    restride_status status = model_create("entry", &(restride_options){sizeof(restride_options), .threads = 1}, &model);
    if (status == RESTRIDE_OK)
        status = read_and_restore(input, model);
    restride_model_free(model);
    return status;
}
