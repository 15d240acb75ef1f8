#include "command.h"
#include "compile_options.h"
#include "convert_options.h"
#include "inputs/sources.h"
#include "verify.h"
#include "workspace.h"

#include <stdlib.h>
#include <string.h>

struct convert_settings {
    const char *output_model, *weights_folder;
    size_t memory_budget;
    double tolerance;
    restride_compression compression;
    struct input_list inputs;
    struct string_list outputs, extensions, input_files;
    bool verify, overwrite_input, verbose;
};

static bool has_caught_signal(void *context)
{
    (void)context;
    return ending_is_due();
}

static char *output_path_for(const char *model, const char *given)
{
    if (given && (*path_name(given) || !*given) && !is_folder(given))
        return format_string("%s%s", given, ends_with(given, ".xml") || ends_with(given, ".onnx") ? "" : ".xml");
    const char *name = path_name(model);
    const char *dot = strrchr(name, '.');
    return format_string("%s%s%.*s.xml", given ? given : "", given && *path_name(given) ? "/" : "",
                         (int)(dot && dot != name ? (size_t)(dot - name) : strlen(name)), name);
}

/* A link at the name itself stays unresolved, since the weights lie beside it. */
static char *in_absolute_folder(const char *path)
{
    char *folder = format_string("%.*s.", (int)(path_name(path) - path), path);
    char *absolute = realpath(folder, NULL);
    char *result = absolute ? path_in(absolute, path_name(path)) : format_string("%s", path);
    free(absolute);
    free(folder);
    return result;
}

static void print_success(const char *path, const restride_convert_result *result)
{
    if (result->compressed_constants)
        printf("[ INFO ] %zu constant%s compressed to FP16. If accuracy suffers, give --compress_to_fp16 False.\n",
               result->compressed_constants, result->compressed_constants > 1 ? "s are" : " is");
    char *shown = in_absolute_folder(path);
    if (ends_with(path, ".xml"))
        printf("[ SUCCESS ] XML file: %s\n[ SUCCESS ] BIN file: %.*s.bin\n", shown,
               (int)(strlen(shown) - strlen(".xml")), shown);
    else
        printf("[ SUCCESS ] ONNX file: %s\n", shown);
    if (!ends_with(path, ".xml") && result->has_weights_file)
        printf("[ SUCCESS ] DATA file: %s.data\n", shown);
    free(shown);
}

struct conversion {
    const struct invocation *invocation;
    const char *model;
    char *path;
    restride_options options;
    restride_convert_options convert_options;
    restride_convert_result result;
};

static bool write_model(struct conversion *conversion)
{
    const struct convert_settings *settings = conversion->invocation->settings;
    conversion->options = (restride_options){.struct_size = sizeof conversion->options,
                                             .outputs = settings->outputs.items,
                                             .output_count = settings->outputs.count,
                                             .extensions = settings->extensions.items,
                                             .extension_count = settings->extensions.count,
                                             .weights_folder = settings->weights_folder,
                                             .memory_budget = settings->memory_budget};
    const bool is_typed = settings->output_model && strcmp(conversion->path, settings->output_model) == 0;
    conversion->convert_options = (restride_convert_options){.struct_size = sizeof conversion->convert_options,
                                                             .output_path = conversion->path,
                                                             .compression = settings->compression,
                                                             .inputs = settings->inputs.items,
                                                             .input_count = settings->inputs.count,
                                                             .overwrite_input = settings->overwrite_input,
                                                             .is_cancelled = has_caught_signal,
                                                             .replace_link = !is_typed};
    return succeeded(
        restride_convert(conversion->model, &conversion->options, &conversion->convert_options, &conversion->result));
}

static enum exit_status verify_if_asked(const struct conversion *conversion)
{
    const struct convert_settings *settings = conversion->invocation->settings;
    fflush(stdout);
    if (!settings->verify)
        return EXIT_OK;
    return verify_conversion(&(struct verification){
        conversion->model, conversion->path, conversion->options, &conversion->convert_options, &settings->input_files,
        &conversion->invocation->input_settings, conversion->result.compressed_constants > 0, settings->tolerance});
}

static enum exit_status convert_to_files(struct conversion *conversion)
{
    const struct convert_settings *settings = conversion->invocation->settings;
    if (!check_paths_exist(&settings->input_files))
        return EXIT_BAD_INPUT;
    const char *path = conversion->path = output_path_for(conversion->model, settings->output_model);
    char *folder = format_string("%.*s", (int)(path_name(path) - path), path);
    struct string_list made = {0};
    /* A signal ends the program only after the temporary files and the new folders are removed. */
    endings_hold(true);
    const bool ok = (!*folder || make_removable_folder(folder, &made)) && write_model(conversion);
    keep_or_remove_folders(&made, ok);
    endings_release();
    free(folder);
    if (!ok)
        return EXIT_BAD_INPUT;
    print_success(path, &conversion->result);
    return verify_if_asked(conversion);
}

/* As ONNX, since IR is two files. */
static enum exit_status convert_to_standard_output(struct conversion *conversion)
{
    struct workspace workspace;
    if (!workspace_open(&workspace))
        return EXIT_BAD_INPUT;
    conversion->path = path_in(workspace.folder, "model.onnx");
    const bool is_written =
        write_model(conversion) &&
        (!conversion->result.has_weights_file || complain("ONNX past 2 GiB is two files, which -o - cannot take"));
    enum exit_status status = is_written ? verify_if_asked(conversion) : EXIT_BAD_INPUT;
    size_t size = 0;
    char *bytes = status == EXIT_OK ? read_whole_file(conversion->path, &size) : NULL;
    workspace_close(&workspace);
    if (status == EXIT_OK &&
        !(bytes ? write_standard_output(bytes, size) : complain("cannot read %s", conversion->path)))
        status = EXIT_BAD_INPUT;
    free(bytes);
    return status;
}

static bool check_settings(const struct convert_settings *settings, const struct input_settings *images)
{
    if (settings->verify && settings->overwrite_input)
        return complain("--verify needs the source afterwards, so it does not go with --overwrite_input");
    if (settings->verify)
        return true;
    if (settings->input_files.count)
        return complain("-i gives the inputs of --verify: add that");
    if (images->mean || images->scale || images->layout || images->is_bgr)
        return complain("the options for images prepare the inputs of --verify, and do not change the model");
    return !settings->tolerance || complain("--tolerance is for --verify: add that");
}

static enum exit_status convert(const struct invocation *invocation)
{
    const struct convert_settings *settings = invocation->settings;
    if (!check_settings(settings, &invocation->input_settings))
        return EXIT_BAD_INPUT;
    struct conversion conversion = {invocation, invocation->operands.items[0]};
    const enum exit_status status =
        (is_standard_output(settings->output_model) ? convert_to_standard_output : convert_to_files)(&conversion);
    free(conversion.path);
    return status;
}

static void free_settings(void *memory)
{
    const struct convert_settings *settings = memory;
    input_list_free(&settings->inputs);
    string_list_free_all(&settings->outputs);
    string_list_free_all(&settings->extensions);
    free(settings->input_files.items);
}

#define FIELD(name) offsetof(struct convert_settings, name)

static const struct option options[] = {
    {"--output_model", "-o", "OUT", parse_output_path, FIELD(output_model),
     "a file or a folder; default: the model's stem, here"},
    {"--compress_to_fp16", NULL, "[True|False]", parse_compression, FIELD(compression),
     "default: True for IR, False for ONNX"},
    {"--input", NULL, "a[1,3,?,?],b[1..8]", parse_input_list, FIELD(inputs), "the inputs' order and shapes"},
    {"--output", NULL, "a,b", parse_name_list, FIELD(outputs), "the tensors to keep as outputs, in this order"},
    {"--extension", NULL, "LIBS", parse_name_list, FIELD(extensions), "shared libraries of custom operators"},
    {"--weights-folder", NULL, "DIR", parse_string, FIELD(weights_folder),
     "another folder that may hold MODEL's weights"},
    {"--memory-budget", NULL, "SIZE", parse_bytes, FIELD(memory_budget), "refuses to hold more, as in 512M or 2G"},
    {"--verify", NULL, NULL, parse_switch, FIELD(verify), "runs both models, and fails if their outputs differ"},
    {"--tolerance", NULL, "T", parse_tolerance, FIELD(tolerance), "for that, as a share of an output's largest value"},
    {"--verify_input", "-i", "[NAME=]FILE", parse_strings, FIELD(input_files), "an input for that; default: random"},
    {"--overwrite_input", NULL, NULL, parse_switch, FIELD(overwrite_input), "lets the result replace MODEL's files"},
    {"--verbose", NULL, NULL, parse_switch, FIELD(verbose), "has no effect: errors are always told in full"},
    {0},
};

const struct command convert_command = {
    .name = "convert",
    .operand = "MODEL",
    .summary = "Converts a model to OpenVINO IR or to ONNX",
    .details = "It writes IR, or ONNX if OUT ends in .onnx or is - for the standard output. The options are those of\n"
               "OpenVINO's ovc, and as there, the command's name may be left out: restride MODEL [OPTIONS].",
    .example = "restride convert model.onnx --compress_to_fp16 False --output_model ir/ --verify",
    .options = options,
    .settings_size = sizeof(struct convert_settings),
    .free_settings = free_settings,
    .takes_image_options = true,
    .run = convert,
};
