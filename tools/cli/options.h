/* Options are rows of a table. Each row has a function that parses its value into a field of the settings. */
#ifndef TOOLS_CLI_OPTIONS_H
#define TOOLS_CLI_OPTIONS_H

#include "support.h"

/* Returns NULL, or else what the value should have been. The text outlives the settings. */
typedef const char *option_parser(const char *text, void *field);

/* A table ends with a row that has no name. A row without a parser is refused, and its help says why. */
struct option {
    const char *name;  /* "--threads" */
    const char *alias; /* "-o", or NULL */
    const char *value; /* "N"; NULL for a switch; "[N]" if it may be left out; in quotes if it holds options */
    option_parser *parse;
    size_t offset;
    const char *help;
};

option_parser parse_switch;    /* bool */
option_parser parse_truth;     /* bool, from "True", "no" and the like, or from no value */
option_parser parse_string;    /* const char * */
option_parser parse_strings;   /* struct string_list */
option_parser parse_count;     /* int32_t, from 1 */
option_parser parse_seconds;   /* double, above 0 */
option_parser parse_tolerance; /* likewise */

/* A table and the settings that it fills. */
struct option_group {
    const struct option *options;
    void *settings;
    struct string_list *words; /* optional: gets the name and the value of each of them that is given */
    bool takes_more_values;    /* the words after a value are further values, up to the next option */
};

bool parse_arguments(char **arguments, const struct option_group *groups, size_t group_count,
                     struct string_list *operands);

/* Whether the argument is that option, with or without "=VALUE". */
bool is_spelled(const char *spelling, const char *argument);

void print_options(const struct option *options);

#endif
