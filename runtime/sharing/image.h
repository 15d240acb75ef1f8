/* What loading makes of a model, apart from its plans: the optimised graphs, the constants and their packed forms. Any
 * number of models can be restored from one image, and share its memory. */
#ifndef RUNTIME_SHARING_IMAGE_H
#define RUNTIME_SHARING_IMAGE_H

#include "passes/plan/derived_constants.h"
#include "runtime/sharing/provenance.h"
#include "runtime/variant.h"

#include <stdatomic.h>

struct image_constant {
    struct constant_notes notes; /* first, so that a model's constant leads here */
    size_t bytes;
    const void *elements;      /* NULL where only its forms are left */
    restride_type narrow_type; /* of the elements, as in a constant */
    const char *location;      /* of an initial value that stays in one of the model's files, or NULL */
    uint64_t offset;
    void *owned; /* one of these two holds the elements, unless they are mapped */
    struct byte_source *holder;
};

/* Where forms that are derived later go. */
struct image_home {
    const char *cache_path; /* absolute; NULL without a cache */
    uint64_t cache_limit;
    struct digest entry, index_digest;
    int supplements; /* that the image has taken in */
};

struct model_image {
    atomic_size_t references;
    struct derived_store derived;
    pthread_mutex_t lock; /* over what follows, once the image is shared */
    struct arena arena;
    const char *snapshot; /* NULL if there is none */
    size_t snapshot_bytes;
    const char *decisions; /* of the usual variant */
    size_t decision_bytes;
    LIST(struct image_constant) constants;
    restride_status failures[VARIANT_COUNT];
    const char *failure_messages[VARIANT_COUNT];
    size_t held_bytes; /* in elements and forms, when loading ended */
    LIST(struct mapping) mappings;
    struct image_home home;

    /* The registry's. */
    struct digest setting;
    LIST(struct stamp) stamps;
    struct model_image *next;
};

restride_status image_create(struct model_image **image);

/* The caller must have ended the last reference; see registry.h. */
void image_destroy(struct model_image *image);

/* What passes between the two steps below. */
struct capture {
    struct arena arena;
    LIST(struct constant *) constants;
    struct archive decisions;
};

void capture_free(struct capture *capture);

/* Once the model is optimised: gives its image the graphs. The snapshot stays NULL if they cannot have one. */
restride_status image_capture(restride_model *model, struct capture *capture);

/* Once it is planned too: gives the image the constants that are left. */
restride_status image_seal(restride_model *model, const struct capture *capture, const struct provenance *provenance);

/* Gives a new model the graphs of its image, ready to be planned. Without a provenance, initial values that lie in
 * files have no elements. */
restride_status image_restore(restride_model *model, struct provenance *provenance);

#endif
