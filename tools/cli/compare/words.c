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
