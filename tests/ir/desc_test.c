#include "ir/tensor/desc.h"
#include "tests/support/suite.h"

static restride_desc image(restride_layout layout, int64_t channels, int64_t height, int64_t width)
{
    return desc_dense(RESTRIDE_FLOAT32, &(restride_shape){4, {2, channels, height, width}}, layout);
}

static void each_layout_places_an_element(void)
{
    /* Element (1,9,2,3) of [2,20,3,5]; the blocks pad the channels to 24 and 32. */
    static const int64_t offsets[] = {[RESTRIDE_LAYOUT_PLANAR] = 300 + 9 * 15 + 13,
                                      [RESTRIDE_LAYOUT_CHANNELS_LAST] = 300 + 13 * 20 + 9,
                                      [RESTRIDE_LAYOUT_BLOCKED8] = 360 + 120 + 13 * 8 + 1,
                                      [RESTRIDE_LAYOUT_BLOCKED16] = 480 + 13 * 16 + 9};
    static const size_t spans[] = {0, 2400, 2400, 2880, 3840};
    for (restride_layout layout = FIRST_LAYOUT; layout <= LAST_LAYOUT; layout++) {
        const restride_desc desc = image(layout, 20, 3, 5);
        REQUIRE(desc_offset(&desc, (int64_t[]){1, 9, 2, 3}) == offsets[layout]);
        REQUIRE(desc_bytes(&desc) == 2400 && desc_span_bytes(&desc) == spans[layout]);
        REQUIRE(desc_layout(&desc) == layout);
        for (restride_layout other = FIRST_LAYOUT; other <= LAST_LAYOUT; other++)
            REQUIRE(desc_meets(&desc, other, RESTRIDE_DENSE, NULL) == (other == layout));
    }
}

static void views_need_the_spacing_of_their_gaps(void)
{
    for (restride_layout layout = FIRST_LAYOUT; layout <= LAST_LAYOUT; layout++) {
        restride_desc view = image(layout, 48, 3, 5);
        view.shape.dims[1] = 32;
        REQUIRE(!desc_meets(&view, layout, RESTRIDE_DENSE, NULL));
        REQUIRE(desc_meets(&view, layout, RESTRIDE_CHANNEL_GAPS, NULL));
        view.shape.dims[3] = 4;
        REQUIRE(!desc_meets(&view, layout, RESTRIDE_CHANNEL_GAPS, NULL));
        REQUIRE(desc_meets(&view, layout, RESTRIDE_INNER_CONTIGUOUS, NULL));
    }
    restride_desc mirrored = image(RESTRIDE_LAYOUT_PLANAR, 4, 3, 5);
    mirrored.strides[3] = -1;
    REQUIRE(desc_layout(&mirrored) == RESTRIDE_LAYOUT_AUTO && desc_span_bytes(&mirrored) == 480);
    REQUIRE(desc_meets(&mirrored, RESTRIDE_LAYOUT_PLANAR, RESTRIDE_ANY_STRIDES, NULL));
}

static void layouts_coincide_where_the_offsets_do(void)
{
    const restride_desc pixel = image(RESTRIDE_LAYOUT_PLANAR, 32, 1, 1);
    for (restride_layout layout = FIRST_LAYOUT; layout <= LAST_LAYOUT; layout++) {
        const restride_desc other = image(layout, 32, 1, 1);
        restride_desc conformed;
        REQUIRE(desc_equal(&pixel, &other) && desc_meets(&pixel, layout, RESTRIDE_DENSE, &conformed));
        REQUIRE(conformed.block == layout_block(layout) && desc_offset(&conformed, (int64_t[]){1, 21, 0, 0}) == 53);
    }
    const restride_desc blocked = image(RESTRIDE_LAYOUT_BLOCKED8, 8, 3, 5);
    const restride_desc last = image(RESTRIDE_LAYOUT_CHANNELS_LAST, 8, 3, 5);
    const restride_desc planar = image(RESTRIDE_LAYOUT_PLANAR, 8, 3, 5);
    const restride_desc ordered = desc_in_order(RESTRIDE_FLOAT32, &last.shape, (int8_t[]){0, 2, 3, 1});
    REQUIRE(desc_equal(&blocked, &last) && desc_equal(&ordered, &last) && !desc_equal(&planar, &last));
}

static void a_first_lane_shifts_the_channels(void)
{
    restride_desc view = image(RESTRIDE_LAYOUT_BLOCKED8, 16, 3, 5);
    view.shape.dims[1] = 4;
    view.first_lane = 6;
    REQUIRE(desc_offset(&view, (int64_t[]){0, 3, 0, 0}) == 121);
    REQUIRE(!desc_meets(&view, RESTRIDE_LAYOUT_BLOCKED8, RESTRIDE_ANY_STRIDES, NULL));
}

TEST_MAIN(TEST(each_layout_places_an_element), TEST(views_need_the_spacing_of_their_gaps),
          TEST(layouts_coincide_where_the_offsets_do), TEST(a_first_lane_shifts_the_channels))
