/* Restride's own JSON: a plan, the figures of `bench` with a plan in them, or a trace with a step in each event. */
#include "readers.h"

#include "../json_reader.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { KNOWN_FORMAT_VERSION = 1 };

static void add_names(struct profile *profile, struct string_list *names, const json_t *objects)
{
    size_t index;
    const json_t *object;
    json_array_foreach (objects, index, object)
        if (*string_member(object, "name"))
            string_list_add(names, profile_keep(profile, string_member(object, "name")));
}

static struct profile_step *producer_of(struct profile *profile, const json_t *input)
{
    const double index = number_member(input, "step");
    return index >= 0 && index < (double)profile->step_count ? &profile->steps[(size_t)index] : NULL;
}

/* ONNX Runtime knows a Reorder only by the node that reads it, which it may name after that node's output. */
static void name_reorders_before(struct profile *profile, const struct profile_step *step, const json_t *inputs)
{
    size_t index;
    const json_t *input;
    json_array_foreach (inputs, index, input) {
        struct profile_step *reorder = producer_of(profile, input);
        if (!reorder || !reorder->is_inserted || step->is_inserted || !step->aliases.count)
            continue;
        string_list_add(&reorder->aliases, input_of(profile, step->sources.items[0]));
        string_list_add(&reorder->aliases, input_of(profile, step->sources.items[step->sources.count - 1]));
        string_list_add(&reorder->aliases, input_of(profile, step->aliases.items[0]));
    }
}

/* OpenVINO names a Reorder after the node that produces its input. */
static void add_served_tensor(struct profile *profile, struct profile_step *step, const json_t *input)
{
    step->is_inserted = true;
    string_list_add(&step->sources, input ? profile_keep(profile, string_member(input, "name")) : step->name);
    const struct profile_step *producer = producer_of(profile, input);
    if (producer)
        string_list_add(&step->aliases, producer->name);
}

static bool read_step(const json_t *object, struct profile *profile)
{
    const json_t *executed = json_object_get(object, "executed"), *sources = json_object_get(object, "source_nodes");
    const double time = number_member(object, "time_us"), bytes = number_member(object, "bytes");
    if (!*string_member(object, "op") || !json_is_boolean(executed) || !json_is_array(sources))
        return complain_of_foreign_file(profile, "a step lacks \"op\", \"executed\" or \"source_nodes\"");
    if (isnan(time) && json_object_get(object, "time_us") && !json_is_null(json_object_get(object, "time_us")))
        return complain("%s: the \"time_us\" of step \"%s\" is not a number", profile->path,
                        string_member(object, "name"));
    if (!isnan(time) && !is_plausible_time(time))
        return complain("%s: step \"%s\" has a time of %g us", profile->path, string_member(object, "name"), time);
    struct profile_step *step = profile_add_step(profile, string_member(object, "name"), string_member(object, "op"),
                                                 string_member(object, "kernel"));
    if (!step)
        return false;
    step->layout = profile_keep(profile, string_member(object, "layout"));
    step->executed = json_is_true(executed);
    step->microseconds = isnan(time) ? 0 : time;
    step->copied_bytes = strcmp(string_member(object, "role"), "copy") == 0 && bytes > 0 ? bytes : 0;
    profile->has_times |= !isnan(time);
    add_names(profile, &step->sources, sources);
    if (step->sources.count)
        add_names(profile, &step->aliases, json_object_get(object, "outputs"));
    else if (strcmp(step->op, "Reorder") == 0)
        add_served_tensor(profile, step, json_array_get(json_object_get(object, "inputs"), 0));
    else
        string_list_add(&step->sources, step->name);
    name_reorders_before(profile, step, json_object_get(object, "inputs"));
    return true;
}

static void read_inputs(const json_t *inputs, struct profile *profile)
{
    struct memory_file file;
    FILE *stream = memory_file_open(&file);
    size_t index, axis;
    const json_t *input, *dim;
    json_array_foreach (inputs, index, input) {
        fprintf(stream, "%s%s %s[", index ? ", " : "", string_member(input, "name"), string_member(input, "type"));
        json_array_foreach (json_object_get(input, "shape"), axis, dim)
            fprintf(stream, "%s%.15g", axis ? "," : "", json_is_number(dim) ? json_number_value(dim) : -1);
        fputc(']', stream);
    }
    profile->inputs = memory_file_close(&file);
    string_list_add(&profile->strings, profile->inputs);
}

static bool check_format_version(const json_t *heading, const struct profile *profile)
{
    const double version = number_member(heading, "format_version");
    return isnan(version) || version <= KNOWN_FORMAT_VERSION ||
           complain("%s has version %g of its format, and this Restride reads up to %d: use a newer one", profile->path,
                    version, KNOWN_FORMAT_VERSION);
}

static void read_heading(const json_t *heading, struct profile *profile)
{
    profile->cpu = profile_keep(profile, string_member(heading, "cpu"));
    profile->isa = profile_keep(profile, string_member(heading, "isa"));
    profile->version = profile_keep(profile, string_member(heading, "version"));
    const double threads = number_member(heading, "threads");
    profile->threads = threads >= 1 && threads <= INT32_MAX ? (int32_t)threads : 0;
    read_inputs(json_object_get(heading, "inputs"), profile);
}

static bool read_trace(const json_t *root, const json_t *events, struct profile *profile)
{
    const json_t *heading = json_object_get(root, "otherData");
    if (!*string_member(heading, "isa"))
        return complain_of_foreign_file(profile, "it is a trace of some other program");
    profile->format = "Restride trace";
    read_heading(heading, profile);
    size_t index;
    const json_t *event;
    json_array_foreach (events, index, event)
        if (strcmp(string_member(event, "ph"), "M") != 0 && !read_step(json_object_get(event, "args"), profile))
            return false;
    return true;
}

static bool read_root(const json_t *root, struct profile *profile)
{
    const json_t *events = json_object_get(root, "traceEvents"), *inner = json_object_get(root, "profile");
    if (!check_format_version(events ? json_object_get(root, "otherData") : root, profile) ||
        !check_format_version(inner, profile))
        return false;
    if (events)
        return read_trace(root, events, profile);
    const json_t *plan = inner ? inner : root, *steps = json_object_get(plan, "steps");
    if (!steps && json_object_get(root, "median_ms"))
        return complain("%s has the figures of a benchmark but no steps: save it with bench --profile --json",
                        profile->path);
    if (!json_is_array(steps))
        return complain_of_foreign_file(profile, "it is JSON without a list of \"steps\"");
    read_heading(plan, profile);
    size_t index;
    const json_t *step;
    json_array_foreach (steps, index, step)
        if (!read_step(step, profile))
            return false;
    profile->has_times |= !isnan(number_member(json_object_get(plan, "summary"), "time_us"));
    profile->format = profile->has_times ? "Restride profile" : "Restride plan";
    return true;
}

bool read_restride_json(char *text, struct profile *profile)
{
    profile->dialect = DIALECT_RESTRIDE;
    json_t *root = parse_json(profile->path, text);
    const bool ok = root && read_root(root, profile);
    json_decref(root);
    return ok;
}
