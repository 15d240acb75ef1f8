/* NEON on 64-bit Arm. Include simd.h, which describes these functions. */
#ifndef PLUGIN_CPU_SIMD_NEON_H
#define PLUGIN_CPU_SIMD_NEON_H

#include <arm_neon.h>

#define VECTOR_REGISTERS 32
#define PER_ISA(name) name##_neon

#define vec_splat(x) ((vec)vdupq_n_f32(x))
#define vec_fma(a, b, c) vfmaq_f32(c, a, b)
#define vec_max vmaxq_f32
#define vec_min vminq_f32
#define vec_sqrt vsqrtq_f32
#define vec_floor vrndmq_f32
#define vec_ceil vrndpq_f32
#define vec_round vrndnq_f32

#include "plugin_cpu/simd/by_lane.h"

/* The instruction alone gives only 8 bits. */
ALWAYS_INLINE vec vec_rsqrt_estimate(vec v)
{
    const vec rough = vrsqrteq_f32(v);
    return rough * vrsqrtsq_f32(v, rough * rough);
}

ALWAYS_INLINE vec vec_select(ivec mask, vec yes, vec no)
{
    return vbslq_f32((uint32x4_t)mask, yes, no);
}

ALWAYS_INLINE bool vec_any(ivec mask)
{
    return vmaxvq_u32((uint32x4_t)mask) != 0;
}

#endif
