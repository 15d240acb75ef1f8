/* ONNX Runtime's profile: an event for each node of each run, and one called "model_run" as each run ends. */
#include "name_table.h"
#include "readers.h"

#include "../json_reader.h"

#include <stdlib.h>
#include <string.h>

/* A node's total in each run that reached it. */
struct node_times {
    double *totals;
    size_t count, first_run, last_run;
};

struct span {
    double start, length;
};

struct reader {
    struct profile *profile;
    struct name_table steps;
    struct node_times *times; /* one for each step */
    struct span *finished;    /* the events of this run that no If or Loop has yet claimed */
    size_t finished_count, runs;
};

static size_t without_suffix(const char *name, size_t length, const char *suffix)
{
    const size_t cut = strlen(suffix);
    return length > cut && memcmp(name + length - cut, suffix, cut) == 0 ? length - cut : length;
}

static size_t without_numbered_suffix(const char *name, size_t length, const char *suffix)
{
    size_t stem = length;
    while (stem && name[stem - 1] >= '0' && name[stem - 1] <= '9')
        stem--;
    const size_t rest = without_suffix(name, stem, suffix);
    return stem < length && rest < stem ? rest : length;
}

/* A rewritten node is named after its output (TENSOR_nchwc), or after the first of the nodes that were fused. */
static void add_source(struct profile *profile, struct profile_step *step)
{
    static const char *const suffixes[] = {"_nchwc", "_bn", "_mul"};
    const char *name = step->name + (strncmp(step->name, "fused ", 6) == 0 ? 6 : 0);
    const size_t whole = without_numbered_suffix(name, strlen(name), "_token_");
    size_t length = whole;
    for (size_t i = 0; i < COUNT_OF(suffixes) && (i == 0 || length < whole); i++)
        length = without_suffix(name, length, suffixes[i]);
    if (length < whole)
        step->kernel = "NCHWc";
    else
        length = strlen(name); /* only its number tells "Gelu_token_3" from the others */
    string_list_add(&step->aliases, profile_keep_part(profile, name, length));
    /* PyTorch names a tensor after its node. */
    string_list_add(&step->sources,
                    profile_keep_part(profile, name, without_numbered_suffix(name, length, "_output_")));
}

static struct node_times *times_of(struct reader *reader, const char *name, const json_t *arguments)
{
    struct profile *profile = reader->profile;
    const size_t known = name_table_find(&reader->steps, name), index = profile->step_count;
    if (known != NO_NUMBER)
        return &reader->times[known];
    struct profile_step *step =
        profile_add_step(profile, name, string_member(arguments, "op_name"), string_member(arguments, "provider"));
    if (!step)
        return NULL;
    step->executed = true;
    step->is_inserted = strcmp(step->op, "ReorderInput") == 0 || strcmp(step->op, "ReorderOutput") == 0;
    if (!step->is_inserted)
        add_source(profile, step);
    name_table_add(&reader->steps, step->name, index);
    reader->times = make_room(reader->times, index, sizeof *reader->times);
    reader->times[index] = (struct node_times){.first_run = reader->runs};
    return &reader->times[index];
}

/* The event of an If, a Loop or a Scan follows those of its body, and includes their time. */
static double own_time(struct reader *reader, const char *op, struct span span)
{
    double own = span.length;
    if (strcmp(op, "If") == 0 || strcmp(op, "Loop") == 0 || strcmp(op, "Scan") == 0)
        while (reader->finished_count && reader->finished[reader->finished_count - 1].start >= span.start)
            own -= reader->finished[--reader->finished_count].length;
    reader->finished = make_room(reader->finished, reader->finished_count, sizeof span);
    reader->finished[reader->finished_count++] = span;
    return own > 0 ? own : 0;
}

static bool take_event(const json_t *event, void *context)
{
    struct reader *reader = context;
    const char *category = string_member(event, "cat"), *name = string_member(event, "name");
    if (!*category || !json_object_get(event, "ph"))
        return complain_of_foreign_file(reader->profile, "it is a JSON array, but not of ONNX Runtime's events");
    if (strcmp(category, "Session") == 0 && strcmp(name, "model_run") == 0) {
        reader->runs++;
        reader->finished_count = 0;
    }
    const size_t length = without_suffix(name, strlen(name), "_kernel_time");
    if (strcmp(category, "Node") != 0 || !name[length])
        return true;
    const struct span span = {number_member(event, "ts"), number_member(event, "dur")};
    if (!is_plausible_time(span.length))
        return complain("%s: the event \"%s\" has no valid \"dur\"", reader->profile->path, name);
    const json_t *arguments = json_object_get(event, "args");
    char *node = format_string("%.*s", (int)length, name);
    struct node_times *times = times_of(reader, node, arguments);
    free(node);
    if (!times)
        return false;
    if (!times->count || times->last_run != reader->runs) {
        times->totals = make_room(times->totals, times->count, sizeof *times->totals);
        times->totals[times->count++] = 0;
        times->last_run = reader->runs;
    }
    times->totals[times->count - 1] += own_time(reader, string_member(arguments, "op_name"), span);
    return true;
}

/* The first run is warm-up, and the last is unfinished if the profiler's buffer filled. The median leaves out any
 * longer warm-up. A node in a branch counts for the share of the runs that took it. */
static double typical_time(struct node_times *times, size_t runs)
{
    const size_t warm_up = runs > 1, first = warm_up && times->first_run == 0;
    const size_t end = times->count - (times->last_run == runs);
    return first < end
               ? median_of(times->totals + first, end - first) * (double)(end - first) / (double)(runs - warm_up)
               : 0;
}

/* The profile has no edges, but a ReorderInput runs before the node that it serves and a ReorderOutput after it. */
static void assign_reorders(struct profile *profile, const char *op, bool backwards)
{
    const char *neighbour = op;
    for (size_t i = 0; i < profile->step_count; i++) {
        struct profile_step *step = &profile->steps[backwards ? profile->step_count - 1 - i : i];
        if (!step->is_inserted)
            neighbour = step->sources.items[0];
        else if (strcmp(step->op, op) == 0)
            string_list_add(&step->sources, backwards ? input_of(profile, neighbour) : neighbour);
    }
}

bool read_onnx_runtime_profile(char *text, struct profile *profile)
{
    profile->format = "ONNX Runtime profile";
    profile->dialect = DIALECT_ONNX_RUNTIME;
    profile->has_times = true;
    struct reader reader = {profile};
    bool ok = parse_json_items(profile->path, text, take_event, &reader);
    if (ok && (!reader.runs || !profile->step_count))
        ok = complain("%s records no run of a model's nodes by ONNX Runtime", profile->path);
    for (size_t i = 0; i < profile->step_count; i++) {
        profile->steps[i].microseconds = ok ? typical_time(&reader.times[i], reader.runs) : 0;
        free(reader.times[i].totals);
    }
    assign_reorders(profile, "ReorderInput", true);
    assign_reorders(profile, "ReorderOutput", false);
    name_table_free(&reader.steps);
    free(reader.times);
    free(reader.finished);
    return ok;
}
