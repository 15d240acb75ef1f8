/* The instructions of AMX that the kernels use, or in test builds a model of them, written from Intel's manual. Tiles
 * are named by literal numbers.
 *
 *   tiles_configure(config)            zeroes all tiles           tiles_release()
 *   TILE_ZERO(t)                       TILE_LOAD(t, from, stride)  TILE_STORE(t, to, stride)
 *   TILE_DOT_BYTES(sums, a, b)         unsigned times signed, in groups of 4
 *   TILE_DOT_BFLOAT16(sums, a, b)      in groups of 2
 */
#ifndef PLUGIN_CPU_SIMD_TILES_H
#define PLUGIN_CPU_SIMD_TILES_H

#include "plugin_cpu/simd/simd.h"

enum { TILE_REGISTERS = 8, TILE_HEIGHT = 16, TILE_ROW_BYTES = 64 };

struct tile_config {
    uint8_t palette, start_row, reserved[14];
    uint16_t row_bytes[16];
    uint8_t rows[16];
};

_Static_assert(sizeof(struct tile_config) == 64, "as LDTILECFG reads it");

#ifdef SIMD_AMX

ALWAYS_INLINE void tiles_configure(const struct tile_config *config)
{
    __asm__ volatile("ldtilecfg %0" : : "m"(*config));
}

ALWAYS_INLINE void tiles_release(void)
{
    __asm__ volatile("tilerelease");
}

#define TILE_ZERO(tile) __asm__ volatile("tilezero %%tmm" #tile:)
#define TILE_LOAD(tile, from, stride)                                                                                  \
    __asm__ volatile("tileloadd (%0,%1,1), %%tmm" #tile : : "r"(from), "r"((int64_t)(stride)) : "memory")
#define TILE_STORE(tile, to, stride)                                                                                   \
    __asm__ volatile("tilestored %%tmm" #tile ", (%0,%1,1)" : : "r"(to), "r"((int64_t)(stride)) : "memory")
#define TILE_DOT_BYTES(sums, a, b) __asm__ volatile("tdpbusd %%tmm" #b ", %%tmm" #a ", %%tmm" #sums:)
#define TILE_DOT_BFLOAT16(sums, a, b) __asm__ volatile("tdpbf16ps %%tmm" #b ", %%tmm" #a ", %%tmm" #sums:)

#else
#include "plugin_cpu/simd/tile_model.h"
#endif

#endif
