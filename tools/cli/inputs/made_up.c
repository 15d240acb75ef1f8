#include "made_up.h"

#include <stdlib.h>
#include <string.h>

enum { USUAL_SIDE = 224, USUAL_CHANNELS = 3, UNKNOWN = -1, LEAST_GROUP = 4 };

const struct size_guess *size_guess_at(size_t attempt)
{
    static const struct size_guess guesses[] = {
        {32, USUAL_SIDE, 64, 1},   /* a sentence, or a photo */
        {256, 256, 128, 32, true}, /* a frame of sound beside its states, or an image that is halved five times */
        {256, 640, 256, 0},        /* a detector whose anchors are constants */
        {1, 1, 1, 0},
    };
    return attempt < COUNT_OF(guesses) ? &guesses[attempt] : NULL;
}

int64_t guess_image_side(const struct size_guess *guess, int64_t own_size)
{
    const int64_t step = guess->side_step;
    if (!step)
        return guess->side > 1 ? guess->side : USUAL_SIDE;
    return own_size < step ? step : (own_size + step / 2) / step * step;
}

/* Shapes */

/* A dim that --shape has fixed has its name only in the file. */
static const char *dim_name(const restride_value_info *input, int axis)
{
    const bool is_fixed = axis < input->shape.rank && input->shape.dims[axis] >= 0;
    const char *name = is_fixed && input->declared_shape.rank == input->shape.rank ? input->declared_dim_names[axis]
                                                                                   : input->dim_names[axis];
    return name && *name && strcmp(name, "?") != 0 && strcmp(name, "None") != 0 ? name : NULL;
}

static int64_t size_of_namesake(const restride_model *model, const restride_shape *shapes, const char *name)
{
    for (size_t i = 0; name && i < restride_model_input_count(model); i++)
        for (int axis = 0; axis < shapes[i].rank; axis++) {
            const char *other = dim_name(restride_model_input(model, i), axis);
            if (other && shapes[i].dims[axis] >= 0 && strcmp(other, name) == 0)
                return shapes[i].dims[axis];
        }
    return UNKNOWN;
}

/* The axis along which a decoder's past keys or values grow, or UNKNOWN for any other input. */
static int past_axis(const restride_model *model, size_t index)
{
    const restride_value_info *input = restride_model_input(model, index);
    for (int axis = 0; input->shape.rank > 2 && axis < input->shape.rank; axis++) {
        const char *name = dim_name(input, axis);
        if (name && strncmp(name, "past_", strlen("past_")) == 0 && !strchr(name, '+'))
            return axis;
    }
    /* IR has no names for dims. What comes from an encoder does not grow. */
    const bool is_called_past = input->shape.rank == 4 && !dim_name(input, 2) &&
                                strncmp(input->name, "past_", strlen("past_")) == 0 && !strstr(input->name, "encoder");
    return is_called_past || restride_model_input_is_cache(model, index) ? input->shape.rank - 2 : UNKNOWN;
}

static int64_t known_past_length(const restride_model *model, const restride_shape *shapes)
{
    for (size_t i = 0; i < restride_model_input_count(model); i++) {
        const int axis = past_axis(model, i);
        if (axis >= 0 && axis < shapes[i].rank && shapes[i].dims[axis] >= 0)
            return shapes[i].dims[axis];
    }
    return 0;
}

/* Some exporters leave the size of a head open in "past_key_values.0.key", but not in "present.0.key". */
static int64_t size_in_present(const restride_model *model, const restride_value_info *past, int axis)
{
    const char *tail = strchr(past->name, '.');
    for (size_t i = 0; tail && i < restride_model_output_count(model); i++) {
        const restride_value_info *output = restride_model_output(model, i);
        const char *other_tail = strchr(output->name, '.');
        if (other_tail && strcmp(tail, other_tail) == 0 && output->shape.rank == past->shape.rank)
            return output->shape.dims[axis];
    }
    return UNKNOWN;
}

bool lacks_head_size(const restride_model *model)
{
    for (size_t i = 0; i < restride_model_input_count(model); i++) {
        const restride_value_info *input = restride_model_input(model, i);
        const int last = input->shape.rank - 1;
        if (past_axis(model, i) >= 0 && input->shape.dims[last] < 0 && size_in_present(model, input, last) < 0)
            return true;
    }
    return false;
}

/* A transformer's other inputs go with its tokens, also where their dims have no names that say so. */
static int64_t size_from_tokens(const struct shape_question *question, const struct size_guess *guess,
                                const restride_shape *shapes, const restride_value_info *input, int axis)
{
    const bool is_mask = is_called(input, "attention_mask");
    if (!is_mask && !is_called(input, "position_ids") && !is_called(input, "token_type_ids") &&
        !is_called(input, "beam_idx"))
        return UNKNOWN;
    for (size_t i = 0; input->shape.rank <= 2 && i < restride_model_input_count(question->model); i++) {
        const restride_value_info *tokens = restride_model_input(question->model, i);
        if (shapes[i].rank < 2 || (!is_called(tokens, "input_ids") && !is_called(tokens, "inputs_embeds")))
            continue;
        const int64_t size = shapes[i].dims[axis] >= 0 ? shapes[i].dims[axis] : axis ? guess->length : 1;
        return size + (is_mask && axis ? known_past_length(question->model, shapes) : 0);
    }
    return UNKNOWN;
}

static int64_t typical_size(const struct shape_question *question, const struct size_guess *guess,
                            const restride_shape *shapes, size_t index, int axis)
{
    const restride_model *model = question->model;
    const restride_value_info *input = restride_model_input(model, index);
    const char *name = dim_name(input, axis);
    const int past = past_axis(model, index);
    if (axis == past)
        return known_past_length(model, shapes);
    int64_t size = size_of_namesake(model, shapes, name);
    if (size < 0)
        size = past >= 0 ? size_in_present(question->original ? question->original : model, input, axis)
                         : size_from_tokens(question, guess, shapes, input, axis);
    if (size >= 0)
        return size;
    const struct input_axes axes = find_axes(question->settings, input);
    const bool is_image = has_image_axes(axes) && (axes.is_given || (axes.rank == 4 && past < 0));
    if (axis == (axes.is_given ? axes.batch : 0) || (name && strstr(name, "batch")))
        return 1;
    if (past >= 0 && axis == input->shape.rank - 1)
        return guess->head_size;
    if (is_image && axis == axes.channels)
        return guess->side > 1 ? USUAL_CHANNELS : 1;
    if (is_image && (axis == axes.height || axis == axes.width))
        return guess->side;
    return guess->has_only_one_length && axis < input->shape.rank - 1 ? 1 : guess->length;
}

static int64_t within_bounds(const struct shape_question *question, size_t index, int axis, int64_t size)
{
    if (index >= question->bound_count)
        return size;
    const int64_t least = question->bounds[index].least[axis], most = question->bounds[index].most[axis];
    return size < least ? least : most && size > most ? most : size;
}

void make_up_shapes(const struct shape_question *question, const struct size_guess *guess, restride_shape *shapes)
{
    for (size_t i = 0; i < restride_model_input_count(question->model); i++)
        for (int axis = 0; axis < shapes[i].rank; axis++)
            if (shapes[i].dims[axis] < 0)
                shapes[i].dims[axis] = within_bounds(question, i, axis, typical_size(question, guess, shapes, i, axis));
}

static bool are_equal(const restride_shape *one, const restride_shape *other)
{
    return have_same_form(&(restride_tensor){.shape = *one}, &(restride_tensor){.shape = *other});
}

/* A decoder has dozens of inputs of one shape, which share a line. */
void note_made_up_shapes(const restride_model *model, const restride_shape *shapes, const bool *is_made_up,
                         const char *option, struct string_list *notes)
{
    const size_t count = restride_model_input_count(model);
    for (size_t i = 0; i < count; i++) {
        size_t before = 0, after = 0;
        for (size_t k = 0; is_made_up[i] && k < count; k++)
            if (k != i && is_made_up[k] && are_equal(&shapes[i], &shapes[k]))
                ++*(k < i ? &before : &after);
        const char *name = restride_model_input(model, i)->name;
        if (is_made_up[i] && before + 1 + after < LEAST_GROUP)
            string_list_add(notes, format_string("assuming that \"%s\" is %s (%s sets it)", name,
                                                 shape_string(&shapes[i]).chars, option));
        else if (is_made_up[i] && !before)
            string_list_add(notes, format_string("assuming that \"%s\" and %zu more inputs are %s (%s sets them)", name,
                                                 after, shape_string(&shapes[i]).chars, option));
    }
}

/* Data */

/* Floats lie in [-1, 1). Integers are 0 or 1, so that they are valid as indices and as masks. */
static void fill_randomly(restride_tensor *tensor, uint64_t seed)
{
    const bool is_float = is_float_type(tensor->type);
    const size_t count = element_count(&tensor->shape);
    uint64_t state = (seed + 1) * 0x9e3779b97f4a7c15U;
    for (size_t i = 0; i < count; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        restride_tensor_set(tensor, i, is_float ? (double)(state >> 40) * 0x1p-23 - 1 : (double)(state >> 63));
    }
}

void make_up_data(const restride_value_info *input, uint64_t seed, restride_tensor *tensor)
{
    const restride_shape *shape = &tensor->shape;
    const bool is_whole = !is_float_type(tensor->type) && tensor->type != RESTRIDE_STRING && shape->rank > 0;
    const bool attends_to_all = is_whole && ends_with(input->name, "attention_mask");
    const bool counts_up = is_whole && (is_called(input, "position_ids") || is_called(input, "beam_idx"));
    const size_t count = element_count(shape);
    for (size_t i = 0; (attends_to_all || counts_up) && i < count; i++)
        restride_tensor_set(tensor, i, counts_up ? (double)(i % (size_t)shape->dims[shape->rank - 1]) : 1);
    /* It stays false, as the past is empty. */
    if (!attends_to_all && !counts_up && !is_called(input, "use_cache_branch"))
        fill_randomly(tensor, seed);
}
