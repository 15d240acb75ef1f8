#include "workspace.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LOG_TAIL_BYTES = 2000 };

bool workspace_open(struct workspace *workspace)
{
    const char *parent = temporary_folder();
    endings_hold(false);
    workspace->folder = format_string("%s/restride-XXXXXX", parent);
    if (!mkdtemp(workspace->folder)) {
        complain("cannot create a temporary folder in %s: %s", parent, strerror(errno));
        free(workspace->folder);
        endings_release();
        return false;
    }
    workspace->log = format_string("%s/log", workspace->folder);
    return true;
}

void workspace_close(struct workspace *workspace)
{
    show_progress("%s", "");
    remove_tree(workspace->folder);
    free(workspace->folder);
    free(workspace->log);
    endings_release();
}

char *workspace_read_log(const struct workspace *workspace)
{
    char *text = allocate(LOG_TAIL_BYTES + 1, 1);
    FILE *file = fopen(workspace->log, "r");
    if (!file)
        return text;
    if (fseek(file, -LOG_TAIL_BYTES, SEEK_END) != 0)
        rewind(file);
    for (size_t length = fread(text, 1, LOG_TAIL_BYTES, file); length && text[length - 1] == '\n'; length--)
        text[length - 1] = '\0';
    fclose(file);
    return text;
}

/* Restride's last complaint is the cause, and those before it are notices. */
static const char *last_complaint(const char *log)
{
    static const char prefix[] = "restride: ";
    const char *last = log;
    for (const char *at = strstr(log, prefix); at; at = strstr(at + 1, prefix))
        if (at == log || at[-1] == '\n')
            last = at + strlen(prefix);
    return last;
}

static char *describe_failure(const struct workspace *workspace, int status)
{
    char *log = workspace_read_log(workspace);
    char *cause = *log ? format_string("%s", last_complaint(log))
                       : format_string("it ended with status %d and no message", status);
    free(log);
    return cause;
}

char *workspace_run(struct workspace *workspace, const struct child *child)
{
    const struct child_outcome outcome =
        ending_is_due() ? (struct child_outcome){CHILD_INTERRUPTED} : child_run(child, workspace->log);
    if (ending_is_due())
        workspace_close(workspace);
    if (outcome.kind == CHILD_TIMED_OUT)
        return format_string("it had not ended after %.0f s", child->timeout);
    if (outcome.kind == CHILD_FAILED)
        return format_string("%s", outcome.cause);
    return outcome.status == 0 ? NULL : describe_failure(workspace, outcome.status);
}
