#include "convert_options.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

const char *parse_compression(const char *text, void *field)
{
    bool compresses = false;
    const char *expected = parse_truth(text, &compresses);
    *(restride_compression *)field = compresses ? RESTRIDE_COMPRESSION_FLOAT16 : RESTRIDE_COMPRESSION_NONE;
    return expected;
}

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " ");
}

static char *trimmed(const char *start, const char *end)
{
    while (start < end && *start == ' ')
        start++;
    while (start < end && end[-1] == ' ')
        end--;
    return format_string("%.*s", (int)(end - start), start);
}

/* Divides at the commas outside brackets. */
const char *parse_name_list(const char *text, void *field)
{
    int depth = 0;
    for (const char *start = text, *end = text;; end++) {
        depth += (*end == '[') - (*end == ']');
        if (*end && (*end != ',' || depth > 0))
            continue;
        char *item = trimmed(start, end);
        string_list_add(field, item);
        if (!*item)
            return "a list with commas, and no empty item";
        if (!*end)
            return NULL;
        start = end + 1;
    }
}

static bool take_number(const char **text, int64_t *number)
{
    if (!isdigit((unsigned char)**text))
        return false;
    char *end;
    errno = 0;
    *number = strtoll(*text, &end, 10);
    if (!errno)
        *text = end;
    return !errno;
}

static bool take_word(const char **text, const char *word)
{
    const bool is_there = strncmp(*text, word, strlen(word)) == 0;
    *text += is_there ? strlen(word) : 0;
    return is_there;
}

/* "7", "?", "-1", "1..8", "..8" or "2..". */
static bool take_dim(const char **text, restride_convert_input *input)
{
    const int axis = input->shape.rank++;
    int64_t *least = &input->least[axis], *most = &input->most[axis];
    input->shape.dims[axis] = -1;
    if (take_word(text, "?") || take_word(text, "-1"))
        return true;
    const bool has_least = take_number(text, least);
    const bool is_range = take_word(text, "..");
    const bool has_most = is_range && take_number(text, most);
    if (!is_range || (has_most && *least == *most))
        input->shape.dims[axis] = *least;
    return is_range ? !has_most || *least <= *most : has_least;
}

/* What follows the opening bracket. */
static bool parse_dims(const char *text, restride_convert_input *input)
{
    input->shape.rank = 0;
    for (text = skip_spaces(text); *text != ']'; text = skip_spaces(text)) {
        if (input->shape.rank > 0 && take_word(&text, ","))
            text = skip_spaces(text);
        else if (input->shape.rank > 0 && text[-1] != ' ')
            return false;
        if (input->shape.rank == RESTRIDE_MAX_RANK || !take_dim(&text, input))
            return false;
    }
    return !text[1];
}

static bool parse_input(const char *item, restride_convert_input *input)
{
    const char *bracket = strrchr(item, '[');
    *input = (restride_convert_input){.shape.rank = -1};
    if (bracket != item)
        input->name = trimmed(item, bracket ? bracket : item + strlen(item));
    return !bracket || parse_dims(bracket + 1, input);
}

const char *parse_input_list(const char *text, void *field)
{
    struct input_list *list = field;
    struct string_list items = {0};
    bool ok = !parse_name_list(text, &items);
    for (size_t i = 0; ok && i < items.count; i++) {
        list->items = resize(list->items, list->count + 1, sizeof *list->items);
        ok = parse_input(items.items[i], &list->items[list->count++]);
    }
    string_list_free_all(&items);
    return ok ? NULL : "names with shapes of at most 12 dims, as in \"image[1,3,?,?],ids[1..8,-1],scale[]\"";
}

void input_list_free(const struct input_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free((char *)list->items[i].name);
    free(list->items);
}
