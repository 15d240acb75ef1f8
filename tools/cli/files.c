#include "files.h"

#include "base/platform/descriptors.h"
#include "standard_output.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

int64_t regular_file_size(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? (int64_t)status.st_size : -1;
}

static bool are_one_file(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

bool is_model_name(const char *path)
{
    return ends_with(path, ".onnx") || ends_with(path, ".xml") || ends_with(path, ".rir");
}

char *path_in(const char *folder, const char *name)
{
    return format_string("%s%s%s", folder, *path_name(folder) ? "/" : "", name);
}

struct listing {
    const char *folder, *pattern;
    struct string_list paths;
};

static bool add_if_matching(void *context, const char *name)
{
    struct listing *listing = context;
    const size_t head = strcspn(listing->pattern, "*");
    const char *star = listing->pattern + head;
    if (name[0] != '.' && strncmp(name, listing->pattern, head) == 0 &&
        (*star ? ends_with(name + head, star + 1) : !name[head]))
        string_list_add(&listing->paths, path_in(listing->folder, name));
    return true;
}

/* So "input_2" comes before "input_10". */
static int with_numbers_in_order(const void *first, const void *second)
{
    static const char digits[] = "0123456789";
    const char *one = *(const char *const *)first, *other = *(const char *const *)second;
    for (;; one++, other++) {
        const size_t length = strspn(one, digits), other_length = strspn(other, digits);
        if (length && other_length && length != other_length)
            return length < other_length ? -1 : 1;
        if (*one != *other || !*one)
            return (unsigned char)*one - (unsigned char)*other;
    }
}

struct string_list list_folder(const char *folder, const char *pattern)
{
    struct listing listing = {folder, pattern};
    (void)list_names(folder, add_if_matching, &listing);
    if (listing.paths.count)
        qsort((void *)listing.paths.items, listing.paths.count, sizeof *listing.paths.items, with_numbers_in_order);
    return listing.paths;
}

char *read_whole_file(const char *path, size_t *size)
{
    *size = 0;
    FILE *file = fopen(path, "rb");
    if (!file)
        return NULL;
    char *bytes = NULL;
    for (size_t capacity = BUFSIZ; !bytes || *size == capacity / 2; capacity *= 2) {
        bytes = resize(bytes, capacity, 1);
        *size += fread(bytes + *size, 1, capacity - *size, file);
    }
    fclose(file);
    bytes[*size] = '\0';
    return bytes;
}

char *read_text_file(const char *path)
{
    size_t size;
    char *text = read_whole_file(path, &size);
    if (size)
        return text;
    free(text);
    return NULL;
}

bool make_folder(const char *path)
{
    const int error = make_folders(path, 0777) ? ENOTDIR : errno;
    return is_folder(path) || complain("cannot create the folder \"%s\": %s", path, strerror(error));
}

bool make_removable_folder(const char *path, struct string_list *made)
{
    *made = (struct string_list){0};
    for (const char *end = path + path_root_length(path); *end; end += strspn(end, path_separators)) {
        end += strcspn(end, path_separators);
        char *folder = format_string("%.*s", (int)(end - path), path);
        if (path_is_taken(folder))
            free(folder);
        else
            string_list_add(made, folder);
    }
    return make_folder(path);
}

void keep_or_remove_folders(struct string_list *made, bool keeps)
{
    for (size_t i = made->count; !keeps && i-- > 0;)
        if (is_folder(made->items[i]))
            (void)rmdir(made->items[i]);
    string_list_free_all(made);
    *made = (struct string_list){0};
}

/* Weights are looked for where converters put them. */
static bool is_part_of_model(const char *path, const char *model)
{
    const bool is_xml = ends_with(model, ".xml");
    const char *const endings[] = {is_xml ? ".bin" : ".data", "_data"};
    bool is_part = paths_are_same_file(path, model);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        char *weights =
            format_string("%.*s%s", (int)(strlen(model) - (is_xml ? strlen(".xml") : 0)), model, endings[i]);
        is_part |= paths_are_same_file(path, weights);
        free(weights);
    }
    return is_part;
}

/* Where names and paths end is not known before the model is loaded, so every reading of the argument counts. */
static bool is_input_file(const char *path, const char *argument)
{
    bool is_input = false;
    for (const char *start = argument; !is_input && *start; start += strcspn(start, "=:,"), start += *start != '\0') {
        char *listed = format_string("%.*s", (int)strcspn(start, ","), start);
        is_input = paths_are_same_file(path, start) || paths_are_same_file(path, listed);
        free(listed);
    }
    return is_input;
}

/* /dev/stdout may stand for a log, whose earlier lines must stay. */
static FILE *own_stream_at(const char *path)
{
    FILE *const streams[] = {stdout, stderr};
    struct stat file, open_file;
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        if (stat(path, &file) == 0 && fstat(fileno(streams[i]), &open_file) == 0 && are_one_file(&file, &open_file))
            return streams[i];
    return NULL;
}

/* An errno, or 0. */
static int obstacle_to_writing(const char *path)
{
    if (own_stream_at(path))
        return 0;
    if (access(path, F_OK) == 0 && !path_leads_to_shared_blob(path))
        return is_folder(path) ? EISDIR : access(path, W_OK) == 0 ? 0 : errno;
    char *folder = format_string("%.*s.", (int)(path_name(path) - path), path);
    const int error = access(folder, W_OK) != 0 ? errno : is_folder(folder) ? 0 : ENOTDIR;
    free(folder);
    return error;
}

bool check_report_path(const char *option, const char *path, const char *model, const struct string_list *input_files)
{
    if (!path || is_standard_output(path))
        return true;
    if (is_part_of_model(path, model))
        return complain("%s %s would overwrite the model", option, path);
    for (size_t i = 0; i < input_files->count; i++)
        if (is_input_file(path, input_files->items[i]))
            return complain("%s %s would overwrite an input", option, path);
    const int error = obstacle_to_writing(path);
    return !error || complain("cannot write %s: %s", path, strerror(error));
}

static bool write_and_close(FILE *file, const char *contents)
{
    if (!file)
        return false;
    const bool written = fputs(contents, file) >= 0;
    return fclose(file) == 0 && written;
}

static bool replace_file(const char *path, const char *contents, bool keeps_permissions)
{
    char *temporary = format_string("%s.%ld.part", path, (long)getpid());
    FILE *file = fopen(temporary, "wx");
    const bool created = file != NULL;
    if (created && keeps_permissions)
        descriptor_copy_permissions(fileno(file), path);
    const bool replaced = write_and_close(file, contents) && rename(temporary, path) == 0;
    const int error = errno;
    if (created && !replaced)
        unlink(temporary);
    free(temporary);
    errno = error;
    return replaced;
}

static bool try_writing(const char *path, enum file_name name, const char *contents)
{
    if (path_is_link(path) && name == DERIVED_NAME)
        return replace_file(path, contents, false);
    FILE *own = own_stream_at(path);
    if (own)
        return fputs(contents, own) >= 0;
    struct stat status;
    if (stat(path, &status) != 0 || path_leads_to_shared_blob(path))
        return replace_file(path, contents, false);
    /* A pipe or a device must not be replaced by a file. */
    if (!S_ISREG(status.st_mode))
        return write_and_close(fopen(path, "w"), contents);
    char target[PATH_MAX];
    return realpath(path, target) && replace_file(target, contents, true);
}

bool write_file(const char *path, enum file_name name, const char *contents)
{
    if (name == TYPED_NAME && is_standard_output(path))
        return write_standard_output(contents, strlen(contents));
    return try_writing(path, name, contents) || complain("cannot write %s: %s", path, strerror(errno));
}

bool memory_file_save(struct memory_file *file, const char *path, enum file_name name)
{
    char *text = memory_file_close(file);
    const bool ok = write_file(path, name, text);
    free(text);
    return ok;
}

bool write_items_file(const char *path, const restride_value_info *info, restride_container container,
                      const restride_items *items)
{
    if (!path_is_link(path))
        return succeeded(restride_items_write(path, info->name, container, items));
    /* The library would follow the link, so it writes elsewhere, and the link stays until the file is whole. */
    char *folder = format_string("%s.XXXXXX", path);
    const bool has_folder = mkdtemp(folder) || complain("cannot write %s: %s", path, strerror(errno));
    char *written = path_in(folder, path_name(path));
    const bool ok = has_folder && succeeded(restride_items_write(written, info->name, container, items)) &&
                    (rename(written, path) == 0 || complain("cannot write %s: %s", path, strerror(errno)));
    if (has_folder) {
        unlink(written);
        rmdir(folder);
    }
    free(written);
    free(folder);
    return ok;
}
