/* A name from a model may hold any bytes. In every format it stays text, and the result is valid UTF-8. */
#ifndef SERIALIZE_REPORT_ESCAPE_H
#define SERIALIZE_REPORT_ESCAPE_H

#include "base/text.h"

/* Where a format cannot hold a byte, it is shown as \xNN. */
enum escaping {
    ESCAPE_PLAIN, /* one line without tabs, safe for a terminal */
    ESCAPE_JSON,  /* also safe inside an HTML script element */
    ESCAPE_XML,
    ESCAPE_DOT,
};

/* NULL stands for an empty string. */
void append_escaped(struct text *text, const char *string, enum escaping escaping);

/* The same in double quotes. */
void append_quoted(struct text *text, const char *string, enum escaping escaping);

#endif
