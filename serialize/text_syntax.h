/* What the printer and the parser of the IR's text form agree on. */
#ifndef SERIALIZE_TEXT_SYNTAX_H
#define SERIALIZE_TEXT_SYNTAX_H

#include <stdbool.h>

static inline bool is_decimal_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* A name of these characters alone needs no quotes. */
static inline bool is_name_char(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || is_decimal_digit(c) || c == '_' || c == '.' || c == '/';
}

#endif
