#include "base/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MESSAGE_BYTES = 8192 };

static _Thread_local char message[MESSAGE_BYTES];

void status_set_message(const char *format, ...)
{
    /* An argument may be the current message. */
    char fresh[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(fresh, sizeof fresh, format, arguments);
    va_end(arguments);
    memcpy(message, fresh, strlen(fresh) + 1);
}

void status_prepend(const char *format, ...)
{
    char context[MESSAGE_BYTES / 4];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    status_set_message("%s: %s", context, message);
}

const char *status_message(void)
{
    return message;
}
