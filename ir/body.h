/* The body of an If, Loop or Stage is a closed graph with symbols of its own. What it reads of the graph around it is
 * an input of its node, or a constant that the two share. */
#ifndef IR_BODY_H
#define IR_BODY_H

#include "base/map.h"
#include "ir/graph.h"

enum { DEEPEST_BODY = 32 };

/* A Loop's inputs are the most iterations, the condition, the carried values and the captured ones. Its body's are the
 * iteration's number and then the same. The body gives the condition, the carried values and those to stack. */
enum { LOOP_FIRST_CARRIED_INPUT = 2, LOOP_FIRST_CARRIED_OUTPUT = 1 };

/* An If's inputs are the condition and then those of both its bodies. */
enum { THEN_BODY = 0, ELSE_BODY = 1 };

restride_status graph_add_body(struct graph *owner, const char *name, struct graph **body);

/* Frees the owner's newest body, which no node may have. */
void graph_drop_last_body(struct graph *owner);

/* Gives one graph inputs that stand for values of another. A zeroed `symbols` is empty. */
struct input_copier {
    const struct graph *from;
    struct graph *to;
    struct map symbols; /* dims that are equal in `from` stay so */
};

/* A dim of DIM_UNKNOWN becomes a symbol of its own. */
restride_status copy_as_input(struct input_copier *copier, const char *name, const struct tensor *like,
                              struct value **input);

/* What holds of both: the dims that differ become DIM_UNKNOWN, and ranks that differ -1. */
restride_shape shape_of_either(const restride_shape *a, const restride_shape *b);

/* Turns all dims but the integers into DIM_UNKNOWN. */
restride_shape integer_dims_of(const restride_shape *shape);

/* Whether no plan can hold the node, so that the interpreter must run it. */
bool node_is_interpreted(const struct node *node);

#endif
