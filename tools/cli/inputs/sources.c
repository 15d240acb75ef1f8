#include "sources.h"

#include "npz.h"

#include <stdlib.h>
#include <string.h>

#define NO_INPUT SIZE_MAX

struct search {
    const restride_model *model;
    const struct input_settings *settings;
    struct input_sources *sources;
    struct string_list *notes;
    size_t *given_by;            /* for each list: the number of the argument that last added to it, from 1 */
    size_t argument;             /* the number of the present one */
    struct source_list *unnamed; /* for each argument */
    bool has_noted_unused_key;
};

const restride_value_info *input_or_overridable(const restride_model *model, size_t index)
{
    const size_t count = restride_model_input_count(model);
    return index < count ? restride_model_input(model, index) : restride_model_overridable(model, index - count);
}

static void append(struct source_list *list, const char *path, const char *key, enum file_kind kind)
{
    list->items = make_room(list->items, list->count, sizeof *list->items);
    list->items[list->count++] =
        (struct source){format_string("%s", path), key ? format_string("%s", key) : NULL, kind};
}

static void free_list(const struct source_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].path);
        free(list->items[i].key);
    }
    free(list->items);
}

void input_sources_free(struct input_sources *sources)
{
    for (size_t i = 0; i < sources->list_count; i++)
        free_list(&sources->lists[i]);
    free(sources->lists);
    *sources = (struct input_sources){0};
}

/* Names */

static size_t find_input(const restride_model *model, const char *name)
{
    for (size_t i = 0; input_or_overridable(model, i); i++)
        if (is_called(input_or_overridable(model, i), name))
            return i;
    return NO_INPUT;
}

/* Names and paths may both hold the separator, so this takes the longest name that the text starts with. */
static bool take_name(const restride_model *model, const char **text, char separator, size_t *index)
{
    const char *start = *text;
    for (const char *end = strchr(start, separator); end; end = strchr(end + 1, separator)) {
        char *name = format_string("%.*s", (int)(end - start), start);
        const size_t found = find_input(model, name);
        free(name);
        if (found != NO_INPUT) {
            *index = found;
            *text = end + 1;
        }
    }
    return *text != start;
}

static bool complain_of_unknown_name(const restride_model *model, const char *name, size_t length)
{
    struct string_list names = {0};
    for (size_t i = 0; i < restride_model_input_count(model); i++)
        string_list_add(&names, restride_model_input(model, i)->name);
    char *listed = quoted_list(&names);
    complain("the model has no input called \"%.*s\"; its inputs are: %s", (int)length, name, listed);
    free(listed);
    free(names.items);
    return false;
}

/* Files */

static bool give(struct search *search, size_t index, const char *path, const char *key, enum file_kind kind)
{
    if (index == NO_INPUT) {
        append(&search->unnamed[search->argument - 1], path, key, kind);
        return true;
    }
    const restride_value_info *input = input_or_overridable(search->model, index);
    const bool may_repeat = input->container & RESTRIDE_SEQUENCE || search->settings->follows_benchmark_app;
    if (search->given_by[index] && search->given_by[index] != search->argument && !may_repeat)
        return complain("input \"%s\" is given twice; for several samples, give a folder or a list with commas",
                        input->name);
    search->given_by[index] = search->argument;
    append(&search->sources->lists[index], path, key, kind);
    return true;
}

static bool complain_of_keys(const char *path, const struct string_list *keys, const char *problem)
{
    char *listed = quoted_list(keys);
    complain("%s has the arrays %s, and none has the name of %s", path, listed, problem);
    free(listed);
    return false;
}

static bool add_array_for(struct search *search, size_t index, const char *path, const struct string_list *keys)
{
    const restride_value_info *input = input_or_overridable(search->model, index);
    for (size_t i = 0; i < keys->count; i++)
        if (is_called(input, keys->items[i]))
            return give(search, index, path, keys->items[i], FILE_ZIP);
    if (keys->count > 1 && !(input->container & RESTRIDE_SEQUENCE))
        return complain_of_keys(path, keys, "that input");
    bool ok = true;
    for (size_t i = 0; ok && i < keys->count; i++)
        ok = give(search, index, path, keys->items[i], FILE_ZIP);
    return ok;
}

/* numpy.savez calls the arrays that have no keyword "arr_0" and so on, and stores them in that order. */
static bool is_positional(const char *key)
{
    const size_t prefix = strlen("arr_");
    return strncmp(key, "arr_", prefix) == 0 && key[prefix] && !key[prefix + strspn(key + prefix, "0123456789")];
}

static bool add_arrays(struct search *search, const char *path, const struct string_list *keys)
{
    struct string_list unused = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < keys->count; i++) {
        const size_t index = find_input(search->model, keys->items[i]);
        if (index != NO_INPUT || keys->count == 1 || is_positional(keys->items[i]))
            ok = give(search, index, path, keys->items[i], FILE_ZIP);
        else
            string_list_add(&unused, keys->items[i]);
    }
    if (unused.count == keys->count) {
        ok = complain_of_keys(path, keys, "an input; restride info lists those");
    } else if (unused.count && !search->has_noted_unused_key) {
        char *listed = quoted_list(&unused);
        string_list_add(search->notes, format_string("no input is called %s, so %s of %s %s not used", listed,
                                                     unused.count > 1 ? "those arrays" : "that array", path,
                                                     unused.count > 1 ? "are" : "is"));
        search->has_noted_unused_key = true;
        free(listed);
    }
    free(unused.items);
    return ok;
}

static bool add_file(struct search *search, size_t index, const char *path)
{
    const enum file_kind kind = find_file_kind(path);
    if (kind != FILE_ZIP)
        return give(search, index, path, NULL, kind);
    struct string_list keys = {0};
    const bool ok = npz_list_keys(path, &keys) &&
                    (index == NO_INPUT ? add_arrays(search, path, &keys) : add_array_for(search, index, path, &keys));
    string_list_free_all(&keys);
    return ok;
}

static size_t input_named_like_file(const restride_model *model, const char *path)
{
    const char *name = path_name(path), *dot = strrchr(name, '.');
    char *stem = format_string("%.*s", (int)(dot ? (size_t)(dot - name) : strlen(name)), name);
    const size_t index = find_input(model, stem);
    free(stem);
    return index;
}

static bool add_folder(struct search *search, size_t index, const char *folder)
{
    size_t others;
    const struct string_list files = list_input_files(folder, &others);
    bool ok = files.count || complain("the folder %s has no .npy, .npz, .pb, .bin, PNG, JPEG or BMP files", folder);
    if (ok && others)
        string_list_add(search->notes, format_string("%zu file%s in %s %s of no kind that -i reads, and not used",
                                                     others, others > 1 ? "s" : "", folder, others > 1 ? "are" : "is"));
    const bool goes_by_names = index == NO_INPUT && search->sources->list_count > 1;
    for (size_t i = 0; ok && i < files.count; i++)
        ok = add_file(search, goes_by_names ? input_named_like_file(search->model, files.items[i]) : index,
                      files.items[i]);
    string_list_free_all(&files);
    return ok;
}

/* Arguments */

static bool add_path(struct search *search, size_t index, const char *path)
{
    if (is_folder(path))
        return add_folder(search, index, path);
    /* One letter before a colon is a drive. */
    const size_t length = strcspn(path, "=:");
    const bool looks_named = path[length] == '=' ? index == NO_INPUT : path[length] == ':' && length > 1;
    if (looks_named && !path_is_taken(path))
        return complain_of_unknown_name(search->model, path, length);
    return add_file(search, index, path);
}

/* A path may hold commas and colons too, so the longest that exists is taken whole. Else the length is 0. */
static size_t existing_path_length(const char *text)
{
    size_t longest = 0;
    for (size_t length = strcspn(text, ",");; length += 1 + strcspn(text + length + 1, ",")) {
        char *path = format_string("%.*s", (int)length, text);
        longest = path_is_taken(path) ? length : longest;
        free(path);
        if (!text[length] || length > FILENAME_MAX)
            return longest;
    }
}

static bool add_argument(struct search *search, const char *argument)
{
    size_t index = NO_INPUT;
    const char *text = argument;
    take_name(search->model, &text, '=', &index);
    do {
        if (!existing_path_length(text))
            take_name(search->model, &text, ':', &index);
        const size_t existing = existing_path_length(text), length = existing ? existing : strcspn(text, ",");
        if (!length)
            return complain("-i %s has no file after %s", argument, index == NO_INPUT ? "a comma" : "the input's name");
        char *path = format_string("%.*s", (int)length, text);
        const bool ok = add_path(search, index, path);
        free(path);
        if (!ok)
            return false;
        text += length + (text[length] == ',');
    } while (*text);
    return true;
}

/* Files without a name */

static size_t list_vacant_inputs(const struct search *search, bool with_optional_ones, size_t *indices)
{
    size_t count = 0;
    for (size_t i = 0; i < restride_model_input_count(search->model); i++)
        if (!search->sources->lists[i].count &&
            (with_optional_ones || !(restride_model_input(search->model, i)->container & RESTRIDE_OPTIONAL)))
            indices[count++] = i;
    return count;
}

/* Several arguments are for an input each. The files of a single one, and the arrays of a .npz, are dealt out among the
 * inputs in turn. */
static bool deal_out(struct search *search, size_t argument_count, size_t *vacant)
{
    size_t groups = 0, files = 0;
    bool has_arrays = false;
    for (const struct source_list *list = search->unnamed; list < search->unnamed + argument_count; list++) {
        groups += list->count > 0;
        files += list->count;
        has_arrays |= list->count > 1 && list->items[1].key && strcmp(list->items[0].path, list->items[1].path) == 0;
    }
    size_t count = list_vacant_inputs(search, true, vacant);
    /* benchmark_app deals any number of them, also to inputs that have files by name. */
    const bool may_wrap = search->settings->follows_benchmark_app && restride_model_input_count(search->model);
    if (may_wrap && !count)
        for (; count < restride_model_input_count(search->model); count++)
            vacant[count] = count;
    if (groups > count && !may_wrap)
        return complain("too many inputs: the model has %zu, but -i gives %zu",
                        restride_model_input_count(search->model), argument_count);
    const bool goes_by_groups = groups > 1 && groups <= count && !has_arrays;
    if (!goes_by_groups && files > count && list_vacant_inputs(search, false, vacant))
        count = list_vacant_inputs(search, false, vacant);
    size_t place = 0;
    for (const struct source_list *list = search->unnamed; list < search->unnamed + argument_count; list++) {
        for (size_t i = 0; i < list->count; i++) {
            const struct source *source = &list->items[i];
            if (i >= count && source->key && strcmp(source->path, list->items[i - count].path) == 0 &&
                !(restride_model_input(search->model, vacant[0])->container & RESTRIDE_SEQUENCE))
                return complain("%s has more arrays than the %zu input%s that %s left for it", source->path, count,
                                count > 1 ? "s" : "", count > 1 ? "are" : "is");
            append(&search->sources->lists[vacant[place % count]], source->path, source->key, source->kind);
            place += !goes_by_groups;
        }
        place += goes_by_groups && list->count;
    }
    return true;
}

bool find_input_sources(const restride_model *model, const struct string_list *arguments,
                        const struct input_settings *settings, struct input_sources *sources, struct string_list *notes)
{
    const size_t count = restride_model_input_count(model) + restride_model_overridable_count(model);
    *sources = (struct input_sources){allocate(count, sizeof *sources->lists), count};
    struct search search = {model,
                            settings,
                            sources,
                            notes,
                            .given_by = allocate(count, sizeof *search.given_by),
                            .unnamed = allocate(arguments->count, sizeof *search.unnamed)};
    bool ok = true;
    while (ok && search.argument < arguments->count)
        ok = add_argument(&search, arguments->items[search.argument++]);
    size_t *vacant = allocate(count, sizeof *vacant);
    ok = ok && deal_out(&search, arguments->count, vacant);
    for (size_t i = 0; i < arguments->count; i++)
        free_list(&search.unnamed[i]);
    free(vacant);
    free(search.unnamed);
    free(search.given_by);
    return ok;
}

bool check_paths_exist(const struct string_list *arguments)
{
    for (size_t i = 0; i < arguments->count; i++) {
        const char *rest = arguments->items[i];
        while (!existing_path_length(rest)) {
            const char *separator = strpbrk(rest, "=:");
            if (!separator)
                return complain("-i %s: there is no such file or folder", arguments->items[i]);
            rest = separator + 1;
        }
    }
    return true;
}
