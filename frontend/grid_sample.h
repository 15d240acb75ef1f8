#ifndef FRONTEND_GRID_SAMPLE_H
#define FRONTEND_GRID_SAMPLE_H

#include "ir/build/builder.h"

/* Named as in ONNX. */
struct grid_modes {
    const char *interpolation, *padding;
    bool aligns_corners;
};

restride_status build_grid_sample(struct builder *builder, struct value *x, struct value *grid,
                                  const struct grid_modes *modes, struct value **result);

#endif
