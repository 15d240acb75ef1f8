#include "ir/dim_table.h"

#include "base/archive.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/sizes.h"
#include "ir/tensor/shape.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { MAX_WEIGHT = 128 };

#define UNBOUNDED INT64_MAX

struct expression {
    int count;
    const struct term *terms;
    struct dim_facts facts;
};

struct assumed_size {
    int64_t dim, other;
};

struct dim_table {
    struct arena arena;
    LIST(struct atom) atoms;
    LIST(struct expression) expressions;
    /* Each of these leads to a dim. */
    struct map by_terms, by_function, by_name, by_label, by_assumption;
    LIST(struct assumed_size) assumed_sizes;
    bool forbids_assumptions, has_merged_names;
    size_t input_count;
    int64_t next_number[ATOM_OPAQUE + 1];
    bool failed;
};

struct dim_table *dim_table_create(void)
{
    return memory_zeroed(1, sizeof(struct dim_table));
}

void dim_table_free(struct dim_table *table)
{
    if (table)
        arena_free(&table->arena);
    memory_free(table);
}

restride_status dim_table_status(const struct dim_table *table)
{
    return table->failed ? OUT_OF_MEMORY() : RESTRIDE_OK;
}

static const struct expression *expression_of(const struct dim_table *table, int64_t dim)
{
    if (dim == DIM_UNKNOWN || dim_is_integer(dim))
        return NULL;
    const size_t index = (size_t)(dim - DIM_UNKNOWN - 1);
    return index < table->expressions.count ? &table->expressions.items[index] : NULL;
}

const struct atom *dim_atom(const struct dim_table *table, uint32_t number)
{
    return &table->atoms.items[number - 1];
}

const struct atom *dim_sole_atom(const struct dim_table *table, int64_t dim)
{
    const struct expression *expression = expression_of(table, dim);
    if (!expression || expression->count != 1 || expression->terms->coefficient != 1 || expression->terms->atoms[1])
        return NULL;
    return dim_atom(table, expression->terms->atoms[0]);
}

struct polynomial dim_expand(const struct dim_table *table, int64_t dim)
{
    if (dim_is_integer(dim))
        return (struct polynomial){.count = dim != 0, .terms = {{.coefficient = dim}}};
    const struct expression *expression = expression_of(table, dim);
    if (!expression)
        return (struct polynomial){.overflowed = true};
    struct polynomial polynomial = {.count = expression->count};
    memcpy(polynomial.terms, expression->terms, (size_t)expression->count * sizeof *expression->terms);
    return polynomial;
}

static struct dim_facts facts_of(const struct dim_table *table, int64_t dim)
{
    if (dim_is_integer(dim))
        return (struct dim_facts){{dim, dim}, 1, false};
    const struct expression *expression = expression_of(table, dim);
    return expression ? expression->facts : (struct dim_facts){{-UNBOUNDED, UNBOUNDED}, MAX_WEIGHT, true};
}

struct dim_range dim_range_of(const struct dim_table *table, int64_t dim)
{
    return facts_of(table, dim).range;
}

static int64_t bound_sum(int64_t a, int64_t b, int64_t no_bound)
{
    int64_t sum;
    if (a == no_bound || b == no_bound || !checked_add(a, b, &sum))
        return no_bound;
    return max_i64(sum, -UNBOUNDED);
}

static int64_t bound_product(int64_t a, int64_t b)
{
    int64_t product;
    if (!checked_mul(a, b, &product))
        return (a < 0) == (b < 0) ? UNBOUNDED : -UNBOUNDED;
    return max_i64(product, -UNBOUNDED);
}

static struct dim_range range_product(struct dim_range a, struct dim_range b)
{
    const int64_t corners[] = {bound_product(a.low, b.low), bound_product(a.low, b.high), bound_product(a.high, b.low),
                               bound_product(a.high, b.high)};
    struct dim_range range = {corners[0], corners[0]};
    for (size_t i = 1; i < COUNT_OF(corners); i++)
        range = (struct dim_range){min_i64(range.low, corners[i]), max_i64(range.high, corners[i])};
    return range;
}

static struct dim_facts polynomial_facts(const struct dim_table *table, const struct polynomial *polynomial)
{
    struct dim_facts facts = {0};
    for (int i = 0; i < polynomial->count; i++) {
        const struct term *term = &polynomial->terms[i];
        struct dim_range range = {term->coefficient, term->coefficient};
        for (int k = 0; k < MAX_DEGREE && term->atoms[k]; k++) {
            const struct dim_facts *factor = &dim_atom(table, term->atoms[k])->facts;
            range = range_product(range, factor->range);
            facts.weight += factor->weight;
            facts.is_opaque |= factor->is_opaque;
        }
        facts.range.low = bound_sum(facts.range.low, range.low, -UNBOUNDED);
        facts.range.high = bound_sum(facts.range.high, range.high, UNBOUNDED);
    }
    return facts;
}

static struct dim_range quotient_range(struct dim_range a, struct dim_range b)
{
    if (a.low < 0 || b.low < 0)
        return (struct dim_range){-UNBOUNDED, UNBOUNDED};
    const int64_t low = b.high == UNBOUNDED ? 0 : a.low / max_i64(1, b.high);
    return (struct dim_range){low, a.high == UNBOUNDED ? UNBOUNDED : a.high / max_i64(1, b.low)};
}

static struct dim_range function_range(enum atom_kind kind, struct dim_range a, struct dim_range b)
{
    switch (kind) {
    case ATOM_FLOOR_DIV:
        return quotient_range(a, b);
    case ATOM_MIN:
        return (struct dim_range){min_i64(a.low, b.low), min_i64(a.high, b.high)};
    case ATOM_MAX:
        return (struct dim_range){max_i64(a.low, b.low), max_i64(a.high, b.high)};
    default:
        return (struct dim_range){min_i64(a.low, b.low), max_i64(a.high, b.high)};
    }
}

static int64_t out_of_memory(struct dim_table *table)
{
    table->failed = true;
    return DIM_UNKNOWN;
}

/* The key must last as long as the table. */
static int64_t remember(struct dim_table *table, struct map *map, const void *key, size_t key_bytes, int64_t dim)
{
    int64_t *item = key ? arena_copy(&table->arena, &dim, 1, sizeof dim) : NULL;
    return item && map_put_bytes(map, &table->arena, key, key_bytes, item) == RESTRIDE_OK ? dim : out_of_memory(table);
}

static restride_status push_expression(struct dim_table *table, const struct expression *expression)
{
    TRY_PUSH(table->expressions, &table->arena, *expression);
    return RESTRIDE_OK;
}

static restride_status push_atom(struct dim_table *table, const struct atom *atom)
{
    TRY_PUSH(table->atoms, &table->arena, *atom);
    return RESTRIDE_OK;
}

int64_t dim_intern(struct dim_table *table, const struct polynomial *polynomial)
{
    if (polynomial->overflowed)
        return DIM_UNKNOWN;
    if (polynomial->count == 0)
        return 0;
    if (!polynomial->terms->atoms[0])
        return dim_is_integer(polynomial->terms->coefficient) ? polynomial->terms->coefficient : DIM_UNKNOWN;
    const size_t bytes = (size_t)polynomial->count * sizeof *polynomial->terms;
    const int64_t *known = map_get_bytes(&table->by_terms, polynomial->terms, bytes);
    if (known)
        return *known;

    struct expression expression = {.count = polynomial->count, .facts = polynomial_facts(table, polynomial)};
    if (expression.facts.weight > MAX_WEIGHT)
        return DIM_UNKNOWN;
    expression.terms = arena_copy(&table->arena, polynomial->terms, (size_t)polynomial->count, sizeof(struct term));
    if (!expression.terms || push_expression(table, &expression) != RESTRIDE_OK)
        return out_of_memory(table);
    return remember(table, &table->by_terms, expression.terms, bytes, DIM_UNKNOWN + (int64_t)table->expressions.count);
}

static int64_t add_atom(struct dim_table *table, const struct atom *atom)
{
    if (push_atom(table, atom) != RESTRIDE_OK)
        return out_of_memory(table);
    return dim_intern(table, &(struct polynomial){.count = 1, .terms = {{1, {(uint32_t)table->atoms.count}}}});
}

int64_t dim_intern_function(struct dim_table *table, enum atom_kind kind, int64_t a, int64_t b)
{
    const int64_t key[] = {kind, a, b};
    const int64_t *known = map_get_bytes(&table->by_function, key, sizeof key);
    if (known)
        return *known;
    const struct dim_facts left = facts_of(table, a);
    const struct dim_facts right = facts_of(table, b);
    const struct dim_facts facts = {function_range(kind, left.range, right.range), 1 + left.weight + right.weight,
                                    left.is_opaque || right.is_opaque};
    if (facts.weight > MAX_WEIGHT)
        return DIM_UNKNOWN;
    const int64_t dim = add_atom(table, &(struct atom){.kind = kind, .a = a, .b = b, .facts = facts});
    return remember(table, &table->by_function, arena_copy(&table->arena, key, COUNT_OF(key), sizeof *key), sizeof key,
                    dim);
}

static int64_t new_symbol(struct dim_table *table, enum atom_kind kind, const char *label, bool is_named)
{
    struct map *map = is_named ? &table->by_name : &table->by_label;
    const struct atom atom = {.kind = kind,
                              .label = arena_string(&table->arena, label),
                              .is_named = is_named,
                              .input_index = kind == ATOM_INPUT ? (int)table->input_count++ : -1,
                              .facts = {{0, MAX_TENSOR_BYTES}, 1, kind == ATOM_OPAQUE}};
    return atom.label ? remember(table, map, atom.label, strlen(label), add_atom(table, &atom)) : out_of_memory(table);
}

static int64_t labelled_symbol(struct dim_table *table, enum atom_kind kind, const char *label, bool is_named)
{
    const int64_t *known = map_get(is_named ? &table->by_name : &table->by_label, label);
    return known ? *known : new_symbol(table, kind, label, is_named);
}

int64_t dim_numbered_symbol(struct dim_table *table, enum atom_kind kind, int64_t number)
{
    char label[24];
    (void)snprintf(label, sizeof label, "%c%" PRId64, kind == ATOM_INPUT ? '?' : '$', number);
    /* Counting on from a huge number would give some that the text form cannot hold. */
    if (number < INT32_MAX / 2 || number == table->next_number[kind])
        table->next_number[kind] = max_i64(table->next_number[kind], number + 1);
    return labelled_symbol(table, kind, label, false);
}

int64_t dim_input_symbol(struct dim_table *table, const char *name)
{
    return name ? labelled_symbol(table, ATOM_INPUT, name, true)
                : dim_numbered_symbol(table, ATOM_INPUT, table->next_number[ATOM_INPUT]);
}

void dim_table_forbid_assumptions(struct dim_table *table)
{
    table->forbids_assumptions = true;
}

bool dim_table_may_assume(const struct dim_table *table)
{
    return !table->forbids_assumptions;
}

bool dim_table_has_assumed(const struct dim_table *table)
{
    return table->has_merged_names || table->assumed_sizes.count;
}

int64_t dim_hinted_symbol(struct dim_table *table, const char *name)
{
    if (name && table->forbids_assumptions)
        return new_symbol(table, ATOM_INPUT, name, true);
    table->has_merged_names |= name && map_get(&table->by_name, name);
    return dim_input_symbol(table, name);
}

static restride_status push_assumed_size(struct dim_table *table, const struct assumed_size *assumed)
{
    TRY_PUSH(table->assumed_sizes, &table->arena, *assumed);
    return RESTRIDE_OK;
}

int64_t dim_assume_size(struct dim_table *table, int64_t dim, int64_t other)
{
    const struct assumed_size assumed = {dim, other};
    if (table->forbids_assumptions)
        return DIM_UNKNOWN;
    if (map_get_bytes(&table->by_assumption, &assumed, sizeof assumed))
        return dim;
    if (push_assumed_size(table, &assumed) != RESTRIDE_OK)
        return out_of_memory(table);
    return remember(table, &table->by_assumption, arena_copy(&table->arena, &assumed, 1, sizeof assumed),
                    sizeof assumed, dim);
}

bool dim_assumed_sizes_hold(const struct dim_table *table, const int64_t *symbol_values)
{
    for (size_t i = 0; i < table->assumed_sizes.count; i++) {
        const struct assumed_size *assumed = &table->assumed_sizes.items[i];
        const int64_t size = dim_evaluate(table, assumed->dim, symbol_values);
        if (size != DIM_UNKNOWN && size <= 0 && size != dim_evaluate(table, assumed->other, symbol_values))
            return false;
    }
    return true;
}

int64_t dim_opaque_symbol(struct dim_table *table)
{
    return dim_numbered_symbol(table, ATOM_OPAQUE, table->next_number[ATOM_OPAQUE]);
}

bool dim_is_non_negative(const struct dim_table *table, int64_t dim)
{
    return dim_range_of(table, dim).low >= 0;
}

bool dim_follows_from_inputs(const struct dim_table *table, int64_t dim)
{
    return !facts_of(table, dim).is_opaque;
}

size_t dim_input_symbol_count(const struct dim_table *table)
{
    return table->input_count;
}

int dim_input_symbol_index(const struct dim_table *table, int64_t dim)
{
    const struct atom *atom = dim_sole_atom(table, dim);
    return atom && atom->kind == ATOM_INPUT ? atom->input_index : -1;
}

const char *dim_name(const struct dim_table *table, int64_t dim)
{
    const struct atom *atom = dim_sole_atom(table, dim);
    return atom && atom->is_named ? atom->label : NULL;
}

static int64_t evaluate_atom(const struct dim_table *table, const struct atom *atom, const int64_t *symbol_values)
{
    if (atom->kind == ATOM_INPUT)
        return symbol_values[atom->input_index] < 0 ? DIM_UNKNOWN : symbol_values[atom->input_index];
    return dim_apply(NULL, atom->kind, dim_evaluate(table, atom->a, symbol_values),
                     dim_evaluate(table, atom->b, symbol_values));
}

int64_t dim_evaluate(const struct dim_table *table, int64_t dim, const int64_t *symbol_values)
{
    if (dim_is_integer(dim))
        return dim;
    const struct expression *expression = expression_of(table, dim);
    if (!expression || expression->facts.is_opaque || !symbol_values)
        return DIM_UNKNOWN;
    int64_t sum = 0;
    for (int i = 0; i < expression->count; i++) {
        const struct term *term = &expression->terms[i];
        int64_t product = term->coefficient;
        for (int k = 0; k < MAX_DEGREE && term->atoms[k]; k++)
            product = dim_mul(NULL, product, evaluate_atom(table, dim_atom(table, term->atoms[k]), symbol_values));
        sum = dim_add(NULL, sum, product);
    }
    return sum;
}

static void archive_facts(struct archive *archive, struct dim_facts *facts)
{
    ARCHIVE_NUMBER(archive, facts->range.low);
    ARCHIVE_NUMBER(archive, facts->range.high);
    ARCHIVE_UP_TO(archive, facts->weight, MAX_WEIGHT);
    ARCHIVE_NUMBER(archive, facts->is_opaque);
}

static restride_status archive_expression(struct archive *archive, struct dim_table *table, size_t index)
{
    struct expression *expression = &table->expressions.items[index];
    ARCHIVE_UP_TO(archive, expression->count, MAX_TERMS);
    const size_t count = (size_t)expression->count;
    TRY(archive_array(archive, &table->arena, (const void **)&expression->terms, count, sizeof(struct term)));
    archive_facts(archive, &expression->facts);
    if (archive->is_reading && count)
        remember(table, &table->by_terms, expression->terms, count * sizeof(struct term),
                 DIM_UNKNOWN + (int64_t)index + 1);
    return RESTRIDE_OK;
}

static void archive_atom(struct archive *archive, struct dim_table *table, size_t index)
{
    struct atom *atom = &table->atoms.items[index];
    ARCHIVE_UP_TO(archive, atom->kind, ATOM_BROADCAST);
    ARCHIVE_NUMBER(archive, atom->a);
    ARCHIVE_NUMBER(archive, atom->b);
    atom->label = archive_string(archive, atom->label);
    ARCHIVE_NUMBER(archive, atom->is_named);
    ARCHIVE_NUMBER(archive, atom->input_index);
    archive_facts(archive, &atom->facts);
    if (!archive->is_reading)
        return;
    const int64_t dim = dim_intern(table, &(struct polynomial){.count = 1, .terms = {{1, {(uint32_t)index + 1}}}});
    const int64_t key[] = {atom->kind, atom->a, atom->b};
    if (atom->label)
        remember(table, atom->is_named ? &table->by_name : &table->by_label, atom->label, strlen(atom->label), dim);
    else
        remember(table, &table->by_function, arena_copy(&table->arena, key, 1, sizeof key), sizeof key, dim);
}

restride_status dim_table_archive(struct archive *archive, struct dim_table *table)
{
    TRY_ARCHIVE_LIST(archive, table->expressions, &table->arena);
    for (size_t i = 0; i < table->expressions.count; i++)
        TRY(archive_expression(archive, table, i));
    TRY_ARCHIVE_LIST(archive, table->atoms, &table->arena);
    for (size_t i = 0; i < table->atoms.count; i++)
        archive_atom(archive, table, i);
    TRY_ARCHIVE_LIST(archive, table->assumed_sizes, &table->arena);
    for (size_t i = 0; i < table->assumed_sizes.count; i++) {
        struct assumed_size *assumed = &table->assumed_sizes.items[i];
        ARCHIVE_NUMBER(archive, assumed->dim);
        ARCHIVE_NUMBER(archive, assumed->other);
        if (archive->is_reading)
            remember(table, &table->by_assumption, assumed, sizeof *assumed, assumed->dim);
    }
    ARCHIVE_NUMBER(archive, table->forbids_assumptions);
    ARCHIVE_NUMBER(archive, table->has_merged_names);
    ARCHIVE_UP_TO(archive, table->input_count, table->atoms.count);
    ARCHIVE_NUMBER(archive, table->next_number[ATOM_INPUT]);
    ARCHIVE_NUMBER(archive, table->next_number[ATOM_OPAQUE]);
    return dim_table_status(table);
}
