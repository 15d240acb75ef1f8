/* The edits that `explain` proposes, made to a freshly imported graph so that their effect on speed can be found out.
 * An edited graph does the work that the user's edited model would, but need not give its results. */
#ifndef PASSES_EDITS_EDITS_H
#define PASSES_EDITS_EDITS_H

#include "base/map.h"
#include "ir/graph.h"

/* `names` has the source nodes to edit as its keys. */
typedef restride_status graph_edit(struct graph *graph, const struct map *names);

/* quantize.c. The first two edit every layer. */
graph_edit quantize_statically;
graph_edit quantize_dynamically;
graph_edit quantize_layers;
graph_edit remove_quantize_pairs;

/* float32.c. It also edits every node that works on float64. */
graph_edit compute_in_float32;

static inline bool is_named_in(const struct map *names, const struct node *node)
{
    for (size_t i = 0; i < node->origins.count; i++)
        if (map_get(names, node->origins.items[i].name))
            return true;
    return map_get(names, node->name) != NULL;
}

#endif
