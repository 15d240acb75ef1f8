#include "command.h"
#include "json_writer.h"
#include "profiles/difference.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_ROWS = 15 };

#define NOISE_CAUTION "One saved run on each side cannot rule out noise; restride compare measures until it can."

struct diff_settings {
    const char *json;
    int32_t rows;
};

static bool check_same_model(const struct difference *difference)
{
    const struct profile *from = difference->profiles[OLD], *to = difference->profiles[NEW];
    if (*from->inputs && *to->inputs && strcmp(from->inputs, to->inputs) != 0)
        return complain("the profiles are of different inputs: %s has %s, but %s has %s", from->path, from->inputs,
                        to->path, to->inputs);
    if (difference->matched_by_name || difference->matched_by_order >= difference->unmatched)
        return true;
    return complain("%s and %s have no source node in common, so they seem to be of different models", from->path,
                    to->path);
}

static void print_profile(const char *side, const struct profile *profile, double microseconds)
{
    char *machine = *profile->cpu ? format_string("; %s, %s, %d thread%s, restride %s", profile->cpu, profile->isa,
                                                  profile->threads, profile->threads == 1 ? "" : "s", profile->version)
                                  : NULL;
    char *line = format_string("%s  %s (%s%s)", side, profile->path, profile->format, machine ? machine : "");
    print_visible(stdout, line);
    printf("\n     %zu step%s, ", profile->step_count, profile->step_count == 1 ? "" : "s");
    printf(profile->has_times ? "%.1f us\n" : "without times\n", microseconds);
    free(line);
    free(machine);
}

static double ratio_of(const struct difference *difference)
{
    return difference->has_times && difference->microseconds[OLD] > 0
               ? difference->microseconds[NEW] / difference->microseconds[OLD]
               : NAN;
}

static void print_table(const struct difference *difference, size_t rows)
{
    for (int side = OLD; side < SIDE_COUNT; side++)
        print_profile(side_name(side), difference->profiles[side], difference->microseconds[side]);
    const struct profile *from = difference->profiles[OLD], *to = difference->profiles[NEW];
    if (*from->cpu && *to->cpu &&
        (strcmp(from->cpu, to->cpu) != 0 || strcmp(from->isa, to->isa) != 0 || from->threads != to->threads))
        puts("The sides differ in their CPU, instruction set or threads.");
    if (isfinite(ratio_of(difference)))
        printf("\nThe new steps take %.3f times as long as the old (%+.1f us).\n", ratio_of(difference),
               difference->microseconds[NEW] - difference->microseconds[OLD]);
    if (difference->has_times)
        putchar('\n');
    print_ranking(stdout, difference, rows);
    putchar('\n');
    print_plan_changes(stdout, difference, rows);
    puts(difference->has_times ? "\n" NOISE_CAUTION : "\nOnly the plans are compared; --profile saves times too.");
}

static json_t *side_as_json(const struct difference *difference, int side)
{
    const struct profile *profile = difference->profiles[side];
    json_t *object = json_object();
    json_object_set_new(object, "steps", json_integer((json_int_t)profile->step_count));
    json_object_set_new(object, "file", new_known_string(profile->path));
    json_object_set_new(object, "format", new_known_string(profile->format));
    json_object_set_new(object, "cpu", new_known_string(profile->cpu));
    json_object_set_new(object, "isa", new_known_string(profile->isa));
    json_object_set_new(object, "version", new_known_string(profile->version));
    json_object_set_new(object, "threads", new_known_count(profile->threads));
    json_object_set_new(object, "time_us", new_number(profile->has_times ? difference->microseconds[side] : NAN));
    return object;
}

static bool write_json(const char *path, const struct difference *difference)
{
    json_t *document = new_json_document("restride-diff");
    json_object_set_new(document, "caution", new_string(NOISE_CAUTION));
    json_object_set_new(document, "ratio", new_number(ratio_of(difference)));
    for (int side = OLD; side < SIDE_COUNT; side++)
        json_object_set_new(document, side_name(side), side_as_json(difference, side));
    json_object_set_new(document, "nodes", matches_as_json(difference));
    json_object_set_new(document, "plan_changes", plan_changes_as_json(difference));
    struct memory_file file;
    print_json_document(memory_file_open(&file), document);
    return memory_file_save(&file, path, TYPED_NAME);
}

static bool report(const struct profile *profiles, const struct diff_settings *settings)
{
    struct difference difference;
    difference_find(&profiles[OLD], &profiles[NEW], &difference);
    bool ok = check_same_model(&difference);
    if (ok)
        print_table(&difference, settings->rows ? (size_t)settings->rows : DEFAULT_ROWS);
    ok = ok && (!settings->json || write_json(settings->json, &difference));
    difference_free(&difference);
    return ok;
}

static enum exit_status diff(const struct invocation *invocation)
{
    const struct diff_settings *settings = invocation->settings;
    struct profile profiles[SIDE_COUNT] = {{0}};
    bool ok = true;
    for (int side = OLD; ok && side < SIDE_COUNT; side++) {
        const char *path = invocation->operands.items[side];
        ok = settings->json && paths_are_same_file(settings->json, path)
                 ? complain("--json %s would overwrite the %s profile", settings->json, side_name(side))
                 : profile_read(path, &profiles[side]);
    }
    ok = ok && report(profiles, settings);
    profile_free(&profiles[OLD]);
    profile_free(&profiles[NEW]);
    return ok ? EXIT_OK : EXIT_BAD_INPUT;
}

#define FIELD(name) offsetof(struct diff_settings, name)

static const struct option options[] = {
    {"--rows", NULL, "N", parse_count, FIELD(rows), "of the table and of the plan's changes; default: 15"},
    {"--json", NULL, "FILE", parse_output_path, FIELD(json), "also writes every node and change as JSON"},
    {0},
};

const struct command diff_command = {
    .name = "diff",
    .operand = "OLD NEW",
    .summary = "Compares two saved profiles, node by node",
    .details = "Each may be Restride's JSON (of bench --profile, or of dump) or trace, ONNX Runtime's profile, or\n"
               "OpenVINO's counters (CSV) or execution graph (XML). Steps are matched by source node.",
    .example = "restride diff before.json after.json",
    .options = options,
    .settings_size = sizeof(struct diff_settings),
    .run = diff,
};
