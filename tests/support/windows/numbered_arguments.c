/* The tests' models use POSIX's "%2$d", which MinGW's printf lacks. The linker sends their formatting through here. */
#include <stdarg.h>

/* NOLINTBEGIN(readability-identifier-naming): the linker's names */
int __real___mingw_vsnprintf(char *to, size_t capacity, const char *format, va_list arguments);
int __wrap___mingw_vsnprintf(char *to, size_t capacity, const char *format, va_list arguments);

/* On Windows a list of arguments is an array of 8 bytes each, whatever their types. */
int __wrap___mingw_vsnprintf(char *to, size_t capacity, const char *format, va_list arguments)
{
    if (!strchr(format, '$'))
        return __real___mingw_vsnprintf(to, capacity, format, arguments);
    uint64_t in_order[256];
    size_t count = 0;
    char plain[8192], *end = plain;
    for (const char *at = format; (*end++ = *at);) {
        if (*at++ != '%')
            continue;
        char *rest;
        const long number = strtol(at, &rest, 10);
        if (*at == '%') {
            *end++ = *at++;
        } else if (*rest == '$') {
            in_order[count++] = ((const uint64_t *)arguments)[number - 1];
            at = rest + 1;
        }
    }
    return __real___mingw_vsnprintf(to, capacity, plain, count ? (va_list)in_order : arguments);
}
/* NOLINTEND(readability-identifier-naming) */
