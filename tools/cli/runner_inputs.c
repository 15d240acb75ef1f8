/* Gives a runner its inputs: from files, or made up in the first sizes that the model takes. */
#include "inputs/read_files.h"
#include "runner.h"

#include <stdlib.h>

enum { RANDOM_SEQUENCE_LENGTH = 3 };

/* Smaller sizes are tried in place of a guess that needs more. */
#define MOST_GUESSED_BYTES 512e6

/* One try at setting all inputs. */
struct attempt {
    const struct size_guess *guess;
    restride_shape *shapes;   /* for each input */
    bool *has_made_up_shape;  /* likewise */
    bool depends_on_guess;    /* so another guess would give other shapes */
    struct string_list notes; /* it owns them */
};

enum outcome { INPUTS_SET, INPUTS_TOO_LARGE, INPUTS_BAD };

static struct file_input files_of(const struct runner *runner, size_t index)
{
    const restride_value_info *info = input_or_overridable(runner->model, index);
    const bool has_data_shape = runner->data_shapes && index < restride_model_input_count(runner->model) &&
                                runner->data_shapes[index].rank >= 0;
    return (struct file_input){info, &runner->input_settings, &runner->sources.lists[index],
                               has_data_shape ? runner->data_shapes[index] : info->shape};
}

static bool has_any_file(const struct runner *runner)
{
    for (size_t i = 0; i < restride_model_input_count(runner->model); i++)
        if (runner->sources.lists[i].count)
            return true;
    return false;
}

static bool complain_of_file(const struct file_input *input, size_t sample)
{
    const struct source *source = source_of_sample(input, sample);
    if (input->info->container & RESTRIDE_SEQUENCE && input->files->count > 1)
        return complain("%s", restride_last_error());
    if (source->key)
        return complain("%s, array \"%s\": %s", source->path, source->key, restride_last_error());
    return complain("%s: %s", source->path, restride_last_error());
}

static bool read_input(struct runner *runner, size_t index, size_t sample, struct attempt *attempt)
{
    const struct file_input input = files_of(runner, index);
    restride_items *items = &runner->inputs[index];
    if (!read_sample(&input, sample, attempt->guess, items, &attempt->notes))
        return false;
    const struct input_axes axes = find_axes(input.settings, input.info);
    attempt->depends_on_guess |=
        is_image_kind(source_of_sample(&input, sample)->kind) && has_image_axes(axes) &&
        (input.shape.rank < 0 || input.shape.dims[axes.height] < 0 || input.shape.dims[axes.width] < 0);
    attempt->shapes[index] = items->length > 0 ? items->tensors->shape : (restride_shape){.rank = -1};
    return set_input_items(runner->request, index, input.info->container, items) == RESTRIDE_OK ||
           complain_of_file(&input, sample);
}

static double bytes_of(restride_type type, const restride_shape *shape)
{
    /* A model may declare more than an integer holds. */
    double bytes = (double)restride_type_bits(type) / 8;
    for (int axis = 0; axis < shape->rank; axis++)
        bytes *= (double)shape->dims[axis];
    return bytes;
}

static enum outcome make_up_input(struct runner *runner, size_t index, const restride_shape *shape, double *bytes)
{
    const restride_value_info *info = restride_model_input(runner->model, index);
    const size_t count = info->container & RESTRIDE_SEQUENCE ? RANDOM_SEQUENCE_LENGTH : 1;
    restride_items *items = &runner->inputs[index];
    for (size_t i = 0; i < count; i++) {
        restride_tensor *tensor = append_item(items);
        *tensor = (restride_tensor){.type = info->type, .shape = *shape};
        if (runner->only_reports && restride_request_set_input_shape(runner->request, index, shape) == RESTRIDE_OK)
            return INPUTS_SET;
        *bytes += bytes_of(info->type, shape);
        if (runner->most_random_bytes > 0 && *bytes > runner->most_random_bytes)
            return INPUTS_TOO_LARGE;
        if (restride_tensor_allocate(tensor) != RESTRIDE_OK) {
            complain("input \"%s\" of shape %s: %s", info->name, shape_string(shape).chars, restride_last_error());
            return INPUTS_BAD;
        }
        make_up_data(info, index + i * restride_model_input_count(runner->model), tensor);
    }
    return succeeded(set_input_items(runner->request, index, info->container, items)) ? INPUTS_SET : INPUTS_BAD;
}

/* Reads the inputs that have files, and leaves the others with their shapes, which may be open. */
static bool read_inputs(struct runner *runner, size_t sample, struct attempt *attempt)
{
    const bool has_files = has_any_file(runner);
    for (size_t i = 0; i < restride_model_input_count(runner->model); i++) {
        const struct file_input input = files_of(runner, i);
        const bool is_left_out = has_files && input.info->container & RESTRIDE_OPTIONAL;
        clear_items(&runner->inputs[i]);
        attempt->shapes[i] = is_left_out ? (restride_shape){.rank = -1} : input.shape;
        attempt->has_made_up_shape[i] = !input.files->count && has_open_dims(&attempt->shapes[i]);
        attempt->depends_on_guess |= attempt->has_made_up_shape[i];
        bool ok = true;
        if (input.files->count)
            ok = read_input(runner, i, sample, attempt);
        else if (is_left_out)
            ok = succeeded(restride_request_set_input(runner->request, i, NULL));
        else if (has_files && !input.settings->follows_benchmark_app)
            ok = complain("input \"%s\" is missing: give -i for every input, or for none", input.info->name);
        else if (input.shape.rank < 0)
            ok = complain("the model does not give the rank of input \"%s\": give --shape or -i", input.info->name);
        else if (has_files)
            string_list_add(&attempt->notes, format_string("no file is given for input \"%s\", so its data is made up",
                                                           input.info->name));
        if (!ok)
            return false;
    }
    return true;
}

static enum outcome set_inputs(struct runner *runner, size_t sample, size_t guess, struct attempt *attempt)
{
    string_list_free_all(&attempt->notes);
    *attempt = (struct attempt){size_guess_at(guess), attempt->shapes, attempt->has_made_up_shape};
    if (!read_inputs(runner, sample, attempt))
        return INPUTS_BAD;
    const restride_model *model = runner->model;
    const struct shape_question question = {model, &runner->input_settings, runner->bounded_inputs,
                                            runner->bounded_input_count, runner->original};
    make_up_shapes(&question, attempt->guess, attempt->shapes);
    note_made_up_shapes(model, attempt->shapes, attempt->has_made_up_shape, runner->sizing_option, &attempt->notes);
    double guessed_bytes = 0, made_bytes = 0;
    for (size_t i = 0; i < restride_model_input_count(model); i++)
        if (attempt->has_made_up_shape[i])
            guessed_bytes += bytes_of(restride_model_input(model, i)->type, &attempt->shapes[i]);
    enum outcome outcome =
        guessed_bytes > MOST_GUESSED_BYTES && size_guess_at(guess + 1) ? INPUTS_TOO_LARGE : INPUTS_SET;
    for (size_t i = 0; outcome == INPUTS_SET && i < restride_model_input_count(model); i++)
        if (!runner->sources.lists[i].count && attempt->shapes[i].rank >= 0)
            outcome = make_up_input(runner, i, &attempt->shapes[i], &made_bytes);
    return outcome;
}

static bool model_takes_inputs(struct runner *runner)
{
    if (runner->only_reports && !restride_model_runs_in_stages(runner->model))
        return restride_request_plan(runner->request) == RESTRIDE_OK;
    runner->has_run = runner_run(runner) == RESTRIDE_OK;
    const bool takes_them = runner->has_run;
    /* A report is on the run that would come next. */
    if (runner->only_reports)
        restride_request_reset_state(runner->request);
    return takes_them;
}

/* If the model takes none, the most typical sizes stay, so that the error which follows is about those. */
static enum outcome try_guesses(struct runner *runner, size_t sample, struct attempt *attempt)
{
    size_t most_typical = SIZE_MAX;
    for (size_t guess = 0; size_guess_at(guess); guess++) {
        const enum outcome outcome = set_inputs(runner, sample, guess, attempt);
        if (outcome == INPUTS_BAD || !attempt->depends_on_guess ||
            (outcome == INPUTS_SET && model_takes_inputs(runner)))
            return outcome;
        if (outcome == INPUTS_SET && guess < most_typical)
            most_typical = guess;
    }
    if (most_typical == SIZE_MAX)
        return INPUTS_TOO_LARGE;
    const enum outcome outcome = set_inputs(runner, sample, most_typical, attempt);
    string_list_add(&attempt->notes,
                    format_string("%s", "the model takes none of the sizes that were tried for its open dims"));
    return outcome;
}

static bool read_overrides(struct runner *runner, size_t sample, struct string_list *notes)
{
    for (size_t i = 0; i < restride_model_overridable_count(runner->model); i++) {
        const struct file_input input = files_of(runner, restride_model_input_count(runner->model) + i);
        if (!succeeded(runner_override(runner, i, NULL)))
            return false;
        if (!input.files->count)
            continue;
        restride_items items = {0};
        const bool is_read = read_sample(&input, sample, size_guess_at(0), &items, notes);
        if (items.length > 0)
            runner->overrides[i] = items.tensors[0];
        free(items.tensors);
        if (!is_read || !succeeded(restride_request_set_overridable(runner->request, i, &runner->overrides[i])))
            return false;
    }
    return true;
}

/* The runner takes them over. */
static void keep_notes(struct runner *runner, struct string_list *notes, enum input_notice notice)
{
    for (size_t i = 0; i < notes->count; i++) {
        if (notice != NOTICE_NOTHING)
            complain("%s", notes->items[i]);
        string_list_add(&runner->notes, notes->items[i]);
    }
    free(notes->items);
    *notes = (struct string_list){0};
}

bool runner_load_sample(struct runner *runner, size_t sample, enum input_notice notice)
{
    const size_t count = restride_model_input_count(runner->model);
    struct attempt attempt = {.shapes = allocate(count, sizeof *attempt.shapes),
                              .has_made_up_shape = allocate(count, sizeof *attempt.has_made_up_shape)};
    struct string_list notes = {0};
    runner->has_run = false;
    const enum outcome outcome =
        read_overrides(runner, sample, &notes) ? try_guesses(runner, sample, &attempt) : INPUTS_BAD;
    runner->needs_more_random_bytes = outcome == INPUTS_TOO_LARGE;
    keep_notes(runner, &notes, notice);
    keep_notes(runner, &attempt.notes, outcome == INPUTS_SET ? notice : NOTICE_NOTHING);
    free(attempt.shapes);
    free(attempt.has_made_up_shape);
    return outcome == INPUTS_SET;
}

/* An input with one sample serves all runs. benchmark_app lets any shorter list start again. */
static bool count_all_samples(struct runner *runner)
{
    const char *longest = NULL;
    runner->sample_count = 1;
    for (size_t i = 0; i < runner->sources.list_count; i++) {
        const struct file_input input = files_of(runner, i);
        const size_t count = input.files->count ? count_samples(&input) : 1;
        if (count > 1 && longest && count != runner->sample_count && !input.settings->follows_benchmark_app)
            return complain("input \"%s\" has %zu samples, but input \"%s\" has %zu; give each one, or equally many",
                            input.info->name, count, longest, runner->sample_count);
        if (count > runner->sample_count) {
            runner->sample_count = count;
            longest = input.info->name;
        }
    }
    return true;
}

static bool check_image_options(const struct runner *runner)
{
    const struct input_settings *settings = &runner->input_settings;
    if (settings->follows_benchmark_app || (!settings->mean && !settings->scale && !settings->is_bgr))
        return true;
    for (size_t i = 0; i < runner->sources.list_count; i++)
        for (size_t k = 0; k < runner->sources.lists[i].count; k++)
            if (is_image_kind(runner->sources.lists[i].items[k].kind))
                return true;
    return complain("--mean, --scale and --bgr are for images, and -i gives none");
}

bool runner_find_files(struct runner *runner, const struct string_list *files, enum input_notice notice)
{
    input_sources_free(&runner->sources);
    string_list_free_all(&runner->notes);
    runner->notes = (struct string_list){0};
    struct string_list notes = {0};
    const bool ok = check_input_settings(&runner->input_settings, runner->model) &&
                    find_input_sources(runner->model, files, &runner->input_settings, &runner->sources, &notes) &&
                    check_image_options(runner) && count_all_samples(runner);
    keep_notes(runner, &notes, notice);
    const bool is_steered = notice != NOTICE_NOTHING && restride_model_runs_in_stages(runner->model);
    if (ok && !has_any_file(runner) && restride_model_input_count(runner->model) &&
        (is_steered || notice == NOTICE_RANDOM_DATA))
        complain("no -i is given, so the inputs are seeded random data%s",
                 is_steered ? "; this model runs in stages, and other data may take other steps" : "");
    return ok;
}

bool runner_set_inputs(struct runner *runner, const struct string_list *files, enum input_notice notice)
{
    if (!runner_find_files(runner, files, notice))
        return false;
    struct string_list notes = {0};
    if (runner->sample_count > 1)
        string_list_add(&notes, format_string("only the first of the %zu samples is used", runner->sample_count));
    keep_notes(runner, &notes, notice);
    return runner_load_sample(runner, 0, notice);
}

const char *runner_sample_file(const struct runner *runner, size_t sample)
{
    for (size_t i = 0; i < runner->sources.list_count; i++) {
        const struct file_input input = files_of(runner, i);
        if (input.files->count && count_samples(&input) == runner->sample_count)
            return source_of_sample(&input, sample)->path;
    }
    return NULL;
}
