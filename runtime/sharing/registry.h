/* The images that this process's models hold, so that a model which is loaded again finds its weights there. */
#ifndef RUNTIME_SHARING_REGISTRY_H
#define RUNTIME_SHARING_REGISTRY_H

#include "runtime/sharing/image.h"

/* A new reference to an image of just this provenance and cache, or NULL. */
struct model_image *registry_find(struct provenance *provenance);

/* The image stays listed until its last release. */
restride_status registry_add(struct model_image *image, const struct provenance *provenance);

/* For any image, listed or not, and NULL. */
void image_release(struct model_image *image);

#endif
