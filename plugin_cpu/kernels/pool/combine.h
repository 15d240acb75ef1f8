/* What tells a maximum from a sum, for bodies that are instantiated with a constant `is_max`. */
#ifndef PLUGIN_CPU_KERNELS_POOL_COMBINE_H
#define PLUGIN_CPU_KERNELS_POOL_COMBINE_H

#include "plugin_cpu/simd/simd.h"

#include <math.h>

ALWAYS_INLINE vec pool_combine(bool is_max, vec a, vec b)
{
    if (is_max)
        return vec_max(a, b);
    return a + b;
}

/* What padding counts as. */
ALWAYS_INLINE vec pool_neutral(bool is_max)
{
    return vec_splat(is_max ? -INFINITY : 0.0F);
}

#endif
