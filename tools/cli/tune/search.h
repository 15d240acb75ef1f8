/* Chooses the nodes to lower: as much of the estimated time as an error allows. */
#ifndef TOOLS_CLI_TUNE_SEARCH_H
#define TOOLS_CLI_TUNE_SEARCH_H

#include "samples.h"

struct layer {
    char *name, *op;
    double time;  /* estimated, in float32; what lowering saves is taken to be a like share of each */
    double error; /* with it alone lowered; NAN if that was not tried */
    bool is_lowered;
};

struct search {
    const char *model;
    restride_options options;
    const struct samples *samples;
    double limit;
    const struct input_settings *input_settings;
    struct layer *layers;
    size_t layer_count;
    double error; /* of the result */
};

/* It complains if it fails. The layers come back in another order. */
bool search_precisions(struct search *search);

/* The options for the layers as they are marked. free() frees their node_precisions. */
restride_options options_for_layers(const struct search *search);

#endif
