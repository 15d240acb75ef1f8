/* Dims as text. A name that is no identifier is quoted; "?3" is a nameless input symbol, "$3" an opaque one, and "?"
 * alone is DIM_UNKNOWN. */
#include "ir/dim_table.h"

#include "base/memory.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NESTING = 128 };

static const char *const function_names[] = {
    [ATOM_FLOOR_DIV] = "floor_div", [ATOM_MIN] = "min", [ATOM_MAX] = "max", [ATOM_BROADCAST] = "broadcast"};

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static size_t identifier_length(const char *string)
{
    return is_digit(*string) ? 0 : strspn(string, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789");
}

static void print_name(const char *name, struct text *text)
{
    if (*name && !name[identifier_length(name)]) {
        text_append(text, name);
        return;
    }
    text_append(text, "\"");
    for (; *name; name++) {
        if (*name == '"' || *name == '\\' || *name == '\n')
            text_append(text, "\\");
        text_append_bytes(text, *name == '\n' ? "n" : name, 1);
    }
    text_append(text, "\"");
}

static void print_atom(const struct dim_table *table, const struct atom *atom, struct text *text)
{
    if (atom->is_named) {
        print_name(atom->label, text);
    } else if (atom->label) {
        text_append(text, atom->label);
    } else {
        text_format(text, "%s(", function_names[atom->kind]);
        dim_print(table, atom->a, text);
        text_append(text, ",");
        dim_print(table, atom->b, text);
        text_append(text, ")");
    }
}

static void print_term(const struct dim_table *table, const struct term *term, bool is_first, struct text *text)
{
    if (term->coefficient < 0 || !is_first)
        text_append(text, term->coefficient < 0 ? "-" : "+");
    const char *separator = "";
    if (imaxabs(term->coefficient) != 1 || !term->atoms[0]) {
        text_format(text, "%jd", imaxabs(term->coefficient));
        separator = "*";
    }
    for (int k = MAX_DEGREE - 1; k >= 0; k--)
        if (term->atoms[k]) {
            text_append(text, separator);
            print_atom(table, dim_atom(table, term->atoms[k]), text);
            separator = "*";
        }
}

void dim_print(const struct dim_table *table, int64_t dim, struct text *text)
{
    const struct polynomial polynomial = dim_expand(table, dim);
    if (polynomial.overflowed || !polynomial.count) {
        text_append(text, polynomial.overflowed ? "?" : "0");
        return;
    }
    /* Older symbols come first, and the constant last. */
    const int variable_count = polynomial.count - !polynomial.terms[polynomial.count - 1].atoms[0];
    for (int i = 0; i < polynomial.count; i++)
        print_term(table, &polynomial.terms[i < variable_count ? variable_count - 1 - i : i], i == 0, text);
}

struct dim_parser {
    struct dim_table *table;
    const char *at;
    int depth;
};

static restride_status parse_sum(struct dim_parser *parser, int64_t *dim);

static bool accept(struct dim_parser *parser, char character)
{
    const char *next = parser->at + strspn(parser->at, " \t");
    if (*next == character)
        parser->at = next + 1;
    return *next == character;
}

static restride_status expect(struct dim_parser *parser, char character)
{
    return accept(parser, character) ? RESTRIDE_OK : INVALID_MODEL("expected '%c' in a dim", character);
}

static restride_status parse_integer(struct dim_parser *parser, int64_t limit, int64_t *value)
{
    if (!is_digit(*parser->at))
        return INVALID_MODEL("expected a dim");
    char *end;
    errno = 0;
    *value = strtoll(parser->at, &end, 10);
    parser->at = end;
    return errno || *value > limit ? INVALID_MODEL("a number in a dim is too large") : RESTRIDE_OK;
}

static restride_status parse_numbered(struct dim_parser *parser, enum atom_kind kind, int64_t *dim)
{
    int64_t number;
    TRY(parse_integer(parser, INT32_MAX, &number));
    *dim = dim_numbered_symbol(parser->table, kind, number);
    return RESTRIDE_OK;
}

static restride_status finish_name(struct dim_parser *parser, struct text *name, int64_t *dim)
{
    char *string;
    TRY(text_finish(name, &string));
    *dim = dim_input_symbol(parser->table, string);
    memory_free(string);
    return RESTRIDE_OK;
}

static restride_status parse_quoted(struct dim_parser *parser, int64_t *dim)
{
    struct text name = {0};
    for (; *parser->at != '"'; parser->at++) {
        const bool is_escaped = *parser->at == '\\';
        parser->at += is_escaped;
        if (!*parser->at || *parser->at == '\n') {
            text_free(&name);
            return INVALID_MODEL("the name of a dim has no closing quote");
        }
        text_append_bytes(&name, is_escaped && *parser->at == 'n' ? "\n" : parser->at, 1);
    }
    parser->at++;
    return finish_name(parser, &name, dim);
}

static restride_status parse_arguments(struct dim_parser *parser, enum atom_kind kind, int64_t *dim)
{
    int64_t second;
    TRY(parse_sum(parser, dim));
    TRY(expect(parser, ','));
    TRY(parse_sum(parser, &second));
    *dim = dim_apply(parser->table, kind, *dim, second);
    return expect(parser, ')');
}

static restride_status parse_word(struct dim_parser *parser, size_t length, int64_t *dim)
{
    const char *word = parser->at;
    parser->at += length;
    for (enum atom_kind kind = ATOM_FLOOR_DIV; kind <= ATOM_BROADCAST; kind++)
        if (strlen(function_names[kind]) == length && strncmp(function_names[kind], word, length) == 0 &&
            accept(parser, '('))
            return parse_arguments(parser, kind, dim);
    struct text name = {0};
    text_append_bytes(&name, word, length);
    return finish_name(parser, &name, dim);
}

static restride_status parse_factor(struct dim_parser *parser, int64_t *dim)
{
    *dim = DIM_UNKNOWN;
    if (accept(parser, '(')) {
        TRY(parse_sum(parser, dim));
        return expect(parser, ')');
    }
    if (accept(parser, '"'))
        return parse_quoted(parser, dim);
    if (accept(parser, '$'))
        return parse_numbered(parser, ATOM_OPAQUE, dim);
    if (accept(parser, '?'))
        return is_digit(*parser->at) ? parse_numbered(parser, ATOM_INPUT, dim) : RESTRIDE_OK;
    parser->at += strspn(parser->at, " \t");
    const size_t length = identifier_length(parser->at);
    return length ? parse_word(parser, length, dim) : parse_integer(parser, INT64_MAX, dim);
}

static restride_status parse_product(struct dim_parser *parser, int64_t *dim)
{
    *dim = 1;
    do {
        int64_t factor;
        TRY(parse_factor(parser, &factor));
        *dim = dim_mul(parser->table, *dim, factor);
    } while (accept(parser, '*'));
    return RESTRIDE_OK;
}

static restride_status parse_sum(struct dim_parser *parser, int64_t *dim)
{
    if (++parser->depth > MAX_NESTING)
        return INVALID_MODEL("a dim is nested more than %d deep", MAX_NESTING);
    *dim = 0;
    bool subtracts = accept(parser, '-');
    do {
        int64_t term;
        TRY(parse_product(parser, &term));
        *dim = subtracts ? dim_sub(parser->table, *dim, term) : dim_add(parser->table, *dim, term);
        subtracts = accept(parser, '-');
    } while (subtracts || accept(parser, '+'));
    parser->depth--;
    return RESTRIDE_OK;
}

restride_status dim_parse(struct dim_table *table, const char **cursor, int64_t *dim)
{
    struct dim_parser parser = {table, *cursor, 0};
    TRY(parse_sum(&parser, dim));
    *cursor = parser.at;
    return dim_table_status(table);
}
