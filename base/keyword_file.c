#include "base/keyword_file.h"

#include "base/memory.h"
#include "base/text.h"

#include <string.h>

#define BLANKS " \t"

/* Leaves lines of ASCII that end in "\n", from UTF-8 or UTF-16 with any system's line ends. */
static void normalize_text(char *text, size_t size)
{
    const bool is_utf16 = strncmp(text, "\xFF\xFE", 2) == 0 || strncmp(text, "\xFE\xFF", 2) == 0;
    const size_t mark = is_utf16 ? 2 : strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    char *to = text, previous = 0;
    for (size_t i = mark; i < size; i++) {
        const char c = text[i];
        if (!c && is_utf16)
            continue;
        if (c != '\n' || previous != '\r')
            *to++ = (char)(c == '\r' || c == '\n' ? '\n' : c == '\t' || (c >= ' ' && c <= '~') ? c : '?');
        previous = c;
    }
    *to = 0;
}

static restride_status read_heading(const struct keyword_format *format, const char *name, const char *number)
{
    if (strcmp(name, format->name) != 0)
        return INVALID_ARGUMENT("%s starts with \"%s %d\"; %s writes one", format->noun, format->name, format->version,
                                format->writer);
    char *end;
    if (text_to_double(number, &end) != format->version || *end)
        return UNSUPPORTED("the format's version is \"%.20s\", but this Restride reads version %d", number,
                           format->version);
    return RESTRIDE_OK;
}

static restride_status read_lines(char *text, const struct keyword_format *format, void *context)
{
    bool has_heading = false;
    for (int line = 1; text; line++) {
        char *key = strsep(&text, "\n");
        size_t length = strcspn(key, "#");
        while (length && strchr(BLANKS, key[length - 1]))
            length--;
        key[length] = 0;
        key += strspn(key, BLANKS);
        if (!*key)
            continue;
        char *gap = key + strcspn(key, BLANKS), *value = gap + strspn(gap, BLANKS);
        *gap = 0;
        TRY_IN(has_heading ? format->read_entry(context, key, value) : read_heading(format, key, value), "line %d",
               line);
        has_heading = true;
    }
    return has_heading ? RESTRIDE_OK : read_heading(format, "", "");
}

restride_status keyword_file_read(const struct byte_source *source, const struct keyword_format *format, void *context)
{
    if (source_size(source) > format->most_bytes)
        return INVALID_ARGUMENT("it is too large for %s; %s writes one", format->noun, format->writer);
    char *text;
    TRY(source_read_all(source, &text));
    normalize_text(text, (size_t)source_size(source));
    const restride_status status = read_lines(text, format, context);
    memory_free(text);
    return status;
}
