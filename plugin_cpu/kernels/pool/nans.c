#include "plugin_cpu/kernels/pool/pool.h"

#include <math.h>

static bool row_has_nan(const float *first, int64_t count, int64_t step)
{
    for (int64_t i = 0; i < count; i++)
        if (isnan(first[i * step]))
            return true;
    return false;
}

/* `input` is the first pixel of one row of the input. */
static void spread_row(const struct pool_axis *width, const struct pool_region *region, const float *input,
                       float *output)
{
    const int64_t pixel = region->input_map.pixel_stride;
    for (int64_t x = region->first_column; x < region->end_column; x++)
        for (int64_t channel = 0; channel < region->channels; channel++)
            if (row_has_nan(input + width->spans[x].first * pixel + channel_offset(&region->input_map, channel),
                            width->spans[x].count, width->window.dilation * pixel))
                output[x * region->output_map.pixel_stride + channel_offset(&region->output_map, channel)] = NAN;
}

void pool_spread_nans(const struct pool_window *window, const struct pool_region *region, int64_t input_row_stride,
                      int64_t output_row_stride)
{
    const struct window_axis *depth = &window->depth.window, *height = &window->height.window;
    const struct pool_span layers = window->depth.spans[region->layer];
    for (int64_t y = region->first_row; y < region->end_row; y++) {
        const struct pool_span rows = window->height.spans[y];
        for (int64_t i = 0; i < layers.count; i++)
            for (int64_t j = 0; j < rows.count; j++) {
                const int64_t row = (layers.first + i * depth->dilation) * height->input + rows.first +
                                    j * height->dilation - region->first_input_row;
                spread_row(&window->width, region, region->input + row * input_row_stride,
                           region->output + (region->layer * height->output + y) * output_row_stride);
            }
    }
}
