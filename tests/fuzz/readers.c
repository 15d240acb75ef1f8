#include "tests/fuzz/readers.h"

#include "base/status.h"
#include "serialize/tensor_file.h"

/* The command line has its own. */
#undef COUNT_OF
#undef PRINTF_LIKE
#include "tools/cli/json_writer.h"
#include "tools/cli/profiles/difference.h"

#include <stdlib.h>
#include <string.h>

struct scratch_path scratch_path(const struct fuzz_input *input, const char *name)
{
    struct scratch_path path;
    (void)snprintf(path.chars, sizeof path.chars, "%s/%s", input->folder, name);
    return path;
}

restride_status write_scratch_file(const char *path, const void *bytes, size_t size)
{
    FILE *file = fopen(path, "wb");
    const bool is_whole = file && (!size || fwrite(bytes, 1, size, file) == size);
    return file && fclose(file) == 0 && is_whole ? RESTRIDE_OK : INTERNAL_ERROR("cannot write %s", path);
}

static bool tensors_are_equal(const restride_tensor *a, const restride_tensor *b)
{
    size_t bytes;
    return a->type == b->type && a->shape.rank == b->shape.rank &&
           memcmp(a->shape.dims, b->shape.dims, (size_t)a->shape.rank * sizeof *a->shape.dims) == 0 &&
           tensor_dense_bytes(a, &bytes) == RESTRIDE_OK && (!bytes || memcmp(a->data, b->data, bytes) == 0);
}

static restride_status check_round_trip(const char *path, restride_container container, const restride_items *items)
{
    restride_items again;
    TRY(restride_items_write(path, "again", container, items));
    if (restride_items_read(path, container, &again) != RESTRIDE_OK)
        return INTERNAL_ERROR("%s was written, but cannot be read", path);
    bool is_same = again.length == items->length;
    for (int64_t i = 0; is_same && i < items->length; i++)
        is_same = tensors_are_equal(&items->tensors[i], &again.tensors[i]);
    restride_items_free(&again);
    return is_same ? RESTRIDE_OK : INTERNAL_ERROR("%s reads back differently", path);
}

static restride_status fuzz_tensor(const struct fuzz_input *input)
{
    const struct scratch_path path = scratch_path(input, "tensor");
    TRY(write_scratch_file(path.chars, input->data, input->size));
    for (restride_container container = RESTRIDE_TENSOR; container <= RESTRIDE_OPTIONAL_SEQUENCE; container++) {
        restride_items items;
        restride_status status = restride_items_read(path.chars, container, &items);
        if (status == RESTRIDE_OK) {
            const char *name = container == RESTRIDE_TENSOR && input->size % 2 ? "again.npy" : "again.pb";
            status = check_round_trip(scratch_path(input, name).chars, container, &items);
            restride_items_free(&items);
        }
        if (status == RESTRIDE_INTERNAL_ERROR)
            return status;
    }
    return RESTRIDE_OK;
}

static void print_difference(const struct profile *from, const struct profile *to)
{
    struct difference difference;
    struct memory_file file;
    FILE *stream = memory_file_open(&file);
    difference_find(from, to, &difference);
    print_ranking(stream, &difference, 15);
    print_plan_changes(stream, &difference, 15);
    print_json_document(stream, matches_as_json(&difference));
    print_json_document(stream, plan_changes_as_json(&difference));
    difference_free(&difference);
    free(memory_file_close(&file));
}

/* An input is one profile, or two with a zero byte between them. */
static restride_status fuzz_profile(const struct fuzz_input *input)
{
    const uint8_t *end = memchr(input->data, 0, input->size);
    const size_t first_size = end ? (size_t)(end - input->data) : input->size;
    const size_t second_start = end ? first_size + 1 : 0;
    struct profile from = {0}, to = {0};
    const bool has_first = profile_parse("old", input->data, first_size, &from);
    const bool has_second = profile_parse("new", input->data + second_start, input->size - second_start, &to);
    if (has_first && has_second)
        print_difference(&from, &to);
    profile_free(&from);
    profile_free(&to);
    /* UTF-16 is full of zero bytes. */
    if (end) {
        (void)profile_parse("whole", input->data, input->size, &from);
        profile_free(&from);
    }
    return RESTRIDE_OK;
}

const struct fuzz_reader *fuzz_reader_named(const char *name)
{
    static const struct fuzz_reader readers[] = {
        {"onnx", fuzz_onnx},     {"xml", fuzz_xml},         {"text", fuzz_text},
        {"tensor", fuzz_tensor}, {"profile", fuzz_profile}, {"cache", fuzz_cache_entry},
    };
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        if (strcmp(readers[i].name, name) == 0)
            return &readers[i];
    return NULL;
}
