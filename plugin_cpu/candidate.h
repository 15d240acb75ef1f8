/* An offer as the CPU's kernels make and bind it: a value with room of its own, which they can copy and extend.
 * plugin.c converts it to and from the ABI's restride_offer, whose fields mean the same. */
#ifndef PLUGIN_CPU_CANDIDATE_H
#define PLUGIN_CPU_CANDIDATE_H

#include "restride/plugin.h"

#define MAX_CANDIDATE_NODES 16
#define MAX_CANDIDATE_OPERANDS 20

struct candidate {
    const char *kernel;
    const void *recipe;
    int32_t variant;
    restride_layout layout;
    double cost, flops, peak_cost;
    size_t node_count;
    const restride_node *nodes[MAX_CANDIDATE_NODES];
    size_t input_count, output_count;
    restride_operand operands[MAX_CANDIDATE_OPERANDS];
    uint32_t overwritable_inputs; /* a bit for each */
};

struct offers {
    void *host;
    restride_status (*add)(void *host, const struct candidate *candidate);
};

#endif
