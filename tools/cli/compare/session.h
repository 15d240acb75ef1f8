/* Talking to the sides' builds, which may be older or newer than this one. Functions that return a text return NULL
 * or the cause of a failure, which free() frees. */
#ifndef TOOLS_CLI_COMPARE_SESSION_H
#define TOOLS_CLI_COMPARE_SESSION_H

#include "interface.h"

struct session {
    struct comparison *comparison;
    struct workspace workspace;
    struct interface interface;
    double timeout; /* for each process; 0 until it is known how long one takes */
};

/* Runs "BINARY COMMAND MODEL", with the inputs, the side's options, and the arguments up to a NULL. */
char *run_side(struct session *session, int side, const char *command, const char *const *arguments);

/* Runs each side once, and sets the comparison's agreement. */
void compare_side_outputs(struct session *session);

/* Takes turns until the verdict is settled or the time is up. */
char *take_turns(struct session *session);

#endif
