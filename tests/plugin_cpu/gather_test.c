#include "tests/support/channel_range.h"
#include "tests/support/compare.h"
#include "tests/support/suite.h"
#include "tests/support/temp_folder.h"

#include <stdio.h>
#include <string.h>

static void every_axis_and_size_of_element(void)
{
    static const char *const types[] = {"float32", "int64", "uint8", "float16"};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        for (int axis = -1; axis < 2; axis++)
            compare_on_every_isa(model_text("input %%x : %s[3,50,23]\ninput %%i : int32[2,9]\n"
                                            "const %%j : int64[5] = [-1, 2, -3, 0, 2]\n"
                                            "%%y = Gather(%%x, %%i) {axis=%d}\n%%z = Gather(%%x, %%j) {axis=%d}\n"
                                            "output %%y\noutput %%z\n",
                                            types[i], axis, axis),
                                 &(struct comparison){.expected_kernel = "gather"});
}

static void rows_of_an_embedding(void)
{
    compare_on_every_isa("input %i : int64[2,70]\nconst %table : float32[30,385] = random(1)\n"
                         "%y = Gather(%table, %i)\noutput %y\n",
                         &(struct comparison){.expected_kernel = "gather"});
}

/* Channel i comes from i / groups + i % groups * step, modulo `channels`. */
static const char *shuffled_indices(int count, int groups, int step, int channels)
{
    static char text[8192];
    int length = sprintf(text, "const %%i : int64[%d] = [", count);
    for (int i = 0; i < count; i++)
        length +=
            sprintf(text + length, "%d%s", (i / groups + i % groups * step) % channels, i + 1 < count ? "," : "]\n");
    return text;
}

static void channels_are_shuffled_in_every_layout(void)
{
    static const int cases[][4] = {{116, 2, 58, 116}, {36, 3, 12, 36}, {90, 9, 10, 90}, {3, 3, 2, 3}, {600, 2, 11, 21}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const int *c = cases[i];
        const char *text = model_text("input %%x : float32[2,%d,5,7]\n%s%%y = Gather(%%x, %%i) {axis=1}\noutput %%y\n",
                                      c[3], shuffled_indices(c[0], c[1], c[2], c[3]));
        compare_in_every_layout(text, &(struct comparison){0});
        compare_with_reference(text, &(struct comparison){.options.layout = RESTRIDE_LAYOUT_CHANNELS_LAST,
                                                          .expected_kernel = "pick_channels"});
    }
    compare_in_every_layout(model_on_channel_range("3,7", shuffled_indices(16, 2, 8, 16), "Gather", ", %i) {axis=1}"),
                            &(struct comparison){.options.split = RESTRIDE_SPLIT_VIEW});
}

static void an_index_out_of_range_is_an_error(void)
{
    static const char text[] = "input %i : int64[2]\nconst %table : float32[3,4] = random(1)\n"
                               "%y = Gather(%table, %i)\noutput %y\n";
    restride_model *model;
    restride_request *request;
    REQUIRE_OK(restride_model_load(temp_file("gather.rir", text, strlen(text)), NULL, &model));
    REQUIRE_OK(restride_request_create(model, &request));
    int64_t indices[] = {-3, 3};
    REQUIRE_OK(restride_request_set_input(request, 0, &(restride_tensor){RESTRIDE_INT64, {1, {2}}, indices}));
    REQUIRE_ERROR(restride_request_run(request), "the index 3 is out of range for axis 0, which has 3");
    indices[1] = -4;
    REQUIRE_ERROR(restride_request_run(request), "the index -4 is out of range");
    restride_request_free(request);
    restride_model_free(model);
}

TEST_MAIN(TEST(every_axis_and_size_of_element), TEST(rows_of_an_embedding), TEST(channels_are_shuffled_in_every_layout),
          TEST(an_index_out_of_range_is_an_error))
