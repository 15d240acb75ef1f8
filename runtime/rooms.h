/* The memory in which a cache grows. Whoever holds a view of its first rows may rely on them, so a run writes only past
 * the rows that any run has filled, unless its request alone holds the room. */
#ifndef RUNTIME_ROOMS_H
#define RUNTIME_ROOMS_H

#include "runtime/model.h"

struct room {
    restride_model *model;
    size_t cache;
    restride_shape shape; /* dense, with the capacity for its length */
    void *data;
    /* The model's lock guards these. */
    size_t references;
    int64_t filled;
    struct room *next;
};

/* These two give a reference. The second gives NULL unless a room of this cache starts at `data`. */
restride_status room_create(restride_model *model, size_t cache, const restride_shape *shape, struct room **room);
struct room *room_find(restride_model *model, size_t cache, const void *data);

/* These take NULL too. */
struct room *room_retain(struct room *room);
void room_release(struct room *room);

/* Whether the rows from `first` to `end` are now the caller's to write, who has so many references. */
bool room_claim(struct room *room, int64_t first, int64_t end, size_t own_references);

#endif
