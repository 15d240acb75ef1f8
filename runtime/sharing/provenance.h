/* All that a loaded model follows from: the build, the machine, the options, and the bytes of each file. */
#ifndef RUNTIME_SHARING_PROVENANCE_H
#define RUNTIME_SHARING_PROVENANCE_H

#include "base/map.h"
#include "frontend/frontend.h"
#include "runtime/sharing/cache.h"

/* What tells one of a model's files, or the model in memory, from any other. */
struct stamp {
    const char *location; /* beside the model; "" for the model itself */
    struct file_identity file;
    int64_t change_time;
    bool is_settled; /* any later change to the file shows in its change time */
    bool has_digest; /* always, unless it is settled */
    struct digest digest;
};

struct stamped_source {
    struct stamp stamp;
    struct byte_source *source; /* NULL for a host's graph */
};

struct provenance {
    struct digest setting; /* of all but the files' bytes */
    const struct model_source *model;
    struct import_options import;
    struct cache_folder *cache; /* or NULL */
    bool digests_all;           /* with the public key; a cache needs that, and so does a tuning file */
    struct arena arena;
    LIST(struct stamped_source *) sources; /* the model first */
    struct map by_location;
    bool has_seen_change;
};

/* The model's imports will note the files that they open. Free it also after a failure. */
restride_status provenance_start(struct provenance *provenance, restride_model *model,
                                 const struct model_source *source, struct cache_folder *cache, bool digests_all);
void provenance_free(struct provenance *provenance);

/* Opens a file as an import would, unless it is open. */
restride_status provenance_open(struct provenance *provenance, const char *location, struct stamped_source **opened);

/* Whether the file at the stamp's location has the bytes that it was taken of. */
bool provenance_matches(struct provenance *provenance, const struct stamp *stamp);

/* Whether no file has changed since it was opened. */
bool provenance_holds(struct provenance *provenance);

/* With a cache: the digest of the setting and of the first so many sources. */
struct digest provenance_key(const struct provenance *provenance, size_t source_count);

/* With `digests_all`, after an import: of the model's contents alone, in any build. Tuning files keep it. */
struct digest provenance_model_digest(const struct provenance *provenance);

#endif
