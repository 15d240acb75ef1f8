/* Which nodes of a model may round to bfloat16, and the file that keeps such a choice. */
#ifndef RESTRIDE_PRECISION_H
#define RESTRIDE_PRECISION_H

#include "restride/restride.h"

#ifdef __cplusplus
extern "C" {
#endif

/* "f32" or "bf16"; NULL for any other number. */
RESTRIDE_API const char *restride_precision_name(restride_precision precision);

typedef struct restride_lowered_node {
    const char *name; /* as restride_node_precision takes it */
    const char *op;
} restride_lowered_node;

/* The nodes whose precision is bfloat16, each name once. NULL past the last. */
RESTRIDE_API const restride_lowered_node *restride_model_lowered_node(const restride_model *model, size_t index);

/* What to tell a user who asked for bfloat16 and gets less than that suggests; else NULL. */
RESTRIDE_API const char *restride_model_precision_note(const restride_model *model);

/* The text of a tuning file that gives this model, and no other, the precisions in the options. */
RESTRIDE_API restride_status restride_tuning_text(const char *path, const restride_options *options, char **text);

#ifdef __cplusplus
}
#endif

#endif
