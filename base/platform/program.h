/* What a program needs and a library must leave alone: arguments, terminals, signals and child processes. */
#ifndef BASE_PLATFORM_PROGRAM_H
#define BASE_PLATFORM_PROGRAM_H

#include <stdbool.h>
#include <stdio.h>

/* Sets the process up so that it writes the same bytes on every system. Gives the arguments in UTF-8, or NULL if there
 * is no memory. */
char **program_start(char **arguments);

/* The program's own file, for free(), or NULL. */
char *program_path(void);

/* The name by which this system's Python is usually started. */
extern const char usual_python[];

/* The width of the terminal that standard error goes to; 0 if it goes elsewhere. */
int terminal_columns(void);

/* A stream that gathers a text. Closing it returns the text, for free(). Both give NULL if they fail. */
struct memory_file {
    FILE *stream;
    char *text;
    size_t length;
};

FILE *memory_stream_open(struct memory_file *file);
char *memory_stream_close(struct memory_file *file);

/* Between the first and the last of these, Ctrl-C and its like are only noted, and releasing then ends the program.
 * With `yields_to_second`, another of the same kind ends it at once. */
void endings_hold(bool yields_to_second);
bool ending_is_due(void);
void endings_release(void);

/* For a library in a host that handles Ctrl-C itself: `notify` hears of it too, in a signal handler or on another
 * thread, and is told whether the host's handler did. False if the host has none. */
bool interrupts_watch(void (*notify)(bool host_knows));
void interrupts_stop_watching(void);

struct child {
    char *const *arguments;                /* a program and its arguments, or NULL for a call of the function */
    bool (*function)(const void *context); /* Windows cannot fork, and calls it in this process */
    const void *context;
    bool logs_output; /* its standard output goes to the log too */
    double timeout;   /* in seconds; 0 for none */
};

struct child_outcome {
    enum { CHILD_EXITED, CHILD_FAILED, CHILD_TIMED_OUT, CHILD_INTERRUPTED } kind;
    int status;      /* if it exited */
    char cause[200]; /* if it failed to start, or crashed */
};

/* Runs it with its standard error in the file `log`. If its time runs out or an ending is due, it is killed with all
 * that it has started. */
struct child_outcome child_run(const struct child *child, const char *log);

#endif
