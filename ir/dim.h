/* Symbolic dims. A dim is an int64_t that is either an integer or stands for an expression in the graph's table.
 *
 * Expressions are kept in a normal form, so two dims that compare equal are the same size for all inputs. On integers
 * the functions need no table, which lets one shape rule serve both loading and binding. */
#ifndef IR_DIM_H
#define IR_DIM_H

#include "base/text.h"

/* Expressions take the numbers just above INT64_MIN. Smaller integers are "minus infinity" in practice (the end of a
 * backward Slice), and dim_from_int raises them to this. */
#define DIM_LOWEST_INTEGER (INT64_MIN + ((int64_t)1 << 32))

/* A size that nothing is known about. Arithmetic on it gives it again, and so do overflow and division by zero.
 * Inference replaces it with a new symbol in each shape, so only shape rules and symbolic elements ever hold it. */
#define DIM_UNKNOWN INT64_MIN

struct dim_table;

static inline bool dim_is_integer(int64_t dim)
{
    return dim >= DIM_LOWEST_INTEGER;
}

static inline int64_t dim_from_int(int64_t value)
{
    return value < DIM_LOWEST_INTEGER ? DIM_LOWEST_INTEGER : value;
}

/* Whether both are known integers and differ: what a shape rule reports as an error. */
static inline bool dims_conflict(int64_t a, int64_t b)
{
    return a != b && dim_is_integer(a) && dim_is_integer(b);
}

struct dim_table *dim_table_create(void);
void dim_table_free(struct dim_table *table);

/* The whole table, so that every dim keeps its number. One that is read must be new. */
struct archive;
restride_status dim_table_archive(struct archive *archive, struct dim_table *table);

/* Fails if the table ever ran out of memory, which the functions below cannot report. */
restride_status dim_table_status(const struct dim_table *table);

/* A symbol that the sizes of the graph's inputs give a value. One name is one symbol; NULL makes a new, nameless one.
 */
int64_t dim_input_symbol(struct dim_table *table, const char *name);

/* Assumptions hold for nearly all inputs, and let the passes see that far more dims are equal. A new table makes them.
 */
void dim_table_forbid_assumptions(struct dim_table *table);
bool dim_table_may_assume(const struct dim_table *table);
bool dim_table_has_assumed(const struct dim_table *table);

/* As dim_input_symbol, where the name is only a hint. Axes of one name are assumed to have one size, or else each gets
 * a symbol of its own. */
int64_t dim_hinted_symbol(struct dim_table *table, const char *name);

/* Assumes that `dim` is positive or equal to `other`, and gives it back. If that is forbidden it gives DIM_UNKNOWN. */
int64_t dim_assume_size(struct dim_table *table, int64_t dim, int64_t other);

/* False if these sizes of the input symbols show that dim_assume_size was wrong. */
bool dim_assumed_sizes_hold(const struct dim_table *table, const int64_t *symbol_values);

/* A new symbol for a size that only binding can work out. */
int64_t dim_opaque_symbol(struct dim_table *table);

int64_t dim_add(struct dim_table *table, int64_t a, int64_t b);
int64_t dim_sub(struct dim_table *table, int64_t a, int64_t b);
int64_t dim_mul(struct dim_table *table, int64_t a, int64_t b);
int64_t dim_floor_div(struct dim_table *table, int64_t a, int64_t b);
int64_t dim_min(struct dim_table *table, int64_t a, int64_t b);
int64_t dim_max(struct dim_table *table, int64_t a, int64_t b);

/* The size that two dims broadcast to, given that they do. */
int64_t dim_broadcast(struct dim_table *table, int64_t a, int64_t b);

/* Whether that holds for all inputs. */
bool dim_is_non_negative(const struct dim_table *table, int64_t dim);

/* Whether the input symbols alone give it a value. */
bool dim_follows_from_inputs(const struct dim_table *table, int64_t dim);

/* Input symbols are numbered from 0 in the order of their making. */
size_t dim_input_symbol_count(const struct dim_table *table);

/* -1 unless the dim is just an input symbol. */
int dim_input_symbol_index(const struct dim_table *table, int64_t dim);

/* NULL unless the dim is just a symbol that was given a name. */
const char *dim_name(const struct dim_table *table, int64_t dim);

/* The outermost operation of a dim that is no integer, and unless that is DIM_SYMBOL its operands. */
struct dim_parts {
    enum { DIM_SYMBOL, DIM_SUM, DIM_PRODUCT, DIM_QUOTIENT, DIM_LEAST, DIM_MOST, DIM_BROADCAST } form;
    int64_t a, b;
};

struct dim_parts dim_take_apart(struct dim_table *table, int64_t dim);

/* The value for the given sizes of the input symbols, or DIM_UNKNOWN. */
int64_t dim_evaluate(const struct dim_table *table, int64_t dim, const int64_t *symbol_values);

/* Prints an expression such as "2*batch+min(length,512)". dim_parse reads it back and moves `*cursor` past it. */
void dim_print(const struct dim_table *table, int64_t dim, struct text *text);
restride_status dim_parse(struct dim_table *table, const char **cursor, int64_t *dim);

#endif
