#ifndef PLUGIN_CPU_KERNELS_DENSE_CANDIDATE_H
#define PLUGIN_CPU_KERNELS_DENSE_CANDIDATE_H

#include "plugin_cpu/kernels/kernel.h"

/* For a kernel that reads the node's first inputs and writes all its outputs, each dense and planar. */
static inline struct candidate dense_candidate(const struct kernel *kernel, const restride_node *node,
                                               size_t input_count, double cost)
{
    struct candidate candidate = candidate_for(kernel, node, RESTRIDE_LAYOUT_AUTO);
    for (size_t i = 0; i < input_count; i++)
        candidate_reads(&candidate, node->inputs[i], RESTRIDE_LAYOUT_PLANAR, RESTRIDE_DENSE);
    for (size_t i = 0; i < node->output_count; i++)
        candidate_writes(&candidate, node->outputs[i], RESTRIDE_LAYOUT_PLANAR, RESTRIDE_DENSE);
    candidate.cost = cost;
    return candidate;
}

#endif
