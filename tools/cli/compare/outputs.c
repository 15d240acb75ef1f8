/* Whether the sides compute the same, from the files that `run -o` writes. */
#include "session.h"

#include "../files.h"
#include "../tolerance.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Another layout sums in another order, so an error goes with the output's largest value, and not with each one. */
#define SHARE_OF_LARGEST 1e-4
#define SHARE_OF_EACH 1e-3
#define STEM "output_"

/* Takes the detail over. The worst finding stands, and the first of its kind. */
static void record_finding(struct comparison *comparison, enum agreement agreement, char *detail)
{
    if (agreement <= comparison->agreement) {
        free(detail);
        return;
    }
    free(comparison->output_detail);
    comparison->agreement = agreement;
    comparison->output_detail = detail;
}

static void compare_tensors(struct comparison *comparison, const char *name, const restride_tensor *tensors)
{
    char *difference = describe_difference(&tensors[NEW], &tensors[OLD], (struct tolerance){0});
    if (!difference)
        return;
    free(difference);
    const struct tolerance rounding = {SHARE_OF_EACH, SHARE_OF_LARGEST * largest_finite(&tensors[OLD])};
    difference = describe_difference(&tensors[NEW], &tensors[OLD], rounding);
    if (difference)
        record_finding(comparison, OUTPUTS_DIFFERENT, format_string("\"%s\": %s", name, difference));
    else
        record_finding(comparison, OUTPUTS_CLOSE, NULL);
    free(difference);
}

/* The new model may have its outputs in another order, or under other names. */
static size_t new_position(const struct interface *interface, size_t position)
{
    const struct words *names = interface->output_names;
    if (position >= names[OLD].count)
        return position;
    for (size_t i = 0; i < names[NEW].count; i++)
        if (strcmp(names[NEW].items[i], names[OLD].items[position]) == 0)
            return i;
    return position;
}

/* False if the old side's file cannot be read. */
static bool compare_file(struct session *session, const char *old_path, const char *new_folder)
{
    const char *file = path_name(old_path);
    char *rest;
    const size_t position = strtoul(file + strlen(STEM), &rest, 10);
    const struct words *names = &session->interface.output_names[OLD];
    const char *name = position < names->count ? names->items[position] : file;
    char *new_path = format_string("%s/" STEM "%zu%s", new_folder, new_position(&session->interface, position), rest);
    restride_tensor tensors[SIDE_COUNT] = {{0}};
    const bool is_readable = restride_tensor_read(old_path, &tensors[OLD]) == RESTRIDE_OK;
    if (is_readable && restride_tensor_read(new_path, &tensors[NEW]) == RESTRIDE_OK)
        compare_tensors(session->comparison, name, tensors);
    else if (is_readable)
        record_finding(session->comparison, OUTPUTS_DIFFERENT, format_string("the new side lacks \"%s\"", name));
    restride_tensor_free(&tensors[OLD]);
    restride_tensor_free(&tensors[NEW]);
    free(new_path);
    return is_readable;
}

static char *compare_folders(struct session *session, char *const *folders)
{
    const struct string_list old = list_folder(folders[OLD], STEM "*"), new = list_folder(folders[NEW], STEM "*");
    char *obstacle = old.count || new.count ? NULL : format_string("neither side wrote any");
    session->comparison->agreement = OUTPUTS_IDENTICAL;
    if (old.count != new.count)
        record_finding(session->comparison, OUTPUTS_DIFFERENT,
                       format_string("the old side gives %zu tensors, and the new side %zu", old.count, new.count));
    for (size_t i = 0; !obstacle && i < old.count; i++)
        if (!compare_file(session, old.items[i], folders[NEW]))
            obstacle = format_string("%s", restride_last_error());
    string_list_free_all(&old);
    string_list_free_all(&new);
    return obstacle;
}

static char *compare_in_format(struct session *session, const char *format)
{
    char *folders[SIDE_COUNT], *obstacle = NULL;
    for (int side = OLD; side < SIDE_COUNT; side++) {
        folders[side] = format_string("%s/%s-%s", session->workspace.folder, side_name(side), format);
        if (!obstacle)
            obstacle = run_side(session, side, "run", (const char *[]){"-o", folders[side], "--format", format, NULL});
    }
    if (!obstacle)
        obstacle = compare_folders(session, folders);
    free(folders[OLD]);
    free(folders[NEW]);
    return obstacle;
}

void compare_side_outputs(struct session *session)
{
    struct comparison *comparison = session->comparison;
    show_progress("Comparing the outputs");
    /* In .npy a sequence is plain tensors, but only .pb has every type. */
    char *obstacle = compare_in_format(session, "npy");
    if (obstacle) {
        free(obstacle);
        obstacle = compare_in_format(session, "pb");
    }
    if (!obstacle && comparison->agreement == OUTPUTS_DIFFERENT && session->interface.is_unknown &&
        !comparison->method->input_files->count)
        obstacle = format_string("they differ, but each side made its own inputs; -i gives both the same");
    if (!obstacle)
        return;
    free(comparison->output_detail);
    comparison->agreement = OUTPUTS_UNKNOWN;
    comparison->output_detail = obstacle;
}
