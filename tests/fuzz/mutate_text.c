/* Mutates the numbers, words and lines of the text form, XML, JSON and CSV. */
#include "tests/fuzz/mutate.h"

#include "restride/restride.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

struct span {
    size_t start, length;
};

static bool is_in_word(uint8_t byte)
{
    return isalnum(byte) || byte == '_' || byte == '%' || byte == '-' || byte == '.';
}

static bool is_in_line(uint8_t byte)
{
    return byte != '\n' && byte != ';' && byte != 0;
}

static struct span choose_span(struct mutant *mutant, bool (*belongs)(uint8_t))
{
    size_t start = choose(&mutant->choices, mutant->size), end = start;
    while (start > 0 && belongs(mutant->data[start - 1]))
        start--;
    while (end < mutant->size && belongs(mutant->data[end]))
        end++;
    return (struct span){start, end - start};
}

enum word_kind { NUMBER, VALUE_NAME, CAPITALISED, QUOTED, OTHER_WORD };

static enum word_kind kind_of(const struct mutant *mutant, struct span word)
{
    const uint8_t first = mutant->data[word.start];
    if (isdigit(first) || first == '-')
        return NUMBER;
    if (first == '%' || isupper(first))
        return first == '%' ? VALUE_NAME : CAPITALISED;
    return word.start && mutant->data[word.start - 1] == '"' ? QUOTED : OTHER_WORD;
}

static bool choose_word(struct mutant *mutant, enum word_kind kind, struct span *word)
{
    for (int attempt = 0; attempt < 200; attempt++) {
        *word = choose_span(mutant, is_in_word);
        if (word->length && kind_of(mutant, *word) == kind)
            return true;
    }
    return false;
}

static bool replace_word(struct mutant *mutant, enum word_kind kind, const char *text)
{
    struct span word;
    return text && choose_word(mutant, kind, &word) &&
           splice_bytes(mutant, word.start, word.length, text, strlen(text));
}

static bool mutate_number(struct mutant *mutant)
{
    static const char *const others[] = {"nan", "inf", "-inf", "1e38", "1e308", "1e-40", "0.5", "-0.0", "", "n", "?"};
    char text[64];
    const int64_t first = choose_integer(&mutant->choices), second = choose_integer(&mutant->choices);
    (void)snprintf(text, sizeof text, choose(&mutant->choices, 8) ? "%" PRId64 : "%" PRId64 ",%" PRId64, first, second);
    return replace_word(mutant, NUMBER,
                        choose(&mutant->choices, 8) ? text : others[choose(&mutant->choices, COUNT_OF(others))]);
}

/* At one place or at all of them, since an operator's operands mostly have one type. */
static bool mutate_type(struct mutant *mutant)
{
    static const char *const names[] = {"float32", "int64", "int32", "uint8", "int8", "bool", "float16"};
    const char *from = names[choose(&mutant->choices, COUNT_OF(names))];
    const char *to = restride_type_name((restride_type)choose(&mutant->choices, RESTRIDE_FLOAT6E3M2 + 1));
    size_t at = choose(&mutant->choices, 2) ? 0 : choose(&mutant->choices, mutant->size);
    bool is_changed = false;
    for (const uint8_t *found; to && (found = memmem(mutant->data + at, mutant->size - at, from, strlen(from)));) {
        at = (size_t)(found - mutant->data);
        if (!splice_bytes(mutant, at, strlen(from), to, strlen(to)))
            break;
        at += strlen(to);
        is_changed = true;
    }
    return is_changed;
}

/* Sizes must agree in many places, so this changes a number wherever it stands. */
static bool mutate_equal_numbers(struct mutant *mutant)
{
    struct span word;
    char from[24], to[24];
    if (!choose_word(mutant, NUMBER, &word) || word.length >= sizeof from)
        return false;
    memcpy(from, mutant->data + word.start, word.length);
    const size_t length = (size_t)snprintf(to, sizeof to, "%" PRId64, choose_integer(&mutant->choices));
    for (size_t at = 1; at + word.length < mutant->size; at++) {
        const uint8_t *here = mutant->data + at;
        /* XML's ids stay. */
        const bool is_alone_in_quotes = here[-1] == '"' && here[word.length] == '"';
        if (memcmp(here, from, word.length) == 0 && !is_in_word(here[-1]) && !is_in_word(here[word.length]) &&
            !is_alone_in_quotes && splice_bytes(mutant, at, word.length, to, length))
            at += length;
    }
    return true;
}

/* Gives a node of the text form an attribute of its operator, since the seeds leave out those at their defaults. */
static bool add_attribute(struct mutant *mutant)
{
    struct span word;
    char text[256];
    if (!choose_word(mutant, CAPITALISED, &word))
        return false;
    (void)snprintf(text, sizeof text, "%.*s", (int)word.length, mutant->data + word.start);
    const enum op op = op_named(text);
    const uint8_t *close = memchr(mutant->data + word.start, ')', mutant->size - word.start);
    if (op == OP_COUNT || !op_def(op)->attr_count || !close)
        return false;
    const struct attr_schema *schema = &op_def(op)->attrs[choose(&mutant->choices, op_def(op)->attr_count)];
    size_t choice_count = 0;
    while (schema->choices && schema->choices[choice_count])
        choice_count++;
    char value[96];
    const int64_t first = choose_integer(&mutant->choices), second = choose_integer(&mutant->choices);
    if (choice_count)
        (void)snprintf(value, sizeof value, "%s", schema->choices[choose(&mutant->choices, choice_count)]);
    else if (schema->fallback.kind != RESTRIDE_ATTR_INTS)
        (void)snprintf(value, sizeof value, "%" PRId64, first);
    else
        (void)snprintf(value, sizeof value, choose(&mutant->choices, 3) ? "[%" PRId64 ",%" PRId64 "]" : "[%" PRId64 "]",
                       first, second);
    const size_t at = (size_t)(close - mutant->data) + 1;
    const bool has_others = at + 2 <= mutant->size && memcmp(close + 1, " {", 2) == 0;
    (void)snprintf(text, sizeof text, " {%s=%s%c", schema->fallback.name, value, has_others ? ',' : '}');
    return splice_bytes(mutant, at, has_others ? 2 : 0, text, strlen(text));
}

static bool copy_word(struct mutant *mutant)
{
    const enum word_kind kind = (enum word_kind)choose(&mutant->choices, OTHER_WORD);
    struct span from, to;
    return choose_word(mutant, kind, &from) && choose_word(mutant, kind, &to) &&
           splice_bytes(mutant, to.start, to.length, mutant->data + from.start, from.length);
}

static bool mutate_line(struct mutant *mutant)
{
    const struct span from = choose_span(mutant, is_in_line), to = choose_span(mutant, is_in_line);
    const size_t change = choose(&mutant->choices, 3);
    return splice_bytes(mutant, change ? to.start : from.start, change ? to.length : 0, mutant->data + from.start,
                        change == 1 ? 0 : from.length);
}

bool mutate_text(struct mutant *mutant)
{
    const size_t weights_start = strnlen((const char *)mutant->data, mutant->size) + 1;
    if (weights_start < mutant->size && !choose(&mutant->choices, 6))
        return mutate_elements(mutant, weights_start, mutant->size - weights_start);
    switch (choose(&mutant->choices, 17)) {
    case 0:
        return replace_word(mutant, CAPITALISED, choose_operator(mutant));
    case 1:
        return replace_word(mutant, VALUE_NAME, "_");
    case 2:
        return mutate_type(mutant);
    case 3:
    case 4:
        return copy_word(mutant);
    case 5:
        return mutate_line(mutant);
    case 6:
    case 7:
    case 8:
    case 9:
        return mutate_equal_numbers(mutant);
    case 10:
    case 11:
        return add_attribute(mutant);
    default:
        return mutate_number(mutant);
    }
}
