/* The packed and transformed forms of a model's weights, which all its plans share. */
#ifndef PASSES_PLAN_DERIVED_CONSTANTS_H
#define PASSES_PLAN_DERIVED_CONSTANTS_H

#include "ir/base/arena.h"

struct derived_constant;

/* A zeroed store is empty. */
struct derived_store {
    struct arena arena;
    LIST(void *) slabs;
    char *next;
    size_t left, total;
    struct derived_constant *unconfirmed;
};

/* Finds the form in a constant's list, or adds it with memory to fill. */
restride_status derived_find_or_add(struct derived_store *store, struct derived_constant **list, uint64_t form,
                                    size_t bytes, void **data, bool *is_new);

/* Says whether the forms that came back as new since the last call were filled. If not, they will be new again. */
void derived_confirm(struct derived_store *store, bool filled);

void derived_store_free(struct derived_store *store);

#endif
