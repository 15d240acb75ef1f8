#include "runner.h"
#include "tolerance.h"
#include "workspace.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SHOWN_VALUES = 6, SHOWN_ITEMS = 8 };

struct run_settings {
    const char *folder;
    const char *format;
};

static void print_statistics(const restride_tensor *tensor, size_t count)
{
    double low = INFINITY, high = -INFINITY, sum = 0;
    size_t nans = 0;
    for (size_t i = 0; i < count; i++) {
        const double value = restride_tensor_get(tensor, i);
        if (isnan(value)) {
            nans++;
            continue;
        }
        low = fmin(low, value);
        high = fmax(high, value);
        sum += value;
    }
    if (nans < count)
        printf("  min %.6g  max %.6g  mean %.6g", low, high, sum / (double)(count - nans));
    if (nans)
        printf("  NaN %zu", nans);
}

static void print_summary(const char *name, const restride_tensor *tensor)
{
    const size_t count = element_count(&tensor->shape);
    print_visible(stdout, name);
    printf(": %s%s%s", restride_type_name(tensor->type), shape_string(&tensor->shape).chars,
           tensor->strides ? " (strided)" : "");
    if (tensor->type != RESTRIDE_STRING)
        print_statistics(tensor, count);
    for (size_t i = 0; i < count && i < SHOWN_VALUES; i++) {
        char *value = is_float_type(tensor->type) ? format_string("%.6g", restride_tensor_get(tensor, i))
                                                  : format_element(tensor, i);
        fputs(i ? " " : "\n  ", stdout);
        print_visible(stdout, value);
        free(value);
    }
    puts(count > SHOWN_VALUES ? " ..." : "");
}

static void print_output(const restride_value_info *info, const restride_items *items)
{
    if (items->length == 1 && !(info->container & RESTRIDE_SEQUENCE)) {
        print_summary(info->name, items->tensors);
        if (info->map_keys)
            print_summary("  its columns' keys", info->map_keys);
        return;
    }
    print_visible(stdout, info->name);
    printf(": %s %s\n", items->length < 0 ? "an optional with" : "a sequence of", length_string(items->length).chars);
    for (int64_t i = 0; i < items->length && i < SHOWN_ITEMS; i++) {
        char *name = format_string("%s[%" PRId64 "]", info->name, i);
        print_summary(name, &items->tensors[i]);
        free(name);
    }
    if (items->length > SHOWN_ITEMS)
        puts("...");
}

/* Files of an earlier, longer output would pass for items of this one. They are the user's, so they stay. */
static void warn_of_leftover(char *path)
{
    if (access(path, F_OK) == 0)
        complain("%s is from an earlier run, and no part of this one's output", path);
    free(path);
}

static char *npy_path(const char *stem, restride_container container, int64_t item)
{
    return container & RESTRIDE_SEQUENCE ? format_string("%s_%" PRId64 ".npy", stem, item)
                                         : format_string("%s.npy", stem);
}

static bool write_npy_files(const char *stem, const restride_value_info *info, const restride_items *items)
{
    bool ok = true;
    for (int64_t i = 0; ok && i < items->length; i++) {
        char *path = npy_path(stem, info->container, i);
        ok = write_items_file(path, info, RESTRIDE_TENSOR, &(restride_items){&items->tensors[i], 1});
        free(path);
    }
    if (items->length <= 0)
        complain("output \"%s\" has %s, so it has no file", info->name, length_string(items->length).chars);
    if (ok && (items->length < 0 || info->container & RESTRIDE_SEQUENCE))
        warn_of_leftover(npy_path(stem, info->container, items->length < 0 ? 0 : items->length));
    return ok;
}

static bool write_output(const struct run_settings *settings, const char *folder, size_t index,
                         const restride_value_info *info, const restride_items *items)
{
    const bool is_proto = settings->format && strcmp(settings->format, "pb") == 0;
    char *path = format_string("%s/output_%zu%s", folder, index, is_proto ? ".pb" : "");
    const bool written =
        is_proto ? write_items_file(path, info, info->container, items) : write_npy_files(path, info, items);
    free(path);
    return written;
}

/* Without a folder, it prints a summary. */
static bool deliver_outputs(const struct runner *runner, const struct run_settings *settings, const char *folder)
{
    bool ok = true;
    for (size_t i = 0; ok && i < restride_model_output_count(runner->model); i++) {
        const restride_value_info *info = restride_model_output(runner->model, i);
        restride_items items;
        ok = succeeded(get_output_items(runner->request, i, &items));
        if (ok && folder)
            ok = write_output(settings, folder, i, info, &items);
        else if (ok)
            print_output(info, &items);
        free(items.tensors);
    }
    return ok;
}

/* The files follow each other, and numpy.load reads them one by one. They are sent only when the folder is gone, since
 * a closed pipe ends the program. */
static bool deliver_to_standard_output(const struct runner *runner, const struct run_settings *settings)
{
    struct workspace workspace;
    if (!workspace_open(&workspace))
        return false;
    bool ok = deliver_outputs(runner, settings, workspace.folder);
    const struct string_list paths = list_folder(workspace.folder, "output_*");
    struct {
        char *bytes;
        size_t size;
    } *files = allocate(paths.count, sizeof *files);
    for (size_t i = 0; ok && i < paths.count; i++) {
        files[i].bytes = read_whole_file(paths.items[i], &files[i].size);
        ok = files[i].bytes || complain("cannot read %s", paths.items[i]);
    }
    workspace_close(&workspace);
    for (size_t i = 0; i < paths.count; i++) {
        ok = ok && write_standard_output(files[i].bytes, files[i].size);
        free(files[i].bytes);
    }
    free(files);
    string_list_free_all(&paths);
    return ok;
}

static bool deliver_sample(const struct runner *runner, const struct run_settings *settings, size_t sample)
{
    if (is_standard_output(settings->folder))
        return deliver_to_standard_output(runner, settings);
    if (runner->sample_count > 1) {
        printf("%ssample_%zu: ", sample && !settings->folder ? "\n" : "", sample);
        print_visible(stdout, runner_sample_file(runner, sample));
        putchar('\n');
    }
    if (!settings->folder)
        return deliver_outputs(runner, settings, NULL);
    char *folder = runner->sample_count > 1 ? format_string("%s/sample_%zu", settings->folder, sample)
                                            : format_string("%s", settings->folder);
    struct string_list made;
    const bool ok = make_removable_folder(folder, &made) && deliver_outputs(runner, settings, folder);
    keep_or_remove_folders(&made, ok);
    free(folder);
    return ok;
}

/* Messages that follow each other would read as one. */
static bool check_standard_output(const struct runner *runner, const struct run_settings *settings)
{
    const size_t files = runner->sample_count * restride_model_output_count(runner->model);
    if (!is_standard_output(settings->folder) || !settings->format || strcmp(settings->format, "pb") != 0 || files <= 1)
        return true;
    return complain("-o - can take only one .pb file, and there would be %zu; give a folder, or --format npy", files);
}

static enum exit_status run_samples(const struct invocation *invocation)
{
    const struct run_settings *settings = invocation->settings;
    struct runner runner;
    bool ok =
        runner_open_for(&runner, invocation->operands.items[0], &invocation->options, &invocation->input_settings) &&
        runner_find_files(&runner, &invocation->input_files, NOTICE_RANDOM_DATA) &&
        check_standard_output(&runner, settings);
    for (size_t sample = 0; ok && sample < runner.sample_count; sample++)
        ok = runner_load_sample(&runner, sample, sample ? NOTICE_NOTHING : NOTICE_RANDOM_DATA) &&
             succeeded(runner_run(&runner)) && deliver_sample(&runner, settings, sample);
    runner_close(&runner);
    return ok ? EXIT_OK : EXIT_BAD_INPUT;
}

static const char *parse_format(const char *text, void *field)
{
    return strcmp(text, "npy") == 0 || strcmp(text, "pb") == 0 ? parse_string(text, field) : "npy or pb";
}

static const struct option options[] = {
    {"--output", "-o", "DIR", parse_output_path, offsetof(struct run_settings, folder),
     "writes DIR/output_0.npy and so on; - is the standard output"},
    {"--format", NULL, "npy|pb", parse_format, offsetof(struct run_settings, format), "of those files; default: npy"},
    {0},
};

const struct command run_command = {
    .name = "run",
    .operand = "MODEL",
    .summary = "Runs a model once",
    .details = "Without -i the inputs are seeded random data, with typical sizes for open dims. Without -o it\n"
               "prints a summary of each output. A sequence is one .pb file, or a .npy file for each item:\n"
               "output_0_0.npy. With a folder of inputs it runs once for each, into DIR/sample_0 and so on.",
    .example = "restride run model.onnx -i image=cat.jpg -o results",
    .options = options,
    .settings_size = sizeof(struct run_settings),
    .compiles = true,
    .takes_inputs = true,
    .run = run_samples,
};
