#include "runtime/spans.h"
#include "tests/fuzz/choices.h"
#include "tests/support/suite.h"

enum { MOST_SPANS = 6, PLACES = 40, LONGEST = 12 };

/* Each byte of the memory is one bit of a mask. */
static uint64_t mask_of(size_t start, size_t bytes)
{
    return ((1ULL << bytes) - 1) << start;
}

static void overlaps_are_those_of_the_bytes(void)
{
    static const char memory[PLACES + LONGEST];
    for (uint64_t trial = 0, choices = 1; trial < 5000; trial++) {
        struct span items[MOST_SPANS];
        struct spans spans = {items};
        uint64_t masks[MOST_SPANS], covered = 0, shared = 0;
        for (size_t i = 0; i < trial % (MOST_SPANS + 1); i++) {
            const size_t start = choose(&choices, PLACES), bytes = choose(&choices, LONGEST);
            spans_add(&spans, memory + start, bytes, i);
            masks[i] = mask_of(start, bytes);
            shared |= covered & masks[i];
            covered |= masks[i];
        }
        spans_sort(&spans);
        const size_t start = choose(&choices, PLACES), bytes = choose(&choices, LONGEST);
        const struct span *found = spans_find(&spans, memory + start, bytes), *other;
        REQUIRE(found ? masks[found->owner] & mask_of(start, bytes) : !(covered & mask_of(start, bytes)));
        found = spans_find_pair(&spans, &other);
        REQUIRE(found ? found != other && masks[found->owner] & masks[other->owner] : !shared);
    }
}

TEST_MAIN(TEST(overlaps_are_those_of_the_bytes))
