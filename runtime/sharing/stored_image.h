/* An image in a cache. Its entry has one file with all that loading made, and supplements with the forms that later
 * shapes asked for. A note under the digest of the model's own file lists its other files, so that the entry's key can
 * be had without an import. */
#ifndef RUNTIME_SHARING_STORED_IMAGE_H
#define RUNTIME_SHARING_STORED_IMAGE_H

#include "runtime/sharing/image.h"

/* A new image that maps the entry, or NULL. The provenance must have a cache. */
struct model_image *stored_image_find(struct provenance *provenance);

/* `name` is the model's path. */
restride_status stored_image_write(struct model_image *image, const struct provenance *provenance, const char *name);

/* Adds the forms that were derived since the last call, if the image came from a cache. */
restride_status stored_image_supplement(struct model_image *image);

/* These read an entry's first file into a new image, and a supplement. The image takes over the mapping. */
restride_status stored_image_read(struct model_image *image, struct cache_file *file);
restride_status stored_image_read_supplement(struct model_image *image, struct cache_file *file);

#endif
