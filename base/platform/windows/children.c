#include "base/platform/paths.h"
#include "base/platform/process.h"
#include "base/platform/program.h"
#include "base/platform/windows/win32.h"

#include <errno.h>

enum { FAILED_STATUS = 2, POLL_MILLISECONDS = 200 };

static struct child_outcome failure(const char *cause)
{
    struct child_outcome outcome = {CHILD_FAILED};
    (void)snprintf(outcome.cause, sizeof outcome.cause, "it cannot be started: %s", cause);
    return outcome;
}

/* So that CommandLineToArgvW reads it back: backslashes count double before a quote. */
static char *append_quoted(char *end, const char *argument)
{
    *end++ = '"';
    for (size_t backslashes = 0;; argument++) {
        if (*argument == '"' || !*argument) {
            const size_t escapes = backslashes + (*argument == '"');
            end = (char *)memset(end, '\\', escapes) + escapes;
        }
        if (!*argument)
            return stpcpy(end, "\" ");
        backslashes = *argument == '\\' ? backslashes + 1 : 0;
        *end++ = *argument;
    }
}

static wchar_t *command_line(char *const *arguments)
{
    size_t bytes = 1;
    for (char *const *argument = arguments; *argument; argument++)
        bytes += 2 * strlen(*argument) + strlen("\"\" ");
    char *line = calloc(bytes, 1), *end = line;
    for (char *const *argument = arguments; line && *argument; argument++)
        end = append_quoted(end, *argument);
    wchar_t *wide = line ? to_wide(line) : NULL;
    free(line);
    return wide;
}

/* A bare name is looked for in PATH, and not in the working folder. NULL, or the obstacle. */
static const char *find_program(const char *name, wchar_t path[PATH_MAX])
{
    const char *folders = path_name(name) == name ? environment_variable("PATH") : ".";
    wchar_t *wide_folders = to_wide(folders ? folders : ""), *wide_name = to_wide(name);
    const DWORD count =
        wide_folders && wide_name ? SearchPathW(wide_folders, wide_name, L".exe", PATH_MAX, path, NULL) : 0;
    free(wide_folders);
    free(wide_name);
    if (!count || count >= PATH_MAX)
        return strerror(ENOENT);
    /* A batch file would have its arguments read as commands. */
    return count > 4 && _wcsicmp(path + count - 4, L".exe") == 0 ? NULL : "it is not an .exe file";
}

static struct child_outcome await_child(HANDLE process, HANDLE job, double timeout)
{
    for (const double start = monotonic_seconds(); WaitForSingleObject(process, POLL_MILLISECONDS) == WAIT_TIMEOUT;)
        if (ending_is_due() || (timeout > 0 && monotonic_seconds() - start > timeout)) {
            TerminateJobObject(job, FAILED_STATUS);
            TerminateProcess(process, FAILED_STATUS);
            WaitForSingleObject(process, INFINITE);
            return (struct child_outcome){ending_is_due() ? CHILD_INTERRUPTED : CHILD_TIMED_OUT};
        }
    DWORD status = FAILED_STATUS;
    GetExitCodeProcess(process, &status);
    struct child_outcome outcome = {ending_is_due() ? CHILD_INTERRUPTED : CHILD_EXITED, (int)status};
    if (outcome.kind == CHILD_EXITED && status >= ERROR_SEVERITY_ERROR) {
        outcome.kind = CHILD_FAILED;
        (void)snprintf(outcome.cause, sizeof outcome.cause, "it crashed with status 0x%lx", status);
    }
    return outcome;
}

/* A job holds whatever it starts, and ends with this process at the latest. */
static struct child_outcome run_program(const struct child *child, HANDLE log, HANDLE nothing)
{
    wchar_t program[PATH_MAX];
    const char *obstacle = find_program(child->arguments[0], program);
    wchar_t *line = obstacle ? NULL : command_line(child->arguments);
    if (!line)
        return failure(obstacle ? obstacle : strerror(errno));
    SetHandleInformation(log, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
    SetHandleInformation(nothing, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
    STARTUPINFOW start = {sizeof start, .dwFlags = STARTF_USESTDHANDLES, .hStdInput = nothing,
                          .hStdOutput = child->logs_output ? log : nothing, .hStdError = log};
    PROCESS_INFORMATION started;
    if (!CreateProcessW(program, line, NULL, NULL, TRUE, CREATE_SUSPENDED, NULL, NULL, &start, &started)) {
        const char *cause = describe_last_error();
        free(line);
        return failure(cause);
    }
    free(line);
    HANDLE job = CreateJobObjectW(NULL, NULL);
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {.BasicLimitInformation.LimitFlags =
                                                       JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE};
    SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits);
    AssignProcessToJobObject(job, started.hProcess);
    ResumeThread(started.hThread);
    const struct child_outcome outcome = await_child(started.hProcess, job, child->timeout);
    CloseHandle(started.hThread);
    CloseHandle(started.hProcess);
    CloseHandle(job);
    return outcome;
}

static struct child_outcome call_function(const struct child *child, int log)
{
    const int error_stream = _fileno(stderr), earlier = _dup(error_stream);
    fflush(stderr);
    if (earlier >= 0)
        _dup2(log, error_stream);
    const bool has_succeeded = child->function(child->context);
    fflush(stderr);
    if (earlier >= 0) {
        _dup2(earlier, error_stream);
        (void)close(earlier);
    }
    return (struct child_outcome){CHILD_EXITED, has_succeeded ? 0 : FAILED_STATUS};
}

struct child_outcome child_run(const struct child *child, const char *log_path)
{
    fflush(stdout);
    const int log = open(log_path, O_WRONLY | O_CREAT | O_TRUNC), nothing = open("NUL", O_RDWR);
    const struct child_outcome outcome = log < 0 || nothing < 0 ? failure(strerror(errno))
                                         : child->arguments     ? run_program(child, handle_of(log), handle_of(nothing))
                                                                : call_function(child, log);
    if (log >= 0)
        (void)close(log);
    if (nothing >= 0)
        (void)close(nothing);
    return outcome;
}
