/* An offer as the CPU's kernels make and bind it: a value with room of its own, which they can copy and extend.
 * plugin.c converts it to and from the ABI's restride_offer, whose fields mean the same. */
#ifndef PLUGIN_CPU_CANDIDATE_H
#define PLUGIN_CPU_CANDIDATE_H

#include "restride/plugin.h"

#define RESTRIDE_MAX_CHAIN 16
#define RESTRIDE_MAX_OPERANDS 20

typedef struct restride_candidate {
    const char *kernel;
    const void *recipe;
    int32_t variant;
    restride_layout layout;
    double cost, flops;
    size_t node_count;
    const restride_node *nodes[RESTRIDE_MAX_CHAIN];
    size_t input_count, output_count;
    restride_operand operands[RESTRIDE_MAX_OPERANDS];
    uint32_t overwritable_inputs; /* a bit for each */
} restride_candidate;

typedef struct restride_offers {
    void *host;
    restride_status (*add)(void *host, const restride_candidate *candidate);
} restride_offers;

#endif
