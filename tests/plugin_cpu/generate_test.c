/* Tile and Range. */
#include "ir/tensor/element.h"
#include "tests/support/compare.h"
#include "tests/support/suite.h"

static void tiles_of_every_size_of_element(void)
{
    static const char *const types[] = {"float32", "int64", "bool", "float16"};
    static const char *const cases[][2] = {
        {"3,5", "[2,7]"}, {"1", "[100]"}, {"40,1,33", "[3,9,1]"}, {"2,3,2,3", "[2,2,2,2]"}};
    for (size_t t = 0; t < COUNT_OF(types); t++)
        for (size_t c = 0; c < COUNT_OF(cases); c++)
            compare_on_every_isa(
                model_text("input %%x : %s[%s]\n%%y = Tile(%%x, %s)\noutput %%y\n", types[t], cases[c][0], cases[c][1]),
                &(struct comparison){.expected_kernel = "tile"});
}

static void more_axes_than_a_copy_has(void)
{
    compare_with_reference("input %x : float32[2,2,2,2,2,2,2]\n%y = Tile(%x, [2,2,2,2,2,2,2])\noutput %y\n",
                           &(struct comparison){.expected_kernel = "reference"});
}

static void fill_bounds(size_t index, restride_tensor *tensor)
{
    static const double bounds[] = {9000.5, -30000, -3.25};
    element_set_double(tensor->type, tensor->data, 0, bounds[index]);
}

static void long_ranges(void)
{
    static const char *const types[] = {"float32", "int32", "int64"};
    for (size_t t = 0; t < COUNT_OF(types); t++)
        compare_on_every_isa(
            model_text("input %%a : %s[]\ninput %%b : %s[]\ninput %%c : %s[]\n%%y = Range(%%a, %%b, %%c)\noutput %%y\n",
                       types[t], types[t], types[t]),
            &(struct comparison){.expected_kernel = "range", .tolerance = 1e-12, .fill_input = fill_bounds});
}

TEST_MAIN(TEST(tiles_of_every_size_of_element), TEST(more_axes_than_a_copy_has), TEST(long_ranges))
