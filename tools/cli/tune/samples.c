#include "samples.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Finding them */

/* Its input files, or else its folders. */
static struct string_list list_samples(const char *folder)
{
    size_t others;
    struct string_list chosen = list_input_files(folder, &others);
    const struct string_list all = chosen.count ? (struct string_list){0} : list_folder(folder, "*");
    for (size_t i = 0; i < all.count; i++)
        if (is_folder(all.items[i]))
            string_list_add(&chosen, format_string("%s", all.items[i]));
    string_list_free_all(&all);
    return chosen;
}

/* Where the path starts in "PATH", "NAME=PATH" or "NAME:PATH", if that is a folder; else NULL. */
static const char *folder_in(const char *argument)
{
    for (const char *path = argument; path; path = strpbrk(path, "=:") ? strpbrk(path, "=:") + 1 : NULL)
        if (is_folder(path))
            return path;
    return NULL;
}

static bool add_folder(const char *argument, struct samples *samples)
{
    const char *folder = folder_in(argument);
    const struct string_list paths = list_samples(folder);
    bool ok = paths.count || complain("%s has no tensor files, no images and no folders", folder);
    if (ok && samples->count && paths.count != samples->count)
        ok = complain("%s has %zu samples, but an earlier folder has %zu", folder, paths.count, samples->count);
    if (ok && !samples->count)
        samples->items = allocate(samples->count = paths.count, sizeof *samples->items);
    for (size_t i = 0; ok && i < paths.count; i++) {
        const int name_length = is_folder(paths.items[i]) ? 0 : (int)(folder - argument);
        string_list_add(&samples->items[i].arguments, format_string("%.*s%s", name_length, argument, paths.items[i]));
    }
    string_list_free_all(&paths);
    return ok;
}

bool samples_find(const restride_model *model, const struct string_list *arguments, struct samples *samples)
{
    *samples = (struct samples){.output_count = restride_model_output_count(model)};
    for (size_t a = 0; a < arguments->count; a++)
        if (folder_in(arguments->items[a]) && !add_folder(arguments->items[a], samples))
            return false;
    if (!samples->count)
        samples->items = allocate(samples->count = 1, sizeof *samples->items);
    /* A plain file serves every sample. */
    for (size_t a = 0; a < arguments->count; a++)
        for (size_t i = 0; !folder_in(arguments->items[a]) && i < samples->count; i++)
            string_list_add(&samples->items[i].arguments, format_string("%s", arguments->items[a]));
    return true;
}

void samples_free(struct samples *samples)
{
    for (size_t i = 0; i < samples->count; i++) {
        for (size_t output = 0; samples->items[i].expected && output < samples->output_count; output++)
            clear_items(&samples->items[i].expected[output]);
        free(samples->items[i].expected);
        string_list_free_all(&samples->items[i].arguments);
    }
    free(samples->items);
}

/* Running them */

static bool run_sample(const struct sample *sample, struct runner *runner, enum input_notice notice)
{
    return runner_set_inputs(runner, &sample->arguments, notice) && succeeded(runner_run(runner));
}

/* The outputs are dense. */
static bool record_output(const struct runner *runner, size_t index, restride_items *expected)
{
    restride_items given = {0};
    bool ok = succeeded(get_output_items(runner->request, index, &given));
    *expected =
        (restride_items){allocate((size_t)(given.length > 0 ? given.length : 1), sizeof *given.tensors), given.length};
    for (int64_t i = 0; ok && i < given.length; i++) {
        const restride_tensor *tensor = &given.tensors[i];
        restride_tensor *copy = &expected->tensors[i];
        *copy = (restride_tensor){tensor->type, tensor->shape};
        ok = tensor->type != RESTRIDE_STRING ? succeeded(restride_tensor_allocate(copy))
                                             : complain("output \"%s\" has strings, for which there is no tolerance",
                                                        restride_model_output(runner->model, index)->name);
        const size_t bytes = tensor_bytes(copy);
        if (ok && bytes)
            memcpy(copy->data, tensor->data, bytes);
    }
    free(given.tensors);
    return ok;
}

bool samples_record(struct samples *samples, struct runner *runner)
{
    bool ok = true;
    for (struct sample *sample = samples->items; ok && sample < samples->items + samples->count; sample++) {
        sample->expected = allocate(samples->output_count, sizeof *sample->expected);
        ok = run_sample(sample, runner, sample == samples->items ? NOTICE_GUESSED_DIMS : NOTICE_NOTHING);
        for (size_t i = 0; ok && i < samples->output_count; i++)
            ok = record_output(runner, i, &sample->expected[i]);
    }
    return ok;
}

static double error_of(const restride_tensor *actual, const restride_tensor *expected)
{
    if (!have_same_form(actual, expected))
        return INFINITY;
    double difference = 0, magnitude = 0;
    const size_t count = element_count(&expected->shape);
    for (size_t i = 0; i < count; i++) {
        const double got = restride_tensor_get(actual, i), wanted = restride_tensor_get(expected, i);
        magnitude = isfinite(wanted) ? fmax(magnitude, fabs(wanted)) : magnitude;
        if (got == wanted || (isnan(got) && isnan(wanted)))
            continue;
        if (!is_float_type(expected->type) || !isfinite(got - wanted))
            return INFINITY;
        difference = fmax(difference, fabs(got - wanted));
    }
    return difference == 0 ? 0 : difference / magnitude;
}

bool samples_error(const struct samples *samples, struct runner *runner, double enough, double *error)
{
    bool ok = true;
    *error = 0;
    for (size_t s = 0; ok && s < samples->count && *error <= enough; s++) {
        ok = run_sample(&samples->items[s], runner, NOTICE_NOTHING);
        for (size_t output = 0; ok && output < samples->output_count; output++) {
            const restride_items *expected = &samples->items[s].expected[output];
            restride_items actual = {0};
            ok = succeeded(get_output_items(runner->request, output, &actual));
            if (actual.length != expected->length)
                *error = INFINITY;
            for (int64_t i = 0; ok && i < actual.length && isfinite(*error); i++)
                *error = fmax(*error, error_of(&actual.tensors[i], &expected->tensors[i]));
            free(actual.tensors);
        }
    }
    return ok;
}
