/* The models are loaded in a child, so that one that is slow to load can be interrupted, and one that crashes ends
 * nothing else. The child answers in a file of records: a letter for the kind, a text, and a zero byte. */
#include "interface.h"

#include "../compile_options.h"
#include "../files.h"
#include "../runner.h"

#include <stdlib.h>
#include <string.h>

enum record {
    RECORD_INPUT = 'i',
    RECORD_OLD_OUTPUT = 'o',
    RECORD_NEW_OUTPUT = 'n',
    RECORD_NOTE = '!',
    RECORD_UNKNOWN = '?'
};

struct inquiry {
    const struct comparison *comparison;
    const char *folder, *answer_path;
};

static void write_record(FILE *answer, enum record kind, char *text)
{
    fprintf(answer, "%c%s%c", kind, text, '\0');
    free(text);
}

/* Only these options bear on the inputs. The others may be ones that this build does not know. */
static bool open_side(const struct side *side, struct runner *runner)
{
    struct words kept = {0};
    for (size_t i = 0; i < side->options->count; i++) {
        char *const *word = &side->options->items[i];
        if (!is_option(*word, "--shape") && !is_option(*word, "--extension") && !is_option(*word, "--weights-folder"))
            continue;
        words_add(&kept, *word);
        if (!strchr(*word, '=') && word[1])
            words_add(&kept, word[1]);
    }
    words_add(&kept, "--threads=1");
    struct compile_settings settings = {0};
    struct string_list operands = {0};
    bool ok = parse_arguments(kept.items, &(struct option_group){compile_options, &settings}, 1, &operands);
    const restride_options options = library_options(&settings);
    ok = ok && runner_open(runner, side->model, &options) == RESTRIDE_OK;
    compile_settings_free(&settings);
    free(operands.items);
    words_free(&kept);
    return ok;
}

static const restride_value_info *find_input(const restride_model *model, const char *name)
{
    for (size_t i = 0; i < restride_model_input_count(model); i++)
        if (is_called(restride_model_input(model, i), name))
            return restride_model_input(model, i);
    return NULL;
}

static bool shapes_can_agree(const restride_shape *one, const restride_shape *other)
{
    if (one->rank < 0 || other->rank < 0)
        return true;
    bool agree = one->rank == other->rank;
    for (int axis = 0; agree && axis < one->rank; axis++)
        agree = one->dims[axis] < 0 || other->dims[axis] < 0 || one->dims[axis] == other->dims[axis];
    return agree;
}

static bool check_same_inputs(const restride_model *old, const restride_model *new)
{
    const size_t count = restride_model_input_count(old);
    if (count != restride_model_input_count(new))
        return complain("the models have different inputs: the old one has %zu, and the new one %zu", count,
                        restride_model_input_count(new));
    for (size_t i = 0; i < count; i++) {
        const restride_value_info *was = restride_model_input(old, i), *now = find_input(new, was->name);
        if (!now)
            return complain("the models have different inputs: the new one has no \"%s\"", was->name);
        if (was->container != now->container)
            return complain("the models have different inputs: \"%s\" is a sequence or an optional in only one",
                            was->name);
        if (was->type != now->type || !shapes_can_agree(&was->shape, &now->shape))
            return complain("the models have different inputs: \"%s\" is %s%s in the old one, and %s%s in the new one",
                            was->name, restride_type_name(was->type), shape_string(&was->shape).chars,
                            restride_type_name(now->type), shape_string(&now->shape).chars);
    }
    return true;
}

/* A dim that only the other model fixes takes its size from there. */
static bool load_inputs(const struct method *method, struct runner *runner, const restride_model *other, FILE *answer)
{
    const size_t count = restride_model_input_count(runner->model);
    restride_shape *shapes = allocate(count, sizeof *shapes);
    for (size_t i = 0; i < count; i++) {
        const restride_value_info *input = restride_model_input(runner->model, i),
                                  *twin = find_input(other, input->name);
        shapes[i] = input->shape.rank < 0 ? twin->shape : input->shape;
        for (int axis = 0; axis < twin->shape.rank; axis++)
            if (twin->shape.dims[axis] >= 0)
                shapes[i].dims[axis] = twin->shape.dims[axis];
    }
    runner->data_shapes = shapes;
    runner->input_settings = *method->input_settings;
    const bool ok = runner_set_inputs(runner, method->input_files, NOTICE_NOTHING);
    runner->data_shapes = NULL;
    free(shapes);
    for (size_t i = 0; ok && i < runner->notes.count; i++)
        write_record(answer, RECORD_NOTE, as_sentence(runner->notes.items[i]));
    return ok;
}

/* As TensorProtos, which every build reads. */
static bool write_inputs(const struct runner *runner, const char *folder, FILE *answer)
{
    const size_t count = restride_model_input_count(runner->model);
    bool ok = true;
    for (size_t i = 0; ok && input_or_overridable(runner->model, i); i++) {
        const restride_value_info *input = input_or_overridable(runner->model, i);
        const restride_items items = i < count ? runner->inputs[i] : (restride_items){&runner->overrides[i - count], 1};
        if (i >= count && !items.tensors->type)
            continue;
        char *path = format_string("%s/input_%zu.pb", folder, i);
        ok = succeeded(restride_items_write(path, input->name, input->container, &items));
        write_record(answer, RECORD_INPUT, format_string("%s=%s", input->name, path));
        free(path);
    }
    return ok;
}

static bool describe_models(const struct inquiry *inquiry, struct runner *runners, FILE *answer)
{
    for (int side = OLD; side < SIDE_COUNT; side++) {
        if (!open_side(&inquiry->comparison->sides[side], &runners[side])) {
            write_record(answer, RECORD_UNKNOWN, format_string("%s", restride_last_error()));
            return true;
        }
        for (size_t i = 0; i < restride_model_output_count(runners[side].model); i++)
            write_record(answer, side == OLD ? RECORD_OLD_OUTPUT : RECORD_NEW_OUTPUT,
                         format_string("%s", restride_model_output(runners[side].model, i)->name));
    }
    return check_same_inputs(runners[OLD].model, runners[NEW].model) &&
           load_inputs(inquiry->comparison->method, &runners[OLD], runners[NEW].model, answer) &&
           write_inputs(&runners[OLD], inquiry->folder, answer);
}

static bool answer_inquiry(const void *context)
{
    const struct inquiry *inquiry = context;
    FILE *answer = fopen(inquiry->answer_path, "w");
    if (!answer)
        return complain("cannot write %s", inquiry->answer_path);
    struct runner runners[SIDE_COUNT] = {{0}};
    const bool ok = describe_models(inquiry, runners, answer);
    runner_close(&runners[OLD]);
    runner_close(&runners[NEW]);
    return (fclose(answer) == 0 || complain("cannot write %s", inquiry->answer_path)) && ok;
}

static void add_option(struct interface *interface, const char *option, const char *value)
{
    if (!value)
        return;
    words_add(&interface->input_arguments, option);
    words_add(&interface->input_arguments, value);
}

/* Where this build cannot load the models, the sides read the user's files themselves. */
static void pass_inputs_on(const struct method *method, struct interface *interface)
{
    for (size_t i = 0; i < method->input_files->count; i++)
        add_option(interface, "-i", method->input_files->items[i]);
    add_option(interface, "--mean", method->input_settings->mean);
    add_option(interface, "--scale", method->input_settings->scale);
    add_option(interface, "--input-layout", method->input_settings->layout);
    if (method->input_settings->is_bgr)
        words_add(&interface->input_arguments, "--bgr");
}

static void read_answer(const char *path, struct comparison *comparison, struct interface *interface)
{
    size_t size;
    char *answer = read_whole_file(path, &size);
    for (const char *record = answer; size && record < answer + size && *record; record += strlen(record) + 1) {
        const char *text = record + 1;
        if (*record == RECORD_INPUT) {
            add_option(interface, "-i", text);
        } else if (*record == RECORD_NOTE) {
            words_add(&comparison->notes, text);
        } else if (*record == RECORD_UNKNOWN) {
            interface->is_unknown = true;
            words_take(&comparison->notes,
                       format_string("This build cannot check that the sides take the same inputs: %s", text));
        } else {
            words_add(&interface->output_names[*record == RECORD_OLD_OUTPUT ? OLD : NEW], text);
        }
    }
    free(answer);
}

char *prepare_interface(struct workspace *workspace, struct comparison *comparison, struct interface *interface)
{
    char *path = format_string("%s/interface", workspace->folder);
    const struct inquiry inquiry = {comparison, workspace->folder, path};
    char *failure = workspace_run(workspace, &(struct child){.function = answer_inquiry, .context = &inquiry});
    if (!failure)
        read_answer(path, comparison, interface);
    if (interface->is_unknown)
        pass_inputs_on(comparison->method, interface);
    free(path);
    return failure;
}

void interface_free(struct interface *interface)
{
    words_free(&interface->input_arguments);
    words_free(&interface->output_names[OLD]);
    words_free(&interface->output_names[NEW]);
}
