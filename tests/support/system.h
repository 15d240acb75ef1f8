/* What tests need of the system beyond the platform layer. A call that gives false is one that this system lacks. */
#ifndef TESTS_SUPPORT_SYSTEM_H
#define TESTS_SUPPORT_SYSTEM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zeros that take memory only when touched. A forked child shares them if `is_shared`. */
void *pages_allocate(size_t bytes, bool is_shared);
void pages_protect(void *start, size_t bytes, bool is_readable);
void pages_free(void *start, size_t bytes);
size_t page_bytes(void);

/* Of malloc. */
size_t heap_bytes_in_use(void);

bool make_symbolic_link(const char *target, const char *path);
bool make_hard_link(const char *target, const char *path);

/* 0 takes the limit away. */
bool limit_open_files(int count);
bool limit_file_bytes(int bytes);

/* Both processes return. The parent waits for the child first, and gets its status. */
enum fork_outcome { CANNOT_FORK, IN_CHILD, IN_PARENT };
enum fork_outcome fork_and_wait(int *status);
int signal_in_status(int status); /* that ended the child, or 0 */

/* Each takes the place of its last call, and 0 seconds cancels that. The second counts processor time if it can. */
void end_process_after(unsigned seconds);
void call_after(double seconds, void (*function)(void));

double processor_seconds_of_other_threads(void);

#endif
