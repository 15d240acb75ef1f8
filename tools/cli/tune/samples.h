/* The user's samples, each as the -i arguments of one run, and how far a model's outputs on them are from float32's. */
#ifndef TOOLS_CLI_TUNE_SAMPLES_H
#define TOOLS_CLI_TUNE_SAMPLES_H

#include "../runner.h"

struct sample {
    struct string_list arguments; /* it owns them */
    restride_items *expected;     /* for each output */
};

struct samples {
    struct sample *items;
    size_t count, output_count;
};

/* Each function complains if it fails. Free the samples also then. */
bool samples_find(const restride_model *model, const struct string_list *arguments, struct samples *samples);
void samples_free(struct samples *samples);

/* Keeps the runner's outputs as the expected ones. */
bool samples_record(struct samples *samples, struct runner *runner);

/* The largest difference from an expected output, as a share of that output's largest magnitude. It is infinite if
 * anything but a finite float differs. It looks at no more samples once the error is past `enough`. */
bool samples_error(const struct samples *samples, struct runner *runner, double enough, double *error);

#endif
