/* Running a model in the user's own OpenVINO, through its Python package and in a process of its own. */
#ifndef TOOLS_CLI_OPENVINO_RUN_H
#define TOOLS_CLI_OPENVINO_RUN_H

#include "runner.h"

struct openvino_run {
    char *version; /* NULL if OpenVINO was not asked */
    char *failure; /* NULL if there are outputs */
    restride_tensor *outputs;
    size_t output_count;
    bool is_coarse; /* the model quantises or has half floats, so that another order of sums moves a result far */
    bool is_random;
};

/* Gives the model at `path` the runner's inputs, and asks for the runner's outputs, all by name. */
struct openvino_run openvino_run(const char *path, const struct runner *like);
void openvino_run_free(struct openvino_run *run);

#endif
