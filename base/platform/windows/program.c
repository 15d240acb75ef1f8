#include "base/platform/program.h"

#include "base/platform/paths.h"
#include "base/platform/windows/win32.h"

#include <shellapi.h>
#include <stdatomic.h>

const char usual_python[] = "python";

static UINT earlier_code_page;

static void restore_console(void)
{
    fflush(stdout);
    SetConsoleOutputCP(earlier_code_page);
}

char **program_start(char **arguments)
{
    /* The console is shared with the shell, which gets its code page back. */
    if ((earlier_code_page = GetConsoleOutputCP()) && SetConsoleOutputCP(CP_UTF8))
        atexit(restore_console);
    _setmode(_fileno(stdout), O_BINARY);
    _setmode(_fileno(stderr), O_BINARY);
    int count = 0;
    wchar_t **wide = CommandLineToArgvW(GetCommandLineW(), &count);
    arguments = wide ? calloc((size_t)count + 1, sizeof *arguments) : NULL;
    for (int i = 0; arguments && i < count; i++)
        if (!(arguments[i] = from_wide(wide[i])))
            arguments = NULL;
    LocalFree(wide);
    return arguments;
}

char *program_path(void)
{
    wchar_t path[PATH_MAX];
    const DWORD count = GetModuleFileNameW(NULL, path, PATH_MAX);
    return count && count < PATH_MAX ? from_wide(path) : NULL;
}

/* A console that cannot erase a line does not count. */
int terminal_columns(void)
{
    HANDLE console = GetStdHandle(STD_ERROR_HANDLE);
    CONSOLE_SCREEN_BUFFER_INFO screen;
    DWORD mode;
    if (!GetConsoleMode(console, &mode) || !SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) ||
        !GetConsoleScreenBufferInfo(console, &screen))
        return 0;
    return screen.srWindow.Right - screen.srWindow.Left + 1;
}

/* Streams in memory. These are temporary files, which stay in the cache; the last one serves again. */

static _Atomic(FILE *) spare_stream;

FILE *memory_stream_open(struct memory_file *file)
{
    if ((file->stream = atomic_exchange(&spare_stream, NULL)))
        return file->stream;
    wchar_t *folder = to_wide(temporary_folder()), path[MAX_PATH];
    const bool has_name = folder && GetTempFileNameW(folder, L"rst", 0, path);
    free(folder);
    return file->stream = has_name ? _wfopen(path, L"w+bTDN") : NULL;
}

char *memory_stream_close(struct memory_file *file)
{
    const int64_t length = fflush(file->stream) == 0 && !ferror(file->stream) ? _ftelli64(file->stream) : -1;
    file->length = (size_t)length;
    file->text = length < 0 ? NULL : calloc(file->length + 1, 1);
    rewind(file->stream);
    if (file->text && fread(file->text, 1, file->length, file->stream) != file->length) {
        free(file->text);
        file->text = NULL;
    }
    rewind(file->stream);
    FILE *earlier = atomic_exchange(&spare_stream, file->stream);
    if (earlier)
        fclose(earlier);
    return file->text;
}

/* Ctrl-C. Its handlers run on a thread of their own. */

static atomic_bool is_due, yields;

static BOOL WINAPI note_ending(DWORD event)
{
    if (atomic_exchange(&is_due, true) && yields)
        return FALSE;
    /* When the console closes, the process ends as soon as this returns, or after a few seconds. */
    if (event != CTRL_C_EVENT && event != CTRL_BREAK_EVENT)
        Sleep(INFINITE);
    return TRUE;
}

void endings_hold(bool yields_to_second)
{
    yields = yields_to_second;
    SetConsoleCtrlHandler(note_ending, TRUE);
}

bool ending_is_due(void)
{
    return is_due;
}

void endings_release(void)
{
    if (is_due)
        exit((int)STATUS_CONTROL_C_EXIT);
    SetConsoleCtrlHandler(note_ending, FALSE);
}

static void (*interrupt_listener)(bool host_knows);

/* The host's handler would run only after this one, and so too late for the call that this one cancels. */
static BOOL WINAPI take_interrupt(DWORD event)
{
    if (event == CTRL_C_EVENT)
        interrupt_listener(false);
    return event == CTRL_C_EVENT;
}

bool interrupts_watch(void (*notify)(bool host_knows))
{
    interrupt_listener = notify;
    return SetConsoleCtrlHandler(take_interrupt, TRUE);
}

void interrupts_stop_watching(void)
{
    SetConsoleCtrlHandler(take_interrupt, FALSE);
}
