#include "tests/support/channel_range.h"
#include "tests/support/compare.h"
#include "tests/support/suite.h"

static const struct comparison by_kernel = {.expected_kernel = "pad"};

static const char *pad_model(const char *type, const char *shape, int rank, const char *pads, const char *mode)
{
    return model_text("input %%x : %s[%s]\nconst %%pads : int64[%d] = [%s]\nconst %%value : %s[] = [3]\n"
                      "%%y = Pad(%%x, %%pads, %%value) {mode=%s}\noutput %%y\n",
                      type, shape, 2 * rank, pads, type, mode);
}

static void compare_modes(const char *shape, int rank, const char *pads)
{
    static const char *const modes[] = {"constant", "edge", "reflect", "wrap"};
    for (size_t i = 0; i < COUNT_OF(modes); i++)
        compare_in_every_layout(pad_model("float32", shape, rank, pads, modes[i]), &by_kernel);
}

static void spatial_axes(void)
{
    compare_modes("2,19,4,5", 4, "0,0,1,2, 0,0,3,1");
    compare_modes("1,16,3,2,3", 5, "0,0,1,1,0, 0,0,0,1,0");
    compare_modes("1,3,9", 3, "0,0,4, 0,0,0");
}

static void batch_and_channels(void)
{
    compare_modes("2,5,3,4", 4, "1,2,0,0, 0,3,0,1");
    compare_modes("3,9,2,2", 4, "2,0,0,0, 1,0,0,0");
}

static void padding_longer_than_the_axis(void)
{
    compare_modes("1,2,1,3", 4, "0,0,2,8, 0,0,1,300");
}

static void work_is_cut_into_runs_of_rows(void)
{
    compare_modes("2,21,30,17", 4, "0,0,2,1, 0,0,1,2");
}

static void negative_amounts_crop(void)
{
    compare_in_every_layout(pad_model("float32", "1,9,5,6", 4, "0,0,-2,1, 0,0,1,-3", "constant"), &by_kernel);
    compare_in_every_layout(pad_model("float32", "1,9,5,6", 4, "0,0,0,-2, 0,0,0,2", "constant"), &by_kernel);
}

static void other_types_and_low_ranks(void)
{
    compare_with_reference(pad_model("int64", "3,4", 2, "1,2, 0,1", "constant"), &by_kernel);
    compare_with_reference(pad_model("uint8", "7", 1, "3, 2", "reflect"), &by_kernel);
    compare_with_reference(pad_model("float16", "2,3,4", 3, "0,1,1, 0,0,2", "edge"), &by_kernel);
}

static void listed_axes_and_default_value(void)
{
    compare_in_every_layout("input %x : float32[1,3,4,5]\nconst %pads : int64[4] = [1, 2, 3, 0]\n"
                            "const %axes : int64[2] = [-1, 2]\n%y = Pad(%x, %pads, _, %axes)\noutput %y\n",
                            &by_kernel);
}

static void channel_ranges_are_read_and_written_in_place(void)
{
    static const char *const rests[] = {", %pads)", ", %pads) {mode=reflect}"};
    for (size_t i = 0; i < COUNT_OF(rests); i++)
        compare_in_every_layout(
            model_on_channel_range("3,5", "const %pads : int64[8] = [0,0,1,2, 0,0,2,1]\n", "Pad", rests[i]),
            &(struct comparison){.options.split = RESTRIDE_SPLIT_VIEW});
}

TEST_MAIN(TEST(spatial_axes), TEST(batch_and_channels), TEST(padding_longer_than_the_axis),
          TEST(work_is_cut_into_runs_of_rows), TEST(negative_amounts_crop), TEST(other_types_and_low_ranks),
          TEST(listed_axes_and_default_value), TEST(channel_ranges_are_read_and_written_in_place))
