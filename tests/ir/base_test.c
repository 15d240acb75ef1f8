#include "base/map.h"
#include "base/platform/file.h"
#include "ir/semantics/window.h"
#include "ir/tensor/element.h"
#include "ir/tensor/shape.h"
#include "tests/support/suite.h"
#include "tests/support/system.h"
#include "tests/support/temp_folder.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static uint16_t narrowed(restride_type type, double value)
{
    uint16_t bits = 0;
    element_set_double(type, &bits, 0, value);
    return bits;
}

/* Every finite value survives, and the values around each midpoint go to the nearer side, or the even one. */
static void check_rounding(float (*widen)(uint16_t), restride_type type, uint16_t infinity)
{
    for (uint16_t bits = 0; bits + 1 < infinity; bits++) {
        const double value = widen(bits);
        const double middle = (value + widen(bits + 1)) / 2;
        REQUIRE(narrowed(type, value) == bits && narrowed(type, -value) == (bits | 0x8000));
        REQUIRE(narrowed(type, middle) == bits + bits % 2);
        REQUIRE(narrowed(type, nextafter(middle, 0)) == bits &&
                narrowed(type, nextafter(middle, INFINITY)) == bits + 1);
    }
    REQUIRE(narrowed(type, 1e300) == infinity && isinf(widen(infinity)) && isnan(widen(narrowed(type, NAN))));
}

static void float16_rounds_to_the_nearest_even(void)
{
    REQUIRE(float16_to_float(0x3c00) == 1 && float16_to_float(0x7bff) == 65504 && float16_to_float(1) == 0x1p-24F);
    REQUIRE(narrowed(RESTRIDE_FLOAT16, 65519.9) == 0x7bff && narrowed(RESTRIDE_FLOAT16, 65520) == 0x7c00);
    check_rounding(float16_to_float, RESTRIDE_FLOAT16, 0x7c00);
}

static void bfloat16_rounds_to_the_nearest_even(void)
{
    REQUIRE(bfloat16_to_float(0x3f80) == 1 && bfloat16_to_float(0xc049) == -3.140625F);
    check_rounding(bfloat16_to_float, RESTRIDE_BFLOAT16, 0x7f80);
}

static void check_taps(const struct window_axis *window, int64_t output)
{
    const struct tap_range taps = window_taps_inside(window, output);
    int64_t padded = 0;
    for (int64_t k = 0; k < window->kernel; k++) {
        const int64_t input = output * window->stride - window->pad_begin + k * window->dilation;
        REQUIRE((input >= 0 && input < window->input) == (k >= taps.first && k < taps.end));
        padded += input < window->input + window->pad_end;
    }
    REQUIRE(window_padded_tap_count(window, output) == padded);
}

static void tap_ranges_agree_with_counting(void)
{
    const restride_shape choices = {7, {6, 4, 3, 3, 4, 3, 6}};
    int64_t i[RESTRIDE_MAX_RANK] = {0};
    do
        check_taps(&(struct window_axis){i[0], 6, i[1] + 1, i[2] + 1, i[3] + 1, i[4], i[5]}, i[6]);
    while (shape_next_index(&choices, i));
}

static void same_padding_puts_the_odd_one_on_its_side(void)
{
    restride_attr attrs[] = {{"auto_pad", RESTRIDE_ATTR_TEXT, AUTO_PAD_SAME_UPPER},
                             {"strides", RESTRIDE_ATTR_INTS},
                             {"dilations", RESTRIDE_ATTR_INTS}};
    const restride_shape shape = {3, {1, 1, 9}};
    const struct window_axis upper = window_axis_of((restride_attrs){attrs, COUNT_OF(attrs)}, &shape, &shape, 0, 4);
    attrs[0].integer = AUTO_PAD_SAME_LOWER;
    const struct window_axis lower = window_axis_of((restride_attrs){attrs, COUNT_OF(attrs)}, &shape, &shape, 0, 4);
    REQUIRE(upper.pad_begin == 1 && upper.pad_end == 2 && lower.pad_begin == 2 && lower.pad_end == 1);
}

static void an_empty_axis_hides_no_overflow(void)
{
    size_t bytes;
    REQUIRE_OK(shape_bytes(&(restride_shape){2, {3, 5}}, RESTRIDE_FLOAT16, &bytes));
    REQUIRE(bytes == 30);
    REQUIRE_ERROR(shape_bytes(&(restride_shape){3, {0, INT64_MAX, 2}}, RESTRIDE_INT8, &bytes), "too large");
    REQUIRE_ERROR(shape_bytes(&(restride_shape){1, {-1}}, RESTRIDE_INT8, &bytes), "negative or unknown");
}

static void a_map_keeps_its_items_as_it_grows(void)
{
    struct arena arena = {0};
    struct map map = {0};
    for (int i = 0; i < 5000; i++) {
        char *name = arena_format(&arena, "name%d", i);
        REQUIRE_OK(map_put(&map, &arena, name, name + 4));
    }
    for (int i = 0; i < 5000; i++) {
        const char *name = arena_format(&arena, "name%d", i);
        REQUIRE(strcmp(map_get(&map, name), name + 4) == 0);
    }
    REQUIRE(!map_get(&map, "name") && map.count == 5000);
    arena_free(&arena);
}

static void an_arena_refuses_sizes_that_overflow(void)
{
    struct arena arena = {0};
    REQUIRE(!arena_array(&arena, SIZE_MAX / 2, 4) && !arena_aligned(&arena, SIZE_MAX, 64));
    const char *memory = arena_aligned(&arena, 100000, 64);
    REQUIRE(memory && (uintptr_t)memory % 64 == 0 && memory[99999] == 0);
    arena_free(&arena);
}

static void a_replaced_file_keeps_its_links_and_permissions(void)
{
    const char *path = temp_file("private", "old", 3);
    const char *link = temp_path("link");
    SKIP_UNLESS(make_symbolic_link("private", link));
    struct stat before;
    REQUIRE(chmod(path, 0600) == 0 && stat(path, &before) == 0);
    struct file_writer *writer;
    REQUIRE_OK(file_writer_open(link, &writer));
    REQUIRE_OK(file_writer_write(writer, "newer", 5));
    struct stat facts;
    REQUIRE(stat(path, &facts) == 0 && facts.st_size == 3);
    REQUIRE_OK(file_writer_commit(writer));
    file_writer_free(writer);
    REQUIRE(stat(path, &facts) == 0 && facts.st_size == 5 && facts.st_mode == before.st_mode);
    REQUIRE(lstat(link, &facts) == 0 && S_ISLNK(facts.st_mode));
}

TEST_MAIN(TEST(a_replaced_file_keeps_its_links_and_permissions), TEST(float16_rounds_to_the_nearest_even),
          TEST(bfloat16_rounds_to_the_nearest_even), TEST(tap_ranges_agree_with_counting),
          TEST(same_padding_puts_the_odd_one_on_its_side), TEST(an_empty_axis_hides_no_overflow),
          TEST(a_map_keeps_its_items_as_it_grows), TEST(an_arena_refuses_sizes_that_overflow))
