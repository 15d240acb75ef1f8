/* GatherElements, GatherND and the scatters. */
#include "ir/tensor/element.h"
#include "ir/tensor/shape.h"
#include "tests/support/compare.h"
#include "tests/support/special_values.h"
#include "tests/support/suite.h"
#include "tests/support/temp_folder.h"

#include <string.h>

static const char *const types[] = {"float32", "int64", "uint8", "int32", "float16"};
static const char *const reductions[] = {"none", "add", "mul", "min", "max"};

/* Input 1 gets indices from -3 to 2. */
static void fill_indices(size_t index, restride_tensor *tensor)
{
    uint64_t random = 1;
    for (int64_t i = 0; index == 1 && i < shape_count(&tensor->shape); i++) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        element_set_int(tensor->type, tensor->data, i, (int64_t)(random >> 33) % 6 - 3);
    }
}

static void fill_indices_and_special_values(size_t index, restride_tensor *tensor)
{
    fill_indices(index, tensor);
    sprinkle_special_values(index, tensor);
}

static void elements_are_picked_along_every_axis(void)
{
    static const char *const shapes[] = {"4,5,90", "3,2,1", "1,1,1", "2,5,7"};
    for (size_t t = 0; t < COUNT_OF(types); t++)
        for (size_t s = 0; s < COUNT_OF(shapes); s++)
            for (int axis = -1; axis < 2; axis++)
                compare_on_every_isa(model_text("input %%x : %s[4,5,90]\ninput %%i : %s[%s]\n"
                                                "%%y = GatherElements(%%x, %%i) {axis=%d}\noutput %%y\n",
                                                types[t], t % 2 ? "int32" : "int64", shapes[s], axis),
                                     &(struct comparison){.expected_kernel = "pick", .fill_input = fill_indices});
}

static void tuples_pick_slices_of_every_depth(void)
{
    static const struct {
        const char *shape;
        int batch_dims;
    } cases[] = {{"2", 0}, {"3000,4", 0}, {"7,2,1", 0}, {"9,3", 0}, {"3,200,2", 1}, {"3,1", 1}, {"3,5,2,1", 2}};
    for (size_t t = 0; t < COUNT_OF(types); t++)
        for (size_t c = 0; c < COUNT_OF(cases); c++)
            compare_on_every_isa(model_text("input %%x : %s[3,5,6,4]\ninput %%i : %s[%s]\n"
                                            "%%y = GatherND(%%x, %%i) {batch_dims=%d}\noutput %%y\n",
                                            types[t], t % 2 ? "int32" : "int64", cases[c].shape, cases[c].batch_dims),
                                 &(struct comparison){.expected_kernel = "pick", .fill_input = fill_indices});
}

/* Floats round after each update in the reference too, so the order of the updates shows in the last bit. */
static void compare_scatters(const char *op, const char *data, const char *indices, const char *updates,
                             const char *attrs)
{
    for (size_t t = 0; t < 4; t++)
        for (size_t r = 0; r < COUNT_OF(reductions); r++)
            compare_on_every_isa(model_text("input %%x : %s[%s]\ninput %%i : int64[%s]\ninput %%u : %s[%s]\n"
                                            "%%y = %s(%%x, %%i, %%u) {reduction=%s%s}\noutput %%y\n",
                                            types[t], data, indices, types[t], updates, op, reductions[r], attrs),
                                 &(struct comparison){.expected_kernel = "scatter",
                                                      .tolerance = 1e-12,
                                                      .fill_input = fill_indices_and_special_values});
}

static void updates_of_one_element_apply_in_order(void)
{
    compare_scatters("ScatterElements", "4,300", "20,290", "20,290", ", axis=0");
    compare_scatters("ScatterElements", "90,4,9", "90,7,8", "90,7,8", ", axis=1");
    compare_scatters("ScatterElements", "5", "9", "9", "");
}

static void updates_of_one_slice_apply_in_order(void)
{
    compare_scatters("ScatterND", "3,4,1101", "20,2", "20,1101", "");
    compare_scatters("ScatterND", "3,4,5", "2,150,3", "2,150", "");
}

static void data_that_is_still_needed_is_not_overwritten(void)
{
    compare_on_every_isa("input %x : float32[6,6]\ninput %i : int64[6,6]\n%a = Relu(%x)\n"
                         "%b = ScatterElements(%a, %i, %a)\n%c = ScatterElements(%b, %i, %x) {axis=1}\n"
                         "%d = ScatterElements(%c, %i, %x)\n%y = Add(%c, %d)\noutput %y\n",
                         &(struct comparison){.fill_input = fill_indices});
}

static void an_index_out_of_range_is_an_error(void)
{
    static const char *const nodes[] = {"GatherElements(%x, %i) {axis=1}", "GatherND(%x, %i)",
                                        "ScatterElements(%x, %i, %u) {axis=1}", "ScatterND(%x, %i, [1.0])"};
    for (size_t n = 0; n < COUNT_OF(nodes); n++) {
        const char *text = model_text("input %%i : int64[1,2]\nconst %%x : float32[3,4] = random(1)\n"
                                      "const %%u : float32[1,2] = fill(1)\n%%y = %s\noutput %%y\n",
                                      nodes[n]);
        restride_model *model;
        restride_request *request;
        REQUIRE_OK(restride_model_load(temp_file("indexed.rir", text, strlen(text)), NULL, &model));
        REQUIRE_OK(restride_request_create(model, &request));
        int64_t indices[] = {-3, 4};
        REQUIRE_OK(restride_request_set_input(request, 0, &(restride_tensor){RESTRIDE_INT64, {2, {1, 2}}, indices}));
        REQUIRE_ERROR(restride_request_run(request), "the index 4 is out of range for axis 1, which has 4");
        indices[1] = -5;
        REQUIRE_ERROR(restride_request_run(request), "the index -5 is out of range");
        restride_request_free(request);
        restride_model_free(model);
    }
}

TEST_MAIN(TEST(elements_are_picked_along_every_axis), TEST(tuples_pick_slices_of_every_depth),
          TEST(updates_of_one_element_apply_in_order), TEST(updates_of_one_slice_apply_in_order),
          TEST(data_that_is_still_needed_is_not_overwritten), TEST(an_index_out_of_range_is_an_error))
