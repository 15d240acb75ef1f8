#include "command.h"
#include "compile_options.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct command *const commands[] = {
    &run_command,  &bench_command,   &dump_command, &explain_command,   &convert_command, &info_command,
    &test_command, &compare_command, &diff_command, &calibrate_command, &cache_command,   &tune_command,
};

static const struct option input_options[] = {
    {"--input", "-i", "[NAME=]FILE", parse_strings, 0, "a .npy, .npz, .pb or raw .bin file, an image, or a folder"},
    {"--paths_to_input", NULL, "NAME:FILE", parse_strings, 0, "the same, as benchmark_app spells it"},
    {0},
};

static void print_overview(FILE *stream)
{
    fputs("Restride compiles a neural network and runs it on the CPU.\n\n"
          "Usage: restride COMMAND [OPTIONS]\n\nCommands:\n",
          stream);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(stream, "  %-11s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\nrestride COMMAND --help describes a command, and restride --version gives the version.\n"
          "The exit status is 0 for success, 1 for a wrong result or a slowdown, and 2 for bad usage, bad\n"
          "input or an unsupported model.\n\nExample:\n  restride explain model.onnx\n",
          stream);
}

static bool takes_image_options(const struct command *command)
{
    return command->takes_inputs || command->takes_image_options;
}

static void print_help(const struct command *command)
{
    printf("Usage: restride %s %s%s[OPTIONS]\n\n%s.\n%s\n", command->name, command->operand,
           *command->operand ? " " : "", command->summary, command->details);
    if (command->takes_inputs || command->options)
        puts("\nOptions:");
    print_options(command->takes_inputs ? input_options : NULL);
    print_options(command->options);
    if (takes_image_options(command)) {
        puts("\nImages (PNG, JPEG and BMP), which are resized to the input:");
        print_options(image_options);
    }
    if (command->compiles) {
        puts("\nCompiling:");
        print_options(compile_options);
    }
    if (command->print_more_help)
        command->print_more_help();
    printf("\nExample:\n  %s\n", command->example);
}

static bool is_help(const char *argument)
{
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

static bool check_operands(const struct command *command, const struct string_list *operands)
{
    if (!*command->operand)
        return !operands->count || complain("%s takes only options, as in: %s", command->name, command->example);
    const size_t needed = strchr(command->operand, ' ') ? 2 : 1;
    if (operands->count < needed && !command->may_lack_operand)
        return complain("%s needs %s, as in: %s", command->name, command->operand, command->example);
    if (operands->count > needed && !ends_with(command->operand, "..."))
        return complain("%s takes %s%s, but \"%s\" follows \"%s\". Other files follow an option, as in: %s",
                        command->name, needed == 1 ? "one " : "", command->operand, operands->items[needed],
                        operands->items[needed - 1], command->example);
    return true;
}

static enum exit_status invoke(const struct command *command, char **arguments)
{
    for (char **argument = arguments; *argument && strcmp(*argument, "--") != 0; argument++) {
        if (is_help(*argument)) {
            print_help(command);
            return EXIT_OK;
        }
    }
    void *settings = allocate(1, command->settings_size);
    struct compile_settings compile = {0};
    struct invocation invocation = {.settings = settings};
    const struct option_group groups[] = {
        {command->options, settings},
        {command->takes_inputs ? input_options : NULL, &invocation.input_files,
         .takes_more_values = command->lists_inputs && command->lists_inputs(arguments)},
        {takes_image_options(command) ? image_options : NULL, &invocation.input_settings},
        {command->compiles ? compile_options : NULL, &compile, &invocation.compile_words},
    };
    enum exit_status status = EXIT_BAD_INPUT;
    if (parse_arguments(arguments, groups, COUNT_OF(groups), &invocation.operands) &&
        check_operands(command, &invocation.operands)) {
        invocation.options = library_options(&compile);
        status = command->run(&invocation);
    }
    compile_settings_free(&compile);
    free(invocation.operands.items);
    free(invocation.input_files.items);
    free(invocation.compile_words.items);
    if (command->free_settings)
        command->free_settings(settings);
    free(settings);
    return status;
}

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(name, commands[i]->name) == 0)
            return commands[i];
    return NULL;
}

/* As OpenVINO's ovc is called: without a command, and with the model first or after some options. */
static bool is_bare_conversion(char **arguments)
{
    for (char **argument = arguments; *argument; argument++)
        if (is_model_name(*argument))
            return argument == arguments || arguments[0][0] == '-';
    return (strchr(arguments[0], '.') || is_folder(arguments[0]) || path_name(arguments[0]) != arguments[0]) &&
           access(arguments[0], F_OK) == 0;
}

static enum exit_status dispatch(char **arguments)
{
    if (!arguments[0]) {
        print_overview(stderr);
        return EXIT_BAD_INPUT;
    }
    if (strcmp(arguments[0], "--version") == 0) {
        printf("restride %s\n", restride_version());
        return EXIT_OK;
    }
    const bool wants_help = is_help(arguments[0]) || strcmp(arguments[0], "help") == 0;
    const char *name = arguments[wants_help ? 1 : 0];
    if (!name) {
        print_overview(stdout);
        return EXIT_OK;
    }
    const struct command *command = find_command(name);
    if (command && wants_help) {
        print_help(command);
        return EXIT_OK;
    }
    if (command)
        return invoke(command, arguments + 1);
    if (is_bare_conversion(arguments))
        return invoke(&convert_command, arguments);
    complain("unknown command \"%s\"; restride --help lists the commands", name);
    return EXIT_BAD_INPUT;
}

static void *allocate_bytes(size_t bytes)
{
    return allocate(bytes, 1);
}

int main(int argc, char **argv)
{
    if (!(argv = program_start(argv))) {
        complain("out of memory");
        return EXIT_BAD_INPUT;
    }
    /* hwloc's plugins only find GPUs and other devices, and loading them takes longer than loading a small model. */
    (void)setenv("HWLOC_PLUGINS_PATH", "", 0);
    /* Else Jansson would leave out of a document what it has no memory for. */
    json_set_alloc_funcs(allocate_bytes, free);
    const enum exit_status status = dispatch(argv + (argc > 0));
    if (fflush(stdout) != 0 || ferror(stdout)) {
        complain("cannot write the standard output: %s", strerror(errno));
        return EXIT_BAD_INPUT;
    }
    return (int)status;
}
