/* What a symbolic dim is made of: a polynomial over atoms, stored once. Only the files behind dim.h include this. */
#ifndef IR_DIM_TABLE_H
#define IR_DIM_TABLE_H

#include "ir/dim.h"

enum { MAX_DEGREE = 6, MAX_TERMS = 16 };

/* The least and the greatest value. -INT64_MAX and INT64_MAX stand for no bound. */
struct dim_range {
    int64_t low, high;
};

struct dim_facts {
    struct dim_range range;
    int weight; /* the size of the expression as a tree, which bounds the work and the depth of any walk over it */
    bool is_opaque;
};

enum atom_kind { ATOM_INPUT, ATOM_OPAQUE, ATOM_FLOOR_DIV, ATOM_MIN, ATOM_MAX, ATOM_BROADCAST };

struct atom {
    enum atom_kind kind;
    int64_t a, b;      /* the operands of a function */
    const char *label; /* how a symbol prints */
    bool is_named;
    int input_index;
    struct dim_facts facts;
};

struct term {
    int64_t coefficient;
    uint32_t atoms[MAX_DEGREE]; /* their numbers, which start at 1, in descending order and then zeros */
};

/* The terms are in descending lexicographic order of their atoms, so a constant comes last. None is zero. */
struct polynomial {
    int count;
    bool overflowed;
    struct term terms[MAX_TERMS];
};

/* A dim that is not known, or not the table's, has overflowed. */
struct polynomial dim_expand(const struct dim_table *table, int64_t dim);
int64_t dim_intern(struct dim_table *table, const struct polynomial *polynomial);

/* A function of two known dims, as it stands. */
int64_t dim_intern_function(struct dim_table *table, enum atom_kind kind, int64_t a, int64_t b);

/* The nameless symbol that prints with this number, which is made if there is none. */
int64_t dim_numbered_symbol(struct dim_table *table, enum atom_kind kind, int64_t number);

const struct atom *dim_atom(const struct dim_table *table, uint32_t number);

/* NULL unless the dim is just one atom. */
const struct atom *dim_sole_atom(const struct dim_table *table, int64_t dim);

struct dim_range dim_range_of(const struct dim_table *table, int64_t dim);

/* Applies dim_floor_div, dim_min, dim_max or dim_broadcast. */
int64_t dim_apply(struct dim_table *table, enum atom_kind kind, int64_t a, int64_t b);

#endif
