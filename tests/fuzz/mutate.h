/* Changes that keep an input well-formed, so that most mutants get past the parser. */
#ifndef TESTS_FUZZ_MUTATE_H
#define TESTS_FUZZ_MUTATE_H

#include "ir/op.h"
#include "tests/fuzz/choices.h"

#include <string.h>

struct mutant {
    uint8_t *data;
    size_t size, capacity;
    uint64_t choices;
};

enum { MOST_SPLICED_BYTES = 4096 };

/* Replaces `length` bytes at `start`, if there is room. The new bytes may be the mutant's own. */
static inline bool splice_bytes(struct mutant *mutant, size_t start, size_t length, const void *bytes, size_t count)
{
    uint8_t copy[MOST_SPLICED_BYTES];
    if (count > sizeof copy || mutant->size - length + count > mutant->capacity)
        return false;
    memcpy(copy, bytes, count);
    memmove(mutant->data + start + count, mutant->data + start + length, mutant->size - start - length);
    memcpy(mutant->data + start, copy, count);
    mutant->size = mutant->size - length + count;
    return true;
}

static inline const char *choose_operator(struct mutant *mutant)
{
    return op_def((enum op)choose(&mutant->choices, OP_COUNT))->name;
}

/* Overwrites an aligned integer of 4 or 8 bytes in a span of raw elements. */
static inline bool mutate_elements(struct mutant *mutant, size_t start, size_t length)
{
    const size_t width = length % 8 == 0 && choose(&mutant->choices, 4) ? 8 : 4;
    const int64_t value = choose_integer(&mutant->choices);
    return length >= width &&
           splice_bytes(mutant, start + width * choose(&mutant->choices, length / width), width, &value, width);
}

/* Each changes one word or one field, and returns false if it found none. */
bool mutate_text(struct mutant *mutant);
bool mutate_wire(struct mutant *mutant);

#endif
