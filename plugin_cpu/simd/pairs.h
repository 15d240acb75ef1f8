/* The even and the odd lanes of two vectors, in whichever order is cheapest. After arithmetic lane by lane, one
 * vec_unmix() gives the order of vec_even_lanes(). On AVX2 that saves the slow shuffles between a vector's halves.
 * ivec_mixed_position() says where each lane of that order lies until then. */
#ifndef PLUGIN_CPU_SIMD_PAIRS_H
#define PLUGIN_CPU_SIMD_PAIRS_H

#include "plugin_cpu/simd/transpose.h"

#ifdef SIMD_AVX2
#define vec_even_lanes_mixed(a, b) _mm256_shuffle_ps(a, b, 0x88)
#define vec_odd_lanes_mixed(a, b) _mm256_shuffle_ps(a, b, 0xdd)
#define vec_unmix(v) ((vec)_mm256_permute4x64_pd((__m256d)(v), 0xd8))
#define ivec_mixed_position(lanes) (((lanes)&1) | ((lanes)&2) << 1 | ((lanes)&4) >> 1)
#else
#define vec_even_lanes_mixed vec_even_lanes
#define vec_odd_lanes_mixed vec_odd_lanes
#define vec_unmix(v) (v)
#define ivec_mixed_position(lanes) (lanes)
#endif

#endif
