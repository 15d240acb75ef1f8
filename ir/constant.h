/* The bytes of a constant. A large one stays in its file until it is needed, since most are only ever packed. */
#ifndef IR_CONSTANT_H
#define IR_CONSTANT_H

#include "ir/base/file.h"

struct constant {
    size_t bytes;
    void *data;                 /* aligned; NULL while in the file, and after constant_discard */
    struct byte_source *source; /* NULL once loaded */
    uint64_t offset;
    struct derived_constant *derived; /* the planner's list of its packed forms */
};

/* The data is not initialised. */
restride_status constant_allocate(struct constant *constant, size_t bytes);

/* Fails if the span is not inside the source. A small constant is loaded at once. */
restride_status constant_in_source(struct constant *constant, struct byte_source *source, uint64_t offset,
                                   size_t bytes);

restride_status constant_load(struct constant *constant);

/* Reads a part without loading the rest. Several threads may do so at once. */
restride_status constant_read(const struct constant *constant, size_t offset, size_t bytes, void *to);

void constant_discard(struct constant *constant);

#endif
