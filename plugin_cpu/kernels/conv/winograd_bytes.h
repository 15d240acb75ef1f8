/* Winograd's convolution of bytes, F(2x2, 3x3) and F(4x4, 3x3), whose sums are exact.
 *
 * The weights' transform is scaled to whole numbers, so both transforms fit int16, and the sums come out 4 or 576 times
 * too large. They may wrap: 9 has an inverse modulo 2^32, which leaves a factor of 4 or 64 and so 30 or 26 bits. */
#ifndef PLUGIN_CPU_KERNELS_CONV_WINOGRAD_BYTES_H
#define PLUGIN_CPU_KERNELS_CONV_WINOGRAD_BYTES_H

#include "plugin_cpu/kernels/conv/conv.h"

/* Channels are transformed so many at a time, at most. */
enum { WORD_CHANNELS = 32, WINOGRAD_TILE_ROWS = 6 };

/* A panel of weights is [position][pair of channels][column][2] in int16, and then this. */
struct winograd_notes {
    int32_t largest_sum; /* of a column's weights of one sign */
};

struct byte_winograd {
    int outputs; /* along each side of a tile */
    struct window_axis height, width;
    int64_t tiles_down, tiles_across;
    int64_t channels, pairs;
    const char *panels;
    int64_t panel_bytes;
    struct conv_maps maps;
    struct epilogue epilogue;
    int output;

    /* The scratch has the inputs as [position][tile][channel], and then the sums of a strip of columns. */
    int64_t tile_pitch, position_pitch, sums_offset;
};

static inline int64_t winograd_positions(int outputs)
{
    return (int64_t)(outputs + 2) * (outputs + 2);
}

struct byte_winograd_kernels {
    int strip_columns;
    enum count multiply_adds;
    /* From a panel that the micro-kernel for bytes has packed in groups of so many channels. */
    void (*transform_weights)(const struct byte_winograd *conv, const int8_t *panel, int64_t group, void *to);
    /* Tiles are counted through all images. Results in bytes still need what comes after their requantisation. */
    void (*run)(const struct byte_winograd *conv, void *const *operands, struct part tiles, struct part columns,
                void *scratch);
};

DECLARE_PER_EXTENSION(byte_winograd_kernels);

struct tile_place {
    int64_t batch, y, x; /* of its first output */
};

static inline struct tile_place tile_place_of(const struct byte_winograd *conv, int64_t tile)
{
    const int64_t row = tile / conv->tiles_across;
    return (struct tile_place){row / conv->tiles_down, row % conv->tiles_down * conv->outputs,
                               tile % conv->tiles_across * conv->outputs};
}

static inline struct tile_place next_tile_place(const struct byte_winograd *conv, struct tile_place place)
{
    if ((place.x += conv->outputs) < conv->width.output)
        return place;
    place.y += conv->outputs;
    return place.y < conv->height.output ? (struct tile_place){place.batch, place.y}
                                         : (struct tile_place){place.batch + 1};
}

#endif
