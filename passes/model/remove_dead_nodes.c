/* Removes the nodes and constants that no output depends on. Every other pass cleans up after itself. */
#include "passes/model/passes.h"

restride_status remove_dead_nodes(struct rewriter *rewriter)
{
    const struct graph *graph = rewriter->graph;
    FOR_EACH_NODE (node, graph)
        TRY(release_value(rewriter, node->outputs[0], NULL));
    for (size_t i = 0; i < graph->values.count; i++)
        if (!value_is_used(graph->values.items[i]))
            value_discard(graph->values.items[i]);
    return RESTRIDE_OK;
}
