/* The dot products of bytes that extend an instruction set. For _int8_simd.c files, which are compiled once more for
 * each extension.
 *
 *   PER_EXTENSION(name)     as PER_ISA
 *   HAS_DOT                 whether there is ivec_dot
 *   HAS_TILES               defined for AMX; see tiles.h
 *   ivec_dot(sum, a, b)     adds a lane's four products of unsigned `a` less DOT_OFFSET and signed `b`, exactly
 *   ivec_dot_words          as ivec_dot_pairs, and with HAS_DOT_OF_WORDS in one instruction
 */
#ifndef PLUGIN_CPU_SIMD_DOT_H
#define PLUGIN_CPU_SIMD_DOT_H

#include "plugin_cpu/simd/bytes.h"

#ifdef SIMD_EXTENSION
#define HAS_DOT 1
#define JOIN_NAMES(name, extension) name##_##extension
#define NAME_FOR(name, extension) JOIN_NAMES(name, extension)
#define PER_EXTENSION(name) NAME_FOR(name, SIMD_EXTENSION)
#else
#define HAS_DOT 0
#define PER_EXTENSION(name) PER_ISA(name)
#endif

/* Arm's first dot product takes only factors of one sign. */
#ifdef SIMD_NEON_DOT
#define DOT_OFFSET 128
#else
#define DOT_OFFSET 0
#endif

#if defined(SIMD_AMX) || defined(SIMD_PORTABLE16_AMX)
#define HAS_TILES 1
#endif

#if defined(SIMD_AVX512_VNNI)
#define VNNI(instruction, sum, a, b) __asm__(#instruction " %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b))
#elif defined(SIMD_AVX_VNNI)
#define VNNI(instruction, sum, a, b) __asm__("%{vex%} " #instruction " %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b))
#endif

#ifdef VNNI
#define HAS_DOT_OF_WORDS 1

/* As in vec_accumulate, assembly keeps gcc from spilling the sums of a full tile. */
ALWAYS_INLINE ivec ivec_dot_words(ivec sum, ivec a, ivec b)
{
    VNNI(vpdpwssd, sum, a, b);
    return sum;
}
#else
#define HAS_DOT_OF_WORDS 0
#define ivec_dot_words ivec_dot_pairs
#endif

#if HAS_DOT
ALWAYS_INLINE ivec ivec_dot(ivec sum, ivec a, ivec b)
{
#if defined(VNNI)
    VNNI(vpdpbusd, sum, a, b);
    return sum;
#elif defined(SIMD_NEON_DOT)
    return vdotq_s32(sum, (int8x16_t)((bvec)a ^ DOT_OFFSET), (int8x16_t)b);
#elif defined(SIMD_NEON_I8MM)
    return vusdotq_s32(sum, (uint8x16_t)a, (int8x16_t)b);
#else
    /* VPDPBUSD, emulated for the tests. */
    sum = ivec_dot_pairs(sum, (ivec)((ushort_vec)a & UINT8_MAX), (ivec)low_bytes(b));
    return ivec_dot_pairs(sum, (ivec)((ushort_vec)a >> 8), (ivec)high_bytes(b));
#endif
}
#endif

#endif
