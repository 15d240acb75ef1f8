/* Operators that a host or an extension library adds. */
#ifndef RESTRIDE_CUSTOM_OP_H
#define RESTRIDE_CUSTOM_OP_H

#include "restride/types.h"

#ifdef __cplusplus
extern "C" {
#endif

#define RESTRIDE_LAYOUT_BIT(layout) (1U << (layout))

typedef struct restride_custom_call {
    void *user_data;
    restride_attrs attrs;
    size_t input_count;
    size_t output_count;
    const restride_desc *inputs; /* an omitted input has the type RESTRIDE_UNDEFINED */
    restride_desc *outputs;

    /* Set for `run` only. Operands of rank 3 or more are dense in `layout`, and the others are planar. */
    restride_layout layout;
    const void *const *input_data;
    void *const *output_data;
} restride_custom_call;

/* The callbacks return NULL for success, or else a message, which is copied at once. */
typedef struct restride_custom_op {
    size_t struct_size; /* sizeof(restride_custom_op) */
    const char *domain;
    const char *name;
    uint32_t layouts; /* RESTRIDE_LAYOUT_BIT of each layout that `run` accepts */
    void *user_data;

    /* Sets the type and shape of each output. While a model loads, a negative dim stands for a size that is not yet
     * known: copy it to say "the same size", or give -1. A rank of -1 is unknown too. Requests that meet new shapes at
     * the same time call this at the same time. */
    const char *(*infer)(const restride_custom_call *call);

    /* Requests that run at the same time call this at the same time. */
    const char *(*run)(const restride_custom_call *call);
} restride_custom_op;

/* An extension library defines this function. It returns its operators, followed by NULL. */
RESTRIDE_API const restride_custom_op *const *restride_extension_ops(void);

#ifdef __cplusplus
}
#endif

#endif
