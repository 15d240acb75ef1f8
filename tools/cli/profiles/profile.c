/* Turns a file into text, tells its format, and keeps what the readers find. */
#include "readers.h"

#include "../json_reader.h"

#include <errno.h>
#include <libxml/encoding.h>
#include <libxml/tree.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FILE_BYTES = 1 << 30, MAX_STEPS = 1 << 20, FIRST_READ_BYTES = 1 << 16, LONGEST_REPEATED_NAME = 200 };

bool complain_of_foreign_file(const struct profile *profile, const char *detail)
{
    return complain("%s is not a profile: %s. Known are Restride's JSON and trace, ONNX Runtime's profile, and "
                    "OpenVINO's counters and execution graph",
                    profile->path, detail);
}

const char *profile_keep_part(struct profile *profile, const char *start, size_t length)
{
    char *copy = memcpy(allocate(length + 1, 1), start, length);
    string_list_add(&profile->strings, copy);
    return copy;
}

const char *profile_keep(struct profile *profile, const char *string)
{
    return *string ? profile_keep_part(profile, string, strlen(string)) : "";
}

struct profile_step *profile_add_step(struct profile *profile, const char *name, const char *op, const char *kernel)
{
    if (profile->step_count == MAX_STEPS) {
        complain("%s has more than %d steps", profile->path, MAX_STEPS);
        return NULL;
    }
    profile->steps = make_room(profile->steps, profile->step_count, sizeof *profile->steps);
    struct profile_step *step = &profile->steps[profile->step_count++];
    *step = (struct profile_step){profile_keep(profile, name), profile_keep(profile, op), profile_keep(profile, kernel),
                                  .layout = ""};
    return step;
}

/* The length of an underscore and one of oneDNN's tags, such as "_aBcd8b"; or 0. */
static size_t tag_length(const char *at)
{
    return at[0] == '_' && (at[1] == 'a' || at[1] == 'A') ? 1 + strspn(at + 1, "abcdefABCDEF0123456789") : 0;
}

/* OpenVINO's names are PRODUCER_abcd_acdb_CONSUMER, and Restride's TENSOR/LAYOUT. */
static size_t served_length(const char *name)
{
    for (const char *at = name; *at; at++) {
        const size_t from = tag_length(at), to = from ? tag_length(at + from) : 0;
        if (to && at[from + to] == '_')
            return (size_t)(at - name);
    }
    const char *slash = strrchr(name, '/');
    for (restride_layout layout = RESTRIDE_LAYOUT_AUTO; slash && restride_layout_name(layout); layout++)
        if (strcmp(slash + 1, restride_layout_name(layout)) == 0)
            return (size_t)(slash - name);
    return strlen(name);
}

void mark_as_inserted(struct profile *profile, struct profile_step *step)
{
    step->is_inserted = true;
    string_list_add(&step->sources, profile_keep_part(profile, step->name, served_length(step->name)));
}

const char *input_of(struct profile *profile, const char *node)
{
    const char *name = format_string("%.*s (input)", LONGEST_REPEATED_NAME, node);
    string_list_add(&profile->strings, name);
    return name;
}

bool is_plausible_time(double microseconds)
{
    return microseconds >= 0 && microseconds < 1e15;
}

static char *from_utf16(const char *bytes, size_t *size)
{
    enum { MARK_BYTES = 2 };
    xmlCharEncodingHandler *decoder =
        xmlGetCharEncodingHandler(bytes[0] == '\xff' ? XML_CHAR_ENCODING_UTF16LE : XML_CHAR_ENCODING_UTF16BE);
    xmlBuffer *in = xmlBufferCreate(), *out = xmlBufferCreate();
    bool ok =
        decoder && in && out && xmlBufferAdd(in, (const xmlChar *)bytes + MARK_BYTES, (int)*size - MARK_BYTES) == 0;
    while (ok && xmlBufferLength(in))
        ok = xmlCharEncInFunc(decoder, out, in) > 0;
    *size = ok ? (size_t)xmlBufferLength(out) : 0;
    char *text = ok ? memcpy(allocate(*size + 1, 1), xmlBufferContent(out), *size) : NULL;
    xmlBufferFree(in);
    xmlBufferFree(out);
    xmlCharEncCloseFunc(decoder);
    return text;
}

static bool read_text(char *text, size_t size, struct profile *profile)
{
    if (memchr(text, 0, size))
        return complain_of_foreign_file(profile, "it is not text");
    text = skip_byte_order_mark(text);
    const char first = text[strspn(text, " \t\r\n")];
    if (!first)
        return complain("%s is empty", profile->path);
    profile_reader *reader = first == '{'   ? read_restride_json
                             : first == '[' ? read_onnx_runtime_profile
                             : first == '<' ? read_execution_graph
                                            : read_counters;
    return reader(text, profile);
}

static void start_profile(const char *path, struct profile *profile)
{
    *profile = (struct profile){.format = "", .cpu = "", .isa = "", .version = "", .inputs = ""};
    profile->path = profile_keep(profile, path);
}

bool profile_parse(const char *path, const void *bytes, size_t size, struct profile *profile)
{
    start_profile(path, profile);
    if (size >= MAX_FILE_BYTES)
        return complain("%s has 1 GiB or more, which is too much for a profile", path);
    const bool is_utf16 = size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0);
    char *text = is_utf16 ? from_utf16(bytes, &size) : memcpy(allocate(size + 1, 1), bytes, size);
    if (!text)
        return complain("%s starts as UTF-16, but is cut short or cannot be decoded", path);
    const bool ok = read_text(text, size, profile);
    free(text);
    return ok;
}

bool profile_read(const char *path, struct profile *profile)
{
    *profile = (struct profile){0};
    FILE *file = fopen(path, "rb");
    if (!file)
        return complain("cannot read %s: %s", path, strerror(errno));
    char *bytes = NULL;
    size_t size = 0, capacity = 0;
    while (size == capacity && capacity < MAX_FILE_BYTES) {
        capacity = capacity ? 2 * capacity : FIRST_READ_BYTES;
        bytes = resize(bytes, capacity, 1);
        size += fread(bytes + size, 1, capacity - size, file);
    }
    const bool ok = ferror(file) ? complain("cannot read %s: %s", path, strerror(errno))
                                 : profile_parse(path, bytes, size, profile);
    fclose(file);
    free(bytes);
    return ok;
}

void profile_free(struct profile *profile)
{
    for (size_t i = 0; i < profile->step_count; i++) {
        free(profile->steps[i].sources.items);
        free(profile->steps[i].aliases.items);
    }
    for (size_t i = 0; i < profile->strings.count; i++)
        free((char *)profile->strings.items[i]);
    free(profile->strings.items);
    free(profile->steps);
    *profile = (struct profile){0};
}
