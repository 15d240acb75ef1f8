#include "standard_output.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* The real standard output, once an option has asked for it. */
static FILE *reserved;

bool is_standard_output(const char *path)
{
    return path && strcmp(path, "-") == 0;
}

const char *parse_output_path(const char *text, void *field)
{
    if (!is_standard_output(text))
        return parse_string(text, field);
    if (reserved)
        return "a file, as another option has the standard output";
    reserved = fdopen(dup(fileno(stdout)), "wb");
    if (!reserved || dup2(fileno(stderr), fileno(stdout)) < 0)
        return "a file, as the standard output is closed";
    return parse_string(text, field);
}

bool write_standard_output(const void *bytes, size_t size)
{
    FILE *stream = reserved ? reserved : stdout;
    return (fwrite(bytes, 1, size, stream) == size && fflush(stream) == 0) ||
           complain("cannot write the standard output: %s", strerror(errno));
}
