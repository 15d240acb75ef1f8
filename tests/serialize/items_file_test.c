#include "restride/restride.h"
#include "tests/support/suite.h"
#include "tests/support/temp_folder.h"

/* SequenceProto {elem_type: TENSOR, tensor_values: [uint8[2] {7, 8}, uint8[] {9}]} */
static const char sequence[] = "\x10\x01"
                               "\x1a\x08\x08\x02\x10\x02\x4a\x02\x07\x08"
                               "\x1a\x05\x10\x02\x4a\x01\x09";
enum { START_OF_ITEMS = 2, END_OF_FIRST_ITEM = 12 };

static void require_the_sequence(const restride_items *items)
{
    REQUIRE(items->length == 2 && items->tensors[0].type == RESTRIDE_UINT8);
    REQUIRE(items->tensors[0].shape.dims[0] == 2 && items->tensors[1].shape.rank == 0);
    REQUIRE(restride_tensor_get(&items->tensors[0], 1) == 8 && restride_tensor_get(&items->tensors[1], 0) == 9);
}

static void a_sequence_survives_inside_an_optional(void)
{
    restride_items items, again;
    REQUIRE_OK(restride_items_read(temp_file("given.pb", sequence, sizeof sequence - 1), RESTRIDE_SEQUENCE, &items));
    require_the_sequence(&items);
    const char *path = temp_path("optional.pb");
    REQUIRE_OK(restride_items_write(path, NULL, RESTRIDE_OPTIONAL_SEQUENCE, &items));
    REQUIRE_OK(restride_items_read(path, RESTRIDE_OPTIONAL_SEQUENCE, &again));
    require_the_sequence(&again);
    restride_items_free(&items);
    restride_items_free(&again);
}

static void a_file_that_ends_inside_a_field_is_refused(void)
{
    for (size_t length = 0; length < sizeof sequence - 1; length++) {
        restride_items items;
        if (length != START_OF_ITEMS && length != END_OF_FIRST_ITEM)
            REQUIRE_ERROR(restride_items_read(temp_file("cut.pb", sequence, length), RESTRIDE_SEQUENCE, &items),
                          "cut.pb: ");
    }
}

static void items_that_do_not_suit_the_container_are_not_written(void)
{
    restride_tensor tensors[] = {{RESTRIDE_FLOAT32, {0}, (float[]){1}}, {RESTRIDE_FLOAT32, {0}, NULL}};
    const char *path = temp_path("never.pb");
    REQUIRE_ERROR(restride_items_write(path, "x", RESTRIDE_OPTIONAL, &(restride_items){tensors, 2}), "do not make");
    REQUIRE_ERROR(restride_items_write(path, "x", RESTRIDE_SEQUENCE, &(restride_items){NULL, -1}), "do not make");
    REQUIRE_ERROR(restride_items_write(path, "x", RESTRIDE_SEQUENCE, &(restride_items){tensors, 2}), "item 1");
    REQUIRE_ERROR(restride_items_write(temp_path("a.npy"), "x", RESTRIDE_SEQUENCE, &(restride_items){0}), ".pb");
    restride_items items;
    REQUIRE(restride_items_read(path, RESTRIDE_SEQUENCE, &items) == RESTRIDE_IO_ERROR);
}

TEST_MAIN(TEST(a_sequence_survives_inside_an_optional), TEST(a_file_that_ends_inside_a_field_is_refused),
          TEST(items_that_do_not_suit_the_container_are_not_written))
