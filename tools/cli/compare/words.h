/* Command lines for the sides. */
#ifndef TOOLS_CLI_COMPARE_WORDS_H
#define TOOLS_CLI_COMPARE_WORDS_H

#include "../support.h"

/* It owns its strings, and once it has any, NULL follows the last. */
struct words {
    char **items;
    size_t count;
};

/* Takes the string over. */
void words_take(struct words *words, char *word);
void words_add(struct words *words, const char *word);
void words_add_all(struct words *words, const struct words *more);
void words_free(struct words *words);

/* Splits as a shell does, with quotes and backslashes but no expansion. False if a quote is left open. */
bool words_add_split(struct words *words, const char *text);

/* With spaces between them. free() frees it. */
char *words_join(const struct words *words);

/* Whether the word is the option, alone or with "=VALUE". */
bool is_option(const char *word, const char *name);

#endif
