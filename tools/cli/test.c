#include "runner.h"
#include "tolerance.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_FOLDER_DEPTH = 3 };

enum verdict { PASSED, FAILED, UNSUPPORTED, BROKEN, VERDICT_COUNT };

struct outcome {
    enum verdict verdict;
    char *cause; /* NULL for a pass */
};

struct tally {
    size_t counts[VERDICT_COUNT];
    char *first_obstacle; /* why the first case that could not run could not */
};

static struct outcome outcome_of(restride_status status)
{
    if (status == RESTRIDE_OK)
        return (struct outcome){PASSED, NULL};
    return (struct outcome){status == RESTRIDE_UNSUPPORTED ? UNSUPPORTED : BROKEN,
                            format_string("%s", restride_last_error())};
}

static restride_status read_numbered(const char *folder, const char *stem, size_t index, restride_container container,
                                     restride_items *items)
{
    char *path = format_string("%s/%s_%zu.pb", folder, stem, index);
    clear_items(items);
    const restride_status status = append_file_items(items, path, container);
    free(path);
    return status;
}

/* As describe_difference. */
static char *describe_items_difference(const restride_items *actual, const restride_items *expected,
                                       restride_container container, struct tolerance tolerance)
{
    if (actual->length != expected->length)
        return format_string("it has %s, but should have %s", length_string(actual->length).chars,
                             length_string(expected->length).chars);
    for (int64_t i = 0; i < actual->length; i++) {
        char *difference = describe_difference(&actual->tensors[i], &expected->tensors[i], tolerance);
        if (!difference)
            continue;
        if (!(container & RESTRIDE_SEQUENCE))
            return difference;
        char *located = format_string("item %" PRId64 ": %s", i, difference);
        free(difference);
        return located;
    }
    return NULL;
}

static struct outcome check_output(const struct runner *runner, const char *data_set, size_t index,
                                   struct tolerance tolerance)
{
    const restride_container container = restride_model_output(runner->model, index)->container;
    restride_items actual, expected = {0};
    restride_status status = get_output_items(runner->request, index, &actual);
    if (status == RESTRIDE_OK)
        status = read_numbered(data_set, "output", index, container, &expected);
    struct outcome outcome = outcome_of(status);
    char *difference =
        status == RESTRIDE_OK ? describe_items_difference(&actual, &expected, container, tolerance) : NULL;
    if (difference)
        outcome =
            (struct outcome){FAILED, format_string("%s, output \"%s\": %s", path_name(data_set),
                                                   restride_model_output(runner->model, index)->name, difference)};
    free(difference);
    free(actual.tensors);
    clear_items(&expected);
    return outcome;
}

/* Whether the name is STEM_N and an ending, for an N below the count. */
static bool is_numbered_below(const char *name, const char *stem, size_t count)
{
    const size_t number = strtoull(name + strcspn(name, "0123456789"), NULL, 10);
    char *start = format_string("%s_%zu.", stem, number);
    const bool is_below = number < count && strncmp(name, start, strlen(start)) == 0;
    free(start);
    return is_below;
}

/* A tensor file that nothing reads would let a case pass without testing what its author meant. `stem` is "input" or
 * "output", of which the first `count` are read. */
static struct outcome check_all_files_are_used(const char *data_set, const char *stem, size_t count,
                                               enum verdict otherwise)
{
    char *pattern = format_string("%s*", stem);
    struct string_list paths = list_folder(data_set, pattern);
    struct outcome outcome = outcome_of(RESTRIDE_OK);
    for (size_t i = 0; outcome.verdict == PASSED && i < paths.count; i++) {
        const char *name = path_name(paths.items[i]);
        if ((ends_with(name, ".pb") || ends_with(name, ".npy")) && !is_numbered_below(name, stem, count))
            outcome = (struct outcome){otherwise, format_string("%s has an %s, but the model has no such %s",
                                                                path_name(data_set), name, stem)};
    }
    string_list_free_all(&paths);
    free(pattern);
    return outcome;
}

/* The overridable initializer that the file's tensor is named after, or else the count of those. */
static restride_status find_overridable(const restride_model *model, const char *path, size_t *index)
{
    const size_t count = restride_model_overridable_count(model);
    char *name = NULL;
    const restride_status status = count ? restride_tensor_read_name(path, &name) : RESTRIDE_OK;
    *index = 0;
    while (status == RESTRIDE_OK && *index < count &&
           strcmp(restride_model_overridable(model, *index)->name, name) != 0)
        ++*index;
    restride_text_free(name);
    return status;
}

static restride_status feed_input(struct runner *runner, size_t index, const char *path)
{
    const restride_container container = restride_model_input(runner->model, index)->container;
    clear_items(&runner->inputs[index]);
    const restride_status status = append_file_items(&runner->inputs[index], path, container);
    return status == RESTRIDE_OK ? set_input_items(runner->request, index, container, &runner->inputs[index]) : status;
}

/* A file that is named after an overridable initializer feeds that. The others feed the inputs in order, and then the
 * initializers that are left. `used` counts them. */
static restride_status feed_files(struct runner *runner, const char *data_set, size_t *used)
{
    const size_t input_count = restride_model_input_count(runner->model);
    const size_t overridable_count = restride_model_overridable_count(runner->model);
    restride_status status = RESTRIDE_OK;
    for (size_t i = 0; status == RESTRIDE_OK && i < overridable_count; i++)
        status = runner_override(runner, i, NULL);
    size_t next_input = 0, vacant = 0, index;
    for (*used = 0; status == RESTRIDE_OK; ++*used) {
        while (vacant < overridable_count && runner->overrides[vacant].type)
            vacant++;
        char *path = format_string("%s/input_%zu.pb", data_set, *used);
        if (next_input == input_count && (vacant == overridable_count || access(path, F_OK) != 0)) {
            free(path);
            break;
        }
        status = find_overridable(runner->model, path, &index);
        if (status == RESTRIDE_OK && index == overridable_count && next_input < input_count)
            status = feed_input(runner, next_input++, path);
        else if (status == RESTRIDE_OK)
            status = runner_override(runner, index < overridable_count ? index : vacant, path);
        free(path);
    }
    return status;
}

static struct outcome run_data_set(struct runner *runner, const char *data_set, struct tolerance tolerance)
{
    size_t used;
    struct outcome outcome = outcome_of(feed_files(runner, data_set, &used));
    if (outcome.verdict == PASSED)
        outcome = check_all_files_are_used(data_set, "input", used, BROKEN);
    if (outcome.verdict == PASSED)
        outcome = outcome_of(run_afresh(runner->request));
    const size_t count = restride_model_output_count(runner->model);
    for (size_t i = 0; outcome.verdict == PASSED && i < count; i++)
        outcome = check_output(runner, data_set, i, tolerance);
    return outcome.verdict == PASSED ? check_all_files_are_used(data_set, "output", count, FAILED) : outcome;
}

/* NULL if the folder has no model. The ONNX model zoo names each after its network. */
static char *find_model(const char *folder)
{
    static const char *const patterns[] = {"model.onnx", "model.xml", "*.onnx"};
    char *model = NULL;
    for (size_t i = 0; !model && i < COUNT_OF(patterns); i++) {
        struct string_list paths = list_folder(folder, patterns[i]);
        if (paths.count == 1)
            model = format_string("%s", paths.items[0]);
        string_list_free_all(&paths);
    }
    return model;
}

static struct outcome run_case(const char *folder, const char *model, const struct string_list *data_sets,
                               const restride_options *options)
{
    if (!model || !data_sets->count)
        return (struct outcome){BROKEN, format_string("there is no %s", model ? "test_data_set_0" : "model.onnx")};
    struct tolerance tolerance;
    if (!read_tolerance(folder, &tolerance))
        return (struct outcome){BROKEN, format_string("its data.json is not valid")};
    struct runner runner;
    struct outcome outcome = outcome_of(runner_open(&runner, model, options));
    for (size_t i = 0; outcome.verdict == PASSED && i < data_sets->count; i++)
        outcome = run_data_set(&runner, data_sets->items[i], tolerance);
    runner_close(&runner);
    return outcome;
}

static void record(struct tally *tally, const char *folder, struct outcome outcome)
{
    static const char *const words[VERDICT_COUNT] = {"PASS", "FAIL", "UNSUPPORTED", "ERROR"};
    char *line = outcome.cause ? format_string("%s: %s", folder, outcome.cause) : format_string("%s", folder);
    for (char *newline = strchr(line, '\n'); newline; newline = strchr(newline, '\n'))
        *newline = ' ';
    printf("%s ", words[outcome.verdict]);
    print_visible(stdout, line);
    putchar('\n');
    fflush(stdout);
    tally->counts[outcome.verdict]++;
    if (outcome.verdict >= UNSUPPORTED && !tally->first_obstacle)
        tally->first_obstacle = line;
    else
        free(line);
    free(outcome.cause);
}

/* Runs the folder if it is a case, or else the cases below it. It returns how many there were. */
static size_t run_folder(const char *folder, int depth, const restride_options *options, struct tally *tally)
{
    char *model = find_model(folder);
    struct string_list data_sets = list_folder(folder, "test_data_set_*");
    size_t found = 0;
    if (!data_sets.count && depth < MAX_FOLDER_DEPTH) {
        struct string_list children = list_folder(folder, "*");
        for (size_t i = 0; i < children.count; i++)
            found += run_folder(children.items[i], depth + 1, options, tally);
        string_list_free_all(&children);
    }
    if (!found && (model || data_sets.count)) {
        record(tally, folder, run_case(folder, model, &data_sets, options));
        found = 1;
    }
    string_list_free_all(&data_sets);
    free(model);
    return found;
}

static enum exit_status test(const struct invocation *invocation)
{
    struct tally tally = {0};
    for (size_t i = 0; i < invocation->operands.count; i++) {
        const char *folder = invocation->operands.items[i];
        if (run_folder(folder, 0, &invocation->options, &tally))
            continue;
        const char *cause = access(folder, R_OK) != 0 ? strerror(errno) : "no folder with a model.onnx is here";
        record(&tally, folder, (struct outcome){BROKEN, format_string("%s", cause)});
    }
    const size_t *counts = tally.counts, obstacles = counts[UNSUPPORTED] + counts[BROKEN];
    printf("%zu passed, %zu failed, %zu unsupported, %zu in error\n", counts[PASSED], counts[FAILED],
           counts[UNSUPPORTED], counts[BROKEN]);
    if (obstacles)
        complain("%zu could not run%s %s", obstacles, obstacles > 1 ? "; the first is" : ":", tally.first_obstacle);
    free(tally.first_obstacle);
    return counts[FAILED] ? EXIT_FINDING : obstacles ? EXIT_BAD_INPUT : EXIT_OK;
}

const struct command test_command = {
    .name = "test",
    .operand = "DIR...",
    .summary = "Runs folders in ONNX's backend-test layout",
    .details = "DIR holds model.onnx and test_data_set_N/{input,output}_N.pb, or folders that do. Floats must be\n"
               "within rtol 1e-3 and atol 1e-7, or those of a data.json; integers must be equal. The exit status is\n"
               "1 if a result is wrong, and otherwise 2 if a model is unsupported or bad.",
    .example = "restride test onnx/backend/test/data/node/test_split_*",
    .compiles = true,
    .run = test,
};
