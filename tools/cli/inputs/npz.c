#include "npz.h"

#include "restride/inspect.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <zip.h>

#define EXTENSION ".npy"

enum { MOST_DEFLATE_RATIO = 1032 };

static zip_t *open_archive(const char *path)
{
    int code = 0;
    zip_t *archive = zip_open(path, ZIP_RDONLY, &code);
    if (archive)
        return archive;
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    complain("%s: it starts like a .npz archive, but is damaged or cut short (%s)", path, zip_error_strerror(&error));
    zip_error_fini(&error);
    return NULL;
}

bool npz_list_keys(const char *path, struct string_list *keys)
{
    zip_t *archive = open_archive(path);
    if (!archive)
        return false;
    bool is_from_pytorch = false;
    for (zip_int64_t i = 0; i < zip_get_num_entries(archive, 0); i++) {
        const char *name = zip_get_name(archive, (zip_uint64_t)i, 0);
        is_from_pytorch |= name && ends_with(name, "data.pkl");
        if (name && ends_with(name, EXTENSION))
            string_list_add(keys, format_string("%.*s", (int)(strlen(name) - strlen(EXTENSION)), name));
    }
    zip_discard(archive);
    if (!keys->count && is_from_pytorch)
        return complain("%s: it is a file of PyTorch's; save the tensor with numpy.save instead", path);
    return keys->count || complain("%s: it is a zip archive without any NumPy array", path);
}

static bool unpack(zip_t *archive, const zip_stat_t *entry, const char *label, void *bytes)
{
    zip_file_t *file = zip_fopen_index(archive, entry->index, 0);
    if (!file)
        return complain("%s: it cannot be unpacked (%s)", label, zip_strerror(archive));
    zip_uint64_t done = 0;
    for (zip_int64_t count = 1; count > 0 && done<entry->size; done += count> 0 ? (zip_uint64_t)count : 0)
        count = zip_fread(file, (char *)bytes + done, entry->size - done);
    /* Only reading past the end checks the checksum. */
    char surplus;
    const bool ok =
        (done == entry->size && zip_fread(file, &surplus, 1) == 0) ||
        complain("%s: it is damaged, and does not have the size or the checksum that the archive lists", label);
    zip_fclose(file);
    return ok;
}

static bool read_entry(zip_t *archive, const zip_stat_t *entry, const char *label, restride_tensor *tensor)
{
    if (entry->size / MOST_DEFLATE_RATIO > entry->comp_size)
        return complain("%s: it is damaged: %" PRIu64 " compressed bytes cannot hold the %" PRIu64 " that it claims",
                        label, (uint64_t)entry->comp_size, (uint64_t)entry->size);
    void *bytes;
    if (restride_buffer_allocate((size_t)entry->size, &bytes) != RESTRIDE_OK)
        return complain("%s: %s", label, restride_last_error());
    const bool ok = unpack(archive, entry, label, bytes) &&
                    succeeded(restride_tensor_read_bytes(label, bytes, (size_t)entry->size, tensor));
    restride_buffer_free(bytes);
    return ok;
}

bool npz_read_array(const char *path, const char *key, restride_tensor *tensor)
{
    zip_t *archive = open_archive(path);
    if (!archive)
        return false;
    char *name = format_string("%s" EXTENSION, key), *label = format_string("%s, array \"%s\"", path, key);
    zip_stat_t entry;
    const bool ok = zip_stat(archive, name, 0, &entry) == 0 ? read_entry(archive, &entry, label, tensor)
                                                            : complain("%s: %s", label, zip_strerror(archive));
    free(label);
    free(name);
    zip_discard(archive);
    return ok;
}
