/* The weights on their way into a file. They pass through a small buffer, and equal ones are stored once. */
#ifndef SERIALIZE_BLOBS_H
#define SERIALIZE_BLOBS_H

#include "serialize/exporter.h"

struct blob {
    const struct constant *constant;
    restride_type type; /* in the file */
    restride_shape shape;
    bool is_compressed;
    bool is_transposed;     /* the constant is a float32 matrix of `shape`, and the file gets its columns */
    uint64_t bytes, offset; /* in the file; the offset is set by blob_place */
    const char *name;       /* for a format that names its blobs */
};

restride_status blobs_start(struct exporter *exporter);

enum blob_form {
    BLOB_SHAPED,
    BLOB_FLAT,       /* an earlier blob of another shape may stand for it */
    BLOB_TRANSPOSED, /* only if blob_can_transpose */
};

bool blob_can_transpose(const struct value *value);

/* The blob of a constant of the graph, compressed if the options ask for that and its values allow it. NULL after a
 * failure. */
struct blob *blob_of_value(struct exporter *exporter, const struct value *value, enum blob_form form);

/* The same for a writer's own elements, which are copied and never compressed. */
struct blob *blob_of_data(struct exporter *exporter, restride_type type, const restride_shape *shape, const void *data);

/* Gives the blob an aligned offset from `*end` on, and moves that past it. */
void blob_place(struct blob *blob, uint64_t *end);

restride_status blob_write(struct exporter *exporter, const struct blob *blob, struct file_writer *file);

/* Writes a placed blob, after the padding from `*end`, which moves past it. */
restride_status blob_write_placed(struct exporter *exporter, const struct blob *blob, struct file_writer *file,
                                  uint64_t *end);

#endif
