/* What the printer and the parser of the IR's text form agree on. */
#ifndef SERIALIZE_TEXT_SYNTAX_H
#define SERIALIZE_TEXT_SYNTAX_H

#include "ir/op.h"

static inline bool is_decimal_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* A name of these characters alone needs no quotes. */
static inline bool is_name_char(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || is_decimal_digit(c) || c == '_' || c == '.' || c == '/';
}

/* The word before a node's body, or NULL if the operator has no such body. */
static inline const char *body_keyword(enum op op, size_t index)
{
    if (op == OP_IF && index < 2)
        return index ? "else" : "then";
    return (op == OP_LOOP || op == OP_STAGE) && index == 0 ? "body" : NULL;
}

/* What stands before and after the type of a container's tensors. */
static inline const char *container_opening(restride_container container)
{
    static const char *const openings[] = {"", "sequence<", "optional<", "optional<sequence<"};
    return openings[container];
}

static inline const char *container_closing(restride_container container)
{
    static const char *const closings[] = {"", ">", ">", ">>"};
    return closings[container];
}

#endif
