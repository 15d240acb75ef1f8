#include "files.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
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

static bool are_one_file(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

bool is_same_file(const char *path, const char *other_path)
{
    struct stat file, other;
    return stat(path, &file) == 0 && stat(other_path, &other) == 0 && are_one_file(&file, &other);
}

const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool is_model_name(const char *path)
{
    return ends_with(path, ".onnx") || ends_with(path, ".xml") || ends_with(path, ".rir");
}

char *path_in(const char *folder, const char *name)
{
    return format_string("%s%s%s", folder, ends_with(folder, "/") ? "" : "/", name);
}

struct string_list list_folder(const char *folder, const char *pattern)
{
    struct string_list paths = {0};
    struct dirent **entries = NULL;
    const int count = scandir(folder, &entries, NULL, versionsort);
    for (int i = 0; i < count; i++) {
        if (fnmatch(pattern, entries[i]->d_name, FNM_PERIOD) == 0)
            string_list_add(&paths, path_in(folder, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return paths;
}

char *read_text_file(const char *path)
{
    FILE *file = fopen(path, "r");
    if (!file)
        return NULL;
    char *text = NULL;
    size_t capacity = 0;
    const bool has_text = getdelim(&text, &capacity, '\0', file) > 0;
    fclose(file);
    if (has_text)
        return text;
    free(text);
    return NULL;
}

bool make_folder(const char *path)
{
    char *partial = format_string("%s/", path);
    int error = 0;
    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(partial, 0777) != 0 && errno != EEXIST && !error)
            error = errno;
        *slash = '/';
    }
    free(partial);
    return is_folder(path) || complain("cannot create the folder \"%s\": %s", path, strerror(error ? error : ENOTDIR));
}

/* Weights are looked for where converters put them. */
static bool is_part_of_model(const char *path, const char *model)
{
    const bool is_xml = ends_with(model, ".xml");
    const char *const endings[] = {is_xml ? ".bin" : ".data", "_data"};
    bool is_part = is_same_file(path, model);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        char *weights =
            format_string("%.*s%s", (int)(strlen(model) - (is_xml ? strlen(".xml") : 0)), model, endings[i]);
        is_part |= is_same_file(path, weights);
        free(weights);
    }
    return is_part;
}

/* Which "=" ends the input's name is not known before the model is loaded. */
static bool is_input_file(const char *path, const char *argument)
{
    for (const char *equals = strchr(argument, '='); equals; equals = strchr(equals + 1, '='))
        if (is_same_file(path, equals + 1))
            return true;
    return is_same_file(path, argument);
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

static bool is_link(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISLNK(status.st_mode);
}

/* By the library's signs: it is read-only, or lies where a Hugging Face cache has its blobs. */
static bool leads_to_shared_blob(const char *path)
{
    char target[PATH_MAX];
    struct stat status;
    if (!is_link(path) || !realpath(path, target) || stat(target, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    const char *blobs = NULL;
    for (const char *at = target; (at = strstr(at, "/blobs/")); at++)
        blobs = at;
    return !(status.st_mode & S_IWUSR) || (blobs && (fnmatch("/blobs/*", blobs, FNM_PATHNAME) == 0 ||
                                                     fnmatch("/blobs/[0-9a-f][0-9a-f]/*", blobs, FNM_PATHNAME) == 0));
}

/* An errno, or 0. */
static int obstacle_to_writing(const char *path)
{
    if (own_stream_at(path))
        return 0;
    if (access(path, F_OK) == 0 && !leads_to_shared_blob(path))
        return is_folder(path) ? EISDIR : access(path, W_OK) == 0 ? 0 : errno;
    char *folder = format_string("%.*s.", (int)(base_name(path) - path), path);
    const int error = access(folder, W_OK) == 0 ? 0 : errno;
    free(folder);
    return error;
}

bool check_report_path(const char *option, const char *path, const char *model, const struct string_list *input_files)
{
    if (!path)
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

static bool replace_file(const char *path, const char *contents, const struct stat *previous)
{
    char *temporary = format_string("%s.%ld.part", path, (long)getpid());
    FILE *file = fopen(temporary, "wx");
    const bool created = file != NULL;
    if (created && previous)
        (void)fchmod(fileno(file), previous->st_mode & 0777);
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
    if (is_link(path) && name == DERIVED_NAME)
        return replace_file(path, contents, NULL);
    FILE *own = own_stream_at(path);
    if (own)
        return fputs(contents, own) >= 0;
    struct stat status;
    if (stat(path, &status) != 0 || leads_to_shared_blob(path))
        return replace_file(path, contents, NULL);
    /* A pipe or a device must not be replaced by a file. */
    if (!S_ISREG(status.st_mode))
        return write_and_close(fopen(path, "w"), contents);
    char target[PATH_MAX];
    return realpath(path, target) && replace_file(target, contents, &status);
}

bool write_file(const char *path, enum file_name name, const char *contents)
{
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
    if (!is_link(path))
        return succeeded(restride_items_write(path, info->name, container, items));
    /* The library would follow the link, so it writes elsewhere, and the link stays until the file is whole. */
    char *folder = format_string("%s.XXXXXX", path);
    const bool has_folder = mkdtemp(folder) || complain("cannot write %s: %s", path, strerror(errno));
    char *written = path_in(folder, base_name(path));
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
