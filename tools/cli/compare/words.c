#include "words.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

void words_take(struct words *words, char *word)
{
    words->items = resize(words->items, words->count + 2, sizeof *words->items);
    words->items[words->count++] = word;
    words->items[words->count] = NULL;
}

void words_add(struct words *words, const char *word)
{
    words_take(words, format_string("%s", word));
}

void words_add_all(struct words *words, const struct words *more)
{
    for (size_t i = 0; i < more->count; i++)
        words_add(words, more->items[i]);
}

void words_free(struct words *words)
{
    for (size_t i = 0; i < words->count; i++)
        free(words->items[i]);
    free(words->items);
    *words = (struct words){0};
}

bool words_add_split(struct words *words, const char *text)
{
    char quote = '\0';
    while (*text) {
        if (isspace((unsigned char)*text)) {
            text++;
            continue;
        }
        char *word = allocate(strlen(text) + 1, 1), *end = word;
        for (; *text && (quote || !isspace((unsigned char)*text)); text++) {
            if (*text == quote)
                quote = '\0';
            else if (!quote && (*text == '"' || *text == '\''))
                quote = *text;
            else if (*text == '\\' && quote != '\'' && text[1])
                *end++ = *++text;
            else
                *end++ = *text;
        }
        words_take(words, word);
    }
    return !quote;
}

static void add_option(struct words *words, const char *name, char *value)
{
    words_add(words, name);
    words_take(words, value);
}

static char *spell_shape(const restride_input_shape *input)
{
    char *text = format_string("%s%s", input->name ? input->name : "", input->name ? "=" : "");
    for (int axis = 0; axis < input->shape.rank; axis++) {
        const long long dim = input->shape.dims[axis];
        const char *separator = axis ? "x" : "";
        char *longer =
            dim < 0 ? format_string("%s%s?", text, separator) : format_string("%s%s%lld", text, separator, dim);
        free(text);
        text = longer;
    }
    return text;
}

void words_add_options(struct words *words, const restride_options *options)
{
    if (options->threads)
        add_option(words, "--threads", format_string("%d", options->threads));
    if (options->isa)
        add_option(words, "--isa", format_string("%s", options->isa));
    if (options->layout != RESTRIDE_LAYOUT_AUTO)
        add_option(words, "--layout", format_string("%s", restride_layout_name(options->layout)));
    if (options->split != RESTRIDE_SPLIT_AUTO)
        add_option(words, "--split", format_string("%s", options->split == RESTRIDE_SPLIT_VIEW ? "view" : "copy"));
    if (options->hint)
        add_option(words, "--hint",
                   format_string("%s", options->hint == RESTRIDE_HINT_THROUGHPUT ? "throughput" : "latency"));
    if (options->plugin)
        add_option(words, "--plugin", format_string("%s", options->plugin));
    if (options->strided_outputs)
        words_add(words, "--strided-outputs");
    for (size_t i = 0; i < options->shape_count; i++)
        add_option(words, "--shape", spell_shape(&options->shapes[i]));
    for (size_t i = 0; i < options->extension_count; i++)
        add_option(words, "--extension", format_string("%s", options->extensions[i]));
    for (size_t i = 0; i < options->override_count; i++) {
        const restride_node_override *forced = &options->overrides[i];
        if (forced->layout != RESTRIDE_LAYOUT_AUTO)
            add_option(words, "--node-layout",
                       format_string("%s=%s", forced->node, restride_layout_name(forced->layout)));
        if (forced->kernel)
            add_option(words, "--node-kernel", format_string("%s=%s", forced->node, forced->kernel));
    }
}

char *words_join(const struct words *words)
{
    size_t size = 1;
    for (size_t i = 0; i < words->count; i++)
        size += strlen(words->items[i]) + 1;
    char *text = allocate(size, 1), *end = text;
    for (size_t i = 0; i < words->count; i++)
        end = stpcpy(stpcpy(end, i ? " " : ""), words->items[i]);
    return text;
}

bool is_option(const char *word, const char *name)
{
    const size_t length = strlen(name);
    return strncmp(word, name, length) == 0 && (word[length] == '\0' || word[length] == '=');
}
