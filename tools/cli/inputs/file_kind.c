#include "file_kind.h"

#include <stdlib.h>
#include <string.h>

enum file_kind find_file_kind(const char *path)
{
    static const struct {
        const char *mark;
        enum file_kind kind;
    } marks[] = {{"\x93NUMPY", FILE_NPY},
                 {"PK\3\4", FILE_ZIP},
                 {"PK\5\6", FILE_ZIP},
                 {"\x89PNG", FILE_PNG},
                 {"\xff\xd8\xff", FILE_JPEG}};
    char start[18] = {0};
    /* Opening a pipe would wait for a writer. */
    FILE *file = regular_file_size(path) > 0 ? fopen(path, "rb") : NULL;
    if (!file)
        return FILE_OTHER;
    const size_t count = fread(start, 1, sizeof start, file);
    fclose(file);
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (memcmp(start, marks[i].mark, strlen(marks[i].mark)) == 0)
            return marks[i].kind;
    /* Two letters tell little, but the size of its second header, at byte 14, is always below 256. */
    const bool is_bmp = count == sizeof start && memcmp(start, "BM", 2) == 0 && memcmp(start + 15, "\0\0\0", 3) == 0;
    return is_bmp ? FILE_BMP : FILE_OTHER;
}

bool is_image_kind(enum file_kind kind)
{
    return kind == FILE_PNG || kind == FILE_JPEG || kind == FILE_BMP;
}

/* A damaged file still counts, so that it is reported and not passed over. */
static bool could_be_input(const char *path)
{
    static const char *const extensions[] = {".npy", ".npz", ".pb", ".bin", ".png", ".jpg", ".jpeg", ".bmp"};
    for (size_t i = 0; i < COUNT_OF(extensions); i++)
        if (ends_with(path, extensions[i]))
            return true;
    const enum file_kind kind = find_file_kind(path);
    return kind == FILE_NPY || is_image_kind(kind);
}

struct string_list list_input_files(const char *folder, size_t *others)
{
    const struct string_list all = list_folder(folder, "*");
    struct string_list files = {0};
    *others = 0;
    for (size_t i = 0; i < all.count; i++) {
        const char *path = all.items[i];
        if (is_folder(path) || strncmp(path_name(path), "output_", strlen("output_")) == 0)
            continue;
        if (could_be_input(path))
            string_list_add(&files, format_string("%s", path));
        else
            ++*others;
    }
    string_list_free_all(&all);
    return files;
}
