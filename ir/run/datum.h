/* A value while the interpreter runs. Its memory is counted by reference, so passing it on copies nothing. */
#ifndef IR_RUN_DATUM_H
#define IR_RUN_DATUM_H

#include "ir/op.h"

enum { SIZE_CLASSES = 64 };

/* Keeps the blocks that are given back, so that a repeated run allocates nothing. A zeroed pool is empty. Wherever a
 * pool may be given, NULL stands for the heap. */
struct block_pool {
    struct block *free[SIZE_CLASSES];
    size_t bytes;             /* of all its blocks, free or not */
    size_t run, bytes_of_run; /* of the blocks that were taken since block_pool_start_run */
};

static inline void block_pool_start_run(struct block_pool *pool)
{
    pool->run++;
    pool->bytes_of_run = 0;
}

/* Gives the free blocks back to the system. */
void block_pool_free(struct block_pool *pool);

/* A zeroed datum holds nothing, and so does one that is released or moved from. */
struct datum {
    struct tensor tensor; /* its container is a tensor or a sequence; a sequence's data is its items */
    struct block *block;  /* NULL if the data is someone else's */
    size_t item_count;
    bool is_absent;     /* an optional without an element */
    const void *source; /* for those who watch a run; it travels with the datum */
};

/* Uninitialised and aligned to a cache line. */
restride_status block_take(struct block_pool *pool, size_t bytes, struct block **block);
void block_release(struct block_pool *pool, struct block *block);
void *block_data(struct block *block);

/* Zeroed items, which live in `*block`. */
restride_status block_of_zeros(struct block_pool *pool, size_t count, size_t size, struct block **block);

restride_status datum_allocate(struct block_pool *pool, restride_type type, const restride_shape *shape,
                               struct datum *datum);
struct datum datum_share(const struct datum *datum);
struct datum datum_move(struct datum *datum);
void datum_release(struct block_pool *pool, struct datum *datum);
void datums_release(struct block_pool *pool, struct datum *datums, size_t count);

static inline struct datum empty_sequence(restride_type type)
{
    return (struct datum){.tensor = {.type = type, .shape.rank = -1, .container = RESTRIDE_SEQUENCE}};
}

static inline const struct datum *sequence_item(const struct datum *sequence, size_t index)
{
    return (const struct datum *)sequence->tensor.data + index;
}

/* Gives the sequence a list of items of its own, with room for one more. */
restride_status sequence_unshare(struct block_pool *pool, struct datum *sequence);

/* These work in place unless the sequence is shared. The item is moved in. */
restride_status sequence_insert(struct block_pool *pool, struct datum *sequence, size_t position, struct datum *item);
restride_status sequence_erase(struct block_pool *pool, struct datum *sequence, size_t position);

/* Joins the items along an axis, which may count from the end. With `adds_axis`, it is a new one. */
restride_status sequence_join(struct block_pool *pool, const struct datum *sequence, int64_t axis, bool adds_axis,
                              struct datum *joined);

#endif
