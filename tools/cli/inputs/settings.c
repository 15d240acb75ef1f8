#include "settings.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_COLOUR_CHANNELS = 4 };

/* It owns both. The name is empty if there is none. */
struct entry {
    char *name, *value;
};

/* Frees the previous entry. At the end, and at a malformed entry, it returns false and leaves the text as it is. */
static bool next_entry(const char **text, struct entry *entry)
{
    free(entry->name);
    free(entry->value);
    *entry = (struct entry){0};
    if (!*text || !**text)
        return false;
    const char *start = *text + strspn(*text, ", "), *open = strchr(start, '['), *close = strchr(start, ']');
    if (!open && !close) {
        *entry = (struct entry){format_string("%s", ""), format_string("%s", start)};
        *text += strlen(*text);
    } else if (open && close && close > open) {
        *entry = (struct entry){format_string("%.*s", (int)(open - start), start),
                                format_string("%.*s", (int)(close - open - 1), open + 1)};
        *text = close + 1;
    }
    return entry->name != NULL;
}

/* For free(), or NULL. A value with the input's name overrules one without a name. */
static char *find_value(const char *text, const restride_value_info *input, bool *is_named)
{
    char *value = NULL;
    *is_named = false;
    for (struct entry entry = {0}; next_entry(&text, &entry);) {
        if (*entry.name ? is_called(input, entry.name) : !*is_named) {
            free(value);
            value = format_string("%s", entry.value);
            *is_named = *entry.name;
        }
    }
    return value;
}

/* The count is 0 if the text is malformed. */
static struct channel_values parse_numbers(const char *text)
{
    struct channel_values values = {0};
    for (char *end;; text = end + 1) {
        const float number = strtof(text, &end);
        const bool is_number = end != text && isfinite(number);
        end += strspn(end, " ");
        if (!is_number || (*end && *end != ','))
            return (struct channel_values){values.items, 0};
        values.items = make_room(values.items, values.count, sizeof *values.items);
        values.items[values.count++] = number;
        if (!*end)
            return values;
    }
}

static bool has_only_numbers(const char *text, bool may_be_zero)
{
    bool ok = *text;
    for (struct entry entry = {0}; next_entry(&text, &entry);) {
        const struct channel_values values = parse_numbers(entry.value);
        ok &= values.count > 0;
        for (size_t i = 0; i < values.count; i++)
            ok &= may_be_zero || values.items[i] != 0;
        free(values.items);
    }
    return ok && !*text;
}

const char *parse_means(const char *text, void *field)
{
    *(const char **)field = text;
    return has_only_numbers(text, true) ? NULL : "a number for each channel, as in \"[124,116,104]\" or \"image[128]\"";
}

const char *parse_scales(const char *text, void *field)
{
    *(const char **)field = text;
    return has_only_numbers(text, false)
               ? NULL
               : "a number other than 0 for each channel, as in \"[58,57,57]\" or \"image[255]\"";
}

/* "NCHW", "N,C,H,W", "N?HW" or "N...C". The rank is -1 if it is malformed, and with "..." at least the given one. */
static struct input_axes parse_axes(const char *letters, int rank)
{
    static const char names[] = "NCHW";
    struct input_axes axes = {0, -1, -1, -1, -1, .is_given = true};
    int *const places[] = {&axes.batch, &axes.channels, &axes.height, &axes.width};
    const char *ellipsis = strstr(letters, "...");
    int count = 0;
    for (const char *at = letters; *at; at++)
        count += !strchr("., ", *at);
    for (const char *at = letters; *at; at++) {
        const char *name = strchr(names, toupper((unsigned char)*at));
        if (at == ellipsis) {
            axes.rank += rank > count ? rank - count : 0;
            at += strlen("..");
        } else if (name && *places[name - names] < 0) {
            *places[name - names] = axes.rank++;
        } else if (!name && (isalpha((unsigned char)*at) || *at == '?')) {
            axes.rank++;
        } else if (*at != ',' && *at != ' ') {
            return (struct input_axes){.rank = -1};
        }
    }
    axes.rank = axes.rank <= RESTRIDE_MAX_RANK ? axes.rank : -1;
    return axes;
}

const char *parse_axis_letters(const char *text, void *field)
{
    *(const char **)field = text;
    bool ok = *text;
    for (struct entry entry = {0}; next_entry(&text, &entry);)
        ok &= parse_axes(entry.value, 0).rank >= 0;
    return ok && !*text ? NULL : "a letter for each axis, as in NHWC or \"image[NCHW],info[NC]\"";
}

#define FIELD(name) offsetof(struct input_settings, name)

const struct option image_options[] = {
    {"--mean", NULL, "R,G,B", parse_means, FIELD(mean), "is subtracted from an image's values of 0 to 255"},
    {"--scale", NULL, "R,G,B", parse_scales, FIELD(scale), "then divides them; default: 255 for floats without --mean"},
    {"--bgr", NULL, NULL, parse_switch, FIELD(is_bgr), "gives images their channels in OpenCV's order"},
    {"--input-layout", NULL, "NHWC", parse_axis_letters, FIELD(layout),
     "names an input's axes; default: from its shape"},
    {0},
};

static bool could_be_colours(int64_t dim)
{
    return dim > 0 && dim <= MOST_COLOUR_CHANNELS;
}

static struct input_axes guess_axes(const restride_shape *shape)
{
    const struct input_axes none = {shape->rank, -1, -1, -1, -1};
    if (shape->rank < 0)
        return (struct input_axes){4, 0, 1, 2, 3};
    if (shape->rank != 3 && shape->rank != 4)
        return none;
    const int first = shape->rank - 3, last = shape->rank - 1;
    const int64_t outer = shape->dims[first], inner = shape->dims[last];
    if (could_be_colours(inner) && (!could_be_colours(outer) || (inner == 3 && outer != 3)))
        return (struct input_axes){shape->rank, first - 1, last, first, first + 1};
    if (could_be_colours(outer) || (outer < 0 && shape->rank == 4))
        return (struct input_axes){shape->rank, first - 1, first, first + 1, last};
    return none;
}

struct input_axes find_axes(const struct input_settings *settings, const restride_value_info *input)
{
    bool is_named;
    char *letters = find_value(settings->layout, input, &is_named);
    const struct input_axes given = parse_axes(letters ? letters : "", input->shape.rank);
    const bool suits = letters && (is_named || input->shape.rank < 0 || given.rank == input->shape.rank);
    free(letters);
    return suits ? given : guess_axes(&input->shape);
}

bool has_image_axes(struct input_axes axes)
{
    return axes.height >= 0 && axes.width >= 0;
}

struct channel_values find_channel_values(const char *text, const restride_value_info *input, bool is_image)
{
    bool is_named;
    char *numbers = find_value(text, input, &is_named);
    const struct channel_values values =
        numbers && (is_named || is_image) ? parse_numbers(numbers) : (struct channel_values){0};
    free(numbers);
    return values;
}

static bool check_names(const char *text, const restride_model *model)
{
    bool ok = true;
    const char *rest = text;
    for (struct entry entry = {0}; next_entry(&rest, &entry);) {
        bool is_known = !*entry.name;
        for (size_t i = 0; i < restride_model_input_count(model); i++)
            is_known |= is_called(restride_model_input(model, i), entry.name);
        ok = ok && (is_known || complain("%s: the model has no input called \"%s\"; restride info lists its inputs",
                                         text, entry.name));
    }
    return ok;
}

bool check_input_settings(const struct input_settings *settings, const restride_model *model)
{
    if (!check_names(settings->mean, model) || !check_names(settings->scale, model) ||
        !check_names(settings->layout, model))
        return false;
    bool is_used = !settings->layout;
    for (size_t i = 0; i < restride_model_input_count(model); i++) {
        const restride_value_info *input = restride_model_input(model, i);
        const struct input_axes axes = find_axes(settings, input);
        if (input->shape.rank >= 0 && axes.rank != input->shape.rank)
            return complain("the layout %s has %d axes for input \"%s\", which has %d", settings->layout, axes.rank,
                            input->name, input->shape.rank);
        is_used |= axes.is_given;
    }
    return is_used || complain("no input has as many axes as the layout %s", settings->layout);
}
