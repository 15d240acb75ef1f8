#include "workspace.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LOG_TAIL_BYTES = 2000, OPEN_FOLDERS = 8 };

static void hold_signals(struct workspace *workspace)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigemptyset(&workspace->awaited);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        struct sigaction action;
        if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&workspace->awaited, endings[i]);
    }
    /* If it came ignored, children could not be waited for. */
    signal(SIGCHLD, SIG_DFL);
    sigaddset(&workspace->awaited, SIGCHLD);
    sigprocmask(SIG_BLOCK, &workspace->awaited, &workspace->previous_mask);
}

bool workspace_open(struct workspace *workspace)
{
    const char *variable = getenv("TMPDIR"), *parent = variable && *variable ? variable : "/tmp";
    hold_signals(workspace);
    workspace->folder = format_string("%s/restride-XXXXXX", parent);
    if (!mkdtemp(workspace->folder)) {
        complain("cannot create a temporary folder in %s: %s", parent, strerror(errno));
        free(workspace->folder);
        sigprocmask(SIG_SETMASK, &workspace->previous_mask, NULL);
        return false;
    }
    workspace->log = format_string("%s/log", workspace->folder);
    return true;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

void workspace_close(struct workspace *workspace)
{
    show_progress("%s", "");
    nftw(workspace->folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    free(workspace->folder);
    free(workspace->log);
    sigprocmask(SIG_SETMASK, &workspace->previous_mask, NULL);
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

/* It leads a process group, so that whatever a wrapper script starts can be ended with it. */
static _Noreturn void become_child(const struct workspace *workspace, const struct child *child)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_SETMASK, &workspace->previous_mask, NULL);
    const int nothing = open("/dev/null", O_RDWR), log = open(workspace->log, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (dup2(nothing, STDIN_FILENO) < 0 || dup2(child->logs_output ? log : nothing, STDOUT_FILENO) < 0 ||
        dup2(log, STDERR_FILENO) < 0)
        _exit(EXIT_BAD_INPUT);
    if (!child->arguments)
        _exit(child->function(child->context) ? EXIT_OK : EXIT_BAD_INPUT);
    execvp(child->arguments[0], child->arguments);
    complain("it cannot be started: %s", strerror(errno));
    _exit(EXIT_BAD_INPUT);
}

static void end_child(pid_t pid)
{
    kill(-pid, SIGKILL);
    waitpid(pid, NULL, 0);
}

/* False if the time ran out. */
static bool await_child(struct workspace *workspace, pid_t pid, double timeout, int *status)
{
    const double start = seconds_now();
    while (waitpid(pid, status, WNOHANG) == 0) {
        if (timeout > 0 && seconds_now() - start > timeout) {
            end_child(pid);
            return false;
        }
        const int received = sigtimedwait(&workspace->awaited, NULL, &(struct timespec){.tv_sec = 1});
        if (received > 0 && received != SIGCHLD) {
            end_child(pid);
            workspace_close(workspace);
            raise(received);
            _exit(EXIT_BAD_INPUT);
        }
    }
    return true;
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
    char *log = workspace_read_log(workspace), *cause;
    if (WIFSIGNALED(status))
        cause = format_string("it was ended by signal %d (%s)", WTERMSIG(status), strsignal(WTERMSIG(status)));
    else if (*log)
        cause = format_string("%s", last_complaint(log));
    else
        cause = format_string("it ended with status %d and no message", WEXITSTATUS(status));
    free(log);
    return cause;
}

char *workspace_run(struct workspace *workspace, const struct child *child)
{
    fflush(stdout);
    const pid_t pid = fork();
    if (pid < 0)
        return format_string("no process can be started: %s", strerror(errno));
    if (pid == 0)
        become_child(workspace, child);
    setpgid(pid, pid);
    int status = 0;
    if (!await_child(workspace, pid, child->timeout, &status))
        return format_string("it had not ended after %.0f s", child->timeout);
    return status == 0 ? NULL : describe_failure(workspace, status);
}
