/* A nest of loops over the elements of several operands, with plain strides, cut into tiles. */
#ifndef PLUGIN_CPU_KERNELS_NEST_H
#define PLUGIN_CPU_KERNELS_NEST_H

#include "plugin_cpu/kernels/kernel.h"

enum { NEST_MAX_RANK = RESTRIDE_MAX_RANK + 1, TILE_RANK = 3, MAX_CHANNEL_PIECES = 5 };

/* The channels first + group * period + lane, for which every operand has a stride per group and per lane. */
struct channel_piece {
    int64_t first, lanes, groups, period;
};

/* Cuts axis 1 wherever a block of some operand ends. Without blocked operands there is one piece, of period 0. */
int cut_channels(const restride_desc *descs, int count, struct channel_piece pieces[MAX_CHANNEL_PIECES]);

/* In elements. */
struct nest_operand {
    int64_t offset;
    int64_t strides[NEST_MAX_RANK];
};

/* Axis 0 is the innermost. Axes of size 1 are dropped, and then added outside until there are TILE_RANK. */
struct nest {
    int rank, operand_count;
    int64_t counts[NEST_MAX_RANK];
    struct nest_operand *operands; /* the caller provides them */
    int64_t tile[TILE_RANK];       /* the size of a whole tile; 1 on the other axes */
    int64_t tiles_along[TILE_RANK];
    int64_t tile_count;
};

/* The operands broadcast to the shape of descs[key], whose order in memory the loops follow. Axes merge where they can.
 */
void nest_build(struct nest *nest, const restride_desc *descs, int key, const struct channel_piece *piece);

/* The descriptor with a size of 1 on the axes whose bits are set. */
restride_desc desc_collapsed(const restride_desc *desc, unsigned axes);

/* The same for a result that may have lost those axes, or for what broadcasts to it. `rank` counts them. */
restride_desc desc_of_result(const restride_desc *desc, int rank, unsigned axes, bool keeps_axes);

void nest_move_axis(struct nest *nest, int from, int to);
void nest_remove_axis(struct nest *nest, int axis);
int64_t nest_elements(const struct nest *nest);

/* Tiles of about so many elements, which fill the inner axes first, up to `widest` along axis 0. */
void nest_cut_tiles(struct nest *nest, int64_t elements, int64_t widest);

/* The size of a tile, and where it starts in each operand. */
void nest_find_tile(const struct nest *nest, int64_t tile, int64_t sizes[TILE_RANK], int64_t *offsets);

/* The nests of all channel pieces, with their tiles numbered through. */
struct nest_set {
    int count;
    struct nest *nests;
    size_t tile_count;
};

/* Builds the nests in the plan's memory, without tiles yet. */
restride_status nest_set_build(struct nest_set *set, const restride_desc *descs, int count, int key,
                               const restride_binder *binder);
void nest_set_cut_tiles(struct nest_set *set, int64_t elements);

/* Returns the nest that a tile is in, and makes `tile` count from that nest's first. */
static inline const struct nest *nest_set_find(const struct nest_set *set, size_t *tile)
{
    const struct nest *nest = set->nests;
    for (; *tile >= (size_t)nest->tile_count; nest++)
        *tile -= (size_t)nest->tile_count;
    return nest;
}

#endif
