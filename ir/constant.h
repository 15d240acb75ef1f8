/* The bytes of a constant. A large one stays in its file until it is needed, since most are only ever packed. */
#ifndef IR_CONSTANT_H
#define IR_CONSTANT_H

#include "base/platform/file.h"
#include "restride/plugin.h"

/* What the planner has made of a constant's elements, and found out about them. */
struct constant_notes {
    struct derived_constant *derived; /* its packed forms */
    struct derived_constant *decoded; /* its elements, where a step reads an encoded constant as an operand */
    restride_type narrowest_type;     /* as in restride_value, once it is known */
    bool filters_are_checked, has_exact_filter;
};

struct constant {
    size_t bytes;
    void *data;                 /* aligned; NULL while in its source, and after constant_discard */
    struct byte_source *source; /* NULL once loaded */
    uint64_t offset;
    restride_type narrow_type; /* if set, the source has float16 or bfloat16, and reads widen that to float32 */
    bool is_borrowed;          /* the data is not its own to free */
    bool is_pinned;            /* something has the data's address */
    bool is_replaced;          /* the source unpacks one of its forms */
    struct constant_notes own_notes, *shared_notes; /* the second stands in where several models have the constant */
};

static inline struct constant_notes *constant_notes(struct constant *constant)
{
    return constant->shared_notes ? constant->shared_notes : &constant->own_notes;
}

/* The data is not initialised. */
restride_status constant_allocate(struct constant *constant, size_t bytes);

/* Fails if the span is not inside the source. A small constant is loaded at once. */
restride_status constant_in_source(struct constant *constant, struct byte_source *source, uint64_t offset,
                                   size_t bytes);

/* The float32 form of a constant of half floats. A large one stays narrow, where it is or in a copy. */
restride_status constant_widening(struct constant *constant, const struct constant *narrow, restride_type narrow_type);

restride_status constant_load(struct constant *constant);

/* Ends a narrow constant's use of its file, or of the caller's memory, and keeps it narrow. */
restride_status constant_hold_narrow(struct constant *constant);

/* Whether it is in memory, but narrow or packed. */
bool constant_is_held_encoded(const struct constant *constant);

/* Frees the elements. Reads then go to `unpack`, with a copy of its state. */
restride_status constant_replace(struct constant *constant, restride_type type, int64_t count,
                                 restride_unpack_function unpack, const void *state, size_t state_bytes);

/* All of a narrow constant as it is stored, in half its `bytes`. */
restride_status constant_read_narrow(const struct constant *constant, void *to);

/* Reads a part, of whole elements if it is narrow, without loading the rest. Several threads may do so at once. */
restride_status constant_read(const struct constant *constant, size_t offset, size_t bytes, void *to);

void constant_discard(struct constant *constant);

#endif
