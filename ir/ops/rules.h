/* The parts that rules for types and shapes share. A `role` names an operand in messages, as in "the axes". */
#ifndef IR_OPS_RULES_H
#define IR_OPS_RULES_H

#include "ir/ops/definitions.h"
#include "ir/ops/tensor.h"

#include <inttypes.h>

enum type_class { FLOATS, INTEGERS, NUMBERS, BOOLS };

/* These accept an omitted input. */
restride_status require_class(const struct op_call *call, size_t index, enum type_class wanted);
restride_status require_same_type(const struct op_call *call, size_t index, size_t other);
restride_status require_one_element(const struct op_call *call, size_t index, const char *role);
restride_status require_input_shape(const struct op_call *call, size_t index, const restride_shape *wanted,
                                    const char *role);

/* As call_input, where an empty vector counts as omitted too. */
const struct tensor *input_unless_empty(const struct op_call *call, size_t index);

/* Every input has the type of the first, and so has output 0. */
restride_status types_all_same(const struct op_call *call);
restride_status types_all_floats(const struct op_call *call);
restride_status types_all_numbers(const struct op_call *call);
restride_status types_all_bools(const struct op_call *call);

/* Every output has the type of input 0, and the other inputs are integers. */
restride_status types_data_and_integers(const struct op_call *call);

/* Output 0 has the type that the attribute `to` names. */
restride_status type_from_to_attr(const struct op_call *call);

restride_status shape_of_first_input(const struct op_call *call);
restride_status shape_of_broadcast_inputs(const struct op_call *call);

restride_status require_rank(const struct tensor *tensor, int least, const char *role);

/* Gives the shape that many unknown dims. A negative rank is an unknown one. */
restride_status set_unknown_dims(restride_shape *shape, int64_t rank);

/* Of two dims that must be equal, the one that says more. */
static inline int64_t dim_merge(int64_t a, int64_t b)
{
    return dim_is_integer(b) || a == DIM_UNKNOWN ? b : a;
}

/* Whether they are known to differ. */
bool shapes_conflict(const restride_shape *a, const restride_shape *b);

int64_t dims_product(struct dim_table *table, const restride_shape *shape, int first, int end);

/* For a positive divisor. */
int64_t dim_ceil_div(struct dim_table *table, int64_t dim, int64_t divisor);

/* `result` may be `a` or `b`. */
restride_status broadcast_shapes(struct dim_table *table, const restride_shape *a, const restride_shape *b,
                                 restride_shape *result);
restride_status require_broadcasts_to(const restride_shape *shape, const restride_shape *target, const char *role);

/* Turns an axis that may count from the end into one from the front. */
restride_status resolve_axis(int64_t given, int rank, int *axis);
restride_status resolve_axis_attr(const struct op_call *call, int rank, int *axis);

/* The same for a list without repeats, which also gives their bits. `axes` may be NULL. */
restride_status resolve_axes(const int64_t *given, size_t count, int rank, int *axes, unsigned *mask);

/* An element of an integer input as a dim, from its data or its symbolic elements; or DIM_UNKNOWN. Values that no dim
 * can hold are saturated. */
int64_t dim_at(const struct tensor *tensor, int64_t index);

/* The elements of a short integer input, as dims. */
struct dim_list {
    int count;     /* 0 for an omitted input, and -1 if it is not known */
    bool is_known; /* whether all are integers */
    int64_t items[MAX_SYMBOLIC_ELEMENTS];
};

restride_status read_dim_list(const struct op_call *call, size_t index, const char *role, struct dim_list *list);

#endif
