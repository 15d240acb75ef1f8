#include "command.h"
#include "compare/report.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DEFAULT_SECONDS 20.0
#define DEFAULT_THRESHOLD 0.05
#define RISK 0.05

struct compare_settings {
    struct string_list options[SIDE_COUNT];
    const char *binaries[SIDE_COUNT];
    const char *new_model, *json, *html;
    double threshold, seconds, process_seconds;
};

/* What the settings come to. */
struct sides {
    char *own_binary;
    struct words options[SIDE_COUNT];
    struct words models[SIDE_COUNT]; /* pair by pair */
};

static bool list_models(const char *old, const char *new, struct words *models)
{
    const char *const paths[SIDE_COUNT] = {old, new};
    for (int side = OLD; side < SIDE_COUNT; side++)
        if (access(paths[side], R_OK) != 0)
            return complain("cannot read %s: %s", paths[side], strerror(errno));
    if (is_folder(old) != is_folder(new))
        return complain("MODEL and --new-model must be two files or two folders, unlike %s and %s", old, new);
    if (!is_folder(old)) {
        words_add(&models[OLD], old);
        words_add(&models[NEW], new);
        return true;
    }
    const struct string_list entries = list_folder(old, "*");
    for (size_t i = 0; i < entries.count; i++)
        for (int side = OLD; is_model_name(entries.items[i]) && side < SIDE_COUNT; side++)
            words_take(&models[side], path_in(paths[side], path_name(entries.items[i])));
    string_list_free_all(&entries);
    return models[OLD].count > 0 || complain("the folder %s has no .onnx or .xml file", old);
}

static bool gather_options(const struct invocation *invocation, int side, struct words *options)
{
    static const char *const reserved[] = {"-i", "--input",  "--json", "--seconds", "--profile",
                                           "-o", "--output", "-h",     "--help"};
    const struct string_list *texts = &((const struct compare_settings *)invocation->settings)->options[side];
    for (size_t i = 0; i < invocation->compile_words.count; i++)
        words_add(options, invocation->compile_words.items[i]);
    for (size_t i = 0; i < texts->count; i++)
        if (!words_add_split(options, texts->items[i]))
            return complain("--%s leaves a quote open: %s", side_name(side), texts->items[i]);
    for (size_t i = 0; i < options->count; i++)
        for (size_t k = 0; k < COUNT_OF(reserved); k++)
            if (is_option(options->items[i], reserved[k]))
                return complain("--%s cannot have %s: it takes the options that say how the model is compiled and run",
                                side_name(side), reserved[k]);
    return true;
}

static bool check_report_paths(const struct invocation *invocation, const struct words *models)
{
    const struct compare_settings *settings = invocation->settings;
    bool ok = true;
    for (size_t i = 0; ok && i < models->count; i++)
        ok = check_report_path("--json", settings->json, models->items[i], &invocation->input_files) &&
             check_report_path("--html", settings->html, models->items[i], &invocation->input_files);
    return ok;
}

static bool resolve_sides(const struct invocation *invocation, struct sides *sides)
{
    const struct compare_settings *settings = invocation->settings;
    const char *model = invocation->operands.items[0];
    sides->own_binary = program_path();
    if (!sides->own_binary && !(settings->binaries[OLD] && settings->binaries[NEW]))
        return complain("cannot find this program's own file: give --old-binary and --new-binary");
    return gather_options(invocation, OLD, &sides->options[OLD]) &&
           gather_options(invocation, NEW, &sides->options[NEW]) &&
           list_models(model, settings->new_model ? settings->new_model : model, sides->models) &&
           check_report_paths(invocation, &sides->models[OLD]) && check_report_paths(invocation, &sides->models[NEW]);
}

static bool save_report(const char *path, void (*write_report)(FILE *, const struct report *),
                        const struct report *report)
{
    if (!path)
        return true;
    struct memory_file file;
    write_report(memory_file_open(&file), report);
    return memory_file_save(&file, path, TYPED_NAME);
}

static enum exit_status run_comparisons(const struct compare_settings *settings, struct comparison *comparisons,
                                        const struct report *report)
{
    bool any_failed = false;
    for (struct comparison *each = comparisons; each < comparisons + report->count; each++) {
        if (!run_comparison(each))
            return EXIT_BAD_INPUT;
        if (each->failure && !report->folder) {
            complain("%s", each->failure);
            return EXIT_BAD_INPUT;
        }
        if (each->failure) {
            any_failed = true;
            complain("%s: %s", each->sides[OLD].model, each->failure);
        } else {
            print_comparison(report, each);
            fputs(report->folder ? "\n" : "", stdout);
            /* A closed pipe then ends the program here, where there is no temporary folder to leave behind. */
            if (each + 1 < comparisons + report->count)
                fflush(stdout);
        }
    }
    if (report->folder)
        print_folder_summary(report);
    const bool saved_json = save_report(settings->json, write_json_report, report);
    if (!save_report(settings->html, write_html_report, report) || !saved_json)
        return EXIT_BAD_INPUT;
    return overall_verdict(report) == VERDICT_SLOWER ? EXIT_FINDING : any_failed ? EXIT_BAD_INPUT : EXIT_OK;
}

static enum exit_status compare_models(const struct invocation *invocation, const struct sides *sides)
{
    const struct compare_settings *settings = invocation->settings;
    const char *operand = invocation->operands.items[0];
    const size_t count = sides->models[OLD].count;
    const struct method method = {
        .threshold = settings->threshold > 0 ? settings->threshold : DEFAULT_THRESHOLD,
        .risk = RISK / (double)count,
        .node_risk = RISK,
        .seconds = settings->seconds > 0 ? settings->seconds : DEFAULT_SECONDS,
        .may_overrun = settings->seconds == 0,
        .process_seconds = settings->process_seconds,
        .input_files = &invocation->input_files,
        .input_settings = &invocation->input_settings,
    };
    struct comparison *comparisons = allocate(count, sizeof *comparisons);
    for (size_t i = 0; i < count; i++) {
        comparisons[i].method = &method;
        for (int side = OLD; side < SIDE_COUNT; side++)
            comparisons[i].sides[side] =
                (struct side){settings->binaries[side] ? settings->binaries[side] : sides->own_binary,
                              sides->models[side].items[i], &sides->options[side]};
    }
    const struct report report = {comparisons, count, is_folder(operand) ? operand : NULL, 1 - RISK};
    const enum exit_status status = run_comparisons(settings, comparisons, &report);
    for (size_t i = 0; i < count; i++)
        comparison_free(&comparisons[i]);
    free(comparisons);
    return status;
}

static enum exit_status compare(const struct invocation *invocation)
{
    struct sides sides = {0};
    const enum exit_status status =
        resolve_sides(invocation, &sides) ? compare_models(invocation, &sides) : EXIT_BAD_INPUT;
    for (int side = OLD; side < SIDE_COUNT; side++) {
        words_free(&sides.options[side]);
        words_free(&sides.models[side]);
    }
    free(sides.own_binary);
    return status;
}

/* Unlike other texts, it may be empty. */
static const char *parse_side_options(const char *text, void *field)
{
    string_list_add(field, text);
    return NULL;
}

static const char *parse_percent(const char *text, void *field)
{
    char *end;
    const double percent = strtod(text, &end);
    if ((*end && strcmp(end, "%") != 0) || !isfinite(percent) || percent <= 0)
        return "a percentage above 0";
    *(double *)field = percent / 100;
    return NULL;
}

static void free_settings(void *settings)
{
    for (int side = OLD; side < SIDE_COUNT; side++)
        free(((struct compare_settings *)settings)->options[side].items);
}

#define FIELD(name) offsetof(struct compare_settings, name)

static const struct option options[] = {
    {"--old", NULL, "\"OPTIONS\"", parse_side_options, FIELD(options[OLD]), "for the old side only"},
    {"--new", NULL, "\"OPTIONS\"", parse_side_options, FIELD(options[NEW]), "for the new side only"},
    {"--new-model", NULL, "FILE", parse_string, FIELD(new_model), "the new side's model or folder; default: MODEL"},
    {"--old-binary", NULL, "PATH", parse_string, FIELD(binaries[OLD]), "the old side's restride; default: this one"},
    {"--new-binary", NULL, "PATH", parse_string, FIELD(binaries[NEW]), "the new side's restride; default: this one"},
    {"--threshold", NULL, "PERCENT", parse_percent, FIELD(threshold), "the least change that counts; default: 5"},
    {"--seconds", NULL, "S", parse_seconds, FIELD(seconds),
     "the limit for each model; default: 20, more if it is slow"},
    {"--process-seconds", NULL, "S", parse_seconds, FIELD(process_seconds),
     "timed in each process; default: to suit the model"},
    {"--json", NULL, "FILE", parse_output_path, FIELD(json), "also writes the findings as JSON"},
    {"--html", NULL, "FILE", parse_output_path, FIELD(html), "also writes a page with the distributions drawn"},
    {0},
};

const struct command compare_command = {
    .name = "compare",
    .operand = "MODEL",
    .summary = "Settles whether other options, another model or another build are slower",
    .details = "The sides take turns in fresh processes until the verdict on the new one is slower, faster or same,\n"
               "or inconclusive when the time is up. Slower makes the exit status 1. MODEL may be a folder of\n"
               "models. The options for compiling go to both sides.",
    .example = "restride compare model.onnx --old \"--layout planar\" --new \"--layout blocked8\"",
    .options = options,
    .settings_size = sizeof(struct compare_settings),
    .free_settings = free_settings,
    .compiles = true,
    .takes_inputs = true,
    .run = compare,
};
