/* The precisions that the options and a tuning file ask for, and what became of them. */
#ifndef RUNTIME_PRECISION_H
#define RUNTIME_PRECISION_H

#include "base/digest.h"
#include "base/text.h"
#include "passes/precision.h"
#include "restride/precision.h"

struct precision_settings {
    struct precision_choice choice;
    const char *tuning; /* the file's path, or NULL */
    struct digest tuned_model;
};

restride_status precision_settings_load(const restride_options *options, struct arena *arena,
                                        struct precision_settings *settings);

/* `model` is the digest of the model's files. */
restride_status check_tuned_model(const struct precision_settings *settings, struct digest model);

void write_tuning(const struct precision_choice *choice, struct digest model, struct text *text);

/* Before the model is planned. */
restride_status list_lowered_nodes(restride_model *model);

#endif
