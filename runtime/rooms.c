#include "runtime/rooms.h"

#include "base/memory.h"
#include "base/pages.h"
#include "ir/tensor/shape.h"

restride_status room_create(restride_model *model, size_t cache, const restride_shape *shape, struct room **room)
{
    size_t bytes;
    TRY(shape_bytes(shape, RESTRIDE_FLOAT32, &bytes));
    struct room *made = memory_zeroed(1, sizeof *made);
    void *data = made ? memory_aligned(bytes) : NULL;
    if (!data) {
        memory_free(made);
        return FAIL(RESTRIDE_OUT_OF_MEMORY, "out of memory: a cache needs %zu bytes", bytes);
    }
    pthread_mutex_lock(&model->lock);
    *made = (struct room){model, cache, *shape, data, 1, 0, model->rooms[cache]};
    *room = model->rooms[cache] = made;
    pthread_mutex_unlock(&model->lock);
    return RESTRIDE_OK;
}

struct room *room_find(restride_model *model, size_t cache, const void *data)
{
    pthread_mutex_lock(&model->lock);
    struct room *room = model->rooms[cache];
    while (room && room->data != data)
        room = room->next;
    if (room)
        room->references++;
    pthread_mutex_unlock(&model->lock);
    return room;
}

struct room *room_retain(struct room *room)
{
    if (room) {
        pthread_mutex_lock(&room->model->lock);
        room->references++;
        pthread_mutex_unlock(&room->model->lock);
    }
    return room;
}

void room_release(struct room *room)
{
    if (!room)
        return;
    restride_model *model = room->model;
    pthread_mutex_lock(&model->lock);
    const bool is_last = --room->references == 0;
    struct room **link = &model->rooms[room->cache];
    while (is_last && *link != room)
        link = &(*link)->next;
    if (is_last)
        *link = room->next;
    pthread_mutex_unlock(&model->lock);
    if (!is_last)
        return;
    struct budget_scope scope;
    budget_enter(&scope, &model->settings.budget);
    memory_return_to_system(room->data);
    memory_free(room);
    (void)budget_leave(&scope, RESTRIDE_OK);
}

bool room_claim(struct room *room, int64_t first, int64_t end, size_t own_references)
{
    pthread_mutex_lock(&room->model->lock);
    const bool is_free = room->filled == first || room->references == own_references;
    if (is_free)
        room->filled = end;
    pthread_mutex_unlock(&room->model->lock);
    return is_free;
}
