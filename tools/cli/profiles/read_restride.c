/* Restride's own JSON: a plan, the figures of `bench` with a plan in them, or a trace with a step in each event. */
#include "readers.h"

#include "../json_reader.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { KNOWN_FORMAT_VERSION = 1 };

static void add_names(struct profile *profile, struct string_list *names, const struct json *objects)
{
    JSON_EACH (object, objects)
        if (*json_string(object, "name"))
            string_list_add(names, profile_keep(profile, json_string(object, "name")));
}

static struct profile_step *producer_of(struct profile *profile, const struct json *input)
{
    const double index = json_number(input, "step");
    return index >= 0 && index < (double)profile->step_count ? &profile->steps[(size_t)index] : NULL;
}

/* ONNX Runtime knows a Reorder only by the node that reads it, which it may name after that node's output. */
static void name_reorders_before(struct profile *profile, const struct profile_step *step, const struct json *inputs)
{
    JSON_EACH (input, inputs) {
        struct profile_step *reorder = producer_of(profile, input);
        if (!reorder || !reorder->is_inserted || step->is_inserted || !step->aliases.count)
            continue;
        string_list_add(&reorder->aliases, input_of(profile, step->sources.items[0]));
        string_list_add(&reorder->aliases, input_of(profile, step->sources.items[step->sources.count - 1]));
        string_list_add(&reorder->aliases, input_of(profile, step->aliases.items[0]));
    }
}

/* OpenVINO names a Reorder after the node that produces its input. */
static void add_served_tensor(struct profile *profile, struct profile_step *step, const struct json *input)
{
    step->is_inserted = true;
    string_list_add(&step->sources, input ? profile_keep(profile, json_string(input, "name")) : step->name);
    const struct profile_step *producer = producer_of(profile, input);
    if (producer)
        string_list_add(&step->aliases, producer->name);
}

static bool read_step(const struct json *object, struct profile *profile)
{
    const struct json *executed = json_member(object, "executed"), *sources = json_member(object, "source_nodes");
    const double time = json_number(object, "time_us"), bytes = json_number(object, "bytes");
    const bool says_if_executed = json_is(executed, JSON_TRUE) || json_is(executed, JSON_FALSE);
    if (!*json_string(object, "op") || !says_if_executed || !json_is(sources, JSON_ARRAY))
        return complain_of_foreign_file(profile, "a step lacks \"op\", \"executed\" or \"source_nodes\"");
    if (isnan(time) && json_member(object, "time_us") && !json_is(json_member(object, "time_us"), JSON_NULL))
        return complain("%s: the \"time_us\" of step \"%s\" is not a number", profile->path,
                        json_string(object, "name"));
    if (!isnan(time) && !is_plausible_time(time))
        return complain("%s: step \"%s\" has a time of %g us", profile->path, json_string(object, "name"), time);
    struct profile_step *step = profile_add_step(profile, json_string(object, "name"), json_string(object, "op"),
                                                 json_string(object, "kernel"));
    if (!step)
        return false;
    step->layout = profile_keep(profile, json_string(object, "layout"));
    step->executed = json_is(executed, JSON_TRUE);
    step->microseconds = isnan(time) ? 0 : time;
    step->copied_bytes = strcmp(json_string(object, "role"), "copy") == 0 && bytes > 0 ? bytes : 0;
    profile->has_times |= !isnan(time);
    add_names(profile, &step->sources, sources);
    if (step->sources.count)
        add_names(profile, &step->aliases, json_member(object, "outputs"));
    else if (strcmp(step->op, "Reorder") == 0)
        add_served_tensor(profile, step, json_first(json_member(object, "inputs")));
    else
        string_list_add(&step->sources, step->name);
    name_reorders_before(profile, step, json_member(object, "inputs"));
    return true;
}

static void read_inputs(const struct json *inputs, struct profile *profile)
{
    struct memory_file file;
    FILE *stream = memory_file_open(&file);
    JSON_EACH (input, inputs) {
        fprintf(stream, "%s%s %s[", input == json_first(inputs) ? "" : ", ", json_string(input, "name"),
                json_string(input, "type"));
        const struct json *shape = json_member(input, "shape");
        JSON_EACH (dim, shape)
            fprintf(stream, "%s%.15g", dim == json_first(shape) ? "" : ",",
                    dim->kind == JSON_NUMBER ? dim->number : -1);
        fputc(']', stream);
    }
    profile->inputs = memory_file_close(&file);
    string_list_add(&profile->strings, profile->inputs);
}

static bool check_format_version(const struct json *heading, const struct profile *profile)
{
    const double version = json_number(heading, "format_version");
    return isnan(version) || version <= KNOWN_FORMAT_VERSION ||
           complain("%s has version %g of its format, and this Restride reads up to %d: use a newer one", profile->path,
                    version, KNOWN_FORMAT_VERSION);
}

static void read_heading(const struct json *heading, struct profile *profile)
{
    profile->cpu = profile_keep(profile, json_string(heading, "cpu"));
    profile->isa = profile_keep(profile, json_string(heading, "isa"));
    profile->version = profile_keep(profile, json_string(heading, "version"));
    const double threads = json_number(heading, "threads");
    profile->threads = threads >= 1 && threads <= INT32_MAX ? (int32_t)threads : 0;
    read_inputs(json_member(heading, "inputs"), profile);
}

static bool read_trace(const struct json *root, const struct json *events, struct profile *profile)
{
    const struct json *heading = json_member(root, "otherData");
    if (!*json_string(heading, "isa"))
        return complain_of_foreign_file(profile, "it is a trace of some other program");
    profile->format = "Restride trace";
    read_heading(heading, profile);
    JSON_EACH (event, events)
        if (strcmp(json_string(event, "ph"), "M") != 0 && !read_step(json_member(event, "args"), profile))
            return false;
    return true;
}

static bool read_root(const struct json *root, struct profile *profile)
{
    const struct json *events = json_member(root, "traceEvents"), *inner = json_member(root, "profile");
    if (!check_format_version(events ? json_member(root, "otherData") : root, profile) ||
        !check_format_version(inner, profile))
        return false;
    if (events)
        return read_trace(root, events, profile);
    const struct json *plan = inner ? inner : root, *steps = json_member(plan, "steps");
    if (!steps && json_member(root, "median_ms"))
        return complain("%s has the figures of a benchmark but no steps: save it with bench --profile --json",
                        profile->path);
    if (!json_is(steps, JSON_ARRAY))
        return complain_of_foreign_file(profile, "it is JSON without a list of \"steps\"");
    read_heading(plan, profile);
    JSON_EACH (step, steps)
        if (!read_step(step, profile))
            return false;
    profile->has_times |= !isnan(json_number(json_member(plan, "summary"), "time_us"));
    profile->format = profile->has_times ? "Restride profile" : "Restride plan";
    return true;
}

bool read_restride_json(char *text, struct profile *profile)
{
    profile->dialect = DIALECT_RESTRIDE;
    struct json *root = json_parse(profile->path, text);
    const bool ok = root && read_root(root, profile);
    free(root);
    return ok;
}
