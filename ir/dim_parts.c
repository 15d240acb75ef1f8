#include "ir/dim_table.h"

#include <string.h>

static int64_t dim_of_term(struct dim_table *table, struct term term)
{
    return dim_intern(table, &(struct polynomial){.count = 1, .terms = {term}});
}

struct dim_parts dim_take_apart(struct dim_table *table, int64_t dim)
{
    static const struct dim_parts functions[] = {[ATOM_FLOOR_DIV] = {DIM_QUOTIENT},
                                                 [ATOM_MIN] = {DIM_LEAST},
                                                 [ATOM_MAX] = {DIM_MOST},
                                                 [ATOM_BROADCAST] = {DIM_BROADCAST}};
    const struct atom *atom = dim_sole_atom(table, dim);
    if (atom)
        return (struct dim_parts){functions[atom->kind].form, atom->a, atom->b};
    struct polynomial polynomial = dim_expand(table, dim);
    if (polynomial.overflowed || !polynomial.count)
        return (struct dim_parts){DIM_SYMBOL};
    struct term last = polynomial.terms[--polynomial.count];
    if (polynomial.count)
        return (struct dim_parts){DIM_SUM, dim_intern(table, &polynomial), dim_of_term(table, last)};
    const struct term factor = {1, {last.atoms[0]}};
    memmove(last.atoms, last.atoms + 1, (MAX_DEGREE - 1) * sizeof *last.atoms);
    last.atoms[MAX_DEGREE - 1] = 0;
    return (struct dim_parts){DIM_PRODUCT, dim_of_term(table, factor), dim_of_term(table, last)};
}
