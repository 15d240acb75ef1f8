#include "base/platform/program.h"

#include "base/platform/process.h"
#include "base/platform/threads.h"
#include "base/platform/unix/variants.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { USUAL_COLUMNS = 80, FAILED_STATUS = 2 };

const char usual_python[] = "python3";

char **program_start(char **arguments)
{
    /* Past a limit on file sizes a write should fail, so that the partial file is removed. */
    signal(SIGXFSZ, SIG_IGN);
    return arguments;
}

int terminal_columns(void)
{
    struct winsize window;
    if (!isatty(STDERR_FILENO))
        return 0;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col ? window.ws_col : USUAL_COLUMNS;
}

FILE *memory_stream_open(struct memory_file *file)
{
    return file->stream = open_memstream(&file->text, &file->length);
}

char *memory_stream_close(struct memory_file *file)
{
    const bool failed = ferror(file->stream);
    return fclose(file->stream) != 0 || failed ? NULL : file->text;
}

/* Signals */

enum { ENDING_COUNT = 4 };
static const int endings[ENDING_COUNT] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
static struct sigaction earlier_actions[ENDING_COUNT];
static volatile sig_atomic_t due_ending;

static void note_ending(int number)
{
    due_ending = number;
}

void endings_hold(bool yields_to_second)
{
    const struct sigaction noting = {.sa_handler = note_ending,
                                     .sa_flags = yields_to_second ? (int)SA_RESETHAND : SA_RESTART};
    for (int i = 0; i < ENDING_COUNT; i++)
        if (sigaction(endings[i], NULL, &earlier_actions[i]) == 0 && earlier_actions[i].sa_handler != SIG_IGN)
            sigaction(endings[i], &noting, NULL);
}

bool ending_is_due(void)
{
    return due_ending != 0;
}

void endings_release(void)
{
    for (int i = 0; i < ENDING_COUNT; i++)
        sigaction(endings[i], &earlier_actions[i], NULL);
    if (due_ending) {
        raise(due_ending);
        _exit(FAILED_STATUS);
    }
}

static struct sigaction hosts_action;
static void (*interrupt_listener)(bool host_knows);

static void pass_interrupt_on(int number)
{
    hosts_action.sa_handler(number);
    interrupt_listener(true);
}

bool interrupts_watch(void (*notify)(bool host_knows))
{
    struct sigaction action;
    if (sigaction(SIGINT, NULL, &action) != 0 || action.sa_flags & SA_SIGINFO || action.sa_handler == SIG_DFL ||
        action.sa_handler == SIG_IGN)
        return false;
    hosts_action = action;
    interrupt_listener = notify;
    action.sa_handler = pass_interrupt_on;
    sigaction(SIGINT, &action, NULL);
    return true;
}

void interrupts_stop_watching(void)
{
    sigaction(SIGINT, &hosts_action, NULL);
}

/* Children */

/* It leads a process group, so that whatever a wrapper script starts can be ended with it. */
static _Noreturn void become_child(const struct child *child, const char *log_path)
{
    setpgid(0, 0);
    end_with_parent();
    endings_release();
    const int nothing = open("/dev/null", O_RDWR), log = open(log_path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (dup2(nothing, STDIN_FILENO) < 0 || dup2(child->logs_output ? log : nothing, STDOUT_FILENO) < 0 ||
        dup2(log, STDERR_FILENO) < 0)
        _exit(FAILED_STATUS);
    if (!child->arguments)
        _exit(child->function(child->context) ? 0 : FAILED_STATUS);
    execvp(child->arguments[0], child->arguments);
    fprintf(stderr, "it cannot be started: %s\n", strerror(errno));
    _exit(FAILED_STATUS);
}

static void wake(int number)
{
    (void)number;
}

struct child_outcome child_run(const struct child *child, const char *log)
{
    /* A handler cuts the sleep short. If the signal came ignored, children could not be waited for. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = wake, .sa_flags = SA_RESTART}, NULL);
    struct child_outcome outcome = {CHILD_FAILED};
    fflush(stdout);
    const pid_t pid = fork();
    if (pid < 0) {
        (void)snprintf(outcome.cause, sizeof outcome.cause, "no process can be started: %s", strerror(errno));
        return outcome;
    }
    if (pid == 0)
        become_child(child, log);
    setpgid(pid, pid);
    int status = 0;
    for (const double start = monotonic_seconds(); waitpid(pid, &status, WNOHANG) == 0; thread_sleep(0.2))
        if (due_ending || (child->timeout > 0 && monotonic_seconds() - start > child->timeout)) {
            kill(-pid, SIGKILL);
            waitpid(pid, NULL, 0);
            return (struct child_outcome){due_ending ? CHILD_INTERRUPTED : CHILD_TIMED_OUT};
        }
    if (!WIFSIGNALED(status))
        return (struct child_outcome){CHILD_EXITED, WEXITSTATUS(status)};
    (void)snprintf(outcome.cause, sizeof outcome.cause, "it was ended by signal %d (%s)", WTERMSIG(status),
                   strsignal(WTERMSIG(status)));
    return outcome;
}
