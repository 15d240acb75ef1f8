#include "ir/run/datum.h"

#include "base/memory.h"
#include "base/pages.h"
#include "base/sizes.h"
#include "ir/ops/rules.h"

#include <string.h>

/* The data follows, one cache line from the start. */
struct block {
    size_t references;
    size_t capacity;
    size_t last_run;
    struct block *next_free;
};

/* A pool's blocks are powers of two, but a large one must not count for twice its size against a budget. */
enum { LARGEST_WHOLE_CLASS = 24, STEPS_OF_A_LARGE_CLASS = 16 };

static int size_class_of(size_t bytes)
{
    return bytes <= CACHE_LINE_BYTES ? 6 : 64 - __builtin_clzll(bytes - 1);
}

static size_t pooled_capacity(size_t bytes, int size_class)
{
    const int64_t whole = (int64_t)1 << size_class;
    return (size_t)(size_class <= LARGEST_WHOLE_CLASS ? whole
                                                      : round_up((int64_t)bytes, whole / STEPS_OF_A_LARGE_CLASS));
}

static void free_first(struct block_pool *pool, struct block **list)
{
    struct block *block = *list;
    *list = block->next_free;
    pool->bytes -= block->capacity;
    memory_return_to_system(block);
}

void block_pool_free(struct block_pool *pool)
{
    for (int size_class = 0; size_class < SIZE_CLASSES; size_class++)
        while (pool->free[size_class])
            free_first(pool, &pool->free[size_class]);
}

static restride_status new_block(size_t capacity, struct block **block)
{
    if (!(*block = memory_aligned(CACHE_LINE_BYTES + capacity)))
        return FAIL(RESTRIDE_OUT_OF_MEMORY, "out of memory: running needs %zu more bytes", capacity);
    **block = (struct block){.references = 1, .capacity = capacity};
    return RESTRIDE_OK;
}

/* The new block takes the place of one that is too small, and of all free ones if memory is short. */
static restride_status grow_pool(struct block_pool *pool, size_t bytes, int size_class, struct block **block)
{
    const size_t capacity = pooled_capacity(bytes, size_class);
    if (pool->free[size_class])
        free_first(pool, &pool->free[size_class]);
    if (new_block(capacity, block) != RESTRIDE_OK) {
        block_pool_free(pool);
        TRY(new_block(capacity, block));
    }
    pool->bytes += capacity;
    return RESTRIDE_OK;
}

restride_status block_take(struct block_pool *pool, size_t bytes, struct block **block)
{
    if (bytes > (size_t)MAX_TENSOR_BYTES)
        return OUT_OF_MEMORY();
    if (!pool)
        return new_block(bytes, block);
    const int size_class = size_class_of(bytes);
    struct block **link = &pool->free[size_class];
    while (*link && (*link)->capacity < bytes)
        link = &(*link)->next_free;
    if (*link) {
        *block = *link;
        *link = (*block)->next_free;
        (*block)->references = 1;
    } else {
        TRY(grow_pool(pool, bytes, size_class, block));
    }
    if ((*block)->last_run != pool->run)
        pool->bytes_of_run += (*block)->capacity;
    (*block)->last_run = pool->run;
    return RESTRIDE_OK;
}

void block_release(struct block_pool *pool, struct block *block)
{
    if (!block || --block->references)
        return;
    if (!pool) {
        memory_free(block);
        return;
    }
    struct block **list = &pool->free[size_class_of(block->capacity)];
    block->next_free = *list;
    *list = block;
}

void *block_data(struct block *block)
{
    return (char *)block + CACHE_LINE_BYTES;
}

restride_status block_of_zeros(struct block_pool *pool, size_t count, size_t size, struct block **block)
{
    size_t bytes;
    if (!checked_mul(count, size, &bytes))
        return OUT_OF_MEMORY();
    TRY(block_take(pool, bytes, block));
    memset(block_data(*block), 0, bytes);
    return RESTRIDE_OK;
}

restride_status datum_allocate(struct block_pool *pool, restride_type type, const restride_shape *shape,
                               struct datum *datum)
{
    size_t bytes;
    struct block *block;
    TRY(shape_bytes(shape, type, &bytes));
    TRY(block_take(pool, bytes, &block));
    *datum = (struct datum){.tensor = {type, *shape, block_data(block)}, .block = block};
    return RESTRIDE_OK;
}

struct datum datum_share(const struct datum *datum)
{
    if (datum->block)
        datum->block->references++;
    return *datum;
}

struct datum datum_move(struct datum *datum)
{
    const struct datum moved = *datum;
    *datum = (struct datum){0};
    return moved;
}

void datum_release(struct block_pool *pool, struct datum *datum)
{
    if (datum->block && datum->block->references == 1)
        datums_release(pool, datum->tensor.data, datum->item_count);
    block_release(pool, datum->block);
    *datum = (struct datum){0};
}

void datums_release(struct block_pool *pool, struct datum *datums, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (datums[i].block)
            datum_release(pool, &datums[i]);
}

restride_status sequence_unshare(struct block_pool *pool, struct datum *sequence)
{
    const size_t count = sequence->item_count;
    if (sequence->block && sequence->block->references == 1 && count < sequence->block->capacity / sizeof *sequence)
        return RESTRIDE_OK;
    struct datum copy = *sequence;
    TRY(block_take(pool, (2 * count + 1) * sizeof copy, &copy.block));
    struct datum *items = copy.tensor.data = block_data(copy.block);
    for (size_t i = 0; i < count; i++)
        items[i] = datum_share(sequence_item(sequence, i));
    datum_release(pool, sequence);
    *sequence = copy;
    return RESTRIDE_OK;
}

restride_status sequence_insert(struct block_pool *pool, struct datum *sequence, size_t position, struct datum *item)
{
    TRY(sequence_unshare(pool, sequence));
    struct datum *items = sequence->tensor.data;
    memmove(items + position + 1, items + position, (sequence->item_count++ - position) * sizeof *items);
    items[position] = datum_move(item);
    return RESTRIDE_OK;
}

restride_status sequence_erase(struct block_pool *pool, struct datum *sequence, size_t position)
{
    TRY(sequence_unshare(pool, sequence));
    struct datum *items = sequence->tensor.data;
    datum_release(pool, &items[position]);
    memmove(items + position, items + position + 1, (--sequence->item_count - position) * sizeof *items);
    return RESTRIDE_OK;
}

static restride_status joined_shape(const struct datum *sequence, int axis, bool adds_axis, restride_shape *shape)
{
    const restride_shape *first = &sequence_item(sequence, 0)->tensor.shape;
    int64_t total = 0;
    for (size_t i = 0; i < sequence->item_count; i++) {
        const restride_shape *given = &sequence_item(sequence, i)->tensor.shape;
        restride_shape item = *given;
        total = min_i64(total + (adds_axis ? 1 : item.dims[axis]), 2 * MAX_TENSOR_BYTES);
        if (!adds_axis)
            item.dims[axis] = first->dims[axis];
        if (!shape_equal(&item, first))
            return INVALID_ARGUMENT("item %zu has the shape %s, which cannot be joined with %s", i,
                                    shape_text(given).chars, shape_text(first).chars);
    }
    for (int k = 0; k < shape->rank; k++)
        shape->dims[k] = k == axis ? total : first->dims[k > axis ? k - adds_axis : k];
    return RESTRIDE_OK;
}

restride_status sequence_join(struct block_pool *pool, const struct datum *sequence, int64_t axis, bool adds_axis,
                              struct datum *joined)
{
    if (!sequence->item_count)
        return INVALID_ARGUMENT("the sequence is empty");
    restride_shape shape;
    int resolved;
    TRY(set_unknown_dims(&shape, sequence_item(sequence, 0)->tensor.shape.rank + adds_axis));
    TRY(resolve_axis(axis, shape.rank, &resolved));
    TRY(joined_shape(sequence, resolved, adds_axis, &shape));
    TRY(datum_allocate(pool, sequence->tensor.type, &shape, joined));
    const size_t rows = shape_count(&shape) ? (size_t)shape_product(&shape, 0, resolved) : 0;
    char *to = joined->tensor.data;
    for (size_t row = 0; row < rows; row++)
        for (size_t i = 0; i < sequence->item_count; i++) {
            const struct tensor *item = &sequence_item(sequence, i)->tensor;
            const size_t bytes = tensor_bytes(item) / rows;
            if (bytes)
                memcpy(to, (const char *)item->data + row * bytes, bytes);
            to += bytes;
        }
    return RESTRIDE_OK;
}
