/* A family of graphs in an archive, exactly as the passes left it: nothing is inferred again, and lists keep their
 * order, so the same plans follow. Constants are only numbered, and their elements are the caller's matter. What is
 * read points into the archive's bytes. */
#ifndef IR_SNAPSHOT_H
#define IR_SNAPSHOT_H

#include "base/archive.h"
#include "base/map.h"
#include "ir/graph.h"

/* Start with the first two, and zeros. */
struct snapshot {
    struct archive *archive;
    struct arena *constants_arena; /* for the constants that are read; it must outlive the graphs */
    struct arena scratch;
    /* A value of each constant, by its number. Those that are read have no elements yet, unless they are strings. */
    LIST(struct value *) constants;
    struct map numbers;
};

/* Free a graph that is read also after a failure. It must have no custom operator. */
restride_status snapshot_graph(struct snapshot *snapshot, struct graph **graph);

void snapshot_free(struct snapshot *snapshot);

#endif
