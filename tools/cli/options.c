#include "options.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_COUNT = 4096, HELP_COLUMN = 30 };

const char *parse_switch(const char *text, void *field)
{
    *(bool *)field = true;
    return text ? "no value" : NULL;
}

const char *parse_truth(const char *text, void *field)
{
    static const char *const words[] = {"false", "true", "f", "t", "no", "yes", "n", "y", "off", "on", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(text ? text : "true", words[i]) == 0) {
            *(bool *)field = i % 2;
            return NULL;
        }
    }
    return "True or False";
}

const char *parse_string(const char *text, void *field)
{
    *(const char **)field = text;
    return *text ? NULL : "a value that is not empty";
}

const char *parse_strings(const char *text, void *field)
{
    string_list_add(field, text);
    return *text ? NULL : "a value that is not empty";
}

const char *parse_count(const char *text, void *field)
{
    char *end;
    const long count = strtol(text, &end, 10);
    if (*end || count < 1 || count > MAX_COUNT)
        return "a whole number from 1 to 4096";
    *(int32_t *)field = (int32_t)count;
    return NULL;
}

const char *parse_seconds(const char *text, void *field)
{
    char *end;
    const double seconds = strtod(text, &end);
    if (*end || !isfinite(seconds) || seconds <= 0)
        return "a number of seconds above 0";
    *(double *)field = seconds;
    return NULL;
}

const char *parse_tolerance(const char *text, void *field)
{
    return parse_seconds(text, field) ? "a number above 0, as in 1e-3" : NULL;
}

bool is_spelled(const char *spelling, const char *argument)
{
    const size_t length = strcspn(argument, "=");
    return spelling && strlen(spelling) == length && strncmp(spelling, argument, length) == 0;
}

struct found_option {
    const struct option *option; /* NULL if there is none */
    const struct option_group *group;
};

static struct found_option find_option(const char *argument, const struct option_group *groups, size_t group_count)
{
    for (size_t i = 0; i < group_count; i++)
        for (const struct option *option = groups[i].options; option && option->name; option++)
            if (is_spelled(option->name, argument) || is_spelled(option->alias, argument))
                return (struct found_option){option, &groups[i]};
    return (struct found_option){0};
}

/* An optional value is a plain word, so that neither an option nor a file is taken for it. */
static bool lacks_optional_value(const struct option *option, const char *next)
{
    return ends_with(option->value, "]") && option->value[0] == '[' && (!next || next[0] == '-' || strpbrk(next, "./"));
}

static bool take_value(struct found_option found, const char *text)
{
    const char *expected = found.option->parse(text, (char *)found.group->settings + found.option->offset);
    if (expected)
        return complain("%s takes %s, not \"%s\"", found.option->name, expected, text);
    if (found.group->words)
        string_list_add(found.group->words, found.option->name);
    if (found.group->words && text)
        string_list_add(found.group->words, text);
    return true;
}

bool parse_arguments(char **arguments, const struct option_group *groups, size_t group_count,
                     struct string_list *operands)
{
    bool options_ended = false;
    while (*arguments) {
        const char *argument = *arguments++;
        if (options_ended || argument[0] != '-') {
            string_list_add(operands, argument);
            continue;
        }
        if (strcmp(argument, "--") == 0) {
            options_ended = true;
            continue;
        }
        const struct found_option found = find_option(argument, groups, group_count);
        const struct option *option = found.option;
        if (!option)
            return complain("unknown option %s; --help lists the options", argument);
        if (!option->parse)
            return complain("%.*s %s", (int)strcspn(argument, "="), argument, option->help);
        const char *equals = strchr(argument, '=');
        const char *text = equals ? equals + 1 : NULL;
        if (option->value && !text && !lacks_optional_value(option, *arguments)) {
            if (!*arguments || (option->value[0] != '"' && find_option(*arguments, groups, group_count).option))
                return complain("%s needs a value: %s %s", argument, argument, option->value);
            text = *arguments++;
        }
        bool ok = take_value(found, text);
        while (ok && found.group->takes_more_values && *arguments && **arguments != '-')
            ok = take_value(found, *arguments++);
        if (!ok)
            return false;
    }
    return true;
}

void print_options(const struct option *options)
{
    for (const struct option *option = options; option && option->name; option++) {
        if (!option->parse)
            continue;
        const int width = printf("  %s%s%s %s", option->alias ? option->alias : "", option->alias ? ", " : "",
                                 option->name, option->value ? option->value : "");
        printf("%*s%s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 1, "", option->help);
    }
}
