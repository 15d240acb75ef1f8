/* How weights of 2, 4 or 8 bits are packed. A word holds consecutive quantised values of one column, unsigned and with
 * the first in its lowest bits. A panel's notes are a float for each column: its floor, which was subtracted from all
 * its values. */
#ifndef PLUGIN_CPU_KERNELS_GEMM_BLOCKS_H
#define PLUGIN_CPU_KERNELS_GEMM_BLOCKS_H

#include "plugin_cpu/kernels/gemm/gemm.h"

enum { WORD_BITS = 32 };

void pack_blocks(const struct pack_source *source, void *panels, int64_t panel_bytes);
int64_t block_notes_bytes(int64_t depth);
void annotate_blocks2(void *panel, int64_t depth);
void annotate_blocks4(void *panel, int64_t depth);
void annotate_blocks8(void *panel, int64_t depth);

#define BLOCK_PACKING(bits) .pack = pack_blocks, .notes_bytes = block_notes_bytes, .annotate = annotate_blocks##bits

#endif
