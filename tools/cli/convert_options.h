/* The values of ovc's options. */
#ifndef TOOLS_CLI_CONVERT_OPTIONS_H
#define TOOLS_CLI_CONVERT_OPTIONS_H

#include "options.h"

struct input_list {
    restride_convert_input *items;
    size_t count;
};

option_parser parse_compression; /* restride_compression */
option_parser parse_input_list;  /* struct input_list */
option_parser parse_name_list;   /* struct string_list, which owns these strings */

void input_list_free(const struct input_list *list);

#endif
