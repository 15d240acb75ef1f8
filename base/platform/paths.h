/* Paths are UTF-8. On Windows they may have a drive, and backslashes as well as slashes. */
#ifndef BASE_PLATFORM_PATHS_H
#define BASE_PLATFORM_PATHS_H

#include <stdbool.h>
#include <stddef.h>

/* For strspn and its like. */
extern const char path_separators[];

/* The bytes of "/", "C:/", "C:" or "//server/share/" at its start; 0 for a path from the working folder. */
size_t path_root_length(const char *path);

/* Whether a part of a path names a file of just that name. Windows drops closing dots and spaces, and takes a colon for
 * a drive or for a hidden stream of another file. */
bool is_plain_file_name(const char *name, size_t length);

/* What follows the last separator or the root. It is empty if the path ends there. */
const char *path_name(const char *path);

bool paths_are_same_file(const char *path, const char *other_path);
bool path_is_taken(const char *path); /* also by a link that leads nowhere */
bool path_is_link(const char *path);  /* or a junction */

/* Whether it is a link to a file that a cache keeps once for all the links that lead to it. */
bool path_leads_to_shared_blob(const char *path);

/* With its parents. Sets errno by the first that failed. It is no failure that something has the name already. */
bool make_folders(const char *path, int mode);

/* Visits the names in a folder until a call returns false. */
bool list_names(const char *folder, bool (*visit)(void *context, const char *name), void *context);

/* Removes what it can, and follows no link. */
void remove_tree(const char *path);

/* Where temporary files belong. */
const char *temporary_folder(void);

#endif
