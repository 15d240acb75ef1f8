#include "command.h"
#include "compile_options.h"
#include "convert_options.h"
#include "verify.h"

#include <stdlib.h>
#include <string.h>

struct convert_settings {
    const char *output_model, *weights_folder;
    size_t memory_budget;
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

/* A signal ends the program only after the library has removed its temporary files. */
static bool convert_interruptibly(const char *path, const restride_options *options,
                                  const restride_convert_options *conversion, restride_convert_result *result)
{
    endings_hold(true);
    const bool ok = succeeded(restride_convert(path, options, conversion, result));
    endings_release();
    return ok;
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

static bool make_folder_for(const char *path)
{
    char *folder = format_string("%.*s", (int)(path_name(path) - path), path);
    const bool ok = !*folder || make_folder(folder);
    free(folder);
    return ok;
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

static enum exit_status convert_to(const char *model, const char *path, const struct convert_settings *settings)
{
    restride_options options = RESTRIDE_OPTIONS_INIT;
    options.outputs = settings->outputs.items;
    options.output_count = settings->outputs.count;
    options.extensions = settings->extensions.items;
    options.extension_count = settings->extensions.count;
    options.weights_folder = settings->weights_folder;
    options.memory_budget = settings->memory_budget;
    const bool is_typed = settings->output_model && strcmp(path, settings->output_model) == 0;
    const restride_convert_options conversion = {.struct_size = sizeof conversion,
                                                 .output_path = path,
                                                 .compression = settings->compression,
                                                 .inputs = settings->inputs.items,
                                                 .input_count = settings->inputs.count,
                                                 .overwrite_input = settings->overwrite_input,
                                                 .is_cancelled = has_caught_signal,
                                                 .replace_link = !is_typed};
    restride_convert_result result;
    if (!make_folder_for(path) || !convert_interruptibly(model, &options, &conversion, &result))
        return EXIT_BAD_INPUT;
    print_success(path, &result);
    if (!settings->verify)
        return EXIT_OK;
    fflush(stdout);
    return verify_conversion(&(struct verification){model, path, options, &conversion, &settings->input_files,
                                                    result.compressed_constants > 0});
}

static bool check_settings(const struct convert_settings *settings)
{
    if (settings->verify && settings->overwrite_input)
        return complain("--verify needs the source afterwards, so it does not go with --overwrite_input");
    return settings->verify || !settings->input_files.count || complain("-i gives the inputs of --verify: add that");
}

static enum exit_status convert(const struct invocation *invocation)
{
    const struct convert_settings *settings = invocation->settings;
    const char *model = invocation->operands.items[0];
    char *path = output_path_for(model, settings->output_model);
    const enum exit_status status = check_settings(settings) ? convert_to(model, path, settings) : EXIT_BAD_INPUT;
    free(path);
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
    {"--output_model", "-o", "OUT", parse_string, FIELD(output_model),
     "a file or a folder; default: the model's stem, here"},
    {"--compress_to_fp16", NULL, "[True|False]", parse_compression, FIELD(compression),
     "default: True for IR, False for ONNX"},
    {"--input", NULL, "a[1,3,?,?],b[1..8]", parse_input_list, FIELD(inputs), "the inputs' order and shapes"},
    {"--output", NULL, "a,b", parse_name_list, FIELD(outputs), "the tensors to keep as outputs, in this order"},
    {"--extension", NULL, "LIBS", parse_name_list, FIELD(extensions), "shared libraries of custom operators"},
    {"--weights-folder", NULL, "DIR", parse_string, FIELD(weights_folder),
     "another folder that may hold MODEL's weights"},
    {"--memory-budget", NULL, "SIZE", parse_bytes, FIELD(memory_budget), "refuses to hold more, as in 512M or 2G"},
    {"--verify", NULL, NULL, parse_switch, FIELD(verify), "runs both models and reports the largest difference"},
    {"--verify_input", "-i", "[NAME=]FILE", parse_strings, FIELD(input_files), "an input for that; default: random"},
    {"--overwrite_input", NULL, NULL, parse_switch, FIELD(overwrite_input), "lets the result replace MODEL's files"},
    {"--verbose", NULL, NULL, parse_switch, FIELD(verbose), "has no effect: errors are always told in full"},
    {0},
};

const struct command convert_command = {
    .name = "convert",
    .operand = "MODEL",
    .summary = "Converts a model to OpenVINO IR or to ONNX",
    .details =
        "It writes IR, or ONNX if OUT ends in .onnx. The options are those of OpenVINO's ovc, and as there, the\n"
        "command's name may be left out: restride MODEL [OPTIONS].",
    .example = "restride convert model.onnx --compress_to_fp16 False --output_model ir/ --verify",
    .options = options,
    .settings_size = sizeof(struct convert_settings),
    .free_settings = free_settings,
    .run = convert,
};
