/* Each way of keeping a cache, against runs of the whole graph on dense copies. */
#include "ir/tensor/shape.h"
#include "tests/support/loaded_model.h"
#include "tests/support/suite.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { BATCH = 2, HEADS = 2, SIZE = 8, ROOM = 300, PROMPT = 250 };
enum { FRESH, MASK, PAST };
enum { RESULT, PRESENT };

static const char *const decoder =
    "input %x : float32[2,2,t,8]; input %mask : float32[2,total]; input %past : float32[2,2,old,8]\n"
    "%m = Unsqueeze(%mask, [1,2]); %present = Concat(%past, %x) {axis=2}\n"
    "%y = Attention(%x, %present, %present, %m); output %y; output %present";

static float numbers[BATCH * HEADS * ROOM * SIZE + ROOM];

static struct loaded_model load_decoder(bool has_strided_outputs)
{
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        numbers[i] = sinf((float)i);
    return load_text(decoder, &(restride_options){.strided_outputs = has_strided_outputs, .threads = 2});
}

static restride_tensor empty_past(void)
{
    return (restride_tensor){RESTRIDE_FLOAT32, {4, {BATCH, HEADS, 0, SIZE}}, numbers};
}

static restride_status try_step(restride_request *request, const restride_tensor *past, int64_t count, int seed)
{
    const restride_tensor fresh = {RESTRIDE_FLOAT32, {4, {BATCH, HEADS, count, SIZE}}, numbers + seed};
    const restride_tensor mask = {RESTRIDE_FLOAT32, {2, {BATCH, past->shape.dims[2] + count}}, numbers};
    TRY(restride_request_set_input(request, FRESH, &fresh));
    TRY(restride_request_set_input(request, MASK, &mask));
    TRY(restride_request_set_input(request, PAST, past));
    return restride_request_run(request);
}

static restride_tensor output_of(const restride_request *request, size_t index)
{
    restride_tensor tensor;
    REQUIRE_OK(restride_request_output(request, index, &tensor));
    return tensor;
}

static float element(const restride_tensor *tensor, int64_t index)
{
    int64_t offset = tensor->strides ? 0 : index;
    for (int axis = tensor->shape.rank; tensor->strides && axis-- > 0; index /= tensor->shape.dims[axis])
        offset += index % tensor->shape.dims[axis] * tensor->strides[axis];
    return ((const float *)tensor->data)[offset];
}

static restride_tensor dense_copy(const restride_tensor *tensor)
{
    float *data = calloc((size_t)shape_count(&tensor->shape) + 1, sizeof *data);
    for (int64_t i = 0; i < shape_count(&tensor->shape); i++)
        data[i] = element(tensor, i);
    return (restride_tensor){tensor->type, tensor->shape, data};
}

static void require_close(const restride_tensor *actual, const restride_tensor *expected)
{
    bool is_close = shape_equal(&actual->shape, &expected->shape);
    for (int64_t i = 0; is_close && i < shape_count(&actual->shape); i++)
        is_close = fabsf(element(actual, i) - element(expected, i)) < 1e-5F;
    REQUIRE(is_close);
}

/* Gives the present. */
static restride_tensor checked_step(restride_request *request, const restride_tensor *past, int64_t count, int seed)
{
    struct loaded_model whole = load_decoder(false);
    const restride_tensor dense = dense_copy(past);
    whole.request->wants_whole_plan = true;
    REQUIRE_OK(try_step(whole.request, &dense, count, seed));
    REQUIRE_OK(try_step(request, past, count, seed));
    REQUIRE(whole.request->decoding == NOT_DECODING);
    for (size_t i = 0; i <= PRESENT; i++) {
        const restride_tensor actual = output_of(request, i), expected = output_of(whole.request, i);
        require_close(&actual, &expected);
    }
    free(dense.data);
    unload(&whole);
    return output_of(request, PRESENT);
}

static void a_view_grows_in_place_until_its_room_is_full(void)
{
    struct loaded_model loaded = load_decoder(true);
    restride_tensor past = empty_past();
    int moves = 0;
    for (int step = 0; step < 12; step++) {
        const restride_tensor present = checked_step(loaded.request, &past, step ? 1 : PROMPT, step);
        REQUIRE(loaded.request->decoding == AS_VIEWS);
        moves += present.data != past.data;
        past = present;
    }
    REQUIRE(moves == 2);
    unload(&loaded);
}

static void an_older_past_leaves_a_held_present_alone(void)
{
    struct loaded_model loaded = load_decoder(true);
    restride_tensor older = empty_past();
    older = checked_step(loaded.request, &older, 5, 0);
    const restride_tensor newer = checked_step(loaded.request, &older, 2, 1), copy = dense_copy(&newer);
    restride_hold *hold = restride_request_hold_output(loaded.request, PRESENT);
    REQUIRE(hold && !restride_request_hold_output(loaded.request, RESULT));
    REQUIRE(checked_step(loaded.request, &older, 1, 2).data != newer.data);
    require_close(&newer, &copy);
    REQUIRE(checked_step(loaded.request, &newer, 1, 3).data == newer.data);
    restride_hold_release(hold);
    free(copy.data);
    unload(&loaded);
}

static void a_bound_buffer_is_filled_to_its_end_and_no_further(void)
{
    struct loaded_model loaded = load_decoder(false);
    const size_t bytes = sizeof(float) * BATCH * HEADS * ROOM * SIZE;
    const int64_t strides[] = {(int64_t)HEADS * ROOM * SIZE, (int64_t)ROOM * SIZE, SIZE, 1};
    restride_tensor past = {RESTRIDE_FLOAT32, empty_past().shape, memset(malloc(bytes), 0xff, bytes), strides};
    REQUIRE(restride_model_input_is_cache(loaded.model, PAST) && !restride_model_input_is_cache(loaded.model, MASK));
    REQUIRE_OK(restride_request_set_output(loaded.request, PRESENT, past.data, bytes));
    for (int64_t count = ROOM - 3; past.shape.dims[2] < ROOM; past.shape.dims[2] += count, count = 1)
        REQUIRE(checked_step(loaded.request, &past, count, (int)past.shape.dims[2]).data == past.data);
    REQUIRE(try_step(loaded.request, &past, 1, 0) == RESTRIDE_INVALID_ARGUMENT);
    free(past.data);
    unload(&loaded);
}

static void a_present_may_overlap_only_its_own_past(void)
{
    struct loaded_model loaded = load_decoder(false);
    static float buffer[1000];
    const restride_tensor past = {RESTRIDE_FLOAT32, {4, {BATCH, HEADS, 3, SIZE}}, buffer};
    REQUIRE_OK(restride_request_set_output(loaded.request, PRESENT, buffer + SIZE, 900 * sizeof *buffer));
    REQUIRE(try_step(loaded.request, &past, 1, 0) == RESTRIDE_INVALID_ARGUMENT);
    unload(&loaded);
}

static void plain_outputs_are_dense(void)
{
    struct loaded_model loaded = load_decoder(false);
    restride_tensor past = empty_past();
    for (int step = 0; step < 4; step++) {
        const restride_tensor present = checked_step(loaded.request, &past, 3, step);
        REQUIRE(loaded.request->decoding == BY_COPY);
        free(step ? past.data : NULL);
        past = dense_copy(&present);
        REQUIRE(memcmp(past.data, present.data, sizeof(float) * (size_t)shape_count(&past.shape)) == 0);
    }
    free(past.data);
    unload(&loaded);
}

TEST_MAIN(TEST(a_view_grows_in_place_until_its_room_is_full), TEST(an_older_past_leaves_a_held_present_alone),
          TEST(a_bound_buffer_is_filled_to_its_end_and_no_further), TEST(a_present_may_overlap_only_its_own_past),
          TEST(plain_outputs_are_dense))
