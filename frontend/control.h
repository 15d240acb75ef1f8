/* Builds If and Loop for any format. The format's own function fills each body. */
#ifndef FRONTEND_CONTROL_H
#define FRONTEND_CONTROL_H

#include "ir/build/builder.h"

struct values {
    struct value **items;
    size_t count;
};

/* Builds one body's nodes with `builder`, from `inputs`, and sets its outputs. It may be called more than once, and
 * with the graph of the node itself where no body is needed. */
struct body_source {
    restride_status (*fill)(void *context, struct builder *builder, struct value *const *inputs,
                            struct value **outputs);
    void *context;
};

/* The branches' inputs stand for the captured values. With a condition that is known while loading, the nodes of that
 * branch take the If's place. */
restride_status build_if(struct builder *builder, struct value *condition, struct values captured,
                         const struct body_source branches[2], struct values outputs);

struct loop_spec {
    struct value *most_iterations, *condition; /* NULL: no such limit */
    struct values carried, captured;
    struct body_source body; /* its inputs and outputs are as in ir/body.h */
    bool has_vector_counter; /* the iteration's number has the shape [1], and is no scalar */
};

/* The outputs are the carried values and then the stacked ones. */
restride_status build_loop(struct builder *builder, const struct loop_spec *spec, struct values outputs);

#endif
