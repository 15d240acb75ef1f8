#include "serialize/report/escape.h"

/* The length of the UTF-8 sequence at `bytes`, or 0 if it is malformed. */
static size_t decode(const unsigned char *bytes, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    *code = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    const size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3fU);
    }
    const bool is_surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < smallest[length] || *code > 0x10ffff || is_surrogate ? 0 : length;
}

static bool is_unprintable(uint32_t code)
{
    const bool is_control = code < ' ' || (code >= 0x7f && code < 0xa0);
    const bool is_line_separator = code == 0x2028 || code == 0x2029;
    return is_control || is_line_separator || code == 0xfffe || code == 0xffff;
}

static bool xml_allows(uint32_t code)
{
    return code == '\t' || code == '\n' || code == '\r' || (code >= ' ' && code != 0xfffe && code != 0xffff);
}

/* Writes the character and returns true if the format has a spelling of its own for it. */
static bool append_special(struct text *text, uint32_t code, enum escaping escaping)
{
    const bool is_markup = code == '<' || code == '>' || code == '&';
    if ((escaping == ESCAPE_JSON || escaping == ESCAPE_DOT) && (code == '"' || code == '\\'))
        text_format(text, "\\%c", (char)code);
    else if (escaping == ESCAPE_JSON && (is_markup || is_unprintable(code)))
        text_format(text, "\\u%04x", code);
    else if ((escaping == ESCAPE_XML && (is_markup || code == '"' || (is_unprintable(code) && xml_allows(code)))) ||
             (escaping == ESCAPE_DOT && code == '&'))
        text_format(text, "&#%u;", code);
    else
        return false;
    return true;
}

void append_escaped(struct text *text, const char *string, enum escaping escaping)
{
    const bool doubles_backslash = escaping == ESCAPE_JSON || escaping == ESCAPE_DOT;
    for (const unsigned char *at = (const unsigned char *)string; at && *at;) {
        uint32_t code;
        const size_t length = decode(at, &code);
        const unsigned char *end = at + (length ? length : 1);
        if (length && append_special(text, code, escaping)) {
            at = end;
        } else if (length && !is_unprintable(code)) {
            text_append_bytes(text, (const char *)at, length);
            at = end;
        }
        for (; at < end; at++)
            text_format(text, "%sx%02x", doubles_backslash ? "\\\\" : "\\", *at);
    }
}

void append_quoted(struct text *text, const char *string, enum escaping escaping)
{
    text_append(text, "\"");
    append_escaped(text, string, escaping);
    text_append(text, "\"");
}
