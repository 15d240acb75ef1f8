/* The packed and transformed forms of a model's weights, which all its plans share. Several threads may bind at
 * once: one fills a form, and only those that need that form wait. */
#ifndef PASSES_PLAN_DERIVED_CONSTANTS_H
#define PASSES_PLAN_DERIVED_CONSTANTS_H

#include "base/arena.h"

#include <pthread.h>

struct derived_constant {
    uint64_t form;
    size_t bytes;
    void *data;
    bool is_filled;
    bool is_stored;                      /* a cache has it */
    const struct derived_filler *filler; /* while it is being filled */
    struct derived_constant *next, *next_unconfirmed;
};

struct derived_store {
    pthread_mutex_t lock; /* it also guards the constants' lists */
    pthread_cond_t confirmed;
    struct arena arena;
    LIST(void *) slabs;
    char *next;
    size_t left, total;
    bool has_news;
};

#define DERIVED_STORE_INIT ((struct derived_store){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER})

/* The forms that one thread is to fill. It starts zeroed. */
struct derived_filler {
    struct derived_constant *unconfirmed;
    bool is_waiting;
};

/* Finds the form in a constant's list, or adds it with memory to fill. */
restride_status derived_find_or_add(struct derived_store *store, struct derived_filler *filler,
                                    struct derived_constant **list, uint64_t form, size_t bytes, void **data,
                                    bool *is_new);

/* Says whether the forms that came back as new were filled. If not, they will be new again. */
void derived_confirm(struct derived_store *store, struct derived_filler *filler, bool filled);

/* Notes that a cache has the form, and adds it to the list unless it is there. The data must outlast the store. */
restride_status derived_adopt(struct derived_store *store, struct derived_constant **list, uint64_t form, size_t bytes,
                              const void *data);

/* Whether a form has been filled since the last call. */
bool derived_take_news(struct derived_store *store);

void derived_store_free(struct derived_store *store);

#endif
