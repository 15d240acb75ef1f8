/* The files and folders that the commands read and write themselves. */
#ifndef TOOLS_CLI_FILES_H
#define TOOLS_CLI_FILES_H

#include "support.h"

bool is_folder(const char *path);

/* -1 for anything else, and for what is not there. */
int64_t regular_file_size(const char *path);

/* By its extension. */
bool is_model_name(const char *path);

/* For free(). */
char *path_in(const char *folder, const char *name);

/* The paths of the entries that match a shell's pattern, with numbers in their natural order. The list owns them. */
struct string_list list_folder(const char *folder, const char *pattern);

/* For free(). NULL if the file is empty or cannot be read. */
char *read_text_file(const char *path);

/* For free(), with a NUL after its bytes; NULL if it cannot be opened. */
char *read_whole_file(const char *path, size_t *size);

/* The rest complain if they fail. */

/* Creates the folder and its parents. */
bool make_folder(const char *path);

/* The same, for work that may fail. `made` gets the folders that were not there, and keep_or_remove_folders frees it.
 */
bool make_removable_folder(const char *path, struct string_list *made);

/* Only empty folders are removed. */
void keep_or_remove_folders(struct string_list *made, bool keeps);

/* Before any work is done: that the file of an option, if given, can be written and is none that the model or -i needs.
 */
bool check_report_path(const char *option, const char *path, const char *model, const struct string_list *input_files);

/* A symbolic link is followed only at a name that the user typed, and not to a cache's blob. Otherwise the new file
 * takes the link's place. */
enum file_name { TYPED_NAME, DERIVED_NAME };

/* Writes the whole file, or leaves what was there. A typed "-" is the standard output. */
bool write_file(const char *path, enum file_name name, const char *contents);

/* Closes the stream, and writes its text likewise. */
bool memory_file_save(struct memory_file *file, const char *path, enum file_name name);

/* As restride_items_write, at a derived name. */
bool write_items_file(const char *path, const restride_value_info *info, restride_container container,
                      const restride_items *items);

#endif
