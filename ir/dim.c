/* Arithmetic on dims, and the simplifications that give their normal form. */
#include "ir/dim_table.h"

#include "base/sizes.h"

#include <stdlib.h>
#include <string.h>

static bool both_integers(int64_t a, int64_t b)
{
    return dim_is_integer(a) && dim_is_integer(b);
}

static bool either_unknown(int64_t a, int64_t b)
{
    return a == DIM_UNKNOWN || b == DIM_UNKNOWN;
}

static int64_t integer_floor_div(int64_t a, int64_t b)
{
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static int64_t common_divisor(int64_t a, int64_t b)
{
    while (b) {
        const int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return llabs(a);
}

static int compare_atoms(const struct term *a, const struct term *b)
{
    for (int k = 0; k < MAX_DEGREE; k++)
        if (a->atoms[k] != b->atoms[k])
            return a->atoms[k] > b->atoms[k] ? 1 : -1;
    return 0;
}

/* Coefficients keep to the range of integer dims on both sides, so they can be negated and evaluated. */
static bool fits_coefficient(int64_t value)
{
    return dim_is_integer(value) && dim_is_integer(-value);
}

static void add_term(struct polynomial *sum, const struct term *term)
{
    if (!term->coefficient)
        return;
    int at = 0;
    while (at < sum->count && compare_atoms(&sum->terms[at], term) > 0)
        at++;
    struct term *place = sum->terms + at;
    if (at < sum->count && compare_atoms(place, term) == 0) {
        sum->overflowed |= !checked_add(place->coefficient, term->coefficient, &place->coefficient) ||
                           !fits_coefficient(place->coefficient);
        if (!place->coefficient)
            memmove(place, place + 1, (size_t)(--sum->count - at) * sizeof *place);
    } else if (sum->count == MAX_TERMS || !fits_coefficient(term->coefficient)) {
        sum->overflowed = true;
    } else {
        memmove(place + 1, place, (size_t)(sum->count++ - at) * sizeof *place);
        *place = *term;
    }
}

static bool multiply_terms(const struct term *a, const struct term *b, struct term *product)
{
    int i = 0;
    int j = 0;
    for (int k = 0; k < MAX_DEGREE; k++)
        product->atoms[k] = a->atoms[i] >= b->atoms[j] ? a->atoms[i++] : b->atoms[j++];
    const bool left_over = (i < MAX_DEGREE && a->atoms[i]) || (j < MAX_DEGREE && b->atoms[j]);
    return !left_over && checked_mul(a->coefficient, b->coefficient, &product->coefficient);
}

static bool divide_terms(const struct term *a, const struct term *b, struct term *quotient)
{
    *quotient = (struct term){.coefficient = a->coefficient / b->coefficient};
    int kept = 0;
    int cancelled = 0;
    for (int k = 0; k < MAX_DEGREE && a->atoms[k]; k++) {
        if (a->atoms[k] == b->atoms[cancelled])
            cancelled++;
        else
            quotient->atoms[kept++] = a->atoms[k];
    }
    return a->coefficient % b->coefficient == 0 && (cancelled == MAX_DEGREE || !b->atoms[cancelled]);
}

static void add_multiple(struct polynomial *sum, const struct polynomial *polynomial, const struct term *factor)
{
    sum->overflowed |= polynomial->overflowed;
    for (int i = 0; i < polynomial->count; i++) {
        struct term product;
        if (multiply_terms(&polynomial->terms[i], factor, &product))
            add_term(sum, &product);
        else
            sum->overflowed = true;
    }
}

static int64_t add_scaled(struct dim_table *table, int64_t a, int64_t b, int64_t scale)
{
    if (either_unknown(a, b))
        return DIM_UNKNOWN;
    struct polynomial sum = dim_expand(table, a);
    const struct polynomial addend = dim_expand(table, b);
    add_multiple(&sum, &addend, &(struct term){.coefficient = scale});
    return dim_intern(table, &sum);
}

int64_t dim_add(struct dim_table *table, int64_t a, int64_t b)
{
    if (!both_integers(a, b))
        return add_scaled(table, a, b, 1);
    int64_t sum;
    return checked_add(a, b, &sum) && dim_is_integer(sum) ? sum : DIM_UNKNOWN;
}

int64_t dim_sub(struct dim_table *table, int64_t a, int64_t b)
{
    if (!both_integers(a, b))
        return add_scaled(table, a, b, -1);
    int64_t difference;
    return checked_sub(a, b, &difference) && dim_is_integer(difference) ? difference : DIM_UNKNOWN;
}

static int64_t multiply(struct dim_table *table, int64_t a, int64_t b)
{
    const struct polynomial left = dim_expand(table, a);
    const struct polynomial right = dim_expand(table, b);
    struct polynomial product = {.overflowed = left.overflowed || right.overflowed};
    for (int i = 0; i < right.count; i++)
        add_multiple(&product, &left, &right.terms[i]);
    return dim_intern(table, &product);
}

int64_t dim_mul(struct dim_table *table, int64_t a, int64_t b)
{
    if (!both_integers(a, b))
        return either_unknown(a, b) ? DIM_UNKNOWN : multiply(table, a, b);
    int64_t product;
    return checked_mul(a, b, &product) && dim_is_integer(product) ? product : DIM_UNKNOWN;
}

/* floor((floor(p / c) + q) / d) is floor((p + c * q) / (c * d)), which keeps a chain of strided windows flat. */
static int64_t merge_divisions(struct dim_table *table, const struct polynomial *dividend, int64_t divisor)
{
    for (int i = 0; i < dividend->count; i++) {
        const struct term *term = &dividend->terms[i];
        if (term->coefficient != 1 || !term->atoms[0] || term->atoms[1])
            continue;
        const struct atom inner = *dim_atom(table, term->atoms[0]);
        if (inner.kind != ATOM_FLOOR_DIV || inner.b <= 0)
            continue;
        struct polynomial others = *dividend;
        add_term(&others, &(struct term){-1, {term->atoms[0]}});
        return dim_floor_div(table, add_scaled(table, inner.a, dim_intern(table, &others), inner.b),
                             dim_mul(table, inner.b, divisor));
    }
    return dim_intern_function(table, ATOM_FLOOR_DIV, dim_intern(table, dividend), divisor);
}

/* Whole multiples of the divisor move out, and what stays inside is reduced to its lowest terms. */
static int64_t divide_by_positive(struct dim_table *table, int64_t dim, int64_t divisor)
{
    const struct polynomial dividend = dim_expand(table, dim);
    struct polynomial whole = {.overflowed = dividend.overflowed};
    struct polynomial rest = {0};
    int64_t common = divisor;
    for (int i = 0; i < dividend.count; i++) {
        struct term term = dividend.terms[i];
        const int64_t remainder = term.coefficient % divisor;
        term.coefficient = integer_floor_div(term.coefficient, divisor);
        add_term(&whole, &term);
        term.coefficient = remainder < 0 ? remainder + divisor : remainder;
        add_term(&rest, &term);
        if (term.atoms[0])
            common = common_divisor(common, term.coefficient);
    }
    if (common == divisor)
        return dim_intern(table, &whole);
    struct polynomial reduced = {.overflowed = rest.overflowed};
    for (int i = 0; i < rest.count; i++) {
        rest.terms[i].coefficient /= common;
        add_term(&reduced, &rest.terms[i]);
    }
    const int64_t fraction = merge_divisions(table, &reduced, divisor / common);
    return dim_add(table, dim_intern(table, &whole), fraction);
}

/* Long division; false if anything remains. */
static bool divide_exactly(struct polynomial rest, const struct polynomial *divisor, struct polynomial *quotient)
{
    *quotient = (struct polynomial){0};
    while (rest.count && !rest.overflowed && !quotient->overflowed) {
        struct term term;
        if (!divide_terms(rest.terms, divisor->terms, &term))
            return false;
        add_term(quotient, &term);
        term.coefficient = -term.coefficient;
        add_multiple(&rest, divisor, &term);
    }
    return !rest.overflowed && !quotient->overflowed;
}

static int64_t divide_by_expression(struct dim_table *table, int64_t a, int64_t b)
{
    struct polynomial divisor = dim_expand(table, b);
    int64_t common = 0;
    for (int i = 0; i < divisor.count; i++)
        common = common_divisor(common, divisor.terms[i].coefficient);
    if (!common)
        return DIM_UNKNOWN;
    for (int i = 0; i < divisor.count; i++)
        divisor.terms[i].coefficient /= common;
    struct polynomial quotient;
    if (divide_exactly(dim_expand(table, a), &divisor, &quotient))
        return dim_floor_div(table, dim_intern(table, &quotient), common);
    return dim_intern_function(table, ATOM_FLOOR_DIV, a, b);
}

int64_t dim_floor_div(struct dim_table *table, int64_t a, int64_t b)
{
    if (either_unknown(a, b) || b == 0)
        return DIM_UNKNOWN;
    if (b == 1)
        return a;
    if (both_integers(a, b)) {
        const int64_t quotient = integer_floor_div(a, b);
        return dim_is_integer(quotient) ? quotient : DIM_UNKNOWN;
    }
    if (!dim_is_integer(b))
        return divide_by_expression(table, a, b);
    return b > 0 ? divide_by_positive(table, a, b) : dim_floor_div(table, dim_sub(table, 0, a), -b);
}

static bool has_operand(const struct dim_table *table, int64_t dim, enum atom_kind kind, int64_t operand)
{
    const struct atom *atom = dim_sole_atom(table, dim);
    return atom && atom->kind == kind &&
           (atom->a == operand || atom->b == operand || has_operand(table, atom->a, kind, operand) ||
            has_operand(table, atom->b, kind, operand));
}

static bool never_above(struct dim_table *table, int64_t a, int64_t b)
{
    return dim_range_of(table, a).high <= dim_range_of(table, b).low || has_operand(table, a, ATOM_MIN, b) ||
           has_operand(table, b, ATOM_MAX, a) || dim_is_non_negative(table, dim_sub(table, b, a));
}

static int64_t intern_commutative(struct dim_table *table, enum atom_kind kind, int64_t a, int64_t b)
{
    return dim_intern_function(table, kind, min_i64(a, b), max_i64(a, b));
}

static int64_t extreme(struct dim_table *table, enum atom_kind kind, int64_t a, int64_t b)
{
    if (either_unknown(a, b))
        return DIM_UNKNOWN;
    if (never_above(table, a, b))
        return kind == ATOM_MIN ? a : b;
    if (never_above(table, b, a))
        return kind == ATOM_MIN ? b : a;
    return intern_commutative(table, kind, a, b);
}

int64_t dim_min(struct dim_table *table, int64_t a, int64_t b)
{
    return both_integers(a, b) ? min_i64(a, b) : extreme(table, ATOM_MIN, a, b);
}

int64_t dim_max(struct dim_table *table, int64_t a, int64_t b)
{
    return both_integers(a, b) ? max_i64(a, b) : extreme(table, ATOM_MAX, a, b);
}

/* Whether `a` is the result whenever the two broadcast. */
static bool absorbs(const struct dim_table *table, int64_t a, int64_t b)
{
    if (dim_range_of(table, a).low > 1 || has_operand(table, a, ATOM_BROADCAST, b))
        return true;
    /* A table of positions cut to the length, min(length, 512), broadcasts with the length only when it is equal. */
    const struct atom *cut = dim_sole_atom(table, b);
    return cut && cut->kind == ATOM_MIN && cut->a == a && cut->b >= 1;
}

int64_t dim_broadcast(struct dim_table *table, int64_t a, int64_t b)
{
    if (a == b || b == 1)
        return a;
    if (a == 1)
        return b;
    if (either_unknown(a, b) || both_integers(a, b))
        return DIM_UNKNOWN;
    if (dim_is_integer(a) || dim_is_integer(b))
        return max_i64(a, b);
    if (absorbs(table, a, b))
        return a;
    return absorbs(table, b, a) ? b : intern_commutative(table, ATOM_BROADCAST, a, b);
}

int64_t dim_apply(struct dim_table *table, enum atom_kind kind, int64_t a, int64_t b)
{
    switch (kind) {
    case ATOM_FLOOR_DIV:
        return dim_floor_div(table, a, b);
    case ATOM_MIN:
        return dim_min(table, a, b);
    case ATOM_MAX:
        return dim_max(table, a, b);
    default:
        return dim_broadcast(table, a, b);
    }
}
