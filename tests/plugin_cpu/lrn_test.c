#include "tests/support/channel_range.h"
#include "tests/support/compare.h"
#include "tests/support/suite.h"

static void require_lrn_kernel(const struct plan *plan, void *context)
{
    (void)context;
    REQUIRE(count_kernel_steps(plan, "lrn_") == 1);
}

static void compare_lrn(const char *shape, const char *attributes)
{
    compare_in_every_layout(model_text("input %%x : float32[%s]\n%%y = LRN(%%x) {%s}\noutput %%y\n", shape, attributes),
                            &(struct comparison){.tolerance = 3e-6, .inspect = require_lrn_kernel});
}

static void every_power(void)
{
    compare_lrn("1,7,11,13", "size=5, alpha=2, beta=0.75");
    compare_lrn("1,7,11,13", "size=5, alpha=2, beta=0.5, bias=2");
    compare_lrn("1,7,11,13", "size=5, alpha=2, beta=1, bias=0.5");
    compare_lrn("1,7,11,13", "size=5, alpha=2, beta=1.3");
}

static void even_single_and_oversized_windows(void)
{
    compare_lrn("2,19,3,5", "size=4, alpha=1");
    compare_lrn("2,16,70", "size=1, alpha=1");
    compare_lrn("1,3,2,3,5", "size=41, alpha=9");
    compare_lrn("1,40,3,3", "size=37, alpha=9");
}

static void more_than_a_buffer_or_a_tile(void)
{
    compare_lrn("1,1030,1,3", "size=3, alpha=1");
    compare_lrn("1,2,4200", "size=3, alpha=1");
}

static void channel_ranges_do_not_see_their_neighbours(void)
{
    compare_in_every_layout(model_on_channel_range("3,7", "", "LRN", ") {size=5, alpha=3}"),
                            &(struct comparison){.options.split = RESTRIDE_SPLIT_VIEW});
}

static void fill_with_one_huge_channel(size_t index, restride_tensor *tensor)
{
    (void)index;
    float *data = tensor->data;
    for (int i = 0; i < 20 * 9; i++)
        data[i] = i < 9 ? 1e15F : 0.1F * (float)(i % 13);
}

static void huge_channel_leaves_distant_ones_exact(void)
{
    compare_in_every_layout("input %x : float32[1,20,9]\n%y = LRN(%x) {size=3, alpha=1}\noutput %y\n",
                            &(struct comparison){.fill_input = fill_with_one_huge_channel});
}

static void fill_with_squares_that_overflow(size_t index, restride_tensor *tensor)
{
    (void)index;
    float *data = tensor->data;
    for (int i = 0; i < 9 * 40; i++)
        data[i] = i % 31 == 0 ? 1e30F : 0.1F * (float)(i % 13);
}

static void squares_may_overflow(void)
{
    static const char *const powers[] = {"0.75", "0.5", "1", "0.6"};
    for (size_t i = 0; i < COUNT_OF(powers); i++)
        compare_in_every_layout(
            model_text("input %%x : float32[1,9,40]\n%%y = LRN(%%x) {size=5, beta=%s}\noutput %%y\n", powers[i]),
            &(struct comparison){.fill_input = fill_with_squares_that_overflow});
}

TEST_MAIN(TEST(squares_may_overflow), TEST(every_power), TEST(even_single_and_oversized_windows),
          TEST(more_than_a_buffer_or_a_tile), TEST(channel_ranges_do_not_see_their_neighbours),
          TEST(huge_channel_leaves_distant_ones_exact))
