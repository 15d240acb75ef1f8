/* The inputs that both sides get, and the names of their outputs. */
#ifndef TOOLS_CLI_COMPARE_INTERFACE_H
#define TOOLS_CLI_COMPARE_INTERFACE_H

#include "../workspace.h"
#include "comparison.h"

struct interface {
    struct words input_arguments; /* "-i", "NAME=FILE" and so on */
    struct words output_names[SIDE_COUNT];
    bool is_unknown; /* this build cannot load a model, which another build still may */
};

/* Checks that the models take the same inputs, and writes the user's or made-up ones for both. Returns NULL or the
 * cause of a failure. */
char *prepare_interface(struct workspace *workspace, struct comparison *comparison, struct interface *interface);
void interface_free(struct interface *interface);

#endif
