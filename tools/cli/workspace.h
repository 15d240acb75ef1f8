/* A temporary folder and the child processes that work in it, one at a time. While it is open, signals that would end
 * the program are held back until the child is gone and the folder removed. */
#ifndef TOOLS_CLI_WORKSPACE_H
#define TOOLS_CLI_WORKSPACE_H

#include "support.h"

struct workspace {
    char *folder;
    char *log; /* the file that has the last child's standard error */
};

/* Opening complains if it fails, and closing erases the line of progress. */
bool workspace_open(struct workspace *workspace);
void workspace_close(struct workspace *workspace);

/* NULL if the child succeeded, or else the cause, which free() frees. Does not return if the user interrupts. */
char *workspace_run(struct workspace *workspace, const struct child *child);

/* The end of the log, without the last line break. free() frees it. */
char *workspace_read_log(const struct workspace *workspace);

#endif
